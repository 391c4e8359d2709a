"""What a job found, as data that another job can show without trusting it."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter, with_config

from stuart.github.annotations import annotations
from stuart.markup import fenced, printable
from stuart.results import Result, to_json
from stuart.review import pages
from stuart.review.summary import ReviewResult
from stuart.workspace.verifying import Place

REPORT = "report.json"
_MAX_SUMMARY = 1_000_000
_MAX_TEXT = 5000


@with_config(ConfigDict(arbitrary_types_allowed=True))
@dataclass(frozen=True)
class JobReport:
    """It holds no Markdown: whoever shows it escapes every field."""

    ok: bool
    text: str
    pull_request: int | None = None
    review: ReviewResult | None = None
    commits: list[pages.ShownCommit] = field(default_factory=list)

    @classmethod
    def parse(cls, data: bytes) -> "JobReport":
        """Raises ValueError unless each field has its type."""
        return TypeAdapter(cls).validate_python(json.loads(data))

    def markdown(self, limit: int) -> str:
        """In at most `limit` bytes."""
        title = "passed" if self.ok else "failed"
        head = f"## Stuart: {title}\n\n{fenced(printable(self.text)[:_MAX_TEXT], 'text')}\n\n"
        if self.review is None:
            return head
        return head + pages.markdown(self.review, limit - len(head.encode()), self.commits)


@dataclass
class Findings:
    """What a job has found so far. An error in a later part leaves the earlier ones to show."""

    results: list[Result] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    review: ReviewResult | None = None

    @property
    def result(self) -> Result:
        exit_code = max(result.exit_code for result in self.results)
        parts = (part for result in self.results for part in (result.text, result.error) if part)
        return Result(ok=not exit_code, text="\n".join(dict.fromkeys(parts)), exit_code=exit_code)


def publish(folder: Path, found: Findings, pull_request: int | None) -> None:
    """Write the job's summary, and in `folder` the annotations and what the artifact holds."""
    result = found.result
    report = JobReport(result.ok, printable(result.text), pull_request)
    folder.mkdir(parents=True, exist_ok=True)
    if review := found.review:
        (folder / "review.html").write_bytes(pages.html(review).encode())
        changes = [replace(change, diff="") for change in review.changes]
        report = replace(
            report,
            review=replace(review, commits=[], changes=changes),
            commits=list(map(pages.ShownCommit.of, review.commits)),
        )
    (folder / REPORT).write_text(json.dumps(to_json(report)))
    (folder / "annotations.txt").write_bytes(annotations(found.places, result).encode())
    if summary := os.getenv("GITHUB_STEP_SUMMARY"):
        Path(summary).write_bytes(report.markdown(_MAX_SUMMARY).encode())
