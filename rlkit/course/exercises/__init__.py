"""Every exercise of the course, and the check of an answer to one.

An exercise is declared once, under its own name, in its lesson's module.
"""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from rlkit.course.checking import values
from rlkit.course.checking.exercise import Exercise
from rlkit.course.checking.guard import Guard
from rlkit.course.checking.result import NotYet, Result
from rlkit.course.checking.rule import Mistake, Rule
from rlkit.course.checking.values import Case, Function
from rlkit.support import process
from rlkit.support.wording import suggestion

EXERCISES: dict[str, Exercise] = {
    name: replace(exercise, lesson=int(module.name.removeprefix("lesson_")))
    for module in pkgutil.iter_modules(__path__)
    if module.name.startswith("lesson_")
    for name, exercise in vars(importlib.import_module(f"{__name__}.{module.name}")).items()
    if isinstance(exercise, Exercise)
}


def check(name: str, function: Function) -> Result:
    """Test an answer to the exercise `name`. The result has `.passed` and `.message`.

    Whatever the answer does, this returns a result, and the global random generators are left
    as they were. Only an unknown `name` raises.
    """
    return _check(name, find_exercise(name), function)


def find_exercise(name: str) -> Exercise:
    if not isinstance(name, str):
        raise TypeError('The exercise\'s name comes first, as in check("q_target", q_target).')
    if name not in EXERCISES:
        cure = suggestion(name, EXERCISES) or f" Choose from {', '.join(EXERCISES)}."
        raise ValueError(f"There is no exercise called {name!r}.{cure}")
    return EXERCISES[name]


def _check(name: str, exercise: Exercise, function: Function) -> Result:
    def judge() -> None:
        if not callable(function):
            raise NotYet(
                f"The check was given a value of type `{type(function).__name__}`. Pass the "
                "function or class itself, with no brackets after its name."
            )
        if not exercise.argument_counts(function):
            raise NotYet(
                f"`{name}` will be called as `{name}({exercise.parameters})`, and yours cannot be. "
                "The names are yours to choose, but their number and order are fixed."
            )
        exercise.judge(guard, function)

    guard = Guard()
    with process.cpu_settings(threads=1):
        if (flaw := guard.run(judge)) is None:
            return Result(name, True, f"Your `{name}` {exercise.success(function)}")
    diagnosis = flaw.diagnosis or exercise.diagnoses[str(flaw.mistake)]
    return Result(name, False, diagnosis, flaw.mistake, flaw.example, flaw.attempted)


def add_exercise(
    reference: Function,
    inputs: Callable[[np.random.Generator], Iterable[Case]],
    mistakes: Iterable[Function] = (),
) -> None:
    """Add an exercise with the name of `reference`, which is a right answer to it.

    `inputs(rng)` yields dicts of arguments, the simplest first. Each of `mistakes` is a wrong
    answer: its name names the mistake, and its docstring is what the learner is told.
    """
    name, parameters = reference.__name__, list(inspect.signature(reference).parameters)
    if name in EXERCISES and EXERCISES[name].lesson >= 0:
        raise ValueError(f"The course already has an exercise {name!r}. Rename your reference.")
    cases = list(inputs(np.random.default_rng(0)))
    if not cases or any(not isinstance(c, dict) or set(c) != set(parameters) for c in cases):
        raise ValueError(f"The inputs of {name} must be dicts with the keys {parameters}.")
    cases = [{key: case[key] for key in parameters} for case in cases]
    results = [reference(*map(values.fresh, case.values())) for case in cases]
    kinds = [kind for kind in values.KINDS if all(values.is_kind(r, kind) for r in results)]
    if not kinds:
        raise TypeError(f"{name} must always return a tensor, one number or a string.")
    mistakes = list(mistakes)
    named = {f.__name__.replace("_", " "): Mistake(_advice(f), f) for f in mistakes}
    if len(named) < len(mistakes):
        raise ValueError(f"Two mistakes of {name} have the same name. Give each its own.")

    rule = Rule(reference, named, lambda rng: cases, kinds[0], roughen=False)
    rule.parameters = ", ".join(parameters)
    refusal = f"The exercise {name} was not added."
    if not (result := _check(name, rule, reference)):
        raise ValueError(f"{refusal} The reference fails: {result}")
    for label, mistake in named.items():
        if (result := _check(name, rule, mistake.versions[0])).mistake != label:
            raise ValueError(f"{refusal} No input shows {label!r} alone. Its check says: {result}")
    EXERCISES[name] = rule


def _advice(mistake: Function) -> str:
    if not mistake.__doc__:
        raise ValueError(f"Give {mistake.__name__} a docstring, which tells the learner the cause.")
    return " ".join(mistake.__doc__.split()).replace("{", "{{").replace("}", "}}")
