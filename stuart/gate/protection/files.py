"""Which of a project's files belong to its tests: test modules, helpers, data and settings."""

import re
from functools import cached_property
from posixpath import basename, dirname, splitext

from stuart.gate.pytest.settings import OWN_FILES, SHARED_FILES, PytestSettings
from stuart.index.index import Index
from stuart.records.model import Kind, Module, Record
from stuart.records.tree import Tree, dotted_name
from stuart.settings import Settings

_TEST_FOLDER = re.compile(r"(?:\w+_)?tests|tests_\w+|test_?data")
# These are also the names of packages that ship, such as django.test and numpy.testing.
_MAYBE_TEST_FOLDER = ("test", "testing")
_HELPER = re.compile(r"test_?(?:util|help|support|lib)|_test(?:util|help)|fixtures|factories|fakes")
_PLUGINS = re.compile(r"""["']([\w.]+)["']""")


class TestFiles:
    __test__ = False

    def __init__(self, tree: Tree, index: Index, settings: Settings) -> None:
        self.tree, self._index = tree, index
        self.pytest = PytestSettings.of(tree, settings)
        self._folders: dict[str, bool] = {"": False}

    def is_test(self, path: str) -> bool:
        return self._is_test_by_path(path) or (path in self.tree and self._is_helper(path))

    def holds_tests(self, path: str) -> bool:
        """Whether pytest would look for test functions in a module."""
        catch_all = self.pytest.collects_every_module and self._in_test_folder(dirname(path))
        return path.endswith(".py") and (catch_all or self.pytest.names_test_module(path))

    @cached_property
    def test_modules(self) -> list[str]:
        return [path for path in self.tree.stamps if self.pytest.names_test_module(path)]

    def is_test_function(self, module: Module, record: Record) -> bool:
        """Whether pytest should collect a record, as far as its text tells."""
        if record.kind is not Kind.FUNCTION or not self.holds_tests(module.path):
            return False
        if not self.pytest.names_test_function(record.short_name):
            return False
        if re.search(r"^\s*@[\w.]*fixture", record.source, re.MULTILINE):
            return False
        owner = module.parent(module.positions[record.name])
        return owner is None or self._is_test_class(module.records[owner])

    def _is_test_class(self, record: Record) -> bool:
        named = self.pytest.names_test_class(record.short_name)
        return (named or "TestCase" in record.source) and "__test__" not in record.source

    def _is_test_by_path(self, path: str) -> bool:
        name = basename(path)
        is_text = name.startswith("test") and ".py" not in name
        return (
            name in ("conftest.py", *OWN_FILES)
            or (path in self.pytest.files and name not in SHARED_FILES)
            or self.pytest.names_test_module(path)
            or self._in_test_folder(dirname(path))
            or (is_text and self.pytest.collects_examples(path))
        )

    def _in_test_folder(self, folder: str) -> bool:
        if folder not in self._folders:
            inherited = self._in_test_folder(dirname(folder))
            self._folders[folder] = inherited or self._is_test_folder(folder)
        return self._folders[folder]

    def _is_test_folder(self, folder: str) -> bool:
        name = basename(folder)
        if _TEST_FOLDER.fullmatch(name) or folder == "test":
            return True
        if name not in _MAYBE_TEST_FOLDER and folder not in self.pytest.testpaths:
            return False
        # testpaths may name the package itself, for its doctests or for tests kept inside it.
        modules = [
            path
            for path in self.tree.stamps
            if path.startswith(f"{folder}/") and path.endswith(".py")
            if basename(path) not in ("__init__.py", "conftest.py")
        ]
        if folder == "src" or (f"{folder}/__init__.py" in self.tree and "test" not in name):
            return False
        tests = [path for path in modules if self.pytest.names_test_module(path)]
        if not modules:
            return "test" in name or "spec" in name
        return 2 * len(tests) > len(modules) or (bool(tests) and "test" in folder.split("/")[0])

    def _is_helper(self, path: str) -> bool:
        """A plugin, or a module that is named like a helper and that only tests use."""
        if not path.endswith(".py"):
            return False
        if dotted_name(path) in self._plugins:
            return True
        return bool(_HELPER.search(path)) and bool(self.sole_users(path))

    def sole_users(self, path: str) -> list[str]:
        """The tests that name a module, if nothing else does."""
        stem, folder = splitext(basename(path))[0], basename(dirname(path))
        words = [stem, folder] if _HELPER.search(folder) else [stem]
        users = {
            user
            for word in filter(str.isidentifier, words)
            for user in self._index.mentioning(self.tree, word)
            if user.endswith(".py") and user != path
        }
        return sorted(users) if all(map(self._is_test_by_path, users)) else []

    @cached_property
    def _plugins(self) -> set[str]:
        conftests = filter(None, map(self.tree.module, ("conftest.py", "tests/conftest.py")))
        records = (record for conftest in conftests for record in conftest.records)
        lists = [record.source for record in records if record.name == "pytest_plugins"]
        named = {*self.pytest.plugins, *_PLUGINS.findall("".join(lists))}
        # A project that is itself a plugin loads its own source this way.
        return {name for name in named if not self._ships(name)}

    def _ships(self, dotted: str) -> bool:
        path = self.tree.module_path(dotted) or ""
        shipped = path.startswith("src/") or f"{path.partition('/')[0]}/__init__.py" in self.tree
        return (shipped or dotted.startswith("pytest_")) and not _HELPER.search(path)
