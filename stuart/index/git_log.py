"""Read from git what recent commits said, and which modules and functions they changed."""

import re
from collections.abc import Iterable, Iterator

from stuart.git import GitError, Repository
from stuart.records.tree import dotted_name

# Git then heads each hunk with the definition above it, whatever the repository's attributes.
_HEADING = "^[ \t]*((async[ \t]+def|def|class)[ \t].*)$"
_SETTINGS = (
    *("-c", f"diff.default.xfuncname={_HEADING}"),
    *("-c", "core.quotePath=false"),
    # A partial clone would otherwise download the objects that it lacks.
    *("-c", "protocol.allow=never"),
)
_DIFF = ("diff-tree", "--stdin", "-r", "--relative", "--no-renames", "--encoding=UTF-8")
_FILE_OR_DEFINITION = re.compile(
    r"^(?:\+\+\+ (?:b/)?(.+?)\t?$"
    r"|(?:@@ .*? @@ |[-+][ \t]*)(?:async +)?(?:def|class) +(\w+))",
    re.MULTILINE,
)


def recent_commits(repository: Repository, head: str, most: int) -> list[str]:
    return _output(repository, "rev-list", "--no-merges", f"--max-count={most}", head, "--").split()


def messages(repository: Repository, ids: Iterable[str]) -> Iterator[tuple[str, str, list[str]]]:
    """The id, message and changed modules of each commit that changed any."""
    for id_, message, listing in _diffs(repository, ids, "--name-only"):
        yield id_, message, [dotted_name(path) for path in listing.split("\n") if path]


def changed_definitions(repository: Repository, ids: Iterable[str]) -> dict[str, set[str]]:
    """By commit: `module:name` for each definition that it changed. A method has no class."""
    found: dict[str, set[str]] = {}
    for id_, _, patch in _diffs(repository, ids, "--patch", "--unified=0"):
        module, found[id_] = "", set()
        for path, name in _FILE_OR_DEFINITION.findall(patch):
            if path:
                module = dotted_name(path)
            elif name:
                found[id_].add(f"{module}:{name}")
    return found


def _diffs(
    repository: Repository, ids: Iterable[str], *options: str
) -> Iterator[tuple[str, str, str]]:
    if not (lines := "".join(f"{id_}\n" for id_ in ids)):
        return
    command = (*_DIFF, *options, "--format=%x00%x00%H %B%x00", "--", "*.py")
    for commit in _output(repository, *command, stdin=lines).split("\0\0")[1:]:
        heading, _, diff = commit.partition("\0")
        id_, _, message = heading.partition(" ")
        yield id_, message, diff


def _output(repository: Repository, *arguments: str, stdin: str = "") -> str:
    """Nothing if git fails: search does without history."""
    try:
        return repository.run(*_SETTINGS, *arguments, stdin=stdin.encode()).decode(errors="replace")
    except GitError:
        return ""
