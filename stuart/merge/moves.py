"""Definitions that a side of a merge moved: carry edits to them, and find rival fates."""

import builtins
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from stuart.analysis.imports import Imported
from stuart.analysis.modules import Modules
from stuart.edit.places import own_packages
from stuart.edit.rewrite.body import Block, body_of
from stuart.edit.rewrite.imports import add_imports, drop_imports, rebased_imports, sites_in
from stuart.edit.rewrite.placing import Placer
from stuart.edit.rewrite.text import SourceText, rewritten, spliced
from stuart.edit.tidy import unused_sites
from stuart.errors import Refused
from stuart.merge.lines import merge_lines
from stuart.records.changes import Action, record_changes, unique_matches
from stuart.records.lines import with_line_ends
from stuart.records.model import Module
from stuart.records.split import with_text
from stuart.records.syntax import parse
from stuart.records.tree import Tree


class TopLevelName(NamedTuple):
    """A top-level definition."""

    path: str
    name: str


def carry_edits(base: Tree, mover: Tree, editor: Tree, paths: set[str]) -> tuple[Tree, Tree]:
    """Both sides, as if `mover` had made the edits to what it moved out of `paths`.

    An edit stays where it was, and so conflicts, unless it means the same in its new module.
    """
    for old, new in _moves(base, mover):
        if old.path in paths:
            with suppress(Refused, SyntaxError):
                mover, editor = _carried(base, mover, editor, old, new)
    return mover, editor


def disputed_moves(base: Tree, ours: Tree, theirs: Tree) -> Iterator[TopLevelName]:
    """Where a side moved a definition that the other side removed, or moved somewhere else."""
    gone = [
        TopLevelName(path, name)
        for path in base.differences(theirs)
        if ours.stamp(path) != base.stamp(path)
        and (was := base.module(path))
        and (mine := ours.module(path))
        and (yours := theirs.module(path))
        for name in was.positions
        if name.isidentifier() and name not in mine.positions and name not in yours.positions
    ]
    our_moves, their_moves = (dict(_moves(base, side)) if gone else {} for side in (ours, theirs))
    for old in gone:
        places = [moves.get(old) for moves in (their_moves, our_moves)]
        elsewhere = [place for place in places if place and place.path != old.path]
        if elsewhere and places[0] != places[1]:
            yield elsewhere[0]


def with_markers(module: Module, names: list[str]) -> bytes:
    """A module in which each of some definitions is in conflict with its absence."""
    body, end = body_of(module), module.line_end
    for block in body.blocks:
        if not block.binds.isdisjoint(names):
            block.comments = f"<<<<<<< moved here{end}{block.comments}"
            block.code += f"======={end}>>>>>>> removed or moved elsewhere by the other side{end}"
    return body.text.encode(module.encoding)


def _moves(base: Tree, mover: Tree) -> Iterator[tuple[TopLevelName, TopLevelName]]:
    gone: list[tuple[str, TopLevelName]] = []
    come: list[tuple[str, TopLevelName]] = []
    for change in record_changes(base, mover):
        record = change.after or change.before
        if record is None or record.depth or not record.name.isidentifier():
            continue
        here = TopLevelName(change.path, record.name)
        if change.action is Action.RENAMED:
            if (origin := base.find(change.old_name or "")) and origin.record:
                yield TopLevelName(origin.path, origin.record.name), here
        elif change.action is not Action.CHANGED:
            (come if change.after else gone).append((record.name, here))
    # A move may itself change the text, as by importing a name only when it is called.
    yield from unique_matches(gone, come)


def _block(module: Module | None, name: str) -> Block:
    found = [block for block in body_of(module).blocks if name in block.binds] if module else []
    if len(found) != 1:
        raise Refused(f"{name} is not defined just once.")
    return found[0]


def _text(block: Block) -> str:
    return with_line_ends(block.comments + block.code)


