# %% [markdown] tags=["slide"]
# # 10 · What people use now
#
# **How far are your agents from today's?**
#
# Not far. In about 135 minutes you will add **n-step returns** and a **dueling network** to your DQN,
# and turn your DDPG into **TD3** and then **SAC**, the usual off-policy choices for real-valued
# actions. Then you will compare them across tasks, as papers do. You need lessons 1 to 4, and lesson 9
# for the last part. The [glossary](glossary.md) explains the course's words, and the papers' symbols.

# %%
import copy
import math

import gymnasium
import numpy as np
import torch
from torch import nn

import rlkit
from rlkit import course
from rlkit.curves import style
from rlkit.curves.tasks import across_tasks
from rlkit.rules import (
    actor_loss,
    add_noise,
    critic_target,
    double_q_target,
    hard_update,
    q_target,
    soft_update,
    td_loss,
)

# %% [markdown] tags=["slide"]
# ## Part 1 · n-step returns
#
# DQN's target looks one step ahead, so the effect of a reward travels back one step per sync. An
# **n-step return** uses $n$ real rewards before it asks the target network:
#
# $$y = r_0 + \gamma\, r_1 + \dots + \gamma^{n-1} r_{n-1} + \gamma^n\, Q^-(s_n, a^*)$$
#
# Here $a^*$ is the online network's best action, as in lesson 2. If the episode ends sooner, the sum
# stops there.

# %% [markdown]
# By hand, with $\gamma = 0.9$: the rewards are 1, 1 and 1, and the target network is still untrained,
# so it says 0 everywhere. The one-step target is 1. The three-step target is $1 + 0.9 + 0.81 = 2.71$.
# One-step targets reach 1.9 after one sync, and 2.71 only after two.

# %% [markdown] tags=["maths"]
# ### The mathematics: the bias and variance of n steps
#
# Let the rewards be independent, with mean $m$ and variance $\sigma^2$, so that the true value is
# $m / (1 - \gamma)$. Let the target network be wrong by $b$. The $n$ real rewards are right on average,
# so only the last term is biased. Each reward adds its own variance:
#
# $$\text{bias} = \gamma^n b \qquad\qquad \text{variance} = \sigma^2\, \frac{1 - \gamma^{2n}}{1 - \gamma^2}$$
#
# The mean squared error is $\text{bias}^2 + \text{variance}$. With $n = 1$ this is the temporal-difference
# target. As $n$ grows it becomes the **Monte Carlo return**, with no bias and the most variance. In this
# simple model, more steps help exactly when $b^2 > \sigma^2 / (1 - \gamma^2)$: early in training, while the
# network is far from right.
#
# Replay adds a second bias, which grows with $n$. The later actions in the sum were chosen by an older,
# exploring policy, so the return describes that policy and not the greedy one. Importance weights could
# correct it. The Rainbow agent ignores it, and keeps $n$ at 3.

# %%
noisy_rewards, discount, wrong_by = np.random.default_rng(0).normal(1, 1, (50_000, 30)), 0.9, -5
for n in (1, 3, 10, 30):
    sums = noisy_rewards[:, :n] @ discount ** np.arange(n)
    errors = sums + discount**n * (10 + wrong_by) - 10  # the true value is 10
    print(f"n = {n:2}: bias {errors.mean():+.2f}, variance {errors.var():.2f}")
    assert abs(errors.mean() - discount**n * wrong_by) < 0.05
    assert np.isclose(errors.var(), (1 - discount ** (2 * n)) / (1 - discount**2), rtol=0.03)

# %% [markdown]
# ### Your DQN so far

# %% recall="mlp descend DQN"

# %% recall="action_value DoubleDQN PrioritizedDQN"

# %% [markdown]
# ### Exercise 1 · n-step DQN (5 minutes)
#
# With `n_step=3`, rlkit's replay does the summing. `batch.reward` is the discounted sum of up to three
# rewards, `batch.next_observation` is the state after them, and `batch.steps` says how many there
# were, for each row. Copy lesson 3's `update`, and change what must change.


# %% exercise="n_step_agent" textbook="DoubleDQN"
class NStepDQN(PrioritizedDQN):
    def update(self, batch):
        # HINT: Only the discount changes. How far ahead is `batch.next_observation`?
        # HINT: Give `double_q_target` the discount `self.gamma**batch.steps`, one for each row.
        # BEGIN SOLUTION
        with torch.no_grad():
            next_q = self.target(batch.next_observation), self.online(batch.next_observation)
            y = double_q_target(batch.reward, batch.terminated, self.gamma**batch.steps, *next_q)
        q = action_value(self.online(batch.observation), batch.action)
        descend(self.optimizer, (batch.weight * (y - q) ** 2).mean())
        self.updates += 1
        if self.updates % self.sync_every == 0:
            self.sync()
        # END SOLUTION
        self.schedule.step()
        return {"q": q, "td_error": y - q}


# %%
NStepDQN = course.use("n_step_agent", NStepDQN)

