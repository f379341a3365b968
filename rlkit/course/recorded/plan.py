"""What each lesson shows without training. A plan's name starts with its lesson's number."""

import operator
from itertools import accumulate

from rlkit import presets, rules, textbook
from rlkit.agents.ddpg import DDPG
from rlkit.agents.dqn import DQN
from rlkit.agents.maddpg import MADDPG
from rlkit.course.exercises.lesson_06.line_up import ALGORITHMS, CASES, plant
from rlkit.course.figures.calibration import values
from rlkit.course.figures.lesson_03.delay import measure
from rlkit.course.figures.lesson_08.teams import shares_in_common
from rlkit.course.recorded.recording import Changes, Plan
from rlkit.envs.making import SPEAKER_LISTENER
from rlkit.textbook.dueling import Dueling

CARTPOLE, PENDULUM = "CartPole-v1", "rlkit/DiscretePendulum-v0"
LOCK, RIVALS = "rlkit/Lock-v0", "rlkit/Adversary-v0"
FRESH = range(5000, 5064)  # seeds that no tuning and no lesson's own run uses
PLANS: dict[str, Plan] = {}


def find_plan(name: str) -> Plan:
    if name not in PLANS:
        raise ValueError(f"Nothing is recorded as {name!r}. Choose from {[*PLANS]}.")
    return PLANS[name]


# Lesson 1
# Tuned for CartPole's score alone, whatever that does to the values or on other tasks.
TRICKED: Changes = {"gamma": 0.995, "lr": 5e-3, "lr_floor": 0.02, "lr_steps": 50_000}
TRICKED |= {"sync_every": 20, "epsilon_end": 0.05, "batch_size": 64}
TRICKED |= {"weight_decay": 0.03, "observation_scale": (5.0, 1.0, 10.0, 1.0)}
DQN_TRICKS: dict[str, Changes] = {
    "Scaled inputs": {"observation_scale": None},
    "Long horizon": {"gamma": 0.99},
    "Weight decay": {"weight_decay": 0.0},
    "Falling learning rate": {"lr_floor": 1.0},
}
DQN_SLIDERS: Changes = {"lr": [1e-4], "gamma": [0.9], "buffer_size": [200], "sync_every": [1_000]}
NOISY: Changes = {"lr": 0.01, "lr_floor": 1.0, "gamma": 0.98}
NOISY |= {"hidden": 32, "epsilon_end": 0.01, "epsilon_steps": 1, "steps": 6_000}
START, UNFROZEN = {"eval_at_start": True}, {"sync_every": 1}

PLANS |= {
    "01": Plan("DQN", DQN, CARTPOLE, START, DQN_SLIDERS),
    "01/tricks": Plan("DQN", DQN, CARTPOLE, TRICKED, seeds=FRESH[:32], tricks=DQN_TRICKS),
    "01/whole": Plan("DQN", DQN, CARTPOLE, START),
    "01/no-target": Plan("No target network", DQN, CARTPOLE, START | UNFROZEN),
    "01/no-replay": Plan("No replay", DQN, CARTPOLE, START | {"replay": "none"}),
    "01/frozen": Plan("DQN", textbook.DQN, PENDULUM, NOISY | {"sync_every": 50}, seeds=FRESH),
    "01/unfrozen": Plan("No target network", textbook.DQN, PENDULUM, NOISY | UNFROZEN, seeds=FRESH),
    "01/gentle": Plan("Low lr", textbook.DQN, PENDULUM, NOISY | UNFROZEN | {"lr": 0.001}),
}


# Lesson 2
DOUBLE: Changes = {"target": rules.double_q_target}
POOL: Changes = {"seeds": FRESH, "measure": values}
POOL["base"] = NOISY | {"gamma": 0.95, "sync_every": 20}

PLANS |= {
    "02": Plan(
        "Double DQN",
        DQN,
        PENDULUM,
        DOUBLE,
        vary={"target": [rules.q_target], "sync_every": [1, 500], "lr": [1e-3]},
        metrics=("q", "greedy", "return", "loss"),
    ),
    "02/cartpole": Plan("Double DQN", DQN, CARTPOLE, START | DOUBLE),
    "02/single": Plan("DQN", textbook.DQN, PENDULUM, **POOL),
    "02/double": Plan("Double DQN", textbook.DoubleDQN, PENDULUM, **POOL),
}


