"""Turn a set's test code into hidden files, whether it was written for pytest or as a script."""

import ast
from collections.abc import Iterable

from stuart.lab.problem import HIDDEN_TESTS, Files
from stuart.records.syntax import parse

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
        here = {os.path.relpath(one) for one in files if one.startswith(os.getcwd() + os.sep)}
        if end.code or any(not one.startswith("tests/") for one in here):
            raise
"""
_RUNNERS = {"pytest.main", "unittest.main"}
_ENDINGS = {"unittest.main", "sys.exit", "exit", "quit", "SystemExit"}
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef


def as_script(code: str) -> Files:
    parse(code)
    return {"tests/test_script.py": _RUN_SCRIPT, "tests/hidden_script.py": code}


def hidden_files(code: str) -> Files:
    """Code with both tests and a main block must pass both ways: either can check more."""
    body = parse(code).body
    tests = [one for one in body if isinstance(one, _FUNCTIONS | ast.ClassDef) and _is_test(one)]
    is_ended_on_import = _ENDINGS & _called(s for s in body if isinstance(s, ast.Expr | ast.Raise))
    calls_every_test = {one.name for one in tests} <= _called(body)
    if not tests or is_ended_on_import or (calls_every_test and any(map(_needs_a_caller, tests))):
        return as_script(code)
    main = [one for one in body if isinstance(one, ast.If) and "__main__" in ast.unparse(one.test)]
    checks_more = main and not _called(main) & _RUNNERS
    return {HIDDEN_TESTS: code} | (as_script(code) if checks_more else {})


def _is_test(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.ClassDef):
        return isinstance(statement, _FUNCTIONS) and statement.name.startswith("test")
    if statement.name.startswith("Test"):
        return bool(statement.bases) or any(map(_is_test, statement.body))
    return any("TestCase" in ast.unparse(base) for base in statement.bases)


def _needs_a_caller(test: ast.stmt) -> bool:
    """pytest would take its arguments for fixtures, or not await it."""
    has_arguments = isinstance(test, ast.FunctionDef) and bool(test.args.args)
    return has_arguments or isinstance(test, ast.AsyncFunctionDef)


def _called(statements: Iterable[ast.stmt]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
