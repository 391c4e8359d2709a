"""The shop as it is after an earlier command: indexed, and with its suite's results known."""

import shutil
from contextlib import contextmanager

from tests.support.projects import git, make_project, opened


@contextmanager
def warm_shop(tmp_path, tmp_path_factory, *, in_place=False):
    """Results hold for one path, so each copy stands there for its test, then in `tmp_path`."""
    base = tmp_path_factory.getbasetemp()
    original = base / ("warm-in-place" if in_place else "warm-rendered")
    root = base / "warm-in-use" / "shop"
    try:
        if original.exists():
            shutil.copytree(original, root, symlinks=True)
            git(root, "update-index", "--refresh")
        else:
            with opened(make_project(root, in_place=in_place)) as workspace:
                workspace.gate.survey(workspace.committed)
                workspace.index.search(workspace.committed, "total", 1)
            shutil.copytree(root, original, symlinks=True)
        yield root
    finally:
        root.parent.rename(tmp_path / "used")
