"""From a panel's arguments and its sliders' values to a run. There are no widgets here."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from rlkit import presets
from rlkit.agents.plain_settings import PlainSettings
from rlkit.run import Run
from rlkit.stacked import plugins
from rlkit.stacked.randomness import seed_list
from rlkit.support.limits import COUNT, Limits
from rlkit.support.wording import describe, is_storable, suggestion
from rlkit.widgets.calls import call

_NOT_SETTINGS = {
    "steps": {"limits": COUNT, "help": "Environment steps per seed. Schedules stretch to fit."},
    "seeds": {"limits": COUNT, "help": "Independent learners, trained side by side."},
}


@dataclass
class Knob:
    """One thing that can be tuned, and its values by the words that show them."""

    name: str
    help: str
    limits: Limits
    start: Any
    options: dict[str, Any]
    slides: bool  # or else it is a drop-down

    def words_for(self, value: Any) -> str:
        """The option that has exactly this value. If none has, one is put in its place in order."""
        for words, option in self.options.items():
            if option == value:
                return words
        words = unused(in_words(value), self.options)
        self.options[words] = value
        if self.slides:
            self.options = dict(sorted(self.options.items(), key=lambda item: _rank(item[1])))
        return words

    def clean(self, value: Any) -> Any:
        if self.name == "seeds":
            seeds = seed_list(value)
            return len(seeds) if seeds == list(range(len(seeds))) else tuple(seeds)
        if self.limits.whole and isinstance(value, float) and value.is_integer():
            value = int(value)  # a plain agent's keywords reach its constructor as they are
        return self.limits.clean(self.name, value)


class RunBuilder:
    def __init__(
        self,
        agent: Any,
        env: Any,
        given: dict[str, Any],
        sliders: Sequence[str] | None,
        choices: Mapping[str, Mapping[str, Any]] | None,
    ) -> None:
        """`given` holds the keywords of `Run`. Making one now refuses whatever training would."""
        first = Run(agent, env, **given)
        self.agent, self.env, self.given = agent, env, dict(given)
        self.steps = COUNT.clean("steps", first.planned_steps)
        self.env_name, self.name, self.can_draw = first.task.name, first.label, first.task.can_draw
        self.team, self.exploration = bool(first.agent_names), tuple(first.agent.exploration())
        self._start = vars(first.settings) | {"steps": self.steps, "seeds": first.seeds}
        self._about = {f.name: f.metadata for f in fields(first.settings) if f.metadata}
        self._about |= _NOT_SETTINGS  # type: ignore[arg-type]

        noisy = "noise" in self.exploration
        choices = {} if choices is None else choices
        sliders = usual_sliders(first.settings, noisy) if sliders is None else sliders
        if not isinstance(choices, Mapping):
            raise TypeError("choices must be a dict, such as {'loss': {'Mine': my_loss}}.")
        if isinstance(sliders, str) or not isinstance(sliders, Collection):
            raise TypeError(f"sliders must be a list of names, such as ['lr'], not {sliders!r}.")
        self.knobs = {name: self._menu(name, options) for name, options in choices.items()}
        self._menus = list(self.knobs)
        self.knobs |= {name: self.slider(name) for name in sliders if name not in choices}

    def keywords(self, values: dict[str, Any]) -> dict[str, Any]:
        """The keywords of `rlkit.train` for the knobs at `values`."""
        values = {name: Run.session.latest(value) for name, value in values.items()}
        stretched = self._stretched(values.get("steps", self.steps))
        keywords: dict[str, Any] = self.given | stretched | self._moved(values)
        # One setting can switch off another's preset, but what a knob shows is what must be used.
        usual = self._start | vars(self._settings(keywords))
        keywords |= {k: v for k, v in values.items() if k in _NOT_SETTINGS or v != usual[k]}
        keywords.pop("label", None)
        return {k: Run.session.latest(v) for k, v in keywords.items() if (k, v) != ("steps", None)}

    def build(self, values: dict[str, Any], taken: Collection[str] = ()) -> Run:
        """A fresh run with the knobs at `values`, and a label that is not `taken`."""
        self.agent, self.env = Run.session.latest(self.agent), Run.session.latest(self.env)
        run = Run(self.agent, self.env, **self.keywords(values))
        run.label = unused(self._label(run, values), taken)
        return run

    def call(self, values: dict[str, Any]) -> str:
        """The code that trains the same run."""
        return call("rlkit.train", self.agent, self.env, **self.keywords(values))

    def spare(self) -> list[str]:
        """The settings that could have a slider, and have none."""
        unshown = sorted(self._about.keys() - self.knobs.keys() - {"old_file"})
        return [n for n in unshown if stops(n, self._about[n]["limits"], self._start[n])]

    def _moved(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: v for name, v in values.items() if v != self.knobs[name].start}

    def _settings(self, keywords: dict[str, Any]) -> Any:
        given = {k: v for k, v in keywords.items() if k not in (*_NOT_SETTINGS, "label")}
        return presets.settings(self.agent, self.env, given)

    def _stretched(self, steps: int) -> dict[str, int]:
        """A run of half the length decays, and is evaluated, twice as fast."""
        return {
            name: max(round(value * steps / self.steps), 1)
            for name, value in self._start.items()
            if (name.endswith(("_steps", "_updates")) or name == "eval_every")
            and name in self._about.keys() - self.knobs.keys()
            and isinstance(value, int)
            and value
            and steps != self.steps
        }

    def _label(self, run: Run, values: dict[str, Any]) -> str:
        """The name, each choice, each moved slider, and any setting that moved along with one."""
        named = {name: values[name] for name in self._menus} | self._moved(values)
        words = {name: self.knobs[name].words_for(value) for name, value in named.items()}
        known = {*named, *self._stretched(run.planned_steps)}
        for key, value in vars(run.settings).items():
            if key not in known and is_storable(value) and value != self._start.get(key):
                words[key] = in_words(value)
        name = self.given.get("label")
        if name is None:  # the algorithm's name as it now is, and what was given but has not moved
            rest = self._settings({k: v for k, v in self.given.items() if k not in words})
            _, comma, given = presets.label(self.agent, self.env, rest).partition(", ")
            name = run.label.partition(", ")[0] + comma + given
        return ", ".join([str(name), *(f"{key}={w}" for key, w in words.items() if w != name)])

    def _knob(self, name: str) -> Knob:
        if name not in self._about:
            hint = suggestion(str(name), self._about) or f" It has: {', '.join(self._about)}."
            raise ValueError(f"{self.agent.__name__} has no setting {name!r} to tune.{hint}")
        about = self._about[name]
        knob = Knob(name, about["help"], about["limits"], None, {}, slides=False)
        knob.start = knob.clean(self._start[name])
        return knob

    def slider(self, name: str) -> Knob:
        knob = self._knob(name)
        values = map(knob.clean, stops(name, knob.limits, knob.start))
        knob.options = {in_words(value): value for value in values}
        if not knob.options:
            example = f"choices={{{name!r}: {{'One': ..., 'Another': ...}}}}"
            raise ValueError(f"{name} has no scale for a slider. Name its values: {example}.")
        knob.slides = knob.limits.low is not None
        knob.words_for(knob.start)
        return knob

    def _menu(self, name: str, options: Mapping[str, Any]) -> Knob:
        knob = self._knob(name)
        if not isinstance(options, Mapping) or not options:
            raise TypeError(f"choices[{name!r}] must be a dict from words to values.")
        knob.options = {str(words): knob.clean(value) for words, value in options.items()}
        if self.given.get(name) is None and knob.start not in knob.options.values():
            knob.start = next(iter(knob.options.values()))
        knob.words_for(knob.start)
        return knob


def unused(name: str, taken: Collection[str]) -> str:
    """`name`, or else `name #2`, `name #3`..."""
    numbered = (f"{name} #{number}" for number in range(2, len(taken) + 2))
    return next(each for each in (name, *numbered) if each not in taken)


def _rank(value: Any) -> float:
    """Words come first on a slider, and then numbers in order."""
    if isinstance(value, tuple):
        return sum(value)
    return value if isinstance(value, int | float) else -1


# Which settings get a slider, and the values that each slider stops at


def ladder(low: float, high: float, rungs: tuple[float, ...] = (1, 2, 3, 5)) -> list[float]:
    """Round numbers from `low` to `high`, as many in each power of ten."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    values = (float(f"{rung}e{power}") for power in powers for rung in rungs)
    return [value for value in values if low <= value <= high]


