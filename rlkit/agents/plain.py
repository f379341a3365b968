"""Any class with `act` and `update`, as an agent for many seeds. rlkit.textbook has examples."""

import inspect
import math
import warnings
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlkit.agents.exploration import bounded
from rlkit.agents.exported import OwnAct
from rlkit.agents.normalizer import LARGEST
from rlkit.agents.own_loop import ForOwnLoop
from rlkit.agents.plain_calls import Batch, Methods, Rollout
from rlkit.agents.plain_rehearsal import rehearse
from rlkit.agents.plain_settings import PlainSettings, is_on_policy, settings_for
from rlkit.agents.trainable import Actor, Trainable
from rlkit.buffers.memory import Transition
from rlkit.envs.spaces import (
    BoxEncoder,
    DiscreteEncoder,
    Observations,
    Team,
    members_of,
    wrong_agent,
)
from rlkit.stacked.learners import Learners
from rlkit.stacked.outside import SHARED_NUMPY_RNG
from rlkit.stacked.randomness import Stream
from rlkit.stacked.separate import AgentFactory
from rlkit.support.object_state import Contents
from rlkit.support.state import State, restore, snapshot

_CHECK_EVERY = 200  # updates between looks at the weights, for a seed that diverges unreported
_HUGE = 50  # for an entry of a raw observation
_POWERS = {"q": 1, "td_error": 1, "loss": 2}  # of the unit of reward, in what `update` returns
_ones = lru_cache(maxsize=4)(torch.ones)  # `update` is given copies
_TOO_FAR = (
    "{}.act returns actions beyond -1 to 1, which are clipped. Do not multiply by the "
    "environment's limits: rlkit stretches -1 to 1 over them."
)
_NOT_ON_POLICY = (
    "{} sets `rollout` only in __init__, so it gets random steps from replay. For steps in order "
    "of time, set it on the class, as in `rollout = 256`."
)


def trainable(agent: Any) -> type[ForOwnLoop]:
    """The class that the training loop uses for the caller's `agent`."""
    if isinstance(agent, type) and issubclass(agent, ForOwnLoop):
        return agent
    if not isinstance(agent, type):
        cure = (
            "Pass the class itself, so that each seed gets its own. "
            if hasattr(agent, "act")
            else ""
        )
        raise TypeError(
            f"{cure}agent must be a class with act and update methods, or rlkit.DQN, rlkit.DDPG "
            f"or rlkit.MADDPG, not {agent!r:.80}."
        )
    for name, arguments in ("act", "observation, explore"), ("update", "batch"):
        if not callable(getattr(agent, name, None)):
            raise TypeError(
                f"{agent.__name__} has no {name} method. Add {name}(self, {arguments})."
            )
        if inspect.isfunction(method := inspect.getattr_static(agent, name)):
            try:
                inspect.signature(method).bind("self", *arguments.split())
            except TypeError:
                raise TypeError(f"{agent.__name__} needs {name}(self, {arguments}).") from None
    return _adapted(agent, agent.__init__, is_on_policy(agent) and agent.rollout)  # type: ignore[attr-defined, misc]


@lru_cache(maxsize=64)
def _adapted(plain: type, constructor: Any, rollout: Any) -> type[ForOwnLoop]:
    """A class that is given another constructor or rollout is adapted again."""
    return type(plain.__name__, (PlainAgent,), {"plain": plain, "Settings": settings_for(plain)})


