"""What an agent's hook costs: on a turn that changed nothing, and to reach a red verdict.

The clone is copied, and its tests must run with this Python. Each side runs in turn with its peer.
"""

import argparse
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from gate_samples import Mutant, line_mutants

START, STOP = "UserPromptSubmit", "Stop"
STUART = str(Path(sys.executable).with_name("stuart"))


class Run(NamedTuple):
    code: int
    seconds: float
    cpu: float
    output: str


def run(folder: Path, *command: str, stdin: str = "") -> Run:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, used = time.perf_counter(), cpu()
    ran = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, text=True)
    return Run(ran.returncode, time.perf_counter() - started, cpu() - used, ran.stdout + ran.stderr)


def hook(folder: Path, name: str, session: str) -> Run:
    event = {"hook_event_name": name, "session_id": session, "cwd": str(folder)}
    return run(folder, STUART, "hook", "run", "claude", stdin=json.dumps(event))


def idle(folder: Path, label: str, rounds: int) -> None:
    rows = []
    for _ in range(rounds):
        start, stop = hook(folder, START, label), hook(folder, STOP, label)
        assert (start.code, start.output, stop.code, stop.output) == (0, "", 0, "")
        peers = run(folder, sys.executable, "-c", "import typer"), run(folder, "git", "status")
        rows.append((start.cpu, stop.cpu, sum(peer.cpu for peer in peers)))
    at_start, at_stop, peer = (median(column) * 1000 for column in zip(*rows, strict=True))
    print(
        f"idle, {label}: CPU at the start {at_start:.0f} ms ({at_start / peer:.2f}x), at the stop "
        f"{at_stop:.0f} ms ({at_stop / peer:.2f}x), typer and git status {peer:.0f} ms",
        flush=True,
    )


def breaks(folder: Path, seed: int) -> list[Mutant]:
    """Functions that return None instead. Most other mutants are harmless, or hang."""
    paths = run(folder, "git", "ls-files", "*.py").output.splitlines()
    found = [
        mutant
        for path in paths
        if "/" in path and "test" not in path and not path.startswith("docs/")
        for mutant in line_mutants(path, (folder / path).read_text())
        if mutant.text.strip() == "return None"
    ]
    random.Random(seed).shuffle(found)
    return found


def red(folder: Path, mutant: Mutant) -> Run:
    file, session = folder / mutant.path, f"{mutant.path}:{mutant.line}"
    original = file.read_text()
    lines = original.split("\n")
    lines[mutant.line - 1] = mutant.text
    hook(folder, START, session)
    file.write_text("\n".join(lines))
    ran = hook(folder, STOP, session)
    file.write_text(original)
    print(f"  {mutant}: exit {ran.code} in {ran.seconds:.1f} s", flush=True)
    return ran


def reds(folder: Path, mutants: list[Mutant], edits: int, rounds: int) -> None:
    print("The first stop, which fills the caches:")
    red(folder, mutants.pop())
    ours, theirs = [], []
    for _ in range(rounds):
        for half in range(2):
            ours += [red(folder, mutants.pop()) for _ in range(edits // rounds // 2)]
            if not half:
                theirs.append(plain := run(folder, sys.executable, "-m", "pytest", "-q"))
                assert plain.code == 0, plain.output
                print(f"  plain pytest: {plain.seconds:.1f} s, CPU {plain.cpu:.1f} s", flush=True)
    seconds = [ran.seconds for ran in ours if ran.code == 2]
    peer = median(ran.seconds for ran in theirs)
    print(
        f"red, {len(seconds)} of {len(ours)} edits: median {median(seconds):.1f} s "
        f"({median(seconds) / peer:.2f}x), worst {max(seconds):.1f} s "
        f"({max(seconds) / peer:.2f}x), plain pytest {peer:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a git clone, with no edits")
    parser.add_argument("--turns", type=int, default=21, help="idle turns of each kind")
    parser.add_argument("--edits", type=int, default=12)
    parser.add_argument("--rounds", type=int, default=2, help="runs of plain pytest")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(shutil.copytree(arguments.clone, Path(temporary, "clone"), symlinks=True))
        os.environ |= {"XDG_CACHE_HOME": f"{temporary}/cache", "STUART_PYTHON": sys.executable}
        os.environ.pop("CLAUDE_PROJECT_DIR", None)
        # The copy's files are newer than its index, which this refreshes.
        run(folder, "git", "status")
        mutants = breaks(folder, arguments.seed)
        idle(folder, "clean", arguments.turns)
        with (folder / mutants[0].path).open("a") as file:
            file.write("# An edit from before the turn.\n")
        idle(folder, "dirty", arguments.turns)
        run(folder, "git", "restore", ".")
        reds(folder, mutants, arguments.edits, arguments.rounds)


if __name__ == "__main__":
    main()
