"""Save versions of files as rows, and load them again."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, func, select

from stuart.records.model import Blob, File, Kind, Mode, Module, Record, Stamp
from stuart.records.paths import MAX_FILE_BYTES
from stuart.store import tables

Version = tuple[str, Stamp]
"""A path, with the stamp of one version of that file."""

_Row = tuple[object, ...]
# Several times faster than calling the enum.
KIND_NAMED = {kind.value: kind for kind in Kind}
MODE_NAMED = {mode.value: mode for mode in Mode}


def among(column: ColumnElement[Any], values: Iterable[object]) -> ColumnElement[bool]:
    """`IN`, without SQLite's limit on the number of parameters."""
    listed = func.json_each(json.dumps(list(values))).table_valued("value")
    return column.in_(select(listed.c.value))


def text(value: object) -> str:
    """Check a value from a text column: SQLite lets an untrusted file hold anything there."""
    if not isinstance(value, str):
        raise TypeError(f"{type(value).__name__} in place of text")
    return value


def version_ids(connection: Connection, paths: Iterable[str]) -> dict[Version, int]:
    """The row id of every stored version of these paths."""
    file = tables.files.c
    rows = connection.execute(
        select(file.path, file.digest, file.mode, file.id).where(among(file.path, paths))
    )
    return {(path, Stamp(digest, MODE_NAMED[mode])): id_ for path, digest, mode, id_ in rows}


def load(connection: Connection, ids: Iterable[int]) -> Iterator[File]:
    rows = connection.execute(select(tables.files).where(among(tables.files.c.id, ids))).all()
    layouts = {row.id: json.loads(row.layout) for row in rows if row.layout is not None}
    records = _record_rows(connection, layouts.values())
    for row in rows:
        yield _module(row, layouts[row.id], records) if row.id in layouts else _blob(row)


def save(connection: Connection, files: Sequence[File]) -> dict[Version, int]:
    """Store the versions that are new, and return the row id of each version of these paths."""
    ids = version_ids(connection, (file.path for file in files))
    newest = {path: id_ for (path, _), id_ in sorted(ids.items(), key=lambda item: item[1])}
    shared = _records_of(connection, newest.values())
    next_record = (connection.scalar(select(func.max(tables.records.c.id))) or 0) + 1
    next_file = (connection.scalar(select(func.max(tables.files.c.id))) or 0) + 1
    record_rows: list[_Row] = []
    file_rows: list[_Row] = []
    for file in files:
        if (file.path, file.stamp) in ids:
            continue
        ids[file.path, file.stamp] = file_id = next_file + len(file_rows)
        head = (file_id, file.path, file.stamp.digest, file.mode.value)
        if isinstance(file, Blob):
            file_rows.append((*head, None, None, None, None, file.data))
            continue
        layout = []
        for record in file.records:
            content = (record.name, record.kind.value, record.source)
            record_id = shared.get(content) if shared else None
            if record_id is None:
                record_id = next_record + len(record_rows)
                record_rows.append((record_id, *content))
            layout.append((record_id, record.gap))
        packed = json.dumps(layout, separators=(",", ":"))
        file_rows.append((*head, file.encoding, file.bom, file.final_newline, packed, None))
    insert_rows(connection, tables.records, "id, name, kind, source", record_rows)
    columns = "id, path, digest, mode, encoding, bom, final_newline, layout, data"
    insert_rows(connection, tables.files, columns, file_rows)
    return ids


def insert_rows(connection: Connection, table: Table, columns: str, rows: Sequence[_Row]) -> None:
    """Insert tuples into the named columns: several times faster than SQLAlchemy's `insert`."""
    if rows:
        marks = ", ".join("?" * len(rows[0]))
        connection.exec_driver_sql(f"INSERT INTO {table} ({columns}) VALUES ({marks})", list(rows))


def _records_of(connection: Connection, file_ids: Iterable[int]) -> dict[tuple[str, ...], int]:
    file = tables.files.c
    packed = connection.scalars(select(file.layout).where(among(file.id, file_ids)))
    rows = _record_rows(connection, [json.loads(layout) for layout in packed if layout])
    return {content: id_ for id_, content in rows.items()}


def _record_rows(
    connection: Connection, layouts: Iterable[list[tuple[int, str]]]
) -> dict[int, tuple[str, str, str]]:
    wanted = (id_ for layout in layouts for id_, _ in layout)
    record = tables.records.c
    query = select(record.id, record.name, record.kind, record.source)
    rows = connection.execute(query.where(among(record.id, wanted))).all()
    return {id_: (name, kind, source) for id_, name, kind, source in rows}


def _module(
    row: Row[Any], layout: list[tuple[int, str]], rows: Mapping[int, tuple[str, str, str]]
) -> Module:
    records = []
    for id_, gap in layout:
        name, kind, source = rows[id_]
        records.append(Record(text(name), KIND_NAMED[kind], source, gap))
    # Checked before joining: a few rows, repeated, could expand to gigabytes.
    if records[0].name or sum([len(record.source) for record in records]) > MAX_FILE_BYTES:
        raise ValueError(f"{row.path} is not a module")
    mode = MODE_NAMED[row.mode]
    return Module(row.path, tuple(records), mode, row.encoding, row.bom, row.final_newline)


def _blob(row: Row[Any]) -> Blob:
    if row.mode == Mode.LINK and (not row.data or b"\0" in row.data):
        raise ValueError(f"{row.path} is not a link")
    return Blob(row.path, row.data, MODE_NAMED[row.mode])
