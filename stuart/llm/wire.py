"""The HTTP client under every provider's SDK: what may leave, and what a server may send back."""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator
from functools import cache
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import httpx2

from stuart.llm.endpoint import Endpoint
from stuart.llm.repair import parse_json

Json = dict[str, Any]

# OpenAI's SDK adds the user's OPENAI_* variables as headers, whatever the server.
_PLAIN_HEADERS = {"host", "accept", "content-type", "content-length", "user-agent"}
_TAIL_BYTES = 16_384


class WholeBody(Exception):
    """A stream was asked for, and one JSON body came. The next `send` hands it over."""


class Wire(httpx2.AsyncClient):
    """Carries one request. Afterwards it holds the `status`, and the `body` unless it streamed."""

    def __init__(self, endpoint: Endpoint, role: str, timeout: float) -> None:
        parts = urlsplit(endpoint.url)
        # A proxy cannot reach this machine's loopback, and certificates are slow to load.
        is_near = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
        super().__init__(
            timeout=httpx2.Timeout(timeout, connect=min(timeout, 30)),
            trust_env=not is_near,
            verify=False if is_near else _certificates(),
        )
        self._endpoint, self._role, self._seconds = endpoint, role, timeout
        self.status, self.path, self.body, self.retry_after = 0, "", "", 0.0
        self.held: httpx2.Response | None = None
        self.has_streamed, self._tail = False, bytearray()
        self.sent = b""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if held := self.held:
            self.held = None
            return held
        self._address(request)
        self.path, self.sent = request.url.path, request.content
        # The client times each read, which a trickle evades.
        async with asyncio.timeout(self._seconds):
            fixed: dict[str, Any] = {"stream": True, "follow_redirects": False}
            response = await super().send(request, **options | fixed)
            self.status = response.status_code
            if isinstance(wait := parse_json(response.headers.get("retry-after", "")), float):
                self.retry_after = wait
            if self.status == 200 and "event-stream" in response.headers.get("content-type", ""):
                self.has_streamed, response.stream = True, _Tapped(response.stream, self._tail)
                return response
            self.body = (await response.aread()).decode(errors="replace")
        if self.status != 200 or request.method == "GET":
            return response
        response = self._tidied(request)
        if options.get("stream") and response.is_success:
            self.held = response
            raise WholeBody
        return response

    @property
    def usage(self) -> Json:
        """The usage as a Chat Completions server wrote it, with the fields that are its own."""
        events = self._tail.decode(errors="replace").split("\ndata:")
        for text in (self.body, *reversed(events)):
            if isinstance(body := parse_json(text), dict) and isinstance(body.get("usage"), dict):
                return dict(body["usage"])
        return {}

    def _address(self, request: httpx2.Request) -> None:
        endpoint, headers = self._endpoint, request.headers
        if endpoint.query:
            request.url = request.url.copy_merge_params(endpoint.query)
        if endpoint.api not in ("anthropic", "gemini") and not endpoint.is_openai:
            for name in set(headers) - _PLAIN_HEADERS:
                del headers[name]
            if endpoint.backend == "azure":
                headers["api-key"] = endpoint.key or "none"
            else:
                headers["authorization"] = f"Bearer {endpoint.key or 'none'}"
        headers["X-Stuart-Role"] = self._role

    def _tidied(self, request: httpx2.Request) -> httpx2.Response:
        body = parse_json(self.body)
        if not isinstance(body, dict):
            return httpx2.Response(200, text=self.body, request=request)
        if body.get("error"):
            return httpx2.Response(500, json={"error": body["error"]}, request=request)
        if isinstance(body.get("choices"), list):
            _fill_in(body, self._endpoint.model)
        if body.get("status") == "incomplete":
            body.setdefault("incomplete_details", {"reason": "max_output_tokens"})
        text = json.dumps({"id": "", "model": self._endpoint.model, "created_at": 0} | body)
        headers = {"content-type": "application/json"}
        return httpx2.Response(200, headers=headers, text=text, request=request)


class _Tapped(httpx2.AsyncByteStream):
    """Keeps the end of a stream."""

    def __init__(self, stream: Any, tail: bytearray) -> None:
        self._stream, self._tail = stream, tail

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for piece in self._stream:
            self._tail[:] = (self._tail + piece)[-_TAIL_BYTES:]
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()


@cache
def _certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _fill_in(completion: Json, model: str) -> None:
    """Supply what small servers leave out of a chat completion, and the SDK requires."""
    completion |= {"id": "", "object": "chat.completion", "created": 0, "model": model}
    if isinstance(usage := completion.get("usage"), dict):
        for count in ("prompt_tokens", "completion_tokens", "total_tokens"):
            usage[count] = usage.get(count) or 0
    for choice in _objects(completion["choices"]):
        choice["index"] = 0
        for message in _objects([choice.get("message")]):
            message["role"] = "assistant"
            for call in _objects(message.get("tool_calls")):
                # Nine letters and digits, which is all that Mistral's chat templates accept.
                call["id"] = str(call.get("id") or uuid4().hex[:9])
                for function in _objects([call.get("function")]):
                    if not isinstance(arguments := function.get("arguments"), str):
                        function["arguments"] = json.dumps(arguments or {})


def _objects(items: object) -> list[Json]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
