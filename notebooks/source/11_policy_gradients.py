# %% [markdown] tags=["slide"]
# # 11 · Policy gradients
#
# **Can an agent learn what to do, without learning what each action is worth?**
#
# Every agent so far has chosen its actions through a Q-network. In about 125 minutes you will write
# **REINFORCE**, which has none, give it a baseline, and grow it into **PPO**, the most widely used
# algorithm in the field. You need lesson 1; the last part also mentions lesson 10's SAC. The
# [glossary](glossary.md) explains the course's words, and the papers' symbols.

# %%
import time

import gymnasium
import numpy as np
import torch
from torch import nn

import rlkit
from rlkit import course, textbook
from rlkit.curves import style
from rlkit.curves.plots import plot_curves

torch.set_num_threads(1)  # small networks are quickest on one

# %% recall="mlp descend"

# %% [markdown] tags=["slide"]
# ## Part 1 · Do more of what paid
#
# Let a network give a **logit** for each action, and let softmax turn the logits into a policy
# $\pi(a \mid s)$. The agent draws its actions from $\pi$, so it needs no ε. After it has played, it raises
# the log-probability of each action, in proportion to the return that followed:
#
# $$\text{loss} = -\operatorname{mean}_t\ G_t \log \pi(a_t \mid s_t) \qquad\qquad G_t = r_t + \gamma\, r_{t+1} + \gamma^2 r_{t+2} + \dots$$
#
# The slope of this loss estimates the **policy gradient**. $G_t$ is the **return to go**.

# %% [markdown]
# By hand: two actions have equal chances. The agent plays the first, and earns $G = 4$. The slope of
# $\log \pi$ is $1 - 0.5$ for the logit of the played action, and $-0.5$ for the other. With a learning rate
# of 0.1, the logits move by $+0.2$ and $-0.2$, and the first action's chance rises to 0.6.
#
# The formula is right only for steps that the *present* policy played. So there is no replay: the method
# is on-policy. The agent plays a **rollout** of $T$ steps in each of $N$ copies of the environment, learns
# from it, and throws it away.

# %% [markdown] tags=["maths"]
# ### The mathematics: the policy-gradient theorem
#
# An episode $\tau$ has the probability $p(\tau) = p(s_0) \prod_t \pi(a_t \mid s_t)\, p(s_{t+1} \mid s_t, a_t)$, and the
# return $G(\tau)$. We want the slope of $J = \sum_\tau p(\tau)\, G(\tau)$ in the policy's weights. Since
# $\nabla p = p\, \nabla \log p$, and since the environment's factors do not depend on the weights,
#
# $$\nabla J = \mathbb{E}\Big[ G(\tau) \sum_t \nabla \log \pi(a_t \mid s_t) \Big].$$
#
# This is a mean over episodes, so playing estimates it. An action cannot change the rewards before it,
# so on average those add nothing, and $G(\tau)$ can be replaced by $\gamma^t G_t$. That is the
# **policy-gradient theorem**. Like most code, ours drops the factor $\gamma^t$, so that late steps count
# as much as early ones. The cell compares the estimate with the exact slope, for episodes of one step.

# %%
torch.manual_seed(0)
three_logits = torch.tensor([0.5, 0.0, -1.0], requires_grad=True)
three_pays = torch.tensor([1.0, 3.0, 2.0])
(exact,) = torch.autograd.grad(three_logits.softmax(0) @ three_pays, three_logits)
played = torch.multinomial(three_logits.softmax(0), 200_000, replacement=True)
objective = (three_pays[played] * three_logits.log_softmax(0)[played]).mean()
(estimate,) = torch.autograd.grad(objective, three_logits)
print("exact    ", exact.numpy().round(2), "\nestimated", estimate.numpy().round(2))
assert torch.allclose(exact, estimate, atol=0.01)

# %% [markdown]
# ### Exercise 1 · The return to go (10 minutes)
#
# `reward` has shape `(T, N)`: time runs down, with a column for each copy. `over` is `True` at the last
# step of an episode, and the next row belongs to a new one. Return $G_t$ for every step. With
# $\gamma = 0.5$, a column of rewards 1, 2, 4 whose episode is over at the second step gives 2, 2, 4.


