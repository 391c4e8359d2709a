"""Rename a definition or a module, with every use that can be proved."""

import posixpath
import unicodedata
from dataclasses import replace

from stuart.edit.edit import Edit, refactored, renamed_records
from stuart.edit.places import is_name
from stuart.edit.refactor.conventions import rename_cautions
from stuart.edit.refactor.notebooks import with_notebooks
from stuart.edit.refactor.rename_global import GlobalRename
from stuart.edit.refactor.rename_member import MemberRename
from stuart.edit.refactor.rename_module import rename_module
from stuart.edit.subject import Subject, editable_module, subject_of
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.records.tree import Target, Tree


def rename(tree: Tree, index: Index, name: str, new_name: str) -> Edit:
    new_name = unicodedata.normalize("NFKC", new_name.strip())
    try:
        subject = subject_of(tree, index, name)
    except Refused:
        if done := _already_renamed(tree, index, name, new_name):
            return Edit({}, f"No change: {done.name} exists and {name} does not", (done.name,))
        raise
    return with_notebooks(tree, subject, lambda seen: _rename(seen, index, subject, new_name))


def _rename(tree: Tree, index: Index, subject: Subject, new_name: str) -> Edit:
    target = subject.target
    module, record = editable_module(target), target.record
    if not (record and record.name):
        folder = posixpath.dirname(module.path)
        is_sibling = folder and is_name(new_name)
        return rename_module(
            tree, index, module, f"{folder}/{new_name}.py" if is_sibling else new_name
        )
    name = tree.name_of(module.path, subject.qualname)
    new = _short_name(subject, name, new_name)
    if new == subject.word:
        return Edit({}, f"No change: {name} already has that name", (target.name,))
    job = (MemberRename if subject.owner else GlobalRename)(tree, index, subject, new)
    job.run()
    job.list_framework_uses()
    for caution in rename_cautions(module, subject):
        job.warn(caution, module.path, target.line)
    owners = sorted(job.family) if isinstance(job, MemberRename) else []
    olds = [f"{owner}.{job.word}" for owner in owners] or [name]
    renames = {
        was: now
        for old in olds
        for was, now in renamed_records(tree, old, old.removesuffix(job.word) + new).items()
    }
    # A name inside a record has no history of its own to carry over.
    renames = renames or {name: name.removesuffix(job.word) + new}
    summary = f"Renamed {name} to {new}"
    edit = refactored(job.changes(), summary, renames, job.warnings)
    return replace(edit, names=(target.name,)) if subject.is_part else edit


def _already_renamed(tree: Tree, index: Index, name: str, new_name: str) -> Target | None:
    """What `name` has become, if this rename was made before."""
    cut = max(name.rfind("."), name.rfind(":")) + 1
    last = new_name.replace(":", ".").rpartition(".")[2]
    done = [name[:cut] + last] if cut else index.named(tree, last)
    is_gone = ":" in name or not index.named(tree, name)
    if not is_gone or len(done) != 1:
        return None
    owner, _, _ = done[0].rpartition(".")
    header = tree.find(owner) if ":" in owner else None
    is_field = header and index.resolve(tree, header.path, done[0].partition(":")[2]) == header.name
    return header if is_field else tree.find(done[0])


def _short_name(subject: Subject, name: str, new_name: str) -> str:
    target, old = subject.target, subject.word
    if not old.isidentifier():
        raise Refused(f"{target.name} has no name to change. Use patch.")
    cut = max(new_name.rfind("."), new_name.rfind(":")) + 1
    place, new = new_name[:cut], new_name[cut:]
    if not name.removesuffix(old).endswith(place):
        raise Refused(f"Give only the new name, such as {new}. To change the module, use move.")
    if not is_name(new):
        raise Refused(f"{new[:100]!r} is not a name that Python allows. Choose another.")
    if old.startswith("__") and old.endswith("__"):
        raise Refused(f"Python itself looks {old} up by name. Use patch.")
    if new.startswith("__") and not new.endswith("__") and not old.startswith("__"):
        raise Refused(f"Python mangles {new} inside classes. Use one leading underscore.")
    return new
