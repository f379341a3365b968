# %% [markdown] tags=["slide"]
# # 5 · MADDPG
#
# **What if other agents are learning too?**
#
# One agent knows where to go, but cannot move. The other can move, but does not know where. They
# have three words, which mean nothing yet. In about 120 minutes you will turn DDPG into **multi-agent
# DDPG** (MADDPG), and watch a language form. Three things are new, and we take them one at a time: actions
# that are words, a team's dicts, and a critic that sees everyone.
#
# ![The speaker sees the goal's colour and says A, B or C; the listener hears it and moves to one of three landmarks](assets/diagrams/maddpg_task.png)

# %%
import copy

import numpy as np
import torch
from IPython.display import display
from mpe2 import simple_speaker_listener_v4
from torch import nn

import rlkit
from rlkit import course
from rlkit.course.figures.lesson_05 import coordination, language
from rlkit.curves import style
from rlkit.curves.plots import plot_curves
from rlkit.rules import actor_loss, add_noise, critic_target, soft_update

TASK = "rlkit/SpeakerListener-v0"

# %% [markdown]
# ## The task
#
# An agent no longer sees the whole state, but only its own **observation**. The
# [glossary](glossary.md) explains the course's words, and the paper's symbols.
#
# | Agent | Observes | Chooses from |
# |:--|:--|:--|
# | Speaker | the goal's colour (3 numbers) | the words A, B and C |
# | Listener | its velocity, the way to each landmark, and the last word (11 numbers) | stay, left, right, down, up |
#
# An episode lasts 25 steps, and each starts with new places and a new goal. This is
# `simple_speaker_listener` from the `mpe2` package; training uses a faster copy with the same
# observations and rewards. In the animation, the black disc is the listener. A ring marks the goal,
# which you and the speaker can see, and the listener cannot.

# %%
rlkit.watch(TASK)

# %% [markdown]
# What is a language worth? Here are pairs that follow a script. The listener heads for the middle
# of the landmarks that the word could mean. Keep these scores in mind, to judge the learned pairs by.

# %%
scripts = [language.scripted_score(words) for words in range(4)]
meanings = ["standing still", "one word for all goals", "two words", "a word for each goal"]
for meaning, score in zip(meanings, scripts):
    print(f"{meaning:>22}: {score:6.1f}")

# %% tags=["test"]
# Claim: each word is worth something to a scripted pair.
assert scripts[0] < -30 and scripts[1] + 2 < scripts[2] < -10 < scripts[3]

# %% [markdown] tags=["slide"]
# ## Step 1 · A word has no slope
#
# Forget the team for now, and think only of the speaker.
#
# DDPG moves an action a little way uphill, but there is nothing between A and B. So the actor gives a score
# $\ell_k$, a **logit**, to each word $k$. Add **Gumbel noise** $g_k$ to each, and say the largest:
#
# $$\text{hard} = \text{one-hot}\big(\operatorname{argmax}_k (\ell_k + g_k)\big) \qquad \text{soft} = \text{softmax}\big((\ell + g) / T\big)$$
#
# The critic is shown `hard`, a real word. The gradient flows back as if it had been shown `soft`.
# This is the **straight-through Gumbel-softmax**, and $T$ is its **temperature**.

# %% [markdown]
# A **one-hot** vector has a 1 for the chosen word and 0 for the rest. **Softmax** turns scores
# into shares that add up to 1, in proportion to $e^{\text{score}}$. Gumbel noise is
# $-\log(-\log u)$, for $u$ uniform between 0 and 1. It has just the shape that makes each word win
# with probability $\text{softmax}(\ell)$, so it does the exploring too. By hand, with $T = 1$:
#
# | | A | B | C |
# |:--|--:|--:|--:|
# | Logits | 1.0 | 0.0 | 0.0 |
# | Noise | 0.0 | 2.0 | 0.0 |
# | Sum | 1.0 | 2.0 | 0.0 |
# | `soft` | 0.245 | 0.665 | 0.090 |
# | `hard` | 0 | **1** | 0 |
#
# The speaker prefers A, but this time it tries B. If the critic's slope says "more B", the gradient
# of `soft` raises B's logit and lowers the other two.
#
# ### Exercise 1 · Gumbel-softmax (10 minutes)
#
# `logits` and `gumbel` have shape `(B, words)`. Return a tensor of that shape whose *value* is
# `hard` and whose *gradient* is that of `soft`. You will need `x.detach()`, which has the value of
# `x` and no gradient.


# %% exercise="gumbel_softmax"
def gumbel_softmax(logits, gumbel, temperature):
    """A one-hot sample that passes back the gradient of a softmax."""
    # HINT: Make `soft` with `torch.softmax(..., dim=-1)`. For `hard`, there is
    #   `nn.functional.one_hot(soft.argmax(dim=-1), soft.shape[-1])`.
    # HINT: What is the value of `soft - soft.detach()`? What is its gradient?
    # HINT: It is worth exactly zero, but has the gradient of `soft`. Add it to `hard`.
    # BEGIN SOLUTION
    soft = torch.softmax((logits + gumbel) / temperature, dim=-1)
    hard = nn.functional.one_hot(soft.argmax(dim=-1), soft.shape[-1])
    return hard + (soft - soft.detach())
    # END SOLUTION


# %%
gumbel_softmax = course.use("gumbel_softmax", gumbel_softmax)

# %% [markdown]
# Here your function says 5,000 words, for a critic that pays only for B. Does the temperature
# change what is said? What happens to the push on B's logit once the speaker is sure of A?


# %%
def speak(lead, temperature):
    logits = torch.tensor([lead, 0.0, 0.0], requires_grad=True)
    gumbel = torch.tensor(np.random.default_rng(0).gumbel(size=(5000, 3))).float()
    said = gumbel_softmax(logits.expand(5000, 3), gumbel, temperature).mean(dim=0)
    return said.detach(), torch.autograd.grad(said[1], logits)[0]


