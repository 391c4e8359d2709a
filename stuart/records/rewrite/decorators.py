"""What a definition's decorators say about it."""

import ast

from stuart.records.rewrite.names import Definition

_BLIND = {
    *("property", "setter", "getter", "deleter", "staticmethod", "classmethod", "abstractmethod"),
    *("overload", "override", "final", "runtime_checkable", "no_type_check", "unique"),
    *("cache", "lru_cache", "cached_property", "wraps", "total_ordering", "singledispatch"),
    *("contextmanager", "asynccontextmanager", "dataclass", "define", "frozen"),
    *("parametrize", "skip", "skipif", "xfail", "patch"),
}


def decorators(node: ast.AST) -> list[str]:
    """Each without its arguments, which an edit may change."""
    found = node.decorator_list if isinstance(node, Definition) else []
    return [ast.unparse(one.func if isinstance(one, ast.Call) else one) for one in found]


def curious_decorators(node: ast.AST) -> list[str]:
    """Those that may read the definition's name or annotations, as a command or a fixture does."""
    return [one for one in decorators(node) if one.rpartition(".")[2] not in _BLIND]
