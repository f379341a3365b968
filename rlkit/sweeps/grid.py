"""From {setting: values} to the cells of the grid, refusing bad input before any training."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from rlkit import presets
from rlkit.agents.plain import trainable
from rlkit.support.wording import describe

_MOST_CELLS = 10_000


class Point(NamedTuple):
    """One combination. `shown` has its values as plain data, and `complete` has every setting."""

    label: str
    values: dict[str, Any]
    shown: dict[str, Any]
    complete: dict[str, Any]


def points(agent: type, env: Any, grid: Any, fixed: dict[str, Any]) -> list[Point]:
    """Every combination, with the last setting changing fastest."""
    if not isinstance(grid, Mapping):
        raise TypeError(f"grid must be a dict, such as {{'lr': [0.001, 0.003]}}, not {grid!r:.80}.")
    if not grid:
        raise ValueError("The grid is empty. Name a setting, as in {'lr': [0.001, 0.003]}.")
    grid = {name: _listed(name, values) for name, values in grid.items()}
    if (size := math.prod(map(len, grid.values()))) > _MOST_CELLS:
        raise ValueError(f"The grid has {size:,} cells. Sweep at most {_MOST_CELLS:,} at a time.")
    axes = [_axis(agent, name, values, fixed) for name, values in grid.items()]
    found = []
    for combination in itertools.product(*axes):
        shown, values = (dict(zip(grid, side)) for side in zip(*combination))
        label = ", ".join(f"{name}={_text(value)}" for name, value in shown.items())
        settings = presets.settings(agent, env, fixed | values)
        found.append(Point(label, values, shown, settings.keywords()))
    return found


def _listed(name: Any, values: Any) -> Collection[Any]:
    """Values that can be counted. An endless iterator is read no further than the limit."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"The grid needs a list of values for {name}, such as [{values!r}].")
    if not isinstance(values, Collection):
        values = list(itertools.islice(values, _MOST_CELLS + 1))
    if not len(values):
        raise ValueError(f"The grid has no values for {name}. Give at least one.")
    return values


def _axis(agent: type, name: Any, values: Any, fixed: dict[str, Any]) -> list[Any]:
    """One setting's values, each after the form in which it is shown."""
    if name in ("steps", "seeds"):
        raise ValueError(f"Every cell has the same {name}. Give {name}= beside the grid.")
    if name in fixed:
        raise ValueError(f"{name} is both in the grid and fixed. Drop one.")
    given = values.values() if isinstance(values, Mapping) else values
    cleaned = [getattr(trainable(agent).Settings.asked({name: value}), name) for value in given]
    for position, value in enumerate(cleaned):
        if value in cleaned[:position]:
            raise ValueError(f"The grid has {name}={describe(value)} twice. Drop one.")
    shown = list(map(str, values) if isinstance(values, Mapping) else map(describe, cleaned))
    # Two functions may share a name, as all lambdas do.
    uses = Counter(map(str, shown))
    apart = [f"{s} #{i + 1}" if uses[str(s)] > 1 else s for i, s in enumerate(shown)]
    return list(zip(apart, cleaned))


def _text(value: Any) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
