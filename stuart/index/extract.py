"""Read a module's facts from its syntax tree, in one pass and without recursion."""

import ast
import gc
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from stuart.index.facts import (
    CALL,
    FIXTURE,
    IMPORT,
    IMPORTED,
    MEMBER,
    STRING,
    UNKNOWN,
    Binding,
    Facts,
)
from stuart.index.scopes import Scope, annotated_value, dotted_value
from stuart.records.kinds import last_name
from stuart.records.model import Module
from stuart.records.syntax import parse

_DOTTED_STRING = re.compile(r"[^\W\d]\w*(?:[.:][^\W\d]\w*){1,20}")
_DOTTED_NAME = re.compile(r"(?<![\w.'\"])[^\W\d]\w*(?:\.\w+)*")
_LEAF_FIELDS = {"ctx", "op", "ops", "type_comment", "conversion", "is_async", "arg", "kwd_attrs"}
_CHILD_FIELDS: dict[type, tuple[str, ...]] = {}


def extract(module: Module) -> Facts:
    # A syntax tree has no cycles, and looking for them in it would double the cost of reading it.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _Reader(module).read(parse(module.text))
    except SyntaxError:
        # It was split by another version of Python, or from a shallower call stack.
        return Facts()
    finally:
        if was_collecting:
            gc.enable()


