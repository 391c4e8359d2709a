"""Replace one piece of a text, allowing for the ways in which a model misquotes it."""

import difflib
import re

from stuart.edit.rewrite.indent import indent_unit, reindent
from stuart.edit.rewrite.snippet import ESCAPED_LINE_ENDS, unfenced
from stuart.edit.rewrite.text import Splice, restyled, spliced
from stuart.errors import Refused
from stuart.records.lines import count_lines, indentation, split_lines, with_line_ends
from stuart.records.sequences import shared_start

_LINE_END = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"
_NEXT_DEFINITION = re.compile(r"\n\n(def |async def |class |@)")
_TOKEN = re.compile(r"\w+|\S")
_MID_WORD = re.compile(r"(?<=\w)(?<!\\\w)\w", re.ASCII)
_MAX_PLACES = 1000
_PLACES_SHOWN = 4
_LINES_SHOWN = 12


class OldTextMissing(Refused):
    """The text to replace is not there."""


class Patcher:
    """Replaces text in `name`, whose `text` starts on `first_line` of its file."""

    def __init__(self, name: str, text: str, first_line: int, line_end: str, is_code: bool):
        self._name, self._text, self._first_line = name, text, first_line
        self._line_end, self._is_code = line_end, is_code

    def patched(self, old: str, new: str, *, everywhere: bool = False) -> str:
        """The text with `old` replaced; the same text if that has been done already."""
        old, new = with_line_ends(old), with_line_ends(new)
        if not old.strip():
            raise Refused("`old` is empty. Quote the lines to replace, or those next to the place.")
        if self._is_code:
            old, new = unfenced(old), unfenced(new)
        if self._is_code and old.endswith("\n") and new.strip() not in ("", old.strip()):
            new = new.removesuffix("\n") + "\n"
        done = self._already_new(new)
        places = self._exact(old, new) or self._at_any_margin(old, new)
        # After `a` became `a + b`, the `a` that is left is not a place to patch again.
        grows = old.strip() in new and old.strip() != new.strip()
        if places and grows and all(_is_within(place, done) for place in places):
            return self._text
        if everywhere and len(places) < _MAX_PLACES:
            whole = [place for place in places if not self._cuts_a_word(place)]
            if whole:
                return self._replaced(
                    [place for place in whole if not (grows and _is_within(place, done))]
                )
            del places[1:]
        if len(places) > 1:
            raise self._repeated(places)
        if places and ((old.isidentifier() and not everywhere) or not self._cuts_a_word(places[0])):
            return self._replaced(places)
        if len(done) == 1 and self._is_repeat(old, new, done[0]):
            return self._text
        if places:
            row = count_lines(self._text[: places[0].start])
            raise Refused(
                f"`old` starts or ends inside a name or a number in {self._name}. Quote whole "
                f"words.\n{self._numbered(row, row + min(len(split_lines(old)), _LINES_SHOWN))}"
            )
        raise self._absent(old, done)

    def _replaced(self, places: list[Splice]) -> str:
        """Of two places that overlap, the first is replaced."""
        splices: list[Splice] = []
        for start, end, text in places:
            if not splices or splices[-1].end <= start:
                styled = restyled(self._text[start:end], text, self._line_end)
                splices.append(Splice(start, end, styled))
        return spliced(self._text, splices)

    def _already_new(self, new: str) -> list[Splice]:
        """The places whose text already equals `new`, at any margin."""
        if not new.strip():
            return []
        places = [place for place in self._exact(new, new) if not self._cuts_a_word(place)]
        return places or [
            place
            for place in self._at_any_margin(new, new)
            if with_line_ends(self._text[place.start : place.end]) == place.text
        ]

    def _cuts_a_word(self, place: Splice) -> bool:
        """Whether a place starts or ends inside a name or a number, as `n = 1` in `n = 100`."""
        return self._is_code and any(_MID_WORD.match(self._text, offset) for offset in place[:2])

    def _is_repeat(self, old: str, new: str, place: Splice) -> bool:
        """Whether this patch has been made already, at the `place` that now equals `new`.

        The start or end that `old` and `new` share must occur nowhere else. Unless they share both,
        the place must be whole lines, and as many as `old` has, or a deletion may still be due.
        """
        olds, news = _TOKEN.findall(old), _TOKEN.findall(new)
        head, tail = shared_start(olds, news), shared_start(olds[::-1], news[::-1])[::-1]
        anchors = [r"\s*".join(map(re.escape, part)) for part in (head, tail) if part]
        rest = f"{self._text[: place.start]}\0{self._text[place.end :]}"
        is_located = any(re.search(r"\w", "".join(part)) for part in (head, tail)) and any(
            not re.search(anchor, rest) for anchor in anchors
        )
        is_bounded = len(anchors) == 2 and len(head) + len(tail) <= len(news)
        before, _, after = with_line_ends(rest).partition("\0")
        beside = before.rpartition("\n")[2] + ("" if new[-1] == "\n" else after.partition("\n")[0])
        is_whole = not beside.strip() and new.strip().count("\n") >= old.strip().count("\n")
        return is_located and (is_bounded or is_whole)

    def _exact(self, old: str, new: str) -> list[Splice]:
        pattern = re.compile(_LINE_END.join(map(re.escape, old.split("\n"))))
        places: list[Splice] = []
        match = pattern.search(self._text)
        while match and len(places) < _MAX_PLACES:
            places.append(self._fitted(Splice(*match.span(), new), old))
            match = pattern.search(self._text, match.start() + 1)
        return places

    def _fitted(self, place: Splice, old: str) -> Splice:
        """Allow for a line of code that was quoted without its margin."""
        start, end, new = place
        margin = re.split("[\r\n]", self._text[max(start - 200, 0) : start])[-1]
        if not self._is_code or margin.strip() or old.startswith("\n"):
            return place
        line_end = re.compile(_LINE_END).match(self._text, end)
        if not new and old.endswith("\n"):
            return Splice(start - len(margin), end, "")
        if not new and line_end:
            return Splice(start - len(margin), line_end.end(), "")
        if margin and "\n" in new.strip() and "\n" not in old.strip():
            return Splice(start, end, _continued(margin, old, new))
        return place

    def _at_any_margin(self, old: str, new: str) -> list[Splice]:
        """Whole lines of code that match but for their indentation and trailing spaces."""
        if not self._is_code:
            return []
        olds = old.strip("\n").split("\n")
        pattern = f"[ \t]*{_LINE_END}[ \t]*".join(
            re.escape(line.strip()) or "(?![ \t])" for line in olds
        )
        places = []
        for match in re.finditer(f"(?<![^\r\n])[ \t]*{pattern}[ \t]*(?![^\r\n])", self._text):
            lines = with_line_ends(match[0]).split("\n")
            margins = {
                indentation(given): indentation(real)
                for given, real in zip(olds, lines, strict=False)
                if given.strip()
            }
            text = _with_margins(new.strip("\n"), margins, indent_unit(self._text))
            end = match.end()
            if not new.strip() and (line_end := re.compile(_LINE_END).match(self._text, end)):
                end = line_end.end()
            places.append(Splice(match.start(), end, text))
        return places

    def _repeated(self, places: list[Splice]) -> Refused:
        is_countless = len(places) >= _MAX_PLACES
        count = f"{_MAX_PLACES} or more" if is_countless else len(places)
        other_way = "patch a smaller part" if is_countless else "give `all`"
        rows = [count_lines(self._text[: place.start]) for place in places[:_PLACES_SHOWN]]
        shown = "\n...\n".join(self._numbered(max(row - 1, 0), row + 2) for row in rows)
        return Refused(
            f"`old` occurs {count} times in {self._name}. Quote more of the lines around "
            f"the one you mean, or {other_way}.\n{shown}"
        )

    def _absent(self, old: str, done: list[Splice]) -> Refused:
        if "\\n" in old and self._exact(old.replace("\\n", "\n"), ""):
            return Refused(f"`old` {ESCAPED_LINE_ENDS}")
        row = self._nearest_row(old)
        size = min(old.strip().count("\n") + 1, _LINES_SHOWN)
        hint = ""
        if done:
            line = self._first_line + count_lines(self._text[: done[0].start])
            hint = f"\nLine {line} already reads as `new`. If that is this change, it is done."
        return OldTextMissing(
            f"`old` is not in {self._name}. Quote it exactly. The nearest lines are:\n"
            f"{self._numbered(max(row - 1, 0), row + size + 1)}{hint}"
        )

    def _nearest_row(self, old: str) -> int:
        """The row on which the most similar run of lines starts."""
        wanted = [line.strip()[:200] for line in old.strip().split("\n")[:_LINES_SHOWN]]
        lines = [line.strip()[:200] for line in split_lines(self._text)]
        words = [set(_TOKEN.findall(line)) for line in lines]
        scores = [0.0] * (len(lines) or 1)
        for step, line in enumerate(wanted):
            own = set(_TOKEN.findall(line))
            for row, other in enumerate(words[step:]):
                scores[row] += len(own & other) / (len(own | other) or 1)
        best = sorted(range(len(scores)), key=lambda row: -scores[row])[:20]
        matcher = difflib.SequenceMatcher(None, b="\n".join(wanted))
        ranked = []
        for row in best:
            matcher.set_seq1("\n".join(lines[row : row + len(wanted)]))
            ranked.append((matcher.ratio(), row))
        return max(ranked, key=lambda pair: pair[0])[1]

    def _numbered(self, start: int, end: int) -> str:
        lines = split_lines(self._text)[start:end]
        rows = enumerate(lines, self._first_line + start)
        return "\n".join(f"{number:>5} | {line.rstrip()[:200]}" for number, line in rows)


