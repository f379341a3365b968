# %% [markdown] tags=["slide"]
# # 12 · Capstone
#
# **Can your own agent land on the Moon?**
#
# In about 50 minutes you will put four of your ideas into one agent, and land a spacecraft with it. You
# will see what each idea adds, and leave with a clip, a figure and a table to show. You need lessons 1 to 3,
# and the first two parts of lesson 10. The [glossary](glossary.md) explains the course's words.

# %%
import copy
import importlib.util
import math
from pathlib import Path

import numpy as np
import torch
from torch import nn

import rlkit
from rlkit import course
from rlkit.curves.plots import plot_curves
from rlkit.curves.statistics import interval_text
from rlkit.curves.tables import Table
from rlkit.rules import action_value, double_q_target, hard_update, q_target, td_loss

# %% [markdown] tags=["slide"]
# ## The task
#
# The lander sees eight numbers: its position, its speed, its angle and its spin, and whether each leg
# touches the ground. It can do nothing, or fire one of three engines. It is paid for coming nearer to the
# pad, slowly and upright, and it pays for fuel. A crash costs 100, and coming to rest earns 100.
# **A return of 200 counts as solved.**

# %% [markdown]
# LunarLander needs the physics library Box2D, which `python course.py` installs wherever it has a ready
# build. Without it, your agent trains on Acrobot: it must swing a chain above a line, and each step costs 1.
# Here are random actions.

# %%
if importlib.util.find_spec("Box2D"):
    TASK, GOAL, STEPS = "LunarLander-v3", 200, 250_000
else:
    TASK, GOAL, STEPS = "Acrobot-v1", -100, 50_000
    print("Box2D is not installed, so this lesson uses Acrobot. The recordings show the lander.")
rlkit.watch(TASK)

# %% [markdown] tags=["slide"]
# ## Four ideas in one agent
#
# | Idea | Lesson | What it changes |
# |:--|:--|:--|
# | Double Q-learning | 2 | The online network chooses the next action, and the target network values it. |
# | n-step returns | 10 | The discount is $\gamma^n$, where $n$ is `batch.steps`. |
# | A dueling network | 10 | $Q$ is a state's value, plus a centred advantage for each action. |
# | Prioritized replay | 3 | Each row's loss is multiplied by its importance weight $w$. |
#
# $$y = r + \gamma^n\, Q^-\big(s',\ \arg\max_a Q(s', a)\big) \qquad\qquad \text{loss} = \operatorname{mean}\ w\, \big(y - Q(s, a)\big)^2$$
#
# As ever, $y$ is the reward alone where the episode terminated.

# %% [markdown]
# Here is lesson 1's agent. If you wrote it in another way, paste yours over it.

# %% recall="mlp descend DQN"

# %% [markdown]
# ### Exercise 1 · Your best DQN (20 minutes)
#
# Try it from memory first, and then from your earlier notebooks. The check looks for all four ideas, and
# names any that is missing.


# %% exercise="capstone_agent" textbook="DuelingDQN"
class Dueling(nn.Module):
    def __init__(self, inputs, hidden, actions):
        super().__init__()
        self.features = nn.Sequential(
            nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
        )
        self.value, self.advantage = nn.Linear(hidden, 1), nn.Linear(hidden, actions)

    def forward(self, observation):
        # HINT: In `forward`, add the value to each advantage, and subtract the row's mean advantage.
        # BEGIN SOLUTION
        features = self.features(observation)
        advantage = self.advantage(features)
        return self.value(features) + advantage - advantage.mean(dim=1, keepdim=True)
        # END SOLUTION


class Lander(DQN):
    def network(self, inputs, hidden, actions):
        return Dueling(inputs, hidden, actions)

    def update(self, batch):
        # HINT: In `update`, `double_q_target` takes the reward, the flags, the discount, and then the
        #   target network's and the online network's next values. Call its result `y`, and the value of
        #   the action taken `q`.
        # HINT: The discount is `self.gamma**batch.steps`. Weight each row before the mean. Then count the
        #   update, and sync if it is time.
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
Lander = course.use("capstone_agent", Lander)

# %% [markdown] tags=["slide"]
# ## Land it
#
# On the lander, four seeds train for 250,000 steps each, which takes up to ten minutes on two cores. Expect three stages.
# First the lander crashes. Then it learns to hover, which is safe, and its curve may stay below 0 for a
# long time. Only then does it dare to land.
#
# **You can stop, and go on tomorrow.** Press Stop (■), and the run is kept. Another day, run all the cells
# again: training goes on from the same step.