# %% [markdown]
# ### Do more steps help?
#
# Large DQNs sync rarely, to stay stable. So let us sync only every 200 updates. CartPole's preset waits
# for 500 steps, and then updates once in every four. A run of 3,000 steps therefore has 625 updates, and
# three syncs. **Which will score higher: five-step targets, or one-step targets?**

# %%
steps_guess = course.predict("Which scores higher on CartPole?", "Five steps", "One step")

# %%
early = {"steps": 3_000, "epsilon_steps": 2_000, "sync_every": 200}
early |= {"buffer_size": 3_000, "eval_every": 500}
lengths = {"One step": {}, "Five steps": {"n_step": 5}}
one, five = course.train_together(NStepDQN, "CartPole-v1", lengths, **early)

# %%
steps_guess.reveal(five, one)

# %% tags=["test-all"]
# Claim: with rare syncs, five-step returns learn CartPole and one-step returns do not.
assert steps_guess.verdict == "first" and np.median(course.scores(one)) < 50
assert (one.steps - one.settings.warmup) // one.settings.learn_every == 625

# %% [markdown]
# After three syncs, one-step values reach only about four steps ahead, which is too late to save a
# falling pole. Five-step values reach about twenty. With frequent syncs the gap closes: see challenge 1.

# %% [markdown] tags=["slide"]
# ## Part 2 · The dueling network
#
# Each transition trains the value of one action. But much of what it teaches is true of *every* action:
# this state is good, or bad. A **dueling network** has one output $V$ for the state, and an **advantage**
# $A$ for each action:
#
# $$Q(s, a) = V(s) + A(s, a) - \operatorname{mean}_{a'} A(s, a')$$
#
# Every transition now trains $V$, and so improves the values of all the actions.

# %% [markdown]
# By hand: $V = 10$ and $A = (1, 2, 6)$, whose mean is 3. Then $Q = (8, 9, 13)$. Without the mean, $V = 0$
# and $A = (11, 12, 16)$ would give the same values as $V = 10$ and $A = (1, 2, 6)$, and nothing would make
# $V$ learn the shared part.
#
# ### Exercise 2 · The dueling network (5 minutes)
#
# Map observations of shape `(B, inputs)` to values of shape `(B, actions)`.


# %% exercise="dueling_network"
class Dueling(nn.Module):
    def __init__(self, inputs, hidden, actions):
        super().__init__()
        self.features = nn.Sequential(
            nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
        )
        self.value, self.advantage = nn.Linear(hidden, 1), nn.Linear(hidden, actions)

    def forward(self, observation):
        # HINT: Both heads read the same features. The mean is over the actions, and not over the batch.
        # HINT: `advantage.mean(dim=1, keepdim=True)` has shape `(B, 1)`, as the value has.
        # BEGIN SOLUTION
        features = self.features(observation)
        advantage = self.advantage(features)
        return self.value(features) + advantage - advantage.mean(dim=1, keepdim=True)
        # END SOLUTION


# %%
Dueling = course.use("dueling_network", Dueling)

# %% [markdown]
# First, the effect alone. We make up true values for 81 actions: a large part that depends only on the
# state, and a small part for each action. Each network sees one action per state, as it would in replay.
# We then measure its error on *all* the actions.


# %%
def error_after_training(make_network, seed, updates=60):
    torch.manual_seed(seed)
    network, advantages = make_network(4, 64, 81), 0.1 * torch.randn(81)
    optimizer = torch.optim.Adam(network.parameters(), 5e-3)
    for _ in range(updates):
        states, actions = torch.randn(32, 4), torch.randint(81, (32,))
        errors = network(states) - (3 * states.sum(dim=1, keepdim=True) + advantages)
        descend(optimizer, (action_value(errors, actions) ** 2).mean())
    return errors.abs().mean().item()


torch.set_num_threads(1)  # small networks are quickest on one
fitted = [[error_after_training(kind, seed) for seed in range(4)] for kind in (mlp, Dueling)]
print("Mean error, by seed\nplain  ", np.round(fitted[0], 2), "\ndueling", np.round(fitted[1], 2))

# %% tags=["test"]
# Claim: where the state decides most of the value, a dueling network fits all the actions sooner.
assert max(fitted[1]) < min(fitted[0])

# %% [markdown]
# Does that make a better agent? It needs only a new `network` method. We try lesson 4's arm, which has 81
# actions.


# %%
class DuelingDQN(NStepDQN):
    def network(self, inputs, hidden, actions):
        return Dueling(inputs, hidden, actions)


dueling_guess = course.predict("Which scores higher on the arm?", first="Dueling", second="Plain")

# %%
arm = {"steps": 1_000, "buffer_size": 1_000, "eval_every": 250}
arm |= {"gamma": 0.5, "lr": 5e-3, "lr_updates": 800, "epsilon_steps": 500, "sync_every": 20}
networks = {"Plain": {}, "Dueling": {"agent": DuelingDQN}}
plain, dueling = course.train_together(NStepDQN, "rlkit/DiscreteReach-v0", networks, **arm)

