"""Learning curves from files: our own, other programs' logs, tables and arrays of scores.

Any log becomes a `sheet` of text cells, `logs` finds the runs in a sheet, and `runs` joins what
several files say of one run.
"""

import os
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from rlkit.curves.corrections import Corrections
from rlkit.curves.groups import count, grouped
from rlkit.curves.reading import documents, runs
from rlkit.curves.reading.logs import Log, read_log
from rlkit.curves.reading.sheet import check_size, read_sheet, read_text, read_workbook
from rlkit.curves.reading.writers import SUFFIX, Choice, Name, is_mlflow, key, name_files, split
from rlkit.training.curve import Curve

HIDDEN = (".", "~$", "__MACOSX")  # Jupyter, Excel and macOS leave copies under such names
TOTALS = ("total", "totals", "subtotal", "grandtotal", "sum", "average", "mean")
FINISHED = 600  # seconds without a change, after which a last row needs no line end


class CurveFileWarning(UserWarning):
    """A file was skipped, or only part of it could be read."""


def read_curves(
    *paths: str | os.PathLike[str],
    step: str | None = None,
    value: str | None = None,
    groups: Mapping[str, str] | None = None,
    leave_out: Sequence[str] = (),
) -> list[Curve]:
    """Read files, and folders with all that is in them: a Curve for each run.

    `step` and `value` name the columns to take. `groups` and `leave_out` correct the runs that they
    name by a file, a pattern or a label. A line on standard error says what was taken. A file that
    is damaged or ambiguous raises ValueError with the line and the cause. Inside a folder it gives
    a `CurveFileWarning` instead, and the other files load.
    """
    reader = Reader(step, value)
    curves = reader.read(*paths)
    for line in reader.readings:
        print(line, file=sys.stderr)
    for problem in reader.problems:
        warnings.warn(problem, CurveFileWarning, stacklevel=2)
    return Corrections(groups, leave_out).apply(curves) if groups or leave_out else curves


class Reader:
    """Reads with one choice of columns. A file is read again only when it has changed."""

    def __init__(self, step: str | None = None, value: str | None = None) -> None:
        if not all(isinstance(name, str | None) for name in (step, value)):
            raise TypeError("step= and value= are names of columns, such as step='frames'.")
        self.choice = Choice(step, value)
        self.readings: list[str] = []  # a line for each way in which files were read
        self.problems: list[str] = []
        self._results: dict[object, tuple[object, list, list[str]]] = {}  # stamp, items, problems
        self._unended: dict[Path, bool] = {}  # whether a file's last row has no line end

    def read(self, *paths: str | os.PathLike[str]) -> list[Curve]:
        found, passed_over = _find(paths)
        places: dict[Path | Name, list] = {}  # the curves of one of our own files, or a name's logs
        for (file, required), name in zip(found.items(), name_files(tuple(found), os.getcwd())):
            status = file.stat()
            stamp = name, status.st_mtime_ns, status.st_size, self._waits(file)
            for item in self._once(file, stamp, required, partial(self._read_file, file, name)):
                places.setdefault(file if isinstance(item, Curve) else name, []).append(item)
        every = []
        for place, items in places.items():
            if isinstance(place, Name):
                required = all(found[item.paths[0]] for item in items)
                items = self._once(place, items, required, partial(runs.join, items, place))
            every += items
        if not (kept := runs.finish(every)):
            causes = self.problems or [f"{paths[0]} holds no curves: no tables, arrays or runs."]
            raise ValueError("\n".join(["No file could be read.", *causes]))
        sources = {curve.source for curve in kept}
        logs = [item for item in every if isinstance(item, Log) and item.curve.source in sources]
        for taken, each in grouped(logs, lambda log: log.taken).items():
            first, *more = dict.fromkeys(path for log in each for path in log.paths)
            where = f"{first} and {count(len(more), 'other file')}" if more else first
            self.readings.append(f"Read {count(len(each), 'run')} from {where} ({taken}).")
        if (copies := len(every) - len(kept)) and self.readings:
            self.readings.append(f"Left out {count(copies, 'curve')} that came twice.")
        if waiting := [str(file) for file in found if self._waits(file)]:
            self.readings.append(f"A last row waits for its line end in {', '.join(waiting)}.")
        if passed_over:
            names = ", ".join(map(str, passed_over[:20])) + (", ..." if passed_over[20:] else "")
            self.readings.append(f"Passed over {len(passed_over):,}, hidden or no logs: {names}")
        return kept

    def _once(self, place: object, stamp: object, required: bool, read: Callable) -> list[Any]:
        """What `read` gives, unless the `stamp` is the same as the last time."""
        last, items, problems = self._results.get(place, (None, [], []))
        if stamp != last:
            problems = self.choice.problems = []
            try:
                items = read(self.choice)
            except (ValueError, OSError) as error:
                if required and not self.choice.live:
                    raise
                # A file that was whole before may be in the middle of being written.
                problems = [f"{'Waiting for' if items else 'Skipped'} {error}"]
            self._results[place] = stamp, items, problems
        self.problems += problems
        return items

    def _waits(self, path: Path) -> bool:
        """Whether the file's last row may be half written."""
        unended = self.choice.live and self._unended.get(path, False)
        return unended and time.time() - path.stat().st_mtime < FINISHED

    def _read_file(self, path: Path, name: Name, choice: Choice) -> list[Any]:
        """The curves in one of our own files. Of any other, its logs, or its scalars."""
        if (suffix := path.suffix.lower()) == ".rlkit":
            from rlkit.storage.runs import stored_curves  # here, because it imports PyTorch

            return _chosen(stored_curves(path), path, choice)
        check_size(path)
        if "tfevents" in path.name:
            return documents.read_events(path, choice)
        if suffix in (".npy", ".npz"):
            return read_log(documents.read_arrays(path, choice), name, choice)
        if suffix in (".xlsx", ".xlsm"):
            return _read_worksheets(path, name, choice)
        found = documents.parse_whole(text := read_text(path))
        self._unended[path] = found is None and not text.endswith(("\n", "\r"))
        if self._waits(path):
            text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
        if found is None and re.match(r'\s*(\{\s*"|\[\s*[\[{])', text):
            return read_log(documents.read_lines(text, path), name, choice)
        if found is None:
            return _read_table(text, path, name, choice)
        if isinstance(found, dict) and {"format", "curves"} <= found.keys():
            return _chosen(documents.curves_in(documents.parse_own(text, path), path), path, choice)
        tags = documents.scalars_in_json(found, path, choice)
        return tags or read_log(documents.read_document(found, path, choice), name, choice)


