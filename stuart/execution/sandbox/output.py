"""Waiting for a command while keeping a bounded part of what it prints."""

import os
import selectors
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass

MAX_OUTPUT_BYTES = 1 << 20
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class CommandResult:
    """`output` is stdout and stderr together. If `truncated`, its middle is left out."""

    exit_code: int
    output: str = ""
    timed_out: bool = False
    truncated: bool = False


class _Ends:
    """The start and the end of a stream."""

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
    process: subprocess.Popen[bytes],
    stop: Callable[[subprocess.Popen[bytes]], None],
    timeout: float | None,
    limit: int = MAX_OUTPUT_BYTES,
) -> CommandResult:
    """Wait on the process, not on its pipe, which a child that it left behind may hold open."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    ends, timed_out = _Ends(limit), False
    with selectors.DefaultSelector() as selector:
        if process.stdout:
            selector.register(process.stdout, selectors.EVENT_READ)
        try:
            while process.poll() is None and not (timed_out := time.monotonic() > deadline):
                if not selector.get_map():
                    time.sleep(0.002)
                    continue
                for key, _ in selector.select(_POLL_SECONDS):
                    if not ends.read(key.fd):
                        selector.unregister(key.fileobj)
        finally:
            stop(process)
        drained_by = time.monotonic() + 1
        while (ready := selector.select(0)) and time.monotonic() < drained_by:
            if not ends.read(ready[0][0].fd):
                break
    if process.stdout:
        process.stdout.close()
    code = process.returncode
    return CommandResult(128 - code if code < 0 else code, ends.text(), timed_out, ends.dropped > 0)
