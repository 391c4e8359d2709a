"""What renames and moves share: finding what an expression means, and collecting changes."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from stuart.analysis.modules import Modules
from stuart.edit.refactor.mentions import Reference, word_pattern
from stuart.edit.rewrite.text import Splice, rewritten, spliced
from stuart.index.index import Index
from stuart.records.lines import count_lines
from stuart.records.model import Blob, File, Module
from stuart.records.tree import Target, Tree
from stuart.wording import listed

REFLECTION = ("getattr", "hasattr")
PATCHING = ("setattr", "delattr", "object", "spy")
_HISTORY = re.compile(
    r"(^|/)(change|history|news|release)(?!.*\.py$)|\.(lock|json|svg|csv|po)$", re.IGNORECASE
)


class Refactoring:
    """One rename or move of `word`. It collects splices by file, and warnings by cause."""

    def __init__(self, tree: Tree, index: Index, word: str) -> None:
        self.tree, self.index, self.word = tree, index, word
        self.modules = Modules(tree)
        self.splices: dict[str, list[Splice]] = defaultdict(list)
        self._warnings: dict[str, dict[str, None]] = defaultdict(dict)
        self._resolved = cache(self._resolve)

    def swap(self, path: str, start: int, new: str) -> None:
        """Write `new` over the word at an offset."""
        self.splice(path, start, start + len(self.word), new)

    def splice(self, path: str, start: int, end: int, text: str) -> None:
        self.splices[path].append(Splice(start, end, text))

    def warn(self, cause: str, path: str, line: int) -> None:
        self._warnings[cause][f"{path}:{line}"] = None

    def warn_at(self, cause: str, file: File, offset: int) -> None:
        self.warn(cause, file.path, count_lines((file.text or "")[:offset]) + 1)

    def warn_of_attribute(self, path: str, line: int) -> None:
        self.warn(f"Left `.{self.word}` on an object of unknown type", path, line)

    def warn_of_string(self, path: str, line: int) -> None:
        self.warn(f'Left the string "{self.word}", which may look it up', path, line)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(f"{cause}: {listed(at, 12)}" for cause, at in self._warnings.items())

    def changes(self) -> dict[str, File | None]:
        changes: dict[str, File | None] = {}
        for file in self.tree.files([path for path, splices in self.splices.items() if splices]):
            text = spliced(file.text or "", self.splices[file.path])
            if isinstance(file, Module):
                changes[file.path] = rewritten(file, text)
            else:
                changes[file.path] = Blob(file.path, text.encode(), file.mode)
        return changes

    def mentioning(self) -> list[Module]:
        pattern = word_pattern(self.word)
        files = self.tree.files(self.index.mentioning(self.tree, self.word))
        found = [file for file in files if isinstance(file, Module) and pattern.search(file.text)]
        return sorted(found, key=lambda module: module.path)

    def texts(self) -> Iterator[Blob]:
        """The docs and settings that have the word, without changelogs and data files."""
        pattern, word = word_pattern(self.word), self.word.encode()
        paths = [path for path in self.tree.stamps if not _HISTORY.search(path)]
        for file in self.tree.files(paths):
            if isinstance(file, Blob) and word in file.data:
                if file.path.endswith(".py"):
                    cause = f"Mentions {self.word} but does not parse, so is unchanged"
                    self.warn(cause, file.path, 1)
                elif pattern.search(file.text or ""):
                    yield file

    def meaning(self, path: str, reference: Reference | None) -> Target | None:
        """The module or record that an expression in the file at `path` stands for."""
        if reference and reference.imported:
            rest = reference.dotted.partition(".")[2]
            return self.absolute(path, f"{reference.imported.meaning}.{rest}".rstrip("."))
        return self._resolved(path, reference.dotted) if reference and reference.is_global else None

    def _resolve(self, path: str, dotted: str) -> Target | None:
        return self.tree.find(self.index.resolve(self.tree, path, dotted) or "")

    def absolute(self, path: str, dotted: str) -> Target | None:
        """What a full dotted name stands for, as an import or `mock.patch` would read it."""
        parts = dotted.split(".")
        for cut in range(len(parts), 0, -1):
            if holder := self.modules.path_of(path, ".".join(parts[:cut])):
                rest = ".".join(parts[cut:])
                return self._resolved(holder, rest) if rest else self.tree.find(holder)
        return None

    def module_meant(self, path: str, reference: Reference | None) -> str | None:
        found = self.meaning(path, reference)
        return found.path if found and found.position is None else None

    def is_foreign(self, path: str, reference: Reference | None) -> bool:
        """Whether an expression is a module from outside the project, or a name in one."""
        if reference is None or not (reference.is_global or reference.imported):
            return False
        root = reference.dotted.partition(".")[0]
        imports = [reference.imported] if reference.imported else self.modules.imports(path)
        imports = [imported for imported in imports if imported.bound == root]
        tops = [imported.dotted.partition(".")[0] for imported in imports]
        is_outside = not any(self.modules.provider(path, imported) for imported in imports)
        is_plain = reference.dotted == root or all(top in sys.stdlib_module_names for top in tops)
        return bool(imports) and is_outside and is_plain
