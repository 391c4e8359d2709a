"""In place, the gate sees imported files that git lacks. A clone must be green without them."""

import re
from posixpath import basename, dirname, splitext
from typing import NamedTuple

from stuart.errors import Refused
from stuart.events import Step
from stuart.gate.checks.calls import misfit_calls
from stuart.gate.checks.imports import lost_names
from stuart.gate.digest import headline
from stuart.gate.verdict import Candidate, Verdict
from stuart.person import never
from stuart.records.changes import record_changes
from stuart.records.tree import Tree
from stuart.wording import listed
from stuart.workspace.draft import Draft
from stuart.workspace.workspace import Workspace

_PROSE = (".md", ".rst")


class Outside(NamedTuple):
    """The person's work that goes into git with a draft.

    The draft needs the `untracked` files, and changes the `edited` ones too.
    """

    untracked: list[str]
    edited: list[str]


def outside_git(workspace: Workspace, draft: Draft, verdict: Verdict) -> Outside:
    """For a green draft. Raises if git's commit, which holds other files, would be red."""
    repository, base, tree = workspace.repository, draft.base, draft.tree
    if not (workspace.layout.in_place and repository and workspace.settings.git):
        return Outside([], [])
    stuarts_own = workspace.uncommitted()
    untracked = [
        path for path in repository.untracked() if path in base and path not in stuarts_own
    ]
    needed = _named_by(tree, draft.paths, [path for path in untracked if path not in draft.paths])
    differing = repository.differing("HEAD") if repository.resolve("HEAD") else []
    known = [
        path for path in differing if path in base or not (workspace.layout.tree / path).exists()
    ]
    in_git = base.changed(workspace.files_in_git("HEAD", set(known) - stuarts_own))
    edits = base.differences(in_git)
    carried = [path for path in (*edits, *untracked) if path in draft.paths]
    left = [path for path in edits if path not in carried and not path.endswith(_PROSE)]
    # The person's edits may be why the draft is green, or why a failure counted as old.
    may_be_excused = verdict.known_failures or workspace.settings.checks
    if left or (may_be_excused and (carried or needed)):
        workspace.emit(Step("Testing the commit as git will have it"))
        old = in_git.changed(dict.fromkeys(untracked))
        new = old.changed({path: tree.get(path) for path in (*draft.paths, *needed)})
        clone = _uses_of_what_is_left(workspace, tree, new, [*draft.paths, *needed])
        if clone.ok:
            clone = workspace.gate.judge(Candidate(old, new, draft.renames), whole=True)
        if not clone.ok:
            cause = (
                f"The draft needs your edits to {listed(left)}, which git does not have"
                if left
                else f"Your edits to {listed([*carried, *needed])} would go into the commit"
            )
            advice = "Commit them with git first." if left else "Mend or undo them first."
            raise Refused(
                f"{cause}, so a clone would be red: {headline(clone)}. {advice} The draft is kept."
            )
    return Outside(needed, carried)


def _uses_of_what_is_left(
    workspace: Workspace, tree: Tree, in_git: Tree, paths: list[str]
) -> Verdict:
    """The names and signatures that these files use, tested or not, and that git will lack."""
    index, changes = workspace.index, record_changes(tree, in_git)
    found = lost_names(index, tree, in_git) + misfit_calls(index, tree, in_git, changes, never)
    places = ((finding, in_git.find(finding.name)) for finding in found)
    own = (finding for finding, place in places if place and place.path in paths)
    return Verdict(whole=False, findings=tuple(own))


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
