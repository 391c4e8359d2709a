"""Turn a search request into weighted terms, which hold no FTS5 syntax."""

import re
from dataclasses import dataclass
from itertools import pairwise

from stuart.index.passages import spaced

MAX_WORDS = 48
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

Term = dict[str, float]
"""One idea in a request: the phrases that spell it, each with its weight."""


@dataclass(frozen=True)
class Query:
    """`names` are the identifiers that the request writes as code; `phrase` is all of its words."""

    text: str
    phrase: str
    terms: list[Term]
    names: list[str]


def read_query(text: str) -> Query:
    text = text.strip()
    if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'`" and text[0] not in text[1:-1]:
        text = text[1:-1]
    every = _WORD.findall(spaced(text).lower())
    weights = {word: _WEIGHTS.get(word, 1.0) for word in every}
    if 1 not in weights.values():
        weights = dict.fromkeys(every, 1.0)
    words = [word for word, weight in weights.items() if weight][:MAX_WORDS]
    terms = [_spellings(word, weights[word]) for word in words]
    pairs = [pair for pair in dict.fromkeys(pairwise(every)) if set(pair).issubset(words)]
    terms += [{" ".join(pair): _ADJACENT_WEIGHT, "".join(pair): 1.0} for pair in pairs[:MAX_WORDS]]
    names = dict.fromkeys(
        match[0] for match in _NAME.finditer(text.replace(":", ".")) if _is_code(match)
    )
    return Query(text, " ".join(every[:MAX_WORDS]), terms, list(names)[:MAX_WORDS])


def _spellings(word: str, weight: float) -> Term:
    pairs = (*_PAIRS, *(pair[::-1] for pair in _PAIRS))
    others = (other for form, other in pairs if word in (form, f"{form}s"))
    return {word: weight} | dict.fromkeys(others, weight * _SHORT_FORM_WEIGHT)


def _is_code(name: re.Match[str]) -> bool:
    following = name.string[name.end() : name.end() + 1]
    return (
        name[0] == name.string or following in ("`", "(") or bool(_LOOKS_LIKE_CODE.search(name[0]))
    )
