"""What every lesson promises: see "Adding a lesson" in docs/contributing.md."""

import ast
import builtins
import inspect
import re

import gymnasium as gym
import pytest
import torch

from rlkit import presets, textbook
from rlkit.course.authoring import editions
from rlkit.course.lessons import all_lessons
from rlkit.envs.making import SPEAKER_LISTENER
from tests.kit.notebooks import ROOT

CELLS = {lesson.name: editions.read_cells(lesson, solved=True) for lesson in all_lessons()}
every_lesson = pytest.mark.parametrize("lesson", CELLS)


def code_of(cells):
    return ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code"))


def shown(lesson):
    return [cell for cell in CELLS[lesson] if not editions.tags(cell) & editions.TEST_TAGS]


# The solutions and rlkit.textbook


def solved_class(lesson, cell):
    """The last class in a cell, made from the lesson's imports and definitions alone."""
    cells = shown(lesson)
    kinds = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef
    body = [n for n in code_of(cells[: cells.index(cell) + 1]).body if isinstance(n, kinds)]
    names = {}
    exec(compile(ast.Module(body, []), lesson, "exec"), names)
    return names[[node.name for node in body if isinstance(node, ast.ClassDef)][-1]]


def defaults(agent):
    """The constructor's keywords, with those that it hands on to its parents."""
    signatures = [inspect.signature(kind.__init__) for kind in reversed(agent.__mro__)]
    every = [each for signature in signatures for each in signature.parameters.values()]
    return {each.name: each.default for each in every if each.default is not each.empty}


class Batch:
    """Random transitions. Weights and steps are ones, unless named in `varied`."""

    def __init__(self, observations, actions, varied, rows=16):
        def each(make, spaces=actions):
            team = isinstance(spaces, dict)
            return {name: make(space) for name, space in spaces.items()} if team else make(spaces)

        def draw(space):
            if isinstance(space, gym.spaces.Discrete):
                return torch.randint(space.n, (rows,))
            return 2 * torch.rand(rows, *space.shape) - 1

        self.read = set()
        self.fields = {
            "observation": each(draw, observations),
            "action": each(draw),
            "reward": each(lambda _: 3 * torch.randn(rows)),
            "next_observation": each(draw, observations),
            "terminated": each(lambda _: torch.rand(rows) < 0.3),
            "weight": each(lambda _: torch.rand(rows) ** ("weight" in varied)),
            "steps": each(lambda _: torch.randint(1, 4, (rows,)) ** ("steps" in varied)),
        }

    def __getattr__(self, name):
        self.read.add(name)
        return self.fields[name]


def behaviour(agent, kind, varied=()):
    """Actions and updates over several syncs, and which fields of a batch were read."""
    box, choice = gym.spaces.Box(-1, 1, (3,)), gym.spaces.Discrete(4)
    on_policy = hasattr(agent, "rollout")
    spaces = box, choice if "DQN" in kind or on_policy else box
    if kind == "MADDPG":
        spaces = {"a": box, "b": box}, {"a": choice, "b": box}
    torch.manual_seed(0)
    learner, trace = agent(*spaces), []
    for _ in range(2 if on_policy else 45):
        batch = Batch(*spaces, varied)
        with torch.no_grad():
            for explore in [True] * 10 + [False]:
                trace.append(learner.act(batch.observation, explore))
        if on_policy:
            batch.fields["truncated"] = torch.rand(16) < 0.3
            batch.fields = {name: x.unflatten(0, (8, 2)) for name, x in batch.fields.items()}
        trace.append(learner.update(batch))
    return trace, batch.read


def assert_same_agent(ours, kind):
    theirs = getattr(textbook, kind)
    differing = dict(defaults(theirs).items() - defaults(ours).items())
    assert differing in ({}, {"weight_decay": 0}) and not differing.keys() & defaults(ours).keys()
    assert getattr(ours, "rollout", None) == getattr(theirs, "rollout", None)
    read = behaviour(ours, kind)[1]
    for found, wanted in zip(behaviour(ours, kind, read)[0], behaviour(theirs, kind, read)[0]):
        if isinstance(found, dict):  # an early lesson's agent need not report everything
            wanted = {name: wanted[name] for name in found}
        torch.testing.assert_close(found, wanted, rtol=1e-3, atol=1e-3)