_TWENTIETHS = [i / 20 for i in range(21)]
_CHANCES = [0, 0.01, 0.02, *_TWENTIETHS[1:]]
_RATES = ladder(1e-5, 0.3)
_USUAL: dict[str, list[Any]] = {
    "seeds": [1, 2, 3, 4, 6, 8, 12, 16, 24, 32],
    "gamma": [0, 0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, 0.999, 1],
    "lr": _RATES,
    "actor_lr": _RATES,
    "critic_lr": _RATES,
    "tau": ladder(1e-3, 1),
    "batch_size": [2**i for i in range(11)],
    "buffer_size": ladder(100, 5e5),
    "warmup": [0, *ladder(10, 2e4)],
    "learn_every": [1, 2, 3, 4, 6, 8, 10, 16, 25, 50, 100],
    "sync_every": ladder(1, 5e3),
    "epsilon": _CHANCES,
    "epsilon_end": _CHANCES,
    "alpha": _TWENTIETHS,
    "noise_scale": _CHANCES,
    "weight_decay": [0, *ladder(1e-6, 1, (1, 3))],
    "clip_norm": ladder(0.1, 100),
    "clip_value": ladder(0.01, 100),
    "ensemble": [1, 2, 3, 4, 5, 6, 8],
    "rollout": [2**i for i in range(2, 12)],
    "envs": [1, 2, 4, 8, 16],
    "threads": [1, 2, 4, 8],
}


