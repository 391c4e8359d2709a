"""What `show`, an edit and its scoped verdict cost in a large project, beside a small one.

    python benchmarks/flat.py PACKAGE... [--lines N] [--beside N] [--runs N]

Each PACKAGE is a folder of real code. Both projects have one test for each 100 lines. Each step is
timed as a process of its own, as on a command line, and in a live process, as in an ask or a chat.
It needs Linux.
"""

import argparse
import json
import os
import resource
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from sized import STUART, keep_caches_in, row, run, sized_project

from stuart import Project

LINES_FOR_A_TEST = 100
WARM_UP_RUNS = 2
Step = Callable[[str, dict[str, str]], object]


def steps(number: int) -> dict[str, tuple[str, dict[str, str]]]:
    source = f"def probe_total(amount, tax=0):\n    return step_1(amount) + 0 * {number}\n"
    return {
        "show": ("show", {"name": "probe:probe_total"}),
        "edit": ("put", {"target": "probe", "source": source}),
        "verdict": ("test", {}),
    }


def as_process(project: Path, tool: str, arguments: dict[str, str]) -> None:
    run(project, *STUART, "call", tool, json.dumps(arguments))


def in_process(project: Project, tool: str, arguments: dict[str, str]) -> None:
    if not (result := project.call(tool, **arguments)).ok:
        sys.exit(result.text)


def ticks_below(pid: int | str) -> int:
    """The CPU time of a process's running descendants, and of those that they have waited for."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for listed in lists for child in listed.read_text().split()]
    stats = (Path(f"/proc/{child}/stat").read_text().rpartition(")")[2] for child in children)
    own = sum(int(ticks) for stat in stats for ticks in stat.split()[11:15])
    return own + sum(map(ticks_below, children))


def others_seconds() -> float:
    """The CPU time of commands, git and live test workers. A stopped worker's is lost."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    running = ticks_below("self") / os.sysconf("SC_CLK_TCK")
    return ended.ru_utime + ended.ru_stime + running


def compare(way: str, large: Step, small: Step, numbers: range) -> None:
    """The two take turns, so that a busy spell of the machine falls on both."""
    spent = defaultdict(list)
    for number in numbers:
        for label, call in steps(number).items():
            for step in (large, small):
                others, own, start = others_seconds(), time.process_time(), time.perf_counter()
                step(*call)
                spent[label, "clock", step].append(time.perf_counter() - start)
                own = time.process_time() - own
                spent[label, "CPU", step].append(own + others_seconds() - others)
    for clock in ("clock", "CPU"):
        medians = {
            label: [
                statistics.median(spent[label, clock, step][WARM_UP_RUNS:])
                for step in (large, small)
            ]
            for label in steps(0)
        }
        medians["all three"] = list(map(sum, zip(*medians.values(), strict=True)))
        for label, pair in medians.items():
            row(f"{label}, {way}, {clock} time", *pair)


def measure(projects: list[Path], runs: int) -> None:
    count = WARM_UP_RUNS + runs
    compare("as a process", *(partial(as_process, path) for path in projects), range(count))
    with ExitStack() as stack:
        opened = [stack.enter_context(Project.open(path)) for path in projects]
        live = (partial(in_process, project) for project in opened)
        compare("live", *live, range(count, 2 * count))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path, nargs="+")
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--beside", type=int, default=30_000)
    parser.add_argument("--runs", type=int, default=15)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        keep_caches_in(Path(folder))
        packages = [package.resolve() for package in given.packages]
        sized = [
            sized_project(Path(folder, name), packages, lines, lines // LINES_FOR_A_TEST)
            for name, lines in (("large", given.lines), ("small", given.beside))
        ]
        measure(sized, given.runs)
