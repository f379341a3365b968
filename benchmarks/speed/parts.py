"""The parts of the benchmark. Each measures something and returns a Markdown table."""

import importlib.util
import math
import subprocess
import sys
from dataclasses import dataclass
from functools import partial

from benchmarks.speed import work
from benchmarks.speed.harness import Figures, Side, measure, median, peak, spread, table

LESSON = 50_000  # steps: the run over which Rejax's compiling is spread
SB3 = "Stable-Baselines3"


@dataclass
class Plan:
    repeats: int
    seeds: list[int]
    scale: float  # multiplies the steps of every timed run
    rejax_python: str

    def steps(self, usual: int) -> int:
        return max(work.REHEARSAL, round(usual * self.scale))


def throughput(agent: str, plan: Plan) -> str:
    steps = plan.steps({"DQN": 2_000, "DDPG": 1_000}[agent])
    same, sides = {"agent": agent, "steps": steps}, {}
    if _has_sb3():
        sides[SB3, 1] = Side("peer_sb3.throughput", same)
    rejax = _has_rejax(plan.rejax_python)
    for seeds in plan.seeds:
        stacked = same | {"seeds": seeds}
        sides["rlkit", seeds] = Side("ours.throughput", stacked)
        if rejax:
            sides["Rejax", seeds] = Side("peer_rejax.throughput", stacked, plan.rejax_python)
    sides["rlkit.textbook", 8] = Side(
        "ours.throughput", same | {"agent": f"textbook {agent}", "seeds": 8}
    )
    sides["rlkit without Numba", 8] = Side("ours.throughput", same | {"seeds": 8}, kernels=False)
    sides["limit", 0] = Side("products.limit", same)
    results = measure(sides, plan.repeats)
    limit = results.pop(("limit", 0))

    def speed(rate: float) -> list[str]:
        times = f"{rate / median(results[SB3, 1], 'rate'):.1f}×" if _has_sb3() else "–"
        return [f"{rate:,.0f}", times]

    rows = []
    for (library, seeds), repeats in sorted(results.items(), key=lambda item: item[0][1]):
        rate, name = median(repeats, "rate"), f"{library} {repeats[0].get('version', '')}".strip()
        rows.append([name, str(seeds), *speed(rate), spread(repeats, "rate"), peak(repeats)])
        if compiling := repeats[0].get("compiling"):
            overall = LESSON * seeds / (compiling + LESSON * seeds / rate)
            name = f"Rejax with its {compiling:.1f} s of compiling"
            rows.append([name, str(seeds), *speed(overall), "", ""])
    name = f"Matrix products alone, at {median(limit, 'gflops'):.0f} GFLOP/s"
    rows.append([name, "any", *speed(median(limit, "rate")), spread(limit, "rate"), ""])

    note = (
        f"64×64, batch {work.BATCH}, a buffer of {work.BUFFER:,}, an update and a soft sync every "
        f"step. The median of {plan.repeats} interleaved runs of {steps:,} steps a seed, set-up "
        "included; spread is their range. Products alone are computed from our rate on a "
        "step's largest product."
    )
    note += " SB3's DQN also clips gradients, which it cannot switch off." * (agent == "DQN")
    if rejax:
        note += f" The figure with compiling is computed for a run of {LESSON:,} steps a seed."
        note += " Rejax's DDPG is its TD3 cut to one critic." * (agent == "DDPG")
    note += " Rejax was not found: see --help." * (not rejax) + _without_sb3()
    header = ["Library", "Seeds", "Total steps a second", "Over SB3", "Spread", "Peak MB"]
    return table(f"{agent} on {work.ENVS[agent]}", header, rows, note)


def ppo(plan: Plan) -> str:
    steps, sides = 512 * max(1, round(40 * plan.scale)), {}
    peers = {SB3: "peer_sb3"} if _has_sb3() else {}
    peers |= {"rlkit.textbook": "ours"} | (
        {"Rejax": "peer_rejax"} if _has_rejax(plan.rejax_python) else {}
    )
    for shape, sizes in work.PPO_SHAPES.items():
        given = dict(zip(("rollout", "epochs", "minibatches"), sizes), steps=steps)
        for name, module in peers.items():
            python = plan.rejax_python if name == "Rejax" else sys.executable
            sides[shape, name] = Side(f"{module}.ppo", given, python)
    results, rows = measure(sides, plan.repeats), []
    for (shape, name), repeats in results.items():
        rate = median(repeats, "rate")
        times = f"{rate / median(results[shape, SB3], 'rate'):.1f}×" if _has_sb3() else "–"
        if compiling := repeats[0].get("compiling"):
            name += f", without its {compiling:.0f} s of compiling"
        rows.append([shape, name, f"{rate:,.0f}", times, spread(repeats, "rate"), peak(repeats)])
    header = ["Update", "Library", "Total steps a second", "Over SB3", "Spread", "Peak MB"]
    note = (
        f"64×64, and rollouts of 64 steps from {work.COPIES} copies. SB3 has one seed, and the "
        f"others eight. The median of {plan.repeats} interleaved runs of {steps:,} steps a seed."
    )
    return table("PPO on CartPole-v1", header, rows, note + _without_sb3())