# %%
dueling_guess.reveal(dueling, plain)

# %% tags=["test-all"]
# Claim: on the arm, the dueling network gives no clear gain.
assert dueling_guess.verdict != "first"

# %% [markdown]
# We have not seen a clear gain here. A likely reason is that on the arm the action decides much of the
# reward, so the part that all actions share is not the difficult part. Wang et al. report gains on Atari
# games, where in many states the choice of action hardly matters.
#
# Your agent now has four of the six additions that make up **Rainbow** (Hessel et al. 2018): double
# Q-learning, prioritized replay, n steps and dueling. The other two are noisy networks for exploring,
# and learning the whole distribution of returns.

# %% [markdown] tags=["slide"]
# ## Part 3 · TD3
#
# DDPG has no max, but its actor *searches* for the actions that the critic values most, errors
# included. So lesson 2's overestimation returns. **Twin delayed DDPG** (TD3) has three cures:
#
# 1. **Clipped double Q-learning.** Train two critics, and put the lower one in the target.
# 2. **Target smoothing.** Add Gaussian noise $\xi$ ("xi") to the target's action, so that a narrow peak in Q is not believed.
# 3. **Delay.** Update the actor and the targets only at every $d$-th update.
#
# $$\tilde a = \operatorname{clip}\big(\mu^-(s') + \operatorname{clip}(\xi, -c, c),\ -1,\ 1\big) \qquad y = r + \gamma \min_{k = 1, 2} Q_k^-(s', \tilde a)$$

# %% [markdown]
# By hand: the target actor says 0.8, the noise $\xi$ is 0.7, and $c = 0.5$. The noise is cut to 0.5, and
# the sum to $\tilde a = 1$. The target critics value that at −10 and −12. With $r = -1$ and
# $\gamma = 0.9$, both critics learn from $y = -1 + 0.9 \times (-12) = -11.8$.

# %% [markdown] tags=["maths"]
# ### The mathematics: the min of two critics
#
# Let both critics have Gaussian errors with mean 0, standard deviation $\sigma$ and correlation $\rho$.
# The minimum of two numbers is their mean less half of their gap. The gap between the errors is Gaussian
# with variance $2\sigma^2 (1 - \rho)$, and a Gaussian's mean size is $\sqrt{2 / \pi}$ standard deviations. So
#
# $$\mathbb{E}\, \min(Q_1, Q_2) = Q - \sigma \sqrt{\frac{1 - \rho}{\pi}}.$$
#
# The min is not unbiased: it is too *low*, and most so where the critics disagree. That is the safer
# error. An actor moves towards actions that are valued too highly, so those errors enter the targets and
# spread. It moves away from actions that are valued too low. Two identical critics ($\rho = 1$) would do
# nothing, so each must start from its own random weights.

# %%
draws = np.random.default_rng(0).normal(size=(2, 200_000))
for rho in (0.0, 0.5, 0.9, 1.0):
    lower = np.minimum(draws[0], rho * draws[0] + math.sqrt(1 - rho**2) * draws[1]).mean()
    print(f"correlation {rho}: the min is off by {lower:+.3f} standard deviations")
    assert abs(lower + math.sqrt((1 - rho) / math.pi)) < 0.01

# %% [markdown]
# ### Your DDPG so far

# %% recall="Critic follow DDPG"

# %% [markdown]
# ### Exercise 3 · TD3 (20 minutes)
#
# The constructor and `act` are DDPG's, with a second critic and no schedules. Write `update`. One
# optimiser holds both critics, so add their losses. The actor climbs the first critic, and `"q"` and
# `"td_error"` are that critic's.


# %% exercise="td3_agent" textbook="TD3"
class TD3:
    def __init__(
        self,
        observation_space,
        action_space,
        lr=3e-3,
        gamma=0.98,
        hidden=64,
        tau=0.04,
        noise=0.3,
        target_noise=0.2,  # the standard deviation of ξ
        target_clip=0.5,  # c
        delay=2,  # d
    ):
        inputs, motors = observation_space.shape[0], action_space.shape[0]
        self.actor = nn.Sequential(mlp(inputs, hidden, motors), nn.Tanh())
        self.critics = nn.ModuleList(Critic(inputs + motors, hidden) for _ in range(2))
        self.target_actor, self.target_critics = copy.deepcopy((self.actor, self.critics))
        self.actor_optimizer = torch.optim.Adam(self.actor.parameters(), lr)
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), lr)
        self.gamma, self.tau, self.noise, self.delay = gamma, tau, noise, delay
        self.target_noise, self.target_clip, self.updates = target_noise, target_clip, 0

    def q(self, observation):
        return self.critics[0](observation, self.actor(observation))[:, None]

    def act(self, observation, explore):
        return DDPG.act(self, observation, explore)  # TD3 acts as DDPG does

    def update(self, batch):
        # 1. Both critics learn from one target y. Call their predictions q1 and q2.
        # HINT: Start from DDPG's step 1. There are two clips: one on the noise, and then one on the
        #   action, which `add_noise` does.
        # HINT: `torch.minimum(a, b)` is the lower of two tensors, row by row.
        # BEGIN SOLUTION
        with torch.no_grad():
            noise = self.target_noise * torch.randn_like(batch.action)
            noise = noise.clamp(-self.target_clip, self.target_clip)
            next_action = add_noise(self.target_actor(batch.next_observation), noise, -1.0, 1.0)
            both = [critic(batch.next_observation, next_action) for critic in self.target_critics]
            y = critic_target(batch.reward, batch.terminated, self.gamma, torch.minimum(*both))
        q1, q2 = (critic(batch.observation, batch.action) for critic in self.critics)
        descend(self.critic_optimizer, (batch.weight * ((y - q1) ** 2 + (y - q2) ** 2)).mean())
        # END SOLUTION

        # 2. At every delay-th update, train the actor and move the targets.
        # HINT: Count the updates, as DQN does for its sync. `follow` works on a whole `ModuleList`.
        # BEGIN SOLUTION
        self.updates += 1
        if self.updates % self.delay == 0:
            loss = actor_loss(self.critics[0], self.actor, batch.observation)
            descend(self.actor_optimizer, loss)
            follow(self.target_actor, self.actor, self.tau)
            follow(self.target_critics, self.critics, self.tau)
        # END SOLUTION
        return {"q": q1, "td_error": y - q1}


