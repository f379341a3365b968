"""The work that every side does. It needs no package, so a peer's own Python can read it."""

import math
import sys
import time

# CPU time, which other programs disturb less. Windows counts that too coarsely.
clock = time.perf_counter if sys.platform == "win32" else time.process_time

ENVS = {"DQN": "CartPole-v1", "DDPG": "Pendulum-v1"}
# (observation, action) sizes, for the matrix products alone.
SIZES = {"DQN": (4, 2), "DDPG": (3, 1)}

# ReLU layers and Adam. After the warm-up, every step has an update and a soft sync.
HIDDEN, BATCH, WARMUP = (64, 64), 64, 64
BUFFER = 2_000  # no more than a run needs, in fairness to Rejax, whose steps slow as it grows
LR, GAMMA, TAU = 1e-3, 0.99, 0.01
EPSILON, NOISE = 0.1, 0.1
REHEARSAL = WARMUP + 20  # steps of an untimed first run, which loads and warms everything

# PPO has separate ReLU networks for actor and critic, and 8 copies of CartPole. Each shape of its
# work is a rollout, epochs and minibatches: as much a step as the textbook's, or SB3's, defaults.
COPIES, LAMBDA, CLIP = 8, 0.95, 0.2
PPO_SHAPES = {"8 epochs of 256 rows": (64, 8, 2), "10 epochs of 64 rows": (64, 10, 8)}

# A check passes if the mean of some greedy episodes reaches this.
SOLVED = {"DQN": 475.0, "DDPG": -200.0}
CHECK_EVERY, CHECK_EPISODES = {"DQN": 2_500, "DDPG": 1_000}, 10


def stays_solved(agent: str, checks: list[tuple[float, int, float]]) -> tuple[float, float]:
    """From (seconds, steps, mean return) at each check: when those that all pass began."""
    found = math.inf, math.inf
    for seconds, steps, mean in reversed(checks):
        if not mean >= SOLVED[agent]:
            break
        found = seconds, steps
    return found
