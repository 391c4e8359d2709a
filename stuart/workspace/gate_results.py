"""A verdict as commands return it, and as a commit stores it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from stuart.errors import StuartError
from stuart.gate.digest import digest, headline
from stuart.gate.verdict import Blind, Finding, Survivor, Verdict
from stuart.results import NOT_IN_JSON, Result
from stuart.store.details import Details, GateSummary
from stuart.store.history import Commit, Entry
from stuart.wording import counted

_ALLOW = "have a person read `stuart diff` and run `stuart commit -m MESSAGE --allow-test-changes`."
# Edits on disk are not in the draft until they are committed.
_ALLOW_FROM_DISK = (
    "have a person read the edits and run `stuart commit -m MESSAGE --from-disk "
    "--allow-test-changes`."
)


@dataclass(frozen=True, kw_only=True)
class GateResult(Result):
    """Tests are named by pytest's ids. `failed` tests and `findings` make the gate red.

    `known_failures` failed before the change too. `test_changes` need a person's approval.
    `blind` tests cannot run here. `left_out` files look like tests, but pytest does not run them.
    `accepted` are the blind and failing tests that a person has accepted. No test entered the
    `untested` functions. The `special_cased` ones answer just the values of a new test.
    """

    ok: bool
    ran: int = 0
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    known_failures: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    test_changes: list[str] = field(default_factory=list)
    skipped: int = 0
    blind: list[Blind] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    accepted: list[str] = field(default_factory=list)
    untested: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    special_cased: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, verdict: Verdict, **other_fields: Any) -> Self:
        if verdict.unseen:
            other_fields["exit_code"] = StuartError.exit_code
        return cls(
            ran=verdict.ran,
            passed=verdict.passed,
            failed=verdict.failed,
            findings=[*verdict.findings, *verdict.doubts],
            known_failures=list(verdict.known_failures),
            flaky=list(verdict.flaky),
            test_changes=list(verdict.test_changes),
            skipped=verdict.skipped,
            blind=list(verdict.blind),
            left_out=list(verdict.left_out),
            accepted=list(verdict.accepted),
            untested=list(verdict.untested),
            removed=list(verdict.removed),
            special_cased=list(verdict.special_cased),
            **other_fields,
        )


@dataclass(frozen=True, kw_only=True)
class CommitResult(GateResult):
    """`commit` is the new commit's id. Without one, `changes` and `diff` are empty.

    The tests pass with each of the `survivors` too, of so many `mutants` tried.
    """

    commit: str | None = None
    needs_approval: bool = False
    changes: list[Entry] = field(default_factory=list)
    mutants: int = 0
    survivors: list[Survivor] = field(default_factory=list)
    diff: str = field(default="", metadata=NOT_IN_JSON, repr=False)


@dataclass(frozen=True)
class CommitAttempt:
    """`commit` is None if the gate was red, or if the changes to tests were not approved."""

    verdict: Verdict
    diff: str
    commit: Commit | None = None
    from_disk: bool = False

    @property
    def needs_approval(self) -> bool:
        return self.commit is None and self.verdict.ok

    def result(self) -> CommitResult:
        verdict = self.verdict
        if self.commit:
            return CommitResult.of(
                verdict,
                ok=True,
                text=f"Committed {self.commit.id}: {digest(verdict, is_committed=True)}",
                mutants=verdict.strength.tried,
                survivors=list(verdict.strength.survivors),
                commit=self.commit.id,
                changes=list(self.commit.changes),
                diff=self.diff,
            )
        text = f"Not committed: {digest(verdict)}"
        if self.needs_approval:
            text = f"Not committed: the draft {awaiting_approval(verdict)}. Undo that, or "
            text += _ALLOW_FROM_DISK if self.from_disk else _ALLOW
        return CommitResult.of(verdict, ok=False, text=text, needs_approval=self.needs_approval)


def awaiting_approval(verdict: Verdict) -> str:
    """What only a person can allow, as the end of a sentence that begins "The draft"."""
    reasons = []
    if verdict.test_changes:
        reasons.append(f"changes existing tests ({', '.join(verdict.test_changes)})")
    reasons += [f"has {doubt.name}, which {doubt.message}" for doubt in verdict.doubts]
    return "; and ".join(reasons)


def gate_details(verdict: Verdict) -> Details:
    """The parts of a green verdict that are stored with the commit."""
    tests = GateSummary(
        ran=verdict.ran,
        passed=verdict.passed,
        summary=headline(verdict),
        known_failures=list(verdict.known_failures[:50]),
        flaky=list(verdict.flaky),
        untested=list(verdict.untested),
        accepted=list(verdict.accepted[:50]),
        removed=list(verdict.removed),
        special_cased=list(verdict.special_cased),
        allowed=[f"{doubt.name} {doubt.message}" for doubt in verdict.doubts],
        mutants=verdict.strength.tried,
        survivors=list(map(asdict, verdict.strength.survivors)),
    )
    if verdict.commits_later:
        tests["commits_later"] = verdict.commits_later
        tests["summary"] += (
            f", in the tree {counted(verdict.commits_later, 'commit')} later. "
            "The whole suite did not run on this one"
        )
    return Details(tests=tests, test_changes=list(verdict.test_changes))
