"""The class of the object that pytest passes to a test for a fixture's name."""

import ast
import posixpath
from collections.abc import Iterator

from stuart.analysis.modules import Modules
from stuart.analysis.names import dotted_text, is_fixture, statements_in
from stuart.analysis.scopes import Function, analyse


def takes_fixture(function: ast.AST, name: str) -> bool:
    """Whether pytest fills a parameter from the fixture of its name, and no decorator does."""
    if not isinstance(function, Function):
        return False
    marks = " ".join(map(ast.unparse, function.decorator_list))
    is_supplied = name in marks or "patch" in marks
    return (is_fixture(function) or function.name.startswith("test")) and not is_supplied


def fixture_class(modules: Modules, path: str, name: str) -> tuple[str, str] | None:
    """The module of the nearest fixture of a name, and the class of its value as written there."""
    classes = (node for node in modules.syntax(path).body if isinstance(node, ast.ClassDef))
    if any(name in map(_name_of, node.body) for node in classes):
        return None
    for holder in _holders(path):
        if name in modules.binds(holder):
            found = [node for node in modules.syntax(holder).body if _name_of(node) == name]
            made = _class_made_by(found[0]) if len(found) == 1 and is_fixture(found[0]) else ""
            return (holder, made) if made else None
    return None


def _name_of(node: ast.stmt) -> str:
    return node.name if isinstance(node, Function) else ""


def _holders(path: str) -> Iterator[str]:
    yield path
    while path:
        path = posixpath.dirname(path)
        yield posixpath.join(path, "conftest.py")


def _class_made_by(fixture: ast.stmt) -> str:
    """`Cart`, if all that it returns or yields is `Cart(...)`, or a local given only that."""
    body = getattr(fixture, "body", [])
    bindings = analyse(body)[0].bindings
    values: list[ast.expr | None] = []
    for node in statements_in(body):
        given = node.value if isinstance(node, ast.Expr) else node
        if isinstance(given, ast.Return | ast.Yield):
            found = bindings.get(dotted_text(given.value), ())
            values += [binding.value for binding in found] or [given.value]
    classes = {dotted_text(getattr(value, "func", None)) for value in values}
    return classes.pop() if len(classes) == 1 else ""
