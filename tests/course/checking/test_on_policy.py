"""The on-policy checks pass right agents of any style, and name each bug planted in them."""
# ruff: noqa: E501  (a table of source text)

import pytest

import rlkit
from rlkit.course import EXERCISES
from rlkit.textbook import PPO, REINFORCE
from tests.answers.on_policy import CopyPPO, HandmadeREINFORCE, SharedPPO, StoringPPO
from tests.answers.planting import planted

RIGHT = {PPO: "ppo", SharedPPO: "ppo", CopyPPO: "ppo", StoringPPO: "ppo"}
RIGHT |= {REINFORCE: "reinforce", HandmadeREINFORCE: "reinforce"}
CLIPPED = "clipped_loss(new, old[rows], advantage[rows], self.clip)"
RATIO, GAIN = "(new - old[rows]).exp()", "advantage[rows]"
ENDS = "ends = batch.terminated, batch.truncated"
OVER = "batch.terminated | batch.truncated, self"
EPOCH = "for _ in range(self.epochs):"
OLD = "old = self.actor.log_probability(observation, action)"

# Each mistake, and agents in which it is planted. The first of each is in the quick tests.
BUGS = {
    "no rollout": [(PPO, "    rollout = 256", "")],
    "never explores": [(PPO, "1), explore)", "1), False)")],
    "exploring when told not to": [(REINFORCE, "1), explore)", "1), True)")],
    "not the best action": [(HandmadeREINFORCE, "x).argmax(1)", "x).argmin(1)")],
    "no zero_grad": [(HandmadeREINFORCE, "weight.grad = None", "pass"), (SharedPPO, "self.opt.zero_grad()", "")],
    "wrong sign": [
        (PPO, CLIPPED, "-" + CLIPPED),
        (HandmadeREINFORCE, "data +=", "data -="),
        (SharedPPO, "loss = pg -", "loss = -pg -"),
        (StoringPPO, "error - objective", "error + objective"),
        (REINFORCE, "(-error.detach()", "(error.detach()"),
    ],
    "does not learn": [(HandmadeREINFORCE, "(log * torch.tensor(columns).T)", "(log.mean() * torch.tensor(columns))"), (CopyPPO, "loss.backward()", "pass")],
    "returns summed forwards": [
        (HandmadeREINFORCE, "reversed(list(zip(paid.tolist(), over.tolist())))", "zip(paid.tolist(), over.roll(1).tolist())", "insert(0, ", "append("),
        (HandmadeREINFORCE, "insert(0, ", "append("),
        (SharedPPO, "reversed(range(self.rollout))", "range(self.rollout)"),
        (REINFORCE, "returns = returns_to_go(", "returns = batch.reward.cumsum(0) + 0 * returns_to_go("),
    ],
    "returns cross an episode's end": [
        (REINFORCE, OVER, "batch.terminated, self"),
        (REINFORCE, OVER, "batch.truncated, self"),
        (SharedPPO, " * goes_on * ", " * "),
        (SharedPPO, " * goes_on * ", " * alive * "),
        (CopyPPO, "done[t] | cut[t]", "done[t]"),
    ],
    "only its own reward": [(HandmadeREINFORCE, "self.gamma * total", "0")],
    "no discount": [(HandmadeREINFORCE, "self.gamma * total", "total"), (SharedPPO, "self.gamma * 0.95", "0.95"), (StoringPPO, "self.gamma * later", "later")],
    "bootstraps past the end": [(StoringPPO, " * ~batch.terminated", ""), (SharedPPO, "[t] * alive", "[t]")],
    "time limit taken for the end": [
        (CopyPPO, "* ~done,", "* ~(done | cut),"),
        (PPO, ENDS, "ends = batch.terminated | batch.truncated, batch.truncated"),
        (SharedPPO, "[t] * alive", "[t] * goes_on"),
    ],
    "rollout's end taken for the end": [(CopyPPO, "later = after[t] if", "later = 0 * after[t] if")],
    "old probabilities carry a gradient": [
        (PPO, EPOCH, OLD + "\n        " + EPOCH),
        (PPO, CLIPPED, CLIPPED.replace("old[rows]", "new")),
        (SharedPPO, "(dist.log_prob(a) - old)", "(dist.log_prob(a) - dist.log_prob(a))"),
    ],
    "old probabilities computed again": [
        (CopyPPO, "            limit =", "            ratio = ratio / ratio.detach()\n            limit ="),
        (PPO, EPOCH, EPOCH + "\n            " + OLD + ".detach()"),
        (SharedPPO, "(dist.log_prob(a) - old)", "(dist.log_prob(a) - dist.log_prob(a).detach())"),
    ],
    "ratio of logarithms": [
        (SharedPPO, "(dist.log_prob(a) - old).exp()", "dist.log_prob(a) / old"),
        (SharedPPO, "(dist.log_prob(a) - old).exp()", "(dist.log_prob(a) / old).exp()"),
        (StoringPPO, "sum(-1) - old", "sum(-1) / old - 1"),
    ],
    "max for min": [
        (CopyPPO, "-torch.min(ratio * gain, limit)", "-torch.max(ratio * gain, ratio.clamp(0.8, 1.2) * gain)"),
        (SharedPPO, "pg = torch.max", "pg = torch.min"),
        (StoringPPO, "torch.min(change", "torch.max(change"),
    ],
    "no clip": [
        (CopyPPO, "torch.min(ratio * gain, limit)", "(ratio * gain)"),
        (PPO, CLIPPED, f"-({RATIO} * {GAIN}).mean()"),
        (SharedPPO, "torch.clamp(ratio, 0.8, 1.2)", "ratio"),
        (StoringPPO, ".clamp(0.7, 1.3)", ""),
    ],
    "clip without min": [(CopyPPO, "torch.min(ratio * gain, limit)", "(ratio.clamp(0.8, 1.2) * gain)"), (PPO, CLIPPED, f"-({RATIO}.clamp(0.8, 1.2) * {GAIN}).mean()")],
    "critic does not learn": [
        (CopyPPO, ", F.mse_loss(", ", -F.mse_loss("),
        (PPO, "actor_loss + critic_loss", "actor_loss"),
        (SharedPPO, "+ 0.25 * v_loss", "- 0.25 * v_loss"),
    ],
    "broadcast to B×B": [(PPO, "[rows])[:, 0]) ** 2", "[rows])) ** 2"), (REINFORCE, "(observation)[:, 0]", "(observation)")],
    "one step a rollout": [(CopyPPO, "range(3)", "range(1)")],
}  # fmt: skip


@pytest.mark.parametrize("agent", RIGHT, ids=lambda agent: agent.__name__)
def test_right_agents_pass(agent):
    result = rlkit.check(f"{RIGHT[agent]}_agent", agent)
    assert result.passed, result.message
    if agent in (PPO, REINFORCE):
        assert "slow" not in result.message
    if agent is SharedPPO:
        assert "torch.rand, randn or randperm" in result.message


def test_every_named_mistake_is_planted():
    assert {*BUGS} == {*EXERCISES["ppo_agent"].mistakes} > {*EXERCISES["reinforce_agent"].mistakes}


@pytest.mark.parametrize(
    ("mistake", "bug"),
    [
        pytest.param(mistake, bug, marks=[pytest.mark.slow] * bool(i), id=f"{mistake} {i}")
        for mistake, bugs in BUGS.items()
        for i, bug in enumerate(bugs)
    ],
)
def test_each_planted_mistake_is_named(mistake, bug):
    agent, *edits = bug
    result = rlkit.check(f"{RIGHT[agent]}_agent", planted(agent, *zip(edits[::2], edits[1::2])))
    assert (result.passed, result.mistake) == (False, mistake), result.message
