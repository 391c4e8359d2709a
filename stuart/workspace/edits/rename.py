"""Rename a definition or a module, with every use that can be proved."""

import unicodedata

from stuart.errors import Refused
from stuart.index.index import Index
from stuart.index.lookup import locate
from stuart.records.model import Module
from stuart.records.rewrite.body import node_at
from stuart.records.rewrite.guards import decorators
from stuart.records.syntax import parse
from stuart.records.tree import Target, Tree, dotted_name
from stuart.workspace.draft import Edit
from stuart.workspace.edits.outcome import refactored, renamed_records
from stuart.workspace.edits.places import is_name
from stuart.workspace.edits.put import editable_module

_BLIND_TO_NAMES = {
    *("property", "setter", "getter", "deleter", "staticmethod", "classmethod", "abstractmethod"),
    *("overload", "override", "final", "runtime_checkable", "no_type_check", "unique"),
    *("cache", "lru_cache", "cached_property", "wraps", "total_ordering", "singledispatch"),
    *("contextmanager", "asynccontextmanager", "dataclass", "define", "frozen"),
    *("parametrize", "skip", "skipif", "xfail", "patch"),
}


def rename(tree: Tree, index: Index, name: str, new_name: str) -> Edit:
    # These load libcst.
    from stuart.workspace.edits.rename_global import GlobalRename
    from stuart.workspace.edits.rename_member import MemberRename
    from stuart.workspace.edits.rename_module import rename_module

    new_name = unicodedata.normalize("NFKC", new_name.strip())
    target = _target(tree, index, name, new_name)
    if isinstance(target, Edit):
        return target
    module, record = editable_module(target), target.record
    if not (record and record.name):
        package = dotted_name(module.path).rpartition(".")[0]
        is_sibling = package and is_name(new_name)
        return rename_module(
            tree, index, module, f"{package}.{new_name}" if is_sibling else new_name
        )
    new = _short_name(target, new_name)
    if new == record.short_name:
        return Edit({}, f"No change: {target.name} already has that name", (target.name,))
    job = (MemberRename if record.depth else GlobalRename)(tree, index, target, new)
    job.run()
    for decorator in _curious_decorators(module, record.qualname):
        job.doubt(f"@{decorator} may register it under its name", module.path, target.line)
    owners = sorted(job.family) if isinstance(job, MemberRename) else []
    olds = [f"{owner}.{job.word}" for owner in owners] or [target.name.partition("#")[0]]
    renames = {
        was: now
        for old in olds
        for was, now in renamed_records(tree, old, old.removesuffix(job.word) + new).items()
    }
    summary = f"Renamed {target.name} to {new}"
    return refactored(job.changes(), summary, renames, job.warnings)


def _target(tree: Tree, index: Index, name: str, new_name: str) -> Target | Edit:
    """What to rename, or an empty edit if the rename has been made."""
    try:
        return locate(tree, index, name)
    except Refused:
        cut = max(name.rfind("."), name.rfind(":")) + 1
        last = new_name.replace(":", ".").rpartition(".")[2]
        done = [name[:cut] + last] if cut else index.named(tree, last)
        is_gone = ":" in name or not index.named(tree, name)
        if is_gone and len(done) == 1 and (found := tree.find(done[0])):
            return Edit({}, f"No change: {found.name} exists and {name} does not", (found.name,))
        raise


def _short_name(target: Target, new_name: str) -> str:
    record = target.record
    assert record is not None
    if record.is_nameless:
        raise Refused(f"{target.name} has no name to change. Use patch.")
    cut = max(new_name.rfind("."), new_name.rfind(":")) + 1
    place, new = new_name[:cut], new_name[cut:]
    if not target.name.partition("#")[0].removesuffix(record.short_name).endswith(place):
        raise Refused(f"Give only the new name, such as {new}. To change the module, use move.")
    if not is_name(new):
        raise Refused(f"{new[:100]!r} is not a name that Python allows. Choose another.")
    if record.short_name.startswith("__") and record.short_name.endswith("__"):
        raise Refused(f"Python itself looks {record.short_name} up by name. Use patch.")
    if new.startswith("__") and not new.endswith("__") and not record.short_name.startswith("__"):
        raise Refused(f"Python mangles {new} inside classes. Use one leading underscore.")
    return new


def _curious_decorators(module: Module, qualname: str) -> list[str]:
    """The decorators that may read the definition's name, as a command or a fixture does."""
    syntax = parse(module.text)
    positions = [at for at, record in enumerate(module.records) if record.qualname == qualname]
    nodes = filter(None, (node_at(module, position, syntax) for position in positions))
    found = (decorator for node in nodes for decorator in decorators(node))
    return [one for one in found if one.rpartition(".")[2] not in _BLIND_TO_NAMES]
