"""Put a snippet's statements into a module or a class."""

import ast
from collections import defaultdict
from dataclasses import replace

from stuart.errors import Refused
from stuart.records.lines import split_lines, with_line_ends
from stuart.records.model import Module
from stuart.records.rewrite.body import Block, Body, body_of
from stuart.records.rewrite.decorators import decorators
from stuart.records.rewrite.guards import is_elision, refuse_elision, refuse_losses
from stuart.records.rewrite.imports import (
    Imported,
    IsLocal,
    add_imports,
    drop_bindings,
    import_sites,
)
from stuart.records.rewrite.indent import indent_unit, reindent
from stuart.records.rewrite.names import (
    Import,
    is_docstring,
    is_filler,
    is_main_guard,
    is_type_checking,
)
from stuart.records.rewrite.placing import Placer
from stuart.records.rewrite.text import Source, Splice, restyled, rewritten, spliced, syntax_of
from stuart.records.split import with_text
from stuart.records.syntax import parse
from stuart.records.tree import dotted_name

_SCALARS = (str, bytes, int, float, complex)
_ACCESSORS = (".setter", ".deleter", ".register")


def merge(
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
    pieces = [piece for piece in pieces if piece not in imports]
    written = _Merger(module, body, pin, replacement).put(pieces)
    edited = with_text(module, body.text)
    if owner is None and pin is None:
        edited = _with_docstring(edited, snippet)
    sites = import_sites(module.path, [node for piece in imports for node in piece.nodes])
    wanted = [site.imported for site in sites if not _is_own(edited, site.imported)]
    edited = add_imports(_without_rivals(edited, wanted, body, written), wanted, is_local)
    if owner is not None and edited.text != module.text:
        edited = _settled(edited, body.owner.partition(".")[0])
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


def _only_imports(piece: Block) -> bool:
    node = piece.node
    if isinstance(node, ast.If) and is_type_checking(node) and not node.orelse:
        return all(isinstance(inner, Import) for inner in node.body)
    return piece.is_import


def _is_own(module: Module, imported: Imported) -> bool:
    return imported.origin == dotted_name(module.path) and imported.bound in module.positions


def _without_rivals(
    module: Module, wanted: list[Imported], body: Body, written: list[Block]
) -> Module:
    """Drop the imports that give a wanted name another meaning, if nothing else relies on them."""
    if not wanted:
        return module
    present = [site.imported for site in import_sites(module.path, syntax_of(module.text).body)]
    meanings = {(one.bound, one.meaning) for one in present}
    fresh = {one.bound: one for one in wanted if (one.bound, one.meaning) not in meanings}
    rivals = {one.bound: one for one in present if one.bound in fresh and one.name != "*"}
    if not rivals:
        return module
    codes = {block.code for block in written}
    others = [block for block in body.blocks + body_of(module).blocks if block.code not in codes]
    for name, rival in rivals.items():
        if any(name in one.reads and one.name != body.owner.partition(".")[0] for one in others):
            raise Refused(
                f"{module.path} already has `{rival.statement(module.path)}`, and other code there "
                f"uses that {name}. Use it too, import yours under another name with `as`, or "
                "change the import with patch."
            )
    return drop_bindings(module, rivals)


def _with_docstring(module: Module, snippet: Module) -> Module:
    new = parse(snippet.records[0].source).body
    if not new:
        return module
    given, source = Source(snippet.text), Source(module.text)
    text = given.text[given.start(new[0]) : given.end(new[0])]
    if old := parse(module.records[0].source).body:
        start, end = source.start(old[0]), source.end(old[0])
        text = restyled(source.text[start:end], text, module.line_end)
        return with_text(module, spliced(module.text, [Splice(start, end, text)]))
    body = body_of(module)
    body.head += with_line_ends(text + "\n", module.line_end)
    if body.blocks:
        body.blocks[0].gap = body.spacing(None, body.blocks[0])
    return with_text(module, body.text)


def _settled(module: Module, name: str) -> Module:
    body = body_of(module)
    Placer(body).settle(block for block in body.blocks if block.name == name)
    return module if body.text == module.text else with_text(module, body.text)


class _Merger:
    def __init__(self, module: Module, body: Body, pin: Block | None, replacement: Block | None):
        self._module, self._body, self._pin, self._replacement = module, body, pin, replacement
        self._unit = indent_unit(module.text)

    def put(self, pieces: list[Block]) -> list[Block]:
        """Replace or add each piece, and return the blocks that now hold them."""
        blocks = self._body.blocks
        olds = self._counterparts(pieces)
        written = {piece: self._replace(old, piece) for piece, old in olds.items()}
        placer = Placer(self._body)
        previous: Block | None = None
        replacing = [at for at, piece in enumerate(pieces) if piece in olds]
        names = {block.name for block in blocks}
        for at, piece in enumerate(pieces):
            if piece not in olds:
                block = written[piece] = self._styled(piece, None)
                following = next((written[pieces[one]] for one in replacing if one > at), None)
                after = blocks.index(previous) + 1 if previous in blocks and previous else 0
                wanted = self._beside_namesakes(block) if block.name in names else None
                names.add(block.name)
                if wanted is None and block.is_definition and following and following.is_definition:
                    wanted = blocks.index(following)
                elif wanted is None and block.is_definition and olds and previous:
                    wanted = after if previous.is_definition else None
                placer.add(block, wanted, after if at and pieces[at - 1] not in olds else 0)
            previous = written[piece]
        placer.settle(block for piece, block in written.items() if block is not olds.get(piece))
        return list(written.values())

    def _beside_namesakes(self, block: Block) -> int | None:
        blocks = self._body.blocks
        same = [at for at, one in enumerate(blocks) if one.name == block.name]
        if not (same and block.is_definition):
            return None
        is_variant = _is_overload(block) and not _is_overload(blocks[same[-1]])
        return same[-1] if is_variant else same[-1] + 1

    def _counterparts(self, pieces: list[Block]) -> dict[Block, Block]:
        """The block that each piece replaces, for those that replace one."""
        olds: dict[str, list[Block]] = defaultdict(list)
        news: dict[str, list[Block]] = defaultdict(list)
        pairs = {self._replacement: self._pin} if self._replacement and self._pin else {}
        for block in self._body.blocks:
            if block not in pairs.values():
                olds[self._identity(block, self._body.blocks)].append(block)
        for piece in pieces:
            if piece not in pairs:
                news[self._identity(piece, pieces)].append(piece)
        for identity, group in news.items():
            pairs.update(self._paired(olds[identity], group))
        return pairs

    def _identity(self, block: Block, among: list[Block]) -> str:
        """What two versions of one statement have in common."""
        if not block.name.startswith("@"):
            return block.name
        if is_main_guard(block.node):
            return "@main"
        if self._body.owner and is_docstring(block.node) and block is among[0]:
            return "@docstring"
        if block.binds and isinstance(block.node, ast.Assign | ast.If | ast.Try):
            return f"@{type(block.node).__name__} {sorted(block.binds)}"
        return "@" + "".join(map(_dump, block.nodes))

    def _paired(self, olds: list[Block], news: list[Block]) -> dict[Block, Block]:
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
            name = self._full_name(olds[0])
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

    def _full_name(self, block: Block) -> str:
        local = f"{self._body.owner}.{block.name}".lstrip(".")
        return f"{dotted_name(self._module.path)}:{local}"

    def _styled(self, piece: Block, old: Block | None) -> Block:
        """The piece in this file's indentation and line ends."""
        margin, line_end = self._body.margin, self._body.line_end
        unit = (old and indent_unit(old.code)) or self._unit
        notes = [line for line in split_lines(piece.comments) if not is_elision(line)]
        comments = "".join(margin + line.lstrip(" \t") if line.strip() else line for line in notes)
        code = reindent(piece.code, margin, unit) + (old.afterword if old else "")
        if old and with_line_ends(reindent(old.code, "")) == piece.code:
            code = old.code
        code = restyled(old.code if old else "", code, line_end)
        return Block(piece.nodes, code, with_line_ends(comments.lstrip("\n"), line_end))

    def _replace(self, old: Block, piece: Block) -> Block:
        name = self._full_name(old)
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
    """New comments replace those right above a statement, and not a heading further up."""
    olds, news = split_lines(old), split_lines(new)
    given = [line.strip() for line in split_lines(piece.comments)]
    if not new or given == [line.strip() for line in olds][-len(given) :]:
        return old
    if not all(line.strip() for line in news):
        return new
    heading = max((at + 1 for at, line in enumerate(olds) if not line.strip()), default=0)
    return "".join(olds[:heading]) + new


def _is_overload(block: Block) -> bool:
    return any(name.rpartition(".")[2] == "overload" for name in decorators(block.node))


def _extends(piece: Block, olds: list[Block]) -> bool:
    """Whether a piece adds to a name, as a first setter or overload does, and replaces nothing."""
    if _is_overload(piece):
        return not any(map(_is_overload, olds))
    known = {name for old in olds for name in decorators(old.node)}
    return any(name.endswith(_ACCESSORS) and name not in known for name in decorators(piece.node))


def _dump(node: ast.stmt) -> str:
    """A statement's meaning, without its layout. `ast.dump` recurses, and so has a depth limit."""
    parts: list[object] = []
    for one in ast.walk(node):
        parts.append(type(one).__name__)
        parts += [value for _, value in ast.iter_fields(one) if isinstance(value, _SCALARS)]
    return repr(parts)
