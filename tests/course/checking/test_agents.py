"""The whole-agent checks pass right agents of any style, and name each bug planted in them."""
# ruff: noqa: E501  (a table of source text)

import re
from functools import partial

import numpy as np
import pytest
import torch

import rlkit
from rlkit.course import EXERCISES
from tests.answers import agents, ported
from tests.answers.agents import DriftingDDPG, FixedSAC, HandmadeDQN, ListMADDPG, SlowTD3, SoftDQN
from tests.answers.habits import (
    BareDQN,
    DelayedSAC,
    FrozenTD3,
    JointDDPG,
    MaskedDQN,
    MemberMADDPG,
    NoisyDQN,
)
from tests.answers.lessons import DDPG, DQN, MADDPG, SAC, TD3, DoubleDQN
from tests.answers.planting import planted
from tests.answers.ported import (
    C51,
    CountingDQN,
    DiceDQN,
    GlobalDQN,
    NarrowC51,
    NoisyNet,
    NumpyDDPG,
    QuantileDQN,
)

EXERCISE = {
    **dict.fromkeys([DQN, HandmadeDQN, BareDQN, NoisyDQN, GlobalDQN, DiceDQN], "dqn_agent"),
    **dict.fromkeys([CountingDQN, NoisyNet, C51, NarrowC51, QuantileDQN], "dqn_agent"),
    **dict.fromkeys([DoubleDQN, SoftDQN, MaskedDQN], "double_dqn_agent"),
    **dict.fromkeys([DDPG, DriftingDDPG, JointDDPG, NumpyDDPG], "ddpg_agent"),
    **dict.fromkeys([MADDPG, ListMADDPG, MemberMADDPG], "maddpg_agent"),
    **dict.fromkeys([TD3, SlowTD3, FrozenTD3], "td3_agent"),
    **dict.fromkeys([SAC, FixedSAC, DelayedSAC], "sac_agent"),
}
NEEDS = {
    "weights never reach the loss": "per_agent",
    "weights misapplied": "per_agent",
    "steps ignored": "n_step_agent",
}
LESSONS = DQN, DDPG, MADDPG, TD3, SAC
OTHERS = SoftDQN, DriftingDDPG, ListMADDPG, SlowTD3, FixedSAC
RARE = CountingDQN, NarrowC51, QuantileDQN
ACTORS, OTHER_ACTORS = LESSONS[1:], OTHERS[1:]
CRITIC_STEP = "minimise(self.q_opt, sum(misfit(q, y, b.weight) for q in qs))"
LAST_LAYER = "*mlp(inputs, hidden, actions))"
DUELING = """nn.Sequential(*mlp(inputs, hidden, actions + 1), type("Heads", (nn.Module,), {
    "forward": lambda self, x: x[:, :1] + x[:, 1:] - x[:, 1:].mean(AXIS)})())"""
NETWORK = "nn.Sequential(nn.Flatten(), " + LAST_LAYER
COLUMN = "batch.action[:, None])[:, 0]", "batch.action[:, None])"
FIRST_COLUMN = '"q": q, "td_error": td_error}', '"q": q, "td_error": td_error[:, 0]}'
RISING = "self.updates += 1", "self.updates += 1; self.share = min(0.9, getattr(self, 'share', 0) + 2e-4)"  # fmt: skip
ACTOR_ADAM = "Adam(self.actor.parameters()"