class PlainAgent(ForOwnLoop):
    """rlkit keeps the replay, and the caller's class does the acting and the learning."""

    plain: ClassVar[type]
    settings: PlainSettings
    _saved = ("steps", "updates", "acted", "health", "normalizer", "replay", "draws", "learners")

    def __init__(self, both: tuple[Any, Any], seeds: list[int], settings: dict[str, Any]) -> None:
        super().__init__(*both, seeds, settings)
        name = self.plain.__name__
        if self.names and self.settings.on_policy:
            raise ValueError(
                f"{name} has a rollout, which is for one agent, and this task has a team. Use "
                "rlkit.textbook.MADDPG, or wrap the task so that one agent acts for all."
            )
        observation_space, action_space = self._observation_space(), _action_space(self.actions)
        self.methods = Methods(name, action_space)
        build = partial(self.settings.construct, observation_space, action_space)
        code = self.plain, *vars(self.settings).values()
        self.learners = Learners(AgentFactory(name, build, code), self.seeds)
        if is_on_policy(self.learners.each[0].agent) and not self.settings.on_policy:
            warnings.warn(_NOT_ON_POLICY.format(name), stacklevel=1)
        self.replay = self.parts.replay(self.example(), None)
        self.draws = Stream(self.seeds, "warm-up")
        self.acted = False
        self.returned: dict[str, Any] = {}  # by `update`: the latest value under each name
        self.recorded: dict[str, Tensor] = {}
        self._evaluating: tuple[Any, Any] = None, None

    @classmethod
    def from_spaces(
        cls, spaces: tuple[Any, Any], seeds: list[int], settings: dict[str, Any]
    ) -> Self:
        return cls(spaces, seeds, settings)

    def __reduce__(self) -> tuple[Any, ...]:
        both = self.observations.space, self.actions.space
        return _made, (self.plain, both, self.seeds, vars(self.settings)), self.state()

    @property
    def given_class(self) -> type:
        return self.plain

    @staticmethod
    def read_spaces(observation_space: Any, action_space: Any) -> tuple[Any, Any]:
        if isinstance(action_space, dict):
            in_order = {name: observation_space[name] for name in action_space}
            return Team.observing(in_order), Team.acting(action_space)
        if not isinstance(action_space, spaces.Discrete | spaces.Box):
            raise wrong_agent("An agent needs Discrete or Box actions", action_space)
        kind: Any = DiscreteEncoder if isinstance(action_space, spaces.Discrete) else BoxEncoder
        return Observations(observation_space), kind(action_space)

    def _observation_space(self) -> Any:
        members = members_of(self.observations)
        ends = [np.concatenate(side) for side in zip(*map(_bounds, members))]
        with np.errstate(all="ignore"):
            low, high = (
                self.scaling.prepared(end.reshape(self.observations.shape)) for end in ends
            )
        low, high = np.fmin(low, high), np.fmax(low, high)
        low, high = np.where(np.isnan(low), 0, low), np.where(np.isnan(high), 0, high)
        if self.normalizer.on and not self.normalizer.pixels:
            low, high = np.full_like(low, -LARGEST), np.full_like(high, LARGEST)
        if not self.names:
            return _box(low, high)
        return {n: _box(low[at], high[at]) for n, at in zip(self.names, self.observations.slices)}

    # Acting

    def choose(self, observation: np.ndarray) -> np.ndarray:
        warming_up = not self.settings.on_policy and self.steps < self.settings.warmup
        members = members_of(self.actions)
        continuous = [isinstance(member, BoxEncoder) for member in members] if warming_up else []
        if any(continuous):
            draws = self.draws(self.settings.envs, self.actions.size).reshape(len(observation), -1)
            anywhere = (2 * draws - 1).astype(np.float32)
            if all(continuous):
                return anywhere
        action, self.acted = self._act(self.learners, self.by_seed(observation), True), True
        action = action.reshape(len(observation), *action.shape[2:])
        if any(continuous):
            return np.where(np.repeat(continuous, self.actions.sizes), anywhere, action)
        return action

    def evaluator(self) -> Callable[[np.ndarray], np.ndarray]:
        if self.settings.envs > 1 and hasattr(self.plain, "new_episodes"):
            return _in_groups(self._evaluator, self.settings.envs)
        return self._evaluator()

    def _evaluator(self) -> Actor:
        """It acts with a copy, so that counters and noise in `act` are left as they were."""
        learners = self.learners.copy()
        self._new_episodes(learners, np.ones(len(self.seeds) * self.settings.envs, bool))
        return lambda observation: self._act(learners, observation, False)

    def greedy(self, observation: np.ndarray) -> np.ndarray:
        moment = self.steps, self.updates, observation.shape[1]
        if self._evaluating[0] != moment:
            self._evaluating = moment, self.evaluator()
        return self._evaluating[1](observation)

    def q_values(self, observation: np.ndarray) -> np.ndarray:
        if not hasattr(self.plain, "q"):
            return super().q_values(observation)
        values = self.learners.copy()(self.methods.q, self._observations(self.inputs(observation)))
        units = self.normalizer.in_task_units
        if isinstance(values, dict):
            return {n: units(q.numpy(force=True), self.names.index(n)) for n, q in values.items()}  # type: ignore[union-attr, return-value]
        return units(values.numpy(force=True))

    def _act(self, learners: Learners, observation: np.ndarray, explore: bool) -> np.ndarray:
        inputs = self._observations(torch.from_numpy(np.array(self.prepared(observation))))
        action = learners(self.methods.act, inputs, explore)
        if action is None:  # every seed has diverged
            return self.example().action[:, None].repeat(observation.shape[1], axis=1)
        rows = observation.shape[1]
        if not self.names:
            action = self.methods.checked_actions(action, rows)
            if action.dtype.kind != "f" or (explore and self.settings.on_policy):
                return action
            if not (explore or self.settings.on_policy) and (abs(action) > 1.001).any():
                warnings.warn(_TOO_FAR.format(self.plain.__name__), stacklevel=1)
            return bounded(action)
        parts = []
        for name, size in zip(self.names, self.actions.sizes):
            own = self.methods.checked_actions(action[name], rows, name)
            parts.append(bounded(own) if own.ndim == 3 else np.eye(size, dtype=np.float32)[own])
        return np.concatenate(parts, axis=-1)

    def new_episodes(self, rows: np.ndarray) -> None:
        over = np.bincount(rows, minlength=len(self.seeds) * self.settings.envs) > 0
        self._new_episodes(self.learners, over)

    def _new_episodes(self, learners: Learners, over: np.ndarray) -> None:
        if self.acted and hasattr(self.plain, "new_episodes"):
            over = self.by_seed(over)
            learners(self.methods.new_episodes, torch.from_numpy(over), only=over.max(axis=1))

    # Learning

    def keep(self, transition: Transition) -> None:
        self.replay.add(transition)

    def update(self) -> None:
        rows, weight = self.replay.sample(self.steps)
        if not self.settings.on_policy:
            return self._learn(self._batch(rows, weight))
        # Observations stay in the units that `act` saw, but a rare reward is scaled at once.
        units, before = self.normalizer, self.normalizer.standardised()
        if units.count and (units.on or units.watching):
            reward = rows.reward * torch.from_numpy(units.reward_unit)[..., None]
            self.settle_units(np.ones(len(self.seeds), bool))
            rows = rows._replace(reward=reward / torch.from_numpy(units.reward_unit)[..., None])
        causes = self.health.causes.copy()
        self._learn(Rollout(*(x.contiguous() for x in (*rows[:5], rows.truncated))))
        # One update on raw, huge numbers would slow Adam down for thousands more.
        changed = (units.standardised() > before) & (units.peak.max(axis=1) > _HUGE)
        if units.count == units.first_steps and changed.any():
            self.learners.restart(changed)
            self.health.restore({"causes": np.where(changed, causes, self.health.causes)})

    def _learn(self, batch: Batch | Rollout) -> None:
        if not self.updates:
            n_step = 1 if self.settings.on_policy else self.settings.n_step
            rehearse(self.learners, self.methods, batch, n_step)
        result = self.learners.update(self.methods.update, batch)
        if result is None:  # every seed has diverged
            return self.health.freeze(self.learners.diverged(), "weights")
        self.returned |= (result := self.methods.checked_metrics(result, self.parts.batch_size))
        errors = result.get("td_error")
        if isinstance(errors, dict):
            errors = torch.stack(list(errors.values())).abs().mean(dim=0)
        if errors is not None:
            if not math.isfinite(errors.sum().item()):
                self.health.freeze(~errors.isfinite().all(dim=1).numpy(), "loss")
            self.replay.update_priorities(errors.float())
        elif self.settings.replay == "prioritized":
            raise ValueError(
                f"Prioritized replay needs each row's TD error. Let {self.plain.__name__}.update "
                'return {"td_error": y - q}.'
            )
        if self.settings.on_policy or self.updates % (20 if errors is None else _CHECK_EVERY) == 0:
            self.health.freeze(self.learners.diverged(), "weights")

    def _observations(self, joint: Tensor) -> Any:
        return self._by_name(joint.split(self.observations.sizes, dim=-1)) if self.names else joint

    def _by_name(self, values: Sequence[Tensor]) -> dict[str, Tensor]:
        return dict(zip(self.names or [], values))

    def _batch(self, rows: Transition, weight: Tensor | None) -> Batch:
        ones = _ones(rows.reward.shape[:2], dtype=torch.float32, device=self.device)
        weight = ones if weight is None else weight
        steps = ones if rows.steps is None else rows.steps
        now, then = self._observations(rows.observation), self._observations(rows.next_observation)
        if not self.names:
            return Batch(now, rows.action, rows.reward, then, rows.terminated, weight, steps)
        parts = zip(rows.action.split(self.actions.sizes, dim=-1), self.actions.members.values())
        action = self._by_name(
            [a.argmax(-1) if isinstance(m, DiscreteEncoder) else a for a, m in parts]
        )
        # Rows after an agent has left teach it nothing.
        columns = rows.reward, rows.terminated | ~rows.present, weight[..., None] * rows.present
        reward, terminated, weights = (self._by_name(each.unbind(-1)) for each in columns)
        return Batch(
            now, action, reward, then, terminated, weights, dict.fromkeys(self.names, steps)
        )

    def metrics(self) -> dict[str, Tensor]:
        def mean(value: Any, power: int = 1) -> Tensor:
            each = value.values() if isinstance(value, dict) else [value] * len(self.names or [0])
            means = [(x.double() ** power).mean(dim=1) for x in each]
            return torch.stack(means, dim=1)

        if "td_error" in self.returned:
            self.recorded["loss"] = mean(self.returned["td_error"], power=2)
        self.recorded |= {name: mean(value) for name, value in self.returned.items()}
        unit = torch.from_numpy(self.normalizer.reward_unit)
        return {name: x * unit ** _POWERS.get(name, 0) for name, x in self.recorded.items()}

    # Saving

    def state(self) -> State:
        self.metrics()
        recorded = {name.encode().hex(): snapshot(x) for name, x in self.recorded.items()}
        return {name: snapshot(getattr(self, name)) for name in self._saved} | {"metrics": recorded}

    def restore(self, state: State) -> None:
        for name in self._saved:
            setattr(self, name, restore(getattr(self, name), state.get(name, {})))
        saved = state.get("metrics", {}).items()
        self.recorded = {bytes.fromhex(name).decode(): torch.tensor(x) for name, x in saved}

    __setstate__ = restore

    def unsaved(self) -> list[str]:
        return self.learners.lost()

    def policy_settings(self) -> dict[str, Any]:
        wanted = {*self.settings.defaults, "observation_centre", "observation_scale", "action_mask"}
        wanted |= {*self.settings.shared, "old_file", "envs"}  # `act` may keep state for each row
        return {name: value for name, value in self.settings.keywords().items() if name in wanted}

    def policy_states(self) -> list[State]:
        found = self.learners.contents(training=False)
        acted, units = np.array(self.acted), self.normalizer.of_seed
        return [{"learner": own, "acted": acted} | units(i) for i, own in enumerate(found)]

    def restore_policy(self, state: State) -> None:
        own, self.acted = state["learner"], bool(state["acted"])
        self.learners.adopt([own if isinstance(own, Contents) else Contents.read(own)])
        self.normalizer.restore(state.get("units", {}))

    def greedy_module(self) -> nn.Module:
        return OwnAct(self.learners.instance(0), self.methods.act, self.names)


