"""The kernels, in place of PyTorch's own Linear, LayerNorm, ReLU and Adam.

They serve one seed's tensors and stacked ones alike, and give the same bits for both. They stand
in only for those exact classes, with no hooks, so a learner's code is never bypassed.
"""

import sys
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Adam, AdamW, Optimizer

from rlkit.stacked import chains, fused, private
from rlkit.stacked.tensors import CALL, Stacked, stacked

_LAYERS = nn.Linear, nn.LayerNorm
_FUNCTIONS = {chains.RELU: nn.ReLU(), chains.TANH: nn.Tanh()}


def available() -> bool:
    return private.WORKS and fused.kernels() is not None


def install(objects: Iterable[Any]) -> None:
    for each in objects if available() else ():
        if type(each) in (*_LAYERS, nn.Sequential) or _is_chain(each):
            vars(each).setdefault("forward", FastForward(each))
        elif isinstance(each, Optimizer) and _is_usual(each):
            step = FastStep(each)
            vars(each).update(step=step, zero_grad=step.zero_grad)


def installed(thing: Any) -> list[str]:
    """The names of its attributes that `install` made."""
    found = vars(thing).items() if isinstance(thing, nn.Module | Optimizer) else ()
    return [name for name, x in found if type(getattr(x, "__self__", x)) in (FastForward, FastStep)]


def uninstall(objects: Iterable[Any]) -> None:
    for each in objects:
        for name in installed(each):
            del vars(each)[name]


def _is_chain(thing: Any) -> bool:
    forward = type(thing).forward if isinstance(thing, nn.Module) else None
    return bool(forward and (chains.steps_of(forward, 1) or chains.steps_of(forward, 2)))


def _is_usual(optimizer: Optimizer) -> bool:
    """A scheduler wraps `step`, but only to note that it was called."""
    by_scheduler = hasattr(optimizer.step, "_wrapped_by_lr_sched")
    own_step = "step" in vars(optimizer) and not by_scheduler
    return not own_step and getattr(optimizer.zero_grad, "__func__", None) is Optimizer.zero_grad


def _kind(module: Any) -> type | None:
    """Its class, unless it does something that the kernels do not."""
    if not isinstance(vars(module).get("forward"), FastForward | None):
        return None
    if type(module) is nn.LayerNorm and (module.eps != 1e-5 or len(module.normalized_shape) > 1):
        return None
    if type(module) is nn.Flatten and (module.start_dim, module.end_dim) != (1, -1):
        return None
    return None if type(module) in _LAYERS and module.bias is None else type(module)


