"""`rlkit.watch`: who acts in the episode that is filmed."""

from typing import Any, cast

from rlkit.display.film import Actor, Clip, film
from rlkit.envs.making import EnvSource
from rlkit.run import Run
from rlkit.support.limits import COUNT, Limits
from rlkit.support.user_code import takes


def watch(
    what: Run | Actor | EnvSource,
    seed: int | None = None,
    *,
    env: EnvSource | None = None,
    episode: int = 0,
    max_steps: int = 1_000,
    label: str | None = None,
) -> Clip:
    """Animate one episode of a run's greedy policy, of a policy in `env`, or of a random agent.

    Give a run, a policy with `env=`, or an environment alone. `seed` picks one of a run's seeds: by
    default the first that has not failed. `episode` picks the start, which is alike for all agents.
    """
    actor: Any = what
    if isinstance(what, Run):
        seed = usual_seed(what) if seed is None else seed
        name = f"{what.label}, seed {seed}" + (" (diverged)" if seed in what.failed else "")
        actor, env = what.policy(seed), what.env if env is None else env
    elif seed is not None:
        raise ValueError("seed= picks one of a run's seeds. For another start, use episode=.")
    elif env is not None and callable(what):
        name = "Policy"
    elif env is None and (not callable(what) or takes(what, 0)):  # a policy takes one argument
        actor, env, name = None, cast(EnvSource, what), "Random actions"
    else:
        raise TypeError("Give watch a run, an environment alone, or a policy with env= to act in.")
    episode = Limits(0, whole=True).clean("episode", episode)
    name = name if label is None else str(label)
    return film(actor, env, name, episode, COUNT.clean("max_steps", max_steps))


def usual_seed(run: Run) -> int:
    return next((seed for seed in run.seeds if seed not in run.failed), run.seeds[0])