# %% exercise="returns_to_go"
def returns_to_go(reward, over, gamma):
    # HINT: Each return is that step's reward, plus `gamma` times the next step's return. So start at
    #   the last row, and handle all the columns at once.
    # HINT: Multiply the next return by `~over[t]`. Collect the rows in a list, turn the list round,
    #   and give it to `torch.stack`.
    # BEGIN SOLUTION
    later, returns, discount = 0.0, [], gamma * ~over
    for t in reversed(range(len(reward))):
        later = reward[t] + discount[t] * later
        returns.append(later)
    return torch.stack(returns[::-1])
    # END SOLUTION


# %%
returns_to_go = course.use("returns_to_go", returns_to_go)

# %% [markdown]
# ### Exercise 2 · REINFORCE (15 minutes)
#
# A class that has a `rollout` gets its latest steps in order of time, from eight copies. Each field of
# `batch` is shaped `(T, N, ...)`, and `x.flatten(0, 1)` makes that into rows. An episode is over when it
# is `terminated` or `truncated`. This helper gives $\log \pi(a \mid s)$ for each row.


# %%
def log_probability(actor, observation, action):
    return actor(observation).log_softmax(dim=1).gather(1, action[:, None])[:, 0]


# %% exercise="reinforce_agent"
class REINFORCE:
    rollout = 128  # T

    def __init__(self, observation_space, action_space, lr=5e-3, gamma=0.98, hidden=64):
        self.actor = mlp(observation_space.shape[0], hidden, action_space.n)
        self.optimizer = torch.optim.Adam(self.actor.parameters(), lr)
        self.gamma = gamma

    def act(self, observation, explore):
        logits = self.actor(observation)
        # HINT: In `act`, draw from the softmax when exploring. Otherwise take the likeliest action.
        # HINT: `torch.multinomial(chances, 1)` draws once from each row, and has shape `(B, 1)`.
        # BEGIN SOLUTION
        return torch.multinomial(logits.softmax(dim=1), 1)[:, 0] if explore else logits.argmax(1)
        # END SOLUTION

    def update(self, batch):
        observation, action = batch.observation.flatten(0, 1), batch.action.flatten(0, 1)
        log_pi = log_probability(self.actor, observation, action)
        # HINT: In `update`, compute the returns while time is still an axis, and flatten them after.
        #   Then `descend` the loss. Mind its sign.
        # BEGIN SOLUTION
        returns = returns_to_go(batch.reward, batch.terminated | batch.truncated, self.gamma)
        descend(self.optimizer, -(returns.flatten() * log_pi).mean())
        # END SOLUTION
        return {"entropy": -log_pi}


# %%
REINFORCE = course.use("reinforce_agent", REINFORCE)

# %% [markdown] tags=["slide"]
# ## Part 2 · A baseline
#
# On CartPole every return is positive, so *every* played action is pushed up, good or bad. The good ones
# win only because they are pushed a little harder. That small difference is lost in noise.
#
# The cure is to subtract a **baseline**: what this state usually earns. A critic learns that value,
# $V(s)$, from the same returns.
#
# $$\text{loss} = \operatorname{mean}_t \Big[ -\underbrace{\big(G_t - V(s_t)\big)}_{\text{a constant here}} \log \pi(a_t \mid s_t) + \big(G_t - V(s_t)\big)^2 \Big]$$

# %% [markdown]
# By hand: two equally likely actions earn 11 and 9. The slope for the first logit is $+5.5$ if the first
# is played, and $-4.5$ if the second is. Its mean is 0.5, and its noise is ten times that. With $V = 10$,
# the slope is 0.5 both times. The mean is the same, and the noise has gone.

# %% [markdown] tags=["maths"]
# ### The mathematics: why a baseline adds no bias
#
# Subtracting $b(s)$ changes the mean slope in a state by
#
# $$b(s) \sum_a \pi(a \mid s)\, \nabla \log \pi(a \mid s) = b(s) \sum_a \nabla \pi(a \mid s) = b(s)\, \nabla 1 = 0,$$
#
# because probabilities always add up to 1. So any baseline is allowed, however wrong it is, provided that
# it does not depend on the action. Only the variance changes. The cell computes both exactly.

