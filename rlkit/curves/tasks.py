"""Methods compared over several tasks, after Agarwal et al. (2021), "Deep Reinforcement Learning
at the Edge of the Statistical Precipice": the IQM, stratified intervals and performance profiles.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlkit.curves import bands, style
from rlkit.curves.groups import by_task, distinguish, group, method_name
from rlkit.curves.plots import best_metric, check_metric
from rlkit.curves.sources import gather
from rlkit.curves.statistics import below_the_worst, number, seed_scores
from rlkit.curves.summary import common_step, final_scores, scoring_notes
from rlkit.curves.tables import Table

RESAMPLES = 10_000
Scores = dict[str, dict[str, np.ndarray]]  # by method, then by task: one score per seed


class Estimate(NamedTuple):
    """A figure and its 95% interval, which is NaN if any task has only one seed."""

    value: Any
    low: Any
    high: Any


@dataclass(repr=False)
class AcrossTasks:
    """Each method's `scores` on every task, and the same `normalized` on the tasks all share."""

    scores: Scores
    normalized: Scores
    notes: list[str]

    def iqm(self, method: str) -> Estimate:
        """The mean of the middle half of the normalized scores of all seeds and tasks."""
        return self._estimate(_iqm, method)

    def difference(self, method: str, baseline: str) -> Estimate:
        """One method's IQM less another's."""
        return self._estimate(lambda a, b: _iqm(a) - _iqm(b), method, baseline)

    def profile(self, method: str, thresholds: Any) -> Estimate:
        """For each threshold, the share of the runs whose normalized score is above it."""

        def shares(tasks: list[np.ndarray]) -> np.ndarray:
            above = [sum((t > x).mean(axis=1) for t in tasks) for x in np.atleast_1d(thresholds)]
            return np.transpose(above) / len(tasks)

        return self._estimate(shares, method)

    def table(self, baseline: str | None = None) -> Table:
        """A row for each task and a column for each method. Its `save` writes a file."""
        methods = list(self.scores)
        baseline = methods[0] if baseline is None else baseline
        rows = []
        for task in dict.fromkeys(task for own in self.scores.values() for task in own):
            cells = [self.scores[method].get(task, np.empty(0)) for method in methods]
            rows.append([task, *map(_mean_text, cells)])
        gaps = ["" if m == baseline else _text(self.difference(m, baseline)) for m in methods]
        rows.append(["Normalized IQM", *(_text(self.iqm(method)) for method in methods)])
        rows.append([f"IQM less {baseline}'s", *gaps])
        return Table(["Task", *methods], rows, self.notes)

    def plot(self, size: tuple[float, float] = (9.0, 3.6)) -> style.Figure:
        """The IQMs with their intervals, and the performance profiles. `size` is in inches."""
        shape = (1, 2) if size[0] > size[1] else (2, 1)
        figure, (intervals, profiles) = style.new_figure(*shape, size=size)
        intervals.use_sticky_edges = False
        every = np.concatenate([s for own in self.normalized.values() for s in own.values()])
        thresholds = np.linspace(min(every.min(), 0), max(every.max(), 1), 101)
        for index, method in enumerate(self.scores):
            colour, (value, low, high) = style.colour(index), self.iqm(method)
            intervals.barh(index, high - low, 0.6, left=low, color=colour, alpha=0.4)
            intervals.vlines(value, index - 0.3, index + 0.3, color=colour, lw=style.BOLD)
            value, low, high = self.profile(method, thresholds)
            profiles.plot(thresholds, value, color=colour, ls=style.dashes(index))
            profiles.fill_between(thresholds, low, high, color=colour, alpha=0.18, linewidth=0)
        names = [style.printable(method) for method in self.scores]
        intervals.set_yticks(range(len(names)), names, parse_math=False)
        intervals.invert_yaxis()
        intervals.set_xlabel("Normalized IQM")
        profiles.set(xlabel="Normalized score τ", ylabel="Share of runs above τ")
        return figure

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def _estimate(self, statistic: Callable[..., np.ndarray], *methods: str) -> Estimate:
        """The stratified bootstrap: seeds are drawn again within each task, never across tasks."""
        if unknown := [method for method in methods if method not in self.scores]:
            raise ValueError(f"No method is called {unknown[0]!r}. Choose from: {[*self.scores]}.")
        sides = [list(self.normalized[method].values()) for method in methods]
        value = statistic(*([seeds[None] for seeds in tasks] for tasks in sides))[0]
        if any(len(seeds) < 2 for tasks in sides for seeds in tasks):
            return Estimate(value, value * np.nan, value * np.nan)
        rng = np.random.default_rng(0)
        drawn = ([rng.choice(s, (RESAMPLES, len(s))) for s in tasks] for tasks in sides)
        return Estimate(value, *np.percentile(statistic(*drawn), [2.5, 97.5], axis=0))


