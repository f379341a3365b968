"""The experiments that every whole agent must pass, from its first action to a learned task.

Most compare twins: two agents with the same first weights and random numbers, of which one is
treated differently. That shows what an update depends on, whatever its layers, loss or optimiser.
"""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rlkit.course.checking import pace
from rlkit.course.checking.exercise import Exercise
from rlkit.course.checking.guard import Guard
from rlkit.course.checking.result import NotYet, Words, fault
from rlkit.course.checking.subject import (
    DISCRETE,
    GAMMA,
    ROWS,
    ExamTask,
    Rows,
    Subject,
    UpdateResult,
)
from rlkit.stacked.outside import Outside

LR = 5e-3
NONE = 1e-8  # for a keyword that should be 0, which a constructor may refuse
STEPS = 48  # the rows of a batch that come before its spies
PROBE = Words("a task of one step, with two states")


@dataclass
class Exam:
    subject: Callable[..., Subject]
    task: ExamTask
    keywords: dict[str, float]
    has_tau: bool
    outside: Outside

    def new(self, **changes: float) -> Subject:
        changes = {name: value for name, value in changes.items() if name in self.keywords}
        return self.subject(self.keywords | changes)

    def frozen(self, gamma: float = GAMMA) -> Subject:
        return self.new(gamma=gamma, lr=NONE, tau=NONE)

    def effect(self, batches: Iterable[Rows], clear: bool = False, **changes: float) -> Tensor:
        """How these updates change a new agent's weights. `clear` drops gradients in between."""
        agent = self.new(**changes)
        start = flat(agent.weights)
        for rows in batches:
            agent.update(rows)
            for weight in agent.weights if clear else []:
                weight.grad = None
        if same(flat(agent.weights), start):  # a learning rate that warms up from 0
            agent.update(rows)
        if same(flat(agent.weights), start):  # each update makes new tensors: Q shows the change
            rows = self.task.rows(seed=1)
            return agent.update(rows).q - self.new(**changes).update(rows).q
        return flat(agent.weights) - start

    def with_another_actor(
        self, updates: int, modes: Sequence[bool] = (False, True), **changes: float
    ) -> list[list[UpdateResult]]:
        """The answers of two agents that differ only in the weights that `act` uses."""
        both, rows = [], self.task.rows()
        for spread in 0.0, 0.3:
            agent = self.new(**changes)
            if self.task is DISCRETE:  # its first update may begin with a sync
                agent.update(rows)
            for weight in agent.actor(modes):
                weight.data += spread * torch.randn_like(weight)
            both.append([agent.update(rows) for _ in range(updates)])
        return both


@dataclass(repr=False)
class WholeAgent(Exercise):
    """An agent's class. It must pass the experiments that every agent takes, and then its own."""

    task: ExamTask
    experiments: Sequence[Callable[[Exam], None]]

    def success(self, answer: Any) -> str:
        return (
            "passed every experiment tried, on made-up batches and a tiny task. Only training can "
            f"show whether its settings suit a real task.{pace.slow_lines(answer, self.task)}"
        )

    def judge(self, guard: Guard, answer: Any) -> None:
        keywords = {"lr": LR, "gamma": GAMMA} | ({} if self.task is DISCRETE else {"tau": 0.05})
        require_keywords(answer, keywords)
        signature, outside = inspect.signature(answer), outside_of(answer)
        if "batch_size" in signature.parameters:
            keywords["batch_size"] = ROWS
        subject = partial(Subject, guard, answer, self.task, outside)
        exam = Exam(subject, self.task, keywords, "tau" in signature.parameters, outside)
        atoms = None
        try:
            with outside.uncollected():
                atoms = exam.new().atoms
                basics = acts, repeats, is_not_squashed, keeps_rows_apart, targets, descends
                for experiment in *basics, *self.experiments:
                    experiment(exam)
        except NotYet as complaint:
            if complaint.mistake and atoms is not None:
                complaint.example["units"] = "rewards were scaled to fit your atoms, and Q back"
            raise


def require_keywords(answer: Any, names: Iterable[str]) -> None:
    for name in names:
        try:
            inspect.signature(answer).bind_partial(None, None, **{name: 0})
        except TypeError:
            raise NotYet(f"The constructor must take a keyword `{name}`.") from None


def outside_of(answer: Any) -> Outside:
    methods = [f for base in getattr(answer, "__mro__", ()) for f in vars(base).values()]
    return Outside("agent", [answer, *methods])


def flat(weights: list[Tensor]) -> Tensor:
    return torch.cat([torch.zeros(0), *(weight.detach().flatten() for weight in weights)])


def same(a: Tensor, b: Tensor | float) -> bool:
    """Equal but for rounding."""
    return bool(((a - b).abs() <= 2e-5).all())


def alike(a: Tensor, b: Tensor) -> bool:
    """Equal to within 5%: Adam magnifies rounding where a gradient is nearly 0."""
    return bool((a - b).norm() <= 0.05 * b.norm())


