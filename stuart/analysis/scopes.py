"""Python's scoping rules: which scope binds a name, and which binding a use of it means.

The index runs this over whole projects, so it makes one pass, and never recurses.
"""

import ast
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from typing import Any

from stuart.records.kinds import last_name
from stuart.records.syntax import TypeAlias, parse

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Import = ast.Import | ast.ImportFrom
CALL = "()"
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LEAF_FIELDS = {"ctx", "op", "ops", "type_comment", "conversion", "is_async", "arg", "kwd_attrs"}
_CHILD_FIELDS: dict[type, list[str]] = {}


class Depth(Enum):
    """How much to read: no bodies, class bodies, or also function bodies and quoted annotations."""

    TOP = 0
    CLASSES = 1
    ALL = 2


@dataclass(slots=True)
class Binding:
    """The node that binds a name. `source` is its assignment, import or parameter, if any."""

    node: Any
    source: Any = None

    @property
    def value(self) -> ast.expr | None:
        return None if type(self.source) is ast.AugAssign else getattr(self.source, "value", None)

    @property
    def annotation(self) -> ast.expr | None:
        return getattr(self.source, "annotation", None)

    @property
    def is_deletion(self) -> bool:
        """`del name` makes the name local without giving it a value."""
        return type(getattr(self.node, "ctx", None)) is ast.Del

    def precedes(self, use: Any) -> bool:
        """Whether the name has its value by the place of `use`. `name: int` gives it none."""
        if self.is_deletion or (self.annotation and not self.value):
            return False
        is_handler = type(self.node) is ast.ExceptHandler
        last: Any = self.node.type if is_handler else self.source or self.node
        return (last.end_lineno, last.end_col_offset) <= (use.lineno, use.col_offset)


class Scope:
    """A module, class, function, comprehension or list of type parameters.

    `parent` holds its definition. `outer` are the scopes searched after it, the module last.
    """

    __slots__ = ("node", "parent", "outer", "is_class", "bindings", "globals", "nonlocals")

    def __init__(self, node: Any, parent: "Scope | None", outer: tuple["Scope", ...]) -> None:
        self.node, self.parent, self.outer = node, parent, outer
        self.is_class = type(node) is ast.ClassDef
        self.bindings: dict[str, list[Binding]] = {}
        self.globals: tuple[str, ...] = ()
        self.nonlocals: tuple[str, ...] = ()

    def nested(self, node: ast.AST, parent: "Scope") -> "Scope":
        """The scope of a body in `parent`, or in its type parameters. It sees no class's names."""
        if self is not parent:
            return Scope(node, parent, (self, *parent.nested(node, parent).outer))
        return Scope(node, parent, self.outer if self.is_class else (self, *self.outer))

    def binder(self, name: str, use: ast.AST | None = None) -> "Scope":
        """The scope whose binding a name means here: the module, if no other binds it.

        Give the node that reads the name as `use`: until a class binds a name, it is the module's.
        """
        scope = self
        for outer in self.outer:
            if name in scope.globals:
                break
            if bindings := scope.bindings.get(name):
                if use and scope.is_class and not any(bound.precedes(use) for bound in bindings):
                    break
                return scope
            scope = outer
        return self.outer[-1] if self.outer else self

    def is_self(self, binding: Binding) -> bool:
        """Whether a binding is the first parameter of a method, which gets the object or class."""
        node = self.node
        if not (self.parent and self.parent.is_class and isinstance(node, Function)):
            return False
        is_first = (node.args.posonlyargs or node.args.args)[:1] == [binding.node]
        return is_first and "staticmethod" not in map(last_name, node.decorator_list)


@dataclass(slots=True)
class Region:
    """Code in one scope, within the statement of a module or a class that starts on `line`.

    A use is a name with what follows it, `a.b.().c` for `a.b(x).c`, and the node of that name.
    It starts with a dot where the attributes are those of some other expression. `copies` are the
    calls that copy an object with new fields, each after that object.
    """

    scope: Scope
    line: int
    uses: list[tuple[str, ast.AST]]
    strings: list[str]
    imports: list[Import]
    assigned_attributes: list[Binding]
    copies: list[tuple[ast.expr, ast.Call]]


def analyse(
    nodes: Iterable[ast.AST], depth: Depth = Depth.ALL, annotations: bool = True
) -> tuple[Scope, list[Region]]:
    """The scope of some statements, taken as a module, and all their regions, outermost first."""
    module, walker = Scope(None, None, ()), _ScopeWalker(depth, annotations)
    walker.queue_statements(module, nodes)
    return module, [walker.walk(*job) for job in walker.jobs]


def parameters_of(arguments: ast.arguments) -> list[ast.arg]:
    starred = filter(None, (arguments.vararg, arguments.kwarg))
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]


