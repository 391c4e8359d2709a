"""Run a command on the draft, and take what it wrote into the draft."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated

from stuart.errors import Refused
from stuart.records.tree import Tree
from stuart.results import NOT_IN_JSON, Result
from stuart.tools.context import ToolContext, Visibility
from stuart.tools.editing import apply_edit
from stuart.wording import listed

if TYPE_CHECKING:
    from stuart.execution.executor import Executor
    from stuart.execution.processes import CommandResult

_MAX_COMMAND = 100_000
_MAX_OUTPUT = 8_000


@dataclass(frozen=True, kw_only=True)
class RunResult(Result):
    """`kept` files entered the draft, and `dropped` ones did not."""

    status: int
    output: str
    timed_out: bool
    kept: list[str]
    dropped: list[str]
    summary: str = field(metadata=NOT_IN_JSON)


def run(
    context: ToolContext,
    command: Annotated[str, "A shell command, run in the project's root and environment."],
    keep: Annotated[bool, "Take the files that it writes into the draft. Default false."] = False,
) -> RunResult:
    """Run a shell command on a sandboxed copy of the draft. With keep, its files are taken in."""
    workspace = context.workspace
    executor, seconds = workspace.runner, workspace.settings.test_timeout
    if not executor.sandbox.isolated:
        raise Refused("No command is run without a sandbox. `stuart doctor` says how to get one.")
    if not command.strip() or "\0" in command or len(command.encode()) > _MAX_COMMAND:
        raise Refused(f"Give a shell command of at most {_MAX_COMMAND:,} bytes, with no NUL in it.")
    with workspace.drafting() if keep else nullcontext():
        shown, limit = _readable(context), min(context.page_chars // 2, _MAX_OUTPUT)
        ran = executor.run(shown, ["/bin/sh", "-c", command], timeout=seconds, output_limit=limit)
        ran, notes = with_files(context, executor, shown, ran, keep=keep)
    output = ran.output.replace(f"{executor.root}/", "")
    ending = f"Exit code {ran.exit_code}."
    if ran.timed_out:
        ending = f"It was stopped after {seconds:g} s (the test_timeout setting)."
    outcome = [ending, output.rstrip()]
    lines = [*notes, *outcome] if keep else [*outcome, *notes]
    return RunResult(
        ok=not (keep and _failed(ran)),
        text="\n".join(filter(None, lines)),
        status=ran.exit_code,
        output=output,
        timed_out=ran.timed_out,
        kept=list(ran.kept),
        dropped=list(ran.dropped),
        summary=notes[0].partition("\n")[0] if notes else "",
    )


def with_files(
    context: ToolContext, executor: "Executor", shown: Tree, ran: "CommandResult", *, keep: bool
) -> tuple["CommandResult", Sequence[str]]:
    """Keep or name the files that a command on `shown` wrote. Also returns what to say of them."""
    from stuart.workspace.keeping import touched_by_command, written_by_command

    if not keep or _failed(ran):
        dropped = []
        # The command may have locked a folder, and its own result still counts.
        with suppress(OSError):
            dropped = touched_by_command(executor, shown)
        why = "as the command failed" if keep else "as keep was not given"
        notes = [f"Not kept, {why}: {listed(dropped)}"] if dropped else []
        return replace(ran, dropped=tuple(dropped)), notes
    try:
        written = written_by_command(executor, shown, context.workspace.tree, context.check_edit)
    except OSError as error:
        raise Refused(
            f"What the command wrote cannot be read ({error.strerror}). None was kept."
        ) from None
    told = apply_edit(context, written.edit).text if written.changes else "No file was kept."
    ran = replace(ran, kept=tuple(written.changes), dropped=tuple(written.dropped))
    return ran, [told, *written.notes()]


def _failed(ran: "CommandResult") -> bool:
    return bool(ran.exit_code or ran.timed_out)


def _readable(context: ToolContext) -> Tree:
    """The draft without what the role may not read, but for what its environment is built from."""
    from stuart.execution.environment.inputs import is_manifest, is_native

    tree = context.workspace.tree
    hidden = (path for path in tree.stamps if context.visibility(path) is not Visibility.ALL)
    return tree.changed(
        {path: None for path in hidden if not (is_manifest(path) or is_native(path))}
    )