def draw(lead, temperature):
    figure, (left, right) = style.new_figure(1, 2, size=(8, 2.8))
    said, push = speak(lead, temperature)
    left.bar(["A", "B", "C"], said)
    right.bar(["A", "B", "C"], push, color=style.ORANGE)
    left.set(ylabel="Share of words said", ylim=(0, 1))
    right.set(ylabel="Push on the logit", ylim=(-0.25, 0.25))
    return figure


course.sliders(
    draw,
    lead=course.Slider("A's logit", [0.0, 1.0, 2.0, 4.0, 8.0], 1.0, "B's and C's are 0."),
    temperature=course.Slider("Temperature T", [0.1, 0.3, 1.0, 3.0, 10.0], 1.0),
)

# %% tags=["test"]
# Claim: the temperature does not change what is said, and a sure speaker is hardly pushed.
for temperature in (0.1, 1.0, 10.0):
    assert torch.allclose(
        speak(1.0, temperature)[0], torch.tensor([1.0, 0, 0]).softmax(0), atol=0.03
    )
assert 0 < speak(8.0, 1.0)[1][1] < speak(1.0, 1.0)[1][1] / 20

# %% [markdown]
# The temperature shapes only the gradient. And a speaker that is sure of the wrong word is hardly
# pushed at all, so it stays wrong. To delay that, training adds a small penalty on the squared
# logits to each actor's loss, `logit_penalty`.

# %% [markdown]
# That is enough for one agent to learn words. Suppose that the listener is already trained, and takes
# A to mean blue, B red and C green. The speaker is a table of logits, with a row for each goal. It
# climbs a fixed critic, as lesson 4's actor did.

# %%
pays = torch.tensor([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])  # for each goal, what each word earns
table, dice = torch.zeros(3, 3, requires_grad=True), np.random.default_rng(0)
for _ in range(300):
    word = gumbel_softmax(table, torch.tensor(dice.gumbel(size=(3, 3))).float(), 1.0)
    table.data += 0.5 * torch.autograd.grad((word * pays).sum(), table)[0]

for goal, chances in zip(["red", "green", "blue"], table.softmax(dim=1).tolist()):
    print(
        f"{goal:>5}:", *[f"{name} {chance:4.0%}" for name, chance in zip("ABC", chances)], sep="   "
    )

# %% tags=["test"]
# Claim: with a fixed listener, Gumbel-softmax alone teaches the speaker the right words.
assert ((table.softmax(dim=1) * pays).sum(dim=1) > 0.9).all()

# %% [markdown]
# The class `Actions` packs this up. It turns an actor's output into one agent's action, whether that
# is a word or, as in lesson 4, real numbers. You need only its three methods' descriptions.


# %%
def gumbel_like(logits):
    return -torch.log(-torch.log(torch.rand_like(logits)))


class Actions:
    def __init__(self, space, noise):
        self.discrete, self.noise = space.shape == (), noise
        self.size = int(space.n) if self.discrete else space.shape[0]  # of the actor's output

    def choose(self, output, explore):
        """The action for the environment. A discrete one is an index."""
        if self.discrete:
            return (output + gumbel_like(output) if explore else output).argmax(dim=1)
        if explore:
            return add_noise(output.tanh(), self.noise * torch.randn_like(output), -1.0, 1.0)
        return output.tanh()

    def vector(self, action):
        """That action, as a critic takes it."""
        return nn.functional.one_hot(action, self.size).float() if self.discrete else action

    def with_gradient(self, output):
        """A vector for a critic, whose slope can reach the actor."""
        return gumbel_softmax(output, gumbel_like(output), 1.0) if self.discrete else output.tanh()


# %% [markdown] tags=["slide"]
# ## Step 2 · A team is a dict
#
# A team's environment has the same `reset` and `step` as before. But wherever one agent had one
# value, a team has a dict, with an entry for each agent's name. Here is one step.

# %%
env = simple_speaker_listener_v4.parallel_env()
observation, _ = env.reset(seed=0)
_, reward, terminated, _, _ = env.step({"speaker_0": 2, "listener_0": 1})  # say C, and go left

print("observation:", {name: seen.shape for name, seen in observation.items()})
print("reward:     ", {name: round(float(paid), 2) for name, paid in reward.items()})
print("terminated: ", terminated)

# %% [markdown]
# An agent's parts go into dicts in the same way. This is an untrained team. Each actor gets its own
# observation, as a batch of one row, and the result is a dict again. Your `act` will do the same.
#
# The central critic of step 3 takes lists, so the last line shows how to make one, in a fixed order
# of names.

# %%
torch.manual_seed(0)
names = list(observation)
rows = {name: torch.tensor(observation[name])[None] for name in names}
kinds = {name: Actions(env.action_space(name), noise=0.1) for name in names}
actors = {name: nn.Linear(rows[name].shape[1], kinds[name].size) for name in names}

chosen = {name: kinds[name].choose(actors[name](rows[name]), explore=False) for name in names}
print("For the environment:", chosen)
print("For a critic:       ", [kinds[name].vector(chosen[name]) for name in names])

# %% [markdown] tags=["slide"]
# ## Step 3 · Why not DDPG for each?
#
# **Independent learners** each treat the others as part of the environment. That has two costs.
#
# - **Non-stationarity.** Saying A was bad earlier and is good now, because the listener has changed.
#   Replay mixes both, and nothing in the speaker's data tells them apart.
# - **Credit assignment.** The reward depends mostly on things that the speaker cannot see, such as
#   where the listener is. The small effect of a word is hidden in that noise.

