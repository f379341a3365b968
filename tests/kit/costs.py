"""Measure each lesson's wait, and store it for `rlkit doctor`. Run it on a quiet machine.

python -m tests.kit.costs [LESSON ...] [--against COMMIT] [--again] [--check]
"""

import argparse
import json
import platform
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import nbformat

from rlkit.course import doctor
from rlkit.course.lessons import all_lessons, find_lesson
from rlkit.support import machine
from rlkit.support.files import write_atomically
from tests.kit.execute import errors, execute
from tests.kit.notebooks import ROOT, environment, for_testing

# Run in another commit's folder, whose own kit builds its own lesson.
BUILD = """import sys, nbformat
from tests.kit import costs
nbformat.write(costs.for_testing(costs.find_lesson(sys.argv[1]), True, "full"), sys.argv[2])"""


class Cost(NamedTuple):
    """Seconds and megabytes count the kernel's workers too."""

    wait: float
    cpu: float
    shared: float  # the seconds of work that were divided between cores
    megabytes: float
    problems: list[str]

    def __str__(self):
        return f"{self.wait:.0f} s ({self.cpu:.0f} CPU s, {self.megabytes:.0f} MB)"


def measure(notebook, folder=None, root=ROOT):
    """With live widgets. Cells of assertions take no time, as no learner waits for them."""
    execute(notebook, static=False, folder=folder, root=root)
    costs = [cell.metadata["cost"] for cell in notebook.cells if not is_test(cell)]
    wait, cpu = (sum(cost[name] for cost in costs) for name in ("wall", "cpu"))
    # Work that is divided between n cores makes the wait shorter by (n - 1) / n of it.
    saved, cores = sum(max(cost["cpu"] - cost["wall"], 0) for cost in costs), doctor.useful_cores()
    shared = saved * cores / (cores - 1) if cores > 1 else 0
    peak = max(cell.metadata["cost"]["megabytes"] for cell in notebook.cells)
    return Cost(wait, cpu, shared, peak, errors(notebook))


def is_test(cell):
    return any(tag.startswith("test") for tag in cell.metadata.get("tags", []))


def as_read(notebook):
    """Only the cells that a learner sees."""
    cells = notebook.cells
    notebook.cells = [cell for cell in cells if not (is_test(cell) or cell.metadata.get("added"))]
    return notebook


def measure_at(commit, lesson):
    """None if that commit had no such lesson."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        if not Path(folder, "notebooks", f"{lesson.name}.ipynb").exists():
            return None
        Path(folder, "tests", "__init__.py").touch()  # or this checkout's tests would be imported
        subprocess.run([sys.executable, "-m", "compileall", "-q", "rlkit"], cwd=folder, check=True)
        command = [sys.executable, "-c", BUILD, lesson.name, file := Path(folder, "built.ipynb")]
        subprocess.run(command, cwd=folder, env=environment(root=folder), check=True)
        return measure(as_read(nbformat.read(file, as_version=4)), root=folder)


def store(lesson, cost, short_run):
    """The other lessons' costs are converted to this machine."""
    seconds, shared = doctor.predict_waits(short_run), doctor.scaled("shared_seconds", short_run)
    seconds[lesson.name], shared[lesson.name] = cost.wait, cost.shared
    costs = {
        "version": 1,
        "machine": f"{platform.system()} {platform.machine()}",
        "cores": doctor.useful_cores(),
        "short_run_seconds": round(short_run, 3),
        "lesson_seconds": {name: round(seconds[name], 1) for name in sorted(seconds)},
        "shared_seconds": {name: round(shared[name], 1) for name in sorted(shared)},
    }
    write_atomically(doctor.COSTS, (json.dumps(costs, indent=2) + "\n").encode())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="*", type=find_lesson, help="default: all")
    parser.add_argument("--against", metavar="COMMIT", help="also measure that commit's lessons")
    parser.add_argument("--again", action="store_true", help="also a second run, in a new kernel")
    parser.add_argument("--check", action="store_true", help="only compare with the prediction")
    args = parser.parse_args()
    if machine.cores() == 1 and not args.check:
        parser.error("One core cannot show which work is divided. Use two or more, or --check.")
    short_run = statistics.median(doctor.time_short_run() for _ in range(3))
    predicted, pairs = doctor.predict_waits(short_run), []
    for lesson in args.lessons or all_lessons():
        with tempfile.TemporaryDirectory() as folder:
            costs = {
                name: measure(as_read(for_testing(lesson, True, "full")), folder)
                for name in ["now", "again"][: 1 + args.again]
            }
        if args.against and (then := measure_at(args.against, lesson)):
            costs[args.against] = then
            pairs.append((costs["now"].wait, then.wait))
        for name, cost in costs.items():
            print(f"{lesson.name}, {name}: {cost}", *cost.problems, sep="\n", flush=True)
        if args.check:
            print(f"{lesson.name}, predicted: {predicted.get(lesson.name, 0):.0f} s")
        elif not costs["now"].problems:
            store(lesson, costs["now"], short_run)
    if pairs:
        now, then = map(sum, zip(*pairs))
        print(f"In all: {now:.0f} s against {then:.0f} s, which is {now / then:.2f} of it")


if __name__ == "__main__":
    main()