# Lesson 3
PER = {"replay": "prioritized"}
ON_LOCK: Changes = {"lr": 2e-3, "lr_floor": 1.0, "gamma": 0.9}
ON_LOCK |= {"sync_every": 10, "epsilon_end": 1.0, "steps": 8_000, "beta_steps": 8_000}

PLANS |= {
    "03": Plan(
        "Double DQN + PER",
        DQN,
        LOCK,
        DOUBLE | PER,
        vary={"alpha": [0.0, 0.5], "beta": [0.0, 1.0], "priority_epsilon": [1.0]},
        metrics=("greedy", "q", "loss"),
    ),
    "03/uniform": Plan("Uniform", textbook.DoubleDQN, LOCK, ON_LOCK, seeds=FRESH, measure=measure),
    "03/per": Plan(
        "Prioritized", textbook.DoubleDQN, LOCK, ON_LOCK | PER, seeds=FRESH, measure=measure
    ),
    "03/cartpole-uniform": Plan("Uniform", DQN, CARTPOLE, START | DOUBLE),
    "03/cartpole": Plan("Prioritized", DQN, CARTPOLE, START | DOUBLE | PER),
}


# Lesson 4
ARM: Changes = {"steps": 1_000, "buffer_size": 1_000, "eval_every": 250}
ARM |= {"gamma": 0.5, "lr": 5e-3, "lr_updates": 800}
ARM_DQN = ARM | {"epsilon_steps": 500, "sync_every": 20}
AS_DDPG = {k: v for k, v in presets.PRESETS["DDPG", "Pendulum-v1"].items() if k != "noise_scale"}
AS_DDPG |= {"hidden": (64, 64), "batch_size": 64, "tau": 0.02, "sync_every": 1}
AS_DDPG |= {"target": rules.double_q_target, "epsilon": 0.1}

DDPG_SLIDERS: Changes = {"gamma": [0.5, 0.999], "tau": [0.001, 1.0], "noise_scale": [0.0, 1.0]}
PLANS |= {
    "04": Plan("DDPG", DDPG, "Pendulum-v1", vary=DDPG_SLIDERS),
    "04/dqn": Plan("Double DQN", DQN, PENDULUM, AS_DDPG),
    "04/arm": Plan("DDPG", textbook.DDPG, "rlkit/Reach-v0", ARM, seeds=FRESH),
    "04/arm_dqn": Plan("DQN", textbook.DoubleDQN, "rlkit/DiscreteReach-v0", ARM_DQN, seeds=FRESH),
}


# Lesson 5
RAW, ALONE = {"observation_centre": None, "observation_scale": None}, {"critic": "independent"}
TEAM_TRICKS: dict[str, Changes] = {
    "Scaled inputs": RAW,
    "Penalties": {"logit_penalty": 0.0, "weight_decay": 0.0},
    "Short horizon": {"gamma": 0.95},
    "Short-run settings": {"actor_lr": 0.01, "critic_lr": 0.01, "lr_floor": 1.0, "tau": 0.01}
    | {"loss": "mse", "buffer_size": 30_000},
}
GAMES: Changes = {"steps": 1_000, "buffer_size": 1_000, "learn_every": 2, "eval_every": 200}
# The lesson's independent learners, as settings of the built-in agent.
GAMES_ALONE = GAMES | ALONE | {"hidden": (32, 32), "gamma": 0.85, "tau": 0.1, "loss": "huber"}
GAMES_ALONE |= {"actor_lr": 4e-3, "critic_lr": 8e-3, "lr_floor": 0.02, "lr_steps": 12_000}
GAMES_ALONE |= {"logit_penalty": 3e-3, "weight_decay": 1e-4}

TEAM_SLIDERS: Changes = {"logit_penalty": [0.0], "gamma": [0.5]}
PLANS |= {
    "05": Plan("MADDPG", MADDPG, SPEAKER_LISTENER, {"steps": 20_000}, TEAM_SLIDERS, also=[RAW]),
    "05/tricks": Plan("MADDPG", MADDPG, SPEAKER_LISTENER, seeds=range(32), tricks=TEAM_TRICKS),
    "05/independent": Plan("Independent", MADDPG, SPEAKER_LISTENER, ALONE, seeds=range(32)),
    "05/cards": Plan("MADDPG", textbook.MADDPG, "rlkit/Cards-v0", GAMES, seeds=FRESH),
    "05/cards_alone": Plan("Independent", MADDPG, "rlkit/Cards-v0", GAMES_ALONE, seeds=FRESH),
}


