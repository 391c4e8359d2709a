"""Starts and stops commands: under bubblewrap, or without isolation where that is missing."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from stuart.errors import StuartError
from stuart.events import Emit, Notice
from stuart.execution.processes import Argv, Process
from stuart.execution.sandbox import bubblewrap, reaper
from stuart.execution.sandbox.mounts import Bind, Link, Mount, arranged, followed, system_mounts
from stuart.execution.worktree import make_folder

if TYPE_CHECKING:
    from stuart.settings import Settings

Streams = tuple[int | None, int | None, int | IO[bytes] | None]
"""A command's stdin, stdout and stderr, as `subprocess` takes them."""

_HARMLESS_VARIABLES = ("LANG", "LANGUAGE", "TZ", "TERM", "USER", "LOGNAME")
_NOT_ISOLATED = (
    "The project's code is not isolated, because {}: it can read and write your files and use "
    "the network. {}"
)
# The data limit, in kB: a limit on address space would starve threads.
_LIMITED = 'ulimit -c 0; ulimit -d "$1" 2>/dev/null; shift; exec "$@"'


class Sandbox:
    def __init__(self, settings: "Settings", emit: Emit):
        self._settings, self._emit = settings, emit
        self._killers: dict[Process, Callable[[], None]] = {}
        self._reasons: WeakKeyDictionary[Process, str] = WeakKeyDictionary()
        # These must not be removed: that would detach what a running command has mounted there.
        self.mount_points: set[Path] = set()

    @cached_property
    def isolated(self) -> bool:
        if self._settings.sandbox == "off":
            return False
        problem = bubblewrap.problem()
        if problem and self._settings.sandbox == "require":
            raise StuartError(f"A sandbox is required, but {problem}.", bubblewrap.REMEDY)
        if problem:
            self._emit(Notice(_NOT_ISOLATED.format(problem, bubblewrap.REMEDY)))
        return problem is None

    @property
    def can_mount(self) -> bool:
        """Whether a `Bind` can show a folder at another path than its own."""
        return self.isolated

    def start(
        self,
        argv: Argv,
        folder: Path,
        mounts: Iterable[Mount],
        variables: Mapping[str, str],
        streams: Streams,
        *,
        with_services: bool = False,
    ) -> Process:
        """Start `argv` in `folder`, seeing the system and `mounts`. It dies when Stuart does."""
        words = [str(word) for word in argv]
        if not words or any("\0" in word for word in words):
            raise StuartError("The command is empty or holds a NUL character. Correct it.")
        command = ["/bin/sh", "-c", _LIMITED, "stuart", str(self._settings.memory_mb << 10), *words]
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name in _HARMLESS_VARIABLES or name.startswith("LC_")
        }
        mark = os.urandom(8).hex()
        env = {**inherited, **variables, reaper.MARK: mark}
        spawn = partial(_spawn, env=env, stdin=streams[0], stdout=streams[1], stderr=streams[2])
        if not self.isolated:
            process = spawn(command, cwd=folder)
            self._killers[process] = _watchdog(process, mark)
            return process
        options = self._options(folder, mounts)
        reading, writing = os.pipe()
        with open(reading, "rb") as info:
            with open(writing, "wb"):
                wrapper = [shutil.which("bwrap") or "bwrap", "--info-fd", str(writing), *options]
                process = spawn([*wrapper, *command], cwd="/", pass_fds=[writing])
            self._killers[process] = partial(_kill_namespace, process, _open_init(info.read()))
        return process

    def stop(self, process: Process) -> None:
        """Kill a command and all its descendants, and wait until they are gone."""
        if kill := self._killers.pop(process, None):
            kill()
        process.wait()

    def stopped_for(self, process: Process) -> str | None:
        """A sentence, with no full stop, that names the cap which ended `process`, if one did."""
        return self._reasons.get(process)

    def close(self) -> None:
        for process in list(self._killers):
            self.stop(process)
        self.mount_points.clear()

    def _options(self, folder: Path, mounts: Iterable[Mount]) -> list[str]:
        network = self._settings.network
        resolver = followed(Path("/etc/resolv.conf")) if network else []
        wanted = [*system_mounts(), *resolver, *mounts]
        writable = {bind.source for bind in wanted if isinstance(bind, Bind) and bind.writable}
        passed: list[Mount] = []
        for mount, point in arranged(wanted):
            if point:
                self.mount_points.add(point)
                _prepare_mount_point(point, writable, mount)
            if not (point and isinstance(mount, Link)):
                passed.append(mount)
        return bubblewrap.arguments(passed, folder, network=network)


def _prepare_mount_point(point: Path, writable: set[Path], mount: Mount) -> None:
    """Remove links that an earlier command left, which would send the mount elsewhere."""
    top = next(parent for parent in point.parents if parent in writable)
    for step in reversed(point.relative_to(top).parents[:-1]):
        make_folder(top / step)
    if point.is_symlink():
        if isinstance(mount, Link) and os.readlink(point) == mount.target:
            return
        point.unlink()
    if isinstance(mount, Link) and not point.exists():
        point.symlink_to(mount.target)


def _spawn(command: list[str], **options: Any) -> Process:
    """Start a process from a thread that outlives it, since it is killed when that thread ends."""
    started: Future[Process] = Future()

    def parent() -> None:
        try:
            process = subprocess.Popen(command, start_new_session=True, **options)
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(process)
        if sys.platform == "linux":
            with suppress(ChildProcessError):
                os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)

    threading.Thread(target=parent, name="stuart-sandbox", daemon=True).start()
    try:
        return started.result()
    except OSError as error:
        raise StuartError(f"Cannot start the command: {error.strerror}.", "Check it.") from error


def _open_init(info: bytes) -> int | None:
    """A pidfd for the namespace's first process, which ends only after all the others."""
    try:
        return os.pidfd_open(json.loads(info)["child-pid"])
    except (OSError, ValueError, AttributeError):
        return None


def _kill_namespace(process: Process, init: int | None) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    if init is not None:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(init, signal.SIGKILL)
        gone = select.poll()
        gone.register(init, select.POLLIN)
        gone.poll(10_000)
        os.close(init)


def _watchdog(process: Process, mark: str) -> Callable[[], None]:
    """Start a process that kills the command if Stuart dies. Returns a function to kill both."""
    watchdog = subprocess.Popen(
        [sys.executable, "-I", "-S", reaper.__file__, str(process.pid), mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

    def end() -> None:
        reaper.reap(process.pid, mark)
        watchdog.kill()
        watchdog.communicate()

    return end
