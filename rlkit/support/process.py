"""Process-wide switches, borrowed for a moment and then put back."""

import io
import random
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from types import FrameType
from typing import Any
from unittest.mock import patch

import numpy as np
import torch


@cache
def _keep_freed_memory() -> None:
    """Linux's allocator returns spare memory to the system, and would fetch it back page by page
    at every update. It keeps twice the largest block that was ever freed, so free a large one."""
    np.empty(2**24, np.uint8)


@contextmanager
def cpu_settings(threads: int) -> Iterator[None]:
    """Small networks run best on one thread, and Adam's fading averages turn into denormal
    numbers, on which many processors are a hundred times slower."""
    _keep_freed_memory()
    before, flushing = torch.get_num_threads(), sys.float_info.min / 2 == 0
    if before != threads:
        torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushing)
        if before != threads:
            torch.set_num_threads(before)


def seed_generators(seed: int) -> None:
    """Seed the global generators of Python, NumPy and PyTorch, which a user's code may draw on."""
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)


@contextmanager
def borrowed_generators(seed: int | None = None, numpy: Any = None) -> Iterator[None]:
    """The caller finds the global generators as it left them, whatever is drawn inside.

    A small bit generator, `numpy`, may stand in for NumPy's, which is slow to save.
    """
    legacy: Any = np.random
    theirs, pythons, torchs = legacy.get_bit_generator(), random.getstate(), torch.get_rng_state()
    numpys = numpy.state if numpy else legacy.get_state(legacy=False)
    try:
        if numpy:
            legacy.set_bit_generator(numpy)
        if seed is not None:
            seed_generators(seed)
        yield
    finally:
        random.setstate(pythons)
        torch.default_generator.set_state(torchs)
        legacy.set_bit_generator(theirs)
        if numpy:
            numpy.state = numpys
        else:
            legacy.set_state(numpys)


@contextmanager
def unseen() -> Iterator[None]:
    """For work that is not the real training: nothing is printed, and no breakpoint stops."""
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(io.StringIO()))
        stack.enter_context(redirect_stderr(io.StringIO()))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(patch.object(sys, "breakpointhook", lambda *_, **__: None))
        if "pdb" in sys.modules:
            stack.enter_context(patch("pdb.set_trace", sys.breakpointhook))
        yield


@contextmanager
def interrupts_deferred() -> Iterator[threading.Event]:
    """Ctrl-C sets the event, so that a step can finish whole. A second one interrupts at once."""
    asked = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield asked
        return

    def note(number: int, frame: FrameType | None) -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()

    before = signal.signal(signal.SIGINT, note)
    try:
        yield asked
    finally:
        signal.signal(signal.SIGINT, before)
