import socket
import subprocess

import pytest

from stuart.doctor import examine
from stuart.execution.sandbox import bubblewrap
from stuart.layout import Layout
from stuart.store.store import Store
from tests.support.environments import install_copy, make_venv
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
        ({"rendered/requirements.txt": "absent"}, "dependencies", "stuart install"),
        ({".git/config": "[user]\nname =\n"}, "git", "user.name"),
    ],
)
def test_each_fault_is_named_with_its_remedy(layout, monkeypatch, files, topic, remedy):
    monkeypatch.delenv("GIT_COMMITTER_NAME", raising=False)
    write_files(layout.root, files)
    found = problems(layout)
    assert set(found) == {topic, "model"} and remedy in found[topic].remedy


@pytest.mark.parametrize(("text", "remedy"), [("1 / 0", "install"), ("__version__ = '6.2'", "7")])
def test_a_broken_or_old_pytest_is_named(layout, text, remedy):
    next(layout.root.glob(".venv/lib/*/site-packages/pytest.py")).write_text(text)
    assert remedy in problems(layout)["pytest"].remedy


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
