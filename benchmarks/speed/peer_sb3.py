"""Stable-Baselines3's side. It trains one seed at a time."""

import itertools
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.noise import NormalActionNoise

from benchmarks.speed import work

# The steps and tuned settings of RL Baselines3 Zoo 2.9.2 (hyperparams/dqn.yml and ddpg.yml).
ZOO_STEPS = {"DQN": 50_000, "DDPG": 20_000}
ZOO: dict[str, dict[str, Any]] = {
    "DQN": {
        "learning_rate": 2.3e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "learning_starts": 1_000,
        "gamma": 0.99,
        "target_update_interval": 10,
        "train_freq": 256,
        "gradient_steps": 128,
        "exploration_fraction": 0.16,
        "exploration_final_eps": 0.04,
        "policy_kwargs": {"net_arch": [256, 256]},
    },
    "DDPG": {
        "learning_rate": 1e-3,
        "buffer_size": 200_000,
        "learning_starts": 10_000,
        "gamma": 0.98,
        "train_freq": 1,
        "gradient_steps": 1,
        "action_noise": NormalActionNoise(np.zeros(1), np.full(1, 0.1)),
        "policy_kwargs": {"net_arch": [400, 300]},
    },
}
SAME_WORK: dict[str, Any] = {
    "learning_rate": work.LR,
    "batch_size": work.BATCH,
    "buffer_size": work.BUFFER,
    "learning_starts": work.WARMUP,
    "gamma": work.GAMMA,
    "tau": work.TAU,
    "train_freq": 1,
    "gradient_steps": 1,
    "policy_kwargs": {"net_arch": list(work.HIDDEN)},
}
OWN: dict[str, dict[str, Any]] = {
    "DQN": {
        "target_update_interval": 1,
        "exploration_initial_eps": work.EPSILON,
        "exploration_final_eps": work.EPSILON,
    },
    "DDPG": {"action_noise": NormalActionNoise(np.zeros(1), np.full(1, work.NOISE))},
}


def _model(agent: str, seed: int, settings: dict[str, Any]) -> Any:
    return getattr(sb3, agent)("MlpPolicy", work.ENVS[agent], seed=seed, device="cpu", **settings)


def throughput(agent: str, steps: int) -> Iterator[dict[str, Any]]:
    _model(agent, 0, SAME_WORK | OWN[agent]).learn(work.REHEARSAL)
    while True:
        start = work.clock()
        _model(agent, 0, SAME_WORK | OWN[agent]).learn(steps)
        yield {"rate": steps / (work.clock() - start), "version": sb3.__version__}


def ppo(steps: int, rollout: int, epochs: int, minibatches: int) -> Iterator[dict[str, Any]]:
    def learn(total: int) -> None:
        sb3.PPO(
            "MlpPolicy",
            make_vec_env(work.ENVS["DQN"], work.COPIES, seed=0),
            learning_rate=work.LR,
            n_steps=rollout,
            batch_size=rollout * work.COPIES // minibatches,
            n_epochs=epochs,
            gamma=work.GAMMA,
            gae_lambda=work.LAMBDA,
            clip_range=work.CLIP,
            policy_kwargs={"net_arch": list(work.HIDDEN), "activation_fn": torch.nn.ReLU},
            device="cpu",
        ).learn(total)

    learn(1)
    while True:
        start = work.clock()
        learn(steps)
        yield {"rate": steps / (work.clock() - start), "version": sb3.__version__}


class _Checks(BaseCallback):
    """The clock stands still during evaluations."""

    def __init__(self, agent: str, seed: int) -> None:
        super().__init__()
        self.agent, self.env = agent, Monitor(gymnasium.make(work.ENVS[agent]))
        self.env.reset(seed=10_000 + seed)
        self.checks: list[Any] = []
        self.start = work.clock()

    def _on_step(self) -> bool:
        if self.num_timesteps % work.CHECK_EVERY[self.agent] == 0:
            spent = work.clock() - self.start
            mean, _ = evaluate_policy(self.model, self.env, work.CHECK_EPISODES)
            self.checks.append((spent, self.num_timesteps, mean))
            self.start = work.clock() - spent
        return True


def solve(agent: str, most_steps: int | None) -> Iterator[dict[str, Any]]:
    """Each repeat is another seed."""
    _model(agent, 0, SAME_WORK | OWN[agent]).learn(work.REHEARSAL)
    for seed in itertools.count():
        watcher = _Checks(agent, seed)
        _model(agent, seed, ZOO[agent]).learn(most_steps or ZOO_STEPS[agent], callback=watcher)
        yield dict(zip(("seconds", "steps"), work.stays_solved(agent, watcher.checks)))
