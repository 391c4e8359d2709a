"""The whole suite's outcomes for recent trees, and the test map, for one environment."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from stuart.gate.pytest.outcomes import Outcome, Outcomes
from stuart.gate.selection.testmap import TestMap
from stuart.layout import write_atomically
from stuart.records.tree import Tree

_TREES_KEPT = 24
_TREES_IN_MEMORY = 4
_ENVIRONMENTS_KEPT = 4


class OutcomeCache:
    """A missing or damaged file is a miss, so the suite runs again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.map = TestMap(folder / "map")
        self._loaded: dict[str, Outcomes] = {}

    def get(self, tree: Tree) -> Outcomes | None:
        file = self._file(tree)
        if tree.digest not in self._loaded:
            with suppress(OSError, ValueError, TypeError, AttributeError):
                rows = json.loads(file.read_bytes())
                self._remember(tree, {node: Outcome(*row) for node, row in rows.items()})
        if tree.digest in self._loaded and file.exists():
            # Pruning goes by age, and a baseline must outlast a long series of drafts.
            file.touch()
        return self._loaded.get(tree.digest)

    def put(self, tree: Tree, outcomes: Outcomes) -> None:
        self.map.save(tree)
        self._remember(tree, outcomes)
        write_atomically(self._file(tree), json.dumps(outcomes).encode())
        # Another process may be pruning too.
        with suppress(FileNotFoundError):
            for file in _all_but_newest(list(self.folder.glob("*.json")), _TREES_KEPT):
                file.unlink()
            for folder in _all_but_newest(list(self.folder.parent.iterdir()), _ENVIRONMENTS_KEPT):
                shutil.rmtree(folder)

    def _file(self, tree: Tree) -> Path:
        return self.folder / f"{tree.digest}.json"

    def _remember(self, tree: Tree, outcomes: Outcomes) -> None:
        self._loaded[tree.digest] = outcomes
        if len(self._loaded) > _TREES_IN_MEMORY:
            del self._loaded[next(iter(self._loaded))]


def _all_but_newest(paths: list[Path], kept: int) -> list[Path]:
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns)[:-kept]
