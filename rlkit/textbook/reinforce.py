"""REINFORCE with a baseline (Williams 1992): do more of what turned out better than expected."""

import math

import torch

from rlkit.textbook.dqn import descend, mlp
from rlkit.textbook.policies import policy_for


def returns_to_go(reward, over, gamma):
    """Each step's discounted return, as far as the end of its episode. Time is the first axis."""
    later, returns, discount = 0.0, [], gamma * ~over
    for t in reversed(range(len(reward))):
        later = reward[t] + discount[t] * later
        returns.append(later)
    return torch.stack(returns[::-1])


def baseline_loss(log_probability, returns, value):
    """An action becomes likelier if its return beat the state's value. The value learns too."""
    error = returns - value
    return (-error.detach() * log_probability + error**2).mean()


class REINFORCE:
    """A return is cut short where the rollout ends, so that must be long beside 1 / (1 - gamma)."""

    rollout = 128

    def __init__(self, observation_space, action_space, lr=5e-3, gamma=0.98, hidden=64):
        inputs = math.prod(observation_space.shape)
        self.actor, self.critic = policy_for(inputs, hidden, action_space), mlp(inputs, hidden, 1)
        self.optimizer = torch.optim.Adam([*self.actor.parameters(), *self.critic.parameters()], lr)
        self.gamma = gamma

    def act(self, observation, explore):
        return self.actor.choose(observation.flatten(1), explore)

    def update(self, batch):
        returns = returns_to_go(batch.reward, batch.terminated | batch.truncated, self.gamma)
        observation, action = batch.observation.flatten(2).flatten(0, 1), batch.action.flatten(0, 1)
        log_probability = self.actor.log_probability(observation, action)
        value = self.critic(observation)[:, 0]
        descend(self.optimizer, baseline_loss(log_probability, returns.flatten(), value))
        return {"loss": (returns.flatten() - value) ** 2, "entropy": -log_probability}
