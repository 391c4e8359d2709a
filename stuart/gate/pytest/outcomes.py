"""Each test's outcome, and the parts of a pytest node id."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

SESSION = "pytest"
"""The id of a failure that belongs to no test or file, such as a conftest that will not load."""
EXIT = "pytest (exit status)"
"""The id of a run that pytest calls failed though no test is, as `--cov-fail-under` can."""


class Outcome(NamedTuple):
    """`status` is pytest's, such as "passed". `stopped` means that the test hung or crashed.

    A `flaky` test passed only when it was run again. One that has `lapsed` passed on a commit,
    and later failed on that same commit.
    """

    status: str
    seconds: float = 0
    message: str = ""
    traceback: str = ""
    printed: str = ""
    stopped: bool = False
    flaky: bool = False
    lapsed: bool = False

    @property
    def passed(self) -> bool:
        return self.status in ("passed", "xpassed")

    @property
    def failed(self) -> bool:
        return self.status in ("failed", "error")


Outcomes = dict[str, Outcome]
Lines = Mapping[str, list[int | str]]


@dataclass
class SuiteRun:
    """`traces` has, for each test, the functions it entered and those that ran at import.

    `spared` tests were collected, and not run.
    """

    outcomes: Outcomes = field(default_factory=dict)
    traces: dict[str, tuple[Lines, Lines]] = field(default_factory=dict)
    complete: bool = True
    spared: list[str] = field(default_factory=list)


def any_passed(*runs: Outcomes) -> bool:
    return any(outcome.passed for outcomes in runs for outcome in outcomes.values())


def failed_in(outcomes: Outcomes) -> Outcomes:
    return {node: outcome for node, outcome in outcomes.items() if outcome.failed}


def families_of(nodes: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(family_of, nodes)))


def path_of(node: str) -> str:
    return node.partition("::")[0]


def family_of(node: str) -> str:
    """A test's id without its parameters."""
    if "[" not in node:
        return node
    path, separator, name = node.partition("::")
    return path + separator + name.partition("[")[0]


def node_of(path: str, qualname: str) -> str:
    return f"{path}::{qualname.replace('.', '::')}"


def enclosing(node: str, outcomes: Outcomes) -> str | None:
    """The class, file, folder or session whose own error or skip kept a test from running."""
    name = family_of(node)
    while name := name.rpartition("::" if "::" in name else "/")[0]:
        for candidate in (name, f"{name}/__init__.py"):
            if candidate in outcomes:
                return candidate
    return SESSION if SESSION in outcomes else None