def profile(plan: Plan) -> str:
    steps = plan.steps(500)
    sides = {
        f"{agent}, {seeds}": Side(
            "stages.profile", {"agent": agent, "seeds": seeds, "steps": steps}
        )
        for name in work.ENVS
        for agent, seeds in [*((name, seeds) for seeds in plan.seeds), (f"textbook {name}", 8)]
    }
    columns = measure(sides, plan.repeats).values()
    stages = [stage for stage in next(iter(columns))[0] if stage != "peak_mb"]
    rows = [[stage, *(f"{median(each, stage):,.0f}" for each in columns)] for stage in stages]
    note = f"The same work, by agent and seeds. Medians of {plan.repeats} runs of {steps:,} steps."
    return table("Microseconds a step", ["Stage", *sides], rows, note)


def options(plan: Plan) -> str:
    same = {"agent": "DQN", "seeds": 8, "steps": plan.steps(3_000), "buffer": LESSON}
    names = {
        "uniform": "Uniform replay, the built-in target",
        "prioritized": "Prioritized replay",
        "own target": "A learner's own target function",
    }
    sides = {name: Side("ours.throughput", same | {"option": key}) for key, name in names.items()}
    note = f"DQN as above, 8 seeds, {same['steps']:,} steps, a buffer of {LESSON:,}."
    return _costs("What an option costs", measure(sides, plan.repeats + 2), note)


def own_code(plan: Plan) -> str:
    def side(agent: str, option: str = "uniform", seeds: int = 8) -> Side:
        steps = plan.steps(2_000 if agent.endswith("DQN") else 1_000)
        given = {"agent": agent, "seeds": seeds, "steps": steps, "option": option}
        return Side("ours.throughput", given)

    dqn = {
        "Textbook DQN": side("textbook DQN"),
        "Dice and NumPy in act, a logged loss.item()": side("dice DQN"),
        "Dueling, LayerNorm, AdamW": side("dueling DQN"),
        "In turn: a shape that depends on the data": side("masked DQN"),
        "In turn: a branch on the loss": side("branching DQN"),
        "Textbook DQN, a run for each seed": side("textbook DQN", seeds=1),
        "The built-in DQN": side("DQN"),
        "network=, the same perceptron": side("DQN", "perceptron"),
        "network=, dueling": side("DQN", "dueling"),
    }
    ddpg = {
        "Textbook DDPG": side("textbook DDPG"),
        "Drifting noise in NumPy": side("drift DDPG"),
        "The built-in DDPG": side("DDPG"),
    }
    catch = {
        name: Side("ours.catch", {"steps": plan.steps(400), "stacked": stacked})
        for name, stacked in {"Stacked": True, "In turn": False}.items()
    }
    note = "Whole runs of the same work as above, set-up included."
    return "\n".join(
        [
            _costs("Your own DQN", measure(dqn, plan.repeats), note),
            _costs("Your own DDPG", measure(ddpg, plan.repeats), note),
            _costs("Convolutions", measure(catch, plan.repeats), "The preset for Catch."),
        ]
    )


def teams(plan: Plan) -> str:
    steps = plan.steps(400)
    stacking = {
        "8 stacked seeds": Side("ours.team", {"steps": steps, "stacked": True}),
        "8 single runs": Side("ours.team", {"steps": steps, "stacked": False}),
    }
    growing = {
        f"{n} agents": Side("ours.team_of", {"agents": n, "steps": plan.steps(300)})
        for n in ((2, 4, 8) if plan.scale >= 1 else (2, 3))
    }
    same = f"64×64, batch {work.BATCH}, an update every step after the first {work.WARMUP}"
    return "\n".join(
        [
            _costs(
                "MADDPG: stacking seeds",
                measure(stacking, plan.repeats),
                f"Speaker-listener, {same} of {steps:,}.",
            ),
            _costs(
                "MADDPG: more agents",
                measure(growing, plan.repeats),
                f"8 seeds, {same} of {plan.steps(300):,}. Each agent of a trivial environment "
                "sees 10 numbers and has 5 actions.",
            ),
        ]
    )


