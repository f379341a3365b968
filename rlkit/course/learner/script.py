"""A learner's agent and loop, as one script that trains without rlkit."""

import ast
import hashlib
import inspect
import os
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch

from rlkit import buffers
from rlkit.agents.normalizer import Normalizer
from rlkit.agents.plain_settings import is_on_policy, settings_for
from rlkit.course.learner.authorship import origin_of
from rlkit.course.learner.sources import Sources
from rlkit.presets import PRESETS
from rlkit.support.files import free_name, write_atomically
from rlkit.support.limits import COUNT
from rlkit.support.process import unseen
from rlkit.textbook import loop as textbook
from rlkit.training.loop import Loop

_MAIN = """\
def main(seed=0):
    torch.manual_seed(seed)
    np.random.seed(seed)
    env = {env}
    env.reset(seed=seed)
    agent = {agent}(env.observation_space, env.action_space{keywords})
    buffer, rng = {buffer}({buffer_size:_}), np.random.default_rng(seed)
    steps, warmup, batch_size = {steps:_}, {warmup:_}, {batch_size}
    print(f"Training for {{steps:,}} steps.")
    returns = {loop}(agent, env, buffer, steps, warmup, batch_size, rng){in_task_units}
    for start in range(0, len(returns), 20):
        mean = np.mean(returns[start : start + 20])
        print(f"From episode {{start + 1}}: mean return {{mean:.1f}}")
    return agent, returns


if __name__ == "__main__":
    torch.set_num_threads(1)  # small networks run fastest on one thread
    torch.set_flush_denormal(True)  # tiny numbers in Adam's averages would slow it down
    main()
"""


def export(
    path: str | os.PathLike[str],
    agent: Any,
    loop: Any = textbook.training_loop,
    buffer: Any = textbook.ReplayBuffer,
    *,
    env: Any = "CartPole-v1",
    steps: int = 20_000,
    **keywords: Any,
) -> Path:
    """Write `agent`, `loop` and `buffer`, with all that they use, as a script that trains them.

    `env` is a Gymnasium id or your own class. Other keywords go to the agent's constructor.
    With no preset, one seed first trains briefly, and the script gets its units from `normalize`.
    A file that is already there is replaced only if it is an export that nobody has edited.
    Otherwise the script goes beside it, with a number in its name. The result is its path.
    """
    if not (hasattr(agent, "act") and _takes(agent, keywords)) or hasattr(agent, "Settings"):
        raise TypeError(
            "Export takes a plain agent's class, such as rlkit.textbook.DQN, and keywords that its "
            f"constructor names, as plain numbers or text. It was given {agent!r} and {keywords}."
        )
    if is_on_policy(agent):
        raise TypeError("The script's loop learns from replay, so it cannot train with a rollout.")
    sources = Sources({buffers.ReplayBuffer: textbook.ReplayBuffer}, reserved=["main"])
    for name, module in {"gymnasium": gymnasium, "np": np, "torch": torch}.items():
        sources.add(module, name)
    preset = next((p for (_, task), p in PRESETS.items() if task == env), {})
    own = {name: p.default for name, p in inspect.signature(agent).parameters.items()} | keywords
    steps = COUNT.clean("steps", steps)
    warmup = min(own.get("warmup") or preset.get("warmup", 1_000), steps // 2)
    names = {"agent": sources.add(agent), "buffer": sources.add(buffer), "loop": sources.add(loop)}
    calls, back = _making(env, preset.get("observation_scale"), sources), ""
    ambiguous = settings_for(agent).ambiguous  # keywords that a run would not pass on
    if preset.get("normalize", not preset):
        trial: dict[str, Any] = {k: v for k, v in keywords.items() if k not in ambiguous}
        trial |= {"warmup": warmup, "eval_every": 0}
        with unseen(), Loop(agent, env, min(steps, 20_000), 1, **trial) as run:
            list(run.progress())
        calls += _normalizing(run.agent.normalizer)
        if (unit := run.agent.normalizer.reward_unit.item()) != 1:
            calls.append(f"gymnasium.wrappers.TransformReward(env, lambda r: r / {unit:g})")
            back = f"\n    returns = [{unit:g} * each for each in returns]  # in the task's units"
    main = _MAIN.format(
        **names,
        env="\n    env = ".join(calls),
        in_task_units=back,
        keywords="".join(f", {name}={value!r}" for name, value in keywords.items()),
        steps=steps,
        warmup=warmup,
        batch_size=int(own.get("batch_size") or 64),
        buffer_size=int(own.get("buffer_size") or 50_000),
    )
    body = "\n\n\n".join(["\n".join(sorted(sources.imports)), *sources.definitions, main])
    body = f"# The code behind this script ({origin_of(agent, loop, buffer)}).\n{body}"
    free = free_name(wanted := Path(path), "_", _edited)
    if free != wanted:
        print(f"{wanted} holds your own work, so it stays as it is. The new script is {free}.")
    return write_atomically(free, _signed(body).encode())


def _edited(path: Path) -> bool:
    if not path.is_file():
        return False
    text = path.read_text("utf-8", errors="replace")
    return text != _signed(text.partition("\n")[2])


def _takes(agent: Any, keywords: dict[str, Any]) -> bool:
    try:
        inspect.signature(agent).bind(None, None, **ast.literal_eval(repr(keywords)))
    except (TypeError, ValueError, SyntaxError):
        return False
    return True


def _making(env: Any, scale: Any, sources: Sources) -> list[str]:
    """The calls that make the environment, with the spaces that a plain agent expects."""
    if isinstance(env, str) and env.startswith("rlkit/"):
        raise ValueError(f"{env} needs rlkit. Choose a Gymnasium task, or give your own class.")
    made = gymnasium.make(env) if isinstance(env, str) else env()
    if not isinstance(made, gymnasium.Env):
        raise TypeError("The exported loop trains one agent, so it needs a Gymnasium environment.")
    made.close()
    calls = [f"gymnasium.make({env!r})" if isinstance(env, str) else f"{sources.add(env)}()"]
    if not isinstance(made.observation_space, gymnasium.spaces.Box):
        calls.append("gymnasium.wrappers.FlattenObservation(env)")
    if scale:
        scaled = f"lambda x: x * np.float32({scale})"
        calls.append(f"gymnasium.wrappers.TransformObservation(env, {scaled}, None)")
    if isinstance(made.action_space, gymnasium.spaces.Box):
        calls.append("gymnasium.wrappers.RescaleAction(env, -1, 1)")
    elif isinstance(space := made.action_space, gymnasium.spaces.Discrete) and space.start:
        shifted = f"lambda a: {space.start} + a, gymnasium.spaces.Discrete({space.n})"
        calls.append(f"gymnasium.wrappers.TransformAction(env, {shifted})")
    return calls


def _normalizing(units: Normalizer) -> list[str]:
    """The call that gives the observations these units, if they differ from the task's."""
    if not units.centre.any() and (units.factor == 1).all():
        return []
    centre, factor = (f"np.float32({x.ravel().tolist()})" for x in (units.centre, units.factor))
    standard = f"(np.ravel(x) - {centre}) * {factor}"
    if np.isfinite(largest := units.largest.max()):
        standard = f"np.clip({standard}, -{largest:g}, {largest:g})"
    scaled = f"lambda x: np.reshape({standard}, np.shape(x))"
    return [f"gymnasium.wrappers.TransformObservation(env, {scaled}, None)"]


def _signed(body: str) -> str:
    digest = hashlib.sha256(body.encode()).hexdigest()[:8]
    return f"# Run this file with Python. It does not need rlkit. (Export {digest})\n{body}"
