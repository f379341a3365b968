# %% [markdown] tags=["slide"]
# # 0 · Start here
#
# **How can a program learn what to do, when nobody tells it the right answer?**
#
# In about 55 minutes you will play a small game, write three short functions, and watch them learn
# that game from its rewards alone. You need some Python, and no reinforcement learning (RL).

# %% [markdown]
# Run a cell with **Shift + Enter**, and work from top to bottom. The first takes a few seconds.

# %%
import numpy as np
import torch

from rlkit import course
from rlkit.course.experiments import grid
from rlkit.curves import style

# %% [markdown] tags=["slide"]
# ## Play an episode
#
# You are the blue ring. Run the next cell, and use the arrow buttons to walk to the coin, the
# treasure or the pit. Then start a new episode, and walk in circles for 20 steps.

# %%
grid.Game()

# %% [markdown] tags=["slide"]
# You were the **agent**, and the grid was the **environment**. At each step you saw a **state**
# $s$ (your square's number), chose an **action** $a$, and got back a **reward** $r$ and the next
# state $s'$. A rule for choosing actions is a **policy**.
#
# ![The agent sends an action to the environment, which answers with a reward and the next state](assets/diagrams/start_agent_loop.png)

# %% [markdown]
# One game, from its start to its end, is an **episode**. It can stop in two ways. It is **terminated** when the
# game itself is over, as in the pit: nothing more can ever be earned. It is **truncated** when we
# only stop watching, here after 20 steps. The difference will matter in every lesson.
#
# ## Without the map
#
# You could see the treasure. An agent sees only a number, such as 6, and does not know what its
# four actions do. Here is one that moves at random, for 1,000 episodes. Every environment in the
# course has the same two methods, `reset` and `step`.

# %%
env, rng = grid.Grid(), np.random.default_rng(0)
last_rewards = []
for _ in range(1000):
    state, _ = env.reset()
    terminated = truncated = False
    while not (terminated or truncated):
        state, reward, terminated, truncated, _ = env.step(rng.integers(4))
    last_rewards.append(reward)

for place, reward in {"coin": 1, "pit": -5, "nowhere": 0, "treasure": 10}.items():
    print(f"{place:>8}: {last_rewards.count(reward) / 1000:4.0%} of episodes")

# %% [markdown]
# The agent finds the treasure in fewer than one episode in ten, and the reward comes only with the
# last step. So it has two problems. It must give credit to the *earlier* steps that made a reward
# possible: this is **credit assignment**. And it must keep trying new actions, although the coin is
# easy and the pit is costly: this is **exploration**.

# %% [markdown] tags=["slide"]
# ## What is an episode worth?
#
# The shortest walk to the treasure earns the rewards 0, 0, 0, 10. To prefer sooner to later, shrink
# a reward by a factor $\gamma$ ("gamma", the **discount**) for each step that you wait for it.
# With $\gamma = 0.9$, that walk is worth
#
# $$0 + 0.9 \times 0 + 0.9^2 \times 0 + 0.9^3 \times 10 = 7.29.$$
#
# The walk to the coin earns 0, 1 and is worth 0.9. This sum is the **discounted return** $G$. With $r_t$ for
# the reward at step $t$, counted from 0:
#
# $$G = r_0 + \gamma\, r_1 + \gamma^2 r_2 + \dots$$

# %% [markdown]
# ### Exercise 1 · The discounted return (3 minutes)
#
# `rewards` is a list of numbers, the earliest first. Return $G$, and leave the list as it is.
# Write your code in place of `raise NotImplementedError`, run the cell, and then run the check
# below it. Try a wrong answer too: the check will tell you what it thinks you did.


# %% exercise="discounted_return"
def discounted_return(rewards, gamma):
    """The rewards added up, each step's worth `gamma` times as much as the step before."""
    # HINT: Which power of $\gamma$ goes with the first reward? Which with the third?
    # HINT: `enumerate(rewards)` gives each reward with its step $t$, starting from 0. In Python,
    #   $\gamma^t$ is `gamma**t`.
    # BEGIN SOLUTION
    return sum(gamma**t * reward for t, reward in enumerate(rewards))
    # END SOLUTION


# %%
discounted_return = course.use("discounted_return", discounted_return)

