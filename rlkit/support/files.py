"""Writing a file so that it is either whole or not there, and claiming a folder to write in."""

import errno
import itertools
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

_RETRIES = (0.05, 0.1, 0.2, 0.4)  # seconds


def write_atomically(path: str | os.PathLike[str], data: bytes) -> Path:
    """Write beside `path`, then rename: a crash part-way leaves any older file untouched."""
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file.")
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with _explained(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            _replace(partial, path)
    finally:
        with suppress(OSError):
            partial.unlink()
    return path


def free_name(path: Path, mark: str = "", taken: Callable[[Path], bool] = os.path.lexists) -> Path:
    """`path`, unless that is taken. Then `mark` and a number from 2 up are added to its stem."""
    numbered = (path.with_stem(f"{path.stem}{mark}{n}") for n in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not taken(each))


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make a folder and hold it against other processes. A process that dies lets go of it."""
    lock = filelock.FileLock(folder / ".lock", timeout=0)
    with _explained(folder), suppress(filelock.Timeout):
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    if not lock.is_locked:
        raise BlockingIOError(
            f"Another rlkit is writing in {folder}. Wait for it, stop it, or choose another folder."
        )
    try:
        yield
    finally:
        lock.release()


def _replace(new: Path, old: Path) -> None:
    """Windows refuses while another program, such as a virus scanner, has the old file open."""
    for pause in _RETRIES:
        with suppress(PermissionError):
            return os.replace(new, old)
        time.sleep(pause)
    return os.replace(new, old)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cure = "Choose another folder."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            cure = "Free some space, or choose a folder on another disk."
        elif isinstance(error, PermissionError):
            cure = "Close any program that has it open, or choose another folder."
        explained = type(error)(f"Cannot save {path}: {error.strerror or error}. {cure}")
        explained.errno = error.errno
        raise explained from error