def copied_object(call: ast.AST) -> ast.expr | None:
    """`cart` in `replace(cart, total=1)` or `cart._replace(total=1)`, whose keywords are fields."""
    if not (isinstance(call, ast.Call) and call.keywords):
        return None
    name = last_name(call.func)
    if name in ("replace", "evolve") and len(call.args) == 1:
        return call.args[0]
    return getattr(call.func, "value", None) if name in ("_replace", "__replace__") else None


class _ScopeWalker:
    """Walks one region at a time. The regions inside it are queued as jobs."""

    def __init__(self, depth: Depth, annotations: bool) -> None:
        self._depth, self._annotations, self._reads_all = depth, annotations, depth is Depth.ALL
        self.jobs: list[tuple[Scope, int, list[Any]]] = []

    def queue_statements(self, scope: Scope, nodes: Iterable[Any]) -> None:
        self.jobs += [(scope, getattr(node, "lineno", 0), [node]) for node in nodes]

    def walk(self, scope: Scope, line: int, nodes: list[Any]) -> Region:
        self._region = region = Region(scope, line, [], [], [], [], [])
        self._scope, uses, strings = scope, region.uses, region.strings
        self._stack = stack = nodes[::-1]
        while stack:
            node = stack.pop()
            kind = type(node)
            if kind is ast.Name and type(node.ctx) is ast.Load:
                uses.append((node.id, node))
            elif kind is ast.Constant:
                if type(node.value) is str:
                    strings.append(node.value)
            elif kind in _CHILD_FIELDS:
                for name in _CHILD_FIELDS[kind]:
                    if child := getattr(node, name):
                        stack.append(child)
            elif kind is list:
                stack += node[::-1]
            elif visit := _VISITORS.get(kind):
                visit(self, node)
            else:
                fields = getattr(kind, "_fields", ())[::-1]
                _CHILD_FIELDS[kind] = [name for name in fields if name not in _LEAF_FIELDS]
                stack.append(node)
        return region

    def _read_in(self, scope: Scope, nodes: list[Any]) -> None:
        if scope is self._scope:
            self._stack += nodes
        else:
            self.jobs.append((scope, self._region.line, nodes))

    def _annotate(self, scope: Scope, annotations: list[Any]) -> None:
        if self._annotations and any(annotations):
            self._read_in(scope, annotation_parts(annotations, self._reads_all))

    def _bind(self, name: str, node: ast.AST, source: Any = None) -> None:
        scope = self._scope
        while type(source) is ast.NamedExpr and isinstance(scope.node, COMPREHENSIONS):
            scope = scope.parent or scope
        if name in scope.nonlocals:
            scope = scope.binder(name)
        scope.bindings.setdefault(name, []).append(Binding(node, source))

    def _store(self, target: Any, source: Any = None) -> None:
        if type(target) is ast.Name:
            self._bind(target.id, target, source)
            if type(source) is ast.AugAssign or type(target.ctx) is ast.Del:
                self._region.uses.append((target.id, target))
            return
        self._stack.append(target)
        if type(target) is ast.Attribute and type(source) is not ast.AugAssign:
            self._region.assigned_attributes.append(Binding(target, source))

    def _chain(self, node: Any) -> None:
        steps, stack = "", self._stack
        while True:
            kind = type(node)
            if kind is ast.Attribute:
                steps = f".{node.attr}{steps}"
                node = node.value
            elif kind is ast.Call:
                steps = steps and f".{CALL}{steps}"
                stack += node.args
                stack += node.keywords
                if node.keywords and (copied := copied_object(node)):
                    self._region.copies.append((copied, node))
                node = node.func
            elif kind is ast.Name:
                return self._region.uses.append((node.id + steps, node))
            else:
                if steps and kind is not ast.Constant and kind is not ast.JoinedStr:
                    self._region.uses.append((steps, node))
                return stack.append(node)

    def _assignment(self, node: Any) -> None:
        """`=`, `+=`, `:=` and the `type` statement."""
        if type(node) is TypeAlias:
            self._read_in(self._type_scope(node), annotation_parts([node.value], self._reads_all))
        else:
            self._stack.append(node.value)
        for target in getattr(node, "targets", None) or [getattr(node, "target", 0) or node.name]:
            self._store(target, node)

    def _annotated(self, node: ast.AnnAssign) -> None:
        is_alias = last_name(node.annotation) == "TypeAlias"
        self._annotate(self._scope, [node.annotation])
        if is_alias and node.value:
            self._stack += annotation_parts([node.value], self._reads_all)
        else:
            self._stack.append(node.value)
        self._store(node.target, node)

    def _import(self, node: Import) -> None:
        self._region.imports.append(node)
        for alias in node.names:
            self._bind(alias.asname or alias.name.partition(".")[0], alias, node)

    def _type_scope(self, node: Any) -> Scope:
        """The scope of a definition's type parameters; the present one if it has none."""
        parameters, around = getattr(node, "type_params", None), self._scope
        if not parameters:
            return around
        # Unlike a method's body, its type parameters and annotations see the names of its class.
        scope = Scope(None, around, (around, *around.outer))
        scope.bindings = {parameter.name: [Binding(parameter)] for parameter in parameters}
        self._read_in(scope, parameters)
        return scope

    def _function(self, node: Function | ast.Lambda) -> None:
        around, parameters = self._type_scope(node), parameters_of(node.args)
        self._stack += [*node.args.defaults, *node.args.kw_defaults]
        if not isinstance(node, ast.Lambda):
            self._bind(node.name, node)
            self._stack += node.decorator_list
            annotations = [parameter.annotation for parameter in parameters]
            self._annotate(around, [*annotations, node.returns])
        if self._reads_all:
            inner, starred = around.nested(node, self._scope), (node.args.vararg, node.args.kwarg)
            for parameter in parameters:
                source = None if parameter in starred else parameter
                inner.bindings[parameter.arg] = [Binding(parameter, source)]
            self._read_in(inner, [node.body] if isinstance(node, ast.Lambda) else node.body)

    def _class(self, node: ast.ClassDef) -> None:
        around = self._type_scope(node)
        self._bind(node.name, node)
        self._stack += node.decorator_list
        self._read_in(around, [*node.bases, *node.keywords])
        if self._depth is not Depth.TOP:
            self.queue_statements(around.nested(node, self._scope), node.body)

    def _comprehension(self, node: Any) -> None:
        first, *others = node.generators
        results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        self._stack.append(first.iter)
        inner = self._scope.nested(node, self._scope)
        self._read_in(inner, [first.target, *first.ifs, *others, *results])

    def _capture(self, node: ast.AST) -> None:
        """`except ... as name`, and the names that a `case` pattern binds."""
        if name := getattr(node, "name", None) or getattr(node, "rest", None):
            self._bind(name, node)
        self._stack += ast.iter_child_nodes(node)

    def _declaration(self, node: ast.Global | ast.Nonlocal) -> None:
        if isinstance(node, ast.Global):
            self._scope.globals += tuple(node.names)
        else:
            self._scope.nonlocals += tuple(node.names)
            # Only an import may come before the declaration.
            for name in node.names:
                self._scope.bindings.pop(name, None)
        self._region.uses.extend((name, node) for name in node.names)


