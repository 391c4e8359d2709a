"""Finds secret values in what commands print, in the forms that programs usually print them."""

import json
import re
import shlex
from base64 import b64encode
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

from stuart.debug import keep_secret

_SHORTEST = 4
_FRAGMENT = 12
_NO_SECRET = re.compile(r"true|false|none|null|\d{1,5}|\W*", re.IGNORECASE)
# These also occur inside other words, so they are masked only where they stand alone.
_WORD = re.compile(r"\w{1,7}|[a-z]{1,11}")
_TOKEN = re.compile(r"(?!/)(?=.*\d)[\w+/=.~-]{16,256}")
_PASSWORD = re.compile(
    r"://[^:/@\s]*:(\S+)@|://([^:/@\s]{16,})@"
    r"|\b\w*(?:password|passwd|pwd|secret|token|key)=(?:'([^']+)'|([^\s&;]+))",
    re.IGNORECASE,
)
# Where pytest, unittest or Stuart's own limit on output left text out.
_CUT = re.compile(r"\.\.\.|\[\d+ chars\]|\n\[[\d,]+ bytes left out\]\n")

_Span = tuple[int, int, str]


class Masker:
    """Replaces each value with its name in brackets. The log and transcripts also learn of them."""

    def __init__(self, secrets: Iterable[tuple[str, str]]) -> None:
        self._names = {
            form: name
            for name, value in secrets
            for part in _parts(value)
            for form in written_forms(part)
        }
        self._fragments = {
            form[start : start + _FRAGMENT]: name
            for form, name in self._names.items()
            if _TOKEN.fullmatch(form)
            for start in range(len(form) - _FRAGMENT + 1)
        }
        for form in self._names:
            if not _WORD.fullmatch(form):
                keep_secret(form)

    def mask(self, text: str) -> str:
        pieces, done = [], 0
        for start, end, name in sorted(self._spans(text), key=lambda span: (span[0], -span[1])):
            if start >= done:
                pieces += [text[done:start], f"[${name}]"]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def added(self, before: str, after: str) -> str | None:
        """The name of a value that `after` holds more often than `before` did."""
        known = self._names | self._fragments
        more = (form for form in known if len(_places(form, after)) > len(_places(form, before)))
        return next((known[form] for form in more), None)

    def _spans(self, text: str) -> Iterator[_Span]:
        for form, name in (self._names | self._fragments).items():
            yield from ((start, start + len(form), name) for start in _places(form, text))
        for cut in _CUT.finditer(text) if self._names else ():
            yield from self._beside(text, *cut.span())

    def _beside(self, text: str, left: int, right: int) -> Iterator[_Span]:
        """A value's start just before a cut, and its end just after one."""
        before, after = text[max(left - _SHORTEST, 0) : left], text[right : right + _SHORTEST]
        for form, name in self._names.items():
            if _WORD.fullmatch(form):
                continue
            for start in _starts(before, form) if len(before) == _SHORTEST else ():
                if text.endswith(head := form[: start + _SHORTEST], 0, left):
                    yield left - len(head), left, name
            for start in _starts(after, form) if len(after) == _SHORTEST else ():
                if text.startswith(tail := form[start:], right):
                    yield right, right + len(tail), name


def passwords_in(value: str) -> list[str]:
    """The passwords in a URL or a connection string."""
    return ["".join(groups) for groups in _PASSWORD.findall(value)]


def _parts(value: str) -> Iterator[str]:
    """The value, and the pieces of it that programs print alone."""
    lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= _FRAGMENT]
    passwords = passwords_in(value)
    for part in (value, value.strip(), *lines, *passwords, *map(unquote, passwords)):
        if len(part) >= _SHORTEST and not _NO_SECRET.fullmatch(part):
            yield part
        elif part in passwords:
            yield f":{part}@"


def written_forms(text: str) -> set[str]:
    """The text as it is, and as programs quote and encode it."""
    data = text.encode(errors="surrogateescape")
    quoted = {text, repr(text)[1:-1], ascii(text)[1:-1], repr(data)[2:-1]}
    quoted |= {json.dumps(text, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)}
    # pytest shows the repr of text that is itself a repr.
    forms = quoted | {repr(form)[1:-1] for form in quoted}
    forms |= {quote(data), quote(data, safe=""), quote_plus(data), data.decode(errors="replace")}
    forms |= {text.replace("'", "\\'"), shlex.quote(text)[1:-1] if "'" in text else text}
    if len(data) >= _FRAGMENT:
        forms.add(b64encode(data).decode().rstrip("="))
    return forms


def _places(form: str, text: str) -> list[int]:
    if form not in text or not _WORD.fullmatch(form):
        return list(_starts(form, text))
    # An escape or a colour code before a word ends in a letter.
    alone = rf"(?:(?<![\w$])|(?<=\\[nrt])|(?<=\dm)|(?<=%[0-9A-F]{{2}})){form}(?!\w)"
    return [found.start() for found in re.finditer(alone, text)]


def _starts(part: str, text: str) -> Iterator[int]:
    start = -1
    while (start := text.find(part, start + 1)) >= 0:
        yield start
