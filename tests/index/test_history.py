from contextlib import closing

import pytest

from stuart.index import history
from stuart.index.index import Index
from stuart.layout import Layout
from tests.support.projects import (
    draft_edit,
    git,
    hand_edit,
    make_project,
    make_repository,
    opened,
    publish_ungated,
)
from tests.support.trees import tree_of

SOURCE = """\
class Till:
    def first(self, amount):
        return amount + 1

    async def other(self, amount):
        return amount + 2
"""
FILES = {"till.py": SOURCE}
QUERY = "the amount is off by a penny"


def best(root):
    with closing(Index(Layout(root, in_place=True))) as index:
        return index.search(tree_of(FILES), QUERY)[0].name


@pytest.fixture
def root(tmp_path):
    """A project in a folder of a repository, whose last commit is worded like QUERY."""
    make_repository(tmp_path, {"app/till.py": SOURCE.replace("+ 2", "+ 3")})
    hand_edit(tmp_path / "app/till.py", "+ 3", "+ 2")
    git(tmp_path, "commit", "-am", "Stop losing pennies")
    return tmp_path / "app"


def test_a_commit_worded_like_the_query_raises_what_it_changed_while_it_leads_to_head(root):
    assert best(root) == "till:Till.other"
    git(root, "checkout", "--detach", "HEAD^")
    assert best(root) == "till:Till.first"
    git(root, "checkout", "-")
    assert best(root) == "till:Till.other"


def test_a_sweeping_commit_counts_for_nothing(root, monkeypatch):
    monkeypatch.setattr(history, "MAX_MODULES", 0)
    assert best(root) == "till:Till.first"


def test_a_partial_clone_is_searched_without_downloading(root, tmp_path_factory):
    clone = tmp_path_factory.mktemp("clone")
    git(root, "config", "uploadpack.allowFilter", "true")
    git(root, "clone", "--filter=blob:none", root.parent.as_uri(), str(clone))
    packs = sorted(clone.glob(".git/objects/pack/*.pack"))
    assert best(clone / "app") == "till:Till.first"
    assert sorted(clone.glob(".git/objects/pack/*.pack")) == packs


def test_stuarts_own_commits_count_without_git(tmp_path):
    make_project(tmp_path, FILES, in_git=False)
    with opened(tmp_path) as workspace:
        assert workspace.index.search(workspace.tree, QUERY)[0].name == "till:Till.first"
        draft_edit(workspace, "till.py", "+ 2", "+ 3")
        publish_ungated(workspace, "Stop losing pennies")
        assert workspace.index.search(workspace.tree, QUERY)[0].name == "till:Till.other"
