"""The operations that give each seed the same bits when they are done for all the seeds at once."""

from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from rlkit.stacked import private, tensors
from rlkit.stacked.tensors import CALL, RULES, Function, PerSeed, Stacked, Unstackable, stacked

# PyTorch works through this many numbers at a time. Any that are left over take another route,
# which may round differently.
_VECTOR = 32


def _exact(function: Function, *given: Any, **named: Any) -> Any:
    """Each number by itself, with at most one rounding."""
    if named and ("alpha" in named or any(isinstance(x, Tensor | PerSeed) for x in named.values())):
        return NotImplemented
    raw, axes = list[Any](), set()
    for x in given:
        if type(x) is Stacked:
            x = x.stack
            axes.add(x.ndim)
        elif isinstance(x, Tensor) and not x.requires_grad and raw:
            axes.add(x.ndim + 1)
        elif isinstance(x, (Tensor, PerSeed, list)):
            return _plain_first(function, given, named)
        raw.append(x)
    if 1 in axes and len({x.dtype for x in raw if isinstance(x, Tensor)}) > 1:
        return NotImplemented  # a tensor without axes has less say in the result's dtype
    if len(axes) > 1:
        most = max(axes)
        raw = [
            x[:, *[None] * (most - x.ndim)] if type(was) is Stacked and x.ndim < most else x
            for x, was in zip(raw, given)
        ]
    result = function(*raw, **named)
    return given[0] if result is raw[0] else stacked(result)


def _plain_first(function: Function, given: Any, named: Any) -> Any:
    """Unless it is to be changed, an ordinary tensor is simply the same for every seed."""
    first, name = given[0], function.__name__.strip("_")
    if type(first) is Tensor and not first.requires_grad and name == function.__name__:
        same = stacked(first.expand(len(CALL.random_seeds), *first.shape))
        return _exact(function, same, *given[1:], **named)
    return NotImplemented


def _in_whole_vectors(*given: Any) -> bool:
    shapes = {type(x) is Stacked and x.stack.is_contiguous() and x.stack.shape for x in given}
    shape = shapes.pop()
    return bool(shape and not shapes and shape.numel() % (_VECTOR * shape[0]) == 0)


def _rounded(function: Function, *given: Any, **named: Any) -> Any:
    """Each number by itself, with several roundings."""
    squares = len(given) == 2 and type(given[1]) is int and given[1] == 2 and function in _POWERS
    if squares or _in_whole_vectors(*[x for x in given if isinstance(x, Tensor)]):
        return _exact(function, *given, **named)
    return NotImplemented


