"""The command that finishes a merge."""

from typing import TYPE_CHECKING, Any

from stuart.cli.app import TEAM, Invocation, command
from stuart.cli.output import Report
from stuart.wording import listed

if TYPE_CHECKING:
    from stuart.team.finishing import Result

_AGAIN = "then run `stuart merge` again."


@command(TEAM, "merge")
def merge(invocation: Invocation) -> Report:
    """Finish a git merge, rebase or cherry-pick that stopped on `stuart.db`.

    It merges by record, keeps both histories, and gates the result.
    """
    from stuart.team.finishing import finish
    from stuart.tools.drafting import verdict_data, verdict_text

    workspace = invocation.workspace()
    result = finish(workspace)
    error = _error(result)
    data: dict[str, Any] = (verdict_data(result.verdict) if result.verdict else {}) | {
        "ok": not error,
        "status": result.status,
        "operation": result.command,
        "commits": [commit.id for commit in result.commits],
        "conflicts": [vars(conflict) for conflict in result.conflicts],
        "other_conflicts": result.others,
    }
    lines = [
        f"Conflict in {workspace.layout.tree.name}/{one.path}: {', '.join(one.names)}"
        + ("" if one.has_markers else " (no markers: settle it with `git add` or `git rm`)")
        for one in result.conflicts
    ]
    lines += [f"Conflict outside Stuart's files: {path}" for path in result.others]
    if result.verdict and not result.conflicts:
        lines.append(verdict_text(result.verdict))
    if not error:
        lines.append(_ending(result))
    return Report(data, "\n".join(lines), error=error, exit_code=1 if error else 0)


def _error(result: "Result") -> str:

    way_back = f" `git {result.command} --abort` goes back." if result.command else ""
    if result.status == "conflicts":
        names = listed(name for conflict in result.conflicts for name in conflict.names)
        return f"Both sides changed {names}. Edit the files to settle that, {_AGAIN}{way_back}"
    if result.status == "other_conflicts":
        return (
            f"Stuart's files are merged, but {listed(result.others)} is not Stuart's to settle. "
            f"Resolve it and `git add` it, {_AGAIN}{way_back}"
        )
    if result.status == "red_hand_commits":
        return (
            f"The {result.command} is finished, but commits made without Stuart left it red. "
            "Fix the files and run `stuart import`."
        )
    if result.status == "red":
        return f"The merged code is red. Fix it by editing the files, {_AGAIN}{way_back}"
    return ""


def _ending(result: "Result") -> str:
    if result.status == "staged":
        return "Merged and staged. Commit it with git."
    if result.status == "paused":
        return f"Git paused as you told it to. Go on with `git {result.command} --continue`."
    return f"The {result.command} is finished."