# For each mistake: the agents to plant it in, then pairs of old and new text.
BUGS = {
    "action outside its space": [
        ([DQN], "randint(q.shape[1],", "randint(q.shape[1] + 1,"),
        ([DriftingDDPG], "torch.clip(self.pi(x) + self.drift, -1, 1)", "self.pi(x) + self.drift"),
    ],
    "exploring when told not to": [
        ([DQN, DriftingDDPG], "if not explore:", "if False:"),
        ([DDPG, TD3, SAC, SoftDQN, ListMADDPG], "if explore:", "if True:"),
        ([HandmadeDQN], "if explore and ", "if "),
        ([MADDPG], "if explore else", "if True else"),
        ([MaskedDQN], "explore and self.dice", "self.dice"),
        ([MaskedDQN], "policy_net.eval()(states)", "policy_net(states)"),
        ([NoisyDQN], "train(explore)", "train()"),
        ([FrozenTD3], "0.1 * explore", "0.1"),
        ([MemberMADDPG], "if explore and ", "if "),
    ],
    "never explores": [
        ([DQN, DriftingDDPG], "if not explore:", "if True:"),
        ([DDPG, TD3, SAC, SoftDQN, ListMADDPG], "if explore:", "if False:"),
        ([MADDPG], "if explore else", "if False else"),
        ([MaskedDQN], "< 0.3", "< 0"),
        ([NoisyDQN], "train(explore)", "eval()"),
        ([JointDDPG], "normal(a, 0.2)", "normal(a, 0.0)"),
        ([MemberMADDPG], "< 0.2", "< 0"),
    ],
    "not an action for each row": [
        ([DQN], "q.argmax(dim=1)", "q.argmax()"),
        ([DQN], "q.argmax(dim=1)", "q.argmax(dim=0)"),
    ],
    "exploration grows": [
        ([DQN], "< epsilon", "> epsilon"),
        ([DQN], "epsilon, anything, best", "epsilon, best, anything"),
        ([DQN], "1 - self.steps / self.epsilon_steps", "self.steps / self.epsilon_steps"),
        ([DQN], *RISING, "< epsilon", "< getattr(self, 'share', 0)"),
        ([GlobalDQN], "random.random() < 0.05", "random.random() > 0.05"),
        ([DiceDQN], "rand() < self.epsilon", "rand() < 1 - self.epsilon"),
    ],
    "keeps exploring": [
        ([DQN], "torch.rand(best", "torch.randn(best"),
        ([DQN], "torch.where(torch.rand(best.shape) < epsilon, anything, best)", "anything"),
        ([DQN], "self.steps += 1", "pass"),
        ([DQN], "epsilon = max(", "epsilon = 1 - 0 * max("),
        ([SoftDQN], "< 0.1", "> 0.1"),
        ([DiceDQN], "np.random.rand()", "np.random.randn()"),
    ],
    "exploring skips an action": [
        ([DQN], "randint(q.shape[1],", "randint(q.shape[1] - 1,"),
        ([SoftDQN], "integers(self.n,", "integers(1, self.n,"),
    ],
    "biased noise": [
        ([DriftingDDPG], "self.rng.normal()", "self.rng.random()"),
        ([NumpyDDPG], "np.random.randn(", "np.random.rand("),
        ([DDPG, TD3], "self.noise * torch.randn_like", "self.noise * torch.rand_like"),
        ([DDPG], "randn_like(action)).clamp(-1,", "randn_like(action)).clamp(0,"),
    ],
    "acts with the target network": [
        ([DQN, DoubleDQN], "q = self.online(observation)", "q = self.target(observation)"),
        ([DQN], "q = self.online(observation)", "q = (self.target if explore else self.online)(observation)"),
        ([SoftDQN], "choice = self.fast", "choice = self.slow"),
        ([BareDQN], "scores = self.values(self.theta", "scores = self.values(self.old"),
        ([C51], "best = (self.online", "best = (self.target"),
        ([DDPG, TD3], "action = self.actor(observation)", "action = self.target_actor(observation)"),
        ([JointDDPG], 'a = self.live["mu"]', 'a = self.late["mu"]'),
        ([MADDPG], "explore) for n, a in self.actors", "explore) for n, a in self.target_actors"),
    ],
    "output squashed": [
        *[([DQN], LAST_LAYER, f"{LAST_LAYER[:-1]}, nn.{last})") for last in ("Softmax(1)", "ReLU()", "Tanh()", "Softplus()", "LogSoftmax(1)")],
        ([DDPG, MADDPG], "dim=1))[:, 0]", "dim=1))[:, 0].relu()"),
    ],
    "actions squashed": [
        ([DDPG, TD3, DriftingDDPG], "nn.Tanh()", "nn.Sigmoid()"),
        ([DDPG], "nn.Tanh()", "nn.ReLU(), nn.Tanh()"),
    ],
    "rows mixed up": [
        ([DQN, DoubleDQN], NETWORK, DUELING.replace("AXIS", "")),
        ([DQN], NETWORK, DUELING.replace("AXIS", "0")),
        ([SAC], "1e-6)).sum(dim=1)", "1e-6)).sum()"),
        ([FixedSAC], "squash).sum(1, keepdim=True)", "squash).sum()"),
        ([DQN], "amax(dim=1)", "amax(dim=1).roll(9)"),
    ],
    "one noise for all rows": [
        ([TD3], "randn_like(batch.action)", "randn(batch.action.shape[1])"),
        ([SlowTD3], "noise_like(a)", "noise_like(a[0])"),
    ],
    "broadcast to B×B": [
        ([DQN], *COLUMN, *FIRST_COLUMN),
        ([DQN], "td_error = y - q", "td_error = y[:, None] - q", *FIRST_COLUMN),
        ([DQN], *COLUMN),
        ([DDPG], "td_error**2", "(y[:, None] - q) ** 2"),
        ([MADDPG], "huber_loss(q[name], y,", "huber_loss(q[name], y[:, None],"),
        ([HandmadeDQN], "mse_loss(q, y)", "mse_loss(q[:, None], y)"),
        (OTHERS, "smooth_l1_loss(q, y,", "smooth_l1_loss(q, y[:, 0],"),
        ([BareDQN], "huber_loss(guess.flatten(),", "huber_loss(guess,"),
        ([NoisyDQN], "(taken, label)", "(taken[:, None], label)"),
        ([JointDDPG], "(q - backed_up)", "(q[:, None] - backed_up)"),
        ([FrozenTD3, DelayedSAC], "(both - aim).square().mean(1)", "(both[..., None] - aim).square().mean((1, 2))"),
    ],
    "no discount": [
        ([DQN, DDPG, TD3, SAC], "self.gamma**batch.steps * ", ""),
        (OTHERS, "+ gamma * (1", "+ 0.99 * (1"),
        ([MaskedDQN], "future * self.gamma", "future"),
        ([BareDQN], "gamma * ahead", "ahead"),
        ([C51], "self.gamma * ~batch.terminated[:, None]", "0.8 * ~batch.terminated[:, None]"),
        ([JointDDPG, FrozenTD3, MemberMADDPG], "+ self.gamma * ", "+ "),
    ],
    "wrong discount": [
        ([DQN], "gamma**batch.steps", "gamma**2"),
        ([DriftingDDPG], "+ gamma * (1", "+ gamma**3 * (1"),
    ],
    "never bootstraps": [
        ([DQN], "self.gamma**batch.steps * ", "0 * "),
        ([DriftingDDPG], "+ gamma * (1", "+ 0 * (1"),
    ],
    "reward altered": [
        ([DQN, DDPG], "y = batch.reward", "y = batch.reward.long()"),
        ([SoftDQN], "r.unsqueeze(1) +", "gamma * r.unsqueeze(1) +"),
    ],
    "bootstraps past the end": [
        ([DQN, DDPG, TD3, SAC], ".masked_fill(batch.terminated, 0.0)", ""),
        ([MADDPG], ".masked_fill(batch.terminated[name], 0.0)", ""),
        (OTHERS, "(1 - done.float().unsqueeze(1)) * ", ""),
        ([C51, NarrowC51], "~batch.terminated[:, None] * self.atoms", "self.atoms"),
        ([MaskedDQN], "~batch.terminated, torch", "batch.terminated | True, torch"),
        ([NoisyDQN], "batch.terminated.logical_not() * ", ""),
        ([JointDDPG], "alive * q2", "q2"),
        ([FrozenTD3, DelayedSAC], " * ~batch.terminated\n", "\n"),
    ],
    "terminated read backwards": [
        ([DQN], "fill(batch.terminated", "fill(~batch.terminated"),
        ([ListMADDPG], "(1 - done", "(done"),
    ],
    "wrong step in the target": [
        ([DQN], "next_value(batch.next_observation)", "next_value(batch.observation)"),
        ([DDPG], "self.target_actor(batch.next_observation)", "batch.action"),
        ([SoftDQN], "gather(1, picked)", "gather(1, b.action[:, None])"),
    ],
    "one value for all rows": [
        ([DQN], "amax(dim=1)", "max()"),
        ([HandmadeDQN], ".max(1).values", ".max()"),
    ],
    "action ignored": [
        ([DQN], "gather(1, batch.action[:, None])[:, 0]", "amax(1)"),
        ([DriftingDDPG], "b.observation, b.action)", "b.observation, self.pi(b.observation))"),
    ],
    "no step": [
        (LESSONS, "    optimizer.step()", ""),
        (OTHERS, "    opt.step()", ""),
        ([DQN], "Adam(self.online", "Adam(self.target"),
        ([HandmadeDQN], "weight.data -= ", "weight.data - "),
        ([MaskedDQN, NoisyDQN, JointDDPG], "self.adam.step()", ""),
        ([BareDQN], "- lr * self.speed[k]", ""),
        ([MemberMADDPG], "member.q_adam.step()", ""),
    ],
    "loss climbs": [
        ([DQN], "(batch.weight * td", "(-batch.weight * td"),
        ([HandmadeDQN], "weight.data -= ", "weight.data += "),
    ],
    "no zero_grad": [
        (LESSONS, "optimizer.zero_grad()", ""),
        (OTHERS, "opt.zero_grad(set_to_none=False)", ""),
        ([HandmadeDQN], "weight.grad = None", ""),
        ([MaskedDQN, JointDDPG], "self.adam.zero_grad()", ""),
        ([NoisyDQN], "self.net.zero_grad()", ""),
        ([MemberMADDPG], "member.q_adam.zero_grad()", ""),
        ([MemberMADDPG], "member.pi_adam.zero_grad()", ""),
    ],
    "gradient through the target": [
        ([DQN], "copy.deepcopy(self.online)", "self.online", "with torch.no_grad()", "if True"),
        ([DDPG], "copy.deepcopy(self.critic)", "self.critic", "with torch.no_grad()", "if True"),
        ([HandmadeDQN], "self.nets[1](", "self.nets[0]("),
        ([SoftDQN], "v = self.slow(", "v = self.fast(", "picked).detach()", "picked)"),
        ([JointDDPG], "q2 = self.late", "q2 = self.live"),
        ([MemberMADDPG], "member.q_old(", "member.q(", ".view(-1).detach()", ".view(-1)"),
    ],
    "target does not lag": [
        ([DQN], "self.updates += 1", "pass"),
        ([BareDQN], "values(self.old,", "values(theta,"),
        ([NarrowC51], "chances = self.target(", "chances = self.online("),
        ([DQN], "copy.deepcopy(self.online)", "self.online"),
        ([SoftDQN], "v = self.slow(", "v = self.fast("),
        ([SoftDQN], "self.fast, self.tau)", "self.fast, 0.995)"),
        ([DDPG, TD3], "self.target_actor(batch", "self.actor(batch"),
        (ACTORS, "lerp_(new, tau)", "lerp_(new, 0.02)"),
        (OTHER_ACTORS, "deepcopy(self.qs)", "self.qs"),
    ],
    "target never synced": [
        (ACTORS, "old.lerp_(", "old.lerp("),
        (OTHERS, "slow.load_state_dict(", "("),
        ([DQN], "self.updates += 1", "self.updates = 1"),
        ([DoubleDQN], "self.updates % self.sync_every == 0", "self.updates == self.sync_every"),
        ([DQN], "target.load_state_dict(self.online", "online.load_state_dict(self.target"),
        ([HandmadeDQN], "self.nets[1] = deepcopy", "deepcopy"),
        ([DDPG, TD3], "follow(self.target_actor, self.actor, self.tau)", ""),
        ([MADDPG], "follow(self.target_actors[name], actor, self.tau)", ""),
        ([DriftingDDPG], "polyak(self.pi_slow, self.pi, self.tau)", ""),
        ([C51, NoisyNet], "blend(self.target, self.online, 0.02)", ""),
        ([MaskedDQN], "self.calls % 40 == 0", "self.calls == 0"),
        ([NoisyDQN], "self.average.update_parameters(self.net)", ""),
        ([BareDQN], "self.old[k] = torch", "torch"),
        ([JointDDPG], "slow.data.mul_(", "slow.data.mul("),
        ([FrozenTD3, DelayedSAC], "p.data = self", "p = self"),
    ],
    "wrong next value": [
        ([DQN], "amax(dim=1)", "mean(dim=1)"),
        ([SoftDQN], "argmax(1, keepdim", "argmin(1, keepdim"),
        ([DDPG], "batch.reward + self", "batch.reward - self"),
    ],
    "does not learn": [
        ([DQN], "q = self.online(batch.observation)", "q = self.online(batch.observation * 0)"),
        ([DriftingDDPG], "critic(b.observation, b.action)", "critic(0 * b.observation, b.action)"),
    ],
    "not the best action": [
        ([DQN], "q.argmax(", "q.argmin("),
        ([SoftDQN], "argmax(-1)", "argmin(-1)"),
    ],
    "roles swapped": [
        ([DoubleDQN], "best = self.online", "best = self.target", "target(next_observation).g", "online(next_observation).g"),
        ([SoftDQN], "picked = self.fast", "picked = self.slow", "v = self.slow", "v = self.fast"),
        ([MaskedDQN], "chosen = self.policy_net.eval()", "chosen = self.target_net", "= self.target_net(later)[", "= self.policy_net.eval()(later)["),
    ],
    "still plain DQN": [
        ([DoubleDQN], "best = self.online", "best = self.target"),
        ([SoftDQN], "picked = self.fast", "picked = self.slow"),
    ],
    "weights never reach the loss": [
        ([DoubleDQN], "batch.weight * ", ""),
        ([SoftDQN], "w.unsqueeze(1) * ", "w * "),
        ([SoftDQN], 'reduction="none"', 'reduction="mean"'),
        ([MaskedDQN], "each * batch.weight /", "each /"),
    ],
    "weights misapplied": [
        ([DoubleDQN], "batch.weight * td_error**2", "(batch.weight * td_error) ** 2"),
        ([SoftDQN], "w.unsqueeze(1) * ", "1 / w.unsqueeze(1) * "),
    ],
    "steps ignored": [
        ([DoubleDQN], "**batch.steps", ""),
        ([SoftDQN], " ** b.steps.unsqueeze(1)", ""),
    ],
    "τ and 1 − τ swapped": [
        (ACTORS, "lerp_(new, tau)", "lerp_(new, 1 - tau)"),
        (OTHERS, "new[key] + (1 - tau) * old[key]", "old[key] + (1 - tau) * new[key]"),
        ([BareDQN], "self.theta[k], tau)", "self.theta[k], 1 - tau)"),
        ([JointDDPG], "(1 - self.tau).add_(self.tau *", "(self.tau).add_((1 - self.tau) *"),
        ([FrozenTD3, DelayedSAC], "q.data + (1 - self.tau) * p.data", "p.data + (1 - self.tau) * q.data"),
        ([MemberMADDPG], "gamma, 1 - tau", "gamma, tau"),
    ],
    "actor gets no gradient": [
        ([DDPG, TD3], "action = self.actor(batch.observation)", "action = batch.action"),
        ([MADDPG], "{name: own}", "{name: own.detach()}"),
        ([FixedSAC], "rsample", "sample"),
        ([DriftingDDPG], "self.qs[0](x, self.pi(x))", "self.qs[0](x, self.pi_slow(x))"),
    ],
    "actor's loss steps the critic": [
        ([DDPG], ACTOR_ADAM, "Adam([*self.actor.parameters(), *self.critic.parameters()]"),
        ([TD3, SAC], ACTOR_ADAM, "Adam([*self.actor.parameters(), *self.critics.parameters()]"),
        ([DriftingDDPG], CRITIC_STEP, CRITIC_STEP[:-1] + " - self.qs[0](b.observation, self.pi(b.observation)).mean())"),
        ([ListMADDPG], "*own).mean())", "*own).mean()); self.opts[i][1].step()"),
        ([JointDDPG], "{k: w.detach() for", "{k: w for"),
        ([MemberMADDPG], "member.pi_adam.step()", "member.pi_adam.step(); member.q_adam.step()"),
    ],
    "actor's wrong sign": [
        ([DDPG, TD3], "-value(", "value("),
        ([MADDPG], "-self.value(", "self.value("),
        ([SAC], "return q - self", "return (-q if critics is self.critics else q) - self"),
        ([DriftingDDPG, SlowTD3, ListMADDPG], "-self.qs[", "self.qs["),
        ([FixedSAC], "logp - torch.min", "logp + torch.min"),
        ([SAC], "-v.mean()", "v.mean()"),
        ([JointDDPG], "- gain.mean()", "+ gain.mean()"),
        ([FrozenTD3], "return -self.twins", "return self.twins"),
        ([DelayedSAC], "log_pi - self.twins", "log_pi + self.twins"),
        ([MemberMADDPG], ".neg()", ""),
    ],
    "one reward for all": [
        ([MADDPG], "batch.reward[name]", "next(iter(batch.reward.values()))"),
        ([ListMADDPG], "b.reward[k]", "sum(b.reward.values())"),
        ([MemberMADDPG], "batch.reward[k]", "sum(batch.reward.values()) / 2"),
    ],
    "one ending for all": [
        ([MADDPG], "batch.terminated[name]", "next(iter(batch.terminated.values()))"),
        ([ListMADDPG], "b.terminated[k]", "torch.stack([*b.terminated.values()]).any(0)"),
    ],
    "critic not central": [
        ([MADDPG], "*actions.values()]", "*[a * (critic in (self.critics[n], self.target_critics[n])) for n, a in actions.items()]]"),
        ([ListMADDPG], "(*now, *taken)", "(*[x * (x is now[i]) for x in now], *taken)"),
    ],
    "not the lower of two critics": [
        ([TD3, SAC], "torch.minimum", "torch.maximum"),
        ([TD3], "torch.minimum(*both)", "(sum(both) / 2)"),
        ([SlowTD3, FixedSAC], "self.qs_slow[1]", "self.qs_slow[0]"),
        ([FrozenTD3, DelayedSAC], "(s2, a2).amin(0)", "(s2, a2).mean(0)"),
    ],
    "identical twins": [
        ([TD3], "        self.target_actor =", "        self.critics[1] = copy.deepcopy(self.critics[0])\n        self.target_actor ="),
        ([FixedSAC], "self.pi_slow, self.qs_slow =", "self.qs[1] = deepcopy(self.qs[0]); self.pi_slow, self.qs_slow ="),
    ],
    "no target smoothing": [([TD3], " + noise)", ")"), ([SlowTD3], "0.1 * noise", "0 * noise")],
    "no delay": [([TD3], "% self.delay", "% 1"), ([SlowTD3], "% 3", "% 1")],
    "entropy missing from the actor's loss": [
        ([FixedSAC], "self.alpha * logp - torch.min", "-torch.min"),
        ([FixedSAC], "(self.alpha * logp - torch.min", "(-self.alpha * logp - torch.min"),
        ([FixedSAC], " - squash", ""),
        ([SAC], " - torch.log(1 - action**2 + 1e-6)", ""),
        ([SAC], "return q - self", "return q + self"),
        (  # a hot start, whose bonus moves the target a long way
            [SAC],
            "temperature=0.2",
            "temperature=1.0",
            "-v.mean())",
            "-value(self.critics[0], batch.observation, self.act(batch.observation, True)).mean())",
        ),
    ],
    "entropy missing from the target": [
        ([FixedSAC], " - self.alpha * logp\n", "\n"),
        ([FixedSAC], " - self.alpha * logp\n", " + self.alpha * logp\n"),
        ([SAC], "return q - self", "return q - (critics is self.critics) * self"),
    ],
    "temperature runs away": [
        ([SAC], "(self.log_temperature * excess)", "(-self.log_temperature * excess)"),
        ([SAC], "tau, -actions", "tau, actions"),
    ],
}  # fmt: skip


