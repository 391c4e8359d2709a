import tomllib

import pytest

from stuart.errors import Refused
from stuart.execution.environment.builds import Builds
from stuart.sync.setup import init
from stuart.workspace.dependencies.changing import add_dependency, remove_dependency
from stuart.workspace.workspace import Workspace
from tests.support.environments import (
    install_copy,
    make_venv,
    make_wheel,
    printed_by,
    use_only_wheels_in,
    uv,
)
from tests.support.projects import on_disk
from tests.support.trees import edited, tree_of, write_files

HEAD = '[project]\nname = "shop"  # ours\n'
VERSIONS = "import alpha, beta; print(alpha.VERSION, beta.VERSION)"


@pytest.fixture(autouse=True)
def wheels(tmp_path, monkeypatch):
    return use_only_wheels_in(tmp_path / "wheels", monkeypatch)


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(init(tmp_path / "My Shop"))
    yield workspace
    workspace.close()


def add(workspace, tree, requirement, allowed=lambda requirement: True):
    return add_dependency(workspace, tree, requirement, allowed)


def test_a_package_is_installed_and_recorded_and_the_others_keep_their_versions(workspace, wheels):
    make_wheel(wheels, "alpha")
    tree = tree_of({}).changed(add(workspace, tree_of({}), "alpha>=1").changes)
    project = tomllib.loads(tree.get("pyproject.toml").text)["project"]
    assert (project["name"], project["dependencies"]) == ("my-shop", ["alpha>=1"])
    for name in ("alpha", "beta"):
        make_wheel(wheels, name, "2.0")
    with pytest.raises(Refused, match="other changes to .*requirements.txt"):
        add(workspace, edited(tree, {"requirements.txt": "smuggled"}), "beta", "beta".__eq__)
    tree = tree.changed(add(workspace, tree, "beta", "beta".__eq__).changes)
    assert printed_by(workspace.executor, tree, VERSIONS) == "1.0 2.0"


def test_a_requirements_file_that_was_compiled_from_pyproject_is_a_lock(workspace, wheels):
    for name in ("alpha", "beta"):
        make_wheel(wheels, name)
    project = HEAD + 'version = "1"\noptional-dependencies = {dev = ["beta"]}\n'
    header = "#    pip-compile --extra=dev pyproject.toml\n"
    base = tree_of({"pyproject.toml": project, "requirements-dev.txt": f"{header}beta==1.0\n"})
    compiled = add(workspace, base, "alpha").changes["requirements-dev.txt"].text
    assert "alpha==1.0" in compiled and "beta==1.0" in compiled


@pytest.mark.parametrize("lock", ["uv.lock", "requirements.txt"])
def test_the_lock_keeps_in_step_with_an_upgrade_and_a_removal(workspace, wheels, tmp_path, lock):
    for name in ("alpha", "beta"):
        make_wheel(wheels, name)
    project = HEAD + 'version = "1"\nrequires-python = ">=3.11"\ndependencies = ["alpha", "beta"]\n'
    files = {"pyproject.toml": project} if lock == "uv.lock" else {"requirements.in": "alpha\nbeta"}
    folder = write_files(tmp_path / "locking", files)
    uv(folder, *["lock"] if lock == "uv.lock" else ["pip", "compile", *files, "-o", lock])
    base = tree_of(files | {lock: (folder / lock).read_text()})
    workspace.executor.staging.environments.install(base, base, bytecode=False)
    for name in ("alpha", "beta"):
        make_wheel(wheels, name, "2.0")
    tree = base.changed(add(workspace, base, "alpha>=2").changes)
    assert "2.0" in tree.get(lock).text
    assert printed_by(workspace.executor, tree, VERSIONS) == "2.0 1.0"
    assert printed_by(workspace.executor, base, VERSIONS) == "1.0 1.0"
    with pytest.raises(Refused, match="still imported by user.py"):
        remove_dependency(workspace, edited(tree, {"user.py": "import beta"}), "beta", pytest.fail)
    tree = tree.changed(remove_dependency(workspace, tree, "Beta", pytest.fail).changes)
    assert not any("beta" in file.text for file in tree.files(tree.stamps))
    assert "No module named 'beta'" in printed_by(workspace.executor, tree, VERSIONS)