# %% [markdown] tags=["slide"]
# ## Let the critic see everyone
#
# Agent $i$'s actor $\mu_i$ still sees only its own observation $o_i$. But a critic is used only in
# training, so it may know more. A **central critic** sees the observation and the action of all $N$
# agents: $Q_i(o_1, \dots, o_N, a_1, \dots, a_N)$. This is **centralised training with decentralised
# execution**.
#
# ![Each actor sees its own observation; both critics see all observations and actions, and each sends a slope to its own actor](assets/diagrams/maddpg_central_critic.png)

# %% [markdown]
# Seeing the other's *action* helps with the first cost. By hand, take the **coin game**: each agent
# picks 0 or 1, and the team earns 1 only if all pick 1. What is it worth to agent 1 to pick 1?
#
# | Agent 2 picks 1 … | Independent critic, Q(a₁ = 1) | Central, Q(a₁ = 1, a₂ = 0) | Central, Q(a₁ = 1, a₂ = 1) |
# |:--|:--|:--|:--|
# | a tenth of the time, early on | 0.1 | 0 | 1 |
# | nine tenths of the time, later | 0.9 | 0 | 1 |
#
# The independent critic must learn a number that moves, from rewards that look like luck. The central
# critic's answers never change.
#
# This does not make old replay harmless. The actor is still trained against the *stored* actions of
# the others, which may be out of date. So our runs keep only recent steps in replay.

# %% [markdown] tags=["maths"]
# ### The mathematics: non-stationarity, and what a central critic removes
#
# A **Markov game** is a Markov decision process with an action and a reward for each agent. Its
# transitions $P(s' \mid s, a_1, a_2)$ and rewards $r_i(s, a_1, a_2)$ are fixed. But an agent that
# ignores agent 2 meets their average over agent 2's policy $\pi_2$:
#
# $$P_1(s' \mid s, a_1) = \sum_{a_2} \pi_2(a_2 \mid s)\, P(s' \mid s, a_1, a_2),$$
#
# and likewise for the reward. While $\pi_2$ learns, this is not one MDP but a series of them, so the
# proof that Q-learning converges no longer applies. Given *both* actions, $\pi_2$ drops out: a stored
# reward and next state remain a true sample. The value of what follows still depends on everyone's
# policies, so the target asks the target actors again.
#
# A critic that minimises squared error learns the mean of its target $y$, given its inputs. Write $x$
# for an agent's own observation and action, and $z$ for the others'. The **law of total variance** says
#
# $$\underbrace{\mathbb{E}\,\operatorname{Var}(y \mid x)}_{\text{independent critic's least loss}} = \underbrace{\mathbb{E}\,\operatorname{Var}(y \mid x, z)}_{\text{central critic's least loss}} + \mathbb{E}\,\operatorname{Var}\big(Q(x, z) \mid x\big).$$
#
# The last term is the noise that the others cause. So a central critic has less noise in its targets.
# Its cost is a larger function to learn.
#
# For one target $y$, the independent critic's value is the central critic's, averaged over the $z$ that
# replay holds together with $x$. Suppose that in replay, for each observation of this agent, $z$ is
# independent of the agent's own action. Then every action is averaged over the same $z$, and with
# unlimited data the two critics would rank the actions alike, on average.
#
# That need not hold. Replay mixes old and new policies, which changed together, so one agent's old
# actions appear beside the other's old actions. The independent critic then blames its own agent's
# action for what the other agent did.
#
# The cell checks both points on the coin game, as agent 2 changes.

# %%
coins = np.random.default_rng(0).random(100_000)
for chance in (0.1, 0.9):
    partner = coins < chance
    paid = 1.0 * partner  # agent 1 picks 1 every time
    independent = paid.mean()
    central = np.array([paid[~partner].mean(), paid[partner].mean()])
    losses = np.mean((paid - independent) ** 2), np.mean((paid - central[1 * partner]) ** 2)
    print(f"Independent: Q {independent:.2f}, loss {losses[0]:.2f}.", end=" ")
    print(f"Central: Q {central}, loss {losses[1]:.2f}.")
    assert abs(independent - chance) < 0.01 and central.tolist() == [0, 1]
    assert np.isclose(losses[0], losses[1] + central[1 * partner].var())

# %% [markdown] tags=["maths"]
# ### The mathematics: a simpler form of the paper's Proposition 1
#
# Lowe et al. first show what goes wrong with no critic at all. A **sampled policy gradient** (REINFORCE)
# plays an episode, and moves the weights by the reward times $\nabla \log \pi(a)$. Their $N$ agents each
# toss a fair coin, and are paid when all the coins are *equal*. The chance that one episode's gradient
# points the right way is then in proportion to $0.5^N$.
#
# Our coin game pays only when all pick 1, which makes the same effect easy to count. Every other episode
# has a reward of 0, and so a gradient of 0. One episode gives a useful gradient with probability
# $0.5^N$, and a batch of $B$ episodes with probability $1 - (1 - 0.5^N)^B$.
#
# This is a result about sampled gradients, and not about DDPG. An independent DDPG agent has a critic
# that averages over many episodes, and it can win this game with a few agents: see challenge 2.

# %%
coordination.show()

# %%
for agents in (1, 3, 6):
    assert abs(coordination.right_way(agents) - 0.5**agents) < 0.03

# %% [markdown]
# ## The critic's target
#
# The target is lesson 4's. Primes mark the next observations $o'$, and $Q^-$ and $\mu^-$ are the
# target networks. It uses the agent's own reward $r_i$, so the agents may be rivals as well as friends:
#
# $$y_i = r_i + \gamma\, Q_i^-\big(o_1', \dots, o_N',\ \mu_1^-(o_1'), \dots, \mu_N^-(o_N')\big)$$
#
# As before, the second term is dropped if that agent's episode terminated.
#
# ### Exercise 2 · The critic's input (3 minutes)
#
# `observations` and `actions` are lists with a tensor for each agent, of shape `(B, size)` for a
# batch of B rows. Sizes differ: here the observations have 3 and 11 columns and the actions 3 and
# 5, so the result is `(B, 22)`. Any fixed order of columns will do. Leave the lists as they are,
# and detach nothing: the slope must get back to the actions.


