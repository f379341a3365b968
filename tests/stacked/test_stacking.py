"""Plain agents: each seed learns, to the last bit, what it would learn alone."""

import random
import re
import subprocess
import sys
from collections import deque

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import rlkit
from rlkit.agents.plain import trainable
from rlkit.buffers.memory import Transition
from rlkit.stacked import chains, fast_layers, private
from rlkit.stacked.mirror import same_bits
from rlkit.support.object_state import find
from tests import plain_samples as samples
from tests.plain_samples import EACH_HABIT, HABITS, Remembering, Scheduled, Simple, habit
from tests.toys import assert_same, train, train_plain

SEEDS, CARTPOLE = [3, 4, 5], "CartPole-v1"
named = {"ids": lambda kind: kind.__name__}
# What each is told, if its update cannot be stacked.
IN_TURN = {
    "Spectral": "not the same for every seed",
    "Picked": r"shape of a result.* line \d+: `best\[going\].* Multiply by the mask",
    "Penalty": r"`total \+= ",
    "NumPyNoise": "draws random numbers without a tensor",
    "ModuleNoise": "draws random numbers without a tensor",
    "OnTheClass": "`syncs`, which lies outside",
    "DataAssigned": "Use `copy_`",
    "Aliased": "share their memory",
    "DeepCopy": "deepcopy",
    "TwoBackwards": "gives `backward` arguments",
    "Hooked": "a hook",
    "SlowerByEpisode": "`act` changes|differs between seeds",
    "Switching": "`act` changes|not the same",
    "Perturbing": "`act` changes|^$",
}


def fed(kind, seeds, spoil=1.0, steps=40):
    """An agent after the same made-up steps. Those of seed 4 are multiplied by `spoil`."""
    spaces = Box(-np.inf, np.inf, (4,)), Discrete(2)
    agent = trainable(kind).from_spaces(spaces, seeds, {"batch_size": 16, "warmup": 0})
    data = np.stack([np.random.default_rng(s).normal(size=(steps, 10)) for s in seeds], axis=1)
    data = np.float32(data * np.array([[spoil if seed == 4 else 1] for seed in seeds]))
    data[..., :8] = data[..., :8].clip(-1e7, 1e7)  # an infinite observation never gets this far
    actions = []
    for rows in data:
        actions.append(agent.choose(rows[:, :4]))
        agent.remember(
            Transition(rows[:, :4], actions[-1], rows[:, 8], rows[:, 4:8], rows[:, 9] > 1)
        )
        if (rows[:, 9] > 1).any():
            agent.end_episodes(np.flatnonzero(rows[:, 9] > 1))
        if agent.steps > 4:
            agent.learn()
    return agent, np.array(actions)


def held(agent, position):
    """Every number in a seed's object."""
    own = agent.learners.contents()[position]
    return repr(own.tree), [torch.as_tensor(x) for x in own.leaves]


def assert_as_alone(agent, alone):
    (tree, leaves), (own_tree, own_leaves) = held(agent, -1), held(alone, 0)
    assert_close(leaves, own_leaves, atol=0, rtol=0, equal_nan=True)
    assert tree == own_tree


@pytest.mark.parametrize("kind", EACH_HABIT, **named)
def test_a_seed_learns_as_it_does_alone_whatever_its_companions_meet(kind, capsys):
    together, actions = fed(kind, SEEDS)
    said = capsys.readouterr().err
    if fast_layers.available():
        assert re.search(IN_TURN.get(kind.__name__, "^$"), said)
        assert kind.__name__ in IN_TURN or together.learners.stacked_updates > 30
    alone, own_actions = fed(kind, [5])
    assert actions[:, 2].tolist() == own_actions[:, 0].tolist()
    assert_as_alone(together, alone)
    spoiled, _ = fed(kind, SEEDS, np.inf)
    assert_as_alone(spoiled, alone)
    assert spoiled.health.frozen == [1]


COMPOSED = st.fixed_dictionaries({}, optional={m: st.sampled_from([*HABITS[m]]) for m in HABITS})


@settings(max_examples=15)
@given(
    st.sampled_from([Simple, Scheduled, Remembering]),
    COMPOSED,
    st.integers(15, 59),
    st.sampled_from([1, 7, 16, 32]),
    st.booleans(),
)
def test_any_mix_of_habits_learns_as_alone_across_saving_and_a_change_of_way(
    tmp_path_factory, base, ways, pause, batch_size, in_turn
):
    kind = habit("Mixed", base, **{method: HABITS[method][way] for method, way in ways.items()})
    if batch_size == 1 and {"BatchNorm", "Standardised", "LateBranch"} & {*ways.values()}:
        batch_size = 3
    given = {"batch_size": batch_size, "warmup": 20, "eval_every": 0, "progress": False}
    alone = rlkit.train(kind, CARTPOLE, 60, [5], **given)
    first = rlkit.train(kind, CARTPOLE, pause, SEEDS, **given)
    later = rlkit.load(first.save(tmp_path_factory.mktemp("run") / "run"), agent=kind)
    later.agent.learners.wait = 9 * in_turn
    assert_as_alone(later.train(60 - pause, progress=False).agent, alone.agent)


