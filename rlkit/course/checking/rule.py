"""Judging a pure function: run it beside the reference, then beside known wrong versions.

A misconception is named only if the learner's function agrees with its wrong version on every
input where both give an answer. One matching number could be chance.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlkit.course.checking import inputs, values
from rlkit.course.checking.exercise import Exercise
from rlkit.course.checking.guard import ENDLESS, Call, Endless, Guard
from rlkit.course.checking.result import NotYet, Words, written
from rlkit.course.checking.values import Case, Function
from rlkit.stacked.plugins import parameters
from rlkit.support.user_code import takes


@dataclass
class Evaluation:
    """One function on one case."""

    case: Case
    call: Call
    usable: bool  # it returned the right type
    arguments: list[Any]  # as the function left them
    untidied: Any
    gradients: dict[str, Tensor] = field(default_factory=dict)

    @property
    def value(self) -> Any:
        return self.call.value

    @property
    def shape(self) -> tuple[int, ...]:
        return values.as_array(self.value).shape

    @property
    def rows(self) -> int:
        return next((len(value) for value in self.case.values() if isinstance(value, Tensor)), 0)


Pairs = list[tuple[Evaluation, Evaluation]]  # on each case, the answer beside the reference


class Mistake:
    """What to say about a misconception, and the wrong versions that it leads to.

    Most texts begin with {miss}, which says what was expected and what came. They may also use
    {row}, {want}, {got}, {shape}, {wanted_shape} and any argument's name; tensors are cut down to
    the first wrong row. Two kinds need no wrong version. One with `ignores` is recognised when
    those arguments, and no others, make no difference to the answer. One with a
    `test(guard, function)` is looked for last, and is present if the test returns an example.
    """

    def __init__(
        self, text: str, *versions: Function, ignores: str = "", test: Function | None = None
    ) -> None:
        self.text, self.versions, self.ignores, self.test = text, versions, ignores.split(), test


class GradientMistake(Mistake):
    """One that gives the right value and a wrong gradient."""


def unused(argument: str, why: str = "Use the argument, not a fixed number.") -> Mistake:
    """The mistake of an answer that `argument` has no effect on."""
    text = "Here `X` is {X}, and the answer is {want}. You returned {got}, whatever `X` is. "
    return Mistake(text.replace("X", argument) + why, ignores=argument)


def summed(*versions: Function) -> Mistake:
    """The mistake of a loss that is a total."""
    text = "{miss}, which adds where it should average. A larger batch would take larger steps."
    return Mistake(text, *versions)


def unreduced(*versions: Function) -> Mistake:
    """The mistake of a loss that still has its rows."""
    text = "You returned shape {shape}. The optimiser needs one number for the whole batch."
    return Mistake(text, *versions)


def negated(consequence: str, *versions: Function) -> Mistake:
    """The mistake of a loss with the wrong sign."""
    return Mistake("{miss}. An optimiser goes down its loss, so " + consequence, *versions)


@dataclass(repr=False)
class Rule(Exercise):
    """A pure function, whose `diagnoses` are `Mistake`s. `cases` must yield the smallest first.

    `optional(name)` says whether an answer's one further parameter, of that name, is to be given
    the last argument of each case.
    """

    cases: Callable[[np.random.Generator], Iterable[Case]]
    returns: type = Tensor
    optional: Callable[[str], bool] | None = None
    also_right: Callable[[Case, Any], bool] = lambda case, got: False
    tidy: Function = lambda value: value  # removes differences that do not matter
    roughen: bool = True  # whether some cases are tried again with larger numbers

    def argument_counts(self, answer: Function) -> list[int]:
        counts, needed = super().argument_counts(answer), len(self.parameters.split(", "))
        if not (self.optional and takes(answer, needed + 1)):
            return counts
        further = "".join(each.name for each in parameters(answer)[needed : needed + 1])
        unwanted = counts and not self.optional(further)
        return counts if unwanted else [*counts, needed + 1]

    def judge(self, guard: Guard, answer: Function) -> None:
        cases, counts = list(self.cases(np.random.default_rng(0))), self.argument_counts(answer)
        if self.roughen:
            cases += map(inputs.roughened, cases[::-5])
        cases = [dict(list(case.items())[:count]) for case in cases for count in counts]
        results = []
        for case in cases:
            results.append(self._try(guard, answer, case))
            if isinstance(results[-1].call.error, Endless):
                raise results[-1].call.fault(case, self.diagnoses.get(ENDLESS, Mistake("")).text)
        pairs = [(result, self._try(guard, self.reference, result.case)) for result in results]
        for result in results:
            values.require_unchanged(result.case, result.arguments)
        self._judge_values(guard, answer, pairs)
        self._judge_gradients(guard, pairs)
        for name, mistake in self.diagnoses.items():
            if mistake.test and (example := mistake.test(guard, answer)):
                raise NotYet(mistake.text, example, name)

    def _mistakes_of(self, kind: type[Mistake]) -> list[tuple[str, Mistake]]:
        return [(name, each) for name, each in self.diagnoses.items() if type(each) is kind]

    def _try(self, guard: Guard, function: Function, case: Case) -> Evaluation:
        arguments = values.fresh(list(case.values()))
        call = guard.attempt(function, *arguments)
        usable = call.error is None and values.is_kind(call.value, self.returns)
        as_given = values.fresh(call.value)
        if usable:
            call.value = self.tidy(as_given)
        return Evaluation(case, call, usable, arguments, as_given)

    def _judge_values(self, guard: Guard, function: Function, pairs: Pairs) -> None:
        wrong = [(got, want) for got, want in pairs if not self._right(got, want)]
        if not wrong:
            return
        answered = [got for got, _ in pairs if got.usable]
        misses = [(got, want) for got, want in wrong if got.usable]
        ignored: list[str] = []
        if misses:
            for name, mistake in self._mistakes_of(Mistake):
                for version in mistake.versions:
                    if shown := self._imitates(guard, version, answered, misses):
                        raise _explain(name, mistake.text, *shown, wrong[0][0])
            ignored = [n for n in answered[0].case if self._ignores(guard, function, answered, n)]
            for name, mistake in self._mistakes_of(Mistake):
                if ignored and mistake.ignores == ignored:
                    raise _explain(name, mistake.text, *misses[0], wrong[0][0])
        got, want = wrong[0]
        if got.call.error is not None:
            raise got.call.fault({**got.case, "expected": want.untidied})
        if not got.usable:
            raise NotYet(values.wrong_kind(got.value, self.returns), _side_by_side(got, want))
        text = f"{_difference(got, want)} {self._clue(guard, function, pairs, ignored)}"
        raise NotYet(text.strip(), _side_by_side(got, want))

    def _right(self, got: Evaluation, want: Evaluation) -> bool:
        return got.usable and (
            values.same(got.value, want.value) or self.also_right(got.case, got.value)
        )

    def _imitates(
        self, guard: Guard, version: Function, answered: list[Evaluation], misses: Pairs
    ) -> tuple[Evaluation, Evaluation] | None:
        """The smallest miss that the wrong version shares, if the two never disagree."""
        shared = set()
        for got in answered:
            other = self._try(guard, version, got.case)
            if other.usable:
                if not values.same(got.value, other.value):
                    return None
                shared.add(id(got))
        both = [pair for pair in misses if id(pair[0]) in shared]
        if 2 * len(both) < len(misses):
            return None
        # A slip of the axes is hard to see in a single row.
        clear = (pair for pair in both if pair[0].shape == pair[1].shape or pair[0].rows != 1)
        return next(clear, both[0])

    def _ignores(
        self, guard: Guard, function: Function, results: list[Evaluation], name: str
    ) -> bool:
        """Whether changing one argument moves the right answer, but never the learner's."""
        matters = False
        for result in results:
            other = values.altered(result.case.get(name))
            if other is None:
                continue
            case = {**result.case, name: other}
            got = self._try(guard, function, case)
            if not got.usable or not values.same(got.value, result.value):
                return False
            before, after = (self._try(guard, self.reference, c) for c in (result.case, case))
            matters |= after.usable and not values.same(before.value, after.value)
        return matters

    def _clue(self, guard: Guard, function: Function, pairs: Pairs, ignored: list[str]) -> str:
        """Something true and useful about a mistake that has no name."""
        answered = [got for got, _ in pairs if got.usable]
        repeats = ((got, self._try(guard, function, got.case)) for got in answered)
        if any(again.usable and not values.same(got.value, again.value) for got, again in repeats):
            return "Your answer changes when the input does not: draw no random numbers here."
        if all(values.same(got.value, answered[0].value) for got in answered[1:]):
            return "It returns this whatever the input: work the answer out from the arguments."
        if ignored:
            return f"Changing `{'` or `'.join(ignored)}` never changes your answer, and it should."
        if any(got.usable and got.shape != want.shape for got, want in pairs):
            return "Print the shape after each step, to see where an axis is gained or lost."
        right = sum(self._right(*pair) for pair in pairs)
        if 2 * right > len(pairs):
            return f"It is right on {right} of {len(pairs)} inputs, so ask what is special here."
        return "Work this example by hand, and compare each step with what your code computes."

    def _judge_gradients(self, guard: Guard, pairs: Pairs) -> None:
        for result in (result for pair in pairs for result in pair):
            result.gradients = guard.call(result.case, _gradients, result)
        for got, want in pairs:
            for name, gradient in want.gradients.items():
                if values.same(got.gradients[name], gradient):
                    continue
                example = {
                    **got.case,
                    "expected gradient": Words(f"{written(gradient)} for {name}"),
                    "your gradient": got.gradients[name],
                }
                for label, mistake in self._mistakes_of(GradientMistake):
                    if any(self._same_gradients(guard, v, pairs) for v in mistake.versions):
                        raise NotYet(mistake.text, example, label)
                if got.gradients[name].any():
                    flaw = f"its gradient for `{name}` is not"
                else:
                    flaw = f"no gradient reaches `{name}`, so nothing learns"
                cuts = "`.detach()`, `.item()`, `torch.tensor(...)`, `no_grad` and NumPy"
                raise NotYet(f"The value is right, but {flaw}. {cuts} all cut it.", example)

    def _same_gradients(self, guard: Guard, version: Function, pairs: Pairs) -> bool:
        return all(
            values.same(got.gradients[name], gradient)
            for got, _ in pairs
            for name, gradient in _gradients(self._try(guard, version, got.case)).items()
        )


