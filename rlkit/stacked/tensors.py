"""Tensors and numbers that look like one seed's, and hold those of every seed.

An operation is done once for all the seeds only if `tensor_rules` has a rule that gives the same
bits. Any other is done seed by seed. What neither can do is refused, with `Unstackable`.
"""

import builtins
import operator
import re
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
_PRODUCTS = re.compile("mm|mv|dot|linear|matmul|einsum")
_RANDOM = re.compile("dropout|rand|normal|uniform|bernoulli|multinomial|gumbel|exponent")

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
        return for_stacked(function)(*given, **named or {})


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
        rows = by_seed((self, *others), len(self.numbers), lambda x: x.numbers, PerSeed)
        return agreed([function(*own) for own in rows])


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


def each_tensor(change: Callable[[Tensor], Any], value: Any) -> Any:
    """`value` with every tensor changed, through lists, tuples and dicts."""
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, dict):
        return {key: each_tensor(change, item) for key, item in value.items()}
    if isinstance(value, (list, tuple)) and type(value) is not torch.Size:
        items = [each_tensor(change, item) for item in value[:]]
        return getattr(value, "_make", type(value))(items)
    return value


def by_seed(value: Any, seeds: int, split: Function = copies_by_seed, kind: Any = Tensor) -> Any:
    """Each seed's own `value`, with every tensor split, through lists, tuples and dicts."""
    if isinstance(value, kind):
        return split(value)
    if isinstance(value, dict) and value:
        return [dict(zip(value, own)) for own in by_seed([*value.values()], seeds, split, kind)]
    if isinstance(value, (list, tuple)) and value and type(value) is not torch.Size:
        rows = zip(*[by_seed(item, seeds, split, kind) for item in value[:]])
        return list(map(getattr(value, "_make", type(value)), rows))
    return [value] * seeds


def for_stacked(function: Function) -> Function:
    rule = RULES.get(function)

    def apply(*given: Any, **named: Any) -> Any:
        CALL.path.append(function)
        result = rule(function, *given, **named) if rule and "out" not in named else NotImplemented
        return seed_by_seed(function, given, named) if result is NotImplemented else result

    return apply


def seed_by_seed(function: Function, given: Any, named: Any) -> Any:
    name, seeds = function.__name__, len(CALL.random_seeds)
    in_place = name[-1] == "_" != name[-2] or name in ("__setitem__", "__iadd__", "__imul__")
    stacks, parts = dict[int, Tensor](), dict[int, Any]()

    def split(x: Any) -> Any:
        if type(x) is PerSeed:
            return x.numbers
        if type(x) is not Stacked:
            if x.requires_grad:
                raise Unstackable(*_NEW_WEIGHT)
            return [x] * seeds
        if id(x) not in parts:
            stacks[id(x)] = x.stack
            indexed = in_place and torch.is_grad_enabled()  # it forbids changing `unbind`'s results
            parts[id(x)] = [x.stack[i] for i in range(seeds)] if indexed else x.stack.unbind()
        return parts[id(x)]

    arguments = by_seed((given, named), seeds, split, (Tensor, PerSeed))
    if named.get("out") is not None or (in_place and type(given[0]) is not Stacked):
        CALL.refuse(*_SHARED)
        return given[0]
    if _PRODUCTS.search(name) and any(
        x.stride(0) % 4 and (x.ndim > 2 or name != "linear") for x in stacks.values()
    ):
        CALL.refuse("a product of this size rounds by where it lies", "Use multiples of four.")
    calls = [partial(function, *own, **keywords) for own, keywords in arguments]
    draws = _RANDOM.search(name)
    results = [CALL.draw(i, call) if draws else call() for i, call in enumerate(calls)]
    if given and type(given[0]) is Stacked and results[0] is parts[id(given[0])][0]:
        return given[0]
    first = results[0][0] if isinstance(results[0], tuple) and results[0] else results[0]
    if isinstance(first, Tensor) and _memory(first) in map(_memory, stacks.values()):

        def view(*own: Tensor) -> Any:  # a copy would not be one
            parts.update(zip(stacks, zip(own)))
            return function(*by_seed(given, 1, split, (Stacked, PerSeed))[0], **named)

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
