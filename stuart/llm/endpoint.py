"""Which server, key and model the settings mean for a role. Nothing here contacts anything."""

import os
import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import parse_qsl, urlsplit

from stuart.debug import keep_secret
from stuart.errors import StuartError
from stuart.llm.presets import PRESETS, Preset
from stuart.settings import Backend, Effort, RoleSettings, Settings

Api = Literal["responses", "chat", "openrouter", "anthropic", "gemini"]

BAD_URL = ("base_url is not a valid URL.", "Write it like http://HOST:8080/v1.")
_HOW_TO_CHOOSE = """\
Choose one:
  A provider       export OPENAI_API_KEY=...     (or ANTHROPIC_API_KEY, GEMINI_API_KEY)
  A local server   stuart config backend ollama     (or llamacpp, textgen)
  Any other        stuart config base_url URL, then `model` and `api_key` likewise
`stuart demo` needs no model."""
_APIS: dict[Backend, Api] = {
    "openai": "responses",
    "azure": "responses",
    "anthropic": "anthropic",
    "gemini": "gemini",
    "openrouter": "openrouter",
}
_DEPLOYMENT = re.compile(r"/openai/deployments/([^/]+)")
# What people paste after the address, and what the SDKs add themselves.
_CALL = re.compile(r"/(chat/completions|responses|messages)$")
_VERSION = re.compile(r"/v1(beta)?(/openai)?$")


@dataclass(frozen=True)
class Endpoint:
    """`url` has no `query`. `is_openai` says that the OPENAI_* variables are meant for it."""

    backend: Backend
    url: str = field(repr=False)
    model: str
    is_openai: bool
    key: str | None = field(repr=False)
    query: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    temperature: float | None = None
    effort: Effort | None = None

    @property
    def preset(self) -> Preset:
        return PRESETS[self.backend]

    @property
    def api(self) -> Api:
        # An Azure deployment's own address serves only Chat Completions.
        return "chat" if _DEPLOYMENT.search(self.url) else _APIS.get(self.backend, "chat")

    @property
    def address(self) -> str:
        """The URL without any password, safe to show."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def resolve(settings: Settings, role: str = "") -> Endpoint:
    """The endpoint that the settings name, or a StuartError that says how to set one."""
    own = next((own for name, own in settings.roles.items() if name == role), RoleSettings())
    shared = _backend_of(settings.backend, settings.base_url, settings.api_key)
    backend = _backend_of(own.backend, own.base_url) if own.backend or own.base_url else shared
    preset, inherited = PRESETS[backend], settings if backend == shared else Settings()
    given = own.base_url or inherited.base_url or os.environ.get(preset.url_variable) or preset.url
    # A role on a backend of its own inherits nothing, so advice must name the role's settings.
    prefix = "" if backend == shared else f"roles.{role}."
    if not given:
        command = f"stuart config {prefix}base_url URL"
        raise StuartError(f"The {backend} backend needs a server: `{command}`.")
    url, query = _split(given, backend)
    is_openai = backend == "openai" or (
        backend == "compatible"
        and (_provider_at(url) == "openai" or given.rstrip("/") == _openai_base_url())
    )
    # The setting's key is for the setting's server, and not for a role's own.
    shares_key = backend == shared and own.base_url in (None, settings.base_url)
    stated = settings.api_key if shares_key else None
    key = _key(stated, PRESETS["openai"] if is_openai else preset, url)
    if not key and preset.hosted and _provider_at(url) == backend:
        if not (settings.backend or settings.base_url or backend != shared):
            raise StuartError("No model is set.", _HOW_TO_CHOOSE)
        setting = ", or `stuart config api_key KEY`" if shares_key else ""
        raise StuartError(
            f"The {backend} backend has no key.", f"Set {preset.key_variables[0]}{setting}."
        )
    deployment = _DEPLOYMENT.search(url)
    model = own.model or inherited.model or (deployment[1] if deployment else preset.model)
    if not model:
        raise StuartError(
            "Azure needs a deployment's name.", f"Set `stuart config {prefix}model NAME`."
        )
    temperature = settings.temperature if own.temperature is None else own.temperature
    effort = own.effort or settings.effort
    return Endpoint(backend, url, model, is_openai, key, query, temperature, effort)


def _openai_base_url() -> str:
    return os.environ.get("OPENAI_BASE_URL", "").rstrip("/")


def _backend_of(stated: Backend | None, url: str | None, key: str | None = None) -> Backend:
    if stated:
        return stated
    if url:
        return _provider_at(url) or "compatible"
    if key:
        return _owner_of(key) or "openai"
    with_key = (
        backend
        for backend, preset in PRESETS.items()
        if preset.url and preset.hosted and os.environ.get(preset.key_variables[0], "").strip()
    )
    return next(with_key, "openai")


def _provider_at(url: str) -> Backend | None:
    host = _host(url)
    return next((name for name, preset in PRESETS.items() if re.fullmatch(preset.host, host)), None)


def _owner_of(key: str) -> Backend | None:
    shapes = ((name, preset.key_shape) for name, preset in PRESETS.items() if preset.key_shape)
    return next((name for name, shape in shapes if re.match(shape, key.strip())), None)


def _key(stated: str | None, preset: Preset, url: str) -> str | None:
    """The stated key or else the provider's variable, but never one that is another provider's."""
    candidates = (stated, *map(os.environ.get, preset.key_variables))
    keys = [key.strip() for key in candidates if key and key.strip()]
    provider = _provider_at(url)
    usable = [key for key in keys if not provider or _owner_of(key) in (None, provider)]
    for key in keys:
        keep_secret(key)
    if keys and not usable:
        raise StuartError(
            f"The API key is one of {_owner_of(keys[0])}'s, so it is not sent to {provider}.",
            "Check `backend`, `base_url` and `api_key` in `stuart config`.",
        )
    if usable and not (usable[0].isascii() and usable[0].isprintable()):
        raise StuartError("The API key holds a character that no key has.", "Copy it again.")
    return usable[0] if usable else None


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and url.isprintable()
        if is_web and parts.hostname and parts.port != 0 and parts.hostname.encode("idna"):
            return parts.hostname
    except ValueError:
        pass
    raise StuartError(*BAD_URL)


def _split(url: str, backend: Backend) -> tuple[str, tuple[tuple[str, str], ...]]:
    """The address that the backend's SDK expects, and the query to send with each request."""
    _host(url)
    parts = urlsplit(url)
    path, query = _CALL.sub("", parts.path.rstrip("/")), parse_qsl(parts.query, True)
    if backend in ("anthropic", "gemini"):
        path = _VERSION.sub("", path)
    elif backend == "azure" and path in ("", "/openai"):
        path = "/openai" if "api-version" in dict(query) else "/openai/v1"
    elif not path and (PRESETS[backend].local or _provider_at(url) == "openai"):
        path = "/v1"
    return f"{parts.scheme}://{parts.netloc}{path}", tuple(query)