def plantings():
    """The first planting of each mistake is in the ordinary suite."""
    for mistake, recipes in BUGS.items():
        each = [(agent, [*zip(t[::2], t[1::2])]) for many, *t in recipes for agent in many]
        for index, (agent, edits) in enumerate(each):
            marks = [pytest.mark.slow] * (index > 0)
            yield pytest.param(mistake, agent, edits, marks=marks, id=f"{mistake}-{agent.__name__}")


def test_every_planting_finds_its_text():
    """The slow ones too, so that a change to an agent does not strand them unseen."""
    for planting in plantings():
        _, agent, edits = planting.values
        assert planted(agent, *edits).__name__ == agent.__name__


@pytest.mark.parametrize("mistake, agent, edits", list(plantings()))
def test_a_planted_bug_is_named(mistake, agent, edits):
    name = NEEDS.get(mistake, EXERCISE[agent])
    result = rlkit.check(name, planted(agent, *edits))
    assert (result.passed, result.mistake) == (False, mistake), result.message
    assert result.example and mistake in EXERCISES[name].mistakes


DIAGNOSES = {m: t for n in EXERCISES if "_agent" in n for m, t in EXERCISES[n].diagnoses.items()}


def test_every_mistake_is_listed_and_planted():
    elsewhere = "reinforce_agent", "ppo_agent", "capstone_agent"  # each has tests of its own
    here = [name for name in EXERCISES if "_agent" in name and name not in elsewhere]
    assert set(BUGS) == {mistake for name in here for mistake in EXERCISES[name].diagnoses}


