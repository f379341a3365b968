"""Calling a plain agent's methods, and saying plainly what is wrong with their results."""

import math
import numbers
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.utils.data import default_collate

from rlkit.stacked.tensors import PerSeed, each_tensor, stacked

# Cures for the first slips of a ported agent, by a phrase of the error that each one raises.
_CURES = {
    "unpack (expected 5": "A batch also has weight and steps. Write s, a, r, s2, d = batch[:5].",
    "tuple indices must be": "Read the fields of a batch by name, as in batch.observation.",
    "with a bool tensor": "batch.terminated holds bools. Write 1 - batch.terminated.float().",
    "(got Tensor)": "rlkit already gives tensors, with rows. Remove from_numpy and unsqueeze(0).",
    "does not require grad": "act runs without gradients. Compute log-probabilities in update.",
    "dimensions as input": "batch.action is shaped (B,). Gather with batch.action[:, None].",
}
_NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.LazyBatchNorm1d, nn.LazyBatchNorm2d
_SEVERAL_ROWS = (
    "act was given {} rows, as evaluation or envs= plays several episodes at once. Give an action "
    "for each row. Any state kept in act needs a row for each: remake it when their number changes."
)


class _Fields(NamedTuple):
    observation: Any
    action: Any
    reward: Any
    next_observation: Any
    terminated: Any  # the episode truly ended; a time limit does not count
    weight: Any  # ones, unless replay is prioritized
    steps: Any  # ones, unless n_step is given


class Batch(_Fields):
    """What `update` is given. Each field has a row for each transition."""

    reads_of_steps = 0

    @property
    def steps(self) -> Any:
        Batch.reads_of_steps += 1
        return self[-1]

    def __getattr__(self, name: str) -> Any:
        cure = " For steps in order of time, give the class a `rollout`, outside __init__."
        raise AttributeError(_lacks(self, name) + (cure if name == "truncated" else ""))

    def __iter__(self) -> Iterator[Any]:
        Batch.reads_of_steps += 1
        return iter(self[:])

    def _replace(self, **changes: Any) -> "Batch":
        return Batch(*_Fields(*self[:])._replace(**changes))


class Rollout(NamedTuple):
    """What an on-policy agent's `update` is given. Each field is shaped (rollout, envs, ...)."""

    observation: Any
    action: Any  # as `act` returned it
    reward: Any
    next_observation: Any  # at an episode's end, its last one
    terminated: Any
    truncated: Any

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(_lacks(self, name))


def _lacks(batch: Any, name: str) -> str:
    return f"A batch has no {name!r}. It has {', '.join(batch._fields)}."


