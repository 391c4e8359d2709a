"""Opens the relayed ports and starts the services, before the command runs."""

import errno
import json
import os
import socket
import subprocess
import time
from contextlib import suppress
from functools import partial

from . import kernel
from .plan import READY, Plan

LOOPBACKS = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
# A command that puts its server in the background may end just before that listens.
_DAEMON_SECONDS = 2


def prepare(plan: Plan) -> bool:
    """Tell Stuart how it went, and return whether all is ready."""
    # In a child, so that the command does not find the services among its own children.
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    failure = _open_ports(plan) or _start_services(plan)
    os.write(plan.channel, json.dumps(failure).encode() + b"\n" if failure else READY)
    os._exit(1 if failure else 0)


def _open_ports(plan: Plan) -> tuple[int, str] | None:
    for port in plan.relayed_ports:
        for family, host in LOOPBACKS.items():
            try:
                listener = socket.create_server((host, port), family=family, backlog=1024)
            except OSError as error:
                if family == socket.AF_INET6 and error.errno != errno.EACCES:
                    continue
                return port, os.strerror(error.errno or 0)
            with listener, socket.socket(fileno=os.dup(plan.channel)) as channel:
                socket.send_fds(channel, [b" "], [listener.fileno()])
    return None


def _start_services(plan: Plan) -> tuple[int, str] | None:
    """One after another, so that each can use those before it."""
    for command, port, output in plan.services:
        service = subprocess.Popen(
            [*plan.limits, "/bin/sh", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=plan.variables,
            process_group=0,
            preexec_fn=partial(_give_up_powers, plan),
        )
        if problem := _await(service, port, plan.service_seconds):
            return port, problem
    return None


def _give_up_powers(plan: Plan) -> None:
    if plan.service_user:
        kernel.become(*plan.service_user)
    elif plan.abi:
        kernel.keep_only_capabilities(0)


def _await(service: "subprocess.Popen[bytes]", port: int, seconds: float) -> str | None:
    deadline, code = time.monotonic() + seconds, None
    while not _listens(port):
        if code is None and (code := service.poll()) is not None:
            deadline = time.monotonic() + (0 if code else _DAEMON_SECONDS)
        if time.monotonic() >= deadline:
            if code is None:
                return f"did not listen within {seconds:g} s (the test_timeout setting)"
            ending = f"signal {-code}" if code < 0 else f"exit code {code}"
            return f"ended ({ending}) before it listened"
        time.sleep(0.01)
    return None


def _listens(port: int) -> bool:
    for host in LOOPBACKS.values():
        with suppress(OSError), socket.create_connection((host, port), timeout=1) as probe:
            # A socket can connect to itself, if it happens to be given that very port.
            return bool(probe.getsockname() != probe.getpeername())
    return False
