"""Turn a search request into weighted terms, which hold no FTS5 syntax."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from stuart.index.passages import spaced
from stuart.index.path_roles import PathRole

MAX_WORDS = 32
_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")
_LOOKS_LIKE_CODE = re.compile(r"_|\w\.\w|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}")
_GRAMMAR = """
    a about after all also an and any are as at be because been before being but by can could did do
    does doesn don during each for from had has have how i if in instead into is isn it its just me
    more my no not now of on only or our please rather s should so some t than that the their them
    then there these they this those to too under until via was we were what when where whether
    which while who why will with without would you
"""
# These verbs describe the change, and seldom occur in the code that needs it.
_INTENT = """
    add added adds allow allows avoid better bug change changed correct correctly ensure fix fixed
    fixes handle implement improve incorrect issue make makes new prevent properly refactor remove
    removed simplify support update use used uses using work
"""
_WEIGHTS = dict.fromkeys(_GRAMMAR.split(), 0.0) | dict.fromkeys(_INTENT.split(), 0.3)
_SHORT_FORMS = """
    address:addr application:app argument:arg attribute:attr authentication:auth buffer:buf
    character:char command:cmd configuration:config connection:conn context:ctx database:db
    definition:def destination:dest dictionary:dict directory:dir document:doc documentation:doc
    environment:env error:err exception:exc executable:exe expression:expr extension:ext folder:dir
    function:func identifier:id image:img index:idx information:info initialize:init integer:int
    language:lang length:len library:lib maximum:max message:msg minimum:min module:mod number:num
    object:obj option:opt package:pkg parameter:param previous:prev program:prog reference:ref
    repository:repo request:req response:resp separator:sep sequence:seq signature:sig source:src
    specification:spec string:str temporary:temp temporary:tmp utility:util value:val variable:var
    boolean:bool color:colour constructor:init
"""
_PAIRS = [pair.split(":") for pair in _SHORT_FORMS.split()]
_SHORT_FORM_WEIGHT = 0.7
_ADJACENT_WEIGHT = 0.3
_LATER_WEIGHT = 0.5
_REPEAT_WEIGHT = 0.3
_SENTENCE_END = re.compile(r"\n|(?<=[a-z)`]{2}[.?!]) +(?=[A-Z])")
_FRAME = re.compile(r'\b(\w+)\.py", line \d+, in (\w+)')
_FRAMES = 8
# As in "cart: round the total".
_LABEL = re.compile(r"\A(\w+): ")
_HYPHEN = re.compile(r"-(?<=[a-z]-)(?=[a-z])")
_FEW_WORDS = 5
_WORDS_FOR_ROLE = {
    PathRole.TEST: "test tests fixture fixtures conftest",
    PathRole.AUXILIARY: "example examples benchmark benchmarks migration migrations",
    PathRole.TEXT: "docs documentation readme changelog toml yaml md rst",
}

Term = dict[str, float]
"""One idea in a request: the phrases that spell it, each with its weight."""


@dataclass(frozen=True)
class Query:
    """`names` are the identifiers that the request writes as code, each with its weight.

    `phrase` is its first words, and `roles` are the files that it asks for besides source.
    """

    text: str
    phrase: str
    terms: list[Term]
    names: dict[str, float]
    roles: set[PathRole]


def read_query(text: str) -> Query:
    text = text.strip()
    if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'`" and text[0] not in text[1:-1]:
        text = text[1:-1]
    every = _words(text)
    worth = {word: _WEIGHTS.get(word, 1.0) for word in every}
    if 1 not in worth.values():
        worth = dict.fromkeys(every, 1.0)
    meant = [word for word in worth if worth[word]]
    stress = _stress(text, every)
    words = sorted(meant, key=lambda word: -worth[word] * stress[word])[:MAX_WORDS]
    terms = [_spellings(word, worth[word] * stress[word]) for word in words]
    pairs = [pair for pair in dict.fromkeys(pairwise(every)) if set(pair).issubset(words)]
    for pair in pairs[:MAX_WORDS]:
        weight = min(stress[word] for word in pair)
        terms.append({" ".join(pair): weight * _ADJACENT_WEIGHT, "".join(pair): weight})
    return Query(text, " ".join(every[:MAX_WORDS]), terms, _names(text), _roles(meant))


def unhyphenated(text: str) -> str:
    """Text with `dry-run` as `dry_run`, so that an option or a key reads as one identifier."""
    return _HYPHEN.sub("_", text)


def _words(text: str) -> list[str]:
    return _WORD.findall(spaced(text).lower())


def _opening(text: str) -> str:
    """The title or first sentence, which in a long request says what the rest is about."""
    return _SENTENCE_END.split(text, maxsplit=1)[0]


def _stress(text: str, words: list[str]) -> dict[str, float]:
    opening = set(_words(_opening(text)))
    return {
        word: (1 if word in opening else _LATER_WEIGHT) * (1 + _REPEAT_WEIGHT * math.log(count))
        for word, count in Counter(words).items()
    }


def _names(text: str) -> dict[str, float]:
    label = _LABEL.findall(text)
    text = unhyphenated(text).replace("::", ".").replace(":", ".")
    frames = [f"{module}.{function}" for module, function in _FRAME.findall(text)]
    written = (match[0] for match in _NAME.finditer(text) if _is_code(match))
    # The last frames of a traceback are the nearest to its cause.
    names = list(dict.fromkeys([*label, *frames[-_FRAMES:], *written]))[:MAX_WORDS]
    opening = _opening(text)
    return {name: 1 if name in opening else _LATER_WEIGHT for name in names}


def _roles(words: list[str]) -> set[PathRole]:
    """A long request may ask for a test, or give an example, without being a search for one."""
    asking = words if len(words) <= _FEW_WORDS else words[:2]
    return {role for role, signs in _WORDS_FOR_ROLE.items() if set(signs.split()) & set(asking)}


def _spellings(word: str, weight: float) -> Term:
    pairs = (*_PAIRS, *(pair[::-1] for pair in _PAIRS))
    others = (other for form, other in pairs if word in (form, f"{form}s"))
    return {word: weight} | dict.fromkeys(others, weight * _SHORT_FORM_WEIGHT)


def _is_code(name: re.Match[str]) -> bool:
    following = name.string[name.end() : name.end() + 1]
    return (
        name[0] == name.string or following in ("`", "(") or bool(_LOOKS_LIKE_CODE.search(name[0]))
    )
