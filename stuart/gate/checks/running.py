"""Runs a project's tool on a tree, caches the result and shortens its output."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from stuart.execution.executor import Executor
from stuart.execution.processes import CommandResult
from stuart.records.tree import Tree

if TYPE_CHECKING:
    from stuart.settings import Settings

MAX_REPORT_BYTES = 16 << 20
MAX_MESSAGE_CHARACTERS = 3000
# A tool looks at the whole project, so it gets the time of several tests.
_TESTS_PER_TOOL = 10
_CACHED_RUNS = 16
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_caches = WeakKeyDictionary[Executor, dict[tuple[str, str, str], CommandResult]]()


def time_limit(settings: "Settings") -> float:
    return settings.test_timeout * _TESTS_PER_TOOL


def run_shell(
    executor: Executor, settings: "Settings", tree: Tree, command: str, *arguments: str
) -> CommandResult:
    """Run a command line. Paths in its output are made relative to the tree."""
    argv = ["/bin/sh", "-c", command, "sh", *arguments]
    result = executor.run(
        tree, argv, timeout=time_limit(settings), programs_of=command, output_limit=MAX_REPORT_BYTES
    )
    return replace(result, output=_COLOUR.sub("", result.output).replace(f"{executor.root}/", ""))


def cached_run(
    executor: Executor,
    tool: str,
    tree: Tree,
    run: Callable[[], CommandResult],
    keep: Callable[[CommandResult], bool],
) -> CommandResult:
    """Call `run`, unless `keep` accepted its result for this tool, tree and environment before."""
    cache = _caches.setdefault(executor, {})
    key = tool, tree.digest, executor.fingerprint_for(tree)
    result = cache.pop(key, None) or run()
    if keep(result):
        cache[key] = result
    if len(cache) > _CACHED_RUNS:
        del cache[next(iter(cache))]
    return result


def excerpt(output: str) -> str:
    """The start and the end of long output, since the first error is in one or the other."""
    text, half = output.strip(), MAX_MESSAGE_CHARACTERS // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n[...]\n{text[-half:]}"


def describe_failure(result: CommandResult, settings: "Settings") -> str:
    if result.timed_out:
        return f"was stopped after {time_limit(settings):g} s"
    return f"exited with code {result.exit_code}"