def _find(paths: Sequence[Any]) -> tuple[dict[Path, bool], list[Path]]:
    """Each log once, with whether it was asked for by name; and all else that the folders hold."""
    if not paths:
        raise ValueError("Give at least one file or folder: read_curves('runs').")
    found: dict[str, tuple[Path, bool]] = {}
    others = []
    for given in paths:
        if not isinstance(given, str | os.PathLike):
            raise TypeError(f"Expected a path, not {given!r:.40}. For a list: read_curves(*paths).")
        if not ((path := Path(given).expanduser()).is_dir() or path.is_file()):
            raise FileNotFoundError(f"{path} does not exist. Paths start from {Path.cwd()}.")
        for file in _within(path) if path.is_dir() else [path]:
            is_log = (SUFFIX.search(file.name) or is_mlflow(file)) and os.path.isfile(file)
            if file is path or (is_log and not file.name.startswith(HIDDEN)):
                found.setdefault(os.path.realpath(file), (file, file is path))
            else:
                others.append(file)
    return dict(found.values()), others


def _within(folder: Path) -> Iterator[Path]:
    for path in map(folder.joinpath, sorted(os.listdir(folder))):
        opens = os.path.isdir(path) and os.access(path, os.R_OK) and not path.is_symlink()
        yield from _within(path) if opens and not path.name.startswith(HIDDEN) else [path]


def _read_table(text: str, path: Path, name: Name, choice: Choice) -> list[Any]:
    if re.match(r"\s*1\d{12}[ ,;\t]\S+[ ,;\t]\d+\s", text):  # MLflow: milliseconds, value, step
        text = re.sub(r"\A\s*(?=\d+(.))", r"Wall_time\1Value\1Step\n", text)
    sheet = read_sheet(text, path, choice)
    if curves := documents.read_exported(sheet):
        return _chosen(curves, path, choice)
    for column in sheet.columns:  # a row of totals would pass for one more curve
        if key(column[-1]) in TOTALS and len(column) > 1 and column.count(column[-1]) == 1:
            raise sheet.error(-1, f"this {column[-1].strip()!r} row is no episode. Delete it.")
    return documents.scalars_in_sheet(sheet, choice) or read_log(sheet, name, choice)


def _read_worksheets(path: Path, name: Name, choice: Choice) -> list[Any]:
    found, texts = [], read_workbook(path)
    for title, text in texts.items():
        label, seed, env, _ = split(title if len(texts) > 1 else "")  # as a file's name in a folder
        label, seed = f"{name.label}/{label}".strip("/"), name.seed if seed is None else seed
        try:
            found += _read_table(text, path, Name(label, seed, env or name.env), choice)
        except ValueError as error:
            choice.problems.append(f"Skipped the worksheet {title!r} of {error}")
    if not found:
        raise ValueError("\n".join([f"{path}: no worksheet holds a log.", *choice.problems]))
    return found


def _chosen(curves: list[Curve], path: Path, choice: Choice) -> list[Curve]:
    """Our own files need no choice, but their returns must not stand beside another's `value`."""
    value = choice.value or "return"
    if lacking := [curve for curve in curves if value not in ("return", *curve.metrics)]:
        raise ValueError(f"{path}: {choice.ask(['value'], ['return', *lacking[0].metrics])}")
    for curve in curves:
        (curve.steps, curve.returns), curve.source = curve.series(value), path.as_posix()
    return curves
