"""Lesson 11's exercises: REINFORCE, a baseline, advantages and PPO."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlkit import textbook
from rlkit.course.checking import inputs, on_policy
from rlkit.course.checking.diagnoses import DQN_MISTAKES
from rlkit.course.checking.rule import GradientMistake, Mistake, Rule, negated, summed, unused
from rlkit.course.checking.values import Case
from rlkit.rules import action_value
from rlkit.textbook import ppo, reinforce
from rlkit.textbook.dqn import descend, mlp

_gae, _sum = ppo.advantages, reinforce.returns_to_go

_MISTAKES = {
    name: DQN_MISTAKES[name]
    for name in ("exploring when told not to", "never explores", "no zero_grad")
} | {
    "no rollout": "Without a `rollout`, an agent gets random steps from replay. Give the class "
    "one, outside `__init__`, as in `rollout = 32`.",
    "wrong sign": "The actions that paid became less likely. An optimiser goes down its loss, so "
    "the loss is minus what you want more of. An advantage is the return minus the value.",
    "does not learn": "The actions that paid did not become likelier. Is the log-probability that "
    "of the action taken, with its gradient? Does it meet its own return, before any mean?",
    "broadcast to B×B": "A column (B, 1) meets a vector (B,), and silently becomes a (B, B) table, "
    "which pairs each step with every other. A critic's output needs `[:, 0]`.",
    "not the best action": "The policy has learned, but with `explore=False` the agent does not "
    "take its likeliest action.",
    "returns summed forwards": "An action is credited with rewards that came before it, and not "
    "with those after it. Go from the last step to the first, and put the results back in order.",
    "returns cross an episode's end": "An action is credited with a reward from the next episode. "
    "The sum starts again after a step that is `terminated` or `truncated`.",
    "only its own reward": "An action gets no credit for the reward one step later. Its return "
    "includes all that follows in its episode. Time runs along the first axis.",
    "no discount": "With `gamma` at 0, a later reward still counts.",
    "bootstraps past the end": "After a `terminated` step there is no future, but the next state's "
    "value is still being added.",
    "time limit taken for the end": "After a `truncated` step the task would have gone on, so the "
    "value of that step's `next_observation` must count. Only `terminated` makes it 0.",
    "old probabilities carry a gradient": "The old probabilities record what the policy was, so "
    "they are constants. Compute them without gradients, before the first epoch.",
    "ratio of logarithms": "One log-probability is divided by another. The ratio of two "
    "probabilities is `exp` of the difference of their logarithms.",
}
_PPO_MISTAKES = _MISTAKES | {
    "rollout's end taken for the end": "Episodes go on after a rollout's last step, so the value "
    "of its `next_observation` must count.",
    "critic does not learn": "The agent does not come to prefer the action that leads to a better "
    "state. The critic's loss is its squared gap from the returns, with both shaped (B,).",
    "one step a rollout": "The policy takes one gradient step on each rollout. The ratio is then "
    "always 1, and the clip does nothing. PPO takes several.",
    "old probabilities computed again": "After the policy has moved, the ratio is 1 again, so the "
    "clip never holds it back. Compute the old probabilities once, before the first epoch.",
    "no clip": "A good action had become far likelier, and the update still pushed it on. The "
    "ratio, `exp(new - old)`, must stop counting once it is beyond `1 ± clip`. Is the clip "
    "missing, on one side only, or on something else?",
    "max for min": "The update pushes on after a large good step, and does not undo a large bad "
    "one. PPO takes the smaller of the two objectives, which is the larger of two losses.",
    "clip without min": "After a large step the wrong way, nothing pulls the policy back. Take "
    "the smaller of the clipped and the unclipped objective.",
}
_SHARED = [on_policy.credits_later_rewards, on_policy.clears_gradients]


class REINFORCE:
    """The lesson's first agent, which has no baseline. The later ones borrow its `act`."""

    rollout = 128

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        lr: float = 5e-3,
        gamma: float = 0.98,
        hidden: int = 64,
    ) -> None:
        self.actor, self.gamma = mlp(observation_space.shape[0], hidden, action_space.n), gamma
        self.optimizer = torch.optim.Adam(self.actor.parameters(), lr)

    def act(self, observation: Tensor, explore: bool) -> Tensor:
        logits = self.actor(observation)
        return torch.multinomial(logits.softmax(dim=1), 1)[:, 0] if explore else logits.argmax(1)

    def update(self, batch: Any) -> dict[str, Tensor]:
        returns = _sum(batch.reward, batch.terminated | batch.truncated, self.gamma)
        log_pi = action_value(self.actor(batch.observation).log_softmax(dim=2), batch.action)
        descend(self.optimizer, -(returns * log_pi).mean())
        return {"entropy": -log_pi}


