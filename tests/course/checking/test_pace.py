"""A check says which lines will make an agent slow."""

import pytest
import torch

import rlkit
from benchmarks.speed.everyday import DiceDQN, MaskedDQN
from rlkit import textbook
from rlkit.course.checking.pace import slow_lines
from rlkit.course.checking.subject import BOX, DISCRETE, TEAM

pytest.importorskip("numba")


class Slow(textbook.DQN):
    def next_value(self, next_observation):
        value = super().next_value(next_observation)
        self.highest = value.numpy().max()
        self.good = value[value > value.mean()].sum()
        return value + 0 * torch.empty(len(value)).normal_()


def test_a_passed_check_lists_every_slow_line_with_its_cure_and_the_wait():
    result = rlkit.check("dqn_agent", Slow)
    assert result.passed and "two or three minutes" in result.message
    for part in "value.numpy()", "value[value >", "Multiply by the mask", "randn or randperm":
        assert part in result.message


@pytest.mark.parametrize(
    ("agent", "task"),
    [(textbook.DQN, DISCRETE), (DiceDQN, DISCRETE), (textbook.TD3, BOX), (textbook.MADDPG, TEAM)],
)
def test_an_agent_that_stacks_is_told_nothing(agent, task):
    assert slow_lines(agent, task) == ""

    class Printing(agent):
        def update(self, batch):
            print("updating")
            return super().update(batch)

    assert "it prints" in slow_lines(Printing, task).lower()


def test_masked_rows_are_named():
    assert "values[going]" in slow_lines(MaskedDQN, DISCRETE)
