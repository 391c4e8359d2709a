"""Finds the suites that are run by `python -m unittest` or by Django's `manage.py test`."""

import re
from functools import lru_cache
from posixpath import basename

from stuart.gate.pytest.worker.protocol import DJANGO_ITSELF
from stuart.records.tree import Tree

# What unittest's discovery takes, and pytest's does not.
_UNITTEST_FILE = re.compile(r"(?:.*/)?test(?!_)\w*\.py")
_HAS_TESTS = re.compile(r"^\s+(?:async )?def test\w*\(self", re.MULTILINE)
_MANAGE = re.compile(r"(?:(?!tests?/|docs?/|example|demo|sample)[^/]+/){0,2}manage\.py")
_SETS_DJANGO_UP = re.compile(r"DJANGO_SETTINGS_MODULE|django\.setup\(|settings\.configure\(")


@lru_cache(maxsize=8)
def unittest_names(tree: Tree) -> set[str]:
    files = tree.files(filter(_UNITTEST_FILE.fullmatch, tree.stamps))
    return {basename(file.path) for file in files if _HAS_TESTS.search(file.text or "")}


@lru_cache(maxsize=8)
def manage_script(tree: Tree, has_settings: bool) -> str:
    """The path of the project's one `manage.py`. Empty if there is none, or pytest needs none.

    A library that only names its Django settings is run by `python -m django`.
    """
    paths = [path for path in tree.stamps if path.endswith(("manage.py", "conftest.py"))]
    texts = {file.path: file.text or "" for file in tree.files(paths)}
    if any(_SETS_DJANGO_UP.search(texts[path]) for path in texts if path.endswith("conftest.py")):
        return ""
    scripts = [path for path in texts if _MANAGE.fullmatch(path) and "django" in texts[path]]
    if "manage.py" in scripts:
        return "manage.py"
    if has_settings:
        return DJANGO_ITSELF
    return scripts[0] if len(scripts) == 1 else ""