def long_run(plan: Plan) -> str:
    import rlkit
    from rlkit import presets

    usual, given = presets.resolve(rlkit.DQN, "CartPole-v1", {})
    steps = plan.steps(usual)
    buffer = 10 * plan.steps(min(usual, rlkit.DQN.Settings.of(given).buffer_size))
    side = Side("notebook.stretches", {"steps": steps, "buffer": buffer})
    # Beyond ten times a lesson, so that there are stretches with a full buffer.
    stretches = measure({"a lesson's steps": side}, 12 if plan.scale >= 1 else 2).popitem()[1]
    rows = [
        [
            f"{number * steps:,}",
            f"{min(1, number * steps / buffer):.0%}",
            f"{1e6 * stretch['seconds'] / steps:,.0f}",
            f"{stretch['megabytes']:,.0f}",
        ]
        for number, stretch in enumerate(stretches, start=1)
    ]
    note = (
        f"The CartPole preset on 8 seeds, with a buffer of {buffer:,} a seed, in a Jupyter kernel. "
        "Times include the live plot of the whole run and the greedy evaluations, which lengthen "
        "as the agents improve. One run."
    )
    header = ["Steps so far", "Buffer", "µs a step", "Kernel MB"]
    return table("Ten times a lesson's steps and buffer", header, rows, note)


def solve(agent: str, plan: Plan) -> str:
    same = {"agent": agent, "most_steps": None if plan.scale >= 1 else plan.steps(20_000)}
    sides = {
        "rlkit's preset, 8 seeds at once": Side("ours.solve", same | {"seeds": 8}),
        "rlkit's preset, one seed at a time": Side("ours.solve", same | {"seeds": 1}),
    }
    if _has_sb3():
        sides["SB3's Zoo preset, one seed at a time"] = Side("peer_sb3.solve", same)

    def shown(value: float, form: str) -> str:
        return "unsolved" if math.isinf(value) else format(value, form)

    rows = [
        [
            name,
            shown(median(repeats, "seconds"), ".1f"),
            shown(median(repeats, "steps"), ",.0f"),
            ", ".join(shown(each["seconds"], ".1f") for each in repeats),
        ]
        for name, repeats in measure(sides, plan.repeats).items()
    ]
    note = (
        f"A seed has solved it from when {work.CHECK_EPISODES} greedy episodes average "
        f"{work.SOLVED[agent]:g} or more at every check, to the end of its preset's run. "
        "Checks come every "
        f"{work.CHECK_EVERY[agent]:,} steps with the clock stopped. Each repeat has new seeds; "
        "with 8 at once, it counts until their median has solved it." + _without_sb3()
    )
    header = ["Agent", "Median seconds", "Median steps", "Seconds in each repeat"]
    return table(f"Solving {work.ENVS[agent]} with {agent}", header, rows, note)


def sweep(plan: Plan) -> str:
    same = {"cells": 4 if plan.scale >= 1 else 2, "steps": plan.steps(LESSON)}
    sides = {
        "A loop over rlkit.train, one core": Side("ours.sweep", same | {"workers": 0}),
        "rlkit.sweep, two cores": Side("ours.sweep", same | {"workers": 2}, cores=2),
    }
    results = measure(sides, max(1, plan.repeats // 3))
    loop, swept = results.values()
    rows = [
        [name, f"{seconds:.1f}", f"{median(loop, 'seconds') / seconds:.2f}×"]
        for name, repeats in results.items()
        for seconds in [median(repeats, "seconds")]
    ]
    note = (
        f"{same['cells']} learning rates × 8 seeds × {same['steps']:,} steps of the CartPole "
        f"preset, starting the workers included. Repeats: {len(loop)}. The two sides' scores "
        f"{'are identical' if loop[0]['scores'] == swept[0]['scores'] else 'DIFFER'}."
    )
    return table("A sweep", ["How", "Seconds", "Speed-up"], rows, note)


def _costs(title: str, results: dict[str, list[Figures]], note: str) -> str:
    """Each side's time for a step of all 8 seeds, against the first side's."""
    first, rows = next(iter(results.values())), []
    for name, repeats in results.items():
        rate = median(repeats, "rate")
        cost = [f"{8e6 / rate:,.0f}", f"{median(first, 'rate') / rate:.2f}×"]
        rows.append([name, *cost, spread(repeats, "rate"), peak(repeats)])
    header = ["Run", "µs a step of 8 seeds", "Cost", "Spread", "Peak MB"]
    return table(title, header, rows, f"{note} The median of {len(first)} interleaved runs.")


def _has_sb3() -> bool:
    return importlib.util.find_spec("stable_baselines3") is not None


def _without_sb3() -> str:
    return "" if _has_sb3() else f" {SB3} was not found: see --help."


def _has_rejax(python: str) -> bool:
    look = "import importlib.util as u, sys; sys.exit(u.find_spec('rejax') is None)"
    return subprocess.run([python, "-c", look], check=False).returncode == 0


PARTS = {
    "dqn": partial(throughput, "DQN"),
    "ddpg": partial(throughput, "DDPG"),
    "ppo": ppo,
    "profile": profile,
    "options": options,
    "own-code": own_code,
    "teams": teams,
    "sweep": sweep,
    "solve-cartpole": partial(solve, "DQN"),
    "solve-pendulum": partial(solve, "DDPG"),
    "long-run": long_run,
}
