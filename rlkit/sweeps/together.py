"""Several runs side by side: the caller's process trains, and lends runs to workers.

A worker needs seconds to start. So training begins here at once, and workers start only when
enough is left to do. A run that fails in a worker is trained here, where its error can be debugged.
"""

import math
import sys
import time
import warnings
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from rlkit.display.follow import follow
from rlkit.display.pace import totals
from rlkit.display.stopping import CellStop
from rlkit.envs.making import EnvSource
from rlkit.run import Run
from rlkit.support import machine
from rlkit.support.limits import COUNT
from rlkit.support.pool import ProcessPool, WorkerLost, kept_count
from rlkit.support.state import size_of, snapshot
from rlkit.sweeps import lending
from rlkit.sweeps.lending import Variant, WorkerUpdate
from rlkit.sweeps.workers import room_for_workers
from rlkit.training.history import History
from rlkit.training.loop import Progress

Differences = Mapping[str, Mapping[str, Any]]

STARTING_SECONDS = 4.0  # what it costs to start a worker
LENDING_SECONDS = 1.0  # and to move a run there and back


def train_together(
    agent: type,
    env: EnvSource,
    variants: Differences,
    steps: int | None = None,
    seeds: int | Sequence[int] = 8,
    *,
    workers: int | None = None,
    progress: bool = True,
    beside: Any = (),
    **settings: Any,
) -> list[Run]:
    """The runs that `rlkit.train` would give in turn, trained side by side on one live plot.

    `variants` gives each run's label and what differs in it, as in {"Slow": {"lr": 0.0001},
    "Double": {"agent": DoubleDQN}}. `workers` limits the processes that train, this one included.
    By default they are as many as cores and memory allow, if the runs are long enough to gain.
    """
    shared = dict(agent=agent, env=env, steps=steps, seeds=seeds, **settings)
    made = make_variants(lambda **given: Variant(Run(**given)), variants, shared)
    return Scheduler(made, workers).train(progress, beside)


def make_variants(
    make: Callable[..., Variant], variants: Differences, shared: dict[str, Any]
) -> list[Variant]:
    """Every run is made before any trains, so that a mistake in the last one costs no wait."""
    example = '{"Slow": {"lr": 0.0001}, "Usual": {}}'
    if not isinstance(variants, Mapping) or not variants:
        raise TypeError(f"variants must be a dict of runs, as in {example}, not {variants!r:.80}.")
    for label, own in variants.items():
        if not isinstance(own, Mapping):
            raise TypeError(f"{label!r} needs a dict of what differs in it, as in {example}.")
        if "label" in own or "label" in shared:
            raise TypeError(f"Leave out label=. The keys are the labels, as in {example}.")
    CellStop.refuse_more()
    made = []
    with ExitStack() as on_failure:
        for label, own in variants.items():
            try:
                made.append(make(**{**shared, **own}, label=label))
            except Exception as error:
                error.add_note(f"This is about the variant {label!r}.")
                raise
            on_failure.callback(made[-1].run.close)
        on_failure.pop_all()
    return made


