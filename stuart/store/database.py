"""Opening the database file, which git may replace at any time and a stranger may have written."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from stuart.errors import StuartError
from stuart.store.tables import FORMAT

_REBUILD = (
    "Restore it from git, or move it away and run `stuart init`, then `stuart import`, "
    "to rebuild it from the tree."
)


class DamagedDatabase(StuartError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path.name} cannot be used: {cause}. {_REBUILD}")


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        # The file is only ever replaced whole, so a journal or log beside it is not Stuart's.
        self._reader = _engine(f"{path.absolute().as_uri()}?mode=ro&immutable=1")

    def signature(self) -> tuple[int, ...]:
        """Changes whenever the file does."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            raise StuartError(
                f"There is no {self.path.name} in {self.path.parent}. "
                "Run `stuart init`, then `stuart import`, to build it from the tree."
            ) from None
        return status.st_ino, status.st_size, status.st_mtime_ns

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        self.signature()
        try:
            with self._reader.connect() as connection:
                self._require_known_format(connection)
                yield connection
        except DBAPIError as error:
            raise DamagedDatabase(self.path, self._cause(str(error.orig))) from None

    @contextmanager
    def rewriting(self, copy: Path) -> Iterator[Connection]:
        """Write to a copy, then rename it into place.

        A kill then never leaves a journal beside the file, which SQLite would replay into whatever
        database git had checked out in the meantime.
        """
        for suffix in ("", "-journal", "-wal"):
            copy.with_name(copy.name + suffix).unlink(missing_ok=True)
        if self.path.exists():
            shutil.copyfile(self.path, copy)
        try:
            with _engine(copy.absolute().as_uri()).begin() as connection:
                for pragma in ("journal_mode = MEMORY", "secure_delete = ON", "synchronous = OFF"):
                    connection.exec_driver_sql(f"PRAGMA {pragma}")
                yield connection
        except DBAPIError as error:
            raise StuartError(
                f"{self.path.name} could not be written, and is unchanged: {error.orig}. "
                "See to the disk space, then run `stuart check`."
            ) from None
        with copy.open("rb") as file:
            os.fsync(file.fileno())
        copy.replace(self.path)

    def _require_known_format(self, connection: Connection) -> None:
        run = connection.exec_driver_sql
        if run("SELECT 1 FROM sqlite_master WHERE type IN ('view', 'trigger')").first():
            raise DamagedDatabase(self.path, "it has views or triggers, which Stuart never writes")
        found = run("SELECT version_num FROM alembic_version").scalar()
        if not (isinstance(found, str) and found >= FORMAT):
            raise DamagedDatabase(self.path, "it does not state a known format")
        if found != FORMAT:
            raise StuartError(
                f"{self.path.name} has format {found!r}, from a newer Stuart than this one "
                f"({FORMAT}). Upgrade Stuart, or move the file away and run `stuart init`, "
                "then `stuart import`, to rebuild it from the tree."
            )

    def _cause(self, sqlite_message: str) -> str:
        with self.path.open("rb") as file:
            head = file.read(64)
        if head.startswith(b"version https://git-lfs"):
            return "it is a git-lfs pointer (`git lfs pull` fetches the real file)"
        return sqlite_message if head else "it is empty"


def _engine(uri: str) -> Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(uri, uri=True)
        connection.execute("PRAGMA trusted_schema = OFF")
        return connection

    return create_engine("sqlite://", creator=connect, poolclass=NullPool)
