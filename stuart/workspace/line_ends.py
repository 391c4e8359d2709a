"""Line ends that git converted on checkout, because an imported `.gitattributes` told it to.

That file outranks the project's rule against converting. Only a clone's own rule outranks it.
"""

import re

from stuart.git import Repository
from stuart.layout import RENDERED
from stuart.render.scan import read_entry
from stuart.render.write import write_paths
from stuart.workspace.git_setup import keep_line_ends, keeps_line_ends
from stuart.workspace.workspace import Workspace


def converted_paths(workspace: Workspace) -> list[str]:
    """The files that differ from the database by git's conversion, and by nothing else."""
    repository = _converting(workspace)
    if repository is None:
        return []
    paths = []
    for row in repository.paths("ls-files", "--eol", "--", RENDERED):
        about, _, place = row.partition("\t")
        in_index, on_disk, rule = about.split(maxsplit=2)
        if on_disk == "w/crlf" and in_index != "i/crlf" and rule.startswith("attr/text"):
            paths.append(place.removeprefix(f"{RENDERED}/"))
    return [
        file.path
        for file in workspace.committed.files(paths)
        if (found := read_entry(workspace.layout.tree, file.path))
        and (found.data, found.mode) == (re.sub(rb"\r?\n", b"\r\n", file.data), file.mode)
    ]


def restore_line_ends(workspace: Workspace) -> None:
    """Put the stored bytes back, and stop this clone from converting them again."""
    repository = _converting(workspace)
    if repository is None or repository.is_merging():
        return
    with workspace.writing():
        paths = converted_paths(workspace)
        write_paths(workspace.layout, workspace.committed, paths)
        keep_line_ends(repository)
        # Git takes a file of another size for edited until it has read it again.
        repository.stage(f"{RENDERED}/{path}" for path in paths)


def _converting(workspace: Workspace) -> Repository | None:
    """The repository, if it may have converted files of a database that it holds."""
    repository = workspace.repository
    if repository is None or workspace.layout.local_db:
        return None
    has_rules = repository.ask("ls-files", "--", f"{RENDERED}/*.gitattributes")
    return repository if has_rules and not keeps_line_ends(repository) else None
