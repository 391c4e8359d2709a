"""Adopt real repositories, beside each one's own install and test commands.

    python benchmarks/adoption.py LIST.toml [NAME...]

The list has a table for each clone. Paths are relative to the list. The clones are only read.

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
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path

from stuart.edit.edit import Edit
from stuart.layout import Layout
from stuart.records.split import read_file
from stuart.workspace.workspace import Workspace

ROUNDS_OF_REMEDIES = 4
BREAKS_TRIED = 5
# Valid to type checkers and linters, so that only a test can refuse it.
BREAK = 'int("broken")'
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
        json.dump(list(seen.items()), open(target, "w"))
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


def shell(command, folder, variables):
    started = time.perf_counter()
    done = subprocess.run(
        command, shell=True, cwd=folder, env=variables, capture_output=True, text=True
    )
    return done, time.perf_counter() - started


class Peer:
    """The project's own commands, in a clone of their own."""

    def __init__(self, entry, folder, scratch, variables):
        self.folder, self.is_pytest = folder, "pytest" in entry["test"]
        self._install, self._saved = entry["install"], scratch / "outcomes.json"
        self._test = entry["test"] + " -p recorder" * self.is_pytest
        if self.is_pytest:
            (scratch / "recorder.py").write_text(PYTEST_RECORDER)
        else:
            (scratch / "sitecustomize.py").write_text(UNITTEST_RECORDER)
        self._variables = variables | {"UV_CACHE_DIR": str(scratch / "uv")}
        self._recording = {"PYTHONPATH": str(scratch), "OUTCOMES": str(self._saved)}

    def install(self):
        done, seconds = shell(self._install, self.folder, self._variables)
        if done.returncode:
            sys.exit(f"{self._install} failed:\n{done.stderr[-2000:]}")
        return seconds

    def test(self):
        self._saved.write_text("[]")
        _, seconds = shell(self._test, self.folder, self._variables | self._recording)
        return Counter(self.key(*row) for row in json.loads(self._saved.read_text())), seconds

    def key(self, test, status):
        """A case's id can hold a path or an address, so cases are counted by their function."""
        parts = test.partition("[")[0].split("::")
        parts = [parts[0].rpartition("/")[2], *parts[1:]] if self.is_pytest else parts[-2:]
        return "::".join(parts), PLAIN.get(status, status)


def adopt(folder, variables):
    """Adopt, and follow the printed remedies. Returns the last result, its time and those."""
    followed, total = [], 0
    for _ in range(1 + ROUNDS_OF_REMEDIES):
        done, seconds = shell("stuart adopt --json", folder, variables)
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
            shell(remedy, folder, variables)
        followed += remedies
    return result, total, followed


def breaks(workspace):
    """Paths and lines where a function that the tests enter begins, in a seeded order."""
    tree, gate = workspace.committed, workspace.gate
    test_map = gate._suite.cache_for(tree).map
    places = sorted(test_map.places(test_map.entered_by(test_map._tests) & ~test_map.at_import))
    random.Random(0).shuffle(places)
    for path, name in places:
        if name and not gate.is_test(tree, path):
            text = tree.get(path).text
            for node in ast.walk(ast.parse(text)):
                if getattr(node, "name", "") == name.rpartition(".")[2] and hasattr(node, "args"):
                    first = node.body[-1]
                    if first.lineno > node.lineno and not hasattr(first, "decorator_list"):
                        lines = text.splitlines(keepends=True)
                        lines.insert(first.lineno - 1, " " * first.col_offset + BREAK + "\n")
                        yield path, "".join(lines)
                    break


def is_break_refused(workspace, peer, before, variables):
    """With the first break that the project's own command notices. None if it notices none."""
    for _, (path, text) in zip(range(BREAKS_TRIED), breaks(workspace), strict=False):
        original = (peer.folder / path).read_bytes()
        (peer.folder / path).write_text(text)
        after, _ = peer.test()
        (peer.folder / path).write_bytes(original)
        if any(status == "passed" for _, status in before - after):
            workspace.apply(Edit({path: read_file(path, text.encode())}, "Break"))
            done, _ = shell("stuart commit -m Break --json", workspace.layout.root, variables)
            return done.returncode == 1 and bool(json.loads(done.stdout).get("failed"))
    return None


def measure(name, entry, clone, scratch):
    for kind in ("CACHE", "CONFIG"):
        os.environ[f"XDG_{kind}_HOME"] = str(scratch / kind.lower())
    os.environ.update(entry.get("variables", {}))
    variables = dict(os.environ)
    for side in ("theirs", "ours"):
        subprocess.run(["git", "clone", "-q", clone, scratch / side], check=True)
    theirs, ours = (scratch / side / entry.get("folder", ".") for side in ("theirs", "ours"))
    (scratch / "peer").mkdir()
    peer = Peer(entry, theirs, scratch / "peer", variables)
    installing = peer.install()
    expected, testing = peer.test()
    result, seconds, followed = adopt(ours, variables)
    row = {"name": name, "ratio": seconds / (installing + testing), "followed": followed}
    row |= {"seconds": round(seconds, 1), "peer_seconds": round(installing + testing, 1)}
    if "ran" not in result:
        return row | {"ok": False, "error": result["error"]}
    workspace = Workspace(Layout.find(ours))
    outcomes = workspace.gate.outcomes(workspace.committed)
    found = Counter(peer.key(*item) for item in outcomes.items())
    blind = {peer.key(entry["test"], "")[0] for entry in result["blind"]}
    differing = sorted((expected - found) + (found - expected))
    unsaid = [item for item in differing if item[0] not in blind]
    is_clean = not shell("git status --porcelain", ours, variables)[0].stdout
    is_refused = is_break_refused(workspace, peer, expected, variables)
    workspace.close()
    row |= {"tests": expected.total(), "blind": len(result["blind"]), "differing": len(differing)}
    row |= {"unsaid": unsaid[:6], "clean": is_clean, "break_refused": is_refused}
    return row | {"ok": bool(expected and not unsaid and is_clean and is_refused)}


def main():
    listing, names, rows = Path(sys.argv[1]).resolve(), sys.argv[2:], []
    for name, entry in tomllib.loads(listing.read_text()).items():
        if name in names or not names:
            saved = dict(os.environ)
            with tempfile.TemporaryDirectory() as scratch:
                rows.append(measure(name, entry, listing.parent / entry["clone"], Path(scratch)))
            os.environ.clear()
            os.environ.update(saved)
            print(json.dumps(rows[-1] | {"ratio": round(rows[-1]["ratio"], 2)}), flush=True)
    print(f"Same outcomes, and a break refused: {sum(row['ok'] for row in rows)} of {len(rows)}")
    print(f"Adoption beside the project's own commands: {_median(rows):.2f}x, the median")


def _median(rows):
    return statistics.median(row["ratio"] for row in rows)


if __name__ == "__main__":
    main()
