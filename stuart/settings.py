"""Settings: flags, then variables, then the project's file, then the user's."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from stuart.debug import keep_secret
from stuart.errors import StuartError
from stuart.layout import SETTINGS, Layout, read_toml

Backend = Literal["openai", "ollama", "llamacpp", "textgen", "compatible"]
Port = Annotated[int, Field(ge=1, le=65535)]
Role = Literal[
    "planner", "architect", "tester", "coder", "refactorer", "reflector", "supervisor", "meta"
]

# A clone must not choose where keys and code are sent, loosen the sandbox, or raise the bill.
PERSONAL = (
    *("backend", "base_url", "api_key", "max_cost", "max_tokens"),
    *("sandbox", "network", "pass_env", "ports"),
)
_LAYOUT_KEYS = ("in_place", "local_db")
# Not the shell's `[ -f x ]`, nor its `[ "$a" ]`.
_JSON_LIST = re.compile(r'\[\s*\]$|\["')


class RoleSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str | None = None
    temperature: float | None = Field(None, ge=0, le=2)


class Service(BaseModel):
    """A server that is started in the sandbox, and is ready once it listens on `port`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    command: str = Field(min_length=1)
    port: Port


class Settings(RoleSettings):
    name: str = ""
    description: str = ""

    backend: Backend | None = None
    base_url: str | None = Field(None, pattern=r"^https?://\S+$")
    api_key: str | None = Field(None, repr=False)
    roles: dict[Role, RoleSettings] = {}
    context_tokens: int = Field(12_000, ge=2_000)
    reply_tokens: int | None = Field(None, ge=16)
    request_timeout: float = Field(300, gt=0, allow_inf_nan=False)
    max_tokens: int = Field(500_000, gt=0)
    max_cost: float = Field(5.0, gt=0)

    python: str | None = None
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    build: bool = True
    pytest_args: tuple[str, ...] = ()
    test_timeout: float = Field(60, gt=0, allow_inf_nan=False)
    memory_mb: int = Field(4096, ge=64)
    disk_mb: int = Field(4096, ge=16)
    max_processes: int = Field(1024, ge=16)
    mypy: bool | None = None
    checks: tuple[str, ...] = ()
    format: str | None = None
    sandbox: Literal["auto", "require", "off"] = "auto"
    network: bool = False
    env: dict[str, str] = {}
    pass_env: tuple[str, ...] = ()
    ports: tuple[Port, ...] = ()
    services: tuple[Service, ...] = ()

    git: bool = True

    @field_validator("pytest_args", "extras", "groups", "packages", "pass_env", mode="before")
    @classmethod
    def _words(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        return json.loads(value) if _JSON_LIST.match(value) else shlex.split(value)

    @field_validator("checks", mode="before")
    @classmethod
    def _commands(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if _JSON_LIST.match(value):
            return json.loads(value)
        return [value] if value else []


KEYS = (
    *(key for key in Settings.model_fields if key != "roles"),
    *(f"roles.{role}.{key}" for role in get_args(Role) for key in RoleSettings.model_fields),
)


def user_file() -> Path:
    return platformdirs.user_config_path("stuart") / "config.toml"


def load(layout: Layout | None, flags: Mapping[str, object] | None = None) -> Settings:
    """The settings in force. A flag that is None was not given."""
    settings = validated(stated(layout, flags))
    keep_secret(settings.api_key)
    return settings


def model_flags(
    backend: str | None,
    model: str | None,
    temperature: float | None,
    max_tokens: int | None,
    max_cost: float | None,
) -> dict[str, object]:
    """The flags that were given, by setting. A model or a temperature holds for every role."""
    given = {"backend": backend, "max_tokens": max_tokens, "max_cost": max_cost}
    given |= {"model": model, "temperature": temperature}
    flags = {key: given.get(key.rpartition(".")[2]) for key in KEYS}
    return {key: value for key, value in flags.items() if value is not None}


def stated(
    layout: Layout | None, flags: Mapping[str, object] | None = None
) -> dict[str, tuple[object, str]]:
    """Each setting that something states, with the value and source that win."""
    found: dict[str, tuple[object, str]] = {}
    project = _flat(read_toml(layout.settings)) if layout else {}
    for source, values in (
        (str(user_file()), _flat(read_toml(user_file()))),
        (
            SETTINGS,
            {
                name: given
                for name, given in project.items()
                if name not in (*PERSONAL, *_LAYOUT_KEYS)
            },
        ),
        *_variables(),
        ("a flag", {key: value for key, value in (flags or {}).items() if value is not None}),
    ):
        found.update({key: (value, source) for key, value in values.items()})
    if "base_url" not in found and (url := os.environ.get("OPENAI_BASE_URL")):
        backend = found.get("backend", (None,))[0]
        if backend in (None, "openai", "compatible"):
            found["base_url"] = (url, "OPENAI_BASE_URL")
    return found


def ignored_in_project(layout: Layout) -> str | None:
    """A notice, if the project's file tries to set what only a person may."""
    keys = ", ".join(key for key in read_toml(layout.settings) if key in PERSONAL)
    return (
        f"Ignored {keys} in {SETTINGS}: only your own `stuart config` sets that." if keys else None
    )


def values_of(settings: Settings) -> dict[str, object]:
    """Every value by its dotted key."""
    return _flat(settings.model_dump(mode="json"))


def require_known(key: str, source: str = "the command line") -> None:
    if key not in KEYS:
        from difflib import get_close_matches

        near = get_close_matches(key, KEYS, n=1)
        hint = f"Did you mean {near[0]}?" if near else "`stuart config` lists them."
        raise StuartError(f"There is no setting {key!r} (from {source}).", hint)


def _variables() -> Iterator[tuple[str, dict[str, object]]]:
    for key in KEYS:
        variable = "STUART_" + key.upper().replace(".", "_")
        if value := os.environ.get(variable):
            yield variable, {key: value}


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
        *tables, last = key.split(".")
        table = nested
        for name in tables:
            table = table.setdefault(name, {})
        table[last] = value
    try:
        return Settings.model_validate(nested)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(part for part in problem["loc"] if isinstance(part, str))
        raise StuartError(
            f"The setting {key} (from {found[key][1]}) is wrong: {problem['msg']}.", "Correct it."
        ) from None
