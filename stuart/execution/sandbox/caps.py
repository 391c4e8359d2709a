"""Watches a command's processes and what it writes, since the kernel's own limits do not fit.

The limit on processes does not bind root, and the one on size holds for each file alone. A full
count is dear, so it is taken when a cheap, machine-wide counter says that a cap may be near.
"""

import math
import os
import stat
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from stuart.execution.sandbox.starter.reaper import descendants

if TYPE_CHECKING:
    from stuart.settings import Settings

_GLANCE_SECONDS = 0.025
_COUNT_SECONDS = 1
# A count is followed by a pause this many times as long, unless a cap may be near.
_REST = 50
# Even an empty file takes an inode, and room in its folder.
_SMALLEST_FILE = 4096


class Caps:
    """Calls `stop` with the reason, from another thread, when the command passes a cap."""

    def __init__(
        self,
        settings: "Settings",
        folders: Iterable[Path],
        leader: int,
        mark: str,
        started_ns: int,
        stop: Callable[[str], None],
    ):
        self._leader, self._mark, self._started_ns, self._stop = leader, mark, started_ns, stop
        self._folders, self._room = set(folders), settings.disk_mb << 20
        self._ended = threading.Event()
        processes = f"making over {settings.max_processes:,} processes (the max_processes setting)"
        disk = f"writing over {settings.disk_mb:,} MB (the disk_mb setting)"
        for cap in (
            (settings.max_processes, self._processes, _forks_on_machine, processes),
            (self._room, self._written, self._used_on_disks, disk),
        ):
            threading.Thread(target=self._watch, args=cap, name="stuart-caps", daemon=True).start()

    def close(self) -> None:
        self._ended.set()

    def _watch(
        self, cap: int, count: Callable[[], int], glance: Callable[[], int], reason: str
    ) -> None:
        """`count` is exact and dear. `glance` is cheap, and grows at least as fast as it."""
        # The first count is due at once, for what happened before the first glance.
        at_most, before, due = 0, math.inf, time.monotonic() + 4 * _GLANCE_SECONDS
        while not self._ended.wait(_GLANCE_SECONDS):
            now = glance()
            at_most, before = at_most + int(max(0, now - before)), now
            if at_most > cap or time.monotonic() >= due:
                started = time.thread_time()
                if (at_most := count()) > cap:
                    self._stop(f"Stopped for {reason}")
                    return
                due = time.monotonic() + max(_COUNT_SECONDS, _REST * (time.thread_time() - started))

    def _processes(self) -> int:
        return len(descendants(self._leader, self._mark, zombies=True))

    def _written(self) -> int:
        """The size of the files that have changed since the command started."""
        total, seen = 0, set()
        for files in (self._open_files(), self._files_in_folders()):
            for status in files:
                if total > self._room or self._ended.is_set():
                    return total
                key = status.st_dev, status.st_ino
                if status.st_ctime_ns >= self._started_ns and key not in seen:
                    seen.add(key)
                    total += max(status.st_blocks * 512, _SMALLEST_FILE)
        return total

    def _files_in_folders(self) -> Iterator[os.stat_result]:
        pending = [str(top) for top in self._folders if self._folders.isdisjoint(top.parents)]
        while pending:
            with suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    with suppress(OSError):
                        yield entry.stat(follow_symlinks=False)
                        if entry.is_dir(follow_symlinks=False):
                            pending.append(entry.path)

    def _open_files(self) -> Iterator[os.stat_result]:
        """Those being written, wherever they are: pytest keeps output in a file with no name."""
        for pid in descendants(self._leader, self._mark):
            with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as entries:
                for entry in entries:
                    with suppress(OSError):
                        status = entry.stat()
                        is_written = entry.stat(follow_symlinks=False).st_mode & stat.S_IWUSR
                        # Such as a long log of the user's, which Stuart's own output goes to.
                        is_inherited = status.st_nlink and _is_stuarts_stream(status)
                        if stat.S_ISREG(status.st_mode) and is_written and not is_inherited:
                            yield status

    def _used_on_disks(self) -> int:
        used = {}
        for folder in self._folders:
            with suppress(OSError):
                disk = os.statvfs(folder)
                used[disk.f_fsid] = (disk.f_blocks - disk.f_bfree) * disk.f_frsize
                used[disk.f_fsid] += (disk.f_files - disk.f_ffree) * _SMALLEST_FILE
        return sum(used.values())


def task_limit(max_processes: int) -> int | None:
    """A limit for the kernel, for a burst between two glances. It counts all a user's threads."""
    with suppress(OSError, ValueError, IndexError):
        running = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        return running + 4 * max(max_processes, 1024) if running else None
    return None


def _is_stuarts_stream(status: os.stat_result) -> bool:
    return any(os.path.samestat(status, os.fstat(stream)) for stream in (1, 2))


def _forks_on_machine() -> int:
    with suppress(OSError, ValueError, IndexError):
        return int(Path("/proc/stat").read_bytes().partition(b"\nprocesses ")[2].split()[0])
    return 0
