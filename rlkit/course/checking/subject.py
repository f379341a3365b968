"""A plain agent under examination: it is given crafted batches, and its answers are read.

Every batch is written for a team. A lone agent is a team of one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from rlkit.agents.plain_calls import Batch, Methods, Rollout
from rlkit.agents.plain_settings import is_on_policy
from rlkit.course.checking.guard import Call, Guard
from rlkit.course.checking.result import NotYet, Words, fault
from rlkit.stacked.outside import Outside
from rlkit.support import object_state
from rlkit.support.process import seed_generators

ROWS = 64  # in a batch, as in training
GAMMA = 0.8
SPY = 50.0  # the largest reward of any experiment


class Rows(NamedTuple):
    """A batch. Each tensor is (agents, B, ...)."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor
    terminated: Tensor
    weight: Tensor
    steps: Tensor

    def with_spies(self) -> "Rows":
        """Add pairs of rows that show the target's value of the first 8 observations.

        The two rows of a pair differ only in the sign of a large reward, which cancels in the loss.
        """
        pairs = Rows(*(torch.cat([part[:, :8]] * 2, dim=1) for part in self))
        pairs.next_observation[:] = pairs.observation
        pairs.observation[:], pairs.terminated[:] = 0, False
        pairs.reward[:, :8], pairs.reward[:, 8:] = SPY, -SPY
        return Rows(*(torch.cat(both, dim=1) for both in zip(self, pairs)))


class UpdateResult(NamedTuple):
    """What `update` returned. Each tensor is (agents, B)."""

    q: Tensor
    error: Tensor  # the size of the TD error
    future: Tensor  # what the target adds to the reward


@dataclass(frozen=True)
class ExamTask:
    """Each agent's name (None if alone), size of observation, and choices (0 for a Box of two)."""

    names: tuple[Any, ...]
    sizes: tuple[int, ...]
    choices: tuple[int, ...]

    def pack(self, parts: Sequence[Any]) -> Any:
        return parts[0] if self.names == (None,) else dict(zip(self.names, parts))

    def spaces(self) -> tuple[Any, Any]:
        seen = [Box(-np.inf, np.inf, (size,)) for size in self.sizes]
        moves = [Discrete(n, seed=0) if n else Box(-1, 1, (2,), seed=0) for n in self.choices]
        return self.pack(seen), self.pack(moves)

    @cached_property
    def story(self) -> dict[str, Any]:
        return dict(zip(["observation_space", "action_space"], map(Words, self.spaces())))

    def observations(self, observation: Tensor) -> Any:
        return self.pack([own[:, :size].clone() for own, size in zip(observation, self.sizes)])

    def rows(self, count: int = ROWS, seed: int = 0, **given: Any) -> Rows:
        """Random steps with rewards of size 11 to 15, but for the fields that are given."""
        rng, shape = np.random.default_rng(seed), (len(self.names), count)
        observations = rng.normal(size=(2, *shape, max(self.sizes)))
        actions = [
            rng.permutation(count) % n if n else rng.uniform(-1, 1, (count, 2)).astype("f")
            for n in self.choices
        ]
        rows = Rows(
            torch.tensor(observations[0]).float(),
            torch.tensor(np.array(actions)),
            torch.tensor(
                rng.choice([-1, 1], shape) * (11.25 + rng.integers(8, size=shape) / 2)
            ).float(),
            torch.tensor(observations[1]).float(),
            torch.tensor(rng.random(shape) < 0.4),
            torch.ones(shape),
            torch.ones(shape),
        )
        for name, value in given.items():
            getattr(rows, name)[:] = value
        return rows

    def batch(self, rows: Rows) -> Batch:
        fields = {name: self.pack(list(part.clone())) for name, part in rows._asdict().items()}
        for name in "observation", "next_observation":
            fields[name] = self.observations(getattr(rows, name))
        return Batch(**fields)


DISCRETE, BOX = ExamTask((None,), (5,), (3,)), ExamTask((None,), (5,), (0,))
TEAM = ExamTask(("first", "second"), (3, 5), (3, 2))


