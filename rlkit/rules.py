"""The course's equations, as pure functions.

Each is the reference for the exercise of the same name. Shapes are given for a plain batch:
B rows and A actions.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor


def _same_shape(**tensors: Tensor) -> None:
    """Refuse (B, 1) against (B,), which PyTorch would silently broadcast to (B, B)."""
    if len({tensor.shape for tensor in tensors.values()}) > 1:
        shapes = ", ".join(f"{name} is {tuple(t.shape)}" for name, t in tensors.items())
        raise ValueError(f"These need one shape, with one number per row, but {shapes}.")


# Returns and exploration


def discounted_return(rewards: Sequence[float], gamma: float) -> float:
    """The rewards added up, each step's worth `gamma` times as much as the step before."""
    return float(sum(gamma**t * reward for t, reward in enumerate(rewards)))


def epsilon_greedy(q: Tensor, epsilon: float, rng: np.random.Generator) -> int:
    """With probability `epsilon` any action at all; otherwise the best of `q`, shaped (A,)."""
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    return int(q.argmax())


def q_learning_update(
    q: np.ndarray,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    terminated: bool,
    gamma: float,
    lr: float,
) -> float:
    """The table's new entry: a fraction `lr` of the way from the old one to the target."""
    target = reward if terminated else reward + gamma * q[next_state].max()
    return float(q[state, action] + lr * (target - q[state, action]))


# DQN (Mnih et al. 2015) and Double DQN (van Hasselt et al. 2016)


def action_value(q: Tensor, action: Tensor) -> Tensor:
    """From each row of `q` (B, A), the value of that row's `action` (B,)."""
    return q.gather(-1, action.unsqueeze(-1)).squeeze(-1)


def q_target(
    reward: Tensor,
    terminated: Tensor,
    gamma: float,
    next_q_target: Tensor,
    next_q_online: Tensor | None = None,
) -> Tensor:
    """The reward, plus the next state's best value unless the episode ended there."""
    return critic_target(reward, terminated, gamma, next_q_target.amax(dim=-1))


def double_q_target(
    reward: Tensor, terminated: Tensor, gamma: float, next_q_target: Tensor, next_q_online: Tensor
) -> Tensor:
    """The online network picks the next action; the target network says what it is worth."""
    _same_shape(next_q_target=next_q_target, next_q_online=next_q_online)
    best = next_q_online.argmax(dim=-1)
    return critic_target(reward, terminated, gamma, action_value(next_q_target, best))


