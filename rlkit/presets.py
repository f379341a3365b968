"""Steps and settings that are known to learn, by agent and environment id."""

from dataclasses import fields
from typing import Any

from rlkit import rules
from rlkit.agents.plain import PlainAgent, trainable
from rlkit.agents.settings import RunSettings
from rlkit.support.wording import suggestion

DEFAULT_STEPS, ON_POLICY_STEPS = 20_000, 100_000

# A preset for "Agent" on an id also serves that agent's subclasses, and in part any plain agent.
PRESETS: dict[tuple[str, str], dict[str, Any]] = {
    ("DQN", "CartPole-v1"): {
        "steps": 50_000,
        # Most failures are a slow drift off the track. Magnifying the inputs, which are tiny
        # while the pole stands, and large batches make them rarer. The rest is textbook.DQN's.
        "observation_scale": (5.0, 4.0, 20.0, 3.0),
        "batch_size": 128,
        "lr": 3e-3,
        "lr_floor": 0.05,
        "lr_steps": 48_000,
        "warmup": 500,
        "learn_every": 4,
        "tau": 1.0,
        "sync_every": 50,
        "epsilon_end": 0.02,
        "epsilon_steps": 8_000,
        "beta_steps": 50_000,
        "eval_every": 2_500,
    },
    ("DQN", "rlkit/Catch-v0"): {
        "steps": 3_000,
        "hidden": (64,),
        "gamma": 0.9,
        "lr": 1.5e-3,
        "lr_floor": 0.2,
        "lr_steps": 4_000,
        "batch_size": 48,
        "warmup": 500,
        "buffer_size": 5_000,
        "learn_every": 2,
        "tau": 0.2,
        "epsilon_end": 0.3,
        "epsilon_steps": 2_000,
        "eval_every": 500,
        "eval_episodes": 10,
    },
    # Fast and noisy on purpose, which makes overestimation large enough to see.
    ("DQN", "rlkit/DiscretePendulum-v0"): {
        "steps": 10_000,
        "hidden": (32, 32),
        "gamma": 0.98,
        "lr": 1e-2,
        "batch_size": 32,
        "tau": 1.0,
        "sync_every": 50,
        "epsilon": 0.01,
        "eval_every": 500,
    },
    ("DQN", "rlkit/Lock-v0"): {
        "steps": 12_000,
        "hidden": (64,),
        "gamma": 0.9,
        "lr": 2e-3,
        "batch_size": 16,
        "buffer_size": 16_384,
        "learn_every": 4,
        "tau": 1.0,
        "sync_every": 10,
        "epsilon": 1.0,  # a seed then collects the same transitions, however it replays them
        "alpha": 1.0,
        "beta_steps": 12_000,
        "priority_epsilon": 1e-3,
        "eval_every": 250,
        "eval_episodes": 1,
    },
    ("DDPG", "Pendulum-v1"): {
        "steps": 8_000,
        "observation_scale": (2.0, 2.0, 0.4),  # a spin of up to 8 would drown the angle
        "noise_scale": 0.3,
        "lr": 2e-3,
        "lr_floor": 0.1,
        "lr_steps": 8_000,
        "gamma": 0.98,
        "eval_every": 1_000,
    },
    ("DQN", "Acrobot-v1"): {
        "steps": 60_000,
        "epsilon_hold": 4,
        "lr": 3e-3,
        "lr_floor": 0.05,
        "lr_steps": 60_000,
        "learn_every": 4,
        "tau": 0.05,
        "epsilon_steps": 10_000,
        "eval_every": 5_000,
    },
    ("DQN", "MountainCar-v0"): {
        "steps": 80_000,
        "observation_centre": (-0.5, 0.0),
        "observation_scale": (3.0, 40.0),  # the speed never passes 0.07
        "lr": 3e-3,
        "lr_floor": 0.02,
        "lr_steps": 80_000,
        "learn_every": 4,
        "tau": 1.0,
        "sync_every": 30,
        "epsilon_hold": 20,  # a new random push at every step never gets up the hill
        "epsilon_steps": 30_000,
        "eval_every": 5_000,
    },
    ("DQN", "LunarLander-v3"): {
        "steps": 250_000,  # it learns to hover long before it dares to land
        "target": rules.double_q_target,
        "observation_scale": (2.0, 1.0, 2.0, 2.0, 3.0, 3.0, 1.0, 1.0),
        "hidden": (128, 128),
        "lr_floor": 0.2,
        "lr_steps": 250_000,
        "buffer_size": 100_000,
        "learn_every": 4,
        "tau": 0.02,
        "epsilon_end": 0.1,
        "epsilon_steps": 30_000,
        "eval_every": 20_000,
        "eval_episodes": 3,
    },
    ("DDPG", "MountainCarContinuous-v0"): {
        "steps": 30_000,
        "observation_centre": (-0.5, 0.0),
        "observation_scale": (3.0, 40.0),
        # Only a long push one way and then the other reaches the flag, so the noise must drift.
        "noise": "ou",
        "noise_scale": 0.3,
        "noise_theta": 0.03,
        "noise_floor": 0.2,
        "noise_steps": 30_000,
        "lr_floor": 0.1,
        "lr_steps": 30_000,
        "learn_every": 3,
        "eval_every": 5_000,
        "eval_episodes": 3,
    },
    ("MADDPG", "rlkit/SpeakerListener-v0"): {
        "steps": 30_000,
        # The goal's colour, 0.65 against 0.15, is too faint for an untrained speaker to tell apart.
        # The listener's offsets to the landmarks, and the word that it hears, are magnified too.
        "observation_centre": (0.32,) * 3 + (0.0,) * 11,
        "observation_scale": (12.0,) * 3 + (1.0,) * 2 + (2.0,) * 6 + (4.0,) * 3,
        "hidden": (32, 32),
        "gamma": 0.85,
        "loss": "huber",
        "actor_lr": 4e-3,
        "critic_lr": 8e-3,
        "lr_floor": 0.02,
        "lr_steps": 30_000,
        "logit_penalty": 3e-3,
        "weight_decay": 1e-4,
        "buffer_size": 12_000,  # old steps were played with another language
        "batch_size": 128,
        "warmup": 200,
        "learn_every": 5,
        "tau": 0.1,
        "eval_every": 2_500,
        "eval_episodes": 20,
    },
}