# %%
three_chances = torch.tensor([0.5, 0.3, 0.2])
log_slopes = torch.eye(3) - three_chances  # a row for each action that might be played
for subtracted in (0.0, 11.8, 30.0):
    draws = (torch.tensor([11.0, 13.0, 12.0]) - subtracted)[:, None] * log_slopes
    mean_slope = three_chances @ draws
    spread = (three_chances @ (draws - mean_slope) ** 2).sum()
    print(f"baseline {subtracted:4}: mean {mean_slope.numpy().round(2)}, variance {spread:.2f}")
    assert torch.allclose(mean_slope, torch.tensor([-0.4, 0.36, 0.04]), atol=1e-4)

# %% [markdown]
# ### Exercise 3 · The loss with a baseline (5 minutes)
#
# All three arguments have one number for each row.


# %% exercise="baseline_loss"
def baseline_loss(log_probability, returns, value):
    # HINT: The difference between the return and the value appears twice.
    # HINT: Detach it where it weights the log-probability, but not where it is squared.
    # BEGIN SOLUTION
    error = returns - value
    return (-error.detach() * log_probability + error**2).mean()
    # END SOLUTION


# %%
baseline_loss = course.use("baseline_loss", baseline_loss)

# %% [markdown]
# How much noise does it remove on CartPole? We let a new policy play 200 episodes, and fit a critic to
# the first half. Each of the other episodes gives one estimate of the gradient. Here is their variance.


# %%
def gradient_variances(seed):
    torch.manual_seed(seed)
    env, actor, critic = gymnasium.make("CartPole-v1"), mlp(4, 64, 2), mlp(4, 64, 1)
    episodes = []
    for start in range(200):
        states, actions, over = [env.reset(seed=1_000 * seed + start)[0]], [], False
        while not over:
            actions.append(torch.multinomial(actor(torch.tensor(states[-1])).softmax(0), 1).item())
            state, _, over, _, _ = env.step(actions[-1])
            states.append(state)
        returns = (0.98 ** torch.arange(len(actions))).cumsum(0).flip(0)  # every step pays 1
        episodes.append((torch.tensor(np.array(states[:-1])), torch.tensor(actions), returns))

    states, _, returns = map(torch.cat, zip(*episodes[:100]))
    optimizer = torch.optim.Adam(critic.parameters(), 0.02)
    for _ in range(150):
        descend(optimizer, ((returns - critic(states)[:, 0]) ** 2).mean())

    def gradient(states, actions, returns, share):
        log_pi, value = log_probability(actor, states, actions), share * critic(states)[:, 0]
        total = len(actions) * baseline_loss(log_pi, returns, value)
        return torch.cat([x.flatten() for x in torch.autograd.grad(total, [*actor.parameters()])])

    estimates = [[gradient(*each, share) for each in episodes[100:]] for share in (0, 1)]
    return [torch.stack(each).var(dim=0).sum().item() for each in estimates]


variances = np.array([gradient_variances(seed) for seed in range(3)])
for without, with_one in variances:
    print(f"Without a baseline: {without:7,.0f}   With one: {with_one:6,.0f}")

# %% tags=["test"]
# Claim: on CartPole, a fitted baseline roughly halves the variance of the gradient.
assert (variances[:, 1] < variances[:, 0]).all()
assert 0.4 < np.mean(variances[:, 1] / variances[:, 0]) < 0.6

# %% [markdown]
# For each of three policies, the baseline removes about half of the variance. The rest comes from the later
# actions, which no function of the state can foresee. Here is the agent with its critic.


# %% textbook="REINFORCE"
class Baseline:
    rollout = 128

    def __init__(self, observation_space, action_space, lr=5e-3, gamma=0.98, hidden=64):
        inputs = observation_space.shape[0]
        self.actor, self.critic = mlp(inputs, hidden, action_space.n), mlp(inputs, hidden, 1)
        self.optimizer = torch.optim.Adam([*self.actor.parameters(), *self.critic.parameters()], lr)
        self.gamma = gamma

    def act(self, observation, explore):
        return REINFORCE.act(self, observation, explore)  # it acts as your REINFORCE does

    def update(self, batch):
        returns = returns_to_go(batch.reward, batch.terminated | batch.truncated, self.gamma)
        observation, action = batch.observation.flatten(0, 1), batch.action.flatten(0, 1)
        log_pi = log_probability(self.actor, observation, action)
        value = self.critic(observation)[:, 0]
        descend(self.optimizer, baseline_loss(log_pi, returns.flatten(), value))
        return {"loss": (returns.flatten() - value) ** 2, "entropy": -log_pi}


