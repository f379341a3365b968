"""Running a notebook from the top and judging its answers, in a process that may be ended."""

import functools
import importlib
import os
import re
import sys
import threading
import time
import traceback
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NoReturn

import numpy as np
import torch
from IPython.core.interactiveshell import InteractiveShell

import rlkit
from rlkit import course
from rlkit.course import paths
from rlkit.course.checking import Result, guard, pace
from rlkit.course.classroom.marking.confinement import confine
from rlkit.course.classroom.marking.statements import CELL, needed, statements
from rlkit.course.classroom.marking.submission import Submission
from rlkit.course.exercises import EXERCISES, check
from rlkit.course.lessons import EXTRA
from rlkit.run import Run
from rlkit.support import pool
from rlkit.support.user_code import PACKAGE, is_library, is_own

BORROWED = "the course's own code"
_OURS = re.escape(f"{PACKAGE}{os.sep}")
_SLOW = re.compile(rf"^{_OURS}(?!course.classroom.marking)|packages.(matplotlib|scipy)\W")
_NOT_RUN = re.compile(r"with \S*(Permission|NotFound|Import|OS|EOF|URL|Name)Error|marking|running")
_TABLES = dict | list | set | np.ndarray | torch.Tensor
_MAIN_METHODS = ("update", "add", "sample", "step", "forward")

Verdict = tuple[Result, str]  # with the reason for the instructor to look, if there is one


def examine(
    caller: pool.Caller, work: Submission, scratch: Path, own: Path | None, lost: dict[str, str]
) -> list[Verdict] | Exception:
    """`own` is the instructor's course. `lost` has the steps that ended earlier processes."""
    for stream in 0, 1, 2:
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    if own and (file := own / EXTRA / "exercises.py").exists():
        sys.path.insert(0, str(own))
        try:
            importlib.import_module(f"{EXTRA}.exercises")
        except Exception as error:
            return ValueError(f"{file} stopped with {guard.Call(error=error).summary()}")
        for name in [n for n in [*sys.modules] if is_own(n) and n.split(".")[0] != EXTRA]:
            del sys.modules[name]  # the learner may have a file of the same name
    lessons = [paths.notebooks("source"), *([own / EXTRA] if own else [])]
    confine(scratch, [PACKAGE, paths.assets(), *lessons])
    os.environ.update(MPLBACKEND="agg", PYTHONBREAKPOINT="0", RLKIT_STATIC="1")
    torch.set_num_threads(1)
    time.sleep, Run.progress = lambda seconds: None, _no_training  # type: ignore[method-assign]
    guard.clock = lambda: pool.effort(time.process_time())
    pace.slow_lines = lambda answer, *tasks: ""  # advice on speed, which takes seconds to find
    for module in rlkit, course:
        names = [name for name in module.__all__ if name.startswith(("train", "sweep"))]
        vars(module).update(dict.fromkeys(names, _no_training))
    try:
        return Examiner(work, caller, lost).verdicts()
    except pool.WorkerLost as stuck:
        return stuck


def _no_training(*arguments: Any, **keywords: Any) -> NoReturn:
    raise RuntimeError("marking trains nothing, so an answer cannot depend on a run")


