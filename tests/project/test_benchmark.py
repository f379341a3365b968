"""The speed benchmark still runs. Nothing here depends on how fast."""

import math
import subprocess
import sys

import pytest

from benchmarks.speed import ours, parts, products, stages, work
from benchmarks.speed.harness import ROOT


def test_the_command_prints_the_hardware_and_a_table():
    command = [sys.executable, "-m", "benchmarks.speed", "dqn", "--scale", "0.001"]
    command += ["--repeats", "2", "--seeds", "2"]
    output = subprocess.check_output(command, cwd=ROOT, encoding="utf-8", errors="replace")
    assert " cores, " in output
    assert "| rlkit | 2 | " in output
    assert "| Matrix products alone" in output


@pytest.mark.parametrize("part", ["options", "own-code", "teams", "solve-pendulum", "ppo"])
def test_a_part_makes_its_table(part, monkeypatch):
    def here(sides, repeats):
        """Without a process for each side, which would take seconds to start."""
        made = {
            name: getattr(ours, side.measurement.removeprefix("ours."))(**side.arguments)
            for name, side in sides.items()
        }
        return {name: [next(each) | {"peak_mb": 0}] for name, each in made.items()}

    monkeypatch.setattr(parts, "measure", here)
    monkeypatch.setattr(parts, "_has_sb3", lambda: False)
    monkeypatch.setattr(parts, "_has_rejax", lambda python: False)
    text = parts.PARTS[part](parts.Plan(1, [2], 0.001, sys.executable))
    assert {"solve-pendulum": "unsolved", "ppo": "| rlkit.textbook |"}.get(
        part, "| 1.00× |"
    ) in text


@pytest.mark.parametrize("agent", ["DQN", "DDPG", "textbook DQN"])
def test_the_profile_finds_every_stage_and_counts_none_twice(agent):
    figures = next(stages.profile(agent, 2, 20))
    assert (figures.pop("Guarding stacked updates") > 0) == ("textbook" in agent)
    assert len(figures) == 8
    assert min(figures.values()) > 0


@pytest.mark.parametrize(
    ("means", "steps"), [([500, 160, 480, 500], 2), ([500, 500], 0), ([500, math.nan], math.inf)]
)
def test_a_task_is_solved_from_when_it_stays_solved(means, steps):
    checks = [(i / 2, i, mean) for i, mean in enumerate(means)]
    assert work.stays_solved("DQN", checks) == (steps / 2, steps)


def test_a_seed_that_always_passes_has_solved_it_at_the_first_check(monkeypatch):
    monkeypatch.setitem(work.SOLVED, "DQN", 0)
    monkeypatch.setitem(work.CHECK_EVERY, "DQN", 30)
    figures = next(ours.solve("DQN", 2, 90))
    assert figures["steps"] == 30
    assert math.isfinite(figures["seconds"])


def test_the_products_of_a_dqn_step_counted_by_hand():
    forward = 2 * (4 * 64 + 64 * 64 + 64 * 2)
    assert products.operations("DQN") == forward + 64 * (4 * forward - 2 * 4 * 64)


def test_sb3_is_counted_in_the_same_way(monkeypatch):
    pytest.importorskip("stable_baselines3")
    from benchmarks.speed import peer_sb3

    monkeypatch.setitem(work.SOLVED, "DDPG", -10_000)
    monkeypatch.setitem(work.CHECK_EVERY, "DDPG", 30)
    monkeypatch.setattr(work, "CHECK_EPISODES", 1)
    assert next(peer_sb3.solve("DDPG", 90))["steps"] == 30