def test_no_diagnosis_gives_code_away():
    for code in ["()", "no_grad", "detach", "masked_fill", "gather", "argmax", "**", "lerp"]:
        assert not [text for text in DIAGNOSES.values() if code in text]


@pytest.mark.parametrize(
    "agent, name",
    [
        *[(each.reference, name) for name, each in EXERCISES.items() if "_agent" in name],
        *[pair for pair in EXERCISE.items() if pair[0] not in (*LESSONS, DoubleDQN, *RARE)],
        *[(SoftDQN, n) for n in ("per_agent", "n_step_agent")],
        (MaskedDQN, "per_agent"),
    ],
)
def test_a_right_agent_passes(agent, name):
    result = rlkit.check(name, agent)
    assert result.passed, result.message


def test_a_chance_of_acting_greedily_that_rises_passes():
    result = rlkit.check("dqn_agent", planted(DQN, RISING, ("< epsilon", "> getattr(self, 'share', 0)")))  # fmt: skip
    assert result.passed, result.message


def starting_from(seed, agent):
    def build(*spaces, **keywords):
        torch.manual_seed(seed)
        return agent(*spaces, **keywords)

    return type(agent.__name__, (agent,), {"__new__": lambda cls, *a, **k: build(*a, **k)})


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("agent", EXERCISE)
def test_a_right_agent_passes_from_other_first_weights(agent, seed):
    result = rlkit.check(EXERCISE[agent], starting_from(seed, agent))
    assert result.passed, result.message


