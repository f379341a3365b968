"""course.py's logic. A stand-in answers for pip; .ci/run is the test against the real one."""

import ast
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import rlkit
from tests.kit.notebooks import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


class Machine:
    """Notes each command, and fails those that contain a key of `failures`."""

    def __init__(self, course):
        self.course, self.commands, self.failures = course, [], {}

    def run(self, command, echo=True):
        line, python = " ".join(command), Path(self.course.venv_python())
        self.commands.append(line)
        for words, output in self.failures.items():
            if words in line:
                return False, output
        if command[1:3] == ["-m", "venv"]:
            python.parent.mkdir(parents=True, exist_ok=True)
            python.touch()
        return python.exists(), ""

    def ran(self, words):
        return [line for line in self.commands if words in line]


@pytest.fixture
def course(tmp_path, monkeypatch):
    tmp_path /= "Álvaro"
    shutil.copytree(ROOT / "rlkit/cli", tmp_path / "rlkit/cli")
    for name in ["course.py", "requirements.txt", "requirements-test.txt", "pyproject.toml"]:
        shutil.copy(ROOT / name, tmp_path)
    spec = importlib.util.spec_from_file_location("course_script", tmp_path / "course.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.chdir(tmp_path)
    return module


@pytest.fixture
def machine(course):
    machine = Machine(course)
    course.run = machine.run
    course.this_platform = lambda: "linux"
    course.hand_over = lambda *arguments: arguments
    return machine


def test_it_needs_only_the_standard_library_and_an_old_python_can_read_it():
    tree = ast.parse((ROOT / "course.py").read_text("utf-8"), feature_version=(3, 7))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {getattr(n, "module", n.names[0].name) for n in imports} <= sys.stdlib_module_names


def test_it_installs_once_and_opens_the_learners_copy(course, machine):
    command = course.main(["--port", "9000"])
    assert command == ("rlkit", "lab", str(course.ROOT / "my-course"), "--port", "9000")
    assert machine.ran("-m venv") and machine.ran("-r requirements.txt") and machine.ran("-e .")
    assert not machine.ran("requirements-test.txt")
    machine.commands.clear()
    course.main([])
    assert machine.commands == []


@pytest.mark.parametrize("failing", ["nothing", "numba==", "stacked.kernels"])
def test_the_kernels_are_compiled_in_set_up_which_goes_on_without(course, machine, capsys, failing):
    machine.failures[failing] = "No matching distribution"
    assert course.main([])[:2] == ("rlkit", "lab")
    assert bool(machine.ran("import rlkit.stacked.kernels")) == (failing != "numba==")
    assert ("but slower" in capsys.readouterr().out) == (failing != "nothing")


@pytest.mark.parametrize("failing", ["nothing", "box2d=="])
def test_box2d_is_installed_only_from_a_wheel(course, machine, capsys, failing):
    machine.failures[failing] = "No matching distribution"
    assert course.main([])[:2] == ("rlkit", "lab")
    (command,) = machine.ran("box2d==")
    assert "--only-binary" in command and ";" not in command
    assert ("uses Acrobot" in capsys.readouterr().out) == (failing != "nothing")


def test_the_tests_add_their_tools_and_take_pytests_arguments(course, machine):
    course.main([])
    machine.commands.clear()
    command = course.main(["test", "--all", "-k", "dqn"])
    assert command == ("pytest", "-n", "2", "--dist", "worksteal", "-m", "", "-k", "dqn")
    assert machine.commands == machine.ran("-r requirements-test.txt") != []
    assert "" not in course.main(["test"])


def test_rlkits_commands_are_passed_on_and_a_misspelt_one_installs_nothing(course, machine):
    with pytest.raises(course.SetupError, match=r"'doctr'.*test, wheels.*doctor.*train"):
        course.main(["doctr"])
    assert machine.commands == []
    for command in (["doctor"], ["compare", "my curves", "--help"], ["course", "x", "--solved"]):
        assert course.main(command) == ("rlkit", *command)


def linked_environment(course):
    """A real .venv, and the path of the link that an editable install writes in it."""
    folder = course.ROOT / ".venv"
    venv.create(folder, symlinks=os.name != "nt")
    packages = sysconfig.get_path("purelib", "venv", vars={"base": folder})
    (course.ROOT / "rlkit/__main__.py").write_text("print('found')")
    return Path(packages, "_rlkit_course.pth")


def finds_rlkit(*command):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return b"found" in subprocess.run(command, env=env, cwd="..", capture_output=True).stdout


def test_the_link_to_a_folder_with_an_accent_reads_alike_in_every_encoding(course, machine):
    link = linked_environment(course)

    def run(command, echo=True):
        if "-e" in command:
            link.write_text(str(course.ROOT), encoding="utf-8")
        return machine.run(command)

    course.run = run
    for _ in ("a new install", "one that an earlier version left"):
        course.set_up()
        assert link.read_text("cp1252") == link.read_text("utf-8")
        assert finds_rlkit(course.venv_python(), "-m", "rlkit")
        link.write_text(str(course.ROOT), encoding="utf-8")


@pytest.mark.parametrize("record", ["rlkit-0.2.0.dist-info", "rlkit-0.2.0-py3.11.egg-info"])
@pytest.mark.parametrize("interrupted", [False, True])
def test_a_package_named_rlkit_is_removed_and_then_ours_is_installed(
    course, machine, record, interrupted
):
    packages = course.ROOT / ".venv/lib/python3/site-packages"
    (packages / "rlkit_course-0.3.0.dist-info").mkdir(parents=True)
    course.set_up()
    assert not machine.ran("uninstall")
    (packages / record).mkdir()

    def run(command, echo=True):
        if command[-3:] == ["uninstall", "--yes", "rlkit"]:
            (packages / record).rmdir()
        return machine.run(command)

    course.run = run
    if interrupted:
        machine.failures["-e ."] = "timed out"
        with pytest.raises(course.SetupError):
            course.set_up()
        machine.failures.clear()
    course.set_up()
    (removal,) = machine.ran("uninstall")
    later = machine.commands[machine.commands.index(removal) :]
    assert sum("-e ." in line for line in later) == 1 + interrupted
    machine.commands.clear()
    course.set_up()
    assert machine.commands == []


def test_the_course_opens_even_if_python_skips_the_link(course):
    linked_environment(course)
    assert not finds_rlkit(course.venv_python(), "-m", "rlkit")
    start = f"import runpy; runpy.run_path({course.__file__!r})['hand_over']('rlkit')"
    assert finds_rlkit(sys.executable, "-c", start)


@pytest.mark.parametrize("excess, lifted", [(0, False), (1, True), (1, False)])
def test_a_path_too_long_for_windows_is_refused_before_any_download(
    course, machine, excess, lifted
):
    course.this_platform, course.allows_long_paths = lambda: "windows", lambda: lifted
    course.LONGEST_ROOT = len(str(course.ROOT)) - excess
    if excess and not lifted:
        with pytest.raises(course.SetupError, match="shorter path"):
            course.set_up()
        assert machine.commands == []
    else:
        course.set_up()
        assert machine.ran("-r requirements.txt")


@pytest.mark.parametrize("change", ["requirements", "python"])
def test_new_requirements_or_a_lost_python_are_noticed(course, machine, change):
    course.set_up()
    if change == "python":
        Path(course.venv_python()).unlink()
    else:
        with (course.ROOT / "requirements.txt").open("a") as file:
            file.write("six==1.17.0\n")
    course.set_up()
    assert len(machine.ran("-r requirements.txt")) == 2


@pytest.mark.parametrize(
    "step, output, advice",
    [
        ("-m venv", "ensurepip is not available", "python3-venv"),
        ("-r requirements.txt", "NewConnectionError\nNo matching distribution", "network"),
        ("-r requirements.txt", "[Errno 28] No space left on device", "disk is full"),
        ("-e .", "something unheard of", "again"),
    ],
)
def test_a_failed_install_says_why_and_can_be_retried(course, machine, step, output, advice):
    machine.failures[step] = output
    with pytest.raises(course.SetupError, match=advice) as error:
        course.main([])
    assert output in str(error.value)
    machine.failures.clear()
    assert course.main([])[:2] == ("rlkit", "lab")
    assert len(machine.ran(step)) == 2


@pytest.mark.parametrize("failure, tries", [(None, 1), ("+cpu", 2)])
def test_linux_looks_for_a_cpu_torch_and_says_if_there_is_none(
    course, machine, capsys, failure, tries
):
    machine.failures = {failure: "No matching distribution"} if failure else {}
    course.set_up()
    asked = [course.CPU_INDEX in line for line in machine.ran("torch==2.13.0+cpu")]
    assert asked == [False, True][:tries]
    assert ("3 GB" in capsys.readouterr().out) == bool(failure)
    assert machine.ran("-r requirements.txt")


def test_a_torch_that_is_there_already_is_left_alone(course, machine):
    (course.ROOT / ".venv/lib/python3/site-packages/torch-2.13.0+cu130.dist-info").mkdir(
        parents=True
    )
    course.set_up()
    assert machine.ran("-r requirements.txt") and not machine.ran("+cpu")


def test_downloaded_wheels_replace_the_network_but_only_once_they_are_whole(
    course, machine, monkeypatch
):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "")  # so that it is put back afterwards
    folder = course.ROOT / "wheels" / f"linux-{course.this_python()}"
    machine.failures["contents.txt"] = "timed out"
    with pytest.raises(course.SetupError, match="network"):
        course.main(["wheels"])
    assert not folder.exists()
    machine.failures.clear()
    course.main(["wheels"])
    assert list(folder.parent.iterdir()) == [folder]
    machine.commands.clear()
    course.set_up()
    assert machine.ran(" install ") == machine.ran(f"--no-index --find-links {folder.as_uri()}")
    assert len(machine.ran(" install ")) == 4


