"""The names that statements bind and read, and tests for some common sorts of statement."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import TypeGuard

from stuart.analysis.scopes import CALL, Definition, Depth, Function, analyse
from stuart.records.kinds import last_name
from stuart.records.lines import with_line_ends

BLOCKS = ("finalbody", "orelse", "handlers", "cases", "body")
# Plain strings, comments and keyword arguments.
_NOT_A_NAME = re.compile(r""""[^"{\n]*"|'[^'{\n]*'|#.*|\b\w+=(?!=)""")
_COLLECTIONS = {
    *("list", "set", "frozenset", "deque", "List", "Set", "FrozenSet"),
    *("Collection", "Sequence", "Iterable", "Iterator"),
}
_NOT_INSPECTING = {
    *("property", "setter", "getter", "deleter", "staticmethod", "classmethod", "abstractmethod"),
    *("overload", "override", "final", "runtime_checkable", "no_type_check", "unique"),
    *("cache", "lru_cache", "cached_property", "wraps", "total_ordering", "singledispatch"),
    *("contextmanager", "asynccontextmanager", "dataclass", "define", "frozen"),
    *("parametrize", "skip", "skipif", "xfail", "patch"),
}


def statements_in(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Statements and those in their blocks, in order, without entering a function or a class."""
    pending = list(nodes)[::-1]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, Definition):
            pending += [child for block in BLOCKS for child in getattr(node, block, ())[::-1]]


def bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that statements bind in their own scope. A star import binds `*`."""
    bound = analyse(nodes, Depth.TOP)[0].bindings
    return {name for name in bound if not all(binding.is_deletion for binding in bound[name])}


def surely_binds(nodes: Iterable[ast.stmt], name: str) -> bool:
    """Whether a name is bound after some statements, whichever branch they take."""
    is_bound = False
    for node in nodes:
        if isinstance(node, ast.If):
            is_bound |= surely_binds(node.body, name) and surely_binds(node.orelse, name)
        elif isinstance(node, ast.Try):
            ways = [node.body + node.orelse, *(handler.body for handler in node.handlers)]
            is_bound |= all(surely_binds(way + node.finalbody, name) for way in ways)
        elif isinstance(node, ast.Delete):
            is_bound &= name not in map(dotted_text, node.targets)
        elif not isinstance(node, ast.For | ast.While | ast.Match):
            is_bound |= isinstance(node, ast.Raise) or name in bound_names([node])
    return is_bound


def needed_names(
    nodes: Iterable[ast.AST], *, at_once: bool = False, annotations: bool = True
) -> set[str]:
    """The module's names and the builtins that statements read.

    With `at_once`, only those read as the statements run, before any function of theirs is called.
    """
    module, regions = analyse(nodes, Depth.CLASSES if at_once else Depth.ALL, annotations)
    return {
        name
        for region in regions
        for dotted, use in region.uses
        if (name := dotted.partition(".")[0]) and region.scope.binder(name, use) is module
    }


def annotation_of(node: ast.AST) -> ast.expr | None:
    return getattr(node, "annotation", None) or getattr(node, "returns", None)


def unsubscripted(node: ast.expr) -> ast.expr:
    """`Base` for `Base[T]`."""
    return node.value if isinstance(node, ast.Subscript) else node


def item_type(annotation: ast.AST | None) -> ast.expr | None:
    """`Cart` for `list[Cart]`, `Iterator[Cart]` and the like."""
    if not (isinstance(annotation, ast.Subscript) and last_name(annotation) in _COLLECTIONS):
        return None
    return None if isinstance(annotation.slice, ast.Tuple) else annotation.slice


def is_type_checking(node: ast.AST) -> TypeGuard[ast.If]:
    return isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING"


def is_main_guard(node: ast.AST) -> bool:
    if not (isinstance(node, ast.If) and isinstance(node.test, ast.Compare)):
        return False
    sides = [node.test.left, *node.test.comparators]
    words = {getattr(side, "id", None) or getattr(side, "value", None) for side in sides}
    return words == {"__name__", "__main__"} and isinstance(node.test.ops[0], ast.Eq)


def is_docstring(node: ast.AST) -> bool:
    return isinstance(_constant(node), str)


def is_filler(node: ast.AST) -> bool:
    """Whether a statement is `pass` or `...`."""
    return isinstance(node, ast.Pass) or _constant(node) is ...


def _constant(node: ast.AST) -> object:
    value = node.value if isinstance(node, ast.Expr) else None
    return value.value if isinstance(value, ast.Constant) else None


def decorators(node: ast.AST | None) -> list[str]:
    """The name of each decorator, without its arguments."""
    found = node.decorator_list if isinstance(node, Definition) else []
    return [ast.unparse(item.func if isinstance(item, ast.Call) else item) for item in found]


def inspecting_decorators(node: ast.AST | None) -> list[str]:
    """The decorators that may read the name or annotations, as a command's or a fixture's do."""
    return [name for name in decorators(node) if name.rpartition(".")[2] not in _NOT_INSPECTING]


def is_overload(node: ast.AST) -> bool:
    return any(name.rpartition(".")[2] == "overload" for name in decorators(node))


def is_fixture(node: ast.AST) -> bool:
    return isinstance(node, Definition) and "fixture" in map(last_name, node.decorator_list)


def is_method(node: ast.AST) -> bool:
    """Whether a function looks like a method: it takes `self` or `cls`, or is static."""
    if not isinstance(node, Function):
        return False
    first = [parameter.arg for parameter in node.args.posonlyargs + node.args.args][:1]
    return first in (["self"], ["cls"]) or "staticmethod" in decorators(node)


def exported(tree: ast.Module) -> list[ast.Constant]:
    """The strings that are put in `__all__`."""
    found = []
    for node in statements_in(tree.body):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr):
            parts = list(ast.walk(node))
            if any(isinstance(part, ast.Name) and part.id == "__all__" for part in parts):
                found += [part for part in parts if isinstance(part, ast.Constant)]
    return [part for part in found if isinstance(part.value, str)]


def dotted_text(node: ast.AST | None, calls: bool = False) -> str:
    """`a.b` for a name with attributes, and with `calls` `a.().b` for `a(x).b`; else empty."""
    steps = ""
    while True:
        if type(node) is ast.Name:
            return node.id + steps
        if type(node) is ast.Attribute:
            steps, node = f".{node.attr}{steps}", node.value
        elif calls and type(node) is ast.Call:
            steps, node = f".{CALL}{steps}", node.func
        elif calls and type(node) is ast.Await:
            node = node.value
        else:
            return ""


def doctest_words(text: str) -> set[str]:
    """The names, not attributes, in a text's doctest examples."""
    examples = re.findall(r"^[ \t]*(?:>>>|\.\.\.) (.*)", with_line_ends(text), re.MULTILINE)
    code = _NOT_A_NAME.sub(" ", "\n".join(examples))
    return set(re.findall(r"(?<![\w.])[^\W\d]\w*", code))
