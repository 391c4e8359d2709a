"""What importing, searching, showing and editing cost on a large package, as ratios of CPU time.

    python benchmarks/scale.py PACKAGE [--query TEXT] [--runs N]

PACKAGE is a folder such as the `django` of Django's source. Only its Python files are used.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sized import STUART, Cost, copy_into, keep_caches_in, lines_of, row, run, sample

from stuart import Project

PARSE = """
import ast, pathlib, sys, time
sources = [path.read_bytes() for path in pathlib.Path(sys.argv[1]).rglob("*.py")]
started = time.process_time()
for source in sources:
    ast.parse(source)
print(time.process_time() - started)
"""
WARM = """
import pathlib
from stuart.layout import Layout
from stuart.workspace.workspace import Workspace
workspace = Workspace(Layout.find(pathlib.Path()))
workspace.index.warm(workspace.tree)
"""
SMALL_LINES = 1000


def prepare(place: Path, package: Path, paths: list[Path]) -> Path:
    """An empty project, beside a folder `source` that holds the files."""
    copy_into(place / "source", [package], paths)
    project = place / "project"
    project.mkdir()
    run(project, *STUART, "init")
    return project


def first_use(project: Path, query: str) -> list[Cost]:
    return [
        run(project, *STUART, "import", "../source"),
        run(project, *STUART, "search", query),
        run(project, sys.executable, "-c", WARM),
    ]


def parse_seconds(folder: Path) -> float:
    return float(subprocess.check_output([sys.executable, "-W", "ignore", "-c", PARSE, folder]))


def edit_seconds(project: Path, old: str, new: str) -> float:
    """The median of a patch made back and forth in one process."""
    times = []
    with Project.open(project) as opened:
        for _ in range(31):
            started = time.process_time()
            result = opened.call("patch", name="probe:probe_total", old=old, new=new)
            times.append(time.process_time() - started)
            if not result.ok:
                sys.exit(result.text)
            old, new = new, old
        opened.call("discard")
    return statistics.median(times)


def measure(scratch: Path, package: Path, query: str, runs: int) -> None:
    keep_caches_in(scratch)
    paths = sorted(package.rglob("*.py"))
    parts = {"whole": paths, "tenth": sample(paths, lines_of(paths) // 10)}
    parts["small"] = sample(paths, SMALL_LINES)
    print(
        ", ".join(
            f"{name}: {len(some)} files, {lines_of(some):,} lines" for name, some in parts.items()
        )
    )
    whole, tenth, small = (prepare(scratch / name, package, some) for name, some in parts.items())

    first_use(small, query)
    before = parse_seconds(package)
    costs = first_use(whole, query)
    parse = (before + parse_seconds(package)) / 2
    for count, label in enumerate(("import", "import, search", "import, search, graph"), start=1):
        peak = max(cost.megabytes for cost in costs[:count])
        seconds = sum(cost.seconds for cost in costs[:count])
        row(f"{label} / ast.parse", seconds, parse, f"{peak:.0f} MB")
    row("all three / on a tenth", seconds, sum(cost.seconds for cost in first_use(tenth, query)))

    largest = max(paths, key=lambda path: path.stat().st_size).relative_to(package.parent)
    commands = {
        "peer": (sys.executable, "-c", "import sqlalchemy, typer"),
        "show": (*STUART, "show", f"{largest}:{lines_of([package.parent / largest]) // 2}"),
        "show a bare name": (*STUART, "show", "probe_total"),
        "search": (*STUART, "search", query),
    }
    rounds = [
        [run(whole, *command).seconds for command in commands.values()] for _ in range(runs + 1)
    ][1:]
    peer, *medians = map(statistics.median, zip(*rounds, strict=True))
    for label, seconds in zip(list(commands)[1:], medians, strict=True):
        row(f"{label} / import sqlalchemy, typer", seconds, peer)

    edits = {
        "patch a body": ("+ 0", "- 1"),
        "patch a signature": ("tax=0", "rate=0"),
        "patch in an unknown name": ("step_1(", "reduce("),
    }
    for label, edit in edits.items():
        row(f"{label} / on the small one", edit_seconds(whole, *edit), edit_seconds(small, *edit))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--query", default="check that a password is not too common")
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), given.package.resolve(), given.query, given.runs)
