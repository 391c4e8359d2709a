"""What every command's result has in common, and how it becomes JSON."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args, get_origin, get_type_hints

NOT_IN_JSON = {"json": False}
"""Metadata for a dataclass field that `--json` leaves out."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """The base of a command's result. A subclass adds the fields of the command's JSON.

    `text` says what happened. If the command was refused, `error` says why and what to do.
    `exit_code` is the command line's.
    """

    ok: bool = field(default=True, metadata=NOT_IN_JSON)
    text: str = field(default="", metadata=NOT_IN_JSON, repr=False)
    error: str = field(default="", metadata=NOT_IN_JSON, repr=False)
    exit_code: int = field(default=0, metadata=NOT_IN_JSON, repr=False)

    def __post_init__(self) -> None:
        if not self.ok:
            object.__setattr__(self, "error", self.error or self.text)
            object.__setattr__(self, "exit_code", self.exit_code or 1)

    def as_json(self) -> dict[str, Any]:
        return dict(to_json(self))


@dataclass(frozen=True)
class ToolResult:
    """The result of calling a tool by name. `text` is for a model or a person, `data` is JSON."""

    ok: bool
    text: str
    data: dict[str, Any] = field(default_factory=dict)


class JsonObject(dict[str, Any]):
    """A dict of JSON that can also be read by attribute, for data that is stored as JSON.

    A subclass declares its fields as annotations. A declared field that is absent reads as None.
    """

    # Hidden from type checkers, so that they report a field that was never declared.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            if name not in (declared := _declared(type(self))):
                raise AttributeError(f"{type(self).__name__} has no field {name!r}")
            return _typed(self.get(name), declared[name])


_declared = cache(get_type_hints)


def _typed(value: Any, hint: Any) -> Any:
    """The value, with nested dicts as the JsonObject that the hint names, if it names one."""
    classes = (part for part in (hint, *get_args(hint)) if isinstance(part, type))
    nested = next((cls for cls in classes if issubclass(cls, JsonObject)), None)
    if nested is None or value is None:
        return value
    if get_origin(hint) is dict:
        return {key: nested(item) for key, item in value.items()}
    return list(map(nested, value)) if get_origin(hint) is list else nested(value)


def to_json(value: Any) -> Any:
    """Dataclasses and named tuples become dicts, other tuples lists, and paths text."""
    if is_dataclass(value):
        names = (member.name for member in fields(value) if member.metadata.get("json", True))
        return {name: to_json(getattr(value, name)) for name in names}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """JSON with each of its texts changed. Keys are left, so that it keeps its shape."""
    if isinstance(value, Mapping):
        return {key: with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
