"""Bubblewrap: whether it works here, and its command line."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from stuart.execution.processes import run_unsandboxed
from stuart.execution.sandbox.mounts import Bind, Link, Mount, arranged, system_mounts

REMEDY = "Install the system package `bubblewrap` and allow it user namespaces."
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_PROFILES = Path("/etc/apparmor.d/abi")
_APPARMOR_REMEDY = (
    "AppArmor keeps user namespaces from bubblewrap. Give it its profile: "
    "`sudo apt install bubblewrap apparmor-profiles && sudo cp "
    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo systemctl reload apparmor`."
)


def problem() -> str | None:
    """Why bubblewrap cannot be used, or None if it can."""
    program = shutil.which("bwrap")
    return _probe(program) if program else "bubblewrap is not installed"


def remedy() -> str:
    with suppress(OSError):
        # A container shows its host's switch, but has no AppArmor of its own to change.
        if _APPARMOR_SWITCH.read_text().strip() == "1" and _APPARMOR_PROFILES.is_dir():
            return _APPARMOR_REMEDY
    return REMEDY


def identity(variables: Mapping[str, str], user: tuple[int, int] | None) -> list[str]:
    """The options for a command's variables, and for the user and group that it seems to be."""
    words = [word for pair in variables.items() for word in ("--setenv", *pair)]
    if user:
        words += ["--unshare-user", "--uid", str(user[0]), "--gid", str(user[1])]
    return words


def arguments(mounts: Iterable[Mount], folder: Path, *, network: bool) -> list[str]:
    """The options for mounts in the order of `arranged`. Only writable binds can be written."""
    words = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    if network:
        words.append("--share-net")
    words += ["--proc", "/proc", "--dev", "/dev"]
    read_only = ["/dev", "/"]
    for mount in mounts:
        place = str(mount.place)
        if isinstance(mount, Bind):
            words += ["--bind" if mount.writable else "--ro-bind", str(mount.source), place]
        elif isinstance(mount, Link):
            words += ["--symlink", mount.target, place]
        elif mount.place.is_dir():
            words += ["--tmpfs", place]
            read_only.append(place)
        else:
            words += ["--ro-bind", os.devnull, place]
    for place in read_only:
        words += ["--remount-ro", place]
    return [*words, "--chdir", str(folder)]


@cache
def _probe(program: str) -> str | None:
    mounts = [mount for mount, _ in arranged(system_mounts())]
    command = [program, *arguments(mounts, Path("/"), network=False), "/bin/sh", "-c", ":"]
    try:
        code, errors = run_unsandboxed(command, env={}, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return "bubblewrap does not start"
    cause = errors.strip().partition("\n")[0]
    return f"bubblewrap does not work here ({cause})" if code else None