@pytest.mark.parametrize("kind", [samples.NewLayer, samples.NewOptimiser], **named)
def test_a_weight_that_is_made_during_training_learns(kind):
    for own in fed(kind, SEEDS)[0].learners.each:
        moved = own.agent.online[-1].bias - torch.tensor(own.agent.first_guess)
        assert moved.abs().min() > 1e-3


def test_each_seed_counts_its_own_globals_and_the_callers_stay():
    kind = habit("Both", explored=samples.globally_counted, step=samples.counted_on_the_class)
    for own in fed(kind, SEEDS)[0].learners.each:
        assert sorted(own.variables.values()) == [36, 40]
    assert samples.steps_done == Simple.syncs == 0


def test_seeds_draw_apart_from_a_generator_of_the_module():
    kind = habit("Dice", explored=lambda self, best: samples.SHARED_RNG.integers(2, size=1))
    before = samples.SHARED_RNG.bit_generator.state
    assert len({tuple(own) for own in fed(kind, SEEDS)[1].T}) == 3
    assert samples.SHARED_RNG.bit_generator.state == before


def test_a_list_that_only_collects_gets_each_real_loss_once():
    samples.LOSSES.clear()
    fed(samples.Collected, SEEDS)
    each = [own.agent.losses for own in fed(samples.Listed, SEEDS)[0].learners.each]
    assert [loss for update in zip(*each) for loss in update] == samples.LOSSES
    assert len(samples.LOSSES) == 3 * 36 and {*map(type, samples.LOSSES)} == {float}


RECENT, STATE, TABLE = deque(maxlen=3), {"epsilon": 1.0}, np.zeros(2)


def by_recent_losses(self, error):
    RECENT.append(error.square().mean().item())
    return error.square().mean() / (1 + max(RECENT))


def by_a_dict(self, best):
    STATE["epsilon"] *= 0.9
    return 1 - best if random.random() < STATE["epsilon"] else best


def by_a_table(self, best):
    TABLE[int(best)] += 1
    return np.array([TABLE.argmin()])


def test_a_list_that_is_read_is_each_seeds_own():
    kind = habit("Recent", loss=by_recent_losses)
    RECENT.clear()
    alone = fed(kind, [5])[0]
    RECENT.clear()
    assert_as_alone(fed(kind, SEEDS)[0], alone)


@pytest.mark.parametrize(("explored", "name"), [(by_a_dict, "STATE"), (by_a_table, "TABLE")])
def test_other_shared_state_is_refused_by_name(explored, name):
    with pytest.raises(ValueError, match=f"the same `{name}`.* as `self.{name}`"):
        fed(habit("Sharing", explored=explored), SEEDS)


def test_a_network_that_all_instances_share_is_refused():
    shared = torch.nn.Linear(4, 2)
    with pytest.raises(ValueError, match="the seeds would not be independent"):
        train_plain(habit("Shared", network=lambda *_: shared), CARTPOLE, 25)


class Closed(Simple):
    def __init__(self, *spaces):
        super().__init__(*spaces)
        count = 0

        def counted():
            nonlocal count
            count += 1
            return count

        self.counted = counted

    def explored(self, best):
        return best * 0 + (self.counted() % 7 > 3)


@pytest.mark.parametrize("kind", [Closed, *EACH_HABIT[:3], *EACH_HABIT[-7:]], **named)
def test_a_run_resumes_exactly(kind, tmp_path):
    first = train_plain(kind, CARTPOLE, 42, eval_every=50, eval_episodes=1)
    first.evaluate(1)
    resumed = rlkit.load(first.save(tmp_path / "run"), agent=kind).train(28, progress=False)
    assert_same(resumed, train_plain(kind, CARTPOLE, 70, eval_every=50, eval_episodes=1))


@pytest.mark.parametrize("kind", [Simple, samples.NumPy, samples.Python, samples.Noisy], **named)
def test_the_global_generators_are_left_alone(kind):
    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()

    before = states()
    train_plain(kind, CARTPOLE, 25).policy()([0, 0, 0, 0])
    assert states() == before


def test_a_function_that_is_passed_in_draws_from_the_callers_generators():
    draws = []

    def priority(td_error, alpha, epsilon):
        draws.append(random.random())
        return td_error.abs() + epsilon

    random.seed(7)
    train_plain(samples.Python, CARTPOLE, 25, replay="prioritized", priority=priority)
    alone = random.Random(7)
    assert draws and draws == [alone.random() for _ in draws]


@pytest.mark.parametrize(
    "draw", [random.random, np.random.rand, lambda: torch.empty(()).normal_().item()]
)
def test_a_draw_that_all_seeds_would_share_is_refused(draw):
    kind = habit("Drawing", loss=lambda self, error: (error + draw()).square().mean())
    together = fed(kind, SEEDS)[0]
    assert not together.learners.stacked_updates
    assert_as_alone(together, fed(kind, [5])[0])


