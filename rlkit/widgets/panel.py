"""The tuning panel: what its buttons do, and the work that it does between clicks."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, cast

from matplotlib.figure import Figure

from rlkit.agents.tuned import Agent
from rlkit.display.board import reveal
from rlkit.display.frontend import Output, Pictured, call_on, running_loop
from rlkit.display.pace import Countdown, steps_done
from rlkit.display.scene import Scene
from rlkit.envs.making import EnvSource
from rlkit.run import Run
from rlkit.support.files import free_name
from rlkit.support.process import interrupts_deferred
from rlkit.support.state import size_of, snapshot
from rlkit.training.curve import Curve
from rlkit.training.loop import Progress
from rlkit.widgets import notes
from rlkit.widgets.background import take_turns, tie_to_cell
from rlkit.widgets.panel_view import KnobControl, PanelView
from rlkit.widgets.run_builder import RunBuilder
from rlkit.widgets.watch import usual_seed, watch

_ANY_ERROR = (Exception, KeyboardInterrupt, SystemExit)  # none may reach the kernel's event loop
PICTURE_SECONDS = 15  # during a run, between the pictures that a saved notebook would keep
MOST_AGENTS, MOST_BYTES = 12, 500 * 10**6  # of earlier runs; older ones keep only their curves


class Panel(Pictured):
    """Made by `rlkit.panel`. Each button is also a method.

    `state` is "ready", "running", "paused", "stopped", "finished" or "failed". In the last case
    `error` is the exception. `runs` holds the runs by label, and `calls` the code for each.
    """

    def __init__(self, builder: RunBuilder, beside: Any, progress: bool) -> None:
        self._builder, self._scene, self._loop = builder, Scene(beside), running_loop()
        self._view = PanelView(builder, self._scene)
        self._board, self.widget, self.state = self._view.board, self._view.widget, "ready"
        self.error: BaseException | None = None
        self.runs: dict[str, Run] = {}
        self.calls: dict[str, str] = {}
        self._cleared: tuple[Any, ...] = ()  # what Undo brings back
        self._outputs: list[Output] = []
        self._used = self._values()  # by the latest run
        self._picture_due = 0.0  # when to draw again the picture that a saved notebook keeps
        self._training: Iterator[Progress] = iter(())
        self._turns: asyncio.Task[None] | None = None
        self._message, self._findings, self._printed = "", "", notes.Printed()
        reveal(self._board.bar, progress)
        self._connect()
        self._become("ready")
        tie_to_cell(self)

    def __repr__(self) -> str:
        return f"<Panel {self._builder.name!r} on {self._builder.env_name}: {self.state}>"

    def still(self) -> Figure:
        status = f"{self._status()}." if self.run else "It has not trained yet."
        return self._scene.still(self._steps()[1], f"The tuning panel: {status}")

    def _status(self) -> str:
        return f"{self.state.title()} · {steps_done(*self._steps())}"

    def _steps(self) -> tuple[int, int]:
        """Those that the latest run has taken, and has planned."""
        return (self.run.steps, self.run.planned_steps) if self.run else (0, self._builder.steps)

    def _ipython_display_(self) -> None:
        self._outputs.append(Output(self.widget))
        self._outputs[-1].keep(self.still())

    @property
    def run(self) -> Run | None:
        """The latest run; None before the first Start."""
        return cast(Run, self._scene.runs[0]) if self._scene.runs else None

    @property
    def curves(self) -> list[Curve]:
        """The curves of every run on the plot."""
        return [curve for trace in self._scene.traces() for curve in trace.curves]

    def set(self, **values: Any) -> None:
        """Move sliders, to any values that the settings allow."""
        sliders = self._view.sliders
        if unknown := [name for name in values if name not in sliders]:
            raise TypeError(f"This panel has no slider {unknown[0]!r}. It has: {list(sliders)}.")
        for name, value in {k: sliders[k].knob.clean(v) for k, v in values.items()}.items():
            sliders[name].value = value

    def start(self) -> None:
        """Resume a paused run, or else begin a new one. It trains whenever the kernel is idle."""
        self._message = ""
        if self.state not in ("running", "paused"):
            for slider in self._view.sliders.values():
                slider.accept_typing()
            values, taken = self._values(), [t.label for t in self._scene.worth_keeping()]
            run = self._builder.build(values, taken)
            self._scene.add(run)
            self.runs = _newest([self.runs[label] for label in taken if label in self.runs])
            self.runs[run.label], self.calls[run.label] = run, self._builder.call(values)
            self._used = values
            self._begin(run.progress())
        self._board.countdown = Countdown()
        self._become("running")
        if running_loop() and (self._turns is None or self._turns.done()):
            self._turns = asyncio.create_task(take_turns(self._work))

    def go_on(self, run: str | None = None) -> None:
        """Train a stopped run to its end: the one with this label, or else the latest."""
        if self.run and (chosen := self._require_run(run)).stopped:
            self.stop()
            self._scene.add(chosen)
            self._begin(chosen.progress())
            self.start()

    def pause(self) -> None:
        """Hold the run until the next `start`."""
        if self.state == "running":
            self._become("paused")

    def stop(self) -> None:
        """End the run, keeping what it has learned."""
        if self.state in ("running", "paused"):
            self._become("stopped")

    def reset(self) -> None:
        """Clear this panel's runs, and put its sliders back. `undo` works until the next run."""
        self.stop()
        cleared, scene = self._cleared, self._scene
        if self.run:
            runs = scene.earlier, scene.runs, self.runs, self.calls
            cleared = runs, self._values(), self._used, self.state
        scene.clear()
        self._board.chart.reset()
        self.set(**{name: knob.start for name, knob in self._builder.knobs.items()})
        self.runs, self.calls, self._used = {}, {}, self._values()
        self._begin(iter(()))
        if cleared:
            self._cleared = cleared
            self._message = notes.note("Undo brings the runs back, until you press Start.")
        self._become("ready")

    def undo(self) -> None:
        """Bring back what `reset` cleared."""
        if self._cleared:
            runs, values, self._used, state = self._cleared
            self._scene.earlier, self._scene.runs, self.runs, self.calls = runs
            for name, value in values.items():
                self._view.sliders[name].value = value
            self._begin(iter(()))
            self._become(state)

    def wait(self) -> None:
        """Block until the run ends. An error in training is raised here too."""
        while self._work(blocking=True):
            pass
        if self.error:
            raise self.error

    def watch(self, seed: int | None = None, run: str | None = None) -> None:
        """Animate one greedy episode of the run with this label, or else of the latest."""
        chosen = self._require_run(run)
        seed = usual_seed(chosen) if seed is None else seed
        clip = watch(chosen, seed, label=f"At step {chosen.steps:,}, seed {seed}")
        self._board.chart.play(clip, chosen.label, chosen.seeds.index(seed))

    def save(self, path: str | os.PathLike[str], run: str | None = None) -> Path:
        """Save a run, by default the latest, and return where. A name in use gets a number."""
        chosen, given = self._require_run(run), Path(str(path).strip()).expanduser()
        if not (stem := given.name.removesuffix(".rlkit")):
            raise ValueError("Give the name of a file to save to, such as cartpole.rlkit.")
        wanted = given.with_name(f"{stem}.rlkit")
        free = free_name(wanted, "-")
        self._message = notes.saved_note(chosen, wanted, chosen.save(free))
        self._show_notes()
        return free

    # Answering the user

    def _connect(self) -> None:
        view = self._view
        actions: dict[str, Callable[[], object]] = {
            "watch": lambda: self.watch(view.seed.value, view.run.value),
            "save": lambda: self.save(view.file.value, view.run.value),
            "go_on": lambda: self.go_on(self._unfinished()),
        }
        for name, button in view.buttons.items():
            button.on_click(self._handler(actions.get(name) or getattr(self, name)))
        for slider in view.sliders.values():
            self._connect_slider(slider)
        view.more.observe(self._handler(self._add_slider), "value")
        view.run.observe(self._handler(self._show_run), "value")
        view.against.observe(self._handler(self._show_verdict), "value")
        view.diagnostics.observe(self._handler(self._redraw), "value")

    def _connect_slider(self, slider: KnobControl) -> None:
        slider.control.observe(self._handler(self._show_controls), "value")
        slider.box.observe(self._handler(partial(self._accept_typing, slider)), "value")

    def _add_slider(self) -> None:
        if (name := self._view.more.value) in self._builder.spare():
            knob = self._builder.knobs[name] = self._builder.slider(name)
            self._connect_slider(self._view.add_slider(knob, self._builder.spare()))

    def _unfinished(self) -> str | None:
        """The run that Go on trains: one of those in the verdict, or else the latest."""
        labels = self._view.run.value, self._view.against.value, self.run and self.run.label
        return next((x for x in labels if x in self.runs and self.runs[x].stopped), None)

    def _handler(self, action: Callable[[], object]) -> Callable[[object], None]:
        def act() -> None:
            with self._reporting():
                action()

        return lambda event: call_on(self._loop, act)

    def _redraw(self) -> None:
        self._scene.diagnostics = self._view.diagnostics.value
        self._board.draw(self._steps()[1])

    def _accept_typing(self, slider: KnobControl) -> None:
        self._message = ""
        slider.accept_typing()
        self._show_notes()

    def _show_run(self) -> None:
        run = self.runs.get(self._view.run.value)
        others = [t.label for t in self._scene.traces() if run and t.label != run.label]
        self._view.show_run(run.seeds if run else [], others)
        self._show_verdict()

    def _show_verdict(self) -> None:
        view, traces = self._view, {trace.label: trace for trace in self._scene.traces()}
        pair = [traces[label] for label in (view.run.value, view.against.value) if label in traces]
        busy = self.run and self.state in ("running", "paused") and self.run.label
        if len(pair) < 2:
            view.verdict.value = ""
        elif busy in (view.run.value, view.against.value):
            view.verdict.value = "<small>The verdict comes when the run ends.</small>"
        else:
            view.verdict.value = notes.verdict_note(pair[0], pair[1], self.runs)
        self._show_controls()

    def _begin(self, training: Iterator[Progress]) -> None:
        self._training, self.error = training, None
        self._message = self._findings = self._printed.text = ""
        self._cleared, self.state = (), "paused"
        self._view.show_runs(list(self.runs), self.calls)
        self._show_run()

    def _become(self, state: str) -> None:
        self.state = state
        if self.run and state in ("stopped", "failed"):
            self.run.stopped = len(self.run.failed) < len(self.run.seeds)
        self._picture_due = time.perf_counter() + (PICTURE_SECONDS if state == "running" else 0)
        self._show_verdict()
        self._show_notes()
        self._board.report(self._status() if self.run else "Press Start to train", *self._steps())
        self._redraw()
        self._keep_picture_if_due()

    def _show_controls(self) -> None:
        knobs, values = self._builder.knobs, self._values()
        moved = [name for name in knobs if values[name] != self._used.get(name, knobs[name].start)]
        self._view.show_moved(moved, self.state)
        self._view.show_state(self.state, bool(self.run), self._unfinished(), self._cleared)

    def _show_notes(self) -> None:
        failures = notes.failure_note(self.run.failed, len(self.run.seeds)) if self.run else ""
        rest = notes.error_note(self.error) + failures + self._findings + self._printed.note()
        self._view.notes.value = self._message + rest

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Between cells, output and errors have no cell to go to, so the panel shows them."""
        try:
            with redirect_stdout(self._printed), redirect_stderr(self._printed):  # type: ignore[type-var]
                yield
        except _ANY_ERROR as error:
            self._message = notes.error_note(error)
            self._show_notes()

    # Working between clicks

    def _work(self, blocking: bool = False) -> bool:
        """Train a little. False once the run is no longer running."""
        if self.state == "running":
            with self._reporting(), interrupts_deferred() as interrupted:
                self._train_a_little(blocking)
                if interrupted.is_set():
                    self.pause()
        return self.state == "running"

    def _train_a_little(self, blocking: bool) -> None:
        try:
            report = next(self._training, None)
        except _ANY_ERROR as error:
            self.error = error
            return self._become("failed")
        if report is None:
            all_failed = self.run and len(self.run.failed) == len(self.run.seeds)
            if self.run and self.run.agent.updates and not all_failed:
                with self._reporting():
                    self._findings = notes.findings_note(self.run.diagnose())
            return self._become("stopped" if all_failed else "finished")
        if self._board.update(report.step, report.stop, report.stop, "Running · "):
            self._show_notes()
            self._keep_picture_if_due()
            # While a cell blocks, the page's answers cannot arrive.
            if self._outputs and not blocking and not self._outputs[-1].watched():
                self._message = notes.note("Paused, because no page was showing this panel.")
                self.pause()

    def _keep_picture_if_due(self) -> None:
        if self._outputs and (now := time.perf_counter()) >= self._picture_due:
            self._picture_due, picture = now + PICTURE_SECONDS, self.still()
            for output in self._outputs:
                output.keep(picture)

    def _values(self) -> dict[str, Any]:
        return {name: slider.value for name, slider in self._view.sliders.items()}

    def _require_run(self, label: str | None) -> Run:
        if self.run is None:
            raise ValueError("This panel has no run yet. Press Start first.")
        if label is not None and label not in self.runs:
            raise ValueError(f"This panel has no run {label!r}. It has: {list(self.runs)}.")
        return self.run if label is None else self.runs[label]


def _newest(runs: list[Run]) -> dict[str, Run]:
    """As many of the newest runs as may be kept whole, and always the last."""
    runs = runs[-MOST_AGENTS:]
    sizes = [size_of(snapshot(run)) for run in runs]
    return {r.label: r for i, r in enumerate(runs) if r is runs[-1] or sum(sizes[i:]) <= MOST_BYTES}


def panel(
    agent: type[Agent],
    env: EnvSource,
    steps: int | None = None,
    seeds: int | Sequence[int] = 8,
    *,
    label: str | None = None,
    progress: bool = True,
    beside: Any = (),
    sliders: Sequence[str] | None = None,
    choices: Mapping[str, Mapping[str, Any]] | None = None,
    **settings: Any,
) -> Panel:
    """Buttons, sliders and live plots for tuning an agent. It takes `rlkit.train`'s arguments.

    `sliders` names the settings to offer, which may include "steps" and "seeds". `choices` adds
    drop-downs of your own values, such as `{"target": {"Plain": q_target, "Double": double}}`.
    """
    given = {"steps": steps, "seeds": seeds, "label": label, **settings}
    return Panel(RunBuilder(agent, env, given, sliders, choices), beside, progress)
