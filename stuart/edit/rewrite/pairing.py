"""Decide which existing statement each statement of a snippet replaces."""

import ast
from collections import defaultdict

from stuart.analysis.names import is_docstring, is_main_guard
from stuart.edit.rewrite.body import Block, Body
from stuart.edit.rewrite.decorators import decorators, is_overload
from stuart.errors import Refused

_SCALARS = (str, bytes, int, float, complex)
_ACCESSORS = (".setter", ".deleter", ".register")


def counterparts(
    body: Body, pieces: list[Block], pin: Block | None, prefix: str
) -> dict[Block, Block]:
    """The block that each piece replaces, if any. `prefix` makes a block's name a full one."""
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
        pairs.update(_paired(olds[identity], group, pin, prefix))
    return pairs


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


def _paired(
    olds: list[Block], news: list[Block], pin: Block | None, prefix: str
) -> dict[Block, Block]:
    if len(news) == 1 and pin and pin in olds and not _extends(news[0], olds):
        return {news[0]: pin}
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
        name = prefix + olds[0].name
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
