"""The textbook agents with no setting but the steps, beside Stable-Baselines3's defaults.

python -m benchmarks.suite [rlkit] [sb3] [ppo] adds scores to a file, and prints their aggregate.
"""

import argparse
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch

import rlkit
from benchmarks.suite_tasks import HELD_OUT, TASKS, TUNING, Task
from rlkit import textbook
from rlkit.curves.tasks import across_tasks
from rlkit.presets import ON_POLICY_STEPS

EPISODES = 20


def ours(task: Task, seeds: Sequence[int], agent: type | None = None) -> list[float]:
    agent = agent or getattr(textbook, task.agent)
    run = rlkit.train(agent, task.env, task.steps, seeds, progress=False, eval_every=0)
    returns = run.evaluate(EPISODES)
    team = [*returns.values()] if isinstance(returns, dict) else [returns]
    return np.mean(team, axis=(0, 2)).tolist()


def ppo(task: Task, seeds: Sequence[int]) -> list[float]:
    """It has its own default steps, which are more than the others get."""
    return ours(task._replace(steps=ON_POLICY_STEPS), seeds, textbook.PPO)


def sb3(task: Task, seeds: Sequence[int]) -> list[float]:
    import stable_baselines3
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    make = partial(gym.make, task.env) if isinstance(task.env, str) else task.env
    numbers = isinstance(make().observation_space, gym.spaces.Box)  # one-hot ones stay as they are
    scores = []
    for seed in seeds:
        copies = make_vec_env(make, seed=seed, wrapper_class=gym.wrappers.FlattenObservation)
        env = VecNormalize(copies, norm_obs=numbers)
        model = getattr(stable_baselines3, task.agent)("MlpPolicy", env, seed=seed)
        model.learn(task.steps)
        env.training = False
        scores.append(float(evaluate_policy(model, env, EPISODES)[0]))  # in the task's own units
    return scores


def main() -> None:
    learners = {"rlkit": ours, "sb3": sb3, "ppo": ppo}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("who", nargs="*", help=", ".join(learners))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(700, 705))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--file", type=Path, default=Path(__file__).with_suffix(".json"))
    args = parser.parse_args()
    scores = json.loads(args.file.read_text("utf-8")) if args.file.exists() else {}
    for name in args.tasks:
        for who in args.who:
            if who == "rlkit" or TASKS[name].agent != "MADDPG":  # the others have no teams
                found = np.round(learners[who](TASKS[name], args.seeds), 3).tolist()
                print(f"{name}, {who}: {found}", flush=True)
                scores.setdefault(who, {})[name] = found
                args.file.write_text(json.dumps(scores, indent=1) + "\n", "utf-8")
    for title, half in {"Used in tuning": TUNING, "Held out": HELD_OUT}.items():
        part = {who: {n: own[n] for n in half if n in own} for who, own in scores.items()}
        if part := {who: own for who, own in part.items() if own}:
            print(title, across_tasks(part, {n: task.range for n, task in half.items()}), sep="\n")


if __name__ == "__main__":
    main()
