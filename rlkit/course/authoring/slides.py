"""A lesson's slides, as one HTML file: its cells tagged `slide`, its exercises and its results."""

import hashlib
import html
import re
from collections.abc import Iterator
from pathlib import Path
from string import Template

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from rlkit.course.authoring.editions import FOLDED, tags
from rlkit.course.authoring.rendering import THEME, embedded, maths, result, scripts
from rlkit.course.lessons import Lesson
from rlkit.curves import web
from rlkit.support.files import free_name, write_atomically

MOST_LINES = 20  # of code on one slide, unless they have no blank line between them
_HEADING = re.compile(r"^#+ (.+)$", re.M)
_NOT_FOR_A_TALK = re.compile(r"course\.use\(|rlkit\.(check|panel)\(")
_MARKDOWN = (
    MarkdownIt("commonmark")
    .enable("table")
    .use(
        dollarmath_plugin,
        renderer=lambda latex, options: maths(latex, options["display_mode"]),
        double_inline=True,
    )
)


def slides(lesson: Lesson, cells: list[NotebookNode]) -> str:
    """The deck, from the cells that `execute` gives."""
    title, bodies = html.escape(lesson.title), list(_bodies(cells))
    if not bodies or "<h1>" not in bodies[0]:
        bodies.insert(0, f"<h1>{title}</h1>")
    sections = "\n".join(
        f"<section><div>{body}</div><footer>{title} &emsp; {n} / {len(bodies)}</footer></section>"
        for n, body in enumerate(bodies, 1)
    )
    sheet = (THEME / "static" / "results.css").read_text(encoding="utf-8")
    sheet = sheet.replace("maths.woff", embedded(THEME / "static" / "maths.woff", "font"))
    sheet += HtmlFormatter(style="xcode").get_style_defs(".highlight")
    sections += scripts(sections, f"<script>{web.PLOTLY.read_text(encoding='utf-8')}</script>")
    page = Template((THEME / "slides.html").read_text(encoding="utf-8"))
    return page.substitute(title=title, sheet=sheet, sections=sections)


def write_deck(folder: Path, lesson: Lesson, cells: list[NotebookNode]) -> Path:
    """Replace the deck, unless it has been edited: then the new one goes beside it."""
    path = free_name(folder / f"{lesson.name}.html", "_", _edited)
    return write_atomically(path, _signed(slides(lesson, cells).encode()))


def _signed(deck: bytes) -> bytes:
    return deck + f"<!-- {hashlib.sha256(deck).hexdigest()} -->".encode()


def _edited(path: Path) -> bool:
    return path.exists() and (deck := path.read_bytes()) != _signed(deck.rpartition(b"<!-- ")[0])


def _bodies(cells: list[NotebookNode]) -> Iterator[str]:
    heading, task, after_slide = "", "", False  # `task` is the text since the latest heading
    caption = ""  # the paragraph that leads to the next results
    for cell in cells:
        if cell.metadata.maths or FOLDED in cell.metadata or "test-solution" in tags(cell):
            continue
        slide, solved = "slide" in tags(cell), cell.metadata.solved
        if cell.cell_type == "markdown":
            text, caption = cell.source, _last_paragraph(cell.source)
            for found in _HEADING.finditer(re.sub(r"(?s)```.*?```", "", text)):
                task, text = "", cell.source[cell.source.rfind(found[0]) :]
                if not found[1].startswith("Exercise"):
                    heading = _MARKDOWN.render(f"## {found[1]}")
            task = f"{task}\n\n{text}" if not slide and (task or _HEADING.match(text)) else ""
            yield from [_MARKDOWN.render(cell.source)] if slide else []
        elif solved != cell.source:
            top = _MARKDOWN.render(task or "## Write it")
            if len(task) + 60 * cell.source.count("\n") > 900:  # too much for one slide
                yield from [top] if task else []
                top = "<h2>Write it</h2>"
            yield from (top + code for code in _code(cell.source) if "NotImplemented" in code)
            yield from (f"<h2>One solution</h2>{code}" for code in _code(solved))
            task = ""
        else:
            yield from _code(solved) if slide else []
            shown = "" if _NOT_FOR_A_TALK.search(solved) else result(cell)
            # Printed text is shown only where a slide leads to it.
            if shown and (slide or after_slide or re.search(r"<(img|div|table)", shown[1:])):
                yield heading + caption + shown
        after_slide = slide


def _last_paragraph(text: str) -> str:
    """As HTML, with any list that follows it. A folded answer or a picture does not count."""
    text = re.split(r"(?m)^#+ .*|</details>", re.sub(r"(?s)<div.*?</div>", "", text))[-1]
    return _MARKDOWN.render(re.split(r"\n\n(?![-|$]|\d\.)", text.strip())[-1])


def _code(source: str) -> list[str]:
    """Long code is split at blank lines, to stay large enough for a projector."""
    pages: list[str] = []
    for block in source.split("\n\n"):
        fits = pages and (pages[-1] + block).count("\n") + 3 <= MOST_LINES
        pages.append(f"{pages.pop()}\n\n{block}" if fits else block)
    return [highlight(page, PythonLexer(), HtmlFormatter()) for page in pages]
