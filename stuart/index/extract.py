"""Turn a module's scopes into the facts that the index stores."""

import ast
import gc
import re
from collections import defaultdict

from stuart.analysis.imports import read_import
from stuart.analysis.names import dotted_text, is_fixture, unsubscripted
from stuart.analysis.scopes import CALL, Binding, Function, Region, Scope, analyse, parameters_of
from stuart.index import facts
from stuart.index.facts import Facts, StoredBinding, extended
from stuart.records.kinds import last_name
from stuart.records.model import Module
from stuart.records.syntax import TypeAlias, parse

_MAX_ALIASES = 4
_MAX_VALUE_LENGTH = 200
_DOTTED_STRING = re.compile(r"[^\W\d]\w*(?:[.:][^\W\d]\w*){1,20}")
_OPTIONAL_NAME = re.compile(r"(?:Optional\[)?([^\W\d]\w*(?:\.\w+)*)(?:\[.*\]|\]|\s*\|\s*None)?")
_SPECIAL_NAMES = {"super", "__all__", ""}
_WRAPPERS = {"Optional", "type", "Type", "ClassVar", "Final", "Annotated"}


def extract(module: Module) -> Facts:
    # A syntax tree has no cycles, and looking for them in it would double the cost of reading it.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _FactReader(module).read(parse(module.text))
    except SyntaxError:
        # It was split by another version of Python, or from a shallower call stack.
        return Facts()
    finally:
        if was_collecting:
            gc.enable()


class _FactReader:
    """`_keys` maps the module's scope, and each class that is a record, to its key in the facts.

    `_reachable` are the names that those scopes bind.
    """

    def __init__(self, module: Module) -> None:
        self._module, self._facts = module, Facts()
        self._keys: dict[Scope, str] = {}
        self._reachable: set[str] = set()
        self._local_values: dict[tuple[Scope, str], str] = {}
        self._references: defaultdict[str, set[str]] = defaultdict(set)

    def read(self, tree: ast.Module) -> Facts:
        top, regions = analyse(tree.body)
        self._keys[top] = ""
        for scope in dict.fromkeys(region.scope for region in regions if region.scope.is_class):
            record = self._module.record_at(scope.node.lineno)
            if scope.parent in self._keys and record.short_name == scope.node.name:
                self._keys[scope] = record.name
        self._read_exports(top)
        for scope, key in self._keys.items():
            self._read_bindings(scope, key)
        lines = {region.line for region in regions}
        names = {line: self._module.record_at(line).name for line in lines}
        for region in regions:
            self._read_region(region, self._references[names[region.line]])
        for name, references in self._references.items():
            references.discard("")
            if references:
                self._facts.references[name] = sorted(references)
        return self._facts

    def _read_exports(self, top: Scope) -> None:
        literal = []
        for binding in top.bindings.get("__all__", ()):
            if value := getattr(binding.source, "value", None):
                texts = (node.value for node in ast.walk(value) if isinstance(node, ast.Constant))
                names = [text for text in texts if isinstance(text, str) and text.isidentifier()]
                is_list = isinstance(value, ast.List | ast.Tuple)
                literal.append(is_list and len(value.elts) == len(names))
                self._facts.exports += names
                record = self._module.record_at(value.lineno).name
                self._references[record].update(f"{facts.GLOBAL} {name}" for name in names)
        self._facts.exports_are_complete = bool(literal) and all(literal)

    def _read_bindings(self, scope: Scope, key: str) -> None:
        """Store what a module or a class binds, since other modules can reach that."""
        stored = self._facts.scopes[key] = {}
        self._reachable.update(scope.bindings)
        for name, bindings in scope.bindings.items():
            for binding in bindings:
                node, record = binding.node, self._module.record_at(binding.node.lineno).name
                if type(node) is ast.Name and not _gives_value(binding):
                    continue
                if name == "*":
                    self._facts.stars.append(_import_parts(binding)[0])
                    continue
                if isinstance(node, ast.alias):
                    fact = StoredBinding(record, "", *_import_parts(binding))
                else:
                    is_function = isinstance(node, Function)
                    value = _instance_of(node.returns) if is_function else _value_of(binding)
                    fact = StoredBinding(record, value and self._reference(scope, value, node))
                    if is_function:
                        self._read_fixtures(node, key, record)
                stored.setdefault(name, []).append(fact)
        if scope.parent:
            bases = (dotted_text(unsubscripted(base), calls=True) for base in scope.node.bases)
            self._facts.bases[key] = [
                self._reference(scope.parent, base, scope.node) for base in bases if base
            ]

    def _read_fixtures(self, node: Function, key: str, record: str) -> None:
        """Note a pytest fixture, and the parameters by which it or a test asks for fixtures."""
        if provides := is_fixture(node):
            self._facts.fixtures.append(record)
        if provides or node.name.startswith("test"):
            names = {parameter.arg for parameter in parameters_of(node.args)} - {"self"}
            self._references[record].update(f"{facts.FIXTURE}{key} {name}" for name in names)

    def _read_region(self, region: Region, references: set[str]) -> None:
        scope, reachable, stars = region.scope, self._reachable, self._facts.stars
        # Only in a class does it matter where a use stands.
        for dotted, use in region.uses if scope.is_class else dict(region.uses).items():
            # A builtin is no record, and a local adds nothing to the code that gave it its value.
            if "." in dotted or dotted in reachable or stars:
                references.add(self._reference(scope, dotted, use))
        for text in region.strings:
            if "." in text and _DOTTED_STRING.fullmatch(text):
                references.add(f"{facts.STRING} {text.replace(':', '.')}")
        for copied, call in region.copies:
            for keyword in call.keywords if (owner := dotted_text(copied, calls=True)) else ():
                if keyword.arg:
                    references.add(self._reference(scope, f"{owner}.{keyword.arg}", copied))
        for statement in region.imports:
            for alias in statement.names:
                module, name, loads = _import_parts(Binding(alias, statement))
                references.add(f"{facts.IMPORT}{loads or module} {name.strip('*')}")
        for binding in region.assigned_attributes:
            target = dotted_text(binding.node, calls=True) or "_"
            start, _, name = self._reference(scope, target, binding.node).partition(" ")
            if start.startswith(facts.MEMBER) and name.isidentifier():
                fields = self._facts.fields.setdefault(start[1:], {})
                if not fields.get(name):
                    value = _value_of(binding)
                    fields[name] = value and self._reference(scope, value, binding.node)

    def _reference(self, scope: Scope, dotted: str, use: ast.AST, aliases: int = 0) -> str:
        """What a dotted expression refers to; empty for a local of which nothing is known."""
        name, _, steps = dotted.partition(".")
        binder = scope.binder(name, use)
        if binder.parent is None:
            if name in _SPECIAL_NAMES:
                return self._special_reference(scope, name, steps)
            return f"{facts.GLOBAL} {dotted}"
        if binder in self._keys:
            return f"{facts.MEMBER}{self._keys[binder]} {dotted}"
        value = self._local_values.get((binder, name))
        if value is None:
            value = self._local_value(binder, name, aliases)
            if not aliases:
                self._local_values[binder, name] = value
        if value:
            return extended(value, steps)
        return f"{facts.UNKNOWN} {steps}" if steps and steps != CALL else ""

    def _special_reference(self, scope: Scope, name: str, steps: str) -> str:
        """The reference for `super()`, for `__all__`, and for attributes that follow no name."""
        owner = scope.parent
        while owner and not owner.is_class:
            owner = owner.parent
        if name == "super" and steps.startswith(CALL) and owner in self._keys:
            return f"{facts.SUPER}{self._keys[owner]} {steps[3:]}"
        if name == "__all__" and steps:
            self._facts.exports_are_complete = False
        return extended(f"{facts.GLOBAL if name else facts.UNKNOWN} {name}", steps)

    def _local_value(self, scope: Scope, name: str, aliases: int) -> str:
        """A reference to a local's value, if an import comes last or all its bindings agree."""
        bindings = scope.bindings[name]
        if len(bindings) > 1:
            bindings = list(filter(_gives_value, bindings)) or bindings
        last = bindings[-1]
        if type(last.node) is ast.alias:
            return "{}{} {}".format(facts.IMPORTED, *_import_parts(last))
        is_parameter = type(last.node) is ast.arg
        if is_parameter and scope.parent in self._keys and scope.is_self(last):
            return f"{facts.MEMBER}{self._keys[scope.parent]} "
        value = _value_of(last)
        if not value or aliases >= _MAX_ALIASES or len(value) >= _MAX_VALUE_LENGTH:
            return ""
        if len(bindings) > 1 and set(map(_value_of, bindings)) != {value}:
            return ""
        within = scope.parent if is_parameter and scope.parent else scope
        return self._reference(within, value, last.node, aliases + 1)


