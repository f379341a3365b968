"""Where transitions are kept: a ring of packed rows for each seed."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from rlkit.support.state import State, restore, snapshot

Picture = tuple[bytes, ...]  # one entry a channel


class Transition(NamedTuple):
    """One step of every seed, as arrays (seeds, ...), or a batch, as tensors (seeds, batch, ...).

    A team's observations and actions lie side by side, with a reward and a flag for each agent.
    """

    observation: Any
    action: Any
    reward: Any
    next_observation: Any
    terminated: Any  # the episode truly ended; a time limit does not count
    present: Any = None  # teams: which agents were still in the episode
    member: Any = None  # ensembles: which actor played for each agent
    expert_action: Any = None  # behaviour cloning: what the expert would have done
    steps: Any = None  # with n_step: how many steps `reward` adds up
    next_allowed: Any = None  # action masks: which actions are legal in the next observation
    truncated: Any = None  # on-policy: a time limit stopped the episode
    copy: Any = None  # with envs: the number of the copy that took this step. It is not stored.


class Frames:
    """Images, each frame kept once: a slot's two observations refer to shared channels.

    A step's next observation is the following step's observation, and a stack of frames repeats
    all but one of its predecessor's. Python frees a channel when its last transition goes.
    """

    def __init__(self, seeds: int, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape, self.dtype = shape, dtype
        self.slots: list[dict[int, tuple[Picture, Picture]]] = [{} for _ in range(seeds)]
        self.latest: dict[tuple[int, int], Picture] = {}  # by seed and copy of the environment

    def add(self, slots: np.ndarray, copy: int, now: np.ndarray, then: np.ndarray) -> None:
        for seed, slot in enumerate(slots.tolist()):
            self.slots[seed][slot] = self._share(seed, copy, now), self._share(seed, copy, then)

    def _share(self, seed: int, copy: int, images: np.ndarray) -> Picture:
        known = {channel: channel for channel in self.latest.get((seed, copy), ())}
        channels = (channel.tobytes() for channel in images[seed])
        self.latest[seed, copy] = tuple(known.setdefault(channel, channel) for channel in channels)
        return self.latest[seed, copy]

    def take(self, slots: np.ndarray, which: int) -> np.ndarray:
        """The observations (`which` is 0) or next observations (1) at `slots`, (seeds, n)."""
        pictures = (
            own[slot][which] for own, row in zip(self.slots, slots.tolist()) for slot in row
        )
        data = bytearray().join(channel for picture in pictures for channel in picture)
        return np.frombuffer(data, self.dtype).reshape(*slots.shape, *self.shape)

    def state(self) -> State:
        numbers: dict[bytes, int] = {}
        uses = [
            numbers.setdefault(channel, len(numbers))
            for own in self.slots
            for slot in range(len(own))
            for picture in own[slot]
            for channel in picture
        ]
        channels = np.frombuffer(b"".join(numbers), self.dtype)
        return {"channels": channels, "uses": np.array(uses, dtype=np.int64)}

    def restore(self, state: State) -> None:
        planes = state["channels"].reshape(-1, math.prod(self.shape[1:]))
        channels = [plane.tobytes() for plane in planes]
        uses = state["uses"].reshape(len(self.slots), -1, 2, self.shape[0]) if channels else []
        for own, row in zip(self.slots, uses):
            for slot, (now, then) in enumerate(row.tolist()):
                own[slot] = tuple(channels[i] for i in now), tuple(channels[i] for i in then)


class Memory:
    """A transition is one row of float32, so that a whole batch is one lookup."""

    def __init__(
        self, example: Transition, capacity: int, device: torch.device, brightest: float | None
    ) -> None:
        """`brightest` is what to divide images by, and None if observations are vectors."""
        seeds = len(example.reward)
        self.capacity, self.device, self.brightest = capacity, device, brightest
        self.prepare: Callable[[Transition], Transition] = lambda batch: batch  # see `normalize`
        self.frames = None
        if brightest is not None:
            self.frames = Frames(seeds, example.observation.shape[1:], example.observation.dtype)
            example = example._replace(observation=None, next_observation=None)
        self.columns: list[tuple[int, int | slice, np.dtype]] = []
        width = 0
        for field, value in enumerate(example):
            if value is not None:
                size = math.prod(value.shape[1:])
                place = width if value.ndim == 1 else slice(width, width + size)
                self.columns.append((field, place, value.dtype))
                width += size
        self.rows = np.zeros((seeds, capacity, width), np.float32)
        self.added = np.zeros(seeds, np.int64)
        self._seeds = np.arange(seeds)
        self._flat, self._starts = self.rows.reshape(-1, width), capacity * self._seeds[:, None]

    @property
    def sizes(self) -> np.ndarray:
        return np.minimum(self.added, self.capacity)

    def add(self, transition: Transition, keep: np.ndarray | None = None) -> np.ndarray:
        """Store a transition for every seed, or for those in the mask `keep`. Gives the slots."""
        row = np.empty((len(self.rows), self.rows.shape[2]), np.float32)
        for field, place, _ in self.columns:
            row[:, place] = transition[field]
        slots = self.added % self.capacity
        kept = slice(None) if keep is None else keep
        self.rows[self._seeds[kept], slots[kept]] = row[kept]
        self.added += 1 if keep is None else keep
        if self.frames is not None:
            images = transition.observation, transition.next_observation
            self.frames.add(slots, transition.copy or 0, *images)
        return slots

    def take(self, slots: np.ndarray) -> Transition:
        """The batch at `slots`, shaped (seeds, batch)."""
        return self.prepare(self.stored(slots))

    def stored(self, slots: np.ndarray) -> Transition:
        batch = self.unpack(self._flat.take(slots + self._starts, axis=0))
        if self.frames is None or self.brightest is None:
            return batch
        images = (torch.from_numpy(self.frames.take(slots, i)).to(self.device) for i in (0, 1))
        now, then = (each / self.brightest for each in images)
        return batch._replace(observation=now, next_observation=then)

    def unpack(self, rows: np.ndarray) -> Transition:
        fields: list[Any] = [None] * len(Transition._fields)
        for field, place, dtype in self.columns:
            fields[field] = torch.from_numpy(rows[:, :, place].astype(dtype, copy=False))
        if self.device.type != "cpu":
            fields = [None if value is None else value.to(self.device) for value in fields]
        return Transition(*fields)

    def end_episodes(self, rows: np.ndarray) -> None:
        """Only `NStepMemory` needs to know."""

    def _arrays(self) -> State:
        return {"added": self.added, "rows": self.rows[:, : self.sizes.max()]}

    def state(self) -> State:
        return self._arrays() | {"frames": snapshot(self.frames)}

    def restore(self, state: State) -> None:
        restore(self.added, state["added"])  # which says how much of each array is filled
        for name, array in self._arrays().items():
            restore(array, state[name])
        restore(self.frames, state.get("frames"))


class NStepMemory(Memory):
    """A sampled transition runs on for `n` steps, or to the last stored step of its episode."""

    def __init__(self, n: int, gamma: float, envs: int, example: Transition, *rest: Any) -> None:
        super().__init__(example, *rest)
        self.discounts, self.envs = gamma ** np.arange(n), envs
        # The steps of a seed's copies lie in one ring, so these two are distances in slots: from a
        # step to the next of its episode, and from each copy's latest step to the next free slot.
        # Both are 0 where the episode does not go on.
        self.continues = np.zeros(self.rows.shape[:2], np.int16)
        self.running = np.zeros(len(self.rows) * envs, np.int64)
        self.latest = example.observation.repeat(envs, axis=0)

    def add(self, transition: Transition, keep: np.ndarray | None = None) -> np.ndarray:
        seeds, own = len(self.rows), slice(transition.copy, None, self.envs)
        kept = self._seeds if keep is None else self._seeds[keep]
        follows = (transition.observation == self.latest[own]).reshape(seeds, -1).all(axis=1)
        slots = super().add(transition, keep)
        gaps = (self.running[own] * follows)[kept]
        self.continues[kept, (slots[kept] - gaps) % self.capacity] = gaps
        self.continues[kept, slots[kept]] = self.running[own] = 0
        if self.envs > 1:  # the other copies' steps are now further back, or soon overwritten
            running = self.running.reshape(seeds, -1)
            running[kept] = (running[kept] + (running[kept] > 0)) % self.capacity
        self.running[own][kept] = ~transition.terminated.reshape(seeds, -1).any(axis=1)[kept]
        self.latest[own] = transition.next_observation
        return slots

    def end_episodes(self, rows: np.ndarray) -> None:
        self.running[rows] = 0

    def stored(self, slots: np.ndarray) -> Transition:
        path, steps = [slots], np.ones_like(slots)
        for _ in self.discounts[1:]:
            gaps = self.continues.take(path[-1] + self._starts)
            path.append((path[-1] + gaps) % self.capacity)
            steps += gaps > 0
        seeds, ahead = self._seeds[:, None, None], np.stack(path, axis=-1)
        weights = self.discounts * (np.arange(len(self.discounts)) < steps[..., None])
        place = next(p for field, p, _ in self.columns if Transition._fields[field] == "reward")
        reward = np.einsum("sbn,sbn...->sb...", weights, self.rows[seeds, ahead, place])
        first, last = super().stored(slots), super().stored(path[-1])
        return first._replace(
            reward=torch.from_numpy(reward.astype(np.float32)).to(self.device),
            next_observation=last.next_observation,
            terminated=last.terminated,
            next_allowed=last.next_allowed,
            steps=torch.from_numpy(steps.astype(np.float32)).to(self.device),
        )

    def _arrays(self) -> State:
        own = {"running": self.running, "latest": self.latest}
        return super()._arrays() | own | {"continues": self.continues[:, : self.sizes.max()]}
