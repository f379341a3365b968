"""Which code is the user's own, and not Python's, rlkit's or an installed package's."""

import functools
import hashlib
import importlib.util
import inspect
import os
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

PACKAGE = Path(__file__).parents[1]

_LIBRARIES = "<frozen", f"{PACKAGE}{os.sep}", sysconfig.get_path("stdlib") + os.sep
_first_seen: dict[int, tuple[ModuleSpec | None, str]] = {}  # a reload makes a new spec


@functools.cache
def is_library(filename: str) -> bool:
    """Packages may be in several places: `pip install --user`, or a folder shared by a class."""
    installed = {"site-packages", "dist-packages"}.intersection(Path(filename).parts)
    return bool(installed) or filename.startswith(_LIBRARIES)


def is_own(module: str) -> bool:
    """Whether a module is one of the user's files, which another process could import."""
    top = module.partition(".")[0]
    if top in ("", "__main__", "sitecustomize") or top in sys.stdlib_module_names:
        return False
    if (spec := _find(top)) is None:
        return top in sys.modules
    places = [spec.origin] if spec.origin else spec.submodule_search_locations or []
    return not any(map(is_library, places))


def is_users(module: str | None) -> bool:
    """Whether a module is a notebook, a script or one of the user's files."""
    return module == "__main__" or is_own(module or "")


def takes(function: Callable, count: int) -> bool:
    """Whether `function` can be called with this many arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # a built-in that does not tell: calling it will show
        return True
    return True


def file_digest(module: str) -> str:
    """Of the file as it is now. Another package's compiled files are too large to read."""
    path = Path(getattr(_find(module), "origin", None) or "")
    wanted = path.is_file() and (path.suffix == ".py" or is_own(module))
    return hashlib.sha256(path.read_bytes()).hexdigest() if wanted else ""


def imported_digest(module: str) -> str:
    """Of the file as it was when this process first looked at the imported module."""
    spec = _find(module)
    return _first_seen.setdefault(id(spec), (spec, file_digest(module)))[1]


def imported() -> dict[str, str]:
    """The user's files that this process has run, each with its digest."""
    digests = {name: imported_digest(name) for name in sorted(sys.modules) if is_own(name)}
    return {name: digest for name, digest in digests.items() if digest}


def edited(digests: dict[str, str]) -> list[str]:
    return [name for name, digest in digests.items() if file_digest(name) != digest]


def _find(module: str) -> ModuleSpec | None:
    """Where a module is, without running it or the packages above it."""
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    parent = module.rpartition(".")[0]
    with suppress(ImportError, ValueError, KeyError):
        if not parent:
            return importlib.util.find_spec(module)
        folders = getattr(_find(parent), "submodule_search_locations", None)
        return PathFinder.find_spec(module, list(folders or ()))
    return None
