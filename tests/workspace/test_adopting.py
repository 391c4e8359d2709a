import shlex

import pytest

from tests.support.environments import make_wheel, use_only_wheels_in
from tests.support.projects import SHOP, add_hook, call, git, make_repository, stuart

FORMATTER = """
import sys
def main():
    for path in sys.argv[1:]:
        if path.endswith(".py"):
            text = open(path).read()
            open(path, "w").write(text.replace("( ", "("))
"""
PRE_COMMIT = """repos:
  - repo: https://formatter.invalid
    rev: 0123abc  # frozen: v0.5.1
    hooks:
      - id: ruff-format
"""


@pytest.fixture(autouse=True)
def wheels(tmp_path, monkeypatch):
    return use_only_wheels_in(tmp_path / "wheels", monkeypatch, real_pytest=True)


def setting(root, key):
    return stuart(root, "config", key, "--json").json["settings"][key]["value"]


def test_a_clone_is_adopted_by_its_remedy_and_then_refuses_a_break(isolation, tmp_path, wheels):
    make_wheel(wheels, "alpha")
    files = SHOP | {
        "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n'
        'optional-dependencies = {fast = ["alpha"]}\n',
        "tests/test_fast.py": "import alpha\ndef test_it(): assert open('.env').read()\n",
        ".env": "SHOP_KEY=dummy-key-of-the-shop\n",
    }
    root = make_repository(tmp_path / "shop", files)
    first = stuart(root, "adopt", "--json")
    assert (first.code, first.json["passed"]) == (2, 3)
    (blind,) = first.json["blind"]
    assert stuart(root, *shlex.split(blind["remedy"])[1:]).code == 0
    second = stuart(root, "adopt", "--json")
    assert (second.code, second.json["passed"], second.json["blind"]) == (0, 4, [])
    assert git(root, "status", "--porcelain") == ""
    call(root, "patch", name="shop.cart:total", old="sum(prices)", new="0")
    assert stuart(root, "commit", "-m", "Break").code == 1
    assert b"dummy-key" not in (root / "stuart.db").read_bytes()


def test_the_hooks_formatter_is_installed_at_its_version_and_used(tmp_path, wheels):
    for version in ("0.5.1", "0.9"):
        make_wheel(
            wheels, "ruff", version, files={"ruff.py": FORMATTER}, scripts="ruff = ruff:main"
        )
    root = make_repository(tmp_path / "shop", SHOP | {".pre-commit-config.yaml": PRE_COMMIT})
    add_hook(root, "! grep -r '( ' shop --include '*.py'")
    assert "Set format to `ruff format" in stuart(root, "adopt").err
    code = "import importlib.metadata as m; assert m.version('ruff') == '0.5.1'"
    assert stuart(root, "run", "python", "-c", code).code == 0
    call(root, "patch", name="shop.cart:total", old="sum(prices)", new="sum( prices, 0)")
    assert stuart(root, "commit", "-m", "Start at 0").code == 0


def test_a_second_worktree_has_the_history_settings_and_environment(tmp_path, wheels):
    make_wheel(wheels, "alpha")
    root = make_repository(tmp_path / "shop", SHOP | {"requirements.txt": "alpha"})
    assert stuart(root, "adopt").code == 0
    stuart(root, "config", "--project", "test_timeout", "7")
    stuart(root, "config", "--local", "memory_mb", "999")
    git(root, "worktree", "add", "-q", "../second")
    second = tmp_path / "second"
    (second / "shop/more.py").write_text("import alpha\n")
    for command in (["add", "-A"], ["commit", "-qm", "More"]):
        git(second, *command)
    assert stuart(second / "shop", "run", "python", "-c", "import shop.more").code == 0
    assert (setting(second, "test_timeout"), setting(second, "memory_mb")) == (7, 999)
    call(second, "patch", name="shop.cart:total", old="sum(prices)", new="sum(prices, 0)")
    assert stuart(second, "commit", "-m", "Start at 0").code == 0
    assert git(second, "status", "--porcelain") == ""
    assert "sum(prices, 0)" not in stuart(root, "show", "shop.cart:total").out


def test_a_draft_that_changes_a_pin_is_never_green_on_the_old_version(tmp_path, wheels):
    make_wheel(wheels, "alpha")
    root = make_repository(tmp_path / "shop", SHOP | {"requirements.txt": "alpha==1.0\n"})
    assert stuart(root, "adopt").code == 0
    call(root, "put_file", path="requirements.txt", text="alpha==2.0\n")
    refused = stuart(root, "commit", "-m", "Upgrade")
    assert refused.code == 1
    assert "add_dependency" in refused.out + refused.err


@pytest.mark.parametrize("files", [SHOP, SHOP | {"pyproject.toml": ""}])
def test_a_part_of_a_project_is_not_adopted_without_its_tests(tmp_path, files):
    root = make_repository(tmp_path / "shop", files)
    ran = stuart(root / "shop", "adopt")
    assert ran.code == 2
    assert f"part of the project in {root}. Run `stuart adopt` there" in ran.err
    assert git(root, "status", "--porcelain", "--ignored") == ""


def test_adopt_takes_over_from_an_init_that_was_run_by_mistake(tmp_path):
    root = make_repository(tmp_path / "shop", SHOP)
    assert "`stuart adopt`" in stuart(root, "tree").err
    assert "run `stuart adopt`" in stuart(root, "init").err
    assert stuart(root, "adopt", "--json").json["passed"] == 3
    assert git(root, "status", "--porcelain") == ""


def test_a_package_of_the_tree_is_put_on_the_path_and_never_installed(tmp_path):
    files = {path.replace("shop/", "code/shop/"): text for path, text in SHOP.items()}
    root = make_repository(tmp_path / "shop", files)
    (blind,) = stuart(root, "adopt", "--json").json["blind"]
    assert "is in code, which is not on the import path" in blind["cause"]
    assert stuart(root, *shlex.split(blind["remedy"])[1:]).code == 0
    assert stuart(root, "adopt", "--json").json["passed"] == 3