baseline_guess = course.predict("Which scores higher after 20 updates?", "Baseline", "No baseline")

# %%
brief = {"steps": 20_480, "eval_every": 4_096}
both = {"REINFORCE": {}, "With a baseline": {"agent": Baseline}}
plain, with_baseline = course.train_together(REINFORCE, "CartPole-v1", both, **brief)

# %%
baseline_guess.reveal(with_baseline, plain)

# %% tags=["test-all"]
# Claim: both learn, neither is near 500 after 20 updates, and we cannot tell them apart.
assert baseline_guess.verdict == "cannot tell"
assert all(50 < np.median(course.scores(run)) < 400 for run in (plain, with_baseline))

# %% [markdown]
# Both learn slowly, and in our runs we cannot tell them apart. Each update already
# averages over 1,024 steps, and a new critic knows little. The larger waste is elsewhere: all those steps
# buy *one* gradient step. Parts 3 and 4 get more from them.

# %% [markdown] tags=["slide"]
# ## Part 3 · Advantages
#
# $G_t - V(s_t)$ estimates the action's advantage, but it holds the luck of every later step, and it is
# cut short where the rollout ends. The critic can do better. Its TD error is an estimate from one step:
#
# $$\delta_t = r_t + \gamma\, V(s_{t+1}) - V(s_t)$$
#
# **Generalised advantage estimation** (GAE) blends the two, with $\lambda$ ("lambda") between 0 and 1:
#
# $$A_t = \delta_t + \gamma \lambda\, \delta_{t+1} + (\gamma \lambda)^2\, \delta_{t+2} + \dots$$
#
# At $\lambda = 0$ it trusts the critic. At $\lambda = 1$ the values in between cancel, and it trusts the rewards.

# %% [markdown]
# By hand, with $\gamma = 1$ and $\lambda = 0.5$: two steps pay 1 each, from states worth 3 and 2, and then
# the pole falls. The TD errors are $1 + 2 - 3 = 0$ and $1 + 0 - 2 = -1$, so the advantages are $-0.5$ and $-1$.
#
# ### Exercise 4 · GAE (10 minutes)
#
# The five tensors are shaped `(T, N)`. The two kinds of end differ, as in lesson 1. After a `terminated`
# step, the next state is worth 0. After a `truncated` one, it keeps its value. The sum stops at both.


# %% exercise="advantages"
def advantages(reward, value, next_value, terminated, truncated, gamma, lam):
    # HINT: First compute every TD error at once. `masked_fill` can set some next values to 0.
    # HINT: The sum is a return to go, of TD errors in place of rewards, with another discount.
    # BEGIN SOLUTION
    td_error = reward + gamma * next_value.masked_fill(terminated, 0.0) - value
    return returns_to_go(td_error, terminated | truncated, gamma * lam)
    # END SOLUTION


# %%
advantages = course.use("advantages", advantages)

# %% [markdown] tags=["slide"]
# ## Part 4 · PPO
#
# Why not take many gradient steps on each rollout? After the first, the policy is no longer the one that
# played. **Proximal policy optimisation** (PPO) measures how far it has moved, with a **probability ratio**
# $\rho = \pi(a \mid s) / \pi_\text{old}(a \mid s)$, and stops paying for moves beyond a fraction $\varepsilon$:
#
# $$\text{loss} = -\operatorname{mean}\ \min\big(\rho A,\ \operatorname{clip}(\rho,\ 1 - \varepsilon,\ 1 + \varepsilon)\, A\big)$$
#
# This is the **clipped objective**. Each pass over the rollout is an **epoch**.

