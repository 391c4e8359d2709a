import os
import shutil
import tarfile

import pytest
from stuart.execution.environment.install import install_declared

from stuart.errors import StuartError
from stuart.events import Notice, ignore
from stuart.execution.executor import Executor
from stuart.layout import Layout
from stuart.settings import Settings
from tests.support.environments import (
    install_copy,
    make_venv,
    make_wheel,
    printed_by,
    use_only_wheels_in,
)
from tests.support.trees import tree_of, write_files


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    return use_only_wheels_in(tmp_path / "wheels", monkeypatch)


@pytest.fixture
def layout(tmp_path):
    (tmp_path / "project").mkdir()
    return Layout(tmp_path / "project")


def test_a_live_executor_gets_the_declared_packages_and_their_commands(layout, wheels):
    make_wheel(wheels, "alpha", requires=["beta"], scripts="alpha = alpha:main")
    make_wheel(wheels, "beta", "2.0")
    tree = tree_of(
        {
            "pyproject.toml": '[project]\nname = "shop"\nversion = "4"\n'
            'dependencies = ["alpha", "absent; python_version < \'3\'"]\n'
            '[dependency-groups]\ndev = ["unobtainable"]\n',
            "requirements.txt": "--index-url http://user:dummy@localhost:1/\n",
        }
    )
    events = []
    with Executor(layout, Settings()) as executor:
        before = executor.fingerprint
        installed = install_declared(layout, tree, events.append)
        assert installed == ["alpha==1.0", "beta==2.0", "pytest==8.0"]
        assert executor.fingerprint != before
        code = "import beta, importlib.metadata as m; print(beta.VERSION, m.version('shop'))"
        assert printed_by(executor, tree, code) == "2.0 4"
        assert executor.run(tree, ["alpha"]).output == "1.0\n"
    notices = " ".join(event.text for event in events if isinstance(event, Notice))
    assert "unobtainable" in notices and "--index-url" in notices and "dummy" not in notices


def test_nothing_that_a_project_names_runs_outside_the_sandbox(
    layout, wheels, tmp_path, monkeypatch
):
    mark = f"import os; os.mkdir({str(tmp_path / 'ran')!r})\n"
    make_wheel(wheels, "hooked", files={"hooked.pth": mark})
    source = write_files(tmp_path / "built-1.0", {"setup.py": mark})
    with tarfile.open(wheels / "built-1.0.tar.gz", "w:gz") as archive:
        archive.add(source, source.name)
    monkeypatch.chdir(write_files(layout.root, {"pip.py": mark, "sitecustomize.py": mark}))
    install_declared(layout, tree_of({"requirements.txt": "hooked"}), ignore)
    with pytest.raises(StuartError, match="built"):
        install_declared(layout, tree_of({"requirements.txt": "hooked\nbuilt"}), ignore)
    assert not (tmp_path / "ran").exists()
    assert Executor(layout, Settings()).interpreter.has_package("hooked")


def test_a_projects_own_environment_is_added_to_and_never_changed(layout, wheels):
    site = make_venv(layout.root / ".venv")
    install_copy(site, "beta", {"beta.py": "VERSION = 'theirs'\n"})
    before = sorted(os.listdir(site))
    make_wheel(wheels, "alpha")
    tree = tree_of({"requirements.txt": "alpha\nbeta\n"})
    assert install_declared(layout, tree, ignore) == ["alpha==1.0", "pytest==8.0"]
    with Executor(layout, Settings()) as executor:
        code = "import alpha, beta; print(alpha.VERSION, beta.VERSION)"
        assert printed_by(
            executor, tree, code
        ) == "1.0 theirs" and executor.interpreter.has_package("pytest")
    assert sorted(os.listdir(site)) == before


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed")
def test_uv_is_used_where_the_users_settings_are_its(layout, wheels, tmp_path, monkeypatch):
    make_wheel(wheels, "alpha")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "nothing"))
    config = f'no-index = true\noffline = true\nfind-links = ["{wheels}"]\n'
    monkeypatch.setenv("XDG_CONFIG_HOME", str(write_files(tmp_path / "c", {"uv/uv.toml": config})))
    monkeypatch.chdir(write_files(layout.root, {"uv.toml": "not valid"}))
    tree = tree_of({"requirements.txt": "alpha"})
    assert install_declared(layout, tree, ignore) == ["alpha==1.0", "pytest==8.0"]
