"""Pooling a class's results, with no server: each learner hands in one small file."""

import hashlib
import math
import os
import re
import time
import unicodedata
import uuid
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from rlkit.course.learner.folder import course_root
from rlkit.course.learner.record import STATE, is_placeholder
from rlkit.curves.groups import count, describe, group, setting, varying_settings
from rlkit.curves.plots import best_metric, plot_curves
from rlkit.curves.reading.documents import curves_in, parse_own
from rlkit.curves.reading.sheet import read_text
from rlkit.curves.sources import gather
from rlkit.curves.statistics import below_the_worst, compare, number
from rlkit.curves.style import Figure
from rlkit.curves.tables import Table, notes_html
from rlkit.curves.writing import shrink, to_json
from rlkit.run import seed_scores
from rlkit.support.files import write_atomically
from rlkit.training.curve import Curve

BLOCK = 100  # each name owns this many seeds: half for practice, half for the challenge
FIRST_SEED, BLOCKS = 1_000_000, 20_000_000  # clear of the lessons' seeds, and below 2**31
POINTS, EPISODES = 100, 20


@dataclass
class Entry:
    """One learner's try at the challenge: a greedy score for each seed, NaN if it failed."""

    env: str
    steps: int
    seeds: list[int]
    scores: list[float]
    settings: dict[str, Any]
    time: float = 0  # of its export; release 0.1.0 did not record it

    @property
    def mean(self) -> float:
        """Of the seeds that did not fail."""
        return float(np.mean([score for score in self.scores if not math.isnan(score)] or -np.inf))

    @property
    def terms(self) -> str:
        """What must be the same for two entries to be ranked together."""
        return f"{self.env}, {self.steps:,} steps, {count(len(self.seeds), 'seed')}"


@dataclass
class LearnerFile:
    """What one learner hands in."""

    learner: str
    file: str
    curves: list[Curve]
    challenge: Entry | None
    origin: str = ""  # marks the copy of the course that it came from
    namesake: str = ""  # " (2)" for the second learner of a name


@dataclass(repr=False)
class Pool:
    """The class's results. `flags` says what was left out or kept apart, and why."""

    learners: list[str] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)

    def plot(self, metric: str | None = None, **options: Any) -> Figure:
        """Everyone's seeds in one plot. Takes the options of `plot_curves`."""
        return plot_curves(self.curves, metric or best_metric(self.curves), **options)

    def leaderboard(self) -> Table:
        """Entries by mean score, each with the verdict on whether the leader really beat it."""
        scores = {learner: np.array(entry.scores) for learner, entry in self.entries.items()}
        floor = below_the_worst(np.concatenate([np.empty(0), *scores.values()]))
        means = {name: np.nan_to_num(each, nan=floor).mean() for name, each in scores.items()}
        order = sorted(scores, key=lambda name: (-means[name], name))
        empty = np.empty(0)
        tuned = [Curve(name, None, empty, empty, e.settings) for name, e in self.entries.items()]
        settings = {curve.label: describe(curve, varying_settings(tuned)) for curve in tuned}
        rows = []
        for name in order:
            rank = 1 + sum(mean > means[name] for mean in means.values())
            verdict = compare(scores[order[0]], scores[name]).verdict
            behind = "" if name == order[0] else "yes" if verdict == "first" else "cannot tell"
            failed = int(np.isnan(scores[name]).sum())
            rows.append([str(rank), name, number(means[name]), str(failed), behind, settings[name]])
        header = ["Rank", "Learner", "Mean score", "Failed seeds", "Behind the leader?", "Settings"]
        about = "Nobody has a ranked entry in the challenge yet."
        if order:
            about = (
                f"{self.entries[order[0]].terms}. A seed's score is its greedy return over "
                f"{EPISODES} episodes; a failed seed counts as just below the worst. "
                "The best of many entries is partly the luckiest."
            )
        return Table(header, rows, [about, *self.flags])

    def _lines(self) -> list[str]:
        sizes = [count(len(self.learners), "learner"), count(len(self.curves), "curve")]
        total = f"{', '.join(sizes)}, {len(self.entries)} in the challenge."
        return [total, f"From: {'; '.join(sorted(self.learners, key=_normal))}.", *self.flags]

    def __repr__(self) -> str:
        return repr(Table([], [], self._lines())).strip()

    def _repr_html_(self) -> str:
        return notes_html(self._lines())


