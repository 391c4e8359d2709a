"""Add, remove and redirect a module's imports."""

import ast
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile

from stuart.analysis.imports import Imported, ImportSite, import_sites
from stuart.analysis.names import bound_names, is_main_guard, is_type_checking
from stuart.analysis.scopes import Import
from stuart.edit.rewrite.body import Block, Body, body_of
from stuart.edit.rewrite.indent import DEFAULT_UNIT, indent_unit
from stuart.edit.rewrite.lists import with_item, without_items
from stuart.edit.rewrite.text import SourceText, Splice, spliced, syntax_of
from stuart.records.lines import indentation, usual_line_end, with_line_ends
from stuart.records.model import Module
from stuart.records.split import with_text
from stuart.records.syntax import parse

LINE_LENGTH = 88
_ORIGIN = re.compile(r"from\s*(\.[. ]*[\w.]*?|[\w.]+)\s*\bimport\b")
IsLocal = Callable[[str], bool]
"""Whether a top-level package is the project's own."""
Carry = Callable[[Imported], Imported]
"""An import, as it must be written in the module that its code moves to."""


def sites_in(module: Module, nested: bool = False) -> list[ImportSite]:
    return list(import_sites(module.path, syntax_of(module.text).body, nested))


def drop_imports(module: Module, unwanted: Callable[[ImportSite], bool]) -> Module:
    """The module without some imported names. An emptied `if TYPE_CHECKING:` goes too."""
    tree, source = syntax_of(module.text), SourceText(module.text)
    dropped = {site.alias for site in import_sites(module.path, tree.body, True) if unwanted(site)}
    if not dropped:
        return module
    splices: list[Splice] = []
    whole: set[int] = set()
    for parent in ast.walk(tree):
        for field in ("body", "orelse", "finalbody"):
            suite = getattr(parent, field, None)
            suite = suite if isinstance(suite, list) else []
            imports = [node for node in suite if isinstance(node, Import)]
            emptied = [node for node in imports if dropped.issuperset(node.names)]
            for node in imports:
                if node not in emptied:
                    splices += without_items(source, node.names, dropped)
            if parent is tree:
                whole.update(node.lineno for node in emptied if _is_alone(source, node))
                emptied = [node for node in emptied if not _is_alone(source, node)]
            elif emptied and len(emptied) == len(suite):
                if parent in tree.body and is_type_checking(parent) and not parent.orelse:
                    whole.add(parent.lineno)
                    continue
                splices.append(Splice(source.start(suite[0]), source.end(emptied.pop(0)), "pass"))
            splices += [_without_statement(source, node, suite) for node in emptied]
    # Blank lines are mended by block, so whole statements are found again by their order.
    order = [
        position
        for position, block in enumerate(body_of(module).blocks)
        if block.node.lineno in whole
    ]
    body = body_of(with_text(module, spliced(module.text, splices)))
    for block in [body.blocks[position] for position in order]:
        _remove_keeping_comments(body, block)
    return with_text(module, body.text)


def _is_alone(source: SourceText, node: ast.stmt) -> bool:
    return not source.before(node).strip() and source.after(node).strip()[:1] in ("", "#")


def _without_statement(source: SourceText, node: ast.stmt, suite: list[ast.stmt]) -> Splice:
    if not _is_alone(source, node):
        return Splice(source.start(node), source.end(node), "pass")
    end = (node.end_lineno or node.lineno) + 1
    if node is suite[0] and end <= len(source.lines) and not source.lines[end - 1].strip():
        end += 1
    return Splice(source.offset(node.lineno), source.offset(end), "")


def _remove_keeping_comments(body: Body, block: Block) -> None:
    """Remove an import. The comment above it stays if more imports follow directly."""
    below = next(iter(body.blocks[body.blocks.index(block) + 1 :]), None)
    if below and below.is_import and not below.gap and not below.comments:
        below.comments = block.comments
    body.remove(block)


def add_imports(module: Module, wanted: Iterable[Imported], is_local: IsLocal) -> Module:
    """The module with each import present once."""
    present: list[ImportSite] | None = None
    for imported in wanted:
        present = sites_in(module) if present is None else present
        key = (imported.dotted, imported.bound)
        same = [old for old, _, _ in present if (old.dotted, old.bound) == key]
        if any(imported.for_typing or not old.for_typing for old in same):
            continue
        if same:
            module = _without_import(module, same[0])
        add = _with_typing_import if imported.for_typing else _with_import
        module, present = add(module, imported, is_local), None
    return module


def with_closing_import(module: Module, statement: str, reason: str) -> Module:
    """The module with an import for its effect, after all but `if __name__ == "__main__":`."""
    body, code = body_of(module), f"{statement}  # noqa: E402, F401{module.line_end}"
    guards = (place for place, block in enumerate(body.blocks) if is_main_guard(block.node))
    block = Block(parse(code).body, code, f"# {reason}{module.line_end}")
    body.insert(next(guards, len(body.blocks)), block)
    return with_text(module, body.text)


def _without_import(module: Module, unwanted: Imported) -> Module:
    return drop_imports(module, lambda site: site.imported == unwanted)


