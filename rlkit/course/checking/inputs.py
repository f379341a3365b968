"""Inputs for the checks: round numbers that can be worked by hand, from small to large."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

# (rows, columns). One row, one column and square batches each hide or reveal a slip of the axes.
_SHAPES = [(1, 2), (2, 2), (2, 3), (3, 2), (3, 3), (2, 1), (4, 4), (5, 3)]
# Arguments with a range of their own, which `roughened` leaves alone.
BOUNDED = {"gamma", "lr", "tau", "alpha", "beta", "epsilon", "temperature", "scale", "lam"}
BOUNDED |= {"probability", "weight", "tree", "mass"}
GAMMAS = [0.9, 0.5, 0.99, 0.8, 1.0, 0.0, 0.995]


def shapes() -> Iterator[tuple[int, int, int]]:
    """(index, rows, columns): several of each small shape, then batches of a training's size."""
    sizes = [shape for shape in _SHAPES for _ in range(7)] + [(32, 6), (64, 2), (130, 3)]
    for index, (rows, columns) in enumerate(sizes):
        yield index, rows, columns


def roughened(value: Any) -> Any:
    """Large numbers with many digits, which show any rounding or clipping."""
    if isinstance(value, dict):
        return {name: x if name in BOUNDED else roughened(x) for name, x in value.items()}
    if isinstance(value, list):
        return [roughened(item) for item in value]
    if isinstance(value, Tensor) and value.is_floating_point():
        return (value.detach() * 13.717).requires_grad_(value.requires_grad)
    return value * 13.717 if isinstance(value, float | np.ndarray) else value


def cycle(options: list[Any], index: int) -> Any:
    return options[index % len(options)]


def numbers(rng: np.random.Generator, *shape: int, step: float = 0.5) -> Tensor:
    """Multiples of `step`, of both signs. Big batches get big values, to expose any clipping."""
    most = 800 if shape[0] > 32 else 10
    return torch.tensor(rng.integers(-most, most + 1, shape) * step, dtype=torch.float32)


def untied(rng: np.random.Generator, rows: int, columns: int) -> Tensor:
    """Quarters, all different within a row. A third of the rows are wholly negative."""
    table = np.array([rng.permutation(12)[:columns] for _ in range(rows)])
    table += rng.choice([1, -5, -13], (rows, 1))
    quarters = rng.integers(4, size=table.shape) / 4
    return torch.tensor(table * (40 if rows > 32 else 1) + quarters, dtype=torch.float32)


def flags(rng: np.random.Generator, rows: int, index: int) -> Tensor:
    """By turns: no episode ends, all do, and a mixture."""
    if index % 4 < 2 and rows < 32:
        return torch.full((rows,), index % 4 == 1)
    return torch.tensor(rng.permutation(rows) % 2 == index % 2)
