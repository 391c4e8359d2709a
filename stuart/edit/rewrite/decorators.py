"""Questions about a definition's decorators."""

import ast

from stuart.analysis.scopes import Definition, Function

_NOT_INSPECTING = {
    *("property", "setter", "getter", "deleter", "staticmethod", "classmethod", "abstractmethod"),
    *("overload", "override", "final", "runtime_checkable", "no_type_check", "unique"),
    *("cache", "lru_cache", "cached_property", "wraps", "total_ordering", "singledispatch"),
    *("contextmanager", "asynccontextmanager", "dataclass", "define", "frozen"),
    *("parametrize", "skip", "skipif", "xfail", "patch"),
}


def decorators(node: ast.AST | None) -> list[str]:
    """The name of each decorator, without its arguments."""
    found = node.decorator_list if isinstance(node, Definition) else []
    return [ast.unparse(item.func if isinstance(item, ast.Call) else item) for item in found]


def inspecting_decorators(node: ast.AST) -> list[str]:
    """The decorators that may read the name or annotations, as a command's or a fixture's do."""
    return [name for name in decorators(node) if name.rpartition(".")[2] not in _NOT_INSPECTING]


def is_overload(node: ast.AST) -> bool:
    return any(name.rpartition(".")[2] == "overload" for name in decorators(node))


def is_method(node: ast.AST) -> bool:
    """Whether a function looks like a method: it takes `self` or `cls`, or is static."""
    if not isinstance(node, Function):
        return False
    first = [parameter.arg for parameter in node.args.posonlyargs + node.args.args][:1]
    return first in (["self"], ["cls"]) or "staticmethod" in decorators(node)
