"""Turn a set's test code into hidden files, whether it was written for pytest or as a script."""

import ast
from collections.abc import Iterable

from stuart.lab.problem import HIDDEN_TESTS, Files
from stuart.records.syntax import parse

# Part of the digest that identifies a problem set: any change stops old runs from resuming.
_RUN_SCRIPT = """\
import os
import runpy
import sys
import traceback


def test_script(monkeypatch):
    script = "tests/hidden_script.py"
    monkeypatch.setattr(sys, "argv", [script])
    sys.modules.pop("solution", None)
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as end:
        # Only the script may end the run with success, not the code that it tests.
        files = {frame.filename for frame in traceback.extract_tb(end.__traceback__)}
        here = {os.path.relpath(path) for path in files if path.startswith(os.getcwd() + os.sep)}
        if end.code or any(not path.startswith("tests/") for path in here):
            raise
"""
_RUNNERS = {"pytest.main", "unittest.main"}
_ENDINGS = {"unittest.main", "sys.exit", "exit", "quit", "SystemExit"}
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_DEFINITIONS = _FUNCTIONS | ast.ClassDef


def as_script(code: str) -> Files:
    parse(code)
    return {"tests/test_script.py": _RUN_SCRIPT, "tests/hidden_script.py": code}


def hidden_files(code: str) -> Files:
    """Code with both tests and a main block must pass both ways: either can check more."""
    body = parse(code).body
    tests = [node for node in body if isinstance(node, _DEFINITIONS) and _is_test(node)]
    exits = _ENDINGS & _called(node for node in body if isinstance(node, ast.Expr | ast.Raise))
    calls_every_test = {test.name for test in tests} <= _called(body)
    if not tests or exits or (calls_every_test and any(map(_needs_a_caller, tests))):
        return as_script(code)
    branches = (node for node in body if isinstance(node, ast.If))
    main = [branch for branch in branches if "__main__" in ast.unparse(branch.test)]
    checks_more = main and not _called(main) & _RUNNERS
    return {HIDDEN_TESTS: code} | (as_script(code) if checks_more else {})


def _is_test(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.ClassDef):
        return isinstance(statement, _FUNCTIONS) and statement.name.startswith("test")
    if statement.name.startswith("Test"):
        return bool(statement.bases) or any(map(_is_test, statement.body))
    return any("TestCase" in ast.unparse(base) for base in statement.bases)


def _needs_a_caller(test: ast.stmt) -> bool:
    """Whether pytest cannot run it: it has arguments that are not fixtures, or is async."""
    has_arguments = isinstance(test, ast.FunctionDef) and bool(test.args.args)
    return has_arguments or isinstance(test, ast.AsyncFunctionDef)


def _called(statements: Iterable[ast.stmt]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
