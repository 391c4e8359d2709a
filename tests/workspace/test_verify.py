import re
import shlex

import pytest

from tests.support.asking import RIGHT
from tests.support.copies import copy_of_project
from tests.support.environments import install_copy, make_venv, make_wheel, use_only_wheels_in
from tests.support.projects import (
    SHOP,
    add_hook,
    git,
    hand_edit,
    make_project,
    make_repository,
    on_disk,
    stuart,
)
from tests.support.trees import write_files

CART, TESTS = "shop/cart.py", "tests/test_cart.py"


def places(ran):
    return [(one["kind"], one["path"], one["line"], one["blocks"]) for one in ran.json["places"]]


@pytest.fixture
def plain(tmp_path):
    return make_repository(tmp_path / "plain", SHOP)


def test_it_judges_a_plain_repository_by_record_and_leaves_no_trace(plain):
    assert "no test was run" in stuart(plain, "verify").out
    hand_edit(plain / CART, "sum(prices)", "max(prices)")
    before = on_disk(plain)
    red = stuart(plain / "tests", "verify", "--json")
    assert (red.code, red.json["failed"]) == (1, [f"{TESTS}::test_total"])
    assert places(red) == [("failure", TESTS, 4, True)]
    assert [change["name"] for change in red.json["changes"]] == ["shop.cart:total"]
    assert on_disk(plain) == before

    hand_edit(plain / CART, "max(prices)\n", f"sum(prices)\n\n\n{RIGHT}")
    green = stuart(plain, "verify", "--json")
    assert (green.code, green.json["passed"], green.json["commit"]) == (0, 3, None)
    assert places(green) == [("untested", CART, 11, False)]


def test_a_weakened_test_needs_a_person_even_if_git_is_told_to_overlook_it(plain):
    git(plain, "update-index", "--assume-unchanged", TESTS)
    hand_edit(plain / TESTS, "== 3", "> 0")
    ran = stuart(plain, "verify", "--json")
    assert (ran.code, ran.json["needs_approval"]) == (1, True)
    assert places(ran) == [("test_change", TESTS, 4, True)]
    assert stuart(plain, "verify", "--allow-test-changes").code == 0


def test_a_change_cannot_bring_its_own_settings(plain):
    hand_edit(plain / CART, "sum(prices)", "max(prices)")
    write_files(plain, {"stuart.toml": 'pytest_args = ["-k", "count"]\n'})
    write_files(plain, {".gitignore": "stuart.toml\n"})
    ran = stuart(plain, "verify", "--json")
    assert ran.json["failed"] and "stuart.toml" in ran.json["test_changes"]


def test_a_base_is_where_the_branch_left_it(plain):
    git(plain, "branch", "-M", "main")
    git(plain, "branch", "work")
    write_files(plain, {"tests/test_later.py": "def test_later():\n    assert 1 + 1 == 2\n"})
    git(plain, "add", ".")
    git(plain, "commit", "-qm", "Later")
    git(plain, "switch", "-q", "work")
    hand_edit(plain / CART, "def total(prices)", "def total(prices, currency)")
    git(plain, "commit", "-qam", "Break a caller")
    ran = stuart(plain, "verify", "--base", "main", "--json")
    assert (ran.code, ran.json["test_changes"]) == (1, [])
    assert "shop.cart:with_tax" in [finding["name"] for finding in ran.json["findings"]]


def test_bad_input_is_named(plain, tmp_path):
    for root, base, cause in ((plain, "--nope", "no commit"), (tmp_path, "HEAD", "no git")):
        ran = stuart(root, "verify", f"--base={base}")
        assert ran.code == 2 and cause in ran.err


def test_the_advice_on_a_blind_test_works_with_no_project(plain):
    needy = "import os\nimport shop.cart\n\ndef test_shop():\n    assert os.environ['SHOP_URL']\n"
    write_files(plain, {"tests/test_needy.py": needy})
    git(plain, "add", ".")
    git(plain, "commit", "-qm", "Needy")
    hand_edit(plain / CART, "sum(prices)", "sum(prices, 0)")
    before = on_disk(plain)
    blind = stuart(plain, "verify")
    assert blind.code == 2 and "SHOP_URL" in blind.err
    assert stuart(plain, "config", "--local", "env.SHOP_URL", "shop").code == 0
    assert stuart(plain, "verify").code == 0
    assert on_disk(plain) == before