# %% [markdown]
# By hand, with $\varepsilon = 0.2$ and $A = 2$: at $\rho = 1.5$ the two terms are 3 and 2.4. The smaller is the
# clipped one, which has no slope, so the push stops. At $\rho = 0.5$ they are 1 and 1.6. The smaller is the
# unclipped one, so a move the wrong way is always pulled back. Here is the objective for both signs of $A$.

# %%
ratios = np.linspace(0.5, 1.5, 101)
figure, panels = style.new_figure(1, 2, (8, 3.2))
for axes, gain in zip(panels, (1, -1)):
    clipped_line = np.minimum(ratios * gain, ratios.clip(0.8, 1.2) * gain)
    axes.plot(ratios, ratios * gain, color=style.colour(1), linestyle="dashed", label="No clip")
    axes.plot(ratios, clipped_line, color=style.colour(0), linewidth=style.BOLD, label="PPO")
    axes.set(
        xlabel="Ratio ρ", ylabel="Objective", title=f"A {'good' if gain > 0 else 'bad'} action"
    )
axes.legend()
figure

# %% [markdown] tags=["maths"]
# ### The mathematics: the ratio is an importance weight
#
# We want the mean advantage under the new policy, but our actions came from the old one. As in lesson 3,
# a weight on each draw corrects for that:
#
# $$\sum_a \pi(a)\, A(a) = \sum_a \pi_\text{old}(a)\, \frac{\pi(a)}{\pi_\text{old}(a)}\, A(a) = \mathbb{E}_\text{old}\big[\rho A\big].$$
#
# At the first step $\rho = 1$ and $\nabla \rho = \nabla \log \pi$, so this is REINFORCE's gradient. Further on it
# grows unreliable, for two reasons. A few large weights take over the estimate, as the cell shows. And
# nothing corrects for the *states*, which the old policy chose too. The clip keeps both errors small.

# %%
gains, old_chances = np.array([1.0, 0.0, -1.0]), np.array([0.1, 0.6, 0.3])
old_actions = np.random.default_rng(0).choice(3, 200_000, p=old_chances)
for new_chances in np.array([[0.12, 0.62, 0.26], [0.9, 0.05, 0.05]]):
    weighted = (new_chances / old_chances * gains)[old_actions]
    print(f"{new_chances}: mean {weighted.mean():+.2f}, standard deviation {weighted.std():.2f}")
    assert abs(weighted.mean() - new_chances @ gains) < 0.02

# %% [markdown]
# ### Exercise 5 · PPO (20 minutes)
#
# First fix what must stay the same through all the epochs. Then write the two losses. The critic's target
# is `returns`. We rescale the advantages to a mean of 0 and a spread of 1, as most code does.


