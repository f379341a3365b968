"""The experiments for an on-policy agent. It plays each rollout itself, and is then paid for it.

Rewards are made up after the actions, so they can depend on any step, even a later one. Whether
the policy learns is judged by its actions. What it credits, and where it stops, are read from the
gradient on one weight that favours one side, while a learning rate of 0 holds it still.
"""

import inspect
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rlkit.agents.plain_calls import Rollout
from rlkit.agents.plain_settings import is_on_policy, with_rollout
from rlkit.course.checking import pace
from rlkit.course.checking.exam import NONE, flat, outside_of, require_keywords
from rlkit.course.checking.exercise import Exercise
from rlkit.course.checking.guard import Guard
from rlkit.course.checking.result import NotYet, Words, fault
from rlkit.course.checking.subject import BOX, ExamTask, Subject
from rlkit.support.user_code import is_library

Pay = Callable[[Rollout], Rollout]

COPIES, PAY = 8, 4.0
TWO_ACTIONS = ExamTask((None,), (5,), (2,))
CLEAR = 0.15  # a share of the gradient that is too large to be noise, or an entropy bonus
_READS = "item", "float", "numpy", "gt", "ge", "lt", "le"
PROBE = Words("one-step episodes in two states, each with its own best action")


class RolloutExam:
    def __init__(self, guard: Guard, answer: Any, task: ExamTask) -> None:
        self.length, self.outside = min(max(answer.rollout // 2 * 2, 16), 32), outside_of(answer)
        build = partial(with_rollout, answer, self.length)
        self.subject = partial(Subject, guard, build, task, self.outside)
        self.everywhere = torch.ones(self.length, COPIES, dtype=torch.bool)
        self.even = self.everywhere & (torch.arange(self.length) % 2 == 0)[:, None]
        self.one_state = torch.full((self.length, COPIES, 5), 0.5)
        self.usual = _first(self.play(self.new(), self.one_state).action)

    def new(self, lr: float = NONE, gamma: float = 0.9) -> Subject:
        return self.subject({"lr": lr, "gamma": gamma})

    def play(self, agent: Subject, states: Tensor, explore: bool = True) -> Rollout:
        """One-step episodes that pay nothing."""
        action = torch.stack([agent.act_in_copies(rows, explore) for rows in states])
        ends = self.everywhere, ~self.everywhere
        return Rollout(states, action, 0.0 * self.everywhere, states, *ends)

    def side(self, batch: Rollout) -> Tensor:
        """1 for a high action and −1 for a low one, centred. A middling real number counts as 0."""
        z = (_first(batch.action) - self.usual.mean()) / self.usual.std()
        side = z.sign() * (z.abs() > (1.2 if batch.action.is_floating_point() else 0))
        return side - side.mean()

    @cached_property
    def lever(self) -> tuple[Tensor, float]:
        """A weight, and how much to add to its first row so that most actions are high."""
        tried = []
        for weight in sorted(self.new().actor(), key=Tensor.numel)[:6]:
            for amount in (0.03, 0.1, 0.25, 0.5, 1, 1.5, 2, 3, -0.1, -0.5, -2):
                agent = self.new()
                for own in _equal_to(weight, agent):
                    own.data[0] += amount
                high = _first(self.play(agent, self.one_state[:16]).action) > self.usual.mean()
                tried.append((abs(high.float().mean() - 0.87), weight, amount))
                if tried[-1][0] < 0.04:
                    return weight, amount
        return min(tried, key=lambda each: each[0])[1:]

    def slopes(self, pay: Pay, gamma: float = 0.9, watch: "Comparisons | None" = None) -> Tensor:
        """The lever's gradient at each step of an update.

        With a `watch`, the lever is moved after the first step, as if that had been a large one.
        """
        (weight, amount), agent, seen = self.lever, self.new(gamma=gamma), list[Tensor]()

        def note(own: Tensor, gradient: Tensor) -> None:
            if watch and not seen:
                own.data[0] += amount
                watch.moved = True
            seen.append(gradient[0].sum())

        for own in _equal_to(weight, agent):
            if own.requires_grad:
                own.register_hook(partial(note, own))
        batch = pay(self.play(agent, self.one_state))
        with watch or nullcontext():
            agent.learn_from(batch)
        return torch.stack(seen or [torch.zeros(())])

    def paying(self, rewards: Callable[[Tensor], Tensor], sign: int = 1, **ends: Tensor) -> Pay:
        return lambda batch: batch._replace(reward=sign * PAY * rewards(self.side(batch)), **ends)

    def pull(self, pay: Callable[[Tensor], Tensor], gamma: float = 0.9, **ends: Tensor) -> Tensor:
        """How much the gradient owes to rewards that `pay` makes from the actions' sides."""
        more, less = (self.slopes(self.paying(pay, sign, **ends), gamma) for sign in (1, -1))
        return more.mean() - less.mean()

    def credit(self, lag: int, gamma: float = 0.9, **ends: Tensor) -> Tensor:
        """What an action gets for a reward `lag` steps later, as a share of what its own gives."""
        paid = ~self.even if lag > 0 else self.even

        def pay(side: Tensor) -> Tensor:
            cause, own = side.roll(lag, 0)[paid], side[paid] - side[paid].mean()
            unrelated = cause - cause.mean() - own * (own @ cause) / (own @ own)
            return torch.zeros_like(side).masked_scatter(paid, unrelated)

        return self.pull(pay, gamma, **ends) / self.own_pull

    @cached_property
    def own_pull(self) -> Tensor:
        return self.pull(lambda side: side * self.even)

    def reads_next_state(self, where: Tensor, gamma: float = 0.9, **ends: Tensor) -> bool:
        """Whether an update depends on `next_observation` at these steps."""
        states, after = torch.randn(self.one_state.shape), []
        for then in states, states + where[..., None]:
            agent = self.new(0.01, gamma)
            batch = self.play(agent, states)
            agent.learn_from(batch._replace(reward=self.side(batch), next_observation=then, **ends))
            after.append(flat(agent.weights))
        return not torch.equal(*after)


class Comparisons(TorchFunctionMode):
    """Notes where a tensor that learns meets its equal. That only gives a name to a failure.
    Also notes where a column meets a vector.

    If it is `blind`, then once the lever has moved, no lone number is above a limit.
    """

    def __init__(self, blind: bool = False) -> None:
        self.blind, self.moved, self.broadcast = blind, False, ""
        self.equal: list[tuple[str, Tensor, Tensor]] = []

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, pair = getattr(call, "__name__", ""), [x for x in args if isinstance(x, Tensor)]
        reads = self.blind and self.moved and name.strip("_") in _READS and pair[0].numel() == 1
        if reads and not is_library(sys._getframe(1).f_code.co_filename):
            args = torch.zeros_like(pair[0]), *args[1:]
        if len(pair) == 2 and name.strip("_").endswith(("sub", "mul", "loss")):
            row, column = sorted(x.shape for x in pair)
            if (
                column == (*row, 1)
                and row[1:] == ()
                and row.numel() > 2
                and any(x.requires_grad for x in pair)
            ):
                self.broadcast = Words(f"{tuple(column)} and {tuple(row)}")
        if ("sub" in name or "div" in name) and len(pair) == 2 and pair[0].requires_grad:
            new, old = pair
            alike = new.shape == old.shape and new.dtype == old.dtype and new.numel() > 3
            if alike and new.allclose(old, atol=1e-6):
                self.equal.append((name, new, old))
        return call(*args, **kwargs or {})


@dataclass(repr=False)
class OnPolicyAgent(Exercise):
    """A class with a `rollout`, for `Discrete` actions, `Box` actions or both."""

    experiments: Sequence[Callable[[RolloutExam], None]]

    def success(self, answer: Any) -> str:
        return (
            "passed every experiment tried, on made-up rollouts. Only training can show whether "
            f"its settings suit a real task.{pace.slow_lines(answer, TWO_ACTIONS, BOX)}"
        )

    def judge(self, guard: Guard, answer: Any) -> None:
        if not inspect.isclass(answer):  # an error of its own says more
            guard.call({}, answer, *TWO_ACTIONS.spaces())
        if not (inspect.isclass(answer) and is_on_policy(answer)):
            raise fault("no rollout")
        require_keywords(answer, ["lr", "gamma"])
        exams, complaints = [], []
        with outside_of(answer).uncollected():
            for task in TWO_ACTIONS, BOX:
                try:
                    exams.append(RolloutExam(guard, answer, task))
                except NotYet as complaint:
                    complaints.append(complaint)
            if not exams:
                raise complaints[0]
            for experiment in acts, learns, *self.experiments:
                experiment(exams[0])
            for exam in exams[1:]:
                acts(exam), learns(exam)  # type: ignore[func-returns-value]


def _first(action: Tensor) -> Tensor:
    return action[..., 0] if action.is_floating_point() else action.float()


def _high(action: Tensor) -> Tensor:
    return torch.where(_first(action) > 0, 1.0, -1.0)


def _equal_to(weight: Tensor, agent: Subject) -> list[Tensor]:
    """It may act with an old copy of the network that learns."""
    return [own for own in agent.weights if own.ndim and torch.equal(own, weight)]


def acts(exam: RolloutExam) -> None:
    if not exam.usual.std():
        raise fault("never explores", actions=exam.usual[0])
    greedy = _first(exam.play(exam.new(), exam.one_state, explore=False).action)
    if greedy.std() > 1e-5:
        raise fault("exploring when told not to", actions=greedy[:, 0])


def learns(exam: RolloutExam) -> None:
    agent, best = exam.new(lr=0.01), torch.randn(exam.everywhere.shape).sign()
    states, compared, complaint = best[..., None] * exam.one_state * 2, Comparisons(), None

    def score(batch: Rollout) -> Tensor:
        return _high(batch.action) * best

    for count in range(120):
        batch = exam.play(agent, states)
        if abs(earned := score(batch).mean()) > 0.7 and count:
            break
        try:
            with nullcontext() if count else compared:
                agent.learn_from(batch._replace(reward=PAY * score(batch)))
        except NotYet as error:
            complaint = error
            break
        if compared.broadcast:
            raise fault("broadcast to B×B", shapes=compared.broadcast)
        if count == 20 and any(old.requires_grad for *_, old in compared.equal):
            break
    example = {"tried": PROBE, "share of best actions": (1 + earned) / 2}
    carries = any(old.requires_grad for *_, old in compared.equal)
    if complaint or earned < 0.7:
        if carries:
            raise fault("old probabilities carry a gradient")
        if complaint:
            raise complaint
        if any("div" in name and (new < 0).any() for name, new, _ in compared.equal):
            raise fault("ratio of logarithms", example)
    # A policy that credits the wrong steps may drift to either side by chance.
    pays = torch.clone, partial(torch.flip, dims=[0]), partial(torch.roll, shifts=1, dims=1)
    own, backwards, neighbours = (exam.pull(pay).abs() for pay in pays)
    if backwards > 3 * max(own, neighbours):
        raise fault("returns summed forwards", tried=Words("step t was credited for step T − t"))
    if abs(earned) < 0.7 or own <= 2 * neighbours:
        raise fault("old probabilities carry a gradient" if carries else "does not learn", example)
    if earned < 0:
        raise fault("wrong sign", example)
    if score(exam.play(agent, states, explore=False)).mean() < 0.9:
        raise fault("not the best action", example)


def credits_later_rewards(exam: RolloutExam) -> None:
    never, odd = ~exam.everywhere, ~exam.even
    later = exam.credit(1, terminated=odd)
    if later < CLEAR and (earlier := exam.credit(-1, terminated=never)) > CLEAR:
        example = {"credit for the next reward": later, "for the one before": earlier}
        raise fault("returns summed forwards", example)
    for flag in "terminated", "truncated":
        ends = {"terminated": never, "truncated": never} | {flag: exam.even}
        if (beyond := exam.credit(1, 0.9, **ends)) > CLEAR:
            story = {"the episode was": Words(flag), "credit for the next one's reward": beyond}
            raise fault("returns cross an episode's end", story)
    if later < CLEAR and not exam.reads_next_state(exam.everywhere, terminated=never):
        raise fault("only its own reward", {"credit for the next reward": later})
    if (undiscounted := exam.credit(1, gamma=NONE, terminated=odd)) > CLEAR:
        raise fault("no discount", {"gamma": 0, "credit for the next reward": undiscounted})


def bootstraps(exam: RolloutExam, always: bool = True) -> None:
    """Unless it must `always` do so, an agent may cut its returns short, but then at both cuts."""
    never = ~exam.everywhere
    last, odd = never.clone(), ~exam.even
    last[-1] = True
    tried = {"tried": Words("another `next_observation` at those steps")}
    if exam.reads_next_state(odd, terminated=odd):
        raise fault("bootstraps past the end", tried)
    goes_on = exam.reads_next_state(last, terminated=never)
    if (always or goes_on) and not exam.reads_next_state(exam.even, terminated=odd, truncated=~odd):
        raise fault("time limit taken for the end", tried)
    if always and not goes_on:
        raise fault("rollout's end taken for the end", tried)


def clears_gradients(exam: RolloutExam) -> None:
    after = []
    for clear in True, False:
        agent = exam.new(lr=0.001)
        for _ in range(2):
            batch = exam.play(agent, exam.one_state)
            agent.learn_from(batch._replace(reward=PAY * exam.side(batch)))
            for weight in agent.weights if clear else []:
                weight.grad = None
        after.append(flat(agent.weights))
    if not torch.equal(*after):
        raise fault("no zero_grad", tried=Words("2 updates, with and without the old gradients"))


def learns_values(exam: RolloutExam) -> None:
    """A step is cut short as it reaches one of two states. Only the critic knows their pay."""
    never, odd = ~exam.everywhere, ~exam.even
    if exam.reads_next_state(exam.everywhere, 1e-30, terminated=never):
        raise fault("no discount", {"gamma": 0, "tried": Words("another `next_observation`")})
    place = torch.randn(odd.shape).sign() * odd
    for sign in 1, -1:
        agent = exam.new(lr=0.01)
        for count in range(150):
            batch = exam.play(agent, 2 * place[..., None] * exam.one_state)
            high = _high(batch.action) * exam.even
            if (earned := 2 * sign * high.mean()).abs() > 0.7 and (earned > 0 or count > 40):
                break
            after, reward = 2 * high[..., None] * exam.one_state, sign * PAY * place
            agent.learn_from(Rollout(*batch[:2], reward, after, odd, exam.even))
        if earned < 0.7:
            raise fault("critic does not learn", {"share of best actions": (1 + earned) / 2})


def clips(exam: RolloutExam) -> None:
    """After a large step towards the paid side, nothing may push on. After one away, it must."""
    steps, pushes = len(exam.slopes(exam.paying(torch.clone))), []
    if steps < 2:
        raise fault("one step a rollout")
    for sign in -1, 1:
        slopes = exam.slopes(pay := exam.paying(torch.clone, sign), watch=(watch := Comparisons()))
        if len(slopes) < steps:  # it stops early when the policy has moved far, so hide that
            slopes = exam.slopes(pay, watch=(watch := Comparisons(blind=True)))
        pushes.append(slopes[max(1, len(slopes) // 2) :].mean() / slopes[0])
    back, onwards = pushes
    example = {"gradient left after a good step": onwards, "after a bad one": back}
    if any(old.requires_grad for *_, old in watch.equal):
        raise fault("old probabilities carry a gradient")
    if onwards > CLEAR and back < CLEAR:
        raise fault("max for min", example)
    if onwards > CLEAR:
        again = sum(bool(new.std() > 1e-6) for _, new, _ in watch.equal) > 1
        raise fault("old probabilities computed again" if again else "no clip", example)
    if back < CLEAR:
        raise fault("clip without min", example)
