"""A class with a `rollout` gets its latest steps in order, through the one training loop."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import rlkit
from rlkit import cli, course
from rlkit.textbook import PPO, REINFORCE
from rlkit.widgets.run_builder import RunBuilder
from tests.answers.on_policy import CopyPPO, HandmadeREINFORCE, SharedPPO, StoringPPO
from tests.stacked.test_stacking import assert_as_alone
from tests.toys import SPEAKER_LISTENER, assert_same

CARTPOLE, PENDULUM = "CartPole-v1", "Pendulum-v1"
TASKS = {PPO: PENDULUM, REINFORCE: CARTPOLE, SharedPPO: CARTPOLE, CopyPPO: CARTPOLE}
TASKS |= {StoringPPO: PENDULUM}


def train(agent, env, steps, seeds=2, **given):
    return rlkit.train(agent, env, steps, seeds, progress=False, **{"eval_every": 0} | given)


class Clock(gym.Env):
    """It shows the time and the last push. An episode ends at step 3, or times out at step 5."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = gym.spaces.Box(0.0, 10.0, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.short = 0, self.np_random.random() < 0.5
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.time += 1
        ends = self.short and self.time == 3, self.time == 5
        return np.array([self.time, action[0]], np.float32), self.time, *ends, {}


class Spy:
    rollout = 4

    def __init__(self, observation_space, action_space):
        self.length, self.seen, self.chosen, self.batches = self.rollout, [], [], []

    def act(self, observation, explore):
        self.seen.append(observation)
        self.chosen.append(2 * torch.randn(len(observation), 1))
        return self.chosen[-1]

    def update(self, batch):
        self.batches.append([x.numpy().copy() for x in batch])


@settings(max_examples=10)
@given(st.integers(1, 7), st.integers(1, 3), st.booleans())
def test_a_batch_is_the_latest_steps_in_order_as_act_saw_them(rollout, envs, normalize):
    run = train(Spy, Clock, 5 * rollout * envs, rollout=rollout, envs=envs, normalize=normalize)
    spy = run.agent.learners.each[1].agent
    assert spy.length == rollout and [b[2].shape for b in spy.batches] == [(rollout, envs)] * 5
    now, action, reward, then, terminated, truncated = map(np.concatenate, zip(*spy.batches))
    assert (now == np.stack(spy.seen)).all() and (action == np.stack(spy.chosen)).all()
    if not normalize:
        assert (then[..., 0] == reward).all() and (reward == now[..., 0] + 1).all()
        assert np.allclose(then[..., 1], 5 + 5 * action[..., 0].clip(-1, 1), atol=1e-5)
        assert (truncated == (reward == 5)).all() and (reward[terminated] == 3).all()
        assert ((now[1:, :, 0] == 0) == (terminated | truncated)[:-1]).all()


def test_by_default_it_has_eight_copies_and_no_preset():
    run = rlkit.Run(PPO, CARTPOLE)
    assert (run.settings.envs, run.settings.observation_scale, run.label) == (8, None, "PPO")
    assert "buffer_size" not in run.curves[0].settings and run.curves[0].settings["rollout"] == 256


@pytest.mark.parametrize("agent", TASKS, ids=lambda agent: agent.__name__)
def test_a_seed_learns_as_alone_and_resumes_in_mid_rollout(agent, tmp_path):
    given = {"rollout": 4, "envs": 4, "normalize": True}
    first = train(agent, TASKS[agent], 41, [3, 4, 5], **given)
    later = rlkit.load(first.save(tmp_path / "run"), agent=agent).train(71, progress=False)
    assert_same(later, first.train(71, progress=False))
    assert_as_alone(first.agent, train(agent, TASKS[agent], 112, [5], **given).agent)
    assert first.agent.learners.stacked_updates == 6 or agent not in (PPO, REINFORCE)


