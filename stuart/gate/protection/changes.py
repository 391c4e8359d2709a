"""Finds the changes that touch, or could disarm, tests that already exist."""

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
    """A change that needs approval. `reach` is the tests it can affect: an id, a file, or ""."""

    name: str
    reach: str = ""

    def reaches(self, node: str) -> bool:
        return self.reach in ("", path_of(node), family_of(node))


def protected_changes(
    old: TestFiles,
    new: TestFiles,
    changes: list[Change],
    renames: Mapping[str, str],
    mechanical: frozenset[str],
) -> list[Protected]:
    found: list[Protected] = []
    import_paths: dict[str, None] = {}
    for change in changes:
        origin = old.tree.find(change.old_name) if change.old_name else None
        path = origin.path if origin else change.path
        is_mechanical = change.after and fingerprint(change.path, change.after) in mechanical
        if is_mechanical and not _stops_being_a_test(old, new, path, change):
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
            if _disarms(old, new, change):
                found.append(Protected(change.name, _reach(old, path, None)))
        elif not _only_layout(old, new, change):
            found.append(Protected(change.old_name or change.name, _reach(old, path, change)))
    for path in import_paths:
        found += _rebound_imports(old, new, path, renames, mechanical)
    return list(dict.fromkeys(found))


def _is_test_case(test_files: TestFiles, path: str, change: Change) -> bool:
    module = test_files.tree.module(path)
    return bool(module and change.before and test_files.is_test_function(module, change.before))


def _stops_being_a_test(old: TestFiles, new: TestFiles, path: str, change: Change) -> bool:
    """A rename or a move can take a test out of pytest's sight."""
    module = new.tree.module(change.path)
    is_one = module and change.after and new.is_test_function(module, change.after)
    return not is_one and _is_test_case(old, path, change)


def _reach(old: TestFiles, path: str, change: Change | None) -> str:
    if change and change.before and _is_test_case(old, path, change) and not change.before.depth:
        return node_of(path, change.before.qualname)
    # Other modules can inherit a class's tests.
    in_class = change and change.before and (change.before.depth or change.kind is Kind.CLASS)
    return path if old.holds_tests(path) and not in_class else ""


def _only_layout(old: TestFiles, new: TestFiles, change: Change) -> bool:
    """A module's docstring and blank lines decide nothing, but the order of its records does."""
    before, after = old.tree.module(change.path), new.tree.module(change.path)
    if change.kind is not Kind.MODULE or not before:
        return False
    if not after:
        # Its records are listed one by one.
        return any(record.kind is not Kind.IMPORT for record in before.records[1:])
    if change.before:
        return _keeps_examples(change.before.source, change.after.source if change.after else "")
    return list(before.positions) == list(after.positions)


def _disarms(old: TestFiles, new: TestFiles, change: Change) -> bool:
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
    users = old.tree.files(below if is_conftest else [change.path])
    return "fixture" in record.source and any(_is_requested(one.text or "", name) for one in users)


def _overrides_a_base(old: TestFiles, module: Module, record: Record) -> bool:
    """A new method of an existing subclass may replace a test that the class inherits."""
    header = module.records[module.positions[record.qualname.rpartition(".")[0]]].source
    bases = set(re.findall(r"\w+", "".join(re.findall(r"class \w+\(([^)]*)", header))))
    if not bases - {"unittest", "TestCase", "object"}:
        return False
    inherited = {f"{base}.{record.short_name}" for base in bases}
    side = [path for path in old.tree.stamps if path.endswith(".py") and old.is_test(path)]
    modules = (file for file in old.tree.files(side) if isinstance(file, Module))
    return any(inherited & other.positions.keys() for other in modules)


def _shadows(module: Module, name: str) -> bool:
    if name in module.positions or name in _bindings(module):
        return True
    open_ended = hasattr(builtins, name) or "*" in {key[0] for key in _bindings(module)}
    return open_ended and _mentions(module, name)


def _mentions(module: Module, name: str) -> bool:
    word = re.compile(rf"(?<![\w.]){re.escape(name)}\b")
    return any(word.search(r.source) for r in module.records[1:] if r.kind is not Kind.IMPORT)


def _is_requested(text: str, fixture: str) -> bool:
    return bool(
        re.search(rf"\bdef \w+\((?:[^)]*[\s,])?{fixture}\b|usefixtures.*\b{fixture}\b", text)
    )


def _bindings(module: Module) -> dict[str, tuple[str, Record]]:
    """Each imported name, with where it comes from and the record that binds it."""
    bound: dict[str, tuple[str, Record]] = {}
    for record in module.records:
        if record.kind is Kind.IMPORT and not record.depth:
            bound |= {name: (origin, record) for name, origin in _imported(record)}
    return bound


def _imported(record: Record) -> Iterator[tuple[str, str]]:
    for node in parse(textwrap.dedent(record.source)).body:
        if isinstance(node, Import):
            for imported in (read_import(node, alias) for alias in node.names):
                origin = imported.meaning
                yield f"*{origin}" if imported.name == "*" else imported.bound, origin
        else:
            yield f"*{ast.dump(node)}", "a statement on the same line"


def _rebound_imports(
    old: TestFiles,
    new: TestFiles,
    path: str,
    renames: Mapping[str, str],
    mechanical: frozenset[str],
) -> Iterator[Protected]:
    """Imports may come and go, unless a name that the tests use comes to mean something else."""
    before, after = old.tree.module(path), new.tree.module(path)
    if not before or not after:
        return
    was, now = _bindings(before), _bindings(after)
    for name in was.keys() - now.keys():
        # pytest finds tests and fixtures by their presence, so these were never unused.
        origin, record = was[name]
        is_test = old.pytest.names_test_class(name) or old.pytest.names_test_function(name)
        is_found = is_test or name[0] == "*" or basename(path) == "conftest.py"
        is_idle = origin != name and not _mentions(before, name)
        if is_found and is_idle and not any(one.endswith(f":{name}") for one in renames):
            yield Protected(old.tree.name_of(path, record.name), _reach(old, path, None))
    for name, (origin, record) in now.items():
        if origin == was.get(name, ("",))[0] or fingerprint(path, record) in mechanical:
            continue
        if _follows_a_move(origin, renames):
            continue
        taken = name in was or name in before.positions or hasattr(builtins, name)
        if (
            name.startswith("*")
            or _READ_BY_PYTEST.fullmatch(name)
            or (taken and _mentions(before, name))
        ):
            yield Protected(new.tree.name_of(path, record.name), _reach(old, path, None))


def _follows_a_move(origin: str, renames: Mapping[str, str]) -> bool:
    ending = f".{origin.lstrip('.')}"
    return any(f".{name.replace(':', '.')}".endswith(ending) for name in renames.values())


def _loses_examples(old: TestFiles, new: TestFiles, change: Change) -> bool:
    if change.before or change.after:
        before, after = (
            record.source if record else "" for record in (change.before, change.after)
        )
    else:
        files = (old.tree.get(change.path), new.tree.get(change.path))
        before, after = (file and file.text or "" for file in files)
    return not _keeps_examples(before, after)


def _keeps_examples(before: str, after: str) -> bool:
    """Whether every doctest example is still there, in order."""
    was, now = ([one.split() for one in _EXAMPLE.findall(text)] for text in (before, after))
    remaining = iter(now)
    return all(example in remaining for example in was)
