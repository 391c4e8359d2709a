"""The test module that a task's cases go in: its name, their names and their imports."""

import builtins
import re
from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import PurePosixPath

from stuart.agent.stepwise.cases import Case, cases_in
from stuart.agent.stepwise.finding import WorkSite
from stuart.agent.views import Views
from stuart.gate.pytest.outcomes import path_of
from stuart.gate.verdict import Verdict
from stuart.index.index import Index
from stuart.llm.messages import tokens_in
from stuart.records.tree import Tree

_USAGE_TOKENS = 250
_BUILDS = re.compile(r"\b[A-Z]\w+\(")


class CaseModule:
    def __init__(self, tree: Tree, index: Index, views: Views, place: WorkSite) -> None:
        self._tree, self._index, self._views, self._place = tree, index, views, place
        self._imports: dict[str, str] = {}
        self._names: dict[Case, str] = {}
        self._path = self._chosen_path()

    def usage(self) -> str:
        """A short existing test that builds objects. Of plain values, a model copies too much."""
        users = (
            use.name
            for target in self._place.shown
            for use in self._index.used_by(self._tree, target.name)[:50]
        )
        sources = (
            target.source or ""
            for target in self._views.locate_all(users)
            if self._views.is_test(target.path) and target.record
            if target.record.name.startswith("test")
        )
        useful = (text for text in sources if _BUILDS.search(text) and "raises" not in text)
        return next((text.strip() for text in useful if tokens_in(text) <= _USAGE_TOKENS), "")

    def usable(self, reply: str) -> list[Case]:
        """The reply's cases in which every name can be imported."""
        cases, imports = cases_in(reply, lambda name: bool(self._own_import(name)))
        self._imports |= imports
        return [
            case for case in cases if all(self._import_of(name) is not None for name in case.names)
        ]

    def puts(self, cases: Sequence[Case], *, is_typed: bool) -> dict[str, str]:
        lines = {self._import_of(name) or "" for case in cases for name in case.names} - {""}
        tests = (case.as_test(self._name_of(case), is_typed=is_typed) for case in cases)
        return {self._path: "\n\n".join(["\n".join(sorted(lines)) + "\n", *tests])} if cases else {}

    def _name_of(self, case: Case) -> str:
        if case not in self._names:
            module = self._tree.module(self._path)
            taken = {*self._names.values(), *(module.positions if module else ())}
            stem = "_".join(filter(None, re.split(r"[._]+", self._place.topic.lower())))
            names = (f"test_{stem}_{number}" for number in count(1))
            self._names[case] = next(name for name in names if name not in taken)
        return self._names[case]

    def id_of(self, case: Case) -> str:
        return f"{self._path}::{self._name_of(case)}"

    def errors(self, verdict: Verdict, cases: Sequence[Case]) -> dict[Case, str]:
        """Each failing case's error. All fail if their module cannot be imported."""
        failures = (failure for failure in verdict.failures if path_of(failure.test) == self._path)
        ours = {failure.test: failure.error for failure in failures}
        found = {case: ours.get(self.id_of(case), ours.get(self._path)) for case in cases}
        return {case: error for case, error in found.items() if error is not None}

    def _import_of(self, name: str) -> str | None:
        """The line that makes a name known. It is empty if none is needed."""
        module = self._tree.module(self._path)
        is_known = hasattr(builtins, name) or bool(module and name in module.positions)
        return self._own_import(name) or self._imports.get(name, "" if is_known else None)

    def _own_import(self, name: str) -> str:
        if name in self._place.new:
            return f"from {self._place.module} import {name}"
        near = [target.name for target in self._place.known if target.name.endswith(f":{name}")]
        for target in self._views.locate_all(near or self._index.named(self._tree, name)):
            module, _, local = target.name.partition(":")
            if local == name and not self._views.is_test(target.path) and "/" not in module:
                return f"from {module} import {name}"
        return ""

    def _chosen_path(self) -> str:
        """The test file of the subject or its module, or a new one where most test files are."""
        name = f"test_{self._place.module.rpartition('.')[2].lstrip('_')}.py"
        files = (PurePosixPath(path) for path in self._tree.stamps)
        tests = [
            file for file in files if file.match("test_*.py") and self._views.is_test(str(file))
        ]
        folders = Counter(file.parent for file in tests).most_common(1)
        new = (folders[0][0] if folders else PurePosixPath("tests")) / name
        own = f"test_{self._place.topic.partition('.')[0].lower()}.py"
        found = (file for wanted in (own, name) for file in tests if file.name == wanted)
        return str(next(found, new))
