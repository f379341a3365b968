"""Tiny budgets, imposed from outside, so that neither lessons nor library hold a test switch."""

import functools
import inspect

from rlkit.display import film

STEPS = 200  # beyond the warm-up, so that the learner's functions are really called
EPISODES = 2
FRAMES = 4  # of a clip, whose episode is still played to its end

_ALL_FRAMES = film._MOST_FRAMES
_tiny = False


def tiny():
    """From here on, cut every run, evaluation, sweep and clip in this process short."""
    global _tiny
    _install()
    _tiny, film._MOST_FRAMES = True, FRAMES


def full():
    global _tiny
    _tiny, film._MOST_FRAMES = False, _ALL_FRAMES


def _cap(owner, name, argument, limit):
    """While budgets are tiny, replace `argument` of a function by `limit(its arguments)`."""
    original = getattr(owner, name)
    signature = inspect.signature(original)

    @functools.wraps(original)
    def capped(*args, **kwargs):
        if not _tiny:
            return original(*args, **kwargs)
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        call.arguments[argument] = limit(**call.arguments)
        return original(*call.args, **call.kwargs)

    setattr(owner, name, capped)


def _few_steps(self, steps, **_):
    wanted = self.planned_steps - self.steps if steps is None else steps
    allowed = max(self.settings.warmup - self.steps, 0) + STEPS
    return steps if wanted <= allowed else allowed


def _early_evaluations(agent, settings, **_):
    """A short run must still have a greedy curve for its lesson to plot."""
    every = min(settings.get("eval_every", STEPS), STEPS)
    if hasattr(agent, "rollout"):  # or it would end before its first update
        settings = settings | {"rollout": 8}
    return {**settings, "eval_every": every, "eval_episodes": 1}


def _plan_little(owner):
    """A tiny run plans few steps, so that it counts as finished."""
    original = owner.__init__

    @functools.wraps(original)
    def init(self, *args, **kwargs):
        original(self, *args, **kwargs)
        if _tiny:
            self.planned_steps = min(self.planned_steps, self.settings.warmup + STEPS)

    owner.__init__ = init


@functools.cache
def _install():
    from rlkit import Run, sweeps
    from rlkit.sweeps import together

    _cap(Run, "__init__", "settings", _early_evaluations)
    _plan_little(Run)
    _cap(Run, "progress", "steps", _few_steps)
    _cap(Run, "evaluate", "episodes", lambda episodes, **_: min(episodes, EPISODES))

    # The cap on Run does not reach other processes.
    _cap(together.Scheduler, "__init__", "workers", lambda **_: 1)
    _cap(sweeps, "sweep", "steps", lambda steps, **_: min(steps or STEPS, STEPS))
    _cap(sweeps, "sweep", "settings", _early_evaluations)
