"""Projects for the price of a copy."""

import shutil

from tests.support.projects import SHOP, git, make_project

_originals = {}


def copy_of_project(tmp_path, files=SHOP):
    """As `make_project`, which is run once for each set of files."""
    key = tuple(files.items())
    if key not in _originals:
        _originals[key] = make_project(tmp_path / "original", files)
    root = shutil.copytree(_originals[key], tmp_path / "project", symlinks=True)
    git(root, "update-index", "--refresh")
    return root