# %%
TD3 = course.use("td3_agent", TD3)

# %% [markdown]
# ### Does it lower the overestimate?
#
# We use lesson 2's method, on lesson 4's arm: ask the critic what a start is worth, then play greedily
# and add up the discounted rewards. The critic knows of no time limit, so we play on past it. The
# **excess** is what was predicted, minus what was earned.


# %%
def excess(run, episodes=5):
    """For each seed, the median over some starts."""
    arms = [gymnasium.make(run.env).unwrapped for _ in range(len(run.seeds) * episodes)]
    shape, gamma = (len(run.seeds), episodes, -1), run.settings.gamma
    states = np.reshape([env.reset(seed=i)[0] for i, env in enumerate(arms)], shape)
    predicted, earned = run.agent.q_values(states)[..., 0], 0.0
    for t in range(round(5 / (1 - gamma))):  # by then, the discount is below 1%
        actions = run.agent.greedy(states).reshape(len(arms), -1)
        states, rewards, *_ = zip(*[env.step(action) for env, action in zip(arms, actions)])
        states = np.reshape(states, shape)
        earned += gamma**t * np.reshape(rewards, shape[:2])
    return np.median(predicted - earned, axis=1)


excess_guess = course.predict("Whose critic has the lower excess?", first="DDPG", second="TD3")

# %% tags=["main-training"]
same = {"steps": 2_000, "buffer_size": 2_000, "gamma": 0.9, "eval_every": 250}
agents = {"DDPG": {}, "TD3": {"agent": TD3}}
ddpg, td3 = course.train_together(DDPG, "rlkit/Reach-v0", agents, measure=excess, **same)

# %% [markdown]
# Here is each critic's excess through training. Above the dashed line, it predicts more than it
# earns.

# %%
figure, axes = style.new_figure(size=(8, 3.6))
for index, run in enumerate([ddpg, td3]):
    at, values = list(run.snapshots)[2:], list(run.snapshots.values())[2:]  # after the warm-up
    axes.plot(at, values, color=style.colour(index), linewidth=style.THIN, alpha=0.4)
    middle = np.median(values, axis=1)
    axes.plot(at, middle, color=style.colour(index), linewidth=style.BOLD, label=run.label)
axes.axhline(0, color=style.INK, linestyle="dashed", linewidth=1)
axes.set(ylabel="Predicted − earned", title="Each seed, and their median")
style.steps_axis(axes)
axes.legend()
figure


# %%
def late_excess(run):
    """Each seed's median excess over the second half of training."""
    return np.median([each for step, each in run.snapshots.items() if step > run.steps / 2], axis=0)


excess_guess.reveal(ddpg, td3, score=late_excess, measure="excess", lower_wins=True)

# %% tags=["test"]
# Claim: TD3's excess is below zero and below DDPG's, and both agents learn the arm.
assert np.median([ddpg.snapshots[step] for step in (600, 800, 1_000)]) > 0
assert late_excess(ddpg).max() > 0 > np.median(late_excess(td3))
assert np.median(late_excess(ddpg)) > np.median(late_excess(td3)) + 0.2
assert min(np.median(course.scores(run)) for run in (ddpg, td3)) > -1.5

# %% [markdown]
# DDPG's excess is above zero early on, and ends near zero on this easy task. TD3's is clearly lower, and
# ends below zero. So TD3 does not make the values *right*: it replaces a risk of being too high with being too
# low. As in lesson 2, a lower excess is not a higher score, and here both agents learn the arm.
# The paper's large gains are on harder tasks, such as simulated walking.

