"""Stuart's side of the starter: hands it a plan, and waits for the ports and services."""

import errno
import json
import os
import pwd
import socket
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from stuart.debug import without_secrets
from stuart.errors import StuartError
from stuart.execution.sandbox.mounts import Bind, Mount, followed
from stuart.execution.sandbox.relay import LOOPBACKS, Relay
from stuart.execution.sandbox.starter import kernel
from stuart.execution.sandbox.starter.plan import READY, Plan

if TYPE_CHECKING:
    from stuart.settings import Service

_HERE = Path(__file__).resolve().parent
_MOUNTED = Path("/sandbox/start")
_PYTHON = Path(os.path.realpath(getattr(sys, "_base_executable", sys.executable)))
_SPARE_SECONDS = 60
_TAIL_BYTES, _TAIL_LINES = 1 << 16, 8


def starter_command(code: str, folder: Path = _HERE) -> list[str]:
    program = f"import sys; sys.path.append(sys.argv[1]); {code}"
    return [str(_PYTHON), "-I", "-S", "-c", program, str(folder)]


def starter_mounts() -> list[Mount]:
    """What the starter needs under bubblewrap."""
    libraries = Path(os.__file__).parents[1]
    return [*followed(_PYTHON), *followed(libraries), Bind(_MOUNTED / "starter", _HERE / "starter")]


def ordinary_user() -> tuple[int, int] | None:
    """Whom services run as if Stuart is root: PostgreSQL refuses root, and wants a named user."""
    with suppress(KeyError):
        nobody = pwd.getpwnam("nobody")
        return (nobody.pw_uid, nobody.pw_gid) if os.geteuid() == 0 else None
    return None


def require_free_ports(services: Sequence["Service"], *, on_host: bool) -> None:
    """Otherwise another server would be taken for the service, and tests would change its data."""
    ports = [service.port for service in services]
    for port in ports:
        if ports.count(port) > 1:
            raise StuartError(f"Two services have port {port}.", "Give each its own.")
        if on_host and _is_taken(port):
            raise StuartError(
                f"Port {port} is in use on this machine, whose network the services share.",
                "Stop what listens there, or give the service another port.",
            )


def file_holding(data: bytes) -> IO[bytes]:
    """A nameless file, for what must not be seen in a command line."""
    file: IO[bytes]
    if sys.platform == "linux":
        file = open(kernel.file_in_memory(), "w+b")  # noqa: SIM115
    else:
        file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file


class Startup:
    """One run of the starter. `resources` closes what must last as long as the command."""

    def __init__(self, plan: Plan, services: Sequence["Service"], resources: ExitStack):
        self._plan, self._resources = plan, resources
        self._channel, self._far_end = map(resources.enter_context, socket.socketpair())
        self._outputs = {
            service.port: resources.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
            for service in services
        }
        plan.channel = self._far_end.fileno()
        plan.services = [
            (service.command, service.port, self._outputs[service.port].fileno())
            for service in services
        ]
        self._file = resources.enter_context(file_holding(plan.dumps()))
        code = f"from starter.main import main; main({self._file.fileno()})"
        self.command = starter_command(code, _HERE if plan.stays else _MOUNTED)
        outputs = [output for _, _, output in plan.services]
        self.descriptors = [self._file.fileno(), plan.channel, *outputs]

    def wait(self) -> None:
        """Once the starter runs: return when the ports are relayed and the services listen."""
        self._file.close()
        self._far_end.close()
        if not (self._plan.services or self._plan.relayed_ports):
            return
        report, listeners = self._receive()
        if listeners:
            self._resources.callback(Relay(listeners).close)
        if report != READY:
            raise self._failure(report)

    def _receive(self) -> tuple[bytes, list[socket.socket]]:
        plan, report, listeners = self._plan, b"", []
        self._channel.settimeout(len(plan.services) * plan.service_seconds + _SPARE_SECONDS)
        with suppress(TimeoutError):
            while not report.endswith(b"\n"):
                data, descriptors, _, _ = socket.recv_fds(self._channel, 1024, 1)
                for descriptor in descriptors:
                    os.set_inheritable(descriptor, False)
                    listener = socket.socket(fileno=descriptor)
                    listeners.append(self._resources.enter_context(listener))
                if not data:
                    break
                report += data
        return report.lstrip(), listeners

    def _failure(self, report: bytes) -> StuartError:
        if not report.endswith(b"\n"):
            return StuartError(
                "The sandbox ended before its ports and services were ready.",
                "`stuart run true` shows why.",
            )
        port, problem = json.loads(report)
        if port not in self._outputs:
            return StuartError(
                f"Port {port} cannot be opened in the sandbox: {problem}.",
                "Use a port from 1024 up, or set network to true.",
            )
        output = self._outputs[port]
        output.seek(max(0, output.seek(0, os.SEEK_END) - _TAIL_BYTES))
        lines = without_secrets(output.read().decode(errors="replace")).strip().splitlines()
        tail = "".join(f"\n  {line[:300]}" for line in lines[-_TAIL_LINES:])
        return StuartError(
            f"The service for port {port} {problem}.",
            "Correct its command or port in the services setting. "
            + (f"Its last output:{tail}" if tail else "It printed nothing."),
        )


def _is_taken(port: int) -> bool:
    for family, host in LOOPBACKS.items():
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False
