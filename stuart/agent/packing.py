"""Choose the code that a role sees, within a budget of tokens."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from stuart.index.graph import Use
from stuart.index.index import Index
from stuart.llm.messages import tokens_in
from stuart.records.lines import split_lines
from stuart.records.model import Kind, Module, Record
from stuart.records.signature import docstring, parameters, signature, stub
from stuart.records.tree import Target, Tree
from stuart.tools.outline import parts, stubs

MAX_SELECTED = 20
_MAX_USES = 15
_CALLERS_EACH = 3
_COMMENT = re.compile("#.*")
_TRIPLE_QUOTED = re.compile(r'""".*?"""', re.DOTALL)
_WORD = re.compile(r"\w+")
_FIRST_WORD, _LAST_WORD = re.compile(rb"\A\S{0,30}\s"), re.compile(rb"\s\S{0,30}\Z")
_HEADER_TOKENS = 300
# Characters. A shorter source may be the same in two records.
_DISTINCT = 120
# Of a text file that is longer than the first, only a start as long as the second is given.
_LONG_TEXT_TOKENS, _TEXT_START_TOKENS = 1500, 300
# Without these, the start of a changelog reaches its headings.
_INDENTED_RUN = re.compile(r"(?:^[ \t]+\S.*\n\n?){3,}", re.MULTILINE)
_AFTER_SUMMARY = re.compile(r'("""(?:(?!""").)+?)\n\s*\n.*?(""")', re.DOTALL)


def clipped(text: str, tokens: int) -> str:
    """The text, with its middle left out if it is over the budget."""
    if tokens_in(text) <= tokens:
        return text
    data, keep = text.encode(errors="replace"), max(tokens - 4, 0) * 7 // 4
    ends = (_LAST_WORD.sub(b"", data[:keep]), _FIRST_WORD.sub(b"", data[len(data) - keep :]))
    return "\n[...]\n".join(end.decode(errors="ignore") for end in ends)


def lines_within(lines: Iterable[str], tokens: int) -> str:
    """As many of the first lines as fit."""
    kept = []
    for line in lines:
        if (tokens := tokens - tokens_in(line) - 1) < 0:
            break
        kept.append(line)
    return "\n".join(kept)


def described(record: Record) -> str:
    """Its signature and the start of its docstring, on one line."""
    summary = docstring(record).strip().partition("\n")[0][:100]
    return f"{signature(record)}  # {summary}" if summary else signature(record)


@dataclass(frozen=True)
class Packer:
    """Lays out code for a prompt. Where `hides(path)` is true, only signatures are shown.

    Nothing is repeated that is in `known`, the text that the model already has.
    """

    tree: Tree
    index: Index
    hides: Callable[[str], bool] = lambda path: False
    known: str = ""

    def pack(self, names: Sequence[str], tokens: int, spare: int = 0) -> str:
        """The named bodies with the imports and class headers that they need; then, while there is
        room, the signatures of what they use and a few callers. `spare` tokens keep a long
        function whole.
        """
        targets = self._distinct(names)[:MAX_SELECTED]
        shown = self.bodies(names, tokens * 4 // 5, spare)
        left = max(tokens - tokens_in(shown), tokens // 5)
        visible = [target for target in targets if target.record and not self.hides(target.path)]
        sections = [shown]
        for title, lines, share in (
            ("# What they use:", self._uses(visible), 0.7),
            ("# Some of their callers:", self._callers(visible), 1),
        ):
            fresh = (line for line in lines if line not in self.known)
            if listing := lines_within(fresh, int(left * share) - 12):
                sections.append(f"{title}\n{listing}")
                left -= tokens_in(sections[-1])
        return "\n\n".join(filter(None, sections))

    def _distinct(self, names: Sequence[str]) -> list[Target]:
        """The named records, without those that are inside a small one that is also named."""
        found = {target.name: target for name in names if (target := self.tree.find(name))}.values()
        small = [target for target in found if tokens_in(target.source or "") < 1000]
        return [target for target in found if not any(_holds(outer, target) for outer in small)]

    def bodies(self, names: Sequence[str], tokens: int, spare: int = 0) -> str:
        """Small records go in whole, and the large ones share what is left."""
        targets = [
            target for target in self._distinct(names)[:MAX_SELECTED] if not self._is_known(target)
        ]
        paths = [target.path for target in targets]
        targets.sort(key=lambda target: (paths.index(target.path), target.position or 0))
        given: defaultdict[str, set[str | int]] = defaultdict(set)
        around = {
            target.name: _surroundings(target, self._source(target), given[target.path])
            for target in targets
        }
        texts: dict[str, str] = {}
        by_size = sorted(targets, key=lambda target: len(target.source or ""))
        for done, target in enumerate(by_size):
            share = tokens // (len(targets) - done)
            most = share + spare if target.kind is Kind.FUNCTION else share
            texts[target.name] = self._body(target, around[target.name], most)
            size = tokens_in(texts[target.name]) + 1
            borrowed = min(max(size - share, 0), spare)
            tokens, spare = tokens - size + borrowed, spare - borrowed
        return "\n\n".join(filter(None, (texts[target.name] for target in targets)))

    def _is_known(self, target: Target) -> bool:
        """Two classes may have the same short method, so its name must be known too."""
        source, name = (target.source or "").strip(), target.name
        is_short_method = target.record and target.record.depth and len(source) <= _DISTINCT
        holders = (name, name.rpartition(".")[0], name.partition(":")[0], target.path)
        is_named = not is_short_method or any(f"# {holder}\n" in self.known for holder in holders)
        return bool(source) and is_named and source in self.known

    def _source(self, target: Target) -> str:
        """Of a module or a class, the functions that are known are only named."""
        if self.hides(target.path):
            return stubs(target)
        source, module = target.source or "", target.file
        if self.known and isinstance(module, Module) and target.kind is not Kind.FUNCTION:
            for record in module.records:
                text = record.source.strip()
                if record.kind is Kind.FUNCTION and len(text) > _DISTINCT and text in self.known:
                    source = source.replace(text, f"# {record.short_name} is here, as above.")
        return source

    def _body(self, target: Target, surroundings: str, tokens: int) -> str:
        is_hidden, source = self.hides(target.path), self._source(target)
        if is_hidden and not source:
            return ""
        if not target.path.endswith(".py") and tokens_in(source) > _LONG_TEXT_TOKENS:
            tokens = min(tokens, _TEXT_START_TOKENS)
        title = f"# {target.name}"
        whole = f"{title}\n{surroundings}{source}".rstrip()
        if tokens_in(whole) <= tokens:
            return whole
        has_members = not is_hidden and target.kind not in (Kind.FUNCTION, Kind.FILE)
        note = f"{title}: too long to give whole; `show` gives the rest, part by part."
        if (room := tokens - tokens_in(note) - 1) < 30:
            return lines_within([note], tokens)
        if not target.path.endswith(".py"):
            source = _INDENTED_RUN.sub("  [...]\n", source)
        start = parts(stubs(target) if has_members else source, room * 3)[0]
        return f"{note}\n{clipped(start, room)}".rstrip()

    def _uses(self, targets: list[Target]) -> Iterator[str]:
        # In turns, so that each record gets its share of the list.
        rounds = zip_longest(*(self.index.uses(self.tree, target.name) for target in targets))
        uses = (use for turn in rounds for use in turn if use)
        marks = _guess_marks(uses)
        for found in self._not_shown(list(marks)[:_MAX_USES], targets):
            if found.record and not self._is_known(found):
                yield f"{found.name}{marks[found.name]}  {described(found.record)}"

    def _callers(self, targets: list[Target]) -> Iterator[str]:
        seen: set[str] = set()
        for target in targets:
            word = target.record.short_name if target.record else ""
            marks = _guess_marks(self.index.used_by(self.tree, target.name))
            unseen = (name for name in marks if name not in seen)
            for found in islice(self._not_shown(unseen, targets), _CALLERS_EACH):
                seen.add(found.name)
                if self._is_known(found):
                    continue
                lines = split_lines(found.source or "")
                mentions = (line for line in lines if word in _WORD.findall(line))
                line = min(mentions, key=lambda line: f"{word}(" not in line, default="")
                yield f"{found.name}{marks[found.name]}  {line.strip()[:120]}"

    def _not_shown(self, names: Iterable[str], targets: list[Target]) -> Iterator[Target]:
        for name in names:
            found = None if ":@import" in name else self.tree.find(name)
            if found is None or self.hides(found.path):
                continue
            if not any(shown.name == name or _holds(shown, found) for shown in targets):
                yield found


def _guess_marks(uses: Iterable[Use]) -> dict[str, str]:
    """Each name, proven uses first, with a mark if only a method's name suggests the link."""
    marks: dict[str, str] = {}
    for use in sorted(uses, key=lambda use: use.likely):
        marks.setdefault(use.name, " (a guess, by name)" if use.likely else "")
    return marks


def _holds(outer: Target, inner: Target) -> bool:
    return inner.name.startswith(outer.name + ("." if outer.record else ":"))


def _surroundings(target: Target, source: str, given: set[str | int]) -> str:
    """The imports that a record's text mentions, and the headers of the classes around it.

    `given` gathers the words and the positions of the classes that its module has had so far.
    """
    module, position = target.file, target.position
    if not isinstance(module, Module) or position is None:
        return ""
    headers = ""
    while (parent := module.parent(position)) is not None and parent not in given:
        position = parent
        header = _AFTER_SUMMARY.sub(r"\1\2", stub(module.records[position]), count=1)
        headers = f"{clipped(header, _HEADER_TOKENS).rstrip()}\n{headers}"
        given.add(position)
    words = set(_WORD.findall(_TRIPLE_QUOTED.sub("", headers + source))) - {"import", "from", "as"}
    own = parameters(target.record) if target.record else None
    words -= given | set(own.positional + own.keyword_only if own else ())
    given |= words
    imports = (record for record in module.records if record.kind is Kind.IMPORT)
    return "".join(_narrowed(top.source, words) for top in imports if not top.depth) + headers


def _narrowed(source: str, words: set[str]) -> str:
    """An import on one line, with only the names that are among the words."""
    head, keyword, names = " ".join(_COMMENT.sub("", source).split()).rpartition("import ")
    clauses = (clause.strip() for clause in names.strip("() ").split(","))
    used = [clause for clause in clauses if words.intersection(_WORD.findall(clause))]
    return f"{head}{keyword}{', '.join(used)}\n" if used else ""
