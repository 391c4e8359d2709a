"""What a long history of gated one-function commits costs: in `.git`, in a clone, and to read.

    python benchmarks/growth.py PACKAGE... [--lines N] [--commits N]

Each PACKAGE is a folder of real code, such as the `django` of Django's source. The peer is a plain
git repository that gets the same edits. Neither has `git gc` run by hand until it is measured.
"""

import argparse
import ast
import json
import logging
import os
import random
import shutil
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from sized import STUART, keep_caches_in, new_repository, row, run, sized_project

from stuart.edit.edit import Edit
from stuart.layout import Layout
from stuart.records.lines import split_lines
from stuart.records.model import Kind, Module
from stuart.records.split import with_text
from stuart.records.tree import Tree
from stuart.workspace.committing import commit
from stuart.workspace.workspace import Workspace

RUNS = 5
SMALL_LINES = 3000
READERS = {
    "stats": ("stats",),
    "log": ("log",),
    "log --limit 10": ("log", "--limit", "10"),
    "log NAME": ("log", "probe:probe_total"),
    "review of a branch": ("review", "--base", "start"),
}


class DiskUse(logging.Handler):
    """The peak growth of `.git`: after each commit, and while a new pack lies beside the old."""

    def __init__(self, project: Path) -> None:
        super().__init__()
        self._folder = project / ".git"
        self._start, self.growth, self.peak = self._used(), 0, 0

    def emit(self, record: logging.LogRecord) -> None:
        if "pack-objects" in record.getMessage():
            self.measure()

    def measure(self) -> None:
        self.growth = self._used() - self._start
        self.peak = max(self.peak, self.growth)

    def _used(self) -> int:
        walked = ((parent, (*folders, *files)) for parent, folders, files in os.walk(self._folder))
        paths = (os.path.join(parent, name) for parent, names in walked for name in names)
        return sum(os.lstat(path).st_blocks for path in paths) * 512


def clone_bytes(project: Path, threads: int = 0) -> int:
    """The pack that a fresh clone is sent, by a server with that many threads or this machine's."""
    with tempfile.TemporaryDirectory() as clone:
        server = f"--upload-pack=git -c pack.threads={threads} upload-pack"
        run(project, "git", "clone", "--quiet", "--bare", "--no-local", server, ".", clone)
        return sum(path.stat().st_size for path in Path(clone).glob("objects/pack/*.pack"))


def functions(tree: Tree) -> list[tuple[str, str]]:
    """The top-level functions of the real packages, but for those with a body on the `def` line."""
    return sorted(
        (file.path, record.name)
        for file in tree.files()
        if isinstance(file, Module) and "probe" not in file.path
        for record in file.records
        if record.kind is Kind.FUNCTION and not record.depth and indent_of(record.source).isspace()
    )


def indent_of(function: str) -> str:
    """What stands before the first statement of the body, on its line."""
    first = ast.parse(function).body[0].body[0]
    return split_lines(function)[first.lineno - 1][: first.col_offset]


def with_a_new_line(module: Module, name: str, number: int) -> Module:
    """The module with a harmless statement at the end of a function."""
    source = module.records[module.positions[name]].source
    revised = f"{source}{indent_of(source)}assert {number + 1}, 'revised'\n"
    return with_text(module, module.text.replace(source, revised))


