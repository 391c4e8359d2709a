"""What kind of record a statement is, and what it is called."""

import ast

from stuart.records.model import Kind
from stuart.records.syntax import TypeAlias

_SCHEMA_DECORATORS = {"dataclass", "define", "frozen", "mutable", "attrs", "s"}
_SCHEMA_BASES = {
    *("BaseModel", "RootModel", "BaseSettings", "TypedDict", "NamedTuple", "namedtuple"),
    *("Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"),
}
_TYPE_FACTORIES = {"TypeVar", "NewType", "ParamSpec", "TypeVarTuple", "TypeAliasType"}
GENERICS = {
    *("list", "dict", "set", "frozenset", "tuple", "type", "List", "Dict", "Set", "Tuple", "Type"),
    *("Union", "Optional", "Callable", "Literal", "Annotated"),
    *("Mapping", "Sequence", "Iterable", "Iterator"),
}
_PLAIN_TYPES = {"int", "str", "float", "bool", "bytes", "complex"}


def classify(node: ast.stmt) -> tuple[Kind, str]:
    """A statement's kind of record, and its name without any `#2` suffix."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return Kind.FUNCTION, node.name
        case ast.ClassDef():
            return _class_kind(node), node.name
        case ast.Import() | ast.ImportFrom():
            return Kind.IMPORT, "@import"
        case ast.Assign(targets=[ast.Name(id=name), *_]):
            return _value_kind(node.value), name
        case ast.AnnAssign(target=ast.Name(id=name)):
            return Kind.TYPE if last_name(node.annotation) == "TypeAlias" else Kind.CONSTANT, name
    if isinstance(node, TypeAlias):
        return Kind.TYPE, node.name.id
    return Kind.STATEMENT, "@statement"


def last_name(node: ast.expr) -> str:
    """`c` for `a.b.c`, `a.b.c(...)` and `a.b.c[...]`; otherwise empty."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _class_kind(node: ast.ClassDef) -> Kind:
    bases = {last_name(base) for base in node.bases}
    if "Protocol" in bases:
        return Kind.TYPE
    if bases & _SCHEMA_BASES or _SCHEMA_DECORATORS & set(map(last_name, node.decorator_list)):
        return Kind.SCHEMA
    return Kind.CLASS


def _value_kind(value: ast.expr) -> Kind:
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Name | ast.Attribute):
        if last_name(value) in _SCHEMA_BASES:
            return Kind.SCHEMA
        return Kind.TYPE if last_name(value) in _TYPE_FACTORIES else Kind.CONSTANT
    while isinstance(value, ast.BinOp) and isinstance(value.op, ast.BitOr):
        if _is_type(value.right) or getattr(value.right, "value", ...) is None:
            return Kind.TYPE
        value = value.left
    return Kind.TYPE if _is_type(value) else Kind.CONSTANT


def _is_type(value: ast.expr) -> bool:
    if isinstance(value, ast.Subscript):
        return last_name(value) in GENERICS
    return isinstance(value, ast.Name) and value.id in _PLAIN_TYPES
