"""A module's or a class's statements as a list that can be edited and joined again."""

import ast
import tokenize
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from stuart.analysis.imports import import_sites
from stuart.analysis.names import bound_names, is_docstring, is_filler, needed_names
from stuart.analysis.scopes import Definition, Import
from stuart.edit.rewrite.indent import DEFAULT_UNIT, indent_unit
from stuart.edit.rewrite.text import SourceText, syntax_of
from stuart.errors import Refused
from stuart.records.kinds import classify
from stuart.records.lines import count_lines, indentation, split_lines
from stuart.records.model import Module
from stuart.records.split import colon_line, with_text
from stuart.records.syntax import tokens


@dataclass(eq=False)
class Block:
    """One statement, or several joined by `;`, with the blank lines and comments above."""

    nodes: list[ast.stmt]
    code: str
    comments: str = ""
    gap: str = ""

    @property
    def node(self) -> ast.stmt:
        return self.nodes[0]

    @cached_property
    def name(self) -> str:
        return classify(self.node)[1]

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, Definition)

    @property
    def is_import(self) -> bool:
        return all(isinstance(node, Import) for node in self.nodes)

    @property
    def closing_comments(self) -> str:
        """The comments after the code at its own margin, which end the class around it."""
        lines = split_lines(self.code)
        margin = indentation(lines[0])
        end = len(lines)
        if lines[-1].startswith(f"{margin}#"):
            last = [token for token in tokens(self.code) if token.type == tokenize.NEWLINE][-1]
            while end > last.start[0] and lines[end - 1].removeprefix(margin)[:1] in "#\r\n":
                end -= 1
        return "".join(lines[end:])

    @cached_property
    def binds(self) -> set[str]:
        return bound_names(self.nodes)

    @cached_property
    def reads(self) -> set[str]:
        return needed_names(self.nodes)


@dataclass
class Body:
    """The blocks of a module, or of the class `owner`, between the text in `head` and `tail`."""

    head: str
    blocks: list[Block]
    tail: str
    line_end: str
    margin: str = ""
    owner: str = ""
    lazy_annotations: bool = False

    @property
    def text(self) -> str:
        code = "".join(block.gap + block.comments + block.code for block in self.blocks)
        filler = f"{self.margin}pass{self.line_end}" if self.owner else ""
        return self.head + (code or filler) + self.tail

    def at(self, line: int) -> Block:
        """The block that was read from a line, or the first one after it."""
        for block in self.blocks:
            if (block.nodes[-1].end_lineno or 0) >= line:
                return block
        raise Refused(f"Line {line} is a comment. Change it with patch, or target the module.")

    def insert(self, index: int, block: Block) -> None:
        """Add a block, spaced as its neighbours are."""
        code = [other for other in self.blocks[:3] if not is_docstring(other.node)]
        if self.owner and len(code) == 1 and code[0].nodes[1:] == [] and is_filler(code[0].node):
            block.comments = code[0].comments + block.comments
            self.blocks.remove(code[0])
            index = min(index, len(self.blocks))
        above = self.blocks[index - 1] if index else None
        below = self.blocks[index] if index < len(self.blocks) else None
        block.gap = self.spacing(above, block)
        if below:
            if not above and (self.owner or not self.head):
                block.gap, below.gap = below.gap, ""
            elif not above:
                block.gap, below.gap = min(block.gap, below.gap, key=len), ""
            below.gap = max(below.gap, self.spacing(block, below), key=count_lines)
        self.blocks.insert(index, block)

    def remove(self, block: Block) -> None:
        index = self.blocks.index(block)
        del self.blocks[index]
        if index < len(self.blocks):
            below = self.blocks[index]
            if index or (self.head and not self.owner and below.is_definition):
                below.gap = max(below.gap, block.gap, key=count_lines)
            else:
                below.gap = block.gap
        elif not self.head and not self.blocks:
            self.tail = self.tail.lstrip("\r\n")

    def spacing(self, above: Block | None, below: Block) -> str:
        if above is None and (self.owner or not self.head):
            return ""
        if below.is_definition or (above and above.is_definition):
            return self.line_end * self._lines_between_definitions
        alike = above and above.is_import == below.is_import and not is_docstring(above.node)
        nested = above and any(hasattr(block.node, "body") for block in (above, below))
        return "" if alike and not nested else self.line_end

    @cached_property
    def _lines_between_definitions(self) -> int:
        pairs = zip(self.blocks, self.blocks[1:], strict=False)
        spaced = (below for above, below in pairs if above.is_definition and below.is_definition)
        gaps = Counter(count_lines(block.gap) for block in spaced)
        return max(gaps.most_common(1)[0][0], 1) if gaps else 1 if self.owner else 2


