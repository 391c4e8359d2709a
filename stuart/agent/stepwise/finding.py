"""Find the code that a task is about, from its words, the index and at most one choice."""

import builtins
import keyword
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse

from stuart.agent.packing import described
from stuart.agent.views import Views
from stuart.index.index import Index
from stuart.llm.messages import tokens_in
from stuart.records.model import File, Kind, Module
from stuart.records.tree import Target, Tree, dotted_name
from stuart.tools.outline import stubs

Choose = Callable[[str, dict[str, str]], str | None]
"""Asks a question that has these options, each with its description."""

_CODE_TOKENS = 900
_OPTIONS = 6
_NAME = r"[A-Za-z_]\w*"
_DEFINED = re.compile(
    rf"(?<![\w.])({_NAME})\((?!s\))|(?:function|class) (?:called |named )?`({_NAME})`"
    rf"|(?:function|class) (?:called|named) ({_NAME})|function ({_NAME}) (?:that|which|to|in)\b"
)
_BARE = re.compile(rf"(?<![\w./])([a-z]\w*_\w+)(?![\w/]|\.\w)|`({_NAME})`")
_NO_HOME = re.compile(r"(docs?|examples?|benchmarks?)/|(setup|noxfile|manage)\.py")
_MENTIONED = re.compile(r"`([\w.:]+)[`(]|([\w.:]+)\(|(\w+[_.:][\w.:]*\w)|\b([A-Z][a-z]+[A-Z]\w*)")
_DOTTED = r"([A-Za-z_][\w.]*\w|[A-Za-z])"
# From the surest form to the least sure. The last names only a module that exists.
_MODULES = (
    r"(\w[\w/.]*\.py)\b",
    rf"(?:module|file),? (?:called |named )?`{_DOTTED}`",
    rf"`{_DOTTED}` module",
    rf"module (?:called|named) {_DOTTED}",
    rf"\b(?:[Ii]n|to) (?:a new |a |the )?(?!(?:a|the|new|same|this|that|its) ){_DOTTED} module",
    rf"(?:[Nn]ew|\b[Ii]n|\bto) module,? (?!(?:with|that|for|to|which|and)\b){_DOTTED}",
    rf"\b(?:[Ii]n|to) `?{_DOTTED}",
)


@dataclass(frozen=True)
class WorkSite:
    """The `shown` records, of which the first are the `subjects`, and where `new` names go."""

    module: str
    subjects: tuple[Target, ...]
    shown: tuple[Target, ...]
    new: tuple[str, ...]

    @property
    def topic(self) -> str:
        """The qualified name that the task is most about."""
        old = (target.name.partition(":")[2] for target in self.subjects)
        return next(iter((*self.new, *old)), self.module.rpartition(".")[2])

    @property
    def source(self) -> str:
        """The shown records under their files' names, the subjects last."""
        sections: dict[str, list[str]] = {}
        owner = ""
        for target in reversed(self.shown):
            last, owner = owner, target.record.qualname.rpartition(".")[0] if target.record else ""
            header = f"class {owner}:\n" if owner not in ("", last) else ""
            sections.setdefault(target.path, []).append(header + _text_of(target).strip("\n"))
        return "\n\n".join(f"# {path}\n" + "\n\n".join(parts) for path, parts in sections.items())

    @property
    def known(self) -> list[Target]:
        """The shown records, then all others of their modules."""
        files = {target.path: target.file for target in self.shown}
        return [*self.shown, *definitions_of(files.values())]


def definitions_of(files: Iterable[File]) -> Iterator[Target]:
    for file in files:
        for position, record in enumerate(file.records if isinstance(file, Module) else ()):
            if position and not record.is_nameless:
                yield Target(f"{dotted_name(file.path)}:{record.name}", file, position)