# %% [markdown] tags=["slide"]
# ## What is an action worth?
#
# Keep a table with a number $Q(s, a)$ for each state and action: an estimate of the discounted return
# if you take action $a$ in state $s$, and play as well as possible afterwards. This is the action's
# **value**. After a step, you can make a better estimate, the **target** $y$: the reward that you just
# got, plus the discounted value of the best action $a'$ in the next state.
#
# $$y = \begin{cases} r & \text{if the episode terminated} \\ r + \gamma \max_{a'} Q(s', a') & \text{otherwise} \end{cases}$$
#
# **Q-learning** moves the table a fraction of the way there. That fraction, $\eta$, is the
# **learning rate**:
#
# $$Q(s, a) \leftarrow Q(s, a) + \eta \, \big(y - Q(s, a)\big)$$

# %% [markdown]
# By hand, with a table of zeros, $\gamma = 0.9$ and $\eta = 0.5$:
#
# | Step | Reward | Target $y$ | New value |
# |:--|:--|:--|:--|
# | From state 3, right, onto the treasure | 10 | 10, as the episode terminated | Q(3, →) = 0 + 0.5 × (10 − 0) = **5** |
# | In a later episode, from state 2, right, to state 3 | 0 | 0 + 0.9 × 5 = 4.5 | Q(2, →) = 0 + 0.5 × (4.5 − 0) = **2.25** |
#
# State 2 has become valuable without ever paying a reward. The treasure's value spreads backwards,
# one square at a time. That solves the first problem, credit assignment.
#
# A table is correct when each entry equals its own average target. That condition is **Bellman's
# equation**, and every agent in this course tries to satisfy it.

# %% [markdown]
# ### Exercise 2 · The Q-learning update (6 minutes)
#
# `q` is the table, a NumPy array with a row for each state and a column for each action. `lr` is
# $\eta$. **Return** the new value of $Q(s, a)$, as one number, and leave the table unchanged.


# %% exercise="q_learning_update"
def q_learning_update(q, state, action, reward, next_state, terminated, gamma, lr):
    """The value of `action` in `state`, moved a fraction `lr` of the way to its target."""
    # HINT: First work out the target $y$. It has two cases.
    # HINT: `q[next_state]` is the next state's row, and `.max()` gives its largest value. The old
    #   value is `q[state, action]`.
    # BEGIN SOLUTION
    target = reward if terminated else reward + gamma * q[next_state].max()
    return q[state, action] + lr * (target - q[state, action])
    # END SOLUTION


# %%
q_learning_update = course.use("q_learning_update", q_learning_update)

# %% [markdown] tags=["maths"]
# ### The mathematics: why Q-learning finds the best values
#
# **The problem.** A **Markov decision process** (MDP) has states, actions, a discount $\gamma$, and
# probabilities $p(s', r \mid s, a)$ for the next state and the reward. The **Markov property** is that
# these probabilities depend only on the present state and action, and not on how the agent got there.
#
# **Bellman's equation.** A discounted return is the first reward plus $\gamma$ times the discounted
# return from the next step: $G_t = r_t + \gamma\, G_{t+1}$. Take the expectation, and let the agent
# choose the best next action. The optimal values $Q^*$ must then satisfy
#
# $$Q^*(s, a) = \sum_{s', r} p(s', r \mid s, a) \left( r + \gamma \max_{a'} Q^*(s', a') \right),$$
#
# where a terminal state is worth 0. Write $TQ$ for the right side, computed from any table $Q$. $T$
# is the **Bellman optimality operator**, and the equation says $Q^* = TQ^*$.
#
# **Contraction.** Let $\lVert Q_1 - Q_2 \rVert$ be the largest difference between the entries of two
# tables. In $TQ_1 - TQ_2$ the rewards cancel. Two maxima differ by no more than their entries do, and
# an average is no larger than its largest term. Only the factor $\gamma$ is left:
#
# $$\lVert TQ_1 - TQ_2 \rVert \le \gamma\, \lVert Q_1 - Q_2 \rVert.$$
#
# So for $\gamma < 1$ the equation has exactly one solution (Banach's fixed-point theorem), and each
# use of $T$ multiplies the distance to it by $\gamma$ or less. Applying $T$ again and again is **value
# iteration**. Try it on a *slippery* grid, where one move in five goes in a random direction.

