"""Find a name in strings and documents: in dotted paths, doctests, links and template tags."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_EXAMPLE = re.compile(r"(?<![^\r\n])[ \t]*(?:>>>|\.\.\.) [^\r\n]*|(?<=[\"'])>>> [^\r\n]*")
_EXAMPLE_WITH_OUTPUT = re.compile(r">>> [^\r\n]*(?:(?:\r\n|\r|\n)[ \t]*\S[^\r\n]*)*")
_LINK = re.compile(
    r"(:(func|class|data|const|exc|obj):`([^`<]*<)?[~.!]*"
    r"|\.\. (auto)?(function|class|data|exception|decorator):: *)$"
)
_CURRENT_MODULE = re.compile(r"\.\. (?:py:)?(?:auto|current)?module:: *([\w.]+)")
_READS_NAMES = re.compile(r"__(qual)?name__|__all__|__dict__|\b(dir|vars|help)\(|Traceback")
_BEFORE_NAME = re.compile(r"(<[^>]*|\w\.)$")
_FROM = re.compile(r"\bfrom\s+([\w.]+)\s+import\b[\w\s,(]*$")
_TAIL = re.compile(r"(?:[.:][^\W\d]\w*)*")
_OPEN_TAG = re.compile(r"(?<!\$)\{[{%](?:(?![}%]\}).)*$", re.DOTALL)
_LITERAL = re.compile(r"\"[^\"]*\"|'[^']*'|#.*")


class Occurrence(NamedTuple):
    """A word in prose. `owner` is the dotted name before it: empty if none, None if unknown.

    The whole dotted name runs from `owner_start` to `path_end`, and `lead` precedes it on its line.
    `origin` is the module after `from`, in an import. `in_output` marks a doctest's output that may
    print the name: in a repr, a call or a path, or after an example that reads names.
    `current_module` is the one that a bare name in a Sphinx directive or its list stands under.
    """

    start: int
    end: int
    owner: str | None
    owner_start: int
    path_end: int
    lead: str
    in_example: bool
    in_output: bool
    in_template: bool
    is_link: bool
    origin: str | None
    current_module: str


def occurrences(text: str, word: str, start: int, end: int) -> Iterator[Occurrence]:
    """The occurrences of a word between two offsets."""
    examples = [found.span() for found in _EXAMPLE.finditer(text, start, end)]
    sessions = [found.span() for found in _EXAMPLE_WITH_OUTPUT.finditer(text, start, end)]
    for match in re.compile(rf"\b{re.escape(word)}\b").finditer(text, start, end):
        at = match.start()
        before = text[max(at - 300, start) : at]
        line = re.split("[\r\n]", before)[-1]
        session = next((text[first:last] for first, last in sessions if first <= at < last), "")
        example = next((span for span in examples if span[0] <= at < span[1] and session), None)
        path = re.search(r"(?<![\w.])([^\W\d][\w.]*(?::[^\W\d][\w.]*)?)[.:]$", line)
        is_link = bool(_LINK.search(line[: path.start() if path else None]))
        owner = path[1] if path else None if line.endswith(".") and not is_link else ""
        in_code = example is not None and not any(
            literal.start() <= at < literal.end() for literal in _LITERAL.finditer(text, *example)
        )
        if in_code and not owner and re.match(r"=(?!=)", text[match.end() : match.end() + 2]):
            continue
        if in_code and line.endswith(":"):
            owner = ""
        origin = _FROM.search(line) if in_code or not session else None
        owner_start = at - len(owner) - 1 if owner else at
        in_output = bool(session) and example is None
        if in_output and not (
            word[0].isupper()
            or _READS_NAMES.search(session)
            or _BEFORE_NAME.search(line)
            or text.startswith("(", match.end())
        ):
            continue
        is_alone = line.isspace() and text[match.end() : match.end() + 1] in "\r\n"
        is_entry = not owner and ((is_link and ".. " in line) or ":members:" in line or is_alone)
        above = _CURRENT_MODULE.findall(text, start, at) if is_entry and not session else []
        tail = _TAIL.match(text, match.end(), end)
        yield Occurrence(
            *match.span(),
            owner=owner and owner.replace(":", "."),
            owner_start=owner_start,
            path_end=tail.end() if tail else match.end(),
            lead=line[: len(line) - (at - owner_start)],
            in_example=in_code,
            in_output=in_output,
            in_template=bool(_OPEN_TAG.search(before)),
            is_link=is_link,
            origin=origin and origin[1],
            current_module=above[-1] if above else "",
        )


@lru_cache(maxsize=4)
def example_imports(text: str) -> dict[str, str]:
    """What the names that doctests import stand for. The result is shared, so do not change it."""
    return _meanings(_EXAMPLE.findall(text))


@lru_cache(maxsize=4)
def quoted_imports(text: str) -> dict[str, str]:
    """As `example_imports`, for the imports in a page's blocks of code."""
    return _meanings(re.findall(r"^[ \t]*from [\w.]+ import .*", text, re.MULTILINE))


def _meanings(lines: list[str]) -> dict[str, str]:
    meanings = {}
    for example in lines:
        found = re.search(r"(?:from\s+([\w.]+)\s+)?import\s+([\w., ]+)", example)
        for item in found[2].split(",") if found else ():
            name, _, alias = item.strip().partition(" as ")
            if found and found[1]:
                meanings[alias or name] = f"{found[1]}.{name}"
            else:
                meanings[alias or name] = name
    return meanings


def example_class(text: str, place: Occurrence) -> str:
    """`Cart` for `cart.total` in a doctest, if the last example to bind `cart` was `Cart(...)`."""
    name = re.escape(place.owner or "")
    start = max(text.rfind(quotes, 0, place.start) for quotes in ('"""', "'''")) + 1
    binds = re.compile(
        rf"\b{name}\b[\w, ()]*(=(?!=)|\bin\b)|\b(as|import|def|lambda)\b.*\b{name}\b"
    )
    examples = [line for line in _EXAMPLE.findall(text, start, place.start) if binds.search(line)]
    made = examples and re.fullmatch(rf"\s*>>> {name} = ([\w.]+)\([^()]*\)\s*", examples[-1])
    return made[1] if made else ""


def expanded(dotted: str, meanings: dict[str, str]) -> str:
    root, dot, rest = dotted.partition(".")
    return meanings.get(root, root) + dot + rest
