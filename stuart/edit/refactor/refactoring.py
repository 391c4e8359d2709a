"""What renames and moves share: finding what an expression means, and collecting changes."""

import builtins
import re
import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from stuart.analysis.imports import Imported
from stuart.analysis.modules import Modules
from stuart.analysis.names import needed_names
from stuart.edit.refactor.conventions import derived_spelling
from stuart.edit.refactor.mentions import AttributeMention, Reference, StringMention, word_pattern
from stuart.edit.refactor.prose import (
    Occurrence,
    example_imports,
    expanded,
    occurrences,
    quoted_imports,
)
from stuart.edit.refactor.python_paths import TextSpan, is_python_path
from stuart.edit.rewrite.text import Splice, rewritten, spliced
from stuart.edit.subject import Subject, editable_module
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.records.lines import count_lines
from stuart.records.model import Blob, File, Kind, Mode, Module
from stuart.records.tree import Target, Tree, dotted_name
from stuart.wording import listed

REFLECTION = ("getattr", "hasattr")
PATCHING = ("setattr", "delattr", "object", "spy")
_PLAIN_TYPES = ("str", "bytes", "int", "float", "list", "tuple", "dict", "set", "frozenset")
# Changelogs and data files, which keep the old name.
_HISTORY = re.compile(
    r"(^|/)((change|history|news|release)(.*\.(md|rst|txt)|[a-z]*))$|\.(lock|svg|csv|po|mo|ipynb)$",
    re.IGNORECASE,
)
_UNSPLIT_CODE = (".py", ".pyi", ".pyx", ".pxd")
MAX_PLACES = 25


