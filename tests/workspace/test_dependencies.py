import tomllib

import pytest

from stuart.errors import Refused
from stuart.events import ignore
from stuart.execution.environment.interpreter import choose, managed_folder
from stuart.layout import Layout
from stuart.settings import Settings
from stuart.workspace.dependencies import add_dependency
from tests.support.environments import install_copy, make_venv, make_wheel, use_only_wheels_in
from tests.support.trees import edited, tree_of

HEAD = '[project]\nname = "shop"  # ours\n'


@pytest.fixture(autouse=True)
def wheels(tmp_path, monkeypatch):
    return use_only_wheels_in(tmp_path / "wheels", monkeypatch)


@pytest.fixture
def layout(tmp_path):
    (tmp_path / "My Shop").mkdir()
    return Layout(tmp_path / "My Shop")


def add(layout, tree, requirement, allowed=lambda requirement: True):
    return add_dependency(layout, Settings(), tree, requirement, allowed=allowed, emit=ignore)


def test_a_package_is_installed_and_recorded_and_the_others_keep_their_versions(layout, wheels):
    make_wheel(wheels, "alpha")
    tree = tree_of({}).changed(add(layout, tree_of({}), "alpha>=1").changes)
    project = tomllib.loads(tree.get("pyproject.toml").text)["project"]
    assert (project["name"], project["dependencies"]) == ("my-shop", ["alpha>=1"])
    for name in ("alpha", "beta", "smuggled"):
        make_wheel(wheels, name, "2.0")
    tree = edited(tree, {"requirements.txt": "smuggled"})
    add(layout, tree, "beta", allowed=lambda requirement: requirement == "beta")
    assert choose(layout, None).versions() == {"alpha": "1.0", "beta": "2.0", "pytest": "8.0"}


def test_without_consent_nothing_is_installed(layout, wheels):
    make_wheel(wheels, "alpha")
    with pytest.raises(Refused, match="--allow-install"):
        add(layout, tree_of({}), "alpha", allowed=lambda requirement: False)
    assert not managed_folder(layout).exists()


def test_nobody_is_asked_about_a_made_up_package(layout):
    with pytest.raises(Refused, match="no wheel for made-up"):
        add(layout, tree_of({}), "made-up", allowed=pytest.fail)


def test_a_failed_install_is_refused_with_its_cause(layout, wheels):
    make_wheel(wheels, "alpha", requires=["absent"])
    with pytest.raises(Refused, match="could not be installed.*absent"):
        add(layout, tree_of({}), "alpha")
    assert not managed_folder(layout).exists()


@pytest.mark.parametrize(
    ("requirement", "cause"),
    [
        ("json", "standard library"),
        ("os.path", "standard library"),
        ("SQLite3>=3", "standard library"),
        ("shop", "part of this project"),
        ("helpers", "part of this project"),
        *[(text, "no URL") for text in ("", "-e .", "../x", "a @ file:///a", "a b", "a" * 9999)],
    ],
    ids=lambda text: text[:20],
)
def test_what_is_not_a_package_is_refused(layout, requirement, cause):
    tree = tree_of({"pyproject.toml": HEAD, "helpers.py": ""})
    with pytest.raises(Refused, match=cause):
        add(layout, tree, requirement, allowed=pytest.fail)


@pytest.mark.parametrize(
    "text", ["[project", "project = 1\n", HEAD + 'dependencies = "a"\n', b"\xff"]
)
def test_a_broken_pyproject_is_refused_before_any_install(layout, text):
    with pytest.raises(Refused, match="pyproject.toml"):
        add(layout, tree_of({"pyproject.toml": text}), "alpha", allowed=pytest.fail)


@pytest.fixture
def recorded(layout):
    install_copy(make_venv(layout.root / ".venv"), "alpha", {"alpha.py": ""}, "2.0")
    return lambda files, requirement: add(layout, tree_of(files), requirement)


@pytest.mark.parametrize("style", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("before", "requirement", "after"),
    [
        ('[\n  "b",  # why\n]', "alpha", '[\n  "b",  # why\n  "alpha",\n]'),
        ("['b']", "alpha", "['b', \"alpha\"]"),
        ('["Alpha>=1", "b"]', "alpha>=2", '["alpha>=2", "b"]'),
        ('["Alpha >= 1"]', "alpha", '["Alpha >= 1"]'),
    ],
)
def test_only_the_list_changes(recorded, style, before, requirement, after):
    old, new = (
        style(f"{HEAD}dependencies = {value}\n\n[tool.x]\na=1\n") for value in (before, after)
    )
    assert recorded({"pyproject.toml": old}, requirement).changes["pyproject.toml"].text == new


@pytest.mark.parametrize(
    "files", [{"setup.py": "setup()\n"}, {"pyproject.toml": HEAD + 'dynamic = ["dependencies"]\n'}]
)
def test_dependencies_that_are_declared_elsewhere_are_not_overridden(recorded, files):
    edit = recorded(files, "alpha")
    document = tomllib.loads(edit.changes["pyproject.toml"].text)
    assert document["dependency-groups"] == {"dev": ["alpha"]}
    assert "dependencies" not in document.get("project", {}) and edit.warnings
