import random

import pytest

from stuart.errors import Refused
from stuart.layout import Layout
from stuart.records.model import Blob, Mode
from stuart.records.tree import Tree
from stuart.sync.scan import paths_in, scan
from stuart.sync.write import overwritten_by, write_paths
from tests.support.trees import tree_of, write_files


def random_tree(rng):
    files = {}
    for path in rng.sample(["a", "a/b", "a/b/c", "a/d", "e", "e/f"], 3):
        if not any(f"{path}/".startswith(f"{old}/") or old.startswith(f"{path}/") for old in files):
            files[path] = Blob(path, rng.choice([b"e", b"a"]), rng.choice(list(Mode)))
    return Tree.of(files.values())


def test_files_links_and_folders_can_take_each_others_places(tmp_path):
    rng, layout, old = random.Random(2), Layout(tmp_path), Tree.of()
    for _ in range(100):
        new = random_tree(rng)
        assert overwritten_by(layout, old, new, old.differences(new)) == []
        write_paths(layout, new, old.differences(new))
        listed = paths_in(layout.tree, with_ignored=False)
        assert Tree.of(scan(layout.tree, listed, (), pytest.fail)).stamps == new.stamps
        old = new


@pytest.mark.parametrize("mine", ["a/b", "a", "a/b/c"])
def test_a_file_that_stuart_does_not_own_is_in_the_way(tmp_path, mine):
    write_files(tmp_path / "rendered", {mine: "mine"})
    assert overwritten_by(Layout(tmp_path), Tree.of(), tree_of({"a/b": ""}), ["a/b"]) == ["a/b"]


def test_nothing_is_written_or_removed_through_a_link(tmp_path):
    outside = write_files(tmp_path / "outside", {"x": "mine"})
    (tmp_path / "rendered").mkdir()
    (tmp_path / "rendered/a").symlink_to(outside)
    with pytest.raises(Refused, match="not a folder"):
        write_paths(Layout(tmp_path), tree_of({"a/x": "new"}), ["a/x"])
    write_paths(Layout(tmp_path), Tree.of(), ["a/x"])
    assert (outside / "x").read_text() == "mine"


def test_a_removed_package_leaves_no_folder_that_python_could_import(tmp_path):
    write_files(tmp_path / "rendered", {"p/q/m.py": "", "p/q/__pycache__/m.pyc": ""})
    write_paths(Layout(tmp_path), Tree.of(), ["p/q/m.py"])
    assert list((tmp_path / "rendered").iterdir()) == []


def test_in_place_a_file_keeps_its_permissions(tmp_path):
    write_files(tmp_path, {"m.py": ""})
    (tmp_path / "m.py").chmod(0o660)
    write_paths(Layout(tmp_path, in_place=True), tree_of({"m.py": "a = 1\n"}), ["m.py"])
    assert (tmp_path / "m.py").stat().st_mode & 0o777 == 0o660
