"""The names that statements bind, and those they need."""

import ast
import re
from collections.abc import Iterable, Iterator

from stuart.records.kinds import last_name
from stuart.records.lines import with_line_ends
from stuart.records.syntax import parse

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Import = ast.Import | ast.ImportFrom
# Plain strings, comments and keyword arguments.
_NOT_A_NAME = re.compile(r""""[^"{\n]*"|'[^'{\n]*'|#.*|\b\w+=(?!=)""")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and their descendants, in order, without entering another scope."""
    pending = list(nodes)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, Definition | ast.Lambda) and not isinstance(node, _COMPREHENSIONS):
            pending += list(ast.iter_child_nodes(node))[::-1]


def bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in in_scope(nodes):
        if isinstance(node, Definition):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
            names.add(node.name)
    return names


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


def needed_names(nodes: Iterable[ast.AST], *, at_once: bool, annotations: bool = True) -> set[str]:
    """The outer names that statements read: all, or those read `at_once`, as they are defined."""
    names = set()
    pending: list[tuple[ast.AST, frozenset[str]]] = [(node, frozenset()) for node in nodes]
    while pending:
        node, local = pending.pop()
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Store) and node.id not in local:
                names.add(node.id)
        elif isinstance(node, ast.Global):
            names.update(node.names)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            names.update({node.target.id} - local)
        elif isinstance(node, Function | ast.Lambda):
            body: list[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else [*node.body]
            children = children_outside(node, body)
            if not at_once:
                own = {one.arg for one in ast.walk(node.args) if isinstance(one, ast.arg)}
                inner = local | own | bound_names(body)
                pending += [(statement, inner) for statement in body]
        elif isinstance(node, _COMPREHENSIONS):
            pending.append((node.generators[0].iter, local))
            local |= bound_names(generator.target for generator in node.generators)
        elif isinstance(node, ast.ClassDef):
            children = children_outside(node, [*node.body])
            names |= _needed_by_members(node, at_once, annotations) - local
        annotation = annotation_of(node)
        if annotation and not annotations:
            children.remove(annotation)
        elif annotation and not at_once:
            children += quoted_annotations(annotation)
        pending += [(child, local) for child in children]
    return names


def annotation_of(node: ast.AST) -> ast.expr | None:
    return getattr(node, "annotation", None) or getattr(node, "returns", None)


def children_outside(node: ast.AST, body: list[ast.AST]) -> list[ast.AST]:
    inside = set(body)
    return [child for child in ast.iter_child_nodes(node) if child not in inside]


def _needed_by_members(node: ast.ClassDef, at_once: bool, annotations: bool) -> set[str]:
    names: set[str] = set()
    members: set[str] = set()
    for member in node.body:
        names |= needed_names([member], at_once=True, annotations=annotations) - members
        if not at_once:
            later = needed_names([member], at_once=False, annotations=annotations)
            # A method's body does not see the names in its class.
            bodies = member.body if isinstance(member, Definition) else []
            names |= later - (members - needed_names(bodies, at_once=False))
        if not (isinstance(member, ast.AnnAssign) and member.value is None):
            members |= bound_names([member])
    return names


def quoted_annotations(annotation: ast.AST) -> Iterator[ast.AST]:
    pending = [annotation]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            try:
                yield from parse(f"({node.value})").body
            except SyntaxError:
                continue
        elif not (isinstance(node, ast.Subscript) and last_name(node) == "Literal"):
            pending += ast.iter_child_nodes(node)


def is_type_checking(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING"


def is_main_guard(node: ast.AST) -> bool:
    if not (isinstance(node, ast.If) and isinstance(node.test, ast.Compare)):
        return False
    sides = [node.test.left, *node.test.comparators]
    words = {getattr(side, "id", None) or getattr(side, "value", None) for side in sides}
    return words == {"__name__", "__main__"} and isinstance(node.test.ops[0], ast.Eq)


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(_constant(node), str)


def is_filler(node: ast.AST) -> bool:
    """Whether a statement is `pass` or `...`."""
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and _constant(node) is ...)


def _constant(node: ast.Expr) -> object:
    return node.value.value if isinstance(node.value, ast.Constant) else None


def exported(tree: ast.Module) -> list[ast.Constant]:
    """The strings that are put in `__all__`."""
    found = []
    for node in in_scope(tree.body):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr):
            parts = list(ast.walk(node))
            if any(isinstance(part, ast.Name) and part.id == "__all__" for part in parts):
                found += [part for part in parts if isinstance(part, ast.Constant)]
    return [part for part in found if isinstance(part.value, str)]


def dotted_text(node: ast.AST) -> str | None:
    """`a.b.c` for a name or a chain of attributes on one."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else None


def doctest_words(text: str) -> set[str]:
    """The names, not attributes, in a text's doctest examples."""
    examples = re.findall(r"^[ \t]*(?:>>>|\.\.\.) (.*)", with_line_ends(text), re.MULTILINE)
    code = _NOT_A_NAME.sub(" ", "\n".join(examples))
    return set(re.findall(r"(?<![\w.])[^\W\d]\w*", code))
