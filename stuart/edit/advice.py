"""Notes on what an edit has broken. Only the edited modules and their callers are read."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from stuart.analysis.locating import import_name
from stuart.analysis.names import dotted_text
from stuart.edit.edit import Edit
from stuart.edit.rewrite.text import syntax_of
from stuart.index.index import Index
from stuart.records.changes import pair_records
from stuart.records.lint import is_surely_no_worse, newly_undefined
from stuart.records.model import Module, Record
from stuart.records.signature import Parameters, parameters
from stuart.records.tree import Tree
from stuart.wording import listed

MAX_NOTES = 12
MAX_CALLING_MODULES = 25


def advise(before: Tree, after: Tree, index: Index, edit: Edit) -> list[str]:
    """Notes on newly undefined names, calls that no longer fit, and uses of removed records."""
    notes: list[str] = []
    for note in _notes(before, after, index, edit):
        if note not in notes:
            if len(notes) == MAX_NOTES:
                return [*notes, "There is more of the kind."]
            notes.append(note)
    return notes


def _notes(before: Tree, after: Tree, index: Index, edit: Edit) -> Iterator[str]:
    for path, module in edit.changes.items():
        if not isinstance(module, Module):
            continue
        old = before.module(path)
        if not is_surely_no_worse(old, module):
            yield from _undefined(after, index, old, module)
        if old is None or edit.renames:
            continue
        for was, now in pair_records(old.records, module.records):
            if was and now and was.source != now.source:
                yield from _bad_calls(after, index, module, was, now)
            elif was and not now and not was.is_nameless:
                yield from _stale_uses(before, after, index, path, was)


def _undefined(tree: Tree, index: Index, old: Module | None, module: Module) -> Iterator[str]:
    known = set()
    for name, line in newly_undefined(old, module):
        if name not in known:
            known.add(name)
            user = module.record_at(line).name
            own = f"from {import_name(tree, module.path)} import "
            fixes = [fix for fix in index.imports_for(tree, name) if not fix.startswith(own)]
            choices = " or ".join(f"`{fix}`" for fix in fixes[:2])
            yield (
                f"Undefined name `{name}` in {tree.name_of(module.path, user)} (line {line}). "
                + (f"Add {choices}." if fixes else "Define it or import it.")
            )


def _stale_uses(before: Tree, after: Tree, index: Index, path: str, old: Record) -> Iterator[str]:
    if index.resolve(after, path, old.qualname):
        return
    name = before.name_of(path, old.name)
    users = [
        use.name
        for use in index.used_by(before, name)
        if not use.likely and old.short_name in getattr(after.find(use.name), "source", "")
    ]
    if users:
        yield f"{name} is gone, but is still used by {listed(users)}."


def _bad_calls(tree: Tree, index: Index, module: Module, was: Record, now: Record) -> Iterator[str]:
    is_repeated = f"{now.qualname}#2" in module.positions
    old, new = (None, None) if is_repeated else (parameters(was), parameters(now))
    if old is None or new is None or _accepts_all_of(new, old):
        return
    name = tree.name_of(module.path, now.name)
    owner = name.rpartition(".")[0] if now.depth and now.short_name == "__init__" else None
    uses = index.used_by(tree, name) + (index.used_by(tree, owner) if owner else [])
    callers: dict[str, dict[str, bool]] = defaultdict(dict)
    for user, likely in [(name, False), *sorted(uses, key=lambda use: use.likely)]:
        place, _, local_name = user.rpartition(":")
        if not local_name.startswith("@import"):
            callers[place].setdefault(local_name, likely)
    for place in islice(callers, MAX_CALLING_MODULES):
        found = tree.find(place)
        if not (found and isinstance(found.file, Module)):
            continue
        for user, call in _calls(found.file, callers[place]):
            dotted = dotted_text(call.func)
            meant = index.resolve(tree, found.path, dotted) if dotted else None
            own_receiver = _passes_receiver(call, meant, now, name, owner)
            if own_receiver is None:
                continue
            cause = new.misfit_of(call, own_receiver)
            if cause and not old.misfit_of(call, own_receiver):
                verb = "may not fit" if callers[place][user] else "no longer fits"
                where = f"{place}:{user} (line {call.lineno})"
                yield f"The call in {where} {verb} {name}, which {cause}."
    if len(callers) > MAX_CALLING_MODULES:
        left = len(callers) - MAX_CALLING_MODULES
        yield f"{left} more modules use {name} and were not checked. List them with refs."


def _accepts_all_of(new: Parameters, old: Parameters) -> bool:
    """Whether every call that fitted still does, as when an optional parameter is added last."""
    return (
        new.positional[: len(old.positional)] == old.positional
        and new.positional_only <= old.positional_only
        and {*old.keyword_only} <= {*new.keyword_only}
        and new.required <= old.required
        and new.var_positional >= old.var_positional
        and new.var_keyword >= old.var_keyword
        and new.receiver == old.receiver
    )


def _calls(module: Module, users: dict[str, bool]) -> Iterator[tuple[str, ast.Call]]:
    calls = [node for node in ast.walk(syntax_of(module.text)) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda call: call.lineno):
        user = module.record_at(call.lineno).name
        if user in users:
            yield user, call


def _passes_receiver(
    call: ast.Call, meant: str | None, callee: Record, name: str, owner: str | None
) -> bool | None:
    """Whether a call passes `self`, as `Cart.add(cart)` does; None if it calls something else."""
    is_member = isinstance(call.func, ast.Attribute) and call.func.attr == callee.short_name
    if meant == name:
        return bool(callee.depth) and "@classmethod" not in callee.source
    if meant:
        return False if meant == owner else None
    if callee.depth:
        return False if is_member else None
    # A name that the module does not bind was imported inside the caller.
    is_own = isinstance(call.func, ast.Name) and call.func.id == callee.short_name
    return False if is_own else None
