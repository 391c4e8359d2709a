import sys

import pytest

from stuart.errors import StuartError
from stuart.execution.environment.interpreter import InterpreterKind, choose, managed_folder
from stuart.layout import Layout
from tests.support.environments import make_venv
from tests.support.trees import write_files


def test_the_setting_wins_then_the_venv_then_the_managed_one_then_stuarts(tmp_path):
    layout = Layout(tmp_path)
    assert choose(layout, None).kind is InterpreterKind.OWN
    make_venv(managed_folder(layout))
    assert choose(layout, None).kind is InterpreterKind.MANAGED
    make_venv(tmp_path / ".venv")
    assert choose(layout, None).python == tmp_path / ".venv/bin/python"
    make_venv(tmp_path / "env")
    for setting in ("./env", "env/bin/python", str(tmp_path / "env")):
        assert choose(layout, setting).python == tmp_path / "env/bin/python"
    assert choose(layout, "./env").version == sys.version_info[:2]


@pytest.mark.parametrize("setting", ["/no/python", "no-such-python", "a\0b", "x" * 5000, "./"])
def test_a_missing_interpreter_names_the_setting(tmp_path, setting):
    with pytest.raises(StuartError, match="python setting"):
        choose(Layout(tmp_path), setting)


def test_a_script_that_poses_as_python_is_refused_unrun(tmp_path):
    write_files(tmp_path, {"bin/python": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    (tmp_path / "bin/python").chmod(0o755)
    with pytest.raises(StuartError, match="not part of a Python installation"):
        choose(Layout(tmp_path), "bin/python").fingerprint()
    assert not (tmp_path / "ran").exists()


def test_an_old_interpreter_is_refused(tmp_path):
    write_files(tmp_path, {"bin/python3.8": "", "lib/python3.8/os.py": ""})
    with pytest.raises(StuartError, match="older than Python 3.9"):
        choose(Layout(tmp_path), "bin/python3.8").fingerprint()
