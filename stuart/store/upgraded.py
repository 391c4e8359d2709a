"""Upgraded copies of older databases, so that reading one never changes it.

They are in the user's cache, where git does not look and a clone cannot put one of its own.
"""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from stuart.store.migrate import SCRIPTS

_OTHER_COPIES_KEPT = 7


def upgraded_copy(database: Path, build: Callable[[Path], None]) -> Path:
    """The copy for the database's present bytes. If there is none, `build` writes it to a path."""
    scripts = hashlib.sha256(b"".join(script.read_bytes() for script in SCRIPTS.values()))
    with database.open("rb") as file:
        copy = _folder() / f"{hashlib.file_digest(file, lambda: scripts).hexdigest()}.db"
    with FileLock(copy.with_name("lock")):
        if not copy.exists():
            build(partial := copy.with_name("partial"))
            partial.replace(copy)
        copy.touch()
        others = sorted({*copy.parent.glob("*.db")} - {copy}, key=os.path.getmtime)
        for unused in others[:-_OTHER_COPIES_KEPT]:
            unused.unlink()
    return copy


def _folder() -> Path:
    """The cache's folder or, if that cannot be written, one that lasts until this process ends."""
    folder = user_cache_path("stuart") / "upgraded"
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        folder = Path(tempfile.mkdtemp(prefix="stuart-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
