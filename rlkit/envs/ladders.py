"""Ladders: a small world for a team, with no task of its own. Goals are set from outside."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlkit.envs.games import Players
from rlkit.support.limits import COUNT

_COLOURS = ((0, 114, 178), (230, 159, 0), (0, 158, 115))


class Ladders(Players):
    """Each climber starts at the foot of its own ladder, and goes down (0), stays (1) or up (2).

    A climber sees only the number of its rung, which networks get as a one-hot vector: what they
    learn about one rung says little about the next. There is no reward and no end.
    """

    metadata = {"name": "Ladders", "render_modes": ["rgb_array"], "render_fps": 3}  # noqa: RUF012

    def __init__(self, climbers: int = 2, rungs: int = 7) -> None:
        self.possible_agents = [f"climber_{i}" for i in range(COUNT.clean("climbers", climbers))]
        self.rungs, self.render_mode = COUNT.clean("rungs", rungs), None
        self.seen, self.moves = spaces.Discrete(self.rungs), spaces.Discrete(3)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        self.agents, self.rung = list(self.possible_agents), self._each(0)
        return dict(self.rung), self._each({})

    def step(self, actions: dict) -> tuple[dict, dict, dict, dict, dict]:
        for name, action in actions.items():
            self.rung[name] = min(max(self.rung[name] + int(action) - 1, 0), self.rungs - 1)
        rewards, never = self._each(0.0), self._each(False)
        return dict(self.rung), rewards, never, dict(never), self._each({})

    def random_goal(self, rng: np.random.Generator) -> dict[str, int]:
        """A rung for each climber. Every goal but the start is equally likely."""
        shape = (self.rungs,) * len(self.possible_agents)
        rungs = np.unravel_index(rng.integers(1, np.prod(shape)), shape)
        return dict(zip(self.possible_agents, map(int, rungs)))

    def render(self) -> np.ndarray:
        picture = np.full((6 * self.rungs + 4, 14 * len(self.rung) + 4, 3), 255, np.uint8)
        for i, rung in enumerate(self.rung.values()):
            ladder = picture[::-1, 14 * i + 4 : 14 * i + 14]  # row 0 is the ground
            ladder[:, ::9] = ladder[2 : 6 * self.rungs : 6] = 170
            ladder[6 * rung + 3 : 6 * rung + 7, 3:7] = _COLOURS[i % len(_COLOURS)]
        return picture