def _loss(function: Function, *given: Any, reduction: str = "mean", **named: Any) -> Any:
    """The mean's gradient rounds alike both ways only if the count is a power of two."""
    usual = len(given) == 2 and all(named.get(n) is None for n in ("reduce", "size_average"))
    if not (usual and named.get("weight") is None and _in_whole_vectors(*given)):
        return NotImplemented
    each = function(given[0].stack, given[1].stack, reduction="none", **named)
    if reduction == "mean" and (each.numel() // len(each)).bit_count() == 1:
        return stacked(each.flatten(1).mean(1))
    return stacked(each) if reduction == "none" else NotImplemented


def _along(function: Function, *given: Any, place: int = 1, usual: Any = None, **named: Any) -> Any:
    """For a function with the argument `dim` at this place, and with that default."""
    before, after = given[:place], given[place + 1 :]
    dim = given[place] if len(given) > place else named.pop("dim", named.pop("axis", usual))
    if isinstance(dim, Tensor):  # max(a, b)
        return _exact(function, *given, **named)
    several = before and isinstance(before[0], (list, tuple))
    inputs = [*before[0], *after] if several else [*before, *after]
    others = [x for x in [*inputs, *named.values()] if isinstance(x, Tensor)]
    if not before or any(type(x) is not Stacked for x in others) or others[len(inputs) :]:
        return NotImplemented
    stack, axes = inputs[0].stack, inputs[0].ndim
    if dim is None and function in _REDUCTIONS and not named and stack.is_contiguous():
        return stacked(_REDUCTIONS[function](stack.flatten(1) if axes else stack[:, None], 1))
    if type(dim) is not int or dim < -axes or (not axes and function in _REDUCTIONS):
        return NotImplemented
    raw = [x.stack if type(x) is Stacked else x for x in (*before, dim + (dim >= 0), *after)]
    if several:
        raw[0] = [x.stack for x in before[0]]
    result = function(*raw, **named)
    return type(result)(map(stacked, result)) if isinstance(result, tuple) else stacked(result)


def _squeeze(function: Function, x: Any, *given: Any, **named: Any) -> Any:
    if given or named:
        return _along(function, x, *given, **named)
    return stacked(x.stack.squeeze([i for i in range(1, x.stack.ndim) if x.stack.shape[i] == 1]))


def _flatten(function: Function, x: Any, start_dim: int = 0, end_dim: int = -1) -> Any:
    if x.stack.ndim == 1:
        return NotImplemented
    return stacked(x.stack.flatten(start_dim + (start_dim >= 0), end_dim + (end_dim >= 0)))


def _reshape(function: Function, x: Any, *shape: Any, **named: Any) -> Any:
    shape = tuple(shape[0]) if shape and isinstance(shape[0], (list, tuple)) else shape
    if named or any(type(size) is not int for size in shape):
        return NotImplemented
    return stacked(function(x.stack, (x.stack.shape[0], *shape)))


def _index(function: Function, x: Any, index: Any) -> Any:
    if type(x) is type(index) is Stacked and index.stack.dtype is torch.int64:
        rows, rest = index.stack, x.stack.shape[2:]
        if rows.ndim == 2 and not x.stack.requires_grad:  # `gather` refuses a negative index
            places = rows[..., *[None] * len(rest)].expand(-1, -1, *rest) if rest else rows
            with suppress(RuntimeError):
                return stacked(x.stack.gather(1, places))
    index = index if type(index) is tuple else (index,)
    if type(x) is not Stacked or not _SIMPLE_INDICES.issuperset(map(type, index)):
        return NotImplemented
    return stacked(x.stack[:, *index])


def _assign(function: Function, x: Any, index: Any, value: Any) -> Any:
    place = _index(function, x, index) if type(index) is not Stacked else NotImplemented
    if place is NotImplemented or type(value) is not Stacked or value.shape != place.shape:
        return NotImplemented
    place.stack.copy_(value.stack)
    return None


def _broadcast(function: Function, *given: Any) -> Any:
    if any(type(x) is not Stacked for x in given):
        return NotImplemented
    most = max(x.ndim for x in given)
    raw = [x.stack[:, *[None] * (most - x.ndim)] if x.ndim < most else x.stack for x in given]
    return tuple(map(stacked, function(*raw)))


def _truth(function: Function, x: Any) -> Any:
    return NotImplemented if x.ndim else tensors.agreed(list(map(bool, x.stack.tolist())))


def _one_hot(function: Function, x: Any, num_classes: int = -1) -> Any:
    return NotImplemented if num_classes < 0 else stacked(function(x.stack, num_classes))


def _backward(function: Function, loss: Any, *given: Any, **named: Any) -> None:
    """Each seed's loss depends on its own weights alone, so one pass serves them all."""
    keep = bool(named.pop("retain_graph", False))
    if given or any(x is not None and x is not False for x in named.values()) or loss.numel() != 1:
        raise Unstackable("it gives `backward` arguments")
    private.backward(loss.stack, keep)


def _refused(function: Function, *_: Any, **__: Any) -> None:
    raise Unstackable(f"it uses `{function.__name__}`")


def _set(name: str, x: Stacked, value: Any) -> None:
    if name == "data" and value.stack.data_ptr() != x.stack.data_ptr():
        raise Unstackable("it replaces a tensor's `data`", "Use `copy_`.")
    if name != "data":
        setattr(x.stack, name, value.stack if isinstance(value, Tensor) else value)  # type: ignore[attr-defined]


def _get(name: str, x: Stacked) -> Any:
    value = getattr(x.stack, name)
    return stacked(value) if isinstance(value, Tensor) else value


def _functions(names: str) -> list[Function]:
    """All the ways to spell these: function, method, operator, and in place."""
    forms = [form.format(name) for name in names.split() for form in ("{}", "{}_", "__{}__")]
    found = (getattr(home, form, None) for form in forms for home in (torch, functional, Tensor))
    return [each for each in found if callable(each) and not isinstance(each, type)]


_SIMPLE_INDICES = {int, slice, type(None), type(...)}
_REFLECTED = "__radd__", "__rsub__", "__rmul__", "__rdiv__", "__rtruediv__", "__rpow__"
_POWERS = _functions("pow")
_WHOLE = {"sum": "sum", "mean": "mean", "max amax": "amax", "min amin": "amin", "all": "all"}
_REDUCTIONS = {f: getattr(torch, _WHOLE[names]) for names in _WHOLE for f in _functions(names)}
_NAMES: dict[str, Function] = {
    "add sub mul div truediv iadd isub imul itruediv radd rsub rmul rtruediv neg abs": _exact,
    "relu clamp clip clamp_min clamp_max minimum maximum where masked_fill sign square": _exact,
    "lt le gt ge eq ne and or invert logical_not isnan isfinite zeros_like ones_like": _exact,
    "detach clone contiguous copy zero fill to cpu double long requires_grad": _exact,
    "pow rpow sqrt exp log tanh sigmoid softplus leaky_relu lerp addcmul addcdiv": _rounded,
    "remainder": _rounded,
    "mse_loss smooth_l1_loss huber_loss": _loss,
    "sum mean max min amax amin argmax argmin all softmax log_softmax gather": _along,
    "unsqueeze scatter": _along,
    "cat concat stack unbind": partial(_along, usual=0),
    "chunk split": partial(_along, place=2, usual=0),
    "squeeze": _squeeze,
    "flatten": _flatten,
    "view reshape": _reshape,
    "getitem": _index,
    "setitem": _assign,
    "broadcast_tensors": _broadcast,
    "__bool__": _truth,
    "one_hot": _one_hot,
    "backward": _backward,
    "register_hook retain_grad share_memory reduce_ex deepcopy": _refused,
}
RULES.update({function: rule for names, rule in _NAMES.items() for function in _functions(names)})
RULES[private.ALL_TRUE], _REDUCTIONS[private.ALL_TRUE] = _along, torch.all
RULES.update(dict.fromkeys([Tensor.float, Tensor.bool, Tensor.int], _exact))
RULES.update(dict.fromkeys([torch.autograd.grad, torch.autograd.backward], _refused))


def _reflected(method: Function) -> Function:
    """Python would otherwise turn `tensor / stacked` round, and that rounds differently."""
    return lambda x, left: NotImplemented if isinstance(left, Tensor) else method(x, left)


# A method of its own spares PyTorch's search for `__torch_function__`.
for _name in dir(Tensor):
    if callable(_function := getattr(Tensor, _name)) and _function in RULES:
        _method = tensors.for_stacked(_function)
        setattr(Stacked, _name, _reflected(_method) if _name in _REFLECTED else _method)
for _name in "data grad requires_grad is_leaf dtype device is_meta is_sparse is_cuda".split():  # noqa: SIM905
    setattr(Stacked, _name, property(partial(_get, _name), partial(_set, _name)))
_ABOUT: dict[str, Any] = {
    "shape": property(lambda x: x.stack.shape[1:]),
    "ndim": property(lambda x: x.stack.ndim - 1),
    "dim": lambda x: x.ndim,
    "ndimension": lambda x: x.ndim,
    "size": lambda x, dim=None: x.shape if dim is None else x.shape[dim],
    "numel": lambda x: x.shape.numel(),
    "__len__": lambda x: x.shape[0],
}
for _name, _value in _ABOUT.items():
    setattr(Stacked, _name, _value)
