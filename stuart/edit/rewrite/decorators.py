"""What sort of definition a statement is, mostly by its decorators."""

import ast

from stuart.analysis.scopes import Definition, Function

_BLIND = {
    *("property", "setter", "getter", "deleter", "staticmethod", "classmethod", "abstractmethod"),
    *("overload", "override", "final", "runtime_checkable", "no_type_check", "unique"),
    *("cache", "lru_cache", "cached_property", "wraps", "total_ordering", "singledispatch"),
    *("contextmanager", "asynccontextmanager", "dataclass", "define", "frozen"),
    *("parametrize", "skip", "skipif", "xfail", "patch"),
}


def decorators(node: ast.AST | None) -> list[str]:
    """Each without its arguments, which an edit may change."""
    found = node.decorator_list if isinstance(node, Definition) else []
    return [ast.unparse(one.func if isinstance(one, ast.Call) else one) for one in found]


def curious_decorators(node: ast.AST) -> list[str]:
    """Those that may read the definition's name or annotations, as a command or a fixture does."""
    return [one for one in decorators(node) if one.rpartition(".")[2] not in _BLIND]


def is_overload(node: ast.AST) -> bool:
    return any(name.rpartition(".")[2] == "overload" for name in decorators(node))


def is_method(node: ast.AST) -> bool:
    """Whether a function is written for a class, wherever it stands."""
    if not isinstance(node, Function):
        return False
    first = [one.arg for one in node.args.posonlyargs + node.args.args][:1]
    return first in (["self"], ["cls"]) or "staticmethod" in decorators(node)