class Subject:
    """A new agent. Two that are built alike, and used one after the other, behave alike.

    As in training, each has its own values of the globals that its code sets.
    """

    def __init__(self, guard: Guard, build: Any, task: ExamTask, outside: Outside, keywords: dict):
        self.guard, self.task, self.outside = guard, task, outside
        self.gamma, self.variables = keywords.get("gamma", GAMMA), outside.fresh()
        seen, moves = task.spaces()
        self.generators = [x.np_random for x in ([*moves.values()] if task is TEAM else [moves])]
        self.agent = self.reseed().call({}, lambda: build(seen, moves, **keywords))
        if not (hasattr(self.agent, "act") and hasattr(self.agent, "update")):
            raise NotYet("An agent needs `act(observation, explore)` and `update(batch)`.")
        self.methods, self.state = Methods(type(self.agent).__name__, moves), task.rows(1)[0]
        self._choose = torch.no_grad()(self.methods.act)
        # An agent such as C51 can hold only the values between its first atom and its last. Its
        # rewards are moved and shrunk until targets fit there, and its answers are changed back.
        self.atoms = next(filter(_is_rising, reversed(self._used(explore=False))), None)
        low, high = (-1e9, 1e9) if self.atoms is None else map(float, self.atoms.aminmax())
        self.unit = min(1, (1 - GAMMA) * (high - low) / 2.1 / SPY)
        self.offset = (1 - GAMMA) * (high + low) / 2 / self.unit
        held = self.held()
        self.generators += [x for x in held if type(x) in object_state.GENERATORS]
        self.weights = [x for x in held if isinstance(x, Tensor) and _learns(x)]
        self.modules = [x for x in held if isinstance(x, nn.Module)]
        self.dropout = [x for x in self.modules if isinstance(x, nn.Dropout)]
        for module in self.modules:
            if isinstance(module, nn.BatchNorm1d):  # a row's value would depend on the other rows
                module.forward = torch.clone  # type: ignore[method-assign]
        for weight in self.weights:
            if weight.ndim > 1 and not weight.any():  # a layer of zeros would hide the target
                self.reseed()
                weight.data.normal_(0, 0.1)
        self.reseed()

    def held(self) -> list[Any]:
        """Every object inside the agent, whatever its attributes are called."""
        found = object_state.find([self.agent, self.variables], training=False).originals
        return [x for x in found if not nn.parameter.is_lazy(x)]

    def reseed(self, seed: int = 0) -> "Subject":
        """Draw the same noise again, so that only learning changes the next answer."""
        seed_generators(seed)
        for generator in self.generators:
            object_state.reseed(generator, seed)
        self.number = 1_000_000 * seed
        return self

    def attempt(self, function: Any, *arguments: Any) -> Call:
        self.number += 100  # it decides what the generators outside the agent draw
        given = self.variables, self.number, function, *arguments
        return self.guard.attempt(self.outside.call, *given)

    def call(self, story: dict[str, Any], function: Any, *arguments: Any) -> Any:
        if (call := self.attempt(function, *arguments)).error is not None:
            raise call.fault(self.task.story | story)
        return call.value

    def act(self, observation: Tensor, explore: bool) -> Tensor:
        """As in training: without gradients, and with one row at a time when it explores."""
        given = observation.split(1, dim=1) if explore else [observation]
        return torch.cat([self._act(rows, explore) for rows in given], dim=1)

    def _act(self, observation: Tensor, explore: bool) -> Tensor:
        given, rows = self.task.observations(observation), observation.shape[1]
        story = {"rows": rows, "explore": explore}
        actions = self._unpack(self.call(story, self._choose, self.agent, given, explore))
        for action, n, name in zip(actions, self.task.choices, self.task.names):
            if self.task is DISCRETE and rows == 1 and action.shape == (n,):
                raise fault("not an action for each row", story, got=action)
            inside = (action >= 0) & (action < n) if n else action.abs() <= 1
            if action.shape[:1] == (rows,) and not (inside.all() or is_on_policy(self.agent)):
                raise fault("action outside its space", self.task.story | story, got=action)
            self.guard.call(story, self.methods.checked_actions, action[None], rows, name)
        return torch.stack(actions)

    def act_in_copies(self, rows: Tensor, explore: bool) -> Tensor:
        """As an on-policy agent is asked: for several rows at once, and with no bounds."""
        story = {"rows": len(rows), "explore": explore}
        action = self.call(story, self._choose, self.agent, rows.clone(), explore)
        return torch.tensor(
            self.guard.call(story, self.methods.checked_actions, action[None], len(rows))[0]
        )

    def learn_from(self, batch: Rollout) -> None:
        story = {"rollout, envs": Words(tuple(batch.reward.shape))}
        self.call(story, self.agent.update, Rollout(*map(torch.clone, batch)))

    def end_episode(self) -> None:
        if hasattr(self.agent, "new_episodes"):
            self.call({}, torch.no_grad()(self.agent.new_episodes), torch.tensor([True]))

    def update(self, rows: Rows) -> UpdateResult:
        self.act(self.state, explore=True)  # as in training: it may count its steps
        for layer in self.dropout:  # it would treat two copies of a row differently
            layer.p = 0.0
        batch = self.task.batch(rows._replace(reward=(rows.reward + self.offset) * self.unit))
        got = self.call({"rows": ROWS}, self.agent.update, batch)
        if not isinstance(got, dict) or not {"q", "td_error"} <= set(got):
            raise NotYet('`update` must return a dict with "q" and "td_error".', {"got": got})
        q, error = (self._column(got, key) / self.unit for key in ("q", "td_error"))
        # The error may be y - q, q - y or just its size. Large rewards show which way it points.
        gap = rows.reward + self.offset - q
        guess = gap + self.gamma * q * ~rows.terminated
        way = (error * guess).sum().sign() if (error < 0).any() else guess.sign()
        future = way * error - gap
        if self.atoms is not None:  # a sum over atoms has more rounding error
            future *= future.abs() > 3e-3
        return UpdateResult(q - self.offset, error.abs(), future)

    def _column(self, got: dict[str, Any], key: str) -> Tensor:
        parts = self._unpack(got[key], f'The "{key}" that `update` returns')
        for shape in {tuple(part.shape) for part in parts} - {(ROWS,), (ROWS, 1)}:
            story = {"rows": ROWS, f"shape of {key}": Words(shape)}
            if shape == (ROWS, ROWS):
                raise fault("broadcast to B×B", story)
            raise NotYet(f'"{key}" must have one number per row, of shape ({ROWS},).', story)
        column = torch.stack([part.flatten().float() for part in parts])
        if not column.isfinite().all():
            raise NotYet(f'"{key}" has become NaN or infinite.', {"got": column[0]})
        return column

    def _unpack(self, got: Any, what: str = "") -> list[Tensor]:
        names = self.task.names
        if names != (None,) and not (isinstance(got, dict) and set(got) >= set(names)):
            raise NotYet(f"{what} must be a dict by agent name.", {"agents": names, "got": got})
        parts = [got if name is None else got[name] for name in names]
        if not all(isinstance(part, Tensor | np.ndarray | list) for part in parts):
            raise NotYet(f"{what} must be a tensor, with a row for each row given.", {"got": got})
        return [torch.as_tensor(part).detach().clone() for part in parts]

    def _used(self, explore: bool) -> list[Tensor]:
        with _Watch() as watch:
            self.act(self.state, explore)
        return watch.used

    def actor(self, modes: Sequence[bool] = (False, True)) -> list[Tensor]:
        """The weights that `act` uses, with these values of `explore`."""
        weights = self.weights or [x for x in self.held() if isinstance(x, Tensor) and x.ndim > 1]
        used = {id(x): x for explore in modes for x in self._used(explore)}
        return [weight for weight in weights if id(weight) in used]

    def critics(self) -> list[Tensor]:
        """The weights that it does not use."""
        acting = set(map(id, self.actor()))
        return [weight for weight in self.weights if id(weight) not in acting]


class _Watch(TorchFunctionMode):
    def __init__(self) -> None:
        self.used: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.used += [x for x in [*args, *(kwargs or {}).values()] if isinstance(x, Tensor)]
        return func(*args, **(kwargs or {}))


def _learns(x: Tensor) -> bool:
    return x.is_leaf and (x.requires_grad or isinstance(x, nn.Parameter))


def _is_rising(x: Tensor) -> bool:
    return x.is_floating_point() and x.numel() > 10 and bool((x.flatten().diff() > 0).all())
