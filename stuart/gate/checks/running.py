"""Running a project's tool on a tree, and quoting what it said."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast
from weakref import WeakKeyDictionary

from stuart.execution.executor import Executor
from stuart.execution.sandbox.output import CommandResult
from stuart.records.tree import Tree

if TYPE_CHECKING:
    from stuart.settings import Settings

T = TypeVar("T")

MAX_REPORT_BYTES = 16 << 20
MAX_MESSAGE_CHARACTERS = 3000
# A tool looks at the whole project, so it gets the time of several tests.
_TESTS_PER_TOOL = 10
_REMEMBERED_RUNS = 16
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_memories: WeakKeyDictionary[Executor, dict[tuple[str, str, str], Any]] = WeakKeyDictionary()


def time_limit(settings: "Settings") -> float:
    return settings.test_timeout * _TESTS_PER_TOOL


def run_shell(
    executor: Executor,
    settings: "Settings",
    tree: Tree,
    command: str,
    arguments: Sequence[str] = (),
) -> CommandResult:
    """Run a command line. Paths in its output are made relative to the tree."""
    argv = ["/bin/sh", "-c", command, "sh", *arguments]
    result = executor.run(tree, argv, timeout=time_limit(settings), output_limit=MAX_REPORT_BYTES)
    return replace(result, output=_COLOUR.sub("", result.output).replace(f"{executor.root}/", ""))


def remembered(
    executor: Executor,
    tool: str,
    tree: Tree,
    run: Callable[[], T],
    keep: Callable[[T], bool] = lambda _: True,
) -> T:
    """The result of `run`, which is called once for a tree in an environment."""
    memory, key = _memories.setdefault(executor, {}), (tool, tree.digest, executor.fingerprint)
    result = cast(T, memory.pop(key)) if key in memory else run()
    if keep(result):
        memory[key] = result
    if len(memory) > _REMEMBERED_RUNS:
        del memory[next(iter(memory))]
    return result


def excerpt(output: str) -> str:
    """The start and the end: tools put the first error in one or the other."""
    text, half = output.strip(), MAX_MESSAGE_CHARACTERS // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n[...]\n{text[-half:]}"


def ending(result: CommandResult, settings: "Settings") -> str:
    if result.timed_out:
        return f"was stopped after {time_limit(settings):g} s"
    return f"exited with code {result.exit_code}"