class FastForward:
    """The `forward` of a layer or of a chain of layers, which takes each run of them in one go."""

    def __init__(self, owner: Any) -> None:
        self.owner, self.alone = owner, type(owner) in _LAYERS
        self.members: list[Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return FastForward, (self.owner,)

    def plan(self, inputs: int = 1) -> list["_Run | nn.Module"]:
        """The steps to take. None at all if a hook, or the user's code, would be passed over."""
        owner, layers = self.owner, private.layers(self.owner)
        if self.alone or type(owner) is nn.Sequential:
            members = [] if inputs != 1 else [owner] if self.alone else [*layers.values()]
        else:
            names = () if sys.gettrace() else chains.steps_of(type(owner).forward, inputs)
            members = [layers.get(name, _FUNCTIONS.get(name)) for name in names]
        if members != self.members:
            self.members, members = members, [] if None in members else members
            self.steps = list(_steps(members))
            tables = (table for each in members for table in private.hooks(each))
            self.hooks = [] if self.alone else list({id(t): t for t in tables}.values())
        return [] if any(self.hooks) else self.steps

    def __call__(self, *given: Any, **named: Any) -> Any:
        """If the first run does not fit, the class's own `forward` takes over, or shows why."""
        steps, x = [] if named else self.plan(len(given)), None
        if steps and type(steps[0]) is _Run:
            x = steps[0].at_once(*given)
        if x is not None:
            for step in steps[1:]:
                x = step(x)
        elif steps and type(self.owner) is nn.Sequential:
            x = reduce(lambda x, step: step(x), steps, *given)
        return type(self.owner).forward(self.owner, *given, **named) if x is None else x


def _steps(modules: list[nn.Module]) -> Iterator["_Run | nn.Module"]:
    kinds, end = [*map(_kind, modules), None], 0
    while (start := end) < len(modules):
        end += kinds[end] is nn.Flatten and kinds[end + 1] in _LAYERS  # it leaves rows as they are
        layers, relus = [], []
        while kinds[end] in _LAYERS:
            layers.append(modules[end])
            relus.append(kinds[end + 1] is nn.ReLU)
            end += 1 + relus[-1]
        end = max(end, start + 1)
        yield _Run(modules[start:end], layers, relus) if layers else modules[start]


class _Run:
    """Layers in a row, each with a ReLU or not."""

    def __init__(self, modules: list[nn.Module], layers: list[nn.Module], relus: list[bool]):
        self.modules, self.relus = modules, relus
        self.places = [(private.parameters(m), name) for m in layers for name in ("weight", "bias")]
        self.addresses: list[int] = []
        self.perceptron: fused.Perceptron | None = None

    def __call__(self, x: Any) -> Any:
        if (found := self.at_once(x)) is not None:
            return found
        for module in self.modules:
            x = module(x)
        return x

    def at_once(self, x: Any, *more: Any) -> Tensor | None:
        """The output for these inputs, side by side, or None if the kernels cannot give it."""
        if getattr(x, "ndim", 0) > 2 and not more and type(self.modules[0]) is not nn.Flatten:
            rows = self.at_once(x.flatten(0, -2))
            return None if rows is None else rows.view(*x.shape[:-1], -1)
        parameters: list[Any] = [table.get(name) for table, name in self.places]
        try:
            x = torch.cat((x, *more), 1) if more else x
            if many := type(x) is Stacked:
                x, parameters = x.stack, [p.stack for p in parameters]
            elif type(x) is not Tensor or type(parameters[0]) is Stacked:
                return None
            addresses = list(map(Tensor.data_ptr, parameters))
            array = x.numpy(force=True) if many else x.numpy(force=True)[None]
        except (AttributeError, TypeError, RuntimeError):  # reparametrised, or inside torch.func
            return None
        if addresses != self.addresses:
            self.addresses = addresses
            self.perceptron = _compiled(parameters if many else [p[None] for p in parameters], self)
        if not (self.perceptron and array.size and self.perceptron.fits(array)):
            return None
        if torch.is_grad_enabled():
            output = _Passes.apply((self.perceptron, array), x, *parameters)
        else:
            found = self.perceptron.forward(array)[0]
            output = torch.from_numpy(found if many else found[0])
        if many:
            CALL.path.append(_Run)
        return stacked(output) if many else output


def _compiled(parameters: list[Tensor], run: _Run, *gradients: Any) -> fused.Perceptron | None:
    weights, biases = ([p.shape for p in parameters[i::2]] for i in (0, 1))
    chained = (
        all(map(fused.serves, parameters))
        and all(len(w) <= 3 and w[:2] == b for w, b in zip(weights, biases))
        and all(w[1] == then[-1] for w, then in pairwise(weights))
    )
    return fused.Perceptron(parameters, run.relus, gradients) if chained else None


def whole(module: nn.Module, inputs: int) -> fused.Perceptron | None:
    """A stacked module in compiled form, if it is one run of layers that all learn."""
    forward = vars(module).get("forward")
    steps = forward.plan(inputs) if isinstance(forward, FastForward) else None
    if not steps or steps[1:] or type(run := steps[0]) is not _Run or any(private.hooks(module)):
        return None
    parameters = [table[name].stack for table, name in run.places]
    if any(p.grad is None for p in parameters):
        return None
    return _compiled(parameters, run, *(p.grad for p in parameters))


class _Passes(torch.autograd.Function):
    """One node in autograd's graph for a whole run of layers."""

    @staticmethod
    def forward(ctx: Any, given: Any, x: Tensor, *parameters: Tensor) -> Tensor:
        (ctx.perceptron, array), ctx.parameters = given, parameters
        output, ctx.kept = ctx.perceptron.forward(array, keep=True)
        ctx.save_for_backward(x, *parameters[0 if x.requires_grad else 2 :: 2])
        return torch.from_numpy(output if x.ndim == 3 else output[0])

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        x = ctx.saved_tensors[0]  # an error if a weight has changed since the forward pass
        wanted, perceptron = ctx.needs_input_grad, ctx.perceptron
        if torch.is_grad_enabled():  # the gradient must have a gradient too
            given = [x, *ctx.parameters]
            found = _in_pytorch(x, ctx.parameters, perceptron.relus)
            sources = [each for each, want in zip(given, wanted[1:]) if want]
            slopes = iter(torch.autograd.grad(found, sources, slope, create_graph=True))
            return tuple(next(slopes) if want else None for want in wanted)
        gradients = [
            torch.from_numpy(np.zeros(p.shape, np.float32)) if want else None
            for p, want in zip(ctx.parameters, wanted[2:])
        ]
        array = slope.numpy(force=True)
        to = fused.table(gradients, stacked=x.ndim == 3)
        back = perceptron.backward(ctx.kept, array if x.ndim == 3 else array[None], to, wanted[1])
        return None, back if back is None or x.ndim == 3 else back[0], *gradients


def _in_pytorch(x: Tensor, parameters: Any, relus: list[bool]) -> Tensor:
    for weight, bias, relu in zip(parameters[::2], parameters[1::2], relus):
        if weight.ndim == 1:
            x = functional.layer_norm(x, weight.shape, weight, bias)
        else:
            x = functional.linear(x, weight, bias)
        x = x.relu() if relu else x
    return x


class FastStep:
    """An optimiser's `step`. For Adam and AdamW, it is one call of the kernel."""

    _wrapped_by_lr_sched = True  # or a scheduler warns that `step` was replaced

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    def zero_grad(self, set_to_none: bool = True) -> None:
        if not set_to_none:
            return Optimizer.zero_grad(self.owner, set_to_none)
        for group in self.owner.param_groups:
            for p in group["params"]:
                (p.stack if type(p) is Stacked else p).grad = None

    def __call__(self, *given: Any, **named: Any) -> Any:
        owner = self.owner
        owner._opt_called = True
        usual = type(owner) in (Adam, AdamW) and not (given or named or any(private.hooks(owner)))
        found = [self._rows(group) for group in owner.param_groups] if usual else [None]
        if None in found:
            return type(owner).step(owner, *given, **named)
        for group, rows in zip(owner.param_groups, found):
            decay = group["weight_decay"]
            decoupled = group.get("decoupled_weight_decay", type(owner) is AdamW)
            decays = (0.0, decay) if decoupled else (decay, 0.0)
            if rows:
                fused.Adam(rows).step(group["lr"], group["betas"], group["eps"], *decays)
                torch.autograd.graph.increment_version([row[0] for row in rows])
        return None

    def _rows(self, group: dict[str, Any]) -> list[tuple[Tensor, ...]] | None:
        """Weights, gradient, both averages and the count. None if anything is unusual."""
        if group["maximize"] or isinstance(group["lr"], Tensor):
            return None
        rows: list[tuple[Tensor, ...]] = []
        names = ["exp_avg", "exp_avg_sq", "step", *["max_exp_avg_sq"] * group["amsgrad"]]
        for p in group["params"]:
            weights = p.stack if type(p) is Stacked else p
            if (gradient := weights.grad) is None:
                continue
            if not (state := self.owner.state[p]):
                state |= {
                    n: torch.tensor(0.0) if n == "step" else torch.zeros_like(p) for n in names
                }
            row = weights, gradient, *[state[n] if weights is p else state[n].stack for n in names]
            mean, square, count = row[2:5]
            if not (weights.is_cpu and weights.dtype is count.dtype is torch.float32) or not (
                weights.nbytes == mean.nbytes == square.nbytes
                and not gradient.is_sparse
                and all(map(Tensor.is_contiguous, row))
            ):
                return None
            rows.append(row)
        return rows
