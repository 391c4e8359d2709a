"""Find the changes that edit existing tests, or could alter what those tests check."""

import ast
import builtins
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from posixpath import basename, dirname

from stuart.analysis.imports import read_import
from stuart.analysis.scopes import Import
from stuart.gate.protection.files import TestFiles
from stuart.gate.pytest.outcomes import family_of, node_of, path_of
from stuart.gate.pytest.settings import SHARED_FILES, section_of
from stuart.gate.verdict import Candidate
from stuart.records.changes import Action, Change, fingerprint
from stuart.records.model import Kind, Module, Record
from stuart.records.syntax import parse

_READ_BY_PYTEST = re.compile(
    r"pytestmark|pytest_\w+|collect_ignore\w*|__test__|load_tests"
    r"|(?:async)?(?:set_?up|tear_?down)(?:_?(?:module|class|function|method))?",
    re.IGNORECASE,
)
_OVERRIDES_TEST_CASE = re.compile(r"__\w+__|run|debug|fail|failureException|assert[A-Z]\w*")
_AUTOUSE = re.compile(r"\bautouse\s*=")
_PATCHES = re.compile(r"^\s*[\w.]+(?:\.\w+|\[.*\])\s*=[^=]|\bsetattr\(|\.start\(\)", re.MULTILINE)
_HARMLESS = re.compile(r"""\s*(?:#.*\s*)*(?:\Z|if __name__ == ["']__main__["']:)""")
_EXAMPLE = re.compile(r""">>>.*?(?="{3}|'{3}|\n[ \t]*(?:\r?\n|>>>|```)|\Z)""", re.DOTALL)


@dataclass(frozen=True)
class Protected:
    """A change that needs approval. `reach` is a test's id, a test file, or "" for all tests."""

    name: str
    reach: str = ""

    def reaches(self, node: str) -> bool:
        return self.reach in ("", path_of(node), family_of(node))


def protected_changes(
    old: TestFiles, new: TestFiles, changes: list[Change], candidate: Candidate
) -> list[Protected]:
    found: list[Protected] = []
    import_paths: dict[str, None] = {}
    for change in changes:
        origin = old.tree.find(change.old_name) if change.old_name else None
        path = origin.path if origin else change.path
        if candidate.is_mechanical(change) and not _stops_being_a_test(old, new, path, change):
            continue
        if path in SHARED_FILES:
            if old.test_modules and section_of(old.tree, path) != section_of(new.tree, path):
                found.append(Protected(f"{path} (pytest's settings)"))
        elif not old.is_test(path):
            if old.pytest.collects_examples(path) and _loses_examples(old, new, change):
                found.append(Protected(change.old_name or change.name, path))
        elif change.kind is Kind.IMPORT:
            import_paths[path] = None
        elif change.action is Action.ADDED:
            if _affects_existing_tests(old, new, change):
                found.append(Protected(change.name, _reach(old, path, None)))
        elif not _only_layout(old, new, change):
            found.append(Protected(change.old_name or change.name, _reach(old, path, change)))
    for path in import_paths:
        found += _rebound_imports(old, new, path, candidate)
    return list(dict.fromkeys(found))


def _is_test_case(test_files: TestFiles, path: str, change: Change) -> bool:
    module = test_files.tree.module(path)
    return bool(module and change.before and test_files.is_test_function(module, change.before))


def _stops_being_a_test(old: TestFiles, new: TestFiles, path: str, change: Change) -> bool:
    """Whether pytest no longer collects a test after its rename or move."""
    module = new.tree.module(change.path)
    is_test = module and change.after and new.is_test_function(module, change.after)
    return not is_test and _is_test_case(old, path, change)


def _reach(old: TestFiles, path: str, change: Change | None) -> str:
    if change and change.before and _is_test_case(old, path, change) and not change.before.depth:
        return node_of(path, change.before.qualname)
    # Other modules can inherit a class's tests.
    in_class = change and change.before and (change.before.depth or change.kind is Kind.CLASS)
    return path if old.holds_tests(path) and not in_class else ""


def _only_layout(old: TestFiles, new: TestFiles, change: Change) -> bool:
    """Whether a change to a module's own record keeps its doctests and the order of records."""
    before, after = old.tree.module(change.path), new.tree.module(change.path)
    if change.kind is not Kind.MODULE or not before:
        return False
    if not after:
        # Its records are listed one by one.
        return any(record.kind is not Kind.IMPORT for record in before.records[1:])
    if change.before:
        return _keeps_examples(change.before.source, change.after.source if change.after else "")
    return list(before.positions) == list(after.positions)