class Scheduler:
    """Decides which run trains in this process, when workers start, and which runs they get."""

    def __init__(self, variants: list[Variant], workers: int | None) -> None:
        self.variants, self.runs = variants, [variant.run for variant in variants]
        self.asked_for = None if workers is None else COUNT.clean("workers", workers)
        # A run is here, with the generator that trains it, or lent, or done. A lent run stays as it
        # left, but shows the worker's history, so `lent` holds its own.
        self.here = {variant: variant.progress(variant.run) for variant in variants}
        self.lent, self.done = dict[Variant, History](), list[Run]()
        self.pool, self.reusable = ProcessPool(), True
        threads = max(run.settings.threads for run in self.runs)
        self.most = min(self.asked_for or machine.cores() // threads, len(variants)) - 1
        self.code = self._code() if self.most > 0 else None
        self.latest = Progress(0, 0, *[np.empty(0)] * 4, None)  # type: ignore[call-arg, arg-type]

    def train(self, progress: bool, beside: Any) -> list[Run]:
        follow(self.runs, self._reports(), progress, beside, self.done)
        return self.runs

    def _reports(self) -> Generator[Progress, None, None]:
        """When it is closed, or after an error, every run comes back as far as it has got."""
        try:
            while self.here or self.lent:
                self._listen(0 if self.here else 0.05)
                self._start_workers()
                self._lend()
                if self.here:
                    self._train_a_little()
                step, stop = totals(self.runs)
                ahead = sum(variant.ahead for variant in self.lent)
                yield self.latest._replace(step=step + ahead, stop=stop)
        finally:
            self._bring_back()

    def _train_a_little(self) -> None:
        """In turn while alone. Beside workers, the longest run first, so that all end together."""
        variant = next(iter(self.here))
        if self.pool.busy or self.pool.free:
            variant = max(self.here, key=lambda each: self._seconds_left(each) or math.inf)
        run = variant.run
        learning, steps, began = run.agent.updates, run.steps, time.perf_counter()
        try:
            self.latest = next(self.here[variant])
        except StopIteration:
            del self.here[variant]
            self.done.append(run)
            variant.save()
        except BaseException as error:
            del self.here[variant]
            error.run = run  # type: ignore[attr-defined]
            raise
        if learning:
            variant.seconds += time.perf_counter() - began
            variant.learned += run.steps - steps

    def _seconds_left(self, variant: Variant) -> float:
        """At its own speed, or else at that of the others."""
        known = [variant] if variant.learned else self.variants
        speed = sum(each.seconds for each in known) / max(sum(each.learned for each in known), 1)
        return speed * (variant.run.planned_steps - variant.run.steps)

    def _seconds_to_spare(self) -> float:
        """The most that workers could save: one run cannot be divided."""
        return sum(sorted(map(self._seconds_left, self.here))[:-1])

    def _code(self) -> list[str] | None:
        with suppress(Exception):  # `parcel_of` will say why
            return [variant.code() for variant in self.variants]
        return None

    def _start_workers(self) -> None:
        if self.most < 1 or sum(each.seconds for each in self.variants) <= LENDING_SECONDS / 3:
            return
        cost = LENDING_SECONDS if kept_count() else STARTING_SECONDS
        if (spare := self._seconds_to_spare()) <= cost:
            return
        worthwhile = max(kept_count(), int(spare / STARTING_SECONDS))
        count, self.most = min(self.most, len(self.here) - 1, worthwhile), 0
        if self._code() != self.code:
            reason = "their code changes a variable outside the agent"
            return print(f"These runs train in turn, as {reason}.", file=sys.stderr)
        if not self.asked_for:  # on its way, a run's replay is in memory several times over
            count = min(count, room_for_workers(4 * max(map(_replay_bytes, self.runs))))
        with suppress(OSError):  # the system allows no more processes
            for _ in range(count):
                self.pool.add_worker(lending.warm_up)

    def _lend(self) -> None:
        movable = [variant for variant in self.here if not variant.stays]
        if not (self.pool.free and movable) or self._seconds_to_spare() <= LENDING_SECONDS:
            return
        variant = max(movable, key=self._seconds_left)
        try:
            parcel = lending.parcel_of(variant)
        except Exception as error:
            return _keep_here(variant, str(error))
        self.here.pop(variant).close()
        self.lent[variant], variant.ahead = variant.run.history, 0
        self.pool.submit(variant, lending.train, *parcel, live=True)

    def _listen(self, seconds: float) -> None:
        for variant, update, last in self.pool.receive(seconds):
            if isinstance(update, WorkerLost):
                update = WorkerUpdate(problem="its process died")
            if last:
                self._take_back(variant, update)
            self._show(variant, update)

    def _show(self, variant: Variant, update: WorkerUpdate) -> None:
        print(update.out, end="")
        print(update.err, end="", file=sys.stderr)
        for message in update.warned:
            warnings.warn(message, stacklevel=1)
        if update.history:
            variant.run.history, variant.ahead = update.history, update.steps - variant.run.steps

    def _take_back(self, variant: Variant, update: WorkerUpdate) -> None:
        variant.run.history = self.lent.pop(variant)
        self.reusable &= update.reusable
        if update.state:
            lending.take_back(variant.run, update.state)
        else:
            _keep_here(variant, update.problem)
        if update.finished:
            self.done.append(variant.run)
            variant.save()
        else:
            self.here[variant] = variant.progress(variant.run)

    def _bring_back(self) -> None:
        try:
            self.pool.ask_to_stop()
            while self.lent and self.pool.busy:
                self._listen(0.05)
        finally:  # a second Ctrl-C does not wait for a worker, and its run is as it left
            self.pool.close(keep=self.reusable)
            for variant, history in self.lent.items():
                variant.run.history = history
        for variant, reports in self.here.items():
            reports.close()
            variant.save()


def _replay_bytes(run: Run) -> float:
    """As it will be at the end, judging by what it holds now."""
    growth = min(run.planned_steps, run.settings.buffer_size) / max(run.steps, 1)
    replays = [getattr(run.agent, name, None) for name in ("replay", "replays")]
    return size_of(snapshot(replays)) * max(growth, 1) if run.steps else 0


def _keep_here(variant: Variant, reason: str) -> None:
    variant.stays, name = True, f"“{variant.run.label}”"
    print(f"{name} trains in this process. A worker could not train it: {reason}", file=sys.stderr)
