"""Running a function written for one plain batch on many seeds at once.

The functions in `rules` already work with a leading seed axis, so they are called as they are.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rlkit import rules
from rlkit.stacked import fused, private
from rlkit.stacked.tensors import copies_by_seed
from rlkit.support.limits import Function
from rlkit.support.user_code import takes


def is_builtin(function: Any) -> bool:
    return getattr(rules, getattr(function, "__name__", ""), None) is function


def parameters(function: Function) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # some compiled functions publish no signature
        return []


def accepts(function: Function, count: int) -> bool:
    """Whether `function` can be called with `count` arguments."""
    found = parameters(function)
    places = sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in found)
    return places >= count or any(p.kind == p.VAR_POSITIONAL for p in found)


def wants_online_values(target: Function) -> bool:
    """Whether a TD target needs `next_q_online`, which costs another forward pass."""
    return accepts(target, 5) and target is not rules.q_target


def require_arguments(function: Function, keyword: str, *counts: int) -> None:
    """Refuse, before training, a function that cannot be called as training will call it."""
    if not any(takes(function, count) for count in counts):
        names = ", ".join(p.name for p in parameters(function))
        raise TypeError(
            f"The {keyword}= function must take {' or '.join(map(str, counts))} arguments, but it "
            f"takes ({names}). See its namesake in rlkit.rules."
        )


def checked(result: Any, shape: tuple[int, ...], keyword: str) -> Tensor:
    """A plugged-in function's result, if training can use it."""
    if not isinstance(result, Tensor):
        got = "None (is a `return` missing?)" if result is None else f"a {type(result).__name__}"
        raise TypeError(f"The {keyword}= function must return a tensor, but returned {got}.")
    if result.shape != shape:
        raise ValueError(
            f"The {keyword}= function must return shape {tuple(shape)} here, but returned "
            f"{tuple(result.shape)}. rlkit.check can say why."
        )
    return result


def row_wise(function: Function, keyword: str) -> Function:
    """For a rule that treats each row alone: the seeds are flattened into one long batch.

    It gets copies, so it may change them in place. The result has the shape of the first argument;
    given lists of tensors, their total width.
    """
    if function is rules.q_target and fused.kernels():
        return fused.q_target
    if is_builtin(function):
        return function

    def flat(value: Any) -> Any:
        if isinstance(value, list):
            return [flat(item) for item in value]
        return value.flatten(0, 1).clone() if isinstance(value, Tensor) else value

    def call(*arguments: Any) -> Tensor:
        shape = getattr(arguments[0], "shape", None)
        if shape is None:
            parts = [part for each in arguments for part in each]
            shape = (*parts[0].shape[:2], sum(part.shape[-1] for part in parts))
        result = function(*[flat(argument) for argument in arguments])
        return checked(result, (shape[0] * shape[1], *shape[2:]), keyword).float().reshape(shape)

    return call


def seed_wise(
    function: Function, keyword: str, seeds: int, reduces: bool = True, share: bool = False
) -> Function:
    """For a rule that looks across its batch, such as a mean: it is called once a seed.

    `share` is for one that is given networks, if they are all deterministic: see `SeedCalls`.
    """
    if is_builtin(function):
        return function

    def call(*arguments: Any) -> Tensor:
        shape = () if reduces else arguments[0].shape[1:]
        results = [function(*own) for own in zip(*map(SeedCalls(seeds, share).split, arguments))]
        return torch.stack([checked(result, shape, keyword) for result in results]).float()

    return call


def target_sync(sync: Function, tau: float) -> Callable[[Tensor, Tensor], Any]:
    """Apply `sync(target, online)` or `sync(target, online, tau)` to flat weights, in place."""
    if sync is rules.soft_update:
        return lambda target, online: target.lerp_(online, tau)
    require_arguments(sync, "sync", 2, 3)
    rest = (tau,) if accepts(sync, 3) else ()

    def call(target: Tensor, online: Tensor) -> None:
        target.copy_(checked(sync(target, online.clone(), *rest), target.shape, "sync"))

    return call


def chance(value: Any, step: int) -> float:
    """What a caller's epsilon schedule returned, if it is a probability."""
    number = float(value) if hasattr(value, "__float__") else math.nan
    if not 0 <= number <= 1:
        raise ValueError(f"epsilon({step}) returned {value!r}. It must be a number from 0 to 1.")
    return number


class _Origin(NamedTuple):
    seed: int
    version: float  # PyTorch counts a tensor's changes in place
    slices: Sequence[Tensor]


class SeedCalls:
    """Serves one call of a function that is run once a seed, such as a learner's actor loss.

    That function nearly always gives a network just the tensors that it was handed, and does so
    for every seed. So with `share`, the first seed's call runs all the seeds' networks at once, and
    the others collect their part. Given any other tensors, a network runs for that seed alone.
    """

    def __init__(self, seeds: int, share: bool) -> None:
        self.seeds, self.share = seeds, share
        self._origins: dict[int, _Origin] = {}  # by a slice's id
        self._waiting: dict[Any, dict[int, Tensor]] = {}

    def split(self, value: Any) -> Any:
        """One item a seed."""
        if isinstance(value, Tensor):
            return self._remember(copies_by_seed(value))  # it may change them
        if isinstance(value, list):
            return [list(items) for items in zip(*map(self.split, value))]
        if callable(value):
            return [partial(self._run, value, seed) for seed in range(self.seeds)]
        return [value] * self.seeds

    def _remember(self, slices: Sequence[Tensor]) -> Sequence[Tensor]:
        if self.share:
            for seed, own in enumerate(slices):
                self._origins[id(own)] = _Origin(seed, private.changes(own), slices)
        return slices

    def _run(self, network: Callable[..., Tensor], seed: int, *inputs: Any, **named: Any) -> Tensor:
        if torch.is_grad_enabled() and not named and (sources := self._sources(inputs, seed)):
            key = id(network), sources
            if seed == 0 and key not in self._waiting:
                # Copies, unlike views, may be changed in place.
                parts = copies_by_seed(network(*self._stacked(inputs)))
                self._waiting[key] = dict(enumerate(self._remember(parts)))
            if seed in self._waiting.get(key, ()):
                return self._waiting[key].pop(seed)
        return network(*inputs, **named, seed=seed)

    def _sources(self, value: Any, seed: int) -> Any:
        """Which stacked tensors these are this seed's unchanged slices of; None if any is not."""
        if isinstance(value, list | tuple):
            found = tuple(self._sources(item, seed) for item in value)
            return None if None in found else found
        origin = self._origins.get(id(value))
        unchanged = origin and origin.seed == seed and origin.version == private.changes(value)
        return id(origin.slices) if origin and unchanged else None

    def _stacked(self, value: Any) -> Any:
        """Stacked afresh, so that gradients pass through the very tensors that the seeds hold."""
        if isinstance(value, list | tuple):
            return [self._stacked(item) for item in value]
        return torch.stack(list(self._origins[id(value)].slices))
