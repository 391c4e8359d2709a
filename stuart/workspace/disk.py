"""In place, work starts from the files as the person has saved them."""

from dataclasses import replace

from stuart.errors import Refused, StuartError
from stuart.events import Notice
from stuart.merge.trees import merge_trees
from stuart.records.tree import Tree
from stuart.sync.drift import mention_untested_drift, saved_on_disk, unfinished_merge
from stuart.sync.importing import import_folder
from stuart.sync.refresh import caught_up
from stuart.wording import listed
from stuart.workspace.draft import Draft
from stuart.workspace.workspace import Workspace

_WHAT_GIT_GETS = "Your edits go into git only if a commit changes the same file."


def take_in_saved_files(workspace: Workspace, *, is_under_way: bool = False) -> bool:
    """Import the person's edits under the draft, with no git commit. False if there are none.

    Work that `is_under_way` is not judged again for an untracked file such as its own log.
    """
    with caught_up(workspace):
        base = workspace.committed
        paths = set(base.differences(_saved(workspace)))
        if paths and is_under_way and workspace.repository:
            saved = workspace.saved_draft()
            loose = {*workspace.repository.untracked()} - {*(saved.draft.paths if saved else ())}
            paths -= {path for path in loose if not path.endswith(".py")}
        if not paths:
            return False
        import_folder(workspace)
    told, repository = base.differences(workspace.committed), workspace.repository
    if repository and repository.resolve("HEAD"):
        # An earlier edit that was since undone is no news.
        told = sorted({*repository.differing("HEAD"), *repository.untracked()}.intersection(told))
    if told:
        workspace.emit(Notice(f"Working from {listed(told)} as saved on disk. {_WHAT_GIT_GETS}"))
    return True


def start_from_disk(workspace: Workspace) -> None:
    if not take_in_saved_files(workspace) and not workspace.layout.in_place:
        mention_untested_drift(workspace)


def as_on_disk(workspace: Workspace) -> Tree:
    """The draft with the person's edits, without storing them. Theirs win a conflict."""
    saved = workspace.saved_draft()
    base = _saved(workspace)
    changes = merge_trees(saved.draft.base, base, saved.draft.tree).changes if saved else {}
    return base.changed(changes)


def with_edits_on_disk(draft: Draft, on_disk: Tree) -> Draft:
    merged = merge_trees(draft.base, on_disk, draft.tree)
    if merged.conflicts:
        raise Refused(
            f"The draft and the files on disk change the same lines of "
            f"{listed(merged.conflicting_names)}. Undo one, or `stuart discard` the draft."
        )
    return replace(draft, tree=on_disk.changed(merged.changes))


def _saved(workspace: Workspace) -> Tree:
    # Until the first import, nothing says that the files are Stuart's.
    if workspace.layout.in_place and workspace.store.head() and not unfinished_merge(workspace):
        try:
            return saved_on_disk(workspace)
        except StuartError as error:
            workspace.emit(Notice(f"Edits on disk were not looked for. {error}"))
    return workspace.committed
