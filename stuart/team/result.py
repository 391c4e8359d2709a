"""How far a merge got, and what a person must do next."""

from dataclasses import dataclass, field
from typing import Literal

from stuart.gate.digest import digest
from stuart.gate.verdict import Verdict
from stuart.layout import Layout
from stuart.team.conflicts import MergeConflict
from stuart.wording import listed
from stuart.workspace.results import GateResult

MergeStatus = Literal[
    "merged", "staged", "paused", "conflicts", "other_conflicts", "red", "red_hand_commits"
]


@dataclass(frozen=True, kw_only=True)
class MergeResult(GateResult):
    """`operation` is git's command, or empty. `other_conflicts` are outside Stuart's files."""

    status: MergeStatus
    operation: str
    commits: list[str]
    conflicts: list[MergeConflict]
    other_conflicts: list[str]


@dataclass
class MergeState:
    """Filled in as the merge goes on."""

    command: str
    status: MergeStatus = "merged"
    commits: list[str] = field(default_factory=list)
    verdict: Verdict | None = None
    conflicts: list[MergeConflict] = field(default_factory=list)
    others: list[str] = field(default_factory=list)

    def result(self, layout: Layout) -> MergeResult:
        lines = [
            f"Conflict in {layout.tree.name}/{conflict.path}: {', '.join(conflict.names)}"
            + (
                ""
                if conflict.has_markers
                else " (no markers: settle it with `git add` or `git rm`)"
            )
            for conflict in self.conflicts
        ]
        lines += [f"Conflict outside Stuart's files: {path}" for path in self.others]
        if self.verdict and not self.conflicts:
            lines.append(digest(self.verdict))
        ok = self.status in ("merged", "staged", "paused")
        return MergeResult.of(
            self.verdict or Verdict(whole=False),
            ok=ok,
            text="\n".join([*lines, self._ending()] if ok else lines),
            error="" if ok else self._ending(),
            status=self.status,
            operation=self.command,
            commits=self.commits,
            conflicts=self.conflicts,
            other_conflicts=self.others,
        )

    def _ending(self) -> str:
        command = self.command
        way_back = f" `git {command} --abort` goes back." if command else ""
        again = f"then run `stuart merge` again.{way_back}"
        names = listed(name for conflict in self.conflicts for name in conflict.names)
        return {
            "merged": f"The {command} is finished.",
            "staged": "Merged and staged. Commit it with git.",
            "paused": f"Git paused as you told it to. Go on with `git {command} --continue`.",
            "conflicts": f"Both sides changed {names}. Edit the files to settle that, {again}",
            "other_conflicts": (
                f"Stuart's files are merged, but {listed(self.others)} is not Stuart's to settle. "
                f"Resolve it and `git add` it, {again}"
            ),
            "red": f"The merged code is red. Fix it by editing the files, {again}",
            "red_hand_commits": (
                f"The {command} is finished, but commits made without Stuart left it red. "
                "Fix the files and run `stuart import`."
            ),
        }[self.status]
