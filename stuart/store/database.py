"""Open the database file, which git may replace at any time and which is not trusted."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from stuart.errors import StuartError
from stuart.store.migrate import FORMAT, SCRIPTS, cached_copy_path, upgrade

# A database is only ever replaced whole, so a journal or log beside it is not Stuart's.
_READ_ONLY = "?mode=ro&immutable=1"
SQLITE_HEADER = b"SQLite format 3\0"
REPLACED = "stuart.db was replaced while this command ran. Run it again."


class DamagedDatabase(StuartError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(
            f"{path.name} cannot be used: {cause}.",
            "Restore it from git, or move it away and run "
            "`stuart init`, then `stuart import`, to rebuild it from the tree.",
        )


class DatabaseFile:
    """Gives connections in the current format, whichever known format the file has."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._reader = _engine(path, _READ_ONLY)
        self._upgraded: tuple[tuple[int, ...], Path, Engine] | None = None

    def signature(self) -> tuple[int, ...]:
        """A value that changes whenever the file does."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            raise StuartError(
                f"There is no {self.path.name} in {self.path.parent}.",
                "Run `stuart init`, then `stuart import`, to build it from the tree.",
            ) from None
        return status.st_ino, status.st_size, status.st_mtime_ns

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A read-only connection to the file or, if its format is older, to an upgraded copy."""
        signature = self.signature()
        try:
            with self._reader.connect() as connection:
                if self._checked_format(connection) == FORMAT:
                    yield connection
                    return
            with self._upgraded_reader(signature).connect() as connection:
                yield connection
        except DBAPIError as error:
            raise DamagedDatabase(self.path, self._cause(str(error.orig))) from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = f"it holds a row that Stuart did not write ({error!r})"
            raise DamagedDatabase(self.path, cause) from error

    @contextmanager
    def rewriting(self, copy: Path, target: Path | None = None) -> Iterator[Connection]:
        """Write to an upgraded copy (or a new database), then rename it to `target` or into place.

        A kill then never leaves a journal beside the file, which SQLite would replay into whatever
        database git had checked out in the meantime.
        """
        for suffix in ("", "-journal", "-wal"):
            copy.with_name(copy.name + suffix).unlink(missing_ok=True)
        if exists := self.path.exists():
            shutil.copyfile(self.path, copy)
        try:
            with _engine(copy).connect() as connection:
                for pragma in ("journal_mode = MEMORY", "secure_delete = ON", "synchronous = OFF"):
                    connection.exec_driver_sql(f"PRAGMA {pragma}")
                if not exists or self._checked_format(connection) != FORMAT:
                    upgrade(connection, self.path.name)
                yield connection
                connection.commit()
        except DBAPIError as error:
            raise StuartError(
                f"{self.path.name} could not be written, and is unchanged: {error.orig}. "
                "See to the disk space, then run `stuart check`."
            ) from None
        with copy.open("rb") as file:
            os.fsync(file.fileno())
        copy.replace(target or self.path)

    def _upgraded_reader(self, signature: tuple[int, ...]) -> Engine:
        if not (self._upgraded and self._upgraded[0] == signature and self._upgraded[1].exists()):
            with cached_copy_path(self.path) as copy:
                if not copy.exists():
                    with self.rewriting(copy.with_name("partial"), copy):
                        # The copy would be kept under the hash of a file that it was not made from.
                        if self.signature() != signature:
                            raise StuartError(REPLACED)
            self._upgraded = signature, copy, _engine(copy, _READ_ONLY)
        return self._upgraded[2]

    def _checked_format(self, connection: Connection) -> str:
        """The format that the database states. Raises unless it is safe to read and to migrate."""
        run = connection.exec_driver_sql
        if run("SELECT 1 FROM sqlite_master WHERE type IN ('view', 'trigger')").first():
            raise DamagedDatabase(self.path, "it has views or triggers, which Stuart never writes")
        found = run("SELECT version_num FROM alembic_version").scalar()
        if not (isinstance(found, str) and (found in SCRIPTS or found > FORMAT)):
            raise DamagedDatabase(self.path, "it does not state a known format")
        if found > FORMAT:
            raise StuartError(
                f"{self.path.name} has format {found!r}, from a newer Stuart than this one "
                f"({FORMAT}).",
                "Install that with `pipx install --force SOURCE`, where SOURCE is "
                "the path of an up-to-date clone of Stuart, or git+URL. Or move the file away and "
                "run `stuart init`, then `stuart import`, to rebuild it without its history.",
            )
        return found

    def _cause(self, sqlite_message: str) -> str:
        with self.path.open("rb") as file:
            head = file.read(64)
        if head.startswith(b"version https://git-lfs"):
            return "it is a git-lfs pointer (`git lfs pull` fetches the real file)"
        return sqlite_message if head else "it is empty"


def _engine(path: Path, options: str = "") -> Engine:
    uri = path.absolute().as_uri() + options

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(uri, uri=True)
        connection.execute("PRAGMA trusted_schema = OFF")
        return connection

    return create_engine("sqlite://", creator=connect, poolclass=NullPool)
