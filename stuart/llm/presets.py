"""Which server, key and model the settings mean. Nothing here contacts anything."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from stuart.debug import keep_secret
from stuart.errors import StuartError
from stuart.settings import Backend, Settings

OPENAI_URL = "https://api.openai.com/v1"
# The name to send to a server that holds one model and ignores the name.
ANY_MODEL = "default"

BAD_URL = ("base_url is not a valid URL.", "Write it like http://HOST:8080/v1.")
_HOW_TO_CHOOSE = """\
Choose one:
  OpenAI           export OPENAI_API_KEY=...
  A local server   stuart config backend ollama     (or llamacpp, textgen)
  Any other        stuart config base_url URL, then `model` and `api_key` likewise
`stuart demo` needs no model."""


@dataclass(frozen=True)
class Preset:
    url: str | None
    model: str
    more_context: str = "Raise the server's context length"
    local: bool = False


PRESETS: dict[Backend, Preset] = {
    "openai": Preset(OPENAI_URL, "gpt-6.2-sol", "Choose a model with a longer context"),
    "ollama": Preset(
        "http://127.0.0.1:11434/v1",
        "qwen2.5-coder:7b",
        "Start Ollama with OLLAMA_CONTEXT_LENGTH={tokens}",
        local=True,
    ),
    "llamacpp": Preset(
        "http://127.0.0.1:8080/v1", ANY_MODEL, "Start llama-server with -c {tokens}", local=True
    ),
    "textgen": Preset(
        "http://127.0.0.1:5000/v1", ANY_MODEL, "Load the model with --ctx-size {tokens}", local=True
    ),
    "compatible": Preset(None, ANY_MODEL),
}


@dataclass(frozen=True)
class Endpoint:
    """`is_openai` says that the user's OPENAI_* variables are meant for this server."""

    backend: Backend
    url: str
    model: str
    is_openai: bool
    key: str | None = field(repr=False)

    @property
    def preset(self) -> Preset:
        return PRESETS[self.backend]

    @property
    def address(self) -> str:
        """The URL without any password or query, safe to show."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def resolve(settings: Settings) -> Endpoint:
    """The endpoint that the settings name, or a StuartError that says how to set one."""
    openai_key = os.environ.get("OPENAI_API_KEY", "").strip()
    backend = settings.backend or ("compatible" if settings.base_url else "openai")
    preset = PRESETS[backend]
    url = settings.base_url or preset.url
    if url is None:
        raise StuartError("The compatible backend needs a server: `stuart config base_url URL`.")
    url = _checked(url)
    is_openai = backend == "openai" or (
        not preset.local and url in (OPENAI_URL, os.environ.get("OPENAI_BASE_URL", "").rstrip("/"))
    )
    key = (settings.api_key or "").strip() or (openai_key if is_openai else "")
    keep_secret(key)
    if not key and url == OPENAI_URL:
        raise StuartError("No model is set.", _HOW_TO_CHOOSE)
    if not (key.isascii() and key.isprintable()):
        raise StuartError("The API key holds a character that no key has.", "Copy it again.")
    if preset.local and not urlsplit(url).path:
        url += "/v1"
    return Endpoint(backend, url, settings.model or preset.model, is_openai, key or None)


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0 and parts.hostname.encode("idna"):
            return url.rstrip("/")
    except ValueError:
        pass
    raise StuartError(*BAD_URL)