@pytest.mark.parametrize(
    "system, processor, release, expected",
    [
        ("linux-x86_64", "x86_64", "2.36", "linux"),
        ("linux-aarch64", "aarch64", "2.28", "linux-arm"),
        ("win-amd64", "AMD64", "", "windows"),
        ("macosx-10.9-universal2", "arm64", "15.1", "macos"),
        ("macosx-10.9-universal2", "arm64", "13.6", None),
        ("macosx-10.9-universal2", "x86_64", "15.1", None),
        ("linux-x86_64", "x86_64", "2.17", None),
        ("win-arm64", "ARM64", "", None),
        ("win32", "AMD64", "", None),
    ],
)
def test_platforms_without_torch_are_named(
    course, monkeypatch, system, processor, release, expected
):
    monkeypatch.setattr("sysconfig.get_platform", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: processor)
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", release))
    monkeypatch.setattr("platform.mac_ver", lambda: (release,))
    if expected:
        assert course.this_platform() == expected
    else:
        with pytest.raises(course.SetupError, match=r"Intel Macs.*Colab"):
            course.this_platform()


@pytest.mark.parametrize("python", ["3.10", "3.15"])
def test_another_python_is_refused_before_anything_is_made(course, python):
    course.this_python = lambda: python
    allowed = f"{course.PYTHONS[0]} to {course.PYTHONS[-1]}"
    with pytest.raises(course.SetupError, match=f"{python}.*needs {allowed}"):
        course.main([])
    assert not (course.ROOT / ".venv").exists()
    for page in ("course.py", "README.md", "docs/install.md"):
        assert f"Python {allowed}" in (ROOT / page).read_text("utf-8")


