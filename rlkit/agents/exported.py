"""A policy as an ordinary `nn.Module`, with its scaling and its action bounds inside."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlkit.agents.trainable import Trainable
from rlkit.envs import masks
from rlkit.envs.spaces import DiscreteEncoder, Observations, members_of
from rlkit.support.object_state import find


class TorchPolicy(nn.Module):
    """A batch of raw observations in, and the environment's actions out. A team takes dicts."""

    def __init__(self, agent: Trainable) -> None:
        super().__init__()
        self.names = agent.names
        self.actor: Any = agent.greedy_module()
        self.readers: list[Observations] = members_of(agent.observations)
        self.writers = nn.ModuleList(map(_Actions, members_of(agent.actions)))
        scaling, units = agent.scaling, agent.normalizer
        self.standardises = units.on and not units.pixels
        ones = [np.ones(reader.shape[:1]) * reader.divisor for reader in self.readers]
        self.divisor = _buffer(np.concatenate(ones) if self.names else self.readers[0].divisor)
        self.centre = _buffer(0 if scaling.centre is None else scaling.centre)
        self.scale = _buffer(1 if scaling.scale is None else scaling.scale)
        self.mean, self.factor = _buffer(units.centre[0]), _buffer(units.factor[0])
        self.largest, self.masked = _buffer(units.largest[0]), agent.settings.action_mask
        self.requires_grad_(False).eval()

    def forward(self, observation: Any, mask: Any = None) -> Any:
        """`mask` has a row of the action mask for each row, unless the observation holds that."""
        space = self.readers[0].space
        if isinstance(observation, Tensor) and (self.names or isinstance(space, spaces.Dict)):
            keys = list(self.names or space)
            raise TypeError(f"This policy takes a dict of tensors, with the keys {keys}.")
        given = [observation[name] for name in self.names] if self.names else [observation]
        x = torch.cat([_encoded(*pair) for pair in zip(self.readers, given)], dim=1)
        x = (x / self.divisor - self.centre) * self.scale
        if self.standardises:
            x = ((x - self.mean) * self.factor).clamp(-self.largest, self.largest)
        views = x.split([reader.shape[0] for reader in self.readers], dim=1)
        actions = self.actor(views)
        found = masks.mask_in(observation, masks.as_info(mask), self.names)
        if found is None and self.masked:
            warnings.warn(masks.MISSING, stacklevel=1)
        for i, name in enumerate(self.names or [None]):
            allowed = (found or {}).get(name) if self.names else found
            if allowed is not None and self.masked is not False:
                q = None if self.names else self.actor.q(views[0])
                actions[i] = _legal(actions[i], torch.as_tensor(allowed) != 0, q)
        actions = [write(own) for write, own in zip(self.writers, actions)]
        return dict(zip(self.names, actions)) if self.names else actions[0]


def _legal(action: Tensor, allowed: Tensor, q: Tensor | None) -> Tensor:
    """As `masks.made_legal`: an illegal action gives way to the best legal one, or the first."""
    best = allowed.float() if q is None else q.masked_fill(~allowed, -torch.inf)
    fine = allowed.gather(1, action[:, None])[:, 0] | ~allowed.any(dim=1)
    return action.where(fine, best.argmax(dim=1))


class _Actions(nn.Module):
    """From an index, or from numbers between -1 and 1, to what the environment takes."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.start = encoder.start if isinstance(encoder, DiscreteEncoder) else None
        if self.start is None:
            self.low, self.high = _buffer(encoder.space.low), _buffer(encoder.space.high)

    def forward(self, action: Tensor) -> Tensor:
        if self.start is not None:
            return action + self.start
        share = action.reshape(-1, *self.low.shape) / 2 + 0.5
        return self.low.lerp(self.high, share).clamp(self.low, self.high)


def _encoded(reader: Observations, observation: Any) -> Tensor:
    if reader.axes is None:
        return _flat(reader.space, observation)
    image = observation.permute(0, *(axis + 1 for axis in reader.axes))
    return image.reshape(-1, *reader.shape).float()


def _flat(space: Any, x: Any) -> Tensor:
    """As `gymnasium.spaces.flatten`, for a batch."""
    if isinstance(space, spaces.Dict):
        return torch.cat([_flat(part, x[key]) for key, part in space.items()], dim=1)
    if isinstance(space, spaces.Tuple):
        return torch.cat([_flat(*pair) for pair in zip(space, x)], dim=1)
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return x.reshape(-1, spaces.flatdim(space)).float()
    sizes = np.ravel(space.nvec if isinstance(space, spaces.MultiDiscrete) else space.n).tolist()
    columns = zip(x.reshape(-1, len(sizes)).T, np.ravel(space.start).tolist(), sizes)
    return torch.cat(
        [c[:, None] == start + torch.arange(n) for c, start, n in columns], dim=1
    ).float()


def _buffer(values: Any) -> Tensor:
    return nn.Buffer(torch.tensor(np.asarray(values), dtype=torch.float32))


class Networks(nn.Module):
    """A tuned agent's: the best of the outputs for a discrete action, and their tanh otherwise."""

    def __init__(self, networks: list[nn.Module], discrete: list[bool]) -> None:
        super().__init__()
        self.networks, self.discrete = nn.ModuleList(networks), discrete

    def forward(self, views: Sequence[Tensor]) -> list[Tensor]:
        outputs = (network(view) for network, view in zip(self.networks, views))
        return [y.argmax(dim=1) if d else y.tanh() for y, d in zip(outputs, self.discrete)]

    def q(self, view: Tensor) -> Tensor:
        return self.networks[0](view)


class OwnAct(nn.Module):
    """A plain agent's: its own `act`."""

    def __init__(self, agent: Any, act: Callable[..., Any], names: list[str] | None) -> None:
        super().__init__()
        self.agent, self.act, self.names = agent, act, names
        found = find(agent, training=False).originals
        self.held = nn.ModuleList(each for each in found if isinstance(each, nn.Module))

    def forward(self, views: Sequence[Tensor]) -> list[Tensor]:
        if not self.names:
            return [self.act(self.agent, views[0], False)]
        actions = self.act(self.agent, dict(zip(self.names, views)), False)
        return [actions[name] for name in self.names]

    def q(self, view: Tensor) -> Tensor | None:
        return torch.as_tensor(self.agent.q(view)) if hasattr(self.agent, "q") else None
