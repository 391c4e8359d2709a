"""What commands in and outside the sandbox share: how they ended, and their line in the log."""

import logging
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stuart.debug import command_line, log

Process = subprocess.Popen[bytes]
Argv = Sequence[str | Path]

_logger = logging.getLogger(__name__)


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
