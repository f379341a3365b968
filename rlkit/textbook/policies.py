"""A policy as a distribution over actions: one for choices, and one for real numbers."""

import math

import torch
from torch import nn

from rlkit.textbook.dqn import mlp


class Softmax(nn.Module):
    def __init__(self, inputs, hidden, actions):
        super().__init__()
        self.logits = mlp(inputs, hidden, actions)

    def choose(self, observation, explore):
        logits = self.logits(observation)
        return torch.multinomial(logits.softmax(dim=1), 1)[:, 0] if explore else logits.argmax(1)

    def log_probability(self, observation, action):
        return self.logits(observation).log_softmax(dim=1).gather(1, action[:, None])[:, 0]


class Gaussian(nn.Module):
    """Its spread is learned, and is the same in every state."""

    def __init__(self, inputs, hidden, actions):
        super().__init__()
        self.mean = mlp(inputs, hidden, actions)
        self.log_std = nn.Parameter(torch.full((actions,), -0.5))

    def choose(self, observation, explore):
        mean = self.mean(observation)
        return mean + self.log_std.exp() * torch.randn_like(mean) if explore else mean

    def log_probability(self, observation, action):
        noise = (action - self.mean(observation)) / self.log_std.exp()
        return (-0.5 * noise**2 - self.log_std - 0.5 * math.log(2 * math.pi)).sum(dim=1)


def policy_for(inputs, hidden, action_space):
    if hasattr(action_space, "n"):
        return Softmax(inputs, hidden, action_space.n)
    return Gaussian(inputs, hidden, action_space.shape[0])
