"""A migration that only tests install: it adds columns, reorders every table and rewrites rows."""

import os
import sys

import sqlalchemy as sa
from alembic import op

from stuart.store.migrate import SCRIPTS

down_revision, revision = list(SCRIPTS)[-2:]


def upgrade():
    with open(os.environ["MIGRATION_LOG"], "a") as log:
        log.write("started\n")
    for table in ("records", "files", "tree", "commits", "changes", "revisions"):
        op.add_column(table, sa.Column("added", sa.Text, nullable=False, server_default="new"))
        names = [column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)]
        with op.batch_alter_table(table, recreate="always", partial_reordering=[names[::-1]]):
            pass
    sys.audit("migration.halfway")
    if os.environ.get("MIGRATION_FAILS"):
        op.execute("UPDATE no_such_table\nSET added = 1")
    op.execute("UPDATE commits SET created = replace(created, '+00:00', 'Z')")
