"""What the installers share: the command that a hook runs, and replacing a user's file."""

import shlex
import shutil
import stat
import sys
from pathlib import Path

from stuart.layout import write_atomically

PORTABLE = "stuart"


def program() -> list[str]:
    """Plain `stuart`, unless that is found only while this virtual environment is active."""
    found = shutil.which(PORTABLE)
    is_in_venv = sys.prefix != sys.base_prefix and found and Path(found).is_relative_to(sys.prefix)
    # -P: the hook runs in the user's project, which must not shadow Stuart's imports.
    return [PORTABLE] if found and not is_in_venv else [sys.executable, "-P", "-m", "stuart"]


def guard(words: list[str]) -> str:
    """Shell that succeeds if the program is there."""
    return f"command -v {shlex.quote(words[0])} >/dev/null"


def replace_file(path: Path, data: bytes, permissions: int = 0o666) -> None:
    """Atomically, through a link, and with the permissions that the file has."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    kept = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
    write_atomically(path, data, kept or permissions)
    if kept:
        # The umask has had its say on a new file.
        path.chmod(kept)
