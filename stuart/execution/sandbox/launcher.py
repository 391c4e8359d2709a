"""Starts and stops commands: under bubblewrap, else under Landlock, else without isolation."""

import os
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from stuart.errors import StuartError
from stuart.events import Emit, Notice
from stuart.execution.processes import Argv, Process
from stuart.execution.sandbox import bubblewrap, landlock, modes, spawning
from stuart.execution.sandbox.caps import Caps, task_limit
from stuart.execution.sandbox.modes import SandboxMode
from stuart.execution.sandbox.mounts import (
    Bind,
    Link,
    Mount,
    arranged,
    followed,
    real_home,
    system_mounts,
)
from stuart.execution.sandbox.starter import reaper
from stuart.execution.sandbox.starter.plan import Plan
from stuart.execution.sandbox.startup import (
    Startup,
    ordinary_user,
    require_free_ports,
    starter_mounts,
)
from stuart.execution.worktree import make_folder

if TYPE_CHECKING:
    from stuart.settings import Service, Settings

Streams = tuple[int | None, int | None, int | IO[bytes] | None]
"""A command's stdin, stdout and stderr, as `subprocess` takes them."""

_HARMLESS_VARIABLES = ("LANG", "LANGUAGE", "TZ", "TERM", "USER", "LOGNAME")
# The data limit, in kB: a limit on address space would starve threads. Dash calls -u -p.
_LIMITED = (
    'ulimit -c 0; { ulimit -d "$1"; ulimit -u "$2" || ulimit -p "$2"; } 2>/dev/null; '
    'shift 2; exec "$@"'
)


@dataclass
class _Running:
    """What must be ended with a command. A cap ends it from another thread."""

    has_services: bool
    ending: ExitStack = field(default_factory=ExitStack)
    lock: threading.Lock = field(default_factory=threading.Lock)
    is_ended: bool = False
    reason: str | None = None

    def end(self, reason: str | None = None) -> None:
        with self.lock:
            if not self.is_ended:
                self.is_ended, self.reason = True, reason
                self.ending.close()


