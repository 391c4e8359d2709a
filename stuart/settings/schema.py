"""Each setting, with its type, its default and the forms in which it may be written."""

import json
import re
import shlex
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator

Backend = Literal[
    "openai",
    "anthropic",
    "gemini",
    "openrouter",
    "azure",
    "ollama",
    "llamacpp",
    "textgen",
    "compatible",
]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Role = Literal[
    "planner",
    "architect",
    "tester",
    "coder",
    "refactorer",
    "reflector",
    "supervisor",
    "explainer",
    "meta",
]

# Not the shell's `[ -f x ]`, nor its `[ "$a" ]`.
_JSON_LIST = re.compile(r'\[\s*\]$|\["')
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
SANDBOX_VARIABLES = re.compile(r"HOME|TMPDIR|VIRTUAL_ENV|STUART_SANDBOX_\w+")


def json_value(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("it is not valid JSON") from None


def _variable_name(name: str) -> str:
    if not _VARIABLE_NAME.fullmatch(name):
        # Not quoted: `NAME=secret` is a likely mistake.
        raise ValueError("a variable's name has only letters, digits and _, and no digit first")
    if SANDBOX_VARIABLES.fullmatch(name):
        raise ValueError(f"Stuart sets {name} itself")
    return name


def _variable_value(value: object) -> str:
    if isinstance(value, int | float):
        return json.dumps(value)
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("give text with no NUL character, a number, true or false")
    return value


def _no_option(word: str) -> str:
    if not word.strip() or word.lstrip().startswith("-") or not word.isprintable():
        raise ValueError(f"{word!r} is not a name")
    return word


def _inner_folder(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if path.startswith("/") or ".." in parts or not path.isprintable():
        raise ValueError("give a folder inside the project, such as backend")
    return "/".join(parts)


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("give a port's number")
    return value


Port = Annotated[int, Field(ge=1, le=65535), BeforeValidator(_no_boolean)]
Name = Annotated[str, AfterValidator(_no_option)]
VariableName = Annotated[str, AfterValidator(_variable_name)]
VariableValue = Annotated[str, BeforeValidator(_variable_value)]


class RoleSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    backend: Backend | None = None
    base_url: str | None = Field(default=None, pattern=r"^https?://\S+$")
    model: str | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    effort: Effort | None = None


class Service(BaseModel):
    """A server that is started in the sandbox, and is ready once it listens on `port`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    command: str = Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")
    port: Port


class Settings(RoleSettings):
    name: str = ""
    description: str = ""

    api_key: str | None = Field(default=None, repr=False)
    roles: dict[Role, RoleSettings] = {}
    stepwise: bool | None = None
    context_tokens: int = Field(default=12_000, ge=2_000)
    reply_tokens: int | None = Field(default=None, ge=16)
    request_timeout: float = Field(default=300, gt=0, allow_inf_nan=False)
    max_tokens: int = Field(default=500_000, gt=0)
    max_cost: float = Field(default=5.0, gt=0)

    python: str | None = None
    extras: tuple[Name, ...] = ()
    groups: tuple[Name, ...] = ()
    packages: tuple[Name, ...] = ()
    build: bool = True
    index_logins: bool = False
    pytest_args: tuple[str, ...] = ()
    test_folder: Annotated[str, AfterValidator(_inner_folder)] = ""
    test_timeout: float = Field(default=60, gt=0, allow_inf_nan=False)
    memory_mb: int = Field(default=4096, ge=64)
    disk_mb: int = Field(default=4096, ge=16)
    max_processes: int = Field(default=1024, ge=16)
    workers: int = Field(default=1, ge=1, le=256)
    mutation_seconds: float = Field(default=10, ge=0, allow_inf_nan=False)
    mypy: bool | None = None
    checks: tuple[str, ...] = ()
    format: str | None = None
    sandbox: Literal["auto", "require", "off"] = "auto"
    network: bool = False
    env: dict[VariableName, VariableValue] = {}
    pass_env: tuple[VariableName, ...] = ()
    ignored_files: tuple[Annotated[str, AfterValidator(_inner_folder)], ...] = ()
    ports: tuple[Port, ...] = ()
    services: tuple[Service, ...] = ()

    git: bool = True

    @field_validator("pytest_args", "packages", mode="before")
    @classmethod
    def _words(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        return json.loads(value) if _JSON_LIST.match(value) else shlex.split(value)

    @field_validator("extras", "groups", "pass_env", "ports", "ignored_files", mode="before")
    @classmethod
    def _names(cls, value: object) -> object:
        if not isinstance(value, str):
            return [value] if isinstance(value, int) else value
        return json_value(value) if value.startswith("[") else value.replace(",", " ").split()

    @field_validator("services", mode="before")
    @classmethod
    def _services(cls, value: object) -> object:
        value = json_value(value) if isinstance(value, str) else value
        return [value] if isinstance(value, dict) else value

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
