import os
import shutil

import pytest

from stuart.records.paths import MAX_FILE_BYTES
from stuart.workspace.committing import commit
from tests.support.projects import (
    SHOP,
    draft_edit,
    git,
    hand_edit,
    make_project,
    on_disk,
    opened,
    publish_ungated,
    stuart,
)
from tests.support.trees import write_files

CART = "shop/cart.py"


def commit_by_hand(folder, files):
    for path in (path for path, content in files.items() if content is None):
        (folder / path).unlink()
    write_files(folder, {path: text for path, text in files.items() if text is not None})
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "By hand")


def change(root, old, new):
    with opened(root) as workspace:
        draft_edit(workspace, CART, old, new)
        publish_ungated(workspace)


def assert_followed(root):
    """The next command makes the database equal the files, and touches none of them."""
    files = on_disk(root) | {"stuart.db": None}
    assert stuart(root, "status", "--json").json["drift"] == []
    assert on_disk(root) | {"stuart.db": None} == files


@pytest.fixture
def root(tmp_path):
    return make_project(tmp_path / "shop", in_place=True)


def test_one_developer_uses_stuart_for_a_week_and_the_team_sees_only_python(tmp_path):
    team, me = write_files(tmp_path / "team", SHOP), tmp_path / "me"
    git(team, "init", "-q")
    git(team, "config", "receive.denyCurrentBranch", "updateInstead")
    commit_by_hand(team, {".gitattributes": "*.py text\n"})
    git(tmp_path, "clone", "-q", "team", "me")
    modes = {path: (me / path).stat().st_mode for path in SHOP}
    assert [stuart(me, *words).code for words in (["init", "--in-place"], ["import"])] == [0, 0]
    assert git(me, "status", "--porcelain") == ""

    with opened(me) as workspace:
        draft_edit(workspace, CART, "sum(prices)", "sum(prices, 0)")
        assert commit(workspace, "Start from zero").commit
    assert git(me, "show", "--numstat", "--format=") == f"1\t1\t{CART}\n"
    git(me, "push", "-q")

    # A pull edits, adds and deletes files underneath a draft.
    with opened(me) as workspace:
        draft_edit(workspace, CART, "The total,", "All,")
    hand_edit(team / CART, "0.25", "1 / 4")
    commit_by_hand(team, {"shop/till.py": "OPEN = True\n", "README.md": None})
    git(me, "pull", "-q")
    assert stuart(me, "check").code == 1
    assert_followed(me)
    assert stuart(me, "log", "TAX", "--json").json["commits"][0]["kind"] == "external"
    assert "1 / 4" in (shown := stuart(me, "show", CART).out) and "All," in shown

    # A branch, left straight after Stuart's commit, then rebased.
    git(me, "switch", "-qc", "feature")
    with opened(me) as workspace:
        publish_ungated(workspace)
    git(me, "switch", "-q", "main")
    assert_followed(me)
    assert "All," not in stuart(me, "show", CART).out
    commit_by_hand(team, {"shop/till.py": "OPEN = False\n"})
    git(me, "pull", "-q")
    git(me, "rebase", "-q", "main", "feature")
    assert_followed(me)

    # A hand edit is taken in, stashed and brought back.
    hand_edit(me / "shop/till.py", "False", "None")
    assert stuart(me, "import").code == 0
    assert git(me, "status", "--porcelain") == " M shop/till.py\n"
    git(me, "stash", "-q")
    assert_followed(me)
    git(me, "stash", "pop", "-q")
    assert stuart(me, "check").code == 1
    git(me, "checkout", "-q", ".")

    change(me, "Shopping", "Regretted")
    git(me, "reset", "-q", "--hard", "HEAD~")
    assert stuart(me, "render", "--force", "--json").json["written"] == []
    assert_followed(me)

    git(me, "push", "-q", "origin", "feature:main")
    assert {path: (me / path).stat().st_mode for path in SHOP if path != "README.md"}.items() < (
        modes.items()
    )
    # Leaving Stuart.
    shutil.rmtree(me / ".stuart")
    for name in ("stuart.db", "stuart.toml"):
        (me / name).unlink()
    assert on_disk(me) == on_disk(team)
    assert git(me, "status", "--porcelain", "--ignored") == ""