def test_a_real_commands_failure_is_reported_in_its_own_words(course):
    with pytest.raises(course.SetupError, match=r"(?s)No space left.*Could not copy.*disk is full"):
        course.require([sys.executable, "-c", "raise SystemExit('No space left')"], "copy")


def test_every_dependency_is_pinned_inside_its_range():
    lines = (ROOT / "requirements.txt").read_text("utf-8").splitlines()
    pins = dict(line.split("==") for line in lines if line and not line.startswith("#"))
    for needed in map(Requirement, PROJECT["dependencies"]):
        assert pins[needed.name] in needed.specifier


def test_every_package_that_is_imported_is_declared():
    imported = set()
    for file in (ROOT / "rlkit").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    extras = [own for name, own in PROJECT["optional-dependencies"].items() if name != "test"]
    declared = {
        Requirement(each).name for own in [PROJECT["dependencies"], *extras] for each in own
    }
    providers = {"google": ["protobuf"]} | metadata.packages_distributions()
    for module in imported - sys.stdlib_module_names - {"rlkit"}:
        assert declared & set(map(canonicalize_name, providers.get(module, [module]))), module


def test_the_package_and_the_changelog_know_the_version():
    assert rlkit.__version__ == PROJECT["version"]
    assert f"## {rlkit.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")
