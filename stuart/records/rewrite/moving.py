"""Take a top-level definition out of one module and set it in another."""

from collections.abc import Sequence

from stuart.records.lines import indentation, with_line_ends
from stuart.records.model import Module
from stuart.records.rewrite.body import Block, Body, body_of
from stuart.records.rewrite.imports import Imported, import_sites
from stuart.records.rewrite.indent import DEFAULT_UNIT, indent_unit, reindent
from stuart.records.rewrite.names import Function, is_docstring, needed_names
from stuart.records.rewrite.placing import Placer
from stuart.records.rewrite.redirecting import rerooted
from stuart.records.rewrite.text import Source, Splice, spliced
from stuart.records.split import with_text
from stuart.records.syntax import parse


def named_blocks(body: Body, name: str) -> list[Block]:
    return [block for block in body.blocks if block.name == name]


def without_blocks(module: Module, name: str) -> Module:
    body = body_of(module)
    for block in named_blocks(body, name):
        body.remove(block)
    return with_text(module, body.text)


def received(module: Module, origin: Module, name: str, inner: Sequence[Imported]) -> Module:
    """The module with `origin`'s definition of a name; a function imports `inner` itself."""
    body = body_of(module)
    placer, unit = Placer(body), indent_unit(module.text)
    added: list[Block] = []
    for block in named_blocks(body_of(origin), name):
        code = with_line_ends(block.code)
        sites = import_sites(origin.path, parse(code).body, nested=True)
        code = spliced(code, rerooted(Source(code), sites, module.path))
        code = reindent(_with_inner_imports(code, module.path, inner), "", unit)
        code, comments = (with_line_ends(text, module.line_end) for text in (code, block.comments))
        following = body.blocks.index(added[-1]) + 1 if added else None
        added.append(Block(parse(code).body, code, comments))
        placer.add(added[-1], following)
    placer.settle(added)
    return with_text(module, body.text)


def _with_inner_imports(code: str, path: str, imports: Sequence[Imported]) -> str:
    function, source = parse(code).body[0], Source(code)
    if not isinstance(function, Function):
        return code
    reads = needed_names(function.body, at_once=False)
    statements: dict[str, str] = {}
    for one in imports:
        if one.bound in reads:
            key = one.origin or one.item
            known = statements.get(key)
            statements[key] = f"{known}, {one.item}" if known else one.statement(path)
    lines = statements.values()
    if not lines:
        return code
    first = function.body[0]
    if source.before(first).strip():
        opened = (
            f"{code[: source.start(first)].rstrip()}\n{DEFAULT_UNIT}{code[source.start(first) :]}"
        )
        return _with_inner_imports(opened, path, imports)
    margin = indentation(source.before(first))
    if is_docstring(first):
        row = (first.end_lineno or first.lineno) + 1
    else:
        row = min(node.lineno for node in [first, *getattr(first, "decorator_list", ())])
        while source.lines[row - 2].lstrip().startswith("#"):
            row -= 1
    at = source.offset(row)
    gap = "\n" if code[at:].partition("\n")[0].strip() else ""
    return spliced(code, [Splice(at, at, "".join(f"{margin}{line}\n" for line in lines) + gap)])
