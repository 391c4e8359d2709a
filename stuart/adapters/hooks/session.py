"""What is remembered of an agent's session between two calls of its hook."""

import json
import os
import re
import time

from stuart.adapters.hooks.worktree import Status, Worktree

# Git keeps a commit that no ref names for two weeks.
_KEPT_SECONDS = 7 * 24 * 3600


class SessionState:
    """Kept in the git folder. With nothing kept, the agent answers for all that HEAD lacks."""

    def __init__(self, worktree: Worktree, name: str, status: Status) -> None:
        safe_name = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:200]
        self._path = os.path.join(worktree.common, "stuart-sessions", f"{safe_name}.json")
        self._worktree, self._status = worktree, status
        # What the work is judged against, and HEAD, the stamp and the time when that was taken.
        self.base, self.base_head, self.base_stamp = status.head or "HEAD", status.head, ""
        self.since = int(time.time())
        # The stamp at the start of this turn, or at the last verdict.
        self.stamp = status.head
        self.is_in_turn, self.is_verified = False, True
        self.send_backs = 0
        self.questioned: list[str] = []
        # The last verdict of this turn, for an agent that stops again with the same files.
        self.refusal = self.notice = ""
        try:
            with open(self._path, encoding="utf-8") as file:
                kept = json.load(file)
        except (FileNotFoundError, ValueError):
            self._forget_old_sessions()
        else:
            if kept["since"] > self.since - _KEPT_SECONDS:
                vars(self).update(kept)

    def start_turn(self) -> None:
        # Gemini CLI starts a turn again for each send-back, and an interrupted turn has no end.
        if self.is_in_turn:
            return
        status, stamp = self._status, self._status.stamp
        # Unverified work stays the agent's to answer for, until a person commits.
        is_owed = not self.is_verified and self.stamp.partition("\0")[0] == status.head
        if not is_owed:
            if not stamp or stamp != self.base_stamp:
                self.base, self.since = self._worktree.snapshot(status), int(time.time())
            self.base_head, self.base_stamp = status.head, stamp
            self.is_verified, self.questioned = True, []
        self.stamp, self.is_in_turn = stamp, True
        self.save()

    def base_now(self) -> str:
        """Commits that the agent made are judged. Those that it pulled or checked out are not."""
        head = self._status.head
        if head and self.base_head and head != self.base_head:
            return self._worktree.arrived(self.base_head, self.since) or self.base
        return self.base

    def send_back(self, stamp: str) -> None:
        self.stamp, self.is_in_turn = stamp, True
        self.send_backs += 1
        self.save()

    def end_turn(self, stamp: str, *, is_verified: bool) -> None:
        self.stamp, self.is_in_turn, self.is_verified = stamp, False, is_verified
        self.send_backs, self.refusal, self.notice = 0, "", ""
        if is_verified:
            self.questioned = []
        self.save()

    def save(self) -> None:
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        with open(partial := f"{self._path}.{os.getpid()}", "w", encoding="utf-8") as file:
            json.dump({key: value for key, value in vars(self).items() if key[0] != "_"}, file)
        os.replace(partial, self._path)

    def _forget_old_sessions(self) -> None:
        folder = os.path.dirname(self._path)
        for entry in os.scandir(folder) if os.path.isdir(folder) else ():
            if entry.stat().st_mtime < self.since - _KEPT_SECONDS:
                os.unlink(entry)