def _in_groups(new: Callable[[], Actor], size: int) -> Actor:
    """An agent that keeps state for each of its `size` rows is always given that many."""
    actor = cache(lambda group: new())

    def act(observation: np.ndarray) -> np.ndarray:
        rows = observation.shape[1]
        groups = (np.arange(first, first + size) % rows for first in range(0, rows, size))
        actions = [actor(i)(observation[:, group]) for i, group in enumerate(groups)]
        return np.concatenate(actions, axis=1)[:, :rows]

    return act


def _made(plain: type, *arguments: Any) -> Trainable:
    return trainable(plain).from_spaces(*arguments)


def _bounds(encoder: Observations) -> tuple[np.ndarray, np.ndarray]:
    if encoder.is_image:
        return encoder.encode(encoder.space.low).ravel(), encoder.encode(encoder.space.high).ravel()
    flat: Any = spaces.flatten_space(encoder.space)
    with np.errstate(over="ignore"):
        low, high = (np.float32(end / encoder.divisor) for end in (flat.low, flat.high))
    return low, high  # type: ignore[return-value]


def _action_space(encoder: Any) -> Any:
    if isinstance(encoder, Team):
        return {name: _action_space(member) for name, member in encoder.members.items()}
    if isinstance(encoder, DiscreteEncoder):
        return spaces.Discrete(encoder.size, seed=np.random.Generator(SHARED_NUMPY_RNG))
    return _box(-np.ones(encoder.size), np.ones(encoder.size))


def _box(low: np.ndarray, high: np.ndarray) -> spaces.Box:
    """Its `sample` draws from the seed's own stream."""
    ends = low.astype(np.float32), high.astype(np.float32)
    return spaces.Box(*ends, seed=np.random.Generator(SHARED_NUMPY_RNG))