class _Reader:
    def __init__(self, module: Module) -> None:
        self._module, self._facts = module, Facts()
        self._top = self._scope = Scope(None, key="")
        self._position = 0
        self._stack: list[Any] = []
        self._jobs: list[tuple[Scope, int, Iterable[Any]]] = []
        self._used: set[str] = set()
        self._uses: list[tuple[Scope, int, set[str]]] = []
        self._references: defaultdict[int, set[str]] = defaultdict(set)
        self._stored: list[tuple[Scope, int, str, str]] = []
        self._values: list[tuple[Scope, int, list[Binding], int]] = []
        self._export_sources = 0

    def read(self, tree: ast.Module) -> Facts:
        self._queue_records(self._top, tree.body)
        for scope, position, nodes in self._jobs:
            self._walk(scope, position, nodes)
        facts, records = self._facts, self._module.records
        for scope, position, used in self._uses:
            self._references[position].update([scope.reference(one, position) for one in used])
        for scope, position, bindings, at in self._values:
            value = scope.reference(bindings[at].value, position)
            bindings[at] = bindings[at]._replace(value=value)
        for scope, position, target, value in self._stored:
            start, _, name = scope.reference(target, position).partition(" ")
            if start.startswith(MEMBER) and name.isidentifier():
                fields = facts.fields.setdefault(start[1:], {})
                fields[name] = fields.get(name) or (value and scope.reference(value, position))
        for position, references in sorted(self._references.items()):
            facts.references[records[position].name] = sorted(references - {""})
        return facts

    def _queue_records(self, scope: Scope, body: list[ast.stmt]) -> None:
        for node in body:
            self._jobs.append((scope, self._module.position_at(node.lineno) or 0, [node]))

    def _walk(self, scope: Scope, position: int, nodes: Iterable[Any]) -> None:
        """Read one scope's nodes. The scopes inside them are queued as jobs."""
        self._scope, self._position = scope, position
        self._stack = stack = list(nodes)[::-1]
        used: set[str] = set()
        self._used = used
        self._uses.append((scope, position, used))
        while stack:
            node = stack.pop()
            kind = type(node)
            if kind is ast.Name and type(node.ctx) is ast.Load:
                used.add(node.id)
            elif visit := _VISITORS.get(kind):
                visit(self, node)
            elif kind is list:
                stack += node[::-1]
            else:
                if kind not in _CHILD_FIELDS:
                    names = getattr(kind, "_fields", ())[::-1]
                    _CHILD_FIELDS[kind] = tuple(one for one in names if one not in _LEAF_FIELDS)
                for name in _CHILD_FIELDS[kind]:
                    if child := getattr(node, name):
                        stack.append(child)

    @property
    def _record(self) -> str:
        return self._module.records[self._position].name

    def _bind(self, name: str, value: str = "", scope: Scope | None = None) -> None:
        scope = scope or self._scope
        if scope.key is not None:
            bindings = self._bind_for_others(scope, name, Binding(self._record, value))
            if value:
                self._values.append((scope, self._position, bindings, len(bindings) - 1))
        elif name in scope.globals:
            self._used.add(name)
        else:
            known = (scope, value) if value else None
            scope.names[name] = known if scope.names.get(name, known) == known else None

    def _bind_for_others(self, scope: Scope, name: str, binding: Binding) -> list[Binding]:
        scope.first_bound.setdefault(name, self._position)
        bindings = self._facts.scopes[scope.key or ""].setdefault(name, [])
        bindings.append(binding)
        return bindings

    def _name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Del):
            self._used.add(node.id)
        else:
            self._bind(node.id)

    def _chain(self, node: Any) -> None:
        steps = []
        while True:
            if type(node) is ast.Attribute:
                steps.append(node.attr)
                node = node.value
            elif type(node) is ast.Call:
                steps.append(CALL)
                self._stack += node.args
                self._stack += node.keywords
                node = node.func
            else:
                break
        steps.reverse()
        if steps[-1] is CALL:
            steps.pop()
        if type(node) is ast.Name:
            self._used.add(".".join([node.id, *steps]))
            if node.id == "__all__":
                self._facts.exports_are_complete = False
            return
        self._stack.append(node)
        if steps and not isinstance(node, ast.Constant | ast.JoinedStr):
            self._references[self._position].add(f"{UNKNOWN} {'.'.join(steps)}")

    def _constant(self, node: ast.Constant) -> None:
        text = node.value
        if type(text) is str and "." in text and _DOTTED_STRING.fullmatch(text):
            self._references[self._position].add(f"{STRING} {text.replace(':', '.')}")

    def _assign(self, node: ast.Assign) -> None:
        self._stack.append(node.value)
        for target in node.targets:
            self._store(target, dotted_value(node.value), node.value)

    def _annotated(self, node: ast.AnnAssign) -> None:
        is_alias = last_name(node.annotation) == "TypeAlias"
        self._annotation(node.annotation)
        if is_alias:
            self._annotation(node.value)
        else:
            self._stack.append(node.value)
        self._store(
            node.target, annotated_value(node.value if is_alias else node.annotation), node.value
        )

    def _augmented(self, node: ast.AugAssign) -> None:
        self._stack.append(node.value)
        if not isinstance(node.target, ast.Name):
            self._stack.append(node.target)
            return
        self._used.add(node.target.id)
        if node.target.id == "__all__":
            self._export(node.value)

    def _store(self, target: ast.expr, value: str, source: ast.expr | None) -> None:
        if isinstance(target, ast.Name):
            self._bind(target.id, value)
            if target.id == "__all__":
                self._export(source)
            return
        self._stack.append(target)
        if self._scope.owner and isinstance(target, ast.Attribute):
            self._stored.append((self._scope, self._position, dotted_value(target) or "_", value))

    def _export(self, node: ast.expr | None) -> None:
        if self._scope is not self._top or node is None:
            return
        values = (one.value for one in ast.walk(node) if isinstance(one, ast.Constant))
        names = [name for name in values if isinstance(name, str) and name.isidentifier()]
        is_literal = isinstance(node, ast.List | ast.Tuple) and len(node.elts) == len(names)
        so_far = self._facts.exports_are_complete or not self._export_sources
        self._facts.exports_are_complete = is_literal and so_far
        self._export_sources += 1
        self._facts.exports += names
        self._used.update(names)

    def _annotation(self, node: ast.expr | None) -> None:
        pending = [node] if node else []
        while pending:
            match pending.pop():
                case ast.Constant(value=str(text)):
                    self._used.update(_DOTTED_NAME.findall(text))
                case ast.Subscript() as generic if last_name(generic) == "Annotated":
                    first, *extras = getattr(generic.slice, "elts", None) or [generic.slice]
                    pending.append(first)
                    self._stack += [generic.value, *extras]
                case ast.Subscript() as generic if last_name(generic) != "Literal":
                    pending += [generic.value, generic.slice]
                case ast.Tuple(elts=items) | ast.List(elts=items):
                    pending += items
                case ast.BinOp(left=left, right=right):
                    pending += [left, right]
                case other:
                    self._stack.append(other)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.ImportFrom):
                module, name, loads = "." * node.level + (node.module or ""), alias.name, ""
            elif alias.asname:
                module, name, loads = alias.name, "", ""
            else:
                module, name, loads = alias.name.partition(".")[0], "", alias.name
            taken = "" if name == "*" else name
            self._references[self._position].add(f"{IMPORT}{loads or module} {taken}")
            bound = alias.asname or name or module
            if name == "*":
                self._facts.stars.append(module)
            elif self._scope.key is None:
                self._scope.names[bound] = f"{IMPORTED}{module} {name}"
            else:
                binding = Binding(self._record, "", module, name, loads)
                self._bind_for_others(self._scope, bound, binding)

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        outer, given = self._scope, node.args
        inner = Scope(outer, owner=outer.key if outer.is_class else outer.owner)
        positional = [*given.posonlyargs, *given.args]
        for one in (*positional, *given.kwonlyargs, given.vararg, given.kwarg):
            if one:
                is_single = one.annotation and one is not given.vararg and one is not given.kwarg
                value = annotated_value(one.annotation) if is_single else ""
                inner.names[one.arg] = (outer, value) if value else None
                self._annotation(one.annotation)
        self._stack += [*given.defaults, *given.kw_defaults]
        if isinstance(node, ast.Lambda):
            self._jobs.append((inner, self._position, [node.body]))
            return
        decorators = {last_name(one) for one in node.decorator_list}
        if outer.is_class and outer.key and positional and "staticmethod" not in decorators:
            inner.names[positional[0].arg] = f"{MEMBER}{outer.key} "
        if outer.key is not None and ("fixture" in decorators or node.name.startswith("test")):
            if "fixture" in decorators:
                self._facts.fixtures.append(self._record)
            names = (name for name in inner.names if name != "self")
            self._references[self._position].update(f"{FIXTURE}{outer.key} {one}" for one in names)
        self._bind(node.name, annotated_value(node.returns) if outer.key is not None else "")
        self._annotation(node.returns)
        self._stack += node.decorator_list
        self._type_parameters(node, inner)
        self._jobs.append((inner, self._position, node.body))

    def _class(self, node: ast.ClassDef) -> None:
        outer, record = self._scope, self._module.records[self._position]
        self._bind(node.name)
        self._stack += [*node.decorator_list, *node.bases, *node.keywords]
        is_record = outer.key is not None and record.short_name == node.name
        inner = Scope(outer, key=record.name if is_record else None, is_class=True)
        self._type_parameters(node, inner)
        if not is_record:
            self._jobs.append((inner, self._position, node.body))
            return
        self._facts.scopes[record.name] = {}
        bases = (
            dotted_value(one.value if isinstance(one, ast.Subscript) else one) for one in node.bases
        )
        self._facts.bases[record.name] = [
            outer.reference(one, self._position) for one in bases if one
        ]
        self._queue_records(inner, node.body)

    def _type_parameters(self, node: ast.AST, inner: Scope) -> None:
        for parameter in getattr(node, "type_params", ()):
            inner.names[parameter.name] = None
            self._annotation(getattr(parameter, "bound", None))

    def _comprehension(self, node: Any) -> None:
        inner = Scope(self._scope, owner=self._scope.owner, is_comprehension=True)
        first, *others = node.generators
        results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        self._stack.append(first.iter)
        self._jobs.append((inner, self._position, [first.target, first.ifs, others, results]))

    def _walrus(self, node: ast.NamedExpr) -> None:
        scope = self._scope
        while scope.is_comprehension and scope.parent:
            scope = scope.parent
        self._bind(node.target.id, dotted_value(node.value), scope)
        self._stack.append(node.value)

    def _capture(self, node: ast.AST) -> None:
        """`except ... as name`, and the names that a `case` pattern binds."""
        if name := getattr(node, "name", None) or getattr(node, "rest", None):
            self._bind(name)
        self._stack += ast.iter_child_nodes(node)

    def _global(self, node: ast.Global) -> None:
        self._scope.globals.update(node.names)


_VISITORS: dict[type, Callable[[_Reader, Any], None]] = {
    ast.Name: _Reader._name,
    ast.Constant: _Reader._constant,
    ast.Assign: _Reader._assign,
    ast.AnnAssign: _Reader._annotated,
    ast.AugAssign: _Reader._augmented,
    ast.ClassDef: _Reader._class,
    ast.NamedExpr: _Reader._walrus,
    ast.Global: _Reader._global,
    **dict.fromkeys((ast.Attribute, ast.Call), _Reader._chain),
    **dict.fromkeys((ast.Import, ast.ImportFrom), _Reader._import),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda), _Reader._function),
    **dict.fromkeys(
        (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), _Reader._comprehension
    ),
    **dict.fromkeys(
        (ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.MatchMapping), _Reader._capture
    ),
}
