"""Finds syntax that is newer than the tests' Python, or than the oldest that the project allows."""

import ast
import re
import sys
from collections.abc import Callable

from stuart.execution.environment.pythons import PythonRequest
from stuart.execution.executor import Executor
from stuart.gate.checks.novelty import record_at
from stuart.gate.checks.source import SYNTAX
from stuart.gate.verdict import Finding
from stuart.records.lines import with_line_ends
from stuart.records.model import Module
from stuart.records.syntax import NewerModule, as_module, parse, quietly
from stuart.records.tree import Tree

_OLDEST_GRAMMAR, _FREE_F_STRINGS = 6, 12
_FOR_ONE_VERSION = re.compile(r"py_?3\d*[^/]*$")
_COMPILE = """
import sys
try:
    compile(open(sys.argv[1], "rb").read(), "", "exec")
except SyntaxError as error:
    sys.exit(f"{error.lineno or 1} {error.msg}")
"""

Problem = tuple[int, str]


def too_new(
    executor: Executor, base: Tree, tree: Tree, is_test: Callable[[str], bool]
) -> list[Finding]:
    """In changed code. Tests are left to pytest, which may be told to ignore them."""
    paths = [path for path in base.differences(tree) if path.endswith(".py")]
    paths = [path for path in paths if not (is_test(path) or _FOR_ONE_VERSION.search(path))]
    if not paths:
        return []
    tested = executor.staging.stage(tree).interpreter.version[1]
    required = PythonRequest.of(tree).required
    allowed = [minor for minor in range(tested) if f"3.{minor}.99" in required]
    oldest = tested if not allowed or allowed[0] == 0 else max(allowed[0], _OLDEST_GRAMMAR)
    why = "the tests run on" if oldest == tested else "requires-python allows"

    def problem(version: Tree, module: Module | None) -> Problem | None:
        if module is None:
            return None
        is_clear = version is tree and _new_records_parse(base.module(module.path), module, oldest)
        found = None if is_clear else _in_grammar(module.text, oldest)
        return found or _in_interpreter(executor, version, module, tested)

    return [
        Finding(SYNTAX, f"{found[1]}, and {why} 3.{oldest}", record_at(tree, module, found[0]))
        for path in paths
        if (module := tree.module(path)) and (found := problem(tree, module))
        if not problem(base, base.module(path))
    ]


def _new_records_parse(before: Module | None, after: Module, minor: int) -> bool:
    """Far quicker than parsing the module. A record that does not parse alone may still in it."""
    new = set(after.records).difference(before.records if before else ())
    return not any(_in_grammar(as_module(record), minor) for record in new)


def _in_grammar(text: str, minor: int) -> Problem | None:
    own = sys.version_info.minor
    if minor > own:
        return None
    try:
        with quietly():
            ast.parse(with_line_ends(text), feature_version=(3, minor))
    except SyntaxError as error:
        is_named = "Python 3" in error.msg
        return error.lineno or 1, error.msg if is_named else f"this needs a Python after 3.{minor}"
    return None


def _in_interpreter(executor: Executor, tree: Tree, module: Module, minor: int) -> Problem | None:
    """For what Stuart's own Python cannot judge."""
    own = sys.version_info.minor
    is_stricter = minor < _FREE_F_STRINGS <= own and re.search(r"""f["']""", module.text)
    if not (is_stricter or (minor > own and isinstance(parse(module.text), NewerModule))):
        return None
    argv = [str(executor.staging.stage(tree).interpreter.python), "-I", "-c", _COMPILE, module.path]
    said = re.search(r"^(\d+) (.*)", executor.run(tree, argv, timeout=60).output, re.MULTILINE)
    return (int(said[1]), said[2]) if said else None
