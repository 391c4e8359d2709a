"""Settings: flags, variables, the user's file for the project, the project's, the user's."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import ValidationError

from stuart.debug import keep_secret
from stuart.errors import StuartError
from stuart.layout import SETTINGS, Layout, read_toml
from stuart.settings.schema import (
    KEYS as KEYS,
    SANDBOX_VARIABLES as SANDBOX_VARIABLES,
    Backend as Backend,
    Effort as Effort,
    Name as Name,
    Role as Role,
    RoleSettings as RoleSettings,
    Service as Service,
    Settings as Settings,
    json_value,
)

# A clone must not choose where keys and code are sent, loosen the sandbox, or raise the bill.
PERSONAL = (
    *("backend", "base_url", "api_key", "max_cost", "max_tokens"),
    *("sandbox", "network", "pass_env", "ports", "index_logins", "ignored_files"),
)
_LAYOUT_KEYS = ("in_place", "local_db")
_REMEDIES = {
    "services": 'Give each as {"command": "...", "port": 8000}.',
    "base_url": "Write it like http://HOST:8080/v1.",
    "backend": "For any other server, use compatible.",
}
_CLONE_MARK = "stuart-clone"


def user_file() -> Path:
    return platformdirs.user_config_path("stuart") / "config.toml"


def local_file(layout: Layout) -> Path:
    """The user's settings for one project, in all its worktrees."""
    mark = layout.git and layout.git.common / _CLONE_MARK
    clone = f"-{mark.read_bytes()[:8].hex()}" if mark and mark.is_file() else ""
    return user_file().parent / "projects" / f"{layout.identity}{clone}.toml"


def mark_clone(layout: Layout) -> None:
    """Tie `local_file` to this clone, so that the next one at the same path starts without it."""
    if layout.git and not local_file(layout).exists():
        # A repository that cannot be written is still told apart by its path.
        with suppress(OSError), open(layout.git.common / _CLONE_MARK, "xb") as mark:
            mark.write(os.urandom(8))


def load(layout: Layout | None, flags: Mapping[str, object] | None = None) -> Settings:
    """The settings in force. A flag that is None was not given."""
    settings = validated(stated(layout, flags))
    keep_secret(settings.api_key)
    return settings


def model_flags(
    backend: str | None,
    model: str | None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    max_cost: float | None = None,
) -> dict[str, object]:
    """The flags that were given, by setting. A backend, model or temperature is every role's."""
    given = {"backend": backend, "max_tokens": max_tokens, "max_cost": max_cost}
    given |= {"model": model, "temperature": temperature}
    flags = {key: given.get(key.rpartition(".")[2]) for key in KEYS}
    return {key: value for key, value in flags.items() if value is not None}


def stated(
    layout: Layout | None, flags: Mapping[str, object] | None = None
) -> dict[str, tuple[object, str]]:
    """Each setting that something states, with the value and source that win."""
    layers = [(str(user_file()), read_toml(user_file()))]
    if layout:
        allowed = {
            key: value
            for key, value in _project_values(layout).items()
            if not (is_personal(key) or key in _LAYOUT_KEYS)
        }
        local = local_file(layout)
        layers += [(SETTINGS, allowed), (str(local), read_toml(local))]
    layers += _variables()
    layers += [("a flag", {key: flag for key, flag in (flags or {}).items() if flag is not None})]
    found: dict[str, tuple[object, str]] = {}
    for source, table in layers:
        values = by_key(table, source)
        for key in _for_another_backend(found, values):
            del found[key]
        found |= {key: (value, source) for key, value in values.items()}
    if "base_url" not in found and (url := os.environ.get("OPENAI_BASE_URL")):
        backend = found.get("backend", (None,))[0]
        if backend in (None, "openai", "compatible"):
            found["base_url"] = (url, "OPENAI_BASE_URL")
    return found


