"""The first look at a project: its modules, the likeliest code whole, and other search hits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from stuart.agent.packing import MAX_SELECTED, lines_within
from stuart.agent.strategy_code import StrategyCode
from stuart.agent.views import Views
from stuart.index.hits import Hit
from stuart.llm.messages import tokens_in
from stuart.records.lines import count_lines
from stuart.records.model import Kind
from stuart.records.signature import shorten, signature
from stuart.strategy import Candidate, Context
from stuart.tools.outline import folder_names
from stuart.workspace.workspace import Workspace

_LISTING_TOKENS, _CODE_TOKENS = 200, 2400
_HITS_WEIGHED, _TEST_HITS, _LIKELY_FILES = 40, 3, 5
_SIGNATURE_CHARS = 80
_LONG_MODULE_LINES = 150


@dataclass(frozen=True)
class Overview:
    """Any `given` records are shown in place of the likeliest. Other tests are only named."""

    workspace: Workspace
    views: Views
    strategy: StrategyCode
    query: str
    given: Sequence[str]

    @cached_property
    def hits(self) -> list[Hit]:
        found = self.workspace.index.search(self.workspace.tree, self.query, _HITS_WEIGHED)
        return [hit for hit in found if hit.kind is not Kind.IMPORT]

    @property
    def likely_paths(self) -> list[str]:
        paths = (hit.path for hit in self.hits[:_LIKELY_FILES])
        return [path for path in paths if not self.views.is_test(path)]

    def bodies(self, tokens: int) -> list[str]:
        """The names of the records to show whole."""
        if given := self.views.locate_all(self.given):
            return [target.name for target in given]
        room = min(tokens * 3 // 4, _CODE_TOKENS)
        likely = self.views.likely().bodies(self.query, self.hits, room)
        if self.strategy.source:
            question = Context(self.query, room, self._candidates(likely), likely)
            likely = self.strategy.choose_context(question)
        return likely[:MAX_SELECTED]

    def text(self, bodies: Sequence[str], most_hits: int, tokens: int) -> str:
        listing = self._listing(min(tokens // 6, _LISTING_TOKENS))
        hits = lines_within(self._other_hits(bodies, most_hits), tokens // 12)
        sections = [f"# The project:\n{listing}", f"# More search hits:\n{hits}" if hits else ""]
        left = tokens - tokens_in("\n\n".join(sections))
        sections.insert(1, self.views.packer().bodies(bodies, left))
        return "\n\n".join(filter(None, sections))

    def _candidates(self, likely: Sequence[str]) -> list[Candidate]:
        names = dict.fromkeys([*(hit.name for hit in self.hits), *likely])
        return [
            Candidate(
                target.name, target.kind, signature(target.record), tokens_in(target.source or "")
            )
            for target in self.views.locate_all(names)
            if target.record and not self.views.is_test(target.path)
        ]

    def _listing(self, tokens: int) -> str:
        """A long module comes with its length, as it may be due for a split."""
        tree = self.workspace.tree
        names = [name for name, _ in folder_names(tree) if not name.startswith(".")]
        entries = lines_within(names, tokens).splitlines()
        for row, name in enumerate(entries):
            path = tree.module_path(name)
            module = tree.module(path) if path and not self.views.is_test(path) else None
            if module and (lines := count_lines(module.text)) >= _LONG_MODULE_LINES:
                entries[row] += f" ({lines} lines)"
        more = ["[`tree` lists more]"] if len(entries) < len(names) else []
        return ", ".join([*_by_package(entries), *more]) or "It is empty."

    def _other_hits(self, bodies: Sequence[str], most: int) -> list[str]:
        """Tests repeat a task's words, and would crowd out the code."""
        rest = [hit for hit in self.hits if hit.name not in bodies]
        tests = [hit.name for hit in rest if self.views.is_test(hit.path)][: min(_TEST_HITS, most)]
        code = [hit for hit in rest if not self.views.is_test(hit.path)]
        del code[max(most - len(tests) - len(bodies), min(_TEST_HITS, most)) :]
        return [
            *tests,
            *(f"{hit.name}  {shorten(hit.signature, _SIGNATURE_CHARS)}" for hit in code),
        ]


def _by_package(entries: Sequence[str]) -> Iterator[str]:
    """`a.b` and `a.c` become `a.{b, c}`."""
    for package, group in groupby(entries, lambda entry: entry.rpartition(".")[0]):
        members = list(group)
        if package and len(members) > 2 and "/" not in package:
            yield f"{package}.{{{', '.join(member[len(package) + 1 :] for member in members)}}}"
        else:
            yield from members
