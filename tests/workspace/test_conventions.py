import pytest

from stuart.workspace.conventions import conventions
from tests.support.projects import add_hook, git, make_project, opened

TOX = """[testenv]
setenv =
    DJANGO_SETTINGS_MODULE = tests.settings
commands = pytest --doctest-modules -q {envsitepackagesdir}/shop {posargs:tests}
"""
FROM_TOX = {
    "env.DJANGO_SETTINGS_MODULE": "tests.settings",
    "pytest_args": '["--doctest-modules", "src/shop", "tests"]',
}


def implied(root):
    with opened(root) as workspace:
        return {key: value for key, value, _ in conventions(workspace)}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"tox.ini": TOX, "src/shop/a.py": "", "tests/test_a.py": ""}, FROM_TOX),
        ({"tox.ini": TOX.replace("\n", "\r\n"), "src/shop/a.py": "", "tests/a": ""}, FROM_TOX),
        (
            {"tox.ini": "[testenv]\ncommands = pytest --doctest-modules --ignore a", "a/b.py": ""},
            {"pytest_args": '["--doctest-modules", "--ignore=a"]'},
        ),
        ({"back/setup.py": "", "back/tests/test_a.py": ""}, {"test_folder": "back"}),
        ({"back/setup.py": "", "back/test_a.py": "", "test_b.py": ""}, {}),
        ({"back/setup.py": "", "back/test_a.py": "", "pytest.ini": ""}, {}),
        (
            {"scripts/test.sh": "set -e\nMODE=dev HOME=/ coverage run -m pytest"},
            {"env.MODE": "dev"},
        ),
        ({"scripts/test.sh": "KEY=$OTHER pytest", "scripts/snap.sh": "UPDATE=1 pytest"}, {}),
        (
            {"tox.ini": "[testenv]\ncommands = coverage run -m django test --settings=tests.base"},
            {"env.DJANGO_SETTINGS_MODULE": "tests.base"},
        ),
        ({"tests/requirements.txt": "", "tests/test_a.py": ""}, {}),
    ],
)
def test_settings_follow_the_projects_files(tmp_path, files, expected):
    assert implied(make_project(tmp_path, files, in_place=True)) == expected


def test_a_hook_script_names_the_tools_unless_somebody_has_chosen(tmp_path, monkeypatch):
    root = make_project(tmp_path, in_place=True)
    add_hook(root, "# black is gone\nuv run ruff check . && ruff format --check .")
    assert {key: value.split()[:2] for key, value in implied(root).items()} == {
        "checks": ["ruff", "check"],
        "format": ["ruff", "format"],
    }
    monkeypatch.setenv("STUART_FORMAT", "black")
    assert list(implied(root)) == ["checks"]
    git(root, "add", "--force", "stuart.toml")
    assert implied(root) == {}
