"""Answer git's pre-commit hook, with the verdict on what is staged."""

import os

from stuart import Project, StuartError
from stuart.adapters.hooks.answers import Answer, digest
from stuart.adapters.hooks.worktree import Worktree

# The tests that these bring were changed in other commits.
_OTHERS_WORK = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_WHO_ALLOWS = "Only a person can allow that. `stuart hook --help` tells them how."


def answer(project: Project, folder: str) -> Answer:
    """A fault does not stop the commit."""
    try:
        return _answer(project, Worktree(folder))
    except Exception as error:
        return Answer.of_fault(error)


def _answer(project: Project, worktree: Worktree) -> Answer:
    if _is_set(worktree, "stuart.gated"):
        return Answer()
    # These read GIT_INDEX_FILE, which is where `commit -a` and `commit PATH` stage.
    if not worktree.git("diff", "--cached", "--name-only", "--no-relative"):
        return Answer()
    staged = worktree.git("write-tree")
    is_allowed = _is_set(worktree, "stuart.allowTestChanges") or any(
        os.path.exists(os.path.join(worktree.own, name)) for name in _OTHERS_WORK
    )
    result = project.verify(allow_test_changes=is_allowed, git_tree=staged)
    if result.exit_code == StuartError.exit_code:
        return Answer.of_blind(result)
    if result.ok:
        return Answer(notice=f"Stuart: {result.text}")
    who = f"\n{_WHO_ALLOWS}" if result.needs_approval else ""
    return Answer(refusal=f"Stuart refused the commit. {digest(result)}{who}")


def _is_set(worktree: Worktree, key: str) -> bool:
    return worktree.git("config", "--type=bool", "--default=false", key) == "true"
