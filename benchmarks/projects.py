"""The three starting points of the project in docs/teaching.md, with their scores and costs.

python -m benchmarks.projects [own] [minatar] [team]; the second needs `pip install minatar`.
"""

import sys
import time
from typing import Any

import gymnasium as gym
import numpy as np
from mpe2 import simple_spread_v4

import rlkit
from rlkit import textbook
from rlkit.run import seed_scores

SEEDS = range(900, 904)


class Battery(gym.Env):
    """A week of hourly prices in euros. Buy, hold or sell 1 MWh; a tenth is lost in the selling."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,), np.float32)
    action_space = gym.spaces.Discrete(3)

    def look(self) -> np.ndarray:
        angle = 2 * np.pi * self.hour / 24
        self.price = 100 + 40 * np.sin(angle) + self.np_random.normal(0, 15)
        return np.array([self.price, self.stored, np.sin(angle), np.cos(angle)], np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.hour = self.stored = 0
        return self.look(), {}

    def step(self, action: Any) -> Any:
        change = min(max(self.stored + int(action) - 1, 0), 4) - self.stored
        profit = -change * self.price * (0.9 if change < 0 else 1)
        self.stored, self.hour = self.stored + change, self.hour + 1
        return self.look(), profit, False, self.hour == 168, {}


def breakout() -> gym.Env:
    """Ten by ten pixels in four channels. The game has no time limit of its own."""
    from minatar.gym import BaseEnv

    return gym.wrappers.TimeLimit(BaseEnv("breakout", use_minimal_action_set=True), 1_000)


PROJECTS: dict[str, tuple[type, Any, dict[str, Any]]] = {
    "own": (textbook.DQN, Battery, {"steps": 20_000, "envs": 4, "learn_every": 4}),
    "minatar": (textbook.PPO, breakout, {"steps": 100_000}),
    "team": (rlkit.MADDPG, simple_spread_v4.parallel_env, {"steps": 20_000, "learn_every": 10}),
}


def main(names: list[str]) -> None:
    for name in names or PROJECTS:
        agent, env, settings = PROJECTS[name]
        run = rlkit.Run(agent, env, seeds=SEEDS, eval_every=0, **settings)
        untrained, start = seed_scores(run, 20).mean(), time.process_time()
        run.train(progress=False)
        seconds, scores = time.process_time() - start, seed_scores(run, 20)
        print(f"{name}: {seconds:.0f} CPU s; untrained {untrained:.4g}; trained {scores.round(2)}")


if __name__ == "__main__":
    main(sys.argv[1:])
