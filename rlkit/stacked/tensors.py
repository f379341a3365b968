"""Tensors and numbers that look like one seed's, and hold those of every seed.

An operation is done once for all the seeds only if `tensor_rules` has a rule that gives the same
bits. Any other is done seed by seed. What neither can do is refused, with `Unstackable`.
"""

import builtins
import operator
import traceback
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor

from rlkit.support.user_code import is_library

Function = Callable[..., Any]

RULES: dict[Function, Function] = {}  # one that returns NotImplemented leaves it to `seed_by_seed`
copies_by_seed: Any = torch.unbind_copy
_PRODUCTS = "mm", "mv", "dot", "linear", "matmul", "einsum"
_RANDOM = ("dropout", "rand", "normal", "uniform", "bernoulli", "multinomial", "gumbel", "exponent")

# Each reason for a refusal, with its cure.
_READS = "it reads a value that differs between seeds", "Use torch.where, or return the tensor."
_RAGGED = "the shape of a result depends on the data", "Multiply by the mask, or use torch.where."
_SHARED = "it writes into a tensor that it has just made", "Make that with torch.zeros_like."
_NEW_WEIGHT = "it trains a weight that __init__ did not make", "Make every layer in __init__."


class Unstackable(BaseException):
    """The code must run for one seed at a time. A learner's `except Exception` lets this pass."""

    def __init__(self, reason: str, cure: str = "", frames: Iterable[Any] | None = None) -> None:
        """It names the user's last line among `frames`, or else the one that is running."""
        if frames is None:
            frames = [*takewhile(_is_inside_the_call, traceback.extract_stack()[::-1])][::-1]
        theirs = [f for f in frames if not is_library(f.filename)]
        self.reason, self.cure, self.frame = reason, cure, theirs[-1] if theirs else None
        CALL.refusals.append(self)

    @classmethod
    def of(cls, error: BaseException) -> "Unstackable":
        if isinstance(error, cls):
            return error
        frames = traceback.extract_tb(error.__traceback__)
        return cls(f"it raised {type(error).__name__} on stacked tensors", frames=frames)

    def __str__(self) -> str:
        at = self.frame and f", in {self.frame.name}, line {self.frame.lineno}: `{self.frame.line}`"
        return f"{self.reason}{at or ''}. {self.cure}".rstrip()


def _is_inside_the_call(frame: traceback.FrameSummary) -> bool:
    return not (frame.name in ("attempt", "_trial") and is_library(frame.filename))


class StackedCall:
    """What is known of the call that is now running on stacked tensors."""

    lenient = False  # a refusal is only noted, and the call goes on with the first seed's values

    def start(self, random_seeds: Sequence[int]) -> None:
        self.random_seeds = random_seeds
        self.generators: list[torch.Generator] = []  # started by the first draw
        self.path: list[Any] = []  # the operations so far
        self.refusals: list[Unstackable] = []

    def refuse(self, reason: str, cure: str = "", frames: Iterable[Any] | None = None) -> None:
        refusal = Unstackable(reason, cure, frames)
        if not self.lenient:
            raise refusal

    def started_generators(self) -> list[torch.Generator]:
        if not self.generators:
            self.generators = [torch.Generator().manual_seed(n) for n in self.random_seeds]
        return self.generators

    def draw(self, position: int, function: Function) -> Any:
        """Call `function` while PyTorch's global generator is that seed's."""
        outside, own = torch.get_rng_state(), self.started_generators()[position]
        torch.set_rng_state(own.get_state())
        try:
            return function()
        finally:
            own.set_state(torch.get_rng_state())
            torch.set_rng_state(outside)


CALL = StackedCall()
CALL.start([])


class Stacked(Tensor):
    """It is empty itself. Its numbers are in `stack`, shaped (seeds, ...)."""

    stack: Tensor

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, given: Any = (), named: Any = None) -> Any:
        return apply(function, *given, **named or {})


def stacked(stack: Tensor) -> Stacked:
    made = Tensor.__new__(Stacked)
    made.stack = stack
    return made


class PerSeed:
    """A Python number for each seed, as `loss.item()` gives. It can be stored and added up."""

    def __init__(self, numbers: Sequence[float]) -> None:
        self.numbers = numbers

    def each(self, function: Function, *others: Any) -> Any:
        if not all(isinstance(other, PerSeed | int | float) for other in others):
            return NotImplemented
        rows = enumerate(self.numbers)
        return agreed([function(own, *_slices(others, i)) for i, own in rows])