SGD = "optim.Adam(", "optim.SGD("


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, agent",
    [
        ("double_dqn_agent", partial(DoubleDQN, sync_every=1_000)),
        ("double_dqn_agent", partial(DoubleDQN, sync_every=2)),
        ("double_dqn_agent", planted(SoftDQN, ("tau=0.01", "tau=0.002"))),
        ("double_dqn_agent", planted(SoftDQN, ("tau=0.01", "tau=0.5"))),
        ("per_agent", planted(SoftDQN, ("RMSprop", "SGD"))),
        ("per_agent", planted(DQN, ("    optimizer.step()", "    nn.utils.clip_grad_norm_(optimizer.param_groups[0]['params'], 0.5); optimizer.step()"))),
        *[(EXERCISE[agent], planted(agent, SGD)) for agent in LESSONS],
        *[(EXERCISE[agent], partial(agent, hidden=256)) for agent in (DQN, DDPG, SAC)],
        ("ddpg_agent", planted(DDPG, ("critic.parameters(), lr", "critic.parameters(), 3e-4"))),
        ("ddpg_agent", planted(DDPG, ("actor.parameters(), lr", "actor.parameters(), 1e-4"))),
        ("per_agent", planted(DQN, ("optimizer, 1.0, lr_floor, lr_updates)", "optimizer, 1e-9, 1, 10)"))),
        ("ddpg_agent", planted(DDPG, ("nn.Linear(inputs, hidden),", "nn.Linear(inputs, hidden), nn.BatchNorm1d(hidden),"))),
        ("dqn_agent", planted(DQN, (NETWORK, DUELING.replace("AXIS", "1, keepdim=True")))),
        ("dqn_agent", partial(DQN, epsilon_steps=10**6, epsilon_end=0.3)),
        ("dqn_agent", planted(C51, ("0.0, 200.0", "-100.0, 0.0"))),
        ("dqn_agent", planted(NarrowC51, ("label @ self.atoms - q", "((moved * chances).sum(1) - q).abs()"))),
        *[(EXERCISE[agent], planted(agent, ("nn.ReLU(),", "nn.LayerNorm(hidden), nn.ReLU(),"))) for agent in (*LESSONS, DoubleDQN)],
        *[("dqn_agent", agent) for agent in RARE],
        ("sac_agent", partial(SAC, temperature=1.0)),
        ("sac_agent", planted(FixedSAC, ("2, 0.5", "2, 0.02"))),
    ],
)  # fmt: skip
def test_a_right_agent_passes_with_unusual_settings(name, agent):
    result = rlkit.check(name, agent)
    assert result.passed, result.message


