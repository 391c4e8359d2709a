"""Shared by the benchmarks on real repositories: a clone under Stuart and under its own commands.

A list has a table for each clone. Paths are relative to the list. The clones are only read.

    [flask]
    clone = "clones/flask"
    install = "uv sync"
    test = "uv run pytest"       # or a unittest or `manage.py test` command
    folder = "."                 # optional: the project's folder in the clone
    variables = {}               # optional: exported for both, as in a developer's shell

Both sides start with an empty package cache. `stuart` is the one on PATH.
"""

import ast
import json
import os
import random
import re
import shlex
import subprocess
import tempfile
import time
import tomllib
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from stuart.edit.edit import Edit
from stuart.records.split import read_file

ROUNDS_OF_REMEDIES = 4
PYTEST_RECORDER = """
import json, os
seen, target = {}, os.environ.pop("OUTCOMES", None)
def pytest_collectreport(report):
    if not report.passed:
        seen[report.nodeid] = report.outcome
def pytest_runtest_logreport(report):
    is_subtest = hasattr(report, "context")
    if report.failed or not (is_subtest or report.passed and report.when != "call"):
        if seen.get(report.nodeid) != "failed":
            seen[report.nodeid] = report.outcome
def pytest_unconfigure():
    if target:
        with open(target, "w") as file:
            json.dump(list(seen.items()), file)
"""
UNITTEST_RECORDER = """
import atexit, json, os, unittest
seen = {}
def record(method, status):
    theirs = getattr(unittest.TestResult, method)
    def ours(self, test, *more):
        if method != "addSubTest" or more[1]:
            seen[test.id()] = status
        return theirs(self, test, *more)
    setattr(unittest.TestResult, method, ours)
for method, status in dict(
    addSuccess="passed", addError="failed", addFailure="failed", addSubTest="failed",
    addSkip="skipped", addExpectedFailure="skipped",
).items():
    record(method, status)
def save(target=os.environ.get("OUTCOMES")):
    if seen:
        json.dump([["::".join(k.split(".")[-2:]), v] for k, v in seen.items()], open(target, "w"))
atexit.register(save)
"""
PLAIN = {"xpassed": "passed", "xfailed": "skipped", "error": "failed"}


def shell(command, folder, variables=None):
    variables = os.environ | (variables or {})
    started = time.perf_counter()
    done = subprocess.run(
        command, shell=True, cwd=folder, env=variables, capture_output=True, text=True
    )
    return done, time.perf_counter() - started


class Peer:
    """The project's own commands, in a clone of their own."""

    def __init__(self, entry, folder, scratch):
        self.folder, self.is_pytest = folder, "pytest" in entry["test"]
        self._install, self._saved = entry["install"], scratch / "outcomes.json"
        self._test = entry["test"] + " -p recorder" * self.is_pytest
        if self.is_pytest:
            (scratch / "recorder.py").write_text(PYTEST_RECORDER)
        else:
            (scratch / "sitecustomize.py").write_text(UNITTEST_RECORDER)
        self._variables = {"UV_CACHE_DIR": str(scratch / "uv")}
        self._recording = {"PYTHONPATH": str(scratch), "OUTCOMES": str(self._saved)}

    def install(self, *, afresh=False):
        """The seconds that it took, or None if it failed."""
        if afresh:
            shell("rm -rf .venv", self.folder)
        done, seconds = shell(self._install, self.folder, self._variables)
        return None if done.returncode else seconds

    def test(self, *, limit=3600, stop_early=False):
        """Each test's status and the seconds. `code` is then the exit code, also after a hang."""
        self._saved.write_text("[]")
        command = self._test + (" -x --tb=no" if self.is_pytest else " --failfast") * stop_early
        command = f"timeout -s KILL {limit} prlimit --data={4 << 30} sh -c {shlex.quote(command)}"
        done, seconds = shell(
            f"{command} </dev/null", self.folder, self._variables | self._recording
        )
        self.code = done.returncode
        return Counter(self.key(*row) for row in json.loads(self._saved.read_text())), seconds

    def restore(self):
        """Undo what an install did to the lock and the environment."""
        shell("git checkout -q .", self.folder)
        assert self.install(afresh=True)

    @contextmanager
    def edited(self, path, text):
        file = self.folder / path
        original = file.read_bytes()
        for data in (text.encode(), original):
            file.write_bytes(data)
            # Python takes a file of the same size and second for the one that it compiled.
            for cached in file.parent.glob(f"__pycache__/{file.stem}.*"):
                cached.unlink()
            if data is not original:
                yield

    def key(self, test, status):
        """A case's id can hold a path or an address, so cases are counted by their function."""
        parts = test.partition("[")[0].split("::")
        parts = [parts[0].rpartition("/")[2], *parts[1:]] if self.is_pytest else parts[-2:]
        return "::".join(parts), PLAIN.get(status, status)


