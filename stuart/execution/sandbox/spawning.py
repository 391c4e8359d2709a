"""Starts a process so that all its descendants can be ended, also if Stuart is killed."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any

from stuart.errors import StuartError
from stuart.execution.processes import Process
from stuart.execution.sandbox.starter import kernel, reaper
from stuart.execution.sandbox.startup import file_holding


def spawn(command: list[str], **options: Any) -> Process:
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


def under_bubblewrap(
    command: list[str],
    arguments: list[str],
    ending: ExitStack,
    pass_fds: Sequence[int],
    **options: Any,
) -> Process:
    """Closing `ending` kills all the command's processes."""
    reading, writing = os.pipe()
    words = b"".join(os.fsencode(word) + b"\0" for word in arguments)
    with open(reading, "rb") as info:
        with open(writing, "wb"), file_holding(words) as file:
            wrapper = [shutil.which("bwrap") or "bwrap", "--info-fd", str(writing)]
            wrapper += ["--args", str(file.fileno())]
            passed = [writing, file.fileno(), *pass_fds]
            process = spawn([*wrapper, *command], cwd="/", pass_fds=passed, **options)
        ending.callback(_kill_namespace, process, _open_init(info.read()))
    return process


def start_watchdog(process: Process, mark: str, ending: ExitStack) -> None:
    """Start a process that kills the command if Stuart dies."""
    watchdog = subprocess.Popen(
        [sys.executable, "-I", "-S", reaper.__file__, str(process.pid), mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    ending.callback(watchdog.communicate)
    ending.callback(watchdog.kill)


def _open_init(info: bytes) -> int | None:
    """A pidfd for the namespace's first process, which ends only after all the others."""
    try:
        return kernel.open_process(json.loads(info)["child-pid"])
    except (OSError, ValueError):
        return None


def _kill_namespace(process: Process, init: int | None) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    if init is not None:
        with suppress(ProcessLookupError):
            kernel.kill_process(init)
        gone = select.poll()
        gone.register(init, select.POLLIN)
        gone.poll(10_000)
        os.close(init)