# %%
lands, pays = np.zeros((15, 4), int), np.zeros((15, 4))  # where each move ends, and its reward
ends = np.array([square in grid.ENDINGS for square in grid.SQUARES])
for square, move in np.ndindex(15, 4):
    model = grid.Grid()
    model.state = square
    lands[square, move], pays[square, move], *_ = model.step(move)


def bellman(q):
    without_slip = pays + 0.9 * np.where(ends, 0, q.max(axis=1))[lands]
    return 0.8 * without_slip + 0.2 * without_slip.mean(axis=1, keepdims=True)


iterates = [np.zeros((15, 4))]
for _ in range(200):
    iterates.append(bellman(iterates[-1]))
optimal = iterates[-1]
distances = np.array([abs(table - optimal).max() for table in iterates[:20]])
print(
    "Distance to the solution, at every third step:",
    *[f"{distance:.3f}" for distance in distances[::3]],
)
assert np.all(distances[1:] <= 0.9 * distances[:-1] + 1e-9)

# %% [markdown]
# Value iteration needs the probabilities $p$. Q-learning does not: its target $y$ is one random
# sample whose expectation is $TQ(s, a)$, and the learning rate averages those samples. It converges to
# $Q^*$ if every action is tried in every state without end, and the learning rates fall so that
# $\sum \eta = \infty$ and $\sum \eta^2 < \infty$ (Watkins and Dayan, 1992). Here is your update, on
# samples from the slippery grid.

# %%
dice, learned = np.random.default_rng(0), np.zeros((15, 4))
for sweep in range(1500):
    moves = np.where(dice.random((15, 4)) < 0.2, dice.integers(4, size=(15, 4)), np.arange(4))
    for (s, a), move in np.ndenumerate(moves):
        sample = s, a, pays[s, move], lands[s, move], ends[lands[s, move]]
        learned[s, a] = q_learning_update(learned, *sample, 0.9, 2 / (2 + sweep))

print("Values at the start, by value iteration:", optimal[6].round(2))
print("Values at the start, by Q-learning:     ", learned[6].round(2))
assert abs(learned - optimal)[~ends].max() < 0.5

# %% [markdown] tags=["slide"]
# ## Keep looking
#
# A **greedy** agent always takes the action with the highest $Q$. Once it has found the coin, it
# has no reason to try anything else. An **ε-greedy** agent, with probability $\varepsilon$
# ("epsilon"), picks from *all* the actions at random, and is otherwise greedy.
#
# With four actions and $\varepsilon = 0.2$, each gets $0.2 / 4 = 5\%$ of the steps by chance, and
# the best gets the other 80% as well.

# %% [markdown]
# ### Exercise 3 · ε-greedy (5 minutes)
#
# `q` is a PyTorch tensor with one value for each action, such as `tensor([0.1, 2.0, -1.0])`. Return
# the number of the chosen action. Take all your randomness from `rng`, a NumPy generator:
# `rng.random()` is a number between 0 and 1, and `rng.integers(n)` is one of 0, 1, …, n − 1.


# %% exercise="epsilon_greedy"
def epsilon_greedy(q, epsilon, rng):
    """With probability `epsilon` any action at all; otherwise the best."""
    # HINT: There are two decisions, and each needs its own draw: whether to explore, and if so,
    #   which action to try.
    # HINT: `rng.random() < epsilon` is true with probability `epsilon`. `q.argmax()` is the
    #   position of the largest value, and `int(...)` makes a plain number of it.
    # BEGIN SOLUTION
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    return int(q.argmax())
    # END SOLUTION


# %%
epsilon_greedy = course.use("epsilon_greedy", epsilon_greedy)

# %% [markdown] tags=["slide"]
# ## The whole algorithm
#
# `epsilon_greedy` chooses each action, `q_learning_update` learns from each step, and
# `discounted_return` scores each episode.
#
# ![The Q table feeds epsilon_greedy, whose action goes to the environment; q_learning_update uses the result to change the table](assets/diagrams/start_q_learning.png)

# %% [markdown]
# This is all of it. The **seed** fixes every random draw, so the same seed gives the same run.


