"""Environments so small that the right Q-values can be worked out by hand.

They have at most two states, "A" and "B". A route, such as "AB", lists the states of one episode.
"""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from rlkit.envs.games import Players

STATES = "AB"


def observe(state: str) -> np.ndarray:
    """A state as agents see it: one-hot."""
    return np.eye(len(STATES), dtype=np.float32)[STATES.index(state)]


class Walk(gymnasium.Env):
    """Follows one of `routes`, drawn at random, whatever the agent does.

    Each step pays `pay(state, action, step)`. At the route's end the episode terminates, or else
    is truncated, and shows its last state again. `actions` is a count, or None for −1 to 1.
    """

    def __init__(
        self,
        routes: Sequence[str],
        pay: Callable[[str, Any, int], float],
        actions: int | None = 2,
        terminates: bool = True,
    ) -> None:
        self.routes, self.pay, self.terminates = routes, pay, terminates
        self.observation_space = Box(0.0, 1.0, (len(STATES),))
        self.action_space = Discrete(actions) if actions else Box(-1.0, 1.0, (1,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.route, self.age = self.routes[int(self.np_random.integers(len(self.routes)))], 0
        return observe(self.route[0]), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        reward = float(self.pay(self.route[self.age], np.asarray(action).item(), self.age))
        self.age += 1
        over = self.age == len(self.route)
        seen = observe(self.route[self.age - over])
        return seen, reward, over and self.terminates, over and not self.terminates, {}


class WalkTogether(Players):
    """Two agents follow one route, choosing 0 or 1. The first leaves after one step.

    Each step pays them the pair `pay(state, first's action, second's action)`.
    """

    def __init__(self, route: str, pay: Callable[[str, Any, Any], tuple[float, float]]) -> None:
        self.route, self.pay = route, pay
        self.metadata = {"name": "WalkTogether"}
        self.possible_agents = ["first", "second"]
        self.seen, self.moves = Box(0.0, 1.0, (len(STATES),)), Discrete(2)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        self.agents, self.age = list(self.possible_agents), 0
        return self._each(observe(self.route[0])), self._each({})

    def step(self, actions: dict) -> tuple[dict, dict, dict, dict, dict]:
        paid = self.pay(self.route[self.age], actions.get("first"), actions["second"])
        self.age += 1
        over = self.age == len(self.route)
        rewards = {name: paid[self.possible_agents.index(name)] for name in self.agents}
        terminated = {name: over or name == "first" for name in self.agents}
        seen = dict.fromkeys(rewards, observe(self.route[self.age - over]))
        self.agents = [name for name in self.agents if not terminated[name]]
        return seen, rewards, terminated, dict.fromkeys(seen, False), {name: {} for name in seen}
