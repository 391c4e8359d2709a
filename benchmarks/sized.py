"""Projects of a chosen size, made from real packages, and the cost of a command in one."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

STUART = (sys.executable, "-m", "stuart")
TESTS_IN_A_MODULE = 20
# The same module is edited, and the same test run, whatever the size of the project.
PROBE = "".join(f"def step_{n}(amount):\n    return amount + {n}\n\n\n" for n in range(20))
PROBE += "def probe_total(amount, tax=0):\n    return step_1(amount) + 0\n"
PROBE_TEST = """from probe import probe_total


def test_total():
    assert probe_total(1) == 2
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(folder: Path, *command: str) -> Cost:
    """A command's CPU time, with that of its children, and the peak memory of the largest."""
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    peak = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    return Cost(usage.ru_utime + usage.ru_stime, peak)


def row(label: str, seconds: float, peer: float, note: str = "") -> None:
    print(f"{label:<48}{seconds / peer:6.2f}x  {seconds:8.4f} s against {peer:.4f} s  {note}")


def keep_caches_in(scratch: Path) -> None:
    """As after an install, every command but the first finds its bytecode compiled."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
    os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")


def lines_of(paths: list[Path]) -> int:
    return sum(path.read_bytes().count(b"\n") for path in paths)


def sample(paths: list[Path], lines: int) -> list[Path]:
    """Files picked at random, the same each time, that hold that many lines or just under."""
    chosen, left = [], lines
    for path in random.Random(0).sample(paths, len(paths)):
        if (size := lines_of([path])) <= left:
            chosen.append(path)
            left -= size
            if not left:
                break
    return chosen


def copy_into(source: Path, packages: list[Path], paths: list[Path]) -> None:
    for path in paths:
        package = next(package for package in packages if path.is_relative_to(package))
        copy = source / path.relative_to(package.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    (source / "probe.py").write_text(PROBE)


def new_repository(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    run(folder, "git", "init", "--quiet")
    run(folder, "git", "config", "user.name", "Benchmark")
    run(folder, "git", "config", "user.email", "benchmark@stuart.invalid")
    return folder


def sized_project(place: Path, packages: list[Path], lines: int, tests: int = 0) -> Path:
    """A project in git, of that many lines, imported from the folder `source` beside it.

    A sample of a package cannot be imported, so the suite is generated: the probe's test, and
    `tests` more that each enter a function of their own.
    """
    source = place / "source"
    files = {"pytest.ini": "[pytest]\ntestpaths = suite\n", "suite/test_probe.py": PROBE_TEST}
    for part in range(tests // TESTS_IN_A_MODULE):
        names = [f"add_{part}_{number}" for number in range(TESTS_IN_A_MODULE)]
        files[f"parts/part_{part}.py"] = "".join(f"def {n}(x):\n    return x + 1\n" for n in names)
        files[f"suite/test_part_{part}.py"] = f"from parts import part_{part} as part\n" + "".join(
            f"def test_{name}():\n    assert part.{name}(1) == 2\n" for name in names
        )
    for path, text in files.items():
        (source / path).parent.mkdir(parents=True, exist_ok=True)
        (source / path).write_text(text)
    code = [
        path
        for package in packages
        for path in sorted(package.rglob("*.py"))
        if "test" not in str(path.relative_to(package))
    ]
    left = lines - lines_of(list(source.rglob("*.py"))) - PROBE.count("\n")
    copy_into(source, packages, sample(code, left))
    project = new_repository(place / "project")
    run(project, *STUART, "init")
    run(project, *STUART, "import", "../source")
    modules = list(source.rglob("*.py"))
    megabytes = (project / "stuart.db").stat().st_size / 1e6
    print(f"{lines_of(modules):,} lines in {len(modules):,} modules; stuart.db {megabytes:.1f} MB")
    return project
