"""Files that git hosts and hook managers read only at the top of a repository."""

import re
from collections.abc import Iterable

from stuart.layout import Layout
from stuart.records.tree import Tree
from stuart.sync.scan import read_entry
from stuart.wording import listed

_READ_AT_THE_TOP = re.compile(
    r"\.(github|gitlab|gitea|forgejo|circleci)/.+|CODEOWNERS"
    r"|(\.gitlab-ci|\.travis|\.readthedocs|\.pre-commit-config|bitbucket-pipelines)\.ya?ml"
)


def misplaced_warning(layout: Layout, tree: Tree, paths: Iterable[str]) -> str:
    """Empty unless one of the paths would have no effect where the tree is."""
    top = layout.git.top if layout.git else layout.root.resolve()
    folder = layout.tree.resolve()
    wanted = [path for path in paths if _READ_AT_THE_TOP.fullmatch(path) and path in tree]
    misplaced = [
        path
        for path in wanted
        if folder != top and getattr(read_entry(top, path), "stamp", None) != tree.stamp(path)
    ]
    if not misplaced:
        return ""
    place = folder.relative_to(top)
    return (
        f"{listed(misplaced)} is in {place}/, and has effect only at the top of the repository. "
        f"A person must copy it there, make its paths start with {place}/, and commit it with git."
    )
