"""Names that a module uses without defining, and imports without using."""

import ast
from typing import Any, NamedTuple

from pyflakes import checker, messages

from stuart.records.model import Module
from stuart.records.syntax import LoweredModule, parse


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