def body_of(module: Module, position: int | None = None) -> Body:
    """The body of a module, or of the class at `position`."""
    source, tree = SourceText(module.text), syntax_of(module.text)
    lines = source.lines
    if position is None:
        start = count_lines(module.records[0].source)
        nodes = [node for node in tree.body if node.lineno > start]
    else:
        owner = node_at(module, position, tree)
        assert isinstance(owner, ast.ClassDef)
        nodes = owner.body
        if source.before(nodes[0]).strip():
            opened = _with_body_on_own_line(module, source, owner)
            return body_of(with_text(module, opened), position)
        header_end = module.first_line(position) - 1 + count_lines(module.records[position].source)
        start = header_end if isinstance(nodes[0], Definition) else colon_line(nodes[0], lines)
    body = Body("".join(lines[:start]), [], "", module.line_end)
    future = (site.imported.dotted for site in import_sites(module.path, tree.body))
    body.lazy_annotations = "__future__" in module.text and "__future__.annotations" in future
    if position is not None:
        body.owner = module.records[position].qualname
        body.margin = indentation(lines[nodes[0].lineno - 1])
    for group in _sharing_lines(nodes):
        end = _end(module, position, group[-1], lines)
        comments = next(row for row in range(start, end) if lines[row].strip())
        code = next(row for row in range(comments, end) if lines[row].lstrip()[:1] not in ("", "#"))
        parts = (lines[code:end], lines[comments:code], lines[start:comments])
        body.blocks.append(Block(group, *map("".join, parts)))
        start = end
    body.tail = "".join(lines[start:])
    return body


def node_at(module: Module, position: int, tree: ast.Module) -> ast.stmt | None:
    """The first statement of a record; None if it holds only comments."""
    parent = module.parent(position)
    owner = tree if parent is None else node_at(module, parent, tree)
    line = module.first_line(position)
    return next((node for node in getattr(owner, "body", ()) if node.lineno >= line), None)


def is_class(module: Module, position: int) -> bool:
    return isinstance(node_at(module, position, syntax_of(module.text)), ast.ClassDef)


def _sharing_lines(nodes: list[ast.stmt]) -> list[list[ast.stmt]]:
    groups: list[list[ast.stmt]] = []
    for node in nodes:
        if groups and node.lineno == groups[-1][-1].end_lineno:
            groups[-1].append(node)
        else:
            groups.append([node])
    return groups


def _end(module: Module, owner: int | None, node: ast.stmt, lines: list[str]) -> int:
    """The last line of a statement's record; a class's first attributes have no record."""
    last = node.end_lineno or node.lineno
    position = module.position_at(last)
    if position is None or position == owner:
        return last
    end = module.first_line(position) - 1 + count_lines(module.records[position].source)
    while end > last and not lines[end - 1].strip() and not lines[end - 2].rstrip().endswith("\\"):
        end -= 1
    return end


def _with_body_on_own_line(module: Module, source: SourceText, owner: ast.ClassDef) -> str:
    """The module with the body of a one-line class on a line of its own."""
    cut = source.start(owner.body[0])
    margin = indentation(source.lines[owner.lineno - 1])
    margin += indent_unit(module.text) or DEFAULT_UNIT
    return source.text[:cut].rstrip(" \t") + module.line_end + margin + source.text[cut:]
