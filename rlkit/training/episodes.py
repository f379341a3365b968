"""The current training episode of every copy. Rows are grouped by seed."""

import math
import warnings
from collections import deque
from collections.abc import Sequence

import numpy as np

from rlkit.buffers.memory import Transition
from rlkit.envs import wrappers
from rlkit.envs.copies import Copies, Outcome
from rlkit.stacked.randomness import derive
from rlkit.support.state import State, restore, snapshot

_LONGEST_REPLAYED = 10_000


def require_finite(seeds: Sequence[int], when: str, step: int, *arrays: np.ndarray) -> None:
    """Refuse NaN or infinity in the observations, and then the rewards, of each seed's rows."""
    for name, array in zip(("observation", "reward"), arrays):
        if array.dtype.kind == "f" and not math.isfinite(array.sum(dtype=np.float64)):
            broken = ~np.isfinite(array.reshape(len(seeds), -1)).all(axis=1)
            raise ValueError(
                f"The environment gave a NaN or infinite {name} for seed {seeds[broken.argmax()]} "
                f"{when} step {step}. Look for a division by zero or an overflow in it."
            )


class Pending:
    """The copies step together, but the agent is given their transitions one copy at a time.

    So whatever counts steps (updates, evaluations, the end of the run) comes at its exact step.
    """

    def __init__(self, envs: int) -> None:
        self.envs = envs
        self.left = 0  # how many of each seed's copies are still to be taken

    def put(self, rows: Transition, ended: np.ndarray) -> None:
        """`ended` lists the rows whose episodes are over. They are reset once all are taken."""
        self.rows, self.ended, self.left = rows, ended, self.envs

    def take(self) -> Transition:
        """The next copy's transition, for every seed."""
        turn, self.left = self.envs - self.left, self.left - 1
        if self.envs == 1:
            return self.rows
        own = [x if x is None else x[turn :: self.envs] for x in self.rows[:-1]]
        return Transition._make([*own, turn])

    def state(self) -> State:
        if not self.left:
            return {}
        rows = {name: x for name, x in self.rows._asdict().items() if x is not None}
        return {"rows": rows, "ended": self.ended, "left": np.array(self.left)}

    def restore(self, state: State) -> None:
        if state:
            self.put(Transition(**state["rows"]), state["ended"])
            self.left = int(state["left"])


class Episodes:
    """Every episode starts from a seed of its own, so its actions are enough to play it again.

    That is how a saved run gets its environments back, whatever they hold inside.
    """

    saved = ("number", "length", "earned", "observation", "pending")

    def __init__(self, copies: Copies, seeds: Sequence[int], envs: int, agents: int | None) -> None:
        self.copies, self.seeds, self.envs = copies, seeds, envs
        self.pending, rows = Pending(envs), len(seeds) * envs
        self.closed = False
        self.broken = False  # an error came part-way, so some copies may be ahead of the record
        self.number, self.length = np.zeros((2, rows), np.int64)
        self.earned = np.zeros((rows, agents) if agents else rows)
        self._as_made = self._counts()
        self.observation = np.stack([np.array(self._reset(i)) for i in range(rows)])
        self.actions: deque[np.ndarray] = deque(maxlen=_LONGEST_REPLAYED)
        require_finite(seeds, "on the reset after", 0, self.observation)

    def step(self, action: np.ndarray, step: int) -> Outcome:
        outcome = self.copies.step(action)
        require_finite(self.seeds, "at", step, outcome.observation, outcome.reward)
        self.actions.append(action)
        self.length += 1
        self.earned += outcome.reward
        self.observation = outcome.observation
        return outcome

    def start_next(self, rows: np.ndarray, step: int) -> None:
        self.observation = self.observation.copy()
        for i in rows.tolist():
            self.number[i] += 1
            self.length[i], self.earned[i] = 0, 0.0
            self.observation[i] = self._reset(i)
        require_finite(self.seeds, "on the reset after", step, self.observation)

    def close(self) -> None:
        self.closed = True
        self.copies.close()

    def reopen(self) -> None:
        state = self.state()
        self.copies.open()
        self.closed = False
        self.restore(state)

    def _reset(self, row: int) -> np.ndarray:
        episode = int(self.number[row]) * self.envs + row % self.envs
        return self.copies.reset(row, derive(self.seeds[row // self.envs], "episode", episode))

    def _counts(self) -> dict[str, float]:
        each = enumerate(map(wrappers.counts, self.copies.envs))
        return {f"{row} {name}": value for row, own in each for name, value in own.items()}

    def _warn_of_lost_counts(self, saved: State) -> None:
        """Only the present episode is played again, so a count over many episodes starts again."""
        now, names = self._counts(), set()
        for key, value in saved.items():
            row, name = int(key.split()[0]), key.split()[1]
            # Before an episode's first step, a small number may only be left from the last step.
            matters = self.length[row] or (value >= self.number[row] and value % 1 == 0)
            if matters and not np.array_equal(value, now.get(key, np.inf), equal_nan=True):
                names.add(name)
        if names:
            warnings.warn(
                f"The environment carries {', '.join(sorted(names))} from one episode to the next, "
                "which starts again now. If the task depends on that, the run will not match one "
                "that never stopped.",
                stacklevel=2,
            )

    def state(self) -> State:
        recent = list(self.actions)[max(0, len(self.actions) - self.length.max()) :]
        state = {name: snapshot(getattr(self, name)) for name in self.saved}
        changed = self._counts().items() - self._as_made.items()
        state["counts"] = {key: np.array(value) for key, value in sorted(changed)}
        statistics = snapshot([*self.copies.statistics])
        return state | {"actions": np.array(recent), "normalisers": statistics}

    def restore(self, state: State) -> None:
        for name in self.saved:
            restore(getattr(self, name), state.get(name, {}))
        self.actions = deque(state["actions"], _LONGEST_REPLAYED)
        for position, values in state.get("normalisers", {}).items():
            in_order = [values[str(i)] for i in range(len(values))]
            wrappers.set_statistics(self.copies.envs[int(position)], in_order)
        ended = self.pending.ended if self.pending.left else np.zeros(0, int)
        lost = np.setdiff1d(np.flatnonzero(~self._play_again()), ended)
        if len(lost):
            seeds = [self.seeds[i] for i in np.unique(lost // self.envs).tolist()]
            warnings.warn(
                f"The environment's state could not be restored for seeds {seeds}, so they start a "
                "new episode. All that they learned is kept, but the run will not match one that "
                "never stopped.",
                stacklevel=2,
            )
            self.start_next(lost, 0)
        else:
            self._warn_of_lost_counts(state.get("counts", {}))

    def _play_again(self) -> np.ndarray:
        """Repeat each copy's episode so far, and say which arrived where they were."""
        observation, earned = np.zeros_like(self.observation), np.zeros_like(self.earned)
        playing = np.zeros(len(self.length), bool)
        for left in range(len(self.actions), -1, -1):
            for i in np.flatnonzero(self.length == left).tolist():
                observation[i], playing[i] = self._reset(i), True
            if left:
                outcome = self.copies.step(self.actions[-left], playing)
                observation[playing] = outcome.observation[playing]
                earned[playing] += outcome.reward[playing]
                playing &= ~outcome.over
        for got, wanted in ((observation, self.observation), (earned, self.earned)):
            playing &= (got == wanted).reshape(len(playing), -1).all(axis=1)
        return playing