# %% exercise="critic_input"
def critic_input(observations, actions):
    """Every agent's observation and action, side by side: one row for each row of the batch."""
    # HINT: Rows are different moments, and must stay apart. Along which axis do you join?
    # HINT: `torch.cat(tensors, dim=-1)` joins a list of tensors side by side, and
    #   `[*first, *second]` makes one list of two.
    # BEGIN SOLUTION
    return torch.cat([*observations, *actions], dim=-1)
    # END SOLUTION


# %%
critic_input = course.use("critic_input", critic_input)

# %% [markdown] tags=["slide"]
# ## One agent changes its action
#
# Take a stored moment, and ask: *had the others done just what they did, what should I have done?*
# Agent $i$ swaps its stored action for what its actor would do now, and climbs its own critic:
#
# $$L_i = -\operatorname{mean}\ Q_i\big(o_1, \dots, o_N,\ a_1, \dots, \mu_i(o_i), \dots, a_N\big)$$
#
# The mean is over the batch. Every other action $a_j$ comes from replay.

# %% [markdown]
# By hand: replay holds the actions (said A, went left). The speaker would now say B, and the
# listener would now go up. The speaker's loss asks its critic about **(B, left)**. The listener's
# asks its own critic about **(A, up)**. Nobody asks about (B, up).
#
# ### Exercise 3 · One agent's actor loss (5 minutes)
#
# `critic(observations, actions)` takes two lists and gives values of shape `(B,)`. `agent` is this
# agent's place in the lists, counted from 0, and `own_action` is what it would do now. Return
# $L_i$, one number. Do not change the list `actions`: the next agent needs it.


# %% exercise="team_actor_loss"
def team_actor_loss(critic, observations, actions, agent, own_action):
    """Minus the value of what `agent` would do now, while the others do what they did then."""
    # HINT: This is lesson 4's actor loss, after one entry of a list has been replaced.
    # HINT: `list(actions)` is a copy that you may change. Put `own_action` at the place `agent`.
    # BEGIN SOLUTION
    actions = list(actions)
    actions[agent] = own_action
    return -critic(observations, actions).mean()
    # END SOLUTION


# %%
team_actor_loss = course.use("team_actor_loss", team_actor_loss)

# %% [markdown] tags=["slide"]
# ## Build the agent
#
# MADDPG is lesson 4's DDPG, once for each agent, with three changes:
#
# | | DDPG | MADDPG |
# |:--|:--|:--|
# | The critic sees | one observation and one action | everyone's: `critic_input` |
# | A discrete action's gradient | – | `gumbel_softmax` |
# | The actor's loss | asks about its own action | keeps the others' stored actions: `team_actor_loss` |

# %% [markdown]
# Here is last lesson's class, to work from.

# %% recall="mlp descend Critic follow DDPG"

# %% [markdown]
# One more part is given. `CentralCritic` takes a list of observations and a list of actions.


# %%
class CentralCritic(nn.Module):
    def __init__(self, inputs, hidden):
        super().__init__()
        self.layers = mlp(inputs, hidden, 1)

    def forward(self, observations, actions):
        return self.layers(critic_input(observations, actions))[:, 0]


# %% [markdown]
# ### Exercise 4 · The whole agent (25 minutes)
#
# Everything is a dict by agent name, as in step 2: the spaces, the argument and result of `act`, and
# each field of `batch`, as in `batch.reward[name]`. Each agent has its own reward and its own
# `terminated`. `Actions` does all that concerns Gumbel noise. The check needs the keywords `lr`, `gamma`
# and `tau`, and the dicts `"q"` and `"td_error"` that `update` returns.


