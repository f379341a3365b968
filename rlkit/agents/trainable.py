"""What the training loop asks of any agent, tuned or plain."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from rlkit.agents.parts import Parts
from rlkit.agents.scaling import Scaling
from rlkit.agents.settings import RunSettings
from rlkit.agents.trace import taken_raw
from rlkit.buffers.memory import Transition
from rlkit.envs import masks
from rlkit.envs.spaces import Observations, members_of, zero_actions
from rlkit.stacked.randomness import generators, seed_list
from rlkit.support.state import State

Actor = Callable[[np.ndarray], np.ndarray]  # from observations (seeds, rows, ...) to actions


class Trainable(ABC):
    """Learners for one seed or many, which share nothing but the tensors that they are stacked in.

    `rlkit.train` calls `choose`, `remember` and `learn`, with a leading seed axis.
    """

    Settings: ClassVar[type[RunSettings]]
    # Otherwise replay keeps an illegal choice as if it meant "any legal action, at random". Its
    # value is then never above the best legal one's, so a target needs no mask.
    masks_targets = False
    wrapper_units: Callable[[int], np.ndarray] | None = None  # of a seed's NormalizeObservation

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        seed: int | Sequence[int],
        settings: dict[str, Any],
    ) -> None:
        self.settings: Any = self.Settings.of(settings)
        self.seeds = seed_list([seed] if np.ndim(seed) == 0 else seed)
        self.observations, self.actions = self.read_spaces(observation_space, action_space)
        if self.settings.old_file and self.observations.is_image:
            self.observations = Observations(self.observations.space, old_file=True)
        fixed = [m.space for m in members_of(self.actions) if not np.any(getattr(m, "reach", 1))]
        if fixed and not self.settings.old_file:
            raise ValueError(f"The actions {fixed[0]} have low equal to high. Put low below high.")
        self.env_spaces = self.observations.space, self.actions.space
        self.names: list[str] | None = list(getattr(self.actions, "members", ())) or None
        self.parts = Parts(self.settings, self.seeds, self.observations, len(self.names or [0]))
        self.device, self.health = self.parts.device, self.parts.health
        self.scaling = Scaling(self.settings, self.observations)
        self.scaled, self.normalizer = self.scaling.scaled, self.parts.normalizer
        self.steps = 0  # transitions remembered
        self.updates = 0

    @classmethod
    @abstractmethod
    def from_spaces(
        cls, spaces: tuple[Any, Any], seeds: list[int], settings: dict[str, Any]
    ) -> Self: ...

    @property
    def given_class(self) -> type:
        """The class that the caller gave to `rlkit.train`."""
        return type(self)

    @staticmethod
    @abstractmethod
    def read_spaces(observation_space: Any, action_space: Any) -> tuple[Any, Any]:
        """Encoders for the two spaces, or an error that names the right agent for them."""

    @abstractmethod
    def choose(self, observation: np.ndarray) -> np.ndarray:
        """An exploring action for each row: one row for each seed, or with `envs`, each copy."""

    @abstractmethod
    def greedy(self, observation: np.ndarray) -> np.ndarray:
        """The best actions for observations shaped (seeds, episodes, ...)."""

    def q_values(self, observation: np.ndarray) -> np.ndarray:
        """What each action is worth, for observations shaped (seeds, rows, ...)."""
        raise TypeError("Only an agent with a `q` method, such as DQN, gives each action a value.")

    @abstractmethod
    def keep(self, transition: Transition) -> None:
        """Put a transition into replay."""

    @abstractmethod
    def update(self) -> None:
        """Sample, target, loss, step."""

    @abstractmethod
    def metrics(self) -> dict[str, Tensor]:
        """The latest update's "loss", "q" and so on, each shaped (seeds, agents)."""

    @abstractmethod
    def policy_settings(self) -> dict[str, Any]:
        """The settings that shape what a greedy agent does."""

    @abstractmethod
    def policy_states(self) -> list[State]:
        """For each seed, a copy of all that its greedy policy needs."""

    @abstractmethod
    def restore_policy(self, state: State) -> None: ...

    @abstractmethod
    def greedy_module(self) -> nn.Module:
        """The first seed's choice of encoded actions, from a list of prepared observations."""

    def act_without_kernels(self, observation: np.ndarray) -> None:
        """One seed's greedy pass over these rows, in PyTorch calls that a `Trace` can see."""
        rows, sizes = self.inputs(observation[None])[0], members_of(self.observations)
        self.greedy_module().eval()(rows.split([each.shape[0] for each in sizes], dim=1))

    def unsaved(self) -> list[str]:
        """The names of the attributes that a file cannot hold."""
        return []

    def exploration(self) -> dict[str, float]:
        """How much the agent now explores: its "epsilon" or its "noise"."""
        return {}

    def evaluator(self) -> Actor:
        """`greedy`, for one set of episodes from their start."""
        return self.greedy

    def new_episodes(self, rows: np.ndarray) -> None:  # noqa: B027
        """The episodes in these rows of `choose` are over."""

    # Shared steps

    def by_seed(self, rows: np.ndarray) -> np.ndarray:
        """The rows of `choose`, as (seeds, envs, ...)."""
        return rows.reshape(len(self.seeds), -1, *rows.shape[1:])

    def legal(
        self, observation: np.ndarray, action: np.ndarray, allowed: np.ndarray, draw: int | None
    ) -> np.ndarray:
        """Actions (seeds, rows, ...) with each illegal one replaced by the best legal one, or, to
        explore, by a random one. `draw` numbers that draw, and is None for a greedy agent."""
        worth = np.zeros(allowed.shape)
        if (masks.made_legal(self.actions, action, allowed, worth) == action).all():
            return action
        if draw is not None:
            dice = generators(self.seeds, "mask", draw)
            worth = np.stack([each.random(allowed.shape[1:]) for each in dice])
        if not self.names and (draw is None or self.masks_targets):
            with suppress(TypeError):  # it has no `q`
                q = self.q_values(observation)
                greedy = (action == q.argmax(-1)) | (draw is None)
                worth = np.where(greedy[..., None], q, worth) if q.shape == worth.shape else worth
        return masks.made_legal(self.actions, action, allowed, worth)

    def remember(self, transition: Transition) -> None:
        now, then = self.scaled(transition.observation), self.scaled(transition.next_observation)
        if now is not transition.observation:
            transition = transition._replace(observation=now, next_observation=then)
        surprising = self.normalizer.add(now, transition.reward)
        if surprising is not None:
            self.settle_units(surprising)
        self.keep(transition)
        self.steps += 1

    def settle_units(self, surprising: np.ndarray) -> None:
        scalings = self.scaling.centre, self.scaling.scale, self.wrapper_units
        by_hand = any(each is not None for each in scalings)
        self.normalizer.settle(surprising, partial(taken_raw, self), by_hand)

    def end_episodes(self, rows: np.ndarray) -> None:
        for memory in self.parts.memories:
            memory.end_episodes(rows)
        self.new_episodes(rows)

    @property
    def ready(self) -> bool:
        """Whether an update is due."""
        s = self.settings
        return self.steps >= s.steps_before_updates and self.steps % s.steps_between_updates == 0

    def learn(self) -> None:
        if self.steps == 0:
            raise ValueError("There is nothing to learn from yet. Store a transition first.")
        self.update()
        self.updates += 1

    def prepared(self, observation: np.ndarray) -> np.ndarray:
        """Observations (seeds, rows, ...) as the networks take them."""
        return self.normalizer.observation(self.scaling.prepared(observation))

    def inputs(self, observation: np.ndarray) -> Tensor:
        return torch.from_numpy(self.prepared(observation)).to(self.device)

    def example(self, **more: np.ndarray | None) -> Transition:
        """A transition of zeros, which shows replay the shapes that it will hold."""
        seeds = len(self.seeds)
        observation = np.zeros((seeds, *self.observations.shape), self.observations.dtype)
        reward = np.zeros((seeds, len(self.names)) if self.names else seeds, np.float32)
        ended, action = reward.astype(bool), zero_actions(self.actions, seeds)
        if self.names:
            more["present"] = ended
        if self.settings.on_policy:
            more["truncated"] = ended
        if self.masks_targets:
            more["next_allowed"] = np.zeros((seeds, self.actions.size), bool)
        return Transition(observation, action, reward, observation, ended)._replace(**more)
