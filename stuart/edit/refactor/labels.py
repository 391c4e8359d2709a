"""What the code around a string literal calls it."""

import ast
from collections.abc import Mapping

from stuart.analysis.names import dotted_text
from stuart.records.kinds import last_name

_SETS_VARIABLE = ("setdefault", "setenv", "putenv")


def label_of(node: ast.AST, parents: Mapping[ast.AST, ast.AST]) -> str:
    """The key, keyword or variable that holds a string, or `call()` if a call takes it first."""
    while isinstance(parent := parents[node], ast.List | ast.Tuple | ast.Set):
        if node in parent.elts[1:] and _text(parent.elts[parent.elts.index(node) - 1]) == "-m":
            return "-m"
        node = parent
    match parent:
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target) | ast.AugAssign(target):
            return _text(target.slice) if isinstance(target, ast.Subscript) else dotted_text(target)
        case ast.Dict(keys, values) if node in values:
            return _text(keys[values.index(node)])
        case ast.keyword(arg="target" | "name") if isinstance(call := parents[parent], ast.Call):
            return f"{dotted_text(call.func)}()"
        case ast.keyword(arg=str(name)):
            return name
        case ast.Subscript(owner, key) if key is node:
            return dotted_text(owner)
        case ast.Call(function, [first, *_]) if first is node:
            return f"{dotted_text(function)}()"
        case ast.Call(function, [first, *_]):
            return _text(first) if last_name(function) in _SETS_VARIABLE else "argument()"
    return ""


def _text(node: ast.AST | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
