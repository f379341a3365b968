"""A team's environment, with its own task replaced by "get to where you see this"."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from rlkit.envs.spaces import Observations
from rlkit.support.limits import COUNT, FUNCTION, POSITIVE

Seen = dict[str, Any]  # the inner environment's observations, by agent
Step = tuple[dict, dict, dict, dict, dict]


def same_observations(seen: Seen, goal: Seen) -> bool:
    """The default test of arrival: every agent sees exactly what its goal shows."""
    return all(_equal(seen[name], wanted) for name, wanted in goal.items())


def _equal(a: Any, b: Any) -> bool:
    if isinstance(b, dict):
        return all(_equal(a[key], b[key]) for key in b)
    if isinstance(b, tuple):
        return all(map(_equal, a, b))
    return a == b if isinstance(b, int) else np.array_equal(a, b)


class Recast(ParallelEnv):
    """New agents, with spaces of their own, in the world of `env`."""

    def __init__(self, env: ParallelEnv) -> None:
        if not isinstance(env, ParallelEnv):
            raise TypeError(
                f"{type(self).__name__} wraps one PettingZoo ParallelEnv, not {env!r}. To train "
                f"on it, pass lambda: {type(self).__name__}(MyEnv(), ...)."
            )
        self.env = env
        self.metadata = {**getattr(env, "metadata", {}), "name": type(self).__name__}
        self.rng, self.render_mode = np.random.default_rng(), getattr(env, "render_mode", None)

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def start_seed(self, seed: int | None) -> int:
        """A seed for the inner environment, so that its start can be had again."""
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        return int(self.rng.integers(2**31)) if seed is None else seed

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()


class GivenGoals(Recast):
    """Each agent NAME becomes `learner_NAME`, and sees its observation and its goal, flattened.

    `goal(rng)` gives an observation for each agent. A step costs `scale`. The episode terminates
    when `reached(observations, goal)` is true, and is truncated after `limit` steps.
    """

    def __init__(
        self,
        env: ParallelEnv,
        goal: Callable[[np.random.Generator], Seen],
        *,
        limit: int = 20,
        scale: float = 0.1,
        reached: Callable[[Seen, Seen], bool] = same_observations,
    ) -> None:
        super().__init__(env)
        self.draw = FUNCTION.clean("goal", goal)
        self.reached = FUNCTION.clean("reached", reached)
        self.max_cycles = COUNT.clean("limit", limit)
        self.scale = POSITIVE.clean("scale", scale)
        self.roles = {f"learner_{name}": name for name in env.possible_agents}
        self.flat = {n: Observations(env.observation_space(n), True) for n in env.possible_agents}
        self.possible_agents = list(self.roles)
        self.action_spaces = {role: env.action_space(name) for role, name in self.roles.items()}
        self.observation_spaces = {role: self.pair(name) for role, name in self.roles.items()}

    def pair(self, name: str, more: int = 0) -> spaces.Box:
        """Room for two of an agent's observations, and `more` numbers."""
        return spaces.Box(-np.inf, np.inf, (2 * self.flat[name].shape[0] + more,), np.float32)

    def encode(self, seen: Seen) -> dict[str, np.ndarray]:
        if missing := [name for name in self.flat if name not in seen]:
            raise ValueError(f"A goal or a step must give every agent an observation: {missing}?")
        return {name: flat.encode(seen[name]).copy() for name, flat in self.flat.items()}

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        """`options={"goal": ...}` takes the place of a drawn goal."""
        self.seen, _ = self.env.reset(seed=self.start_seed(seed))
        # A stream apart from the environment's, or the goal would follow from the start.
        self.goal = (options or {}).get("goal") or self.draw(self.rng.spawn(1)[0])
        self.wanted = self.encode(self.goal)
        self.agents, self.steps = list(self.possible_agents), 0
        return self._observe(), {role: {} for role in self.agents}

    def step(self, actions: dict) -> Step:
        moves = {name: actions[role] for role, name in self.roles.items()}
        self.seen, *_ = self.env.step(moves)
        self.steps += 1
        arrived = bool(self.reached(self.seen, self.goal))
        late = not arrived and (self.steps >= self.max_cycles or self.broken_up())
        self.agents = [] if arrived or late else self.agents
        outcome = [dict.fromkeys(self.roles, value) for value in (-self.scale, arrived, late)]
        return self._observe(), *outcome, {role: {} for role in self.roles}  # type: ignore[return-value]

    def broken_up(self) -> bool:
        """Whether the inner environment has ended the episode for any agent."""
        return len(self.env.agents) < len(self.roles)

    def _observe(self) -> dict[str, np.ndarray]:
        now = self.encode(self.seen)
        return {role: np.concatenate([now[n], self.wanted[n]]) for role, n in self.roles.items()}