def _affects_existing_tests(old: TestFiles, new: TestFiles, change: Change) -> bool:
    """Whether an added record can change what existing tests do."""
    record, before = change.after, old.tree.module(change.path)
    is_conftest = basename(change.path) == "conftest.py"
    if record is None:
        return change.path in new.pytest.files and bool(old.test_modules)
    if record.kind is Kind.MODULE or not old.test_modules:
        return False
    name, owner = record.short_name, record.qualname.rpartition(".")[0]
    if owner and not (before and owner in before.positions):
        return False
    if not before and not is_conftest and basename(change.path) != "__init__.py":
        patches = record.kind is Kind.STATEMENT and bool(_PATCHES.search(record.source))
        return patches or name == "pytest_plugins"
    if record.kind is Kind.STATEMENT:
        return not _HARMLESS.match(record.source)
    if name.startswith("pytest_"):
        return True
    folder = f"{dirname(change.path)}/".lstrip("/")
    below = [path for path in old.test_modules if path.startswith(folder)]
    if _READ_BY_PYTEST.fullmatch(name) or _AUTOUSE.search(record.source):
        return bool(before or below)
    if owner:
        assert before
        members = before.source_of(before.positions[owner])
        used = re.search(rf"\b(?:self|cls)\.{name}\b(?!\s*=[^=])|\bdef {name}\b", members)
        if used or _OVERRIDES_TEST_CASE.fullmatch(name) or _overrides_a_base(old, before, record):
            return True
    elif before and _shadows(before, name):
        return True
    texts = (user.text or "" for user in old.tree.files(below if is_conftest else [change.path]))
    return "fixture" in record.source and any(_is_requested(text, name) for text in texts)


def _overrides_a_base(old: TestFiles, module: Module, record: Record) -> bool:
    """Whether a new method of an existing subclass replaces one that the class inherits."""
    header = module.records[module.positions[record.qualname.rpartition(".")[0]]].source
    bases = set(re.findall(r"\w+", "".join(re.findall(r"class \w+\(([^)]*)", header))))
    if not bases - {"unittest", "TestCase", "object"}:
        return False
    inherited = {f"{base}.{record.short_name}" for base in bases}
    side = [path for path in old.tree.stamps if path.endswith(".py") and old.is_test(path)]
    modules = (file for file in old.tree.files(side) if isinstance(file, Module))
    return any(inherited & other.positions.keys() for other in modules)


def _shadows(module: Module, name: str) -> bool:
    imported = _bindings(module)
    if name in module.positions or name in imported:
        return True
    open_ended = hasattr(builtins, name) or any(key.startswith("*") for key in imported)
    return open_ended and _mentions(module, name)


def _mentions(module: Module, name: str) -> bool:
    word = re.compile(rf"(?<![\w.]){re.escape(name)}\b")
    code = (record.source for record in module.records[1:] if record.kind is not Kind.IMPORT)
    return any(map(word.search, code))


def _is_requested(text: str, fixture: str) -> bool:
    parameter = rf"\bdef \w+\((?:[^)]*[\s,])?{fixture}\b"
    return bool(re.search(rf"{parameter}|usefixtures.*\b{fixture}\b", text))


def _bindings(module: Module) -> dict[str, tuple[str, Record]]:
    """Each imported name, with where it comes from and the record that binds it."""
    imports = (record for record in module.records if record.kind is Kind.IMPORT)
    top = (record for record in imports if not record.depth)
    return {name: (origin, record) for record in top for name, origin in _imported(record)}


def _imported(record: Record) -> Iterator[tuple[str, str]]:
    for node in parse(textwrap.dedent(record.source)).body:
        if isinstance(node, Import):
            for imported in (read_import(node, alias) for alias in node.names):
                origin = imported.meaning
                yield f"*{origin}" if imported.name == "*" else imported.bound, origin
        else:
            yield f"*{ast.dump(node)}", "a statement on the same line"


def _rebound_imports(
    old: TestFiles, new: TestFiles, path: str, candidate: Candidate
) -> Iterator[Protected]:
    """The changed imports that hide a test or fixture, or give a used name another meaning."""
    before, after = old.tree.module(path), new.tree.module(path)
    if not before or not after:
        return
    was, now = _bindings(before), _bindings(after)
    renames, mechanical = candidate.renames, candidate.mechanical
    for name in was.keys() - now.keys():
        # pytest finds tests and fixtures by their presence, so these were never unused.
        origin, record = was[name]
        is_test = old.pytest.names_test_class(name) or old.pytest.names_test_function(name)
        is_found = is_test or name[0] == "*" or basename(path) == "conftest.py"
        is_unused = origin != name and not _mentions(before, name)
        if is_found and is_unused and not any(renamed.endswith(f":{name}") for renamed in renames):
            yield Protected(old.tree.name_of(path, record.name), _reach(old, path, None))
    for name, (origin, record) in now.items():
        if origin == was.get(name, ("",))[0] or fingerprint(path, record) in mechanical:
            continue
        if _follows_a_move(origin, renames):
            continue
        taken = name in was or name in before.positions or hasattr(builtins, name)
        is_special = name.startswith("*") or _READ_BY_PYTEST.fullmatch(name)
        if is_special or (taken and _mentions(before, name)):
            yield Protected(new.tree.name_of(path, record.name), _reach(old, path, None))


def _follows_a_move(origin: str, renames: Mapping[str, str]) -> bool:
    ending = f".{origin.lstrip('.')}"
    return any(f".{name.replace(':', '.')}".endswith(ending) for name in renames.values())


def _loses_examples(old: TestFiles, new: TestFiles, change: Change) -> bool:
    if change.before or change.after:
        before, after = (getattr(record, "source", "") for record in (change.before, change.after))
    else:
        files = (old.tree.get(change.path), new.tree.get(change.path))
        before, after = (file and file.text or "" for file in files)
    return not _keeps_examples(before, after)


def _keeps_examples(before: str, after: str) -> bool:
    """Whether every doctest example is still there, in order."""
    was, now = ([example.split() for example in _EXAMPLE.findall(text)] for text in (before, after))
    remaining = iter(now)
    return all(example in remaining for example in was)
