"""Work out which name a rename, move or remove is about. It may be only a part of a record."""

import ast
import re
from typing import NamedTuple

from stuart.analysis.locating import import_name
from stuart.analysis.names import decorators
from stuart.edit.rewrite.body import node_at
from stuart.edit.rewrite.text import syntax_of
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.index.lookup import locate
from stuart.records.model import Mode, Module
from stuart.records.tree import Target, Tree


class Subject(NamedTuple):
    """A record, and its own `qualname` or one bound inside it: `Cart.limit`, `b` in `a = b = 1`."""

    target: Target
    qualname: str

    @property
    def is_part(self) -> bool:
        return self.target.record is not None and self.qualname != self.target.record.qualname

    @property
    def owner(self) -> str:
        return self.qualname.rpartition(".")[0]

    @property
    def word(self) -> str:
        return self.qualname.rpartition(".")[2]


def subject_of(tree: Tree, index: Index, name: str) -> Subject:
    target = locate(tree, index, name)
    record = target.record
    if record is None:
        return Subject(target, "")
    *_, above, word = ["", *re.split(r"[.:]+", name.strip().strip("`").removesuffix("()"))]
    if not word.isidentifier() or word == record.short_name:
        return Subject(target, record.qualname)
    is_attribute = (
        above == record.short_name and target.name.rpartition(":")[0] + f":{word}" != name
    )
    owner = record.qualname if is_attribute else record.qualname.rpartition(".")[0]
    return Subject(target, f"{owner}.{word}".lstrip("."))


def whole_module(tree: Tree, target: Target) -> Subject:
    """A target's module as a subject, under the name that imports it."""
    return Subject(target, import_name(tree, target.path))


def editable_module(target: Target) -> Module:
    if isinstance(target.file, Module):
        return target.file
    if target.file.mode is Mode.LINK:
        raise Refused(f"{target.path} is a link, which is never followed. Edit what it points to.")
    if target.path.endswith(".py"):
        raise Refused(f"{target.path} is kept whole, as it does not parse. Repair it with patch.")
    raise Refused(f"{target.path} is not Python. Use put_file or patch.")


def definitions_of(module: Module, qualname: str) -> dict[int, ast.stmt | None]:
    """The statement of each record that has a name, by position."""
    positions = (
        position for position, record in enumerate(module.records) if record.qualname == qualname
    )
    return {position: node_at(module, position, syntax_of(module.text)) for position in positions}


def refuse_ambiguity(target: Target, given: str, among_alike: bool = False) -> None:
    """Refuse a name that is defined several times and was given without `#N`.

    With `among_alike`, allow it if its decorators set the first apart, as those of a getter do.
    """
    module, record = target.file, target.record
    if not (record and isinstance(module, Module)) or re.search(r"[#:]\d+$", given.strip()):
        return
    if record.is_nameless or f"{record.qualname}#2" not in module.positions:
        return
    found = definitions_of(module, record.qualname)
    marks = list(map(decorators, found.values()))
    if not among_alike or marks.count(marks[0]) > 1:
        choices = (
            f"{target.name}#{number} (line {module.first_line(position)})"
            for number, position in enumerate(found, 1)
        )
        raise Refused(
            f"{target.name} is defined {len(found)} times. Name one of {', '.join(choices)}."
        )
