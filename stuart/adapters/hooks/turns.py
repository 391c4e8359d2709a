"""Answer an agent's hook: note the files when a turn starts, and verify them when it stops."""

from __future__ import annotations

import json
import os

from stuart.adapters.hooks.answers import Answer, digest
from stuart.adapters.hooks.clients import CLIENTS
from stuart.adapters.hooks.session import SessionState
from stuart.adapters.hooks.worktree import Worktree
from stuart.errors import StuartError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from stuart import VerifyResult

MOST_SEND_BACKS = 3
_MEND = "Fix the code, and leave the existing tests as they were. Stuart runs again when you stop."
_RESTORE = (
    "Undo that, and make the code pass the tests as they were. If the request cannot be met "
    "without it, or it is not your edit, tell the user why: the decision is theirs."
)


def answer(folder: str, agent: str, event: str | bytes) -> Answer:
    """Never raises: a client takes the exit code of a set-up error for a send-back."""
    try:
        return _answer(folder, agent, _parsed(event))
    except Exception as error:
        return Answer.of_fault(error)


def _parsed(event: str | bytes) -> dict[str, object]:
    try:
        fields = json.loads(event)
    except ValueError:
        fields = None
    if not isinstance(fields, dict) or "hook_event_name" not in fields:
        raise StuartError(
            "Its hook needs a JSON object with hook_event_name on stdin, as an agent sends it.",
            "By hand, run `stuart verify`.",
        )
    return fields


def _answer(folder: str, agent: str, event: dict[str, object]) -> Answer:
    client, name = CLIENTS[agent], event["hook_event_name"]
    if name not in (client.start, client.stop):
        return Answer()
    worktree = _worktree(os.path.join(folder, str(event.get("cwd") or "")), agent)
    status = worktree.status()
    session = SessionState(worktree, f"{agent}-{event.get('session_id', '')}", status)
    if name == client.start:
        session.start_turn()
        return Answer()
    # Taken now: what is edited while the tests run has not been judged.
    stamp = status.stamp
    if stamp == session.stamp:
        return _concluded(session, stamp, session.refusal)
    from stuart import Project

    try:
        with Project(worktree.folder) as project:
            result = project.verify(base=session.base_now(), stop_early=True)
    except Exception:
        session.end_turn(stamp, is_verified=False)
        raise
    refusal = _refusal(session, result)
    session.is_verified, session.notice = result.ok, _notice(result)
    session.refusal = "" if result.needs_approval else refusal
    return _concluded(session, stamp, refusal)


def _concluded(session: SessionState, stamp: str, refusal: str) -> Answer:
    """Send the agent back, or else end its turn and tell the person."""
    if refusal and session.send_backs < MOST_SEND_BACKS:
        # Counted first: if that fails, there would be no bound.
        session.send_back(stamp)
        return Answer(refusal=refusal)
    notice = session.notice
    session.end_turn(stamp, is_verified=session.is_verified)
    return Answer(notice=notice)


def _worktree(current: str, agent: str) -> Worktree:
    """The agent may have changed folder. It is followed only into a worktree of its project."""
    project = os.environ.get(f"{agent.upper()}_PROJECT_DIR") or current
    if os.path.normpath(project) == os.path.normpath(current):
        return Worktree(current)
    home = Worktree(project)
    try:
        other = Worktree(current)
    except StuartError:
        return home
    return other if other.common == home.common and other.top != home.top else home


def _refusal(session: SessionState, result: VerifyResult) -> str:
    if result.ok or result.exit_code == StuartError.exit_code:
        return ""
    if not result.needs_approval:
        return f"Stuart's gate is red. {digest(result)}\n{_MEND}"
    # The person may have asked for the change, so the agent is questioned once about each.
    names = {*result.test_changes, *(finding.name for finding in result.findings)}
    if names <= {*session.questioned}:
        return ""
    session.questioned = sorted({*session.questioned, *names})
    return f"Stuart's gate is red. {digest(result)}\n{_RESTORE}"


def _notice(result: VerifyResult) -> str:
    if result.ok:
        return f"Stuart: {result.text}" if result.changes else ""
    if result.exit_code == StuartError.exit_code:
        return Answer.of_blind(result).notice
    if result.needs_approval:
        return f"Stuart's gate is still red. {digest(result)}\nRead that change before you commit."
    return f"Stuart's gate is still red after {MOST_SEND_BACKS} send-backs. {result.text}"
