"""In place, the gate sees imported files that git lacks. A clone must be green without them."""

import re
from posixpath import basename, dirname, splitext

from stuart.errors import Refused
from stuart.gate.checks.calls import misfit_calls
from stuart.gate.checks.imports import lost_names
from stuart.records.changes import record_changes
from stuart.records.tree import Tree
from stuart.wording import listed
from stuart.workspace.draft import Draft
from stuart.workspace.workspace import Workspace


def needed_from_outside_git(workspace: Workspace, draft: Draft) -> list[str]:
    """The untracked files that a draft uses. Raises if it needs edits that git does not have."""
    repository, tree = workspace.repository, draft.tree
    if not (workspace.layout.in_place and repository and workspace.settings.git):
        return []
    own = {*draft.paths, *workspace.uncommitted()}
    untracked = [path for path in repository.untracked() if path in tree and path not in own]
    needed = _named_by(tree, draft.paths, untracked)
    differing = repository.differing("HEAD") if repository.resolve("HEAD") else []
    if edited := _named_by(
        tree,
        [*draft.paths, *needed],
        [path for path in differing if path in tree and path not in own],
    ):
        in_git = tree.changed(workspace.files_in_git("HEAD", edited))
        index, changes = workspace.index, record_changes(tree, in_git)
        found = lost_names(index, tree, in_git) + misfit_calls(
            index, tree, in_git, changes, lambda _: False
        )
        broken = {target.path for finding in found if (target := in_git.find(finding.name))}
        if broken & {*draft.paths, *needed}:
            raise Refused(
                f"The draft needs your edits to {listed(edited)}, which git does not have, so a "
                "clone would be red. Commit them with git first. The draft is kept."
            )
    return needed


def _named_by(tree: Tree, users: list[str], paths: list[str]) -> list[str]:
    """Those of `paths` that the users name, at any distance."""
    found: list[str] = []
    pending = list(users) if paths else []
    for user in pending:
        text = getattr(tree.get(user), "text", "") or ""
        named = [path for path in paths if path not in found and _names(user, text, path)]
        found += named
        pending += named
    return found


def _names(user: str, text: str, path: str) -> bool:
    stem, suffix = splitext(basename(path))
    if stem in ("__init__", "conftest"):
        is_inside = user.startswith(f"{dirname(path)}/".lstrip("/"))
        if is_inside and (stem == "__init__" or "test" in basename(user)):
            return True
        stem = basename(dirname(path)) if stem == "__init__" else stem
    if suffix != ".py":
        return bool(re.search(rf"(?<![\w.-]){re.escape(basename(path))}\b", text))
    word = re.escape(stem)
    imported = rf"^[ \t]*(from|import)\b[^\n(#]*(\([^)]*)?\b{word}\b"
    return bool(stem and re.search(rf"""{imported}|["'./]{word}(\.py)?["']""", text, re.MULTILINE))
