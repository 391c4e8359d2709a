"""Finds the tests that cannot run here, and the test files that pytest leaves out."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from posixpath import basename

from stuart.execution.executor import Executor
from stuart.gate.judging.failures import error_of, frames_of
from stuart.gate.pytest.outcomes import (
    EXIT,
    SESSION,
    Outcome,
    Outcomes,
    any_passed,
    enclosing,
    path_of,
)
from stuart.gate.sight.needs import Lack, Need, need_of
from stuart.gate.sight.remedies import DEFINES_TEST, Remedies, empty_submodules, has_module
from stuart.gate.verdict import Blind
from stuart.index.index import Index
from stuart.records.lines import split_lines
from stuart.records.paths import folders_of
from stuart.records.tree import Tree
from stuart.settings import Settings

_TEST_FILE = re.compile(r"(?:test.*|.*_tests?)\.py")
_ASSERTS = re.compile(r"^\s*(?:self\.)?assert", re.MULTILINE)
_GENERATED = re.compile(r"(?:^|\.)(?:_\w+|version)$")
_PREFIX = re.compile(r"""env_prefix["']?\s*[=:]\s*["'](\w+)""")
_READS_VARIABLE = re.compile(r"""(?:getenv|environ\.get)\(\s*["'](\w+)["']\s*\)""")
_TESTS_VARIABLE = re.compile(r"""["'](\w+)["'] not in (?:os\.)?environ""")
_CONDITION = re.compile(
    r"(?s)(?:skip[iI]f|skipUnless|\bif )(?:(?!skip[iI]f|skipUnless|\bif |\bdef ).)*$"
)
_LACKS = re.compile(r"(?s)^(?!.*\bis not\b).*(\bnot\b|\bis None|skipUnless)")
_LOOKS_FOR_PROGRAM = re.compile(r"""\bwhich\(\s*["']([\w.+-]+)["']""")
_OF_CI = ("CI", "GITHUB_ACTIONS")
_LINES_ABOVE = 4
_NONE_RAN = "it looks like a test file, but pytest collects no test at all"


class Sight:
    """`folder` is where the person keeps the project's files."""

    def __init__(self, folder: Path, settings: Settings, index: Index, executor: Executor) -> None:
        self._folder, self._settings, self._index = folder, settings, index
        self._executor = executor

    def blind(
        self, tree: Tree, before: Outcomes, now: Outcomes, known: Collection[str]
    ) -> tuple[Blind, ...]:
        """The tests that lack on `tree` what they lack on its base too: the draft is not to blame.

        `known` tests fail on the base today, even if they passed `before`.
        """

        def lacked_before(node: str, need: Need) -> bool:
            earlier = node if node in before else enclosing(node, before)
            if node in known:
                return True
            if earlier is None or before[earlier].passed:
                return False
            was = before[earlier]
            old = need if was is now[node] else self._need(tree, earlier, was)
            # A file that did not load hid its tests' needs, so they are not the draft's doing.
            return old == need or (old is not None and earlier != node)

        needs = {
            node: need
            for node, outcome in now.items()
            if not outcome.passed and (need := self._need(tree, node, outcome))
            if lacked_before(node, need)
        }
        advice = cache(self._remedies(tree, needs, any_passed(before, now)).advice)
        return tuple(Blind(node, *advice(need)) for node, need in needs.items())

    def never_ran(self, tree: Tree, paths: Collection[str]) -> tuple[Blind, ...]:
        """For files that were left out of a whole suite that has no other tests."""
        remedy = self._remedies(tree, {}, False).collect(paths)
        return tuple(Blind(path, _NONE_RAN, remedy) for path in paths)

    def _remedies(self, tree: Tree, needs: dict[str, Need], others_pass: bool) -> Remedies:
        return Remedies(needs, tree, self._folder, self._settings, self._executor, others_pass)

    def _need(self, tree: Tree, node: str, outcome: Outcome) -> Need | None:
        need = _skipped_by_condition(tree, node, outcome) or need_of(outcome)
        need = need and self._in_project(tree, need, outcome)
        if outcome.lapsed and not need:
            error = error_of(outcome).splitlines()[0]
            cause = f"it passed before, and fails now with no change to blame ({error})"
            return Need(Lack.UNKNOWN, (cause,))
        if need or "::" in node or node == EXIT or not outcome.failed:
            return need
        if names := _variables_read(tree, outcome):
            return Need(Lack.VARIABLE, names)
        subject = "pytest cannot start" if node == SESSION else "it cannot be collected"
        return Need(Lack.UNKNOWN, (f"{subject}: {error_of(outcome).splitlines()[0]}",))

    def _in_project(self, tree: Tree, need: Need, outcome: Outcome) -> Need | None:
        """A need as the project's files and settings explain it. None if it is no real lack."""
        if need.lack is Lack.SETTINGS_FIELD:
            prefix = self._prefix_of(tree, need.owner)
            return Need(need.lack, tuple(f"{prefix}{name}".upper() for name in need.names))
        if need.lack is not Lack.MODULE:
            return need
        module = need.names[0]
        top = module.partition(".")[0]
        for submodule in empty_submodules(tree, self._folder):
            if basename(submodule).replace("-", "_") in module.split("."):
                return Need(Lack.FILE, (submodule,))
        if has_module(tree, top):
            # Any other module of the project's own is only not written yet.
            return need if _GENERATED.search(module) else None
        is_there = self._executor.staging.stage(tree).interpreter.has_package(module)
        return None if is_there and outcome.status == "skipped" else need

    def _prefix_of(self, tree: Tree, settings_class: str) -> str:
        for name in self._index.named(tree, settings_class):
            target = tree.find(name)
            if found := _PREFIX.search(target and target.source or ""):
                return found[1]
        return ""


def left_out(tree: Tree, outcomes: Outcomes) -> tuple[str, ...]:
    """The files that look like tests, of which a run of the whole suite says nothing."""
    seen = set(map(path_of, outcomes))
    unseen = [
        path
        for path in tree.stamps
        if path.endswith(".py") and _TEST_FILE.fullmatch(basename(path))
        if path not in seen and not enclosing(path, outcomes)
    ]
    # Beside real tests, a file that only asserts is one of their helpers.
    signs = [DEFINES_TEST] if outcomes else [DEFINES_TEST, _ASSERTS]
    files = (
        file for file in tree.files(unseen) if any(sign.search(file.text or "") for sign in signs)
    )
    return tuple(sorted(file.path for file in files))


def _skipped_by_condition(tree: Tree, node: str, outcome: Outcome) -> Need | None:
    """What the condition of a skip looks for. That says more than the reason which follows it."""
    reason, path = outcome.message.removeprefix("Skipped: "), path_of(node)
    if outcome.status != "skipped" or not reason:
        return None
    conftests = [f"{folder}/conftest.py".lstrip("/") for folder in ("", *folders_of([path]))]
    for file in tree.files(place for place in (path, *conftests) if place in tree):
        before, found, _ = (file.text or "").partition(reason)
        for condition in _CONDITION.findall(before[-300:] if found else "")[-1:]:
            is_lacking = _LACKS.search(condition)
            names = [name for name in _variables_in(condition) if name not in _OF_CI]
            if is_lacking and names:
                return Need(Lack.VARIABLE, tuple(names))
            if is_lacking and (program := _LOOKS_FOR_PROGRAM.search(condition)):
                return Need(Lack.PROGRAM, (program[1],))
    return None


def _variables_read(tree: Tree, outcome: Outcome) -> tuple[str, ...]:
    """The variables that are read, with no default, just above the line that stopped an import."""
    for path, number in frames_of(tree, outcome.traceback)[-1:]:
        file = tree.get(path)
        lines = split_lines(file and file.text or "")[max(number - _LINES_ABOVE, 0) : number]
        if lines and re.search(r"\b(?:raise|exit|assert|getenv|environ)\b", lines[-1]):
            return tuple(dict.fromkeys(_variables_in("".join(lines))))
    return ()


def _variables_in(source: str) -> list[str]:
    return [*_READS_VARIABLE.findall(source), *_TESTS_VARIABLE.findall(source)]
