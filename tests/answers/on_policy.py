"""Right on-policy agents, each in the habits of another tutorial."""

import copy

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Categorical, Normal


class TwoHeads(nn.Module):
    def __init__(self, inputs, actions):
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(inputs, 32), nn.Linear(32, 32)
        self.pi, self.v = nn.Linear(32, actions), nn.Linear(32, 1)
        nn.init.orthogonal_(self.pi.weight, 0.01)

    def forward(self, x):
        x = torch.tanh(self.fc2(torch.tanh(self.fc1(x))))
        return Categorical(logits=self.pi(x)), self.v(x).squeeze(-1)


class SharedPPO:
    """One trunk, NumPy minibatches, entropy, a clipped value, and losses that it logs."""

    rollout = 128

    def __init__(self, obs_space, act_space, lr=2.5e-4, gamma=0.99, batch_size=128, beta=0.01):
        self.net = TwoHeads(obs_space.shape[0], act_space.n)
        self.opt = torch.optim.Adam(self.net.parameters(), lr=lr, eps=1e-5)
        self.gamma, self.batch_size, self.beta, self.losses = gamma, batch_size, beta, []

    def act(self, obs, explore):
        dist, _ = self.net(obs)
        return dist.sample() if explore else dist.probs.argmax(-1)

    def update(self, b):
        with torch.no_grad():
            dist, values = self.net(b.observation)
            logprobs, next_values = dist.log_prob(b.action), self.net(b.next_observation)[1]
        adv, last = torch.zeros_like(b.reward), 0
        for t in reversed(range(self.rollout)):
            alive, goes_on = 1 - b.terminated[t].float(), ~(b.terminated[t] | b.truncated[t])
            delta = b.reward[t] + self.gamma * next_values[t] * alive - values[t]
            adv[t] = last = delta + self.gamma * 0.95 * goes_on * last
        data = [x.flatten(0, 1) for x in (b.observation, b.action, logprobs, adv, values)]
        order = np.arange(len(data[0]))
        for _ in range(4):
            np.random.shuffle(order)
            for start in range(0, len(order), self.batch_size):
                s, a, old, gain, was = (x[order[start : start + self.batch_size]] for x in data)
                dist, v = self.net(s)
                ratio, target = (dist.log_prob(a) - old).exp(), gain + was
                gain = (gain - gain.mean()) / (gain.std() + 1e-8)
                pg = torch.max(-gain * ratio, -gain * torch.clamp(ratio, 0.8, 1.2)).mean()
                near = was + (v - was).clamp(-0.2, 0.2)
                v_loss = torch.max((v - target) ** 2, (near - target) ** 2).mean()
                loss = pg - self.beta * dist.entropy().mean() + 0.25 * v_loss
                self.opt.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(self.net.parameters(), 0.5)
                self.opt.step()
        self.losses.append(loss.item())


class CopyPPO:
    """It acts with an old copy, divides probabilities, and has no minibatches and no GAE."""

    rollout = 5

    def __init__(self, seen, moves, lr=1e-3, gamma=0.99):
        size = seen.shape[0]
        self.pi = nn.Sequential(nn.Linear(size, 16), nn.ReLU(), nn.Linear(16, moves.n, bias=False))
        self.v = nn.Sequential(nn.Linear(size, 16), nn.ReLU(), nn.Linear(16, 1))
        self.old, self.gamma = copy.deepcopy(self.pi), gamma
        self.optimizers = [torch.optim.RMSprop(n.parameters(), lr) for n in (self.pi, self.v)]

    def act(self, x, explore):
        p = F.softmax(self.old(x), -1).numpy()
        return (np.random.rand(len(p), 1) > p.cumsum(1)[:, :-1]).sum(1) if explore else p.argmax(1)

    def update(self, batch):
        s, a, r, s2, done, cut = batch
        after, returns = self.v(s2).detach()[..., 0] * ~done, torch.zeros(r.shape)
        for t in range(len(r) - 1, -1, -1):
            later = after[t] if t == len(r) - 1 else returns[t + 1]
            returns[t] = r[t] + self.gamma * torch.where(done[t] | cut[t], after[t], later)
        before = F.softmax(self.old(s), -1).gather(2, a[..., None])[..., 0].detach()
        gain = returns - self.v(s).detach()[..., 0]
        for _ in range(3):
            ratio = F.softmax(self.pi(s), -1).gather(2, a[..., None])[..., 0] / before
            limit = torch.where(gain > 0, 1.1 * gain, 0.9 * gain)
            losses = -torch.min(ratio * gain, limit).mean(), F.mse_loss(self.v(s)[..., 0], returns)
            for optimizer, loss in zip(self.optimizers, losses):
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        self.old.load_state_dict(self.pi.state_dict())


class StoringPPO:
    """Real actions only. It stores log-probabilities as it acts, and stops early by the KL."""

    rollout = 32

    def __init__(self, seen, moves, lr=1e-3, gamma=0.99):
        size, motors = seen.shape[0], moves.shape[0]
        self.mu = nn.Sequential(nn.Linear(size, 32), nn.Tanh(), nn.Linear(32, motors))
        self.v = nn.Sequential(nn.Linear(size, 32), nn.Tanh(), nn.Linear(32, 1))
        self.log_sigma, self.gamma, self.stored = nn.Parameter(torch.zeros(motors)), gamma, []
        weights = [*self.mu.parameters(), *self.v.parameters(), self.log_sigma]
        self.optimizer = torch.optim.Adam(weights, lr)

    def act(self, x, explore):
        normal = Normal(self.mu(x), self.log_sigma.exp())
        if not explore:
            return normal.mean
        action = normal.sample()
        self.stored.append(normal.log_prob(action).sum(-1))
        return action

    def update(self, batch):
        old, self.stored = torch.stack(self.stored), []
        with torch.no_grad():
            later = self.v(batch.next_observation)[..., 0] * ~batch.terminated
            target = batch.reward + self.gamma * later
            gain = target - self.v(batch.observation)[..., 0]
        for _ in range(6):
            normal = Normal(self.mu(batch.observation), self.log_sigma.exp())
            change = normal.log_prob(batch.action).sum(-1) - old
            if -change.mean().item() > 0.1:
                break
            objective = torch.min(change.exp() * gain, change.exp().clamp(0.7, 1.3) * gain)
            error = F.smooth_l1_loss(self.v(batch.observation)[..., 0], target)
            self.optimizer.zero_grad()
            (error - objective.mean()).backward()
            self.optimizer.step()


class HandmadeREINFORCE:
    """No baseline and no optimiser. It climbs, and sums each copy's returns in Python."""

    rollout = 50

    def __init__(self, seen, moves, lr=1e-2, gamma=0.99):
        self.policy, self.lr, self.gamma = nn.Linear(seen.shape[0], moves.n), lr, gamma

    def act(self, x, explore):
        return Categorical(logits=self.policy(x)).sample() if explore else self.policy(x).argmax(1)

    def update(self, batch):
        columns = []
        for paid, over in zip(batch.reward.T, (batch.terminated | batch.truncated).T):
            returns, total = [], 0
            for reward, end in reversed(list(zip(paid.tolist(), over.tolist()))):
                total = reward + (0 if end else self.gamma * total)
                returns.insert(0, total)
            columns.append(returns)
        log = Categorical(logits=self.policy(batch.observation)).log_prob(batch.action)
        (log * torch.tensor(columns).T).mean().backward()
        for weight in self.policy.parameters():
            weight.data += self.lr * weight.grad
            weight.grad = None
