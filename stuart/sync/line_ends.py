"""Line ends that git converted on checkout, because an imported `.gitattributes` told it to.

That file overrides the project's rule against converting. Only .git/info/attributes overrides it.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from stuart.git import Repository
from stuart.layout import RENDERED
from stuart.records.model import Blob
from stuart.records.tree import Tree
from stuart.sync.checkout import Checkout
from stuart.sync.git_setup import keep_line_ends, keeps_line_ends
from stuart.sync.scan import read_entry
from stuart.sync.write import write_paths

_CONVERTED = re.compile(r"i/lf +w/crlf +attr/text")


def converted_paths(checkout: Checkout) -> list[str]:
    """The files that differ from the database by git's conversion, and by nothing else."""
    repository = _converting(checkout)
    files = _converted(checkout, repository) if repository else ()
    return [file.path for file in files if file.stamp == checkout.committed.stamp(file.path)]


def restore_line_ends(checkout: Checkout) -> None:
    """Undo the conversion, except in a hand edit, and stop this clone from making it again."""
    repository = _converting(checkout)
    if repository is None:
        return
    with checkout.writing():
        rendered = Repository(checkout.layout.tree)
        unmerged = set(rendered.unmerged())
        edited = set(rendered.differing()) - unmerged
        files = _converted(checkout, repository)
        restored = Tree.of(file for file in files if file.path not in edited)
        write_paths(checkout.layout, restored, restored.stamps)
        keep_line_ends(repository)
        # Git takes a file of another size for edited until it has read it again.
        rendered.stage(restored.stamps.keys() - unmerged)


def _converted(checkout: Checkout, repository: Repository) -> Iterator[Blob]:
    """The files on disk that git holds with LF and wrote with CRLF, with LF again."""
    for row in repository.paths("ls-files", "--eol", "--", RENDERED):
        about, _, place = row.partition("\t")
        path = place.removeprefix(f"{RENDERED}/")
        found = read_entry(checkout.layout.tree, path) if _CONVERTED.match(about) else None
        # Where the database has CRLF too, git converted the file on its way in, not out.
        if found and found.stamp != checkout.committed.stamp(path):
            yield replace(found, data=found.data.replace(b"\r\n", b"\n"))


def _converting(checkout: Checkout) -> Repository | None:
    """The repository, if it holds the database and may have converted rendered files."""
    repository = checkout.repository
    if repository is None or checkout.layout.local_db or not checkout.layout.tree.is_dir():
        return None
    has_rules = repository.query("ls-files", "--", f"{RENDERED}/*.gitattributes")
    return repository if has_rules and not keeps_line_ends(repository) else None
