"""Train an agent on environments with known answers, and compare what it learned."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from rlkit.agents.ddpg import DDPG
from rlkit.agents.dqn import DQN
from rlkit.agents.maddpg import MADDPG
from rlkit.agents.plain import trainable
from rlkit.course.checking.probes.catalogue import GAMMA, PROBES, Probe
from rlkit.course.checking.probes.report import Measurement, Report
from rlkit.run import Run
from rlkit.stacked import plugins

_UPDATES = 250
_RUN: dict[str, Any] = {"batch_size": 32, "buffer_size": 512, "warmup": 50, "eval_every": 0}
_RUN |= {"learn_every": 1, "n_step": 1}  # whatever a plain agent's own defaults are
_LEARNING: dict[str, Any] = {"gamma": GAMMA, "lr": 0.02, "lr_floor": 0.1, "tau": 0.2}
# A plain agent is given those of these that its constructor names.
_PLAIN: dict[str, Any] = {"lr": 0.01, "lr_updates": _UPDATES, "weight_decay": 0.0, "noise": 0.2}
_TUNED: dict[type, dict[str, Any]] = {
    DQN: {"epsilon": 0.8},
    DDPG: {"noise_scale": 0.2},
    MADDPG: {"logit_penalty": 0.01, "actor_lr": 5e-3},
}
_RARE_SYNC = (
    "This agent has no keyword sync_every or tau. If it syncs less often than every 25 updates, "
    "values that need several steps read too low even without a bug."
)


def probe(
    agent: type, name: str | None = None, *, seeds: int | Sequence[int] = 3, **keywords: Any
) -> Report:
    """Run the probe called `name`, or all that suit `agent`: a plain class or a built-in one.

    Give functions by the keywords that `rlkit.train` takes, and `replay="prioritized"` for PER.
    A plain agent may also be given its own keywords, other than `gamma`.
    """
    if trainable(agent).Settings.on_policy:
        raise TypeError('Probes read Q-values. Use rlkit.check("ppo_agent" or "reinforce_agent").')
    own = _own_keywords(agent) or set()
    trainable(agent).Settings.asked(keywords)
    for key, value in keywords.items():
        if not (callable(value) or key in {"replay", *own} - {"gamma"}):
            raise ValueError(
                f"A probe's known answers depend on its own settings, so leave out {key}=."
            )
    return run_probes(agent, keywords, name, seeds)


def suitable(agent: type, given: dict[str, Any]) -> list[str]:
    """The names of the probes for this agent, the simplest first."""
    kinds = {_family(agent).__name__}
    if kinds == {"DQN"} and given.get("replay") == "prioritized":
        kinds.add("PER")
    names = [name for name, each in PROBES.items() if kinds.intersection(each.kinds)]
    return [name for name in names if name != "slow target" or _sync_can_be_set(agent)]


def _sync_can_be_set(agent: type) -> bool:
    own = _own_keywords(agent)
    return own is None or bool(own & {"tau", "sync_every"})


def run_probes(
    agent: type, given: dict[str, Any], name: str | None, seeds: Any, wrapper: Any = None
) -> Report:
    names = suitable(agent, given)
    if name is not None and name not in names:
        raise ValueError(f"There is no probe {name!r} for this agent. Choose from {names}.")
    chosen = [PROBES[each] for each in names if name in (None, each)]
    findings = tuple(f for each in chosen for f in _run(each, agent, given, seeds, wrapper))
    return Report(findings, "" if _sync_can_be_set(agent) else _RARE_SYNC)


def _run(probe: Probe, agent: type, given: dict, seeds: Any, wrapper: Any) -> Iterator[Measurement]:
    family, own = _family(agent), _own_keywords(agent)
    steps = probe.settings.get("warmup", _RUN["warmup"]) + _UPDATES
    if own is None:
        settings = _LEARNING | _TUNED[family] | probe.settings | given
        settings |= {"hidden": (32,), "lr_steps": steps}
        if "sync" in given and not plugins.accepts(given["sync"], 3):  # a hard update takes no tau
            settings["sync_every"] = round(1 / settings["tau"])
    else:
        wanted = _LEARNING | _PLAIN | given | probe.settings
        wanted["sync_every"] = round(1 / wanted["tau"])
        settings = {k: v for k, v in wanted.items() if k in {*own, *given, *_RUN, "alpha", "beta"}}
    make = _maker(probe, family)
    env = (lambda: wrapper(make())) if wrapper else make
    with contextlib.redirect_stderr(io.StringIO()):  # seeds that run in turn cost little here
        run = Run(agent, env, steps, seeds, **_RUN | settings)
        for _ in run.progress():
            pass
    for reading in probe.readings:
        if own is None or reading.needs in {"", *own}:
            got = torch.as_tensor(reading.gauge(run.agent)).detach()
            by_seed = got.double().numpy().reshape(len(run.seeds))
            by_seed[[seed in run.failed for seed in run.seeds]] = np.nan
            yield Measurement(probe.name, reading, by_seed)


def _maker(probe: Probe, family: type) -> Any:
    if family is MADDPG:
        return probe.make
    return partial(probe.make, actions=2 if family is DQN else None)


def _own_keywords(agent: type) -> set[str] | None:
    """Those that a plain agent's constructor names. None for a built-in agent."""
    kind = trainable(agent)
    if kind is agent:
        return None
    if "gamma" not in (own := set(kind.Settings.defaults)):  # type: ignore[attr-defined]
        raise TypeError(f"A probe sets the discount, so {agent.__name__} needs a keyword `gamma`.")
    return own


def _family(agent: type) -> type:
    """The built-in agent that takes the same spaces. A plain agent is tried on each kind."""
    errors = []
    for family, name in {DQN: "one step", DDPG: "one step", MADDPG: "own pay"}.items():
        if issubclass(agent, family):
            return family
        try:
            if trainable(agent) is not agent:
                Run(agent, _maker(PROBES[name], family), 1, 1, **_RUN)
                return family
        except Exception as error:
            errors.append(f"As a {family.__name__}: {type(error).__name__}: {error}")
    raise TypeError("\n".join([f"No probe suits {agent.__name__}.", *errors]))
