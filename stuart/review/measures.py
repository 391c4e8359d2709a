"""Counts of a module's definitions, names and function bodies, which add up over modules."""

import ast
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from stuart.records.lines import count_lines
from stuart.records.model import File, Kind, Module, Record, digest_of
from stuart.records.syntax import parse_record

_WORD = re.compile(r"[^\W\d]\w*")
_DUPLICATE_FROM_NODES = 20
_UNNAMED = (Kind.MODULE, Kind.IMPORT, Kind.STATEMENT)


class Figures(NamedTuple):
    records: int
    mean_lines: float
    max_lines: int
    duplicates: int
    unused: int


@dataclass
class Measures:
    """Every key is a string, as JSON needs, and no count is zero.

    `shapes` is a single module's, and is not added up: its functions' shapes by their checksums.
    """

    defined: dict[str, int] = field(default_factory=dict)
    mentioned: dict[str, int] = field(default_factory=dict)
    bodies: dict[str, int] = field(default_factory=dict)
    lengths: dict[str, int] = field(default_factory=dict)
    shapes: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, file: File, earlier: "Measures | None" = None) -> "Measures":
        """Parsing is most of the cost, so a function that an `earlier` version had is spared it."""
        known, shapes = earlier.shapes if earlier else {}, {}
        defined, mentioned, bodies, lengths = (Counter[str]() for _ in range(4))
        for record in file.records if isinstance(file, Module) else ():
            if record.kind not in (Kind.MODULE, Kind.IMPORT):
                mentioned.update(set(_WORD.findall(record.source)) - {record.short_name})
            if record.kind not in _UNNAMED:
                defined[record.short_name] += 1
            if record.kind is Kind.FUNCTION:
                lengths[str(count_lines(record.source.rstrip()) + 1)] += 1
                key = digest_of(f"{record.name}\0{record.source}".encode())
                shapes[key] = known[key] if key in known else _body_shape(record)
                bodies.update(shapes[key])
        return cls(defined, mentioned, bodies, lengths, shapes)

    def add(self, other: "Measures", sign: int) -> None:
        for name in ("defined", "mentioned", "bodies", "lengths"):
            counts = getattr(self, name)
            for key, count in getattr(other, name).items():
                counts[key] = counts.get(key, 0) + sign * count
                if not counts[key]:
                    del counts[key]

    def figures(self) -> Figures:
        lines = sum(int(length) * count for length, count in self.lengths.items())
        unused = self.defined.keys() - self.mentioned.keys() - {"main"}
        return Figures(
            records=sum(self.defined.values()),
            mean_lines=round(lines / max(sum(self.lengths.values()), 1), 1),
            max_lines=max(map(int, self.lengths), default=0),
            duplicates=sum(self.bodies.values()) - len(self.bodies),
            unused=sum(self.defined[name] for name in unused if not name.startswith("__")),
        )


def _body_shape(record: Record) -> list[str]:
    """A hash of a function's body, ignoring its docstring and local names. Empty if it is short."""
    try:
        tree = parse_record(record)
    except SyntaxError:
        return []
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef)
    function = next(node for node in ast.walk(tree) if isinstance(node, kinds))
    has_docstring = ast.get_docstring(function) is not None
    body = ast.Module(function.body[1:] if has_docstring else function.body, [])
    nodes = [node for node in ast.walk(body) if isinstance(node, ast.expr | ast.stmt)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = [node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)]
    local += [node.id for node in names if isinstance(node.ctx, ast.Store)]
    numbers = {name: str(number) for number, name in enumerate(dict.fromkeys(local))}
    for node in names:
        node.id = numbers.get(node.id, node.id)
    shape = [(type(node).__name__, *_leaves(node)) for node in ast.walk(body)]
    return [digest_of(ascii(shape).encode())] if len(nodes) >= _DUPLICATE_FROM_NODES else []


def _leaves(node: ast.AST) -> list[object]:
    values = (value for _, value in ast.iter_fields(node) if not isinstance(value, ast.AST))
    return [len(value) if isinstance(value, list) else value for value in values]
