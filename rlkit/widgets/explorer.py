"""Look at any learning curves: smooth, group, zoom, compare and export them."""

import base64
import io
import itertools
import math
import operator
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlkit.curves import plots, style
from rlkit.curves.corrections import Corrections
from rlkit.curves.drawing import SIZE, figure_of
from rlkit.curves.groups import Groups, by_task, distinguish, varying_settings
from rlkit.curves.lines import Plot, Trace
from rlkit.curves.reading import Reader
from rlkit.curves.reading.writers import ROW
from rlkit.curves.sensitivity import Sensitivity
from rlkit.curves.summary import runs_table, values_table, verdict_table
from rlkit.curves.tables import Table, as_html, notes_html
from rlkit.curves.writing import write_curves
from rlkit.display.frontend import Pictured
from rlkit.support.files import write_atomically
from rlkit.training.curve import Curve
from rlkit.widgets.explorer_controls import RUNS, SENSITIVITY, VALUES, ExplorerControls, offer
from rlkit.widgets.explorer_loading import Load, Loads

WELCOME = (
    "Upload files, or type a path and press Load. The explorer reads rlkit's runs and curves, "
    "tables, workbooks, JSON, printed lines, NumPy arrays, and the logs of Stable-Baselines3, "
    "TensorBoard, Weights & Biases, MLflow and others. Follow keeps reading a run that is training."
)
LARGEST_LINK = 5_000_000  # bytes; a download link carries its whole file in the page
LABEL = ""  # the choice of "Group by" that is no setting
GUESS = ("Guess it", "")
ALL_TASKS = "All tasks"


def explore(
    *sources: Any,
    step: str | None = None,
    value: str | None = None,
    groups: Mapping[str, str] | None = None,
    leave_out: Sequence[str] = (),
    follow: bool = False,
) -> "Explorer":
    """Open the explorer on runs, sweeps, curves, files or folders, or empty for an upload.

    Lists work too, and a dict such as {"DQN": "logs/dqn", "mine": run} gives labels. With `follow`,
    files are read again as they grow. The other keywords are those of `read_curves`.
    """
    explorer = Explorer(follow)
    explorer.add(*sources, step=step, value=value)
    explorer.correct(groups, leave_out)
    return explorer


