"""Lesson 12's exercise: one agent with four of the course's ideas."""

import torch

from rlkit import textbook
from rlkit.course.checking.exam import Exam, WholeAgent
from rlkit.course.checking.result import NotYet
from rlkit.course.checking.subject import DISCRETE
from rlkit.course.exercises import lesson_02, lesson_03, lesson_10

_PARTS = lesson_10.n_step_agent, lesson_03.per_agent, lesson_02.double_dqn_agent
_MISTAKES = {name: text for part in _PARTS for name, text in part.diagnoses.items()}


def _is_dueling(exam: Exam) -> None:
    agent = exam.new()
    q = agent.call({}, agent.agent.q, torch.randn(6, 5)) if hasattr(agent.agent, "q") else None
    if not (getattr(q, "requires_grad", False) and q.shape == (6, 3)):  # type: ignore[union-attr]
        raise NotYet("The agent needs a method `q` that returns `self.online(observation)`.")
    lesson_10.require_two_streams({}, q, [x for x in agent.actor() if x.requires_grad])  # type: ignore[arg-type]


capstone_agent = WholeAgent(
    textbook.DuelingDQN,
    _MISTAKES | lesson_10.STREAM_MISTAKES,
    DISCRETE,
    [_is_dueling, *dict.fromkeys(each for part in _PARTS for each in part.experiments)],
)
