"""Run GitHub's command line, which holds the login and knows a clone's repository."""

import json
import logging
import os
import subprocess
from pathlib import Path
from typing import Any

from stuart.debug import command_line, timed, without_secrets
from stuart.errors import StuartError

MAX_BODY = 65_536
"""GitHub's limit on the characters of a pull request's body, and of a comment."""

_log = logging.getLogger(__name__)
_SECONDS = 120
_FOR_A_TERMINAL = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG")


def gh(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    variables = {name: text for name, text in os.environ.items() if name not in _FOR_A_TERMINAL}
    command, name = ["gh", *arguments], " ".join(["gh", *arguments[:2]])
    try:
        with timed(_log, command_line(command)):
            process = subprocess.run(
                command,
                cwd=folder,
                env=variables,
                input=stdin,
                capture_output=True,
                timeout=_SECONDS,
            )
    except FileNotFoundError:
        raise StuartError(
            "This needs GitHub's `gh`, which is not on the PATH.",
            "Install it, and run `gh auth login`.",
        ) from None
    except subprocess.TimeoutExpired:
        raise StuartError(f"`{name}` had no answer in {_SECONDS} s.", "Try again.") from None
    if process.returncode:
        said = " ".join(without_secrets(process.stderr.decode(errors="replace")).split())
        raise StuartError(f"`{name}` failed: {said[:600].rstrip('.') or 'no message'}.")
    return process.stdout


def gh_json(folder: Path, *arguments: str) -> Any:
    try:
        return json.loads(gh(folder, *arguments))
    except ValueError:
        raise StuartError(f"`gh {arguments[0]}` gave no JSON. See `gh auth status`.") from None