# %%
def q_learning(seed, epsilon=0.5, gamma=0.9, episodes=100, lr=0.5):
    env, rng = grid.Grid(), np.random.default_rng(seed)
    q = rng.normal(0, 0.01, size=(15, 4))  # nearly zero: the agent knows nothing
    returns = []
    for _ in range(episodes):
        state, _ = env.reset()
        rewards, terminated, truncated = [], False, False
        while not (terminated or truncated):
            action = int(epsilon_greedy(torch.tensor(q[state]), epsilon, rng))
            next_state, reward, terminated, truncated, _ = env.step(action)
            step = state, action, reward, next_state, terminated
            q[state, action] = q_learning_update(q, *step, gamma, lr)
            rewards.append(reward)
            state = next_state
        returns.append(float(discounted_return(rewards, gamma)))
    return q, returns


# %% [markdown] tags=["slide"]
# ## Predict, then train
#
# Eight agents will run this same code, with the same settings, for 100 episodes. Only their seeds
# differ. Afterwards each walks greedily, with no exploring. **How many will reach the treasure:
# all, some or none?**

# %%
prediction = ""  # before you go on, write "all", "some" or "none" here

# %% tags=["main-training"]
tables, returns = zip(*[q_learning(seed) for seed in range(8)])
endings = [grid.ending(q) for q in tables]
for seed, ending in enumerate(endings):
    print(f"seed {seed} walks to: {ending}")

found = endings.count("treasure")
outcome = {0: "none", 8: "all"}.get(found, "some")
print(f"\nThe result is {outcome!r}: {found} of 8.")
print(f"You predicted {prediction!r}." if prediction else "You wrote no prediction.")

# %% tags=["test"]
# Claim: with the same code and settings, some seeds find the treasure and some take the coin.
assert {"coin", "treasure"} <= set(endings)

# %% [markdown]
# Here are the tables of the best seed and the worst. Each square shows its best action and that
# action's value, and the orange line is the greedy walk.

# %%
scores = [float(discounted_return(grid.greedy_walk(q)[1], 0.9)) for q in tables]
best, worst = np.argmax(scores), np.argmin(scores)
grid.figure({f"Seed {seed}: return {scores[seed]:.2f}": tables[seed] for seed in (best, worst)})

# %% [markdown]
# Follow the numbers back from the treasure: they approach 10, 9, 8.1 and 7.29, the discounted returns
# that you can work out by hand. A seed that chooses the coin has no bug. It reached the treasure too
# seldom for its value to spread back to the start.
#
# Most plots in the course look like the next one: a thin line for each seed, under a bold summary.


# %%
def plot_returns(returns, title):
    figure, axes = style.new_figure(size=(8, 3.4))
    blocks = np.reshape(returns, (len(returns), 10, -1)).mean(axis=2).T  # ten averages per seed
    episode = np.linspace(0.1, 1, 10) * len(returns[0])
    axes.plot(episode, blocks, color=style.BLUE, linewidth=style.THIN, alpha=0.5)
    axes.plot(episode, blocks.mean(axis=1), color=style.BLUE, linewidth=style.BOLD)
    axes.set(xlabel="Episodes", ylabel="Discounted return, exploring", title=title)
    return figure


plot_returns(returns, "Eight seeds, and their mean")

# %% [markdown]
# These returns stay below 7.29 even for seeds that know the way, because half of their actions are
# still random. What an agent *earns while exploring* and what it *has learned* are two
# measurements, and the course always says which one a plot shows.
#
# ## Tune it
#
# Each move of a slider trains eight new agents. Try to answer these:
#
# 1. How many seeds find the treasure with ε = 0? With ε = 1?
# 2. With ε = 1 the agent never uses its table to act. Does it still learn the way? What does it earn?
# 3. Keep ε = 1, and lower γ to 0.2. Why do the agents now choose the coin?


# %%
def experiment(epsilon, gamma, episodes):
    tables, returns = zip(*[q_learning(seed, epsilon, gamma, episodes) for seed in range(8)])
    endings = [grid.ending(q) for q in tables]
    counts = [f"{place} {endings.count(place)}" for place in ("treasure", "coin", "nowhere", "pit")]
    return plot_returns(returns, "Greedy walks end at: " + ", ".join(counts))


course.sliders(
    experiment,
    epsilon=course.Slider("Exploration ε", [0, 0.1, 0.3, 0.5, 0.7, 1], 0.5, "Random actions."),
    gamma=course.Slider("Discount γ", [0.2, 0.5, 0.9, 0.99], 0.9, "Lower is less patient."),
    episodes=course.Slider("Episodes", [20, 50, 100, 200], 100, "How long each agent trains."),
)

