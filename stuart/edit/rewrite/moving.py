"""Take a top-level definition out of one module and set it in another."""

import ast
import re
from collections.abc import Sequence, Set

from stuart.analysis.imports import Imported, import_sites
from stuart.analysis.names import annotation_of, doctest_words, is_docstring, needed_names
from stuart.analysis.scopes import Definition, Function
from stuart.edit.rewrite.body import Block, body_of
from stuart.edit.rewrite.cargo import Cargo
from stuart.edit.rewrite.indent import DEFAULT_UNIT, indent_unit, reindent
from stuart.edit.rewrite.placing import Placer
from stuart.edit.rewrite.redirecting import rerooted
from stuart.edit.rewrite.text import SourceText, Splice, spliced
from stuart.records.lines import indentation, with_line_ends
from stuart.records.model import Module
from stuart.records.split import with_text
from stuart.records.syntax import parse

_EXAMPLE = re.compile(r"^[ \t]*>>> ", re.MULTILINE)


def without_names(module: Module, names: Set[str]) -> Module:
    body = body_of(module)
    for block in Cargo(body, names).blocks:
        body.remove(block)
    return with_text(module, body.text)


def received(module: Module, origin: Module, names: Set[str], late: Sequence[Imported]) -> Module:
    """The module with `origin`'s definitions of some names, which wait to import `late`."""
    body = body_of(module)
    placer, unit = Placer(body), indent_unit(module.text)
    added: list[Block] = []
    for block in Cargo(body_of(origin), names).blocks:
        code = with_line_ends(block.code)
        sites = import_sites(origin.path, parse(code).body, nested=True)
        code = spliced(code, rerooted(SourceText(code), sites, module.path))
        if not body.lazy_annotations:
            code = _with_quoted_annotations(code, {one.bound for one in late})
        code = _with_example_imports(code, module.path, late)
        code = reindent(_with_inner_imports(code, module.path, late), "", unit)
        code, comments = (with_line_ends(text, module.line_end) for text in (code, block.comments))
        earliest = body.blocks.index(added[-1]) + 1 if added else 0
        wanted = earliest if added and added[-1].name == block.name else None
        added.append(Block(parse(code).body, code, comments))
        placer.add(added[-1], wanted, earliest)
    placer.settle(added)
    return with_text(module, body.text)


def _with_quoted_annotations(code: str, words: Set[str]) -> str:
    source, splices = SourceText(code), []
    for annotation in filter(None, map(annotation_of, ast.walk(parse(code)))):
        if words & needed_names([annotation], at_once=True):
            text = ast.unparse(annotation)
            quoted = repr(text) if '"' in text or "\\" in text else f'"{text}"'
            splices.append(Splice(source.start(annotation), source.end(annotation), quoted))
    return spliced(code, splices)


def _with_example_imports(code: str, path: str, imports: Sequence[Imported]) -> str:
    """A doctest sees only its module's globals, so it must import what the module cannot."""
    source, splices = SourceText(code), []
    for node in ast.walk(parse(code)):
        if isinstance(node, Definition) and is_docstring(docstring := node.body[0]):
            start, end = source.start(docstring), source.end(docstring)
            if first := _EXAMPLE.search(code, start, end):
                words = doctest_words(code[start:end])
                wanted = (one._replace(relative=False) for one in imports if one.bound in words)
                lines = (f"{first[0]}{one.statement(path)}\n" for one in wanted)
                missing = "".join(line for line in lines if line not in code[start:end])
                splices.append(Splice(first.start(), first.start(), missing))
    return spliced(code, splices)


def _with_inner_imports(code: str, path: str, imports: Sequence[Imported]) -> str:
    function, source = parse(code).body[0], SourceText(code)
    if not isinstance(function, Function):
        return code
    reads = needed_names([function], annotations=False)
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
