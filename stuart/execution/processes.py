"""Wait for a command, in or outside the sandbox, keep a bounded part of its output, and log it."""

import logging
import os
import selectors
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stuart.debug import command_line, log

Process = subprocess.Popen[bytes]
Argv = Sequence[str | Path]

MAX_OUTPUT_BYTES = 1 << 20
_POLL_SECONDS = 0.05
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CommandResult:
    """`output` is stdout and stderr together. If `truncated`, its middle is left out.

    Of the files that it wrote, the `kept` entered the draft and the `dropped` did not.
    """

    exit_code: int
    output: str = ""
    timed_out: bool = False
    truncated: bool = False
    kept: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()


class _HeadAndTail:
    """Keeps the start and the end of a stream, up to `limit` bytes in all."""

    def __init__(self, limit: int):
        self.half, self.data, self.dropped = limit // 2, bytearray(), 0

    def read(self, descriptor: int) -> bool:
        chunk = os.read(descriptor, 1 << 16)
        self.data += chunk
        if (excess := len(self.data) - 2 * self.half) > 0:
            del self.data[self.half : self.half + excess]
            self.dropped += excess
        return bool(chunk)

    def text(self) -> str:
        gap = f"\n[{self.dropped:,} bytes left out]\n".encode() if self.dropped else b""
        return (self.data[: self.half] + gap + self.data[self.half :]).decode(errors="replace")


def finish(
    process: Process, stop: Callable[[Process], None], timeout: float | None, limit: int
) -> CommandResult:
    """Collect output until the process ends, not until its pipe does: a child may keep that."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    output, timed_out = _HeadAndTail(limit), False
    with selectors.DefaultSelector() as selector:
        if process.stdout:
            selector.register(process.stdout, selectors.EVENT_READ)
        try:
            while process.poll() is None and not (timed_out := time.monotonic() > deadline):
                if not selector.get_map():
                    time.sleep(0.002)
                    continue
                for key, _ in selector.select(_POLL_SECONDS):
                    if not output.read(key.fd):
                        selector.unregister(key.fileobj)
        finally:
            stop(process)
        drained_by = time.monotonic() + 1
        while (ready := selector.select(0)) and time.monotonic() < drained_by:
            if not output.read(ready[0][0].fd):
                break
    if process.stdout:
        process.stdout.close()
    code = 128 - process.returncode if process.returncode < 0 else process.returncode
    return CommandResult(code, output.text(), timed_out, output.dropped > 0)


def describe_exit(code: int) -> str:
    return f"signal {-code}" if code < 0 else f"exit code {code}"


def log_command(argv: Argv, code: int | None, started: float) -> None:
    # The exit comes first, because the log cuts a long line short.
    ending = "did not finish" if code is None else describe_exit(code)
    log(_logger, f"{ending}: {command_line(argv)}", time.monotonic() - started)


def run_unsandboxed(argv: Argv, **options: Any) -> tuple[int, str]:
    """`subprocess.run` for a program that Stuart itself chose. Returns its exit code and stderr."""
    started, code = time.monotonic(), None
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, **options)
        code = done.returncode
        return code, done.stderr.decode(errors="replace")
    finally:
        log_command(argv, code, started)
