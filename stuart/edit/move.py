"""Move a top-level definition or a module, with its uses."""

from stuart.analysis.locating import import_name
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


def move(tree: Tree, index: Index, name: str, module: str) -> Edit:
    """Move a function, class or constant into `module`, or a whole module to that name."""
    place = module.strip()
    found = tree.find(place)
    subject = _subject(tree, index, name, found)
    word = subject.word or import_name(tree, subject.target.path).rpartition(".")[2]
    return with_notebooks(tree, word, lambda seen: _move(seen, index, subject, place, found))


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
    try:
        after, plan, warnings = _moved(tree, index, subject, destination, added)
    except ImportCycle:
        # Imports from its own module, in its users' bodies, are redirected like any other.
        modules = Modules(tree)
        is_relative = any(imported.relative for imported in modules.imports(source.path))
        own = modules.import_from(source.path, source.path, record.name, is_relative)
        if not (deferred := with_imports_at_each_call(source, own)) or deferred == source:
            raise
        prepared = tree.changed({source.path: deferred})
        subject = subject_of(prepared, index, target.name)
        after, plan, warnings = _moved(prepared, index, subject, destination, added)
        plan.notes.append(f"its users in {source.path} import it when called")
    changes = {path: after.get(path) for path in tree.differences(after)}
    renames: dict[str, str] = {}
    for word in [record.qualname, *plan.also_moved]:
        old, new = tree.name_of(source.path, word), after.name_of(destination.path, word)
        renames |= renamed_records(tree, old, new)
    moved = f"Moved {target.name.partition('#')[0]} to {after.name_of(destination.path)}"
    summary = "; ".join([moved, *plan.notes])
    return refactored(changes, summary, renames, warnings)


def _moved(
    tree: Tree, index: Index, subject: Subject, destination: Module, added: Changes
) -> tuple[Tree, DefinitionMove, list[str]]:
    source = editable_module(subject.target)
    plan = DefinitionMove(Modules(tree), index, source, destination, subject.qualname)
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
