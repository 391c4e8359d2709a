"""The conflicts in git's index, and each side's version of their files."""

import os
from collections import defaultdict
from functools import cached_property

from stuart.git import MODES, Repository
from stuart.records.model import Blob, Mode

Stages = dict[int, tuple[str, str]]
"""A conflict's mode and blob id by stage: 1 is the base, 2 ours and 3 theirs."""


class GitIndex:
    """Paths are from the repository's `folder`, which need not be its top."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository

    def conflicts(self, *, added: bool = False) -> dict[str, Stages]:
        """The open conflicts, or those that were `added` to the index as resolved."""
        found: dict[str, Stages] = defaultdict(dict)
        for row in self.repository.paths("ls-files", "--resolve-undo" if added else "--unmerged"):
            about, _, path = row.partition("\t")
            mode, blob_id, stage = about.split()
            if mode in MODES:
                found[path][int(stage)] = mode, blob_id
        return dict(found)

    def versions(self, path: str, stages: Stages) -> list[Blob | None]:
        """The base, our and their version of a file, each as a checkout would write it."""

        def read(mode: str, blob_id: str) -> Blob:
            is_link = MODES[mode] is Mode.LINK
            form = ["blob"] if is_link else ["--filters", f"--path={self._prefix}{path}"]
            return Blob(path, self.repository.run("cat-file", *form, blob_id), MODES[mode])

        return [read(*stages[stage]) if stage in stages else None for stage in (1, 2, 3)]

    def reopen(self, path: str, stages: Stages) -> None:
        """Make a path unmerged again, so that git will not commit it."""
        rows = [f"0 {'0' * len(stages[2][1])}"]
        rows += [f"{mode} {blob_id} {stage}" for stage, (mode, blob_id) in stages.items()]
        listing = "".join(f"{row}\t{self._prefix}{path}\0" for row in rows)
        self.repository.run("update-index", "-z", "--index-info", stdin=os.fsencode(listing))

    @cached_property
    def _prefix(self) -> str:
        return self.repository.query("rev-parse", "--show-prefix") or ""
