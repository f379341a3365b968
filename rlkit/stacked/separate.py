"""A plain object for each seed. What they do, each by itself, is the definition of a run."""

import copy
import random
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from rlkit.stacked import fast_layers
from rlkit.stacked.outside import SHARED_NUMPY_RNG, Outside
from rlkit.stacked.randomness import derive
from rlkit.stacked.tensors import by_seed
from rlkit.support.object_state import Contents, find, put, reseed
from rlkit.support.process import borrowed_generators
from rlkit.support.state import State

_STATE: Any = SHARED_NUMPY_RNG.state
_SPREAD = 0x9E3779B97F4A7C15F39CC0605CEDC835  # an odd number with well-mixed bits


def start_draws(number: int) -> None:
    """Like `seed_generators`, in a third of the time. It runs for each seed at each step."""
    torch.default_generator.manual_seed(number)
    random.seed(number)
    _STATE["state"]["state"] = number * _SPREAD % 2**128
    SHARED_NUMPY_RNG.state = _STATE
    np.random.set_bit_generator(SHARED_NUMPY_RNG)  # type: ignore[attr-defined]


class Seed(NamedTuple):
    agent: Any
    variables: dict[str, Any]  # its own values of globals and the like


class AgentFactory:
    """Makes a seed's object, and knows what all of them have in common."""

    def __init__(self, name: str, build: Callable[[int], Any], code: Iterable[Any]) -> None:
        self.name, self.build, self.outside = name, build, Outside(name, code)
        self.common: dict[int, Any] = {}  # by id: globals and arguments, which are nobody's state
        self.size = 0  # how many tensors a new one has
        self.torch_seed = 0  # as the latest constructor left it

    def is_common(self, value: Any) -> bool:
        return id(value) in self.common

    def __call__(self, seed: int) -> Seed:
        number, own = hash((seed, 0, 0)) % 2**32, self.outside.fresh()
        with borrowed_generators(numpy=SHARED_NUMPY_RNG), torch.enable_grad():
            start_draws(number)
            agent = self.outside.call(own, number, self.build, seed)
            self.torch_seed = torch.initial_seed()
        return Seed(agent, own)

    def compare(self, first: Any, second: Any) -> None:
        own = {id(each) for each in find(first).originals}
        self.size = len(find(first, training=False).leaves)
        others = (x for x in find(second).originals if not isinstance(x, tuple | np.generic))
        self.common = {id(x): x for x in others if id(x) in own}
        for name, value in getattr(first, "__dict__", {}).items():
            if self.is_common(value):
                self.outside.include(name, value)

    def find(self, own: Seed, training: bool = True) -> Contents:
        found = find(list(own) if own.variables else own.agent, self.is_common, training)
        return replace(found, first_size=self.size)

    def filled(self, seed: int, contents: Contents) -> tuple[Seed, list[str]]:
        """A seed with these contents, and the names of what could not be put into it."""
        own, grown = self(seed), contents.first_size == self.size
        return own, put(
            list(own) if contents.tree[0] == "list" else own.agent, contents, grown=grown
        )