def td_loss(q: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
    """The mean squared TD error. The target is a fixed label: no gradient passes through it."""
    _same_shape(q=q, target=target)
    loss = torch.nn.functional.mse_loss(q, target.detach(), reduction="none")
    return (loss if weight is None else weight * loss).mean(dim=-1)


def huber_loss(q: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
    """Half the squared TD error up to 1, and a straight line beyond, so outliers pull less."""
    _same_shape(q=q, target=target)
    loss = torch.nn.functional.huber_loss(q, target.detach(), reduction="none")
    return (loss if weight is None else weight * loss).mean(dim=-1)


def hard_update(target: Tensor, online: Tensor) -> Tensor:
    """The target network's new weights: a snapshot that later learning leaves alone."""
    return online.detach().clone()


# Prioritized replay (Schaul et al. 2016)


def priority(td_error: Tensor, alpha: float, epsilon: float) -> Tensor:
    """Bigger surprises are replayed more; `epsilon` gives every transition a chance."""
    return (abs(td_error) + epsilon) ** alpha


def sum_tree_find(tree: Sequence[float], mass: float) -> int:
    """The leaf, counted from 0, whose stretch of the total priority contains `mass`.

    `tree[1]` is the root, node i has children 2i and 2i + 1, and the leaves fill the second half.
    """
    leaves = len(tree) // 2
    node = 1
    while node < leaves:
        node = 2 * node
        if mass >= tree[node]:
            mass -= tree[node]
            node += 1
    return node - leaves


def importance_weights(probability: Tensor, beta: float) -> Tensor:
    """Often-drawn transitions count for less. The largest weight is 1, so N cancels out."""
    weight = torch.as_tensor(probability) ** -beta
    return weight / weight.amax(dim=-1, keepdim=True)


# DDPG (Lillicrap et al. 2016)


def critic_target(reward: Tensor, terminated: Tensor, gamma: float, next_q: Tensor) -> Tensor:
    """The reward, plus the next state's value `next_q` (B,) unless the episode ended there."""
    _same_shape(reward=reward, terminated=terminated, next_value=next_q)
    return reward + gamma * next_q.masked_fill(terminated, 0.0)


def actor_loss(
    critic: Callable[[Tensor, Tensor], Tensor],
    actor: Callable[[Tensor], Tensor],
    observation: Tensor,
) -> Tensor:
    """Minus the critic's value of the actor's choice: going down this goes up Q."""
    return -critic(observation, actor(observation)).mean(dim=-1)


def soft_update(target: Tensor, online: Tensor, tau: float) -> Tensor:
    """The target network's new weights: a fraction `tau` of the way to the online ones."""
    return target.lerp(online, tau)


def add_noise(action: Tensor, noise: Tensor, low: float, high: float) -> Tensor:
    """An exploring action that still lies within the bounds."""
    return (action + noise).clamp(low, high)


# MADDPG (Lowe et al. 2017)


def critic_input(observations: Sequence[Tensor], actions: Sequence[Tensor]) -> Tensor:
    """What a central critic sees: every agent's observation and action, side by side."""
    return torch.cat([*observations, *actions], dim=-1)


def gumbel_softmax(logits: Tensor, gumbel: Tensor, temperature: float) -> Tensor:
    """A one-hot sample, given Gumbel noise, that passes back the gradient of a softmax."""
    soft = torch.softmax((logits + gumbel) / temperature, dim=-1)
    hard = torch.zeros_like(soft).scatter(-1, soft.argmax(dim=-1, keepdim=True), 1.0)
    return hard + (soft - soft.detach())


def team_actor_loss(
    critic: Callable[[Sequence[Tensor], Sequence[Tensor]], Tensor],
    observations: Sequence[Tensor],
    actions: Sequence[Tensor],
    agent: int,
    own_action: Tensor,
) -> Tensor:
    """Minus the value of what `agent` would do now, while the others do what they did then."""
    actions = [own_action if i == agent else action for i, action in enumerate(actions)]
    return -critic(observations, actions).mean(dim=-1)


# Teams (Lowe et al. 2017; Sukhbaatar et al. 2018)


def choose_member(member: int, episode_over: bool, size: int, rng: np.random.Generator) -> int:
    """Which of an ensemble's `size` actors plays: the same all episode, then any of them."""
    return int(rng.integers(size)) if episode_over else member


def teacher_reward(teacher_steps: int, learner_steps: int, scale: float) -> float:
    """The teacher earns `scale` for each step that the learners took beyond its own."""
    return scale * max(0, learner_steps - teacher_steps)


def imitation_loss(action: Tensor, expert_action: Tensor) -> Tensor:
    """The mean squared gap between the actor's actions and the expert's, both (B, A)."""
    _same_shape(action=action, expert_action=expert_action)
    return (action - expert_action.detach()).square().mean(dim=(-2, -1))


# Fair comparisons (Agarwal et al. 2021)


def iqm(scores: Sequence[float]) -> float:
    """The interquartile mean: drop the lowest and highest quarter (rounded down), and average."""
    cut = len(scores) // 4
    return float(np.mean(np.sort(scores)[cut : len(scores) - cut]))


def read_interval(low: float, high: float) -> str:
    """The verdict that an interval for (first − second) supports."""
    if low > 0:
        return "first"
    return "second" if high < 0 else "cannot tell"


__all__ = [
    name
    for name, value in sorted(globals().items())
    if getattr(value, "__module__", "") == __name__ and not name.startswith("_")
]
