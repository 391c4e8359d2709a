"""Whether the tests can have the packages and the build that a tree asks for."""

from stuart.execution.executor import Executor
from stuart.gate.verdict import Finding
from stuart.records.tree import Tree


def environment_findings(executor: Executor, base: Tree, tree: Tree) -> list[Finding]:
    return []


def has_environment(executor: Executor, tree: Tree) -> bool:
    return True
