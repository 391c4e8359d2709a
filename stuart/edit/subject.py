"""The one name that a call is about, which may be only a part of a record."""

import re
from typing import NamedTuple

from stuart.edit.rewrite.body import node_at
from stuart.edit.rewrite.decorators import decorators
from stuart.edit.rewrite.text import syntax_of
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.index.lookup import locate
from stuart.records.model import Mode, Module
from stuart.records.tree import Target, Tree


class Subject(NamedTuple):
    """`qualname` is the record's own, or a name bound in it: `Cart.limit`, `b` in `a = b = 1`."""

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


def editable_module(target: Target) -> Module:
    if isinstance(target.file, Module):
        return target.file
    if target.file.mode is Mode.LINK:
        raise Refused(f"{target.path} is a link, which is never followed. Edit what it points to.")
    if target.path.endswith(".py"):
        raise Refused(f"{target.path} is kept whole, as it does not parse. Repair it with patch.")
    raise Refused(f"{target.path} is not Python. Use put_file or patch.")


def refuse_ambiguity(target: Target, given: str, among_alike: bool = False) -> None:
    """Refuse a name without a number that several definitions have.

    With `among_alike`, one that has decorators of its own, as a getter does, needs no number.
    """
    module, record = target.file, target.record
    if not (record and isinstance(module, Module)) or re.search(r"[#:]\d+$", given.strip()):
        return
    found = [at for at, one in enumerate(module.records) if one.qualname == record.qualname]
    if len(found) < 2 or record.is_nameless:
        return
    marks = [decorators(node_at(module, at, syntax_of(module.text))) for at in found]
    if not among_alike or marks.count(marks[0]) > 1:
        choices = (
            f"{target.name}#{n} (line {module.first_line(at)})" for n, at in enumerate(found, 1)
        )
        raise Refused(
            f"{target.name} is defined {len(found)} times. Name one of {', '.join(choices)}."
        )
