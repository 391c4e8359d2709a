"""The ways in which code can have a word: as a name, an attribute, a keyword or a string."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from stuart.analysis.imports import Imported


class Reference(NamedTuple):
    """A dotted expression. `imported` is the import inside a function that binds its first name."""

    dotted: str
    is_global: bool = True
    imported: Imported | None = None


class ClassStatement(NamedTuple):
    """A class's name and bases. A class inside a function has no `qualname`."""

    qualname: str | None
    bases: tuple[Reference | None, ...]


@dataclass(frozen=True)
class Mention:
    """`member_of` is set for a name in a class's body, `self.word` and `super().word`."""

    start: int
    end: int
    line: int
    member_of: ClassStatement | None


@dataclass(frozen=True)
class NameMention(Mention):
    """A bare name. `locals` are the names bound by the functions or the class around it."""

    reference: Reference
    locals: frozenset[str]


@dataclass(frozen=True)
class AttributeMention(Mention):
    """`owner.word`. `owner_type` annotates the owner, or was called to make it.

    `is_object` says that the owner is a literal, a function or a class, and so not a module.
    `fixture` is the owner's name, if pytest passes it in. `item_of` was called to make the
    collection that a loop takes the owner from.
    """

    owner_start: int
    owner: Reference | None
    owner_type: Reference | None
    is_assigned: bool
    is_object: bool
    fixture: str
    item_of: Reference | None
    locals: frozenset[str]


@dataclass(frozen=True)
class StringMention(Mention):
    """A string literal. `bare_at` is the word's offset, if the string is just the word.

    If it is an argument, `callee` is the last name of what is called, and `first_argument` is the
    one that it follows: `object` and `cart` in `patch.object(cart, "total")`. `label` is the key
    or the variable that holds it, or the call that takes it first, as in `mock.patch()`.
    """

    bare_at: int | None
    callee: str
    first_argument: Reference | None
    is_type: bool
    is_export: bool
    label: str
    is_docstring: bool


@dataclass(frozen=True)
class KeywordMention(Mention):
    """`callee(word=...)`, in a call or a class pattern.

    Where it sets a field of a copy, as in `replace(cart, word=1)`, `field` is like `cart.word`.
    """

    callee: Reference | None
    field: AttributeMention | None = None


def word_pattern(word: str) -> re.Pattern[str]:
    return re.compile(rf"\b{re.escape(word)}\b")
