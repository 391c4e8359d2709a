"""Kills a command's descendants when there is no bubblewrap to do it.

Run as a script, it does so when its input closes, which also happens when Stuart is killed. It
imports only the standard library.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

MARK = "STUART_SANDBOX_ID"
_MAX_SECONDS = 5


def reap(leader: int, mark: str) -> None:
    """Kill the session of `leader`, whatever inherited `mark`, and all their children."""
    deadline = time.monotonic() + _MAX_SECONDS
    while time.monotonic() < deadline and (found := _descendants(leader, mark)):
        for pid in found:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.001)


def _descendants(leader: int, mark: str) -> set[int]:
    parents = _parent_by_pid()
    found = {pid for pid in parents if _belongs(pid, leader, mark)}
    while children := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= children
    return found


def _belongs(pid: int, leader: int, mark: str) -> bool:
    with suppress(OSError):
        if os.getsid(pid) == leader:
            return True
        with open(f"/proc/{pid}/environ", "rb") as variables:
            return f"{MARK}={mark}\0".encode() in variables.read()
    return False


def _parent_by_pid() -> dict[int, int]:
    """The parent of each process that is still running."""
    rows = []
    if sys.platform == "linux":
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
                rows.append([pid.encode(), *stat.read().rpartition(b")")[2].split()[:2]])
    else:
        listing = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "state=", "-o", "ppid="])
        rows = [line.split() for line in listing.splitlines()]
    return {int(row[0]): int(row[2]) for row in rows if row[2:] and not row[1].startswith(b"Z")}


if __name__ == "__main__":
    sys.stdin.read()
    reap(int(sys.argv[1]), sys.argv[2])
