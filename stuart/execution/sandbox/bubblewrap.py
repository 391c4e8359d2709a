"""Bubblewrap: whether it works here, and its command line."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from stuart.execution.sandbox.mounts import Bind, Link, Mount, arranged, system_mounts

REMEDY = "Install the system package `bubblewrap` and allow it user namespaces."


def problem() -> str | None:
    """Why bubblewrap cannot be used, or None if it can."""
    program = shutil.which("bwrap")
    return _trial(program) if program else "bubblewrap is not installed"


def arguments(mounts: Iterable[Mount], folder: Path, *, network: bool) -> list[str]:
    """The options for arranged mounts. Nothing is writable but the writable binds."""
    words = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    if network:
        words.append("--share-net")
    words += ["--proc", "/proc", "--dev", "/dev"]
    sealed = ["/dev", "/"]
    for mount in mounts:
        place = str(mount.place)
        if isinstance(mount, Bind):
            words += ["--bind" if mount.writable else "--ro-bind", str(mount.source), place]
        elif isinstance(mount, Link):
            words += ["--symlink", mount.target, place]
        elif mount.place.is_dir():
            words += ["--tmpfs", place]
            sealed.append(place)
        else:
            words += ["--ro-bind", os.devnull, place]
    for place in sealed:
        words += ["--remount-ro", place]
    return [*words, "--chdir", str(folder)]


@cache
def _trial(program: str) -> str | None:
    mounts = [mount for mount, _ in arranged(system_mounts())]
    command = [program, *arguments(mounts, Path("/"), network=False), "/bin/sh", "-c", ":"]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return "bubblewrap does not start"
    said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
    return f"bubblewrap does not work here ({said})" if done.returncode else None