def _side_by_side(got: Evaluation, want: Evaluation) -> dict[str, Any]:
    return {**got.case, "expected": want.untidied, "got": got.untidied, **got.call.notes()}


def _first_wrong_row(got: Evaluation, want: Evaluation) -> int | None:
    """None if the answer has no rows, or has the wrong shape."""
    if not want.shape or got.shape != want.shape:
        return None
    return int(np.argwhere(~values.agreement(got.value, want.value))[0, 0])


def _difference(got: Evaluation, want: Evaluation) -> str:
    shape, wanted = got.shape, want.shape
    if wanted[:1] == (1,) and shape == tuple(size for size in wanted if size != 1):
        return (
            f"This batch has one row, so the answer needs shape {wanted}; yours has {shape}. A "
            "bare `squeeze()` removes every axis of length 1, the batch's included."
        )
    if shape != wanted:
        need = f"shape {wanted}" if wanted else "to be a single number, of shape ()"
        return f"Your answer has shape {shape}, but it needs {need}."
    return f"{_miss(got, want)}."


def _miss(got: Evaluation, want: Evaluation) -> str:
    if got.shape != want.shape:
        return f"You returned shape {got.shape}, not {want.shape}"
    if (row := _first_wrong_row(got, want)) is None:
        return f"The answer here is {written(want.value)}. You returned {written(got.value)}"
    return f"Row {row} should be {written(want.value[row])}. You returned {written(got.value[row])}"


