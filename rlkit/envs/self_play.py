"""Asymmetric self-play (Sukhbaatar et al. 2018), as an environment that MADDPG trains on."""

import copy
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from rlkit import rules
from rlkit.envs.goals import GivenGoals, Recast, Seen, Step, same_observations
from rlkit.support.limits import FUNCTION, Limits


class Round(NamedTuple):
    """One finished episode. `step` counts all of its environment's steps so far."""

    step: int
    goal: Seen
    teacher_steps: int
    learner_steps: int
    reached: bool


class SelfPlay(Recast):
    """Teachers play and stop. Learners then have to get from the same start to where they stopped.

    `env` is any parallel environment whose start is fixed by `reset(seed=)`; its rewards are
    ignored. Each agent NAME gives a `teacher_NAME` and a `learner_NAME`. The first teacher has one
    more action, to stop. Teachers get at most half of the `limit` moves, and learners the rest.
    """

    def __init__(
        self,
        env: ParallelEnv,
        *,
        limit: int = 20,
        scale: float = 0.1,
        reached: Callable[[Seen, Seen], bool] = same_observations,
        teacher_reward: Callable[[int, int, float], float] = rules.teacher_reward,
    ) -> None:
        super().__init__(env)
        self.limit = Limits(2, whole=True).clean("limit", limit)
        self.max_cycles = self.limit + 1  # saying "stop" takes a step, but is no move
        self.teacher_reward = FUNCTION.clean("teacher_reward", teacher_reward)
        self.learners = GivenGoals(env, lambda rng: self.seen, scale=scale, reached=reached)
        self.teachers = {f"teacher_{name}": name for name in env.possible_agents}
        self.possible_agents = [*self.teachers, *self.learners.possible_agents]
        views = {role: self.learners.pair(name, more=3) for role, name in self.teachers.items()}
        moves = {role: env.action_space(name) for role, name in self.teachers.items()}
        self.captain = self.possible_agents[0]
        moves[self.captain] = _with_stop(moves[self.captain])
        self.observation_spaces = views | self.learners.observation_spaces
        self.action_spaces = moves | self.learners.action_spaces
        self.rounds: deque[Round] = deque(maxlen=100_000)
        self.steps = 0

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        self.start = self.start_seed(seed)
        self.seen = copy.deepcopy(self.env.reset(seed=self.start)[0])
        self.first = self.current = self.learners.encode(self.seen)
        self.agents, self.teaching = list(self.teachers), True
        self.teacher_steps, self.learner_steps, self.paid = 0, 0, 0.0
        return self._teachers_view(), {role: {} for role in self.agents}

    def step(self, actions: dict) -> Step:
        self.steps += 1
        self.learner_steps += not self.teaching  # the teachers then wait, whatever they choose
        play = self._teach if self.teaching else self.learners.step
        views, rewards, terminated, truncated, infos = play(actions)
        arrived = any(terminated.values())
        over = arrived or any(truncated.values())
        wage = self._wage() if over or self.learner_steps else 0.0
        if over:
            steps = self.teacher_steps, self.learner_steps
            self.rounds.append(Round(self.steps, self.seen, *steps, arrived))
        self.agents = [] if over else [*self.teachers, *views]
        return (
            self._teachers_view() | views,
            dict.fromkeys(self.teachers, wage) | rewards,
            dict.fromkeys(self.teachers, over) | terminated,
            dict.fromkeys(self.teachers, False) | truncated,
            {role: {} for role in self.teachers} | infos,
        )

    def _teach(self, actions: dict) -> Step:
        """One step of the teachers' turn. The result is the learners', who are not there yet."""
        moves = {name: actions[role] for role, name in self.teachers.items()}
        captain = self.teachers[self.captain]
        stop, moves[captain] = _read_stop(self.env.action_space(captain), moves[captain])
        if not stop:
            self.seen = copy.deepcopy(self.env.step(moves)[0])  # it may reuse its arrays
            self.current = self.learners.encode(self.seen)
            self.teacher_steps += 1
        if stop or self.teacher_steps >= self.limit // 2 or self.learners.broken_up():
            return self._hand_over()
        return {}, {}, {}, {}, {}

    def _hand_over(self) -> Step:
        """Back to the start, where the learners join."""
        self.teaching = False
        self.learners.max_cycles = self.limit - self.teacher_steps
        views, infos = self.learners.reset(self.start)
        if not same_observations(self.learners.encode(self.learners.seen), self.first):
            raise ValueError(
                "The learners must start where the teachers did, but reset(seed=...) gave two "
                "different starts for one seed. Draw the start from a generator made from it."
            )
        already = bool(self.learners.reached(self.learners.seen, self.seen))
        outcome = [dict.fromkeys(views, value) for value in (0.0, already, False)]
        return views, *outcome, infos  # type: ignore[return-value]

    def _wage(self) -> float:
        """Pay the reward as it mounts up. Paid all at the end, discounting would shrink it most
        when the learners are slowest, which is just when it should be largest."""
        earned = self.teacher_reward(self.teacher_steps, self.learner_steps, self.learners.scale)
        before, self.paid = self.paid, float(earned)
        return self.paid - before

    def _teachers_view(self) -> dict[str, np.ndarray]:
        """First observation, current observation, and the clock on which the reward depends."""
        clock = [self.teaching, self.teacher_steps / self.limit, self.learner_steps / self.limit]
        return {
            role: np.concatenate([self.first[name], self.current[name], clock], dtype=np.float32)
            for role, name in self.teachers.items()
        }


def _with_stop(space: spaces.Space) -> spaces.Space:
    """One more choice, the last; or one more number, which means "stop" when it is above 0."""
    if isinstance(space, spaces.Discrete):
        return spaces.Discrete(int(space.n) + 1, start=int(space.start))
    if isinstance(space, spaces.Box):
        low, high = np.append(space.low, -1), np.append(space.high, 1)
        return spaces.Box(low.astype(space.dtype), high.astype(space.dtype), dtype=space.dtype.type)  # type: ignore[union-attr]
    raise ValueError(f"Self-play needs Discrete or Box actions, not {space}.")


def _read_stop(space: Any, action: Any) -> tuple[bool, Any]:
    if isinstance(space, spaces.Discrete):
        return action == space.start + space.n, action
    return action[-1] > 0, np.reshape(action[:-1], space.shape)


def rounds(run: Any) -> list[list[Round]]:
    """For each seed of a run, the rounds that it has trained on since it was made or loaded."""
    envs = [env.unwrapped for env in getattr(run.episodes.copies, "envs", [])]
    if not envs or not isinstance(envs[0], SelfPlay):
        raise ValueError("This run has no rounds. Train on lambda: SelfPlay(MyEnv()) to get some.")
    each, found = run.settings.envs, [list[Round]() for _ in run.seeds]
    for row, env in enumerate(envs):  # a seed's steps are counted over its copies, in turn
        seed, turn = divmod(row, each)
        found[seed] += [r._replace(step=(r.step - 1) * each + turn + 1) for r in env.rounds]
    return [sorted(own, key=lambda played: played.step) for own in found]
