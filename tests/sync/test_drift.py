import shutil

import pytest

from stuart.records.paths import MAX_FILE_BYTES
from tests.support.projects import git, hand_edit, on_disk, stuart
from tests.support.trees import write_files


def drift(root, command):
    return [
        (change["action"], change["name"])
        for change in stuart(root, command, "--json").json["drift"]
    ]


def test_hand_edits_are_seen_by_record_left_alone_and_taken_in(root):
    hand_edit(root / "rendered/shop/cart.py", "len(self.prices)", "len(self.prices) + 0")
    write_files(root / "rendered", {"notes.txt": "new", "shop/__pycache__/cart.pyc": ""})
    (root / "rendered/README.md").unlink()
    before = on_disk(root)
    expected = [
        ("removed", "README.md"),
        ("added", "notes.txt"),
        ("changed", "shop.cart:Cart.count"),
    ]
    assert drift(root, "status") == drift(root, "check") == expected
    ran = stuart(root, "check")
    assert ran.code == 1 and "stuart import" in ran.err and "never deletes a new file" in ran.err
    assert "git commit" not in ran.err
    assert on_disk(root) == before
    assert [stuart(root, command).code for command in ("import", "check")] == [0, 0]
    assert git(root, "status", "--porcelain", "--untracked-files=no") == ""


@pytest.mark.parametrize(
    "command", [["test"], ["test", "--all"], ["commit", "-m", "Retitle"], ["run", "true"]]
)
def test_a_green_verdict_names_the_work_on_disk_that_it_did_not_see(root, command):
    stuart(root, "call", "patch", '{"name": "README.md", "old": "Shop", "new": "Store"}')
    assert "did not see" not in stuart(root, "test").err
    hand_edit(root / "rendered/shop/cart.py", "len(self.prices)", "-1")
    write_files(root / "rendered", {"tests/test_new.py": "assert False\n", "notes.txt": "new"})
    ran = stuart(root, *command)
    assert ran.code == 0 and "notes.txt" not in ran.err
    assert all(words in ran.err for words in ("shop/cart.py", "tests/test_new.py", "did not see"))


def test_a_file_too_large_to_import_does_not_cost_the_verdict(root):
    with (root / "rendered/dump.bin").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    assert stuart(root, "test", "--all").code == 0


def test_a_changed_run_bit_or_line_end_is_drift(root):
    (root / "rendered/README.md").chmod(0o755)
    hand_edit(root / "rendered/shop/cart.py", "0.25\n", "0.25\r\n")
    assert drift(root, "check") == [("changed", "README.md"), ("changed", "shop.cart")]


def test_render_restores_what_is_missing_and_overwrites_an_edit_only_by_force(root):
    whole = on_disk(root)
    shutil.rmtree(root / "rendered/tests")
    hand_edit(root / "rendered/README.md", "Shop", "Mine")
    ran = stuart(root, "render", "--json")
    assert (ran.code, ran.json["written"]) == (1, ["tests/test_cart.py"])
    assert (root / "rendered/README.md").read_text() == "# Mine\n"
    assert stuart(root, "render", "--force").code == 0
    assert on_disk(root) == whole
    assert "+# Mine" in (root / ".stuart/overwritten.diff").read_text()


def test_render_names_a_new_file_and_keeps_it(root):
    write_files(root / "rendered", {"mine.py": "a = 1\n"})
    assert "Not in the database: mine.py" in stuart(root, "render", "--force").out
    assert (root / "rendered/mine.py").exists()


def test_an_edit_that_adds_a_secret_is_not_taken_for_a_missing_file(root):
    hand_edit(root / "rendered/README.md", "# Shop", "-----BEGIN PRIVATE KEY-----")
    assert stuart(root, "render").code == 1
    assert "PRIVATE KEY" in (root / "rendered/README.md").read_text()


def test_a_whole_tree_that_is_missing_is_rendered_and_never_imported_as_empty(root):
    whole = on_disk(root)
    shutil.rmtree(root / "rendered")
    assert [stuart(root, command).code for command in ("check", "import", "render")] == [1, 2, 0]
    assert on_disk(root) == whole


def test_a_hotfix_committed_without_stuart_fails_check_and_is_never_undone(root):
    hand_edit(root / "rendered/shop/cart.py", "0.25", "0.2")
    git(root, "rm", "-q", "rendered/README.md")
    git(root, "commit", "-qam", "Hotfix")
    ran = stuart(root, "check")
    assert ran.code == 1 and "changed shop.cart:TAX" in ran.out
    assert "never undoes a git commit" in ran.err
    ran = stuart(root, "render", "--force", "--json")
    assert (ran.code, ran.json["committed"]) == (1, ["README.md", "shop/cart.py"])
    assert git(root, "status", "--porcelain") == ""
    assert [stuart(root, command).code for command in ("import", "check")] == [0, 0]
    assert git(root, "show", "--name-only", "--format=").split() == ["stuart.db"]


def test_a_fresh_clone_keeps_its_line_ends_and_render_makes_it_read_only(root, tmp_path):
    git(tmp_path, "-c", "core.autocrlf=true", "clone", "-q", str(root), "clone")
    assert stuart(tmp_path / "clone", "render").code == 0
    assert not (tmp_path / "clone/rendered/README.md").stat().st_mode & 0o222


def test_an_edit_on_disk_is_named_where_there_is_no_draft_to_commit(root):
    hand_edit(root / "rendered/shop/cart.py", "0.25", "0.5")
    assert "add --from-disk" in stuart(root, "commit", "-m", "Raise the tax").err
    assert "0.25" in stuart(root, "show", "rendered/shop/cart.py").out
    assert "overwritten.diff" in stuart(root, "render", "--force").out
