"""Projects for the price of a copy."""

import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.projects import SHOP, git, make_project

_NAME = "shop"


def copy_of_project(root, files=SHOP, *, in_place=False):
    """As `make_project`, which is run once for each set of files. The project is named shop."""
    original = _original(tuple(files.items()), in_place)
    shutil.copytree(Path(original.name, _NAME), root, symlinks=True, dirs_exist_ok=True)
    git(root, "update-index", "--refresh")
    return root


@cache
def _original(files, in_place):
    """The folder lasts until the tests end."""
    folder = TemporaryDirectory()
    make_project(Path(folder.name, _NAME), dict(files), in_place=in_place)
    return folder
