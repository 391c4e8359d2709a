"""Finds the calls that surely do not fit what they call, in untested code too."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import filterfalse

from stuart.analysis.names import decorators, dotted_text, needed_names
from stuart.gate.checks.guards import definition_of, statements_of, unguarded
from stuart.gate.checks.novelty import new_findings
from stuart.gate.verdict import Finding
from stuart.index.index import Index
from stuart.records.changes import Change
from stuart.records.kinds import last_name
from stuart.records.model import Kind, Module
from stuart.records.signature import Parameters, parameters
from stuart.records.tree import Target, Tree

CALLS = "calls"
# Any other decorator may change what a function takes.
_KEEP_PARAMETERS = re.compile(
    r"(.*\.)?(staticmethod|classmethod|(lru_)?cache|(async)?contextmanager|final|override)"
)
_SPECIAL_FIELD = re.compile(r"\b(kw_only|KW_ONLY|init|InitVar|ClassVar)\b")


def misfit_calls(
    index: Index, base: Tree, tree: Tree, changes: list[Change], is_test: Callable[[str], bool]
) -> list[Finding]:
    """New ones: in the changed records, and in the callers of each changed signature."""
    callers: dict[str, None] = {}
    for change in changes:
        if not change.after or is_test(change.path):
            continue
        callers[change.name] = None
        if change.kind is Kind.SCHEMA or _signature_changed(change):
            for name in dict.fromkeys([change.name, change.name.removesuffix(".__init__")]):
                callers |= {use.name: None for use in index.used_by(tree, name) if not use.likely}

    def found_in(version: Tree) -> Iterator[Finding]:
        for caller in filter(None, map(version.find, callers)):
            if caller.record and not is_test(caller.path):
                yield from _misfits(index, version, caller)

    now = list(found_in(tree))
    return new_findings(now, found_in(base)) if now else []


def likely_broken_calls(
    index: Index, base: Tree, tree: Tree, changes: list[Change], is_test: Callable[[str], bool]
) -> Iterator[tuple[str, str]]:
    """Each caller, and the cause, where only its name says that the changed method is meant.

    That name must be of several words, and no other record's. The call must have fitted before.
    """
    for change in changes:
        old = base.find(change.old_name or change.name) if change.before else None
        if not (old and old.record and old.record.depth) or is_test(change.path):
            continue
        word, new = old.record.short_name, tree.find(old.name)
        if "_" not in word.strip("_") or (new and not _signature_changed(change)):
            continue
        was, now = _parameters_of(old), new and _parameters_of(new)
        if not was or (new and not now):
            continue
        if index.named(tree, word) != ([old.name] if new else []):
            continue
        for caller, call in _method_calls(index, tree, word, is_test):
            cause = now.misfit_of(call, False) if now else "is gone"
            if cause and not was.misfit_of(call, False):
                yield caller, f"seems to call {old.name}, which {cause}"


def _method_calls(
    index: Index, tree: Tree, word: str, is_test: Callable[[str], bool]
) -> Iterator[tuple[str, ast.Call]]:
    for file in tree.files(filterfalse(is_test, index.mentioning(tree, word))):
        for record in file.records if isinstance(file, Module) else ():
            body = statements_of(record) if f".{word}(" in record.source else []
            for node in unguarded(body, "TypeError"):
                match node:
                    case ast.Call(ast.Attribute(owner, name)) if name == word:
                        # These may reach a base class from outside the project.
                        if not (last_name(owner) in ("self", "super") or _may_be_a_class(owner)):
                            yield tree.name_of(file.path, record.name), node


def _signature_changed(change: Change) -> bool:
    if change.kind is not Kind.FUNCTION or not change.after:
        return False
    if not change.before:
        return change.after.short_name == "__init__"
    return parameters(change.before) != parameters(change.after)


def _misfits(index: Index, tree: Tree, caller: Target) -> Iterator[Finding]:
    assert caller.record
    body = statements_of(caller.record)
    calls = [node for node in unguarded(body, "TypeError") if isinstance(node, ast.Call)]
    if not calls:
        return
    used: dict[str, list[str]] = defaultdict(list)
    for use in index.uses(tree, caller.name):
        if not use.likely:
            used[re.split("[:.]", use.name)[-1]].append(use.name)
    distinct = {ast.dump(call.func): call for call in calls}
    spellings = Counter(map(last_name, distinct.values()))
    not_local = needed_names(body)
    for call in calls:
        dotted, word = dotted_text(call.func), last_name(call)
        is_global = dotted.partition(".")[0] in not_local
        named = index.resolve(tree, caller.path, dotted) if is_global else None
        # The index proves that a record uses a method, but not in which of its calls.
        proven = used[word][0] if len(used[word]) == spellings[word] == 1 else None
        if proven and not named and not _surely_calls(call.func, proven, body):
            continue
        callee = tree.find(named or proven or "") if named or proven else None
        if callee and callee.record and (taken := _parameters_of(callee)):
            is_method = callee.record.depth and callee.kind is Kind.FUNCTION
            passes_self = bool(named and is_method and "@classmethod" not in callee.record.source)
            if cause := taken.misfit_of(call, passes_self):
                yield Finding(CALLS, f"calls {callee.name}, which {cause}", caller.name)


def _surely_calls(called: ast.expr, name: str, body: list[ast.stmt]) -> bool:
    """For a method of an object, or for what the caller imports in its own body."""
    if isinstance(called, ast.Attribute):
        return "." in name.partition(":")[2] and not _may_be_a_class(called.value)
    nodes = (node for statement in body for node in ast.walk(statement))
    return any(isinstance(node, ast.alias) and node.name == last_name(called) for node in nodes)


def _may_be_a_class(owner: ast.expr) -> bool:
    """Then the first argument may be `self`."""
    is_named_so = last_name(owner).lstrip("_")[:1].isupper() and not isinstance(owner, ast.Call)
    return is_named_so or last_name(owner) in ("cls", "type", "__class__")


def _parameters_of(callee: Target) -> Parameters | None:
    """What a function or a class's constructor takes, where its text settles that."""
    module, record = callee.file, callee.record
    assert isinstance(module, Module) and record
    if "#" in record.name or f"{record.name}#2" in module.positions:
        return None
    if record.kind is Kind.FUNCTION:
        is_plain = all(map(_KEEP_PARAMETERS.fullmatch, decorators(definition_of(record))))
        return parameters(record) if is_plain else None
    if record.kind not in (Kind.CLASS, Kind.SCHEMA):
        return None
    node = definition_of(record, module.source_of(module.positions[record.name]))
    if (
        not isinstance(node, ast.ClassDef)
        or node.keywords
        or f"{record.name}.__new__" in module.positions
    ):
        return None
    marks = [*map(last_name, node.decorator_list), *map(last_name, node.bases)]
    if (position := module.positions.get(f"{record.name}.__init__")) is not None:
        return None if node.decorator_list else _parameters_of(Target("", module, position))
    has_plain_fields = marks in (["dataclass"], ["NamedTuple"])
    return (
        _fields(node) if has_plain_fields and not _SPECIAL_FIELD.search(ast.unparse(node)) else None
    )


def _fields(node: ast.ClassDef) -> Parameters:
    fields = {
        dotted_text(field.target): field.value
        for field in node.body
        if isinstance(field, ast.AnnAssign)
    }
    required = frozenset(name for name, default in fields.items() if default is None)
    return Parameters(tuple(fields), 0, (), required, False, False, False)
