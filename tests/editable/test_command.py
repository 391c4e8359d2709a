import os
import shlex
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from stuart.cli.app import Invocation
from tests.support.projects import SHOP, STUART, call, git, hand_edit, make_project, stuart

CART = SHOP["shop/cart.py"]
HARMLESS = ("sum(prices)", "sum(prices, 0)")
BREAKING = ("sum(prices)", "max(prices)")
PRELUDE = """
import json, pathlib, subprocess, sys, time
paths = [pathlib.Path(name) for name in sys.argv[1:] if not name.startswith("-")]

def swap(old, new, at=0):
    text = paths[at].read_text()
    assert old in text, text
    paths[at].write_text(text.replace(old, new))

def wait_for(path, text):
    deadline = time.time() + 120
    while text not in pathlib.Path(path).read_text():
        assert time.time() < deadline
        time.sleep(0.05)
"""


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Makes a script the editor: one with arguments, and a space in its path."""

    def use(body):
        script = tmp_path / "my editor.py"
        script.write_text(PRELUDE + textwrap.dedent(body))
        monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-S", str(script), "--wait"]))

    return use


def swapping(*pairs):
    return "".join(f"swap{pair!r}\n" for pair in pairs)


def cart(root):
    return (root / "rendered/shop/cart.py").read_text()


def drafted(root):
    return [entry["name"] for entry in stuart(root, "status", "--json").json["draft"]]


def kept_text(ran):
    return Path(ran.json["buffers"][0]).read_text()


def test_an_edit_is_gated_and_committed_as_a_one_line_diff(root, editor):
    editor(swapping(HARMLESS) + "assert paths[0].suffix == '.py'")
    ran = stuart(root, "editable", "total", "--json")
    assert (ran.code, ran.json["status"], ran.json["ran"]) == (0, "committed", 3)
    assert cart(root) == CART.replace(*HARMLESS)
    assert git(root, "show", "--numstat", "--format=%s", "--", "rendered").split("\n")[::2] == [
        "Edit shop.cart:total",
        "1\t1\trendered/shop/cart.py",
    ]
    assert git(root, "status", "--porcelain") == ""
    assert not list((root / ".stuart/editable").iterdir())


def test_saving_with_no_change_changes_nothing_even_if_the_editor_restyles(tmp_path, editor):
    files = {"a.py": b"\xef\xbb\xbfA = 1\r\nB = 2", "b.py": b"C = 1\r\n", "notes.txt": b"a\r\nb"}
    root = make_project(tmp_path / "project", files)
    before = (root / "stuart.db").read_bytes()
    editor("for path in paths: path.write_text(path.read_text('utf-8-sig').rstrip() + '\\n')")
    ran = stuart(root, "editable", "a", "b:C", "notes.txt", "--json")
    assert (ran.code, ran.json["status"]) == (0, "unchanged")
    assert (root / "stuart.db").read_bytes() == before


def test_records_of_two_modules_and_a_file_are_one_commit_and_the_test_edit_is_allowed(
    root, editor
):
    editor(swapping(("0.25", "0.5"), ("== 5", "== 6"), ("Shop", "Store", 1)))
    ran = stuart(root, "editable", "TAX", "test_with_tax", "README.md", "-m", "Raise the tax")
    assert ran.code == 0, ran.err
    newest = stuart(root, "log", "--json").json["commits"][0]
    assert (newest["message"], newest["kind"]) == ("Raise the tax", "editable")
    assert newest["test_changes"] == ["tests.test_cart:test_with_tax"]
    assert len(newest["changes"]) == 3


def test_a_lost_heading_is_refused_rather_than_guessed(root, editor):
    editor(swapping(("# stuart: from tests/test_cart.py\n", "")))
    ran = stuart(root, "editable", "TAX", "test_with_tax")
    assert ran.code == 1
    assert "must have the line `# stuart: from tests/test_cart.py`" in ran.err


def test_a_new_module_gets_its_package_and_an_empty_one_is_not_made(root, editor):
    editor("paths[0].write_text('RATE = 1\\n')")
    assert stuart(root, "editable", "shop.tax.rates", "shop.unused", "--no-commit").code == 0
    assert sorted(drafted(root)) == ["shop.tax", "shop.tax.rates", "shop.tax.rates:RATE"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("totl", "shop.cart:total"),
        ("shop.cart:nothing", "Nothing is named"),
        ("shop.cart.totl", "shop.cart:total"),
        ("../x.py", "not a plain path"),
        (".git/hooks/pre-commit", "belongs to git"),
        ("stuart.toml", "stuart.toml"),
        ("./.env", "secrets"),
    ],
)
def test_a_bad_name_opens_nothing(root, editor, name, said):
    editor("sys.exit('opened')")
    ran = stuart(root, "editable", name)
    assert (ran.code, said in ran.err) == (1, True), ran.err
    assert not (root / ".stuart/editable").exists()


@pytest.mark.parametrize(("value", "said"), [("", "No editor"), ("no-such-editor -w", "no editor")])
def test_a_missing_editor_is_a_set_up_error(root, monkeypatch, value, said):
    monkeypatch.setenv("EDITOR", value)
    ran = stuart(root, "editable", "total")
    assert (ran.code, said in ran.err) == (2, True)


@pytest.mark.parametrize("name", ["total", "shop.cart"])
def test_a_syntax_error_keeps_the_buffer_and_resume_reopens_it(root, editor, name):
    editor(swapping(("sum(prices)", "sum(prices, 0")))
    ran = stuart(root, "editable", name, "--json")
    line = kept_text(ran).split("\n").index("    return sum(prices, 0") + 1
    assert ran.code == 1
    assert f"line {line}: '(' was never closed" in ran.json["error"]
    assert ran.json["buffers"][0] in ran.json["error"]
    editor(swapping(("prices, 0", "prices, 0)")))
    assert stuart(root, "editable", "--resume", "--no-commit").code == 0
    assert drafted(root) == ["shop.cart:total"]
    assert "No buffer is kept" in stuart(root, "editable", "--resume").err


def test_a_red_gate_keeps_the_buffer_and_on_a_terminal_offers_to_reopen(root, editor, monkeypatch):
    editor(swapping(BREAKING))
    ran = stuart(root, "editable", "total", "--json")
    assert (ran.code, ran.json["status"]) == (1, "red")
    assert "tests/test_cart.py::test_total" in ran.json["failed"]
    assert "max(prices)" in kept_text(ran)
    assert (cart(root), drafted(root)) == (CART, [])

    monkeypatch.setattr(Invocation, "is_interactive", True)
    editor("swap(*(('max', 'min') if 'max' in paths[0].read_text() else ('min(', '0 + sum(')))")
    ran = stuart(root, "editable", "--resume", "total", stdin=b"y\n")
    assert (ran.code, "Reopen the editor?" in ran.err) == (0, True), ran.err
    assert "0 + sum(prices)" in cart(root)


def test_an_editor_that_returns_at_once_leaves_a_buffer_to_resume(root, monkeypatch):
    monkeypatch.setattr("stuart.editable.editor.AT_ONCE_S", 600)
    monkeypatch.setenv("VISUAL", "true")
    monkeypatch.setenv("EDITOR", "false")
    ran = stuart(root, "editable", "total")
    (buffer,) = (root / ".stuart/editable").glob("*/cart.py")
    assert (ran.code, "returned at once" in ran.out, str(buffer) in ran.out) == (0, True, True)
    hand_edit(buffer, *HARMLESS)
    assert stuart(root, "editable", "--resume", "--no-commit").code == 0
    assert drafted(root) == ["shop.cart:total"]


def test_an_editor_that_fails_takes_nothing_in(root, editor):
    editor(swapping(HARMLESS) + "sys.exit(1)")
    ran = stuart(root, "editable", "total", "--json")
    assert (ran.code, cart(root)) == (1, CART)
    assert HARMLESS[1] in kept_text(ran)


def kept_buffer(root, editor, name, *change):
    editor(swapping(change) + "sys.exit(1)")
    ran = stuart(root, "editable", name, "--json")
    editor("")
    return ran


def test_a_change_underneath_the_buffer_is_merged(root, editor):
    kept_buffer(root, editor, "shop.cart", *HARMLESS)
    hand_edit(root / "rendered/shop/cart.py", "tax included", "with tax")
    assert "stuart import" in stuart(root, "editable", "--resume").err
    assert "stuart import" in stuart(root, "editable", "total").err
    stuart(root, "import")
    assert stuart(root, "editable", "--resume").code == 0
    assert cart(root) == CART.replace(*HARMLESS).replace("tax included", "with tax")


def test_a_change_to_the_same_line_underneath_the_buffer_is_refused(root, editor):
    opened = kept_buffer(root, editor, "total", *HARMLESS)
    call(root, "patch", name="total", old="sum(prices)", new="0 + sum(prices)")
    ran = stuart(root, "editable", "--resume")
    assert (ran.code, "shop.cart:total changed underneath" in ran.err) == (1, True)
    assert HARMLESS[1] in kept_text(opened)
    assert "0 + sum(prices)" in stuart(root, "show", "total").out


def test_the_rest_of_the_draft_is_neither_committed_nor_lost(root, editor):
    call(root, "patch", name="Cart.count", old="len(self.prices)", new="-1")
    editor(swapping(HARMLESS))
    assert stuart(root, "editable", "total").code == 0
    assert (cart(root), drafted(root)) == (CART.replace(*HARMLESS), ["shop.cart:Cart.count"])


def test_fixing_a_draft_commits_it_but_does_not_allow_its_other_test_changes(root, editor):
    call(root, "patch", name="total", old=BREAKING[0], new=BREAKING[1])
    call(root, "patch", name="test_count", old="== 1", new=">= 0")
    editor(swapping((BREAKING[1], HARMLESS[1])))
    ran = stuart(root, "editable", "total", "--json")
    assert (ran.code, ran.json["status"], cart(root)) == (1, "needs_approval", CART)
    editor("")
    assert stuart(root, "editable", "--resume", "--allow-test-changes").code == 0
    assert (cart(root), drafted(root)) == (CART.replace(*HARMLESS), [])


def test_watch_commits_each_save_and_keeps_what_others_commit_between(root, editor):
    editor(
        f"""
        cart = {str(root / "rendered/shop/cart.py")!r}
        swap{HARMLESS!r}
        wait_for(cart, "prices, 0")
        change = json.dumps(dict(name="with_tax", old="included", new="and all"))
        command = [*{STUART!r}, "-C", {str(root)!r}, "call", "patch", change]
        while "Another Stuart" in subprocess.run(command, capture_output=True, text=True).stderr:
            pass
        swap("prices, 0", "prices")
        """
    )
    ran = stuart(root, "editable", "shop.cart", "--watch", "--json")
    assert (ran.code, len(ran.json["commits"])) == (0, 2), ran.err
    assert cart(root) == CART.replace("included", "and all")


def test_watch_outlives_a_bad_save_and_an_editor_that_returns_at_once(root):
    process = subprocess.Popen(
        [*STUART, "-C", root, "editable", "total", "--watch", "--no-commit"],
        env=os.environ | {"EDITOR": "true"},
        stderr=subprocess.PIPE,
        text=True,
    )
    with process:
        try:
            assert "Watching" in process.stderr.readline()
            (buffer,) = (root / ".stuart/editable").glob("*/cart.py")
            assert not ends_soon(process)
            hand_edit(buffer, "sum(prices)", "sum(prices, 0")
            assert any("Syntax error" in line for line in process.stderr)
            hand_edit(buffer, "prices, 0", "prices, 0)")
            assert any("in the draft" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert drafted(root) == ["shop.cart:total"]


def ends_soon(process):
    """Whether it ends within the second in which its editor does."""
    try:
        process.wait(1)
    except subprocess.TimeoutExpired:
        return False
    return True
