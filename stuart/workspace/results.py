"""A verdict of the gate, as commands report it."""

from dataclasses import dataclass, field
from typing import Any, Self

from stuart.gate.verdict import Finding, Verdict
from stuart.results import NOT_IN_JSON, Result
from stuart.store.history import Entry


@dataclass(frozen=True, kw_only=True)
class GateResult(Result):
    """Tests are named by pytest's ids. `failed` tests and `findings` make the gate red.

    `known_failures` failed before the change too. `test_changes` need a person's approval.
    """

    ok: bool
    ran: int = 0
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    known_failures: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    test_changes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, verdict: Verdict, **other_fields: Any) -> Self:
        return cls(
            ran=verdict.ran,
            passed=verdict.passed,
            failed=verdict.failed,
            findings=list(verdict.findings),
            known_failures=list(verdict.known_failures),
            flaky=list(verdict.flaky),
            test_changes=list(verdict.test_changes),
            **other_fields,
        )


@dataclass(frozen=True, kw_only=True)
class CommitResult(GateResult):
    """`commit` is the new commit's id. Without one, `changes` and `diff` are empty."""

    commit: str | None = None
    needs_approval: bool = False
    changes: list[Entry] = field(default_factory=list)
    diff: str = field(default="", metadata=NOT_IN_JSON, repr=False)