def _number_method(function: Function, reflected: bool = False) -> Function:
    if reflected:
        return lambda self, other: self.each(lambda own, given: function(given, own), other)
    return lambda self, *others: self.each(function, *others)


for _name in ("add", "sub", "mul", "truediv", "pow", "mod", "neg", "abs"):
    setattr(PerSeed, f"__r{_name}__", _number_method(getattr(operator, _name), reflected=True))
    setattr(PerSeed, f"__{_name}__", _number_method(getattr(operator, _name)))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(PerSeed, f"__{_name}__", _number_method(getattr(operator, _name)))
for _name in ("bool", "hash", "repr", "round"):
    setattr(PerSeed, f"__{_name}__", _number_method(getattr(builtins, _name)))


def agreed(results: list[Any], may_differ: bool = True) -> Any:
    """The seeds' common result; or else, if they are floats, all of them."""
    first = results[0]
    if isinstance(first, int | float | str | None) and results.count(first) == len(results):
        return first
    if may_differ and type(first) is float:
        return PerSeed(results)
    CALL.refuse(*_READS)
    return first


def each_tensor(change: Callable[[Tensor], Any], value: Any, kind: Any = Tensor) -> Any:
    """`value` with every tensor changed, through lists, tuples and dicts."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, dict):
        return {key: each_tensor(change, item, kind) for key, item in value.items()}
    if isinstance(value, (list, tuple)) and type(value) is not torch.Size:
        items = [each_tensor(change, item, kind) for item in value[:]]
        return getattr(value, "_make", type(value))(items)
    return value


def _slices(value: Any, position: int, parts: dict[int, Any] | None = None) -> Any:
    def own(x: Any) -> Any:
        return x.numbers[position] if type(x) is PerSeed else (parts or {})[id(x)][position]

    return each_tensor(own, value, (Stacked, PerSeed))


def apply(function: Function, *given: Any, **named: Any) -> Any:
    CALL.path.append(function)
    if (rule := RULES.get(function)) and "out" not in named:
        result = rule(function, *given, **named)
        if result is not NotImplemented:
            return result
    return seed_by_seed(function, given, named)


def seed_by_seed(function: Function, given: Any, named: Any) -> Any:
    name, tensors = function.__name__, list[Tensor]()
    each_tensor(tensors.append, (given, named))
    in_place = name[-1] == "_" != name[-2] or name in ("__setitem__", "__iadd__", "__imul__")
    if any(type(x) is not Stacked and x.requires_grad for x in tensors):
        raise Unstackable(*_NEW_WEIGHT)
    if named.get("out") is not None or (in_place and type(given[0]) is not Stacked):
        CALL.refuse(*_SHARED)
        return given[0]
    stacks = {id(x): x.stack for x in tensors if type(x) is Stacked}
    seeds = range(len(CALL.random_seeds))
    if any(word in name for word in _PRODUCTS) and any(
        x.stride(0) % 4 and (x.ndim > 2 or name != "linear") for x in stacks.values()
    ):
        CALL.refuse("a product of this size rounds by where it lies", "Use multiples of four.")
    # Autograd allows no change to the results of `unbind`.
    parts = {k: [x[i] for i in seeds] if in_place else x.unbind() for k, x in stacks.items()}
    calls = [
        partial(function, *_slices(given, i, parts), **_slices(named, i, parts)) for i in seeds
    ]
    draws = any(word in name for word in _RANDOM)
    results = [CALL.draw(i, call) if draws else call() for i, call in enumerate(calls)]
    if given and type(given[0]) is Stacked and results[0] is parts[id(given[0])][0]:
        return given[0]
    first = results[0][0] if isinstance(results[0], tuple) and results[0] else results[0]
    if isinstance(first, Tensor) and _memory(first) in map(_memory, stacks.values()):

        def view(*own: Tensor) -> Any:  # a copy would not be one
            return function(*_slices(given, 0, dict(zip(stacks, zip(own)))), **named)

        return each_tensor(stacked, torch.vmap(view)(*stacks.values()))
    return _joined(results, name)


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _joined(results: list[Any], name: str) -> Any:
    first = results[0]
    if isinstance(first, Tensor):
        if any(result.shape != first.shape for result in results):
            CALL.refuse(*_RAGGED)
            results = [first] * len(results)
        return stacked(torch.stack(results))
    if isinstance(first, tuple) and len({len(result) for result in results}) == 1:
        return type(first)([_joined(list(each), name) for each in zip(*results)])
    return (
        PerSeed(results) if name == "numpy" and not first.ndim else agreed(results, name == "item")
    )