def acts(exam: Exam) -> None:
    agent, seen = exam.new(), exam.task.rows(16).observation
    if exam.task is DISCRETE:  # a tensor, since one plain number is the habit of acting row by row
        got = agent.attempt(torch.no_grad()(agent.agent.act), seen[0].clone(), False).value
        if isinstance(got, Tensor) and got.numel() == 1 and got >= 3:
            raise fault("not an action for each row", rows=16, actions=3, got=got)
    agent.act(seen, explore=True)
    greedy = agent.act(seen, explore=False)
    for _ in range(150):
        if not same(again := agent.act(seen, explore=False), greedy):
            raise fault("exploring when told not to", first=greedy[-1], later=again[-1])


def repeats(exam: Exam) -> None:
    rows, before = exam.task.rows(), exam.outside.digests(0)
    first, again = (exam.new().update(rows).error for _ in range(2))
    try:
        exam.outside.require_unchanged(before, 0)
    except ValueError as error:
        raise NotYet(str(error)) from None
    if not same(first, again):
        raise NotYet(
            "Two new agents gave different answers, although PyTorch, NumPy and `random` were "
            "seeded alike. The check must compare them, so draw the weights from one of these."
        )


def is_not_squashed(exam: Exam) -> None:
    """Large random weights show which values and actions the networks can give at all."""
    rows, values, actions = exam.task.rows(), torch.zeros(0), torch.zeros(0)
    for seed in range(20):
        agent = exam.frozen().reseed(seed)
        if agent.atoms is not None or not agent.weights:
            return
        for weight in agent.weights:
            weight.data.normal_(0, 3)
        actions = torch.cat([actions, agent.act(rows.observation, explore=False)])
        values = torch.cat([values, agent.update(rows).q], dim=-1)
        free = values.amin(-1).max() < -2 and values.amax(-1).min() > 2
        if free and (exam.task.choices[0] or min(-actions.min(), actions.max()) > 0.9):
            return
    low, high = (actions if free else values).aminmax()
    raise fault("actions squashed" if free else "output squashed", lowest=low, highest=high)


def keeps_rows_apart(exam: Exam) -> None:
    rows, other = exam.task.rows(), exam.task.rows(seed=1)

    def effect(reward: Tensor) -> Tensor:
        return exam.effect([rows._replace(reward=reward)], gamma=NONE)

    paid, size = rows.reward, rows.reward.abs()
    if alike(effect(paid.roll(1, 1)), effect(paid)) and not alike(effect(size), effect(-size)):
        raise fault("broadcast to B×B", tried=Words("rewards in other rows: the same update"))

    before = exam.frozen().update(rows)
    added = before.future[0][~rows.terminated[0]]
    if same(added, added[0]) and not same(added, 0):
        raise fault("one value for all rows", {"added to each reward": added})
    for states in other.observation, other.next_observation:
        states.mul_(3).add_(2)
    kept, other = slice(24, 40), other._replace(terminated=rows.terminated)
    for part, own in zip(other, rows):
        part[:, kept] = own[:, kept]
    for label, old, new in zip(["q", "size of td_error"], before, exam.frozen().update(other)):
        if not same(old[:, kept], new[:, kept]):
            raise fault("rows mixed up", {label: old[0, kept], "among other rows": new[0, kept]})


def targets(exam: Exam) -> None:
    rows = exam.task.rows()
    bare, half, full = (exam.frozen(gamma).update(rows) for gamma in (NONE, GAMMA / 2, GAMMA))

    def example(answer: UpdateResult, where: Tensor, **more: Any) -> dict[str, Any]:
        at = tuple(where.nonzero()[0])
        step = {"reward": rows.reward[at], "terminated": rows.terminated[at], "q": answer.q[at]}
        return {**more, **step, "size of td_error": answer.error[at]}

    ended, adds = rows.terminated, full.future.abs() > 2e-5
    if same(half.error, full.error):
        mistake = "no discount" if adds.any() else "never bootstraps"
        raise fault(mistake, example(full, ~ended, gamma=Words("0.4 or 0.8")))
    if not same(bare.future, 0):
        paid = [*rows.reward, rows.reward.sum(dim=0), rows.reward.mean(dim=0)]
        shared = len(ended) > 1 and any(same(bare.error, (r - bare.q).abs()) for r in paid)
        mistake = "one reward for all" if shared else "reward altered"
        raise fault(mistake, example(bare, bare.future.abs() > 2e-5, gamma=0))
    if (adds & ended).any() or not adds[~ended].float().mean() > 0.9:
        agreed = (ended == ended[0]).all(dim=0)
        mistake = "bootstraps past the end" if (adds & ended).any() else "never bootstraps"
        if adds[ended].any() and not adds[~ended].any():
            mistake = "terminated read backwards"
        elif len(ended) > 1 and (adds != ended)[:, agreed].all():
            mistake = "one ending for all"
        raise fault(mistake, example(full, adds == ended, gamma=GAMMA))
    if not alike(2 * half.future, full.future):
        raise fault("wrong discount", factor=(full.future / half.future)[~ended])

    other = exam.task.rows(seed=1)
    moved = exam.frozen().update(rows._replace(observation=other.observation, action=other.action))
    if not alike(moved.future, full.future):
        raise fault("wrong step in the target", before=full.future[0], after=moved.future[0])
    if any(map(same, exam.frozen().update(rows._replace(action=other.action)).q, full.q)):
        raise fault("action ignored", actions=rows.action[0], others=other.action[0], q=full.q[0])
    elsewhere = exam.frozen().update(rows._replace(observation=other.observation))
    if any(map(same, elsewhere.q, full.q)):  # the probe can miss this: its rows can be memorised
        raise fault("does not learn", tried=Words("other observations: the same Q"))


