"""The way to the compiled kernels. Without Numba, or with RLKIT_KERNELS=0, PyTorch serves."""

import importlib
import os
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlkit import rules
from rlkit.stacked.traced import Traced

_NO_WEIGHT = np.zeros((0, 0), np.float32)


def kernels() -> Any:
    """The compiled module, or None. The first call loads it, and compiles it if no cache has it."""
    return None if os.environ.get("RLKIT_KERNELS") == "0" else _load()


@cache
def _load() -> Any:
    try:
        return importlib.import_module("rlkit.stacked.kernels")
    except Exception as error:
        if not (isinstance(error, ModuleNotFoundError) and error.name == "numba"):
            warnings.warn(
                f"Numba is installed but does not work, so training is slower: {error}",
                stacklevel=2,
            )
        return None


def serves(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32 and kernels() is not None


def table(parameters: Sequence[Tensor | None], stacked: bool = True) -> np.ndarray:
    """Where each layer's weight and bias lie: an address, and the steps along three axes."""
    found: list[int] = []
    for x in parameters:
        steps = () if x is None else x.stride() if stacked else (0, *x.stride())
        found += (0 if x is None else x.data_ptr(), *steps, 0, 0, 0)[:4]
    return np.array(found, np.int64).reshape(-1, 8)


class Perceptron:
    """Layers of float32 on the CPU, each with a ReLU or not, on (seeds, batch, inputs).

    A layer has a weight (seeds, outputs, inputs) and a bias (seeds, outputs). If the weight has the
    shape of the bias, the layer is a LayerNorm.

    The kernels check nothing, so this holds on to the memory that they use, and checks each input.
    """

    def __init__(
        self,
        parameters: Sequence[Tensor],
        relus: Sequence[bool],
        gradients: Sequence[Tensor] = (),
    ) -> None:
        self.parameters, self.relus = [p.detach() for p in parameters], relus
        self.kernels, self.tensors = _load(), [*self.parameters, *gradients]
        self.takes, self.addresses = (len(parameters[0]), parameters[0].shape[-1]), list[int]()

    def __reduce__(self) -> tuple[Any, ...]:
        return Perceptron, (self.parameters, self.relus, self.tensors[len(self.parameters) :])

    def _layers(self) -> np.ndarray:
        """Memory can move, as when a tensor is sent to another process."""
        if (addresses := list(map(Tensor.data_ptr, self.tensors))) != self.addresses:
            weights, gradients = self.parameters[::2], self.tensors[len(self.parameters) :]
            sizes = [(w.shape[1], w.shape[-1], r, w.ndim == 2) for w, r in zip(weights, self.relus)]
            self.layers = np.hstack([table(self.parameters), sizes])
            self.nowhere, self.addresses = np.zeros_like(self.layers), addresses
            self.gradients = table(gradients) if gradients else self.nowhere
        return self.layers

    def fits(self, x: np.ndarray) -> bool:
        return x.ndim == 3 and x.shape[::2] == self.takes and x.dtype == np.float32

    def forward(self, x: np.ndarray, keep: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """For an `x` that `fits`: the output, and with `keep` what `backward` needs."""
        return self.kernels.forward(self._layers(), x, keep)

    def traced(self, x: np.ndarray, learn: bool, to_input: bool) -> Traced:
        output, kept = self.forward(x, keep=True)

        def back(slope: Tensor) -> Tensor | None:
            return self.backward(kept, slope.numpy(force=True), learn, to_input)

        return Traced(torch.from_numpy(output), back)

    def predict(self, x: np.ndarray, action: np.ndarray | int) -> Traced:
        """The output at each row's `action`. Only that one has an error."""
        output, kept = self.forward(x, keep=True)
        places = np.arange(0, output.size, output.shape[2]).reshape(output.shape[:2]) + action

        def back(slope: Tensor) -> None:
            slopes = np.zeros(output.shape, np.float32)
            slopes.put(places, slope.numpy(force=True))
            self.backward(kept, slopes, True, to_input=False)

        return Traced(torch.from_numpy(output.take(places)), back)

    def backward(
        self, kept: np.ndarray, slope: np.ndarray, learn: bool | np.ndarray, to_input: bool
    ) -> Tensor | None:
        """From the slope at the output, add to its own gradients, to none, or to a `table`."""
        layers = self._layers()
        to = self.gradients if learn is True else self.nowhere if learn is False else learn
        found = self.kernels.backward(layers, to, kept, slope, to_input)
        return torch.from_numpy(found) if to_input else None


def q_target(reward: Tensor, terminated: Tensor, gamma: Any, *next_q: Tensor) -> Tensor:
    """`rules.q_target`, to the last bit. Anything unusual is left to that."""
    q = next_q[0]
    if type(gamma) is float and q.is_cpu and not (q.requires_grad or reward.requires_grad):
        rewards, ends, values = reward.numpy(), terminated.numpy(), q.numpy()
        kinds = rewards.dtype.char + ends.dtype.char + values.dtype.char
        if kinds == "f?f" and values.ndim == 3 and rewards.shape == ends.shape == values.shape[:2]:
            return torch.from_numpy(_load().q_target(rewards, ends, gamma, values))
    return rules.q_target(reward, terminated, gamma, *next_q)


def td_loss(q: Tensor, target: Tensor, weight: Tensor | None, huber: bool) -> tuple[Tensor, Tensor]:
    """Each seed's mean loss, and its slope at `q`. All are float32, shaped (seeds, batch)."""
    given = q.numpy(), target.numpy(force=True), _NO_WEIGHT if weight is None else weight.numpy()
    if given[0].shape != given[1].shape or (weight is not None and weight.shape != q.shape):
        raise ValueError(f"These need one shape, but have {[x.shape for x in given if x.size]}.")
    loss, slope = _load().td_loss(*given, huber)
    return torch.from_numpy(loss), torch.from_numpy(slope)


class Adam(NamedTuple):
    """Each row is contiguous weights, their gradient, its two averages, counts of steps, and for
    AMSGrad the highest squares."""

    rows: Sequence[Sequence[Tensor]]

    def _table(self) -> np.ndarray:
        rows = [([*map(Tensor.data_ptr, r), 0], r[0].numel(), r[4].numel()) for r in self.rows]
        return np.array([(*at[:5], size, counts, at[5]) for at, size, counts in rows])

    def total(self) -> float:
        """The sum of the gradients, which is finite only if they all are."""
        return _load().total(self._table())

    def step(
        self,
        lr: float,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        decay: float = 0.0,
        shrink: float = 0.0,
        clear: bool = False,
    ) -> None:
        """`decay` is Adam's weight decay, and `shrink` is AdamW's. `clear` zeroes the gradients."""
        _load().adam(self._table(), lr, *betas, eps, decay, shrink, clear)
