"""The jobs of the GitHub Action."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import stuart
from stuart.errors import StuartError
from stuart.project.base import AnyPath
from stuart.project.team import TeamCommands
from stuart.results import Result

if TYPE_CHECKING:
    from stuart.github.report import Findings

_DRIFTED = (
    "This differs from stuart.db. Run `stuart commit --from-disk -m MESSAGE` or `stuart import`."
)


class ActionCommands(TeamCommands):
    def action(
        self,
        command: str,
        *,
        output: AnyPath,
        base: str = "",
        name: str = "stuart",
        allow_test_changes: bool = False,
        allow_install: bool = False,
    ) -> stuart.Result:
        """On GitHub's runner: `verify` or `check`, with a report in `output`, or `comment`."""
        from stuart.git import Repository
        from stuart.github.comment import comment
        from stuart.github.event import WorkflowEvent
        from stuart.github.report import Findings, publish

        event, found = WorkflowEvent.current(), Findings()
        if command == "comment":
            return comment(self._start, event, name)
        try:
            if command not in ("verify", "check"):
                raise StuartError(f"There is no command {command!r}. Use verify, check or comment.")
            event.require_unprivileged()
            base = event.base(Repository(self._start), base)
            if command == "verify":
                self._verify_branch(found, base, allow_test_changes, allow_install)
            if (layout := self._layout_if_any()) and layout.database.exists():
                self._check_branch(found, base)
            elif command == "check":
                raise StuartError("Git holds no stuart.db to check. Use `command: verify`.")
        except StuartError as error:
            found.results.append(Result(ok=False, text=str(error), exit_code=error.exit_code))
        publish(Path(output), found, event.pull_request)
        return found.result

    def _verify_branch(
        self, found: Findings, base: str, allow_test_changes: bool, allow_install: bool
    ) -> None:
        from stuart.review.summary import summarise_verified
        from stuart.workspace.dependencies.installing import install_dependencies
        from stuart.workspace.verifying import verify

        with self._inspecting(base, trusts_disk=allow_test_changes) as inspection:
            if allow_install:
                install_dependencies(inspection)
            verified = verify(inspection, allow_test_changes=allow_test_changes)
            found.results.append(verified)
            found.places += verified.places
            found.review = summarise_verified(inspection, verified)

    def _check_branch(self, found: Findings, base: str) -> None:
        """The commits come from history. The rest of a review that `verify` has made is kept."""
        from stuart.review.summary import summarise
        from stuart.workspace.verifying import place_of

        found.results.append(checked := self.check())
        with self._inspecting(base, trusts_disk=False) as inspection:
            names = (entry.name for entry in checked.drift)
            places = (place_of(inspection, name, "drift", _DRIFTED, blocks=True) for name in names)
            found.places += filter(None, places)
        with self._using() as workspace:
            history = summarise(workspace, base)
        review = found.review or history
        remarks = list(dict.fromkeys([*review.remarks, *history.remarks]))
        found.review = replace(review, base=base[:7], commits=history.commits, remarks=remarks)
