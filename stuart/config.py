"""`stuart config`: show the settings with their sources, or change one."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stuart.errors import StuartError
from stuart.layout import Layout, read_text, read_toml, write_atomically
from stuart.results import Result
from stuart.settings import (
    by_key,
    is_personal,
    local_file,
    mark_clone,
    parts_of,
    require_known,
    stated,
    user_file,
    validated,
    values_of,
)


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
    sources = {name: _source(found, name) for name in values}
    lines = (f"{name} = {json.dumps(value)}  ({sources[name]})" for name, value in values.items())
    settings = {name: Setting(value, sources[name]) for name, value in values.items()}
    return ConfigResult(settings=settings, text="\n".join(lines))


def _source(found: Mapping[str, tuple[object, str]], name: str) -> str:
    """Where a value came from. Several layers may make up `env`."""
    sources = (source for key, (_, source) in found.items() if f"{key}.".startswith(f"{name}."))
    return ", ".join(dict.fromkeys(sources)) or "default"


def save(key: str, text: str, layout: Layout | None = None, *, local: bool = False) -> ConfigResult:
    """Set a value, or with empty text unset it.

    It goes in the project's file, in the user's `local` file for the project, or with no project
    in the user's own.
    """
    require_known(key)
    is_shared = layout is not None and not local
    if is_shared and is_personal(key) and text:
        raise StuartError(
            f"{key} is never read from a project. Set it without --project: with --local, "
            "it holds for this project alone."
        )
    source = "the command line"
    given = {
        name: (value, source) for name, value in by_key({key: text} if text else {}, source).items()
    }
    value = values_of(validated(given)).get(key)
    if layout and local:
        mark_clone(layout)
        path = local_file(layout).resolve()
    else:
        path = layout.settings if layout else user_file().resolve()
    heading = f"# Your settings for {ascii(str(layout.root))}\n" if layout and local else ""
    # Refuses a broken file, in Stuart's words and not tomlkit's.
    read_toml(path)
    document = _edited(
        path, read_text(path) if path.exists() else heading, key, value if text else None
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, document.encode(errors="replace"), 0o644 if is_shared else 0o600)
    except OSError as error:
        raise StuartError(f"Cannot write {path}: {error.strerror}.", "Make it writable.") from error
    return ConfigResult(key=key, file=path, text=f"{'Set' if text else 'Unset'} {key} in {path}.")


def with_scope(saved: ConfigResult) -> ConfigResult:
    """For a change to the user's own file that was made from inside a project."""
    scope = "That holds for every project. For this one alone, use `stuart config --local`."
    return replace(saved, text=f"{saved.text}\n{scope}")


def _edited(path: Path, text: str, key: str, value: object) -> str:
    """A file's text with one value set, or for None removed. Comments stay."""
    import tomlkit

    document = tomlkit.parse(text)
    *tables, last = parts_of(key)
    table: Any = document
    for name in tables:
        if name not in table and value is None:
            return text
        table = table.setdefault(name, tomlkit.table(is_super_table=name == "roles"))
        if not isinstance(table, Mapping):
            raise StuartError(f"{name} in {path} must be a table. Correct that line.")
    if value is None:
        table.pop(last, None)
    else:
        table[last] = value
    return tomlkit.dumps(document)
