"""What every exercise declares. Its kinds are `Rule`, `WholeAgent` and `Behaviour`."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

from rlkit.course.checking.guard import Guard
from rlkit.course.checking.values import Function
from rlkit.support.user_code import takes


@dataclass(repr=False)
class Exercise(ABC):
    """`reference` is the course's answer, and `diagnoses` has each known mistake by its name."""

    reference: Function
    diagnoses: Mapping[str, Any]
    _: KW_ONLY
    parameters: str = ""  # by default, those of the reference that have no default value
    lesson: int = -1  # for an instructor's own

    def __post_init__(self) -> None:
        every = inspect.signature(self.reference).parameters.values()
        self.parameters = self.parameters or ", ".join(
            p.name for p in every if p.default is p.empty
        )

    def __repr__(self) -> str:
        return f"Exercise(lesson {self.lesson}, takes ({self.parameters}), names {self.mistakes})"

    @property
    def mistakes(self) -> tuple[str, ...]:
        return tuple(self.diagnoses)

    def argument_counts(self, answer: Function) -> list[int]:
        """How many arguments the answer will be called with. Empty if it cannot be called."""
        needed = len(self.parameters.split(", "))
        return [needed] if takes(answer, needed) else []

    @abstractmethod
    def judge(self, guard: Guard, answer: Function) -> None:
        """Raise NotYet at the first fault."""

    def success(self, answer: Function) -> str:
        """What may be said of an answer that has passed."""
        return "is right on every input tried."


@dataclass(repr=False)
class Behaviour(Exercise):
    """An exercise with no single right output to compare with, and so with a test of its own."""

    test: Callable[[Guard, Function], None]

    def judge(self, guard: Guard, answer: Function) -> None:
        self.test(guard, answer)


def behaviour(reference: Function, diagnoses: Mapping[str, str], parameters: str = "") -> Function:
    """A decorator that makes a test into an exercise."""
    return partial(Behaviour, reference, diagnoses, parameters=parameters)
