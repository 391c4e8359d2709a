"""`stuart forget`: remove a secret from everything that Stuart keeps.

Each step replaces one file whole, so a kill damages nothing, and a second run does the rest.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stuart.errors import Refused, StuartError
from stuart.events import Notice
from stuart.execution.environment.builds import Builds
from stuart.execution.masking import written_forms
from stuart.execution.slots import remove_work_folders
from stuart.git import GitError
from stuart.layout import DATABASE, Layout, write_atomically
from stuart.records.paths import MAX_FILE_BYTES
from stuart.records.tree import Tree
from stuart.results import Result
from stuart.store.forgetting import MARK, SHORTEST, Secret, remove_from_database
from stuart.store.migrate import upgraded_copies
from stuart.sync.drift import require_no_merge, saved_on_disk
from stuart.sync.git_search import InGit, find_in_git
from stuart.sync.publish import commit_to_git
from stuart.sync.refresh import caught_up
from stuart.wording import counted, listed, listing
from stuart.workspace.draft import files_from_json, files_to_json
from stuart.workspace.workspace import StrandedDraft, Workspace

_SHORTEST_LINE = 16
_ENCODED_FILES = ("before", "after", "files", "taken")
_REWRITING = (
    "Revoke the secret: only that helps if it was ever pushed. To rewrite git's history too, "
    "copy {database} aside, run `git filter-repo --force --invert-paths --path {database} "
    "--replace-text FILE --replace-message FILE` with the secret as FILE's only line, and put the "
    "copy back{then}. That removes the remote: add it again, force-push, and have everyone "
    "clone anew."
)


@dataclass(frozen=True, kw_only=True)
class ForgetResult(Result):
    """How many `commits`, `versions` of files and `state_files` held it, and what is in git."""

    commits: int
    versions: int
    state_files: int
    git: InGit


def forget(workspace: Workspace, text: str) -> ForgetResult:
    secret, layout = _secret(text.strip()), workspace.layout
    with caught_up(workspace):
        require_no_merge(workspace)
        _require_unused(workspace, secret)
        workspace.close()
        # Before the database: a backup must not outlive the original.
        state_files = _clean_state(layout, secret)
        _clean_caches(layout, secret)
        commits = versions = 0
        if _is_in_store(workspace, secret):
            scratch = layout.scratch("next.db")
            commits, versions = remove_from_database(layout.database, secret, scratch)
            _commit_database(workspace)
        git = find_in_git(workspace.repository, secret) if workspace.repository else InGit()
    counts = counted(commits, "commit"), counted(versions, "old version")
    done = f"Removed it from {', '.join(counts)} and {counted(state_files, 'file')} in .stuart/."
    if not (commits or versions or state_files):
        done = "Stuart's history and transcripts do not hold it."
    report = secret.out_of("\n".join([done, *_what_is_left(workspace, git)]))
    return ForgetResult(
        text=report, commits=commits, versions=versions, state_files=state_files, git=git
    )


def _secret(text: str) -> Secret:
    if len(text) < SHORTEST or text in MARK:
        raise StuartError(
            f"Give the whole secret on stdin. With under {SHORTEST} characters, or as part of "
            f"{MARK}, it would match ordinary text."
        )
    # Transcripts and code indent the lines of a long key. Its first and last are no secret.
    lines = (line.strip() for line in text.splitlines() if not line.startswith("-----"))
    parts = {text, *(line for line in lines if len(line) >= _SHORTEST_LINE)}
    return Secret(form for part in parts for form in written_forms(part) if len(form) >= SHORTEST)


def _require_unused(workspace: Workspace, secret: Secret) -> None:
    def refuse_if_in(tree: Tree, paths: list[str], place: str, advice: str) -> None:
        if held := [file.path for file in tree.files(paths) if secret.is_in_file(file)]:
            where = secret.out_of(listed(held))
            raise Refused(f"{place} still holds it, in {where}. {advice}, then forget it.")

    tree, disk = workspace.committed, saved_on_disk(workspace)
    refuse_if_in(tree, list(tree.stamps), "The tree", "Remove it there and commit or import that")
    refuse_if_in(disk, tree.differences(disk), "An edit on disk", "Remove it there")
    if saved := workspace.saved_draft():
        draft = saved.draft
        with suppress(StrandedDraft):
            draft = workspace.draft
        refuse_if_in(draft.tree, draft.paths, "The draft", "Remove it there or `stuart discard`")
        if draft is not saved.draft:
            # Its saved form may start from a version that held the secret.
            workspace.keep(draft)


def _is_in_store(workspace: Workspace, secret: Secret) -> bool:
    """Asked first, so that a database without the secret keeps its bytes."""
    store = workspace.store
    if secret.is_in_database(workspace.layout.database.read_bytes()):
        return True
    # A secret of several lines can lie across two records.
    pairs = map(store.before_and_after, store.commit_ids())
    return any(secret.is_in_file(file) for _, after in pairs for file in after.files())


def _commit_database(workspace: Workspace) -> None:
    if workspace.repository and workspace.settings.git and not workspace.layout.local_db:
        try:
            commit_to_git(workspace, workspace.repository, [], "Forget a secret\n")
        except GitError as error:
            workspace.emit(Notice(f"{error} Put that right, then commit {DATABASE} with git."))


def _clean_state(layout: Layout, secret: Secret) -> int:
    """Returns how many files were rewritten. Databases, and what a kill left, are just deleted."""
    remove_work_folders(layout)
    for pattern in ("*.db", "*.db-*", "**/.*.part", f"tmp*/*{DATABASE}"):
        for path in list(layout.state.glob(pattern)):
            path.unlink()
    for path in layout.root.glob(f"{DATABASE}-*"):
        if path.name.endswith(("-journal", "-wal")):
            path.unlink()
    count = 0
    for path in list(_files_in(layout.state)):
        data = path.read_bytes()
        clean = _out_of_saved_files(data, secret) if path.suffix == ".json" else data
        if (clean := secret.out_of_bytes(clean)) != data:
            write_atomically(path, clean, path.stat().st_mode & 0o777)
            count += 1
    return count


def _out_of_saved_files(data: bytes, secret: Secret) -> bytes:
    """Drafts and editor sessions keep their files in base64."""
    with suppress(ValueError, TypeError, AttributeError):
        saved = json.loads(data)
        files = {key: list(files_from_json(saved[key])) for key in saved.keys() & _ENCODED_FILES}
        if any(secret.is_in_file(file) for side in files.values() for file in side):
            clean = {key: files_to_json(map(secret.out_of_file, files[key])) for key in files}
            return json.dumps(saved | clean).encode()
    return data


def _clean_caches(layout: Layout, secret: Secret) -> None:
    for copy in upgraded_copies():
        with suppress(FileNotFoundError):
            if secret.is_in_database(copy.read_bytes()):
                copy.unlink()
    # A build keeps the source that it was made from, and takes long to make again.
    builds = Builds(layout)
    for build in builds.listed():
        paths = _files_in(Path(build.folder))
        files = (path for path in paths if path.stat().st_size <= MAX_FILE_BYTES)
        if any(secret.is_in(path.read_bytes()) for path in files):
            builds.drop(build)


def _files_in(folder: Path) -> Iterator[Path]:
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return (path for path in paths if path.is_file() and not path.is_symlink())


def _what_is_left(workspace: Workspace, git: InGit) -> Iterator[str]:
    layout = workspace.layout
    places = [f"{path}, as written by {_short(ids)}" for path, ids in git.in_files.items()]
    if git.messages:
        places.append(f"the message of {_short(git.messages)}")
    if git.other_objects:
        places.append(f"{counted(git.other_objects, 'other object')}, such as staged or dropped")
    if places and layout.git:
        database = layout.database.resolve().relative_to(layout.git.top)
        yield f"Git's history still holds it:\n{listing(places)}"
        yield _REWRITING.format(database=database, then="" if layout.local_db else " and commit it")
    elif workspace.repository:
        yield "Git's history in this clone does not hold it."
    if others := [str(twin) for twin in layout.twins if (twin / DATABASE).exists()]:
        yield f"Other worktrees keep their own state. Run this in {listed(others)} too."


def _short(ids: list[str]) -> str:
    return listed(object_id[:12] for object_id in ids)
