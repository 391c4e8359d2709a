"""Put a snippet's statements into a module or a class."""

import ast
import builtins
import re
from dataclasses import replace

from stuart.analysis.imports import Imported, import_sites
from stuart.analysis.names import is_filler, is_type_checking, needed_names
from stuart.analysis.scopes import Function, Import
from stuart.edit.rewrite.body import Block, Body, body_of
from stuart.edit.rewrite.decorators import is_method, is_overload
from stuart.edit.rewrite.guards import is_elision, refuse_elision, refuse_losses
from stuart.edit.rewrite.imports import IsLocal, add_imports, drop_imports, sites_in
from stuart.edit.rewrite.indent import indent_unit, reindent
from stuart.edit.rewrite.pairing import counterparts
from stuart.edit.rewrite.placing import Placer
from stuart.edit.rewrite.text import SourceText, Splice, restyled, rewritten, spliced
from stuart.errors import Refused
from stuart.records.lines import split_lines, with_line_ends
from stuart.records.model import Module
from stuart.records.split import with_text
from stuart.records.syntax import parse
from stuart.records.tree import dotted_name


def put_statements(
    module: Module,
    snippet: Module,
    is_local: IsLocal,
    owner: int | None = None,
    pinned: int | None = None,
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
        edited = _with_needs_above(edited, body.owner.partition(".")[0])
    return rewritten(module, edited.text)


def _spaced(snippet: Module) -> str:
    """A new file's text, with PEP 8's two blank lines around definitions."""
    body = body_of(snippet)
    for above, block in zip([None, *body.blocks], body.blocks, strict=False):
        if (above or body.head) and (block.is_definition or (above and above.is_definition)):
            block.gap = "\n\n"
    return body.text


def _pieces(snippet: Module, as_module: bool) -> list[Block]:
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
    if isinstance(node, ast.If) and is_type_checking(node) and not node.orelse:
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


def _with_needs_above(module: Module, name: str) -> Module:
    body = body_of(module)
    Placer(body).move_needs_up(block for block in body.blocks if block.name == name)
    return module if body.text == module.text else with_text(module, body.text)


class _Inserter:
    """Puts statements into one body. `pin` is a block to replace even if its name is repeated."""

    def __init__(self, module: Module, body: Body, pin: Block | None) -> None:
        self._body, self._pin = body, pin
        self._prefix = f"{dotted_name(module.path)}:{body.owner}{'.' * bool(body.owner)}"
        self._unit = indent_unit(module.text)

    def put(self, pieces: list[Block]) -> list[Block]:
        """Replace or add each piece, and return the blocks that now hold them."""
        blocks = self._body.blocks
        olds = counterparts(self._body, pieces, self._pin, self._prefix)
        written = {piece: self._replace(old, piece) for piece, old in olds.items()}
        placer = Placer(self._body)
        previous: Block | None = None
        replacing = [at for at, piece in enumerate(pieces) if piece in olds]
        names = {block.name for block in blocks}
        for at, piece in enumerate(pieces):
            if piece not in olds:
                block = written[piece] = self._styled(piece, None)
                following = next((written[pieces[row]] for row in replacing if row > at), None)
                after = blocks.index(previous) + 1 if previous in blocks and previous else 0
                wanted = self._index_by_same_name(block) if block.name in names else None
                names.add(block.name)
                if wanted is None and block.is_definition and following and following.is_definition:
                    wanted = blocks.index(following)
                elif wanted is None and block.is_definition and olds and previous:
                    wanted = after if previous.is_definition else None
                placer.add(block, wanted, after if at and pieces[at - 1] not in olds else 0)
            previous = written[piece]
        changed = (block for piece, block in written.items() if block is not olds.get(piece))
        placer.move_needs_up(changed)
        return list(written.values())

    def _index_by_same_name(self, block: Block) -> int | None:
        blocks = self._body.blocks
        same = [at for at, other in enumerate(blocks) if other.name == block.name]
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
    heading = max((at + 1 for at, line in enumerate(olds) if not line.strip()), default=0)
    return "".join(olds[:heading]) + new