# %% [markdown] tags=["slide"]
# ## Part 4 · SAC
#
# TD3 explores with noise whose size you must choose. In **soft actor-critic** (SAC) the actor is a
# distribution $\pi(a \mid s)$, and it is *paid* for staying random. Its **entropy** is the mean of
# $-\log \pi$, and the **temperature** $\alpha$ is what a unit of entropy is worth. The **soft value** is
#
# $$V(s) = \min_{k = 1, 2} Q_k(s, a) - \alpha \log \pi(a \mid s), \qquad a \text{ drawn from } \pi.$$
#
# The critics learn from $y = r + \gamma V^-(s')$, which uses the target critics. The actor's loss is
# $-V(s)$. There is no target actor. This is the version in the second SAC paper.

# %% [markdown] tags=["slide"]
# The actor outputs a mean $m$ and a standard deviation $\sigma$ for each motor, and acts with
# $a = \tanh(m + \sigma\, \xi)$, where $\xi$ is standard Gaussian noise. Written this way, the action has a
# slope in $m$ and $\sigma$. This is **reparameterisation**, which Gumbel-softmax also uses. Since $\tanh$
# presses nearby values together, it raises their density. Summed over the motors,
#
# $$\log \pi(a \mid s) = \sum \Big[ -\tfrac{1}{2} \xi^2 - \log \sigma - \tfrac{1}{2} \log 2\pi - \log(1 - a^2) \Big].$$

# %% [markdown]
# By hand: the critics say −10 and −12, $\log \pi = -1.5$ and $\alpha = 0.2$. Then
# $V = -12 + 0.2 \times 1.5 = -11.7$. An unlikely action earns a larger bonus.
#
# SAC also learns $\alpha$: it falls while the entropy is above a target of −1 per motor, and rises while
# the entropy is below it.

# %% [markdown] tags=["maths"]
# ### The mathematics: entropy, and why the value is called soft
#
# Fix a state, and let the actions be discrete. Which policy maximises
# $\sum_a \pi(a) \big(Q(a) - \alpha \log \pi(a)\big)$? Let $Z = \sum_a e^{Q(a) / \alpha}$ and
# $\pi^*(a) = e^{Q(a) / \alpha} / Z$. Then $Q(a) = \alpha \log \pi^*(a) + \alpha \log Z$, so the sum equals
#
# $$\alpha \log Z - \alpha \sum_a \pi(a) \log \frac{\pi(a)}{\pi^*(a)}.$$
#
# The last sum is the **Kullback-Leibler divergence** from $\pi$ to $\pi^*$. It is never negative, and it is
# 0 only when the two are equal. So the best policy is the softmax of $Q / \alpha$, and its value is
# $\alpha \log Z$. That is a smooth, or *soft*, maximum, which becomes $\max_a Q(a)$ as $\alpha$ goes to 0.
# With real-valued actions we cannot compute $Z$, so the actor finds the nearest policy that it can
# represent, by gradient steps. The cell takes such steps, and compares the result with the formula.

# %%
some_q = torch.tensor([1.0, 0.5, 0.0])
for alpha in (0.3, 1.0):
    logits = torch.zeros(3, requires_grad=True)
    for _ in range(400):
        soft = (logits.softmax(0) * (some_q - alpha * logits.log_softmax(0))).sum()
        logits.data += 2 / alpha * torch.autograd.grad(soft, logits)[0]
    print(f"α = {alpha}: policy {logits.data.softmax(0).numpy().round(3)}, value {soft.item():.3f}")
    assert torch.allclose(logits.softmax(0), (some_q / alpha).softmax(0), atol=1e-3)
    assert torch.isclose(soft, alpha * (some_q / alpha).logsumexp(0), atol=1e-3)

# %% [markdown]
# ### Exercise 4 · SAC (25 minutes)
#
# Write `sample`, and the two steps of `update` that SAC shares with TD3. There is no delay and no
# target noise. The temperature's step is given.


