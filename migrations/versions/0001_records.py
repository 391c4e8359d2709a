"""Records, file versions, the current tree and history."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "records",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
    )
    op.create_table(
        "files",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("mode", sa.Text, nullable=False),
        sa.Column("encoding", sa.Text),
        sa.Column("bom", sa.Boolean),
        sa.Column("final_newline", sa.Boolean),
        sa.Column("layout", sa.Text),
        sa.Column("data", sa.LargeBinary),
    )
    op.create_index("files_by_path", "files", ["path"])
    op.create_table(
        "tree",
        sa.Column("file_id", sa.Integer, sa.ForeignKey("files.id"), primary_key=True),
    )
    op.create_table(
        "commits",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("parents", sa.Text, nullable=False),
        sa.Column("created", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("details", sa.Text, nullable=False),
    )
    op.create_table(
        "changes",
        sa.Column("commit_number", sa.Integer, sa.ForeignKey("commits.number"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("old_name", sa.Text),
    )
    op.create_table(
        "revisions",
        sa.Column("commit_number", sa.Integer, sa.ForeignKey("commits.number"), nullable=False),
        sa.Column("before_id", sa.Integer, sa.ForeignKey("files.id")),
        sa.Column("after_id", sa.Integer, sa.ForeignKey("files.id")),
    )