def across_tasks(
    results: Any, ranges: dict[str, tuple[float, float]] | None = None, metric: str | None = None
) -> AcrossTasks:
    """Compare methods over tasks. Give {method: {task: one score per seed}}, or runs or curves.

    `ranges` gives the scores that count as 0 and 1 on each task, such as a random policy's and an
    expert's. Without it they are the worst and the best score seen. Curves are scored by `metric`.
    """
    notes: list[str] = []
    if not (isinstance(results, dict) and all(isinstance(r, dict) for r in results.values())):
        results, notes = _score_curves(results, metric)
    scores = {
        method: {task: seed_scores(seeds, f"{method} on {task}") for task, seeds in own.items()}
        for method, own in results.items()
    }
    tasks = dict.fromkeys(task for own in scores.values() for task in own)
    shared = [task for task in tasks if all(task in own for own in scores.values())]
    if not shared:
        raise ValueError("No task has scores from every method. Give a method one label on all.")
    normalized: Scores = {method: {} for method in scores}
    for task in shared:
        every = np.concatenate([own[task] for own in scores.values()])
        if np.isnan(floor := below_the_worst(every)):
            raise ValueError(f"Every seed failed on {task}. Leave that task out.")
        low, high = (np.nanmin(every), np.nanmax(every)) if ranges is None else _range(ranges, task)
        for method, own in scores.items():
            own[task] = np.nan_to_num(own[task], nan=floor)
            normalized[method][task] = (own[task] - low) / (high - low or 1.0)
        if failed := np.isnan(every).sum():
            notes.append(f"{task}: {failed} failed, and count as just below the worst score.")
    if len(shared) < len(tasks):
        notes.append(f"The IQM covers only the tasks that every method has: {', '.join(shared)}.")
    scale = "the given ranges" if ranges else "each task's worst score (0) and best score (1)"
    method_note = (
        "A task's row has the mean, Student's 95% interval and the number of seeds n. The IQM's "
        f"95% interval is a stratified bootstrap, of scores normalized by {scale}. It is too "
        "narrow with fewer than about ten seeds per task."
    )
    return AcrossTasks(scores, normalized, [method_note, *notes])


def _range(ranges: dict[str, tuple[float, float]], task: str) -> tuple[float, float]:
    if np.shape(ranges.get(task, ())) != (2,) or not 0 < np.diff(ranges[task])[0] < np.inf:
        raise ValueError(f"ranges needs (low, high) for {task!r}, with low below high.")
    return ranges[task]


def _score_curves(sources: Any, metric: str | None) -> tuple[Scores, list[str]]:
    curves = gather(sources)
    metric = metric or best_metric(curves)
    check_metric(curves, metric)
    scores: Scores = {}
    notes = []
    for task, its_curves in by_task(curves).items():
        groups = group(distinguish(its_curves))
        step = common_step(its_curves, metric)
        notes += [f"{task}: {note}" for note in scoring_notes(groups, metric, step)]
        for name, members in groups.items():
            if len(own := final_scores(members, metric, step)):
                scores.setdefault(method_name(name, task), {})[task] = own
    return scores, notes


def _iqm(tasks: Sequence[np.ndarray]) -> np.ndarray:
    """The IQM of each row of (rows, seeds) arrays. A task with more seeds gets no more weight."""
    scores = np.concatenate(tasks, axis=1)
    weights = np.concatenate([np.full(t.shape[1], 1 / t.shape[1] / len(tasks)) for t in tasks])
    order = scores.argsort(axis=1)
    cut = len(weights) // 4 / len(weights)
    kept = np.diff(weights[order].cumsum(axis=1).clip(cut, 1 - cut), prepend=cut)
    return np.average(np.take_along_axis(scores, order, axis=1), axis=1, weights=kept)


def _text(estimate: Sequence[float]) -> str:
    value, low, high = map(number, estimate)
    return value if np.isnan(estimate[1]) else f"{value} ({low} to {high})"


def _mean_text(scores: np.ndarray) -> str:
    mean, low, high = bands.aggregate(scores[:, None], "mean")[:, 0]
    return f"{_text([mean, low if len(scores) > 1 else np.nan, high])}, n={len(scores)}"
