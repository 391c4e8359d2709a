"""Names that a module uses without defining, and imports without using."""

import ast
import re
from dataclasses import replace
from typing import Any, NamedTuple

from pyflakes import checker, messages

from stuart.records.lines import indentation, split_lines
from stuart.records.model import File, Kind, Module, Record
from stuart.records.syntax import NewerModule, TypeParameter, compile_error, parse

_GLOBAL = re.compile(r"\bglobal\s")


class NameAt(NamedTuple):
    name: str
    line: int


def undefined_names(module: Module) -> list[NameAt]:
    return _findings(module, (messages.UndefinedName, messages.UndefinedExport))


def newly_undefined(before: Module | None, after: Module) -> list[NameAt]:
    """The undefined names of `after` that were not undefined in `before`."""
    missing = undefined_names(after)
    known = {name for name, _ in undefined_names(before)} if before and missing else set()
    return [finding for finding in missing if finding.name not in known]


def unused_imports(module: Module) -> list[NameAt]:
    """The unused imports, as pyflakes writes them: `os`, `os.path as p`, `typing.Any`."""
    return _findings(module, (messages.UnusedImport,))


def _findings(module: Module, wanted: tuple[Any, ...]) -> list[NameAt]:
    tree = parse(module.text)
    # pyflakes reads no type parameter that libcst parsed, so it is told their names and bounds.
    nodes = ast.walk(tree) if isinstance(tree, NewerModule) else ()
    parameters = [node for node in nodes if isinstance(node, TypeParameter)]
    known = [parameter.name for parameter in parameters]
    bounds = [ast.Expr(part) for parameter in parameters for part in parameter.expressions]
    body = [*tree.body, *bounds] if messages.UnusedImport in wanted else tree.body
    try:
        found = checker.Checker(ast.Module(body, []), module.path, builtins=known).messages
    except RecursionError:
        # Too deep for a recursive walk; the tests still judge the module.
        return []
    relevant = (message for message in found if isinstance(message, wanted))
    names = (NameAt(message.message_args[0], message.lineno) for message in relevant)
    return sorted(names, key=lambda finding: finding.line)


def is_surely_no_worse(before: File | None, after: File) -> bool:
    """Quickly tell that an edit added no compile error or undefined name. False means unknown.

    The usual edit leaves each name bound where it was. Only the changed functions can then have new
    errors, so the bodies of the others are not checked.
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
    records = [_stub(record, words) if record in skipped else record for record in after.records]
    outline = replace(after, records=tuple(records))
    return not compile_error(outline.text) and not undefined_names(outline)


def _is_plain_function(record: Record) -> bool:
    return record.kind is Kind.FUNCTION and not _GLOBAL.search(record.source)


def _stub(function: Record, used: set[str]) -> Record:
    """A one-line statement in place of a function, which binds its name if that is used."""
    code = (line for line in split_lines(function.source) if line.strip()[:1] not in ("", "#"))
    statement = f"{function.short_name} = 0" if function.short_name in used else "pass"
    return replace(function, source=f"{indentation(next(code))}{statement}\n")
