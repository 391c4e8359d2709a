import logging

from stuart.gate.checks.formatting import formatted
from stuart.settings import Settings
from tests.support.environments import debug_lines
from tests.support.trees import tree_of


def test_mypy_checks_and_the_formatter_are_logged(check, executor, caplog):
    caplog.set_level(logging.DEBUG, "stuart.execution")
    assert check({}, {"a.py": "X = 1\n"}, mypy=True, checks=["true"]) == []
    formatted(executor, Settings(format="cat"), tree_of({}), tree_of({"a.py": "X = 1\n"}))
    mypy, command, formatter = debug_lines(caplog)
    assert mypy.startswith("exit code 0: ")
    assert "mypy.__main__" in mypy
    assert command == "exit code 0: /bin/sh -c true sh"
    assert formatter == """exit code 0: /bin/sh -c 'cat "$@"' sh a.py"""
