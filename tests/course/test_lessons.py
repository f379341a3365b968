"""Every lesson, in both editions, under nbval."""

import nbformat
import pytest

from rlkit.course.lessons import Lesson, all_lessons
from tests.kit import solved
from tests.kit.costs import measure
from tests.kit.notebooks import each_cell_twice, for_testing
from tests.kit.validate import nbval

LONG = "02", "03", "04", "05", "06", "10", "11", "12"  # their checks take long, on any budget
every_lesson = pytest.mark.parametrize("lesson", all_lessons(), ids=lambda lesson: lesson.name)


@every_lesson
def test_the_solved_edition_passes_its_checks_and_needs_no_widgets(lesson, tmp_path):
    """Its repeatable cells must give their stored outputs. Lesson 0 must learn here too, and the
    slow test below asks that of them all."""
    size = "main" if lesson.name[:2] == "00" else "tiny"
    notebook = solved.as_tested(lesson, nbformat.read(solved.stored(lesson), 4), size)
    result = nbval(notebook, tmp_path, static=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    "lesson",
    [
        pytest.param(each, id=each.name, marks=[pytest.mark.slow] * (each.name[:2] in LONG))
        for each in all_lessons()
    ],
)
def test_the_learners_edition_runs_untouched_with_each_cell_twice(lesson, tmp_path):
    notebook = each_cell_twice(for_testing(lesson, solved=False, size="tiny"))
    result = nbval(notebook, tmp_path, static=False)
    assert result.returncode == 0, result.stdout


@pytest.mark.slow
@every_lesson
def test_the_whole_lesson_at_full_size(lesson):
    cost = measure(for_testing(lesson, solved=True, size="full"))
    print(f"{lesson.name}: {cost}")
    assert not cost.problems, "\n".join(cost.problems)
    assert cost.megabytes < 2000  # the kernel and its workers together


@pytest.mark.parametrize(
    "source, complaint",
    [
        ('# %% tags=["test"]\nassert 9 > 475, "did not learn"', "did not learn"),
        ("# %%\nimport ipywidgets\nipywidgets.IntSlider()", "this widget has no still"),
        ("# %%\nseen = []\n\n# %%\nseen.append(1)\nseen", "said something else"),
        (
            '# %% exercise="f"\ndef f():\n    # HINT: a\n    # HINT: b\n'
            "    # BEGIN SOLUTION\n    return 1\n    # END SOLUTION",
            "these checks passed: set()",
        ),
    ],
    ids=["no learning", "bare widget", "not repeatable", "unpassed check"],
)
def test_a_faulty_lesson_is_caught(source, complaint, tmp_path):
    (tmp_path / "faulty.py").write_text(source)
    notebook = for_testing(Lesson(tmp_path / "faulty.py"), solved=True, size="full")
    result = nbval(each_cell_twice(notebook), tmp_path, static=False)
    assert result.returncode == 1
    assert any("AssertionError" in s and complaint in s for s in result.stdout.splitlines())


def test_only_the_main_training_escapes_the_tiny_budget(tmp_path):
    train = 'rlkit.train(rlkit.DQN, "CartPole-v1", 900, 1, warmup=100, learn_every=50)'
    (tmp_path / "budgets.py").write_text(
        f"# %%\nimport rlkit\nbefore = {train}\n\n"
        f'# %% tags=["main-training"]\nmain = {train}\n\n'
        f"# %%\nafter = {train}\nassert (before.steps, main.steps, after.steps) == (300, 900, 300)"
    )
    notebook = for_testing(Lesson(tmp_path / "budgets.py"), solved=True, size="main")
    result = nbval(notebook, tmp_path, static=True)
    assert result.returncode == 0, result.stdout
