"""Writing the notebooks and assets into a course folder, with no edit of a learner's lost."""

import json
from collections.abc import Iterator
from pathlib import Path

from rlkit.course import paths
from rlkit.course.learner.folder import (
    EDITIONS,
    HOMEWORK,
    LEARNERS,
    MANIFEST,
    SOLVED,
    VERSION,
    digest,
    read_manifest,
)
from rlkit.course.lessons import Lesson, all_lessons, find_lesson
from rlkit.support.files import free_name, write_atomically


def write_course(folder: Path, edition: str = LEARNERS) -> list[str]:
    """Write what is missing and update what is untouched. Returns the edited files that it kept.

    A file counts as untouched only if it is, byte for byte, what was last written there.
    """
    _refuse_unfit(folder)
    written, kept = read_manifest(folder)["files"], []
    newer: dict[str, str] = {}  # for an edited copy of an older edition, the new one's digest
    for name, data in list(_contents(folder, edition)):
        path = folder / name
        present = digest(path.read_bytes()) if path.exists() else None
        if present not in (None, written.get(name), digest(data)):
            kept.append(name)
            if name.endswith(".ipynb") and name in written and written[name] != digest(data):
                lesson = find_lesson(name, folder)
                today = [digest(_notebook(lesson, each)) for each in EDITIONS]
                newer |= {} if written[name] in today else {lesson.name: today[0]}
            continue
        if present != digest(data):
            write_atomically(path, data)
        written[name] = digest(data)
    flags = {name: name == edition for name in (SOLVED, HOMEWORK)}
    manifest = {"version": VERSION, **flags, "files": written, "newer": newer}
    write_atomically(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
    return kept


def write_fresh(folder: Path, lesson: Lesson, edition: str) -> Path:
    """A new copy of one lesson beside the learner's own, under a name that is not yet taken."""
    _refuse_unfit(folder)
    stem = f"{lesson.name}_{'solved' if edition == SOLVED else 'fresh'}"
    return write_atomically(free_name(folder / f"{stem}.ipynb"), _notebook(lesson, edition))


def _notebook(lesson: Lesson, edition: str) -> bytes:
    from rlkit.course.authoring import editions, homework  # nbformat takes seconds to load

    if edition == HOMEWORK:
        return editions.to_bytes(homework.build(lesson))
    return editions.to_bytes(editions.build(lesson, edition == SOLVED))


def _contents(folder: Path, edition: str) -> Iterator[tuple[str, bytes]]:
    for lesson in all_lessons(folder):
        yield f"{lesson.name}.ipynb", _notebook(lesson, edition)
    yield "glossary.md", paths.notebooks("glossary.md").read_bytes()
    for path in sorted(paths.assets().rglob("*")):
        if path.is_file() and path.suffix not in (".py", ".pyc"):
            yield f"assets/{path.relative_to(paths.assets()).as_posix()}", path.read_bytes()


def _refuse_unfit(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Give the name of a folder.")
    if folder.resolve() == paths.notebooks():
        raise ValueError(f"{folder} holds the course's originals. Choose another folder.")
