"""Records, and the two kinds of file: a module made of records, and a blob kept whole."""

import hashlib
import re
from bisect import bisect_right
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from stuart.records.lines import count_lines, usual_line_end

BOM = "\ufeff"
_LAST_LINE_END = re.compile(r"\r\n\Z|[\r\n]\Z")


class Kind(StrEnum):
    MODULE = "module"
    FUNCTION = "function"
    SCHEMA = "schema"
    CLASS = "class"
    TYPE = "type"
    CONSTANT = "constant"
    IMPORT = "import"
    STATEMENT = "statement"
    FILE = "file"


class Mode(StrEnum):
    PLAIN = "plain"
    EXECUTABLE = "executable"
    LINK = "link"


class Stamp(NamedTuple):
    """What identifies one version of a file."""

    digest: str
    mode: Mode


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class Record:
    """An exact slice of a module: whole lines, with the comments above them.

    `name` is local to the module: `total`, `Cart.total#2`, `@import#1`, `Cart.@statement#1`, or
    "" for the module's own record (shebang, licence and docstring). The first of a repeated name
    has no number. A class's record ends before its first method. `gap` is the blank lines above.
    """

    name: str
    kind: Kind
    source: str
    gap: str = ""

    @property
    def qualname(self) -> str:
        return self.name.partition("#")[0]

    @property
    def short_name(self) -> str:
        return self.qualname.rpartition(".")[2]

    @property
    def depth(self) -> int:
        """How many classes enclose this record."""
        return self.name.count(".")

    @property
    def is_nameless(self) -> bool:
        return "@" in self.name


@dataclass(frozen=True)
class Blob:
    """A file that is not split. A link's data is its target."""

    path: str
    data: bytes
    mode: Mode = Mode.PLAIN

    @cached_property
    def stamp(self) -> Stamp:
        return Stamp(digest_of(self.data), self.mode)

    @cached_property
    def text(self) -> str | None:
        """The content, if this is a UTF-8 text file."""
        if self.mode is Mode.LINK or b"\0" in self.data:
            return None
        try:
            return self.data.decode()
        except UnicodeDecodeError:
            return None


@dataclass(frozen=True)
class Module:
    """A Python file as an ordered list of records, of which the first is the module's own."""

    path: str
    records: tuple[Record, ...]
    mode: Mode = Mode.PLAIN
    encoding: str = "utf-8"
    bom: bool = False
    final_newline: bool = True

    @cached_property
    def text(self) -> str:
        """The joined records: no BOM, and always with a final line end."""
        return "".join([record.gap + record.source for record in self.records])

    @cached_property
    def data(self) -> bytes:
        text = self.text if self.final_newline else _LAST_LINE_END.sub("", self.text, count=1)
        return (BOM + text if self.bom else text).encode(self.encoding)

    @cached_property
    def stamp(self) -> Stamp:
        return Stamp(digest_of(self.data), self.mode)

    @cached_property
    def line_end(self) -> str:
        return usual_line_end(self.text)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {record.name: position for position, record in enumerate(self.records)}

    @cached_property
    def _lines_before(self) -> list[int]:
        sizes = (count_lines(record.gap) + count_lines(record.source) for record in self.records)
        return list(accumulate(sizes, initial=0))

    def first_line(self, position: int) -> int:
        """The line, counted from 1, on which a record's source starts."""
        return self._lines_before[position] + count_lines(self.records[position].gap) + 1

    def position_at(self, line: int) -> int | None:
        """The position of the record that holds a line, counting the blank lines above it."""
        position = bisect_right(self._lines_before, line - 1) - 1
        return position if 0 <= position < len(self.records) else None

    def record_at(self, line: int) -> Record:
        """The record that holds a line; the module's own for a line past the end."""
        return self.records[self.position_at(line) or 0]

    def extent(self, position: int) -> range:
        """The positions of a record and, for a class, of all its members."""
        depth, end = self.records[position].depth, position + 1
        while end < len(self.records) and self.records[end].depth > depth:
            end += 1
        return range(position, end)

    def parent(self, position: int) -> int | None:
        """The position of the class that holds a record."""
        depth = self.records[position].depth
        above = range(position - 1, 0, -1) if depth else ()
        return next((other for other in above if self.records[other].depth < depth), None)

    def source_of(self, position: int) -> str:
        """A record's source; a class's includes its members."""
        first, *members = (self.records[member] for member in self.extent(position))
        return first.source + "".join(member.gap + member.source for member in members)


File = Module | Blob