# %% exercise="sac_agent" textbook="SAC"
class SAC:
    def __init__(
        self,
        observation_space,
        action_space,
        lr=3e-3,
        gamma=0.98,
        hidden=64,
        tau=0.02,
        temperature=0.2,  # α at first
    ):
        inputs, motors = observation_space.shape[0], action_space.shape[0]
        self.actor = mlp(inputs, hidden, 2 * motors)  # the means, then the logs of σ
        self.critics = nn.ModuleList(Critic(inputs + motors, hidden) for _ in range(2))
        self.target_critics = copy.deepcopy(self.critics)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(temperature)))
        self.actor_optimizer = torch.optim.Adam(self.actor.parameters(), lr)
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), lr)
        self.temperature_optimizer = torch.optim.Adam([self.log_temperature], lr)
        self.gamma, self.tau, self.target_entropy = gamma, tau, -motors

    def sample(self, observation):
        """Random actions, of shape (B, motors), and the log of their density, of shape (B,)."""
        mean, log_std = self.actor(observation).chunk(2, dim=1)
        log_std, noise = log_std.clamp(-5, 2), torch.randn_like(mean)
        # HINT: In `sample`, follow the two formulas, with `noise` for ξ. Add `1e-6` inside the last
        #   logarithm, because `tanh` can round to exactly 1.
        # BEGIN SOLUTION
        action = torch.tanh(mean + log_std.exp() * noise)
        log_gaussian = -0.5 * noise**2 - log_std - 0.5 * math.log(2 * math.pi)
        return action, (log_gaussian - torch.log(1 - action**2 + 1e-6)).sum(dim=1)
        # END SOLUTION

    def act(self, observation, explore):
        if explore:
            return self.sample(observation)[0]
        return self.actor(observation).chunk(2, dim=1)[0].tanh()

    def update(self, batch):
        alpha = self.log_temperature.detach().exp()

        # 1. Both critics learn from y, the reward plus the discounted soft value of the next state.
        # HINT: Step 1 is TD3's, but the next action comes from `self.sample`, and the lower value has
        #   `alpha` times its log density subtracted.
        # BEGIN SOLUTION
        with torch.no_grad():
            next_action, log_density = self.sample(batch.next_observation)
            both = [critic(batch.next_observation, next_action) for critic in self.target_critics]
            next_value = torch.minimum(*both) - alpha * log_density
            y = critic_target(batch.reward, batch.terminated, self.gamma, next_value)
        q1, q2 = (critic(batch.observation, batch.action) for critic in self.critics)
        descend(self.critic_optimizer, (batch.weight * ((y - q1) ** 2 + (y - q2) ** 2)).mean())
        # END SOLUTION

        # 2. The actor raises the soft value of these new actions. Then the target critics move.
        action, log_density = self.sample(batch.observation)
        # HINT: In step 2, use the *online* critics, and detach nothing: the slope reaches the actor
        #   through both `action` and `log_density`.
        # BEGIN SOLUTION
        both = [critic(batch.observation, action) for critic in self.critics]
        descend(self.actor_optimizer, -(torch.minimum(*both) - alpha * log_density).mean())
        follow(self.target_critics, self.critics, self.tau)
        # END SOLUTION

        entropy = -log_density.detach()
        loss = (self.log_temperature * (entropy - self.target_entropy)).mean()
        descend(self.temperature_optimizer, loss)
        return {"q": q1, "td_error": y - q1, "entropy": entropy}


# %%
SAC = course.use("sac_agent", SAC)

# %% [markdown]
# ### SAC on the arm
#
# Your SAC learns the arm, beside DDPG and TD3, with the same steps and discount.

# %%
sac = course.train(SAC, "rlkit/Reach-v0", label="SAC", beside=[ddpg, td3], **same)

# %% [markdown]
# Whatever `update` returns is recorded. The entropy starts high, and falls towards its target of −4 for
# four motors. It can be negative because a density, unlike a probability, can be above 1.

# %%
sac.plot("entropy")

# %% tags=["test-all"]
# Claim: SAC learns the arm, and its entropy falls from above 0 to near its target.
entropy = np.median([curve.series("entropy").values for curve in sac.curves], axis=0)
assert entropy.max() > 0 and abs(entropy[-1] + 4) < 1
assert np.median(course.scores(sac)) > -1

# %% [markdown]
# The panel trains your SAC on the pendulum. It waits for you to press **Start**.

# %%
rlkit.panel(SAC, "Pendulum-v1", sliders=["temperature", "lr", "gamma", "tau", "steps"])

# %% [markdown] tags=["slide"]
# ## Part 5 · Across tasks
#
# A result on one task may not hold on another. To pool several tasks (Agarwal et al. 2021):
#
# 1. **Normalise** each score, so that 0 is a random policy and 1 is about the best possible.
# 2. Take the IQM of all the normalised scores together.
# 3. Find its interval with a **stratified bootstrap**, which draws seeds again *within each task*.
#
# We recorded the three agents of `rlkit.textbook`, which are this course's solutions, on ten seeds for
# each of three tasks: the pendulum for 3,000 steps, the arm for 1,000, and a CartPole that takes any
# force for 3,000. **Will the newer agents beat DDPG?**

# %%
ranges = {  # a random policy's score, and about the best possible
    "Pendulum-v1": (-1200, -150),
    "rlkit/Reach-v0": (-32, -0.17),
    "rlkit/ContinuousCartPole-v0": (27, 200),
}
results = {
    agent: {task: course.scores(course.recorded(f"10/{agent}/{task}")) for task in ranges}
    for agent in ("DDPG", "TD3", "SAC")
}
pooled = across_tasks(results, ranges=ranges)
pooled

# %% [markdown]
# The first plot shows each agent's IQM, with its interval. The second is a **performance profile**:
# the share of all runs that score above each level.

# %%
pooled.plot()

# %% tags=["test"]
# Claim: pooled over three easy tasks, neither newer agent can be told from DDPG; SAC wins on the arm.
assert all(pooled.iqm(agent).value > 0.9 for agent in results)
assert all(
    pooled.difference(a, "DDPG").low < 0 < pooled.difference(a, "DDPG").high for a in ("TD3", "SAC")
)
verdicts = [rlkit.compare(results["SAC"][task], results["DDPG"][task]).verdict for task in ranges]
assert verdicts == ["cannot tell", "first", "cannot tell"]
gain = results["SAC"]["rlkit/Reach-v0"].mean() - results["DDPG"]["rlkit/Reach-v0"].mean()
assert round(gain / np.ptp(ranges["rlkit/Reach-v0"]), 2) == 0.03

