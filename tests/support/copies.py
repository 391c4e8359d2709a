"""Projects for the price of a copy."""

import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.projects import SHOP, git, make_project

_NAME = "shop"
_SAMPLE_HOOKS = shutil.ignore_patterns("*.sample")


def copy_of_project(root, files=SHOP, *, in_place=False, then=None):
    """As `make_project`, run once for each set of arguments. The project is named shop.

    `then` is a function that does more to the original, given its root.
    """
    original = Path(_original(tuple(files.items()), in_place, then).name, _NAME)
    shutil.copytree(original, root, symlinks=True, ignore=_SAMPLE_HOOKS, dirs_exist_ok=True)
    git(root, "update-index", "--refresh")
    return root


@cache
def _original(files, in_place, then):
    """The folder lasts until the tests end."""
    folder = TemporaryDirectory()
    root = make_project(Path(folder.name, _NAME), dict(files), in_place=in_place)
    if then:
        then(root)
    return folder
