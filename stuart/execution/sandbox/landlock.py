"""Landlock: whether it works here, and the rules that stand in for mounts."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from stuart.execution.processes import run_unsandboxed
from stuart.execution.sandbox.mounts import Bind, Cover, Mount, arranged
from stuart.execution.sandbox.startup import starter_command

# Before this one, Landlock lets any file be truncated.
_OLDEST_ABI = 3
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts")
# Landlock itself closes the variables, memory and files of other processes in /proc.
_KERNEL = ("/proc", "/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm")
_PROBE = (
    "from starter import confinement as c, kernel; kernel.forbid_new_privileges(); "
    "c.filter_sockets(); open('/proc/self/mem'); c.restrict_files({}, [], [])"
)


@cache
def abi() -> int:
    """The kernel's version of Landlock, or 0."""
    if sys.platform == "linux":
        from stuart.execution.sandbox.starter.confinement import MACHINES, kernel_abi

        with suppress(OSError):
            return kernel_abi() if os.uname().machine in MACHINES else 0
    return 0


def works() -> bool:
    return abi() >= _OLDEST_ABI and _probe(abi())


def rules(mounts: Iterable[Mount]) -> list[tuple[str, str]]:
    """Paths with their kinds of access. A `Bind` is allowed at its source."""
    effective = [mount for mount, _ in arranged(mounts)]
    covered = {os.path.realpath(mount.place) for mount in effective if isinstance(mount, Cover)}
    found = [(path, "read") for path in _KERNEL]
    found += [(f"/dev/{name}", "device") for name in _DEVICES]
    # `multiprocessing` keeps its locks there.
    found.append(("/dev/shm", "unlisted"))
    for bind in effective:
        if isinstance(bind, Bind):
            access = "write" if bind.writable else "read"
            found += _around(os.path.realpath(bind.source), access, covered)
    return found


def _around(path: str, access: str, covered: set[str]) -> Iterator[tuple[str, str]]:
    """A rule holds for all that is below it, so what lies beside a cover is allowed one by one."""
    inside = {place for place in covered if place.startswith(os.path.join(path, ""))}
    if not inside:
        yield path, access
        return
    yield path, "list"
    with suppress(OSError):
        for entry in os.scandir(path):
            if entry.path not in inside and not entry.is_symlink():
                yield from _around(entry.path, access, inside)


@cache
def _probe(version: int) -> bool:
    try:
        command = starter_command(_PROBE.format(version))
        return run_unsandboxed(command, env={}, cwd=Path("/"), timeout=30)[0] == 0
    except (OSError, subprocess.TimeoutExpired):
        return False