# %% [markdown]
# Pooled, we cannot tell: both intervals in the table's last row include zero. On the arm alone, SAC is
# clearly better than DDPG, and a paper could have shown only that. Notice also what normalising did. A
# random policy is so bad on the arm that SAC's gain there becomes only 0.03. All three agents are above
# 0.9, so these tasks are too easy to separate them. That is why papers use harder benchmarks, and say
# how they normalise.

# %% [markdown] tags=["optional"] explains="Pendulum-v1 CartPole-v1"
# ## From textbook to tuned
#
# The papers train for a million steps or more, and we train for a few thousand. Lessons 1 and 4 explain
# what we inherit from their presets.
#
# | Setting | In the papers | Why ours differs |
# |:--|:--|:--|
# | `lr=3e-3`, `hidden=64` | TD3: 0.001, with 400 and 300 units. SAC: 0.0003, with 256 and 256 | The tasks are small, and the runs are short. |
# | `tau`: 0.04 for TD3, and 0.02 for SAC | 0.005 | The runs are short. TD3's targets move half as often, so they move twice as far. |
# | `noise=0.3` | 0.1 | It is the same as our DDPG's. |
# | `target_noise=0.2`, `target_clip=0.5`, `delay=2` | the same | – |
# | `temperature=0.2` at first, then learned | fixed in the first SAC paper, and learned in the second | We follow the second. |
# | `gamma`: 0.98, and 0.9 on the arm | 0.99 | A shorter horizon is learned sooner. |
# | `n_step=5`, with `sync_every=200` | Rainbow uses 3 steps | We chose them to show the effect within 3,000 steps. |
# | `epsilon_steps`, `lr_updates` | far longer | The schedules are shortened to fit the runs. The arm's DQN has lesson 4's settings. |

# %% [markdown]
# ## What the evidence shows
#
# With rare syncs, n-step returns decide whether DQN learns within 3,000 steps. A dueling network learns
# a shared state value sooner, but gave no clear gain on our arm. TD3 lowers the critic's excess to
# below zero. SAC did best on the arm, and we cannot rank the three agents over all the tasks.
#
# It does not show that TD3 and SAC are no better than DDPG. Their papers find large gains on simulated
# walking and running, after a million steps or more. Our runs are small, and we did not tune each
# agent for each task. The agents also differ in more than their ideas: our DDPG has a lower learning
# rate, which falls.

# %% [markdown] tags=["slide"]
# ## A map of the field
#
# | Family | What it learns from | Choose it when | Start with |
# |:--|:--|:--|:--|
# | Off-policy values: DQN, **Rainbow** | replay | actions are discrete, and steps are costly | Hessel et al. 2018 |
# | Off-policy actor-critic: TD3, SAC | replay | actions are real numbers, and steps are costly | this lesson |
# | On-policy gradients: **PPO** | fresh episodes only | steps are cheap, as in fast simulators | lesson 11 |
# | **Model-based**: MuZero, Dreamer | a learned model of the task | steps are very costly, or planning helps | Hafner et al. 2023 |
# | **Offline**: CQL, IQL, TD3+BC | a fixed set of data | you cannot act at all while learning | Levine et al. 2020 |

# %% [markdown]
# - **PPO** has no replay and no Q-network. It raises the probability of sampled actions in proportion to
#   their advantage, and limits how far one batch can move the policy. It is also widely used to train
#   language models from rewards. You build it in [lesson 11](11_policy_gradients.ipynb).
# - **Model-based** methods learn to predict the next state and the reward. They then plan with that
#   model, or train an actor and a critic on imagined episodes.
# - **Offline** methods face the worst form of overestimation: the agent can never try an overvalued
#   action and be corrected. TD3+BC is your TD3, with lesson 8's imitation loss and normalised inputs.
#
# For larger tasks, use a maintained library such as Stable-Baselines3, or CleanRL's single files, which
# you can now read.

# %% [markdown] tags=["slide"]
# ## Summary
#
# - An **n-step return** depends less on the target network, and more on noisy, older rewards.
# - A **dueling network** learns what all of a state's actions share.
# - **TD3** believes the lower of two critics, smooths its target, and delays its actor.
# - **SAC** pays its actor for entropy, and so learns how much to explore.
# - Compare across tasks with normalised scores, the IQM and **stratified** intervals.