def stops(name: str, limits: Limits, value: Any) -> list[Any]:
    """The usual values of a setting that now has `value`. Empty if it takes only functions."""
    if name == "hidden" and isinstance(value, int | tuple):
        widths = [2**i for i in range(3, 10)]
        return [(w,) * (len(value) or 1) for w in widths] if isinstance(value, tuple) else widths
    if limits.low is None or limits.many:
        return [choice for choice in limits.choices if limits.choices != (None,)]
    if name in _USUAL:
        numbers = _USUAL[name]
    elif limits.high == 1:
        numbers = _TWENTIETHS
    else:
        middle = value if isinstance(value, int | float) and value else 100 if limits.whole else 1
        if name.endswith("steps"):
            numbers = ladder(middle / 25, middle * 10, (1, 1.5, 2, 3, 4, 5, 6, 8))
        else:
            numbers = [0, *ladder(middle / 100, middle * 100)]
    allowed = [n for n in numbers if n > limits.low or (n == limits.low and not limits.above)]
    fitting = [n for n in allowed if n <= limits.high and not (limits.whole and n % 1)]
    return [*limits.choices, *fitting]


def usual_sliders(settings: Any, noisy: bool) -> list[str]:
    """The settings that most reward tuning, leaving out any that would have no effect here."""
    s = vars(settings)
    if isinstance(settings, PlainSettings):
        about: Any = {each.name: each.metadata.get("limits") for each in fields(settings)}
        own = [name for name in settings.defaults if stops(name, about[name], s[name])]
        own += [name for name in settings.shared if name != "device"]
        own += ["rollout"] if settings.on_policy else []
        priorities = [n for n in ("alpha", "beta") if n not in settings.ambiguous]
        return [*own, *(priorities if settings.replay == "prioritized" else []), "steps", "seeds"]
    names = ["actor_lr", "critic_lr"] if s.get("actor_lr") or s.get("critic_lr") else ["lr"]
    names.append("gamma")
    if "epsilon" not in s:
        names.append("noise_scale" if noisy else "logit_penalty")
    elif not callable(s["epsilon"]):
        names.append("epsilon_end" if isinstance(s["epsilon"], str) else "epsilon")
    if s.get("target_network", True):
        soft = settings.tau < 1 and settings.sync_every and plugins.accepts(settings.sync, 3)
        names.append("tau" if soft else "sync_every")
    if settings.replay == "prioritized":
        names += ["alpha", "beta"]
    elif settings.replay == "uniform":
        names += ["batch_size", "buffer_size"]
    return [*names, "steps", "seeds"]


def in_words(value: Any) -> str:
    """A value as a slider shows it. Numbers lose no digits."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(str, value))}]"
    if isinstance(value, float):
        return f"{value:g}" if float(f"{value:g}") == value else repr(value)
    return f"{value:,}" if type(value) is int else str(describe(value))
