"""Right answers for the loop, the prioritized buffer, the dueling network and the table."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from rlkit.textbook.loop import make_batch


def loop_by_episodes(agent, env, buffer, steps, warmup, batch_size, rng, report=None):
    returns, taken = [], 0
    while True:
        state, rewards, done = env.reset()[0], [], False
        while not done:
            if taken == steps:
                return returns
            action = int(agent.act(torch.from_numpy(state).unsqueeze(0), True))
            after, reward, terminated, truncated, _ = env.step(action)
            buffer.add((state, action, reward, after, terminated))
            rewards.append(reward)
            done = terminated or truncated
            state = after
            taken += 1
            if len(buffer) >= warmup:
                agent.update(make_batch(buffer.sample(batch_size, rng)))
        returns.append(sum(rewards))


def loop_with_random_warmup(agent, env, buffer, steps, warmup, batch_size, rng):
    totals, now = [0], env.reset(seed=1)[0]
    for t in range(1, steps + 1):
        if t <= warmup:
            a = env.action_space.sample()
        else:
            a = agent.act(torch.as_tensor(now[None]), explore=True).numpy()[0]
        then, r, end, cut, _ = env.step(a)
        buffer.add([now, a, r, then, float(end)])
        totals[-1] += r
        if t > warmup:
            agent.update(make_batch(buffer.sample(batch_size, rng)))
        now = env.reset()[0] if end or cut else then
        totals += [0] * (end or cut)
    return np.array(totals[:-1])


class ArrayPriorities:
    def __init__(self, capacity, alpha, epsilon):
        self.items, self.p, self.count = [], np.zeros(capacity), 0
        self.alpha, self.epsilon, self.largest = alpha, epsilon, 1.0

    def __len__(self):
        return len(self.items)

    def add(self, transition):
        slot = self.count % len(self.p)
        self.items[slot : slot + 1] = [transition]
        self.p[slot] = self.largest
        self.count += 1

    def sample(self, batch_size, rng, beta):
        chance = self.p / self.p.sum()
        slots = rng.choice(len(chance), batch_size, p=chance)
        weights = (len(self) * chance[slots]) ** -beta
        return [self.items[i] for i in slots], slots, torch.tensor(weights / weights.max())

    def update(self, indices, td_errors):
        self.p[indices] = (td_errors.abs().numpy() + self.epsilon) ** self.alpha
        self.largest = max(self.largest, self.p.max())


class StratifiedPriorities(ArrayPriorities):
    """One draw from each equal stretch, and weights scaled by the whole buffer's largest."""

    def sample(self, batch_size, rng, beta):
        sums = np.cumsum(self.p)
        masses = (np.arange(batch_size) + rng.random(batch_size)) / batch_size * sums[-1]
        slots = np.searchsorted(sums, masses, side="right").tolist()
        weights = [(self.p[: len(self)].min() / self.p[i]) ** beta for i in slots]
        return [self.items[i] for i in slots], slots, weights


class OneHead(nn.Module):
    def __init__(self, inputs, hidden, actions):
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, 1 + actions)
        )

    def forward(self, x):
        v, a = self.net(x)[:, :1], self.net(x)[:, 1:]
        return v + (a - a.amax(1, keepdim=True))


class TwoNetworks(nn.Module):
    def __init__(self, inputs, hidden, actions):
        super().__init__()
        self.v, self.a = (
            nn.Sequential(nn.Linear(inputs, hidden), nn.ELU(), nn.Linear(hidden, n, bias=False))
            for n in (1, actions)
        )

    def forward(self, x):
        return self.v(x) + self.a(x) - self.a(x).mean(-1)[:, None]


def table_by_blending(q, s, a, r, n, done, g, lr):
    return (1 - lr) * q[s][a] + lr * (r + g * max(q[n]) * (1 - done))


def table_on_a_copy(q, s, a, r, n, done, g, lr):
    q = q.copy()
    q[s, a] -= lr * (q[s, a] - r - (0 if done else g * np.max(q[n])))
    return q[s, a]


RIGHT = {
    "training_loop": [loop_by_episodes, loop_with_random_warmup],
    "prioritized_buffer": [ArrayPriorities, StratifiedPriorities],
    "dueling_network": [OneHead, TwoNetworks],
    "q_learning_update": [table_by_blending, table_on_a_copy],
}


def returns_by_column(rewards, dones, gamma):
    out = torch.zeros_like(rewards)
    for column in range(rewards.shape[1]):
        total = 0
        for t in range(len(rewards) - 1, -1, -1):
            total = rewards[t, column].item() + (0 if dones[t, column] else gamma * total)
            out[t, column] = total
    return out


def returns_in_place(rewards, dones, gamma):
    out = rewards.clone()
    for t in reversed(range(len(out) - 1)):
        out[t] += gamma * torch.where(dones[t], 0, out[t + 1])
    return out


def two_losses(logp, g, v):
    return F.mse_loss(v, g) - (logp * (g - v.detach())).mean()


def gae_loop(r, v, v2, done, cut, gamma, lam):
    out, last = torch.zeros_like(r), 0
    for t in range(len(r))[::-1]:
        delta = r[t] + gamma * v2[t] * ~done[t] - v[t]
        out[t] = last = delta + gamma * lam * ~(done[t] | cut[t]) * last
    return out


RIGHT |= {
    "returns_to_go": [returns_by_column, returns_in_place],
    "baseline_loss": [two_losses, lambda p, g, v: ((g - v) ** 2 + (v.data - g) * p).sum() / len(g)],
    "advantages": [
        gae_loop,
        lambda r, v, n, d, c, g, lam: returns_in_place(r + g * n * ~d - v, d | c, g * lam),
    ],
}