class Refactoring(ABC):
    """One rename or move of `word` to `new`. It collects splices by file, and warnings by cause."""

    def __init__(self, tree: Tree, index: Index, subject: Subject, new: str) -> None:
        self.tree, self.index, self.subject = tree, index, subject
        self.target, self.word, self.new = subject.target, subject.word, new
        self.modules = Modules(tree)
        self.splices: dict[str, list[Splice]] = defaultdict(list)
        self._warnings: dict[str, dict[str, None]] = defaultdict(dict)
        self._resolved = cache(lambda path, name: tree.find(index.resolve(tree, path, name) or ""))
        self._sources = cache(lambda path: index.sources(tree, path, self.word))

    def run(self) -> None:
        """Visit every module, document and settings file that has the word."""
        for module in self.mentioning():
            self._in_module(module)
        pattern, word = word_pattern(self.word), self.word.encode()
        unsplit = self.tree.stamps.keys() - self.index.module_paths(self.tree)
        files = self.tree.files(path for path in unsplit if not _HISTORY.search(path))
        for file in sorted(
            (file for file in files if word in file.data), key=lambda file: file.path
        ):
            if file.path.endswith(_UNSPLIT_CODE):
                cause = f"Mentions {self.word} but does not parse or is a stub, so is unchanged"
                self.warn(cause, file.path, 1)
            elif file.text and pattern.search(file.text):
                self._in_prose(TextSpan(file, 0, len(file.text)))
            elif file.text is None and file.mode is not Mode.LINK and b"\0" not in file.data:
                self.warn(f"Mentions {self.word} but is not UTF-8, so is unchanged", file.path, 1)

    def list_framework_uses(self) -> None:
        """Warn of text that a framework or `getattr` may turn into a use. Call it after `run`."""
        self.list_built_names([self.target.path] if self.target.record else [])
        if not (pattern := derived_spelling(editable_module(self.target), self.subject)):
            return
        paths = (path for path in self.tree.stamps if not _HISTORY.search(path))
        files = self.tree.files(path for path in paths if "migrations/" not in path)
        for file in sorted(files, key=lambda file: file.path):
            made = self.splices.get(file.path, ())
            for found in pattern.finditer(file.text or ""):
                if not any(found.start() < end and start < found.end() for start, end, _ in made):
                    cause = f"A framework may take this for {self.word}"
                    self.warn_at(cause, file, found.start())

    def list_built_names(self, paths: Iterable[str]) -> None:
        """Warn where a name is built from the word's start, as in `getattr(self, f"on_{kind}")`."""
        starts = [self.word[: found.end()] for found in re.finditer(r"(?<=[^\W_])_", self.word)]
        either = "|".join(starts)
        pattern = re.compile(rf"""["']({either})(\{{|%[s(]|["']\s*\+)""")
        for file in self.tree.files(sorted(paths) if starts else ()):
            text = file.text or ""
            for found in pattern.finditer(text) if re.search(r"getattr|globals\(", text) else ():
                self.warn_at(f"A name that is built here may be {self.word}", file, found.start())

    @abstractmethod
    def _in_module(self, module: Module) -> None: ...

    @abstractmethod
    def _in_prose(self, span: TextSpan) -> None: ...

    def in_string(self, module: Module, mention: StringMention) -> None:
        """Visit a string that has more than the word."""
        label = self.label_of(module.path, mention)
        self._in_prose(
            TextSpan(
                module, mention.start, mention.end, label, mention.is_type, mention.is_docstring
            )
        )

    def label_of(self, path: str, mention: StringMention) -> str:
        """A string's label, with a call under the name that it is imported from."""
        meanings = {
            imported.bound: imported.meaning for imported in self.modules.imports(path, nested=True)
        }
        called = mention.label.removesuffix("()")
        return mention.label if called == mention.label else f"{expanded(called, meanings)}()"

    def occurrences_in(self, span: TextSpan) -> Iterator[Occurrence]:
        """Those outside a template's tags. The rest are listed, as a template has no types."""
        for place in occurrences(span.text, self.word, span.start, span.end):
            if not place.in_template:
                yield place
            elif self._may_mean_it_in_template(place):
                self.warn_at(f"Left {self.word} in a template", span.file, place.start)

    def _may_mean_it_in_template(self, place: Occurrence) -> bool:
        return True

    def is_proven_path(self, span: TextSpan, place: Occurrence) -> bool:
        """Whether a dotted name that spells the subject surely means it. If not, it is listed."""
        file, text = span.file, span.text
        written = text[place.owner_start : place.path_end].replace(":", ".")
        is_code = span.is_document or span.is_type
        if is_code:
            named = self.spelled(file, written, example_imports(text))
        else:
            named = self.absolute(file.path, written)
        if is_python_path(span, place, named):
            return True
        self.warn_at(f"Left {self.word} in text that may be no Python path", file, place.start)
        return False

    def check_imports(self, path: str) -> None:
        """Warn of imports that would reach the subject from a root that no setting names."""
        own = f".{dotted_name(self.target.path)}"
        for imported, node, _ in self.modules.sites(path, nested=True):
            if self.target.record:
                names = [imported.origin] if imported.name == self.word else []
            else:
                names = [imported.origin, imported.dotted]
            names = [name for name in names if name not in sys.stdlib_module_names]
            is_alike = any(name and own.endswith(f".{name}") for name in names)
            if is_alike and not self.modules.provider(path, imported):
                self.warn("Left an import that Stuart cannot follow", path, node.lineno)

    def swap(self, path: str, start: int) -> None:
        """Write the new name over the word at an offset."""
        self.splice(path, start, start + len(self.word), self.new)

    def splice(self, path: str, start: int, end: int, text: str) -> None:
        self.splices[path].append(Splice(start, end, text))

    def warn(self, cause: str, path: str, line: int) -> None:
        self.warn_of(cause, f"{path}:{line}")

    def warn_of(self, cause: str, place: str) -> None:
        self._warnings[cause][place] = None

    def warn_at(self, cause: str, file: File, offset: int) -> None:
        self.warn(cause, file.path, count_lines((file.text or "")[:offset]) + 1)

    def warn_of_attribute(self, path: str, line: int) -> None:
        self.warn(f"Left `.{self.word}` on an object of unknown type", path, line)

    def warn_of_string(self, path: str, line: int) -> None:
        self.warn(f'Left the string "{self.word}", which may look it up', path, line)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(
            f"{cause}: {listed(places, MAX_PLACES)}" for cause, places in self._warnings.items()
        )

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

    def meaning(self, path: str, reference: Reference | None) -> Target | None:
        """The module or record that an expression in the file at `path` stands for."""
        if reference and reference.imported:
            rest = reference.dotted.partition(".")[2]
            return self.absolute(path, f"{reference.imported.meaning}.{rest}".rstrip("."))
        return self._resolved(path, reference.dotted) if reference and reference.is_global else None

    def absolute(self, path: str, dotted: str) -> Target | None:
        """What a full dotted name stands for, as an import or `mock.patch` would read it."""
        parts = dotted.split(".")
        for cut in range(len(parts), 0, -1):
            if holder := self.modules.path_of(path, ".".join(parts[:cut])):
                rest = ".".join(parts[cut:])
                return self._resolved(holder, rest) if rest else self.tree.find(holder)
        return None

    def spelled(self, file: File, dotted: str, imports: dict[str, str]) -> Target | None:
        """What a name in prose stands for: in full, by a doctest's imports, or in its module."""
        if not isinstance(file, Module):
            imports = quoted_imports(file.text or "") | imports
        found = self.absolute(file.path, expanded(dotted, imports))
        if found is None and isinstance(file, Module):
            return self.meaning(file.path, Reference(dotted))
        return found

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


