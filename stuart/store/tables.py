"""The tables of `stuart.db`. Rows are only ever added, except in `tree` and by `forget`."""

from sqlalchemy import Column, ForeignKey, Index, MetaData, Table
from sqlalchemy.types import Boolean, Integer, LargeBinary, Text

metadata = MetaData()

records = Table(
    "records",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("source", Text, nullable=False),
)

# One row for each version of a file. A module has a layout, a JSON list of [record id, gap], and
# shares unchanged records with its other versions. Any other file has data.
files = Table(
    "files",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("path", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("mode", Text, nullable=False),
    Column("encoding", Text),
    Column("bom", Boolean),
    Column("final_newline", Boolean),
    Column("layout", Text),
    Column("data", LargeBinary),
    Index("files_by_path", "path"),
)

tree = Table("tree", metadata, Column("file_id", ForeignKey("files.id"), primary_key=True))

commits = Table(
    "commits",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    Column("parents", Text, nullable=False),
    Column("created", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("details", Text, nullable=False),
)

changes = Table(
    "changes",
    metadata,
    Column("commit_number", ForeignKey("commits.number"), nullable=False),
    Column("name", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("old_name", Text),
)

revisions = Table(
    "revisions",
    metadata,
    Column("commit_number", ForeignKey("commits.number"), nullable=False),
    Column("before_id", ForeignKey("files.id")),
    Column("after_id", ForeignKey("files.id")),
)