reinforce_agent = on_policy.OnPolicyAgent(
    REINFORCE, _MISTAKES, [*_SHARED, partial(on_policy.bootstraps, always=False)]
)
ppo_agent = on_policy.OnPolicyAgent(
    textbook.PPO,
    _PPO_MISTAKES,
    [*_SHARED, on_policy.bootstraps, on_policy.clips, on_policy.learns_values],
)


def _return_cases(rng: np.random.Generator) -> Iterator[Case]:
    for index, steps, copies in inputs.shapes():
        reward, over = inputs.numbers(rng, steps, copies), rng.random((steps, copies)) < 0.3
        gamma = inputs.cycle(inputs.GAMMAS, index + 1)
        yield {"reward": reward, "over": torch.tensor(over), "gamma": gamma}


returns_to_go = Rule(
    reinforce.returns_to_go,
    {
        "returns summed forwards": Mistake(
            "{miss}. " + _MISTAKES["returns summed forwards"],
            lambda r, over, g: _sum(r.flip(0), over.flip(0), g).flip(0),
            lambda r, over, g: _sum(r.flip(0), over.roll(1, 0).flip(0), g).flip(0),
            lambda r, over, g: _sum(r, over, g).flip(0),
        ),
        "returns cross an episode's end": unused("over", "The sum starts again after an end."),
        "no discount": unused("gamma"),
    },
    _return_cases,
)


def _baseline_cases(rng: np.random.Generator) -> Iterator[Case]:
    for _, rows, _ in inputs.shapes():
        chance, returns, value = (inputs.numbers(rng, rows) for _ in range(3))
        case = {"log_probability": (-0.25 - chance.abs() % 3).requires_grad_(), "returns": returns}
        yield case | {"value": value.requires_grad_()}


baseline_loss = Rule(
    reinforce.baseline_loss,
    {
        "wrong sign": negated(
            "actions that beat their baseline would become less likely.",
            lambda log, g, v: ((g - v) * log + (g - v) ** 2).mean(),
        ),
        "baseline not subtracted": Mistake(
            "{miss}: the log-probability is still weighted by the whole return.",
            lambda log, g, v: (-g * log + (g - v) ** 2).mean(),
        ),
        "critic does not learn": Mistake(
            "{miss}, which is the policy's part alone. Add the critic's squared error.",
            lambda log, g, v: (-(g - v) * log).mean(),
        ),
        "summed": summed(lambda log, g, v: (-(g - v) * log + (g - v) ** 2).sum()),
        "advantage carries a gradient": GradientMistake(
            "The policy's part of the loss also moves the value. There the advantage is only a "
            "weight, so detach it.",
            lambda log, g, v: (-(g - v) * log + (g - v) ** 2).mean(),
        ),
    },
    _baseline_cases,
)


def _advantage_cases(rng: np.random.Generator) -> Iterator[Case]:
    for index, steps, copies in inputs.shapes():
        case = {n: inputs.numbers(rng, steps, copies) for n in ("reward", "value", "next_value")}
        end = torch.tensor(rng.integers(5, size=(steps, copies)))
        case |= {"terminated": end == 0, "truncated": end == 1}
        yield case | {
            "gamma": inputs.cycle([0.5, 1.0, 0.75, 0.99], index),
            "lam": inputs.cycle([1.0, 0.5, 0.25], index),
        }


advantages = Rule(
    ppo.advantages,
    {
        "time limit taken for the end": Mistake(
            "{miss}. " + _MISTAKES["time limit taken for the end"],
            lambda r, v, n, end, cut, *rest: _gae(r, v, n, end | cut, cut, *rest),
        ),
        "bootstraps past the end": Mistake(
            "{miss}. " + _MISTAKES["bootstraps past the end"],
            lambda r, v, n, end, cut, *rest: _gae(r, v, n, end & False, end | cut, *rest),
        ),
        "returns cross an episode's end": Mistake(
            "{miss}. " + _MISTAKES["returns cross an episode's end"],
            lambda r, v, n, end, cut, g, lam: _gae(r, v, n, end, cut & False, g, lam),
            lambda r, v, n, end, cut, g, lam: _sum(r + g * n * ~end - v, end & False, g * lam),
        ),
        "discounted by λ alone": Mistake(
            "{miss}. Each later TD error is worth `gamma * lam` times the one before.",
            lambda r, v, n, end, cut, g, lam: _sum(r + g * n * ~end - v, end | cut, lam),
        ),
        "λ ignored": unused("lam"),
    },
    _advantage_cases,
)
