"""Replace one member of a JSON object, and keep every other byte of the text."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|(//[^\r\n]*|/\*.*?\*/)', re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    key: str
    start: int
    value_start: int
    end: int


def without_comments(text: str) -> str:
    """Blanked, so that everything else keeps its place."""
    return _STRING_OR_COMMENT.sub(
        lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text
    )


def with_member(text: str, key: str, value: Any) -> str:
    """`text` is an object. None removes the member. A comment at risk is a ValueError."""
    bare = without_comments(text)
    members = list(_members(bare))
    newline = "\r\n" if "\r\n" in text else "\n"
    first_line = re.search(r'^[ \t]+(?=")', bare, re.MULTILINE)
    indent = first_line[0] if first_line else "  "
    written = json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", newline + indent)
    opening = bare.index("{") + 1
    # Of a repeated key, parsers keep the last.
    at = max((at for at, member in enumerate(members) if member.key == key), default=None)
    if at is None:
        # First, because the last member may have a comment where its comma would go.
        new = f'{newline}{indent}"{key}": {written}{"," if members else newline}'
        return text[:opening] + new + text[opening:]
    member = members[at]
    if text[member.start : member.end] != bare[member.start : member.end]:
        raise ValueError(f'a comment inside "{key}" would be lost')
    if value is not None:
        return text[: member.value_start] + written + text[member.end :]
    start = len(text[: member.start].rstrip())
    # A line comment before the member still needs its line end.
    start = start if text[start - 1] == bare[start - 1] else member.start
    if at + 1 < len(members):
        comma = bare.index(",", member.end)
        return text[:start] + text[member.end : comma] + text[comma + 1 :]
    comma = bare.rfind(",", 0, member.start) if at else start
    return text[:comma] + text[comma + 1 : start] + text[member.end :]


def _members(bare: str) -> Iterator[_Member]:
    def next_token(after: int) -> int:
        return after + len((_BETWEEN.match(bare, after) or [""])[0])

    decode, start = json.JSONDecoder().raw_decode, next_token(bare.index("{") + 1)
    while bare[start] != "}":
        key, key_end = decode(bare, start)
        _, end = decode(bare, value_start := next_token(key_end))
        yield _Member(key, start, value_start, end)
        start = next_token(end)
