import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from stuart.events import Progress
from stuart.index import database
from stuart.index.index import Index
from stuart.layout import Layout
from stuart.records.model import Module
from stuart.records.tree import Tree
from tests.support.trees import edited, tree_of

BASE = tree_of({"a.py": "def old(): pass\n", "b.py": "import a\ndef f(): a.old(), a.new()\n"})
DRAFT = edited(BASE, {"a.py": "def new(): pass\n"})
WORDS = ["alpha", "beta", "gamma", "DeltaRay"]
MODULES = ["p", "p.a", "p.b", "c"]
PATHS = ["p/__init__.py", "p/a.py", "p/b.py", "c.py", "src/c.py", "notes.md"]
SHAPES = [
    "def {0}(x): return {1}(x.{2})",
    "def {0}(x: {1}): return x.{2}()",
    "class {0}({1}):\n    {1} = 1\n    def {2}(self): self.{0}()",
    "{0} = {1}()",
    "from {m} import {0} as {1}",
    "from {m} import {0}",
    "from {m} import *",
    "import {m} as {0}",
    "if x:\n    {0}, {1} = {2}.{0}",
    "\n# {0}",
]


def assert_answers(index, tree, name):
    assert index.search(tree, "pass")[0].name == f"a:{name}"
    assert index.used_by(tree, f"a:{name}") == [("b:f", False)]
    assert index.named(tree, "old") + index.named(tree, "new") == [f"a:{name}"]


def watched(tree):
    """The same tree, and the list of paths that are loaded from it."""
    loaded = []

    def load(paths):
        loaded.extend(paths)
        return tree.files(paths)

    return Tree(tree.stamps, load), loaded


def everything(index, tree):
    modules = sorted(
        (file for file in tree.files() if isinstance(file, Module)), key=lambda module: module.path
    )
    names = [
        tree.name_of(module.path, record.name) for module in modules for record in module.records
    ]
    by_word = (index.mentioning, index.named, index.imports_for)
    return {
        "uses": {name: index.uses(tree, name) for name in names},
        "used_by": {name: index.used_by(tree, name) for name in names},
        "words": [ask(tree, word) for ask in by_word for word in WORDS],
        "search": [index.search(tree, f"def {word} ray", 50) for word in WORDS],
    }


@pytest.mark.parametrize("seed", range(4))
def test_an_updated_index_equals_a_rebuilt_one(index, tmp_path_factory, seed):
    chance = random.Random(seed)

    def piece():
        return chance.choice(SHAPES).format(*chance.sample(WORDS, 3), m=chance.choice(MODULES))

    pieces = {path: [piece() for _ in range(4)] for path in PATHS}
    trees = [tree_of({path: "\n".join(lines) for path, lines in pieces.items()})]
    for _ in range(8):
        path, at = chance.choice(PATHS), chance.randrange(4)
        pieces[path][at : at + chance.randrange(2)] = [piece()]
        text = chance.choice([None, "def (", *["\n".join(pieces[path])] * 5])
        trees.append(tree := edited(chance.choice(trees[-2:]), {path: text}))
        updated = everything(index, tree)
        with closing(Index(Layout(tmp_path_factory.mktemp("rebuilt")))) as rebuilt:
            assert updated == everything(rebuilt, tree)
        for used, users in updated["used_by"].items():
            proven = {user.name for user in users if not user.likely}
            for user, uses in updated["uses"].items():
                record = tree.find(user).record
                if record and record.kind != "class":
                    assert ((used, False) in uses) == (user in proven), (user, used)


def test_two_indexes_share_a_file_while_each_has_its_own_tree(tmp_path):
    def ask_often(tree, name):
        with closing(Index(Layout(tmp_path))) as index:
            for _ in range(15):
                assert_answers(index, tree, name)

    with ThreadPoolExecutor() as pool:
        list(pool.map(ask_often, (BASE, DRAFT), ("old", "new")))


def test_an_index_notices_what_another_wrote_to_its_file(index, tmp_path):
    with closing(Index(Layout(tmp_path))) as other:
        for _ in range(2):
            assert_answers(index, BASE, "old")
            assert_answers(other, DRAFT, "new")


def test_it_may_be_called_from_another_thread(index):
    assert_answers(index, BASE, "old")
    with ThreadPoolExecutor() as pool:
        pool.submit(assert_answers, index, DRAFT, "new").result()


def test_an_edit_loads_no_other_file_and_lists_no_tree(index):
    base, loaded = watched(BASE)
    assert_answers(index, base, "old")
    loaded.clear()
    draft = edited(base, {"a.py": "def new(): pass\n"})
    assert_answers(index, draft, "new")
    assert set(loaded) == set()
    assert "stamps" not in vars(draft)


def test_a_warm_index_serves_the_next_process_without_loading(index, tmp_path):
    events = []
    index.warm(BASE, events.append)
    assert events[-1] == Progress("Reading references", 2, 2)
    tree, loaded = watched(BASE)
    with closing(Index(Layout(tmp_path))) as later:
        assert later.resolve(tree, "b.py", "a.old") == "a:old"
        assert later.mentioning(tree, "old") == ["a.py", "b.py"]
    assert loaded == []


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


DAMAGE = {
    "deleted": lambda path: shutil.rmtree(path.parent),
    "garbage": lambda path: path.write_bytes(b"not a database" * 500),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:9000]),
    "another version": lambda path: execute(path, "PRAGMA user_version = 999"),
    "a table gone": lambda path: execute(path, "DROP TABLE names"),
    "bad facts": lambda path: execute(path, "UPDATE facts SET json = '['"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("reopened", [False, True])
def test_a_damaged_index_is_rebuilt_on_disk(index, tmp_path, damage, reopened):
    assert_answers(index, BASE, "old")
    if reopened:
        index.close()
    DAMAGE[damage](path := tmp_path / ".stuart" / "index.db")
    assert_answers(index, DRAFT, "new")
    with closing(sqlite3.connect(path)) as connection:
        assert ("new",) in connection.execute("SELECT short FROM names").fetchall()


def test_it_works_when_the_state_folder_cannot_be_written(index, tmp_path):
    (tmp_path / ".stuart").write_text("in the way")
    assert_answers(index, BASE, "old")
    assert_answers(index, DRAFT, "new")


def test_it_works_while_another_process_keeps_the_file_locked(index, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.05)
    path = Layout(tmp_path).scratch("index.db")
    with closing(sqlite3.connect(path, isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        assert_answers(index, BASE, "old")
        assert path.exists()


def test_a_link_in_place_of_the_file_is_not_written_through(index, tmp_path):
    (outside := tmp_path / "outside").write_bytes(b"")
    Layout(tmp_path).scratch("index.db").symlink_to(outside)
    assert_answers(index, BASE, "old")
    assert outside.read_bytes() == b""


def test_an_interrupted_update_leaves_the_index_correct(index):
    def load(paths):
        raise KeyboardInterrupt

    assert_answers(index, BASE, "old")
    with pytest.raises(KeyboardInterrupt):
        index.search(Tree(DRAFT.stamps, load), "pass")
    assert_answers(index, DRAFT, "new")