class GlobalRefactoring(Refactoring):
    """A rename or a move of a top-level definition."""

    def run(self) -> None:
        # Above its own definition, a name such as `open` still means the builtin.
        above = (
            node
            for node in self.modules.syntax(self.target.path).body
            if node.lineno < self.target.line
        )
        if self.word in vars(builtins) and self.word in needed_names(above, at_once=True):
            raise Refused(
                f"{self.target.path} reads the builtin {self.word} before it defines its own. "
                f"Write `builtins.{self.word}` there first."
            )
        super().run()

    def holds(self, path: str | None) -> bool:
        """Whether a module defines or imports the definition under its own name."""
        return bool(path) and (path == self.target.path or self.target.path in self._sources(path))

    def imports_target(self, path: str, imported: Imported) -> bool:
        origin = self.modules.path_of(path, imported.origin)
        return imported.name == self.word and self.holds(origin)

    def check_owner(self, path: str, mention: AttributeMention) -> None:
        """Warn of `owner.word`, unless the owner is known not to be a module that has the word."""
        owner = self.meaning(path, mention.owner)
        found = owner or self.meaning(path, mention.owner_type)
        is_known = (
            mention.is_object
            or mention.member_of
            or (mention.owner_type and mention.owner_type.dotted in _PLAIN_TYPES)
            or (owner and owner.kind is Kind.FUNCTION)
            or (found and found.kind in (Kind.MODULE, Kind.CLASS, Kind.SCHEMA))
        )
        if not (is_known or self.is_foreign(path, mention.owner)):
            self.warn_of_attribute(path, mention.line)

    def check_string(self, path: str, mention: StringMention) -> None:
        """Warn of a string that is just the word, if it may be used to look the word up."""
        is_lookup = mention.callee in (*REFLECTION, *PATCHING)
        imports = self.modules.imports(path, nested=True)
        providers = (self.modules.provider(path, imported) for imported in imports)
        is_near = self.holds(path) or any(map(self.holds, providers))
        if (is_lookup or is_near) and not self.is_foreign(path, mention.first_argument):
            self.warn_of_string(path, mention.line)

    def holder_at(self, file: File, place: Occurrence, imports: dict[str, str]) -> str | None:
        """The module that a dotted name or an import in prose takes the word from."""
        if module := place.origin or place.current_module:
            found = self.absolute(file.path, module)
        else:
            found = self.spelled(file, place.owner, imports) if place.owner else None
        return found.path if found and found.position is None else None
