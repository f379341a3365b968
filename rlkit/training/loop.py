"""The one training loop."""

import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from rlkit import presets
from rlkit.agents.exploration import bounded
from rlkit.agents.plain import PlainAgent, trainable
from rlkit.buffers.memory import Transition
from rlkit.envs import wrappers
from rlkit.envs.making import EnvSource, make_env
from rlkit.envs.task import Task
from rlkit.stacked.plugins import is_builtin
from rlkit.stacked.randomness import seed_list
from rlkit.support import process
from rlkit.support.limits import Limits
from rlkit.training.best import Best
from rlkit.training.curve import Curve
from rlkit.training.episodes import Episodes
from rlkit.training.evaluation import Evaluation
from rlkit.training.history import History, Tracking

_SLICE = 0.02  # seconds of work between two reports of progress
_LOG_EVERY = 100  # steps between records of loss, Q and exploration
_STEPS = Limits(0, whole=True)
_EPISODES = Limits(1, 100_000, whole=True)


class Progress(NamedTuple):
    """Where training stands. The arrays hold each seed's latest value, and NaN before its first."""

    step: int
    stop: int
    returns: np.ndarray
    greedy: np.ndarray
    loss: np.ndarray
    q: np.ndarray
    epsilon: float | None  # None for an agent that explores with noise