def test_an_uncommitted_edit_stays_drift_while_commits_are_taken_in(root):
    commit_by_hand(root, {"README.md": "# Committed\n", ".env": "KEY=dummy\n"})
    write_files(root, {"README.md": "# Mine\n", "scratch.py": ""})
    (root / CART).unlink()
    drift = stuart(root, "status", "--json").json["drift"]
    assert {"README.md", "scratch", "shop.cart"} <= {change["name"] for change in drift}
    assert stuart(root, "show", "README.md").out == "# Committed\n"
    assert b"dummy" not in (root / "stuart.db").read_bytes()


def test_a_branch_made_and_left_between_two_commands_is_noticed(root):
    write_files(root, {"new.py": "a = 1\n"})
    stuart(root, "import")
    git(root, "switch", "-qc", "other")
    commit_by_hand(root, {})
    git(root, "switch", "-q", "main")
    assert_followed(root)


def test_a_soft_reset_changes_no_file_and_so_no_record(root):
    change(root, "0.25", "1 / 4")
    stored = (root / "stuart.db").read_bytes()
    git(root, "reset", "-q", "--soft", "HEAD~")
    assert_followed(root)
    assert (root / "stuart.db").read_bytes() == stored


def test_conflict_markers_are_never_imported(root):
    git(root, "switch", "-qc", "other")
    commit_by_hand(root, {"README.md": "# Theirs\n"})
    git(root, "switch", "-q", "main")
    commit_by_hand(root, {"README.md": "# Ours\n"})
    git(root, "merge", "other", check=False)
    assert "Finish it with git" in stuart(root, "import").err
    assert stuart(root, "show", "README.md").out == "# Ours\n"


def test_a_teammates_huge_file_stops_no_command_and_can_be_excluded(root):
    commit_by_hand(root, {"huge.bin": "", "README.md": "# New\n"})
    os.truncate(root / "huge.bin", MAX_FILE_BYTES + 1)
    ran = stuart(root, "show", "README.md")
    assert ran.out == "# New\n" and "over 50 MB: huge.bin" in ran.err
    assert ".git/info/exclude" in stuart(root, "check").err
    with (root / ".git/info/exclude").open("a") as file:
        file.write("huge.bin\n")
    assert stuart(root, "check").code == 0


def test_in_a_subfolder_of_a_worktree_only_that_folder_is_the_project(tmp_path):
    write_files(main := tmp_path / "main", {f"my [app]/{path}": SHOP[path] for path in SHOP})
    git(main, "init", "-q")
    commit_by_hand(main, {"other.py": ""})
    git(main, "worktree", "add", "-q", "../second")
    root = tmp_path / "second/my [app]"
    stuart(root, "init", "--in-place")
    stuart(root, "import")
    change(root, "0.25", "1 / 4")
    assert git(root, "status", "--porcelain") == ""
    commit_by_hand(root, {"../other.py": "a = 1\n", "README.md": None})
    assert_followed(root)
    assert stuart(root, "check", "--json").json["files"] == len(SHOP) - 1


def test_a_clone_builds_its_own_database_and_then_follows_git(tmp_path):
    first, clone = make_project(tmp_path / "first", local_db=True), tmp_path / "clone"
    git(tmp_path, "clone", "-q", "first", "clone")
    assert "`stuart init`, then `stuart import`" in stuart(clone, "tree").err
    assert [stuart(clone, command).code for command in ("init", "import", "check")] == [0, 0, 0]
    assert git(clone, "status", "--porcelain", "--branch") == "## main...origin/main\n"
    change(first, "0.25", "1 / 4")
    git(clone, "pull", "-q")
    assert stuart(clone, "show", "shop.cart:TAX").out == "TAX = 1 / 4\n"
    shutil.rmtree(clone / "rendered")
    git(clone, "commit", "-q", "--allow-empty", "-m", "Move on")
    assert len(stuart(clone, "render", "--json").json["written"]) == len(SHOP)