def revise(workspace: Workspace, path: str, name: str, number: int) -> Module:
    module = with_a_new_line(workspace.tree.module(path), name, number)
    workspace.apply(Edit({path: module}, f"Revise {name}"))
    return module


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def grow(project: Path, plain: Path, commits: int) -> None:
    workspace = Workspace(Layout.find(project))
    ours, theirs, seconds = DiskUse(project), DiskUse(plain), []
    logging.getLogger("stuart.git").addHandler(ours)
    logging.getLogger("stuart.git").setLevel(logging.DEBUG)
    chosen = random.Random(0).choices(functions(workspace.tree), k=commits)
    for number, (path, name) in enumerate(chosen):
        module = revise(workspace, path, name, number)
        started = cpu_seconds()
        outcome = commit(workspace, f"Revise {name}")
        seconds.append(cpu_seconds() - started)
        if not outcome.commit:
            sys.exit(f"The change to {name} was not committed: {outcome.verdict}")
        (plain / path).write_bytes(module.data)
        run(plain, "git", "commit", "-am", f"Revise {name}")
        ours.measure()
    theirs.measure()
    workspace.close()
    print(
        f".git grew by at most {ours.peak / 1e6:.1f} MB, and in the end by {ours.growth / 1e6:.1f};"
        f" plain text by {theirs.growth / 1e6:.1f}"
    )
    print(
        f"A commit's CPU time, tests aside: median {statistics.median(seconds):.2f} s, "
        f"mean {statistics.mean(seconds):.2f}, longest after the first {max(seconds[1:]):.2f}"
    )


def commit_probe(project: Path, number: int) -> None:
    new = f"def probe_total(amount, tax=0):\n    return step_1(amount) + 0 * {number}\n"
    run(project, *STUART, "call", "put", json.dumps({"target": "probe", "source": new}))
    run(project, *STUART, "commit", "-m", "Revise the probe")


def reading_seconds(projects: list[Path]) -> list[dict[str, float]]:
    """For each project, the median CPU time of each reader's first run after a commit."""
    times = [{label: [] for label in READERS} for _ in projects]
    for project in projects:
        run(project, "git", "branch", "start")
    for number in range(RUNS + 1):
        for project, own in zip(projects, times, strict=True):
            commit_probe(project, number)
            for label, arguments in READERS.items():
                own[label].append(run(project, *STUART, *arguments).seconds)
    return [{label: statistics.median(own[label][1:]) for label in own} for own in times]


def stats_row(project: Path, label: str) -> None:
    """The first `stats`, and the median of those that each follow a commit to a real function."""
    first, later = run(project, *STUART, "stats").seconds, []
    with closing(Workspace(Layout.find(project))) as workspace:
        for number, place in enumerate(random.Random(1).sample(functions(workspace.tree), RUNS)):
            revise(workspace, *place, number)
            run(project, *STUART, "commit", "-m", "Revise a function")
            later.append(run(project, *STUART, "stats").seconds)
    row(f"stats after a commit / the first, {label}", statistics.median(later), first)


def reading_rows(small: Path, young: Path, project: Path) -> None:
    run(small, *STUART, "stats")
    stats_row(young, "just imported")
    stats_row(project, "with history")
    peer, ours = reading_seconds([small, project])
    for label, seconds in ours.items():
        row(f"{label} / at {SMALL_LINES:,} new lines", seconds, peer[label])


def measure(scratch: Path, packages: list[Path], lines: int, commits: int) -> None:
    keep_caches_in(scratch)
    small = sized_project(scratch / "small", packages, SMALL_LINES)
    project = sized_project(scratch / "large", packages, lines)
    young = shutil.copytree(project, scratch / "young")
    plain = new_repository(scratch / "large/source")
    run(plain, "git", "add", "--all")
    run(plain, "git", "commit", "-m", "Start")
    ours, theirs = clone_bytes(project), clone_bytes(plain)
    grow(project, plain, commits)

    def clone_row(label: str, grown: int) -> None:
        print(f"{label:<48}{grown / commits / 1000:6.2f} kB a commit")

    clone_row("A fresh clone", clone_bytes(project) - ours)
    clone_row("The same, sent on 16 threads", clone_bytes(project, 16) - ours)
    collected = shutil.copytree(project / ".git", scratch / "collected/.git").parent
    run(collected, "git", "gc", "--quiet")
    clone_row("The same, after `git gc`", clone_bytes(collected) - ours)
    clone_row("A fresh clone of plain text", clone_bytes(plain) - theirs)
    reading_rows(small, young, project)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path, nargs="+")
    parser.add_argument("--lines", type=int, default=288_000)
    parser.add_argument("--commits", type=int, default=500)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        packages = [package.resolve() for package in given.packages]
        measure(Path(folder), packages, given.lines, given.commits)
