"""Rename and move random module-level functions, and run each project's own suite on the result.

    python benchmarks/refactor.py --python VENV/bin/python path/to/boltons path/to/click

The interpreter needs pytest and what the projects' tests import. Each function is renamed, and then
moved to a new module beside its own; the suite runs once on the outcome of both.
"""

import argparse
import os
import random
import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from stuart.edit.move import move
from stuart.edit.rename import rename
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.layout import Layout
from stuart.records.model import Kind, Module
from stuart.records.split import read_file
from stuart.records.tree import Tree, dotted_name


def load(folder: Path) -> Tree:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    kept = (path for path in paths if not {".git", "__pycache__"} & set(path.parts))
    return Tree.of(read_file(str(path.relative_to(folder)), path.read_bytes()) for path in kept)


def functions(tree: Tree) -> list[str]:
    """The module-level functions of the project's packages."""
    return sorted(
        tree.name_of(file.path, record.name)
        for file in tree.files()
        if isinstance(file, Module)
        and not file.path.startswith(("tests/", "docs/", "examples/"))
        and "." in dotted_name(file.path)
        and tree.module_path(dotted_name(file.path).partition(".")[0])
        for record in file.records
        if record.kind is Kind.FUNCTION and record.name.isidentifier()
        if not record.name.startswith("__")
    )


class Suite:
    """A project's tests, run in one folder so that unchanged files keep their bytecode."""

    def __init__(self, folder: Path, python: str) -> None:
        self._folder, self._python, self._written = folder, python, Tree.of()

    def run(self, tree: Tree) -> tuple[int, set[str]]:
        """How many tests pass, and which fail even when run again."""
        for name in self._written.differences(tree):
            path = self._folder / name
            for stale in [path, *path.parent.glob(f"__pycache__/{path.stem}.*")]:
                stale.unlink(missing_ok=True)
            if file := tree.get(name):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(file.data)
        self._written = tree
        # A package beside the tests has its doctests run too, as boltons does.
        packages = {path.parent.name for path in self._folder.glob("*/__init__.py")} - {"tests"}
        places = ["tests", *sorted(packages), *["--doctest-modules"] * bool(packages)]
        passed, failed = self._pytest("--cache-clear", *places)
        if failed:
            # Some of boltons' tests are timed, and fail on a busy machine.
            passed_again, failed = self._pytest("--last-failed", *places)
            passed += passed_again
        return passed, failed

    def _pytest(self, *arguments: str) -> tuple[int, set[str]]:
        path = os.pathsep.join([str(self._folder / "src"), str(self._folder)])
        output = subprocess.run(
            [self._python, "-m", "pytest", "-q", "--tb=no", *arguments],
            cwd=self._folder,
            env={**os.environ, "PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""},
            capture_output=True,
            text=True,
        ).stdout
        passed = re.search(r"(\d+) passed", output)
        failed = re.findall(r"^(?:FAILED|ERROR) (\S+)", output, re.MULTILINE)
        return int(passed[1]) if passed else 0, set(failed)


def refactor(tree: Tree, index: Index, name: str, place: str) -> tuple[Tree, list[str]]:
    function = name.partition(":")[2]
    renamed = rename(tree, index, name, f"{function}_renamed")
    tree = tree.changed(renamed.changes)
    moved = move(tree, index, f"{name}_renamed", place)
    return tree.changed(moved.changes), [*renamed.warnings, *moved.warnings]


def destination(names: list[str], name: str, rng: random.Random, existing: bool) -> str:
    module = name.partition(":")[0]
    others = sorted({other.partition(":")[0] for other in names} - {module})
    return rng.choice(others) if existing else f"{module.rpartition('.')[0]}.relocated"


def measure(folder: Path, python: str, count: int, seed: int, existing: bool) -> Counter[str]:
    tree = load(folder)
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as state:
        suite = Suite(Path(state, "tree"), python)
        passed, failed = suite.run(tree)
        if not passed:
            raise SystemExit(f"No test of {folder} passes under {python}.")
        print(f"{folder.name}: {passed} tests pass and {len(failed)} fail before any change")
        index = Index(Layout(Path(state)))
        rng, names = random.Random(seed), functions(tree)
        for name in rng.sample(names, count):
            start = time.process_time()
            try:
                after, notes = refactor(tree, index, name, destination(names, name, rng, existing))
            except Refused as refusal:
                outcome, notes = "refused", [str(refusal)]
            else:
                now_passed, now_failed = suite.run(after)
                is_green = now_passed >= passed and now_failed <= failed
                outcome = f"{'green' if is_green else 'red'}, {'warned' if notes else 'no warning'}"
                notes += [f"failed: {test}" for test in sorted(now_failed - failed)[:3]]
            outcomes[outcome] += 1
            print(f"  {outcome:18} {time.process_time() - start:5.1f} s  {name}", flush=True)
            for note in notes:
                print(f"      {note}")
        index.close()
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path)
    parser.add_argument("--python", required=True, help="the interpreter that runs the suites")
    parser.add_argument("--count", type=int, default=30, help="functions, over all projects")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--existing", action="store_true", help="move into a random module")
    given = parser.parse_args()
    outcomes: Counter[str] = Counter()
    for folder in given.projects:
        count = given.count // len(given.projects)
        outcomes += measure(folder, given.python, count, given.seed, given.existing)
    for outcome, number in outcomes.most_common():
        print(f"{number:3} of {outcomes.total()}  {outcome}")


if __name__ == "__main__":
    main()