def _with_import(module: Module, imported: Imported, is_local: IsLocal) -> Module:
    body = body_of(module)
    # It goes above the first definition, and above the first statement that needs it.
    top = takewhile(
        lambda block: not block.is_definition and imported.bound not in block.reads, body.blocks
    )
    opening = [block for block in top if block.is_import]
    if extended := _extended(module, [block.node for block in opening], imported):
        return extended
    keys = {block: _sort_key(module.path, block.node, is_local) for block in opening}
    code = imported.statement(module.path) + module.line_end
    new = Block(parse(code).body, code)
    key = _sort_key(module.path, new.node, is_local)
    peers = [block for block in opening if keys[block][0] == key[0]]
    above = [block for block in peers or opening if keys[block] <= key]
    if above:
        index = body.blocks.index(above[-1]) + 1
    else:
        index = body.blocks.index((peers or opening)[0]) if opening and key[0] else 0
    below = body.blocks[index] if index < len(body.blocks) else None
    body.insert(index, new)
    if above and not peers:
        new.gap = module.line_end
    elif not above and below in peers and index:
        new.gap, below.gap = below.gap, ""
    if below in opening and not peers:
        below.gap = below.gap or module.line_end
    return with_text(module, body.text)


def _with_typing_import(module: Module, imported: Imported, is_local: IsLocal) -> Module:
    tree, source = syntax_of(module.text), SourceText(module.text)
    statement = imported.statement(module.path) + module.line_end
    for guard in tree.body:
        if is_type_checking(guard):
            imports = [node for node in guard.body if isinstance(node, Import)]
            last = (imports or guard.body)[-1]
            if not source.before(last).strip():
                end = source.offset((last.end_lineno or last.lineno) + 1)
                line = Splice(end, end, indentation(source.before(last)) + statement)
                extended = _extended(module, imports, imported)
                return extended or with_text(module, spliced(module.text, [line]))
    if "TYPE_CHECKING" not in bound_names(tree.body):
        module = _with_import(module, Imported("typing", "TYPE_CHECKING"), is_local)
    body = body_of(module)
    unit = indent_unit(module.text) or DEFAULT_UNIT
    code = f"if TYPE_CHECKING:{module.line_end}{unit}{statement}"
    index = 1 + next(
        position for position, block in enumerate(body.blocks) if "TYPE_CHECKING" in block.binds
    )
    while index < len(body.blocks) and body.blocks[index].is_import:
        index += 1
    body.insert(index, Block(parse(code).body, code))
    return with_text(module, body.text)


def _extended(module: Module, nodes: Sequence[ast.stmt], imported: Imported) -> Module | None:
    """The module with the name added to a statement that imports from the same place."""
    sites = import_sites(module.path, nodes) if imported.origin else ()
    statements = [site.node for site in sites if site.imported.origin == imported.origin]
    if not statements or "*" in (imported.name, statements[0].names[0].name):
        return None
    source = SourceText(module.text)
    if len(set(statements)) == len(statements) > 1:
        # This module gives each name a statement of its own.
        return None
    statement = statements[0]
    names = [alias.name for alias in statement.names]
    index = len(names)
    for key in (_by_kind, str.lower):
        if names == sorted(names, key=key):
            index = sum(key(name) <= key(imported.name) for name in names)
            break
    width = len(source.lines[statement.lineno - 1].rstrip()) + len(imported.item) + 2
    is_plain = statement.lineno == statement.end_lineno and not source.after(statement).strip()
    if is_plain and width > max(LINE_LENGTH, *(len(line.rstrip()) for line in source.lines)):
        margin = indentation(source.before(statement))
        unit = indent_unit(module.text) or DEFAULT_UNIT
        items = [ast.unparse(alias) for alias in statement.names]
        items.insert(index, imported.item)
        listed = "".join(f"{margin}{unit}{item},\n" for item in items)
        start = source.text[source.start(statement) : source.start(statement.names[0])].rstrip("( ")
        text = with_line_ends(f"{start} (\n{listed}{margin})", module.line_end)
        splices = [Splice(source.start(statement), source.end(statement), text)]
    else:
        splices = with_item(source, statement.names, index, imported.item)
    return with_text(module, spliced(module.text, splices))


def _by_kind(name: str) -> str:
    """A sort key that puts constants first, then classes, then the rest, as isort does."""
    rank = 0 if name.isupper() and len(name) > 1 else 1 if name[0].isupper() else 2
    return f"{rank}{name.lower()}"


def _sort_key(path: str, node: ast.stmt, is_local: IsLocal) -> tuple[int, bool, bool, str]:
    """A sort key for an import: its PEP 8 section, then its place within that."""
    first = next(import_sites(path, [node])).imported
    top = first.dotted.partition(".")[0]
    if top == "__future__":
        section = 0
    elif first.relative or is_local(top):
        section = 3
    else:
        section = 1 if top in sys.stdlib_module_names else 2
    return section, first.relative, bool(first.origin), (first.origin or first.name).lower()


def with_origin(source: SourceText, site: ImportSite, origin: str) -> list[Splice]:
    """Splices that change what stands between `from` and `import`."""
    found = _ORIGIN.match(source.text, source.start(site.node))
    if not found:
        return []
    return [Splice(found.start(1), found.start(1) + len(found[1].rstrip()), origin)]


def rebased_imports(
    source: SourceText, sites: Iterable[ImportSite], path: str, carry: Carry
) -> Iterator[Splice]:
    """Splices that make relative imports mean the same from the file at `path`."""
    for site in sites:
        if site.imported.relative:
            yield from with_origin(source, site, carry(site.imported).origin_in(path))


def redirected(source: SourceText, path: str, site: ImportSite, wanted: Imported) -> list[Splice]:
    """Splices that import `wanted` in place of one name."""
    node, alias = site.node, site.alias
    if wanted.origin == site.imported.origin:
        return [Splice(source.start(alias), source.end(alias), wanted.item)]
    statement = wanted.statement(path)
    if len(node.names) == 1:
        return [Splice(source.start(node), source.end(node), statement)]
    margin, start = source.before(node), source.start(node)
    joint = "; " if margin.strip() else usual_line_end(source.text) + margin
    return [Splice(start, start, statement + joint), *without_items(source, node.names, [alias])]
