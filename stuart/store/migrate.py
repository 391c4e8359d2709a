"""The database's formats, and the upgrade from an older one to the current one."""

import atexit
import hashlib
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection

from stuart.errors import StuartError

_PACKAGED = Path(__file__).with_name("migrations")
MIGRATIONS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "migrations"
# A format is the number that starts a migration's file name: Alembic is too slow to import and ask.
SCRIPTS = {path.name[:4]: path for path in sorted(MIGRATIONS.glob("versions/[0-9]*.py"))}
FORMAT = max(SCRIPTS)
# Alembic keeps the running migration in a global.
_MIGRATING = threading.Lock()
_OTHER_COPIES_KEPT = 7


def upgrade(connection: Connection, database_name: str) -> None:
    """Run the migrations that the database lacks. A failure leaves it half done, so pass a copy."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        with _MIGRATING:
            command.upgrade(config, "head")
        connection.commit()
        # A rebuilt table leaves its old pages in the file, which could double what git stores.
        connection.exec_driver_sql("VACUUM")
    except Exception as error:
        raise StuartError(
            f"{database_name} could not be upgraded to format {FORMAT}, and is unchanged: "
            f"{getattr(error, 'orig', error)!r}.",
            "See to the disk space, or run `stuart check` with the Stuart that wrote it.",
        ) from error


@contextmanager
def cached_copy_path(database: Path) -> Iterator[Path]:
    """Lock the cache, and give the path for an upgraded copy of the database's present bytes.

    It is in the user's cache, where git does not look and a clone cannot put a copy of its own.
    """
    from filelock import FileLock

    scripts = hashlib.sha256(b"".join(script.read_bytes() for script in SCRIPTS.values()))
    with database.open("rb") as file:
        copy = _cache_folder() / f"{hashlib.file_digest(file, lambda: scripts).hexdigest()}.db"
    with FileLock(copy.with_name("lock")):
        yield copy
        copy.touch()
        others = sorted({*copy.parent.glob("*.db")} - {copy}, key=os.path.getmtime)
        for unused in others[:-_OTHER_COPIES_KEPT]:
            unused.unlink()


def upgraded_copies() -> list[Path]:
    return sorted(_cache_folder().glob("*.db"))


def _cache_folder() -> Path:
    """The cache's folder or, if that cannot be written, one that lasts until this process ends."""
    from platformdirs import user_cache_path

    folder = user_cache_path("stuart") / "upgraded"
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        folder = Path(tempfile.mkdtemp(prefix="stuart-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
