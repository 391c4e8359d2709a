"""What each role is shown of the project."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from stuart.agent.likely import LikelyCode
from stuart.agent.memory import PastAsk
from stuart.agent.packing import MAX_SELECTED, Packer, clipped, lines_within
from stuart.agent.profile import Briefing
from stuart.agent.reuse import helpers_like
from stuart.errors import Refused
from stuart.gate.pytest.outcomes import family_of
from stuart.index.lookup import locate
from stuart.llm.messages import tokens_in
from stuart.person import never
from stuart.records.changes import Action, record_changes
from stuart.records.model import Kind
from stuart.records.signature import shorten
from stuart.records.tree import Target, Tree
from stuart.store.history import undone_in
from stuart.tools.context import ToolContext
from stuart.tools.outline import stubs
from stuart.wording import listed
from stuart.workspace.why import asks_behind
from stuart.workspace.workspace import Workspace

_EXAMPLE_TOKENS, _HELPER_TOKENS, _STUB_TOKENS = 200, 200, 800
_ASKS_RECALLED, _RECALLED_TOKENS = 3, 60
_USERS, _SUBJECTS = 200, 5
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

    def earlier(self, past_asks: Sequence[PastAsk]) -> str:
        """What a follow-up follows."""
        if not past_asks:
            return ""
        store = self._workspace.store
        undone = undone_in(store.commits(store.commit_ids()[-20:], with_changes=False))
        return "\n\n".join(past_ask.retold(undone) for past_ask in past_asks)

    def asks_behind(self, names: Sequence[str], known: str) -> str:
        """The last few asks that changed these records and still stand, unless they are `known`."""
        located = [target.name for target in self.locate_all(names[:MAX_SELECTED])]
        commits = self._workspace.store.commits_about(located)
        shaped: dict[str, list[str]] = {}
        asks = {}
        for name in located:
            for ask in asks_behind(commits, name):
                asks[ask.commit] = ask
                shaped.setdefault(ask.commit, []).append(name.rpartition(":")[2])
        newest = (commit for commit in commits if commit.id in asks and not asks[commit.id].undone)
        lines = []
        for commit in islice(newest, _ASKS_RECALLED):
            ask = asks[commit.id]
            # The start of a long document says less than its title.
            is_long = tokens_in(ask.text) > 4 * _RECALLED_TOKENS
            text = commit.title if is_long else _start_of(ask.text)
            assumed = _start_of(" | ".join(ask.assumptions))
            if f"): {text}" not in known:
                lines.append(f"({listed(shaped[ask.commit], 4)}): {text}")
                if assumed:
                    lines.append(f"  Assumed: {assumed}")
        return "\n".join(lines)

    def likely(self) -> LikelyCode:
        return LikelyCode(self._workspace.tree, self._workspace.index, self.is_test)

    def packer(self, hides: Callable[[str], bool] = never, known: str = "") -> Packer:
        return Packer(self._workspace.tree, self._workspace.index, hides, known)

    def locate_all(self, names: Iterable[str]) -> list[Target]:
        """Look up names that a model wrote, or pytest's ids, and skip those that do not exist."""
        targets = []
        for name in names:
            with suppress(Refused):
                targets.append(locate(self._workspace.tree, self._workspace.index, family_of(name)))
        return targets

    def changed_since(self, start: Tree) -> list[str]:
        return [
            change.name
            for change in record_changes(start, self._workspace.tree)
            if change.action is not Action.REMOVED and change.kind not in (Kind.IMPORT, Kind.MODULE)
        ]

    def for_coder(
        self, names: Sequence[str], briefing: Briefing, spare: int, known: str, tokens: int
    ) -> str:
        code = [target.name for target in self.locate_all(names) if not self.is_test(target.path)]
        packer = self.packer(self.is_test, known)
        installed = clipped(self._installed(names), tokens // 4)
        packed = packer.pack(code, tokens * 9 // 10 - tokens_in(installed), spare)
        task = f"{briefing.task.title} {briefing.task.detail}" if briefing.task else briefing.ask
        told = self.packer(self.is_test, f"{known}\n{packed}")
        lines = helpers_like(told, briefing.selection.interface, task, set(code))
        helpers = lines_within(lines, min(tokens // 10 - 15, _HELPER_TOKENS))
        sections = [packed, helpers and f"# Use these, if they do part of it:\n{helpers}"]
        if installed not in known:
            sections.append(installed)
        return "\n\n".join(filter(None, sections))

    def _installed(self, names: Sequence[str]) -> str:
        """The signatures of those names that are a library's."""
        sections = []
        for name in names[:MAX_SELECTED]:
            with suppress(Refused):
                target, is_installed = ToolContext(self._workspace).locate_to_read(name)
                if is_installed and target.record:
                    sections.append(f"# {target.name} (installed)\n{clipped(stubs(target), 250)}")
        return "\n".join(sections)

    def for_tester(self, briefing: Briefing, own: Sequence[str], tokens: int) -> str:
        """Stubs of the code, the source of the tests to rewrite, and where related tests live."""
        named = [target.name for target in self.likely().named_in(briefing.ask)[:3]]
        subjects = self.locate_all([*briefing.selection.names[:_SUBJECTS], *named])
        places = lines_within(self._related_tests(subjects), min(tokens // 4, 300))
        tests = [*briefing.selection.outdated_tests, *own] or self._example_test(subjects)
        tests += filter(self._is_among_tests, briefing.selection.names)
        left, hides = tokens - tokens_in(places), self.is_under_test
        sources = self.code(tests, left * 2 // 3, hides)
        selected = self.locate_all([*named, *briefing.selection.names])
        code = [target for target in selected if hides(target.path)]
        # A test calls what is public, and the rest is seldom worth its room.
        public = [
            target
            for target in code
            if target.record and not target.record.short_name.startswith("_")
        ]
        names = [target.name for target in (public or code)[:_SUBJECTS]]
        stubs = self.code(names, min(left - tokens_in(sources), _STUB_TOKENS), hides)
        return "\n\n".join(filter(None, [stubs, sources, places]))

    def _is_among_tests(self, name: str) -> bool:
        return any(self.is_test(target.path) for target in self.locate_all([name]))

    def code(self, names: Sequence[str], tokens: int, hides: Callable[[str], bool] = never) -> str:
        return self.packer(hides).pack([target.name for target in self.locate_all(names)], tokens)

    def _example_test(self, subjects: Sequence[Target]) -> list[str]:
        """A short one of the same subject. Failing that, one whose set-up nobody could guess."""
        tree, words = self._workspace.tree, _short_names(subjects)
        for module in filter(None, map(tree.module, self._nearest(subjects, words)[:1])):
            tests = [
                record
                for record in module.records[::-1]
                if record.short_name.startswith("test") and record.kind is Kind.FUNCTION
                if tokens_in(record.source) <= _EXAMPLE_TOKENS
            ]
            alike = (test for word in words for test in tests if f"{word}(" in test.source.lower())
            with_fixtures = (test for test in tests if f"{test.short_name}()" not in test.source)
            if example := next(chain(alike, with_fixtures), None):
                return [tree.name_of(module.path, example.name)]
        return []

    def _related_tests(self, targets: Sequence[Target]) -> Iterator[str]:
        tree = self._workspace.tree
        words = _short_names(targets)
        modules = [module for module in map(tree.module, self._nearest(targets, words)) if module]
        if not modules:
            yield "# There are no tests yet. Start tests.test_<module>."
            return
        top = [record for record in modules[0].records[1:] if not record.depth]
        imports = [" ".join(record.source.split()) for record in top if record.kind is Kind.IMPORT]
        names = [record.name for record in top if not record.is_nameless]
        names.sort(key=lambda name: not any(word in name.lower() for word in words))
        # The project's own imports come last, and are those that nobody could guess.
        yield f"# The nearest tests: {tree.name_of(modules[0].path)}"
        yield f"It has: {_joined(imports[::-1], '; ', 50)}"
        yield f"It defines: {_joined(names, ', ', 50)}"
        yield from (f"Next nearest: {tree.name_of(module.path)}" for module in modules[1:])

    def _nearest(self, targets: Sequence[Target], words: Sequence[str]) -> list[str]:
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
    return separator.join([*kept, "..."] if len(kept) < len(items) else kept)


def _start_of(text: str) -> str:
    return shorten(" ".join(text[:1000].split()), _RECALLED_TOKENS * 4)


def _short_names(targets: Sequence[Target]) -> list[str]:
    records = (target.record for target in targets)
    return [record.short_name.strip("_").lower() for record in records if record]