class Examiner:
    """An answer is judged after its cell, at its check and at the end, until it has passed."""

    def __init__(self, work: Submission, caller: pool.Caller, lost: dict[str, str]) -> None:
        self.work, self.caller, self.lost = work, caller, lost
        main = sys.modules["__main__"] = ModuleType("__main__")
        shell = functools.cache(lambda: InteractiveShell(user_module=main))  # it runs the magics
        self.space, self.own_files = vars(main), (CELL, os.getcwd())
        self.space.update(display=print, get_ipython=shell)
        self.every = list(statements(work.code, work.exercises))
        self.needs = {name: needed(self.every, name, work.stands_for) for name in work.exercises}
        self.errors: dict[int, BaseException] = {}
        self.written: dict[str, Any] = {}  # what the learner last put in each answer's variable
        self.versions: dict[str, list[tuple[str, Any]]] = {name: [] for name in work.exercises}
        self.results: dict[str, list[Result]] = {name: [] for name in work.exercises}
        self.passed: dict[str, Any] = {}

    def verdicts(self) -> list[Verdict]:
        changed: set[str] = set()
        for at, (this, following) in enumerate(pairwise([*self.every, *self.every[-1:]])):
            changed |= self._run(at)
            if this.is_check or (following.cell != this.cell and not following.is_check):
                self._judge(changed, versions=1)
                changed.clear()
        # A cell that was moved can run once the names that it lacks are there.
        waiting = sorted(set().union(*self.needs.values()))
        while (later := [i for i in waiting if type(self.errors.get(i)) is NameError]) != waiting:
            for at in (waiting := later):
                self._run(at)
        self._judge({*self.needs}, versions=10)
        return [self._verdict(name) for name in self.needs]

    def _begin(self, step: str, own: set[str]) -> None:
        """Exercises that are not in `own` get their answer that passed, or else the reference."""
        if step in self.lost:
            raise RuntimeError(f"it {self.lost[step]}")
        self.caller.report(step)
        for variable, name in self.work.stands_for.items():
            self.space.pop(variable, None)
            if name not in own:
                self.space[variable] = self.passed.get(name, EXERCISES[name].reference)
            elif variable in self.written:
                self.space[variable] = self.written[variable]

    def _run(self, at: int) -> set[str]:
        """Run a statement, and give the exercises whose answers it set, changed or checked."""
        statement, stands_for = self.every[at], self.work.stands_for
        if not (unpassed := self.needs.keys() - self.passed):
            return set()
        changed = {stands_for[each] for each in statement.sets & stands_for.keys()}
        before = dict(self.space)
        self.errors.pop(at, None)
        try:
            self._begin(f"statement {at}", changed or {n for n in unpassed if not self.results[n]})
            before = dict(self.space)
            if isinstance(statement.code, Exception):
                raise statement.code
            sys.settrace(None if any(at in self.needs[name] for name in unpassed) else _Brief())
            exec(statement.code, self.space)
        except BaseException as error:
            self.errors[at] = error
        sys.settrace(None)
        for variable, name in stands_for.items():
            if (value := self.space.get(variable)) is not before.get(variable):
                self.written[variable] = value
                changed.add(name)
                if all(value is not old for _, old in self.versions[name]):
                    self.versions[name].append((variable, value))
        return changed

    def _judge(self, names: set[str], versions: int) -> None:
        for name in filter(names.__contains__, self.needs):
            for number in range(len(self.versions[name]))[-versions:]:
                if name not in self.passed:
                    self.results[name].append(self._check(name, number))

    def _check(self, name: str, number: int) -> Result:
        variable, value = self.versions[name][number]
        try:
            self._begin(f"{name} {number}", {name})
        except RuntimeError as error:
            return Result(name, False, f"In marking, {error}.")
        self.space[variable], watch = value, _Watch(EXERCISES[name].reference, self.own_files)
        threads = threading.active_count()
        threading.setprofile(watch)  # a check calls the answer in a new thread
        result = check(name, value)
        threading.setprofile(None)
        if result.mistake == guard.ENDLESS and threading.active_count() > threads:
            raise pool.WorkerLost("ran into a loop that never ends")  # it would slow all the rest
        if result.passed and (watch.borrowed or not watch.own_code_ran):
            text = "This answer is the course's own code, or calls it. Write the steps yourself."
            return Result(name, False, text, BORROWED)
        if result.passed:
            self.passed[name] = value
        read = self._read_by(name)
        called = {each for variable, each in self.work.stands_for.items() if variable in read}
        lent = "`, `".join(sorted(called - {name, *self.passed}))
        return replace(result, footnote=lent and f"It ran with the reference `{lent}`.")

    def _read_by(self, name: str) -> set[str]:
        return set().union(*(self.every[at].reads for at in self.needs[name]))

    def _verdict(self, name: str) -> Verdict:
        """The feedback is about the last try that got furthest."""
        text = f"The notebook has no `{self.work.exercises[name]}` that you have written."
        tries = [*self.results[name][::-1], Result(name, False, text, attempted=False)]
        best = max(tries, key=lambda r: (r.passed, r.attempted, r.mistake != BORROWED))
        if best.passed:
            return best, ""
        errors = {}
        tables = {each for each in self._read_by(name) if isinstance(self.space.get(each), _TABLES)}
        filling = {at for at in self.errors if self.every[at].reads & tables}  # as in `fill(table)`
        for at in sorted(self.needs[name] & self.errors.keys() | filling):
            statement, call = self.every[at], guard.Call(error=self.errors[at])
            errors[f"cell {statement.cell}, line {statement.line}"] = call.summary()
            if not best.attempted and self.work.exercises[name] in statement.sets:
                fault = call.fault({})
                best = Result(name, False, fault.diagnosis, example=fault.example)
        reasons = [f"{place}: {error}" for place, error in errors.items()]
        reasons += [each.diagnosis for each in tries if _NOT_RUN.search(each.diagnosis)]
        if name in self.work.shown_as_passed:
            reasons.append("The saved output says that it passed.")
        return replace(best, example={**best.example, **errors}), next(iter(reasons), "")


class _Brief:
    """A trace function for a statement that no answer seems to need.

    It ends the statement in rlkit, Matplotlib or SciPy, at a step of training, or in a long loop.
    """

    lines = 0

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        file = frame.f_code.co_filename
        self.lines += event == "line"
        trains = is_library(file) and frame.f_code.co_name in ("step", "backward")
        if trains or self.lines > guard.MOST_LINES or _SLOW.search(file):
            raise guard.Endless
        return None if is_library(file) else self


class _Watch:
    """Sees whether a check ran any code of the learner's, and whether that used the reference."""

    def __init__(self, reference: Any, own_files: tuple[str, ...]) -> None:
        self.reference, self.own_files = reference, own_files
        parts = [reference, *(getattr(reference, name, None) for name in _MAIN_METHODS)]
        self.codes = [getattr(part, "__code__", None) for part in parts]
        self.own_code_ran = self.borrowed = False

    def __call__(self, frame: FrameType, event: str, argument: Any) -> None:
        if event != "call":
            return
        if (code := frame.f_code).co_filename.startswith(self.own_files):
            self.own_code_ran = True
        elif code not in self.codes:
            return
        elif isinstance(self.reference, type):
            self.borrowed |= isinstance(frame.f_locals.get("self"), self.reference)
        else:  # the check calls the reference too
            callers = (each.f_code.co_filename for each, _ in traceback.walk_stack(frame.f_back))
            self.borrowed |= any(file.startswith(self.own_files) for file in callers)
