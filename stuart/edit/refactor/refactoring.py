"""What renames and moves share: finding what an expression means, and collecting changes."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator

from stuart.analysis.imports import Imported
from stuart.analysis.modules import Modules
from stuart.edit.refactor.mentions import Level, Reference, word_pattern
from stuart.edit.rewrite.text import Splice, rewritten, spliced
from stuart.index.index import Index
from stuart.records.lines import count_lines
from stuart.records.model import Blob, File, Module
from stuart.records.tree import Target, Tree
from stuart.wording import listed

REFLECTION = ("getattr", "hasattr")
PATCHING = ("setattr", "delattr", "object", "spy")
_HISTORY = re.compile(
    r"(^|/)(change|history|news|release)|\.(lock|json|svg|csv|po)$", re.IGNORECASE
)


class Refactoring:
    """Splices by file, and doubts by cause."""

    def __init__(self, tree: Tree, index: Index, word: str) -> None:
        self.tree, self.index, self.word = tree, index, word
        self.modules = Modules(tree)
        self.splices: dict[str, list[Splice]] = defaultdict(list)
        self._doubts: dict[str, dict[str, None]] = defaultdict(dict)
        self._meanings: dict[tuple[str, Reference], Target | None] = {}

    def swap(self, path: str, start: int, new: str) -> None:
        """Write `new` over the word at an offset."""
        self.splices[path].append(Splice(start, start + len(self.word), new))

    def doubt(self, cause: str, path: str, line: int) -> None:
        self._doubts[cause][f"{path}:{line}"] = None

    def doubt_at(self, cause: str, file: File, offset: int) -> None:
        self.doubt(cause, file.path, count_lines((file.text or "")[:offset]) + 1)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(f"{cause}: {listed(at, 12)}" for cause, at in self._doubts.items())

    def changes(self) -> dict[str, File | None]:
        changes: dict[str, File | None] = {}
        for file in self.tree.files([path for path, some in self.splices.items() if some]):
            text = spliced(file.text or "", self.splices[file.path])
            changes[file.path] = (
                rewritten(file, text)
                if isinstance(file, Module)
                else Blob(file.path, text.encode(), file.mode)
            )
        return changes

    def mentioning(self) -> list[Module]:
        pattern = word_pattern(self.word)
        files = self.tree.files(self.index.mentioning(self.tree, self.word))
        found = [file for file in files if isinstance(file, Module) and pattern.search(file.text)]
        return sorted(found, key=lambda module: module.path)

    def texts(self) -> Iterator[Blob]:
        """The docs and settings that hold the word. Records of the past and data are left alone."""
        pattern, word = word_pattern(self.word), self.word.encode()
        python = [path for path in self.tree.stamps if path.endswith(".py")]
        others = [p for p in self.tree.stamps if not p.endswith(".py") and not _HISTORY.search(p)]
        for file in self.tree.files([*others, *python]):
            if isinstance(file, Blob) and word in file.data:
                if file.path.endswith(".py"):
                    self.doubt(
                        f"Mentions {self.word} but does not parse, so is unchanged", file.path, 1
                    )
                elif pattern.search(file.text or ""):
                    yield file

    def meaning(self, path: str, reference: Reference | None) -> Target | None:
        """The module or record that an expression in the file at `path` stands for."""
        if reference is None:
            return None
        if (path, reference) not in self._meanings:
            found = None
            if reference.imported:
                rest = reference.dotted.partition(".")[2]
                found = self.absolute(path, f"{reference.imported.meaning}.{rest}".rstrip("."))
            elif reference.level is Level.MODULE:
                found = self.tree.find(self.index.resolve(self.tree, path, reference.dotted) or "")
            self._meanings[path, reference] = found
        return self._meanings[path, reference]

    def absolute(self, path: str, dotted: str) -> Target | None:
        """What a full dotted name, as in an import or in `mock.patch`, stands for."""
        parts = dotted.split(".")
        for cut in range(len(parts), 0, -1):
            if holder := self.modules.path_of(path, ".".join(parts[:cut])):
                rest = ".".join(parts[cut:])
                return self.tree.find(
                    (self.index.resolve(self.tree, holder, rest) or "") if rest else holder
                )
        return None

    def module_meant(self, path: str, reference: Reference | None) -> str | None:
        found = self.meaning(path, reference)
        return found.path if found and found.position is None else None

    def is_foreign(self, path: str, reference: Reference | None) -> bool:
        """Whether an expression is a module from outside the project, or a name in one."""
        if reference is None or (reference.level is not Level.MODULE and not reference.imported):
            return False
        root = reference.dotted.partition(".")[0]
        imports: list[Imported] = [reference.imported] if reference.imported else []
        imports = imports or [
            s.imported for s in self.modules.sites(path) if s.imported.bound == root
        ]
        tops = [one.dotted.partition(".")[0] for one in imports]
        is_outside = bool(imports) and not any(self.modules.provider(path, one) for one in imports)
        is_plain = reference.dotted == root or all(top in sys.stdlib_module_names for top in tops)
        return is_outside and is_plain
