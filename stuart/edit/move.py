"""Move a top-level definition or a module, with its uses."""

from contextlib import suppress

from stuart.analysis.modules import Modules
from stuart.edit.edit import Edit, refactored, renamed_records
from stuart.edit.places import module_path_for, new_module
from stuart.edit.refactor.move_definition import DefinitionMove, ImportCycle
from stuart.edit.refactor.move_uses import MovedUses
from stuart.edit.refactor.notebooks import with_notebooks
from stuart.edit.refactor.rename_module import rename_module
from stuart.edit.rewrite.moving import with_imports_at_each_call
from stuart.edit.subject import Subject, editable_module, subject_of
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.records.model import Module
from stuart.records.tree import Changes, Target, Tree

# More would be another refactoring than the one that was asked for.
MAX_PUBLIC_ALONG = 3
_Moved = tuple[Tree, DefinitionMove, list[str]]
"""The tree after a move, its plan, and its warnings."""


def move(tree: Tree, index: Index, name: str, module: str) -> Edit:
    """Move a function, class or constant into `module`, or a whole module to that name."""
    place = module.strip()
    found = tree.find(place)
    subject = _subject(tree, index, name, found)
    return with_notebooks(tree, subject, lambda seen: _move(seen, index, subject, place, found))


def _move(tree: Tree, index: Index, subject: Subject, place: str, found: Target | None) -> Edit:
    target = subject.target
    source, record = editable_module(target), target.record
    if not (record and record.name):
        if found and found.path.endswith("__init__.py"):
            place = found.path.removesuffix("__init__.py") + source.path.rpartition("/")[2]
        return rename_module(tree, index, source, place)
    if record.depth or record.is_nameless or subject.is_part or (found and found.record):
        raise Refused(
            "move takes a function, class or constant from the top level of one module to that of "
            "another. For anything else, use put and then remove."
        )
    if found and found.path == source.path:
        return Edit({}, f"No change: {target.name} is already there", (target.name,))
    destination, packages = (
        (editable_module(found), {}) if found else new_module(tree, module_path_for(tree, place))
    )
    added: Changes = {**packages, destination.path: destination}
    after, plan, warnings = _moved_without_cycle(tree, index, subject, destination, added)
    changes = {path: after.get(path) for path in tree.differences(after)}
    renames: dict[str, str] = {}
    for word in [record.qualname, *plan.also_moved]:
        old, new = tree.name_of(source.path, word), after.name_of(destination.path, word)
        renames |= renamed_records(tree, old, new)
    moved = f"Moved {target.name.partition('#')[0]} to {after.name_of(destination.path)}"
    summary = "; ".join([moved, *plan.notes])
    return refactored(changes, summary, renames, warnings)


def _moved_without_cycle(
    tree: Tree, index: Index, subject: Subject, destination: Module, added: Changes
) -> _Moved:
    """The ways around an import cycle, from the one that changes least."""
    try:
        return _moved(tree, index, subject, destination, added)
    except ImportCycle as cycle:
        if prepared := _with_local_imports(tree, subject):
            with suppress(Refused):
                same = subject_of(prepared, index, subject.target.name)
                after, plan, warnings = _moved(prepared, index, same, destination, added)
                plan.notes.append(f"its users in {plan.old} import it when called")
                return after, plan, warnings
        with suppress(Refused):
            return _moved(tree, index, subject, destination, added, MAX_PUBLIC_ALONG)
        raise cycle


def _with_local_imports(tree: Tree, subject: Subject) -> Tree | None:
    """Its users import it from their own module, and the move redirects that like any import."""
    modules, source = Modules(tree), editable_module(subject.target)
    is_relative = modules.imports_relatively(source.path)
    own = modules.import_from(source.path, source.path, subject.word, is_relative)
    edited = with_imports_at_each_call(source, own)
    return tree.changed({source.path: edited}) if edited and edited != source else None


def _moved(
    tree: Tree,
    index: Index,
    subject: Subject,
    destination: Module,
    added: Changes,
    most_public: int = 0,
) -> _Moved:
    source = editable_module(subject.target)
    plan = DefinitionMove(Modules(tree), index, source, destination, subject.qualname, most_public)
    uses = MovedUses(tree, index, subject, plan)
    uses.run()
    after = plan.apply(tree.changed({**added, **uses.changes()}), uses.imports)
    return after, plan, [*uses.warnings, *plan.warnings]


def _subject(tree: Tree, index: Index, name: str, destination: Target | None) -> Subject:
    place, _, local_name = name.rpartition(":")
    if destination and tree.find(place) and not tree.find(name):
        # The same move may have been made already.
        done = tree.find(f"{destination.path}:{local_name}")
        name = done.name if done else name
    return subject_of(tree, index, name)
