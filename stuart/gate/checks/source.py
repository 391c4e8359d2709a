"""Syntax errors and undefined names in the changed Python files. Runs no project code."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace

from stuart.gate.checks.novelty import new_findings, record_at
from stuart.gate.verdict import Finding
from stuart.records.lines import indentation, split_lines
from stuart.records.lint import undefined_names
from stuart.records.model import File, Kind, Mode, Module, Record
from stuart.records.split import read_with_cause
from stuart.records.syntax import LoweredModule, parse
from stuart.records.tree import Tree

SYNTAX, NAMES = "syntax", "names"
_WAIVED = re.compile(r"#\s*noqa(?!:)|#\s*noqa:.*\bF82[12]\b", re.IGNORECASE)
_GLOBAL = re.compile(r"\bglobal\s")


def source_findings(base: Tree, tree: Tree) -> list[Finding]:
    paths = [path for path in base.differences(tree) if path.endswith(".py")]
    before = {file.path: file for file in base.files(paths)}
    after = sorted(tree.files(paths), key=lambda file: file.path)
    if all(_is_surely_no_worse(before.get(file.path), file) for file in after):
        return []
    now = [finding for file in after for finding in _findings_in(tree, file)]
    if not now:
        return []
    old = [finding for file in before.values() for finding in _findings_in(base, file)]
    # A file that could not be parsed before, such as Python 2 test data, may stay so.
    unparsed = {path for path, file in before.items() if _is_unparsed(file)}
    return [finding for finding in new_findings(now, old) if finding.name not in unparsed]


def _is_unparsed(file: File) -> bool:
    return not isinstance(file, Module) and file.mode is not Mode.LINK


def _findings_in(tree: Tree, file: File) -> Iterator[Finding]:
    if not isinstance(file, Module):
        if cause := read_with_cause(file.path, file.data, file.mode)[1]:
            yield Finding(SYNTAX, cause, file.path)
    elif error := _compile_error(file):
        yield Finding(SYNTAX, error.msg, record_at(tree, file, error.lineno or 1))
    elif undefined := undefined_names(file):
        lines = split_lines(file.text)
        for name, line in undefined:
            if not _WAIVED.search("".join(lines[line - 1 : line])):
                yield Finding(NAMES, f"undefined name {name!r}", record_at(tree, file, line))


def _compile_error(module: Module) -> SyntaxError | None:
    """What parses but does not compile, such as `return` outside a function."""
    try:
        syntax = parse(module.text)
        if not isinstance(syntax, LoweredModule):
            with warnings.catch_warnings(action="ignore"):
                compile(syntax, "<module>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (RecursionError, MemoryError):
        # Too deep to compile from a tree; the tests still judge the module.
        return None
    return None


def _is_surely_no_worse(before: File | None, after: File) -> bool:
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
    return not _compile_error(outline) and not undefined_names(outline)


def _is_plain_function(record: Record) -> bool:
    return record.kind is Kind.FUNCTION and not _GLOBAL.search(record.source)


def _stub(function: Record, used: set[str]) -> Record:
    code = (line for line in split_lines(function.source) if line.strip()[:1] not in ("", "#"))
    statement = f"{function.short_name} = 0" if function.short_name in used else "pass"
    return replace(function, source=f"{indentation(next(code))}{statement}\n")
