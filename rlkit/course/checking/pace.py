"""Telling a learner, before any training, which lines of their agent will make it slow."""

from contextlib import suppress
from typing import Any

from gymnasium.spaces import Box, Discrete
from torch.utils.data import default_collate

from rlkit.agents.plain import trainable
from rlkit.agents.plain_calls import Rollout
from rlkit.agents.plain_rehearsal import first_rows
from rlkit.agents.plain_settings import is_on_policy
from rlkit.course.checking.subject import ExamTask
from rlkit.stacked import fast_layers
from rlkit.stacked.learners import COST
from rlkit.support.process import unseen


def slow_lines(answer: Any, *tasks: ExamTask) -> str:
    """Sentences for a check's verdict; none if its seeds can update together on these tasks."""
    found: list[str] = []
    for task in tasks if fast_layers.available() else ():
        with suppress(Exception), unseen():  # training will show any error, in its place
            found = _obstacles(answer, task)
            break
    if not found:
        return ""
    wait = f"a minute's training with the lesson's agent will take {COST} minutes"
    listed = " ".join(f"({i}) {each[0].upper()}{each[1:]}" for i, each in enumerate(found, start=1))
    return f" It will be slow, though: its seeds must update in turn, so {wait}. {listed}"


def _obstacles(answer: Any, task: ExamTask) -> list[str]:
    seen = task.pack([Box(-1, 1, (size,)) for size in task.sizes])
    spaces = seen, task.pack([Discrete(n) if n else Box(-1, 1, (2,)) for n in task.choices])
    short = {"rollout": 16} if is_on_policy(answer) else {}
    agent: Any = trainable(answer).from_spaces(spaces, [0, 1], short)
    batch = default_collate([task.batch(task.rows(128 if short else 64, s)) for s in (0, 1)])
    if short:
        batch = Rollout(*(x.unflatten(1, (16, 8)) for x in (*batch[:5], batch.weight == 0)))
    methods = agent.methods
    return agent.learners.obstacles(methods.act, first_rows(batch), methods.update, batch)
