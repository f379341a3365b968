"""Curves on disk: our own JSON file, and a CSV for spreadsheets. docs/curves.md gives both."""

import csv
import gzip
import io
import json
import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rlkit.curves.formats import FORMAT, METRIC_PREFIX, VERSION, not_a_formula
from rlkit.curves.sources import gather
from rlkit.support.files import write_atomically
from rlkit.training.curve import Curve, Series


def write_curves(curves: Any, path: str | os.PathLike[str], points: int | None = None) -> Path:
    """Write curves or runs to NAME.json, NAME.json.gz or NAME.csv. `read_curves` reads all three.

    Metrics, settings and failures are kept. `points` makes the file small: longer series are
    averaged down to that many points, and values keep five figures.
    """
    name, curves = Path(path).name.lower(), gather(curves)
    if not name.endswith((".json", ".json.gz", ".csv")):
        raise ValueError(f"Cannot tell the format from {path}. End it in .json, .json.gz or .csv.")
    if not curves:
        raise ValueError("There are no curves to write. Train a run first.")
    if points is not None:
        curves = [shrink(curve, points) for curve in curves]
    data = to_csv(curves) if name.endswith(".csv") else to_json(curves)
    return write_atomically(path, gzip.compress(data, mtime=0) if name.endswith(".gz") else data)


def shrink(curve: Curve, points: int) -> Curve:
    """A copy with at most `points` points in each series."""
    if points < 2:
        raise ValueError(f"points must be at least 2, not {points}. Try 200.")
    metrics = {name: _average_down(series, points) for name, series in curve.metrics.items()}
    steps, returns = _average_down(curve.series(), points)
    return Curve(curve.label, curve.seed, steps, returns, curve.settings, metrics, curve.failed)


def to_json(curves: Sequence[Curve], **more: Any) -> bytes:
    """The text of a curves file, with `more` as further top-level entries."""
    entries = [
        {
            "label": curve.label,
            "seed": curve.seed,
            "settings": curve.settings,
            "failed": curve.failed,
            "return": _lists(curve.series()),
            "metrics": {name: _lists(series) for name, series in curve.metrics.items()},
        }
        for curve in curves
    ]
    return _dumps({"format": FORMAT, "version": VERSION, **more, "curves": entries}).encode()


def to_csv(curves: Sequence[Curve]) -> bytes:
    """A row a curve and step. What describes a whole curve stands in its first row."""
    metrics = list(dict.fromkeys(name for curve in curves for name in curve.metrics))
    text = io.StringIO()
    writer = csv.writer(text)
    columns = ["label", "seed", "step", "return", *(METRIC_PREFIX + name for name in metrics)]
    writer.writerow([*columns, "curve", "failed", "settings", "format"])
    for index, curve in enumerate(curves):
        label = not_a_formula(curve.label)
        seed = not_a_formula(curve.seed) if isinstance(curve.seed, str) else curve.seed
        about = [not_a_formula(curve.failed or ""), _dumps(curve.settings), f"{FORMAT} {VERSION}"]
        for row in _rows(curve, metrics):
            writer.writerow([label, seed, *row, index, *about])
            about = ["", "", ""]
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles Greek letters


def _rows(curve: Curve, metrics: Sequence[str]) -> Iterator[list[Any]]:
    rows: dict[tuple[int, int], list[Any]] = {}
    for column, name in enumerate(["return", *metrics], start=1):
        if name == "return" or name in curve.metrics:
            seen: Counter[int] = Counter()  # two episodes can end on the same step
            lists = _lists(curve.series(name))
            for step, value in zip(lists["steps"], lists["values"]):
                seen[step] += 1
                row = rows.setdefault((step, seen[step]), [step] + [""] * (len(metrics) + 1))
                row[column] = value
    yield from (rows[key] for key in sorted(rows)) if rows else [[""] * (len(metrics) + 2)]


def _average_down(series: Series, points: int) -> Series:
    """Means of neighbours, where thinning to extremes would bias whatever is smoothed later."""
    steps, values = np.asarray(series.steps), np.asarray(series.values, dtype=float)
    if len(steps) > points:
        starts = np.linspace(0, len(steps) - 1, points).astype(int)  # the last point stays alone
        sizes = np.diff(starts, append=len(steps))
        steps, values = steps[starts + sizes - 1], np.add.reduceat(values, starts) / sizes
    return Series(steps, np.array([float(f"{value:.5g}") for value in values]))


def _lists(series: Series) -> dict[str, list[Any]]:
    """JSON has no NaN or infinity, so those are written as text."""
    steps, values = np.asarray(series.steps), np.asarray(series.values, dtype=float)
    if steps.ndim != 1 or steps.shape != values.shape:
        raise ValueError(f"A curve has steps of shape {steps.shape} and values of {values.shape}.")
    if (steps % 1 != 0).any() or (steps < 0).any() or (np.diff(steps) < 0).any():
        raise ValueError("A curve's steps must be whole numbers from zero up, in rising order.")
    return {
        "steps": steps.astype(np.int64).tolist(),
        "values": [value if math.isfinite(value) else str(value) for value in values.tolist()],
    }


def _dumps(value: Any) -> str:
    def plain(item: Any) -> Any:
        if isinstance(item, np.generic | np.ndarray):
            return item.tolist()
        raise TypeError(f"Cannot write the setting {item!r}. Use numbers, text and lists of them.")

    return json.dumps(value, separators=(",", ":"), default=plain)
