import inspect
import os
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

import stuart
from stuart import Call, Project, Reply, StuartError
from stuart.events import SuiteRan
from tests.support.projects import git, make_project

TASK = {"title": "Add double", "detail": "shop.cart.double(n) is 2 * n.", "kind": "feature"}
TEST = "from shop.cart import double\n\ndef test_double():\n    assert double(2) == 4\n"
DONE = Call("done", {"summary": "Written."})
REPLIES = {
    "planner": [Call("submit_plan", {"tasks": [TASK]})],
    "architect": [Call("select", {"names": ["shop.cart"], "interface": "def double(n): ..."})],
    "tester": [Call("put", {"target": "tests.test_cart", "source": TEST}), DONE],
    "coder": [Call("put", {"target": "shop.cart", "source": "def double(n): return 2 * n"}), DONE],
}


class OwnModel:
    def complete(self, request):
        return Reply(REPLIES[request.role])


def test_importing_stuart_imports_almost_nothing():
    code = "import sys; old = set(sys.modules); import stuart; print(*set(sys.modules) - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name for name in loaded if not name.startswith(("importlib", "warnings"))} == {
        "stuart",
        "stuart.errors",
    }


def test_the_public_names_exist_and_are_typed():
    assert (files("stuart") / "py.typed").is_file()
    assert all(inspect.isclass(getattr(stuart, name)) for name in stuart.__all__)
    for name, method in inspect.getmembers(Project, inspect.isroutine):
        if not name.startswith("_"):
            expected = {*inspect.signature(method).parameters, "return"} - {"self"}
            assert set(method.__annotations__) == expected


def test_an_ask_with_the_callers_model_commits_silently_and_reports_by_callback(tmp_path, capfd):
    events = []
    with Project.open(make_project(tmp_path), on_event=events.append) as project:
        result = project.ask("Add double", model=OwnModel())
    assert capfd.readouterr() == ("", "")
    assert result.status == "committed", result.text
    assert result.usage["requests"] == 4
    assert SuiteRan("whole", 4, 0) in events
    assert "def double" in git(tmp_path, "show", "HEAD:rendered/shop/cart.py")


def test_a_refusal_is_a_result_and_a_broken_set_up_is_an_error(tmp_path):
    with pytest.raises(StuartError, match="stuart init"):
        Project.open(tmp_path)
    with Project.init(tmp_path) as project:
        assert not project.call("show", name="nothing:here").ok
        assert not project.call("no_such_tool").ok
        with pytest.raises(StuartError, match="list of words"):
            project.run("python app.py")


def test_an_open_project_follows_its_settings(tmp_path):
    with Project.open(make_project(tmp_path, in_git=False)) as project:
        assert project.call("test", all=True).data["ran"] == 3
        (tmp_path / "stuart.toml").write_text('pytest_args = "-k test_total"\n')
        assert project.call("test", all=True).data["ran"] == 1
        (tmp_path / "stuart.toml").write_text("pytest_args = [")
        with pytest.raises(StuartError, match="stuart.toml"):
            project.call("test")


def test_the_examples_for_other_agents_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "agents.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.S)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STUART_MYPY", "false")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for example in examples:
        exec(example, {})
    assert len(examples) == 4
    assert "def subtotal" in (tmp_path / "rendered/shop/cart.py").read_text()