TWINS = [(name, c) for name, cells in CELLS.items() for c in cells if "textbook" in c.metadata]


@pytest.mark.parametrize(
    "lesson, cell", TWINS, ids=[f"{n}-{c.metadata.textbook}" for n, c in TWINS]
)
def test_a_lessons_solution_behaves_as_the_textbook_agent(lesson, cell):
    assert_same_agent(solved_class(lesson, cell), cell.metadata.textbook)


@pytest.mark.parametrize("kind", textbook.__all__)
def test_a_drift_from_the_textbook_is_noticed(kind):
    class Drifted(getattr(textbook, kind)):
        def update(self, batch):
            self.gamma = 0.5
            return super().update(batch)

    with pytest.raises(AssertionError, match=r"not (close|equal)"):
        assert_same_agent(Drifted, kind)


# The folded sections


def folded_sections(cells):
    """The cells that each folded heading hides: up to the next heading that is as high."""
    for start, cell in enumerate(cells):
        if editions.FOLDED in cell.metadata:
            higher = re.compile(rf"^#{{1,{cell.source.index(' ')}}} ", re.M)
            rest = cells[start + 1 :]
            end = next(c for c in rest if c.cell_type == "markdown" and higher.search(c.source))
            assert higher.match(end.source), "the heading after a fold must start its cell"
            yield rest[: rest.index(end)]