def _is_within(place: Splice, others: list[Splice]) -> bool:
    return any(other.start <= place.start and place.end <= other.end for other in others)


def _continued(margin: str, old: str, new: str) -> str:
    """`new`, indented to fit where both it and `old` were written without the line's margin."""
    first, *others = [line for line in new.split("\n") if line.strip()]
    full = margin + indentation(old.lstrip("\n"))
    least = min((indentation(line) for line in others), key=len)
    opens = first.partition("#")[0].rstrip().endswith(":")
    is_bare = len(least) <= len(full) if opens else least == indentation(first) != full
    starts_anew = not first.lstrip().startswith("@") and _NEXT_DEFINITION.search(new)
    if not is_bare or starts_anew or (first.lstrip() == old.strip() and least):
        return new
    moved = reindent(new.rstrip("\n") + "\n", full).rstrip("\n")
    return moved.removeprefix(margin) + new[len(new.rstrip("\n")) :]


def _with_margins(new: str, margins: dict[str, str], unit: str | None) -> str:
    """`new` with the indentation that the model used swapped for the file's."""
    first = indentation(new)
    is_nested = all(line.startswith(first) for line in new.split("\n") if line.strip())
    if first in margins and is_nested:
        return reindent(new + "\n", margins[first], unit).removesuffix("\n")
    lines = []
    for line in new.split("\n"):
        given = max(filter(line.startswith, margins), key=len, default=None)
        lines.append(line if given is None or not line else margins[given] + line[len(given) :])
    return "\n".join(lines)
