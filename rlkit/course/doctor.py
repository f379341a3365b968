"""The checks of `rlkit doctor`. Each returns what it found, or raises what went wrong.

Each imports what it tests, so that one broken package fails one check and not the command.
"""

import ast
import io
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path

from rlkit.course import paths
from rlkit.course.lessons import all_lessons
from rlkit.support.files import write_atomically

COSTS = paths.assets("lesson_costs.json")
TIMED_STEPS = 1_500
RUNS_COMPARED = 2.5  # lessons compare two or three runs at a time, so more cores do not help

_PYTHON = f'"{sys.executable}" -m'
_REINSTALL = (
    "In a clone, delete .venv and run `python course.py`. Elsewhere, install the wheel or folder "
    "of rlkit-course again, in a new virtual environment. It is not on PyPI."
)
CURES = {
    "versions": _REINSTALL,
    "kernel": "In a clone, start with `python course.py`. Elsewhere, run "
    f"`{_PYTHON} ipykernel install --sys-prefix`, and start with `rlkit lab`. "
    "A firewall must let Python talk to 127.0.0.1.",
    "widgets": f"Run `{_PYTHON} pip install --upgrade --force-reinstall ipywidgets anywidget` and "
    "restart JupyterLab. Or set RLKIT_STATIC=1, for plots without controls.",
    "rendering": f"Run `{_PYTHON} pip uninstall pygame pygame-ce`, as the two clash, and then "
    f"`{_PYTHON} pip install pygame-ce matplotlib`.",
    "writing": "Work in a folder of your own, such as Documents, on a disk with room to spare.",
    "training": f"{_REINSTALL} On Windows, torch also needs the Visual C++ Redistributable.",
}


def check_versions() -> str:
    from packaging.requirements import Requirement

    if namesake := next(iter(metadata.distributions(name="rlkit")), None):
        raise RuntimeError(
            f"a package named rlkit ({namesake.version}) is installed, and clashes with the "
            "course, which is named rlkit-course. It is either the course before 0.3.0, or the "
            "unrelated package on PyPI. In a clone, `python course.py` replaces it."
        )
    found, problems = {"Python": platform.python_version()}, []
    for needed in map(Requirement, metadata.requires("rlkit-course") or []):
        if needed.marker and not needed.marker.evaluate({"extra": ""}):
            continue
        try:
            found[needed.name] = version = metadata.version(needed.name)
            if not needed.specifier.contains(version, prereleases=True):
                problems.append(f"{needed.name} is {version}, not {needed.specifier}")
        except metadata.PackageNotFoundError:
            problems.append(f"{needed.name} is missing")
    if problems:
        raise RuntimeError("; ".join(problems))
    shown = ("Python", "torch", "gymnasium", "jupyterlab")
    return ", ".join(f"{name} {found[name]}" for name in shown)