@pytest.mark.parametrize("method", ["__init__", "act", "update", "next_value"])
def test_a_skeleton_is_still_to_write(method):
    def unwritten(self, *arguments, **keywords):
        raise NotImplementedError

    result = rlkit.check("double_dqn_agent", type("Skeleton", (DoubleDQN,), {method: unwritten}))
    assert result.message.startswith("Still to write.")


@pytest.mark.parametrize(
    "agent, edit, words",
    [
        (DQN, ('return {"q": q, "td_error": td_error}', ""), 'a dict with "q" and "td_error"'),
        (DQN, ('"td_error": td_error', '"td_error": td_error.mean()'), "one number per row"),
        (DQN, ("            return best", "            return best[:, None]"), "shape (1,)"),
        (DQN, ("action_space.n)", "2)"), "RuntimeError"),
        (DDPG, ("tau", "rho"), "a keyword `tau`"),
        (MADDPG, ('"q": q,', '"q": sum(q.values()),'), "dict by agent name"),
    ],
)
def test_a_slip_of_form_gets_a_plain_sentence(agent, edit, words):
    assert words in rlkit.check(EXERCISE[agent], planted(agent, edit)).diagnosis


def test_a_notebooks_generator_is_left_as_it_was(monkeypatch):
    monkeypatch.setattr(agents, "rng", np.random.default_rng(7))
    assert rlkit.check("dqn_agent", SoftDQN)
    assert agents.rng.random() == np.random.default_rng(7).random()


def test_a_notebooks_counter_and_list_are_left_as_they_were():
    assert "Only training can show" in rlkit.check("dqn_agent", GlobalDQN).message
    assert (ported.steps_done, ported.losses) == (0, [])


def test_a_value_that_all_agents_change_is_named():
    shared = planted(GlobalDQN, ("= 0, []", "= [0], []"), ("global steps_done", "pass"), ("steps_done += 1", "steps_done[0] += 1"), ("-steps_done /", "-steps_done[0] /"))  # fmt: skip
    assert "`steps_done`" in rlkit.check("dqn_agent", shared).diagnosis


def test_lesson_1s_diagnoses_use_only_its_own_words():
    texts = dict(EXERCISES["dqn_agent"].diagnoses)
    del texts["τ and 1 − τ swapped"]  # only for an agent that has a `tau`
    assert not [text for text in texts.values() if re.search(r"\b(noise|tau|actor|critic)", text)]
