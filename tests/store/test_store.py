import json
import os
import random
import shutil
import sqlite3
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import NullPool, create_engine

from stuart.errors import StuartError
from stuart.records.changes import Action
from stuart.records.model import Kind
from stuart.store import tables
from stuart.store.details import Details
from stuart.store.history import Commit, Entry, Origin, touching, undone_in
from stuart.store.migrate import FORMAT, MIGRATIONS, SCRIPTS
from stuart.store.store import Store
from tests.support.projects import SHOP, make_project, stuart
from tests.support.trees import edited


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "stuart.db", tmp_path / "next.db")


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path / "shop", in_git=False)


def append(store, tmp_path, files):
    commit = Commit(Origin.COMMIT, "Change", ())
    store.append(commit, edited(store.tree(), files), tmp_path / "next.db")
    return commit


def sql(folder, statement, *values):
    with closing(sqlite3.connect(folder / "stuart.db")) as connection, connection:
        return connection.execute(statement, values).fetchall()


def test_the_migrations_end_at_this_format_and_give_exactly_its_tables(store, tmp_path):
    assert ScriptDirectory(str(MIGRATIONS)).get_heads() == [FORMAT]
    with create_engine(f"sqlite:///{tmp_path}/stuart.db", poolclass=NullPool).connect() as opened:
        assert compare_metadata(MigrationContext.configure(opened), tables.metadata) == []


def test_each_migration_is_in_a_file_that_starts_with_its_revision():
    scripts = ScriptDirectory(str(MIGRATIONS)).walk_revisions()
    assert {script.revision: Path(script.path) for script in scripts} == SCRIPTS


def test_any_sequence_of_commits_can_be_read_back_in_every_state(store, tmp_path):
    rng, expected, states = random.Random(1), {}, []
    contents = [None, b"", b"\0\xff", b"a = 1\n", b"a = 1\r\nb = 2", b"def f(:"]
    for _ in range(12):
        files = {rng.choice(["a.py", "b/c.py", "é"]): rng.choice(contents) for _ in range(2)}
        append(store, tmp_path, files)
        expected = {path: data for path, data in (expected | files).items() if data is not None}
        states.append((store.tree().stamps, expected))
    fresh = Store(tmp_path / "stuart.db")
    fresh.verify()
    for stamps, files in states:
        assert {file.path: file.data for file in fresh.tree_of(stamps).files()} == files


def test_a_new_version_of_a_module_stores_only_its_new_records(store, tmp_path):
    append(store, tmp_path, SHOP)
    [(before,)] = sql(tmp_path, "SELECT count(*) FROM records")
    append(store, tmp_path, {"shop/cart.py": SHOP["shop/cart.py"].replace("0.25", "0.2")})
    assert sql(tmp_path, "SELECT count(*) FROM records") == [(before + 1,)]


def test_an_open_store_notices_that_git_replaced_its_file(store, tmp_path):
    shutil.copy(tmp_path / "stuart.db", tmp_path / "empty.db")
    append(store, tmp_path, SHOP)
    held = store.tree()
    os.replace(tmp_path / "empty.db", tmp_path / "stuart.db")
    assert (store.tree().stamps, store.head()) == ({}, None)
    with pytest.raises(StuartError, match="was replaced"):
        held.get("README.md")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: data[:5000], "malformed"),
        (lambda data: b"<<<<<<< HEAD\n" * 99, "not a database"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\nsize 1\n", "git lfs pull"),
        (lambda data: data.replace(FORMAT.encode(), b"0999"), "newer Stuart"),
    ],
    ids=["empty", "truncated", "text", "lfs", "newer"],
)
def test_an_unusable_database_names_the_cause_and_a_rebuild_that_works(project, damage, cause):
    database = project / "stuart.db"
    database.write_bytes(damage(database.read_bytes()))
    for command in (["check"], ["show", "shop.cart"], ["import"], ["init"]):
        ran = stuart(project, *command)
        assert (ran.code, ran.err.count("\n")) == (2, 1)
        assert cause in ran.err and "`stuart init`, then `stuart import`" in ran.err
    database.unlink()
    assert [stuart(project, command).code for command in ("init", "import", "check")] == [0, 0, 0]


