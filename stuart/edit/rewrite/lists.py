"""Add and remove items of a comma-separated list, in the layout that it has."""

import re
from collections.abc import Collection, Sequence

from stuart.edit.rewrite.text import Located, SourceText, Splice
from stuart.records.lines import usual_line_end

_COMMA = re.compile(r"[ \t]*,[ \t]*")
_REST_OF_LINE = re.compile(r"[ \t]*,?[ \t]*(#.*)?\s*")


def with_item(source: SourceText, items: Sequence[Located], index: int, text: str) -> list[Splice]:
    """Splices that make `text` the item at `index` of a list that is not empty."""
    neighbour = items[min(index, len(items) - 1)]
    start, end = source.start(neighbour), source.end(neighbour)
    if not _has_own_line(source, neighbour) or "," not in source.after(neighbour).partition("#")[0]:
        at, added = (start, f"{text}, ") if index < len(items) else (end, f", {text}")
        return [Splice(at, at, added)]
    at = source.offset(neighbour.lineno + (index == len(items)))
    line = f"{source.before(neighbour)}{text},{usual_line_end(source.after(neighbour))}"
    return [Splice(at, at, line)]


def without_items(
    source: SourceText, items: Sequence[Located], unwanted: Collection[Located]
) -> list[Splice]:
    """Splices that take items out of a list."""
    kept = [item for item in items if item not in unwanted]
    splices = []
    for item in items:
        if item not in unwanted:
            continue
        start, end = source.start(item), source.end(item)
        comma = _COMMA.match(source.text, end)
        same_line = (other for other in kept if other.lineno == item.lineno)
        follows_kept = any(source.start(other) < start for other in same_line)
        is_bare = not kept or kept[-1].lineno < item.lineno
        if _has_own_line(source, item) and (comma or not _is_continued(source, item)):
            start, end = source.offset(item.lineno), source.offset(item.lineno + 1)
        elif follows_kept or (kept and is_bare and _is_continued(source, item)):
            start = source.end(items[items.index(item) - 1])
        elif comma:
            end = comma.end()
        splices.append(Splice(start, end, ""))
    return splices


def _has_own_line(source: SourceText, item: Located) -> bool:
    return not source.before(item).strip() and bool(_REST_OF_LINE.fullmatch(source.after(item)))


def _is_continued(source: SourceText, item: Located) -> bool:
    return item.lineno > 1 and source.lines[item.lineno - 2].rstrip().endswith("\\")
