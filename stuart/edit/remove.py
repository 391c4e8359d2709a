"""Remove a record, a module or a file that nothing uses."""

import ast
import re

from stuart.analysis.names import bound_names, exported
from stuart.edit.edit import Edit, edit_of
from stuart.edit.refactor.left_behind import LeftBehind
from stuart.edit.rewrite.body import body_of
from stuart.edit.rewrite.lists import without_items
from stuart.edit.rewrite.text import SourceText, Splice, rewritten, spliced, syntax_of
from stuart.edit.subject import Subject, refuse_ambiguity, subject_of, whole_module
from stuart.edit.tidy import drop_unused_imports
from stuart.errors import Refused
from stuart.index.graph import Use
from stuart.index.index import Index
from stuart.records.lint import newly_undefined
from stuart.records.model import Module
from stuart.records.tree import Target, Tree
from stuart.wording import listed


def remove_with_imports(base: Tree, tree: Tree, index: Index, name: str) -> Edit:
    """Imports of it that have fallen out of use since `base` go too, instead of keeping it."""
    record = subject_of(tree, index, name).target.record
    word = record.short_name if record and not record.depth else ""
    if not (word and (tidy := drop_unused_imports(base, tree, index, word).changes)):
        return remove(tree, index, name)
    edit = remove(tree.changed(tidy), index, name)
    return edit_of(tree, {**tidy, **edit.changes}, name, edit.warnings)


def remove(tree: Tree, index: Index, name: str) -> Edit:
    """Remove what `name` names. A certain use refuses that; a likely use gives a warning."""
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
    if subject.is_part:
        name = tree.name_of(module.path, subject.qualname)
        uses = _uses_of_part(after, index, subject.word)
    else:
        name, uses = target.name, _uses(tree, after, index, target, module)
    certain = [use.name for use in uses if not use.likely]
    if edited and not certain:
        users = (edited.record_at(line).name for _, line in newly_undefined(module, edited))
        certain = [after.name_of(module.path, user) for user in dict.fromkeys(users)]
    if certain:
        raise Refused(
            f"{name} is still used by {listed(certain, 8)}. Change or remove those first."
        )
    likely = [use.name for use in uses]
    warnings = [f"{name} may still be used by {listed(likely, 8)}."] if likely else []
    warnings += _left_behind(tree, index, subject)
    return edit_of(tree, {module.path: edited}, target.name, warnings)


def _left_behind(tree: Tree, index: Index, subject: Subject) -> tuple[str, ...]:
    if subject.target.record is None:
        subject = whole_module(tree, subject.target)
    if not subject.word.isidentifier():
        return ()
    job = LeftBehind(tree, index, subject, subject.word)
    job.run()
    job.list_framework_uses()
    return job.warnings


def _without_part(module: Module, subject: Subject) -> Module:
    """The module without an attribute in a class's header."""
    position, word = subject.target.position, subject.word
    if position and module.records[position].qualname == subject.owner:
        body = body_of(module, position)
        if blocks := [block for block in body.blocks if block.binds == {word}]:
            body.remove(blocks[0])
            return rewritten(module, body.text)
    raise Refused(f"{word} is only a part of {subject.target.name}. Take it out with patch.")


def _uses_of_part(after: Tree, index: Index, word: str) -> list[Use]:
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
        return rewritten(module, "".join(other.gap + other.source for other in kept).lstrip("\r\n"))
    body = body_of(module, module.parent(position))
    body.remove(body.at(module.first_line(position)))
    edited = rewritten(module, body.text)
    if record.depth or record.qualname in bound_names(syntax_of(edited.text).body):
        return edited
    return _without_export(edited, record.qualname)


def _uses(tree: Tree, after: Tree, index: Index, target: Target, module: Module) -> list[Use]:
    """The uses from outside the target, of it or of anything in it."""
    record, position = target.record, target.position
    if record and not record.is_nameless and index.resolve(after, module.path, record.qualname):
        # Another definition, an import or a base class still provides the name.
        return []
    inside = module.extent(position) if position else range(len(module.records))
    own = {tree.name_of(module.path, module.records[member].name) for member in inside}
    if record and record.name:
        own.add(tree.name_of(module.path, "__all__"))
    uses = [use for use in index.used_by(tree, target.name) if use.name not in own]
    if record is None and module.path.endswith("/__init__.py"):
        folder = module.path.removesuffix("__init__.py")
        members = [path for path in after.stamps if path.startswith(folder) and path[-3:] == ".py"]
        uses += [Use(tree.name_of(path), True) for path in members]
    return uses


def _without_export(module: Module, name: str) -> Module:
    """The module without a name in its `__all__`."""
    if "__all__" not in module.text:
        return module
    tree, source = syntax_of(module.text), SourceText(module.text)
    entries = [entry for entry in exported(tree) if entry.value == name]
    splices = []
    for node in ast.walk(tree):
        if isinstance(node, ast.List | ast.Tuple) and any(item in entries for item in node.elts):
            kept = [item for item in node.elts if item not in entries]
            if isinstance(node, ast.Tuple) and len(kept) < 2:
                only = "".join(f"{source.of(item)}," for item in kept)
                splices.append(Splice(source.start(node), source.end(node), f"({only})"))
            else:
                splices += without_items(source, node.elts, entries)
    return rewritten(module, spliced(module.text, splices))