# %% exercise="maddpg_agent" textbook="MADDPG"
class MADDPG:
    def __init__(
        self,
        observation_space,
        action_space,
        lr=4e-3,
        gamma=0.85,
        hidden=32,
        tau=0.1,
        noise=0.1,
        logit_penalty=3e-3,
        weight_decay=1e-4,
        lr_floor=0.02,
        lr_updates=6_000,
    ):
        self.names = list(action_space)
        self.actions = {name: Actions(action_space[name], noise) for name in self.names}
        inputs = {name: observation_space[name].shape[0] for name in self.names}
        outputs = {name: self.actions[name].size for name in self.names}
        self.gamma, self.tau, self.logit_penalty = gamma, tau, logit_penalty
        # Make four dicts by name: self.actors, self.critics, self.target_actors, self.target_critics.
        # HINT: An actor is a plain `mlp`, since `Actions` applies any `tanh`. A `CentralCritic` has
        #   as many inputs as all the `inputs` and `outputs` together. `copy.deepcopy` copies a dict.
        # BEGIN SOLUTION
        everything = sum(inputs.values()) + sum(outputs.values())
        self.actors = {name: mlp(inputs[name], hidden, outputs[name]) for name in self.names}
        self.critics = {name: CentralCritic(everything, hidden) for name in self.names}
        self.target_actors = copy.deepcopy(self.actors)
        self.target_critics = copy.deepcopy(self.critics)
        # END SOLUTION
        self.actor_optimizers, self.critic_optimizers, self.schedules = {}, {}, []

        def adam(network, rate):
            optimizer = torch.optim.Adam(network.parameters(), rate, weight_decay=weight_decay)
            schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, lr_floor, lr_updates)
            self.schedules.append(schedule)
            return optimizer

        for name in self.names:
            self.actor_optimizers[name] = adam(self.actors[name], lr)
            self.critic_optimizers[name] = adam(self.critics[name], 2 * lr)

    def act(self, observation, explore):
        # HINT: In `act`, give each actor its own observation only, and pass its output to
        #   `self.actions[name].choose`. Return a dict.
        # BEGIN SOLUTION
        return {
            name: self.actions[name].choose(self.actors[name](observation[name]), explore)
            for name in self.names
        }
        # END SOLUTION

    def update(self, batch):
        observations = [batch.observation[name] for name in self.names]
        actions = [self.actions[name].vector(batch.action[name]) for name in self.names]
        next_observations = [batch.next_observation[name] for name in self.names]

        # 1. Make the list next_actions: what each target actor would do next, without exploring.
        # HINT: For step 1, each target actor's output goes through `choose`, and then `vector`.
        #   Use `torch.no_grad()`.
        # BEGIN SOLUTION
        next_actions = []
        with torch.no_grad():
            for name, seen in zip(self.names, next_observations):
                best = self.actions[name].choose(self.target_actors[name](seen), explore=False)
                next_actions.append(self.actions[name].vector(best))
        # END SOLUTION

        q, td_error = {}, {}
        for i, name in enumerate(self.names):
            actor, critic = self.actors[name], self.critics[name]

            # 2. This agent's critic: fill in q[name] and td_error[name], and descend its loss.
            # HINT: Step 2 is DDPG's, with lists for the critic and `[name]` after each field of
            #   `batch`. Our runs use the Huber loss, `nn.functional.huber_loss(q[name], y,
            #   reduction="none")`, times the weights. A squared loss passes the check too.
            # BEGIN SOLUTION
            with torch.no_grad():
                next_q = self.target_critics[name](next_observations, next_actions)
                y = critic_target(batch.reward[name], batch.terminated[name], self.gamma, next_q)
            q[name] = critic(observations, actions)
            td_error[name] = y - q[name]
            losses = nn.functional.huber_loss(q[name], y, reduction="none")
            descend(self.critic_optimizers[name], (batch.weight[name] * losses).mean())
            # END SOLUTION

            # 3. Its actor: descend its loss plus this penalty. Then move both of its targets.
            output = actor(observations[i])
            penalty = self.logit_penalty * output.square().mean()
            # HINT: In step 3, `own_action` is `self.actions[name].with_gradient(output)`, and the
            #   agent's place in the lists is `i`.
            # BEGIN SOLUTION
            own_action = self.actions[name].with_gradient(output)
            loss = team_actor_loss(critic, observations, actions, i, own_action)
            descend(self.actor_optimizers[name], loss + penalty)
            follow(self.target_actors[name], actor, self.tau)
            follow(self.target_critics[name], critic, self.tau)
            # END SOLUTION

        for schedule in self.schedules:
            schedule.step()
        return {"q": q, "td_error": td_error}


# %%
MADDPG = course.use("maddpg_agent", MADDPG)

# %% [markdown] tags=["slide"]
# ## Predict, then train: the speaker and the listener
#
# This is the paper's task. The reward depends on both agents, so each is part of the other's problem.
# MADDPG trains for 30,000 steps. We will compare it with a recording of independent learners, on 32
# seeds with the same settings.
#
# **Which will score higher? And will every seed find three words?**

# %%
guess = course.predict("Which team will score higher?", first="MADDPG", second="Independent")

# %% [markdown]
# Your MADDPG learns the task, in a few minutes. It pauses ten times to ask each speaker what it would say.
# For speed, each team plays four games at once.

# %% tags=["main-training"] tiny={"pauses": 2}
maddpg = course.train(MADDPG, TASK, label="MADDPG", envs=4, measure=language.tables, pauses=10)

# %% [markdown]
# Here is its greedy return, beside the recorded independent learners. A script with three words
# scores above −10.

# %%
alone = course.recorded("05/independent")
plot_curves([maddpg, alone], "greedy")

# %% tags=["test"]
# Claim: the median seed of the learner's MADDPG scores at least −10 per agent.
by_agent = [returns.mean(axis=1) for returns in maddpg.evaluate(episodes=500).values()]
assert np.median(by_agent, axis=1).min() >= -10, by_agent

# %%
maddpg_scores = course.scores(maddpg, episodes=200)
print("MADDPG, by seed:", maddpg_scores.round(1))
guess.reveal(maddpg, alone, score=(lambda run: maddpg_scores, course.scores))

# %% tags=["test"]
# Claim: on speaker-listener, central critics beat independent ones, live and in the recordings.
assert np.median(by_agent) > np.median(course.scores(alone)) + 2
assert course.compare(course.recorded("05/tricks"), alone).verdict == "first"

# %% [markdown] tags=["slide"]
# ## Watch a language form
#
# Each table is one seed's speaker, with a row for each goal and a column for each word. The darker
# a square, the likelier that word while exploring. The dot is what a greedy speaker says. A full language
# has one dot in each column: two dots in a column are two goals that the listener cannot tell apart.

# %%
language.show({"MADDPG": maddpg.snapshots})

# %% [markdown]
# Do the seeds agree on the word for red? Nothing in the reward says that they should: a language
# is a convention, and each pair settles on its own.
#
# A median can hide a pair that learned only part of a language. So here is every seed, by the number of
# words that it ended with, beside the scripted pairs from the start of the lesson.

# %%
final = maddpg.snapshots[maddpg.steps]
language.by_seed({"MADDPG": (maddpg_scores, final)})

# %% tags=["test-all"]
# Claim: seeds settle on different conventions, and none beats a script with as many words.
assert len({table.chances[0].argmax() for table in final.values()}) > 1
assert all(
    score < scripts[table.words] + 2.5 for score, table in zip(maddpg_scores, final.values())
)

# %% [markdown]
# A seed may end with only part of a language, and that is not a bug. It stands on a lower hill, like
# the actor in lesson 4. If the listener has no useful response to the spare word, the speaker gains
# nothing by trying it, and so the listener seldom hears it. Drag the tables' slider back to see the
# pairs when they had one word or two.
#
# Here are the best pair and the worst, from the same start. Change `episode` for another start.

