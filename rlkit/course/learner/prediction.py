"""Predict first, then see the evidence."""

import html
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from IPython.display import DisplayHandle, display

from rlkit.course.learner import record
from rlkit.curves import statistics
from rlkit.display.frontend import Pictured, widgets_work
from rlkit.run import Run, seed_scores
from rlkit.training.curve import Curve

Score = Callable[[Any], Any]

FINAL = "final"  # the metric in which a recording keeps each seed's score
_CARD = (
    '<div class="tex2jax_ignore mathjax_ignore" '
    'style="border-left:4px solid {};padding:4px 12px">{}</div>'
)


def scores(run: Any, episodes: int = 20) -> np.ndarray:
    """A mean greedy return for each seed: NaN if it failed, and for a team, its agents' mean.

    Recorded curves give the scores that were measured when they were recorded.
    """
    if hasattr(run, "evaluate"):
        return seed_scores(run, episodes)
    if _are_curves(run) and all(FINAL in curve.metrics for curve in run):
        return np.array([curve.metrics[FINAL].values[-1] for curve in run])
    raise TypeError("Scores need a run from rlkit.train, or curves from course.recorded.")


def _are_curves(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(c, Curve) for c in value)


@dataclass(repr=False)
class ComparisonReport:
    """The evidence, under a remark and over notes on what made it; or else the obstacle to it."""

    comparison: statistics.Comparison | None
    notes: list[str]
    obstacle: str = ""
    remark: str = ""
    output: DisplayHandle = field(default_factory=DisplayHandle)

    @property
    def verdict(self) -> str:
        """Which side wins: "first", "second" or "cannot tell"."""
        return self.comparison.verdict if self.comparison else "cannot tell"

    def __repr__(self) -> str:
        evidence = self.comparison.message if self.comparison else self.obstacle
        return "\n".join(filter(None, [self.remark, evidence, *self.notes]))

    def _repr_html_(self) -> str:
        evidence = self.comparison._repr_html_() if self.comparison else _card(self.obstacle)
        return _card(self.remark) + evidence + _card("\n".join(self.notes), "#888888")

    def _ipython_display_(self, update: bool = False) -> None:
        bundle = {"text/plain": repr(self), "text/html": self._repr_html_()}
        (self.output.update if update else self.output.display)(bundle, raw=True)


def compare(
    first: Any,
    second: Any,
    score: Score | tuple[Score, Score] = scores,
    names: tuple[str, str] | None = None,
    lower_wins: bool = False,
    measure: str = "score",
) -> ComparisonReport:
    """Compare two runs or recordings by `score(side)`, which gives one number per seed.

    A stopped run, or unequal steps, gives "cannot tell". A side may also be the scores themselves.
    `measure` names what `score` gives, such as "delay in steps", for the verdict's sentences.
    """
    sides = first, second
    curves = [side if _are_curves(side) else getattr(side, "curves", None) for side in sides]
    labels = [own[0].label if own else name for own, name in zip(curves, ("first", "second"))]
    names = names or (labels[0], labels[1])
    notes = [f"{name} ({note})" for name, own in zip(names, curves) if own and (note := _note(own))]
    # Bare scores do not show which runs they came from, so any stopped run may be one of them.
    for run in sides if all(curves) else [*sides, *Run.session.stopped.values()]:
        if getattr(run, "stopped", False):
            stop = f"“{run.label}” was stopped at step {run.steps:,} of {run.planned_steps:,}"
            cure = "To go on, run its training cell again, and then the cells from there to here."
            return ComparisonReport(None, notes, f"Cannot tell: {stop}. {cure}")
    steps = [_steps(side) for side in sides]
    if all(steps) and steps[0] != steps[1]:
        budgets = f"{names[0]} trained for {steps[0]:,} steps, and {names[1]} for {steps[1]:,}"
        cure = "Train both for the same steps."
        return ComparisonReport(None, notes, f"Cannot tell: {budgets}. {cure}")
    scorers = score if isinstance(score, tuple) else (score, score)
    a, b = (scorer(side) if own else side for scorer, side, own in zip(scorers, sides, curves))
    comparison = statistics.compare(a, b, names=names, lower_wins=lower_wins, measure=measure)
    return ComparisonReport(comparison, notes)