def _gives_value(binding: Binding) -> bool:
    return type(binding.source) is not ast.AugAssign and not binding.is_deletion


def _import_parts(binding: Binding) -> tuple[str, str, str]:
    """The `module`, `name` and `loads` that are stored for an import."""
    imported = read_import(binding.source, binding.node)
    if imported.origin:
        return imported.origin, imported.name, ""
    return imported.meaning, "", "" if imported.alias else imported.name


def _value_of(binding: Binding) -> str:
    """A dotted expression for what a name is bound to; empty if there is none."""
    if annotation := binding.annotation:
        return _instance_of(binding.value if last_name(annotation) == "TypeAlias" else annotation)
    is_alias = type(binding.source) is TypeAlias
    return _instance_of(binding.value) if is_alias else dotted_text(binding.value, calls=True)


def _instance_of(node: ast.expr | None) -> str:
    """`Cart.()` for an annotation that allows only a `Cart`, or None besides."""
    if node is None:
        return ""
    while isinstance(node, (ast.BinOp, ast.Subscript)):
        if isinstance(node, ast.Subscript):
            inner = (getattr(node.slice, "elts", None) or [node.slice])[0]
            node = inner if last_name(node) in _WRAPPERS else node.value
        else:
            sides = (node.left, node.right)
            types = [side for side in sides if getattr(side, "value", 0) is not None]
            node = types[0] if len(types) == 1 else None
    if isinstance(node, ast.Constant):
        match = _OPTIONAL_NAME.fullmatch(node.value) if isinstance(node.value, str) else None
        dotted = match[1] if match else ""
    else:
        dotted = dotted_text(node, calls=True)
    return dotted and f"{dotted}.{CALL}"
