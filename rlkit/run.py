"""A run: the training loop, tied to its display, its plots and its files."""

import sys
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self
from weakref import WeakValueDictionary

import numpy as np

from rlkit.curves.events import EventWriter
from rlkit.diagnosis import Diagnosis, diagnose
from rlkit.display.follow import follow
from rlkit.display.frontend import in_kernel
from rlkit.envs.making import EnvSource
from rlkit.envs.task import Task
from rlkit.policy import Policy, PolicyHistory
from rlkit.storage import runs
from rlkit.storage.container import PathLike
from rlkit.support.state import restore
from rlkit.training.best import policy_states
from rlkit.training.curve import Curve
from rlkit.training.loop import Loop, Progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class Session:
    """What the runs of one process share. A lesson's first check replaces the two functions."""

    on_training: Callable[["Run"], None] = lambda run: None  # whenever a run starts or goes on
    latest: Callable[[Any], Any] = lambda value: value  # the answer that has replaced this value
    # By label, the runs that were stopped, until they or their successors train again.
    stopped: MutableMapping[str, "Run"] = field(default_factory=WeakValueDictionary)


class Run(Loop):
    """An agent, its environments and its history, for several seeds. Making one trains nothing."""

    session: ClassVar[Session] = Session()
    origin = ""  # in a lesson, which parts are the learner's and which are the reference
    stopped = False  # whether its latest training was cut short
    events: EventWriter | None = None  # what writes its curves for TensorBoard
    storable = True  # until `course.train` finds that it cannot keep this run

    @cached_property
    def snapshots(self) -> dict[int, Any]:
        """What `course.train` measured at its pauses, by step."""
        return {}

    @cached_property
    def inputs(self) -> dict[str, str | None]:
        """The files and the like that `course.train` has seen it read, each with a digest."""
        return {}

    @cached_property
    def past(self) -> PolicyHistory | None:
        """Earlier copies of the policies, for the chart to play. Only a notebook has a chart."""
        return PolicyHistory(self) if in_kernel() else None

    def _arguments(self) -> dict[str, Any]:
        """The keywords that make this run again."""
        own = {"steps": self.planned_steps, "seeds": self.seeds, "label": self.label}
        return {"agent": self.agent_class, "env": self.env, **own, **self.given}

    def _reset(self) -> None:
        """Back to step 0, as the same object. A saved state goes only into a run that is new."""
        self.close()
        Run.__init__(self, **self._arguments())
        for name in ("past", "snapshots"):
            vars(self).pop(name, None)

    @property
    def note(self) -> str:
        """What to say beside any result of this run."""
        stop = f"stopped at step {self.steps:,} of {self.planned_steps:,}" if self.stopped else ""
        return "; ".join(filter(None, [stop, self.origin]))

    @property
    def curves(self) -> list[Curve]:
        """One `Curve` per seed."""
        return [replace(curve, note=self.note, past=self.past) for curve in super().curves]

    def progress(self, steps: int | None = None) -> Iterator[Progress]:
        self.stopped = False
        self.session.on_training(self)
        reports = super().progress(steps)
        return self.events.following(reports) if self.events else reports

    def train(self, steps: int | None = None, progress: bool = True, beside: Any = ()) -> Self:
        """Go on for `steps` more, or else up to `planned_steps`. Ctrl-C stops, and loses nothing.

        An error raised on the way carries this run as `error.run`.
        """
        if steps is None and 0 < self.planned_steps <= self.steps and not self.stopped:
            done = f"This run has already taken its planned {self.planned_steps:,} steps."
            print(f"{done} To go on, say how far, as in run.train(5000).", file=sys.stderr)
        follow(self, self.progress(steps), show=progress, beside=beside)
        return self

    def policy(self, seed: int | None = None, best: bool = False) -> Policy:
        """A copy of one seed's greedy policy as it is now; the first seed's by default.

        `best=True` gives it as it was at its best evaluation. That result was partly luck, so the
        policy's `score` comes from fresh episodes.
        """
        if seed is not None and seed not in self.seeds:
            raise ValueError(f"This run has no seed {seed!r}. Its seeds are {self.seeds}.")
        position = 0 if seed is None else self.seeds.index(seed)
        if not best:
            return Policy.maker(self.agent)(policy_states(self.agent)[position])
        if str(position) not in self.best.weights:
            raise ValueError(
                "There is no best policy, as this seed has not been evaluated since the run was "
                f"made or loaded. With eval_every={self.settings.eval_every}, train on to an "
                "evaluation, or leave out best=True."
            )
        policy = Policy.maker(self.agent)(self.best.weights[str(position)])
        task = Task(self.make_env, self.task.masked) if self.task.policies_normalise else self.task
        policy.step = int(self.best.steps[position])
        policy.score = policy._played(task, self.evaluation.cap)
        return policy

    def diagnose(self) -> Diagnosis:
        """What looks wrong, each with its evidence and one thing to try. It plays some episodes."""
        return diagnose(self)

    def plot(self, metric: str = "return") -> "Figure":
        """A line per seed under their aggregate. `metric` may also be "greedy", "loss" or "q"."""
        from rlkit.curves.plots import plot_curves

        return plot_curves(self.curves, metric)

    def save(self, path: PathLike) -> Path:
        """Write everything that `rlkit.load` needs to go on exactly from here."""
        return runs.save(self, path)


def train(
    agent: type,
    env: EnvSource,
    steps: int | None = None,
    seeds: int | Sequence[int] = 8,
    *,
    label: str | None = None,
    progress: bool = True,
    beside: Any = (),
    tensorboard: PathLike | None = None,
    **settings: Any,
) -> Run:
    """Train `agent` on `env` for `steps` per seed, showing progress, and return the run.

    `env` is a Gymnasium id, or a function that makes an environment. `seeds` is a count or a list.
    Steps and settings that are left out come from the preset for that id. In a notebook, the runs
    or curves in `beside` share the live plot. `tensorboard` is a folder to write event files in.
    """
    run = Run(agent, env, steps, seeds, label, **settings)
    run.events = None if tensorboard is None else EventWriter(run, tensorboard)
    return run.train(progress=progress, beside=beside)


def seed_scores(run: Run, episodes: int) -> np.ndarray:
    """A mean greedy return for each seed: NaN if it failed, and for a team, its agents' mean."""
    returns = run.evaluate(episodes)
    if isinstance(returns, dict):
        returns = np.mean(list(returns.values()), axis=0)
    return returns.mean(axis=1)


def load(path: PathLike, **functions: Any) -> Run:
    """A saved run, ready to go on exactly as if it had never stopped.

    Files hold no code. Pass back by keyword whatever functions the run was given, such as `env=`,
    `network=` or `target=`. `device=` moves it to another device.
    """
    arguments, state = runs.read(path, functions)
    try:
        run = Run(**arguments)
    except TypeError as error:
        raise TypeError(
            f"{path} holds settings that do not fit the code that it was loaded with. Pass the "
            f"same class and functions as when it was trained. ({error})"
        ) from error
    try:
        return restore(run, state)
    except (LookupError, ValueError, AttributeError) as error:
        raise ValueError(
            f"{path} does not fit the environment and networks that it was loaded with: {error}. "
            "Pass the same ones as when it was trained."
        ) from error