class Explorer(Pictured):
    """The controls, the plot and the tables. `curves` holds the runs that count."""

    def __init__(self, follow: bool = False) -> None:
        self.controls = ExplorerControls()
        self.controls.follow.value, self.widget = follow, self.controls.page
        self.curves, self._loaded, self._runs = list[Curve](), list[Curve](), dict[Curve, bool]()
        self._traces, self._loads = list[Trace](), Loads()
        self._smoothed_by_user = self._busy = False
        self._listen()

    def add(self, *sources: Any, step: str | None = None, value: str | None = None) -> None:
        """Load more curves beside those already there."""
        if sources:
            self._loads.append(Load(sources, step, value, self.controls.follow.value))
        self._show_loads()

    def correct(self, groups: Mapping[str, str] | None = None, leave_out: Any = ()) -> None:
        """Move runs to other groups, as in {"a.csv": "DQN"}, and leave runs out."""
        if (new := Corrections(groups, leave_out)).groups or new.leave_out:
            new.apply(self._loaded)  # which refuses what fits no run
            old = self._loads.corrections
            old.groups = {k: v for k, v in old.groups.items() if k not in new.groups} | new.groups
            old.leave_out += new.leave_out
            self._show_runs()

    def rename(self, label: str, name: str) -> None:
        """Give another name to the curves that were loaded with `label`. One name is one group."""
        if label not in (labels := self._labels()):
            raise ValueError(f"Nothing was loaded as {label!r}. Choose from: {labels}.")
        self.correct({label: name})

    def refresh(self) -> None:
        """Read the files that have changed, as Follow does. The view stays as it is."""
        notes, before = self._notes(), [curve.metrics for curve in self._loaded]
        for load in self._loads:
            load.read(live=True)
        self._loaded = self._loads.curves
        after = [curve.metrics for curve in self._loaded]
        if len(before) != len(after) or any(map(operator.is_not, before, after)):
            self._show_runs()
        if self._notes() != notes:
            self._show_notes()

    def runs(self) -> Table:
        """The file, group, seed, length and score of each run."""
        c = self.controls
        return runs_table(self._runs, c.metric.value, self._stop() if c.chart.steps else math.inf)

    def figure(self, size: tuple[float, float] = SIZE) -> style.Figure:
        """The plot as it stands. `size` is in inches: (3.4, 2.6) fits a paper's column."""
        self._require_groups()
        return figure_of(self.controls.chart.as_shown(self._plot()), size=size)

    def table(self) -> Table:
        """The verdicts on the groups that are shown."""
        c = self.controls
        return verdict_table(self._require_groups(), c.metric.value, c.baseline.value, self._stop())

    def export(self, path: str | os.PathLike[str], size: tuple[float, float] = SIZE) -> Path:
        """Write the plot to NAME.png, .svg or .pdf, or the shown curves, whole, to NAME.csv."""
        kind = Path(path).suffix.lower()
        if kind == ".csv":
            return write_curves([*self._require_groups().values()], path)
        if kind not in (".png", ".svg", ".pdf"):
            raise ValueError(f"{path} has no known format. End it in .pdf, .png, .svg or .csv.")
        file = io.BytesIO()
        self.figure(size).savefig(file, format=kind[1:], dpi=300, facecolor="white")
        return write_atomically(path, file.getvalue())

    def still(self) -> style.Figure:
        if self._groups():
            return self.figure()
        figure, axes = style.new_figure(size=(6.0, 0.6))
        axes.set_axis_off()
        figure.text(0.02, 0.4, 'No curves yet. Give a path: rlkit.explore("runs")', size=12)
        return figure

    def _listen(self) -> None:
        c = self.controls
        looks = c.metric, c.show, c.zoom, c.show_seeds, c.tab, c.baseline, c.step, c.setting
        actions = dict.fromkeys(looks, self._refresh) | {
            c.smooth: self._change_smoothing,
            c.task: self._change_task,
            c.group_by: self._regroup,
            c.name: self._take_name,
            c.step_column: self._choose_columns,
            c.value_column: self._choose_columns,
            c.upload: self._take_upload,
            c.path: self._load_path,
        }
        for control, action in actions.items():
            control.observe(self._reacting(action), "value")
        c.chart.observe(self._reacting(self._refresh), "hidden")
        c.chart.observe(self._reacting(self._follow_zoom), "steps")
        for slider, box in c.boxes.items():
            box.observe(self._reacting(self._take_typed, slider), "value")
        c.runs.on_msg(lambda _, message, __: self._reacting(self._take_message, message)(None))
        c.load.on_click(self._reacting(self._load_path))
        c.clear.on_click(self._reacting(self._clear))
        for button in c.exports:
            button.on_click(self._reacting(self._export_beside_notebook, button.description))

    def _reacting(self, action: Any, *arguments: Any) -> Any:
        """A callback whose errors appear in the page: otherwise they would vanish."""

        def react(_: Any) -> None:
            if self._busy:
                return
            try:
                with self._changing_controls():
                    action(*arguments)
            except Exception as error:
                expected = isinstance(error, ValueError | OSError)
                self._say([str(error) if expected else f"{type(error).__name__}: {error}"], True)

        return react

    @contextmanager
    def _changing_controls(self) -> Iterator[None]:
        """While we set controls ourselves, they must not each cause a redraw."""
        before, self._busy = self._busy, True
        try:
            yield
        finally:
            self._busy = before

    def _labels(self) -> list[str]:
        return list(dict.fromkeys(curve.label for curve in self._loaded))

    def _notes(self) -> list[str]:
        """What went wrong in the latest load, and what it took."""
        return [n for load in self._loads[-1:] for n in load.reader.problems + load.reader.readings]

    def _show_notes(self) -> None:
        """And the menus of the latest load's columns."""
        c, reader = self.controls, self._loads[-1].reader if self._loads else Reader()
        choice = reader.choice
        menus = (c.step_column, [ROW, choice.step]), (c.value_column, [choice.value])
        with self._changing_controls():
            for menu, (*more, chosen) in menus:
                names = dict.fromkeys(filter(None, [*choice.offered, *more, chosen]))
                offer(menu, [GUESS, *((name, name) for name in names)])
                menu.value = chosen or ""
            c.arrange(loaded=bool(self._runs))
        self._say(self._notes() or ([] if self._runs else [WELCOME]), warning=bool(reader.problems))

    def _show_loads(self) -> None:
        self._loaded = self._loads.curves
        self._show_runs(self._loads[-1].reader.choice.value if self._loads else None, new=True)
        self._show_notes()

    def _show_runs(self, metric: str | None = None, new: bool = False) -> None:
        c, first = self.controls, not self._runs
        self._runs = self._loads.corrections.table(self._loaded)
        self.curves = [curve for curve, counts in self._runs.items() if counts]
        tasks, renamed = list(by_task(self.curves)), self._loads.corrections.groups
        if len(tasks) > 1 and len({curve.settings.get("axis") for curve in self.curves}) == 1:
            tasks.append(ALL_TASKS)
        with self._changing_controls():
            labels = self._labels()
            offer(c.label, [(f"{x} → {renamed[x]}" if x in renamed else x, x) for x in labels])
            if tuple(tasks) != c.task.options:  # then show what has just been loaded
                kept = c.task.value if c.task.value in tasks and not new else None
                c.task.options = tasks
                c.task.value = kept or next(reversed(tasks), None)
            self._change_task(keep_zoom=not first, metric=metric)

    def _task_curves(self) -> list[Curve]:
        return by_task(self.curves).get(self.controls.task.value, self.curves)

    def _change_task(self, keep_zoom: bool = False, metric: str | None = None) -> None:
        c, curves = self.controls, self._task_curves()
        zoomed = keep_zoom and c.zoom.value != (0, c.zoom.max)
        metrics = [m for m in plots.metrics_of(curves) if plots.is_recorded(curves, m)]
        offer(c.metric, [(plots.metric_name(name), name) for name in metrics or ["return"]])
        c.metric.value = metric if metric in metrics else c.metric.value
        offer(c.group_by, [("Label", LABEL), *((n, n) for n in varying_settings(curves))])
        c.zoom.max = c.step.max = max(int(plots.last_step(curves)), 1)
        if not zoomed:
            c.zoom.value = (0, c.zoom.max)
        if not keep_zoom:
            c.step.value = c.step.max // 2
        self._regroup()

    def _regroup(self) -> None:
        c = self.controls
        old = {_contents(trace): trace for trace in self._traces}  # with the lines that they drew
        new = plots.traces_of(distinguish(self._task_curves()), c.group_by.value or None)
        self._traces = [
            replace(old.get(_contents(t), t), label=t.label, curves=t.curves, position=t.position)
            for t in new
        ]
        c.chart.hidden = [trace.label for trace in self._traces if trace.label in c.chart.hidden]
        self._refresh()

    def _follow_zoom(self) -> None:
        c = self.controls
        c.zoom.value = c.chart.steps or (0, c.zoom.max)
        self._refresh()

    def _change_smoothing(self) -> None:
        self._smoothed_by_user = True
        self._refresh()

    def _take_typed(self, slider: Any) -> None:
        self.controls.take_typed(slider)
        self._smoothed_by_user |= slider is self.controls.smooth
        self._refresh()

    def _refresh(self) -> None:
        c = self.controls
        if not self._smoothed_by_user:
            c.smooth.value = plots.default_smoothing(c.metric.value)
        c.arrange(loaded=bool(self._runs))
        offer(c.baseline, [(name, name) for name in self._groups()])
        offer(c.setting, [(name, name) for name in varying_settings(self._shown_curves())])
        plot, zoom = self._plot(), c.zoom.value
        with c.chart.hold_sync():
            c.chart.steps = None if zoom == (0, c.zoom.max) else [zoom[0], self._stop()]
            c.chart.show([plot])
        c.table.value, content = self._below(plot), {}
        if c.tab.value == RUNS and self._runs:
            table = self.runs()
            rows = [[run.source, *row] for run, row in zip(self._runs, table.rows)]
            content = {"header": table.header, "rows": rows, "code": self._loads.call()}
        c.runs.content = content

    def _below(self, plot: Plot) -> str:
        c = self.controls
        if not self._groups():
            return notes_html(["Every group is hidden or left out. See the legend, and Runs."])
        if c.tab.value == VALUES:
            return values_table(c.chart.as_shown(plot), c.step.value)._repr_html_()
        if c.tab.value == SENSITIVITY and not c.setting.value:
            return notes_html(["No setting differs between these groups. Load a sweep."])
        return self.table()._repr_html_()

    def _plot(self) -> Plot:
        """The learning curves of all groups, or the shown groups' scores against a setting."""
        c, metric = self.controls, self.controls.metric.value
        if c.tab.value == SENSITIVITY and c.setting.value:
            how = c.show.value or "median"
            return Sensitivity.of(self._shown_curves(), c.setting.value, metric, how, self._stop())
        return plots.plot_of(
            self._traces,
            metric,
            c.smooth.value,
            c.zoom.max,
            aggregate=c.show.value,
            show_seeds=c.show_seeds.value,
            cursor=c.step.value if c.tab.value == VALUES else None,
        )

    def _stop(self) -> int:
        """The step at which seeds are scored."""
        start, stop = self.controls.zoom.value
        return max(stop, start + 1)

    def _groups(self) -> Groups:
        """Those that are not hidden."""
        hidden = self.controls.chart.hidden
        return {trace.label: trace.curves for trace in self._traces if trace.label not in hidden}

    def _shown_curves(self) -> list[Curve]:
        return [curve for curves in self._groups().values() for curve in curves]

    def _require_groups(self) -> Groups:
        if not (groups := self._groups()):
            raise ValueError("There is nothing to show. Load some curves, and show a group.")
        return groups

    def _take_message(self, message: dict[str, Any]) -> None:
        """The page asks for the files to be read, or the user has touched a run's row."""
        kind, name, value = map(message.get, ("kind", "run", "value"))
        if kind == "read":
            try:
                self.refresh()
            finally:
                self.controls.runs.send("read")
        elif kind == "find":
            self._find(str(name))
        elif kind == "group" and str(value).strip():
            self.controls.chart.clicked = {}  # which names a place in a group
            self.correct({str(name): str(value).strip()})
        elif kind == "count":
            counts = {run.source: counts for run, counts in self._runs.items()} | {name: value}
            self._loads.corrections.leave_out = [str(run) for run in counts if not counts[run]]
            self.controls.chart.clicked = {}
            self._show_runs()

    def _find(self, name: str) -> None:
        """Pick out one run's line in the chart."""
        c = self.controls
        for task, curves in by_task(self.curves).items():
            if c.task.value not in (task, ALL_TASKS) and name in (run.source for run in curves):
                c.task.value = task
                self._change_task()
        c.chart.clicked = {}
        for trace in self._traces:
            if name in (names := [curve.source for curve in trace.curves]):
                c.chart.hidden = [label for label in c.chart.hidden if label != trace.label]
                where = {"name": trace.label, "seed": names.index(name), "step": self._stop()}
                c.chart.clicked = where | {"id": time.time(), "reading": ""}
        self._refresh()

    def _clear(self) -> None:
        self._loads = Loads()
        self._show_loads()

    def _load_path(self) -> None:
        # Windows' "Copy as path" adds the quotes.
        if path := self.controls.path.value.strip().strip('"'):
            self.add(path)
            self.controls.path.value = ""

    def _take_upload(self) -> None:
        files, self.controls.upload.value = self.controls.upload.value, ()
        if files:
            self._loads.append(Load((self._loads.store(files),), None, None, live=False))
            self._show_loads()

    def _choose_columns(self) -> None:
        c = self.controls
        old, columns = self._loads[-1], (c.step_column.value or None, c.value_column.value or None)
        self._loads[-1] = new = Load(old.sources, *columns, c.follow.value)
        new.reader.choice.offered = old.reader.choice.offered | new.reader.choice.offered
        self._show_loads()

    def _take_name(self) -> None:
        name, self.controls.name.value = self.controls.name.value.strip(), ""
        if name:
            self.rename(self.controls.label.value, name)

    def _export_beside_notebook(self, kind: str) -> None:
        pattern = "verdicts-{}.csv" if kind == "Table" else "explorer-{}." + kind.lower()
        path = next(p for n in itertools.count(1) if not (p := Path(pattern.format(n))).exists())
        (self.table().save if kind == "Table" else self.export)(path)
        self._say([f"Saved {path.resolve()}"])
        if path.stat().st_size <= LARGEST_LINK:
            data = base64.b64encode(path.read_bytes()).decode()
            self.controls.message.value += (
                f'<a download="{path.name}" href="data:application/octet-stream;base64,{data}" '
                f'style="text-decoration:underline">Download {as_html(path.name)}</a>'
            )

    def _say(self, notes: list[str], warning: bool = False) -> None:
        edge = style.RED if warning else style.BLUE
        look = f"border-left:4px solid {edge};padding-left:10px;max-height:160px;overflow:auto"
        words = notes_html([self._loads.plain(note) for note in notes])
        self.controls.message.value = f'<div style="{look}">{words}</div>'


def _contents(trace: Trace) -> tuple[int, ...]:
    """Copies of a curve share its points, and a file that is read again gives new ones."""
    return tuple(id(part) for curve in trace.curves for part in (curve.returns, curve.metrics))