class Finder:
    def __init__(self, tree: Tree, index: Index, views: Views) -> None:
        self._tree, self._index, self._views = tree, index, views

    def place(self, text: str, given: Sequence[str], choose: Choose) -> WorkSite | None:
        """None if nothing says where the code belongs."""
        module = self._module_in(text)
        is_new_module = bool(module) and not self._tree.find(module)
        mentioned = [] if is_new_module else self._mentioned(text)
        subjects = self._code([*given, *mentioned])
        new = self._new_names(text, module, is_sure=is_new_module or not subjects)
        if method := self._new_method(text):
            subjects, new = [method[0]], [method[1]]
            module = self._tree.name_of(method[0].path)
        if not (subjects or is_new_module or (new and module)):
            hits = self._index.search(self._tree, text[:1000], 4 * _OPTIONS)
            found = self._code([hit.name for hit in hits if hit.kind is Kind.FUNCTION])
            if new:
                module = self._chosen_module(found, choose) or new[0].lower()
            else:
                subjects = self._chosen_first(found[:_OPTIONS], choose)
        module = module or (self._tree.name_of(subjects[0].path) if subjects else "")
        if not module:
            return None
        whole = self._tree.find(module)
        neighbours = [whole] if whole and not subjects else []
        shown = _within([*subjects, *self._used_by(subjects), *neighbours], _CODE_TOKENS)
        return WorkSite(module, tuple(subjects), tuple(shown), tuple(new))

    def suspects(self, place: WorkSite) -> list[WorkSite]:
        """Each shown definition that may have to change, with the constants and types it uses."""
        able = [target for target in place.shown if target.kind is Kind.FUNCTION]
        return [
            replace(place, subjects=(target,), shown=(target, *self._needed_by(target)))
            for target in ([] if place.new else (able or place.subjects)[:_OPTIONS])
        ]

    def _needed_by(self, target: Target) -> Iterator[Target]:
        owner = target.name.rpartition(".")[0] if target.record and target.record.depth else ""
        uses = self._code([use.name for use in self._index.uses(self._tree, target.name)])
        data = [used for used in uses if used.kind not in (Kind.FUNCTION, Kind.CLASS)]
        setup = self._tree.find(f"{owner}.__init__") if owner else None
        near = [*filter(None, [setup]), *data]
        return _within([other for other in near if other.name != target.name], _CODE_TOKENS // 3)

    def _module_in(self, text: str) -> str:
        for pattern in _MODULES:
            for name in re.findall(pattern, text):
                dotted = dotted_name(name) if name.endswith(".py") else name
                is_sure = pattern is not _MODULES[-1]
                found = self._tree.find(name) or self._tree.find(dotted)
                if is_sure and not found:
                    ends = f"/{dotted.replace('.', '/')}.py"
                    paths = (path for path in self._tree.stamps if path.endswith(ends))
                    found = next(map(self._tree.find, paths), None)
                if found and self._views.is_under_test(found.path):
                    return found.name
                is_new = is_sure and not (found or self._views.is_test(name))
                if is_new and all(part.isidentifier() for part in dotted.split(".")):
                    return dotted
        return ""

    def _mentioned(self, text: str) -> list[str]:
        words = (next(filter(None, groups)) for groups in _MENTIONED.findall(text))
        return [
            name
            for word in dict.fromkeys(words)
            for name in (
                [target.name for target in self._views.locate_all([word])]
                or self._index.named(self._tree, word.rpartition(".")[2])[:2]
            )
        ]

    def _new_names(self, text: str, module: str, *, is_sure: bool) -> list[str]:
        """The names to define. A bare word counts only if the task must be about a new one."""

        def unknown(pattern: re.Pattern[str]) -> list[str]:
            names = dict.fromkeys("".join(groups) for groups in pattern.findall(text))
            return [
                name
                for name in names
                if not (hasattr(builtins, name) or keyword.iskeyword(name))
                if not self._index.named(self._tree, name)
            ]

        words = [name for name in unknown(_BARE) if name != module.rpartition(".")[2]]
        return unknown(_DEFINED) or (words[:1] if is_sure and module else [])

    def _new_method(self, text: str) -> tuple[Target, str] | None:
        """The class and qualified name in "add Cart.empty()" or "a method empty() to Cart"."""
        loose = re.search(rf"\bmethod,? (?:called |named )?`?({_NAME})[`(]", text)
        for word, dotted in re.findall(rf"\b([A-Z]\w+)\b(?:\.({_NAME}))?", text):
            name = dotted or (loose[1] if loose else "")
            for owner in self._code(self._index.named(self._tree, word)) if name else ():
                is_class = owner.kind not in (Kind.FUNCTION, Kind.CONSTANT)
                if is_class and not self._tree.find(f"{owner.name}.{name}"):
                    return owner, f"{word}.{name}"
        return None

    def _code(self, names: Sequence[str]) -> list[Target]:
        targets = {target.name: target for target in self._views.locate_all(names)}.values()
        return [
            target
            for target in targets
            if target.record and target.kind not in (Kind.IMPORT, Kind.MODULE)
            if not self._views.is_test(target.path)
        ]

    def _used_by(self, subjects: Sequence[Target]) -> Iterator[Target]:
        """What the subjects use, and what that uses: a fault often lies there."""
        level = list(subjects)
        for _ in range(3):
            uses = (use.name for user in level for use in self._index.uses(self._tree, user.name))
            level = self._code(list(uses)[:20])
            yield from sorted(level, key=lambda target: target.kind is Kind.CLASS)

    def _chosen_first(self, hits: list[Target], choose: Choose) -> list[Target]:
        if len(hits) < 2:
            return hits
        options = {hit.name: described(hit.record) for hit in hits if hit.record}
        chosen = choose("Which function must change?", options)
        return sorted(hits, key=lambda hit: hit.name != chosen)[:3]

    def _chosen_module(self, hits: list[Target], choose: Choose) -> str:
        paths = dict.fromkeys([*(hit.path for hit in hits), *self._tree.stamps])
        code = filter(self._views.is_under_test, filterfalse(_NO_HOME.match, paths))
        modules = [module for module in map(self._tree.module, code) if module and module.text]
        options = {
            self._tree.name_of(module.path): ", ".join(
                [record.name for record in module.records[1:] if not record.is_nameless][:8]
            )
            for module in modules[:_OPTIONS]
        }
        if len(options) < 2:
            return next(iter(options), "")
        return choose("Which module should hold the new code?", options) or next(iter(options))


def _text_of(target: Target) -> str:
    """A long class is shown by its signatures."""
    is_long = tokens_in(target.source or "") > 2 * _CODE_TOKENS
    return stubs(target) if is_long and target.kind is not Kind.FUNCTION else target.source or ""


def _within(targets: Sequence[Target], tokens: int) -> Iterator[Target]:
    """The first, and those others that fit and are not inside one already taken."""
    taken: list[str] = []
    for target in targets:
        size = tokens_in(target.source or "")
        is_inside = any(f"{target.name}.".startswith((f"{name}.", f"{name}:")) for name in taken)
        if not is_inside and (size <= tokens or (target.record and not taken)):
            taken.append(target.name)
            tokens -= size
            yield target
