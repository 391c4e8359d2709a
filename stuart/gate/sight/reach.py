"""Which tests could reach some files, where no trace can tell. When unsure, it says yes."""

import re
from collections.abc import Iterable
from functools import cached_property
from posixpath import basename, dirname, splitext

from stuart.gate.pytest.outcomes import path_of
from stuart.index.index import Index
from stuart.records.tree import Tree

# These are loaded for whatever lies in their folder.
_OF_THE_FOLDER = ("__init__.py", "conftest.py")
_NOT_FOR_THE_PROGRAM = re.compile(r".*\.(md|rst)|(docs?/|\.git|\.pre-commit|LICEN[CS]E).*")
_DJANGO = "DJANGO_SETTINGS_MODULE"


class Reach:
    """A module can load another only if it names it, at any distance."""

    def __init__(self, tree: Tree, index: Index, paths: Iterable[str]) -> None:
        self._tree, self._index, self._paths = tree, index, list(paths)

    def includes(self, node: str) -> bool:
        """For the id of a test, a file, a folder or the session."""
        path = path_of(node)
        if self._files is None or path not in self._tree:
            return bool(self._paths)
        return path in self._files or any(
            basename(file) in _OF_THE_FOLDER and path.startswith(f"{dirname(file)}/".lstrip("/"))
            for file in self._files
        )

    @cached_property
    def _files(self) -> set[str] | None:
        """The files that lead to those given. None if any may."""
        tree, index = self._tree, self._index
        used = [path for path in self._paths if not _NOT_FOR_THE_PROGRAM.fullmatch(path)]
        is_django = any(basename(path) == "manage.py" for path in index.mentioning(tree, _DJANGO))
        # A framework finds data files, and Django modules too, without their names.
        if (used and is_django) or not all(path.endswith(".py") for path in used):
            return None
        found, pending = set(self._paths), list(self._paths)
        for path in pending:
            stem = splitext(basename(path))[0]
            if stem == "conftest":
                continue
            word = basename(dirname(path)) if stem in ("__init__", "__main__") else stem
            files = tree.files(set(index.mentioning(tree, word)) - found)
            name = word if path.endswith(".py") else basename(path)
            named = re.compile(rf"\b{re.escape(name)}\b")
            users = [file.path for file in files if named.search(file.text or "")]
            pending += users
            found.update(users)
        return found