def _note(curves: list[Curve]) -> str:
    recorded = FINAL in curves[0].metrics
    return curves[0].note or ("a recording of the course's code" if recorded else "")


def _steps(side: Any) -> int | None:
    """A side's budget, if it shows one. A run whose seeds all diverged had its whole budget."""
    if _are_curves(side):
        return side[0].settings.get("steps")
    if hasattr(side, "planned_steps"):
        return side.planned_steps if len(side.failed) == len(side.seeds) else side.steps
    return None


def _card(text: str, colour: str = "#E69F00") -> str:
    return _CARD.format(colour, html.escape(text).replace("\n", "<br>")) if text else ""


class Prediction(Pictured):
    """A question with three buttons. `pick` is "first", "second", "cannot tell" or None."""

    def __init__(self, question: str, first: str, second: str, pick: str | None = None) -> None:
        self.question, self.names = question, (first, second)
        self.choices = {"first": first, "second": second, "cannot tell": "Cannot tell"}
        if pick is not None and pick not in self.choices:
            raise ValueError(f"pick must be 'first', 'second' or 'cannot tell', not {pick!r}.")
        kept = record.recall(question, *self.names)
        self.pick = pick or (kept if kept in self.choices else None)
        self.buttons: Any = None
        self.outcome: ComparisonReport | None = None

    @property
    def verdict(self) -> str | None:
        """What the evidence said; None before `reveal`."""
        return self.outcome.verdict if self.outcome else None

    def reveal(
        self,
        first: Any,
        second: Any,
        score: Score | tuple[Score, Score] = scores,
        lower_wins: bool = False,
        measure: str = "score",
    ) -> ComparisonReport:
        """`course.compare`, beside the prediction."""
        self.outcome = compare(first, second, score, self.names, lower_wins, measure)
        self.outcome.remark = f"{self.question}\n{self._remark(self.outcome)}"
        return self.outcome

    def _choose(self, change: Any) -> None:
        """A click can wait behind queued cells, and so arrive after the evidence."""
        late, self.pick = self.pick is None, change.new
        record.remember(change.new, self.question, *self.names)
        if self.outcome and late:
            self.outcome.remark = f"{self.question}\n{self._remark(self.outcome)}"
            self.outcome._ipython_display_(update=True)

    def _remark(self, outcome: ComparisonReport) -> str:
        if self.pick is None:
            late = " If you click one, it appears here when the running cells have finished."
            return "You made no prediction." + ("" if self.buttons is None else late)
        picked = f"You picked “{self.choices[self.pick]}”"
        if outcome.comparison is None:
            return f"{picked}. The evidence is not ready."
        if self.pick == outcome.verdict:
            return f"{picked}, and the evidence agrees."
        if outcome.verdict == "cannot tell":
            return f"{picked}. These seeds neither confirm that nor rule it out."
        return f"{picked}, but the evidence says “{self.choices[outcome.verdict]}”."

    def __repr__(self) -> str:
        return f"Predict. {self.question} {' / '.join(self.choices.values())}"

    def still(self) -> str:
        choices = f"Choose first: {' / '.join(self.choices.values())}"
        picked = f"You picked “{self.choices[self.pick]}”." if self.pick else choices
        return _card(f"Predict. {self.question}\n{picked}")

    @cached_property
    def widget(self) -> Any:  # type: ignore[override]
        if not widgets_work():
            return None
        import ipywidgets as widgets

        self.buttons = widgets.ToggleButtons(
            options=[(label, pick) for pick, label in self.choices.items()],
            value=self.pick,
            style={"button_width": "auto"},
        )
        self.buttons.observe(self._choose, "value")
        heading = f"<b>Predict.</b> {html.escape(self.question)}"
        title = widgets.HTML(f'<span class="tex2jax_ignore mathjax_ignore">{heading}</span>')
        look = {"border_left": "4px solid #E69F00", "padding": "4px 12px"}
        return widgets.VBox([title, self.buttons], layout=look)


def predict(question: str, first: str, second: str, pick: str | None = None) -> Prediction:
    """Ask which of two sides will do better. Where buttons cannot run, answer with `pick`."""
    prediction = Prediction(question, first, second, pick)
    display(prediction)
    return prediction
