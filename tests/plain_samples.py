"""Plain agents with the habits that people really have."""

import copy
import itertools
import random

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

SHARED_RNG = np.random.default_rng(0)
LOG, LOSSES = [], []
steps_done, EPSILON = 0, 1.0


class Simple:
    """A small DQN whose methods are each one habit, for a subclass to change."""

    syncs = 0

    def __init__(self, observation_space, action_space, lr=1e-2, gamma=0.9):
        self.actions, self.gamma, self.updates = action_space, gamma, 0
        self.online = self.network(observation_space.shape, action_space.n)
        self.target = copy.deepcopy(self.online)
        self.optimizer = self.optimiser(lr)
        self.losses, self.history, self.average = [], {"loss": []}, 0.0
        self.epsilon, self.drift = torch.ones(()), np.zeros(1)

    def network(self, shape, actions):
        return nn.Sequential(nn.Linear(shape[0], 8), nn.ReLU(), nn.Linear(8, actions))

    def optimiser(self, lr):
        return torch.optim.Adam(self.online.parameters(), lr)

    def q(self, observation):
        return self.online(observation)

    def act(self, observation, explore):
        best = self.q(observation).argmax(dim=1)
        return self.explored(best) if explore else best

    def explored(self, best):
        return torch.where(torch.rand(len(best)) < 0.3, torch.randint(2, best.shape), best)

    def targets(self, batch):
        return batch.reward + self.gamma * ~batch.terminated * self.target(
            batch.next_observation
        ).amax(1)

    def loss(self, error):
        return error.square().mean()

    def step(self):
        self.optimizer.step()

    def sync(self):
        self.target.load_state_dict(self.online.state_dict())

    def update(self, batch):
        with torch.no_grad():
            y = self.targets(batch)
        q = self.q(batch.observation)[torch.arange(len(y)), batch.action]
        self.optimizer.zero_grad()
        self.loss(y - q).backward()
        self.step()
        self.updates += 1
        if self.updates % 5 == 0:
            self.sync()
        return {"q": q, "td_error": y - q}

    def pairs(self):
        return zip(self.target.parameters(), self.online.parameters())


def habit(name, base=Simple, **methods):
    globals()[name] = kind = type(name, (base,), {"__module__": __name__, **methods})
    return kind


def layers(*middle):
    def network(self, shape, actions):
        made = [make() for make in middle]
        return nn.Sequential(nn.Linear(shape[0], 8), *made, nn.Tanh(), nn.Linear(8, actions))

    return network


class Dueling(nn.Module):
    def __init__(self, shape, actions):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(shape[0], 16), nn.LayerNorm(16), nn.ReLU(inplace=True))
        self.heads = nn.ModuleDict({"v": nn.Linear(16, 1), "a": nn.Linear(16, actions)})

    def forward(self, x):
        h = self.body(x)
        advantage = self.heads["a"](h)
        return self.heads["v"](h) + advantage - advantage.mean(dim=1, keepdim=True)


class Bare(nn.Module):
    def __init__(self, shape, actions):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(shape[0], actions))
        self.features = torch.randn(shape[0])

    def forward(self, x):
        return (x * self.features) @ self.weight / self.weight.abs().max()


def convolution(shape, actions):
    first = nn.Unflatten(1, (1, 2, 2)), nn.Conv2d(1, 3, 2, padding=1), nn.ReLU(), nn.Flatten()
    return nn.Sequential(*first, nn.Linear(27, actions))


class Scheduled(Simple):
    def __init__(self, *spaces, **keywords):
        super().__init__(*spaces, **keywords)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, lambda _: 0.9**self.updates
        )

    def step(self):
        super().step()
        self.schedule.step()


class Remembering(Simple):
    """Its state appears as it goes, and starts again with each episode."""

    last = None

    def act(self, observation, explore):
        if self.last is None or len(self.last) != len(observation):
            self.last = torch.zeros_like(observation)
        self.last = 0.5 * self.last + observation
        return super().act(self.last, explore)

    def new_episodes(self, over):
        self.last[over] = 0.0


def data_copy(self):
    for old, new in self.pairs():
        old.data.copy_(0.5 * old.data + 0.5 * new.data)


def data_assigned(self):
    for old, new in self.pairs():
        old.data = 0.5 * old.data + 0.5 * new.data