@pytest.mark.parametrize("in_place", [False, True])
def test_edits_on_disk_are_committed_with_the_draft_only_if_green(tmp_path, in_place):
    root = copy_of_project(tmp_path, in_place=in_place)
    tree = root if in_place else root / "rendered"
    stuart(root, "call", "patch", '{"name": "Cart.count", "old": "len(", "new": "0 + len("}')
    hand_edit(tree / CART, "sum(prices)", "max(prices)")
    before, draft = (tree / CART).read_text(), stuart(root, "diff").out
    verified = stuart(root, "verify", "--json").json
    red = stuart(root, "commit", "--from-disk", "-m", "Total", "--json")
    assert red.code == 1 and red.json["failed"] == verified["failed"] != []
    assert ((tree / CART).read_text(), stuart(root, "diff").out) == (before, draft)

    hand_edit(tree / CART, "max(prices)", "sum(prices, 0)")
    add_hook(root, "exit 1")
    assert stuart(root, "commit", "--from-disk", "-m", "Total").code == 1
    assert "sum(prices, 0)" in (tree / CART).read_text()

    add_hook(root, "exit 0")
    assert stuart(root, "commit", "--from-disk", "-m", "Total").code == 0
    shown = git(root, "show")
    assert "sum(prices, 0)" in shown and "0 + len(" in shown
    assert (stuart(root, "check").code, git(root, "status", "--short").strip()) == (0, "")
    assert not (root / ".stuart/draft.json").exists()


def test_the_tool_of_a_check_is_installed_unasked(tmp_path, monkeypatch):
    wheels = use_only_wheels_in(tmp_path / "wheels", monkeypatch, real_pytest=True)
    make_wheel(wheels, "tinylint", scripts="tinylint = tinylint:main")
    files = {"requirements.txt": "tinylint\n", "stuart.toml": 'checks = ["tinylint"]\n'}
    root = make_repository(tmp_path / "linted", SHOP | files)
    hand_edit(root / CART, "sum(prices)", "0 + sum(prices)")
    assert stuart(root, "verify").code == 0


def test_the_bases_packages_are_installed_if_no_test_can_pass_without(tmp_path, monkeypatch):
    make_wheel(use_only_wheels_in(tmp_path / "wheels", monkeypatch, real_pytest=True), "rates")
    needing = {"requirements.txt": "rates\n", "shop/__init__.py": "import rates\n"}
    plain = make_repository(tmp_path / "plain", SHOP | needing)
    hand_edit(plain / CART, "sum(prices)", "sum(prices, 0)")
    ran = stuart(plain, "verify")
    assert ran.code == 0, ran.err


def follow_advice(root, ran):
    """Run the last command that an error names."""
    command = re.findall(r"`stuart ([^`]*)`", ran.err)[-1]
    return stuart(root, *shlex.split(command))


def test_the_advice_on_a_test_edited_on_disk_commits_that_edit(tmp_path):
    root = make_project(tmp_path, SHOP | {"pytest.ini": "[pytest]\n"}, in_place=True)
    write_files(root, {"pytest.ini": "[pytest]\nxfail_strict = true\n"})
    refused = stuart(root, "commit", "--from-disk", "-m", "Be strict")
    assert refused.code == 1
    assert follow_advice(root, refused).code == 0
    assert "xfail_strict" in git(root, "show", "HEAD:pytest.ini")


def test_the_advice_on_a_mypy_that_cannot_run_works_with_no_project(tmp_path):
    files = {"mypy.ini": "[mypy]\n", "a.py": "X = 1\n", ".gitignore": ".venv\n"}
    plain = make_repository(tmp_path / "plain", files)
    install_copy(make_venv(plain / ".venv"), "mypy", {"mypy/__main__.py": "exit('no plugin')"})
    hand_edit(plain / "a.py", "1", "2")
    refused = stuart(plain, "verify")
    assert refused.code == 2
    assert follow_advice(plain, refused).code == 0
    assert stuart(plain, "verify").code == 0
