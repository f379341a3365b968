"""The textbook agents: short, free of rlkit, stacked, and able to learn with their defaults."""

import ast
import inspect
from pathlib import Path

import numpy as np
import pytest

import rlkit
from benchmarks import suite
from rlkit import cli, textbook
from tests.toys import SPEAKER_LISTENER, assert_same, train_plain

TASKS = {
    textbook.DQN: ("CartPole-v1", 475),
    textbook.DoubleDQN: ("CartPole-v1", 475),
    textbook.DDPG: ("Pendulum-v1", -200),
    textbook.TD3: ("Pendulum-v1", -200),
    textbook.SAC: ("Pendulum-v1", -200),
    textbook.MADDPG: (SPEAKER_LISTENER, -10),
}
every_agent = pytest.mark.parametrize("agent", TASKS, ids=lambda agent: agent.__name__)


@pytest.mark.parametrize("agent", [getattr(textbook, name) for name in textbook.__all__])
def test_it_imports_only_torch_numpy_and_its_neighbours(agent):
    nodes = list(ast.walk(ast.parse(Path(inspect.getfile(agent)).read_text("utf-8"))))
    names = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    names += [n.module for n in nodes if isinstance(n, ast.ImportFrom)]
    assert all(n.startswith(("torch", "numpy", "copy", "math", "rlkit.textbook.")) for n in names)


@every_agent
def test_it_is_stacked_and_comes_back_from_a_file_by_itself(agent, tmp_path):
    settings = {"replay": "prioritized", "n_step": 3, "hidden": 8}
    run = train_plain(agent, TASKS[agent][0], 30, **settings)
    assert run.agent.learners.stacked_updates >= run.agent.updates - 3
    resumed = rlkit.load(run.save(tmp_path / "run")).train(10, progress=False)
    assert_same(resumed, run.train(10, progress=False))
    observation, _ = run.make_env().reset(seed=0)
    policy = rlkit.load_policy(run.policy(1).save(tmp_path / "policy"))
    np.testing.assert_equal(policy(observation), run.policy(1)(observation))


def test_the_command_finds_it_by_name(tmp_path, capsys):
    words = ["train", "td3", "Pendulum-v1", "--seeds", "2", "--hidden", "8", "--out", str(tmp_path)]
    assert cli.main([*words, "--steps", "205"]) == 0
    assert cli.main([*words, "--steps", "210", "--resume"]) == 0
    run = rlkit.load(tmp_path / "run.rlkit")
    assert (run.agent_class, run.steps, run.settings.hidden) == (textbook.TD3, 210, 8)
    assert cli.main(["train", "td4", "Pendulum-v1"]) == 1
    assert "Did you mean 'td3'?" in capsys.readouterr().err


@pytest.mark.slow
@every_agent
def test_it_learns_with_its_defaults(agent):
    env, goal = TASKS[agent]
    returns = rlkit.train(agent, env, seeds=range(500, 508), progress=False, eval_every=0).evaluate(
        50
    )
    scores = (returns["listener_0"] if isinstance(returns, dict) else returns).mean(axis=1)
    print(f"{agent.__name__}: median {np.median(scores):.1f} of {np.sort(scores).round(1)}")
    assert np.median(scores) >= goal


@pytest.mark.slow
@pytest.mark.parametrize(
    "agent, task, goal",
    [
        ("DQN", "Grid", 0.9),
        ("DQN", "FrozenLake", 0.5),
        ("DQN", "Shop", 8_000),
        ("DQN", "Acrobot", -110),
        ("DDPG", "Orders", 8_000),
        ("TD3", "Orders", 8_000),
        ("SAC", "Orders", 8_000),
    ],
)
def test_the_same_defaults_learn_other_tasks(agent, task, goal):
    scores = suite.ours(suite.TASKS[task], range(500, 508), getattr(textbook, agent))
    assert np.median(scores) >= goal, scores


@pytest.mark.slow
def test_given_more_steps_they_learn_taxi():
    scores = suite.ours(suite.TASKS["Taxi"]._replace(steps=60_000), range(500, 503))
    assert np.median(scores) > -50, scores  # a taxi that never delivers scores −200


@pytest.mark.slow
@pytest.mark.parametrize("agent", [textbook.DQN, rlkit.DQN], ids=["textbook", "tuned"])
def test_on_cartpole_q_ends_within_a_fifth_of_its_limit(agent):
    run = rlkit.train(agent, "CartPole-v1", seeds=range(500, 508), progress=False, eval_every=0)
    ends = [curve.series("q").values[-20:].mean() for curve in run.curves]
    assert np.median(ends) == pytest.approx(1 / (1 - run.settings.gamma), rel=0.2)


def test_the_suite_scores_one_agent_and_a_team():
    grid, cards = (suite.TASKS[name]._replace(steps=5) for name in ("Grid", "Cards"))
    assert all(-1.5 <= score <= 0.93 for score in suite.ours(grid, [0, 1]))
    assert 0 < suite.ours(cards, [0])[0] < 1


def test_the_capstones_agent_goes_on_from_the_middle_of_a_landing(tmp_path):
    pytest.importorskip("Box2D")
    settings = {"replay": "prioritized", "n_step": 3, "hidden": 8, "envs": 4, "learn_every": 50}
    settings |= {"normalize": True, "buffer_size": 1_000, "eval_every": 0, "progress": False}
    run = rlkit.train(textbook.DuelingDQN, "LunarLander-v3", 701, 2, **settings)
    resumed = rlkit.load(run.save(tmp_path / "run")).train(299, progress=False)
    assert_same(resumed, run.train(299, progress=False))