def annotation_parts(annotations: Iterable[Any], unquote: bool = True) -> list[ast.AST]:
    """The expressions in annotations. With `unquote`, also those in strings that name types."""
    parts: list[ast.AST] = []
    pending = list(filter(None, annotations))
    while pending:
        kind = type(node := pending.pop())
        if kind is ast.Constant and type(node.value) is str:
            with suppress(SyntaxError):
                for statement in parse(f"({node.value})").body if unquote else ():
                    for part in ast.walk(statement):
                        ast.copy_location(part, node)
                    pending.append(getattr(statement, "value", None))
        elif kind is ast.Subscript and (generic := last_name(node)) != "Literal":
            items = getattr(node.slice, "elts", None) or [node.slice]
            types = 1 if generic == "Annotated" else len(items)
            pending += items[:types]
            parts += [node.value, *items[types:]]
        elif kind is ast.Tuple or kind is ast.List:
            pending += node.elts
        elif kind is ast.BinOp:
            pending += [node.left, node.right]
        else:
            parts.append(node)
    return parts


_ASSIGNMENTS = (ast.Assign, ast.AugAssign, ast.NamedExpr, TypeAlias)
_CAPTURES = (ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.MatchMapping)
_VISITORS: dict[type, Callable[[_ScopeWalker, Any], None]] = {
    ast.Name: _ScopeWalker._store,
    ast.AnnAssign: _ScopeWalker._annotated,
    ast.ClassDef: _ScopeWalker._class,
    **dict.fromkeys(_ASSIGNMENTS, _ScopeWalker._assignment),
    **dict.fromkeys(_CAPTURES, _ScopeWalker._capture),
    **dict.fromkeys(COMPREHENSIONS, _ScopeWalker._comprehension),
    **dict.fromkeys((ast.Attribute, ast.Call), _ScopeWalker._chain),
    **dict.fromkeys((ast.Import, ast.ImportFrom), _ScopeWalker._import),
    **dict.fromkeys((ast.Global, ast.Nonlocal), _ScopeWalker._declaration),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda), _ScopeWalker._function),
}