def descends(exam: Exam) -> None:
    agent, rows = exam.new(), exam.task.rows(reward=20.0, terminated=True)
    first = agent.reseed().update(rows).q.mean(dim=1)
    for _ in range(60):
        last = agent.reseed().update(rows).q.mean(dim=1)
        if (last - first).abs().min() > (0.3 if agent.atoms is None else 10):
            break
    if not ((last - first) * (20 - first) > 0).all():
        mistake = "no step" if any(map(same, first, last)) else "loss climbs"
        raise fault(mistake, {"target": 20.0, "mean Q at first": first, "later": last})

    rows = exam.task.rows()
    if not same(exam.effect([rows] * 6, clear=True), exam.effect([rows] * 6)):
        raise fault("no zero_grad", tried=Words("6 updates, with and without the old gradients"))

    # If the target is a fixed label, then giving all of it as the reward changes nothing. That
    # is untrue of an agent that learns a distribution, so a gradient must also be seen.
    labels = rows._replace(reward=rows.reward + exam.new().update(rows).future)
    if agent.atoms is None and not alike(exam.effect([labels], gamma=NONE), exam.effect([rows])):
        exam.new().update(rows._replace(next_observation=rows.next_observation.requires_grad_()))
        if rows.next_observation.grad is not None:
            raise fault("gradient through the target", tried=Words("the same targets, as numbers"))


def follows(agent: Subject, reward: float, patience: int) -> tuple[bool, Tensor]:
    """Teach that every step pays `reward`. Whether the target follows Q, and how far it moved.

    The target is given `patience` updates from the time when Q has moved.
    """
    rows, waited = agent.task.rows(STEPS, reward=reward, terminated=True).with_spies(), 0
    start = agent.reseed().update(rows)
    for _ in range(patience + 600):
        answer = agent.reseed().update(rows)
        moved = (answer.future - start.future)[:, STEPS:]
        first, now = (each.q[:, :STEPS].mean(dim=1) for each in (start, answer))
        undone = same(now, first)  # by a sync in the wrong direction
        waited += undone or bool(((now - first) / (reward - first) > 0.6).all())
        if (followed := bool((moved.mean(dim=1).abs() > 5).all())) or waited > patience:
            break
    if not (followed or waited):
        raise fault("does not learn", {"every step pays": reward, "mean Q": now})
    return followed, moved


def learns(exam: Exam) -> None:
    """A probe. In two states the best action pays 5, and a third state leads to them."""
    task, state = exam.task, torch.tensor([1.0, -1.0]).repeat(STEPS // 2)

    def merit(action: Tensor) -> Tensor:
        """From −1 for the worst action to 1 for the best. A lone agent's depends on the state."""
        side = state[: action.shape[1]] if len(task.names) == 1 else 1
        if action.is_floating_point():
            return side * (action[..., 0] - action[..., 1]) / 2
        return side * torch.tensor([1.0, -1.0, 0.0])[action]

    rows = task.rows(STEPS, observation=state[:, None], terminated=True)
    own = merit(rows.action)
    rows.reward[:] = 7 * own - 2 * own.flip(0)  # in a team, one's gain is the other's loss
    spied, agent, actors = rows.with_spies(), exam.new(tau=0.2), "tau" in exam.keywords
    first = [(weight, weight.detach().clone()) for weight in agent.actor() if actors]
    for _ in range(1_500):
        q = agent.update(spied).q[:, :STEPS]
        if ((q - rows.reward).abs().mean(dim=1) < 1).all():
            break
    else:
        raise fault("does not learn", tried=PROBE, rewards=rows.reward[-1], q=q[-1])
    for weight, start in first:  # an actor that followed the untrained critic may be stuck
        weight.data.copy_(start)
    for count in range(500 if actors else 1_100):
        pairs = agent.update(spied).future[:, STEPS:].unflatten(1, (-1, 2))
        value = pairs.mean(dim=1).min() / GAMMA - agent.offset
        pay = 5 * merit(agent.act(rows.observation[:, :2], explore=False)).flatten()
        if count > 20 and pay.min() > 2.5 and value > 2:
            return
        if count > 150 and pay.min() < -2.5:
            break
    if pay.min() > 2.5:
        raise fault("wrong next value", {"the next state's value": 5.0, "in your target": value})
    mistake = "actor's wrong sign" if pay.min() < -2.5 else "does not learn"
    example = {"tried": PROBE, "the best action pays": 5.0, "yours pay": pay}
    raise fault(mistake if actors else "not the best action", example)
