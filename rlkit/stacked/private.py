"""All that training takes from PyTorch's private API. It is tried on import.

If the trial fails, `WORKS` is false. Training then takes the public way, which is slower.
"""

import math
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.adam import adam as public_adam

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
_ADAM |= {"amsgrad": False, "maximize": False}
ALL_TRUE = getattr(torch, "_is_all_true", torch.all)  # how a distribution checks its arguments


def hooks(owner: nn.Module | Optimizer | Tensor) -> list[Any]:
    """The tables in which hooks on `owner` would stand. Each is false while it has none."""
    if isinstance(owner, Tensor):
        return [owner._backward_hooks, owner._post_accumulate_grad_hooks]
    if isinstance(owner, Optimizer):
        return [owner._optimizer_step_pre_hooks, owner._optimizer_step_post_hooks]
    names = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"
    everyones = [getattr(nn.modules.module, f"_global{name}") for name in names]
    return [*(getattr(owner, name) for name in names), *everyones]


def parameters(module: nn.Module) -> dict[str, Any]:
    """The module's own table of parameters, which is quicker to read than its attributes."""
    return module._parameters


def layers(module: nn.Module) -> dict[str, Any]:
    return module._modules


def changes(tensor: Tensor) -> float:
    """How often it has been changed in place. NaN, which equals nothing, if that is unknown."""
    return tensor._version if WORKS else math.nan


def backward(losses: Tensor, keep_graph: bool = False) -> None:
    """`losses.sum().backward()`, without its Python, which takes as long as a small graph does."""
    ones = _ones(losses.shape, losses.dtype, losses.device)
    if not WORKS:
        return torch.autograd.backward(losses, ones, keep_graph)
    engine: Any = torch.autograd.Variable._execution_engine
    engine.run_backward((losses,), (ones,), keep_graph, False, (), True, True)


@lru_cache(maxsize=16)
def _ones(shape: torch.Size, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.ones(shape, dtype=dtype, device=device)


def adam(tensors: list[Tensor], count: Tensor, lr: float, decay: float) -> None:
    """One step on weights, their gradient and its two averages. The public call costs more."""
    lists: list[Any] = [*([each] for each in tensors), [], [count]]
    if not WORKS:
        return public_adam(*lists, lr=lr, weight_decay=decay, **_ADAM)
    count += 1
    torch._fused_adam_(*lists, lr=lr, weight_decay=decay, **_ADAM)


def _gives_known_results() -> bool:
    layer = nn.ReLU()
    layer.register_parameter("weight", weight := nn.Parameter(torch.ones(1)))
    quiet = not any(hooks(weight) + hooks(layer)[:4])
    layer.register_forward_hook(print), weight.register_hook(torch.neg)
    with torch.enable_grad():
        backward(3 * weight)
    moved, before = torch.zeros(1), changes(weight)
    adam([moved, torch.ones(1), torch.zeros(1), torch.zeros(1)], torch.zeros(()), 0.5, 0.0)
    weight.detach().zero_()
    noticed = any(hooks(layer)) and any(hooks(weight)) and changes(weight) > before
    right = weight.grad == -3 and abs(moved + 0.5) < 1e-6 and parameters(layer)["weight"] is weight
    right = right and layers(nn.Sequential(layer)) == {"0": layer}
    return bool(quiet and noticed and right)


WORKS = True
try:
    WORKS = _gives_known_results()
except Exception:
    WORKS = False
