import ast
import dataclasses
import inspect
import json
import os
import pickle
import re
import subprocess
import sys
import typing
from importlib.resources import files
from pathlib import Path

import pytest
import typer

import stuart
from stuart import Call, Person, Project, Refused, Reply, StuartError
from stuart.cli.run import app
from stuart.events import SuiteRan
from tests.support.projects import git, make_project, stuart as command_line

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


def test_an_ask_with_the_callers_model_commits_silently_and_reports_its_events(shop, capfd):
    events = []
    with Project.open(shop, on_event=events.append) as project:
        result = project.ask("Add double", model=OwnModel())
        transcript = Path(result.transcript).read_text()
        project.call("patch", name="shop.cart:total", old="sum(", new="max(")
        assert project.test().ran
    assert capfd.readouterr() == ("", "")
    assert result.status == "committed", result.text
    assert result.usage["requests"] == 4
    assert SuiteRan("whole", 4, 0) in events
    assert "def double" in git(shop, "show", "HEAD:rendered/shop/cart.py")
    # The transcript has the gate's events, and none from after the ask.
    assert "Tests (whole): 4 passed" in transcript
    assert Path(result.transcript).read_text() == transcript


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
    assert len(examples) == 3
    assert "def subtotal" in (tmp_path / "rendered/shop/cart.py").read_text()


def test_type_checkers_are_shown_the_same_public_names():
    tree = ast.parse((files("stuart") / "__init__.py").read_text())
    shown = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias)}
    assert shown - {None} == set(stuart.__all__)


@pytest.mark.parametrize(
    "command", typer.main.get_command(app).commands.values(), ids=lambda command: command.name
)
def test_every_command_is_a_typed_method_with_its_options_as_parameters(command):
    method = getattr(Project, "import_" if command.name == "import" else command.name)
    parameters = set(inspect.signature(method).parameters)
    renamed = {"no_commit": "commit", "whole": "all", "words": "command", "commit_id": "id"}
    options = {renamed.get(option.name, option.name) for option in command.params}
    options -= {"as_json", "at", "verbose", "draft_name"}
    if command.name in ("call", "mcp", "chat", "acp"):
        options -= set(inspect.signature(Project.open).parameters)
    assert options <= parameters
    returned = typing.get_type_hints(method)["return"]
    assert command.name in ("init", "mcp", "acp", "dump") or returned.__name__ in stuart.__all__


def read_by_attribute(value, printed):
    """The part of a result that has the shape of some JSON, read without subscripts."""
    if isinstance(printed, list):
        return [read_by_attribute(*pair) for pair in zip(value, printed, strict=True)]
    if not isinstance(printed, dict):
        return value
    read = dict.get if type(value) is dict else getattr
    return {key: read_by_attribute(read(value, key), item) for key, item in printed.items()}


def test_each_json_field_is_an_attribute_of_the_result(shop):
    with Project.open(shop) as project:
        assert project.ask("Add double", model=OwnModel()).usage.roles["coder"].requests == 1
        project.call("patch", name="shop.cart:total", old="sum(", new="max(")
        for name, *arguments in (
            *(["tree"], ["show", "total"], ["search", "prices"], ["refs", "total"], ["status"]),
            *(["diff"], ["test"], ["tools"], ["check"], ["log"], ["review"], ["stats"]),
            *(["config"], ["render"], ["doctor"]),
        ):
            printed = command_line(shop, name, *arguments, "--json").json
            result = getattr(project, name)(*arguments)
            assert read_by_attribute(result, printed) == printed, name
            assert result.ok == ("error" not in printed), name
        assert project.log().commits[-1].tests is None


def test_an_asks_usage_and_plan_are_still_plain_json(shop):
    with Project.open(shop) as project:
        result = project.ask("Add double", model=OwnModel(), plan_only=True)
    assert result.plan == [TASK]
    assert json.loads(json.dumps(dataclasses.asdict(result)))["usage"] == result.usage
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_request_that_cannot_be_carried_out_is_refused(shop):
    with Project.open(shop) as project:
        with pytest.raises(Refused, match="nothing to commit"):
            project.commit("Nothing")
        with pytest.raises(Refused, match="Nothing is named"):
            project.show("nonesuch")


def test_a_person_is_asked_about_changes_to_tests_and_a_tool_never_asks(shop):
    asked = []
    person = Person(approve_tests=lambda names, diff: asked.append(names) or len(asked) > 1)
    with Project.open(shop, person=person) as project:
        project.call("patch", name="test_total", old="[1, 2]", new="[2, 1]")
        assert project.call("commit", message="Swap").data["needs_approval"]
        assert asked == []
        assert project.commit("Swap").needs_approval
        assert project.commit("Swap").ok


def test_the_flags_of_one_ask_do_not_outlast_it(shop):
    with Project.open(shop) as project:
        assert "--max-tokens" in project.ask("Add double", model=OwnModel(), max_tokens=1).text
        assert project.ask(resume=True, model=OwnModel()).status == "committed"


def test_a_callback_may_read_the_project_during_an_ask_with_flags(shop):
    diffs = []
    project = Project(shop, on_event=lambda event: diffs.append(project.diff().diff))
    with project:
        assert project.ask("Add double", model=OwnModel(), max_tokens=10**6).status == "committed"
    assert any("+def double" in diff for diff in diffs)


def test_a_relative_path_means_the_working_folder_of_the_moment_it_was_given(tmp_path, monkeypatch):
    first, second = (make_project(tmp_path / name, in_git=False) for name in ("first", "second"))
    monkeypatch.chdir(first)
    project = Project(".")
    monkeypatch.chdir(second)
    assert project.root == first


@pytest.mark.parametrize(
    ("method", "arguments", "advice"),
    [
        ("config", {"key": "git", "value": False}, "as text"),
        ("config", {"value": "3"}, "Give a key"),
        ("log", {"limit": 0}, "1 or more"),
        ("run", {"command": ["true"], "output_limit": -1}, "0 or more"),
        ("eval", {"baseline": "other"}, "whole-files"),
        ("evolve", {"selection": "other"}, "score_prop"),
    ],
)
def test_what_the_command_line_would_not_parse_is_an_error(tmp_path, method, arguments, advice):
    with pytest.raises(StuartError, match=advice):
        getattr(Project(tmp_path), method)(**arguments)
