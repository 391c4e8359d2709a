"""`stuart chat`, piped and in a real pseudo-terminal."""

import os
import pty
import re
import select
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest

from tests.support.asking import RIGHT, put, script
from tests.support.model_server import ModelServer, Raw
from tests.support.projects import STUART, git, make_project, stuart

EXPLAIN = [("explain", {})]
ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@pytest.fixture
def serve(monkeypatch):
    @contextmanager
    def serving(replies):
        with ModelServer(replies) as server:
            monkeypatch.setenv("STUART_BASE_URL", server.url)
            monkeypatch.setenv("STUART_MODEL", "scripted")
            yield server

    return serving


class Terminal:
    def __init__(self, shop, *arguments):
        self._keys, theirs = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "--wait", *STUART, *arguments],
            cwd=shop,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        os.close(theirs)
        self.shown, self._read = "", 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._keys)

    def type(self, keys):
        os.write(self._keys, keys.encode())

    def expect(self, text):
        end = time.monotonic() + 90
        while text not in self.shown[self._read :]:
            assert select.select([self._keys], [], [], max(end - time.monotonic(), 0))[0], (
                self.shown
            )
            self.shown += os.read(self._keys, 1 << 16).decode(errors="replace")
        self._read = self.shown.index(text, self._read) + len(text)

    def say(self, keys):
        # Each prompt turns bracketed paste on.
        self.expect("\x1b[?2004h")
        self.type(keys)


def test_piped_lines_are_messages_and_commands(shop, serve):
    replies = script(explainer=["By `shop.cart:with_tax`."])
    replies["planner"].insert(0, EXPLAIN)
    lines = (
        "\ufeffhow is tax added?\r\n\nadd a discount\n/diff\n/test\n/undo\n/cost\n/undo\n/nope\n"
    )
    with serve(replies) as server:
        ran = stuart(shop, "chat", "--json", stdin=lines.encode())
    answered, asked, diff, test, undo, cost, again, unknown = ran.json["turns"]
    assert (answered["status"], asked["status"], ran.code) == ("answered", "committed", 1)
    assert "how is tax added?" in server.requests[2].text
    assert diff["diff"] == asked["diff"] and "4 tests passed" in test["text"]
    assert "-def discount" in undo["diff"] and "discount" not in git(
        shop, "show", "HEAD:rendered/shop/cart.py"
    )
    assert cost["text"].startswith("6 requests") and ran.json["usage"]["requests"] == 6
    assert (again["status"], unknown["status"]) == ("failed", "failed")


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_input_that_is_not_utf_8_is_refused(shop, encoding):
    ran = stuart(shop, "chat", stdin="what is a café?\n".encode(encoding))
    assert ran.code == 2 and "not UTF-8" in ran.err


def test_the_twentieth_request_is_no_larger_than_the_fifth(shop, serve):
    questions = "".join(f"what is thing {number}?\n" for number in range(100, 120))
    with serve(lambda role, _: EXPLAIN if role == "planner" else "It is so. " * 200) as server:
        assert stuart(shop, "chat", stdin=questions.encode()).code == 0
    for role in ("planner", "explainer"):
        sizes = [request.tokens for request in server.requests if request.role == role]
        assert len(sizes) == 20 and sizes[0] < max(sizes[4:]) == sizes[4]


def test_a_person_completes_pastes_interrupts_and_goes_on(tmp_path, serve, monkeypatch):
    shop, is_coding = make_project(tmp_path / "shop", in_place=True), threading.Event()
    replies = script(coder=[Raw(delay=100), put(RIGHT)], explainer=["**Tax** \x1b[31mit is."])

    def reply(role, _):
        if role == "coder":
            is_coding.set()
        return replies[role].pop(0)

    monkeypatch.setenv("EDITOR", "sed -i s/included/too/")
    with serve(reply) as server, Terminal(shop, "chat") as terminal:
        terminal.say("/explain with_t\t")
        terminal.expect(":with_tax")
        terminal.type("\r")
        terminal.expect("\\x1b[31mit is.")
        terminal.say("\x1b[200~add a discount\nof some percent\x1b[201~\r")
        terminal.expect("› Step 1")
        assert is_coding.wait(90)
        terminal.type("\x03")
        terminal.expect("Any draft is kept")
        terminal.say("/diff\r")
        terminal.expect("+def test_discount")
        terminal.say("/resume\r")
        terminal.expect("Committed")
        terminal.say("/edit with_tax\r")
        terminal.expect("tax too")
        terminal.say("\x04")
        assert terminal.process.wait(30) == 0
    assert "shop.cart:with_tax" in server.requests[0].text.partition("## The request")[2][:40]
    assert "add a discount\nof some percent" in server.requests[1].text
    with Terminal(shop, "chat") as terminal:
        terminal.say("")
        terminal.expect(">")
        time.sleep(0.5)
        terminal.type("\x1b[A")
        terminal.expect("with_tax")


def test_an_interactive_ask_takes_a_correction_and_prints_the_diff_once(shop, serve):
    replies = script()
    replies["planner"] *= 2
    with (
        serve(replies) as server,
        Terminal(shop, "ask", "--interactive", "add a discount") as terminal,
    ):
        for question, answer in (
            ("correction]", "in percent"),
            ("correction]", ""),
            ("Commit this?", "y"),
        ):
            terminal.expect(question)
            terminal.type(f"{answer}\r")
        terminal.expect("cost unknown")
    assert "in percent" in server.requests[1].text
    assert ESCAPES.sub("", terminal.shown).count("+def discount") == 1
