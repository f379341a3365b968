"""A plain class's settings: its constructor's keywords, beside those that rlkit takes."""

import inspect
import math
import numbers
import re
from contextlib import suppress
from dataclasses import dataclass, field, fields, make_dataclass
from functools import partial
from typing import Any, ClassVar, Self

from rlkit.agents.settings import DQNSettings, RunSettings
from rlkit.buffers.settings import ReplaySettings
from rlkit.envs.spaces import wrong_agent
from rlkit.support.limits import COUNT, Limits, setting
from rlkit.support.wording import is_storable, suggestion

# Arguments of `rlkit.train`, and names that a settings object needs for itself.
_RESERVED = {"agent", "env", "steps", "seed", "seeds", "label", "progress", "beside"}
_RESERVED |= set(dir(RunSettings))
# These mean the same to any agent. Others, such as SAC's `alpha`, may only share a name.
_SHARED = {"batch_size", "buffer_size", "warmup", "learn_every", "n_step", "device"}
# For each kind of action space, the errors of a constructor that takes it for another kind.
_MISREAD = {"dict": "'dict'.*'(n|shape)'", "Box": "'(n|items)'$", "Discrete": "'items'|tuple index"}
_REQUIRED = inspect.Parameter.empty
_OF_REPLAY = {each.name for each in fields(ReplaySettings)}


class Unchecked(Limits):
    """The range of a slider. What a keyword may be is for the constructor to say."""

    def clean(self, name: str, value: Any) -> Any:
        return tuple(value) if self.many and isinstance(value, list) else value


@dataclass(frozen=True)
class PlainSettings(RunSettings):
    plain: ClassVar[type]
    owner: ClassVar[str]
    defaults: ClassVar[dict[str, Any]]  # of the keywords that go to the constructor
    shared: ClassVar[dict[str, Any]]  # the defaults of those that go to both it and rlkit
    ambiguous: ClassVar[set[str]]  # both it and rlkit have these, and each keeps its own value

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.new_priority == "td" or self.refresh_every:
            raise ValueError(
                "A plain agent gives TD errors only when it updates, so new_priority='td' and "
                "refresh_every= are not for it. Leave them out."
            )
        if self.device != "cpu":
            raise ValueError("A plain agent trains on the CPU. Leave out device=.")
        if isinstance(gamma := vars(self).get("gamma"), int | float) and not 0 <= gamma <= 1:
            raise ValueError(f"gamma is a discount, from 0 to 1, not {gamma}.")
        if self.n_step > 1 and "gamma" not in self.defaults:
            raise ValueError(
                f"n_step= adds up rewards with the agent's gamma, and {self.owner} has none. "
                "Give its constructor a gamma keyword."
            )

    @classmethod
    def asked(cls, given: dict[str, Any]) -> Self:
        ours = [each.name for each in fields(cls)]
        for name in given:
            if name == "seed":
                raise TypeError("Each agent is given its own seed. Choose them with seeds=[...].")
            if name in cls.ambiguous:
                raise TypeError(
                    f"Both {cls.owner} and rlkit have a keyword {name!r}, so it is unclear whom "
                    f"{name}= is for. Rename it in {cls.owner}.__init__, say to agent_{name}."
                )
            if name not in ours:
                hint = suggestion(name, [*ours, "steps", "seeds"])
                raise TypeError(
                    f"Neither {cls.owner} nor rlkit has a keyword {name!r}.{hint} To give it to "
                    f"the agent, name it in {cls.owner}.__init__, which takes: "
                    f"{', '.join(cls.defaults) or 'no keywords'}."
                )
        return cls.of(given)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle cannot find a class that was made on the fly."""
        return _rebuilt, (self.plain, vars(self))

    def keywords(self) -> dict[str, Any]:
        """A default that no file could hold, such as a class, comes back by itself."""
        usual = {n for n, v in self.defaults.items() if vars(self)[n] is v and not is_storable(v)}
        return {n: v for n, v in vars(self).items() if n not in self.ambiguous | usual}

    def construct(self, observations: Any, actions: Any, seed: int) -> Any:
        """One seed's agent, for these spaces."""
        names = [*self.defaults, *({} if self.old_file else self.shared)]
        given = {name: getattr(self, name) for name in names}
        given |= {"seed": seed} if "seed" in self.ambiguous else {}
        if missing := [f"{name}=" for name, value in given.items() if value is _REQUIRED]:
            raise TypeError(f"{self.owner} needs {', '.join(missing)}. Pass it, or give a default.")
        try:
            return self._new_agent(observations, actions, **given)
        except Exception as error:
            if re.search(_MISREAD[type(actions).__name__], str(error)):
                raise wrong_agent(f"{self.owner} needs other actions", actions) from error
            error.add_note(
                f"{self.owner} was given the spaces {observations} and {actions}. For a size, read "
                "their .shape or .n. Where a keyword's default is one number, give one number."
            )
            raise

    def _new_agent(self, *spaces: Any, **keywords: Any) -> Any:
        return self.plain(*spaces, **keywords)


