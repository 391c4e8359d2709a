"""Views of a tree that stay small: names alone, stubs, and long texts in parts."""

import re
from collections import Counter
from collections.abc import Iterator

from stuart.records.lines import split_lines
from stuart.records.model import Kind, Module
from stuart.records.signature import stub
from stuart.records.tree import Target, Tree

MAX_NAMES = 60
_FEW = 20
_NOT_SOURCE = re.compile(r"(^|/)(tests?|docs?|examples?|benchmarks?|migrations|\.[^/]*)/")


def folder_names(tree: Tree, folder: str = "") -> list[tuple[str, int]]:
    """Modules, files and closed folders under a folder, each with its number of files.

    Folders are opened, the source before tests, docs and data, while the list stays short.
    """
    prefix = f"{folder}/" if folder else ""
    listing = _children([path for path in tree.stamps if path.startswith(prefix)], prefix)
    while closed := _next_to_open(listing):
        listing |= _children(listing.pop(closed), closed)
    ordered = sorted(listing, key=lambda name: (not _has_python(listing[name]), name))
    return [(tree.name_of(name), len(listing[name])) for name in ordered]


def _next_to_open(listing: dict[str, list[str]]) -> str | None:
    sizes = {
        name: len(_children(paths, name)) for name, paths in listing.items() if name.endswith("/")
    }
    room = {
        name: MAX_NAMES if _has_python(listing[name]) and not _NOT_SOURCE.search(name) else _FEW
        for name in sizes
    }
    return min(
        (name for name, size in sizes.items() if len(listing) + size <= room[name]),
        key=lambda name: (-room[name], name.count("/"), sizes[name], name),
        default=None,
    )


def _has_python(paths: list[str]) -> bool:
    return any(path.endswith(".py") for path in paths)


def _children(paths: list[str], prefix: str) -> dict[str, list[str]]:
    children: dict[str, list[str]] = {}
    for path in paths:
        head, slash, _ = path.removeprefix(prefix).partition("/")
        children.setdefault(prefix + head + slash, []).append(path)
    return children


def record_names(tree: Tree, target: Target) -> Iterator[tuple[str, str]]:
    """The name and kind of what is in a module or class. Long modules leave out the members."""
    module = target.file
    if not isinstance(module, Module):
        yield target.name, Kind.FILE
        return
    positions = module.extent(target.position) if target.position else range(1, len(module.records))
    shown = [position for position in positions if module.records[position].kind is not Kind.IMPORT]
    depth = module.records[target.position].depth + 1 if target.position else 0
    is_long = len(shown) > MAX_NAMES
    members = Counter(module.parent(position) for position in shown) if is_long else Counter()
    for position in shown:
        record = module.records[position]
        if not is_long or record.depth <= depth:
            count = members[position] if record.depth == depth else 0
            closed = f", {count} members" if count else ""
            yield tree.name_of(module.path, record.name), f"{record.kind}{closed}"


def completions(tree: Tree, typed: str) -> list[str]:
    """The modules and files that start with `typed` or, after a colon, that module's records."""
    place, colon, _ = typed.partition(":")
    target = tree.find(place) if colon else None
    if target and (module := tree.module(target.path)):
        names = [f"{place}:{record.name}" for record in module.records[1:]]
    else:
        names = [tree.name_of(path) for path in tree.stamps]
    return [name for name in names if name.startswith(typed) and "@" not in name]


def stubs(target: Target) -> str:
    """Signatures and docstrings, with no bodies."""
    module = target.file
    if not isinstance(module, Module):
        return f"# {target.path}: a file of {len(module.data):,} bytes\n"
    whole = range(len(module.records))
    positions = whole if target.position is None else module.extent(target.position)
    records = (module.records[position] for position in positions)
    kept = (stub(record) for record in records if record.kind is not Kind.STATEMENT)
    return "".join(text.rstrip() + "\n" for text in kept if text.strip())


def parts(text: str, size: int) -> list[str]:
    """The text cut into parts of at most `size` characters, at line ends where it can be."""
    cut: list[list[str]] = [[]]
    used = 0
    for line in split_lines(text):
        for start in range(0, len(line), size):
            piece = line[start : start + size]
            if used + len(piece) > size:
                cut.append([])
                used = 0
            cut[-1].append(piece)
            used += len(piece)
    return ["".join(pieces) for pieces in cut]
