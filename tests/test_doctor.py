import socket
import subprocess
from pathlib import Path

import pluggy
import pytest

from stuart.doctor import examine
from stuart.execution.sandbox import bubblewrap
from stuart.layout import Layout
from stuart.store.store import Store
from tests.support.environments import forbid_bubblewrap, install_copy, make_venv, needs_landlock
from tests.support.projects import git, make_project
from tests.support.trees import write_files


@pytest.fixture
def layout(tmp_path):
    layout = Layout(tmp_path)
    Store.create(layout.database, layout.scratch("new.db"))
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    install_copy(make_venv(tmp_path / ".venv"), "pytest", {"pytest.py": "__version__ = '8.1'\n"})
    return layout


def problems(layout):
    found = {diagnosis.topic: diagnosis for diagnosis in examine(layout) if not diagnosis.ok}
    assert all(diagnosis.remedy for diagnosis in found.values())
    assert (found.pop("sandbox", None) is None) == (bubblewrap.problem() is None)
    return found


def test_a_sound_set_up_passes_without_contacting_the_model_or_showing_its_key(layout, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("STUART_BASE_URL", f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
        monkeypatch.setenv("STUART_API_KEY", "dummy-key")
        assert problems(layout) == {}
        assert "dummy-key" not in repr(examine(layout))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_outside_a_project_only_the_model_is_missing():
    found = problems(None)
    assert list(found) == ["model"] and "OPENAI_API_KEY" in found["model"].remedy


@pytest.mark.parametrize(
    ("files", "topic", "remedy"),
    [
        ({"stuart.db": ""}, "database", "stuart"),
        ({"stuart.toml": "[broken"}, "settings", "Correct"),
        ({"stuart.toml": 'sandbox = "off"'}, "settings", "Remove it"),
        ({"stuart.toml": 'python = "./missing"'}, "interpreter", "python setting"),
        ({".git/config": "[user]\nname =\n"}, "git", "user.name"),
    ],
)
def test_each_fault_is_named_with_its_remedy(layout, monkeypatch, files, topic, remedy):
    monkeypatch.delenv("GIT_COMMITTER_NAME", raising=False)
    write_files(layout.root, files)
    found = problems(layout)
    assert set(found) == {topic, "model"} and remedy in found[topic].remedy


@pytest.mark.parametrize(("text", "cause"), [("1 / 0", "Zero"), ("__version__ = '6.2'", "too old")])
def test_a_broken_or_old_pytest_is_named(layout, text, cause):
    next(layout.root.glob(".venv/lib/*/site-packages/pytest.py")).write_text(text)
    found = problems(layout)["pytest"]
    assert cause in found.detail
    assert found.remedy == "Run `stuart install`."


@pytest.mark.parametrize(
    ("files", "topic", "detail"),
    [
        ({"requirements.txt": "absent\n".encode("utf-16")}, "dependencies", "missing: absent"),
        ({"setup.py": "", "requirements-dev.txt": "absent"}, "dependencies", "missing: absent"),
        ({"pyproject.toml": "[project"}, "interpreter", "pyproject.toml is not valid TOML"),
        ({"pyproject.toml": '[project]\nrequires-python = ">=3.99"'}, "interpreter", ">=3.99"),
        ({".python-version": "3.99\n"}, "interpreter", "needs Python 3.99"),
    ],
)
def test_what_the_project_needs_and_lacks_is_named(tmp_path, files, topic, detail):
    assert detail in problems(Layout(make_project(tmp_path, files)))[topic].detail


def test_a_project_that_pytest_imports_raises_no_alarm(tmp_path):
    source = Path(pluggy.__file__).parent
    files = {f"src/pluggy/{path.name}": path.read_bytes() for path in source.glob("*.py")}
    assert list(problems(Layout(make_project(tmp_path, files)))) == ["model"]


@needs_landlock
def test_under_apparmor_it_names_landlock_and_the_profile(tmp_path, monkeypatch):
    forbid_bubblewrap(tmp_path / "bin", monkeypatch)
    write_files(tmp_path, {"switch": "1\n"})
    monkeypatch.setattr(bubblewrap, "_APPARMOR_SWITCH", tmp_path / "switch")
    monkeypatch.setattr(bubblewrap, "_APPARMOR_PROFILES", tmp_path)
    (sandbox,) = (found for found in examine(None) if found.topic == "sandbox")
    assert "Landlock" in sandbox.detail
    assert "systemctl reload apparmor" in sandbox.remedy


def test_missing_programs_are_named(layout, monkeypatch):
    monkeypatch.setenv("PATH", str(layout.root))
    assert {diagnosis.topic for diagnosis in examine(layout) if not diagnosis.ok} == {
        "sandbox",
        "git",
        "model",
    }


def test_a_full_stop_in_a_path_does_not_end_the_problem(layout):
    layout.settings.write_text('python = "./v1. old/python"')
    found = problems(layout)["interpreter"]
    assert found.detail == "There is no interpreter ./v1. old/python"
    assert found.remedy == "Correct the python setting."


def test_a_repository_with_no_project_is_seen(tmp_path):
    git(tmp_path, "init", "--quiet")
    (found,) = (check for check in examine(None, folder=tmp_path) if check.topic == "git")
    assert found.detail.startswith("a repository")