@dataclass(frozen=True)
class OnPolicySettings(PlainSettings):
    """Replay's settings have no effect here, so the constructor may take their names."""

    on_policy: ClassVar[bool] = True
    rollout: int = setting(32, COUNT, "Steps from each copy of the environment between updates.")

    @property
    def steps_between_updates(self) -> int:
        return self.rollout * self.envs

    steps_before_updates = steps_between_updates

    @classmethod
    def asked(cls, given: dict[str, Any]) -> Self:
        for name in sorted(given.keys() & _OF_REPLAY - cls.defaults.keys()):
            raise TypeError(
                f"{cls.owner} has a rollout, so it learns from its latest steps, with no replay "
                f"and no warm-up. Leave out {name}=. rollout= and envs= set how many steps an "
                "update gets, and its own code makes any minibatches."
            )
        return super().asked(given)

    def keywords(self) -> dict[str, Any]:
        return self._in_use(super().keywords())

    def described(self) -> dict[str, Any]:
        return self._in_use(super().described())

    def _in_use(self, values: dict[str, Any]) -> dict[str, Any]:
        return {n: v for n, v in values.items() if n not in _OF_REPLAY or n in self.defaults}

    def _new_agent(self, *spaces: Any, **keywords: Any) -> Any:
        return with_rollout(self.plain, self.rollout, *spaces, **keywords)


def is_on_policy(plain: Any) -> bool:
    """A method of that name, as a model-based agent may have, does not count."""
    return isinstance(getattr(plain, "rollout", None), numbers.Number)


def with_rollout(plain: Any, length: int, /, *spaces: Any, **keywords: Any) -> Any:
    """An agent whose `self.rollout` is `length` from the start of its constructor."""
    if "rollout" in _keywords(plain):
        keywords["rollout"] = length
    agent = plain.__new__(plain)
    vars(agent)["rollout"] = length
    agent.__init__(*spaces, **keywords)
    return agent


def settings_for(plain: type) -> type[PlainSettings]:
    defaults, on_policy = _keywords(plain), is_on_policy(plain)
    reserved, columns, helps = _RESERVED, list[Any](), _helps(plain)
    if on_policy:
        reserved = reserved - (_OF_REPLAY - {"replay", "buffer"})
        rollout = defaults.pop("rollout", None)
        usual = {"rollout": rollout if isinstance(rollout, int) else plain.rollout}  # type: ignore[attr-defined]
        usual |= {"envs": 8, "eval_every": 10_000}
        for each in fields(OnPolicySettings):
            if each.name in {*usual, *_OF_REPLAY} - (defaults.keys() - reserved):
                about: Any = each.metadata if each.name in usual else None
                default = usual.get(each.name, each.default)
                columns.append((each.name, Any, field(default=default, metadata=about)))
    shared = {name: value for name, value in defaults.items() if name in _SHARED & reserved}
    ambiguous = defaults.keys() & reserved - _SHARED
    defaults = {name: value for name, value in defaults.items() if name not in reserved}
    for name, default in defaults.items():
        unexplained = f"To explain it here, put a comment beside it in {plain.__name__}.__init__."
        about = {"limits": _range(name, default), "help": helps.get(name, unexplained)}
        make = partial(defaults.get, name)
        columns.append((name, Any, field(default_factory=make, metadata=about)))
    known = {"plain": plain, "owner": plain.__name__, "defaults": defaults}
    known |= {"shared": shared, "ambiguous": ambiguous}
    name, base = f"{plain.__name__}Settings", OnPolicySettings if on_policy else PlainSettings
    return make_dataclass(name, columns, bases=(base,), namespace=known, frozen=True)


def _helps(plain: type) -> dict[str, str]:
    """For each keyword, the comment beside it, or else what that name means to a tuned agent."""
    helps = {each.name: each.metadata["help"] for each in fields(DQNSettings) if each.metadata}
    for kind in plain.__mro__[::-1]:
        with suppress(KeyError, OSError, TypeError):  # it has no constructor, or no source
            source, words = inspect.getsource(vars(kind)["__init__"]), ""
            for name, comment in re.findall(r"(?m)^ +(\w+)(?::[^=\n]+)?=[^#=\n]+# (.+)", source):
                goes_on = words and comment.startswith(("over ", "and "))  # from the line above
                words = f"{words}, {comment}" if goes_on else comment
                helps[name] = f"{words[0].upper()}{words[1:].rstrip('.')}."
    return helps


def _rebuilt(plain: type, values: dict[str, Any]) -> PlainSettings:
    return settings_for(plain)(**values)


def _keywords(plain: type) -> dict[str, Any]:
    """The constructor's keywords and defaults. `**keywords` stands for its parent's."""
    found: dict[str, Any] = {}
    for kind in plain.__mro__[:-1]:
        if "__init__" in vars(kind) and not kind.__module__.startswith("torch."):
            parameters = list(inspect.signature(vars(kind)["__init__"]).parameters.values())[1:]
            positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
            if len(positional) < 2 and not any(p.kind == p.VAR_POSITIONAL for p in parameters):
                break
            named = positional[2:] + [p for p in parameters if p.kind == p.KEYWORD_ONLY]
            found |= {p.name: p.default for p in named if p.name not in found}
            if not any(p.kind == p.VAR_KEYWORD for p in parameters):
                return found
    else:
        if plain.__init__ is not object.__init__:  # type: ignore[misc]
            return found
    raise TypeError(
        f"{plain.__name__} must be made from the two spaces: "
        "def __init__(self, observation_space, action_space, ...)."
    )


def _range(name: str, default: Any) -> Limits:
    if isinstance(default, bool):
        return Unchecked(choices=(True, False))
    if isinstance(default, int | float) and 0 <= default < math.inf:
        fraction = name in ("gamma", "tau")
        whole = isinstance(default, int) and not fraction
        return Unchecked(int(whole and default > 0), 1 if fraction else math.inf, whole=whole)
    return Unchecked(many=isinstance(default, tuple))