# %% [markdown]
# <details><summary>Answers</summary>
#
# 1. Over many seeds, about one in ten with ε = 0, and nearly all with ε = 1.
# 2. It does. The target uses the *best* next action, whichever action the agent really takes next,
#    so Q-learning can learn a good policy from bad behaviour. This is called **off-policy**
#    learning. The price is that its average return is negative while it learns.
# 3. The treasure is worth $0.2^3 \times 10 = 0.08$, and the coin $0.2 \times 1 = 0.2$. The agents
#    are right: by changing γ you changed the task.
#
# </details>
#
# ## What the evidence shows
#
# With our settings, about one seed in three learns the way to the treasure, so two runs of the same
# code disagree nearly half of the time. Someone who ran one seed could report either that Q-learning
# solves this grid or that it fails. That is why this course trains eight seeds at once.
#
# It does not show that ε = 1 is a good idea in general. Random moves can cover 15 squares; in a
# large world they would hardly leave the start. Nor do eight seeds give an exact rate.

# %% [markdown] tags=["slide"]
# ## Summary
#
# - An agent acts, and the environment answers with a reward and a new state.
# - The aim is a high **discounted return**: the sum of the rewards, with later ones reduced by γ.
# - **Q-learning** moves $Q(s, a)$ towards the reward plus the next state's best value, so that the
#   table comes to satisfy **Bellman's equation**.
# - An agent learns only about what it tries, so it must **explore**.
# - One run can mislead you. Look at several seeds.

# %% [markdown]
# ## Questions
#
# Answer each one before you unfold it.
#
# **1.** An episode earns the rewards 0, 0 and 8. With γ = 0.5, what is its discounted return?
#
# <details><summary>Answer</summary>
#
# 0.5² × 8 = 2. It is tempting to say 0.5³ × 8 = 1, as there are three steps. But the first reward is
# not discounted, so the third is discounted twice.
#
# </details>
#
# **2.** The agent steps onto an empty square, and its 20 steps are over. Is the target the reward
# alone?
#
# <details><summary>Answer</summary>
#
# No: it is the reward plus the next square's discounted best value. It is tempting to say yes, as the
# episode has ended. But it was truncated. We stopped watching, and the square is worth as much as
# ever.
#
# </details>
#
# **3.** An ε-greedy agent has two actions, and ε = 0.4. How often does it take the better one?
#
# <details><summary>Answer</summary>
#
# 80% of the time. It is tempting to say 60%. But the random choice is among *all* the actions, so
# half of the other 40% also goes to the better one.
#
# </details>
#
# **4.** You and a friend run the same code, with different seeds. Only your agent finds the treasure.
# Does your friend have a bug?
#
# <details><summary>Answer</summary>
#
# You cannot tell from that. It is tempting to say yes, as one program should give one result. But
# what an agent learns depends on what it happened to try. Compare several seeds on each side.
#
# </details>

# %% [markdown]
# ## Challenges
#
# **1.** At which γ are the coin and the treasure worth the same? Work it out. Then test a γ on each
# side with `grid.ending(q_learning(0, epsilon=1, gamma=..., episodes=1000)[0])`.

# %% [markdown] tags=["solution"]
# The coin is worth $\gamma \times 1$ and the treasure $\gamma^3 \times 10$. They are equal when
# $\gamma^2 = 0.1$, that is, at $\gamma \approx 0.316$.

# %% tags=["solution"]
sides = [grid.ending(q_learning(0, epsilon=1, gamma=g, episodes=1000)[0]) for g in (0.3, 0.34)]
print(sides)

# %% tags=["test"]
# Claim: the best action changes between γ = 0.3 and γ = 0.34.
assert sides == ["coin", "treasure"]

# %% [markdown]
# **2. A blank page.** Write Q-learning again, with none of the functions above. This time, start the
# table at 10 everywhere, and always act greedily. Why does this agent explore?

# %% [markdown] tags=["solution"]
# No action is really worth more than 10. Trying an action lowers its value, so the actions that have
# not been tried look best. This is called **optimistic initialisation**.


# %% tags=["solution"]
def optimistic(episodes=100, gamma=0.9, lr=0.5):
    env, q = grid.Grid(), np.full((15, 4), 10.0)
    for _ in range(episodes):
        state, _ = env.reset()
        terminated = truncated = False
        while not (terminated or truncated):
            action = q[state].argmax()
            next_state, reward, terminated, truncated, _ = env.step(action)
            target = reward if terminated else reward + gamma * q[next_state].max()
            q[state, action] += lr * (target - q[state, action])
            state = next_state
    return q