# Lesson 6


def _case(label: str, algorithm: str, agent: type, seeds: range, wrapper: type | None) -> Plan:
    usual = ALGORITHMS[algorithm]
    settings = usual.settings | {"replay": usual.replay, "eval_every": 1_000, "preset": usual.env}
    # A recording's file is named after its class, and a faulty class has the healthy one's name.
    named = type(label.replace(" ", ""), (agent,), {})
    return Plan(label, named, usual.env, settings, seeds=seeds, wrapper=wrapper)


# The healthy agent has other seeds, so that a difference may be luck, as it may in real life.
PLANS |= {
    f"06/{name}": _case(f"Healthy {usual.agent.__name__}", name, usual.agent, range(4, 8), None)
    for name, usual in ALGORITHMS.items()
} | {
    f"06/{n}": _case(f"Case {n}", case[0], plant(*case).agent, range(4), plant(*case).wrapper)
    for n, case in CASES.items()
}


# Lesson 8
BRIEF: Changes = {"steps": 2_000, "hidden": (32, 32), "gamma": 0.85, "lr": 5e-3, "tau": 0.1}
BRIEF |= {"learn_every": 4, "buffer_size": 2_000, "eval_every": 0, "replay": "prioritized"}
SHORT: Changes = {"steps": 1_200, "buffer_size": 1_200, "eval_every": 200}
EARLY: Changes = {"steps": 3_000, "buffer_size": 3_000, "learn_every": 4, "eval_every": 250}

PLANS |= {
    "08/own": Plan("Own", MADDPG, RIVALS, BRIEF, measure=shares_in_common),
    "08/shared": Plan("Shared", MADDPG, RIVALS, BRIEF | {"priorities": "shared"}),
    "08/pendulum": Plan("Alone", DDPG, "Pendulum-v1", SHORT),
    "08/pair": Plan("Alone", MADDPG, SPEAKER_LISTENER, EARLY),
}


# Lesson 10
TASKS: dict[str, Changes] = {
    "Pendulum-v1": {"steps": 3_000},
    "rlkit/Reach-v0": {"steps": 1_000, "gamma": 0.9},
    "rlkit/ContinuousCartPole-v0": {"steps": 3_000},
}
PLANS |= {
    f"10/{name}/{task}": Plan(name, getattr(textbook, name), task, base, seeds=range(5000, 5010))
    for name in ("DDPG", "TD3", "SAC")
    for task, base in TASKS.items()
}


# Lesson 11
EAGER: Changes = {"steps": 10_240, "eval_every": 2_048, "lr": 0.02, "rollout": 64}
EAGER |= {"epochs": 30, "minibatches": 1}

PLANS |= {
    "11/clipped": Plan("PPO", textbook.PPO, CARTPOLE, EAGER, seeds=FRESH),
    "11/unclipped": Plan("No clip", textbook.PPO, CARTPOLE, EAGER | {"clip": 1e9}, seeds=FRESH),
    "11/ppo_cartpole": Plan("PPO", textbook.PPO, CARTPOLE, {"eval_every": 5_000}),
    "11/dqn": Plan("DQN", textbook.DQN, CARTPOLE),
    "11/ppo_pendulum": Plan("PPO", textbook.PPO, "Pendulum-v1", {"eval_every": 5_000}),
    "11/sac": Plan("SAC", textbook.SAC, "Pendulum-v1", {"steps": 5_000, "eval_every": 500}),
}


# Lesson 12


def dueling(observation_shape: tuple[int, ...], actions: int) -> Dueling:
    return Dueling(observation_shape[0], 128, actions)


LANDING: Changes = {"steps": 100_000, "envs": 4, "normalize": True, "observation_scale": None}
LANDING |= {"target": rules.q_target, "tau": 1.0, "sync_every": 50, "eval_every": 0}
LANDING |= {"lr_floor": 0.1, "lr_steps": 100_000, "epsilon_steps": 15_000, "beta_steps": 100_000}
IDEAS: dict[str, Changes] = {"DQN": {}, "Double": DOUBLE, "3 steps": {"n_step": 3}}
IDEAS |= {"Dueling": {"network": dueling}, "Priorities": PER}
PLANS |= {  # each keeps the ideas before it
    f"12/{name}": Plan(name, DQN, "LunarLander-v3", LANDING | ideas, seeds=FRESH[:32])
    for name, ideas in zip(IDEAS, accumulate(IDEAS.values(), operator.or_))
}