def _for_another_backend(
    found: Mapping[str, tuple[object, str]], values: Mapping[str, object]
) -> list[str]:
    """The address, key and model that were stated beside a backend which `values` replace."""
    stale = []
    for key, backend in values.items():
        if key.endswith("backend") and key in KEYS and key in found and found[key][0] != backend:
            beside = (key.replace("backend", name) for name in ("base_url", "api_key", "model"))
            stale += [name for name in beside if name in found and found[name][1] == found[key][1]]
    return stale


def _project_values(layout: Layout) -> dict[str, object]:
    """The project's file, with the roles' settings by dotted key."""
    table = read_toml(layout.settings)
    roles = {key: value for key, value in table.items() if key.startswith("roles")}
    return {key: value for key, value in table.items() if key not in roles} | _flat(roles)


def is_users_choice(layout: Layout, key: str) -> bool:
    """Whether the user set this, in a file of their own or a variable, and not the project."""
    return stated(layout).get(key, (None, SETTINGS))[1] != SETTINGS


def ignored_in_project(layout: Layout) -> str | None:
    """A notice, if the project's file tries to set what only a person may."""
    keys = ", ".join(ascii(key)[1:-1] for key in _project_values(layout) if is_personal(key))
    advice = "only your own `stuart config` sets that, for this project with --local"
    return f"Ignored {keys} in {SETTINGS}: {advice}." if keys else None


def is_personal(key: str) -> bool:
    name = key.rpartition(".")[2] if key.startswith("roles.") else key.partition(".")[0]
    return name.lower().replace("-", "_") in PERSONAL


def values_of(settings: Settings) -> dict[str, object]:
    """Every value by its dotted key. `env` is there whole, and by name."""
    values = settings.model_dump(mode="json")
    return _flat(values) | {"env": values["env"]}


def require_known(key: str, source: str = "the command line") -> None:
    if key not in KEYS and not key.startswith("env."):
        from difflib import get_close_matches

        near = get_close_matches(key, KEYS, n=1)
        hint = f"Did you mean {near[0]}?" if near else "`stuart config` lists them."
        if re.fullmatch(r"roles\.\w+\.api_key", key):
            hint = "A role's key is its provider's variable, such as ANTHROPIC_API_KEY."
        raise StuartError(f"There is no setting {key!r} (from {source}).", hint)


def _variables() -> Iterator[tuple[str, dict[str, object]]]:
    for key in KEYS:
        variable = "STUART_" + key.upper().replace(".", "_")
        if value := os.environ.get(variable):
            yield variable, {key: value}


def by_key(values: Mapping[str, object], source: str) -> dict[str, object]:
    """A layer's values by dotted key, so that layers merge by role and by variable."""
    table = values.get("env", {})
    with suppress(ValueError):
        table = json_value(table) if isinstance(table, str) else table
    if not isinstance(table, dict):
        raise StuartError(
            f"The setting env (from {source}) must be a table.",
            """Set one variable as env.NAME, or give JSON such as '{"NAME": "value"}'.""",
        )
    if isinstance(values.get("services"), dict):
        raise StuartError(f"The setting services (from {source}) is a list.", "Write [[services]].")
    return _flat({**values, "env": table})


def _flat(table: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in table.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def validated(found: Mapping[str, tuple[object, str]]) -> Settings:
    nested: dict[str, Any] = {}
    for key, (value, source) in found.items():
        require_known(key, source)
        *tables, last = parts_of(key)
        table = nested
        for name in tables:
            table = table.setdefault(name, {})
        table[last] = value
    try:
        return Settings.model_validate(nested)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(part for part in problem["loc"] if isinstance(part, str))
        key = max((key for key in found if f"{place}.".startswith(f"{key}.")), key=len)
        name = ascii(place.removesuffix(".[key]"))[1:-1]
        cause = problem["msg"].removeprefix("Value error, ")
        remedy = _REMEDIES.get(key.rpartition(".")[2], "Correct it.")
        raise StuartError(
            f"The setting {name} (from {found[key][1]}) is wrong: {cause}.", remedy
        ) from None


def parts_of(key: str) -> list[str]:
    """The tables that hold a setting, and then its name."""
    return key.split(".", 1 if key.startswith("env.") else -1)
