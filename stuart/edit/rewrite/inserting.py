"""Put a snippet's statements into a module or a class."""

import ast
import builtins
import re
from collections import defaultdict
from dataclasses import replace

from stuart.analysis.imports import Imported, import_sites
from stuart.analysis.names import (
    decorators,
    is_docstring,
    is_filler,
    is_main_guard,
    is_method,
    is_overload,
    is_type_checking,
    needed_names,
)
from stuart.analysis.scopes import Function, Import
from stuart.edit.rewrite.body import Block, Body, body_of
from stuart.edit.rewrite.guards import is_elision, refuse_elision, refuse_losses
from stuart.edit.rewrite.imports import IsLocal, add_imports, drop_imports, sites_in
from stuart.edit.rewrite.indent import indent_unit, reindent
from stuart.edit.rewrite.neighbours import natural_place
from stuart.edit.rewrite.placing import Placer
from stuart.edit.rewrite.text import SourceText, Splice, restyled, rewritten, spliced
from stuart.errors import Refused
from stuart.records.lines import split_lines, with_line_ends
from stuart.records.model import Module
from stuart.records.split import with_text
from stuart.records.syntax import parse
from stuart.records.tree import dotted_name

_SCALARS = (str, bytes, int, float, complex)
_ACCESSORS = (".setter", ".deleter", ".register")


def put_statements(
    module: Module, snippet: Module, is_local: IsLocal, owner: int | None, pinned: int | None
) -> Module:
    """The module with the snippet put at its top level, or in the class at position `owner`.

    `pinned` is the position of a record that the snippet replaces even if its name is repeated.
    """
    if not module.text.strip() and snippet.text:
        return rewritten(module, with_line_ends(_spaced(snippet), module.line_end))
    body = body_of(module, owner)
    pin = None if pinned is None else body.at(module.first_line(pinned))
    pieces = _pieces(snippet, as_module=owner is None and pin is None)
    replacement = pieces[0] if pin and pin.name.startswith("@") and pieces else None
    imports = [piece for piece in pieces if _only_imports(piece) and piece is not replacement]
    helpers = _helpers(body, pieces) if owner is not None and replacement is None else []
    pieces = [piece for piece in pieces if piece not in imports + helpers]
    written = _Inserter(module, body, pin).put(pieces)
    edited = with_text(module, body.text)
    if helpers:
        outer = body_of(edited)
        written += _Inserter(edited, outer, None).put(helpers)
        edited = with_text(edited, outer.text)
    if owner is None and pin is None:
        edited = _with_docstring(edited, snippet)
    sites = import_sites(module.path, [node for piece in imports for node in piece.nodes])
    wanted = [site.imported for site in sites if not _is_own(edited, site.imported)]
    edited = add_imports(_without_clashing_imports(edited, wanted, body, written), wanted, is_local)
    if owner is not None and edited.text != module.text:
        outer, top_class = body_of(edited), body.owner.partition(".")[0]
        Placer(outer).move_needs_up(block for block in outer.blocks if block.name == top_class)
        return rewritten(module, outer.text)
    return rewritten(module, edited.text)


def _spaced(snippet: Module) -> str:
    """A new file's text, with PEP 8's two blank lines around definitions."""
    body = body_of(snippet)
    for above, block in zip([None, *body.blocks], body.blocks, strict=False):
        if (above or body.head) and (block.is_definition or (above and above.is_definition)):
            block.gap = "\n\n"
    return body.text


def _pieces(snippet: Module, as_module: bool) -> list[Block]:
    """The statements to put. With `as_module`, the opening docstring or comment is not one."""
    body = body_of(snippet)
    opening = parse(body.head).body
    if opening and not as_module:
        body.blocks.insert(0, Block(opening, body.head))
    elif not opening and body.head and body.blocks and not as_module:
        body.blocks[0].comments = body.head + body.blocks[0].gap + body.blocks[0].comments
    return [block for block in body.blocks if len(block.nodes) > 1 or not is_filler(block.node)]


def _helpers(body: Body, pieces: list[Block]) -> list[Block]:
    """The statements sent to a class that belong in the module: methods read them by bare name."""
    members = {*vars(builtins), *(name for block in body.blocks for name in block.binds)}
    members.update(*(re.findall(r"\b(?:self|cls)\.(\w+)", piece.code) for piece in pieces))
    functions = [piece for piece in pieces if isinstance(piece.node, Function)]
    free = [
        piece
        for piece in pieces
        if not (_only_imports(piece) or is_method(piece.node) or piece.binds & members)
        and not piece.binds & piece.reads
    ]
    found: list[Block] = []
    wanted: set[str] = set()
    wanted.update(*(piece.reads - needed_names(piece.nodes, at_once=True) for piece in functions))
    while more := [piece for piece in free if piece not in found and piece.binds & wanted]:
        found += more
        wanted.update(*(piece.reads for piece in more))
    return [piece for piece in pieces if piece in found]


def _only_imports(piece: Block) -> bool:
    node = piece.node
    if is_type_checking(node) and not node.orelse:
        return all(isinstance(inner, Import) for inner in node.body)
    return piece.is_import


