import pytest

from stuart.edit.put_file import put_file
from stuart.errors import Refused
from stuart.records.model import Blob, Mode
from stuart.records.tree import Tree

TREE = Tree.of(
    [
        Blob("link", b"/etc", Mode.LINK),
        Blob("docs/a.md", b"\xef\xbb\xbfone\r\n"),
        Blob("run.sh", b"true\n", Mode.EXECUTABLE),
    ]
)


@pytest.mark.parametrize(
    "path",
    [
        *("../x", "/x", ".git/hooks/x", "stuart.toml", "stuart.db", "", "a//b", "..\\x", "a\nb"),
        *("link", "link/x", "run.sh/x", "docs", "Docs/b.md", "docs/A.md", ".env", "a.py"),
        *("~/x", "C:/x", "rendered/docs/a.md"),
    ],
)
def test_refuses_a_path_that_is_unsafe_or_taken(path):
    with pytest.raises(Refused):
        put_file(TREE, path, "x")


@pytest.mark.parametrize("text", ["-----BEGIN PRIVATE KEY-----\n", "\ud800"], ids=["key", "half"])
def test_refuses_what_cannot_be_stored(text):
    with pytest.raises(Refused):
        put_file(TREE, "a.txt", text)


def test_a_new_file_ends_with_a_newline():
    edit = put_file(TREE, "docs/b.md", "x")
    assert edit.changes == {"docs/b.md": Blob("docs/b.md", b"x\n")}
    assert edit.summary == "Added docs/b.md"
    assert not put_file(TREE.changed(edit.changes), "docs/b.md", "x").changes


def test_an_existing_file_keeps_its_style_and_mode():
    assert put_file(TREE, "docs/a.md", "two\n").changes["docs/a.md"].data == b"\xef\xbb\xbftwo\r\n"
    assert put_file(TREE, "run.sh", "false\n").changes["run.sh"].mode is Mode.EXECUTABLE


@pytest.mark.parametrize(("path", "data"), [("a.json", b"{}\n"), ("a.md", b"```json\n{}\n```\n")])
def test_a_fence_is_content_only_in_a_document(path, data):
    assert put_file(TREE, path, "```json\n{}\n```").changes[path].data == data


def test_refuses_newlines_that_were_escaped_twice():
    with pytest.raises(Refused, match="escaped twice"):
        put_file(TREE, "a.csv", "a\\nb\\n")
