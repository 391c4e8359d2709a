"""Which records are the same in three versions of a module, and the order of their merge."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from stuart.merge.renames import DEFINES, find_renames
from stuart.records.changes import pair_records
from stuart.records.lines import split_lines, usual_line_end
from stuart.records.model import Kind, Module, Record

Key = tuple[str, int]
"""Identifies a record in all versions: (base name, 0), or (identity, count from 1) if added."""

_IMPORTED = re.compile(r"^[ \t]*(from[ \t]+[\w.]+|import[ \t]+[^#\r\n]*[^#\s])", re.MULTILINE)
_DECORATOR = re.compile(r"^[ \t]*@.*\S", re.MULTILINE)


@dataclass
class Side:
    """One version of a module: its records by key, with their neighbours and enclosing classes.

    `tail` is the blank lines that end the file, which stay there whatever is appended.
    """

    tail: str
    records: dict[Key, Record] = field(default_factory=dict)
    above: dict[Key, Key | None] = field(default_factory=dict)
    below: dict[Key | None, Key] = field(default_factory=dict)
    owner: dict[Key, Key | None] = field(default_factory=dict)

    @classmethod
    def of(cls, base: Module, module: Module) -> "Side":
        *records, last = module.records
        lines = split_lines(last.source)
        end = max((row for row, line in enumerate(lines, 1) if line.strip()), default=0)
        side = cls("".join(lines[end:]))
        records.append(replace(last, source="".join(lines[:end])))
        above = None
        owners: list[Key | None] = [None]
        for key, record in zip(_keys(base, module), records, strict=True):
            side.records[key], side.above[key], side.below[above] = record, above, key
            side.owner[key] = owners[record.depth]
            owners[record.depth + 1 :], above = [key], key
        return side


def _keys(base: Module, module: Module) -> Iterator[Key]:
    olds, news = _with_base_names(base, {}), _with_base_names(module, find_renames(base, module))
    origins = {now.name: was for was, now in pair_records(olds, news) if now}
    known = {record.qualname for record in olds} | {"_"}
    added: Counter[str] = Counter()
    for record in news:
        if origin := origins[record.name]:
            yield origin.name, 0
            continue
        identity = record.qualname
        if record.kind is Kind.STATEMENT:
            identity += record.source.strip()
        elif identity in known:
            # A setter and a deleter share their name, as do the cases of a singledispatch.
            identity += "".join(_DECORATOR.findall(record.source)[:1])
        added[identity] += 1
        yield identity, added[identity]


def _with_base_names(module: Module, old_names: Mapping[str, str]) -> tuple[Record, ...]:
    """The records, with renames undone and each import named after what it imports from."""
    records = []
    owners = [""]
    for position, record in enumerate(module.records):
        name = old_names.get(record.qualname, record.short_name)
        if record.kind is Kind.IMPORT and (imported := _IMPORTED.search(record.source)):
            name += imported[1]
        name = owners[record.depth] + name
        owners[record.depth + 1 :] = [f"{name}."]
        records.append(replace(record, name=f"{name}#{position}"))
    return tuple(records)


def merged_order(base: Side, ours: Side, theirs: Side) -> list[Key] | None:
    """Both sides' keys in merged order. None if the sides reordered records in different ways."""
    shared = ours.records.keys() & theirs.records.keys()

    def kept(side: Side) -> list[Key]:
        return [key for key in side.records if key in shared and key in base.records]

    if kept(theirs) not in (kept(base), kept(ours)):
        if kept(ours) != kept(base):
            return None
        ours, theirs = theirs, ours
    # What both added in different places goes where we put it, and anchors nothing.
    anchors = {key for key in shared if key in base.records or ours.above[key] == theirs.above[key]}
    waiting: dict[Key | None, list[Key]] = defaultdict(list)
    anchor = None
    for key in theirs.records:
        if key in anchors:
            anchor = key
        elif key not in shared:
            waiting[anchor].append(key)

    order: list[Key] = []
    pending: list[Key] = []
    for key in ours.records:
        while pending and (key in anchors or _theirs_first(pending[-1], key, base, ours, theirs)):
            order.append(pending.pop())
        order.append(key)
        if key in anchors:
            pending = waiting[key][::-1]
    return order + pending[::-1]


def _theirs_first(their_key: Key, our_key: Key, base: Side, ours: Side, theirs: Side) -> bool:
    """Whether their record precedes ours at the same place, as a class or the imports may need."""
    their_record, our_record = theirs.records[their_key], ours.records[our_key]
    if their_record.depth != our_record.depth:
        return their_record.depth > our_record.depth
    if our_key in base.records or their_key in base.records:
        return our_key not in base.records
    if Kind.IMPORT in (their_record.kind, our_record.kind):
        return _import_rank(their_record) < _import_rank(our_record)
    return our_record.kind is Kind.STATEMENT and their_record.kind is not Kind.STATEMENT


def _import_rank(record: Record) -> tuple[bool, bool, bool, str]:
    found = _IMPORTED.search(record.source) if record.kind is Kind.IMPORT else None
    words = found[1].lower() if found else ""
    return not found, "__future__" not in words, words.startswith("from"), words


def gap_above(key: Key, above: Key | None, base: Side, ours: Side, theirs: Side) -> str:
    """The blank lines between two records: as on a side where they are neighbours, if any."""
    holders = [side for side in (ours, theirs) if key in side.records]
    beside = [side for side in holders if side.above[key] == above]
    gaps = [side.records[key].gap for side in beside or holders]
    if beside or above is None:
        return gaps[-1] if key in base.records and gaps[0] == base.records[key].gap else gaps[0]
    record, other = holders[0].records[key], ours if above in ours.records else theirs
    previous, own_above = other.records[above], holders[0].above[key]
    if not previous.source:
        return ""
    if record.kind is previous.kind is Kind.IMPORT:
        opened_block = own_above and holders[0].records[own_above].kind is not Kind.IMPORT
        return "" if opened_block else min(gaps, key=len)
    follower = other.records[other.below[above]] if above in other.below else None
    if follower and follower.depth == record.depth > previous.depth:
        return follower.gap
    if not (DEFINES.search(previous.source) or DEFINES.search(record.source)):
        return max(gaps, key=len)
    gaps += [follower.gap] if follower and follower.depth == record.depth else []
    has_example = any(gaps) or previous.depth < record.depth or key in base.records
    as_in_pep_8 = usual_line_end(record.source) * (1 if record.depth else 2)
    return max(gaps, key=len) if has_example else as_in_pep_8


def members_keep_their_classes(merged: Mapping[Key, Record], ours: Side, theirs: Side) -> bool:
    """Whether each member is still in its own class, which the other side may have removed."""
    owners: list[Key | None] = [None]
    for key, record in merged.items():
        wanted = (ours if key in ours.records else theirs).owner[key]
        if owners[record.depth : record.depth + 1] != [wanted]:
            return False
        owners[record.depth + 1 :] = [key]
    return True
