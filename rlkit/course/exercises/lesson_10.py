"""Lesson 10's exercises: n-step returns, the dueling network, TD3 and SAC."""

import itertools
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from rlkit import textbook
from rlkit.course.checking.diagnoses import ACTOR_MISTAKES, DQN_MISTAKES
from rlkit.course.checking.exam import NONE, Exam, WholeAgent, alike, flat, learns, same
from rlkit.course.checking.exercise import behaviour
from rlkit.course.checking.guard import Guard
from rlkit.course.checking.result import NotYet, Words, fault
from rlkit.course.checking.subject import BOX, DISCRETE, GAMMA, ROWS, SPY
from rlkit.course.checking.values import Function
from rlkit.course.exercises.lesson_01 import DQN_EXPERIMENTS
from rlkit.course.exercises.lesson_04 import ACTOR_EXPERIMENTS, obeys_tau
from rlkit.course.exercises.lesson_07 import MODULE_MISTAKES, check_learnable
from rlkit.textbook.dueling import Dueling

_N_STEP_MISTAKES = DQN_MISTAKES | {
    "steps ignored": "A row that spans several steps is discounted as if it spanned one. Its next "
    "state lies `batch.steps` steps ahead.",
}
_TWIN_MISTAKES = ACTOR_MISTAKES | {
    "not the lower of two critics": "When one target critic became too hopeful, the target rose "
    "with it. With two critics, the target believes the one that promises less.",
    "identical twins": "The two critics have the same weights, so they make the same errors, and "
    "neither can correct the other. Each needs its own random start.",
    "one noise for all rows": "Rows with the same next state all got the same target. The next "
    "action is partly random, and each row needs a draw of its own.",
}
_TD3_MISTAKES = _TWIN_MISTAKES | {
    "no target smoothing": "The same batch gives the same target every time. TD3 adds noise to "
    "the target's action, so that a narrow spike in Q cannot become the target.",
    "no delay": "The actor learns at every update. In TD3 it waits, while the critics settle.",
}
_SAC_MISTAKES = _TWIN_MISTAKES | {
    "entropy missing from the actor's loss": "When every action is worth the same, entropy alone "
    "should spread the actions evenly from −1 to 1. Yours did not. Check that the log-density is "
    "in the actor's loss, its sign, and that it allows for the tanh.",
    "entropy missing from the target": "With Q at 0 and a very random policy, the next state is "
    "still worth its entropy bonus, which is positive. Check that term and its sign.",
    "temperature runs away": "The policy is as random as it can be, yet the entropy bonus keeps "
    "growing. The temperature must fall while the entropy is above its target.",
}
STREAM_MISTAKES = {
    "no value stream": "No weight raises all of a state's actions together. The value is one "
    "number per state, which is added to every action's advantage.",
    "advantages not centred": "Adding 1 to every advantage does the same as adding 1 to the value, "
    "so the network cannot tell the two apart. Each row's advantages need a fixed centre.",
}


def _counts_steps(exam: Exam) -> None:
    rows = exam.task.rows(terminated=False, steps=1 + torch.arange(ROWS) % 3)
    one = exam.frozen().update(rows._replace(steps=torch.ones_like(rows.steps))).future
    many = exam.frozen().update(rows).future
    if not alike(many, one * GAMMA ** (rows.steps - 1)):
        mistake = "steps ignored" if alike(many, one) else "wrong discount"
        yours = (many / one * GAMMA)[0]
        raise fault(mistake, {"gamma": GAMMA, "steps": rows.steps[0], "your discount": yours})


n_step_agent = WholeAgent(
    textbook.DoubleDQN, _N_STEP_MISTAKES, DISCRETE, [_counts_steps, *DQN_EXPERIMENTS]
)


@behaviour(Dueling, MODULE_MISTAKES | STREAM_MISTAKES)
def dueling_network(guard: Guard, build: Function) -> None:
    story = {"inputs": 5, "hidden": 8, "actions": 3}
    module, batch = guard.call(story, build, *story.values()), torch.randn(6, 5)
    if not isinstance(module, nn.Module):
        raise NotYet(f"You returned a `{type(module).__name__}`, not an `nn.Module`.", story)
    q = guard.call(story, module.eval(), batch)
    if getattr(q, "shape", None) != (6, 3):
        raise fault("not one value an action", story, got=Words(getattr(q, "shape", q)))
    check_learnable(guard, story, module, batch)
    require_two_streams(story, q, [x for x in module.parameters() if x.requires_grad])


def require_two_streams(story: dict[str, int], q: Tensor, weights: list[Tensor]) -> None:
    """`q` holds the values of 3 actions in 6 states."""
    slopes = [
        torch.autograd.grad(x, weights, None, True, materialize_grads=True) for x in q.flatten()
    ]
    # How each of the (row, action) values depends on each weight.
    slope = torch.stack([torch.cat([x.flatten() for x in row]) for row in slopes]).view(6, 3, -1)
    moved = (slope.abs() > 1e-4).sum(dim=1)
    shared = (moved > 1).any(dim=0)

    def some_weight_has_no(effect: Tensor) -> bool:
        return bool((shared & (effect.abs() < 1e-6).all(dim=0)).any())

    if not some_weight_has_no(slope.std(dim=1)):
        raise fault("no value stream", story)
    on_the_best = some_weight_has_no(slope[range(6), q.argmax(dim=1)]) and (moved == 1).any()
    if not (some_weight_has_no(slope.sum(dim=1)) or on_the_best):
        raise fault("advantages not centred", story)


