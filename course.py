"""Set up the course and open it. Python 3.11 to 3.14 is all that this needs.

python course.py [ARGUMENTS]               open the course; the arguments go to JupyterLab
python course.py test [--all] [ARGUMENTS]  run the tests, with --all the slow ones too
python course.py doctor                    check this machine and predict each lesson's wait
python course.py wheels [PLATFORM ...]     fill wheels/, for a room with no network
python course.py COMMAND [ARGUMENTS]       run `rlkit COMMAND`, such as train or compare
"""

from __future__ import annotations  # an older Python must get as far as being told so

import argparse
import hashlib
import os
import platform
import re
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
PYTHONS = ["3.11", "3.12", "3.13", "3.14"]
LONGEST_ROOT = 67  # characters that PyTorch's deepest file leaves of Windows' 259

# Where the pinned PyTorch runs. Each has Python's name for it, then uv's, then pip's.
PLATFORMS = {
    "windows": ("win-amd64", "x86_64-pc-windows-msvc", "win_amd64"),
    "macos": ("macosx-arm64", "aarch64-apple-darwin", "macosx_14_0_arm64"),
    "linux": ("linux-x86_64", "x86_64-manylinux_2_28", "manylinux2014_x86_64"),
    "linux-arm": ("linux-aarch64", "aarch64-manylinux_2_28", "manylinux2014_aarch64"),
}

# What pip's last words mean, most specific first.
CAUSES = {
    r"No space left|not enough space|quota exceeded": "The disk is full. Free 2 GB.",
    r"Long Path|filename or extension is too long": "Move this folder to a shorter path.",
    r"Permission denied|Access is denied": "A file is locked. Close JupyterLab, if it is open.",
    r"CERTIFICATE_VERIFY": "A proxy's certificate is not trusted. Point PIP_CERT at it.",
    r"ConnectionError|ProxyError|timed out|Connection (broken|reset)": (
        "The package index could not be reached. Check the network or the proxy."
    ),
    r"No matching distribution": "A package was not found for this system and this Python.",
}


class SetupError(Exception):
    """Set-up cannot go on. The message gives the cause and the cure."""


def this_platform() -> str:
    """Our name for this system, if PyTorch runs on it."""
    if this_python() not in PYTHONS:
        raise SetupError(
            f"This is Python {this_python()}, and the course needs {PYTHONS[0]} to {PYTHONS[-1]}. "
            "Install one from python.org and run this file with it."
        )
    system = sysconfig.get_platform()
    if system.startswith("macosx"):  # one Python may serve both kinds of processor
        system = f"macosx-{platform.machine()}"
        if "11" <= platform.mac_ver()[0] < "14":
            system += " before macOS 14"
    if system.startswith("linux"):
        library, version = platform.libc_ver()
        if library != "glibc" or [int(n) for n in version.split(".")] < [2, 28]:
            system += " without glibc 2.28"
    for name, (pythons_name, _, _) in PLATFORMS.items():
        if system == pythons_name:
            return name
    raise SetupError(
        f"PyTorch has no build for this Python's platform, {system}. It supports 64-bit Linux with "
        "glibc 2.28+, Windows on x86-64, and macOS 14+ on Apple silicon: not Intel Macs, Windows "
        "on Arm, Alpine or 32-bit Python. docs/teaching.md shows how to use JupyterHub or Colab."
    )


def this_python() -> str:
    return f"{sys.version_info[0]}.{sys.version_info[1]}"


def allows_long_paths() -> bool:
    """Whether this Windows has been set to lift its limit on a path's length."""
    import winreg

    name = r"SYSTEM\CurrentControlSet\Control\FileSystem"
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, name) as key:
            return winreg.QueryValueEx(key, "LongPathsEnabled")[0] == 1
    except OSError:
        return False