def _explain(
    mistake: str, text: str, got: Evaluation, want: Evaluation, first: Evaluation
) -> NotYet:
    """The mistake's own text, filled in. `first` is the smallest failure, which may be an error."""
    row = _first_wrong_row(got, want)
    fields = {
        name: written(value[row] if isinstance(value, Tensor) and row is not None else value)
        for name, value in {**got.case, "want": want.value, "got": got.value}.items()
    }
    fields |= {"shape": str(got.shape), "wanted_shape": str(want.shape), "miss": _miss(got, want)}
    text = text.format(row=row or 0, **fields)
    example = _side_by_side(got, want)
    if first.call.error is not None:
        example |= {"on another input": Words(first.call.summary()), **first.call.notes()}
    return NotYet(text, example, mistake)


def _gradients(result: Evaluation) -> dict[str, Tensor]:
    """For each learnable argument, the gradient of a weighted sum of the answer, flattened."""
    found = {}
    for name, argument in result.case.items():
        if leaves := list(values.learnable(argument)):
            parts: Sequence[Tensor] = [torch.zeros_like(leaf) for leaf in leaves]
            if result.value.requires_grad:
                # Unequal weights, as the plain sum of a softmax has no gradient at all.
                weights = 1 + torch.arange(result.value.numel()) % 7
                total = (result.value.flatten() * weights).sum()
                parts = torch.autograd.grad(
                    total, leaves, retain_graph=True, materialize_grads=True
                )
            found[name] = torch.cat([part.flatten() for part in parts])
    return found