def _is_own(module: Module, imported: Imported) -> bool:
    return imported.origin == dotted_name(module.path) and imported.bound in module.positions


def _without_clashing_imports(
    module: Module, wanted: list[Imported], body: Body, written: list[Block]
) -> Module:
    """Drop the imports that give a wanted name another meaning. Refuses if other code uses one."""
    if not wanted:
        return module
    sites = sites_in(module)
    present = [site.imported for site in sites]
    meanings = {(old.bound, old.meaning) for old in present}
    fresh = {new.bound: new for new in wanted if (new.bound, new.meaning) not in meanings}
    clashing = {old.bound: old for old in present if old.bound in fresh and old.name != "*"}
    if not clashing:
        return module
    codes, own_class = {block.code for block in written}, body.owner.partition(".")[0]
    others = [block for block in body.blocks + body_of(module).blocks if block.code not in codes]
    for name, old in clashing.items():
        if any(name in block.reads and block.name != own_class for block in others):
            raise Refused(
                f"{module.path} already has `{old.statement(module.path)}`, and other code there "
                f"uses that {name}. Use it too, import yours under another name with `as`, or "
                "change the import with patch."
            )
    positions = {site.position for site in sites if site.imported.bound in clashing}
    return drop_imports(module, lambda site: site.position in positions)


def _with_docstring(module: Module, snippet: Module) -> Module:
    new = parse(snippet.records[0].source).body
    if not new:
        return module
    text, source = SourceText(snippet.text).of(new[0]), SourceText(module.text)
    if old := parse(module.records[0].source).body:
        start, end = source.start(old[0]), source.end(old[0])
        text = restyled(source.of(old[0]), text, module.line_end)
        return with_text(module, spliced(module.text, [Splice(start, end, text)]))
    body = body_of(module)
    body.head += with_line_ends(text + "\n", module.line_end)
    if body.blocks:
        body.blocks[0].gap = body.spacing(None, body.blocks[0])
    return with_text(module, body.text)