def resolve(agent: type, env: Any, given: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    """The preset's steps, and its settings with `given` laid over them."""
    kind = trainable(agent)
    kind.Settings.asked(given)  # refuse a bad setting before anything is built
    if kind.Settings.on_policy:
        if given.get("preset"):
            raise ValueError(f"The presets are for replay, which {agent.__name__} lacks. Leave out preset=.")
        return ON_POLICY_STEPS, dict(given)
    lent, lineage = given.get("preset"), [each.__name__ for each in agent.__mro__]
    suited = {name: preset for (name, task), preset in PRESETS.items() if task == (lent or env)}
    if plain := issubclass(kind, PlainAgent):  # it keeps its constructor's own defaults
        ours = {"steps", *(each.name for each in fields(RunSettings))}
        preset = {k: v for k, v in next(iter(suited.values()), {}).items() if k in ours}
    else:
        preset = dict(next((suited[name] for name in lineage if name in suited), {}))
    if lent is not None and not preset:
        known = [task for name, task in PRESETS if plain or name in lineage]
        hint = suggestion(lent, known) or f" It has: {', '.join(known)}."
        raise ValueError(f"There is no preset {lent!r} for {agent.__name__}.{hint}")
    if preset and given.get("normalize") is None:  # it has been scaled by hand
        given = given | {"normalize": False}
    steps = preset.pop("steps", DEFAULT_STEPS)
    if plain and not given.get("old_file"):  # its constructor's batch_size, say, is replay's too
        preset |= {k: v for k, v in kind.Settings.shared.items() if isinstance(v, int | float)}  # type: ignore[attr-defined]
    # A setting that was asked for must not be undone by its companions in the preset.
    if "lr" in given:
        preset.pop("actor_lr", None), preset.pop("critic_lr", None)
    if "tau" in given and given["tau"] != 1 and preset.get("tau") == 1:
        preset.pop("sync_every", None)
    return steps, preset | given


def settings(agent: type, env: Any, given: dict[str, Any]) -> Any:
    """The settings that a run with these keywords would have."""
    return trainable(agent).Settings.of(resolve(agent, env, given)[1])


def label(agent: type, env: Any, chosen: RunSettings) -> str:
    """The algorithm's usual name, and the numbers, choices and networks that were changed."""
    name, now = agent.__name__, chosen.described()
    usual = settings(agent, chosen.preset or env, {}).described()
    if agent.__module__.startswith("rlkit.textbook") and name in ("DQN", "DDPG", "MADDPG"):
        name = f"textbook {name}"  # a tuned agent has the same name
    if now.get("target") == rules.double_q_target.__name__:
        name = f"Double {name}"
    if chosen.replay == "prioritized":
        name += " + PER"
    own = getattr(chosen, "defaults", ())
    changes = [
        f"{key}={value:g}"
        if isinstance(value, float)
        else f"{key}={now[key] if callable(value) else value}"
        for key, value in sorted(vars(chosen).items(), key=lambda item: item[0] not in own)
        if now.get(key) != usual.get(key)
        and now[key] != "prioritized"
        and (not callable(value) or key.endswith("network") or key in own)
        and not key.startswith(("eval_", "observation_"))
        and key not in ("action_mask", "preset", "track")
        and (key != "normalize" or value)
    ]
    return ", ".join([name, *changes[:3], *(["…"] if changes[3:] else [])])
