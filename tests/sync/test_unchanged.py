import os
import shutil
import time

import pytest

from stuart.sync import scan, unchanged
from stuart.sync.drift import drift
from tests.support.projects import draft_edit, hand_edit, make_project, opened


@pytest.fixture(params=[True, False], ids=["in git", "without git"])
def workspace(request, tmp_path, monkeypatch):
    """Every file has been noted as unchanged."""
    monkeypatch.setattr(unchanged, "_SETTLED_NS", 0)
    with opened(make_project(tmp_path / "shop", in_git=request.param)) as workspace:
        # Longer than a tick of the file system's clock.
        time.sleep(0.02)
        assert drift(workspace, quick=True) == []
        yield workspace


def edit_and_restore_times(workspace):
    path = workspace.layout.tree / "shop/cart.py"
    before = path.stat()
    hand_edit(path, "1 + TAX", "1 - TAX")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace_folder_with_link(workspace):
    folder = workspace.layout.tree / "shop"
    folder.symlink_to(shutil.move(folder, workspace.layout.root.parent / "moved"))


def change_the_database_alone(workspace):
    draft_edit(workspace, "README.md", "Shop", "Ship")
    head = workspace.store.commit(workspace.store.head())
    workspace.store.append(head, workspace.tree, workspace.layout.scratch("next.db"))


@pytest.mark.parametrize(
    "change",
    [
        edit_and_restore_times,
        replace_folder_with_link,
        change_the_database_alone,
        lambda workspace: (workspace.layout.tree / "README.md").unlink(),
        lambda workspace: (workspace.layout.tree / "README.md").chmod(0o755),
        lambda workspace: (workspace.layout.tree / "new.py").write_text("A = 1\n"),
    ],
)
def test_a_quick_look_finds_what_reading_every_file_does(workspace, change):
    change(workspace)
    expected = drift(workspace)
    assert expected
    assert drift(workspace, quick=True) == expected
    assert drift(workspace, quick=True) == expected


def test_only_a_touched_file_is_read_and_a_fresh_one_each_time(workspace, monkeypatch):
    paths, read = [], scan._read
    monkeypatch.setattr(scan, "_read", lambda place, path: paths.append(path) or read(place, path))
    time.sleep(0.02)
    settled = time.time_ns() - 10**7
    (workspace.layout.tree / "README.md").touch()
    monkeypatch.setattr(unchanged.time, "time_ns", lambda: settled)
    for _ in range(2):
        assert drift(workspace, quick=True) == []
    assert list(filter(None, paths)) == ["README.md"] * 2
