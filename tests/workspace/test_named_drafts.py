import json

import pytest

from stuart import Project
from tests.support.asking import patch
from tests.support.projects import opened, stuart
from tests.support.queueing import Backlog, adding, serving


def put(root, draft, source):
    arguments = json.dumps({"target": "shop.cart", "source": source})
    assert stuart(root, "call", "put", arguments, "--draft", draft).code == 0


def test_each_draft_has_its_own_edits_and_lands_on_the_newest_state(root):
    put(root, "", "PLAIN = 1\n")
    put(root, "a", "TAX = 1 / 4\n")
    put(root, "b", "TAX = 2 / 8\n")
    put(root, "c", "OTHER = 1\n")
    assert [draft["name"] for draft in stuart(root, "drafts", "--json").json["drafts"]] == [*"abc"]
    assert stuart(root, "--draft", "a", "commit", "-m", "A").code == 0
    assert "`stuart discard --draft b`" in stuart(root, "status", "--draft", "b").out
    assert stuart(root, "discard", "--draft", "b").code == 0
    with Project(root, draft="c") as project:
        assert "TAX = 1 / 4" in project.show("shop.cart").text
        assert [change.name for change in project.status().draft] == ["shop.cart:OTHER"]
        assert [draft.name for draft in project.drafts().drafts] == ["c"]
    assert "+PLAIN" in stuart(root, "diff").out


def test_a_draft_that_is_in_use_keeps_no_other_waiting(root):
    with opened(root) as workspace, workspace.writing(), workspace.with_draft("a").drafting():
        put(root, "b", "OTHER = 1\n")


@pytest.mark.parametrize("name", ["../up", ".hidden", "a/b", "a b", "x" * 65])
def test_a_name_cannot_lead_elsewhere(root, name):
    ran = stuart(root, "status", "--draft", name)
    assert ran.code == 2 and "cannot name a draft" in ran.err


def test_an_ask_mends_what_a_commit_breaks_while_it_works(root):
    replies = adding("quarter", body="RATE", value="4")
    replies["coder"].append(patch("shop.cart:quarter", "RATE", "4"))
    put(root, "", "RATE = 4\n")
    stuart(root, "commit", "-m", "Add a rate")

    def commit_meanwhile(request, role):
        if role == "tester":
            with Project(root) as other:
                other.call("patch", name="shop.cart:RATE", old="4", new="5")
                assert other.commit("Raise it").ok

    with (
        serving(Backlog({"add it": replies}, commit_meanwhile)),
        Project(root, draft="a") as project,
    ):
        result = project.ask("add it")
        assert (result.status, result.attempts) == ("committed", 2), result.text
        assert project.log().commits[1].message == "Raise it"
