"""Trying a plain agent's first update on a copy, to catch what would otherwise fail silently."""

from typing import Any

import torch
from torch import Tensor

from rlkit.agents.plain_calls import Batch, Methods, Rollout
from rlkit.stacked.learners import Learners
from rlkit.stacked.tensors import each_tensor
from rlkit.support.object_state import find
from rlkit.support.process import unseen

_PATIENCE = 1_000  # an agent may wait for a number of steps, or learn at only some updates
_ROLLOUTS = 50


def first_rows(batch: Any) -> Any:
    """Observations from each seed's batch, as `act` takes them."""
    return each_tensor(lambda x: x[:, :1] if isinstance(batch, Batch) else x[:, 0], batch[0])


def rehearse(learners: Learners, methods: Methods, batch: Any, n_step: int) -> None:
    name, alone = methods.name, learners.copy(training=True, count=1)
    agent, batch = alone.each[0].agent, each_tensor(lambda x: x[:1], batch)
    if isinstance(batch, Rollout):  # raw numbers or equal rewards may rightly give no gradient
        uneven = torch.arange(batch.reward.numel()).view_as(batch.reward).sin()
        batch = batch._replace(observation=batch.observation.tanh(), reward=uneven)
    row, patience = first_rows(batch), _PATIENCE if isinstance(batch, Batch) else _ROLLOUTS
    weights = [x for x in find(agent).originals if isinstance(x, Tensor) and x.requires_grad]
    if not weights:  # a table, or a fixed rule
        weights = [torch.tensor(torch.nan)]  # it never equals itself
    before, reads = [x.detach().clone() for x in weights], Batch.reads_of_steps
    try:
        with unseen(), learners.make.outside.uncollected():
            for _ in range(patience):
                alone(methods.update, batch, learns=True)
                if changed := not all(map(torch.equal, weights, before)):
                    break
                alone(methods.act, row, True)
                batch = batch._replace(reward=each_tensor(lambda x: x + 1, batch.reward))
    except Exception:  # the real update will show it, in its place
        return
    if not changed:
        raise ValueError(
            f"{name}.update changed no weight in {patience:,} tries, so the agent cannot learn. "
            "Look for a missing loss.backward() or optimizer.step(), or an optimiser that was "
            "given another network's parameters."
        )
    if n_step > 1 and Batch.reads_of_steps == reads:
        raise ValueError(
            f"With n_step={n_step}, the next observation lies several steps ahead, but "
            f"{name}.update never reads batch.steps. Discount it by gamma ** batch.steps."
        )
