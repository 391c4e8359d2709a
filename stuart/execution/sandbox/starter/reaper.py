"""Finds a command's descendants, and kills them when there is no bubblewrap to do it.

Run as a script, it does so when its input closes, which also happens when Stuart is killed.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

MARK = "STUART_SANDBOX_ID"
_MAX_SECONDS = 5
_GENTLE_SECONDS = 2


def reap(leader: int, mark: str = "", *, gently: bool = False) -> None:
    """Kill the descendants. `gently` first lets a server give back its shared memory."""
    if gently:
        _send(signal.SIGTERM, descendants(leader, mark))
        deadline = time.monotonic() + _GENTLE_SECONDS
        while time.monotonic() < deadline and descendants(leader, mark):
            time.sleep(0.01)
    deadline = time.monotonic() + _MAX_SECONDS
    while time.monotonic() < deadline and (found := descendants(leader, mark)):
        _send(signal.SIGKILL, found)
        time.sleep(0.001)


def descendants(leader: int, mark: str = "", *, zombies: bool = False) -> set[int]:
    """The session of `leader`, whatever inherited `mark`, and their children; never the caller."""
    parents = _parent_by_pid(zombies)
    found = {pid for pid in parents if _belongs(pid, leader, mark)}
    while children := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= children
    return found - {os.getpid()}


def _send(number: int, pids: set[int]) -> None:
    # Whole groups go first: a process that keeps forking outruns a list of numbers.
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            group = os.getpgid(pid)
            if number == signal.SIGKILL and group != os.getpgrp():
                os.killpg(group, number)
            os.kill(pid, number)


def _belongs(pid: int, leader: int, mark: str) -> bool:
    with suppress(OSError):
        if os.getsid(pid) == leader:
            return True
        if mark:
            with open(f"/proc/{pid}/environ", "rb") as variables:
                return f"{MARK}={mark}\0".encode() in variables.read()
    return False


def _parent_by_pid(zombies: bool) -> dict[int, int]:
    rows = []
    if sys.platform == "linux":
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
                rows.append([pid.encode(), *stat.read().rpartition(b")")[2].split()[:2]])
    else:
        listing = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "state=", "-o", "ppid="])
        rows = [line.split() for line in listing.splitlines()]
    return {
        int(row[0]): int(row[2])
        for row in rows
        if row[2:] and (zombies or not row[1].startswith(b"Z"))
    }


if __name__ == "__main__":
    sys.stdin.read()
    reap(int(sys.argv[1]), sys.argv[2])
