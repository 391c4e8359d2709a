import sqlite3
from contextlib import closing
from html.parser import HTMLParser

import pytest

from tests.support.asking import ask, script
from tests.support.projects import (
    call,
    draft_edit,
    git,
    make_project,
    opened,
    publish_ungated,
    stuart,
)

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
HOSTILE = "- <script>alert(1)</script> [x](http://a) `b` {{ 7 * 7 }}\n# heading"


def commit(root, message):
    ran = stuart(root, "commit", "-m", message, "--allow-test-changes")
    assert ran.code == 0, ran.err


def tags_in(page):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


@pytest.mark.parametrize("in_place", [False, True])
def test_a_branch_is_summarised_by_record(tmp_path, in_place):
    root = make_project(tmp_path / "shop", in_place=in_place)
    git(root, "checkout", "-qb", "feature")
    ask(root, script(), "--", HOSTILE)
    call(root, "rename", name="with_tax", new_name="gross")
    call(root, "patch", name="shop.cart:total", old="(prices):", new="(prices, start=0):")
    call(root, "put", target="shop.cart", source="def spare():\n    return '</pre><img>'\n")
    call(root, "patch", name="test_total", old="== 3", new="> 0")
    call(root, "remove", name="README.md")
    commit(root, "Several things")

    ran = stuart(root, "review", "--html", tmp_path / "page.html", "--json")
    review, text = ran.json, ran.json["markdown"]
    changes = {
        (change["action"], change["name"], change["old_name"]) for change in review["changes"]
    }
    assert changes >= {
        ("added", "shop.cart:discount", None),
        ("changed", "shop.cart:total", None),
        ("renamed", "shop.cart:gross", "shop.cart:with_tax"),
        ("removed", "README.md", None),
    }
    assert [commit["kind"] for commit in review["commits"]] == ["ask", "commit"]
    assert review["untested"] == ["shop.cart:spare"]
    (signature,) = review["signatures"]
    assert signature["after"] == "def total(prices, start=0)"
    assert signature["callers"]["shop.cart:discount"] is True
    assert ["shop.cart:gross", "shop.cart:total"] in review["links"]

    assert text.index("tests.test_cart:test_total") < text.index("### Commits")
    assert "1. Step 1" in text and "4 tests passed" in text and "flowchart LR" in text
    assert "<script>" not in text and "\n# heading" not in text and "[x](" not in text
    page = (tmp_path / "page.html").read_text()
    tags = tags_in(page)
    assert not {"script", "img", "link"} & {tag for tag, _ in tags}
    assert all(attributes["href"].startswith("#") for tag, attributes in tags if tag == "a")
    assert "&lt;script&gt;" in page and "{{ 7 * 7 }}" in page and "<svg" in page


def test_work_that_reached_main_meanwhile_is_not_the_branchs(tmp_path):
    root = make_project(tmp_path)
    git(root, "branch", "feature")
    call(root, "put_file", path="main.txt", text="on main\n")
    commit(root, "On main")
    assert [change["name"] for change in stuart(root, "review", "--json").json["changes"]] == [
        "main.txt"
    ]
    git(root, "checkout", "-q", "feature")
    assert "No record differs" in stuart(root, "review", "--base", "main").out


@pytest.mark.parametrize("base", ["nowhere", "--output=x"])
def test_a_wrong_base_is_one_line(tmp_path, base):
    ran = stuart(make_project(tmp_path), "review", f"--base={base}")
    assert ran.code == 2 and "--base" in ran.err and ran.err.count("\n") == 1


@pytest.mark.parametrize(
    ("details", "is_damaged"),
    [
        ('{"tests": {}, "ask": {}, "unknown": 1}', False),
        ('{"tests": null, "ask": {"plan": [{"title": "Do"}], "usage": null}}', False),
        ('{"ask": 1}', True),
        ('{"ask": {"plan": [{}]}}', True),
        ('{"ask": {"usage": {"total_tokens": "many"}}}', True),
        ('{"tests": {"untested": [[]]}}', True),
    ],
)
def test_odd_details_are_shown_or_refused_with_no_traceback(root, tmp_path, details, is_damaged):
    git(root, "reset", "-q", git(root, "commit-tree", "-m", "Empty", EMPTY_TREE).strip())
    git(root, "commit", "-q", "--allow-empty", "-m", "Next")
    with closing(sqlite3.connect(root / "stuart.db", isolation_level=None)) as connection:
        connection.execute("UPDATE commits SET details = ?", [details])
    for command in (["log"], ["stats"], ["review", "--html", tmp_path / "page.html"]):
        ran = stuart(root, *command)
        assert ran.code == (2 if is_damaged else 0)
        assert ("stuart.db cannot be used" in ran.err) == is_damaged


def test_unchanged_callers_come_first_and_control_characters_are_inert(tmp_path):
    callers = "".join(f"\n\ndef user{number}():\n    return rate()\n" for number in range(37))
    root = make_project(tmp_path / "shop", {"rates.py": f"def rate():\n    return 1\n{callers}"})
    with opened(root) as workspace:
        draft_edit(workspace, "rates.py", "def rate():", "def rate(by=1):  # \x1b[2J \u202e")
        draft_edit(workspace, "rates.py", "def user0():", "def user0():  # changed")
        publish_ungated(workspace, "Red \x1b[31m @team\n\nBell \x07 \x9b")
    review = stuart(root, "review", "--html", tmp_path / "page.html", "--json").json
    assert list(review["signatures"][0]["callers"].values()) == [False] * 36 + [True]
    page = (tmp_path / "page.html").read_text()
    for text in (review["markdown"], page):
        assert all(f"rates:user{number}" in text for number in range(37))
    for text in (review["markdown"], page, stuart(root, "stats").out):
        assert r"Red \x1b" in text
        assert text.replace("\n", "").isprintable()
    assert "&#64;&#8203;team" in review["markdown"]


def test_the_bases_database_is_read_once_and_what_is_kept_never_misleads(tmp_path):
    root = make_project(tmp_path / "shop")
    kept, ids = root / ".stuart/review-base", []
    with opened(root) as workspace:
        for _ in range(2):
            draft_edit(workspace, "README.md", "Shop", "Shop!")
            ids.append(publish_ungated(workspace).id)

    def reviewed(base):
        ran = stuart(root, "review", "--base", base, "--json", "--verbose")
        was_read = ":./stuart.db" in ran.err
        return [commit["id"] for commit in ran.json["commits"]], was_read

    assert reviewed("HEAD~2") == (ids, True)
    assert reviewed("HEAD~2") == (ids, False)
    assert reviewed("HEAD~1") == (ids[1:], True)
    for damaged in (kept.read_bytes()[:-1], b"", b"\xff"):
        kept.write_bytes(damaged)
        assert reviewed("HEAD~1") == (ids[1:], True)
