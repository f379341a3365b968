"""Agents, seeds and settings as they are typed in a terminal."""

import argparse
import ast
import re
from typing import Any

import rlkit
from rlkit.support.wording import suggestion

_AGENTS = "dqn, double-dqn, per (Double DQN with PER), ddpg, maddpg, td3, sac, reinforce or ppo"


def add_training_arguments(parser: argparse.ArgumentParser, about_settings: str) -> None:
    """What `train` and `sweep` share. Words that no argument takes arrive in `passed_on`."""
    parser.allow_abbrev, parser.epilog = False, about_settings
    parser.add_argument("agent", type=str.lower, help=_AGENTS)
    parser.add_argument("env", help="an environment id, such as CartPole-v1")
    parser.add_argument("--steps", type=count, help="all of a seed's steps (default: the preset's)")
    parser.add_argument("--seeds", help="a count, or a list such as 3,4,5 (default: 8)")
    parser.set_defaults(passed_on=[])


def agent_and_settings(name: str) -> tuple[Any, dict[str, Any]]:
    """The class for a name, and the settings that it implies. Tuned agents come first."""
    double: dict[str, Any] = {"target": rlkit.rules.double_q_target}
    known: dict[str, tuple[Any, dict[str, Any]]] = {
        "dqn": (rlkit.DQN, {}),
        "double-dqn": (rlkit.DQN, double),
        "per": (rlkit.DQN, double | {"replay": "prioritized"}),
        "ddpg": (rlkit.DDPG, {}),
        "maddpg": (rlkit.MADDPG, {}),
    }
    for each in rlkit.textbook.__all__:
        known.setdefault(each.lower(), (getattr(rlkit.textbook, each), {}))
        known[f"textbook.{each.lower()}"] = getattr(rlkit.textbook, each), {}
    if name not in known:
        hint = suggestion(name, known)
        raise ValueError(f"There is no agent {name!r}.{hint} Choose from {', '.join(known)}.")
    return known[name]


def parse_value(name: str, text: str, layers: bool = True) -> Any:
    """A number, a list, None, a flag, the name of a function in `rlkit.rules`, or else a word.

    With `layers`, as for a tuned agent, `hidden` is always a list.
    """
    if text in rlkit.rules.__all__:
        return getattr(rlkit.rules, text)
    try:
        value = ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text
    return (value,) if layers and name == "hidden" and isinstance(value, int) else value


def count(text: str) -> int:
    """A whole number, which may be written as 1e5, 100_000 or 100,000."""
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text):
        text = text.replace(",", "")
    if not float(text).is_integer() or re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise ValueError(text)  # 100.000 is a hundred thousand in many countries
    return int(float(text))


def split_settings(words: list[str]) -> dict[str, list[str]]:
    """`--lr 0.1 0.2`, `--batch-size=32` or `batch_size=32`, as names and unparsed values."""
    found: dict[str, list[str]] = {}
    texts = None
    for word in words:
        if texts is None or word.startswith("--") or (texts and "=" in word):
            name, _, text = word.lstrip("-").partition("=")
            texts = found.setdefault(name.replace("-", "_"), [])
            texts += [text] if text else []
        else:
            texts.append(word)
    if bare := [name for name, texts in found.items() if not any(texts)]:
        raise ValueError(f"{bare[0]!r} is not a setting with a value. Write, say, --lr 0.001.")
    return found
