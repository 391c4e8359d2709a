import base64
import hashlib
import sys

import platformdirs
import pytest

from stuart.errors import StuartError
from stuart.execution.environment.choice import without_a_build as choose
from stuart.execution.environment.interpreter import InterpreterKind
from stuart.execution.environment.pythons import PythonRequest, find_python
from stuart.layout import Layout
from stuart.records.model import digest_of
from tests.support.environments import make_venv
from tests.support.trees import tree_of, write_files


def test_the_setting_wins_then_the_projects_then_an_active_one_then_stuarts(tmp_path, monkeypatch):
    layout = Layout(tmp_path)
    assert choose(layout, None).kind is InterpreterKind.OWN
    make_venv(tmp_path / "active")
    for variable in ("CONDA_PREFIX", "VIRTUAL_ENV"):
        with monkeypatch.context() as shell:
            shell.setenv(variable, str(tmp_path / "active"))
            assert choose(layout, None).python == tmp_path / "active/bin/python"
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
    for name in ("venv", ".venv"):
        make_venv(tmp_path / name)
        assert choose(layout, None).python == tmp_path / name / "bin/python"
    make_venv(tmp_path / "env")
    for setting in ("./env", "env/bin/python", str(tmp_path / "env")):
        assert choose(layout, setting).python == tmp_path / "env/bin/python"
    assert choose(layout, "./env").version == sys.version_info[:2]


def test_poetrys_environment_is_found_by_the_projects_path(tmp_path, monkeypatch):
    key = base64.urlsafe_b64encode(hashlib.sha256(bytes(tmp_path)).digest()).decode()[:8]
    monkeypatch.setenv("POETRY_VIRTUALENVS_PATH", str(tmp_path / "poetry"))
    make_venv(tmp_path / "poetry/other-AAAAAAAA-py3.11")
    assert choose(Layout(tmp_path), None).kind is InterpreterKind.OWN
    make_venv(tmp_path / f"poetry/shop-{key}-py3.11")
    assert choose(Layout(tmp_path), None).kind is InterpreterKind.POETRY


def test_the_packages_that_the_first_release_installed_are_still_used(tmp_path):
    key = digest_of(bytes(tmp_path))[:16]
    make_venv(platformdirs.user_cache_path("stuart") / "environments" / key)
    assert choose(Layout(tmp_path), None).kind is InterpreterKind.MANAGED


def test_the_python_that_a_project_asks_for_is_found_or_named(tmp_path, monkeypatch):
    names = [
        f"3.{minor}/{path}"
        for minor in (97, 98)
        for path in ("bin/python3.X", "lib/python3.X/os.py")
    ]
    write_files(tmp_path, {name.replace("X", name[2:4]): "" for name in names})
    monkeypatch.setenv("PATH", f"{tmp_path}/3.98/bin:{tmp_path}/3.97/bin")

    def found(files):
        return find_python(PythonRequest.of(tree_of(files))).version

    assert found({}) == sys.version_info[:2]
    assert found({"pyproject.toml": '[project]\nrequires-python = ">=3.90"'}) == (3, 97)
    assert found({".python-version": "3.98.1\r\n"}) == (3, 98)
    with pytest.raises(StuartError, match="needs Python 3.99.*uv python install 3.99"):
        found({".python-version": "3.99"})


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
