import pytest

from stuart.execution.executor import Executor
from stuart.gate.checks.running import run_shell
from stuart.layout import Layout
from stuart.settings import Settings
from tests.support.environments import install_copy, make_venv
from tests.support.trees import tree_of, write_files


@pytest.mark.parametrize("command", ["tidy-up .", "true && LEVEL=1 tidy-up", "(tidy-up)"])
def test_a_check_finds_a_pipx_tool_and_nothing_beside_it(isolation, tmp_path, monkeypatch, command):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    programs, venv = tmp_path / "home/.local/bin", tmp_path / "home/.local/pipx/tidy-up"
    install_copy(make_venv(venv), "tidy_up", {"tidy_up.py": "print('tidy')"})
    write_files(venv, {"bin/tidy-up": f"#!{venv}/bin/python\nimport tidy_up"})
    write_files(programs, {"deploy": "dummy-token"})
    (venv / "bin/tidy-up").chmod(0o755)
    (programs / "tidy-up").symlink_to(venv / "bin/tidy-up")
    with Executor(Layout(write_files(tmp_path / "shop", {"a": ""})), Settings()) as executor:
        output = run_shell(executor, Settings(), tree_of({}), f"{command}; cat {programs}/*").output
    assert output.startswith("tidy\n")
    assert "dummy-token" not in output