# %% exercise="ppo_agent" textbook="PPO"
class PPO:
    rollout = 256

    def __init__(
        self,
        observation_space,
        action_space,
        lr=3e-3,
        gamma=0.97,
        hidden=64,
        lam=0.9,  # λ: 0 trusts the critic, and 1 trusts the rewards
        clip=0.2,  # ε: how far a probability may move on one rollout, as a fraction
        epochs=8,  # passes over each rollout
        minibatches=8,  # gradient steps in each pass
        lr_floor=0.1,  # lr falls to this fraction, so the policy settles
        lr_updates=50,  # over this many rollouts
    ):
        inputs = observation_space.shape[0]
        self.actor, self.critic = mlp(inputs, hidden, action_space.n), mlp(inputs, hidden, 1)
        self.optimizer = torch.optim.Adam([*self.actor.parameters(), *self.critic.parameters()], lr)
        self.schedule = torch.optim.lr_scheduler.LinearLR(self.optimizer, 1.0, lr_floor, lr_updates)
        self.gamma, self.lam, self.clip = gamma, lam, clip
        self.epochs, self.minibatches = epochs, minibatches

    def act(self, observation, explore):
        return REINFORCE.act(self, observation, explore)

    def value(self, observation):
        """V(s), of shape (T, N), for observations of shape (T, N, ...)."""
        return self.critic(observation.flatten(0, 1)).view(observation.shape[:2])

    def update(self, batch):
        observation, action = batch.observation.flatten(0, 1), batch.action.flatten(0, 1)

        # 1. The old log-probabilities `old`, in rows. Then `value` and `advantage`, shaped (T, N).
        # HINT: In step 1, the actor is still the policy that played. None of the three may carry a
        #   gradient.
        # BEGIN SOLUTION
        with torch.no_grad():
            old = log_probability(self.actor, observation, action)
            value, next_value = self.value(batch.observation), self.value(batch.next_observation)
            ends = batch.terminated, batch.truncated
            advantage = advantages(batch.reward, value, next_value, *ends, self.gamma, self.lam)
        # END SOLUTION
        returns, error = (value + advantage).flatten(), advantage.flatten()
        advantage = (error - error.mean()) / (error.std(correction=0) + 1e-8)

        # 2. One gradient step for each minibatch, on the actor's loss plus the critic's.
        for _ in range(self.epochs):
            for rows in torch.randperm(len(old)).chunk(self.minibatches):
                # HINT: In step 2, take `[rows]` of everything. The ratio is `exp` of the difference
                #   between the new and the old log-probabilities.
                # HINT: `torch.minimum` compares row by row. The critic's output has shape `(B, 1)`.
                # BEGIN SOLUTION
                new = log_probability(self.actor, observation[rows], action[rows])
                ratio, gain = (new - old[rows]).exp(), advantage[rows]
                clipped = ratio.clamp(1 - self.clip, 1 + self.clip)
                actor_loss = -torch.minimum(ratio * gain, clipped * gain).mean()
                critic_loss = ((returns[rows] - self.critic(observation[rows])[:, 0]) ** 2).mean()
                descend(self.optimizer, actor_loss + critic_loss)
                # END SOLUTION
        self.schedule.step()
        return {"loss": error**2, "entropy": -old}


# %%
PPO = course.use("ppo_agent", PPO)

# %% [markdown]
# Your PPO gets the same 20,480 steps as REINFORCE did.

# %% tags=["main-training"]
ppo = course.train(PPO, "CartPole-v1", label="PPO", beside=[plain, with_baseline], **brief)

# %% [markdown]
# The steps are the same, but PPO takes 64 gradient steps on each rollout, and REINFORCE takes one.

# %%
course.compare(ppo, with_baseline)

# %% tags=["test-all"]
# Claim: on the same steps, PPO scores higher than REINFORCE with a baseline.
assert course.compare(ppo, with_baseline).verdict == "first"

# %% [markdown] tags=["slide"]
# ### Is the clip needed?
#
# Let us hurry, and take 30 large steps on each short rollout. One agent keeps its clip. The other's is so
# wide that it never applies. **Which will score higher?**

# %%
clip_guess = course.predict("Which scores higher on CartPole?", "With the clip", "Without it")

# %% tags=["main-training"]
eager = {"steps": 10_240, "eval_every": 2_048, "lr": 0.02, "rollout": 64}
eager |= {"epochs": 30, "minibatches": 1}
clips = {"Clip": {}, "No clip": {"clip": 1e9}}
kept, unclipped = course.train_together(PPO, "CartPole-v1", clips, **eager)

# %%
clip_guess.reveal(kept, unclipped)

# %% [markdown]
# The entropy shows what went wrong. Without the clip, a few rollouts drive most probabilities to 0 and 1.
# Such a policy rarely tries the other action, so later rollouts cannot correct it. This is **policy collapse**.

# %%
plot_curves([kept, unclipped], "entropy")

# %% tags=["test"]
# Claim: without the clip, the score is lower and the entropy collapses.
assert clip_guess.verdict == "first"
last = [np.median([c.series("entropy").values[-1] for c in r.curves]) for r in (kept, unclipped)]
assert last[0] > 0.25 and last[1] < 0.1

# %% [markdown]
# Would other seeds have given the same verdict? We recorded 64 more of each agent.

# %%
course.recorded.headline("11")

# %% [markdown]
# The panel trains your PPO. It waits for you to press **Start**. Can you make it collapse *with* the clip?

# %%
rlkit.panel(
    PPO, "CartPole-v1", sliders=["clip", "epochs", "lr", "lam", "rollout", "steps"], **brief
)

