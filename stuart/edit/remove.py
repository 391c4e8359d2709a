"""Remove a record, a module or a file that nothing uses."""

import re

from stuart.analysis.names import bound_names
from stuart.edit.edit import Edit, edit_of
from stuart.edit.rewrite.body import body_of
from stuart.edit.rewrite.exports import without_export
from stuart.edit.rewrite.text import rewritten, syntax_of
from stuart.edit.subject import Subject, refuse_ambiguity, subject_of
from stuart.errors import Refused
from stuart.index.index import Index, Use
from stuart.records.lint import undefined_names
from stuart.records.model import Module
from stuart.records.tree import Target, Tree
from stuart.wording import listed


def remove(tree: Tree, index: Index, name: str) -> Edit:
    """Refused while a use is certain; uses that are only likely become a warning."""
    subject = subject_of(tree, index, name)
    target = subject.target
    module, edited = target.file, None
    if not isinstance(module, Module):
        return edit_of(tree, {target.path: None}, target.name)
    if subject.is_part:
        edited = _without_part(module, subject)
    elif target.position is not None:
        refuse_ambiguity(target, name)
        edited = _without(module, target.position)
    after = tree.changed({module.path: edited})
    name = tree.name_of(module.path, subject.qualname) if subject.is_part else target.name
    if subject.is_part:
        uses = _uses_of_part(after, index, subject)
    else:
        uses = _uses(tree, after, index, target, module)
    certain = [use.name for use in uses if not use.likely]
    if edited and not certain:
        certain = _left_undefined(after, module, edited)
    if certain:
        raise Refused(
            f"{name} is still used by {listed(certain, 8)}. Change or remove those first."
        )
    likely = [use.name for use in uses]
    warnings = [f"{name} may still be used by {listed(likely, 8)}."] if likely else []
    return edit_of(tree, {module.path: edited}, target.name, warnings)


def _without_part(module: Module, subject: Subject) -> Module:
    """The module without one of the attributes that open a class."""
    position, word = subject.target.position, subject.word
    if position and module.records[position].qualname == subject.owner:
        body = body_of(module, position)
        if blocks := [block for block in body.blocks if block.binds == {word}]:
            body.remove(blocks[0])
            return rewritten(module, body.text)
    raise Refused(f"{word} is only a part of {subject.target.name}. Take it out with patch.")


def _uses_of_part(after: Tree, index: Index, subject: Subject) -> list[Use]:
    word = subject.word
    pattern = re.compile(rf"\.{word}\b|\b{word}=")
    return [
        Use(after.name_of(file.path, record.name), True)
        for file in after.files(index.mentioning(after, word))
        for record in (file.records if isinstance(file, Module) else ())
        if pattern.search(record.source)
    ]


def _without(module: Module, position: int) -> Module:
    record = module.records[position]
    if position == 0 or all(line.strip()[:1] in "#" for line in record.source.split("\n")):
        kept = module.records[:position] + module.records[position + 1 :]
        return rewritten(module, "".join(one.gap + one.source for one in kept).lstrip("\r\n"))
    body = body_of(module, module.parent(position))
    body.remove(body.at(module.first_line(position)))
    edited = rewritten(module, body.text)
    if record.depth or record.qualname in bound_names(syntax_of(edited.text).body):
        return edited
    return without_export(edited, record.qualname)


def _uses(tree: Tree, after: Tree, index: Index, target: Target, module: Module) -> list[Use]:
    """The uses from outside the target, of it or of anything in it."""
    record, position = target.record, target.position
    if record and not record.is_nameless and index.resolve(after, module.path, record.qualname):
        # Another definition, an import or a base class still provides the name.
        return []
    inside = module.extent(position) if position else range(len(module.records))
    own = {tree.name_of(module.path, module.records[one].name) for one in inside}
    if record and record.name:
        own.add(tree.name_of(module.path, "__all__"))
    uses = [use for use in index.used_by(tree, target.name) if use.name not in own]
    if record is None and module.path.endswith("/__init__.py"):
        folder = module.path.removesuffix("__init__.py")
        members = [path for path in after.stamps if path.startswith(folder) and path[-3:] == ".py"]
        uses += [Use(tree.name_of(path), True) for path in members]
    return uses


def _left_undefined(after: Tree, module: Module, edited: Module) -> list[str]:
    missing = undefined_names(edited)
    known = {one.name for one in undefined_names(module)} if missing else set()
    positions = {edited.position_at(one.line) or 0 for one in missing if one.name not in known}
    return [after.name_of(module.path, edited.records[one].name) for one in sorted(positions)]