class Methods:
    """`act`, `q`, `update` and `new_episodes` run for one seed, or look as if they did."""

    def __init__(self, name: str, action_space: Any) -> None:
        self.name, self.action_space = name, action_space
        self.batch_norms = True  # until the first look shows that there are none

    def act(self, agent: Any, observation: Any, explore: bool) -> Any:
        """An `act` that returns one action for one row is given evaluation's rows one by one."""
        try:
            action, single = self._action(agent, observation, explore)
            if single and (rows := _parts(observation)[0].shape[0]) > 1:
                raise ValueError(f"{self.name}.act returned one action for {rows} observations.")
            return each_tensor(lambda x: x[None], action) if single else action
        except Exception as error:
            if (rows := _parts(observation)[0].shape[0]) > 1:
                error.add_note(_SEVERAL_ROWS.format(rows))
            if rows > 1 and not explore:
                with suppress(Exception):  # the first error is the one to show
                    # The first row is asked again, to find state that one row leaves for the next.
                    each = (each_tensor(lambda x: x[[i]], observation) for i in [*range(rows), 0])  # noqa: B023
                    actions, singles = zip(*(self._action(agent, row, False) for row in each))
                    pairs = zip(_parts(actions[0]), _parts(actions[-1]))
                    if all(singles) and all(a.allclose(b, equal_nan=True) for a, b in pairs):
                        return default_collate(list(actions[:-1]))
            raise

    def _action(self, agent: Any, observation: Any, explore: bool) -> tuple[Any, bool]:
        """What `act` returns, as tensors, and whether that lacks the axis of rows."""
        action = self._without_learning(agent, agent.act, observation, explore)
        if not isinstance(self.action_space, dict):
            action, axes = self._tensor(action, "act must return"), len(self.action_space.shape)
            return action[None] if action.ndim < axes else action, action.ndim <= axes
        if not isinstance(action, dict) or action.keys() != self.action_space.keys():
            got = list(action) if isinstance(action, dict) else _kind(action)
            raise ValueError(
                f"{self.name}.act must return a dict with the keys {list(self.action_space)}, "
                f"but returned {got}."
            )
        action = {name: self._tensor(own, "act must return") for name, own in action.items()}
        return action, all(x.ndim <= len(self.action_space[n].shape) for n, x in action.items())

    def q(self, agent: Any, observation: Any) -> Any:
        values = self._without_learning(agent, agent.q, observation)
        return values if isinstance(values, dict) else self._tensor(values, "q must return")

    def update(self, agent: Any, batch: Batch | Rollout) -> dict[str, Any]:
        result = _with_cures(agent.update, batch)
        if isinstance(result, float | PerSeed) or getattr(result, "ndim", None) == 0:
            result = {"loss": result}
        if not isinstance(result, dict | None):
            raise TypeError(
                f"{self.name}.update must return nothing, or a dict such as "
                f'{{"q": q, "td_error": y - q}}, or the loss alone, but returned {_kind(result)}.'
            )
        return {str(k): self._metric(k, v) for k, v in (result or {}).items() if v is not None}

    def new_episodes(self, agent: Any, over: Tensor) -> None:
        agent.new_episodes(over)

    def _without_learning(self, agent: Any, method: Any, *arguments: Any) -> Any:
        """A batch norm cannot take statistics from one row, so here it uses its running ones."""
        norms = []
        if self.batch_norms:
            found = list(_batch_norms(getattr(agent, "__dict__", {})))
            self.batch_norms, norms = bool(found), [m for m in found if m.training]
        for norm in norms:
            norm.eval()
        try:
            return _with_cures(method, *arguments)
        finally:
            for norm in norms:
                norm.train()

    def _metric(self, key: str, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(self.action_space, dict):
            return {name: self._metric(key, value.get(name)) for name in self.action_space}
        if key in ("return", "greedy"):
            raise ValueError(f"rlkit records {key!r} itself. Return it under another name.")
        return self._tensor(value, f"update must return, under {key!r},")

    def _tensor(self, value: Any, must: str) -> Tensor:
        if isinstance(value, Tensor):
            return value
        if isinstance(value, PerSeed):
            return stacked(torch.as_tensor(np.asarray(value.numbers)))
        if not isinstance(value, np.ndarray | numbers.Number | list):
            raise TypeError(f"{self.name}.{must} a tensor, but returned {_kind(value)}.")
        return torch.as_tensor(np.asarray(value))

    # These take the results of every seed together.

    def checked_actions(self, action: Tensor, rows: int, whose: Any = None) -> np.ndarray:
        space = self.action_space if whose is None else self.action_space[whose]
        array, discrete = action.numpy(force=True), isinstance(space, spaces.Discrete)
        if array.shape[1:] != (rows, *space.shape):
            wanted = f"shape {(rows, *space.shape)}, with one action for each observation"
            got: Any = array.shape[1:]
        elif discrete == (array.dtype.kind == "f"):
            wanted = "whole numbers, as argmax gives" if discrete else "floats from -1 to 1"
            got = action.dtype
        elif not discrete:
            return array.astype(np.float32)
        elif (got := min(each := array.ravel().tolist())) >= 0 and (got := max(each)) < space.n:
            return array.astype(np.int64)
        else:
            wanted = f"actions from 0 to {space.n - 1}"
        whose = "" if whose is None else f" for {whose}"
        raise ValueError(f"{self.name}.act must return {wanted}, but returned {got}{whose}.")

    def checked_metrics(self, result: dict[str, Any], rows: int) -> dict[str, Any]:
        def flat(key: str, value: Tensor) -> Tensor:
            size = math.prod(value.shape[1:])
            if size != rows and (key == "td_error" or (key == "q" and size != 1)):
                hint = " Was a (B, 1) tensor combined with a (B,) one?" if size == rows**2 else ""
                raise ValueError(
                    f"{self.name}.update must return {key!r} with one number per row, shaped "
                    f"({rows},), but returned {tuple(value.shape[1:])}.{hint}"
                )
            return value if value.ndim == 2 else value.reshape(len(value), -1)

        return {key: each_tensor(partial(flat, key), value) for key, value in result.items()}


def _with_cures(method: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return method(*arguments)
    except Exception as error:
        for cure in (cure for phrase, cure in _CURES.items() if phrase in str(error)):
            error.add_note(cure)
        raise


def _parts(value: Any) -> list[Any]:
    """A team's value for each of its agents, or the only one."""
    return list(value.values()) if isinstance(value, dict) else [value]


def _kind(value: Any) -> str:
    return "None (is a `return` missing?)" if value is None else f"a {type(value).__name__}"


def _batch_norms(value: Any) -> Iterator[nn.Module]:
    if isinstance(value, nn.Module):
        yield from (m for m in value.modules() if isinstance(m, _NORMS))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _batch_norms(item)