# %%
best, worst = int(np.nanargmax(maddpg_scores)), int(np.nanargmin(maddpg_scores))
display(rlkit.watch(maddpg, best, episode=1), rlkit.watch(maddpg, worst, episode=1))

# %% [markdown]
# ## Read the diagnostics
#
# This is the loss of the *speaker's* critic in two recordings, on a scale of powers of ten. The
# independent one sees a colour and a word, and has to predict a reward that depends on where the
# listener is. It cannot see the listener, so no amount of training removes that error.

# %%
together = course.recorded("05/tricks")
figure = plot_curves([together, alone], "loss/speaker_0")
figure.axes[0].set(yscale="log", ylim=(None, None))
figure

# %% tags=["test"]
# Claim: the speaker's central critic has a far lower loss than its independent one.
late = [np.median([c.series("loss/speaker_0").values[-8:] for c in r]) for r in (alone, together)]
assert late[0] > 3 * late[1], late

# %% [markdown] tags=["slide"]
# ## One effect alone: the card game
#
# On speaker-listener, a central critic gains in two ways: it sees the other agent's action, and the
# other agent's observation. A card game, `rlkit/Cards-v0`, has only the second. Its players do not
# affect each other at all.
#
# Each of two players gets a card, and sees only its own. A card has one of three suits, and a value
# between −1 and 1. A player's action is to call a suit, and **calling your own suit pays 1**. The
# players also settle a bet that no action can change: the higher card takes ten times the difference
# in value from the other player.

# %% [markdown]
# The bet is large, and hides the reward for a right call. A critic that sees one card can predict
# that card's part of the bet, and subtract it. A critic that sees both can subtract the whole bet.
#
# Try each of the three calls 20 times, subtract what the critic can predict, and choose the call with
# the highest mean. How often is that the right one?

# %%
own, other = np.random.default_rng(0).uniform(-1, 1, (2, 10_000, 3, 20))  # (trials, calls, games)
rewards = np.array([[1], [0], [0]]) + 10 * (own - other)  # call 0 is the right one
found = {}
for seen, explained in {"its own card": 10 * own, "both cards": 10 * (own - other)}.items():
    found[seen] = np.mean((rewards - explained).mean(axis=2).argmax(axis=1) == 0)
    print(f"Knowing {seen}, it finds the right call in {found[seen]:.0%} of trials.")

# %% tags=["test"]
# Claim: the other player's card hides the right call, until it is known.
assert found["its own card"] < 0.65 and found["both cards"] == 1

# %% [markdown]
# In a team of one, a central critic sees only that agent, and MADDPG is DDPG again. So the same class
# also gives us independent learners, which differ in nothing but what their critics see.


# %%
class Independent:
    def __init__(self, observation_space, action_space):
        self.learners = {
            name: MADDPG({name: observation_space[name]}, {name: action_space[name]})
            for name in action_space
        }

    def act(self, observation, explore):
        return {
            name: learner.act({name: observation[name]}, explore)[name]
            for name, learner in self.learners.items()
        }

    def update(self, batch):
        for name, learner in self.learners.items():
            learner.update(batch._make({name: field[name]} for field in batch))


# %% [markdown] tags=["slide"]
# ### Predict, then train: the card game
#
# Both kinds of team play 1,000 games, on eight seeds. The actors are the same, and each sees only its
# own card. The bet cancels in a team's mean return, so a score is the share of right calls: a third
# by chance, and 1 at best. **Which will score higher?**

# %%
cards_guess = course.predict("Which will score higher at cards?", "MADDPG", "Independent")

# %%
games = {"steps": 1_000, "buffer_size": 1_000, "learn_every": 2, "eval_every": 200}
both = {"MADDPG": {}, "Independent": {"agent": Independent}}
cards_maddpg, cards_alone = course.train_together(MADDPG, "rlkit/Cards-v0", both, **games)

# %%
cards_guess.reveal(cards_maddpg, cards_alone)

# %% tags=["test-all"]
# Claim: at cards, central critics find the right calls, and independent critics stay near chance.
assert cards_guess.verdict == "first" and np.median(course.scores(cards_alone)) < 0.6
pool = course.recorded("05/cards")[0].settings
assert all(pool[name] == value for name, value in games.items())

# %% [markdown]
# The other player's card says nothing about which call is right, and the actor never sees it. It
# helps only by explaining the reward. We built this game to show that one effect: without the bet,
# independent learners need no help (challenge 3).
#
# Would other seeds have given the same verdict? We recorded 64 more of each. The recorded independent
# learners are the built-in `rlkit.MADDPG`, with `critic="independent"` and your class's settings.

# %%
course.recorded.headline("05")

# %% [markdown]
# ## Tune it
#
# These are recorded runs of the built-in MADDPG, with eight seeds each. They stop after the first
# 20,000 steps. Guess before you move a slider, and compare the result with the scripted pairs.
#
# 1. With no `logit_penalty`, nothing stops a speaker from becoming sure early. Does that help?
# 2. A word changes the listener's move a step later, and the reward later still. What does a
#    `gamma` of 0.5 leave of that?

# %%
course.what_if("05")

# %% [markdown]
# <details><summary>Answers</summary>
#
# 1. No. The median pair scores lower. Eight seeds are too few to be sure of that, so the next section
#    removes this penalty, together with the weight decay, on 32.
# 2. Enough to learn something: the listener's next few steps still count. The median pair scores lower.
#
# </details>
#
# The panel trains the class above with any settings. It waits for you to press **Start**.

# %% tags=["test"]
# Claim: the median pair scores lower with no logit penalty, and with a discount of 0.5.
changes = {}, {"logit_penalty": 0.0}, {"gamma": 0.5}
usual, *changed = (np.median(course.scores(course.recorded("05", **each))) for each in changes)
assert usual > max(changed) and changed[1] > scripts[1]