class Loop:
    """Act, store, learn and evaluate, for every seed at once. It shows and writes nothing."""

    saved = ("agent", "history", "evaluated_at", "episodes", "tracking", "best")
    past: Any = None  # what keeps copies of the policies along the way, if anything does

    def __init__(
        self,
        agent: type,
        env: EnvSource,
        steps: int | None = None,
        seeds: int | Sequence[int] = 8,
        label: str | None = None,
        **settings: Any,
    ) -> None:
        preset_steps, chosen = presets.resolve(agent, env, settings)
        self.planned_steps: int = preset_steps if steps is None else _STEPS.clean("steps", steps)
        self.agent_class, self.env, self.seeds = agent, env, seed_list(seeds)
        self.task = Task(env, chosen.get("action_mask"), infos=bool(chosen.get("track")))
        if self.task.masked:
            chosen["action_mask"] = True
        self.given = settings  # the keywords, without the preset
        both = self.task.observation_space, self.task.action_space
        self.agent: Any = trainable(agent).from_spaces(both, self.seeds, chosen)
        self.settings, self.agent_names = self.agent.settings, self.agent.names
        first = self.settings.steps_before_updates
        if self.settings.on_policy and 0 < self.planned_steps < first:
            cure = "Give it more steps, or a shorter rollout."
            warnings.warn(f"The first update comes at step {first:,}. {cure}", stacklevel=2)
        self.agent.normalizer.watching = self.settings.normalize is None
        self.label = presets.label(agent, env, self.settings) if label is None else str(label)
        encoders = self.agent.observations, self.agent.actions
        self.task.warn_of_wrappers(*encoders)
        envs, agents = self.settings.envs, len(self.agent_names or ()) or None
        copies = self.task.copies(rows := len(self.seeds) * envs, *encoders)
        with ExitStack() as on_failure:
            on_failure.callback(copies.close)
            self.episodes = Episodes(copies, self.seeds, envs, agents)
            self.evaluation = Evaluation(self.agent, self.task, copies)
            on_failure.pop_all()
        if self.task.policies_normalise:
            self.agent.wrapper_units = lambda i: wrappers.mean_and_spread(copies.envs[i * envs])
        track = self.settings.track
        self.tracking = Tracking(track, rows, self.agent_names) if track else None
        self.history, self.best = History(self.seeds, self.agent_names), Best(len(self.seeds))
        self.evaluated_at = -1 if self.settings.eval_at_start else 0

    def __repr__(self) -> str:
        failed = f", {len(self.failed)} failed" if self.failed else ""
        size = f"{len(self.seeds)} seeds{failed}, {self.steps:,} steps"
        return f"<Run {self.label!r} on {self.task.name}: {size}>"

    @property
    def steps(self) -> int:
        """Environment steps taken so far, per seed."""
        return self.agent.steps

    @property
    def failed(self) -> dict[int, str]:
        """The seeds that diverged and were frozen, each with the reason."""
        at, health = self.history.failed_at, self.agent.health
        return {self.seeds[i]: f"{health.cause(i)} at step {at[i]:,}" for i in health.frozen}

    @property
    def curves(self) -> list[Curve]:
        """One `Curve` per seed."""
        about = {"agent": self.agent_class.__name__, "env": self.task.name}
        return self.history.curves(self.label, about | self.settings.described(), self.failed)

    def progress(self, steps: int | None = None) -> Iterator[Progress]:
        """Train for `steps` more, or else up to `planned_steps`, reporting every few moments.

        It pauses only between whole steps, so the run can then be read, saved or left.
        """
        stop = self.planned_steps if steps is None else self.steps + _STEPS.clean("steps", steps)
        self.planned_steps = max(self.planned_steps, stop)
        return self._in_slices(self._work(stop), stop)

    def _work(self, stop: int) -> Iterator[Any]:
        with closing(self.evaluation):
            while True:
                if self.past:
                    self.past.keep_if_due(self.agent)
                yield from self._evaluate_if_due()
                if self.steps >= stop or len(self.agent.health.frozen) == len(self.seeds):
                    return
                self._drop_last_evaluation()
                self._step()
                yield None

    def _step(self) -> None:
        agent, episodes, pending = self.agent, self.episodes, self.episodes.pending
        if episodes.closed:
            episodes.reopen()
        if not pending.left:
            self._play()
        agent.remember(transition := pending.take())

        for row in pending.ended.tolist():
            i, copy = divmod(row, episodes.envs)
            if copy == (transition.copy or 0):
                tracked = self.tracking.means(row) if self.tracking else {}
                for name, values in ({"return": episodes.earned[row].tolist()} | tracked).items():
                    self.history.add(name, i, agent.steps, values)
        if not pending.left:
            if len(pending.ended):
                self._start_episodes(pending.ended)
            episodes.broken = False

        if agent.ready:
            agent.learn()
        self._record()

    def _play(self) -> None:
        """Act once in every copy of the environment."""
        agent, episodes = self.agent, self.episodes
        if episodes.broken:
            self._start_episodes(np.arange(len(episodes.observation)))
        observation, allowed = episodes.observation, episodes.copies.allowed
        action = played = agent.choose(observation)
        if self.settings.on_policy and action.dtype.kind == "f":
            played = bounded(action)
        if allowed is not None:
            now, chosen, legal = map(agent.by_seed, (observation, action, allowed))
            played = agent.legal(now, chosen, legal, agent.steps).reshape(action.shape)
        episodes.broken = True  # until the step is recorded whole
        next_observation, reward, terminated, over, present = episodes.step(played, agent.steps + 1)
        rows = Transition(observation, action, reward, next_observation, terminated, present)
        if self.settings.on_policy:
            rows = rows._replace(truncated=over & ~terminated)
        if agent.masks_targets:
            rows = rows._replace(action=played, next_allowed=np.array(allowed))
        if self.tracking:
            self.tracking.add(episodes.copies.infos)
        episodes.pending.put(rows, over.nonzero()[0])

    def _start_episodes(self, rows: np.ndarray) -> None:
        self.episodes.start_next(rows, self.steps)
        self.agent.end_episodes(rows)
        if self.tracking:
            self.tracking.clear(rows)

    def _record(self) -> None:
        agent, history = self.agent, self.history
        for i in agent.health.frozen:
            history.failed_at[i] = history.failed_at[i] or agent.steps
        if agent.steps % _LOG_EVERY == 0:
            latest = {name: [x] * len(self.seeds) for name, x in agent.exploration().items()}
            if agent.updates:
                latest |= {name: values.tolist() for name, values in agent.metrics().items()}
            for metric, by_seed in latest.items():
                for i, values in enumerate(by_seed):
                    history.add(metric, i, agent.steps, values)

    def _evaluate_if_due(self) -> Iterator[Any]:
        every, step = self.settings.eval_every, self.steps
        if every and self.evaluated_at < step and (step % every == 0 or step == self.planned_steps):
            returns = self.evaluation.blank(self.settings.eval_episodes)
            yield from self.evaluation.play(returns, "periodic")
            if self.evaluated_at < step == self.steps:  # unless another caller went on meanwhile
                self.evaluated_at = step
                for i, means in enumerate(returns.mean(axis=1).tolist()):
                    self.history.add("greedy", i, step, means)
                if step % every == 0:
                    self.best.offer(returns.mean(axis=(1, 2)), self.agent)

    def _drop_last_evaluation(self) -> None:
        """A run that goes on loses the extra evaluation at its end, as if it had never stopped."""
        if self.evaluated_at > 0 and (extra := self.evaluated_at % self.settings.eval_every):
            self.history.drop("greedy", self.evaluated_at)
            self.evaluated_at -= extra

    def _in_slices(self, work: Iterator[Any], stop: int) -> Iterator[Progress]:
        # A real environment, or a function that was passed in, may draw from the global generators.
        functions = filter(callable, vars(self.settings).values())
        alone = self.task.batched and all(map(is_builtin, functions))
        plain, finished = isinstance(self.agent, PlainAgent), False
        borrow: Any = self.agent.learners.sole_use_of_generators if plain and alone else nullcontext
        while not finished:
            deadline = time.perf_counter() + _SLICE
            with process.cpu_settings(self.settings.threads), torch.enable_grad(), borrow():
                finished = all(time.perf_counter() < deadline for _ in work)
            latest = map(self.history.latest, ("return", "greedy", "loss", "q"))
            yield Progress(self.steps, stop, *latest, self.agent.exploration().get("epsilon"))  # type: ignore[call-arg, arg-type]

    def evaluate(self, episodes: int = 20) -> Any:
        """Greedy returns on episodes that training never saw, shaped (seeds, episodes).

        A failed seed's are NaN. With several agents, a dict of such arrays by name.
        """
        with process.cpu_settings(self.settings.threads):
            return self.evaluation.returns(_EPISODES.clean("episodes", episodes), "final")

    def make_env(self, render: bool = False) -> Any:
        """A fresh, plain copy of the environment, with the observations that policies take."""
        return wrappers.without_normalising(make_env(self.env, render))

    def close(self) -> None:
        """Close every copy of the environment. Training or evaluating again opens new ones."""
        self.evaluation.close()
        self.episodes.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.close()
