import os
import shutil

import pytest

from stuart.errors import Refused
from stuart.execution.executor import Executor
from stuart.gate.checks.formatting import formatted
from stuart.layout import Layout
from stuart.settings import Settings
from tests.support.environments import MODES, needs_bubblewrap
from tests.support.trees import tree_of

SECRET = "dummy-passed-value"


@pytest.mark.parametrize("mode", MODES)
def test_variables_arrive_as_text_and_passed_values_are_masked(tmp_path, monkeypatch, mode):
    monkeypatch.setenv("PASSED", SECRET)
    monkeypatch.setenv("OTHER", "other")
    env = {"TEXT": "$OTHER `id` '~", "PYTHONPATH": "lib", "PASSED": "default", "UNSET": "default"}
    settings = Settings(sandbox=mode, env=env, pass_env=("PASSED", "UNSET"))
    script = 'echo "$TEXT|$OTHER|$PASSED|${#PASSED}|$UNSET"; python -c "import a, b"'
    with Executor(Layout(tmp_path), settings) as executor:
        result = executor.run(tree_of({"src/a.py": "", "lib/b.py": ""}), ["sh", "-c", script])
    assert result.output == f"$OTHER `id` '~||[$PASSED]|{len(SECRET)}|default\n"


@needs_bubblewrap
def test_env_does_not_reach_the_program_that_makes_the_sandbox(tmp_path, monkeypatch):
    spy, seen = tmp_path / "bin/bwrap", tmp_path / "seen"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\nenv > {seen}\nexec {shutil.which("bwrap")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{spy.parent}:{os.environ['PATH']}")
    (tmp_path / "project").mkdir()
    with Executor(Layout(tmp_path / "project"), Settings(env={"LD_LIBRARY_PATH": "x"})) as executor:
        assert executor.run(tree_of({}), ["printenv", "LD_LIBRARY_PATH"]).output == "x\n"
    assert "LD_LIBRARY_PATH=x" not in seen.read_text().splitlines()


def test_the_fingerprint_follows_the_variables(tmp_path, monkeypatch):
    def fingerprint(passed, **env):
        monkeypatch.setenv("PASSED", passed)
        return Executor(Layout(tmp_path), Settings(env=env, pass_env=("PASSED",))).fingerprint

    assert fingerprint("1") == fingerprint("1")
    assert len({fingerprint("1"), fingerprint("2"), fingerprint("1", A="a")}) == 3


def test_a_formatter_cannot_write_a_passed_value_into_the_draft(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSED", SECRET)
    settings = Settings(pass_env=("PASSED",), format='echo "# $PASSED" | tee -a')
    with Executor(Layout(tmp_path), settings) as executor, pytest.raises(Refused) as raised:
        formatted(executor, settings, tree_of({}), tree_of({"a.py": "x = 1\n"}))
    assert "value of PASSED into a.py" in str(raised.value)
    assert SECRET not in str(raised.value)