# %% tags=["main-training"]
settings = {"n_step": 3, "replay": "prioritized", "alpha": 0.3, "beta_steps": 100_000}
if TASK == "LunarLander-v3":
    settings |= {"hidden": 128, "lr": 1e-3, "lr_floor": 0.1, "lr_updates": STEPS // 8}
    settings |= {"sync_every": 15, "batch_size": 128, "learn_every": 8}
    settings |= {"epsilon_end": 0.1, "epsilon_steps": 15_000, "eval_every": 50_000}
    settings |= {"envs": 4, "normalize": True, "observation_scale": None}
else:  # Acrobot needs lesson 1's settings: it fails with the lander's
    settings |= {"envs": 2}
lander = course.train(Lander, TASK, STEPS, seeds=4, label="My agent", **settings)

# %% [markdown]
# Here is each seed's mean return, on 20 new episodes with no exploration. A seed near or below 0 still hovers, and
# `lander.train(50_000)` gives it more time.

# %%
scores = course.scores(lander)
print(f"By seed: {scores.round()}. The median is {np.median(scores):.0f}, and the goal is {GOAL}.")

# %% tags=["test"]
# Claim: the median of four seeds reaches the goal.
assert np.median(scores) >= GOAL, scores

# %% [markdown]
# This is the seed that ranks second of the four, so it is not the luckiest.

# %%
shown = lander.seeds[np.argsort(-scores)[1]]
clip = rlkit.watch(lander, seed=shown)
clip

# %% [markdown] tags=["slide"]
# ## What does each idea add?
#
# The earlier lessons chose tasks and settings on which one idea shines. Here we favour none. We recorded
# plain DQN on the lander for 100,000 steps, at ordinary settings, and added the ideas one after another.
# Each agent has 32 seeds. **Which idea will help most?**

# %%
ideas = {
    name: course.recorded(f"12/{name}")
    for name in ("DQN", "Double", "3 steps", "Dueling", "Priorities")
}
plot_curves(
    [curve for curves in ideas.values() for curve in curves],
    show_seeds=False,
    title="Each agent keeps the ideas before it",
)

# %% [markdown]
# The table compares each agent's final greedy score with that of the agent in the row above.

# %%
table = Table(
    ["Agent", "Steps", "Seeds", "Median", "Mean", "Change in mean", "95% interval", "Verdict"], []
)
verdicts, before = {"first": "helps", "second": "harms", "cannot tell": "cannot tell"}, None
for name, curves in ideas.items():
    now, against = course.scores(curves), ["", "", ""]
    if before is not None:
        result = rlkit.compare(now, before)
        against = [
            f"{result.difference:+.0f}",
            interval_text(result.interval),
            verdicts[result.verdict],
        ]
    table.rows.append(
        [name, "100,000", "32", f"{np.median(now):.0f}", f"{now.mean():.0f}", *against]
    )
    before = now
mine = [f"{lander.steps:,}", "4", f"{np.median(scores):.0f}", f"{scores.mean():.0f}", "", "", ""]
table.rows.append([f"My agent, on {TASK}", *mine])
table

# %% tags=["test"]
# Claim: only three-step returns clearly help, by about 100, and the others' effects are within ±75.
assert [row[-1] for row in table.rows[1:5]] == ["cannot tell", "helps", *["cannot tell"] * 2]
pools = [course.scores(curves) for curves in ideas.values()]
changes = [rlkit.compare(later, earlier) for later, earlier in zip(pools[1:], pools)]
assert 90 < changes.pop(1).difference < 110
assert max(abs(end) for change in changes for end in change.interval) < 75
assert min(pool.min() for pool in pools[2:]) < 0 and min(pool.max() for pool in pools) > 200

# %% [markdown]
# One idea does nearly all the work. Three-step returns add about 100 to the mean. A likely reason is that
# the reward for landing comes long after the actions that earn it. For the other three we cannot tell, even
# with 32 seeds: each interval holds zero, and lies within 75 of it. Every agent has seeds that land, and
# seeds that do not yet.

# %% [markdown]
# ## Something to show
#
# This writes the clip, your learning curve, the table, and the policy of the seed in the clip. When you
# share them, say how many seeds you ran, and give all their scores.

# %%
folder = Path("saved/12")
folder.mkdir(parents=True, exist_ok=True)
clip.save(folder / "landing.gif")
lander.plot().savefig(folder / "learning.png", dpi=150)
table.save(folder / "results.md")
lander.policy(shown).save(folder / "lander.policy")
sorted(file.name for file in folder.iterdir())

# %% [markdown] tags=["optional"] explains="LunarLander-v3 Acrobot-v1"
# ## From textbook to tuned
#
# | Setting | Why |
# |:--|:--|
# | `hidden` of 128, `lr` of 0.001, falling to `lr_floor` of 0.1 over `lr_updates` | The task is larger than CartPole, and the policy must settle. |
# | `epsilon_end` of 0.1, after `epsilon_steps` of 15,000 | A hovering lander must sometimes drop to the ground by chance. |
# | `normalize=True`, with no `observation_scale` | A crash costs 100, and a step's fuel 0.3. rlkit chooses the units. |
# | `envs=4`, `batch_size=128`, `learn_every` of 8 | Fewer, larger calls take less time. |
# | `sync_every` of 15, `alpha=0.3` | We chose these two by trying a few values, on other seeds than yours. |
# | `beta_steps=100_000` | From then on, the importance weights correct the whole bias. |
# | `buffer_size=100_000` | It is inherited from the lander's preset. Your `steps` replace the preset's. |
#
# The recordings use the built-in `rlkit.DQN`, which is faster, with the same `hidden`, ε and learning rate
# (its schedule is `lr_steps`). They have an update of 64 rows at every fourth step, a full copy (`tau` of 1)
# every 50 updates, the usual α of 0.6, and a `target` that is Double DQN's from the second agent on. The
# presets' other settings, such as `epsilon_hold`, are for the built-in agent, and do not reach your class.

# %% [markdown]
# ## What the evidence shows
#
# A DQN with these four ideas can solve the lander in minutes. At ordinary settings, and after 100,000 steps,
# only n-step returns show a clear gain. That does not show that the other three are useless. Each cures
# one fault, as the earlier lessons showed, and helps only where that fault is what holds an agent back. We
# also added them in one order, and tuned none: an idea may do more on its own, or in a longer run.

# %% [markdown] tags=["slide"]
# ## Summary
#
# - Double Q-learning, n steps, a dueling network and priorities change different lines, so they combine.
# - A long flat curve is not always a bug. The lander hovers before it lands.
# - On this task, **n-step returns** gave most of the gain. An idea from a paper may not matter on yours.
# - Report every seed, and an interval.

# %% [markdown]
# ## Questions
#
# Answer each one before you unfold it.
#
# **1.** A hovering episode is stopped after 1,000 steps. Is its last target the reward alone?
#
# <details><summary>Answer</summary>
#
# No. It is tempting to say yes, as the episode is over. But it was truncated: the lander would have flown
# on, so the next state keeps its value.
#
# </details>
#
# **2.** The table says "cannot tell" for an idea. Does that show that the idea does nothing here?
#
# <details><summary>Answer</summary>
#
# No. It is tempting to read it so, but look at the interval. Any effect inside it fits the data, and some of
# those would be worth having.
#
# </details>
#
# **3.** Your agent scores more than the last recorded one. Is your code better?
#
# <details><summary>Answer</summary>
#
# That does not follow. It is tempting, because the two are in one table. But yours had other steps, other
# settings and only four seeds, which is why its row has no verdict.
#
# </details>

# %% [markdown]
# ## Challenges
#
# **1. Remove an idea.** Choose the idea that you trust least, and train again without it. Before you start,
# work out from the table's intervals whether four seeds could show the difference.

# %% [markdown] tags=["solution"]
# An interval's width goes as one over the square root of the seeds. With 4 seeds in place of 32 it is about
# three times as wide, and more, as the spread itself is then uncertain. So only a very large effect would show.

# %% [markdown]
# **2. Your project.** Take the agent to a task that you care about. Lesson 7 shows how to write one, and
# lesson 9 how to compare fairly. `docs/teaching.md` has a brief for two weeks, and three starting points.
#
# **Read more.** Hessel et al., *Rainbow* (AAAI 2018), and Obando-Ceron and Castro, *Revisiting Rainbow*
# (ICML 2021), which repeats its ablations on small tasks, LunarLander among them.

# %%
course.progress()
