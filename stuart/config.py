"""`stuart config`: show the settings with their sources, or change one."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stuart.errors import StuartError
from stuart.layout import Layout, read_text, read_toml, write_atomically
from stuart.results import Result
from stuart.settings import PERSONAL, require_known, stated, user_file, validated, values_of


@dataclass(frozen=True)
class Setting:
    value: object
    source: str


@dataclass(frozen=True, kw_only=True)
class ConfigResult(Result):
    """Either the `settings` that were asked for, or the `key` that was written to a `file`."""

    settings: dict[str, Setting] = field(default_factory=dict)
    key: str | None = None
    file: Path | None = None

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in super().as_json().items() if value}


def describe(layout: Layout | None, key: str | None = None) -> ConfigResult:
    """One setting or all, each with its value and source. The API key is masked."""
    found = stated(layout)
    values = values_of(validated(found))
    if values["api_key"]:
        values["api_key"] = "********"
    if key is not None:
        require_known(key)
        values = {key: values.get(key)}
    sources = {name: found[name][1] if name in found else "default" for name in values}
    lines = (f"{name} = {json.dumps(value)}  ({sources[name]})" for name, value in values.items())
    settings = {name: Setting(value, sources[name]) for name, value in values.items()}
    return ConfigResult(settings=settings, text="\n".join(lines))


def save(key: str, text: str, layout: Layout | None = None) -> ConfigResult:
    """Set a value in the project's file, or with no project in the user's. Empty text unsets."""
    import tomlkit

    if layout and key in PERSONAL:
        raise StuartError(f"{key} is never read from a project. Set it without --project.")
    require_known(key)
    path = layout.settings if layout else user_file().resolve()
    read_toml(path)
    document = tomlkit.parse(read_text(path) if path.exists() else "")
    *tables, last = key.split(".")
    table: Any = document
    for name in tables:
        table = table.setdefault(name, tomlkit.table(is_super_table=name == "roles"))
        if not isinstance(table, Mapping):
            raise StuartError(f"{name} in {path} must be a table. Correct that line.")
    if text:
        table[last] = values_of(validated({key: (text, "the command line")}))[key]
    else:
        table.pop(last, None)
    data = tomlkit.dumps(document).encode(errors="replace")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, data, 0o644 if layout else 0o600)
    return ConfigResult(key=key, file=path, text=f"{'Set' if text else 'Unset'} {key} in {path}.")
