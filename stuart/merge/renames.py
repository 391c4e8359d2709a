"""Definitions that one side of a merge renamed."""

import re
from collections import defaultdict

from stuart.records.model import Module, Record

DEFINES = re.compile(r"^[ \t]*(?:async[ \t]+)?(?:def|class)[ \t]", re.MULTILINE)
# A rename changes the definition alone, or its recursive calls too, or every mention. Either name
# may also be a word of the docstring, or a local, that stays as it is.
_REACHES = (r"(\b(?:def|class)[ \t]+){}\b", r"()\b{}(?=\()", r"()\b{}\b")


def renames(base: Module, module: Module) -> dict[str, str]:
    """Each renamed definition's old short name: it alone reappears with the same text."""
    found = {}
    for reach in _REACHES:
        gone = _texts_missing_from(module, base, reach)
        for text, records in _texts_missing_from(base, module, reach).items():
            if len(records) == len(gone.get(text, ())) == 1:
                found[records[0].qualname] = gone[text][0].short_name
    return found


def rename_replayed(base: Record, ours: Record, theirs: Record) -> str | None:
    """One side's edit under the other's new name. By lines, a docstring's edit would conflict."""
    for renamed, edited in ((ours, theirs), (theirs, ours)):
        if renamed.short_name != base.short_name == edited.short_name:
            for reach in _REACHES:
                if _named(base, renamed.short_name, reach) == renamed.source:
                    return _named(edited, renamed.short_name, reach)
    return None


def _named(record: Record, name: str, reach: str) -> str:
    pattern = reach.format(re.escape(record.short_name))
    return re.sub(pattern, lambda found: found[1] + name, record.source)


def _texts_missing_from(other: Module, module: Module, reach: str) -> dict[str, list[Record]]:
    found = defaultdict(list)
    for position, record in enumerate(module.records):
        if record.name not in other.positions and DEFINES.search(record.source):
            members = (module.records[at].short_name for at in module.extent(position)[1:])
            owner = record.qualname.rpartition(".")[0]
            found["\0".join([owner, _named(record, "\0", reach).strip(), *members])].append(record)
    return found
