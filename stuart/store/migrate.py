"""The database's formats, and the upgrade from an older one to the current one."""

import threading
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
