"""Take top-level statements out of one module and put them in another."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence, Set

from stuart.analysis.imports import Imported, import_sites
from stuart.analysis.names import (
    annotation_of,
    bound_names,
    doctest_words,
    inspecting_decorators,
    is_docstring,
    needed_names,
    statements_in,
)
from stuart.analysis.scopes import Definition, Function, annotation_parts
from stuart.edit.rewrite.body import Block, Body, body_of
from stuart.edit.rewrite.imports import Carry, rebased_imports
from stuart.edit.rewrite.indent import DEFAULT_UNIT, indent_unit, reindent
from stuart.edit.rewrite.placing import Placer
from stuart.edit.rewrite.text import SourceText, Splice, rewritten, spliced
from stuart.records.lines import indentation, with_line_ends
from stuart.records.model import Module
from stuart.records.split import with_text
from stuart.records.syntax import parse

_EXAMPLE = re.compile(r"^[ \t]*>>> ", re.MULTILINE)
ABOUT_THE_MODULE = {"__name__", "__file__", "__package__", "__spec__", "__doc__", "globals"}


class MovedCode:
    """The statements of `body` that bind `names`, and what they read. `others` stay behind."""

    def __init__(self, body: Body, names: Set[str]) -> None:
        self.body, self.names = body, names
        self.blocks = [block for block in body.blocks if block.binds & names]
        self.others = [block for block in body.blocks if not block.binds & names]
        self._nodes = [node for block in self.blocks for node in block.nodes]
        self._parts = [part for node in self._nodes for part in ast.walk(node)]
        self.binds = bound_names(self._nodes)
        self.reads = needed_names(self._nodes)
        self.in_examples = doctest_words("".join(block.code for block in self.blocks))
        self.annotations = list(filter(None, map(annotation_of, self._parts)))
        self.in_annotations = needed_names(annotation_parts(self.annotations))

    @property
    def evaluates_annotations(self) -> bool:
        """Whether a decorator or a base class may evaluate the annotations."""
        return any(
            inspecting_decorators(part)
            or isinstance(part, ast.ClassDef)
            and part.bases
            and any(isinstance(member, ast.AnnAssign) for member in part.body)
            for part in self._parts
        )

    @property
    def at_run_time(self) -> set[str]:
        return needed_names(self._nodes, annotations=False)

    @property
    def needed_at_once(self) -> set[str]:
        """The names needed as the code is defined, whose import cannot be put off."""
        eager = self.evaluates_annotations and not self.body.lazy_annotations
        return {
            name
            for node in self._nodes
            for name in needed_names([node], at_once=isinstance(node, Function), annotations=eager)
        }

    def is_still_used(self, name: str) -> bool:
        """Whether the code or the doctests that stay behind use a name."""
        rest = self.body.head + "".join(block.code for block in self.others)
        return any(name in block.reads for block in self.others) or name in doctest_words(rest)

    def along_with(self, words: Set[str], most_public: int) -> "MovedCode | None":
        """This code with the statements that bind `words`, if they can move and few are public."""
        more = MovedCode(self.body, self.names | words)
        imported = {site.imported.bound for site in import_sites("", more._nodes)} - more.names
        if siblings := more.binds - more.names - imported:
            return self.along_with(words | siblings, most_public)
        public = [word for word in words if not word.startswith("_")]
        is_allowed = len(public) <= most_public and not any(word.endswith("__") for word in words)
        is_whole = words <= more.binds and not any(map(more.is_still_used, imported))
        added = (block for block in more.blocks if block in self.others)
        is_tied = any(block.reads & ABOUT_THE_MODULE for block in added) or more._depends_on_order()
        return more if is_allowed and is_whole and not is_tied else None

    def _depends_on_order(self) -> bool:
        """Whether it computes from a value that an earlier statement, which stays, may change."""
        signatures = (part for part in self._parts if isinstance(part, ast.arguments))
        defaults = {value for args in signatures for value in (*args.defaults, *args.kw_defaults)}
        placer = Placer(self.body)
        for block in self.blocks:
            parts = (part for node in block.nodes for part in ast.walk(node))
            loaded = {part.id for part in set(parts) - defaults if isinstance(part, ast.Name)}
            computed = (placer.reaches(block) - (block.reads - loaded)) & self.names
            above = self.body.blocks[: self.body.blocks.index(block)]
            changers = filter(_may_change_values, set(above).intersection(self.others))
            if any(computed & placer.reaches(changer) for changer in changers):
                return True
        return False


def _may_change_values(block: Block) -> bool:
    return not isinstance(block.node, Function) or bool(inspecting_decorators(block.node))


def without_names(module: Module, names: Set[str]) -> Module:
    body = body_of(module)
    for block in MovedCode(body, names).blocks:
        body.remove(block)
    return with_text(module, body.text)


def with_definitions(
    module: Module, origin: Module, names: Set[str], late: Sequence[Imported], carry: Carry
) -> Module:
    """The module with `origin`'s definitions of `names`. They import `late` only where used."""
    body = body_of(module)
    placer, unit = Placer(body), indent_unit(module.text)
    added: list[Block] = []
    for block in MovedCode(body_of(origin), names).blocks:
        code = with_line_ends(block.code)
        sites = import_sites(origin.path, parse(code).body, nested=True)
        code = spliced(code, rebased_imports(SourceText(code), sites, module.path, carry))
        if not body.lazy_annotations:
            code = _with_quoted_annotations(code, {imported.bound for imported in late})
        code = _with_example_imports(code, module.path, late)
        code = reindent(_with_inner_imports(code, module.path, late), "", unit)
        code, comments = (with_line_ends(text, module.line_end) for text in (code, block.comments))
        earliest = body.blocks.index(added[-1]) + 1 if added else 0
        wanted = earliest if added and added[-1].name == block.name else None
        added.append(Block(parse(code).body, code, comments))
        placer.add(added[-1], wanted, earliest)
    placer.move_needs_up(added)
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
    """The code with the imports that its doctests need written into those doctests."""
    source, splices = SourceText(code), []
    for node in ast.walk(parse(code)):
        if isinstance(node, Definition) and is_docstring(docstring := node.body[0]):
            start, end = source.start(docstring), source.end(docstring)
            if first := _EXAMPLE.search(code, start, end):
                words = doctest_words(code[start:end])
                needs = (need._replace(relative=False) for need in imports if need.bound in words)
                lines = (f"{first[0]}{need.statement(path)}\n" for need in needs)
                missing = "".join(line for line in lines if line not in code[start:end])
                splices.append(Splice(first.start(), first.start(), missing))
    return spliced(code, splices)


