"""The committed tree and its history."""

import json
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from sqlalchemy import Connection, delete, func, select

from stuart.errors import Refused, StuartError
from stuart.records.model import File, Module, Stamp
from stuart.records.paths import path_problem
from stuart.records.tree import Tree
from stuart.store import history, tables, versions
from stuart.store.database import REPLACED, DamagedDatabase, DatabaseFile
from stuart.store.history import Commit, Origin, Revision
from stuart.store.versions import MODE_NAMED, Version, text

_CACHED_FILES = 256
_CACHED_BLOB_BYTES = 64 << 10
_BATCH = 200


class Store:
    """Reads and appends to one `stuart.db`, in any format that this Stuart knows."""

    def __init__(self, path: Path) -> None:
        self._database = DatabaseFile(path)
        self._cached: OrderedDict[Version, File] = OrderedDict()
        self._current: tuple[tuple[int, ...], Tree, list[str]] | None = None

    @classmethod
    def create(cls, path: Path, scratch: Path) -> "Store":
        """Make an empty database at `path`, by way of the file `scratch`."""
        with DatabaseFile(path).rewriting(scratch):
            return cls(path)

    def tree(self) -> Tree:
        """The committed state: the same object for as long as the file is unchanged."""
        return self._read_current()[0]

    def commit_ids(self) -> list[str]:
        """The id of every commit, oldest first."""
        return self._read_current()[1]

    def own_commit_ids(self) -> list[str]:
        """Those of the commits that were made in Stuart and not taken in, oldest first."""
        commit = tables.commits.c
        own = commit.kind.not_in([Origin.IMPORT.value, Origin.EXTERNAL.value])
        with self._database.reading() as connection:
            ids = connection.scalars(select(commit.id).where(own).order_by(commit.number))
            return [text(id_) for id_ in ids]

    def head(self) -> str | None:
        return next(reversed(self.commit_ids()), None)

    def first_origin(self) -> Origin | None:
        commit = tables.commits.c
        with self._database.reading() as connection:
            kind = connection.scalar(select(commit.kind).order_by(commit.number).limit(1))
            return Origin(kind) if kind else None

    def commits(
        self, ids: Iterable[str] | None = None, *, with_changes: bool = True
    ) -> list[Commit]:
        """These commits, or all, newest first. An import's changes list every record."""
        with self._database.reading() as connection:
            wanted = self.commit_ids() if ids is None else ids
            return history.load_commits(connection, wanted, with_changes=with_changes)

    def commits_about(self, names: Iterable[str]) -> list[Commit]:
        """What `touching` and `undone_in` need for these names, newest first, and little else."""
        with self._database.reading() as connection:
            return history.load_commits_about(connection, names)

    def commit(self, prefix: str) -> Commit:
        found = [id_ for id_ in self.commit_ids() if prefix and id_.startswith(prefix)]
        if len(found) != 1:
            count = "Several commits start" if found else "No commit starts"
            raise Refused(f"{count} with {prefix!r}. `stuart log` lists their ids.")
        return self.commits(found)[0]

    def revisions(self, ids: Iterable[str] | None = None) -> Mapping[str, list[Revision]]:
        """For these commits, or all: the files that each changed, against its first parent."""
        with self._database.reading() as connection:
            return history.load_revisions(connection, self.commit_ids() if ids is None else ids)

    def before_and_after(self, commit_id: str) -> tuple[Tree, Tree]:
        """Two trees that hold only the files that a commit changed: as they were, and after it."""
        revisions = self.revisions([commit_id]).get(commit_id, [])
        before = self.tree_of({path: stamp for path, stamp, _ in revisions if stamp})
        return before, self.tree_of({path: stamp for path, _, stamp in revisions if stamp})

    def tree_of(self, stamps: Mapping[str, Stamp]) -> Tree:
        """A tree of versions that this database holds, current or past."""
        for path in stamps:
            if problem := path_problem(path):
                raise DamagedDatabase(self._database.path, f"it holds {path!r}, but {problem}")
        return Tree(stamps, lambda paths: self._load([(path, stamps[path]) for path in paths]))

    def holds(self, file: File) -> bool:
        with self._database.reading() as connection:
            return (file.path, file.stamp) in versions.version_ids(connection, [file.path])

    def mentioning(self, word: str) -> tuple[set[str], set[str]]:
        """The ids of the commits, and the paths of the files, that have a word in any version."""
        commit, file, record = tables.commits.c, tables.files.c, tables.records.c
        in_commit = func.instr(commit.message + commit.details, word) > 0
        in_records = select(record.id).where(func.instr(record.source, word) > 0)
        in_blobs = select(file.path).where(func.instr(file.data, word.encode()) > 0)
        with self._database.reading() as connection:
            ids = set(connection.scalars(select(commit.id).where(in_commit)))
            paths = set(connection.scalars(in_blobs))
            if records := set(connection.scalars(in_records)):
                rows = connection.execute(select(file.path, file.layout).where(file.layout != ""))
                paths |= {path for path, own in rows if records & dict(json.loads(own)).keys()}
        return ids, paths

    def append(
        self,
        commit: Commit,
        tree: Tree,
        scratch: Path,
        adopted: Sequence[tuple[Commit, Tree, Tree]] = (),
    ) -> None:
        """Add a commit that makes `tree` the committed state, in one atomic step.

        `adopted` has another branch's commits, oldest first, each with its files before and after.
        """
        with self._database.rewriting(scratch) as connection:
            for other, before, after in adopted:
                _save(connection, other, before, after, with_before=True)
            pairs = _save(connection, commit, self.tree(), tree, with_before=False)
            gone = versions.among(tables.tree.c.file_id, (old_id for old_id, _ in pairs if old_id))
            connection.execute(delete(tables.tree).where(gone))
            current = [(new_id,) for _, new_id in pairs if new_id]
            versions.insert_rows(connection, tables.tree, "file_id", current)

    def verify(self) -> None:
        """Raise DamagedDatabase unless SQLite finds the file sound and every checksum matches."""
        from stuart.records.split import declares_its_encoding

        with self._database.reading() as connection:
            state = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
            if state != "ok" or connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise DamagedDatabase(self._database.path, "SQLite finds it damaged")
        self.commits()
        self._cached.clear()
        revisions = chain.from_iterable(self.revisions().values())
        stored = [(path, after) for path, _, after in revisions if after]
        for file in self._load(list({*stored, *self.tree().stamps.items()})):
            # With another codec, the records could read one way and the rendered bytes another.
            if isinstance(file, Module) and not declares_its_encoding(file):
                raise DamagedDatabase(self._database.path, f"{file.path} has the wrong encoding")

    def _read_current(self) -> tuple[Tree, list[str]]:
        signature = self._database.signature()
        if self._current is None or self._current[0] != signature:
            file = tables.files.c
            query = select(file.path, file.digest, file.mode).join(tables.tree)
            with self._database.reading() as connection:
                rows = connection.execute(query).all()
                stamps = {
                    path: Stamp(text(digest), MODE_NAMED[mode]) for path, digest, mode in rows
                }
                if len(rows) != len(stamps):
                    raise ValueError("a path is in the tree twice")
                self._current = signature, self.tree_of(stamps), history.commit_ids(connection)
        return self._current[1:]

    def _load(self, wanted: list[Version]) -> Iterator[File]:
        for start in range(0, len(wanted), _BATCH):
            batch = wanted[start : start + _BATCH]
            cached = [self._cached[version] for version in batch if version in self._cached]
            missing = [version for version in batch if version not in self._cached]
            for file in [*cached, *(self._read_versions(missing) if missing else ())]:
                if isinstance(file, Module) or len(file.data) <= _CACHED_BLOB_BYTES:
                    self._cached[file.path, file.stamp] = file
                    self._cached.move_to_end((file.path, file.stamp))
                    if len(self._cached) > _CACHED_FILES:
                        self._cached.popitem(last=False)
                yield file

    def _read_versions(self, wanted: list[Version]) -> list[File]:
        with self._database.reading() as connection:
            ids = versions.version_ids(connection, (path for path, _ in wanted))
            if not ids.keys() >= set(wanted):
                raise StuartError(REPLACED)
            files = list(versions.load(connection, (ids[version] for version in wanted)))
            if altered := set(wanted) - {(file.path, file.stamp) for file in files}:
                path, _ = min(altered)
                raise DamagedDatabase(self._database.path, f"{path} does not match its checksum")
        return files


def _save(
    connection: Connection, commit: Commit, before: Tree, after: Tree, *, with_before: bool
) -> list[tuple[int | None, int | None]]:
    """Store a commit and its new versions. Returns each changed file's row, before and after."""
    paths = before.differences(after)
    ids = versions.version_ids(connection, paths)
    for side in (before, after) if with_before else (after,):
        ids |= versions.save(connection, list(side.files(paths)))

    def row_of(side: Tree, path: str) -> int | None:
        stamp = side.stamp(path)
        return ids[path, stamp] if stamp else None

    pairs = [(row_of(before, path), row_of(after, path)) for path in paths]
    history.save_commit(connection, commit, pairs)
    return pairs