# %%
sliders = ["logit_penalty", "gamma", "lr", "tau", "steps", "seeds"]
rlkit.panel(MADDPG, TASK, beside=maddpg, sliders=sliders)

# %% [markdown] tags=["optional"] explains="rlkit/SpeakerListener-v0"
# ## From textbook to tuned
#
# The paper plots this task over 25,000 episodes. We have `steps=30_000`, which is 1,200 episodes, so we
# make more updates, on smaller batches: `learn_every=5` and `batch_size=128` after `warmup=200` steps, where the paper
# takes a batch of 1,024 every 100 steps. Our two layers have `hidden` 32 units each, and not 64. Every
# run here keeps those settings. The other changes form four groups of tricks.
#
# | Trick | Settings | In the paper | Why ours differs |
# |:--|:--|:--|:--|
# | Scaled inputs | `observation_centre`, `observation_scale` | raw observations | The goals reach the speaker as (0.65, 0.15, 0.15) and the like, which an untrained network can hardly tell apart. We subtract what they share, and enlarge the rest. This adds no information. |
# | Penalties | `logit_penalty=3e-3`, `weight_decay=1e-4` | none, but the authors' code penalises logits by 0.001 | They keep an actor from becoming sure too early. |
# | Short horizon | `gamma=0.85` | 0.95 | The listener needs only a few steps to arrive, and shorter sums are easier to predict. |
# | Short-run settings | `lr=4e-3` (the preset's `actor_lr`), and twice that (`critic_lr`) | 0.01 for both | An actor should not change faster than its critic can follow. |
# | | `lr_floor=0.02`, after `lr_updates=6_000` (the preset's `lr_steps`) | a constant rate | A falling rate lets the language settle. |
# | | `tau=0.1` | 0.01 | There are few updates. |
# | | the Huber `loss` | squared | A few distant starts give very large errors. |
# | | `buffer_size=12_000` | a million | Old steps were played with another language. |
#
# The keyword `noise` matters only for real-valued actions, and this task has none. Our target actors
# take their best discrete action, without Gumbel noise, so that targets are less noisy. The card game
# needs only 1,000 steps, with an update after every second one.
#
# Which tricks matter? We recorded the built-in MADDPG on 32 seeds with no tricks, with each alone, with
# all but one, and with all. A black interval does not include zero.

# %%
course.recorded.tricks("05/tricks")

# %% [markdown]
# Each trick matters once the others are there: removing any one lowers the score, and on these seeds the
# penalties matter most. With all four, 26 of 32 seeds score −10 or more. With none, or with any one
# alone, at most one seed does. The intervals on the left are wide, because with no tricks two listeners
# move far away from their goals, and score below −150.
#
# The run with no tricks is not the authors' program. Their code (`openai/maddpg`) also clips each
# gradient's norm at 0.5, penalises the logits, and shows the critic the soft Gumbel sample. It makes one
# update where we make 20, on a larger batch, and trains far longer. So these runs show what our tricks
# do for our agent. They do not test the paper's result.

# %% tags=["test"]
# Claim: removing any trick lowers the score, the penalties most, and no trick is enough alone.
from rlkit.course.recorded.evidence import trick_effects
from rlkit.course.recorded.plan import find_plan

removed = {trick: pair[1] for trick, pair in trick_effects("05/tricks").items()}
assert all(result.verdict == "second" for result in removed.values())
assert min(removed, key=lambda trick: removed[trick].difference) == "Penalties"
keeping = find_plan("05/tricks").keeping
bare, *one_trick = (
    course.scores(course.recorded("05/tricks", **change))
    for change in (keeping(), *map(keeping, removed))
)
assert (course.scores(together) >= -10).sum() == 26 and (bare < -150).sum() == 2
assert max((scores >= -10).sum() for scores in (bare, *one_trick)) == 1

# %% [markdown]
# ## What the evidence shows
#
# On the paper's task, central critics beat independent ones. The median pair scores better than a script
# with two words, so it has invented a language and uses it. The card game shows one reason: a critic
# that sees more has less noise in its targets, so the same actors learn more from the same games.
#
# It does not show that MADDPG always finds a full language: look at the seeds, and not only at the
# median. Nor does it show that independent learners always lose. They win the coin game with four
# agents, and our settings were tuned for MADDPG. A central critic also needs everyone's observations
# and actions during training, and its input grows with the team.

# %% [markdown] tags=["slide"]
# ## Summary
#
# - To an independent learner, other learners are noise, and the task is **non-stationary**.
# - A **central critic** sees every observation and action, and is used only in training.
# - Each actor sees only its own observation, and climbs its own critic with the others held fixed.
# - **Gumbel-softmax** gives a discrete action a gradient.
# - A team can settle on a poor convention, which no member can improve alone.

# %% [markdown]
# ## Questions
#
# Answer each one before you unfold it.
#
# **1.** The listener's critic sees the goal. After training, does the listener need to be shown the
# goal?
#
# <details><summary>Answer</summary>
#
# No. It is tempting to say yes, as training used it. But only the critic saw it, and the critic is
# not used to act. The actor has always had only its own observation.
#
# </details>
#
# **2.** Why not give the critic the one-hot `argmax` of the logits, without Gumbel-softmax?
#
# <details><summary>Answer</summary>
#
# The actor would get no gradient. It is tempting, because the critic would see a real word. But a
# small change to the logits does not change their `argmax`, so there is no slope to follow.
#
# </details>
#
# **3.** You lower the temperature of the straight-through Gumbel-softmax. Does the speaker explore
# less?
#
# <details><summary>Answer</summary>
#
# Not directly. It is tempting to say yes, as a low temperature makes a softmax sharper. But the word
# is the largest of the noisy logits, and dividing them by T does not change which that is. Only the
# gradient changes.
#
# </details>
#
# **4.** Two pairs have each learned a full language. You swap their speakers. Do they still score
# well?
#
# <details><summary>Answer</summary>
#
# Usually not. It is tempting to say yes, as all four agents are good. But three words can be given to
# three goals in six ways, and each pair chose its own.
#
# </details>

