"""The capstone's check wants all four ideas."""

import pytest

import rlkit
from rlkit import textbook


class Single(textbook.DuelingDQN):
    next_value = textbook.DQN.next_value


def without(field):
    def update(self, batch):
        return textbook.DuelingDQN.update(self, batch._replace(**{field: batch.weight**0}))

    return type("Forgetful", (textbook.DuelingDQN,), {"update": update})


@pytest.mark.parametrize(
    "agent, mistake",
    [
        (textbook.DoubleDQN, "no value stream"),
        (without("steps"), "steps ignored"),
        pytest.param(without("weight"), "weights never reach the loss", marks=pytest.mark.slow),
        pytest.param(Single, "still plain DQN", marks=pytest.mark.slow),
        pytest.param(textbook.DuelingDQN, None, marks=pytest.mark.slow),
    ],
)
def test_a_missing_idea_is_named(agent, mistake):
    result = rlkit.check("capstone_agent", agent)
    assert (result.passed, result.mistake) == (mistake is None, mistake), result.message