# %% [markdown]
# ## Questions
#
# Answer each one before you unfold it.
#
# **1.** Three rewards are 1, 1 and 1, and γ = 0.5. The target network values the state after them at
# 8. What is the three-step target?
#
# <details><summary>Answer</summary>
#
# 1 + 0.5 + 0.25 + 0.5³ × 8 = 2.75. It is tempting to discount the 8 once, as a one-step target does,
# which gives 5.75. But that state is three steps away.
#
# </details>
#
# **2.** A dueling network subtracts the mean of a state's advantages. Does that change the greedy
# action?
#
# <details><summary>Answer</summary>
#
# No. It is tempting to say yes, as every Q changes. But all of that state's values change by the same
# amount. The subtraction only decides which part is V, and which is A.
#
# </details>
#
# **3.** Does the lower of TD3's two critics give the right value, on average?
#
# <details><summary>Answer</summary>
#
# No, it tends to be too low. It is tempting to say yes, as TD3 cures an overestimate. But it chooses
# the safer error: an actor moves towards actions that are valued too highly, and away from those that
# are valued too low.
#
# </details>
#
# **4.** SAC's entropy is below its target. Does the temperature α rise or fall?
#
# <details><summary>Answer</summary>
#
# It rises, so that randomness pays more. It is tempting to say that it falls, as it does early in
# training. But it falls then because the entropy is *above* the target.
#
# </details>

# %% [markdown]
# ## Challenges
#
# **1. When do n steps not help?** Give the one-step agent `sync_every=20` on CartPole. Then
# train `NStepDQN` on the arm, with `n_step=10`. Predict both results.

# %% tags=["solution"]
often = course.train(NStepDQN, "CartPole-v1", label="Frequent syncs", **early | {"sync_every": 20})
ten = course.train(NStepDQN, "rlkit/DiscreteReach-v0", label="Ten steps", n_step=10, **arm)
print(course.compare(five, often), course.compare(plain, ten), sep="\n\n")

# %% [markdown] tags=["solution"]
# With frequent syncs, values travel quickly anyway, and the one-step agent starts to learn too.
#
# Ten steps bring no gain on the arm, where an action's effect shows in the very next reward. The later
# rewards only add the noise of other actions, although a discount of 0.5 keeps that noise small.

# %% tags=["test-all"]
# Claim: one step is enough with frequent syncs, and ten steps bring no gain on the arm.
assert np.median(course.scores(often)) > 100
assert course.compare(ten, plain).verdict != "first"

# %% [markdown]
# **2. Which cure lowers the excess?** Turn off TD3's smoothing and its delay, so that only the two
# critics remain. Keep the targets' speed the same, and measure the excess again.

# %% tags=["solution"]
only_min = {"target_noise": 0.0, "delay": 1, "tau": 0.02, "label": "Two critics only"}
twins = course.train(TD3, "rlkit/Reach-v0", measure=excess, **only_min, **same)
{run.label: float(np.median(late_excess(run)).round(2)) for run in (ddpg, twins, td3)}

# %% [markdown] tags=["solution"]
# The two critics lower the excess by themselves. Smoothing and delay together lower it further. One
# likely reason is that the smoothed target values a noisy action, which is worse than the greedy one.

# %% tags=["test-all"]
# Claim: two critics alone lower the excess, and the other two cures lower it further.
assert np.median(late_excess(ddpg)) > np.median(late_excess(twins)) > np.median(late_excess(td3))

# %% [markdown]
# **3. Check the density.** The average of $1 / \pi(a \mid s)$ over sampled actions is the size of the action
# space, which is 2 for one motor. Use this to test `SAC.sample`. What do you get without the last term of
# the formula?

# %% tags=["solution"]
torch.manual_seed(0)
box = gymnasium.spaces.Box(-1, 1, (1,))
with torch.no_grad():
    sampled, log_pi = SAC(box, box).sample(torch.zeros(100_000, 1))
size, wrong_size = (-log_pi).exp().mean(), ((-log_pi).exp() / (1 - sampled[:, 0] ** 2)).mean()
print(f"With the term: {size:.2f}. Without it: {wrong_size:.2f}.")

# %% [markdown] tags=["solution"]
# Without the term, the density is that of the Gaussian before `tanh`, whose range has no end. An actor
# could then earn ever more "entropy" by growing $\sigma$, although its actions would all be near −1 or 1.

# %% tags=["test"]
# Claim: SAC's density integrates over the action space only with the tanh term.
assert abs(size - 2) < 0.1 and wrong_size > 4

# %% [markdown]
# **Read more.** Sutton and Barto, *Reinforcement Learning: An Introduction* (2nd edition, 2018), chapter
# 7, for n steps. Wang et al., *Dueling network architectures for deep reinforcement learning* (ICML
# 2016). Hessel et al., *Rainbow* (AAAI 2018). Fujimoto, van Hoof and Meger, *Addressing function
# approximation error in actor-critic methods* (ICML 2018). Haarnoja et al., *Soft actor-critic* (ICML
# 2018) and *Soft actor-critic algorithms and applications* (arXiv:1812.05905). For the map: Hafner et
# al., *Mastering diverse domains through world models* (arXiv:2301.04104); Levine et al., *Offline
# reinforcement learning* (arXiv:2005.01643).
#
# Next: [11 · Policy gradients](11_policy_gradients.ipynb).

# %%
course.progress()
