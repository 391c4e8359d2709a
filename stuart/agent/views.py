"""What each role is shown of the project."""

import re
from collections.abc import Iterable, Sequence

from stuart.agent.packing import Packer, clipped, within
from stuart.agent.plan import Selection
from stuart.errors import Refused
from stuart.index.lookup import locate
from stuart.layout import read_text
from stuart.llm.messages import tokens_in
from stuart.records.changes import Action, record_changes
from stuart.records.model import Kind
from stuart.records.tree import Target, Tree
from stuart.tools import reading
from stuart.tools.context import ToolContext
from stuart.workspace.setup import GUIDE
from stuart.workspace.workspace import Workspace

_TREE_TOKENS = 500
_HIT_TOKENS = 1100
_NAMED_TESTS = 30
_TEST_MODULE = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")


class Views:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def is_test(self, path: str) -> bool:
        return self._workspace.gate.is_test(self._workspace.tree, path)

    def is_under_test(self, path: str) -> bool:
        return path.endswith(".py") and not self.is_test(path)

    def guide(self) -> str:
        """The code's own CONTRIBUTING.md, or else the one beside the database."""
        own, beside = self._workspace.committed.get(GUIDE), self._workspace.layout.root / GUIDE
        if own:
            return own.text or ""
        return read_text(beside) if beside.is_file() and not beside.is_symlink() else ""

    def found(self, names: Iterable[str]) -> list[Target]:
        """Those that exist, of names that a model wrote. Tests may be given as pytest's ids."""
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
        listing = within(names, min(tokens // 3, _TREE_TOKENS))
        more = "\n[`tree` lists more]" * (listing.count("\n") + 1 < len(names))
        sections = [f"# The project:\n{listing}{more}"]
        best: list[str] = []
        if self._workspace.tree.stamps:
            found = reading.search(context, query, hits)
            results = within(found.text.splitlines(), tokens // 4)
            sections.append(f"# Search hits for the task:\n{results}")
            best = [hit["name"] for hit in found.data["results"][:1]]
        room = tokens * 2 // 5
        if not given:
            # Reading the best hit is otherwise the architect's first request. Half of it is no use.
            room = min(room, _HIT_TOKENS)
            given = [
                one.name for one in self.found(best) if tokens_in(one.source or "") < room * 0.7
            ]
        bodies = self.everything(given, room)
        return "\n\n".join([*sections, bodies]).strip()

    def for_coder(self, names: Sequence[str], tokens: int) -> str:
        code = [target.name for target in self.found(names) if not self.is_test(target.path)]
        return Packer(self._workspace.tree, self._workspace.index, self.is_test).pack(code, tokens)

    def for_tester(self, selection: Selection, own: Sequence[str], tokens: int) -> str:
        """Stubs of the code, the source of the tests to rewrite, and where related tests live."""
        places = within(self._related_tests(selection), min(tokens // 4, 400))
        names = [
            one.name for one in self.found([*selection.outdated_tests, *own, *selection.names])
        ]
        packer = Packer(self._workspace.tree, self._workspace.index, self.is_under_test)
        return f"{packer.pack(names, tokens - tokens_in(places))}\n\n{places}".strip()

    def everything(self, names: Sequence[str], tokens: int) -> str:
        packer = Packer(self._workspace.tree, self._workspace.index)
        return packer.pack([target.name for target in self.found(names)], tokens)

    def _related_tests(self, selection: Selection) -> list[str]:
        tree, index = self._workspace.tree, self._workspace.index
        targets = self.found(selection.names)[:5]
        stems = {tree.name_of(target.path).rpartition(".")[2] for target in targets}
        users = (
            use.name for one in targets for use in index.used_by(tree, one.name)[:_NAMED_TESTS]
        )
        using = [target.path for name in users if (target := tree.find(name))]
        modules = [path for path in tree.stamps if _TEST_MODULE.search(path)]
        alike = [path for path in modules if any(f"test_{stem}." in path for stem in stems)]
        paths = dict.fromkeys([*alike, *using, *modules[:20]])
        found = [path for path in paths if path.endswith(".py") and self.is_test(path)][:3]
        if not found:
            return ["# There are no tests yet. Start tests.test_<module>."]
        lines = ["# Existing test modules, nearest first:"]
        for module in map(tree.module, found):
            records = module.records if module else ()
            named = [one.name for one in records if one.name and not (one.is_nameless or one.depth)]
            imports = "; ".join(
                " ".join(one.source.split()) for one in records if one.kind is Kind.IMPORT
            )
            if module and len(lines) == 1:
                lines.append(f"{tree.name_of(module.path)}, with: {clipped(imports, 80)}")
                lines.append(f"  It defines: {clipped(', '.join(named), 150)}")
            elif module:
                lines.append(tree.name_of(module.path))
        return lines