print(grid.ending(optimistic()))

# %% tags=["test"]
# Claim: a greedy agent with an optimistic table finds the treasure.
assert grid.ending(optimistic()) == "treasure"

# %% [markdown]
# **3.** Let ε fall from 1 to 0 over 300 episodes. Can an agent both find the treasure and earn well?

# %% [markdown] tags=["solution"]
# Yes, on most seeds. It explores while it knows little, and uses its table once that is good. Lesson 1's agent does
# the same.


# %% tags=["solution"]
def falling_epsilon(seed, episodes=300):
    env, rng, q = grid.Grid(), np.random.default_rng(seed), np.zeros((15, 4))
    for epsilon in np.linspace(1, 0, episodes):
        state, _ = env.reset()
        rewards, terminated, truncated = [], False, False
        while not (terminated or truncated):
            action = int(epsilon_greedy(torch.tensor(q[state]), epsilon, rng))
            next_state, reward, terminated, truncated, _ = env.step(action)
            step = state, action, reward, next_state, terminated
            q[state, action] = q_learning_update(q, *step, 0.9, 0.5)
            rewards.append(reward)
            state = next_state
    return discounted_return(rewards, 0.9)


last_episodes = np.array([falling_epsilon(seed) for seed in range(8)])
print("The last episode earns", last_episodes.round(2))

# %% tags=["test"]
# Claim: with a falling ε, most seeds end by earning the best possible return.
assert np.isclose(last_episodes, 7.29).sum() >= 6

# %% [markdown]
# **Read more.** Watkins and Dayan, *Q-learning* (Machine Learning 8, 1992). Sutton and Barto,
# *Reinforcement Learning: An Introduction* (2nd edition, 2018), chapters 3 and 4, and section 6.5. The
# [glossary](glossary.md) explains each term, and compares our notation with the papers'.
#
# ## How the course works
#
# A table needs a row for every state, and a robot's sensors never give the same reading twice.
# In lesson 1 you write an agent that has a neural network in place of the table. In each of lessons 2
# to 5 you change one thing in that agent, and in lessons 10 and 11 you go on to today's methods.
#
# | Lesson | The question |
# |:--|:--|
# | [1 · DQN](01_dqn.ipynb) | What does a network need in order to replace the table? |
# | [2 · Double DQN](02_double_dqn.ipynb) | Why are the values too high? |
# | [3 · Prioritized replay](03_prioritized_replay.ipynb) | Which memories are worth replaying? |
# | [4 · DDPG](04_ddpg.ipynb) | What if an action is a real number? |
# | [5 · MADDPG](05_maddpg.ipynb) | What if other agents are learning too? |
# | [6 · Debugging](06_debugging.ipynb) | Is it a bug, or bad luck? |
# | [7 · Your own problem](07_your_own_problem.ipynb) | How do I bring my own environment and network? |
# | [8 · Teams](08_teams.ipynb) | How can agents train one another? |
# | [9 · Fair comparisons](09_fair_comparisons.ipynb) | Is this agent really better than that one? |
# | [10 · What people use now](10_what_people_use_now.ipynb) | How far are your agents from today's? |
# | [11 · Policy gradients](11_policy_gradients.ipynb) | Can an agent learn what to do, with no Q-values? |
# | [12 · Capstone](12_capstone.ipynb) | Can your own agent land on the Moon? |
#
# - **Your code is what trains.** Once a function or class passes its check, the rest of the lesson uses it.
#   If you change it, run its cell, its check, and the cells below again.
# - **You can always go on.** Until it passes, a reference version stands in, and the check says so.
#   Hints are folded under each exercise, and so is a solution, except in homework.
# - **The mathematics is optional.** Each such section is folded, and ends in a numerical check.
# - **Predict before you run.** A wrong prediction shows you what there is to learn.
# - **Runs are kept.** With the same code and settings, a training cell gives its result back at once; add
#   `fresh=True` to train again. If you press Stop, run the cell again, and it goes on from there.
# - **Each lesson runs alone**, offline. If a notebook stops making sense, choose
#   *Kernel → Restart Kernel and Run All Cells*.
#
# Run this in any lesson to see which exercises you have passed:

# %%
course.progress()
