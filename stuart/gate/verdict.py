"""The gate's input and output: a candidate, and the verdict on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from stuart.records.changes import Change, fingerprint
from stuart.records.tree import Tree


@dataclass(frozen=True)
class Candidate:
    """A tree to judge against the committed `base`.

    `renames` maps old names to new, and `mechanical` has the fingerprints of records that only a
    refactoring changed. A merge also gives its `other` parent and the parents' common `ancestor`.
    `to_mend` are failing tests that the change is meant to make pass, and `request` is the ask.
    """

    base: Tree
    tree: Tree
    renames: Mapping[str, str] = field(default_factory=dict)
    mechanical: frozenset[str] = frozenset()
    other: Tree | None = None
    ancestor: Tree | None = None
    to_mend: frozenset[str] = frozenset()
    request: str = ""

    def is_mechanical(self, change: Change) -> bool:
        """Whether only a refactoring made a record what it now is."""
        after = change.after
        return after is not None and fingerprint(change.path, after) in self.mechanical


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
class Survivor:
    """A wrong version of a changed line, with which the tests pass too."""

    name: str
    line: int
    mutation: str

    def __str__(self) -> str:
        return f"{self.name}, line {self.line}: {self.mutation}"


@dataclass(frozen=True)
class Strength:
    """Of the `mutants` of the changed lines, those that were `tried` in the time allowed."""

    mutants: int = 0
    tried: int = 0
    survivors: tuple[Survivor, ...] = ()


@dataclass(frozen=True)
class Verdict:
    """The judgement of one candidate.

    `test_changes` are the protected tests, helpers and settings that it changes or removes.
    They do not make it red, but a person must approve them before a commit. `new_tests` maps each
    new or changed test's node id to whether it passed. `untested` are the changed functions that
    no test was seen to enter; a new test that starts a process (`has_untraced_test`) may
    have. A run that `halted` at a failure left the other tests unrun.

    `blind` tests cannot run here, with or without the change. `left_out` are the files that look
    like tests, and that pytest's settings keep out of the whole suite. The `unseen` are the blind
    tests that could reach the change, and that no person has `accepted`.

    Failures that `failed_otherwise` on the base can be accepted too.

    `doubts` are findings that a person may allow. `removed` public names, and the functions that
    are `special_cased` for a new test's values, are only told.

    In a batch, the tests ran on the tree so many `commits_later`.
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
    has_untraced_test: bool = False
    halted: bool = False
    skipped: int = 0
    blind: tuple[Blind, ...] = ()
    left_out: tuple[str, ...] = ()
    unseen: tuple[Blind, ...] = ()
    accepted: tuple[str, ...] = ()
    doubts: tuple[Finding, ...] = ()
    removed: tuple[str, ...] = ()
    special_cased: tuple[str, ...] = ()
    failed_otherwise: tuple[str, ...] = ()
    strength: Strength = Strength()
    commits_later: int = 0

    @property
    def ok(self) -> bool:
        return not (self.failures or self.findings or self.unseen)

    @property
    def failed(self) -> list[str]:
        return [failure.test for failure in self.failures]
