"""Kill commit, import and render at random instants, and see what the next command finds.

    python benchmarks/crashes.py [--kills N] [--seed N]

Each command runs in a fork of this process, so that no kill is wasted on Python's start-up. Every
other commit is killed after its tests, while it writes. Half of the kills take git too.
"""

import argparse
import contextlib
import io
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from importlib import import_module
from pathlib import Path

from stuart.cli.run import run
from stuart.edit.edit import Edit
from stuart.layout import Layout
from stuart.sync.checkout import PENDING
from stuart.sync.drift import folder_as_tree
from stuart.workspace.workspace import Workspace

TEST = "from shop.part_9 import price\n\n\ndef test_price():\n    assert price() > 0\n"


def version(number: int) -> dict[str, str]:
    """From one version to the next, files are changed, added and removed."""
    parts = range(number, number + 30)
    files = {
        f"shop/part_{part}.py": f"def price():\n    return {part + number}\n" for part in parts
    }
    return files | {"shop/__init__.py": "", "tests/test_price.py": TEST}


OLD, NEW = version(1), version(5)


def write(folder: Path, files: dict[str, str]) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def read(folder: Path) -> dict[str, str]:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def git(root: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout


def command_line(root: Path, *arguments: str) -> int:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return run(["-C", str(root), *arguments])


def prepare(scratch: Path) -> dict[str, list[str]]:
    """A project for each command, in a folder of that name. Returns the command lines."""
    (root := scratch / "import").mkdir()
    git(root, "init")
    git(root, "config", "user.name", "Benchmark")
    git(root, "config", "user.email", "benchmark@stuart.invalid")
    command_line(root, "init")
    command_line(root, "import", str(write(scratch / "source", OLD)))
    source = write(scratch / "source", NEW)
    shutil.rmtree(shutil.copytree(root, scratch / "render") / "rendered")
    workspace = Workspace(Layout.at(shutil.copytree(root, scratch / "commit")))
    tree = folder_as_tree(source, workspace.tree)
    workspace.apply(Edit({path: tree.get(path) for path in tree.differences(workspace.tree)}, ""))
    return {
        "commit": ["commit", "-m", "Raise prices"],
        "import": ["import", str(source)],
        "render": ["render"],
    }


def has_ended(child: int) -> bool:
    return os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def start(root: Path, arguments: list[str], until_writing: bool) -> int:
    if not (child := os.fork()):
        os.setsid()
        os._exit(command_line(root, *arguments))
    while until_writing and not (root / ".stuart" / PENDING).exists() and not has_ended(child):
        time.sleep(0.002)
    return child


def wait_for_orphans(root: Path) -> None:
    """A git that outlives Stuart goes on with its commit."""
    deadline = time.monotonic() + 5
    while any((root / ".git").rglob("*.lock")) and time.monotonic() < deadline:
        time.sleep(0.05)


def state_found(root: Path, command: str) -> str:
    """Which whole state the next command finds. Anything else starts with BROKEN."""
    is_whole = read(root / "rendered").items() <= OLD.items()
    if command == "render" and (not is_whole or command_line(root, "render")):
        return "BROKEN: a file is not whole"
    if command_line(root, "check"):
        return "BROKEN: check fails"
    files = read(root / "rendered")
    if files not in (OLD, NEW):
        return "BROKEN: a mix of two states"
    drafted = Workspace(Layout.at(root)).draft.paths
    if command == "commit" and bool(drafted) != (files == OLD):
        return "BROKEN: the draft is lost or left over"
    state = "old" if files == OLD else "new"
    return f"{state}, left for git to commit" if git(root, "status", "--porcelain") else state


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for module in ("gate.gate", "tools.drafting", "workspace.committing"):
        import_module(f"stuart.{module}")
    rng, found = random.Random(options.seed), Counter[tuple[str, str]]()
    with tempfile.TemporaryDirectory() as scratch:
        commands = prepare(Path(scratch))
        plans = [("commit", False), ("import", False), ("commit", True), ("render", False)]
        seconds: dict[tuple[str, bool], float] = {}
        while found.total() < options.kills:
            command, until_writing = plan = plans[found.total() % len(plans)]
            root = shutil.copytree(Path(scratch, command), Path(tempfile.mkdtemp(dir=scratch), "p"))
            child = start(root, commands[command], until_writing)
            started = time.monotonic()
            deadline = started + (rng.uniform(0, seconds[plan]) if plan in seconds else 600)
            while not has_ended(child) and time.monotonic() < deadline:
                time.sleep(0.001)
            takes_git = rng.random() < 0.5
            with contextlib.suppress(ProcessLookupError):
                (os.killpg if takes_git else os.kill)(child, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            if status > 0:
                sys.exit(f"stuart {command} failed without a kill")
            if status == 0:
                seconds[plan] = time.monotonic() - started
                continue
            if not takes_git:
                wait_for_orphans(root)
            found[command, state_found(root, command)] += 1
    for (command, state), count in sorted(found.items()):
        print(f"{count:4}  {command}: {state}")
    broken = sum(count for (_, state), count in found.items() if state.startswith("BROKEN"))
    print(f"{options.kills - broken} of {options.kills} kills left a whole state")
    sys.exit(bool(broken))


if __name__ == "__main__":
    main()