def adopt(folder):
    """Adopt, and follow the printed remedies. Returns the last result, its time and those."""
    followed, total = [], 0
    for _ in range(1 + ROUNDS_OF_REMEDIES):
        done, seconds = shell("stuart adopt --json", folder)
        total += seconds
        result = json.loads(done.stdout)
        remedies = [entry["remedy"] for entry in result.get("blind", ())]
        remedies = remedies or re.findall(r"[Rr]un `([^`]+)`", result.get("error", ""))[-1:]
        remedies = [
            remedy
            for remedy in dict.fromkeys(remedies)
            if remedy.startswith(("stuart install", "stuart config", "git submodule"))
            # Leaving tests out mends nothing.
            if remedy not in followed and not re.search("--deselect|--ignore|VALUE", remedy)
        ]
        if not remedies:
            break
        for remedy in remedies:
            shell(remedy, folder)
        followed += remedies
    return result, total, followed


def entered(workspace):
    """The path and name of each function or data file that the tests use, in a seeded order."""
    tree, gate = workspace.committed, workspace.gate
    test_map = gate._suite.cache_for(tree).map
    places = sorted(test_map.places(test_map.entered_by(test_map._tests) & ~test_map.at_import))
    random.Random(0).shuffle(places)
    return [(path, name) for path, name in places if name and not gate.is_test(tree, path)]


def with_statement(tree, places, statement):
    """For each function, its path and its file's text with one more statement in it."""
    for path, name in places:
        if path.endswith(".py"):
            text = tree.get(path).text
            for node in ast.walk(ast.parse(text)):
                if getattr(node, "name", "") == name.rpartition(".")[2] and hasattr(node, "args"):
                    first = node.body[-1]
                    if first.lineno > node.lineno and not hasattr(first, "decorator_list"):
                        lines = text.splitlines(keepends=True)
                        lines.insert(first.lineno - 1, " " * first.col_offset + statement + "\n")
                        yield path, "".join(lines)
                    break


@contextmanager
def both_sides(entry, clone, revision="HEAD"):
    """A `Peer`, and Stuart's folder. Each has a clone, and neither has your caches or settings."""
    saved = dict(os.environ)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        for kind in ("CACHE", "CONFIG"):
            os.environ[f"XDG_{kind}_HOME"] = str(scratch / kind.lower())
        for role in ("AUTHOR", "COMMITTER"):
            os.environ |= {f"GIT_{role}_NAME": "Benchmark", f"GIT_{role}_EMAIL": "b@stuart.invalid"}
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(entry.get("variables", {}))
        for side in ("theirs", "ours"):
            subprocess.run(["git", "clone", "-q", clone, scratch / side], check=True)
            subprocess.run(
                ["git", "-C", scratch / side, "reset", "-q", "--hard", revision], check=True
            )
        theirs, ours = (scratch / side / entry.get("folder", ".") for side in ("theirs", "ours"))
        (scratch / "peer").mkdir()
        try:
            yield Peer(entry, theirs, scratch / "peer"), ours
        finally:
            os.environ.clear()
            os.environ.update(saved)


def listed(listing, names):
    """The name, entry and clone of each project in a list, or of those named."""
    listing = Path(listing).resolve()
    entries = tomllib.loads(listing.read_text())
    return [
        (name, entries[name], listing.parent / entries[name]["clone"]) for name in names or entries
    ]


def draft_of(workspace, files):
    """Put files, given as bytes or None, into the draft."""
    changes = {
        path: data if data is None else read_file(path, data) for path, data in files.items()
    }
    workspace.apply(Edit(changes, "Edit"))
