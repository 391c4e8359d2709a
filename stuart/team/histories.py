"""The three databases of a merge, and the commit that unites their histories."""

from dataclasses import dataclass, replace
from pathlib import Path

from stuart.errors import StuartError
from stuart.events import Notice
from stuart.gate.verdict import Candidate, Verdict
from stuart.layout import DATABASE, write_atomically
from stuart.records.tree import Tree
from stuart.store.details import Details
from stuart.store.forgetting import forgotten_by_one, remove_from_database
from stuart.store.history import Commit, Origin, renames_in
from stuart.store.store import Store
from stuart.sync.publish import PublishSteps, build_commit, publish
from stuart.team.operation import GitOperation
from stuart.team.stages import GitIndex, Stages
from stuart.wording import listed
from stuart.workspace.gate_results import gate_details
from stuart.workspace.workspace import Workspace


@dataclass(frozen=True)
class Histories:
    """Our side is the workspace's store. `theirs` is None if the database has no conflict."""

    workspace: Workspace
    base: Store | None = None
    theirs: Store | None = None

    @classmethod
    def load(cls, workspace: Workspace, index: GitIndex, scratch: Path) -> "Histories":
        """Read the databases from git's index, and put ours back on disk if another is there."""
        stages = _database_stages(index)
        if stages is None:
            return cls(workspace)
        base, ours, theirs = index.versions(DATABASE, stages)
        if ours is None or theirs is None:
            raise StuartError(
                f"One branch removed {DATABASE} and the other changed it. Settle that with "
                "`git add` or `git rm`, finish with git, then run `stuart import`."
            )
        stores: list[Store | None] = []
        for name, blob in (("base", base), ("incoming", theirs)):
            place = scratch / f"{name} {DATABASE}"
            if blob:
                place.write_bytes(blob.data)
            stores.append(Store(place) if blob else None)
        database = workspace.layout.database
        if not database.exists() or database.read_bytes() != ours.data:
            write_atomically(database, ours.data)
        index.reopen(DATABASE, stages)
        return cls(workspace, *stores)

    @property
    def trees(self) -> tuple[Tree, Tree, Tree]:
        """The base, ours and theirs."""
        ours = self.workspace.committed
        if self.theirs is None:
            return ours, ours, ours
        return self.base.tree() if self.base else Tree.of(), ours, self.theirs.tree()

    def candidate(self, tree: Tree) -> Candidate:
        base, ours, theirs = self.trees
        if self.theirs is None:
            return Candidate(ours, tree)
        return Candidate(ours, tree, renames_in(self._incoming()), other=theirs, ancestor=base)

    def unite(self, operation: GitOperation, tree: Tree, verdict: Verdict) -> Commit | None:
        """Make `tree` the committed state. None if that adds neither a change nor any history.

        What one side has forgotten does not come back with the other's history.
        """
        workspace, layout = self.workspace, self.workspace.layout
        forgotten = forgotten_by_one(workspace.store, self.theirs) if self.theirs else []
        new = self._publish(operation, tree, verdict)
        for secret in forgotten:
            held = [file.path for file in workspace.committed.files() if secret.is_in_file(file)]
            if held:
                place = secret.out_of(listed(held))
                advice = "Remove it there, then run `stuart forget` again."
                workspace.emit(Notice(f"A secret that one branch forgot is in {place}. {advice}"))
            else:
                remove_from_database(layout.database, secret, layout.scratch("next.db"))
        return new

    def _publish(self, operation: GitOperation, tree: Tree, verdict: Verdict) -> Commit | None:
        workspace, incoming = self.workspace, self._incoming()
        if not workspace.committed.differences(tree) and not incoming:
            return None
        details, renames = gate_details(verdict), renames_in(incoming)
        new = build_commit(workspace, Origin.MERGE, operation.message, tree, details, renames)
        if operation.is_replay and len(incoming) == 1 and _is_replay_of(new, incoming[0]):
            # It keeps its id, so that merging its branch later does not bring it a second time.
            original = incoming.pop()
            details = Details(original.details, **details)
            new = replace(original, changes=new.changes, details=details, parents=new.parents)
        adopted = []
        if incoming and self.theirs:
            for other in incoming:
                adopted.append((other, *self.theirs.before_and_after(other.id)))
            new = replace(new, parents=(*new.parents, incoming[-1].id))
        publish(workspace, new, tree, PublishSteps(git_message=None, write_files=False), adopted)
        return new

    def _incoming(self) -> list[Commit]:
        """The commits that this merge brings, oldest first."""
        if self.theirs is None:
            return []
        known = {*self.workspace.store.commit_ids(), *(self.base.commit_ids() if self.base else ())}
        return self.theirs.commits(set(self.theirs.commit_ids()) - known)[::-1]


def _database_stages(index: GitIndex) -> Stages | None:
    """The database's conflict, even if somebody has hidden it with `git add`."""
    if stages := index.conflicts().get(DATABASE):
        return stages
    stages = index.conflicts(added=True).get(DATABASE, {})
    if not (2 in stages and 3 in stages):
        return None
    # Git remembers a conflict past its commit, when it no longer has the head's version as ours.
    is_current = stages[2][1] == index.repository.query("rev-parse", f"HEAD:./{DATABASE}")
    return stages if is_current else None


def _is_replay_of(new: Commit, original: Commit) -> bool:
    """Whether `new` changes only what `original` did, so that reverting it undoes no more."""
    names = {entry.name.partition("#")[0] for entry in original.changes}
    return all(entry.name.partition("#")[0] in names for entry in new.changes)
