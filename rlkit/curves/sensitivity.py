"""How much a setting matters: the final score against its value."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rlkit.curves import bands, style
from rlkit.curves.drawing import SIZE, figure_of
from rlkit.curves.groups import describe, grouped, setting, varying_settings
from rlkit.curves.lines import Bold, Lines, Plot, Trace
from rlkit.curves.plots import best_metric, check_metric, metric_name
from rlkit.curves.sources import gather
from rlkit.curves.statistics import below_the_worst
from rlkit.curves.summary import common_step, final_scores
from rlkit.training.curve import Curve, Series


def plot_sensitivity(
    curves: Any, name: str | None = None, metric: str | None = None, *, size: tuple = SIZE
) -> style.Figure:
    """Plot a sweep's scores against the setting `name`, by default the first that varies.

    Each combination of the other settings gets a line. A failed seed is a cross, and counts as just
    below the worst score. `metric` defaults to greedy returns where there are any.
    """
    curves = gather(curves)
    varying = varying_settings(curves)
    if not varying:
        raise ValueError("No setting differs between these curves. Sweep over one first.")
    name, metric = name or varying[0], metric or best_metric(curves)
    if name not in varying:
        raise ValueError(f"{name!r} does not vary here. Choose from: {', '.join(varying)}.")
    check_metric(curves, metric)
    return figure_of(Sensitivity.of(curves, name, metric, "median"), size=size)


class Sensitivity(Plot):
    """A plot whose horizontal axis is a setting. Each seed is one point: its score at `end`."""

    @classmethod
    def of(
        cls, curves: list[Curve], name: str, metric: str, how: str, stop: float = math.inf
    ) -> Plot:
        others = [other for other in varying_settings(curves) if not _follows(curves, other, name)]
        lines = grouped(curves, lambda curve: describe(curve, others) or "All runs")
        first = 0 if len(lines) > 1 else style.COLOURS.index(style.INK)  # no group's colour
        traces = [Trace(*each, i) for i, each in enumerate(lines.items(), first)]
        step, ticks = min(common_step(curves, metric), stop), _values(curves, name)
        return cls(traces, metric, metric_name(metric), name, step, how, ticks=ticks)

    @property
    def limits(self) -> tuple[float, float]:
        return -0.4, len(self.ticks) - 0.6

    @property
    def note(self) -> str:
        return f"One dot per seed, at step {self.end:,.0f}"

    @cached_property
    def lines(self) -> list[Lines]:
        scores = [final_scores(trace.curves, self.metric, self.end) for trace in self.traces]
        floor, lines = below_the_worst(np.concatenate(scores)), []
        for index, (trace, own) in enumerate(zip(self.traces, scores)):
            offset = 0.3 * ((index + 0.5) / len(scores) - 0.5)  # side by side, so none is hidden
            scored = [c for c in trace.curves if len(final_scores([c], self.metric, self.end))]
            places = np.array([self.ticks.index(setting(c, self.across)) for c in scored])
            counted, ticks = np.nan_to_num(own, nan=floor)[:, None], np.arange(len(self.ticks))
            table = np.where(places[:, None] == ticks, counted, np.nan)
            centre, low, high = bands.aggregate(table, self.aggregate or "median")
            bold = Bold(ticks + offset, centre, low, high, np.full(len(ticks), np.nan))
            seeds = [Series(*point) for point in zip(places[:, None] + offset, counted)]
            lines.append(Lines(seeds, np.isnan(own).tolist(), bold))
        return lines


def _values(curves: Sequence[Curve], name: str) -> list[str]:
    """The setting's values: in rising order if they are numbers."""
    values = list(dict.fromkeys(setting(curve, name) for curve in curves))
    try:
        return sorted(values, key=float)
    except ValueError:
        return values


def _follows(curves: Sequence[Curve], other: str, name: str) -> bool:
    """Whether `name` fixes `other`, which would leave each of its lines with too few points."""
    pairs = {(setting(curve, name), setting(curve, other)) for curve in curves}
    return len(pairs) == len(dict(pairs))
