import pytest

from stuart.errors import Refused
from stuart.events import Notice, SuiteRan
from stuart.workspace.committing import commit
from stuart.workspace.reverting import revert
from tests.support.copies import copy_of_project
from tests.support.projects import (
    add_hook,
    call,
    draft_edit,
    git,
    hand_edit,
    on_disk,
    opened,
    publish_ungated,
    stuart,
)
from tests.support.trees import write_files

CART = "shop/cart.py"


@pytest.fixture
def workspace(root):
    with opened(root) as workspace:
        yield workspace


def test_red_changes_nothing_and_green_is_one_commit_that_revert_undoes(root):
    write_files(root, {"staged": "1", "dirty": "1"})
    git(root, "add", "dirty")
    git(root, "commit", "-qm", "Mine")
    git(root, "add", "staged")
    write_files(root, {"dirty": "2", "untracked": "1"})
    before, status = on_disk(root), git(root, "status", "--porcelain")

    call(root, "patch", name="total", old="sum(prices)", new="sum(prices) + 1")
    ran = stuart(root, "commit", "-m", "Break", "--json")
    assert ran.code == 1 and "tests/test_cart.py::test_total" in ran.json["failed"]
    assert on_disk(root) == before
    assert "+ 1" in stuart(root, "diff").out

    call(root, "patch", name="total", old="+ 1", new="+ 0")
    message = "-n [red]`id` {{ x }} '); --"
    committed = stuart(root, "commit", "-m", message, "--json").json["commit"]
    subject, changes, footer = git(root, "log", "-1", "--format=%B").strip().split("\n\n")
    assert (subject, changes) == (message, "- changed shop.cart:total")
    assert "3 tests passed" in footer and f"Stuart-commit: {committed}" in footer
    assert git(root, "show", "--name-only", "--format=").split() == [
        f"rendered/{CART}",
        "stuart.db",
    ]
    assert message in stuart(root, "log", "total").out
    assert git(root, "status", "--porcelain") == status
    assert stuart(root, "status", "--json").json == {"draft": [], "drift": [], "stranded": False}

    assert stuart(root, "revert", committed[:6]).code == 0
    assert on_disk(root) | {"stuart.db": None} == before | {"stuart.db": None}
    assert git(root, "status", "--porcelain") == status
    assert stuart(root, "log", "--json").json["commits"][0]["reverts"] == committed
    assert "already undone" in stuart(root, "revert", committed).err


def test_a_hand_edit_before_or_during_the_tests_is_never_overwritten(root, workspace):
    def edit_meanwhile(event):
        if isinstance(event, SuiteRan) and "0.25" in (root / "rendered" / CART).read_text():
            hand_edit(root / "rendered" / CART, "0.25", "0.5")

    stored, workspace.emit = (root / "stuart.db").read_bytes(), edit_meanwhile
    draft_edit(workspace, CART, "sum(prices)", "sum(prices) + 0")
    for _ in ("during", "before"):
        with pytest.raises(Refused, match="`stuart import`.*`stuart render --force`"):
            commit(workspace, "Change")
        assert "0.5" in (root / "rendered" / CART).read_text()
    assert (root / "stuart.db").read_bytes() == stored

    stuart(root, "render", "--force")
    workspace.close()
    hand_edit(root / "rendered/README.md", "Shop", "Mine")
    workspace.emit = (events := []).append
    assert commit(workspace, "Change").commit
    assert any(
        "README.md was changed" in event.text for event in events if isinstance(event, Notice)
    )
    assert git(root, "status", "--porcelain") == " M rendered/README.md\n"


def test_a_hook_that_reformats_and_rejects_rolls_back_and_its_work_is_in_the_draft(root, workspace):
    path = f"rendered/{CART}"
    hook = add_hook(root, f"sed 's/+0/+ 0/' {path} > new; mv -f new {path}; echo Tidied; exit 1")
    draft_edit(workspace, CART, "sum(prices)", "sum(prices) +0")
    before = on_disk(root)
    with pytest.raises(Refused, match=r"hook rejected the commit \(Tidied\)"):
        commit(workspace, "Change")
    assert (on_disk(root), git(root, "status", "--porcelain")) == (before, "")
    hook.unlink()
    assert "+    return sum(prices) + 0" in commit(workspace, "Change").diff


def test_a_branch_switch_during_the_tests_commits_nothing(tmp_path):
    root = copy_of_project(tmp_path, in_place=True)
    git(root, "switch", "-qc", "other")
    hand_edit(root / "README.md", "Shop", "Other")
    git(root, "commit", "-qam", "Other")
    git(root, "switch", "-q", "main")
    with opened(root, emit=lambda event: git(root, "switch", "-q", "other")) as workspace:
        draft_edit(workspace, CART, "sum(prices)", "sum(prices) + 0")
        with pytest.raises(Refused, match="began on main, and git is now on other"):
            commit(workspace, "Change")
        assert workspace.draft.paths == [CART]
    assert git(root, "status", "--porcelain") == ""


def test_revert_keeps_later_changes_and_the_draft_and_refuses_a_conflict(root, workspace):
    committed = []
    for old, new in (("= 0.25", "= 1 / 4"), ("1 / 4", "2 / 8"), ("The sum", "A sum")):
        draft_edit(workspace, CART, old, new)
        committed.append(publish_ungated(workspace))
    with pytest.raises(Refused, match="shop.cart:TAX changed again"):
        revert(workspace, committed[0].id)
    draft_edit(workspace, CART, "Shopping", "Drafted")
    assert revert(workspace, committed[1].id).commit
    text = (root / "rendered" / CART).read_text()
    assert "1 / 4" in text and "A sum" in text and "Drafted" not in text
    assert [change.name for change in workspace.draft.changes()] == ["shop.cart"]


def test_nothing_is_committed_into_an_unfinished_merge(root, workspace):
    git(root, "switch", "-qc", "other")
    git(root, "commit", "-q", "--allow-empty", "-m", "Other")
    git(root, "switch", "-q", "main")
    git(root, "merge", "-q", "--no-ff", "--no-commit", "other")
    draft_edit(workspace, CART, "0.25", "1 / 4")
    with pytest.raises(Refused, match="middle of a merge"):
        commit(workspace, "Change")
