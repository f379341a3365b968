"""Each seed's `update`, run once for all the seeds whenever that gives each the same bits.

The call is first made on a `Mirror`. If anything there cannot be stacked, it is undone, and each
seed makes the call by itself. A new sequence of operations is made both ways, and compared, before
it is trusted. So the way that an update takes changes nothing but the time.
"""

import pickle
import random
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from rlkit.stacked import fast_layers, tensor_rules  # noqa: F401
from rlkit.stacked.mirror import Mirror, same_bits
from rlkit.stacked.outside import SHARED_NUMPY_RNG
from rlkit.stacked.separate import Seed, Separate, start_draws
from rlkit.stacked.tensors import CALL, PerSeed, Stacked, Unstackable, each_tensor, stacked

_TRIALS, _TRIAL_EVERY = 2, 2_000  # of a new sequence; and then, in updates
_WORTH_IT = 10  # stacked updates in a row that repay making a mirror
_SAYS_SO, _LONGEST_WAIT = 15, 500  # updates between two attempts
FOREIGN_DRAW = "it draws random numbers without a tensor", "Use torch.rand, randn or randperm."
_UNUSED_SEED = 0x5BD1E995
COST = "two or three"  # times as long, by the benchmark


class Learners(Separate):
    def _hold(self, made: list[Seed]) -> None:
        super()._hold(made)
        self.mirror: Mirror | None = None
        self.uncommitted = False  # the mirror has been written to
        self.passed = Counter[Any]()  # trials, by sequence of operations; -1 for one that failed
        self.logs: set[int] = set()
        self.streak = self.stacked_updates = self.waited = 0
        self.wait = 1  # the first update makes the optimisers' state
        self.said = False

    def update(self, method: Callable[..., Any], batch: Any) -> Any:
        """`method(agent, batch)` for each seed, with gradients on."""
        if self.wait or len(self.seeds) < 2 or any(self.broken) or sys.gettrace():
            self.wait = max(0, self.wait - 1)
            return self(method, batch, learns=True)
        try:
            result, changes = self.attempt(method, batch)
        except Unstackable as refusal:
            result = self(method, batch, learns=True)  # any error of the learner's comes from here
            self._back_off(refusal)
            return result
        assert self.mirror
        path = tuple(CALL.path)
        self.stacked_updates += 1
        if self.passed[path] >= _TRIALS and self.stacked_updates % _TRIAL_EVERY:
            self.mirror.commit(changes)
            self.uncommitted = False
            self.calls, self.streak = self.calls + 1, self.streak + 1
            return result
        holds = self.mirror.prediction(changes)
        self.discard()
        real = self(method, batch, learns=True)
        if self.passed[path] >= 0 and holds() and same_bits(real, result):
            self.passed[path] += 1
        else:
            self.passed[path] = -1
            self._back_off(Unstackable("stacked seeds would round differently", frames=()))
        return real

    def attempt(self, method: Callable[..., Any], batch: Any) -> tuple[Any, list[Any]]:
        """The result and the changes of the next call, which the seeds have yet to be given."""
        outside = self.make.outside
        CALL.start(self.random_seeds(self.calls + 1))
        try:
            first, mirror = self._variables(), self._ready_mirror()
            own, given = dict(first), each_tensor(lambda x: stacked(x.clone()), batch)
            with outside.uncollected() as collected:
                result = outside.call(own, 0, self._for_all, method, mirror.agent, given)
            for key in (key for key in own if own[key] is not first.get(key)):
                CALL.refuse(*_outside(outside.variables[key].name), frames=())
            changes = mirror.changes()
            for collector, items in collected:  # in the order in which the seeds would add them
                by_seed = mirror.split(items)
                mirror.appends += [([collector], [x]) for each in by_seed for x in each]
            if CALL.refusals:  # the code caught one, and went on
                raise CALL.refusals[0]
            return each_tensor(partial(_whole, len(self.seeds)), result), changes
        except BaseException as error:
            self.discard()
            if isinstance(error, Exception):
                raise Unstackable.of(error) from None
            raise

    def _for_all(self, method: Callable[..., Any], *given: Any) -> Any:
        """A draw from a global generator would be one for all the seeds."""
        outside = self.make.outside
        with self.borrow(), _intercepted(), torch.set_grad_enabled(True):
            before = _first_draws(), outside.generators and pickle.dumps(outside.states())
            start_draws(_UNUSED_SEED)
            result = method(*given)
            if (_next_draws(), outside.generators and pickle.dumps(outside.states())) != before:
                CALL.refuse(*FOREIGN_DRAW, frames=())
        return result

    @contextmanager
    def sole_use_of_generators(self) -> Iterator[None]:
        """Borrow the global generators once for many calls. Nothing else may draw meanwhile."""
        with self.borrow(), patch.object(self, "borrow", nullcontext):
            yield

    def _variables(self) -> dict[str, Any]:
        """The seeds' own values of globals and the like, for a stacked call to read."""
        outside, found = self.make.outside, {}
        if not (self.mirror or fast_layers.available()):
            raise Unstackable("the kernels are off", frames=())
        for name in outside.written:
            raise Unstackable(*_outside(name), frames=())
        for key in {key for own in self.each for key in own.variables}:
            variable = outside.variables[key]
            values = [own.variables.get(key, variable.get()) for own in self.each]
            if not all(isinstance(x, int | float) for x in values):
                raise Unstackable(*_outside(variable.name), frames=())
            found[key] = values[0] if len(set(values)) == 1 else PerSeed(values)
        return found

    def obstacles(
        self, act: Callable[..., Any], rows: Any, update: Callable[..., Any], batch: Any
    ) -> list[str]:
        """All that keeps updates from being stacked. It trains on `batch`, so use a spare agent."""
        found: list[list[str]] = []
        with self.make.outside.uncollected():
            for _ in range(5):
                self(act, rows, True)
                with patch.object(CALL, "lenient", True), suppress(Unstackable):
                    self.attempt(update, batch)
                self.discard()
                by_line: dict[Any, str] = {}
                for x in CALL.refusals:
                    by_line.setdefault(x.frame.line if x.frame else x.reason, str(x))
                found.append([*by_line.values()])
                self(update, batch, learns=True)
        return [each for each in found[-1] if each in found[-2]]

    def _ready_mirror(self) -> Mirror:
        if self.mirror and not self.mirror.begin():
            self.discard()
            if self.streak < _WORTH_IT:
                raise Unstackable("`act` changes what `update` works with", frames=())
            self.streak = 0
        if not self.mirror:
            self.mirror = Mirror([own.agent for own in self.each], self.make.is_common, self.logs)
            self.mirror.begin()
        self.uncommitted = True
        return self.mirror

    def restart(self, which: np.ndarray) -> None:
        """Give these seeds new agents."""
        self.discard()
        each = zip(self.seeds, self.each, which)
        self._hold([self._seeded(s, self.make(s)) if again else own for s, own, again in each])

    def discard(self) -> None:
        """Take back the latest attempt."""
        if self.mirror and self.uncommitted:
            self.mirror.undo()
        if self.mirror:
            self.mirror.release()
        self.mirror, self.uncommitted = None, False

    def _back_off(self, refusal: Unstackable) -> None:
        """Code that is rarely refused, such as for a print, is tried again at once."""
        rare = self.streak >= _WORTH_IT
        self.wait = self.waited = 0 if rare else min(2 * self.waited + 1, _LONGEST_WAIT)
        self.streak = 0
        if self.wait >= _SAYS_SO and not self.said and fast_layers.available():
            self.said = True
            how = f"updates its seeds in turn, which takes {COST} times as long"
            print(f"{self.make.name} {how}, because {refusal}", file=sys.stderr)


