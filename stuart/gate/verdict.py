"""The gate's input and output: a candidate, and the verdict on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from stuart.records.tree import Tree


@dataclass(frozen=True)
class Candidate:
    """A tree to judge against the committed `base`.

    `renames` maps old names to new, and `mechanical` has the fingerprints of records that only a
    refactoring changed. A merge also gives its `other` parent and the parents' common `ancestor`.
    """

    base: Tree
    tree: Tree
    renames: Mapping[str, str] = field(default_factory=dict)
    mechanical: frozenset[str] = frozenset()
    other: Tree | None = None
    ancestor: Tree | None = None


@dataclass(frozen=True)
class Finding:
    """Something a check found. `name` is the record or file, where the check names a place."""

    check: str
    message: str
    name: str = ""


@dataclass(frozen=True)
class Failure:
    """A test that blocks.

    `error` is the exception and its values, with no test source in it. `names` are the records on
    its traceback, innermost last. `detail` is the short traceback, test lines included.
    """

    test: str
    error: str
    names: tuple[str, ...] = ()
    detail: str = ""


@dataclass(frozen=True)
class Blind:
    """A test, or a file of tests, that cannot run here. `remedy` is a shell command."""

    test: str
    cause: str
    remedy: str


@dataclass(frozen=True)
class Verdict:
    """The judgement of one candidate.

    `test_changes` are the protected tests, helpers and settings that it changes or removes.
    They do not make it red, but a person must approve them before a commit. `new_tests` maps each
    new or changed test's node id to whether it passed. `untested` are the changed functions that
    no test entered. A run that `halted` at a failure left the other tests unrun.

    `blind` tests cannot run here, with or without the change. `left_out` are the files that look
    like tests, and that pytest's settings keep out of the whole suite.
    """

    whole: bool
    ran: int = 0
    passed: int = 0
    failures: tuple[Failure, ...] = ()
    findings: tuple[Finding, ...] = ()
    known_failures: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    test_changes: tuple[str, ...] = ()
    new_tests: Mapping[str, bool] = field(default_factory=dict)
    untested: tuple[str, ...] = ()
    halted: bool = False
    skipped: int = 0
    blind: tuple[Blind, ...] = ()
    left_out: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.failures and not self.findings

    @property
    def failed(self) -> list[str]:
        return [failure.test for failure in self.failures]
