"""Explains why tests failed, and tells a broken environment from a red draft."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from stuart.errors import StuartError
from stuart.gate.protection.files import TestFiles
from stuart.gate.pytest.outcomes import Outcome, Outcomes, any_passed, path_of
from stuart.gate.sight.remedies import INSTALL
from stuart.gate.verdict import Blind, Failure
from stuart.records.lines import split_lines
from stuart.records.tree import Tree

_FRAME = re.compile(r'File "([^"]+)", line (\d+)|^(\S+\.py):(\d+): ', re.MULTILINE)
_RAISED = re.compile(r"[\w.]*(?:Error|Exception|Exit|Interrupt|Warning|Failed)\b|ERROR: |.*error: ")
_MARKED = re.compile(r"^E {2,}(.*)", re.MULTILINE)
_DOCTEST = re.compile(
    r"^(?:Expected(?: nothing|:)|Differences|UNEXPECTED EXCEPTION:).*", re.M | re.S
)
_UNFINISHED = re.compile(r"assert|AssertionError|Failed|NotImplemented|ImportError: cannot import")
_INNERMOST_FIRST = "most recent call first"
_MAX_ERROR_LINES = 12
_MAX_FRAMES = 8
_PRINTED_LINES = 5


class LacksPackages(StuartError):
    """No test can pass until the project's packages are installed."""


def explain_failures(test_files: TestFiles, failed: Outcomes) -> Iterator[Failure]:
    """A `Failure` for each test, which names the records on its traceback."""
    tree = test_files.tree

    @cache
    def lines_of(path: str) -> list[str]:
        file = tree.get(path)
        return [line.strip() for line in split_lines(file and file.text or "")]

    for node, outcome in failed.items():
        frames = frames_of(tree, outcome.traceback)[-_MAX_FRAMES:]
        steps = [
            (target.name, "".join(lines_of(path)[number - 1 : number])[:200])
            for path, number in frames
            if (target := tree.find(f"{path}:{number}"))
        ]
        detail = [f"{name}: {line}" for name, line in steps]
        if printed := outcome.printed.strip().splitlines()[-_PRINTED_LINES:]:
            detail += ["It printed:", *printed]
        tests = filter(test_files.is_test, {path_of(node), *(path for path, _ in frames)})
        source = {line for path in tests for line in lines_of(path)}
        names = tuple(dict.fromkeys(name for name, _ in steps))
        yield Failure(node, _without_lines(source, error_of(outcome)), names, "\n".join(detail))


def require_a_pass(
    before: Outcomes, after: Outcomes, blind: Sequence[Blind], *, final: bool
) -> None:
    """Raises if there are tests, and none passes on either the base or the draft.

    Failures that come from unfinished code never raise. A missing package always does, and any
    other cause only on the `final` run, that of the whole suite.
    """
    if not before or not after or any_passed(before, after):
        return
    old = [outcome for node, outcome in after.items() if node in before] or after.values()
    errors = Counter(error_of(outcome).splitlines()[0] for outcome in old)
    is_hopeless = final and not any(map(_UNFINISHED.match, errors))
    for (cause, remedy), _ in Counter((entry.cause, entry.remedy) for entry in blind).most_common():
        if is_hopeless or remedy.startswith(INSTALL):
            kind = LacksPackages if remedy == INSTALL else StuartError
            raise kind(f"No test can pass, with or without the draft: {cause}.", f"Run `{remedy}`.")
    if is_hopeless:
        raise StuartError(
            f"No test passes, with or without the draft: {errors.most_common(1)[0][0]}. "
            "Make one pass, or check the set-up with `stuart doctor` and `stuart install`."
        )


def error_of(outcome: Outcome) -> str:
    """The exception and its values, without the traceback."""
    text = outcome.traceback
    if outcome.message:
        lines = outcome.message.splitlines()
    elif example := _DOCTEST.search(text):
        lines = example[0].partition("\nTraceback (most")[0].splitlines()
        lines = [line for line in lines if not line.endswith(": DocTestFailure")]
    else:
        lines = list(filter(str.strip, _MARKED.findall(text) or text.strip().splitlines()))
        starts = [index for index, line in enumerate(lines) if _RAISED.match(line)]
        lines = lines[starts[-1] :][:4] if starts else lines[-3:]
    kept = [line.rstrip() for line in lines if line.strip() and "Use -v" not in line]
    return "\n".join(kept[:_MAX_ERROR_LINES]) or "It failed with no message."


def frames_of(tree: Tree, text: str) -> list[tuple[str, int]]:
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