class Euros(gym.Env):
    """Buy when the price is below 5,000 euros."""

    observation_space = gym.spaces.Box(0, np.inf, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.price = self.np_random.uniform(4_000, 6_000)
        return np.array([self.price], np.float32), {}

    def step(self, action):
        return np.array([self.price], np.float32), action * (5_000 - self.price), True, False, {}


def test_huge_units_are_scaled_and_leave_no_trace_in_the_optimiser(capsys):
    run = train(PPO, Euros, 1_024, rollout=16)
    assert "normalize=True is now on" in capsys.readouterr().err
    assert (run.evaluate(100).mean(axis=1) > 170).all()  # the best policy earns about 250
    moments = run.agent.learners.instance(0).optimizer.state.values()
    assert max(state["exp_avg_sq"].max() for state in moments) < 1
    assert_as_alone(run.agent, train(PPO, Euros, 1_024, [1], rollout=16).agent)


def test_small_units_are_scaled_without_a_new_start():
    def cents():
        return gym.wrappers.TransformObservation(
            Euros(), lambda x: x / 1e6, Euros.observation_space
        )

    run = train(PPO, cents, 384, rollout=16)
    assert run.settings.normalize and run.agent.learners.instance(0).schedule.last_epoch == 3


def test_a_policy_that_raw_prices_saturate_or_break_gets_a_new_start():
    class Fragile(HandmadeREINFORCE):
        def update(self, batch):
            super().update(batch)
            self.policy.bias.data += 0 * batch.observation.max().exp()

    for agent in HandmadeREINFORCE, Fragile:
        run = train(agent, Euros, 1_200, lr=0.5)
        assert not run.failed and (run.evaluate(100).mean(axis=1) > 100).all()


def test_a_run_that_would_not_learn_from_rollouts_says_so():
    class Late(rlkit.textbook.DQN):
        def __init__(self, observation_space, action_space):
            super().__init__(observation_space, action_space)
            self.rollout = 32

    with pytest.warns(UserWarning, match="only in __init__"):
        rlkit.Run(Late, CARTPOLE)
    with pytest.warns(UserWarning, match="first update comes at step 2,048"):
        rlkit.Run(PPO, CARTPOLE, 1_000)


def test_an_episode_that_an_error_cuts_short_is_truncated():
    class Flaky(Clock):
        calls = 0

        def step(self, action):
            self.calls += 1
            if self.calls == 3:
                raise OSError("The cable came out.")
            return super().step(action)

    run = rlkit.Run(Spy, Flaky, 4, 1, envs=1, normalize=False, eval_every=0)
    with pytest.raises(OSError):
        run.train(progress=False)
    (batch,) = run.train(progress=False).agent.learners.each[0].agent.batches
    assert batch[5][:, 0].tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    "given, words",
    [
        ({"buffer_size": 100}, "Leave out buffer_size="),
        ({"warmup": 5}, "no warm-up"),
        ({"n_step": 3}, "Leave out n_step="),
        ({"replay": "prioritized"}, "Leave out replay="),
        ({"preset": CARTPOLE}, "presets are for replay"),
        ({"rollout": 0}, "rollout"),
        ({"rollout": 10**10}, "smaller rollout"),
        ({"env": SPEAKER_LISTENER}, "this task has a team"),
        ({"agent": rlkit.textbook.DQN, "rollout": 8}, "keyword 'rollout'"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_cure(given, words):
    with pytest.raises((TypeError, ValueError, MemoryError), match=words):
        rlkit.Run(**{"agent": PPO, "env": CARTPOLE} | given)


def test_its_constructor_may_use_the_names_of_replays_settings(tmp_path):
    run = train(SharedPPO, CARTPOLE, 32, rollout=4, batch_size=8, beta=1.5)
    own = rlkit.load(run.save(tmp_path / "run"), agent=SharedPPO).agent.learners.instance(0)
    assert (own.batch_size, own.beta, own.rollout) == (8, 1.5, 4)


def test_a_rollout_that_is_changed_on_the_class_counts_in_the_next_run():
    kind = type("Changed", (PPO,), {})
    for kind.rollout in 8, 16:
        assert rlkit.Run(kind, CARTPOLE).settings.rollout == kind.rollout


def test_a_method_named_rollout_does_not_make_an_agent_on_policy():
    dreamer = type("Dreamer", (rlkit.textbook.DQN,), {"rollout": lambda self: None})
    assert rlkit.Run(dreamer, CARTPOLE).settings.envs == 1


def test_the_tools_that_serve_other_agents_serve_it_too(tmp_path):
    run = train(PPO, PENDULUM, 64, rollout=4, eval_every=32, eval_episodes=1, eval_cap=20)
    policy = rlkit.load_policy(run.policy(1, best=True).save(tmp_path / "policy"))
    assert abs(policy([1, 0, 0])) <= 2 and rlkit.watch(run, max_steps=2)
    assert "No better than random" in [finding.name for finding in run.diagnose()]
    assert len(run.curves[0].series("greedy").values) == 2 and run.plot("greedy")

    builder = RunBuilder(PPO, CARTPOLE, {"steps": 64, "seeds": 1}, None, None)
    assert {"rollout", "clip"} <= {*builder.knobs} and "buffer_size" not in builder.spare()
    assert builder.build({"steps": 32, "rollout": 4}).train(progress=False).agent.updates == 1

    grid, options = {"rollout": [2, 4]}, {"folder": tmp_path, "workers": 1, "progress": False}
    result = rlkit.sweep(PPO, CARTPOLE, grid, 32, 2, **options)
    assert len(result.scores) == 2 and not result.failed


def test_the_command_trains_it_and_goes_on(tmp_path):
    words = ["train", "ppo", CARTPOLE, "--seeds", "2", "--rollout", "4", "--out", str(tmp_path)]
    assert cli.main([*words, "--steps", "40"]) == 0
    assert cli.main([*words, "--steps", "70", "--resume"]) == 0
    assert rlkit.load(tmp_path / "run.rlkit").agent.updates == 2


def test_what_needs_replay_says_so(tmp_path):
    with pytest.raises(TypeError, match="rollout"):
        course.export(tmp_path / "ppo.py", PPO, env=CARTPOLE)
    with pytest.raises(TypeError, match="ppo_agent"):
        course.probe(PPO)


@pytest.mark.slow
@pytest.mark.parametrize("env, goal", [(CARTPOLE, 475), (PENDULUM, -250)])
def test_ppo_learns_with_its_defaults(env, goal):
    run = train(PPO, env, None, range(500, 508))
    scores = run.evaluate(50).mean(axis=1)
    print(f"{env}: median {np.median(scores):.1f} of {np.sort(scores).round(1)}")
    assert np.median(scores) >= goal
    assert run.agent.learners.stacked_updates == run.agent.updates - 1


@pytest.mark.slow
def test_reinforce_learns_cartpole_though_not_steadily():
    """Its seeds end near 130 or near 500, so their median says little. Random actions earn 22."""
    scores = train(REINFORCE, CARTPOLE, None, range(500, 508)).evaluate(50).mean(axis=1)
    assert scores.min() > 80 and scores.mean() > 200 and scores.max() >= 475, scores