class _Inserter:
    """Puts statements into one body. `pin` is a block to replace even if its name is repeated."""

    def __init__(self, module: Module, body: Body, pin: Block | None) -> None:
        self._body, self._pin = body, pin
        self._prefix = f"{dotted_name(module.path)}:" + (body.owner and f"{body.owner}.")
        self._unit = indent_unit(module.text)

    def put(self, pieces: list[Block]) -> list[Block]:
        """Replace or add each piece, and return the blocks that now hold them."""
        blocks = self._body.blocks
        olds = self._counterparts(pieces)
        written = {piece: self._replace(old, piece) for piece, old in olds.items()}
        placer = Placer(self._body)
        previous: Block | None = None
        replacing = [position for position, piece in enumerate(pieces) if piece in olds]
        names = {block.name for block in blocks}
        for position, piece in enumerate(pieces):
            if piece not in olds:
                block = written[piece] = self._styled(piece, None)
                following = next(
                    (written[pieces[row]] for row in replacing if row > position), None
                )
                after = blocks.index(previous) + 1 if previous in blocks and previous else 0
                wanted = self._index_by_same_name(block) if block.name in names else None
                names.add(block.name)
                if wanted is None and block.is_definition and following and following.is_definition:
                    wanted = blocks.index(following)
                elif wanted is None and block.is_definition and olds and previous:
                    wanted = after if previous.is_definition else None
                elif wanted is None and block.is_definition:
                    is_next = previous and previous.is_definition
                    group = [other for other in pieces[position:] if other.is_definition]
                    wanted = after if is_next else natural_place(self._body, group)
                placer.add(
                    block, wanted, after if position and pieces[position - 1] not in olds else 0
                )
            previous = written[piece]
        changed = (block for piece, block in written.items() if block is not olds.get(piece))
        placer.move_needs_up(changed)
        return list(written.values())

    def _counterparts(self, pieces: list[Block]) -> dict[Block, Block]:
        """The block that each piece replaces, if any."""
        body, pin = self._body, self._pin
        olds: dict[str, list[Block]] = defaultdict(list)
        news: dict[str, list[Block]] = defaultdict(list)
        pairs = {pieces[0]: pin} if pin and pin.name.startswith("@") and pieces else {}
        for block in body.blocks:
            if block not in pairs.values():
                olds[_identity(block, bool(body.owner) and block is body.blocks[0])].append(block)
        for piece in pieces:
            if piece not in pairs:
                news[_identity(piece, bool(body.owner) and piece is pieces[0])].append(piece)
        for identity, group in news.items():
            pairs.update(self._paired(olds[identity], group))
        return pairs

    def _paired(self, olds: list[Block], news: list[Block]) -> dict[Block, Block]:
        """Pair the pieces and the blocks that share a name."""
        if len(news) == 1 and self._pin and self._pin in olds and not _extends(news[0], olds):
            return {news[0]: self._pin}
        if len(olds) == len(news) and not (len(news) == 1 and _extends(news[0], olds)):
            return dict(zip(news, olds, strict=True))
        pairs: dict[Block, Block] = {}
        left = list(olds)
        for piece in news:
            if twin := next((old for old in left if _dump(old.node) == _dump(piece.node)), None):
                pairs[piece] = twin
                left.remove(twin)
        fresh = [piece for piece in news if piece not in pairs and not _extends(piece, olds)]
        if not left or not fresh or news[0].name.startswith("@"):
            return pairs
        if len(news) < len(olds):
            # A setter says by its decorator which it replaces.
            alike = [old for old in left if decorators(old.node) == decorators(fresh[0].node)]
            if len(fresh) == len(alike) == 1 and decorators(fresh[0].node):
                return pairs | {fresh[0]: alike[0]}
            name = self._prefix + olds[0].name
            choices = ", ".join(
                f"{name}#{number} (line {old.node.lineno})" for number, old in enumerate(olds, 1)
            )
            raise Refused(f"{name} is defined {len(olds)} times. Target one of {choices}.")
        for old in left:
            alike = [piece for piece in fresh if decorators(piece.node) == decorators(old.node)]
            if fresh:
                pairs[(alike or fresh)[0]] = old
                fresh.remove((alike or fresh)[0])
        return pairs

    def _index_by_same_name(self, block: Block) -> int | None:
        blocks = self._body.blocks
        same = [position for position, other in enumerate(blocks) if other.name == block.name]
        if not (same and block.is_definition):
            return None
        is_variant = is_overload(block.node) and not is_overload(blocks[same[-1]].node)
        return same[-1] if is_variant else same[-1] + 1

    def _styled(self, piece: Block, old: Block | None) -> Block:
        """The piece in this file's indentation and line ends."""
        margin, line_end = self._body.margin, self._body.line_end
        unit = (old and indent_unit(old.code)) or self._unit
        notes = [line for line in split_lines(piece.comments) if not is_elision(line)]
        comments = "".join(margin + line.lstrip(" \t") if line.strip() else line for line in notes)
        code = reindent(piece.code, margin, unit) + (old.closing_comments if old else "")
        if old and with_line_ends(reindent(old.code, "")) == piece.code:
            code = old.code
        code = restyled(old.code if old else "", code, line_end)
        return Block(piece.nodes, code, with_line_ends(comments.lstrip("\n"), line_end))

    def _replace(self, old: Block, piece: Block) -> Block:
        name = self._prefix + old.name
        new = self._styled(piece, old)
        new = replace(new, gap=old.gap, comments=_comments(old.comments, new.comments, piece))
        if (new.code, new.comments) == (old.code, old.comments):
            return old
        lost = sorted(old.binds - new.binds)
        if lost and old is not self._pin and not old.name.startswith("@"):
            raise Refused(
                f"The statement that defines {name} also defines {', '.join(lost)}, which would "
                "be lost. Change it with patch."
            )
        refuse_elision(name, old.code, new.code)
        try:
            refuse_losses(name, old.node, new.node)
        except Refused as refusal:
            count = sum(block.name == old.name for block in self._body.blocks)
            hint = f" It is defined {count} times: {name}#1 to #{count}." if count > 1 else ""
            raise Refused(f"{refusal}{hint}") from None
        self._body.blocks[self._body.blocks.index(old)] = new
        return new


def _comments(old: str, new: str, piece: Block) -> str:
    """The comments for a replaced statement. New ones replace old, but not a separate heading."""
    olds, news = split_lines(old), split_lines(new)
    given = [line.strip() for line in split_lines(piece.comments)]
    if not new or given == [line.strip() for line in olds][-len(given) :]:
        return old
    if not all(line.strip() for line in news):
        return new
    heading = max(
        (position + 1 for position, line in enumerate(olds) if not line.strip()), default=0
    )
    return "".join(olds[:heading]) + new


def _identity(block: Block, opens_class: bool) -> str:
    """A key that is equal for the old and the new version of a statement."""
    if not block.name.startswith("@"):
        return block.name
    if is_main_guard(block.node):
        return "@main"
    if opens_class and is_docstring(block.node):
        return "@docstring"
    if block.binds and isinstance(block.node, ast.Assign | ast.If | ast.Try):
        return f"@{type(block.node).__name__} {sorted(block.binds)}"
    return "@" + "".join(map(_dump, block.nodes))


def _extends(piece: Block, olds: list[Block]) -> bool:
    """Whether a piece adds to a name, as a first setter or overload does, and replaces nothing."""
    if is_overload(piece.node):
        return not any(is_overload(old.node) for old in olds)
    known = {name for old in olds for name in decorators(old.node)}
    return any(name.endswith(_ACCESSORS) and name not in known for name in decorators(piece.node))


def _dump(node: ast.stmt) -> str:
    """A statement without its layout, for comparing. Unlike `ast.dump`, it has no depth limit."""
    parts: list[object] = []
    for part in ast.walk(node):
        parts.append(type(part).__name__)
        parts += [value for _, value in ast.iter_fields(part) if isinstance(value, _SCALARS)]
    return repr(parts)
