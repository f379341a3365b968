"""Learning curves as a picture: a thin line per seed under a bold aggregate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from matplotlib.axes import Axes

from rlkit.curves import bands, style
from rlkit.curves.drawing import SIZE, figure_of
from rlkit.curves.groups import axis_of, distinguish, group
from rlkit.curves.lines import Plot, Trace, series_of
from rlkit.curves.sources import gather
from rlkit.training.curve import Curve

METRIC_NAMES = {
    "return": "Training return (with exploration)",
    "greedy": "Greedy return (no exploration)",
    "loss": "Loss",
    "q": "Predicted Q-value",
    "epsilon": "Exploration rate ε",
    "noise": "Exploration noise",
}


def plot_curves(
    curves: Any,
    metric: str = "return",
    *,
    aggregate: str | None = "median",
    smooth: float | None = None,
    show_seeds: bool = True,
    steps: tuple[float, float] | None = None,
    group_by: str | None = None,
    title: str | None = None,
    axes: Axes | None = None,
    size: tuple[float, float] = SIZE,
) -> style.Figure:
    """Plot curves, runs, or a {label: run} dict, with a colour for each label.

    `aggregate` is "median", "mean", "iqm", or None for the seeds alone. `smooth` is the share of
    the longest curve that each point is averaged over: by default 0.05 for training returns and
    0 for the rest. `steps` zooms. `group_by` names a setting to use in place of the label.
    `size` is in inches: (3.4, 2.6) fits a paper's column. Or give `axes` of your own to draw into.
    """
    curves = gather(curves)
    if not curves:
        raise ValueError("There are no curves to plot. Train a run, or read some from files.")
    check_metric(curves, metric)
    if aggregate is not None and aggregate not in bands.AGGREGATES:
        known = ", ".join(bands.AGGREGATES)
        raise ValueError(f"Unknown aggregate {aggregate!r}. Choose from: {known}, None.")
    if smooth is not None and not 0 <= smooth <= 1:
        raise ValueError(f"smooth is a share of the run, from 0 to 1, not {smooth}. Try 0.05.")
    if steps is not None and not steps[0] < steps[1]:
        raise ValueError(f"steps must be (start, stop) with start below stop, not {steps}.")

    traces = traces_of(curves, group_by)
    plot = plot_of(traces, metric, smooth, aggregate=aggregate, show_seeds=show_seeds, steps=steps)
    return figure_of(plot, axes, size, title)


def traces_of(curves: Sequence[Curve], by: str | None = None) -> list[Trace]:
    """Groups with their colours. A seed that comes twice under one label shows two runs there."""
    if by is None and len({(curve.label, curve.seed) for curve in curves}) < len(curves):
        curves, seen = distinguish(curves), Counter[Any]()
        for i, curve in enumerate(curves):
            seen[name := (curve.label, curve.seed)] += curve.past is not None  # trained here
            if seen[name] > 1:
                curves[i] = replace(curve, label=f"{curve.label}, run {seen[name]}")
    return [Trace(*each, i) for i, each in enumerate(group(curves, by).items())]


def plot_of(
    traces: Sequence[Trace], metric: str, smooth: float | None = None, end: float = 0, **look: Any
) -> Plot:
    """A metric's plot, up to `end` or the last step. `look` holds other fields of `Plot`."""
    curves = [curve for trace in traces for curve in trace.curves]
    end, axis = end or last_step(curves), axis_of(curves)
    share = default_smoothing(metric) if smooth is None else smooth
    window = round(float(f"{share * end:.2g}"))  # a round number of steps
    across = "Environment steps" if axis == "steps" else axis.title()
    return Plot(traces, metric, metric_name(metric), across, end, window=window, **look)


def metric_name(metric: str) -> str:
    """The words for an axis, which say whether returns include exploration."""
    kind, _, agent = metric.partition("/")
    if kind not in METRIC_NAMES:
        return metric
    return f"{METRIC_NAMES[kind]}: {agent}" if agent else METRIC_NAMES[kind]


def metrics_of(curves: Sequence[Curve]) -> list[str]:
    """Every metric that at least one of the curves has."""
    return list(dict.fromkeys(["return", *(name for curve in curves for name in curve.metrics)]))


def is_recorded(curves: Sequence[Curve], metric: str) -> bool:
    """Whether any of the curves has a point of this metric."""
    return any(len(series_of(curve, metric).steps) for curve in curves)


def check_metric(curves: Sequence[Curve], metric: str) -> None:
    """Refuse a metric that none of the curves has."""
    if metric not in metrics_of(curves):
        known = ", ".join(metrics_of(curves))
        raise ValueError(f"These curves have no metric {metric!r}. They have: {known}.")


def best_metric(curves: Sequence[Curve]) -> str:
    """Greedy returns where every curve has them, as exploration does not blur those."""
    if all(is_recorded([curve], "greedy") for curve in curves):
        return "greedy"
    return next((name for name in metrics_of(curves) if is_recorded(curves, name)), "return")


def default_smoothing(metric: str) -> float:
    """Single episodes are noisy. Other metrics are averages already."""
    return 0.05 if metric.partition("/")[0] == "return" else 0.0


def last_step(curves: Sequence[Curve]) -> float:
    """The latest step at which any of the curves recorded anything."""
    every = [steps for c in curves for steps in (c.steps, *(s.steps for s in c.metrics.values()))]
    return max((float(steps[-1]) for steps in every if len(steps)), default=0.0)