def test_an_upgrade_of_what_a_venv_has_is_tested_and_the_person_told(workspace, wheels):
    venv = workspace.layout.root / ".venv"
    install_copy(make_venv(venv), "alpha", {"alpha.py": "VERSION = '1.0'"})
    make_wheel(wheels, "alpha", "2.0")
    before, tree = on_disk(venv), tree_of({"requirements.txt": "alpha==1.0\n"})
    edit = add(workspace, tree, "alpha==2.0")
    code = "import alpha; print(alpha.VERSION)"
    assert printed_by(workspace.executor, tree.changed(edit.changes), code) == "2.0"
    assert 'pip install "alpha==2.0"' in edit.warnings[0]
    assert on_disk(venv) == before


def test_without_consent_nothing_is_installed(workspace, wheels):
    make_wheel(wheels, "alpha")
    with pytest.raises(Refused, match="--allow-install"):
        add(workspace, tree_of({}), "alpha", allowed=lambda requirement: False)
    assert Builds(workspace.layout).listed() == []


def test_nobody_is_asked_about_a_made_up_package(workspace):
    with pytest.raises(Refused, match="does not offer made-up"):
        add(workspace, tree_of({}), "made-up", allowed=pytest.fail)


def test_a_failed_install_is_refused_with_its_cause(workspace, wheels):
    make_wheel(wheels, "alpha", requires=["absent"])
    with pytest.raises(Refused, match="(?s)could not be installed.*absent"):
        add(workspace, tree_of({}), "alpha")
    assert Builds(workspace.layout).listed() == []


def test_what_is_not_declared_cannot_be_removed(workspace):
    with pytest.raises(Refused, match="alpha is not declared"):
        remove_dependency(workspace, tree_of({"pyproject.toml": HEAD}), "alpha", pytest.fail)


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
def test_what_is_not_a_package_is_refused(workspace, requirement, cause):
    tree = tree_of({"pyproject.toml": HEAD, "helpers.py": ""})
    with pytest.raises(Refused, match=cause):
        add(workspace, tree, requirement, allowed=pytest.fail)


@pytest.mark.parametrize(
    "text", ["[project", "project = 1\n", HEAD + 'dependencies = "a"\n', b"\xff"]
)
def test_a_broken_pyproject_is_refused_before_any_install(workspace, text):
    with pytest.raises(Refused, match="pyproject.toml"):
        add(workspace, tree_of({"pyproject.toml": text}), "alpha", allowed=pytest.fail)


@pytest.fixture
def recorded(workspace):
    install_copy(make_venv(workspace.layout.root / ".venv"), "alpha", {"alpha.py": ""}, "2.0")
    return lambda files, requirement: add(workspace, tree_of(files), requirement)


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
    changes = recorded({"pyproject.toml": old}, requirement).changes
    assert tree_of({"pyproject.toml": old}).changed(changes).get("pyproject.toml").text == new


@pytest.mark.parametrize(
    "files", [{"setup.py": "setup()\n"}, {"pyproject.toml": HEAD + 'dynamic = ["dependencies"]\n'}]
)
def test_dependencies_that_are_declared_elsewhere_are_not_overridden(recorded, files):
    edit = recorded(files, "alpha")
    document = tomllib.loads(edit.changes["pyproject.toml"].text)
    assert document["dependency-groups"] == {"dev": ["alpha"]}
    assert "dependencies" not in document.get("project", {}) and edit.warnings


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("requirements.txt", "b  # why\nAlpha==1  # old\n", "b  # why\nalpha>=2  # old\n"),
        ("requirements.txt", "b\r\n", "b\r\nalpha>=2\r\n"),
        (
            "pyproject.toml",
            *(f'[tool.poetry.dependencies]\nalpha = "{v}"\n' for v in ("^1", ">=2")),
        ),
    ],
)
def test_a_requirement_goes_where_the_project_keeps_them(recorded, path, before, after):
    changes = recorded({path: before}, "alpha>=2").changes
    assert {name: file.text for name, file in changes.items()} == {path: after}


def test_mypy_checks_each_tree_in_its_own_environment(workspace, wheels):
    make_wheel(wheels, "alpha")
    base = tree_of({"old.py": "X: int = ''\n"})
    workspace.executor.staging.environments.install(base, base, bytecode=False)
    tree = edited(base.changed(add(workspace, base, "alpha").changes), {"new.py": "Y: str = 1\n"})
    assert [finding.name for finding in workspace.gate.check(base, tree, ())] == ["new:Y"]
