"""All the checks that come before the tests. Only new findings count."""

from collections.abc import Iterable

from stuart.execution.executor import Executor
from stuart.gate.checks.commands import new_failures, required
from stuart.gate.checks.imports import broken_imports
from stuart.gate.checks.source import SYNTAX, source_findings
from stuart.gate.checks.types import type_findings
from stuart.gate.verdict import Finding
from stuart.index.index import Index
from stuart.records.tree import Tree
from stuart.settings import Settings


def findings(
    executor: Executor,
    index: Index,
    settings: Settings,
    base: Tree,
    tree: Tree,
    *,
    mypy: bool,
    commands: Iterable[str] = (),
) -> list[Finding]:
    """The problems that `tree` has and `base` has not. `commands` must pass regardless of `base`.

    This may leave either tree in the executor's work tree.
    """
    found = source_findings(base, tree)
    if any(finding.check == SYNTAX for finding in found):
        return list(dict.fromkeys(found))
    found += broken_imports(index, base, tree)
    # Mypy would only repeat what has been found so far.
    if mypy and not found:
        found += type_findings(executor, settings, base, tree)
    commands = dict.fromkeys(commands)
    for command in settings.checks:
        if command not in commands:
            found += new_failures(executor, settings, base, tree, command)
    for command in commands:
        found += required(executor, settings, tree, command)
    return list(dict.fromkeys(found))