def _next_draws() -> tuple[Any, ...]:
    """These differ after any draw. They are quicker to get than the generators' states."""
    return random.random(), SHARED_NUMPY_RNG.random_raw(), torch.get_rng_state().numpy().tobytes()


@cache
def _first_draws() -> tuple[Any, ...]:
    start_draws(_UNUSED_SEED)
    return _next_draws()


def _whole(seeds: int, x: Any) -> torch.Tensor:
    return x.stack.detach().clone() if type(x) is Stacked else x.detach().expand(seeds, *x.shape)


def _outside(name: str) -> tuple[str, str]:
    return f"it changes `{name}`, which lies outside the agent", "Make it an attribute."


class _Refusing:
    """Stands for an output stream, so that a print comes from each seed's real update."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.thread = stream, threading.get_ident()

    def __getattr__(self, name: str) -> Any:
        if threading.get_ident() == self.thread:
            CALL.refuse("it prints", "Return the value from `update`.")
        return getattr(self.stream, name)


def _draw(function: Callable[..., Any], thread: int, *given: Any, **named: Any) -> Any:
    elsewhere = threading.get_ident() != thread or vars(torch)[function.__name__] is function
    if elsewhere or named.keys() - {"size", "low", "high", "dtype", "device"}:
        return function(*given, **named)
    CALL.path.append(function)
    each = [function(*given, **named, generator=own) for own in CALL.started_generators()]
    return stacked(torch.stack(each))


@contextmanager
def _intercepted() -> Iterator[None]:
    """Output is refused. A draw that is given no tensor is made for each seed."""
    before = sys.stdout, sys.stderr, sys.breakpointhook
    draws = {name: vars(torch)[name] for name in ("rand", "randn", "randint", "randperm")}
    vars(torch).update({n: partial(_draw, f, threading.get_ident()) for n, f in draws.items()})
    sys.stdout, sys.stderr = _Refusing(sys.stdout), _Refusing(sys.stderr)
    sys.breakpointhook = lambda *_, **__: CALL.refuse("it has a breakpoint")
    try:
        yield
    finally:
        sys.stdout, sys.stderr, sys.breakpointhook = before
        vars(torch).update(draws)
