"""An ask as a person at a terminal sees it."""

import os
import pty
import select
import signal
import subprocess
from contextlib import contextmanager, suppress

import pytest

from stuart.agent.usage import Tally, Usage
from tests.support.asking import ask, plan, roles, script
from tests.support.model_server import ModelServer, Raw
from tests.support.projects import STUART

PATIENCE_S = 120


class Terminal:
    def __init__(self, process, end):
        self.process, self._end, self.shown = process, end, b""

    def wait_for(self, text):
        while text.encode() not in self.shown:
            self._read()

    def answer(self, question, line):
        self.wait_for(question)
        os.write(self._end, f"{line}\n".encode())

    def exit_code(self):
        with suppress(OSError):
            while self._read():
                pass
        return self.process.wait(PATIENCE_S)

    def _read(self):
        assert select.select([self._end], [], [], PATIENCE_S)[0], self.shown
        self.shown += (data := os.read(self._end, 65536))
        return data


@contextmanager
def asking(root, replies, *arguments):
    ours, theirs = pty.openpty()
    with ModelServer(replies) as server:
        variables = os.environ | {"STUART_BASE_URL": server.url, "TERM": "xterm"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        process = subprocess.Popen([*STUART, "ask", *arguments], cwd=root, env=variables, **streams)
        os.close(theirs)
        try:
            yield Terminal(process, ours)
        finally:
            process.kill()
            process.wait()
            os.close(ours)


def test_a_terminal_is_asked_for_the_text_the_plan_and_the_diff(shop):
    title = "Take \x1b]0;owned\x07 [red]off"
    replies = script(planner=[[("submit_plan", {"tasks": [{"title": title}]})]])
    with asking(shop, replies, "--interactive") as terminal:
        terminal.answer("What should change?", "add a discount")
        terminal.answer("Carry out this plan?", "y")
        terminal.answer("Commit this?", "n")
        assert terminal.exit_code() == 0
    shown = terminal.shown.decode()
    assert "✓ Take \\x1b]0;owned\\x07 [red]off" in shown and "\x1b]0;" not in shown
    assert "\x1b[32m+def discount" in shown and "green, and not committed" in shown


def test_ctrl_c_keeps_the_work_and_says_how_to_go_on(shop):
    replies = script(coder=[Raw(delay=PATIENCE_S)])
    with asking(shop, replies, "add a discount") as terminal:
        terminal.wait_for("coder, ")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.exit_code() == 130
    assert b"stuart ask --resume" in terminal.shown and b"Traceback" not in terminal.shown
    assert terminal.shown.rfind(b"\x1b[?25h") > terminal.shown.rfind(b"\x1b[?25l")
    ran, requests = ask(shop, script(), "--resume")
    assert (ran.json["status"], roles(requests)) == ("committed", ["coder"])


@pytest.mark.parametrize(
    ("cost", "estimated", "line"),
    [
        (0.0125, False, "1 request, 1,250 tokens (coder 1,250); $0.0125."),
        (None, True, "1 request, about 1,250 tokens (coder 1,250); cost unknown."),
    ],
)
def test_the_last_line_gives_usage_by_role_and_the_cost_if_known(cost, estimated, line):
    tally = Tally(1, 1200, 50, cost)
    assert Usage(tally, {"coder": tally}, estimated).report().in_words() == line


def test_an_ask_that_is_cut_short_reports_what_it_spent(shop):
    architect = [[("tree", {})], *script()["architect"]]
    replies = script(planner=[plan("chore")], architect=architect, coder=[Raw(delay=PATIENCE_S)])
    with asking(shop, replies, "add a discount", "--json") as terminal:
        terminal.wait_for("coder, ")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.exit_code() == 130
    assert b'"usage": {"requests": 3, ' in terminal.shown
