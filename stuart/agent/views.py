"""What each role is shown of the project."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from stuart.agent.decisions import CodeSelection
from stuart.agent.memory import Exchange
from stuart.agent.packing import MAX_SELECTED, Packer, clipped, lines_within
from stuart.errors import Refused
from stuart.index.lookup import locate
from stuart.llm.messages import tokens_in
from stuart.records.changes import Action, record_changes
from stuart.records.model import Kind
from stuart.records.tree import Target, Tree
from stuart.tools import reading
from stuart.tools.context import ToolContext
from stuart.tools.outline import stubs
from stuart.workspace.workspace import Workspace

_TREE_TOKENS = 500
_HIT_TOKENS = 1600
_SMALL_MODULE_TOKENS = 600
_READ_HITS, _TEST_HITS = 5, 3
_EXAMPLE_TOKENS = 150
_LIKE_CODE = re.compile(r"(?<![\w./])(?:[\w./]+:[\w.]*\w|[A-Z]\w+(?:\.\w+)?|[a-z]+_\w+)")
_USERS = 200
_TEST_MODULE = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")


class Views:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def is_test(self, path: str) -> bool:
        return self._workspace.gate.is_test(self._workspace.tree, path)

    def is_for_tester(self, path: str) -> bool:
        workspace = self._workspace
        return self.is_test(path) or workspace.gate.is_expectation(workspace.committed, path)

    def is_under_test(self, path: str) -> bool:
        return path.endswith(".py") and not self.is_test(path)

    def earlier(self, exchanges: Sequence[Exchange]) -> str:
        """What a follow-up follows."""
        if not exchanges:
            return ""
        store = self._workspace.store
        recent = store.commits(store.commit_ids()[-20:])
        reverts = {commit.details.reverts: commit.id for commit in recent if commit.details.reverts}
        undone = {commit: revert for commit, revert in reverts.items() if revert not in reverts}
        return "\n\n".join(exchange.retold(undone) for exchange in exchanges)

    def locate_all(self, names: Iterable[str]) -> list[Target]:
        """Look up names that a model wrote, or pytest's ids, and skip those that do not exist."""
        targets = []
        for name in names:
            path, _, inner = name.partition("[")[0].partition("::")
            try:
                spelled = f"{path}:{inner.replace('::', '.')}" if inner else name
                targets.append(locate(self._workspace.tree, self._workspace.index, spelled))
            except Refused:
                continue
        return targets

    def changed_since(self, start: Tree) -> list[str]:
        return [
            change.name
            for change in record_changes(start, self._workspace.tree)
            if change.action is not Action.REMOVED and change.kind not in (Kind.IMPORT, Kind.MODULE)
        ]

    def overview(self, query: str, given: Sequence[str], hits: int, tokens: int) -> str:
        """For the architect: names, search hits, and the source of those most likely to matter."""
        context = ToolContext(self._workspace)
        names = reading.tree(context).text.splitlines()
        listing = lines_within(names, min(tokens // 3, _TREE_TOKENS))
        more = "\n[`tree` lists more]" * (listing.count("\n") + 1 < len(names))
        sections = [f"# The project:\n{listing}{more}"]
        best: list[str] = []
        if self._workspace.tree.stamps:
            found = reading.search(context, query, 3 * hits)
            # Tests repeat a task's words, and would crowd out the code.
            tests = [hit for hit in found.results if self.is_test(hit.path)][_TEST_HITS:]
            shown = [hit for hit in found.results if hit not in tests][:hits]
            lines = (reading.hit_line(hit) for hit in shown if hit.kind is not Kind.IMPORT)
            results = lines_within(lines, tokens // 4) if shown else found.text
            sections.append(f"# Search hits for the task:\n{results}")
            code = [hit.name for hit in shown if not self.is_test(hit.path)]
            best = [*self._named_in(query), *code[:_READ_HITS]]
        room = tokens * 2 // 5
        if not given:
            room = min(room, _HIT_TOKENS)
            given = self._whole_within(best, room * 3 // 4)
        return "\n\n".join([*sections, self.code(given, room)]).strip()

    def _named_in(self, text: str) -> list[str]:
        """The records that a text names, as code is named and not as plain words are."""
        tree, index = self._workspace.tree, self._workspace.index
        names = []
        for word in dict.fromkeys(_LIKE_CODE.findall(text)):
            found = [word] if tree.find(word) else index.named(tree, word)
            code = [
                target.name
                for target in self.locate_all(found[:5])
                if not self.is_test(target.path)
            ]
            names += code if len(code) == 1 else []
        return names[:_READ_HITS]

    def for_coder(self, names: Sequence[str], tokens: int, spare: int = 0) -> str:
        code = [target.name for target in self.locate_all(names) if not self.is_test(target.path)]
        packer = Packer(self._workspace.tree, self._workspace.index, self.is_test)
        installed = clipped(self._installed(names), tokens // 4)
        return f"{packer.pack(code, tokens - tokens_in(installed), spare)}\n\n{installed}".strip()

    def _installed(self, names: Sequence[str]) -> str:
        """The signatures of those names that are a library's."""
        sections = []
        for name in names[:MAX_SELECTED]:
            with suppress(Refused):
                target, is_installed = ToolContext(self._workspace).locate_to_read(name)
                if is_installed and target.record:
                    sections.append(f"# {target.name} (installed)\n{clipped(stubs(target), 250)}")
        return "\n".join(sections)

    def likely_paths(self, query: str) -> list[str]:
        hits = self._workspace.index.search(self._workspace.tree, query, _READ_HITS)
        return [hit.path for hit in hits]

    def for_tester(self, selection: CodeSelection, own: Sequence[str], tokens: int) -> str:
        """Stubs of the code, the source of the tests to rewrite, and where related tests live."""
        places = lines_within(self._related_tests(selection), min(tokens // 4, 420))
        names = [*selection.outdated_tests, *own, *selection.names]
        if not (selection.outdated_tests or own):
            names += self._example_test(selection)
        code = self.code(names, tokens - tokens_in(places), self.is_under_test)
        return f"{code}\n\n{places}".strip()

    def code(
        self, names: Sequence[str], tokens: int, hides: Callable[[str], bool] = lambda path: False
    ) -> str:
        packer = Packer(self._workspace.tree, self._workspace.index, hides)
        return packer.pack([target.name for target in self.locate_all(names)], tokens)

    def _whole_within(self, names: Sequence[str], tokens: int) -> list[str]:
        """The hits, or their small modules, that fit whole. They save the architect a request."""
        kept: dict[str, None] = {}
        for hit in self.locate_all(names):
            if not hit.record or self.is_test(hit.path):
                continue
            module = Target(self._workspace.tree.name_of(hit.path), hit.file)
            is_small = tokens_in(module.source or "") <= min(tokens, _SMALL_MODULE_TOKENS)
            target = module if is_small else hit
            size = tokens_in(target.source or "") + 30
            if module.name not in kept and size <= tokens:
                kept[target.name] = None
                tokens -= size
        return list(kept)

    def _example_test(self, selection: CodeSelection) -> list[str]:
        """A short one that takes fixtures or is in a class, whose set-up nobody could guess."""
        tree = self._workspace.tree
        nearest = self._nearest(self.locate_all(selection.names)[:5], set())
        return [
            tree.name_of(module.path, record.name)
            for module in filter(None, map(tree.module, nearest[:1]))
            for record in module.records[::-1]
            if record.short_name.startswith("test") and record.kind is Kind.FUNCTION
            if f"{record.short_name}()" not in record.source
            if tokens_in(record.source) <= _EXAMPLE_TOKENS
        ][:1]

    def _related_tests(self, selection: CodeSelection) -> Iterator[str]:
        tree = self._workspace.tree
        targets = self.locate_all(selection.names)[:5]
        records = (target.record for target in targets)
        words = {record.short_name.strip("_").lower() for record in records if record}
        modules = [module for module in map(tree.module, self._nearest(targets, words)) if module]
        if not modules:
            yield "# There are no tests yet. Start tests.test_<module>."
            return
        yield "# Existing test modules, nearest first:"
        for module in modules:
            top = [record for record in module.records[1:] if not record.depth]
            imports = [record.source for record in top if record.kind is Kind.IMPORT]
            names = [record.name for record in top if not record.is_nameless]
            names.sort(key=lambda name: not any(word in name.lower() for word in words))
            lines = [" ".join(source.split()) for source in imports]
            yield f"{tree.name_of(module.path)}, with: {_joined(lines, '; ', 70)}"
            yield f"  It defines: {_joined(names, ', ', 90)}"

    def _nearest(self, targets: Sequence[Target], words: set[str]) -> list[str]:
        """Test modules named after a record or its module, then those that use it most."""
        tree, index = self._workspace.tree, self._workspace.index
        users = (use.name for used in targets for use in index.used_by(tree, used.name)[:_USERS])
        uses = Counter(target.path for name in users if (target := tree.find(name)))
        stems = {tree.name_of(target.path).rpartition(".")[2] for target in targets}

        def distance(path: str) -> tuple[bool, bool, int]:
            subject = path.rpartition("/")[2].removeprefix("test_").removesuffix(".py")
            return subject not in words, subject not in stems, -uses[path]

        ranked = sorted(filter(_TEST_MODULE.search, tree.stamps), key=distance)
        return list(islice(filter(self.is_test, ranked), 2))


def _joined(items: list[str], separator: str, tokens: int) -> str:
    kept = lines_within(items, tokens).splitlines()
    return separator.join(kept + ["..."] * (len(kept) < len(items)))
