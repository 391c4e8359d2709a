"""Reading a file that a project or its commands may have replaced by something else."""

from contextlib import suppress
from pathlib import Path

from stuart.records.paths import MAX_FILE_BYTES


def text_of(path: Path) -> str:
    """A plain file's text; empty for anything else, such as a link."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= MAX_FILE_BYTES:
            return path.read_text(encoding="utf-8-sig", errors="replace")
    return ""
