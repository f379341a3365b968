"""rlkit's side of each comparison."""

import itertools
import time
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any
from unittest.mock import DEFAULT, patch

import numpy as np
import torch

import rlkit
from benchmarks.speed import everyday, samples, work
from rlkit import textbook
from rlkit.envs.making import SPEAKER_LISTENER
from rlkit.stacked.modules import Modules

Repeats = Iterator[dict[str, Any]]

SAME_WORK: dict[str, Any] = {
    "hidden": work.HIDDEN,
    "batch_size": work.BATCH,
    "buffer_size": work.BUFFER,
    "warmup": work.WARMUP,
    "lr": work.LR,
    "lr_floor": 1.0,
    "gamma": work.GAMMA,
    "tau": work.TAU,
    "sync_every": 1,
    "learn_every": 1,
    "observation_centre": None,
    "observation_scale": None,
    "loss": "mse",
    "clip_norm": None,
    "weight_decay": 0.0,
    "eval_every": 0,
}
EXPLORING = {"DQN": {"epsilon": work.EPSILON}, "DDPG": {"noise_scale": work.NOISE}}


def own_target(reward: Any, terminated: Any, gamma: float, next_q_target: Any) -> Any:
    """Lesson 1's exercise, as a learner would write it."""
    return reward + gamma * torch.where(terminated, 0.0, next_q_target.max(dim=1).values)


OPTIONS: dict[str, dict[str, Any]] = {
    "uniform": {},
    "prioritized": {"replay": "prioritized"},
    "own target": {"target": own_target},
    "perceptron": {"network": samples.perceptron},
    "dueling": {"network": samples.Dueling},
}
PLAIN = {
    "textbook DQN": textbook.DQN,
    "textbook DDPG": textbook.DDPG,
    "dueling DQN": samples.DuelingDQN,
    "dice DQN": everyday.DiceDQN,
    "masked DQN": everyday.MaskedDQN,
    "branching DQN": everyday.BranchingDQN,
    "drift DDPG": everyday.DriftDDPG,
}
_FOR_PLAIN = (
    "batch_size",
    "buffer_size",
    "warmup",
    "learn_every",
    "observation_scale",
    "eval_every",
)


def same_work(agent: str) -> tuple[type, str, dict[str, Any]]:
    """The class, its environment and its settings. A plain agent keeps its own defaults."""
    env = work.ENVS[agent.split()[-1]]
    if agent in PLAIN:
        return PLAIN[agent], env, {name: SAME_WORK[name] for name in _FOR_PLAIN}
    return getattr(rlkit, agent), env, SAME_WORK | EXPLORING[agent]


def _rates(agent: Any, env: Any, steps: int, groups: list[Any], **settings: Any) -> Repeats:
    """Total steps a second over whole calls of `rlkit.train`, one for each group of seeds."""
    train = partial(rlkit.train, agent, env, progress=False, **settings)
    train(max(work.REHEARSAL, 2 * work.COPIES * settings.get("rollout", 0)), groups[0])
    while True:
        start = work.clock()
        runs = [train(steps, seeds) for seeds in groups]
        seconds = work.clock() - start
        if any(run.failed or run.steps != steps for run in runs):
            raise RuntimeError("A run diverged or was stopped, so it did not do the same work.")
        total = steps * sum(len(run.seeds) for run in runs)
        del runs
        yield {"rate": total / seconds}


def throughput(
    agent: str, seeds: int, steps: int, option: str = "uniform", buffer: int = work.BUFFER
) -> Repeats:
    kind, env, settings = same_work(agent)
    yield from _rates(
        kind, env, steps, [seeds], **settings | OPTIONS[option] | {"buffer_size": buffer}
    )


def ppo(steps: int, rollout: int, epochs: int, minibatches: int) -> Repeats:
    shape = {"rollout": rollout, "epochs": epochs, "minibatches": minibatches, "envs": work.COPIES}
    shape |= {"normalize": False, "eval_every": 0}
    same = {"lr": work.LR, "lr_floor": 1.0, "gamma": work.GAMMA, "lam": work.LAMBDA}
    yield from _rates(textbook.PPO, work.ENVS["DQN"], steps, [8], clip=work.CLIP, **shape, **same)


def catch(steps: int, stacked: bool) -> Repeats:
    """The preset, with its convolutional network. Without a trial, a network is never stacked."""
    settings = {"warmup": work.WARMUP, "eval_every": 0}
    repeats = _rates(rlkit.DQN, "rlkit/Catch-v0", steps, [8], **settings)
    while True:
        with nullcontext() if stacked else patch.multiple(Modules, _trial=DEFAULT, _stack=DEFAULT):
            figures = next(repeats)
        yield figures


def team(steps: int, stacked: bool) -> Repeats:
    groups = [8] if stacked else [[seed] for seed in range(8)]
    yield from _rates(rlkit.MADDPG, SPEAKER_LISTENER, steps, groups, **SAME_WORK)


def team_of(agents: int, steps: int) -> Repeats:
    from benchmarks.speed.idle_team import IdleTeam

    yield from _rates(rlkit.MADDPG, partial(IdleTeam, agents), steps, [8], **SAME_WORK)


def solve(agent: str, seeds: int, most_steps: int | None) -> Repeats:
    """From when each seed of the preset stays solved. Each repeat has seeds of its own."""
    kind, env = getattr(rlkit, agent), work.ENVS[agent]
    rlkit.train(kind, env, work.REHEARSAL, seeds, progress=False, warmup=work.WARMUP)
    for first in itertools.count(1_000, seeds):
        start = work.clock()
        run = rlkit.Run(kind, env, most_steps, range(first, first + seeds), eval_every=0)
        spent, checks = work.clock() - start, []
        for done in range(0, run.planned_steps, work.CHECK_EVERY[agent]):
            start = work.clock()
            for _ in run.progress(min(work.CHECK_EVERY[agent], run.planned_steps - done)):
                pass
            spent += work.clock() - start
            means = run.evaluate(work.CHECK_EPISODES).mean(axis=1)
            checks.append([(spent, run.steps, mean) for mean in means])
        solved = [work.stays_solved(agent, list(own)) for own in zip(*checks)]
        yield dict(zip(("seconds", "steps"), np.median(solved, axis=0).tolist()))


def sweep(cells: int, steps: int | None, workers: int) -> Repeats:
    """The CartPole preset at several learning rates. No workers means a plain loop."""
    rates = np.geomspace(1e-3, 3e-3, cells).tolist()
    rlkit.train(rlkit.DQN, "CartPole-v1", work.REHEARSAL, progress=False, warmup=work.WARMUP)
    while True:
        start = time.perf_counter()
        if workers:
            options = {"folder": None, "workers": workers, "progress": False}
            result = rlkit.sweep(rlkit.DQN, "CartPole-v1", {"lr": rates}, steps, **options)
            scores = list(result.scores.values())
        else:
            train = partial(rlkit.train, rlkit.DQN, "CartPole-v1", steps, progress=False)
            scores = [train(lr=lr).evaluate().mean(axis=1) for lr in rates]
        seconds = time.perf_counter() - start
        yield {"seconds": seconds, "scores": [each.tolist() for each in scores]}
