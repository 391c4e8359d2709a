"""Python's scoping rules: from a name used in some scope to a reference that leaves the module."""

import ast
import re
from dataclasses import dataclass, field

from stuart.index.facts import CALL, GLOBAL, MEMBER, SUPER, UNKNOWN, extended
from stuart.records.kinds import last_name

_MAX_ALIASES = 4
_MAX_VALUE_LENGTH = 200
_OPTIONAL_NAME = re.compile(r"(?:Optional\[)?([^\W\d]\w*(?:\.\w+)*)(?:\[.*\]|\]|\s*\|\s*None)?")
_WRAPPERS = {"Optional", "type", "Type", "ClassVar", "Final", "Annotated"}


@dataclass(slots=True)
class Scope:
    """A module, class, function or comprehension.

    `key` is set for the module and for classes that are records. `owner` is the class of the
    method that a scope is, or is in. `names` maps what the scope binds to what is known of its
    value: a finished reference, a dotted expression with the scope to read it in, or None.
    `first_bound` is the position of the first record to bind each name of a class.
    """

    parent: "Scope | None"
    key: str | None = None
    owner: str | None = None
    is_class: bool = False
    is_comprehension: bool = False
    names: dict[str, "str | tuple[Scope, str] | None"] = field(default_factory=dict)
    first_bound: dict[str, int] = field(default_factory=dict)
    globals: set[str] = field(default_factory=set)

    def reference(self, dotted: str, position: int, aliases: int = 0) -> str:
        """What a dotted expression in the record at `position` refers to; empty for a local."""
        name, _, steps = dotted.partition(".")
        if name == "super" and self.owner and steps.startswith(CALL):
            return f"{SUPER}{self.owner} {steps[3:]}"
        if self.is_class and self.first_bound.get(name, position) < position:
            return f"{MEMBER}{self.key} {dotted}"
        scope = self
        while scope.parent and name not in scope.globals:
            if name in scope.names and not scope.is_class:
                value = scope.names[name]
                if isinstance(value, tuple):
                    within, expression = value
                    follow = aliases < _MAX_ALIASES and len(expression) < _MAX_VALUE_LENGTH
                    value = within.reference(expression, position, aliases + 1) if follow else ""
                if value:
                    return extended(value, steps)
                return f"{UNKNOWN} {steps}" if steps and steps != CALL else ""
            scope = scope.parent
        return f"{GLOBAL} {dotted}"


def dotted_value(node: ast.expr | None) -> str:
    """`a.b.().c` for `a.b(x).c`; empty for anything but names, attributes and calls."""
    steps = []
    while isinstance(node, ast.Attribute | ast.Call | ast.Await):
        if isinstance(node, ast.Call):
            steps.append(CALL)
            node = node.func
        else:
            steps += [node.attr] if isinstance(node, ast.Attribute) else []
            node = node.value
    return ".".join([node.id, *reversed(steps)]) if isinstance(node, ast.Name) else ""


def annotated_value(node: ast.expr | None) -> str:
    """`Cart.()` for an annotation that allows only a `Cart`, or None besides."""
    while isinstance(node, ast.BinOp | ast.Subscript):
        if isinstance(node, ast.Subscript):
            inner = (getattr(node.slice, "elts", None) or [node.slice])[0]
            node = inner if last_name(node) in _WRAPPERS else node.value
        else:
            sides = [one for one in (node.left, node.right) if getattr(one, "value", 0) is not None]
            node = sides[0] if len(sides) == 1 else None
    if isinstance(node, ast.Constant):
        match = _OPTIONAL_NAME.fullmatch(node.value) if isinstance(node.value, str) else None
        dotted = match[1] if match else ""
    else:
        dotted = dotted_value(node)
    return dotted and f"{dotted}.{CALL}"
