"""Names that a module uses without defining, and imports without using."""

import ast
import re
from dataclasses import replace
from typing import Any, NamedTuple

from pyflakes import checker, messages

from stuart.records.lines import indentation, split_lines
from stuart.records.model import File, Kind, Module, Record
from stuart.records.syntax import LoweredModule, compile_error, parse

_GLOBAL = re.compile(r"\bglobal\s")


class NameAt(NamedTuple):
    name: str
    line: int


def undefined_names(module: Module) -> list[NameAt]:
    return _findings(module, (messages.UndefinedName, messages.UndefinedExport))


def unused_imports(module: Module) -> list[NameAt]:
    """Each as pyflakes spells it: `os`, `os.path as p`, `typing.Any`."""
    return _findings(module, (messages.UnusedImport,))


def _findings(module: Module, wanted: tuple[Any, ...]) -> list[NameAt]:
    tree = parse(module.text)
    known = tree.type_parameter_names if isinstance(tree, LoweredModule) else ()
    try:
        found = checker.Checker(ast.Module(tree.body, []), module.path, builtins=known).messages
    except RecursionError:
        # Too deep for a recursive walk; the tests still judge the module.
        return []
    names = [NameAt(one.message_args[0], one.lineno) for one in found if isinstance(one, wanted)]
    return sorted(names, key=lambda one: one.line)


def is_surely_no_worse(before: File | None, after: File) -> bool:
    """A quick all-clear for the usual edit, which leaves each name bound where it was.

    Only the changed functions can then have new findings, so the others' bodies are left out.
    """
    if not (isinstance(before, Module) and isinstance(after, Module)):
        return False
    old, new = set(before.records), set(after.records)
    functions = {record.name for record in after.records if record.kind is Kind.FUNCTION}
    if not all(_is_plain_function(record) and record.name in functions for record in old - new):
        return False
    order = [after.positions[record.name] for record in before.records]
    if order != sorted(order):
        return False
    if any(record.kind is Kind.STATEMENT or "__future__" in record.source for record in new - old):
        return False
    skipped = {record for record in old & new if _is_plain_function(record)}
    shown = "".join(record.source for record in after.records if record not in skipped)
    words = set(re.findall(r"\w+", shown))
    records = [_stub(one, words) if one in skipped else one for one in after.records]
    outline = replace(after, records=tuple(records))
    return not compile_error(outline.text) and not undefined_names(outline)


def _is_plain_function(record: Record) -> bool:
    return record.kind is Kind.FUNCTION and not _GLOBAL.search(record.source)


def _stub(function: Record, used: set[str]) -> Record:
    code = (line for line in split_lines(function.source) if line.strip()[:1] not in ("", "#"))
    statement = f"{function.short_name} = 0" if function.short_name in used else "pass"
    return replace(function, source=f"{indentation(next(code))}{statement}\n")