def names_in(cells):
    """The names that these cells bind, and those that they read."""
    nodes = list(ast.walk(code_of(cells)))
    uses = [(n.id, isinstance(n.ctx, ast.Load)) for n in nodes if isinstance(n, ast.Name)]
    bound = {name for name, read in uses if not read}
    bound |= {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    bound |= {n.asname or n.name for n in nodes if isinstance(n, ast.alias)}
    bound |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    return bound, {name for name, read in uses if read}


@every_lesson
def test_a_folded_section_can_be_skipped_and_mathematics_ends_in_a_check(lesson):
    cells = shown(lesson)
    for section in folded_sections(cells):
        if "maths" in editions.tags(section[0]):
            assert section[-1].cell_type == "code" and "assert" in section[-1].source
        bound, read = names_in([cell for cell in cells if cell not in section])
        assert not names_in(section)[0] & (read - bound - set(dir(builtins)))


# How hard a lesson is

NUMBERED = [name for name in CELLS if name[0].isdigit()]


def in_view(lesson):
    cells = shown(lesson)
    hidden = {id(cell) for section in folded_sections(cells) for cell in section}
    return [cell for cell in cells if id(cell) not in hidden]


@pytest.mark.parametrize("lesson", NUMBERED)
def test_a_lesson_ends_with_questions_whose_answers_name_the_tempting_one(lesson):
    (text,) = [cell.source for cell in in_view(lesson) if cell.source.startswith("## Questions")]
    answers = re.findall(r"(?s)<details>(.*?)</details>", text.replace("\n", " "))
    assert 3 <= len(answers) <= 5 and all("tempting" in answer for answer in answers)


@pytest.mark.parametrize("lesson", NUMBERED)
def test_the_planned_time_covers_the_reading_and_the_exercises(lesson):
    prose, code = (
        "\n".join(cell.source for cell in in_view(lesson) if cell.cell_type == kind)
        for kind in ("markdown", "code")
    )
    words = re.sub(r"(?s)<details>.*?</details>|<div.*?</div>|\|", "", prose).split()
    exercises = sum(map(int, re.findall(r"Exercise .*\((\d+) minutes", prose)))
    guide = (ROOT / "docs" / "teaching.md").read_text("utf-8")
    planned = int(re.search(rf"### Lesson {int(lesson[:2])}\s+Plan (\d+) minutes", guide)[1])
    assert planned >= len(words) / 100 + code.count("\n") / 10 + exercises
    assert f"about {planned} minutes" in " ".join(words)


@pytest.mark.parametrize("lesson", NUMBERED)
def test_the_tables_of_tricks_are_folded(lesson):
    assert not any("explains" in cell.metadata for cell in in_view(lesson))


def test_lesson_1_has_few_course_calls_and_a_stop_after_the_export():
    cells = in_view("01_dqn")
    assert len(set(re.findall(r"\bcourse\.([\w.]+)\(", ast.unparse(code_of(cells))))) <= 6
    export = next(i for i, cell in enumerate(cells) if "course.export(" in cell.source)
    assert cells[export + 1].source.startswith("## Half-way")


# Verdicts


@every_lesson
def test_a_verdict_on_anything_but_the_score_names_its_measure(lesson):
    for node in ast.walk(code_of(shown(lesson))):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("reveal", "compare"):
            given = {keyword.arg: ast.unparse(keyword.value) for keyword in node.keywords}
            assert "measure" in given or "scores" in given.get("score", "scores"), ast.unparse(node)


# Advice that must work as it is shown


@every_lesson
def test_a_panels_functions_have_names_for_its_lines_of_code_to_use(lesson):
    for node in ast.walk(code_of(shown(lesson))):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "panel":
            assert not any(isinstance(part, ast.Lambda) for part in ast.walk(node))


def test_coming_back_tomorrow_needs_only_the_cells_that_lesson_7_names():
    cells = shown("07_your_own_problem")
    imports, shop, start, end = (
        next(i for i, cell in enumerate(cells) if text in cell.source)
        for text in ("import rlkit", "class Shop", "## Come back tomorrow", "## Pixels")
    )
    bound, read = names_in([cells[imports], cells[shop], *cells[start:end]])
    assert read - bound - set(dir(builtins)) == set()


# From textbook to tuned


def unexplained(lesson, env, preset):
    """The settings that neither this lesson nor an earlier one explains, or gives wrongly."""
    notes = [
        cell.source
        for name, cells in CELLS.items()
        for cell in cells
        if name <= lesson and env in cell.metadata.get("explains", "").split()
    ]
    stated = re.findall(r"`(\w+)(?:=([^`]+))?`", "\n".join(notes))
    return [
        name
        for name, value in preset.items()
        if not name.startswith("eval_")
        and not any(n == name and (not v or ast.literal_eval(v) == value) for n, v in stated)
    ]


EXPLAINING = [name for name, cells in CELLS.items() if any("explains" in c.metadata for c in cells)]


@pytest.mark.parametrize("lesson", EXPLAINING)
def test_every_setting_that_a_lesson_inherits_is_explained(lesson):
    code = ast.unparse(code_of(shown(lesson))).replace("SPEAKER_LISTENER", SPEAKER_LISTENER)
    for (_, env), preset in presets.PRESETS.items():
        if env in code:
            assert unexplained(lesson, env, preset) == [], env
    notes = "".join(cell.source for cell in CELLS[lesson] if "explains" in cell.metadata)
    earlier = {k for n, c in TWINS if n < lesson for k in defaults(solved_class(n, c)).items()}
    for name, cell in TWINS:
        if name == lesson:
            new = dict(defaults(solved_class(name, cell)).items() - earlier)
            assert [setting for setting in new if f"`{setting}" not in notes] == []


def test_an_unexplained_or_misquoted_setting_is_noticed(monkeypatch):
    note = editions.new_markdown_cell("`lr=0.1`, `tau`", metadata={"explains": "Toy-v0"})
    monkeypatch.setitem(CELLS, "00_toy", [note])
    assert unexplained("01", "Toy-v0", {"lr": 0.1, "tau": 1, "gamma": 0.9}) == ["gamma"]
    assert unexplained("01", "Toy-v0", {"lr": 0.2}) == ["lr"]
    assert unexplained("00", "Toy-v0", {"lr": 0.1}) == ["lr"]
