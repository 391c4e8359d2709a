"""Turns pytest's traceback into a `Failure` that names the records on it."""

import re

from stuart.gate.protection.files import TestFiles
from stuart.gate.pytest.outcomes import Outcome, path_of
from stuart.gate.verdict import Failure
from stuart.records.lines import split_lines
from stuart.records.tree import Tree

_FRAME = re.compile(r'File "([^"]+)", line (\d+)|^(\S+\.py):(\d+): ', re.MULTILINE)
_RAISED = re.compile(r"[\w.]*(?:Error|Exception|Exit|Interrupt|Warning|Failed)\b|ERROR: |.*error: ")
_MARKED = re.compile(r"^E {2,}(.*)", re.MULTILINE)
_DOCTEST = re.compile(
    r"^(?:Expected(?: nothing|:)|Differences|UNEXPECTED EXCEPTION:).*", re.M | re.S
)
_INNERMOST_FIRST = "most recent call first"
_MAX_ERROR_LINES = 12
_MAX_FRAMES = 8
_PRINTED_LINES = 5


class FailureExplainer:
    def __init__(self, test_files: TestFiles) -> None:
        self._test_files = test_files
        self._lines: dict[str, list[str]] = {}

    def failure(self, node: str, outcome: Outcome) -> Failure:
        tree = self._test_files.tree
        frames = _frames(tree, outcome.traceback)[-_MAX_FRAMES:]
        targets = [(tree.find(f"{path}:{line}"), path, line) for path, line in frames]
        steps = [(target.name, self._line(path, line)) for target, path, line in targets if target]
        detail = [f"{name}: {line}" for name, line in steps]
        if printed := outcome.printed.strip().splitlines()[-_PRINTED_LINES:]:
            detail += ["It printed:", *printed]
        tests = filter(self._test_files.is_test, {path_of(node), *(path for path, _ in frames)})
        source = {line for path in tests for line in self._lines_of(path)}
        names = tuple(dict.fromkeys(name for name, _ in steps))
        return Failure(node, _without_lines(source, error_of(outcome)), names, "\n".join(detail))

    def _line(self, path: str, number: int) -> str:
        return "".join(self._lines_of(path)[number - 1 : number])[:200]

    def _lines_of(self, path: str) -> list[str]:
        if path not in self._lines:
            file = self._test_files.tree.get(path)
            self._lines[path] = [line.strip() for line in split_lines(file and file.text or "")]
        return self._lines[path]


def error_of(outcome: Outcome) -> str:
    """The exception and its values, without the traceback."""
    text = outcome.traceback
    if outcome.message:
        lines = outcome.message.splitlines()
    elif example := _DOCTEST.search(text):
        lines = example[0].partition("\nTraceback (most")[0].splitlines()
        lines = [line for line in lines if not line.endswith(": DocTestFailure")]
    else:
        lines = _MARKED.findall(text) or text.strip().splitlines()
        starts = [index for index, line in enumerate(lines) if _RAISED.match(line)]
        lines = lines[starts[-1] :][:3] if starts else lines[-3:]
    kept = [line.rstrip() for line in lines if line.strip() and "Use -v" not in line]
    return "\n".join(kept[:_MAX_ERROR_LINES]) or "It failed with no message."


def _frames(tree: Tree, text: str) -> list[tuple[str, int]]:
    """The places in the project that a traceback passes, innermost last."""
    frames = [(hit[1] or hit[3], int(hit[2] or hit[4])) for hit in _FRAME.finditer(text)]
    ordered = reversed(frames) if _INNERMOST_FIRST in text else frames
    return [(path, line) for path, line in dict.fromkeys(ordered) if path in tree]


def _without_lines(source: set[str], error: str) -> str:
    """Remove lines of test source, which a bare assertion or a syntax error quotes."""
    kept = (
        "AssertionError" if line.removeprefix("AssertionError: ").strip() in source else line
        for line in error.splitlines()
        if line.strip() not in source
    )
    return "\n".join(kept) or "AssertionError"