# %% [markdown] tags=["slide"]
# ## Part 5 · PPO beside DQN and SAC
#
# Replay uses each step many times, and PPO only for one update. So PPO should need more *steps*. But it
# computes less for each step, so it may need fewer *seconds*. Which matters depends on whether a step is a
# line of arithmetic or a move of a real robot.

# %% [markdown]
# The curves are recordings of `rlkit.textbook`, which holds this course's solutions, on eight seeds. For
# the pendulum, PPO's actor is a Gaussian. The cell times a few steps of each agent on your machine.


# %%
def seconds_a_step(agent, task, warm, timed):
    short = (
        {"rollout": 32, "minibatches": 1} if agent is textbook.PPO else {}
    )  # as much work a step
    run = rlkit.train(agent, task, warm, progress=False, eval_every=0, **short)
    start = time.perf_counter()
    run.train(timed, progress=False)
    return (time.perf_counter() - start) / timed


contests = {  # each agent's recording, its class, and the steps before and during the timing
    "CartPole-v1": [("ppo_cartpole", textbook.PPO, 768, 1024), ("dqn", textbook.DQN, 540, 600)],
    "Pendulum-v1": [("ppo_pendulum", textbook.PPO, 768, 1024), ("sac", textbook.SAC, 210, 80)],
}
figure, panels = style.new_figure(2, 2, (9, 6))
for row, (task, agents) in zip(np.reshape(panels, (2, 2)), contests.items()):
    for index, (name, agent, *budget) in enumerate(agents):
        greedy = [curve.series("greedy") for curve in course.recorded(f"11/{name}")]
        at, each = greedy[0].steps, np.array([series.values for series in greedy])
        for axes, x in zip(row, (at / 1_000, at * seconds_a_step(agent, task, *budget))):
            look = {"color": style.colour(index + 2 * (agent is textbook.SAC))}
            axes.plot(x, each.T, linewidth=style.THIN, alpha=0.3, **look)
            axes.plot(
                x, np.median(each, axis=0), linewidth=style.BOLD, label=agent.__name__, **look
            )
    row[0].set(xlabel="Thousands of steps", ylabel="Greedy return", title=task)
    row[1].set(xlabel="Seconds for eight seeds")
    row[1].legend()
figure


# %% tags=["test"]
# Claim: on the pendulum SAC needs a tenth of PPO's steps or fewer; on CartPole PPO is not behind.
def steps_to(goal, name):
    curves = [curve.series("greedy") for curve in course.recorded(f"11/{name}")]
    reached = np.median([series.values for series in curves], axis=0) >= goal
    return curves[0].steps[reached][0]


assert 10 * steps_to(-250, "sac") <= steps_to(-250, "ppo_pendulum")
assert steps_to(475, "ppo_cartpole") <= steps_to(475, "dqn")

# %% [markdown]
# On the pendulum, SAC needs less than a tenth of PPO's steps, but each of its steps costs far more. So
# expect most of its lead, or all, to go when we count seconds. On CartPole, PPO does not even need more steps than DQN.

# %% [markdown] tags=["optional"] explains="CartPole-v1 Pendulum-v1"
# ## From textbook to tuned
#
# The presets are for agents with replay, so this lesson's agents inherit nothing from them.
#
# | Setting | In the PPO paper's robot tasks | Why ours differs |
# |:--|:--|:--|
# | `rollout=256`, from eight copies | 2,048 steps from one | It is as many in all. The copies start together, so a much shorter rollout would see only one part of an episode. |
# | `epochs=8`, `minibatches=8` | 10 epochs, in minibatches of 64 rows | Fewer, larger minibatches are quicker. |
# | `lr`: 0.003 for PPO, and 0.005 for REINFORCE | 0.0003 | The runs are short. |
# | `lr_floor=0.1`, `lr_updates=50` | a falling rate only on Atari | The policy settles. |
# | `gamma`: 0.97, and 0.98 for REINFORCE; `lam=0.9` | 0.99 and 0.95 | A shorter horizon is learned sooner. |
# | `clip=0.2` | the same | – |
#
# REINFORCE's returns are cut short at the rollout's end. Its 128 steps are long beside its horizon of 50.