class Separate:
    borrow: Any = staticmethod(partial(borrowed_generators, numpy=SHARED_NUMPY_RNG))

    def __init__(self, make: AgentFactory, seeds: Sequence[int]) -> None:
        self.make, self.seeds, self.calls = make, seeds, 0
        made, last = [make(seed) for seed in seeds], make.torch_seed
        make.compare(made[0].agent, make(seeds[0]).agent)
        if len(seeds) > 1 and make.torch_seed == last:
            warnings.warn(
                f"{make.name}.__init__ calls torch.manual_seed({last}), so every seed starts with "
                "the same weights. Remove that line: rlkit seeds each agent.",
                stacklevel=1,
            )
        self._hold(list(map(self._seeded, seeds, made)))

    def _seeded(self, seed: int, own: Seed) -> Seed:
        """Otherwise the agents' own generators might be alike, or never repeat."""
        for place, held in enumerate(self.make.find(own).originals):
            if not self.make.is_common(held):
                reseed(held, derive(seed, "held", place))
        return own

    def _hold(self, made: list[Seed]) -> None:
        self.each, self.counts = made, Counter[Any]()
        self.broken = [False] * len(made)  # they raised an error with NaN weights
        for own in made:
            found = self.make.find(own).originals
            fast_layers.install(x for x in found if not self.make.is_common(x))

    def __call__(
        self,
        method: Callable[..., Any],
        *arguments: Any,
        learns: bool = False,
        only: np.ndarray | None = None,
    ) -> Any:
        """`method(agent, *arguments)` for each seed. Tensors go in and out as (seeds, ...).

        A call for `only` some seeds is not counted, since it may come at any step, and a seed's
        random draws must not depend on its companions.
        """
        self.calls += only is None
        outside, results = self.make.outside, {}
        numbers = self.random_seeds(self.calls if only is None else -self.calls)
        if outside.watched:
            self.counts[method] += 1
            before = outside.digests(self.counts[method] - 1)
        with self.borrow(), torch.set_grad_enabled(learns):
            for i, given in enumerate(by_seed(arguments, len(self.each))):
                if not self.broken[i] and (only is None or only[i]):
                    agent, own = self.each[i]
                    start_draws(numbers[i])
                    try:
                        results[i] = outside.call(own, numbers[i], method, agent, *given)
                    except (ValueError, RuntimeError, AssertionError):
                        if not self.diverged()[i]:
                            raise
                        self.broken[i] = True
            if outside.watched:
                outside.require_unchanged(before, self.counts[method] - 1)
            anyone = next(iter(results.values()), None)
            return _together([results.get(i, anyone) for i in range(len(self.each))])

    def random_seeds(self, call: int) -> list[int]:
        return [hash((seed, call, 1)) % 2**32 for seed in self.seeds]

    def diverged(self) -> np.ndarray:
        """Which seeds have a weight that is NaN or infinite. Other tensors may be so on purpose."""

        def is_broken(own: Seed) -> bool:
            tensors = (x for x in self.make.find(own, False).leaves if isinstance(x, Tensor))
            return not all(
                np.isfinite(x.numpy(force=True)).all() for x in tensors if x.requires_grad
            )

        return np.array(list(map(is_broken, self.each)))

    def contents(self, training: bool = True) -> list[Contents]:
        """A copy of all that each seed holds."""
        return [self.make.find(own, training).mapped(_copy) for own in self.each]

    def instance(self, position: int) -> Any:
        """A copy of one seed's object, as it is now."""
        contents = self.make.find(self.each[position])
        return self.make.filled(self.seeds[position], contents)[0].agent

    def copy(self, training: bool = False, count: int | None = None) -> Self:
        """Of the first `count` seeds. Whatever it does leaves training as it was."""
        twin = copy.copy(self)
        twin.seeds, twin.borrow = self.seeds[:count], Separate.borrow
        twin.adopt([self.make.find(own, training) for own in self.each[:count]])
        return twin

    def adopt(self, contents: list[Contents]) -> None:
        self._hold([self.make.filled(*pair)[0] for pair in zip(self.seeds, contents)])

    def lost(self) -> list[str]:
        """The names of the attributes that a file cannot hold."""
        stored = self.make.find(self.each[0]).stored()
        return self.make.filled(self.seeds[0], Contents.read(stored))[1]

    def state(self) -> State:
        """A layer that was made in training has no kernel, and must round alike once loaded."""
        seeds = {}
        for i, own in enumerate(self.contents()):
            fast = np.flatnonzero([bool(fast_layers.installed(x)) for x in own.originals])
            seeds[str(i)] = own.stored() | {"fast": fast}
        return {"seeds": seeds, "calls": np.array(self.calls)}

    def restore(self, state: State) -> None:
        saved = [state["seeds"][str(i)] for i in range(len(self.seeds))]
        self.adopt(list(map(Contents.read, saved)))
        self.calls = int(state["calls"])
        for own, seed in zip(self.each, saved):
            if fast := {*seed.get("fast", ())}:
                found = enumerate(self.make.find(own).originals)
                fast_layers.uninstall(x for number, x in found if number not in fast)


def _copy(tensor: Tensor) -> Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def _together(results: list[Any]) -> Any:
    if isinstance(results[0], dict):
        keys = [key for key in results[0] if all(key in own for own in results)]
        return {key: _together([own[key] for own in results]) for key in keys}
    return None if results[0] is None else torch.stack(results).detach()
