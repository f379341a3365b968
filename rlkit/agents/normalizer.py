"""`normalize`: each seed measures its observations and rewards, and learns in standard units.

Replay keeps the task's own numbers. They are converted when they are used, so the statistics can
go on improving as the agent reaches new states.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import flatten_space

from rlkit.buffers.memory import Transition
from rlkit.envs.spaces import members_of
from rlkit.support.state import State, restore, snapshot

_REFRESH = 100  # steps between updates of the units in use
LARGEST = 10.0  # a standardised observation, or a reward, is never larger than this
_UNITS = ("centre", "factor", "reward_unit", "scaled")
_SUMS = ("count", "origin", "sums", "squares", "peak", "paid", "paid_squares", "most")

Probe = Callable[[np.ndarray, float], np.ndarray]  # see `trace.taken_raw`


class Normalizer:
    saved = ("on", "watching", "left_alone", *_SUMS, *_UNITS)

    def __init__(self, settings: Any, observations: Any, seeds: int, agents: int) -> None:
        self.settings, self.on = settings, bool(settings.normalize)  # for any seed
        self.watching = False  # set by a run that leaves the decision to us
        self.observations = observations
        self.first_steps = max(settings.steps_before_updates, _REFRESH)
        if settings.on_policy:  # its units change only between rollouts
            self.first_steps += -self.first_steps % settings.steps_between_updates
        # An image has one mean and one spread, and whole-number pixels need neither.
        self.image, self.pixels = observations.is_image, observations.dtype == np.uint8
        entries = 1 if self.image else observations.shape[0]
        # For each seed, a column for each entry of the observation, and a last one for the rewards.
        self.scaled = np.full((seeds, entries + 1), self.on)
        self.left_alone = np.zeros_like(self.scaled)  # the agent scales it, or looks it up
        self.count = 0
        # Sums are about the first observation, so that a small cue on a large number survives.
        self.origin, self.sums, self.squares, self.peak = np.zeros((4, seeds, entries))
        self.paid, self.paid_squares, self.most = np.zeros((3, seeds, agents))
        self.centre = np.zeros((seeds, 1, entries, *[1, 1] * self.image), np.float32)
        self.factor = np.ones_like(self.centre)
        self.largest = np.full_like(self.centre, LARGEST)
        self.reward_unit = np.ones((seeds, agents), np.float32)

    def add(self, observation: np.ndarray, reward: np.ndarray) -> np.ndarray | None:
        """Gives which seeds were paid far more than ever before, if the units are to settle now."""
        if not (self.on or self.watching):
            return None
        if not self.pixels:
            values = observation.reshape(len(observation), -1)
            if not self.count:
                self.origin[:] = values[:, : self.origin.shape[1]]
            offset, size = values - self.origin, np.abs(values)
            self.sums += offset.mean(axis=1, keepdims=True) if self.image else offset
            offset *= offset
            self.squares += offset.mean(axis=1, keepdims=True) if self.image else offset
            if self.watching:
                self.peak = np.maximum(self.peak, size.max(1)[:, None] if self.image else size)
        size = np.abs(reward).reshape(self.paid.shape)
        surprising = None if self.settings.on_policy else (size > 2 * self.most).any(axis=1)
        self.paid += size > 0
        self.paid_squares += size * size
        np.maximum(self.most, size, out=self.most)
        self.count += 1
        return surprising

    def settle(self, surprising: np.ndarray, probe: Probe, by_hand: bool) -> None:
        """Bring the units up to date: at regular times, and at once for the seeds named."""
        regular = self.count < _REFRESH or self.count % _REFRESH == 0
        if self.on and (regular or surprising.any()):
            self._refresh(surprising | (regular or self.settings.old_file))
        regular = self.count == self.first_steps or self.count % _REFRESH == 0
        if self.watching and self.count >= self.first_steps and (regular or surprising.any()):
            self._decide(surprising | regular, probe, by_hand)

    def _measured(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each entry's mean and spread, whether it is always 0 or 1, and a reward's usual size."""
        offset = self.sums / self.count
        mean, variance = self.origin + offset, np.maximum(self.squares / self.count - offset**2, 0)
        binary = np.isclose(mean, variance + mean**2, rtol=1e-9, atol=0)
        reward = np.sqrt(self.paid_squares / np.maximum(self.paid, 1))
        return mean, np.sqrt(variance), binary, reward

    def _refresh(self, due: np.ndarray) -> None:
        """Bring the units of the seeds that are `due` up to date."""
        mean, spread, binary, reward = self._measured()
        constant, at = spread <= 1e-7 * np.abs(mean), (self.scaled & due[:, None])[:, :-1]
        self.centre.reshape(at.shape)[at] = np.where(binary, 0, mean)[at]
        self.factor.reshape(at.shape)[at] = 1 / np.where(binary | constant, 1, spread)[at]
        unit = np.where(self.most > 0, np.maximum(reward, self.most / LARGEST), 1)
        # Q must be learned again whenever the unit moves, so once learning is under way it stays.
        moved = (np.abs(np.log2(unit / self.reward_unit)) > 2) | (self.count <= self.first_steps)
        np.copyto(self.reward_unit, unit, where=moved & (due & self.scaled[:, -1])[:, None])

    def _decide(self, due: np.ndarray, probe: Probe, by_hand: bool) -> None:
        """Each seed decides for itself: at the end of the warm-up, and again as it goes on."""
        mean, spread, _, reward = measured = self._measured()
        bad = self._badly_scaled(*measured) & ~self.scaled & ~self.left_alone
        for i in np.flatnonzero(due & bad.any(axis=1)):
            raw = probe(mean[i], reward[i].max())
            raw[:-1] = self.pixels or raw[:-1] & (not by_hand)
            wanted = bad[i] & raw
            problem = paid = f"Rewards are about {reward[i].max():.3g} in size"
            if (entries := (bad[i] if by_hand else wanted)[:-1]).any():
                j = entries.argmax()
                size = f"{mean[i, j]:.4g} ± {spread[i, j]:.2g}"
                problem = f"Entry {j} of the observations is about {size}"
            if by_hand and bad[i, :-1].any() and not self.left_alone[:, :-1].any():
                print(f"{problem} after your scaling. Try normalize=True.", file=sys.stderr)
            self.left_alone[i] |= bad[i] & ~raw
            if not wanted.any():
                continue
            # All is scaled together, unless that would undo what has been learned.
            afresh = self.count == self.first_steps or wanted[-1]
            self.scaled[i] |= raw if afresh and raw[:-1].all() else wanted
            if not self.on:
                change = f"{problem}, so normalize=True is now on"
                change = change if self.standardised()[i] else f"{paid}, so they are now scaled"
                print(f"{change}. normalize=False keeps it off.", file=sys.stderr)
            self._switch_on()
            self._refresh(np.arange(len(bad)) == i)

    def _badly_scaled(
        self, mean: np.ndarray, spread: np.ndarray, binary: np.ndarray, reward: np.ndarray
    ) -> np.ndarray:
        """Shaped as `scaled` is."""
        if self.count > self.first_steps:  # a change now costs some of what has been learned
            entries = self.peak > 50
            rewards = (np.maximum(reward, self.most / LARGEST) > 50) | (self.most < 0.02)
        else:
            seen = min(1, self.count / 500)  # a few steps show only a part of an entry's range
            faint = spread < seen * np.where(np.abs(mean) < 0.5, 0.03, 0.01)
            drowned = (np.abs(mean) > 2) & (np.abs(mean) > 2 * spread)
            entries = (np.hypot(mean, spread) > 10) | ((faint | drowned) & (spread > 0))
            if not self.image:  # a long tail, with room to grow, as savings or a queue have
                flat: list[Any] = [flatten_space(o.space) for o in members_of(self.observations)]
                room = np.concatenate([own.high for own in flat]) > 50
                entries |= room & (self.peak > 3) & (self.peak > np.abs(mean) + 6 * spread)
            rewards = (reward < 0.05) | (reward > 15)
        return np.column_stack([entries & ~binary, (rewards & (reward > 0)).any(axis=1)])

    def _switch_on(self) -> None:
        self.on = True
        self.largest.flat[:] = np.where(self.scaled[:, :-1], LARGEST, np.inf).ravel()
        if self.standardised().any():
            object.__setattr__(self.settings, "normalize", True)

    def standardised(self) -> np.ndarray:
        """Which seeds have `normalize` on, and not only their rewards scaled."""
        return self.scaled[:, :-1].max(axis=1)

    def observation(self, values: np.ndarray) -> np.ndarray:
        """For observations shaped (seeds, rows, ...)."""
        if not self.on or self.pixels:
            return values
        standard = np.subtract(values, self.centre, dtype=np.float32) * self.factor
        return np.maximum(np.minimum(standard, self.largest), -self.largest, out=standard)

    def batch(self, rows: Transition) -> Transition:
        if not self.on:
            return rows
        now, then = (
            torch.from_numpy(self.observation(x.numpy(force=True))).to(x.device)
            for x in (rows.observation, rows.next_observation)
        )
        unit = torch.from_numpy(self.reward_unit).to(now.device)
        reward = rows.reward / (unit[:, None] if rows.reward.ndim == 3 else unit)
        return rows._replace(observation=now, reward=reward, next_observation=then)

    def in_task_units(self, q: np.ndarray, agent: int = 0) -> np.ndarray:
        """For values shaped (seeds, ...)."""
        return (q.T * self.reward_unit[:, agent]).T if self.on else q

    def state(self) -> State:
        if not (self.on or self.watching):
            return {}
        return {name: snapshot(getattr(self, name)) for name in self.saved}

    def restore(self, state: State) -> None:
        self.watching &= bool(state)
        self.scaled[:] = state.get("on", self.on)  # as in a file that is too old to say which
        for name in state:
            setattr(self, name, restore(getattr(self, name), state[name]))
        if self.on:
            self.watching &= "watching" in state
            self._switch_on()

    def of_seed(self, position: int) -> State:
        """What that seed's policy needs."""
        units = {name: getattr(self, name)[position : position + 1].copy() for name in _UNITS}
        return {"units": units | {"on": np.array(True)}} if self.scaled[position].any() else {}