# %% [markdown]
# ## What the evidence shows
#
# A baseline halves the gradient's variance here, though 20 updates show no gain from it. Reusing each rollout makes learning much faster, and
# with many large steps the clip is what prevents a collapse. It does not show that the clip is always
# needed: with one step on each rollout, it never applies (challenge 1). And two easy tasks
# cannot rank PPO, DQN and SAC.
#
# ## From PPO to language models
#
# A language model is a softmax policy: the text so far is the state, and the next token is the action. In
# **reinforcement learning from human feedback** (RLHF), a second network learns from people's choices to
# score whole answers. PPO then raises that score, with a penalty for moving far from the first model.
# **Group relative policy optimisation** (GRPO) keeps your clipped objective, and drops the critic. It draws
# several answers to one question, and uses their mean reward as the baseline.

# %% [markdown] tags=["slide"]
# ## Summary
#
# - A **policy gradient** raises the log-probability of each action, in proportion to what followed.
# - It needs steps from the present policy, so it learns from **rollouts**, and not from replay.
# - A **baseline** removes noise, and adds no bias. **GAE** removes more noise, at the price of some bias.
# - **PPO** reuses a rollout for several epochs. Its clip stops paying for large moves.

# %% [markdown]
# ## Questions
#
# Answer each one before you unfold it.
#
# **1.** You add 100 to the reward of a task whose episodes have one step. What happens to REINFORCE's gradient?
#
# <details><summary>Answer</summary>
#
# Its mean stays the same, and its variance grows. It is tempting to say that every action becomes likelier,
# but probabilities add up to 1. The 100 is only a bad baseline.
#
# </details>
#
# **2.** An action's advantage is −1, and its ratio has risen to 1.5. Does it still have a gradient?
#
# <details><summary>Answer</summary>
#
# Yes. It is tempting to say no, as the ratio is outside the clip's range. But the terms are −1.5 and −1.2,
# and the smaller is the unclipped one. A bad action that has become likelier is pushed back.
#
# </details>
#
# **3.** Does PPO guarantee that every ratio stays between 0.8 and 1.2?
#
# <details><summary>Answer</summary>
#
# No. It is tempting to say yes, but the clip only removes that row's own push. One large step, Adam's
# momentum, or the other rows can still carry it further.
#
# </details>

# %% [markdown]
# ## Challenges
#
# **1. When is the clip not needed?** Repeat the comparison with `epochs=1`. Predict the result exactly.

# %% tags=["solution"]
once = course.train_together(PPO, "CartPole-v1", clips, **eager | {"epochs": 1, "steps": 2_048})
[course.scores(run, 5).round() for run in once]

# %% [markdown] tags=["solution"]
# The two runs are the same. With one step on each rollout, every ratio is 1, and the clip never applies.

# %% tags=["test-all"]
# Claim: with one step on each rollout, the clip changes nothing.
assert (course.scores(once[0], 5) == course.scores(once[1], 5)).all()

# %% [markdown]
# **2. Real-valued actions.** Let the actor give the mean of a Gaussian, and learn one `log_std` for each
# motor. Which lines of your PPO must change?

# %% [markdown] tags=["solution"]
# The constructor, `act` and `log_probability`, which becomes a sum over the motors. Do not clip the action
# in `act`: rlkit clips what it sends to the environment, and gives `update` the action that you drew.
# `rlkit/textbook/policies.py` has both policies, and `rlkit.train(textbook.PPO, "Pendulum-v1")` trains one.

# %% [markdown]
# **Read more.** Sutton and Barto, *Reinforcement Learning: An Introduction* (2nd edition, 2018), chapter 13.
# Williams, *Simple statistical gradient-following algorithms for connectionist reinforcement learning*
# (Machine Learning 8, 1992). Schulman et al., *High-dimensional continuous control using generalized
# advantage estimation* (ICLR 2016) and *Proximal policy optimization algorithms* (arXiv:1707.06347). Ouyang
# et al., *Training language models to follow instructions with human feedback* (NeurIPS 2022). Shao et al.,
# *DeepSeekMath* (arXiv:2402.03300), for GRPO.
#
# Next: [12 · Capstone](12_capstone.ipynb).

# %%
course.progress()
