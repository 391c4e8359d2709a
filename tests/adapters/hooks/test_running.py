import json
import subprocess
import sys

import pytest

from stuart import Project, VerifyResult
from stuart.adapters.hooks.turns import MOST_SEND_BACKS
from tests.support.projects import SHOP, git, hand_edit, make_repository, stuart
from tests.support.trees import write_files

CART, TESTS = "shop/cart.py", "tests/test_cart.py"
START, STOP = "UserPromptSubmit", "Stop"
RED = VerifyResult(ok=False, text="1 of 3 tests failed", exit_code=1)
GREEN = VerifyResult(ok=True, text="Verified")


@pytest.fixture
def plain(tmp_path, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    return make_repository(tmp_path / "plain", SHOP)


@pytest.fixture
def gate(monkeypatch):
    """Stands in for the gate where only the turns matter. It keeps the bases that it was given."""

    def verify(_, *, base, **__):
        verify.bases.append(base)
        if isinstance(verify.verdict, Exception):
            raise verify.verdict
        return verify.verdict

    verify.bases, verify.verdict = [], RED
    monkeypatch.setattr(Project, "verify", verify)
    return verify


def event_of(folder, name):
    return json.dumps({"hook_event_name": name, "session_id": "a/1", "cwd": str(folder)}).encode()


def send(folder, name):
    return Project(folder).hook("run", "claude", event=event_of(folder, name))


def head(folder):
    return git(folder, "rev-parse", "HEAD").strip()


def test_a_committed_weakening_is_questioned_once_and_the_persons_edit_is_not(plain, monkeypatch):
    hand_edit(plain / TESTS, "== 5", "> 0")
    send(plain, START)
    hand_edit(plain / TESTS, "== 3", "> 0")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00Z")
    git(plain, "commit", "-qam", "Pass")
    ran = stuart(plain, "hook", "run", "claude", stdin=event_of(plain, STOP))
    assert (ran.code, ran.out) == (2, "")
    assert "test_total" in ran.err
    assert "test_with_tax" not in ran.err
    assert "--allow" not in ran.err
    again = stuart(plain, "hook", "run", "claude", stdin=event_of(plain, STOP))
    assert again.code == 0
    assert "test_total" in again.json["systemMessage"]


@pytest.mark.parametrize("keeps_editing", [False, True])
def test_send_backs_end_and_the_work_stays_owed(plain, gate, keeps_editing):
    base = head(plain)
    send(plain, START)
    write_files(plain, {CART: ""})
    git(plain, "commit", "-qam", "Break")
    for attempt in range(MOST_SEND_BACKS):
        assert RED.text in send(plain, STOP).refusal
        # Gemini CLI starts a turn for each send-back.
        send(plain, START)
        write_files(plain, {CART: "#" * attempt} if keeps_editing else {})
    last = send(plain, STOP)
    assert last.exit_code == 0
    assert "still red" in last.notice
    assert keeps_editing or len(gate.bases) == 1

    send(plain, START)
    write_files(plain, {"more.py": ""})
    assert send(plain, STOP).exit_code == 2
    assert set(gate.bases) == {base}


def test_files_that_are_dirty_but_unchanged_are_not_verified_again(plain, gate):
    gate.verdict = GREEN
    write_files(plain, {CART: "A = 1\n"})
    for name in (STOP, STOP, START, STOP):
        assert send(plain, name).ok
    assert len(gate.bases) == 1
    write_files(plain, {CART: "A = 2\n"})
    send(plain, STOP)
    assert len(gate.bases) == 2


def test_an_idle_turn_imports_neither_typer_nor_the_gate(plain):
    command = [sys.executable, "-X", "importtime", "-m", "stuart", "hook", "run", "claude"]
    ran = subprocess.run(command, cwd=plain, input=event_of(plain, STOP), capture_output=True)
    assert (ran.returncode, ran.stdout) == (0, b"")
    assert b"typer" not in ran.stderr
    assert b"stuart.project" not in ran.stderr


def test_a_branch_that_the_agent_checks_out_is_not_its_work(plain, gate, monkeypatch):
    git(plain, "switch", "-qc", "theirs")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00Z")
    git(plain, "commit", "-q", "--allow-empty", "-m", "Theirs")
    git(plain, "switch", "-q", "main")
    send(plain, START)
    git(plain, "switch", "-q", "theirs")
    send(plain, STOP)
    assert gate.bases == [head(plain)]


@pytest.mark.parametrize(
    "fault", [KeyError("lost"), VerifyResult(ok=False, text="Redis is lost", exit_code=2)]
)
def test_a_fault_is_told_to_the_person_only(plain, gate, fault):
    gate.verdict = fault
    write_files(plain, {CART: ""})
    result = send(plain, STOP)
    assert (result.exit_code, result.refusal) == (0, "")
    assert "lost" in json.loads(result.text)["systemMessage"]


def test_bad_input_and_other_events_send_nobody_back(tmp_path):
    for event, cause in ((b"\xff[", "JSON object"), (event_of(tmp_path, STOP), "git repository")):
        result = Project(tmp_path).hook("run", "claude", event=event)
        assert result.exit_code == 0
        assert cause in result.notice
    assert send(tmp_path, "PreToolUse").text == ""


def test_the_git_hook_judges_what_is_staged_and_not_the_disk(plain):
    Project(plain).hook("install", "git")
    hand_edit(plain / CART, "sum(prices)", "max(prices)")
    git(plain, "add", CART)
    hand_edit(plain / CART, "max(prices)", "sum(prices)")
    refused = stuart(plain, "hook", "run", "git")
    assert refused.code == 2
    assert "test_total" in refused.err

    # `commit PATH` stages in an index of its own, which has neither of these faults.
    write_files(plain, {"tests/test_loose.py": "def test_loose():\n    assert 0\n"})
    write_files(plain, {"shop/__init__.py": "NAME = 'shop'\n"})
    command = ["git", "commit", "-qm", "Name", "shop/__init__.py"]
    ran = subprocess.run(command, cwd=plain, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert "3 tests passed" in ran.stderr
