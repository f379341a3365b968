"""A grid of settings × seeds, on every core or on a Dask cluster."""

import os
import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from rlkit import presets
from rlkit.agents.plain import trainable
from rlkit.curves.writing import write_curves
from rlkit.display.frontend import in_kernel
from rlkit.display.stopping import CellStop
from rlkit.envs.making import EnvSource
from rlkit.envs.task import Task
from rlkit.stacked.randomness import seed_list
from rlkit.support import inputs, user_code
from rlkit.support.files import write_atomically
from rlkit.support.fingerprint import package_digest
from rlkit.support.limits import COUNT
from rlkit.sweeps import saved
from rlkit.sweeps.grid import Point, points
from rlkit.sweeps.jobs import Job, JobResult, pack
from rlkit.sweeps.result import Cell, Sweep
from rlkit.sweeps.workers import JobResults, on_cluster, on_this_machine

CURVES_FILE = "sweep.json"
_NOT_RUN = JobResult(error="Not run: the sweep was stopped.")


@dataclass
class _Slot:
    """A job, and what has become of it."""

    point: Point
    job: Job
    path: Path | None = None
    finished: saved.Finished | None = None
    failure: JobResult = _NOT_RUN


def sweep(
    agent: type,
    env: EnvSource,
    grid: Mapping[str, Any],
    steps: int | None = None,
    seeds: int | Sequence[int] = 8,
    *,
    folder: str | os.PathLike[str] | None = "sweeps",
    workers: int | None = None,
    cluster: str | None = None,
    group_size: int = 8,
    progress: bool = True,
    **settings: Any,
) -> Sweep:
    """Train every combination in `grid`, such as {"lr": [0.001, 0.003]}, on the same seeds.

    Other keywords are settings for every cell. Seeds train in groups of `group_size`, in `workers`
    processes (by default one per core) or on the Dask scheduler at the address `cluster`. Each
    group is saved in `folder` as it finishes, and is not trained again until something that it
    depends on changes. `folder=None` saves nothing. Ctrl-C returns what has finished.
    """
    CellStop.refuse_more()
    kind = trainable(agent)
    if not callable(env):  # a function is first called in a worker
        task = Task(env)
        kind.read_spaces(task.observation_space, task.action_space)
    if cluster is not None and not (isinstance(cluster, str) and cluster):
        raise TypeError(f"cluster must be an address, as in 'tcp://HOST:8786', not {cluster!r}.")
    if workers is not None and COUNT.clean("workers", workers) and cluster:
        raise ValueError("A cluster has its own workers. Give workers= or cluster=, not both.")
    cells = points(agent, env, grid, settings)
    steps = presets.resolve(agent, env, {})[0] if steps is None else COUNT.clean("steps", steps)
    seeds, size = seed_list(seeds), COUNT.clean("group_size", group_size)
    groups = [seeds[first : first + size] for first in range(0, len(seeds), size)]
    parcel, fingerprints = pack(agent, env, [point.complete for point in cells])
    package = package_digest()
    rows = [
        [_Slot(point, Job(parcel, i, fingerprints[i], steps, group, package)) for group in groups]
        for i, point in enumerate(cells)
    ]
    slots = [slot for row in rows for slot in row]

    home = None if folder is None else Path(folder).expanduser()
    if home:
        _fill_from(home / "cells", slots)
    reused = sum(all(slot.finished for slot in row) for row in rows)
    jobs = [slot.job for slot in slots if not slot.finished]
    results = on_cluster(jobs, cluster) if cluster and jobs else on_this_machine(jobs, workers)
    interrupted = _collect(slots, results, progress)

    result = Sweep([_cell(row) for row in rows], steps, seeds, reused, interrupted)
    if home and result.curves:
        write_curves(result.curves, home / CURVES_FILE)
    elif home:  # an earlier sweep's curves must not pass for this one's; its cells are kept
        (home / CURVES_FILE).unlink(missing_ok=True)
    return result


def _fill_from(cells: Path, slots: list[_Slot]) -> None:
    """Give each slot its file, and the result if that is there already.

    A file is found by its key, whatever its label, so a cell that another grid trained serves too.
    """
    write_atomically(cells / f".{os.getpid()}", b"").unlink()  # fail now, and not after training
    files = {path.stem.rpartition(".")[2]: path for path in cells.glob("*.cell")}
    for slot in slots:
        key, label = slot.job.key, re.sub(r"[^\w.=]+", "-", slot.point.label, flags=re.ASCII)
        slot.path = files.get(key) or cells / f"{label[:60]}.{key}.cell"
        if key in files:
            try:
                found = saved.decode(slot.path.read_bytes(), slot.path, slot.job.seeds)
                if not (user_code.edited(found.modules) or inputs.changed(found.inputs, {})):
                    slot.finished = found
            except (ValueError, OSError) as error:
                warnings.warn(f"A saved cell will be trained again. {error}", stacklevel=3)


def _collect(slots: list[_Slot], results: JobResults, progress: bool) -> bool:
    """Fill the empty slots as their results arrive. Returns whether Ctrl-C stopped it."""
    waiting = [slot for slot in slots if not slot.finished]
    said: set[str] = set()
    bar = tqdm(
        desc="Sweep",
        total=len(slots),
        initial=len(slots) - len(waiting),
        unit="group",
        disable=not progress,
        mininterval=0,
        smoothing=0,
        file=sys.stdout if in_kernel() else None,  # Jupyter paints stderr red
    )
    try:
        with bar, closing(results):
            for position, result in results:
                slot = waiting[position]
                _keep(slot, result)
                failure = [f"{slot.point.label} failed. {result.error}"] if result.error else []
                for message in {*failure, *result.warnings} - said:
                    said.add(message)
                    warnings.warn(message, stacklevel=3)
                bar.update()
    except KeyboardInterrupt:
        print("Stopped. What had finished is kept.", file=sys.stderr)
        if in_kernel():
            CellStop()
        return True
    return False


def _keep(slot: _Slot, result: JobResult) -> None:
    if result.error:  # not saved, so the next call tries again
        slot.failure = result
        return
    if slot.path:
        write_atomically(slot.path, result.data)
    slot.finished = saved.decode(result.data, slot.path or Path(), slot.job.seeds)
    if names := list(filter(user_code.is_own, user_code.edited(slot.finished.modules))):
        warnings.warn(
            f"A worker ran another version of {', '.join(names)} than is here now, so its cells "
            "will be trained again next time. On a cluster, restart the workers.",
            stacklevel=4,
        )


def _cell(row: list[_Slot]) -> Cell:
    point = row[0].point
    scores = [s.finished.scores if s.finished else np.full(len(s.job.seeds), np.nan) for s in row]
    found = [curve for slot in row if slot.finished for curve in slot.finished.curves]
    curves = [replace(c, label=point.label, settings=c.settings | point.shown) for c in found]
    cell = Cell(point.label, point.values, np.concatenate(scores), curves)
    if failure := next((slot.failure for slot in row if not slot.finished), None):
        cell.error, cell.traceback = failure.error, failure.traceback
    return cell