# %% [markdown]
# ## Challenges
#
# **1. A blank page.** Without looking back, write MADDPG for discrete actions as a class `MyMADDPG`.
# Leave out the tricks. You may use `mlp`, `descend`, `follow`, and PyTorch's own
# `nn.functional.gumbel_softmax(logits, hard=True)`. Test it with `rlkit.check("maddpg_agent", MyMADDPG)`.


# %% tags=["solution"]
class MyMADDPG:
    def __init__(self, observation_space, action_space, lr=5e-3, gamma=0.9, tau=0.1):
        self.sizes = {name: int(space.n) for name, space in action_space.items()}
        everything = sum(observation_space[name].shape[0] + n for name, n in self.sizes.items())
        self.online = {  # an actor and a critic for each agent
            name: nn.ModuleList(
                [mlp(observation_space[name].shape[0], 32, n), mlp(everything, 32, 1)]
            )
            for name, n in self.sizes.items()
        }
        self.target = copy.deepcopy(self.online)
        self.optimizers = {
            name: [torch.optim.Adam(network.parameters(), lr) for network in both]
            for name, both in self.online.items()
        }
        self.gamma, self.tau = gamma, tau

    def act(self, observation, explore):
        draw = nn.functional.gumbel_softmax if explore else lambda logits: logits
        return {n: draw(both[0](observation[n])).argmax(dim=1) for n, both in self.online.items()}

    def one_hot(self, actions):
        return {
            n: nn.functional.one_hot(actions[n], size).float() for n, size in self.sizes.items()
        }

    def value(self, critic, observations, actions):
        parts = [each[name] for each in (observations, actions) for name in self.sizes]
        return critic(torch.cat(parts, dim=1))[:, 0]

    def update(self, batch):
        now, then, actions = batch.observation, batch.next_observation, self.one_hot(batch.action)
        best = self.one_hot({n: both[0](then[n]).argmax(dim=1) for n, both in self.target.items()})
        q, td_error = {}, {}
        for name, (actor, critic) in self.online.items():
            next_q = self.value(self.target[name][1], then, best).detach()
            y = batch.reward[name] + self.gamma * ~batch.terminated[name] * next_q
            q[name] = self.value(critic, now, actions)
            td_error[name] = y - q[name]
            descend(self.optimizers[name][1], (td_error[name] ** 2).mean())
            own = {name: nn.functional.gumbel_softmax(actor(now[name]), hard=True)}
            descend(self.optimizers[name][0], -self.value(critic, now, actions | own).mean())
            follow(self.target[name], self.online[name], self.tau)
        return {"q": q, "td_error": td_error}


rlkit.check("maddpg_agent", MyMADDPG)

# %% tags=["test"]
# Claim: the blank-page solution passes the check.
assert rlkit.check("maddpg_agent", MyMADDPG).passed

# %% [markdown]
# **2. The coin game.** Four agents pick 0 or 1, and all earn 1 only if all pick 1. Do independent
# learners fail? Make the game by changing `possible_agents`, `moves` and `pay` in a subclass of
# `rlkit.envs.games.OneStepGame`.

# %% tags=["solution"]
from gymnasium.spaces import Discrete

from rlkit.envs.games import OneStepGame


class Coins(OneStepGame):
    possible_agents, moves = ("a", "b", "c", "d"), Discrete(2)

    def pay(self, actions):
        return dict.fromkeys(actions, float(all(actions.values())))


coins_maddpg, coins_alone = course.train_together(MADDPG, Coins, both, **games)

# %% [markdown] tags=["solution"]
# No: both kinds of team win. Picking 1 is never worse than picking 0, and one game in 16 pays, so an
# independent critic soon sees the difference. Each further agent halves that share.

# %% tags=["test-all"]
# Claim: with four agents, independent learners win the coin game too.
assert min(np.median(course.scores(run)) for run in (coins_maddpg, coins_alone)) == 1

# %% [markdown]
# **3. No bet.** Set `stake = 0` in a subclass of `rlkit.envs.games.Cards`. Predict the independent
# learners' score, and then train them.

# %% tags=["solution"]
from rlkit.envs.games import Cards


class NoBet(Cards):
    stake = 0.0


no_bet = course.train(Independent, NoBet, label="Independent, no bet", **games)
course.scores(no_bet)

# %% tags=["test-all"]
# Claim: without the bet, independent learners find the right calls.
assert np.median(course.scores(no_bet)) > 0.9

# %% [markdown]
# **4. Strangers.** Pair one seed's speaker with another seed's listener: `maddpg.policy(seed)` maps a
# dict of observations to a dict of actions. Predict the result from their tables. Then watch it with
# `rlkit.watch(your_function, env=TASK)`.

# %% tags=["solution"]
first_pair, second_pair = maddpg.policy(0), maddpg.policy(1)


def strangers(seen):
    return first_pair(seen) | {"listener_0": second_pair(seen)["listener_0"]}


rlkit.watch(strangers, env=TASK)

# %% [markdown] tags=["solution"]
# The listener goes to the landmark that the word means in its *own* language. That is right only for
# the goals whose dots are in the same column of both tables.

# %% [markdown]
# **Read more.** Lowe et al., *Multi-agent actor-critic for mixed cooperative-competitive
# environments* (NeurIPS 2017, arXiv:1706.02275). Jang, Gu and Poole, *Categorical reparameterization
# with Gumbel-softmax* (ICLR 2017).
#
# Next: [6 · Debugging](06_debugging.ipynb). Lesson 8 returns to teams.

# %%
course.progress()