class Sandbox:
    def __init__(self, settings: "Settings", emit: Emit):
        self._settings, self._emit = settings, emit
        self._resources: dict[Process, ExitStack] = {}
        self._commands: WeakKeyDictionary[Process, _Running] = WeakKeyDictionary()
        # These must not be removed: that would detach what a running command has mounted there.
        self.mount_points: set[Path] = set()

    @cached_property
    def mode(self) -> SandboxMode:
        mode = modes.choose(self._settings)
        is_ok, detail, remedy = modes.diagnose(self._settings)
        if not is_ok:
            self._emit(Notice(f"The {detail}. {remedy}"))
        return mode

    @property
    def isolated(self) -> bool:
        return self.mode is not SandboxMode.NONE

    @property
    def can_mount(self) -> bool:
        """Whether a `Bind` can show a folder at another path than its own."""
        return self.mode is SandboxMode.BUBBLEWRAP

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
        """Start `argv` in `folder`, seeing the system and `mounts`. It dies when Stuart does.

        `with_services` starts the services first, and ends any earlier command that has them.
        """
        services, mounts = self._settings.services if with_services else (), list(mounts)
        plan = self._plan(argv, mounts, variables, services)
        if services:
            self._make_way_for(services)
        running, started_ns = _Running(bool(services)), time.time_ns()
        with ExitStack() as resources:
            startup = Startup(plan, services, resources) if self._needs_starter(plan) else None
            resources.callback(running.end)
            process = self._spawn(plan, startup, folder, mounts, streams, running.ending)
            self._commands[process], self._resources[process] = running, resources.pop_all()
        written, mark = self._writable(folder, mounts, variables), plan.variables[reaper.MARK]
        caps = Caps(self._settings, written, process.pid, mark, started_ns, running.end)
        self._resources[process].callback(caps.close)
        try:
            if startup:
                startup.wait()
        except BaseException:
            with process:
                self.stop(process)
            if running.reason:
                problem = f"The services did not start. {running.reason}."
                raise StuartError(problem, "Correct them, or raise that setting.") from None
            raise
        return process

    def stop(self, process: Process) -> None:
        """Kill a command and all its descendants, and wait until they are gone."""
        if resources := self._resources.pop(process, None):
            resources.close()
        process.wait()

    def stopped_for(self, process: Process) -> str | None:
        """A sentence, with no full stop, that names the cap which ended `process`, if one did."""
        running = self._commands.get(process)
        return running.reason if running else None

    def close(self) -> None:
        for process in list(self._resources):
            self.stop(process)
        self.mount_points.clear()

    @property
    def _has_own_network(self) -> bool:
        return self.can_mount and not self._settings.network

    def _plan(
        self,
        argv: Argv,
        mounts: list[Mount],
        variables: Mapping[str, str],
        services: Sequence["Service"],
    ) -> Plan:
        settings, plan = self._settings, Plan()
        plan.argv = [str(word) for word in argv]
        if not plan.argv or any("\0" in word for word in plan.argv):
            raise StuartError("The command is empty or holds a NUL character. Correct it.")
        if any("\0" in service.command for service in services):
            raise StuartError("A service's command holds a NUL character. Correct it.")
        plan.variables = _with_inherited(variables) | {reaper.MARK: os.urandom(8).hex()}
        limits = settings.memory_mb << 10, task_limit(settings.max_processes) or "none"
        plan.limits = ["/bin/sh", "-c", _LIMITED, "stuart", *map(str, limits)]
        plan.stays, plan.network = not self.can_mount, settings.network
        plan.abi = landlock.abi() if self.mode is SandboxMode.LANDLOCK else 0
        plan.rules = landlock.rules(self._with_system(mounts)) if plan.abi else []
        served = {service.port for service in services}
        plan.open_ports = sorted({*settings.ports, *served})
        plan.relayed_ports = sorted({*settings.ports} - served) if self._has_own_network else []
        plan.services = [(service.command, service.port, -1) for service in services]
        plan.service_seconds = settings.test_timeout
        plan.service_user = ordinary_user() if services and plan.stays else None
        return plan

    @staticmethod
    def _needs_starter(plan: Plan) -> bool:
        return bool(plan.abi or plan.services or plan.relayed_ports)

    def _make_way_for(self, services: Sequence["Service"]) -> None:
        """Two sets of services would share their folders, and perhaps their ports."""
        for process in list(self._resources):
            if self._commands[process].has_services:
                self.stop(process)
        require_free_ports(services, on_host=not self._has_own_network)

    def _spawn(
        self,
        plan: Plan,
        startup: Startup | None,
        folder: Path,
        mounts: list[Mount],
        streams: Streams,
        ending: ExitStack,
    ) -> Process:
        command = startup.command if startup else [*plan.limits, *plan.argv]
        mark = plan.variables[reaper.MARK]
        options: dict[str, Any] = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
        options["pass_fds"] = startup.descriptors if startup else ()
        # A project's LD_PRELOAD must not reach the program that sets up its sandbox.
        options["env"] = {reaper.MARK: mark} if startup or self.isolated else plan.variables
        if self.can_mount:
            arguments = self._arguments(folder, [*(starter_mounts() if startup else ()), *mounts])
            arguments += bubblewrap.identity(
                {} if startup else plan.variables, ordinary_user() if plan.services else None
            )
            return spawning.under_bubblewrap(command, arguments, ending, **options)
        process = spawning.spawn(command, cwd=folder, **options)
        if not startup:
            spawning.start_watchdog(process, mark, ending)
        ending.callback(reaper.reap, process.pid, mark, gently=bool(plan.services))
        return process

    def _with_system(self, mounts: Iterable[Mount]) -> list[Mount]:
        resolver = followed(Path("/etc/resolv.conf")) if self._settings.network else []
        return [*system_mounts(), *resolver, *mounts]

    def _arguments(self, folder: Path, mounts: Iterable[Mount]) -> list[str]:
        wanted = self._with_system(mounts)
        writable = {bind.source for bind in wanted if isinstance(bind, Bind) and bind.writable}
        passed: list[Mount] = []
        for mount, point in arranged(wanted):
            if point:
                self.mount_points.add(point)
                _prepare_mount_point(point, writable, mount)
            if not (point and isinstance(mount, Link)):
                passed.append(mount)
        return bubblewrap.arguments(passed, folder, network=self._settings.network)

    def _writable(
        self, folder: Path, mounts: list[Mount], variables: Mapping[str, str]
    ) -> set[Path]:
        """The folders that `disk_mb` holds for. With no isolation, those a command is led to."""
        folders = {bind.source for bind in mounts if isinstance(bind, Bind) and bind.writable}
        if self.isolated:
            return folders
        given = {Path(folder, variables.get(name, "")) for name in ("HOME", "TMPDIR")}
        shared = {real_home(), *real_home().parents, Path(tempfile.gettempdir())}
        return folders | ({folder, *given} - shared)


def _with_inherited(variables: Mapping[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if not name or "=" in name or "\0" in name + value:
            raise StuartError(f"The variable {name!r} cannot be given to a command. Correct it.")
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name in _HARMLESS_VARIABLES or name.startswith("LC_")
    }
    return {**inherited, **variables}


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
