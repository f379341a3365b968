"""What an agent's code does with its numbers, seen by recording the PyTorch calls of a copy."""

import re
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rlkit.support.process import borrowed_generators, unseen

LAYER = "linear|bilinear|conv.d|r?matmul|[ab]?d*mm|einsum|embedding|layer_norm|(lstm|gru|rnn).*"
_RESCALING = "r?mul|.*div.*|clamp.*|clip|sign|tanh"


class Trace(TorchFunctionMode):
    """Records the calls with these names, whether modules or functions make them."""

    def __init__(self, names: str) -> None:
        self.names = re.compile(names)
        self.calls: list[tuple[list[Tensor], Any]] = []  # the tensors given, and the result

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not self.names.fullmatch(getattr(call, "__name__", "").strip("_")):
            return call(*args, **kwargs or {})
        given = [x.detach().clone() for x in args if isinstance(x, Tensor)]
        result = call(*args, **kwargs or {})
        self.calls.append((given, result.detach().clone() if isinstance(result, Tensor) else None))
        return result


def taken_raw(agent: Any, entries: np.ndarray, reward: float) -> np.ndarray:
    """Whether each entry of an observation reaches a layer as it is, and then whether a reward
    keeps its size. What an agent scales, or looks up in a table, is the agent's own business."""
    # Numbers near those given, which nothing equals by chance.
    entries = (entries + 0.0123).astype(np.float32)
    reward = float(np.float32(1.0123 * (reward or 1)))
    brief = {"buffer_size": 1, "envs": 1, "n_step": 1, "warmup": 0, "normalize": False}
    brief |= {"rollout": 4} if agent.settings.on_policy else {}
    layers, rescalings = Trace(LAYER), Trace(_RESCALING)
    with unseen(), borrowed_generators():
        copy = agent.from_spaces(agent.env_spaces, [0], vars(agent.settings) | brief)
        step = copy.example()
        step.observation[:], step.reward[:] = entries, reward
        plain = getattr(copy, "learners", None)  # its update may add to the caller's lists
        tidy = plain.make.outside.uncollected() if plain else nullcontext()
        with suppress(Exception), tidy, rescalings:  # the run itself will show any error
            copy.choose(step.observation)  # running statistics of its own now hold something
            copy.keep(step if step.present is None else step._replace(present=~step.present))
            copy.update()
        with suppress(Exception), torch.no_grad(), layers:
            copy.act_without_kernels(step.observation)
    reached = [x.flatten().float().cpu() for given, _ in layers.calls for x in given]
    gains = [
        float(result.abs().max()) / reward
        for given, result in rescalings.calls
        for x in given
        if x.numel() > 1 and (x == reward).all() and sum(y.numel() > 1 for y in given) == 1
    ]
    raw = np.isin(entries, torch.cat([torch.empty(0), *reached]))
    return np.append(raw, bool(reached) and all(0.11 < gain < 9 for gain in gains))
