"""Builds the networks, optimisers and replay that the settings ask for."""

from functools import partial
from typing import Any

import numpy as np
from torch import nn

from rlkit.agents.normalizer import Normalizer
from rlkit.agents.settings import Settings
from rlkit.buffers.memory import Memory, NStepMemory, Transition
from rlkit.buffers.prioritized import PrioritizedReplay, RankedReplay
from rlkit.buffers.uniform import NoReplay, OwnReplay, Rollouts, UniformReplay
from rlkit.stacked import plugins
from rlkit.stacked.convolutional import ConvNet
from rlkit.stacked.health import Health
from rlkit.stacked.mlp import MLP
from rlkit.stacked.modules import Modules
from rlkit.stacked.network import Network, find_device, one_number
from rlkit.stacked.optimizer import Optimizer
from rlkit.support.limits import Function
from rlkit.support.machine import require_memory


class Parts:
    def __init__(self, settings: Any, seeds: list[int], observations: Any, agents: int) -> None:
        self.settings, self.seeds, self.observations = settings, seeds, observations
        self.device = find_device(settings.device)
        self.health = Health(len(seeds))
        self.normalizer = Normalizer(settings, observations, len(seeds), agents)
        replaying = settings.replay != "none" and not settings.on_policy
        self.capacity = settings.buffer_size if replaying else settings.steps_between_updates
        self.batch_size = settings.batch_size if replaying else settings.steps_between_updates
        self.networks: dict[str, Network] = {}
        self.memories: list[Memory] = []
        self.shortcuts = True  # off for a subclass's update, which may use networks in any way
        self._reserved = 0
        hidden = settings.hidden if isinstance(settings, Settings) else ()
        widest = max([int(np.prod(observations.shape)), *hidden])
        batch_bytes = 8 * len(seeds) * self.batch_size * widest
        smaller = "rollout" if settings.on_policy else "batch_size or hidden layers"
        require_memory(batch_bytes, "One batch", f"Use a smaller {smaller}.")

    def network(
        self,
        name: str,
        own: Function | None,
        shape: tuple[int, ...],
        size: int,
        critic: bool = False,
    ) -> Network:
        """From an observation to `size` numbers; for a critic, from that and an action to one."""
        if isinstance(own, nn.Module):
            raise TypeError(
                f"Every seed needs a {name} network of its own, so pass a class or a function that "
                "makes one from (observation_shape, n_actions), and not an instance."
            )
        while name in self.networks:  # the name decides the first weights
            name += "'"
        hidden = self.settings.hidden
        inputs, extra, outputs = ([shape, (size,)], size, 1) if critic else ([shape], 0, size)
        network: Network
        if own is None and len(shape) == 1:
            network = MLP([shape[0] + extra, *hidden, outputs], self.seeds, name, self.device)
        else:
            ours = partial(ConvNet, shape, extra, hidden, outputs)
            build = partial(own, shape, size) if own else ours
            network = Modules(build, inputs, outputs, self.seeds, name, self.device)
        if critic:
            network.head = one_number
        network.shortcuts = self.shortcuts
        self.networks[name] = network
        return network

    def actor_loss(self) -> Function:
        """Seeds may share its calls of the networks, if those change nothing and draw nothing."""
        rule, share = self.settings.actor_loss, all(n.deterministic for n in self.networks.values())
        return plugins.seed_wise(rule, "actor_loss", len(self.seeds), share=share)

    def optimizer(self, network: Network, lr: float | None = None) -> Optimizer:
        others = () if self.shortcuts else self.networks.values()
        optimizer = Optimizer(network, lr or self.settings.lr, self.settings, self.health, others)
        optimizer.normalized = self.normalizer.standardised
        return optimizer

    def replay(self, example: Transition, td_error: Any, name: str = "replay") -> UniformReplay:
        s = self.settings
        brightest = self.observations.divisor if self.observations.is_image else None
        self._reserve(example)
        if s.on_policy:
            memory = Memory(example, self.capacity, self.device, brightest)
            memory.prepare = self.normalizer.batch
            return Rollouts(memory, s, self.seeds, name)
        kept = partial(NStepMemory, s.n_step, s.gamma, s.envs) if s.n_step > 1 else Memory
        memory = kept(example, self.capacity, self.device, brightest)
        memory.prepare = self.normalizer.batch
        self.memories.append(memory)
        if s.replay == "prioritized":
            kind = RankedReplay if s.prioritize == "rank" else PrioritizedReplay
            return kind(self.health, td_error, memory, s, self.seeds, name)
        uniform = NoReplay if s.replay == "none" else OwnReplay if s.buffer else UniformReplay
        return uniform(memory, s, self.seeds, name)

    def _reserve(self, example: Transition) -> None:
        sizes = {name: x[0].size for name, x in example._asdict().items() if x is not None}
        each = 4 * sum(sizes.values())
        if self.observations.is_image:
            each += self.observations.new_bytes + 300 - 8 * sizes["observation"]
        each += 40 * (self.settings.replay == "prioritized")
        self._reserved += len(self.seeds) * self.capacity * each
        what = f"Replay of {self.capacity:,} transitions for each of {len(self.seeds)} seeds"
        require_memory(self._reserved, what, "Use a smaller buffer_size, or fewer seeds.")