def seeds_for(name: str, number: int = 8, *, challenge: bool = False) -> list[int]:
    """Seeds that are this learner's alone, on any machine. The challenge's are kept apart."""
    if not isinstance(number, int) or not 1 <= number <= BLOCK // 2:
        raise ValueError(f"Ask for 1 to {BLOCK // 2} seeds, not {number!r}.")
    digest = hashlib.sha256(_normal(name).encode()).digest()
    first = FIRST_SEED + int.from_bytes(digest[:8]) % BLOCKS * BLOCK + challenge * BLOCK // 2
    return list(range(first, first + number))


def export(
    name: str, runs: Any = None, *, challenge: Any = None, folder: str | os.PathLike[str] = "."
) -> Path:
    """Write the learner's one file: `runs` for the class's curves, `challenge` for the leaderboard.

    Exporting again replaces the entry, or the curves of the same label and task. The rest stays.
    """
    if runs is None and challenge is None:
        raise ValueError("There is nothing to export. Give a run, or challenge=run.")
    slug = re.sub(r"\W+", "-", _normal(name)).strip("-")[:40]
    if not (mark := course_root() / STATE / "origin").exists():
        write_atomically(mark, uuid.uuid4().bytes)
    origin = mark.read_bytes().hex()[:8]
    path = Path(folder, f"{slug or 'learner'}-{seeds_for(name)[0]}-{origin}.json")
    earlier = _read(path) if path.exists() else LearnerFile(name, path.name, [], None)
    curves = []
    for curve in () if runs is None else gather(runs):
        greedy = {metric: each for metric, each in curve.metrics.items() if metric == "greedy"}
        curves.append(shrink(replace(curve, metrics=greedy), POINTS))
    new = {(curve.label, setting(curve, "env")) for curve in curves}
    curves = [c for c in earlier.curves if (c.label, setting(c, "env")) not in new] + curves
    if is_placeholder(name):
        print(f"{name!r} cannot be ranked. To hand this in, type your own name and train again.")
    entry = earlier.challenge if challenge is None else _enter(name, challenge)
    scores = entry and [None if math.isnan(score) else score for score in entry.scores]
    stored = entry and vars(entry) | {"scores": scores}
    document = to_json(curves, learner=name.strip(), origin=origin, challenge=stored)
    return write_atomically(path, document)


def pool(folder: str | os.PathLike[str], *, steps: int | None = None) -> Pool:
    """Read every learner's file in a folder. `steps` is the challenge's budget.

    Entries are ranked on the environment, budget and number of seeds that most of them share.
    """
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder. Put the learners' files in one.")
    result, submissions = Pool(), []
    for path in sorted(folder.rglob("*.json")):
        if not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts):
            try:
                submissions.append(replace(_read(path), file=str(path.relative_to(folder))))
            except (ValueError, OSError) as error:
                result.flags.append(f"Skipped {error}")
    if not submissions:
        raise ValueError("\n".join([f"{folder} holds no learner's file.", *result.flags]))
    origins: dict[str, list[str]] = {}
    for each in filter(lambda each: each.origin, submissions):
        seen = origins.setdefault(_normal(each.learner), [])
        seen += [] if each.origin in seen else [each.origin]
        if earlier := seen.index(each.origin):
            each.namesake = f" ({earlier + 1})"
            note = f"{each.file} is from another copy of the course, so it counts as"
            result.flags.append(f"One name twice: {note} {each.learner}{each.namesake}.")
    names = (each.learner + each.namesake for each in submissions)
    result.learners = list({_normal(name): name for name in names}.values())
    result.curves = _class_curves(submissions, result.flags)
    result.entries = _ranked(submissions, steps, result.flags)
    return result


def _normal(name: str) -> str:
    """Case, spacing and the way that an accent was typed make no difference."""
    if not isinstance(name, str) or not name.strip():
        raise ValueError("Give your name as text, in quotes, and in full if it is a common one.")
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _enter(name: str, run: Any) -> Entry:
    if not hasattr(run, "evaluate"):
        raise TypeError(f"challenge= takes one trained run, not a {type(run).__name__}.")
    seeds = [int(seed) for seed in run.seeds]
    if not _own_challenge_seeds(name, seeds):
        raise ValueError(
            "The challenge is scored on seeds that you have not tuned on. Train once more with "
            f"seeds=seeds_for({name!r}, challenge=True)."
        )
    settings, scores = run.curves[0].settings, seed_scores(run, EPISODES).tolist()
    return Entry(str(settings["env"]), int(run.steps), seeds, scores, settings, time.time())