def aliased(self):
    for old, new in self.pairs():
        old.data = new.data


def clipped(self):
    nn.utils.clip_grad_norm_(self.online.parameters(), 0.05)
    self.optimizer.step()


def by_hand(self):
    with torch.no_grad():
        for p in self.online.parameters():
            p -= 0.05 * p.grad.clamp(-1, 1)


def masked(self, batch):
    best = self.target(batch.next_observation).max(1)[0]
    best[batch.terminated] = 0.0
    return batch.reward + self.gamma * best


def picked(self, batch):
    best, going = torch.zeros(len(batch.reward)), batch.observation[:, 0] > 0
    best[going] = self.target(batch.next_observation[going]).amax(1)
    return batch.reward + self.gamma * best


def summed_up(self, error):
    total = torch.zeros(())
    total += error.square().mean()
    return total + 0.01 * sum(p.square().sum() for p in self.online.parameters())


def late_branch(self, error):
    loss = error.square().mean()
    return 2 * loss if self.updates > 30 and error[0] > error[1] else loss


def late_item(self):
    self.optimizer.step()
    if self.updates == 33:  # half-way through an update
        self.size = self.online[0].weight.sum().item()


def logged(self, error):
    LOG.append(error.detach())
    return error.square().mean()


def coin(draw):
    return lambda self, best: 1 - best if draw() < 0.3 else best


def only_the_last_layer(self, batch):
    error = self.targets(batch).detach() - self.q(batch.observation)[:, 0]
    self.optimizer.zero_grad()
    error.square().mean().backward(inputs=list(self.online[-1].parameters()), retain_graph=True)
    (error + torch.randn_like(error) * torch.rand_like(error)).backward(torch.rand(len(error)) / 99)
    self.optimizer.step()
    return {"td_error": error}


def hooked(self, lr):
    self.online[0].weight.register_hook(lambda gradient: gradient.clamp(-1, 1))
    return Simple.optimiser(self, lr)


def sampled(self, observation, explore):
    logits = self.q(observation)
    return torch.distributions.Categorical(logits=logits).sample() if explore else logits.argmax(1)


def new_layer(self):
    """Half-way through, the network gets one more layer."""
    self.optimizer.step()
    if self.updates == 12:
        self.online.append(nn.Linear(2, 2))
        self.optimizer.add_param_group({"params": self.online[-1].parameters()})
        self.target, self.first_guess = copy.deepcopy(self.online), self.online[-1].bias.tolist()


def new_optimiser(self):
    self.optimizer.step()
    if self.updates == 12:
        self.online[-1].bias = nn.Parameter(torch.randn(2))
        self.optimizer, self.first_guess = self.optimiser(0.01), self.online[-1].bias.tolist()


def spectral(self, shape, actions):
    first = nn.utils.parametrizations.spectral_norm(nn.Linear(shape[0], 8))
    return nn.Sequential(first, nn.ReLU(), nn.Linear(8, actions))


class Named(nn.Module):
    def __init__(self, shape, actions):
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(shape[0], 8), nn.Linear(8, actions)

    def forward(self, x):
        x = F.relu(self.fc1(x))
        return self.fc2(x)


def listed(self, error):
    loss = error.square().mean()
    self.losses.append(loss.item())
    return loss


def filed(self, error):
    loss = error.square().mean()
    self.history["loss"].append(loss.detach().cpu().numpy())
    return loss


def averaged(self, error):
    loss = error.square().mean()
    self.average = 0.9 * self.average + 0.1 * loss.item()
    return loss / (1 + self.average)


def collected(self, error):
    loss = error.square().mean()
    LOSSES.append(loss.item())
    return loss


def globally_counted(self, best):
    global steps_done
    steps_done += 1
    return 1 - best if torch.rand(()) < 0.9**steps_done else best


def by_episode(self, over):
    global EPSILON
    EPSILON *= 0.8


def counted_on_the_class(self):
    self.optimizer.step()
    Simple.syncs += 1
    if Simple.syncs % 3 == 0:
        self.sync()


def switching(self, best):
    """It leaves dropout and batch statistics on or off, by chance."""
    self.online.train(random.random() < 0.9)
    return best


def perturbing(self, best):
    if random.random() < 0.1:
        for p in self.online.parameters():
            p.data = p.data + 0.01 * torch.randn_like(p)
    return best


