"""PPO (Schulman et al. 2017): learn from each rollout several times, but stay near its policy."""

import math

import torch

from rlkit.textbook.dqn import descend, mlp
from rlkit.textbook.policies import policy_for
from rlkit.textbook.reinforce import returns_to_go


def advantages(reward, value, next_value, terminated, truncated, gamma, lam):
    """GAE (Schulman et al. 2016): the TD errors from each step on, discounted by gamma * lam."""
    td_error = reward + gamma * next_value.masked_fill(terminated, 0.0) - value
    return returns_to_go(td_error, terminated | truncated, gamma * lam)


def clipped_loss(new, old, advantage, clip):
    """For log-probabilities. Nothing is gained by moving one by more than the fraction `clip`."""
    ratio = (new - old).exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


class PPO:
    """Actions are choices, or real numbers. rlkit clips those to between -1 and 1."""

    rollout = 256  # the copies start together, so a short one would see only one part of an episode

    def __init__(
        self,
        observation_space,
        action_space,
        lr=3e-3,
        gamma=0.97,
        hidden=64,
        lam=0.9,  # GAE's λ: 0 trusts the critic, and 1 trusts the rewards
        clip=0.2,  # how far a probability may move on one rollout, as a fraction
        epochs=8,  # passes over each rollout
        minibatches=8,  # gradient steps in each pass
        lr_floor=0.1,  # lr falls to this fraction, so the policy settles
        lr_updates=50,  # over this many rollouts
    ):
        inputs = math.prod(observation_space.shape)
        self.actor, self.critic = policy_for(inputs, hidden, action_space), mlp(inputs, hidden, 1)
        self.optimizer = torch.optim.Adam([*self.actor.parameters(), *self.critic.parameters()], lr)
        self.schedule = torch.optim.lr_scheduler.LinearLR(self.optimizer, 1.0, lr_floor, lr_updates)
        self.gamma, self.lam, self.clip = gamma, lam, clip
        self.epochs, self.minibatches = epochs, minibatches

    def act(self, observation, explore):
        return self.actor.choose(observation.flatten(1), explore)

    def value(self, observation):
        """V(s), for observations shaped (rollout, envs, ...)."""
        return self.critic(observation.flatten(2).flatten(0, 1)).view(observation.shape[:2])

    def update(self, batch):
        observation, action = batch.observation.flatten(2).flatten(0, 1), batch.action.flatten(0, 1)
        with torch.no_grad():
            old = self.actor.log_probability(observation, action)
            value, next_value = self.value(batch.observation), self.value(batch.next_observation)
            ends = batch.terminated, batch.truncated
            advantage = advantages(batch.reward, value, next_value, *ends, self.gamma, self.lam)
            returns, error = (value + advantage).flatten(), advantage.flatten()
            advantage = (error - error.mean()) / (error.std(correction=0) + 1e-8)

        for _ in range(self.epochs):
            for rows in torch.randperm(len(old)).chunk(self.minibatches):
                new = self.actor.log_probability(observation[rows], action[rows])
                actor_loss = clipped_loss(new, old[rows], advantage[rows], self.clip)
                critic_loss = ((returns[rows] - self.critic(observation[rows])[:, 0]) ** 2).mean()
                descend(self.optimizer, actor_loss + critic_loss)
        self.schedule.step()
        return {"loss": error**2, "entropy": -old}
