"""What one module binds and refers to, as far as its own text can tell.

Facts never depend on another module, so an edit makes only that module's facts stale. They are
joined into a graph when a question is asked.

A reference is a string, `START STEPS`. STEPS are attributes joined by dots, with `()` for a call.
START is one of the letters below, then for some a class's record or a module as it is imported.
"""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

GLOBAL = "g"  # a name at the module's top level
MEMBER = "m"  # an attribute of `self` or `cls`, or a name in the class's body
SUPER = "s"  # an attribute of `super()`
IMPORTED = "i"  # an attribute of a module that a function imports for itself
IMPORT = "I"  # an import statement
STRING = "q"  # a dotted name in a string, as `mock.patch` takes
FIXTURE = "f"  # a parameter that pytest fills by name
UNKNOWN = "u"  # an attribute of an object of unknown type


class StoredBinding(NamedTuple):
    """One place where a module or a class binds a name.

    An import has its `module`, and after `from` the `name` that it takes; `loads` is the whole of
    `import a.b`, which binds only `a`. Anything else may have a `value`: a reference to its type,
    to what the function returns, or to what it is an alias of.
    """

    record: str
    value: str = ""
    module: str = ""
    name: str = ""
    loads: str = ""


@dataclass
class Facts:
    """Keyed by record name, with "" for the module. `fields` are the attributes set on `self`."""

    scopes: dict[str, dict[str, list[StoredBinding]]] = field(default_factory=lambda: {"": {}})
    bases: dict[str, list[str]] = field(default_factory=dict)
    fields: dict[str, dict[str, str]] = field(default_factory=dict)
    references: dict[str, list[str]] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)
    exports: list[str] = field(default_factory=list)
    exports_are_complete: bool = False
    fixtures: list[str] = field(default_factory=list)

    def bindings(self) -> Iterator[tuple[str, StoredBinding]]:
        for scope in self.scopes.values():
            yield from ((name, binding) for name in scope for binding in scope[name])

    def exposes(self, name: str) -> bool:
        """Whether a star import of this module would take the name."""
        return name in self.exports or not (self.exports_are_complete or name.startswith("_"))

    def to_json(self) -> str:
        return json.dumps(vars(self), separators=(",", ":"), check_circular=False)

    @staticmethod
    @lru_cache(maxsize=128)
    def from_json(text: str) -> "Facts":
        """Load stored facts. The result is cached and shared, so do not change it."""
        try:
            facts = Facts(**json.loads(text))
            for scope in facts.scopes.values():
                for name, bindings in scope.items():
                    scope[name] = [StoredBinding(*binding) for binding in bindings]
        except (ValueError, TypeError, AttributeError) as error:
            raise sqlite3.DatabaseError("the index holds damaged facts") from error
        return facts


def parts_of(reference: str) -> tuple[str, str, list[str]]:
    """A reference's letter, the class or module that it starts from, and its steps."""
    start, _, steps = reference.partition(" ")
    return start[0], start[1:], steps.split(".") if steps else []


def extended(reference: str, steps: str) -> str:
    return f"{reference}.{steps}" if steps and reference[-1] != " " else reference + steps
