"""What recordings of many seeds show: how reliable a comparison is, and what each trick does."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rlkit.course.figures.calibration import excess
from rlkit.course.figures.lesson_03.delay import delay
from rlkit.course.learner.prediction import scores
from rlkit.course.recorded.plan import find_plan
from rlkit.curves import style
from rlkit.curves.statistics import Comparison, compare
from rlkit.training.curve import Curve

Score = Callable[[list[Curve]], np.ndarray]


@dataclass(frozen=True)
class Headline:
    """A lesson's main claim: on `seeds` seeds, the plan `higher` scores above the plan `lower`."""

    claim: str
    measure: str
    higher: str
    lower: str
    score: Score = scores
    seeds: int = 8

    def pools(self) -> list[np.ndarray]:
        """Every recorded seed's score, for each side."""
        return [self.score(find_plan(name).read()) for name in (self.higher, self.lower)]

    def share(self, learners: int = 1000) -> float:
        """How often the claim is the verdict, on seeds drawn from the pools with replacement."""
        higher, lower = self.pools()
        draws = np.random.default_rng(0).integers(len(higher), size=(learners, self.seeds))
        return float(np.mean([compare(higher[d], lower[d]).verdict == "first" for d in draws]))

    def __repr__(self) -> str:
        return (
            f"{self.claim}\nIn 1,000 experiments of {self.seeds} seeds, drawn from "
            f"{len(self.pools()[0])} recorded ones, {self.share():.0%} reach this verdict."
        )


HEADLINES = {
    "01": Headline(
        "On the pendulum, DQN scores higher with a target network than without one.",
        "Final greedy return",
        higher="01/frozen",
        lower="01/unfrozen",
    ),
    "02": Headline(
        "On the pendulum, DQN overestimates more than Double DQN.",
        "Predicted minus earned value",
        higher="02/single",
        lower="02/double",
        score=excess,
        seeds=12,
    ),
    "03": Headline(
        "On the lock, uniform replay leaves the treasure unused for longer than prioritized "
        "replay.",
        "Steps from finding it to opening the lock",
        higher="03/uniform",
        lower="03/per",
        score=delay,
    ),
    "04": Headline(
        "With four motors, DDPG scores higher than DQN.",
        "Greedy return after 1,000 steps",
        higher="04/arm",
        lower="04/arm_dqn",
    ),
    "05": Headline(
        "At cards, central critics score higher than independent ones.",
        "Share of right calls after 1,000 games",
        higher="05/cards",
        lower="05/cards_alone",
    ),
    "11": Headline(
        "On CartPole, with 30 large steps on each rollout, PPO scores higher with its clip.",
        "Greedy return after 10,240 steps",
        higher="11/clipped",
        lower="11/unclipped",
    ),
}


def trick_effects(name: str, score: Score = scores) -> dict[str, tuple[Comparison, Comparison]]:
    """For each trick: it alone against no tricks, and all but it against all of them."""
    plan = find_plan(name)
    none, every = (score(plan.recording(change).read()) for change in (plan.keeping(), {}))
    return {
        trick: (
            compare(score(plan.recording(plan.keeping(trick)).read()), none),
            compare(score(plan.recording(removal).read()), every),
        )
        for trick, removal in plan.tricks.items()
    }


def plot_tricks(name: str, score: Score) -> style.Figure:
    effects = trick_effects(name, score)
    figure, panels = style.new_figure(1, 2, (9, 1.6 + 0.5 * len(effects)), sharex=True, sharey=True)
    titles = "Added alone to no tricks", "Removed from all the tricks"
    for axes, title, results in zip(panels, titles, zip(*effects.values())):
        for row, result in enumerate(results):
            colour = style.GREY if result.verdict == "cannot tell" else style.INK
            axes.plot(result.interval, [row, row], color=colour, linewidth=style.BOLD)
            axes.plot(result.difference, row, "o", color=colour, markersize=9)
        axes.axvline(0, color=style.INK, linestyle="dashed", linewidth=1)
        start = f"{result.means[1]:.3g}".replace("-", "−")
        axes.set(title=f"{title} (mean {start})", xlabel="Change in the mean score")
    axes.set(yticks=range(len(effects)), yticklabels=[*effects], ylim=(len(effects) - 0.5, -0.5))
    figure.suptitle(f"Recorded: {result.seeds[0]} seeds each, 95% intervals", color=style.INK)
    return figure