def _carried(
    base: Tree, mover: Tree, editor: Tree, old: TopLevelName, new: TopLevelName
) -> tuple[Tree, Tree]:
    source, destination = editor.module(old.path), mover.module(new.path)
    was, edited = _block(base.module(old.path), old.name), _block(source, old.name)
    if old.path == new.path or _text(was) == _text(edited) or not (source and destination):
        return mover, editor
    modules, moved = Modules(mover), _block(destination, new.name)
    carry = partial(modules.carried, old=old.path, new=new.path)

    def relocated(block: Block) -> bytes:
        text = _text(block)
        sites = sites_in(with_text(source, text), nested=True)
        return spliced(text, rebased_imports(SourceText(text), sites, new.path, carry)).encode()

    merged, is_clean = merge_lines(
        relocated(was), _text(moved).encode(), relocated(edited), ("", "")
    )
    if not is_clean:
        raise Refused(f"Both sides changed the same lines of {old.name}.")
    kept = edited.reads & was.reads
    if _meanings(base, old.path, kept) != _meanings(editor, old.path, kept):
        raise Refused(f"The edit also changed an import that {old.name} took along.")
    words = sorted(edited.reads - was.reads - {new.name})
    needs = [need for word in words for need in _imports_for(word, modules, editor, old, new)]
    destination = add_imports(destination, needs, own_packages(mover, new.path))
    destination = _replaced(destination, new.name, merged.decode())
    restored = _without_imports_of(set(words), _replaced(source, old.name, _text(was)), base)
    return mover.changed({new.path: destination}), editor.changed({old.path: restored})


def _imports_for(
    word: str, moved: Modules, editor: Tree, old: TopLevelName, new: TopLevelName
) -> list[Imported]:
    """The imports that give a word, in the new module, the meaning that the edit gave it."""
    before = Modules(editor)
    imports = [imported for imported in before.imports(old.path) if imported.bound == word]
    is_bound = word in before.binds(old.path)
    if not is_bound and word in vars(builtins) and word not in moved.binds(new.path):
        return []
    if (
        is_bound
        and word in moved.binds(new.path)
        and _moved_along(word, moved.tree, editor, old, new)
    ):
        return []
    if imports:
        wanted = [moved.carried(imported, old.path, new.path) for imported in imports]
    elif is_bound and old.path in moved.tree:
        wanted = [moved.import_from(new.path, old.path, word, moved.imports_relatively(new.path))]
    else:
        raise Refused(f"{word} has no sure meaning in {new.path}.")
    present = {imported.meaning for imported in moved.imports(new.path) if imported.bound == word}
    if present == {need.meaning for need in wanted}:
        return wanted
    providers = (moved.provider(new.path, need) for need in wanted if not need.for_typing)
    makes_cycle = any(provider and moved.chain(provider, new.path) for provider in providers)
    if makes_cycle or not moved.is_unused(new.path, word):
        raise Refused(f"{new.path} cannot import {word}.")
    return wanted


def _moved_along(
    word: str, mover: Tree, editor: Tree, old: TopLevelName, new: TopLevelName
) -> bool:
    was, now = _block(editor.module(old.path), word), _block(mover.module(new.path), word)
    return not was.is_import and _text(was) == _text(now)


def _meanings(tree: Tree, path: str, words: set[str]) -> set[tuple[str, str]]:
    imports = Modules(tree).imports(path)
    return {(imported.bound, imported.meaning) for imported in imports if imported.bound in words}


def _replaced(module: Module, name: str, text: str) -> Module:
    body = body_of(module)
    (index,) = (place for place, block in enumerate(body.blocks) if name in block.binds)
    code = with_line_ends(text, module.line_end)
    block = body.blocks[index] = Block(parse(code).body, code, gap=body.blocks[index].gap)
    Placer(body).move_needs_up([block])
    return rewritten(module, body.text)


def _without_imports_of(words: set[str], module: Module, base: Tree) -> Module:
    """The module without those new imports of some words that only the carried edit used."""
    new_words = words - Modules(base).binds(module.path)
    places = {site.position for site in unused_sites(module) if site.imported.bound in new_words}
    return drop_imports(module, lambda site: site.position in places)