def falling(self, over):
    self.epsilon = (self.epsilon * 0.8).clamp(min=0.05)
    self.drift = np.zeros(1)


def slower(self, over):
    self.optimizer.param_groups[0].update(lr=0.9 * self.optimizer.param_groups[0]["lr"])


def drifting(self, best):
    self.drift = 0.8 * self.drift + np.random.randn(1)
    return 1 - best if torch.rand(()) < self.epsilon or self.drift > 1 else best


def optimiser(kind, *given, **named):
    return lambda self, lr: kind(self.online.parameters(), lr / 3, *given, **named)


# For each method of `Simple`, the ways to write it. Any of them can be combined.
HABITS = {
    "network": {
        "Nested": lambda self, *sizes: Dueling(*sizes),
        "Tutorial": lambda self, *sizes: Named(*sizes),
        "BatchNorm": layers(lambda: nn.BatchNorm1d(8)),
        "Dropout": layers(lambda: nn.Dropout(0.3)),
        "Convolution": lambda self, *sizes: convolution(*sizes),
        "BareParameter": lambda self, *sizes: Bare(*sizes),
        "Spectral": spectral,
    },
    "optimiser": {
        "AdamW": optimiser(torch.optim.AdamW, weight_decay=1),
        "AMSGrad": optimiser(torch.optim.Adam, amsgrad=True),
        "RMSprop": optimiser(torch.optim.RMSprop),
        "Momentum": optimiser(torch.optim.SGD, 0.9),
    },
    "explored": {
        "NumPy": coin(np.random.rand),
        "Python": coin(random.random),
        "Branch": coin(lambda: torch.rand(1)),
        "Space": lambda self, best: np.array([self.actions.sample()]),
        "SharedGenerator": lambda self, best: 1 - best if SHARED_RNG.random() < 0.3 else best,
        "Global": globally_counted,
        "Drifting": drifting,
        "Switching": switching,
        "Perturbing": perturbing,
    },
    "targets": {"Masked": masked, "Picked": picked},
    "loss": {
        "Sum": lambda self, error: error.square().sum(),
        "Huber": lambda self, error: F.smooth_l1_loss(error, torch.zeros_like(error)),
        "Penalty": summed_up,
        "Standardised": lambda self, e: (e / (1 + e.std().detach())).square().mean(),
        "Noisy": lambda self, e: (e + torch.randn_like(e)).square().mean(),
        "Drawn": lambda self, e: (e + torch.randn(len(e)) * torch.rand(())).square().mean(),
        "Shuffled": lambda self, e: (e * e.detach()[torch.randperm(len(e))].abs()).square().mean(),
        "Resampled": lambda self, e: e[torch.randint(len(e), (8,))].square().mean(),
        "NumPyNoise": lambda self, e: (e + np.random.randn()).square().mean(),
        "ModuleNoise": lambda self, e: (e + SHARED_RNG.normal()).square().mean(),
        "LateBranch": late_branch,
        "Listed": listed,
        "Filed": filed,
        "Averaged": averaged,
        "Collected": collected,
        "Logged": logged,
    },
    "step": {
        "Clipped": clipped,
        "ByHand": by_hand,
        "LateItem": late_item,
        "OnTheClass": counted_on_the_class,
    },
    "sync": {
        "DataCopy": data_copy,
        "DataAssigned": data_assigned,
        "Aliased": aliased,
        "DeepCopy": lambda self: setattr(self, "target", copy.deepcopy(self.online)),
    },
    "new_episodes": {"Falling": falling, "SlowerByEpisode": slower},
}
EACH_HABIT = [
    *(Simple, Scheduled, Remembering),
    *(habit(name, **{method: way}) for method in HABITS for name, way in HABITS[method].items()),
    habit("PerEpisode", explored=drifting, new_episodes=falling),
    habit(
        "GlobalEpsilon",
        explored=lambda self, best: 1 - best if random.random() < EPSILON else best,
        new_episodes=by_episode,
    ),
    habit("Sampled", act=sampled),
    habit("TwoBackwards", update=only_the_last_layer),
    habit("Hooked", optimiser=hooked),
    habit("NewLayer", step=new_layer),
    habit("NewOptimiser", step=new_optimiser),
]


class Counting(Simple):
    def __init__(self, *spaces, **keywords):
        super().__init__(*spaces, **keywords)
        self.counter = itertools.count()