def check_kernel(folder: Path) -> str:
    """Start the kernel as a notebook would, and see whose Python it is."""
    from jupyter_client.manager import start_new_kernel

    from rlkit.course.learner.folder import is_course

    # Never in the clone itself, where rlkit can be imported without being installed.
    courses = [path for path in (folder, folder / "my-course") if is_course(path)]
    where = courses[0] if courses else tempfile.gettempdir()
    manager, client = start_new_kernel(kernel_name="python3", cwd=where, stderr=subprocess.DEVNULL)
    try:
        reply = client.execute(
            "import sys, rlkit", user_expressions={"prefix": "sys.prefix"}, reply=True, timeout=60
        )["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    if reply["status"] != "ok":
        raise RuntimeError(f"in {where}, the kernel cannot import rlkit ({reply['evalue']})")
    prefix = ast.literal_eval(reply["user_expressions"]["prefix"]["data"]["text/plain"])
    if Path(prefix).resolve() != Path(sys.prefix).resolve():
        raise RuntimeError(f"the kernel runs the Python in {prefix}, not this one")
    return "starts, and imports rlkit"


def check_widgets() -> str:
    """A widget has a half in Python and a half in the browser. Both must be there."""
    import ipywidgets
    from jupyter_core.paths import jupyter_path
    from jupyterlab_server.config import get_page_config

    if ipywidgets.__version__.startswith("7."):
        raise RuntimeError(f"ipywidgets is {ipywidgets.__version__}, so plots are static")
    ipywidgets.IntSlider().close()
    page = get_page_config(jupyter_path("labextensions"))
    for name in ("@jupyter-widgets/jupyterlab-manager", "anywidget"):
        if name not in [extension["name"] for extension in page["federated_extensions"]]:
            raise RuntimeError(f"JupyterLab's extension for widgets is missing: {name}")
        if name in page["disabledExtensions"]:
            raise RuntimeError(f"they are switched off: run `jupyter labextension enable {name}`")
    return f"ipywidgets {ipywidgets.__version__}, anywidget, and their JupyterLab extensions"


def check_rendering() -> str:
    import gymnasium
    import numpy as np
    from matplotlib.figure import Figure

    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # as in a lesson, no window is wanted
    with gymnasium.make("CartPole-v1", render_mode="rgb_array") as env:
        env.reset(seed=0)
        frame = np.asarray(env.render())
    if frame.min() == frame.max():
        raise RuntimeError("CartPole's picture is blank")
    figure = Figure()
    figure.subplots().imshow(frame)
    figure.savefig(io.BytesIO(), format="png")
    return "drew CartPole, and a plot of it"


def check_writing(folder: Path) -> str:
    folder = folder.expanduser().resolve()
    nearest = next(path for path in [folder, *folder.parents] if path.exists())
    # Not tempfile, which on Windows tries two billion names before it reports a refusal.
    write_atomically(nearest / f"rlkit-doctor-{os.getpid()}", bytes(1_000_000)).unlink()
    return f"can save in {nearest}"


def check_training() -> str:
    from rlkit.stacked.fused import kernels

    seconds = time_short_run()
    lines = [f"eight seeds of DQN took {seconds:.1f} s for {TIMED_STEPS:,} steps."]
    if kernels() is None:
        lines.append(f"Numba is not in use. To train faster, run `{_PYTHON} pip install numba`.")
    cores, waits = "one core" if useful_cores() == 1 else "several cores", predict_waits(seconds)
    lines.append(f"On {cores}, expect each lesson to compute for about:")
    width = max(map(len, waits))
    lines += [f"  {name:{width}}  {_duration(wait)}" for name, wait in waits.items()]
    return "\n        ".join(lines)


def time_short_run() -> float:
    """Seconds for some training like a lesson's, once warm-up and first-use costs are past."""
    import rlkit

    run = rlkit.Run(rlkit.textbook.DQN, "CartPole-v1", seeds=8, warmup=100)
    run.train(300, progress=False)
    start = time.perf_counter()
    run.train(TIMED_STEPS, progress=False)
    return time.perf_counter() - start


def useful_cores() -> float:
    """How many times faster a lesson's comparisons are here than on one core."""
    from rlkit.support import machine
    from rlkit.sweeps.workers import room_for_workers

    return min(machine.cores(), 1 + room_for_workers(), RUNS_COMPARED)


def predict_waits(short_run: float) -> dict[str, float]:
    """Each lesson's measured wait, at this machine's speed and with its cores."""
    more = 1 / useful_cores() - 1 / json.loads(COSTS.read_bytes()).get("cores", 1)
    waits, shared = scaled("lesson_seconds", short_run), scaled("shared_seconds", short_run)
    return {name: wait + more * shared.get(name, 0) for name, wait in waits.items()}


def scaled(table: str, short_run: float) -> dict[str, float]:
    """Seconds by lesson at this machine's speed. Shared seconds are those that cores can divide."""
    costs = json.loads(COSTS.read_bytes())
    slower, seconds = short_run / costs["short_run_seconds"], costs.get(table, {})
    names = [lesson.name for lesson in all_lessons() if lesson.name in seconds]
    return {name: seconds[name] * slower for name in names}


def _duration(seconds: float) -> str:
    return f"{max(5, 5 * round(seconds / 5))} s" if seconds < 90 else f"{seconds / 60:.1f} min"
