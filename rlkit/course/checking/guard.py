"""Running a learner's code so that nothing it does escapes: errors, endless loops, randomness.

This guards against slips, not against malice: the code runs in the learner's own process.
"""

import contextlib
import ctypes
import io
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch

from rlkit.course.checking.result import NotYet, Words
from rlkit.support.process import borrowed_generators
from rlkit.support.user_code import is_library

ENDLESS = "a loop that never ends"  # the one mistake that any check can name
MOST_LINES = 100_000  # of the learner's own, in one call; counting is fair to slow machines
PATIENCE = 5.0  # seconds for one call, for code that hangs where lines are not counted
clock = time.monotonic  # marking puts CPU time in its place

# Plain words for the errors that newcomers to PyTorch meet most, by a phrase of the error.
_HINTS = {
    "with a bool tensor": "The flags are booleans, which PyTorch will not subtract as numbers.",
    "torch.return_types": "Along an axis, `max` returns a pair: the values and their positions.",
    "multiply sequence": "A list or a pair is being used as a number. Along an axis, `max` "
    "returns a pair: the values and their positions.",
    "Boolean value of Tensor": "An `if` asks one question, but a batch has an answer for each row.",
    "must match the size": "Two tensors have shapes that do not line up: print each `.shape`.",
    "requires grad": "NumPy cannot carry a gradient, and this function must pass one back.",
    "does not require grad": "The loss has no gradient. `act` runs without any, so compute what "
    "the loss needs inside `update`.",
    "same number of dimensions": "The index needs as many axes as the tensor that it picks from.",
    "does not support item assignment": "That input is for reading only.",
    "index out of range": "An index points past the end: compare it with what is there so far.",
    "graph a second time": "Only return the loss: it is training that calls `backward`.",
    "RecursionError": "It calls itself without ever reaching a case that stops.",
}


class Endless(BaseException):
    """Stops a learner's loop. It is not an Exception, so `except Exception` lets it through."""


@dataclass
class Call:
    """What came of calling the learner's code once."""

    value: Any = None
    error: BaseException | None = None
    printed: str = ""

    def fault(self, example: Mapping[str, Any], endless: str = "") -> NotYet:
        """The error in plain words. `endless` says why this exercise's loops tend not to end."""
        if isinstance(self.error, NotImplementedError) and _raised_by_learner(self.error):
            text = "Replace `raise NotImplementedError` with your answer, and run the cell again."
            return NotYet(text, attempted=False)
        example = {**example, **self.notes()}
        if isinstance(self.error, Endless):
            advice = endless or "Check that each pass of the loop brings it nearer to its end."
            text = f"Your code was still running long after it should have finished. {advice}"
            return NotYet(text, example, ENDLESS)
        hint = next((hint for phrase, hint in _HINTS.items() if phrase in self.summary()), "")
        return NotYet(
            f"Your code stopped with {self.summary().rstrip('.')}. {hint}".strip(), example
        )

    def summary(self) -> str:
        """The error's type and first line."""
        lines = traceback.format_exception_only(self.error)
        return next(line for line in lines if not line.startswith(" ")).splitlines()[0][:240]

    def notes(self) -> dict[str, Words]:
        """Rows for the example: the learner's line that failed, and what their code printed."""
        notes = {}
        frames = traceback.extract_tb(self.error.__traceback__) if self.error else []
        if own := [frame for frame in frames if not is_library(frame.filename)]:
            notes[f"your line {own[-1].lineno}"] = Words(own[-1].line or f"in {own[-1].name}")
        if isinstance(self.error, SyntaxError) and self.error.text:
            notes[f"your line {self.error.lineno}"] = Words(self.error.text.strip())
        if self.printed:
            notes["you printed"] = Words(self.printed.strip()[:400])
        return notes


class Guard:
    """Runs one judge, which reaches the learner's code only through `attempt` and `call`."""

    def __init__(self) -> None:
        self._lines = 0
        self._deadline = float("inf")
        self._output = io.StringIO()

    def attempt(self, function: Callable[..., Any], *arguments: Any) -> Call:
        """Call the learner's code, and keep whatever it returns, raises or prints."""
        call = Call()
        self._output.seek(0)
        self._output.truncate()
        self._lines, self._deadline = 0, clock() + PATIENCE
        torch.set_grad_enabled(True)
        try:
            call.value = function(*arguments)
        except BaseException as error:
            call.error = error
        self._deadline = float("inf")
        if self._lines > MOST_LINES and not isinstance(call.error, Endless):
            call.error = Endless()  # a bare `except` swallowed it
        call.printed = self._output.getvalue()
        return call

    def call(
        self, example: Mapping[str, Any], function: Callable[..., Any], *arguments: Any
    ) -> Any:
        """As `attempt`, but return the value, and end the check if there is an error."""
        call = self.attempt(function, *arguments)
        if call.error is not None:
            raise call.fault(example)
        return call.value

    def run(self, judge: Callable[[], None]) -> NotYet | None:
        """The judge's complaint, if any. It works in a thread, which can be left if it hangs."""
        verdict: list[NotYet | None] = []

        def work() -> None:
            sys.settrace(self._on_call)
            try:
                judge()
                verdict.append(None)
            except NotYet as complaint:
                verdict.append(complaint)
            except BaseException as error:  # an answer so odd that it cannot even be compared
                verdict.append(Call(error=error).fault({}))

        worker = threading.Thread(target=work, daemon=True)
        with (
            borrowed_generators(0),
            contextlib.redirect_stdout(self._output),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            worker.start()
            try:
                while worker.is_alive() and clock() < self._deadline:
                    worker.join(0.05)
            finally:
                _stop(worker)
        return verdict[0] if verdict else Call(error=Endless()).fault({})

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        if frame.f_code.co_name == "<module>" and self._lines <= MOST_LINES:
            self._deadline = max(self._deadline, clock() + 6 * PATIENCE)  # a slow import
        return None if is_library(frame.f_code.co_filename) else self._on_line

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._lines += 1
        if self._lines > MOST_LINES:
            # Raising ends the tracing, so if the loop swallows this, only the clock is left.
            self._deadline = clock() + 1
            raise Endless
        return self._on_line


def _stop(worker: threading.Thread) -> None:
    """Raise Endless inside a thread until it ends, or until it is clear that it cannot hear."""
    for _ in range(20):
        if not worker.is_alive():
            return
        thread = ctypes.c_ulong(worker.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Endless))
        worker.join(0.05)


def _raised_by_learner(error: BaseException) -> bool:
    """PyTorch raises NotImplementedError too, for an operation that a dtype lacks."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    return not error.args or "NotImplementedError" in (last.line or "") or not last.line