def normal_loss(self, error):
    return -torch.distributions.Normal(error, self.online[-1].bias[:1].exp()).log_prob(0 * error)


def categorical_loss(self, error):
    logits = torch.stack([error, 2**-error, 1 / (1 + abs(error))], dim=1)
    return -torch.distributions.Categorical(logits=logits).log_prob((error > 0).long())


@pytest.mark.parametrize("each", [normal_loss, categorical_loss])
def test_pytorchs_distributions_are_stacked(each):
    kind = habit("Likely", loss=lambda self, error: each(self, error).mean())
    together = fed(kind, SEEDS)[0]
    assert together.learners.stacked_updates > 30 or not fast_layers.available()
    assert_as_alone(together, fed(kind, [5])[0])


def test_tensors_that_an_agent_hands_out_are_ordinary_ones():
    samples.LOG.clear()
    train_plain(samples.Logged, CARTPOLE, 25)
    assert [error.numpy().shape for error in samples.LOG] == [(16,)] * 12
    run = train_plain(Simple, CARTPOLE, 25)
    tensors = [x for x in find(run.agent.learners.instance(1)).leaves if torch.is_tensor(x)]
    assert tensors and all(x.detach().numpy().ndim <= 2 for x in tensors)


def test_a_weight_that_moves_to_shared_memory_goes_on_learning():
    """Sending a tensor to another process moves its memory, as `share_memory_` does."""

    def both(moves):
        plain = train_plain(Simple, CARTPOLE, 30)
        own = train(rlkit.DQN, CARTPOLE, 30, network=lambda *sizes: samples.Named(*sizes))
        tuned = train(rlkit.DQN, CARTPOLE, 30)
        if moves:
            plain.agent.learners.each[0].agent.online.share_memory()
            own.agent.online.modules[0].share_memory()
            tuned.agent.online.weights.share_memory_(), tuned.agent.online.gradient.share_memory_()
        return [run.train(20, progress=False) for run in (plain, own, tuned)]

    for moved, usual in zip(both(True), both(False)):
        assert_same(moved, usual)


def test_without_pytorchs_private_api_both_kinds_of_agent_train():
    code = """
import torch
del torch._fused_adam_
import rlkit
from rlkit import textbook
from rlkit.stacked import private
assert not private.WORKS
for kind in rlkit.DQN, textbook.DQN:
    run = rlkit.train(kind, "CartPole-v1", 40, 2, warmup=9, eval_every=0, progress=False)
    assert run.agent.updates and not run.failed
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert private.WORKS


def counting(self, x):
    global CALLS
    CALLS = 1
    return self.a(x)


def remembering(self, x):
    self.features = x = self.a(x)
    return self.b(x)


@pytest.mark.parametrize(
    ("forward", "inputs", "steps"),
    [
        (lambda self, x: self.b(F.relu(self.a(x))), 1, ("a", "relu()", "b")),
        (lambda self, s, a: self.a(torch.cat([s, a], dim=1)).tanh(), 2, ("a", "tanh()")),
        (lambda self, s, a: self.a(torch.cat([a, s], dim=1)), 2, ()),
        (lambda self, s, a: self.a(s), 2, ()),
        (lambda self, x: self.a(x) if self.training else self.b(x), 1, ()),
        (lambda self, x: (print(x), self.a(x))[1], 1, ()),
        (lambda self, x: (self.b(x), self.a(x))[1], 1, ()),
        (lambda self, x: x + self.a(x), 1, ()),
        (lambda self, x: self.a(x) if SEEDS else x, 1, ()),
        (counting, 1, ()),
        (remembering, 1, ()),
    ],
)
def test_only_a_forward_that_does_nothing_else_is_taken_for_a_chain(forward, inputs, steps):
    assert chains.steps_of(forward, inputs) == steps


@pytest.mark.parametrize("keywords", [{}, {"amsgrad": True}, {"weight_decay": 0.1}])
@pytest.mark.parametrize("kind", [torch.optim.Adam, torch.optim.AdamW])
def test_the_kernels_step_as_pytorch_does(kind, keywords):
    found = []
    for fast in True, False:
        torch.manual_seed(0)
        network = samples.Named((4,), 2)
        optimizer = kind(network.parameters(), 0.01, (0.9, 0.5), **keywords)
        fast_layers.install([*network.modules(), optimizer] if fast else [])
        for size in 9, 1, 1, 5, 1:
            optimizer.zero_grad()
            network(size * torch.randn(6, 4)).square().mean().backward()
            optimizer.step()
        found.append([network.state_dict(), optimizer.state_dict()["state"]])
    assert_close(*found, atol=1e-4, rtol=1e-4)


def test_nan_has_the_same_bits_as_nan_and_a_rounding_does_not():
    x = torch.tensor([1.0, torch.nan])
    assert same_bits({"x": [x]}, {"x": [x.clone()]})
    assert not same_bits(x, x.nextafter(x + 1)) and not same_bits(x, x.double())