def _own_challenge_seeds(name: str, seeds: list[int]) -> bool:
    return sorted(seeds) == seeds_for(name, BLOCK // 2, challenge=True)[: len(seeds)]


def _read(path: Path) -> LearnerFile:
    document = parse_own(read_text(path), path)
    learner = document.get("learner")
    if not isinstance(learner, str) or not learner.strip():
        raise ValueError(f"{path}: it names no learner. Make it with rlkit.course.pooling.export.")
    curves = curves_in(document, path) if document.get("curves") != [] else []
    found = LearnerFile(learner, path.name, curves, None, str(document.get("origin", "")))
    if (stored := document.get("challenge")) is None:
        return found
    try:
        seeds, scores = [int(seed) for seed in stored["seeds"]], np.array(stored["scores"], float)
        if not seeds or scores.shape != (len(seeds),) or np.isinf(scores).any():
            raise ValueError
        env, steps, when = str(stored["env"]), int(stored["steps"]), float(stored.get("time", 0))
        found.challenge = Entry(env, steps, seeds, scores.tolist(), {**stored["settings"]}, when)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ValueError(f"{path}: its challenge entry is damaged. Export it again.") from None
    return found


def _class_curves(submissions: list[LearnerFile], flags: list[str]) -> list[Curve]:
    """Curves merge when label and settings agree. A seed counts once."""
    source = {curve: submission for submission in submissions for curve in submission.curves}
    kept: dict[tuple[str, int | str | None], Curve] = {}
    notes: dict[str, list[int | str | None]] = {}
    for label, curves in group(source).items():
        varying = varying_settings(curves)
        usual = Counter(describe(curve, varying) for curve in curves).most_common(1)[0][0]
        typical = next(curve for curve in curves if describe(curve, varying) == usual)
        for curve in curves:
            who = f"{source[curve].learner} ({source[curve].file})"
            odd = [name for name in varying if setting(curve, name) != setting(typical, name)]
            name = f"{label} ({describe(curve, odd)})" if odd else label
            if odd:
                note = f"Differing settings: {who} ran {label} with {describe(curve, odd)}, where "
                notes.setdefault(f"{note}most have {describe(typical, odd)}. Kept apart", [])
            first = kept.setdefault((name, curve.seed), curve)
            if first is not curve:
                note = f"Duplicate seeds: {who} repeats {name} from {source[first].file}. Left out"
                notes.setdefault(note, []).append(curve.seed)
    for note, seeds in notes.items():
        flags.append(f"{note}: {', '.join(map(str, seeds))}." if seeds else f"{note}.")
    return [replace(curve, label=name) for (name, _), curve in kept.items()]


def _ranked(files: list[LearnerFile], steps: int | None, flags: list[str]) -> dict[str, Entry]:
    tries = [(each, each.challenge) for each in files if each.challenge]
    terms = Counter(entry.terms for _, entry in tries if steps in (None, entry.steps))
    usual = terms.most_common(1)[0][0] if terms else f"{steps} steps"
    entries: dict[str, Entry] = {}
    ranked: dict[str, tuple[str, Entry]] = {}
    for submission, entry in sorted(tries, key=lambda pair: (-pair[1].time, pair[1].mean)):
        name = submission.learner + submission.namesake
        if is_placeholder(submission.learner):
            reason = "this is not a name. Type your own, and train and export again"
        elif entry.terms != usual:
            reason = f"differing settings. It has {entry.terms}; the challenge is {usual}"
        elif not _own_challenge_seeds(submission.learner, entry.seeds):
            reason = "its seeds are not this learner's challenge seeds"
        elif _normal(name) in ranked:
            file, other = ranked[_normal(name)]
            reason = (
                f"one learner has two entries. This one scores {number(entry.mean)}, and the one "
                f"in {file} scores {number(other.mean)}. The later "
                "export counts; if the files do not say which that is, the lower score counts"
            )
        else:
            entries[name], ranked[_normal(name)] = entry, (submission.file, entry)
            continue
        flags.append(f"Not ranked: {submission.learner} ({submission.file}): {reason}.")
    return entries
