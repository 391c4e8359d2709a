import pytest

from stuart.sync.checkout import Busy
from tests.support.copies import copy_of_project
from tests.support.projects import (
    draft_edit,
    git,
    hand_edit,
    opened,
    publish_ungated,
    stuart,
)

CART = "shop/cart.py"


@pytest.fixture
def workspace(tmp_path):
    with opened(copy_of_project(tmp_path)) as workspace:
        draft_edit(workspace, CART, "0.25", "1 / 4")
        yield workspace


def test_a_second_writer_is_told_to_wait_while_readers_go_on(workspace, tmp_path):
    with workspace.writing(), opened(tmp_path) as second:
        with pytest.raises(Busy, match="Another Stuart command"), second.writing(timeout=0.01):
            second.discard()
        assert stuart(tmp_path, "show", "shop.cart:TAX").out == "TAX = 1 / 4\n"


def test_two_processes_that_take_turns_lose_no_edit(workspace, tmp_path):
    with opened(tmp_path) as second:
        draft_edit(second, "README.md", "Shop", "Store")
    draft_edit(workspace, CART, "The sum", "A sum")
    names = [change.name for change in workspace.draft.changes()]
    assert names == ["README.md", "shop.cart:TAX", "shop.cart:total"]


def test_a_draft_waits_on_its_own_branch(workspace, tmp_path):
    git(tmp_path, "branch", "old")
    publish_ungated(workspace)
    draft_edit(workspace, CART, "The sum", "A sum")
    git(tmp_path, "switch", "-q", "old")
    for command in (["show", CART], ["commit", "-m", "Change"]):
        ran = stuart(tmp_path, *command)
        assert ran.code == 1 and "another branch" in ran.err
    assert stuart(tmp_path, "status", "--json").json["stranded"]
    git(tmp_path, "switch", "-q", "main")
    assert "A sum" in stuart(tmp_path, "show", CART).out


def test_a_draft_whose_lines_were_imported_over_can_be_seen_and_dropped(workspace, tmp_path):
    hand_edit(tmp_path / "rendered" / CART, "0.25", "0.5")
    stuart(tmp_path, "import")
    assert "shop.cart:TAX changed underneath" in stuart(tmp_path, "show", CART).err
    assert "+TAX = 1 / 4" in stuart(tmp_path, "diff").out
    assert stuart(tmp_path, "discard").code == 0
    assert "+TAX = 1 / 4" in (tmp_path / ".stuart/discarded.diff").read_text()
    assert stuart(tmp_path, "show", "shop.cart:TAX").out == "TAX = 0.5\n"


def test_a_damaged_draft_or_note_names_its_file(workspace, tmp_path):
    draft = tmp_path / ".stuart/draft.json"
    for text in (draft.read_text().replace(CART, "../x.py"), "[", '{"before": [[1, 2, 3]]}'):
        draft.write_text(text)
        assert "draft.json is damaged" in stuart(tmp_path, "diff").err
    (tmp_path / ".stuart/pending.json").write_text("{}")
    assert "pending.json is damaged" in stuart(tmp_path, "log").err