def _takes_the_lower(exam: Exam) -> None:
    """Raise each lone number among the weights in turn. One is a target critic's last bias."""
    rows = exam.task.rows(reward=SPY, terminated=False)

    def future(raised: int | None) -> tuple[Tensor, int]:
        agent = exam.frozen()
        numbers = [x for w in agent.critics() if w.numel() <= 2 for x in w.data.view(-1)]
        if raised is not None:
            numbers[raised] += 20
        return agent.update(rows).future / GAMMA, len(numbers)

    before, count = future(None)
    for index in range(count):
        rise = future(index)[0] - before
        if ((rise > 8) & (rise < 21)).all():
            example = {"one critic rose by": 20, "the next value rose by": rise.mean()}
            raise fault("not the lower of two critics", example)
    agent = exam.new(tau=NONE)
    start = [(weight, weight.detach().clone()) for weight in agent.critics() if weight.ndim > 1]
    agent.update(rows)
    learned = [weight for weight, first in start if not same(weight, first)]
    if any(torch.equal(*pair) for pair in itertools.combinations(learned, 2)):
        raise fault("identical twins", tried=Words("one update of a new agent"))


def _smooths_and_delays(exam: Exam) -> None:
    agent, rows = exam.frozen(), exam.task.rows(terminated=False)
    if same(added := agent.update(rows).future, agent.update(rows).future):
        raise fault("no target smoothing", {"added to the rewards, twice": added[0]})
    agent, history = exam.new(), []
    for _ in range(6):
        agent.update(rows)
        history.append(flat(agent.actor()))
    if not any(map(torch.equal, history, history[1:])):
        raise fault("no delay", tried=Words("6 updates"))


def _draws_by_row(exam: Exam) -> None:
    added = exam.frozen().update(exam.task.rows(next_observation=1, terminated=False)).future[0]
    if same(added, added[0]):
        raise fault("one noise for all rows", {"added to each reward": added})


td3_agent = WholeAgent(
    textbook.TD3,
    _TD3_MISTAKES,
    BOX,
    [*ACTOR_EXPERIMENTS, obeys_tau, _takes_the_lower, _smooths_and_delays, _draws_by_row, learns],
)


def _seeks_entropy(exam: Exam) -> None:
    """With the critics held at 0, only entropy moves the actor, or counts in the target."""
    rows = exam.task.rows(observation=1, next_observation=1, terminated=False)
    agent, spread, bonus = exam.new(tau=NONE), [], torch.zeros(100)
    layers = [[*module.parameters(recurse=False)] for module in agent.modules]
    linear = {id(w) for layer in layers if any(w.ndim > 1 for w in layer) for w in layer}
    critics, start = [w for w in agent.critics() if id(w) in linear], flat(agent.actor())
    for at in range(100):
        for weight in critics:
            weight.data.zero_()
        if at in (0, 40, 70, 99):
            actions = agent.reseed().act(rows.observation.repeat(1, 2, 1), explore=True)
            spread.append(actions[0].std(dim=0).mean())
        bonus[at] = agent.reseed().update(rows).future.mean()
    gap = (torch.stack(spread) - 3**-0.5).abs()  # from the spread of a uniform distribution
    if gap[-1] > (gap[0] - 0.005).clamp(min=0.12) or torch.equal(start, flat(agent.actor())):
        example = {"even spread": 3**-0.5, "yours at first": spread[0], "later": spread[-1]}
        raise fault("entropy missing from the actor's loss", example)
    if same(bonus, 0) or (gap[-1] < 0.12 and bonus[-1] < 0):
        raise fault("entropy missing from the target", {"added to the reward": bonus[-1]})
    if gap[1:].max() < 0.08 and bonus[-1] > 1.2 * bonus[40] > 0:
        raise fault("temperature runs away", bonus=bonus[40], later=bonus[-1])


def _blaming_entropy_first(experiment: Callable[[Exam], None], exam: Exam) -> None:
    """Wrong entropy stops learning, and its runaway bonus moves the target as a sync would."""
    try:
        experiment(exam)
    except NotYet as complaint:
        if complaint.mistake != "actor's wrong sign":
            _seeks_entropy(exam)
        raise


sac_agent = WholeAgent(
    textbook.SAC,
    _SAC_MISTAKES,
    BOX,
    [
        *ACTOR_EXPERIMENTS,
        partial(_blaming_entropy_first, partial(obeys_tau, target_actor=False)),
        _takes_the_lower,
        partial(_blaming_entropy_first, learns),
        _seeks_entropy,
        _draws_by_row,
    ],
)