@pytest.mark.parametrize("path", ["../escaped", "{root}/escaped", ".git/hooks/x", "stuart.toml"])
def test_a_cloned_database_cannot_write_outside_the_tree(project, path):
    sql(project, "UPDATE files SET path = ? WHERE path = 'README.md'", path.format(root=project))
    before = sorted(project.rglob("*"))
    ran = stuart(project, "render", "--force")
    assert ran.code == 2 and "cannot be used" in ran.err
    assert sorted(project.rglob("*")) == before


def test_a_cloned_database_cannot_write_through_its_own_link(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (tmp_path / "p/rendered").mkdir(parents=True)
    (tmp_path / "p/rendered/link").symlink_to(outside)
    root = make_project(tmp_path / "p", {"x": "text"}, in_git=False)
    sql(root, "UPDATE files SET path = 'link/x' WHERE path = 'x'")
    shutil.rmtree(root / "rendered")
    assert stuart(root, "render", "--force").code == 1
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE records SET source = 'TAX = 0\n' WHERE name = 'TAX'",
        "UPDATE files SET encoding = 'latin-1' WHERE path = 'shop/cart.py'",
        "UPDATE files SET layout = '[]' WHERE path = 'shop/__init__.py'",
        "DELETE FROM records WHERE name = 'TAX'",
        "CREATE TRIGGER t AFTER INSERT ON commits BEGIN DELETE FROM tree; END",
    ],
)
def test_check_finds_a_database_that_was_changed_by_hand(project, statement):
    sql(project, statement)
    ran = stuart(project, "check")
    assert ran.code == 2 and "cannot be used" in ran.err


def test_a_few_rows_cannot_stand_for_a_huge_module(project):
    sql(project, "INSERT INTO records VALUES (999, '', 'module', ?)", "#" * 100_000)
    sql(project, "UPDATE files SET layout = ? WHERE layout > ''", json.dumps([[999, ""]] * 9999))
    assert "is not a module" in stuart(project, "check").err


@pytest.mark.parametrize("value", [b"\xff", '{"tests": 1}'])
def test_a_wrong_value_in_any_column_is_damage_and_no_traceback(project, value):
    sound = (project / "stuart.db").read_bytes()
    for table in tables.metadata.tables.values():
        for column in (column for column in table.columns if not column.primary_key):
            if isinstance(value, str) and column.name not in ("details", "layout", "kind", "mode"):
                continue
            (project / "stuart.db").write_bytes(sound)
            sql(project, f"UPDATE {table.name} SET {column.name} = ?", value)
            with pytest.raises(StuartError) if column.name != "final_newline" else nullcontext():
                Store(project / "stuart.db").verify()


def test_a_log_beside_the_database_is_never_read(project):
    database = project / "stuart.db"
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("DELETE FROM tree")
        assert stuart(project, "check", "--json").json["files"] == len(SHOP)


def test_the_commits_about_a_name_tell_what_the_whole_history_does(store, tmp_path):
    rng = random.Random(3)
    names = [
        "a",
        "a.b",
        "ab",
        "a:C",
        "a:C.f",
        "a:Cf",
        "a:C#2",
        "a.b:C",
        "a.b:C.f",
        "é:f",
        "a/x.txt",
    ]
    for _ in range(30):
        entries = [
            Entry(rng.choice(names), Action.CHANGED, Kind.CLASS, rng.choice(names + [None] * 60))
            for _ in range(2)
        ]
        is_revert = store.head() and rng.random() < 0.2
        details = Details(reverts=rng.choice(store.commit_ids())) if is_revert else Details()
        origin = Origin.REVERT if is_revert else Origin.IMPORT
        store.append(
            Commit(origin, "", tuple(entries), details), store.tree(), tmp_path / "next.db"
        )
    for name in [*names, "\udcff"]:
        some, whole = store.commits_about([name]), store.commits()
        assert [(commit.id, found) for commit, found in touching(some, name)] == [
            (commit.id, found) for commit, found in touching(whole, name)
        ]
        assert undone_in(some) == undone_in(whole)
