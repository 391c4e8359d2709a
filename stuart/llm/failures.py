"""A failed request as one line with a remedy, and whether to try it again."""

import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

import httpx2
from pydantic_ai import exceptions as library

from stuart.debug import without_secrets
from stuart.errors import ModelError
from stuart.llm.endpoint import Endpoint
from stuart.llm.messages import NoTools, TooLong
from stuart.llm.repair import parse_json
from stuart.llm.wire import Wire

_TOO_LONG = re.compile(r"n_ctx|context[ _](length|size|window)|too many tokens", re.I)
_NO_TOOLS = re.compile(r"not support tools|support tool use|--jinja|tool[ -]choice", re.I)
_POLICY = re.compile(r"content[ _](filter|policy|management)|_policy|usage polic|flagged", re.I)
_ANY_KEY = re.compile(r"\b(sk-|AIza)[\w*-]{6,}")
_BUSY = (library.ModelRateLimitError, library.ModelUnavailableError)


class Rejected(ModelError):
    """The server refused the request as invalid."""

    def __init__(self, message: str, server_message: str) -> None:
        super().__init__(message)
        self.server_message = server_message


class Temporary(ModelError):
    """A failure that is worth retrying. A server that `is_busy` is given a minute and more."""

    def __init__(self, cause: str, advice: str, wait: float = 0, *, is_busy: bool = False) -> None:
        super().__init__(cause)
        self.advice, self.wait, self.is_busy = advice, wait, is_busy


@dataclass(frozen=True)
class Failures:
    """Explains the failures of one endpoint. `more_context` is the advice for a full window."""

    endpoint: Endpoint
    timeout: float
    more_context: str

    @property
    def server(self) -> str:
        return f"The model server at {without_secrets(self.endpoint.address)}"

    def explain(self, error: Exception, wire: Wire) -> ModelError:
        if is_timeout(error):
            return ModelError(
                f"{self.server} gave no answer in {self.timeout:g} s. "
                "Check it, or wait longer with `stuart config request_timeout SECONDS`."
            )
        if isinstance(error, library.ModelConnectionError | httpx2.TransportError):
            what = "broke off its reply" if wire.status else "could not be reached"
            return Temporary(
                f"{self.server} {what}: {self.quoted(str(network_cause(error)))}.",
                "Check that it is running, and `stuart config base_url`.",
            )
        is_answer = isinstance(error, library.ModelAPIError) and not isinstance(
            error, library.UnexpectedModelBehavior
        )
        is_json = isinstance(parse_json(wire.body), dict)
        if wire.status > 200 or (is_answer and (is_json or wire.has_streamed)):
            return self._answered(error, wire)
        if not wire.status:
            return ModelError(
                f"The request for {self.endpoint.model} could not be made: "
                f"{self.quoted(str(error))}. Check `model` and `effort` in `stuart config`."
            )
        if wire.has_streamed and isinstance(error, library.ModelEmptyResponseError):
            return Temporary(f"{self.server} broke off its reply.", "Try again later.")
        what = str(error) if is_json or wire.has_streamed else _message_in(wire.body)
        return ModelError(
            f"{self.server} sent something that is not a model's reply ({self.quoted(what)}). "
            "Check `stuart config base_url`, which usually ends in /v1, and `backend`."
        )

    def _answered(self, error: Exception, wire: Wire) -> ModelError:
        endpoint, status = self.endpoint, wire.status
        details = getattr(error, "body", None) or getattr(error, "message", str(error))
        text = wire.body or str(details)
        quoted = self.quoted(_message_in(wire.body or details))
        cause = f"{self.server} answered {'with an error' if status == 200 else status}: {quoted}."
        wait = getattr(error, "retry_after", None) or wire.retry_after
        if isinstance(error, library.ModelQuotaExceededError):
            return ModelError(f"{cause} Add credit to the account, or choose another backend.")
        if _POLICY.search(text) and status != 429:
            return ModelError(f"{cause} That is the provider's policy: put the ask another way.")
        if isinstance(error, library.ModelAuthenticationError):
            variables = endpoint.preset.key_variables[:1]
            if endpoint.is_openai:
                variables = ("OPENAI_API_KEY",)
            sources = " or ".join([*variables, "`stuart config api_key`"])
            return ModelError(f"{cause} Check the API key: {sources}.")
        if isinstance(error, library.ModelRateLimitError):
            return Temporary(cause, "That is a rate limit: try again later.", wait, is_busy=True)
        if isinstance(error, library.ModelContextWindowExceededError) or _TOO_LONG.search(text):
            return TooLong(f"{cause} {self.more_context}")
        if _NO_TOOLS.search(text):
            return NoTools(f"{cause} For a model that cannot call tools, set `stepwise` to true.")
        is_final = isinstance(error, library.ModelRequestRejectedError)
        if not is_final and (status in (200, 408, 409) or status >= 500):
            advice = "Check the server, or try again later."
            return Temporary(cause, advice, wait, is_busy=isinstance(error, _BUSY))
        if status == 404 and endpoint.backend == "ollama":
            fetch = f"Fetch it with `ollama pull {endpoint.model}`"
            return ModelError(
                f"{cause} {fetch}, or choose another with `stuart config model NAME`."
            )
        advice = "Check `model`, `base_url` and `backend` in `stuart config`."
        if status == 404 and endpoint.api == "chat" and not urlsplit(endpoint.url).path:
            advice += " The URL usually ends in /v1."
        return Rejected(f"{cause} {advice}", quoted)

    def quoted(self, text: str) -> str:
        """A server's words as one short line, with no secret and no terminal control."""
        url = urlsplit(self.endpoint.url)
        login = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
        for secret in (self.endpoint.key, url.password, b64encode(login.encode()).decode()):
            if secret and len(secret) >= 6:
                text = text.replace(secret, "[key]")
        text = _ANY_KEY.sub("[key]", text[:2000])
        line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
        return line[:240].rstrip(".") or "nothing"


def is_timeout(error: BaseException) -> bool:
    return any(isinstance(cause, TimeoutError | httpx2.ReadTimeout) for cause in _chain(error))


def network_cause(error: BaseException) -> BaseException:
    return next(
        (cause for cause in _chain(error) if isinstance(cause, httpx2.TransportError)), error
    )


def _chain(error: BaseException) -> Iterator[BaseException]:
    yield error
    # A connection that timed out was never made, so it is tried again.
    if error.__cause__ and not isinstance(error, httpx2.ConnectTimeout):
        yield from _chain(error.__cause__)


def _message_in(body: object) -> str:
    """The message of an error body, in any of the shapes that servers use."""
    found = parse_json(body) if isinstance(body, str) else body
    if isinstance(found, list) and found:
        found = found[0]
    for key in ("error", "detail", "message"):
        if isinstance(found, dict):
            found = found.get(key, found)
    if isinstance(found, str):
        return found
    return "an HTML page" if str(body).lstrip().startswith("<") else str(body)