def _with_inner_imports(code: str, path: str, imports: Sequence[Imported]) -> str:
    function, source = parse(code).body[0], SourceText(code)
    if not isinstance(function, Function):
        return code
    reads = needed_names([function], annotations=False)
    statements: dict[str, str] = {}
    for imported in imports:
        if imported.bound in reads:
            key = imported.origin or imported.item
            known = statements.get(key)
            statements[key] = f"{known}, {imported.item}" if known else imported.statement(path)
    lines = statements.values()
    if not lines:
        return code
    first = function.body[0]
    if source.before(first).strip():
        head, rest = code[: source.start(first)].rstrip(), code[source.start(first) :]
        return _with_inner_imports(f"{head}\n{DEFAULT_UNIT}{rest}", path, imports)
    return spliced(code, [_opening_lines(source, function, lines)])


def with_imports_at_each_call(module: Module, imported: Imported) -> Module | None:
    """The module with an import in each function that reads its name. None if others read it."""
    name, source = imported.bound, SourceText(module.text)
    body = body_of(module)
    placer = Placer(body)
    if any(name in placer.reaches(block) for block in body.blocks):
        return None
    line, splices = imported.statement(module.path), []
    staying = [node for block in body.blocks if name not in block.binds for node in block.nodes]
    for node in statements_in(staying):
        for function in _functions_of(node):
            is_one_line = source.before(function.body[0]).strip()
            if name in needed_names([function], annotations=False) and not is_one_line:
                start, end, text = _opening_lines(source, function, [line])
                splices.append(Splice(start, end, with_line_ends(text, module.line_end)))
    edited = rewritten(module, spliced(module.text, splices))
    return None if MovedCode(body_of(edited), {name}).is_still_used(name) else edited


def _functions_of(node: ast.AST) -> Iterator[Function]:
    if isinstance(node, Function):
        yield node
    for member in statements_in(node.body) if isinstance(node, ast.ClassDef) else ():
        yield from _functions_of(member)


def _opening_lines(source: SourceText, function: Function, lines: Iterable[str]) -> Splice:
    """The splice that starts a function's body, after its docstring, with some lines."""
    first = function.body[0]
    margin = indentation(source.before(first))
    if is_docstring(first):
        row = (first.end_lineno or first.lineno) + 1
    else:
        row = min(node.lineno for node in [first, *getattr(first, "decorator_list", ())])
        while source.lines[row - 2].lstrip().startswith("#"):
            row -= 1
    at = source.offset(row)
    gap = "\n" if "".join(source.lines[row - 1 : row]).strip() else ""
    return Splice(at, at, "".join(f"{margin}{line}\n" for line in lines) + gap)
