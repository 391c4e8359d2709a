import os
import random
import shutil

import pytest

from stuart.errors import StuartError
from stuart.execution.worktree import WorkTree, empty
from stuart.records.model import Blob, Mode
from stuart.records.tree import Tree
from tests.support.trees import edited, tree_of, write_files

TREE = tree_of({"pkg/__init__.py": "", "pkg/a.py": "X = 1\n", "data/t.txt": "text"})


def opened(tmp_path, label="root"):
    (tmp_path / "tree").mkdir(exist_ok=True)
    return WorkTree(tmp_path / "tree", tmp_path / "manifest.json", label)


@pytest.fixture
def work(tmp_path):
    work = opened(tmp_path)
    assert work.write_tree(TREE) == sorted(TREE.stamps)
    return work


def on_disk(folder):
    files = []
    for parent, folders, names in os.walk(folder):
        assert folders or names or parent == str(folder), f"{parent} is empty"
        for path in (folder / parent / name for name in [*folders, *names]):
            name = str(path.relative_to(folder))
            if path.is_symlink():
                files.append(Blob(name, os.readlink(path).encode(), Mode.LINK))
            elif path.is_file():
                mode = Mode.EXECUTABLE if path.stat().st_mode & 0o100 else Mode.PLAIN
                files.append(Blob(name, path.read_bytes(), mode))
    return Tree.of(files).stamps


def test_only_changed_files_are_written(work):
    assert work.write_tree(TREE) == []
    assert work.write_tree(edited(TREE, {"pkg/a.py": "X = 2\n", "data/t.txt": None})) == [
        "data/t.txt",
        "pkg/a.py",
    ]


def test_a_write_drops_only_that_files_bytecode(work):
    cache = work.folder / "pkg/__pycache__"
    write_files(
        cache, {"a.cpython-311.pyc": "", "a.pytest-8.pyc": "", "__init__.x.pyc": "", "j": ""}
    )
    work.write_tree(edited(TREE, {"pkg/a.py": "X = 2\n"}))
    assert os.listdir(cache) == ["__init__.x.pyc"]


def test_an_emptied_package_goes_with_its_bytecode(work):
    write_files(work.folder, {"pkg/__pycache__/a.cpython-311.pyc": ""})
    work.write_tree(edited(TREE, {"pkg/a.py": None, "pkg/__init__.py": None}))
    assert os.listdir(work.folder) == ["data"]


def test_a_file_rewritten_with_the_same_size_is_restored(work):
    (work.folder / "pkg/a.py").write_text("X = 9\n")
    assert work.write_tree(TREE) == ["pkg/a.py"]
    assert on_disk(work.folder) == TREE.stamps


def test_a_link_left_in_place_of_a_folder_is_not_written_through(work, tmp_path):
    outside = write_files(tmp_path / "outside", {"a.py": "mine", "__pycache__/a.x.pyc": ""})
    before = on_disk(outside)
    shutil.rmtree(work.folder / "pkg")
    (work.folder / "pkg").symlink_to(outside)
    work.write_tree(TREE)
    assert (on_disk(work.folder), on_disk(outside)) == (TREE.stamps, before)


def test_a_tree_cannot_write_outside_the_folder(work, tmp_path):
    (tmp_path / "outside").mkdir()
    work.write_tree(Tree.of([Blob("out", b"../outside", Mode.LINK), Blob("out/x", b"")]))
    with pytest.raises(StuartError, match="cannot hold"):
        work.write_tree(Tree.of([Blob("../outside/y", b"")]))
    assert not os.listdir(tmp_path / "outside")


def test_locked_and_deeply_nested_leftovers_are_removed(work):
    write_files(work.folder, {"junk/locked/file": ""})
    deep = work.folder / "junk"
    for _ in range(1100):
        (deep := deep / "d").mkdir()
    for path in ("junk/locked", "pkg/a.py", "pkg"):
        (work.folder / path).chmod(0)
    work.write_tree(TREE)
    assert on_disk(work.folder) == TREE.stamps


def test_the_next_process_reuses_intact_files(work, tmp_path):
    work.save()
    (work.folder / "data/t.txt").write_text("else")
    assert opened(tmp_path).write_tree(TREE) == ["data/t.txt"]
    assert opened(tmp_path, "another root").write_tree(TREE) == sorted(TREE.stamps)


@pytest.mark.parametrize("text", ["", "{", "[1, 2]", '["root", [[1]]]', "null"])
def test_a_damaged_manifest_only_costs_rewrites(work, tmp_path, text):
    (tmp_path / "manifest.json").write_text(text)
    assert opened(tmp_path).write_tree(TREE) == sorted(TREE.stamps)


def test_mount_points_and_the_way_to_them_stay(work):
    write_files(work.folder, {".venv/lib/keep": "", ".venv/junk": ""})
    points = [work.folder / ".venv/lib"]
    work.write_tree(TREE, mount_points=points)
    assert os.listdir(work.folder / ".venv") == ["lib"]
    empty(work.folder, points)
    assert list(on_disk(work.folder)) == [".venv/lib/keep"]


@pytest.mark.parametrize("seed", range(5))
def test_any_tree_after_any_damage_is_written_exactly(tmp_path, seed):
    chance, work = random.Random(seed), opened(tmp_path)

    def any_path():
        return "/".join(chance.choices(["a", "b.py", "é f"], k=chance.randint(1, 3)))

    for _ in range(30):
        paths = {any_path() for _ in range(chance.randint(0, 8))}
        tree = Tree.of(
            Blob(path, chance.choice([b"one", b"two"]), chance.choice(list(Mode)))
            for path in sorted(paths)
            if not any(other.startswith(f"{path}/") for other in paths)
        )
        work.write_tree(tree)
        assert on_disk(work.folder) == tree.stamps
        victim = work.folder / any_path()
        if victim.is_file():
            chance.choice([victim.unlink, lambda path=victim: path.write_bytes(b"six")])()
        elif victim.parent.is_dir() and not os.path.lexists(victim):
            chance.choice([victim.mkdir, lambda path=victim: os.mkfifo(path)])()
        work.write_tree(tree)
        assert on_disk(work.folder) == tree.stamps
