"""What agents know of a network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from rlkit import rules
from rlkit.stacked.fused import Perceptron
from rlkit.stacked.traced import Traced
from rlkit.support.state import State, restore, snapshot


def unchanged(output: Tensor) -> Tensor:
    return output


def one_number(output: Tensor) -> Tensor:
    return output.squeeze(-1)


def joined(inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0] if len(inputs) == 1 else torch.cat(inputs, dim=-1)


class Network(ABC):
    """One independent network a seed: (seeds, batch, ...) in, (seeds, batch, outputs) out.

    All weights lie in one flat tensor, so an optimiser step or a sync is a single operation.
    """

    weights: Tensor
    gradient: Tensor
    head: Callable[[Tensor], Tensor] = staticmethod(unchanged)  # applied to the raw output
    shortcuts = True  # `predict` may go round autograd
    deterministic = True  # a pass draws nothing and changes nothing

    def __call__(self, *inputs: Tensor, seed: int | None = None, learn: bool = True) -> Tensor:
        """Given `seed`, a position, run only that seed's network, on a plain batch."""
        if seed is None:
            return self.head(self._output(inputs, None, learn))
        return self.head(self._output(tuple(x[None] for x in inputs), seed, learn))[0]

    def perceptron(self, seed: int | None) -> Perceptron | None:
        """The whole network in compiled form, if it has one."""
        return None

    def _compiled(self, inputs: Sequence[Tensor], seed: int | None) -> tuple[Any, Any]:
        """That form and its input, or else two Nones."""
        if perceptron := self.perceptron(seed):
            arrays = [x.numpy(force=True) for x in inputs]
            if perceptron.fits(x := arrays[0] if len(arrays) == 1 else np.concatenate(arrays, -1)):
                return perceptron, x
        return None, None

    def _output(self, inputs: tuple[Tensor, ...], seed: int | None, learn: bool) -> Tensor:
        perceptron, x = self._compiled(inputs, seed)
        if not perceptron:
            return self.forward(inputs, seed, learn)
        if not torch.is_grad_enabled():
            return torch.from_numpy(perceptron.forward(x)[0])
        source = joined(inputs) if any(each.requires_grad for each in inputs) else None
        return perceptron.traced(x, learn, to_input=source is not None).attach(source)

    def fixed(self, *inputs: Tensor, seed: int | None = None) -> Tensor:
        """The same output, but gradients only pass through to the inputs."""
        return self(*inputs, seed=seed, learn=False)

    def predict(self, *inputs: Tensor, action: Tensor | None = None) -> Tensor | Traced:
        """Q for a TD loss to train, (seeds, batch): a critic's output, or each `action`'s."""
        if self.shortcuts and self.head in (unchanged, one_number):
            perceptron, x = self._compiled(inputs, None)
            if perceptron:
                return perceptron.predict(x, 0 if action is None else action.numpy())
        output = self(*inputs)
        return output if action is None else rules.action_value(output, action)

    def infer(self, observation: np.ndarray) -> np.ndarray:
        """The output for acting: arrays in and out, and no gradient."""
        if (perceptron := self.perceptron(None)) and perceptron.fits(observation):
            output = perceptron.forward(observation)[0]
            return output if self.head is unchanged else self.head(torch.from_numpy(output)).numpy()
        with torch.no_grad():
            return self(torch.from_numpy(observation).to(self.weights.device)).cpu().numpy()

    @abstractmethod
    def forward(self, inputs: tuple[Tensor, ...], seed: int | None, learn: bool) -> Tensor: ...

    @abstractmethod
    def parts(self, flat: Tensor) -> list[Tensor]:
        """Views that cover `flat`, laid out as `weights` is, each with a leading seed axis."""

    @abstractmethod
    def copy(self) -> Self:
        """An independent network with the same weights."""

    @abstractmethod
    def module(self) -> nn.Module:
        """A copy of the first seed's network, without its head."""

    def follow(self, online: Self, sync: Callable[[Tensor, Tensor], None]) -> None:
        """Update this target network from the online one."""
        sync(self.weights, online.weights)

    def rearranged(self, saved: np.ndarray) -> np.ndarray:
        """A flat array from the file that `restore` last read, laid out as `weights` is."""
        return saved

    def state(self) -> State:
        """Arrays that all lead with the seed axis, so that one seed can be cut out."""
        return {"weights": snapshot(self.parts(self.weights))}

    def restore(self, state: State) -> None:
        restore(self.parts(self.weights), state["weights"])


def find_device(name: str) -> torch.device:
    if name != "cpu" and name.partition(":")[0] != "cuda":
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {name!r}.")
    index = name.partition(":")[2] or "0"
    if name != "cpu" and not (index.isdigit() and int(index) < torch.cuda.device_count()):
        raise ValueError(
            f"device={name!r} is not available: PyTorch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA GPUs here. Use device='cpu', or install a CUDA "
            "build of PyTorch on a machine with an NVIDIA GPU."
        )
    return torch.device(name)
