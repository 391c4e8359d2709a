"""What every command's result has in common, and how it becomes JSON."""

from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

NOT_IN_JSON = {"json": False}
"""Metadata for a dataclass field that `--json` leaves out."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """`text` says what happened, for a person or a model. The other fields are the JSON's."""

    ok: bool = field(default=True, metadata=NOT_IN_JSON)
    text: str = field(default="", metadata=NOT_IN_JSON, repr=False)

    @property
    def error(self) -> str:
        """Why the command was refused and what to do about it. Empty if it was not."""
        return "" if self.ok else self.text

    def as_json(self) -> dict[str, Any]:
        return dict(to_json(self))


class JsonObject(dict[str, Any]):
    """JSON that is stored or was once returned as a dict, and can also be read by attribute.

    A subclass declares its fields as annotations. A declared field that is absent reads as None.
    """

    # Hidden from type checkers, so that they report a field that was never declared.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            if any(name in getattr(cls, "__annotations__", ()) for cls in type(self).__mro__):
                return self.get(name)
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")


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
