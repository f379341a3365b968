"""Replay for many seeds in which every transition counts the same."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from rlkit.buffers.memory import Memory, Transition
from rlkit.buffers.settings import ReplaySettings
from rlkit.stacked.randomness import Stream, generators
from rlkit.support.state import State, restore, snapshot


class Sample(NamedTuple):
    batch: Transition
    weight: Tensor | None  # how much each row counts in the loss; None when all count fully


class UniformReplay:
    saved: tuple[str, ...] = ("memory", "draws")

    def __init__(
        self, memory: Memory, settings: ReplaySettings, seeds: list[int], name: str
    ) -> None:
        self.memory, self.settings = memory, settings
        self.draws = Stream(seeds, name)

    def add(self, transition: Transition, keep: np.ndarray | None = None) -> None:
        self.memory.add(transition, keep)

    def sample(self, step: int) -> Sample:
        slots = self.draws(self.settings.batch_size) * self.memory.sizes[:, None]
        return Sample(self.memory.take(slots.astype(np.int64)), None)

    def update_priorities(self, td_error: Tensor) -> None:
        """Hear the latest sample's TD errors, which only prioritized replay has a use for."""


class NoReplay(UniformReplay):
    """Learning from only the steps since the last update, which is all that its memory holds."""

    def sample(self, step: int) -> Sample:
        slots = np.arange(self.memory.capacity) % np.maximum(self.memory.sizes[:, None], 1)
        return Sample(self.memory.take(slots), None)


class Rollouts(NoReplay):
    """The steps since the last update, in order of time, shaped (seeds, rollout, envs, ...)."""

    settings: Any

    def sample(self, step: int) -> Sample:
        rows, envs = super().sample(step).batch, self.settings.envs
        rows = Transition(*(x if x is None else x.unflatten(1, (-1, envs)) for x in rows))
        # An episode that an error or a lost environment has cut short is truncated too.
        jumps = rows.next_observation[:, :-1] != rows.observation[:, 1:]
        rows.truncated[:, :-1] |= jumps.flatten(3).any(dim=3) & ~rows.terminated[:, :-1]
        return Sample(rows, None)


class Packed:
    """One transition, in the form that is quickest to join into a batch."""

    __slots__ = ("row",)

    def __init__(self, row: np.ndarray) -> None:
        self.row = row.tobytes()


class OwnReplay(UniformReplay):
    """The caller's buffer class, one instance a seed. It is handed each transition packed."""

    def __init__(self, memory: Memory, settings: Any, seeds: list[int], name: str) -> None:
        super().__init__(memory, settings, seeds, name)
        if memory.frames is not None:
            raise ValueError("buffer= would store every image twice. Leave it out for pixels.")
        self.buffers = [settings.buffer(memory.capacity) for _ in seeds]
        self.generators = generators(seeds, name, "own")

    def add(self, transition: Transition, keep: np.ndarray | None = None) -> None:
        slots = self.memory.add(transition, keep)  # our own copy is the one that can be saved
        for seed, buffer in enumerate(self.buffers):
            if keep is None or keep[seed]:
                buffer.add(Packed(self.memory.rows[seed, slots[seed]]))

    def sample(self, step: int) -> Sample:
        wanted, width = self.settings.batch_size, self.memory.rows.shape[2]
        rows = np.zeros((len(self.buffers), wanted, width), np.float32)
        for seed, size in enumerate(np.minimum(self.memory.sizes, wanted).tolist()):
            if size:
                drawn = self.buffers[seed].sample(size, self.generators[seed])
                try:
                    joined = b"".join([item.row for item in drawn])
                    own = np.frombuffer(joined, np.float32).reshape(size, width)
                except (AttributeError, TypeError, ValueError) as error:
                    raise ValueError(
                        f"The buffer= class's sample({size}, rng) must return a list of {size} "
                        f"transitions just as they were added, but returned {drawn!r:.80}."
                    ) from error
                rows[seed] = own if size == wanted else np.resize(own, rows.shape[1:])
        return Sample(self.memory.prepare(self.memory.unpack(rows)), None)

    def state(self) -> State:
        return {"memory": snapshot(self.memory), "generators": snapshot(self.generators)}

    def restore(self, state: State) -> None:
        restore(self.memory, state["memory"])
        restore(self.generators, state["generators"])
        for buffer, rows, added in zip(self.buffers, self.memory.rows, self.memory.added.tolist()):
            # Starting from a whole lap puts each row where it was, in a ring or in a queue.
            for count in range(max(0, added // len(rows) - 1) * len(rows), added):
                buffer.add(Packed(rows[count % len(rows)]))
