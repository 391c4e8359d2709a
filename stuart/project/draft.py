"""Commands that read, edit, test and commit the draft."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext, suppress

import stuart
from stuart.errors import StuartError
from stuart.events import Notice
from stuart.project.base import ProjectBase


class DraftCommands(ProjectBase):
    def tree(self, name: str = "") -> stuart.TreeResult:
        """List the names in the project, or in a folder, module or class."""
        from stuart.tools import reading

        with self._tool_context() as context:
            return reading.tree(context, name)

    def show(self, name: str, *, signature: bool = False, lines: str = "") -> stuart.ShowResult:
        """Read a record, module or file, of the project or installed. `lines` is like "10-40"."""
        from stuart.tools import reading

        with self._tool_context() as context:
            return reading.show(context, name, "signature" if signature else "source", lines=lines)

    def search(self, query: str, *, limit: int = 10, regex: bool = False) -> stuart.SearchResult:
        """Find the records that best match."""
        from stuart.tools import reading

        with self._tool_context() as context:
            return reading.search(context, query, limit, regex)

    def refs(self, name: str) -> stuart.RefsResult:
        """List what a record uses, and what uses it."""
        from stuart.tools import reading

        with self._tool_context() as context:
            return reading.refs(context, name)

    def why(self, name: str) -> stuart.WhyResult:
        """List the asks and assumptions that shaped a record, newest first."""
        from stuart.tools import reading

        with self._tool_context() as context:
            return reading.why(context, name)

    def complete(self, typed: str, *, anywhere: bool = False) -> list[str]:
        """The names that start with `typed`, for a shell or an editor to offer.

        With `anywhere`, also those of records whose own name does.
        """
        from stuart.tools.outline import completions

        with self._lock:
            workspace = self._current()
            names = completions(workspace.tree, typed)
            if anywhere and typed.isidentifier():
                names += workspace.index.starting_with(workspace.tree, typed)
            return list(dict.fromkeys(names))

    def status(self) -> stuart.StatusResult:
        """What is in the draft, and what was changed on disk outside Stuart."""
        from stuart.workspace.status import status

        with self._using() as workspace:
            return status(workspace)

    def diff(self, commit: str = "") -> stuart.DiffResult:
        """The draft as a unified diff, or else what a commit changed."""
        from stuart.tools import drafting

        with self._tool_context() as context:
            return drafting.diff_of_commit(context, commit) if commit else drafting.diff(context)

    def test(self, all: bool = False, *, accept: bool = False) -> stuart.GateResult:
        """Run the checks and the tests that the draft can affect, or with `all` the whole suite.

        With `accept`, today's blind and failing tests no longer block, until their errors change.
        """
        from stuart.sync.drift import mention_untested_drift
        from stuart.workspace.committing import test_draft

        if accept and not all:
            raise StuartError("Only a run of the whole suite can be accepted. Add --all.")
        with self._using_any() as workspace:
            result = test_draft(workspace, whole=all, accept=accept)
            if not workspace.layout.other_state:
                mention_untested_drift(workspace)
            return result

    def verify(
        self,
        *,
        base: str = "HEAD",
        allow_test_changes: bool = False,
        git_tree: str | None = None,
        stop_early: bool = False,
    ) -> stuart.VerifyResult:
        """Judge the files on disk against a git commit. Needs no project, and changes nothing.

        `git_tree`, such as `git write-tree` gives, is judged instead of the disk. With
        `stop_early`, the first test that the change breaks ends the run.
        """
        from stuart.workspace.verifying import verify

        is_allowed = allow_test_changes or self._allow_test_changes
        with self._inspecting(base, trusts_disk=is_allowed, git_tree=git_tree) as inspection:
            return verify(inspection, allow_test_changes=is_allowed, stop_early=stop_early)

    def commit(
        self, message: str, *, allow_test_changes: bool = False, from_disk: bool = False
    ) -> stuart.CommitResult:
        """Gate the draft. If it is green, commit, render and git-commit it; if red, keep it.

        `from_disk` adds the edits on disk. If that is red, the files and the draft are left be.
        """
        from stuart.workspace.committing import commit

        approve = self._person.allowing(allow_test_changes).approve_tests
        with self._using() as workspace:
            return commit(workspace, message, approve=approve, from_disk=from_disk).result()

    def discard(self) -> stuart.DiscardResult:
        """Drop the draft."""
        from stuart.tools import drafting

        with self._tool_context() as context:
            return drafting.discard(context)

    def run(
        self,
        command: Sequence[str],
        *,
        timeout: float | None = None,
        output_limit: int | None = None,
        capture: bool = True,
        keep: bool = False,
    ) -> stuart.CommandResult:
        """Run a command on the draft, in the sandbox. The limits are in seconds and bytes.

        With `keep`, the files that it writes enter the draft, if it succeeds.
        """
        from stuart.execution.processes import MAX_OUTPUT_BYTES
        from stuart.sync.drift import mention_untested_drift
        from stuart.tools.context import ToolContext
        from stuart.tools.running import with_files

        if isinstance(command, str):
            raise StuartError('Give the command as a list of words, such as ["python", "app.py"].')
        limit = MAX_OUTPUT_BYTES if output_limit is None else output_limit
        if limit < 0 or (timeout or 0) < 0:
            raise StuartError("A limit is negative. Give 0 or more.")
        with self._using() if keep else self._using_any() as workspace:
            context = ToolContext(workspace)
            with workspace.drafting() if keep else nullcontext():
                executor, tree = workspace.executor, workspace.tree
                ran = executor.run(
                    tree,
                    command,
                    timeout=timeout,
                    output_limit=limit,
                    capture=capture,
                    programs_of=str(command[0]) if command else "",
                )
                ran, notes = with_files(context, executor, tree, ran, keep=keep)
            for note in notes:
                workspace.emit(Notice(note))
            if not workspace.layout.other_state:
                mention_untested_drift(workspace, "the command")
            return ran

    def is_confined(self) -> bool:
        """Whether the project's code runs under bubblewrap, with no network and no open port."""
        from stuart.execution.sandbox.modes import SandboxMode, choose

        with suppress(StuartError), self._lock:
            settings = self._current().settings
            return (
                not (settings.network or settings.ports)
                and choose(settings) is SandboxMode.BUBBLEWRAP
            )
        return False

    @staticmethod
    def tools() -> stuart.ToolsResult:
        """Describe the tools that `call` takes."""
        from stuart.tools import registry

        return registry.describe_tools()

    @staticmethod
    def tool_names() -> list[str]:
        """Quicker than `tools`, which builds every schema."""
        from stuart.tools import registry

        return list(registry.TOOLS)

    def call(self, tool: str, /, **arguments: object) -> stuart.ToolResult:
        """Call a tool as a model would: any refusal is a result, and long text comes in parts."""
        from stuart.tools import registry
        from stuart.tools.context import ToolContext

        with self._using() as workspace:
            context = ToolContext(workspace, self._allow_test_changes, self._person.approve_install)
            return registry.call(context, tool, arguments)
