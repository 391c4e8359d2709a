"""Definitions that one side of a merge renamed."""

import re
from collections.abc import Hashable, Iterator

from stuart.records.changes import unique_matches
from stuart.records.model import Module, Record

DEFINES = re.compile(r"^[ \t]*(?:async[ \t]+)?(?:def|class)[ \t]", re.MULTILINE)
# A rename changes the definition alone, or its recursive calls too, or every mention. Either name
# may also be a word of the docstring, or a local, that stays as it is.
_RENAME_PATTERNS = (r"(\b(?:def|class)[ \t]+){}\b", r"()\b{}(?=\()", r"()\b{}\b")


def find_renames(base: Module, module: Module) -> dict[str, str]:
    """From new qualified name to old short name, where only one definition has the same text."""
    found: dict[str, str] = {}
    for pattern in _RENAME_PATTERNS:
        added, removed = _only_in(module, base, pattern), _only_in(base, module, pattern)
        found |= {new: old.rpartition(".")[2] for new, old in unique_matches(added, removed)}
    return found


def merge_rename_and_edit(base: Record, ours: Record, theirs: Record) -> str | None:
    """If one side only renamed the record, the other side's source with that new name."""
    # A merge by lines would conflict on an edit next to the `def` line, as in a docstring.
    for renamed, edited in ((ours, theirs), (theirs, ours)):
        if renamed.short_name != base.short_name == edited.short_name:
            for pattern in _RENAME_PATTERNS:
                if _renamed_source(base, renamed.short_name, pattern) == renamed.source:
                    return _renamed_source(edited, renamed.short_name, pattern)
    return None


def _renamed_source(record: Record, name: str, pattern: str) -> str:
    old_name = pattern.format(re.escape(record.short_name))
    return re.sub(old_name, lambda found: found[1] + name, record.source)


def _only_in(module: Module, other: Module, pattern: str) -> Iterator[tuple[Hashable, str]]:
    """The definitions that `other` lacks: a key that a rename leaves alone, and the name."""
    for position, record in enumerate(module.records):
        if record.name not in other.positions and DEFINES.search(record.source):
            members = (module.records[member].short_name for member in module.extent(position)[1:])
            owner = record.qualname.rpartition(".")[0]
            yield (owner, _renamed_source(record, "\0", pattern).strip(), *members), record.qualname
