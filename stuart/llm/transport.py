"""POST a request to a model server, retry it, log it, and explain any failure in one line."""

import json
import logging
import re
import threading
import time
from base64 import b64encode
from concurrent.futures import Future
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx2
import openai

from stuart.debug import log, without_secrets
from stuart.errors import ModelError, StuartError
from stuart.events import Emit, Notice
from stuart.llm.api import Json
from stuart.llm.presets import BAD_URL, Endpoint
from stuart.llm.repair import parse_json

PAUSES = (0.5, 1.5, 4.0)
MOST_WAITING = 90.0

_logger = logging.getLogger(__name__)
_TOO_LONG = re.compile(r"n_ctx|context[ _](length|size|window)|too many tokens", re.I)
_NO_TOOLS = re.compile(r"not support tools|--jinja|tool[ -]choice", re.I)
_ANY_KEY = re.compile(r"\bsk-[\w*-]{6,}")


class Rejected(ModelError):
    """The server refused the request as invalid."""

    def __init__(self, message: str, server_message: str) -> None:
        super().__init__(message)
        self.server_message = server_message


class _Temporary(ModelError):
    """A failure that is worth retrying."""

    def __init__(self, cause: str, advice: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.advice = advice
        self.retry_after = retry_after


class Transport:
    def __init__(self, endpoint: Endpoint, timeout: float, more_context: str, emit: Emit) -> None:
        self._endpoint = endpoint
        self._timeout = min(timeout, 86_400)
        self._more_context = more_context
        self._emit = emit
        self._server = f"The model server at {without_secrets(endpoint.address)}"
        self._client = self._new_client()

    def post(self, path: str, body: Json, role: str) -> Json:
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        time_left = min(MOST_WAITING, self._timeout)
        pauses = iter(PAUSES)
        while True:
            try:
                return self._attempt(path, content, role, body["model"])
            except _Temporary as failure:
                pause = next(pauses, None)
                if pause is None or (pause := max(pause, failure.retry_after)) > time_left:
                    raise ModelError(f"{failure} {failure.advice}") from None
                self._emit(Notice(f"{failure} Trying again in {pause:g} s."))
                time.sleep(pause)
                time_left -= pause

    def not_a_reply(self, what: str) -> ModelError:
        return ModelError(
            f"{self._server} sent something that is not a model's reply ({self._quoted(what)}). "
            "Check `stuart config base_url`, which usually ends in /v1, and `backend`."
        )

    def _attempt(self, path: str, content: bytes, role: str, model: str) -> Json:
        # The server's own words stay out of the log, because they can quote the prompt.
        outcome, started = "interrupted", time.monotonic()
        try:
            response = self._send(path, content, role)
            outcome = str(response.status_code)
        except (TimeoutError, openai.APITimeoutError):
            outcome = "timed out"
            raise ModelError(
                f"{self._server} gave no answer in {self._timeout:g} s. "
                "Check it, or raise `stuart config request_timeout`."
            ) from None
        except openai.APIConnectionError as error:
            outcome = f"no connection ({type(error.__cause__).__name__})"
            raise _Temporary(
                f"{self._server} could not be reached: {self._quoted(str(error.__cause__))}.",
                "Check that it is running, and `stuart config base_url`.",
            ) from None
        except openai.APIStatusError as error:
            outcome = str(error.status_code)
            wait = parse_json(error.response.headers.get("retry-after", ""))
            seconds = wait if isinstance(wait, int | float) else 0
            raise self._failure(error.status_code, error.response.text, seconds) from None
        finally:
            action = f"{role}, model {model}: POST {self._endpoint.address}{path}"
            log(_logger, f"{action}: {outcome}", time.monotonic() - started)
        body = parse_json(text := response.content.decode(errors="replace"))
        if not isinstance(body, dict):
            raise self.not_a_reply(_message_in(text))
        if body.get("error"):
            raise self._failure(200, json.dumps({"error": body["error"]}), 0)
        return body

    def _send(self, path: str, content: bytes, role: str) -> httpx2.Response:
        """Time the whole request. The client times only each read, which a trickle evades."""
        client = self._client
        answer: Future[httpx2.Response] = Future()
        options = openai.RequestOptions(headers={"X-Stuart-Role": role, **self._headers(client)})

        def send() -> None:
            try:
                answer.set_result(
                    client.post(path, cast_to=httpx2.Response, content=content, options=options)
                )
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=send, daemon=True).start()
        try:
            return answer.result(self._timeout)
        finally:
            if not answer.done():
                client.close()
                self._client = self._new_client()

    def _new_client(self) -> openai.OpenAI:
        on_this_machine = urlsplit(self._endpoint.url).hostname in ("localhost", "127.0.0.1", "::1")
        plain = self._endpoint.url.startswith("http:")
        try:
            return openai.OpenAI(
                base_url=self._endpoint.url,
                # Given no key, the client would take OPENAI_API_KEY.
                api_key=self._endpoint.key or "none",
                max_retries=0,
                timeout=self._timeout,
                # A proxy cannot reach this machine's loopback. Certificates are slow to load.
                http_client=openai.DefaultHttpxClient(
                    follow_redirects=False,
                    trust_env=not (on_this_machine and plain),
                    verify=not (on_this_machine and plain),
                ),
            )
        except httpx2.InvalidURL:
            raise StuartError(*BAD_URL) from None
        except (ImportError, OSError, ValueError) as error:
            raise StuartError(
                f"The HTTP client could not start: {self._quoted(str(error))}. "
                "Check the proxy and certificate variables, such as HTTPS_PROXY and SSL_CERT_FILE."
            ) from None

    def _headers(self, client: openai.OpenAI) -> dict[str, Any]:
        """For any server but OpenAI, drop the headers that OPENAI_* variables add."""
        if self._endpoint.is_openai:
            return {}
        withheld: dict[str, Any] = dict.fromkeys(client.default_headers, openai.omit)
        return withheld | {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": client.user_agent,
            "Authorization": f"Bearer {client.api_key}",
        }

    def _failure(self, status: int, text: str, retry_after: float) -> ModelError:
        quoted = self._quoted(_message_in(text))
        cause = f"{self._server} answered {'with an error' if status == 200 else status}: {quoted}."
        if status == 402 or "insufficient_quota" in text:
            return ModelError(f"{cause} Add credit to the account, or choose another backend.")
        if status in (401, 403):
            variable = "OPENAI_API_KEY or " if self._endpoint.is_openai else ""
            return ModelError(f"{cause} Check the API key: {variable}`stuart config api_key`.")
        if status == 429:
            return _Temporary(cause, "That is a rate limit: try again later.", retry_after)
        if _TOO_LONG.search(text):
            return ModelError(f"{cause} {self._more_context}")
        if _NO_TOOLS.search(text):
            return ModelError(f"{cause} Stuart needs a model and a server that can call tools.")
        if status in (200, 408, 409) or status >= 500:
            return _Temporary(cause, "Check the server, or try again later.", retry_after)
        if status == 404 and self._endpoint.backend == "ollama":
            return ModelError(f"{cause} Fetch it with `ollama pull`, or set `stuart config model`.")
        return Rejected(
            f"{cause} Check `model`, `base_url` and `backend` in `stuart config`.", quoted
        )

    def _quoted(self, text: str) -> str:
        """A server's words as one short line, with no secret and no terminal control."""
        url = urlsplit(self._endpoint.url)
        login = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
        for secret in (self._endpoint.key, url.password, b64encode(login.encode()).decode()):
            if secret and len(secret) >= 6:
                text = text.replace(secret, "[key]")
        text = _ANY_KEY.sub("[key]", text[:2000])
        line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
        return line[:240].rstrip(".") or "nothing"


def _message_in(text: str) -> str:
    """The message of an error body, in any of the shapes that servers use."""
    found = parse_json(text)
    if isinstance(found, list) and found:
        found = found[0]
    for key in ("error", "detail", "message"):
        if isinstance(found, dict):
            found = found.get(key, found)
    if isinstance(found, str):
        return found
    return "an HTML page" if text.lstrip().startswith("<") else text
