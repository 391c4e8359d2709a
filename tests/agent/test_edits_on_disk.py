"""In place, an ask works beside a person who saves files and switches branches."""

import pytest

from stuart import Notice, Project, Replied, SuiteRan
from tests.support.asking import RIGHT, patch, plan, script
from tests.support.projects import git, hand_edit, stuart
from tests.support.scripted import Scripted
from tests.support.warm import warm_shop

ROUNDING = script(
    planner=[plan("chore")],
    coder=[patch("shop.cart:total", "sum(prices)", "round(sum(prices), 2)")],
)


@pytest.fixture
def root(tmp_path, tmp_path_factory):
    with warm_shop(tmp_path, tmp_path_factory, in_place=True) as root:
        yield root


def ask_while(root, replies, when=lambda event: False, do=None):
    """`do` happens at the first event that `when` accepts."""
    model, notices, pending = Scripted(replies), [], [do]

    def on_event(event):
        notices.extend([event.text] if isinstance(event, Notice) else [])
        if pending and when(event):
            pending.pop()()

    with Project.open(root, on_event=on_event) as project:
        return project.ask("add a discount", model=model), model, "\n".join(notices)


def is_coders_reply(event):
    return isinstance(event, Replied) and event.role == "coder"


def test_an_ask_starts_from_the_saved_files_and_names_the_edits_that_it_commits(root):
    hand_edit(root / "shop/cart.py", "The sum of the prices", "All prices, added up")
    hand_edit(root / "README.md", "Shop", "My shop")
    result, model, notices = ask_while(root, script())
    assert "All prices, added up" in model.told("coder")
    assert "Working from README.md, shop/cart.py" in notices
    assert "Your own edits to shop/cart.py are in this git commit" in result.text
    assert git(root, "status", "--porcelain") == " M README.md\n"
    assert "README" not in stuart(root, "review").out
    assert "Also-edited-by-hand: shop/cart.py" in git(root, "log", "-1")
    stuart(root, "revert", result.text.partition("In git it is ")[2][:7])
    assert "added up" in (text := (root / "shop/cart.py").read_text()) and "discount" not in text


def test_an_edit_that_breaks_a_test_is_not_carried_into_git(root):
    hand_edit(root / "shop/cart.py", "0.25", "0.5")
    head = git(root, "rev-parse", "HEAD")
    result, _, _ = ask_while(root, script())
    assert "Your edits to shop/cart.py would go into the commit" in result.text
    assert git(root, "rev-parse", "HEAD") == head


@pytest.mark.parametrize("during_the_last_run", [False, True])
def test_an_edit_next_to_the_drafts_lines_is_merged(root, during_the_last_run):
    seen = []

    def when(event):
        seen.append(is_coders_reply(event))
        return any(seen) and (isinstance(event, SuiteRan) or not during_the_last_run)

    def save():
        hand_edit(root / "shop/cart.py", "The sum of the prices", "Added up")

    assert ask_while(root, ROUNDING, when, save)[0].status == "committed"
    assert 'Added up."""\n    return round(sum' in git(root, "show", "HEAD:shop/cart.py")


def test_a_real_conflict_is_raised_and_opens_in_the_editor(root, monkeypatch):
    def save():
        hand_edit(root / "shop/cart.py", "sum(prices)", "sum(list(prices))")

    result, _, _ = ask_while(root, ROUNDING, is_coders_reply, save)
    assert result.status == "failed" and "stuart editable --conflicts" in result.text
    assert "sum(list(prices))" in (root / "shop/cart.py").read_text()
    unresolved = stuart(root, "editable", "--conflicts", "--json")
    assert unresolved.code == 1 and "conflict markers" in unresolved.json["error"]
    monkeypatch.setenv(
        "EDITOR", "sed -i -e '/^<<<<<<</,/^=======/d;/^>>>>>>>/d;s/m(prices/m(list(prices)/'"
    )
    assert stuart(root, "editable", "--conflicts").code == 0
    assert stuart(root, "ask", "--resume").code == 0
    assert "round(sum(list(prices)), 2)" in git(root, "show", "HEAD:shop/cart.py")


def test_a_switch_of_branch_stops_the_ask_and_keeps_the_draft(root):
    result, _, _ = ask_while(
        root, script(), is_coders_reply, lambda: git(root, "switch", "-qc", "other")
    )
    assert result.status == "failed" and "began on main, and git is now on other" in result.text
    assert "Switch back" in stuart(root, "ask", "--resume").err
    assert git(root, "rev-list", "--count", "other") == "1\n"
    git(root, "switch", "-q", "main")
    with Project.open(root) as project:
        assert RIGHT.split("\n")[0] in project.ask(resume=True, model=Scripted(script())).diff
    assert git(root, "rev-list", "--count", "main") == "2\n"
