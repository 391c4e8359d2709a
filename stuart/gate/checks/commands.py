"""The project's own check commands."""

import re
from functools import partial

from stuart.errors import StuartError
from stuart.execution.executor import Executor
from stuart.execution.processes import CommandResult
from stuart.gate.checks.novelty import new_items, record_at
from stuart.gate.checks.running import cached_run, describe_failure, excerpt, run_shell
from stuart.gate.verdict import Finding
from stuart.records.tree import Tree
from stuart.settings import Settings

_CANNOT_RUN = (126, 127)
_SIGNALLED = 128
_NUMBER = re.compile(r"\b0x[0-9a-f]+|\b\d[\d.]*")
# Totals and quoted source change with any edit, and are not findings.
_NOT_A_FINDING = re.compile(
    r"\s*(\d+\s*)?\||\s*[-^~]*\s*$"
    r"|[^:]*\b\d+ (errors?|warnings?|problems?|issues?|files?|fixable|failed|passed)\b"
)
_TOTAL = re.compile(r"\b(\d{1,9}) (?:error|warning|problem|issue|failed)")
# Ruff and its like give the place on a line of its own.
_PLACE_BELOW = re.compile(r"\n *--> ")
_PLACE = re.compile(r"(?<![\w./-])(?:\./)?([\w./-]{1,500})(?::|\", line )(\d{1,9})")


class MissingTool(StuartError):
    """A check's program is not in the environment."""


def required(executor: Executor, settings: Settings, tree: Tree, command: str) -> list[Finding]:
    """Run a command that must pass, even if it fails on the committed state."""
    result = _run(executor, settings, tree, command)
    return [] if _passed(result) else [_finding(settings, tree, command, result, result.output)]


def new_failures(
    executor: Executor, settings: Settings, base: Tree, tree: Tree, command: str
) -> list[Finding]:
    """Run a command that may fail as it does on `base`, as long as it reports nothing new."""
    now = _run(executor, settings, tree, command)
    if _passed(now):
        return []
    run = partial(run_shell, executor, settings, base, command)
    before = cached_run(executor, f"base {command}", base, run, lambda done: not done.timed_out)
    if now.exit_code in _CANNOT_RUN and before.exit_code in _CANNOT_RUN:
        cause = now.output.strip().rpartition("\n")[2][:200]
        raise MissingTool(
            f"The check `{command}` cannot run ({cause}). Run `stuart install`, add its tool to "
            "the project's dependencies, or correct the checks setting."
        )
    # A tool that was cut short has not reported all that it found.
    was_killed = now.exit_code > _SIGNALLED and now.exit_code != before.exit_code
    if _passed(before) or now.timed_out or now.truncated or was_killed:
        return [_finding(settings, tree, command, now, now.output)]
    new = new_items(_lines(now), _lines(before), str, lambda line: _NUMBER.sub("#", line).strip())
    if new or _total(now) > _total(before):
        return [_finding(settings, tree, command, now, "\n".join(new) or now.output)]
    return []


def _run(executor: Executor, settings: Settings, tree: Tree, command: str) -> CommandResult:
    run = partial(run_shell, executor, settings, tree, command)
    return cached_run(executor, command, tree, run, keep=_passed)


def _passed(result: CommandResult) -> bool:
    return result.exit_code == 0 and not result.timed_out


def _lines(result: CommandResult) -> list[str]:
    lines = _PLACE_BELOW.sub(" --> ", result.output).splitlines()
    return [line for line in lines if not _NOT_A_FINDING.match(line[:500])]


def _total(result: CommandResult) -> int:
    """The number of problems that a tool's summary states, for tools that list none."""
    return sum(map(int, _TOTAL.findall(result.output[-2000:])))


def _finding(
    settings: Settings, tree: Tree, command: str, result: CommandResult, output: str
) -> Finding:
    shown = excerpt(output)
    named = ((tree.get(path), int(line)) for path, line in _PLACE.findall(shown))
    places = (record_at(tree, file, line) for file, line in named if file)
    message = f"{describe_failure(result, settings)}\n{shown}".strip()
    return Finding(command, message, next(places, ""))
