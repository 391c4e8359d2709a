import logging
import re
import subprocess

import pytest

from stuart.events import ignore
from stuart.execution.environment.environments import Environments
from stuart.execution.executor import Executor
from stuart.execution.processes import run_unsandboxed
from stuart.execution.sandbox import bubblewrap
from stuart.layout import Layout
from stuart.records.tree import Tree
from stuart.settings import Settings
from tests.support.environments import (
    MODES,
    debug_lines,
    make_wheel,
    needs_bubblewrap,
    use_only_wheels_in,
)
from tests.support.trees import tree_of


@pytest.fixture(autouse=True)
def debug_log(caplog):
    caplog.set_level(logging.DEBUG, "stuart.execution")


@pytest.mark.parametrize("mode", MODES)
def test_a_command_is_logged_once_without_its_wrapper_or_variables(tmp_path, caplog, mode):
    with Executor(Layout(tmp_path), Settings(sandbox=mode)) as executor:
        executor.run(Tree.of(), ["sh", "-c", "sleep 0.1; exit 3"], variables={"WORD": "hidden"})
    assert debug_lines(caplog) == ["exit code 3: sh -c 'sleep 0.1; exit 3'"]
    assert float(re.search(r"\((\S+) s\)", caplog.text)[1]) >= 0.1


def test_a_command_that_runs_too_long_is_logged_too(tmp_path, caplog):
    with Executor(Layout(tmp_path), Settings()) as executor:
        executor.run(Tree.of(), ["sleep", "60"], timeout=0.1)
    with pytest.raises(subprocess.TimeoutExpired):
        run_unsandboxed(["sleep", "61"], timeout=0.1)
    assert debug_lines(caplog) == ["signal 9: sleep 60", "did not finish: sleep 61"]


def test_a_key_in_a_command_is_masked(tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("STUART_API_KEY", "dummy-key-in-a-command")
    with Executor(Layout(tmp_path), Settings()) as executor:
        executor.run(Tree.of(), ["echo", "dummy-key-in-a-command"])
    assert debug_lines(caplog) == ["exit code 0: echo '[key]'"]


@needs_bubblewrap
def test_the_bubblewrap_probe_is_logged(caplog):
    bubblewrap._probe.cache_clear()
    assert bubblewrap.problem() is None
    [line] = debug_lines(caplog)
    assert re.match(r"exit code 0: \S*bwrap ", line)


def test_the_installer_is_logged_without_the_users_index_settings(tmp_path, caplog, monkeypatch):
    wheels = use_only_wheels_in(tmp_path / "wheels", monkeypatch)
    make_wheel(wheels, "alpha")
    tree = tree_of({"requirements.txt": "alpha"})
    Environments(Layout(tmp_path), Settings(), ignore).install(tree, tree)
    assert re.fullmatch(r"exit code 0: \S*uv pip install .*", debug_lines(caplog)[-1])
    assert str(wheels) not in caplog.text