def venv_python() -> str:
    return str(ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def run(command: list[str], echo: bool = True) -> tuple[bool, str]:
    """Whether a command succeeded, and what it printed."""
    lines = []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        with subprocess.Popen(command, cwd=ROOT, text=True, errors="replace", **pipes) as process:
            for line in process.stdout:
                lines.append(line)
                if echo and line.lstrip().startswith(("Downloading", "Installing collected")):
                    print(" ", line.strip()[:90], flush=True)
    except OSError as error:
        return False, str(error)
    return process.returncode == 0, "".join(lines)


def require(command: list[str], task: str, cure: str = "") -> str:
    succeeded, output = run(command)
    if not succeeded:
        causes = (text for pattern, text in CAUSES.items() if re.search(pattern, output))
        advice = [next(causes, ""), cure, "Run the same command again to retry."]
        last_words = "\n".join(output.splitlines()[-15:])
        raise SetupError(f"{last_words}\n\nCould not {task}. {' '.join(filter(None, advice))}")
    return output


def pip(*arguments: str) -> list[str]:
    return [venv_python(), "-m", "pip", "--disable-pip-version-check", "--no-input", *arguments]


def pin(package: str, file: str = "requirements.txt") -> str:
    return re.search(rf"^{package}==\S+", (ROOT / file).read_text("utf-8"), re.MULTILINE)[0]


def get_cpu_torch(*action: str) -> bool:
    """Install or download a CPU build. PyPI's for Linux brings gigabytes of CUDA with it."""
    command = pip(*action, "--no-deps", f"{pin('torch')}+cpu", "--retries", "1", "--timeout", "15")
    # A mirror or folder that pip is set up with comes first: it may be all that can be reached.
    if run(command)[0] or run([*command, "--index-url", CPU_INDEX])[0]:
        return True
    print(
        f"No CPU build of PyTorch could be had from {CPU_INDEX}, so PyPI's is used.\n"
        "It works without a GPU, but downloads about 3 GB. Ctrl-C stops it.",
        flush=True,
    )
    return False


def make_venv() -> None:
    """Make .venv, or mend one that an interrupted set-up or a removed Python has broken."""
    if not run(pip("--version"))[0]:
        print("Making .venv", flush=True)
        cure = "On Debian or Ubuntu, first install python3-venv."
        clear = [] if run([venv_python(), "-c", ""])[0] else ["--clear"]
        require([sys.executable, "-m", "venv", *clear, str(ROOT / ".venv")], "make .venv", cure)


def installed(pattern: str) -> list[Path]:
    """What matches `pattern` among the packages of .venv."""
    folders = ("Lib/site-packages", "lib/*/site-packages")
    return [path for folder in folders for path in (ROOT / ".venv").glob(f"{folder}/{pattern}")]


def has_namesake() -> bool:
    """Whether .venv holds a distribution named rlkit: the course before 0.3.0, or the unrelated
    package of that name on PyPI. Either claims the import or the command of rlkit-course."""
    return bool(installed("rlkit-*-info"))


def mend_link() -> None:
    """pip points .venv at this folder with a .pth file in UTF-8, which Python 3.11 reads in the
    system's own encoding. On Windows, José then hides rlkit, and Álvaro stops Python."""
    for link in installed("*rlkit*.pth"):
        if not link.read_bytes().isascii():
            link.write_text(os.path.relpath(ROOT, link.parent))


def set_up(tests: bool = False) -> None:
    """Install what is missing. Each part is stamped once it is whole, so a retry goes on."""
    mend_link()
    if has_namesake():
        (ROOT / ".venv" / "installed-requirements.txt").unlink(missing_ok=True)
    parts = {"requirements.txt": install_course}
    if tests:
        parts["requirements-test.txt"] = install_test_tools
    for name, install in parts.items():
        recipe = [(ROOT / file).read_bytes() for file in (name, "pyproject.toml")]
        wanted = hashlib.sha256(b"".join([*recipe, os.fsencode(ROOT)])).hexdigest()
        stamp = ROOT / ".venv" / f"installed-{name}"
        if not (os.path.exists(venv_python()) and stamp.exists() and stamp.read_text() == wanted):
            install()
            stamp.write_text(wanted)


def install_course() -> None:
    system = this_platform()
    if system == "windows" and len(str(ROOT)) > LONGEST_ROOT and not allows_long_paths():
        raise SetupError(
            f"This folder's path has {len(str(ROOT))} characters. On Windows, PyTorch's files fit "
            f"only if it has {LONGEST_ROOT} or fewer. Move it to a shorter path, such as C:\\rlkit."
        )
    make_venv()
    folder = ROOT / "wheels" / f"{system}-{this_python()}"
    source, cure = [], ""
    if folder.is_dir():
        print(f"Installing from {folder}, without the network.", flush=True)
        source = ["--no-index", "--find-links", folder.as_uri()]
        cure = f"To use the network instead, remove {folder}."
    else:
        print("Installing the course. The first time takes a few minutes.", flush=True)
        torch = f"{pin('torch').replace('==', '-')}*.dist-info"
        if system.startswith("linux") and not installed(torch):
            get_cpu_torch("install")
    require(pip("install", *source, "-r", "requirements.txt"), "install requirements.txt", cure)
    if has_namesake():  # removed first, because the `rlkit` command may go with it
        print("Replacing the package named rlkit with rlkit-course.", flush=True)
        require(pip("uninstall", "--yes", "rlkit"), "remove the package named rlkit")
    require(pip("install", *source, "--no-deps", "-e", "."), "install rlkit-course", cure)
    mend_link()
    print("Installing Numba and compiling rlkit's kernels, for faster training.", flush=True)
    has_numba = run(pip("install", *source, "--only-binary=:all:", *numba_pins()))[0]
    if not (has_numba and run([venv_python(), "-c", "import rlkit.stacked.kernels"])[0]):
        print("That did not work here. The course works without them, but slower.", flush=True)
    if not run(pip("install", *source, "--only-binary=:all:", box2d_pin()))[0]:
        print("Box2D has no wheel here, so lesson 12 uses Acrobot for the lander.", flush=True)


def box2d_pin() -> str:
    return pin("box2d", "requirements-test.txt").partition(";")[0]


def numba_pins() -> list[str]:
    return [pin(package, "requirements-test.txt") for package in ("numba", "llvmlite")]


def install_test_tools() -> None:
    print("Installing what the tests need.", flush=True)
    require(pip("install", "-r", "requirements-test.txt"), "install requirements-test.txt")


def download_wheels(system: str, python: str) -> None:
    """Everything that set-up needs on another machine, which may be of another kind."""
    print(f"Downloading for {system}, Python {python}", flush=True)
    _, uvs_name, pips_name = PLATFORMS[system]
    tags = [pips_name]
    if system.startswith("linux"):
        tags += [pips_name.replace("2014", f"_2_{glibc}") for glibc in range(28, 4, -1)]
    folder = ROOT / "wheels" / f"{system}-{python}"
    partial = folder.with_name(f"{folder.name}.partial")  # set-up trusts a folder that has its name
    partial.mkdir(parents=True, exist_ok=True)
    download = ["download", "--dest", str(partial), "--only-binary=:all:"]
    download += [f"--python-version={python}", *(f"--platform={tag}" for tag in tags)]
    if not (system.startswith("linux") and get_cpu_torch(*download)):
        require(pip(*download, "--no-deps", pin("torch")), "download PyTorch")

    # pip would choose dependencies for this machine, and so leave out pywinpty for Windows.
    building, listing = partial / "building.txt", partial / "contents.txt"
    building.write_text("hatchling\neditables\n")
    resolve = [venv_python(), "-m", "uv", "pip", "compile", "requirements.txt", str(building)]
    resolve += [f"--python-platform={uvs_name}", f"--python-version={python}", "--no-build"]
    resolve += [f"--python={venv_python()}", f"--find-links={partial}", "--no-emit-package=torch"]
    require([*resolve, "--no-header", "--no-annotate", "-o", str(listing)], "list the packages")
    require(pip(*download, "--no-deps", "-r", str(listing)), "download the packages")
    run(pip(*download, "--no-deps", *numba_pins()))  # optional
    run(pip(*download, "--no-deps", box2d_pin()))  # optional
    building.unlink()
    folder.mkdir(exist_ok=True)
    for file in partial.iterdir():
        file.replace(folder / file.name)
    partial.rmdir()
    print(f"Wrote {folder}")


def wheels(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python course.py wheels")
    parser.add_argument("platforms", nargs="*", help=f"{', '.join(PLATFORMS)} (default: this one)")
    parser.add_argument("--python", nargs="+", choices=PYTHONS, default=[this_python()])
    args = parser.parse_args(arguments)
    if not set(args.platforms) <= set(PLATFORMS):
        parser.error(f"choose platforms from {', '.join(PLATFORMS)}")
    make_venv()
    require(pip("install", "uv>=0.8"), "install uv")
    os.environ["MACOSX_DEPLOYMENT_TARGET"] = "14.0"  # uv assumes a macOS too old for PyTorch
    for system in args.platforms or [this_platform()]:
        for python in args.python:
            download_wheels(system, python)
    return 0


def pytest_arguments(arguments: list[str]) -> list[str]:
    """The user's own come last, so that theirs win."""
    slow = ["-m", ""] if "--all" in arguments else []
    return ["-n", "2", "--dist", "worksteal", *slow, *(a for a in arguments if a != "--all")]


def hand_over(*arguments: str) -> int:
    """Run a module of .venv in place of this process, so that Ctrl-C reaches it alone."""
    command = [venv_python(), "-m", *arguments]
    # Python skips a hidden .pth file, and on macOS iCloud hides the files inside .venv.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.getenv("PYTHONPATH")]))
    sys.stdout.flush()
    if os.name == "nt":  # where exec would return to the prompt at once
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.call(command)
    os.execv(command[0], command)


def main(arguments: list[str]) -> int:
    command, rest = (arguments[0], arguments[1:]) if arguments else ("", [])
    if command in ("-h", "--help", "help"):
        print(__doc__)
        return 0
    if command == "wheels":
        return wheels(rest)
    commands = sorted(file.stem for file in ROOT.glob("rlkit/cli/[a-z]*.py"))
    if command[:1] not in ("", "-") and command not in ["test", *commands]:
        raise SetupError(
            f"There is no command {command!r}. Choose from test, wheels, {', '.join(commands)}."
        )
    set_up(tests=command == "test")
    if command == "test":
        os.chdir(ROOT)
        return hand_over("pytest", *pytest_arguments(rest))
    if command in commands:
        return hand_over("rlkit", *arguments)
    return hand_over("rlkit", "lab", str(ROOT / "my-course"), *arguments)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (SetupError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. Run the same command again to go on.")
