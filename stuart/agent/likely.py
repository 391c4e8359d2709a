"""Which bodies a request is likely to change, weighed against what it costs to show them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from stuart.index.hits import Hit
from stuart.index.index import Index
from stuart.llm.messages import tokens_in
from stuart.records.model import Kind, Module
from stuart.records.tree import Target, Tree

_LIKE_CODE = re.compile(
    r"(?<![\w/])(?:[\w./]+:[\w.]*\w|[A-Z]\w+(?:\.\w+)?|_*[a-z]\w*_\w+|\w+(?=[(`])|(?<=[`@])\w+)"
)
# A sentence's first word has a capital anyway.
_OPENING_WORD = re.compile(r"(?:^|(?<=[.!?] ))[A-Z][a-z]+(?= [a-zA-Z])", re.MULTILINE)
_OVERLOAD = re.compile(r"^\s*@[\w.]*overload\b", re.MULTILINE)
_MOST_NAMED, _MOST_NAMESAKES, _FOLLOWED = 8, 2, 4
# Rough chances that a function is one to change. They add up.
_IF_NAMED, _IF_IN_NAMED_CLASS, _IF_CALLED = 0.4, 0.6, 0.25
_TITLE_TOKENS = 25
# A body is shown if each point of chance costs no more than this.
_TOKENS_A_CHANCE = 3_000


@dataclass(frozen=True)
class LikelyCode:
    tree: Tree
    index: Index
    is_test: Callable[[str], bool]

    def named_in(self, text: str) -> list[Target]:
        """The records that a text names, as code is named and not as plain words are."""
        named: dict[str, Target] = {}
        for word in list(dict.fromkeys(_LIKE_CODE.findall(_OPENING_WORD.sub("", text))))[:200]:
            names = [word] if self.tree.find(word) else self.index.named(self.tree, word)
            code = [target for target in self._code(names[:20]) if target.record]
            top = [target for target in code if target.record and not target.record.depth]
            if len(meant := top or code) <= _MOST_NAMESAKES:
                named |= {target.name: target for target in meant}
        return list(named.values())[:_MOST_NAMED]

    def bodies(self, text: str, hits: Sequence[Hit], tokens: int) -> list[str]:
        """Those that are worth their size, and fit whole. Each may save a request."""
        chances = self._chances(text, hits)
        sizes = {
            target.name: tokens_in(target.source or "") + _TITLE_TOKENS
            for target in self._code(list(chances))
        }
        kept = []
        for name in sorted(sizes, key=lambda name: sizes[name] / chances[name] ** 2):
            if sizes[name] <= min(tokens, chances[name] * _TOKENS_A_CHANCE):
                kept.append(name)
                tokens -= sizes[name]
        return sorted(kept, key=lambda name: -chances[name])

    def _chances(self, text: str, hits: Sequence[Hit]) -> dict[str, float]:
        chances: defaultdict[str, float] = defaultdict(float)
        found = (target for target in self._code([hit.name for hit in hits]) if _is_body(target))
        for rank, target in enumerate(found):
            chances[target.name] += 0.7 / (rank + 1.5)
        for target in self.named_in(text):
            members = list(self._members(target))
            for member in members:
                chances[member] += _IF_IN_NAMED_CLASS / (len(members) + 2)
            if _is_body(target):
                chances[target.name] += _IF_NAMED
        for name, chance in sorted(chances.items(), key=lambda pair: -pair[1])[:_FOLLOWED]:
            uses = self._code([use.name for use in self.index.uses(self.tree, name)])
            called = [target.name for target in uses if target.kind is Kind.FUNCTION]
            for other in called:
                chances[other] += _IF_CALLED * chance / len(called) ** 0.5
        return chances

    def _members(self, target: Target) -> Iterator[str]:
        module, position = target.file, target.position
        if isinstance(module, Module) and position is not None:
            for record in map(module.records.__getitem__, module.extent(position)[1:]):
                if record.kind is Kind.FUNCTION:
                    yield self.tree.name_of(module.path, record.name)

    def _code(self, names: Sequence[str]) -> list[Target]:
        """An overload stands for the definition that follows it."""
        targets: dict[str, Target] = {}
        for name in names:
            target = self.tree.find(name)
            while target and target.record and _OVERLOAD.search(target.record.source):
                first, _, number = target.name.partition("#")
                target = self.tree.find(f"{first}#{int(number or 1) + 1}")
            if target and not self.is_test(target.path):
                targets[target.name] = target
        return list(targets.values())


def _is_body(target: Target) -> bool:
    """Not a module, an import, or a class whose methods stand for themselves."""
    record = target.record
    return bool(record and record.kind is not Kind.IMPORT and record.source == target.source)
