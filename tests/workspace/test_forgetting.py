import json
import random
import string
import subprocess
import sys

import pytest

from stuart import Project, Refused
from stuart.debug import without_secrets
from stuart.store.forgetting import MARK
from tests.support import asking
from tests.support.projects import (
    SHOP,
    call,
    draft_edit,
    git,
    hand_edit,
    make_project,
    opened,
    publish_ungated,
    stuart,
)

PLAIN = "correct-horse-battery"
CART = "shop/cart.py"


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def holding(folder, secret):
    files = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return [path.name for path in files if secret.encode() in path.read_bytes()]


def change(root, old, new, message="Change", path=CART):
    with opened(root) as workspace:
        draft_edit(workspace, path, old, new)
        return publish_ungated(workspace, message).id


def forget(root, *flags):
    return stuart(root, "forget", *flags, stdin=f"{PLAIN}\n".encode())


def test_known_shapes_are_masked_and_what_only_resembles_them_is_not():
    pem = "\n".join(["-----BEGIN {0}-----", *[made_up(64)] * 9, "-----END {0}-----"])
    tokens = [
        "ghp_" + made_up(36),
        "glpat-" + made_up(20),
        "hf_" + made_up(34, string.ascii_letters),
    ]
    for secret in (*tokens, pem.format("RSA PRIVATE KEY")):
        assert without_secrets(f"Use é {secret} here") == "Use é [key] here"
    address = "postgres://shop:{}@db.shop.invalid/shop"
    assert without_secrets(address.format(made_up(12))) == address.format("[key]")
    harmless = f"Revert {made_up(40, '0123456789abcdef')}; see {address.format('shop')}"
    assert without_secrets(harmless) == harmless


def test_ordinary_text_does_not_load_the_rules():
    code = (
        "import sys; from stuart.debug import without_secrets; "
        "without_secrets('Add an api_key to test_HttpClient_retries_twice, as in 3fa9c1d20b77'); "
        "assert 'kingfisher_sdk' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_token_in_an_ask_or_a_reply_is_stored_nowhere(root, tmp_path):
    typed, quoted = "ghp_" + made_up(36), "glpat-" + made_up(20)
    task = {"title": "Discount", "detail": f"Beside {quoted}.", "kind": "feature"}
    replies = asking.script(planner=[[("submit_plan", {"tasks": [task]})]])
    flags = "--record", tmp_path / "recording.jsonl"
    ran, requests = asking.ask(root, replies, f"Add a discount for {typed}", "--plan-only", *flags)
    assert "replaced with [key]" in ran.err
    assert typed not in requests[0].text
    assert holding(tmp_path, typed) + holding(tmp_path, quoted) == []
    change(root, "0.25", "1 / 4", f"Use {typed}")
    assert holding(tmp_path, typed) == []
    assert git(root, "log", "-1", "--format=%s") == "Use [key]\n"


@pytest.mark.parametrize("in_place", [False, True])
def test_forget_waits_for_the_tree_then_leaves_it_only_in_git(tmp_path, in_place):
    root = make_project(tmp_path, SHOP | {"README.md": f"# Shop {PLAIN}\n"}, in_place=in_place)
    change(root, "TAX =", f"KEY = {PLAIN!r}\nTAX =", f"Log in with {PLAIN}")
    leak = git(root, "rev-parse", "HEAD").strip()
    refused = forget(root)
    assert (refused.code, CART in refused.err, PLAIN in refused.err) == (1, True, False)
    change(root, PLAIN, "", path="README.md")
    removal = change(root, PLAIN, "")
    assert stuart(root, "search", "KEY").code == 0
    (root / ".stuart/transcripts").mkdir()
    (root / ".stuart/transcripts/old.md").write_text(f"The user: {PLAIN}")
    (root / "stuart.db-wal").write_text(PLAIN)
    ids = [commit["id"] for commit in stuart(root, "log", "--json").json["commits"]]

    ran = forget(root, "--json")
    assert (ran.json["commits"], ran.json["versions"], ran.json["state_files"]) == (1, 2, 1)
    assert ran.json["git"]["messages"] == [leak]
    assert ran.json["git"]["in_files"][CART if in_place else f"rendered/{CART}"] == [leak]
    assert holding(root, PLAIN) == []
    assert git(root, "status", "--porcelain") == ""
    assert [commit["id"] for commit in stuart(root, "log", "--json").json["commits"]] == ids
    assert [stuart(root, command).code for command in ("check", "stats")] == [0, 0]

    database, again = (root / "stuart.db").read_bytes(), forget(root)
    assert f"the message of {leak[:12]}" in again.out
    assert (root / "stuart.db").read_bytes() == database
    if not in_place:
        assert stuart(root, "revert", removal).code == 0
        assert stuart(root, "show", "shop.cart:KEY").out == f"KEY = {MARK!r}\n"


def test_forget_is_refused_while_the_draft_or_the_disk_holds_it(root):
    assert stuart(root, "forget", stdin=b"abc").code == 2
    call(root, "put_file", path="notes.txt", text=PLAIN)
    with Project.open(root) as project:
        with pytest.raises(Refused, match="The draft still holds it, in notes.txt"):
            project.forget(PLAIN)
        project.discard()
        hand_edit(root / "rendered/README.md", "Shop", PLAIN)
        with pytest.raises(Refused, match="An edit on disk"):
            project.forget(PLAIN)
        hand_edit(root / "rendered/README.md", PLAIN, "Shop")
        assert project.forget(PLAIN).state_files == 1


@pytest.mark.parametrize(("ours", "theirs"), [("main", "other"), ("other", "main")])
def test_a_merge_does_not_bring_back_what_one_branch_forgot(tmp_path, ours, theirs):
    root = make_project(tmp_path, {CART: f"KEY = {json.dumps(PLAIN)}\n\nTAX = 0.25\n"})
    git(root, "checkout", "-qb", "other")
    change(root, "0.25", "1 / 4")
    git(root, "checkout", "-q", "main")
    change(root, PLAIN, "")
    assert forget(root).code == 0
    git(root, "checkout", "-q", ours)
    git(root, "merge", theirs, check=False)
    assert stuart(root, "merge").code == 0
    assert PLAIN.encode() not in (root / "stuart.db").read_bytes()
    assert (stuart(root, "check").code, git(root, "status", "--porcelain")) == (0, "")
