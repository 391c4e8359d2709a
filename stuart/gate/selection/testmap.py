"""Which records each test has been seen to enter.

The map only grows while the environment stays the same. So it is valid for every tree that was
traced, and a discarded draft cannot remove anything from it.
"""

import marshal
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, reduce
from itertools import filterfalse
from operator import or_
from pathlib import Path

from stuart.gate.pytest.outcomes import Lines, family_of
from stuart.layout import write_atomically
from stuart.records.model import Kind, Module
from stuart.records.tree import Tree

Place = tuple[str, str]
"""A path and a qualname, of which an empty one is the whole file. Or a data file and its reader."""

UNSEEN: Place = ("", "")
READ_BY = "<"
_MEMOISES = re.compile(
    r"^\s*(?:global\s|@[\w.]*(?:cache|memo|lazy|once|singleton)|cls\.\w+ = )"
    r"|(?:cache|memo|instance)\w*(?:\[.*\] = |\.setdefault\()",
    re.IGNORECASE | re.MULTILINE,
)


class TestMap:
    """Sets of places are bit masks, which keeps a large suite's map small and quick to query."""

    __test__ = False

    def __init__(self, file: Path) -> None:
        self._file = file
        self._bits: dict[Place, int] = {UNSEEN: 0}
        self._tests: dict[str, int] = {}
        self._entering: dict[int, list[str]] = {}
        self.at_import = self.memoisers = 0
        self._digests: dict[str, str] = {}
        with suppress(OSError, ValueError, zlib.error):
            self._load()

    def untraced(self, nodes: Iterable[str]) -> list[str]:
        """Those of these tests that the map knows nothing of."""
        unknown = filterfalse(self._tests.__contains__, nodes)
        return [node for node in unknown if family_of(node) not in self._tests]

    def mask(self, places: Iterable[Place]) -> int:
        return sum(1 << self._bits[place] for place in set(places) if place in self._bits)

    def mask_of_files(self, paths: Iterable[str]) -> int:
        wanted = set(paths)
        return sum(1 << bit for (path, _), bit in self._bits.items() if path in wanted)

    def places(self, mask: int) -> Iterator[Place]:
        return (place for place, bit in self._bits.items() if mask >> bit & 1)

    def entering(self, mask: int) -> list[str]:
        """The tests that enter any place in `mask`, those that enter the fewest places first."""
        if mask not in self._entering:
            tests = [test for test, entered in self._tests.items() if entered & mask]
            self._entering[mask] = sorted(tests, key=lambda test: self._tests[test].bit_count())
        return list(self._entering[mask])

    def entered_by(self, tests: Iterable[str]) -> int:
        return reduce(or_, (self._tests.get(test, 0) for test in tests), 0)

    def readers_of(self, path: str) -> dict[str, int]:
        """The modules that opened a data file, each with its mask. A library is ""."""
        return {
            name.removeprefix(READ_BY): 1 << bit
            for (file, name), bit in self._bits.items()
            if file == path and name.startswith(READ_BY)
        }

    def still_traced(self, tree: Tree) -> list[str]:
        """The tests whose trace is still valid for a tree that did not come through the gate."""
        now = {path: stamp.digest for path, stamp in tree.stamps.items()}
        changed = [path for path, digest in self._digests.items() if now.get(path) != digest]
        stale = set(self.entering(self.mask_of_files(changed)))
        places = self.places(self.entered_by(self._tests))
        entered = {path for path, name in places if not name.startswith(READ_BY)}
        if any(path not in entered and not path.endswith((".md", ".rst")) for path in changed):
            return []
        return [test for test in self._tests if test not in stale]

    def learn(self, tree: Tree, traces: Mapping[str, tuple[Lines, Lines]]) -> None:
        paths = {path for trace in traces.values() for lines in trace for path in lines}
        files = tree.files(path for path in paths if path.endswith(".py"))
        modules = {file.path: file for file in files if isinstance(file, Module)}

        @cache
        def mask_at(path: str, line: int | str) -> int:
            if isinstance(line, int):
                return self._mask_at(path, modules.get(path), line)
            return 1 << self._bits.setdefault((path, line), len(self._bits)) if path in tree else 0

        def mask_of(lines: Lines) -> int:
            return reduce(or_, (mask_at(path, line) for path in lines for line in lines[path]), 0)

        self._entering.clear()
        for node, (entered, at_import) in traces.items():
            family = family_of(node)
            self._tests[family] = self._tests.get(family, 0) | mask_of(entered)
            self.at_import |= mask_of(at_import)

    def save(self, tree: Tree) -> None:
        """Write the map to disk. Call this only when every test's trace is valid for `tree`."""
        self._digests = {path: stamp.digest for path, stamp in tree.stamps.items()}
        saved = self._bits, self._tests, self.at_import, self.memoisers, self._digests
        self._file.parent.mkdir(parents=True, exist_ok=True)
        # The masks are many megabytes, which JSON is slow to read. zlib only adds a checksum.
        write_atomically(self._file, zlib.compress(marshal.dumps(saved), level=0))

    def _load(self) -> None:
        """Changes nothing if the file is damaged."""
        saved = marshal.loads(zlib.decompress(self._file.read_bytes()))
        self._bits, self._tests, self.at_import, self.memoisers, self._digests = saved

    def _mask_at(self, path: str, module: Module | None, line: int) -> int:
        position = module.position_at(line) if module else None
        record = module.records[position] if module and position is not None else None
        place = (path, record.qualname if record else "")
        mask = 1 << self._bits.setdefault(place, len(self._bits))
        if record and record.kind is Kind.FUNCTION and _MEMOISES.search(code_of(record.source)):
            self.memoisers |= mask
        return mask


def code_of(source: str) -> str:
    """Source without its docstrings and whole-line comments."""
    return re.sub(r'(?s:""".*?""")|(?m:^\s*#.*)', "", source)
