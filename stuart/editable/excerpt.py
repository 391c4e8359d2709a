"""Show some of a module's records as a Python file, and put that file's edits back.

An excerpt is the module with the other statements left out. It keeps the opening imports, and a
method stays inside its class, so every line is shown as it is stored.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from operator import attrgetter

from stuart.analysis.imports import import_sites
from stuart.analysis.names import bound_names, exported, is_filler
from stuart.edit.rewrite.body import Block, Body, body_of
from stuart.edit.rewrite.imports import IsLocal, add_imports
from stuart.edit.rewrite.indent import reindent
from stuart.edit.rewrite.text import restyled, rewritten
from stuart.errors import Refused
from stuart.records.lines import with_line_ends
from stuart.records.model import Module
from stuart.records.split import split_text
from stuart.records.syntax import parse

_HIDDEN = "# stuart: any other members are hidden, and stay as they are"
_NAMELESS = ("@import", "@statement")


@dataclass
class _ShownBody:
    """A module's body, or a class's, with its shown blocks. `partly` has classes shown in part."""

    module: Module
    body: Body
    shown: list[Block] = field(default_factory=list)
    partly: dict[Block, "_ShownBody"] = field(default_factory=dict)

    @classmethod
    def of(
        cls, module: Module, positions: Collection[int], owner: int | None = None
    ) -> "_ShownBody":
        opened = cls(module, body_of(module, owner))
        imports = set() if opened.body.owner else set(_opening_imports(opened.body))
        for number, block in enumerate(opened.body.blocks):
            position = module.position_at(block.node.lineno)
            if position is None or position == owner:
                continue
            if position in positions or number in imports:
                opened.shown.append(block)
            elif any(member in positions for member in module.extent(position)):
                opened.shown.append(block)
                opened.partly[block] = cls.of(module, positions, position)
        return opened

    @property
    def text(self) -> str:
        body = self.body
        parts = [f"{body.margin}...  {_HIDDEN}\n"] if body.owner else []
        above = dict(zip(body.blocks[1:], body.blocks, strict=False))
        for previous, block in zip([None, *self.shown], self.shown, strict=False):
            if previous is None:
                parts.append("\n" if body.owner else "")
            else:
                is_adjacent = above[block] is previous
                parts.append(block.gap if is_adjacent else body.spacing(previous, block))
            inner = self.partly.get(block)
            code = _around(block, inner.body)[0] + inner.text if inner else block.code
            parts += [block.comments, code]
        return "".join(parts)

    @property
    def hidden_reads(self) -> set[str]:
        hidden = set(self.body.blocks) - set(self.shown)
        nested = (opened.hidden_reads for opened in self.partly.values())
        return set().union(*(block.reads for block in hidden), *nested)


def excerpt(module: Module, positions: Collection[int]) -> str:
    """The records at these positions, with the imports and the headers of their classes."""
    return _ShownBody.of(_plain(module, module.text), positions).text


def with_excerpt(
    module: Module, positions: Collection[int], text: str, is_local: IsLocal
) -> Module:
    """The module with `text` in place of its excerpt. The text must parse."""
    plain = _plain(module, module.text)
    opened = _ShownBody.of(plain, positions)
    # Below a docstring, opening comments belong to the first statement and not to the module.
    typed = _plain(module, f'""\n{text}')
    typed_body = body_of(typed)
    if comments := typed_body.tail.strip("\n").rstrip():
        gap = typed_body.tail[: typed_body.tail.index(comments)]
        typed_body.blocks.append(Block([ast.Pass()], f"{comments}\n", gap=gap))
    lost = _lost_imports(opened, typed_body)
    _put_back(opened, _ShownBody(typed, typed_body), keep=lost)
    edited = rewritten(plain, opened.body.text)
    sites = import_sites(module.path, [node for block in opened.shown for node in block.nodes])
    missing = [site.imported for site in sites if site.imported.bound in lost]
    edited = add_imports(edited, missing, is_local)
    return rewritten(module, restyled(module.text, edited.text, module.line_end))


def _plain(module: Module, text: str) -> Module:
    """The module with this text, and with LF line ends as in the buffer."""
    text = with_line_ends(text)
    return module if text == module.text else replace(module, records=split_text(text))


def _lost_imports(opened: _ShownBody, typed: Body) -> set[str]:
    """Imports that were deleted, as editors do with unused ones, but that hidden code needs."""
    imported = set().union(*(block.binds for block in opened.shown if block.is_import))
    gone = imported - bound_names(node for block in typed.blocks for node in block.nodes)
    if not gone:
        return gone
    public = {str(name.value) for name in exported(parse(opened.module.text))}
    return gone & (opened.hidden_reads | public)


def _put_back(opened: _ShownBody, typed: _ShownBody, keep: Collection[str] = ()) -> None:
    """Apply the typed blocks to the opened body. Hidden blocks keep their text and place."""
    body, blocks = opened.body, _typed_blocks(opened, typed)
    origins = _origins(opened, blocks)
    slots = iter(sorted(origins.values(), key=opened.shown.index))
    placed = {block: next(slots) for block in blocks if block in origins}
    texts = {block: _code(opened, typed, block, origins.get(block)) for block in blocks}
    for old in set(opened.shown) - set(origins.values()):
        if inner := opened.partly.get(old):
            header, closing = _around(old, inner.body)
            _put_back(inner, _ShownBody(typed.module, replace(inner.body, blocks=[])))
            old.code = header + _members(inner.body) + closing
        elif not (old.is_import and old.binds <= set(keep) and old.binds):
            body.remove(old)
    for block, slot in placed.items():
        placed[block] = Block(block.nodes, texts[block], block.comments, slot.gap)
        body.blocks[body.blocks.index(slot)] = placed[block]

    for position, block in enumerate(blocks):
        if block not in placed:
            index = _place_for(body, blocks, position, placed)
            placed[block] = Block(block.nodes, texts[block], block.comments)
            body.insert(index, placed[block])
    neighbours = set(zip(body.blocks, body.blocks[1:], strict=False))
    for above, block in zip(blocks, blocks[1:], strict=False):
        if (placed[above], placed[block]) in neighbours:
            placed[block].gap = block.gap


def _typed_blocks(opened: _ShownBody, typed: _ShownBody) -> list[Block]:
    """The typed blocks, less the placeholder for hidden members and any repeated import."""
    blocks: list[Block] = []
    comments = ""
    for block in typed.body.blocks:
        block.comments, comments = comments + block.comments, ""
        is_repeated = block.is_import and 0 < _copies(block, opened.shown) <= _copies(block, blocks)
        if is_repeated or (is_filler(block.node) and _HIDDEN in block.code):
            comments = block.comments
        else:
            blocks.append(block)
    if comments:
        blocks.append(Block([ast.Pass()], comments, gap="\n"))
    return blocks


def _copies(block: Block, among: list[Block]) -> int:
    return sum(other.code == block.code for other in among)


def _origins(opened: _ShownBody, blocks: list[Block]) -> dict[Block, Block]:
    """Match each typed block to the shown block it came from: by text, name, then position."""
    origins: dict[Block, Block] = {}
    for key in (attrgetter("code"), attrgetter("name")):
        free, taken = defaultdict(list), set(origins.values())
        for old in opened.shown:
            if old not in taken:
                free[key(old)].append(old)
        for block in blocks:
            if block not in origins and key(block) not in _NAMELESS and free[key(block)]:
                origins[block] = free[key(block)].pop(0)
    taken = set(origins.values())
    matched = [origins.get(block, block) for block in blocks]
    matcher = SequenceMatcher(None, opened.shown, matched, autojunk=False)
    for _, start, end, first, last in matcher.get_opcodes():
        olds = [old for old in opened.shown[start:end] if old not in taken]
        for block in blocks[first:last]:
            alike = (old for old in olds if block not in origins and _is_alike(opened, old, block))
            if origin := next(alike, None):
                origins[block] = origin
                olds.remove(origin)
    _refuse_hidden_names(opened, blocks)
    return origins


def _is_alike(opened: _ShownBody, old: Block, typed: Block) -> bool:
    is_partial = isinstance(typed.node, ast.ClassDef) and _HIDDEN in typed.code
    return old.is_import == typed.is_import and (old in opened.partly) == is_partial


def _refuse_hidden_names(opened: _ShownBody, blocks: list[Block]) -> None:
    hidden = {old.name for old in opened.body.blocks} - {old.name for old in opened.shown}
    for block in blocks:
        if block.name in hidden and block.name not in (*_NAMELESS, "_"):
            name = f"{opened.body.owner}.{block.name}".lstrip(".")
            raise Refused(
                f"{opened.module.path} already has a {name}, which is not open here. "
                "Choose another name, or open that one to change it."
            )


def _code(opened: _ShownBody, typed: _ShownBody, block: Block, origin: Block | None) -> str:
    inner = opened.partly.get(origin) if origin else None
    code = block.code
    if origin and inner:
        position = typed.module.position_at(block.node.lineno)
        if not isinstance(block.node, ast.ClassDef):
            raise Refused(f"{origin.name} has members that are hidden here, so keep it a class.")
        members = body_of(typed.module, position)
        (header, added), closing = _around(block, members), _around(origin, inner.body)[1]
        _put_back(inner, _ShownBody(typed.module, members))
        return header + _members(inner.body) + added + closing
    return code if typed.body.margin == opened.body.margin else reindent(code, opened.body.margin)


def _members(body: Body) -> str:
    return replace(body, head="", tail="").text


def _around(block: Block, members: Body) -> tuple[str, str]:
    """A class's header, and any comments that follow its members."""
    header, found, closing = block.code.rpartition(_members(members))
    if not found:
        raise Refused(f"Put the body of {block.name} on lines of its own.")
    return header, closing


def _place_for(body: Body, blocks: list[Block], at: int, placed: dict[Block, Block]) -> int:
    """Where to insert a new block: beside its typed neighbour, or an import with the others."""
    block, above = blocks[at], blocks[at - 1] if at else None
    follows_definition = any(earlier.is_definition for earlier in blocks[:at])
    later = (placed[other] for other in blocks[at:] if other in placed and not other.is_import)
    below = next(later, None)
    if block.is_import and not body.owner:
        if above and not follows_definition:
            return body.blocks.index(placed[above]) + 1
        opening = list(_opening_imports(body))
        if not above:
            return opening[0] if opening else 0
        return opening[-1] + 1 if opening else 0
    if above and above.is_import and follows_definition:
        # That import may have gone up to the others, and must not take this along.
        above = max(blocks[:at], key=lambda earlier: body.blocks.index(placed[earlier]))
    # What is typed between the imports and a definition is for that definition.
    if below and (not above or (above.is_import and block.is_definition)):
        return body.blocks.index(below)
    return body.blocks.index(placed[above]) + 1 if above else len(body.blocks)


def _opening_imports(body: Body) -> Iterator[int]:
    for position, block in enumerate(body.blocks):
        if block.is_definition:
            return
        if block.is_import:
            yield position
