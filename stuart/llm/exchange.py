"""One attempt at one request, which Ctrl-C ends at once."""

import asyncio
import logging
import time
import warnings
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import wait
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

import httpx2
from anyio.from_thread import start_blocking_portal
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import ModelResponse, ThinkingPart, ToolCallPart
from pydantic_ai.models import StreamedResponse
from pydantic_ai.usage import RequestUsage

from stuart.debug import log
from stuart.errors import StuartError
from stuart.events import Emit
from stuart.llm.billing import billed, list_price
from stuart.llm.endpoint import BAD_URL, Endpoint
from stuart.llm.failures import Failures, Temporary, is_timeout, network_cause
from stuart.llm.messages import Filtered, Reply, Request, Writing, request_tokens, tokens_in
from stuart.llm.providers import model_at, settings_for
from stuart.llm.translate import messages_of, parameters_of, reply_of
from stuart.llm.wire import Wire

T = TypeVar("T")

_logger = logging.getLogger(__name__)
_TICK_SECONDS = 0.2
# A stream is timed by its silences. This many timeouts end one that never falls silent.
_TIMEOUTS_PER_STREAM = 12

# The library leaves out what a model does not take, such as a temperature, and warns each time.
warnings.filterwarnings("ignore", module=r"pydantic_ai\.")


def open_wire(endpoint: Endpoint, role: str, timeout: float) -> Wire:
    try:
        httpx2.URL(endpoint.url)
        return Wire(endpoint, role, timeout)
    except httpx2.InvalidURL:
        raise StuartError(*BAD_URL) from None
    except (ImportError, OSError, ValueError) as error:
        raise StuartError(
            f"The HTTP client could not start ({type(error).__name__}). "
            "Check the proxy and certificate variables, such as HTTPS_PROXY and SSL_CERT_FILE."
        ) from None


def run(wire: Wire, work: Callable[[], Awaitable[T]], tick: Callable[[], None] = lambda: None) -> T:
    """Do the work on a loop of its own, since the caller may be inside another, and hang up."""

    async def and_close() -> T:
        async with wire:
            return await work()

    with start_blocking_portal() as portal:
        future = portal.start_task_soon(and_close)
        while not wait([future], _TICK_SECONDS).done:
            tick()
        return future.result()


@dataclass
class HttpExchange:
    endpoint: Endpoint
    request: Request
    refused: Collection[str]
    streams: bool
    failures: Failures
    emit: Emit
    dropped_temperature: bool = False
    _stream: StreamedResponse | None = None

    def reply(self) -> Reply:
        endpoint, request, failures = self.endpoint, self.request, self.failures
        wire = open_wire(endpoint, request.role, failures.timeout)
        outcome, started = "interrupted", time.monotonic()
        try:
            result = run(wire, lambda: self._outcome(wire), self._show_progress)
            outcome = _logged(result, wire)
        finally:
            # The server's own words stay out of the log, because they can quote the prompt.
            origin = endpoint.address.removesuffix(urlsplit(endpoint.url).path)
            action = f"{request.role}, model {endpoint.model}: POST {origin}{wire.path}"
            log(_logger, f"{action}: {outcome}", time.monotonic() - started)
        if isinstance(result, Exception):
            raise failures.explain(result, wire) from None
        response, reply = result
        details = response.provider_details or {}
        if response.finish_reason == "content_filter":
            said = failures.quoted(str(details.get("refusal", "")))
            reason = "" if said == "nothing" else f" ({said})"
            raise Filtered(
                f"{failures.server} refused to answer, by its content policy{reason}. "
                "Put the ask another way, or choose another model.",
                reply,
            )
        if wire.has_streamed and not (response.finish_reason or "finish_reason" in details):
            raise Temporary(f"{failures.server} broke off its reply.", "Try again later.")
        is_sent = request.temperature is None or b'"temperature":' in wire.sent
        self.dropped_temperature = not is_sent
        return reply

    def cost_so_far(self) -> float:
        """An estimate for a stream that broke off, which providers bill but do not count."""
        usage = RequestUsage(
            input_tokens=request_tokens(self.request), output_tokens=self._tokens_so_far()
        )
        price = list_price(self.endpoint, usage) if usage.output_tokens else None
        return float(price.total_price) if price else 0

    async def _outcome(self, wire: Wire) -> tuple[ModelResponse, Reply] | Exception:
        try:
            response = await self._response(wire)
            reply, served = reply_of(response, self.request), response.model_name or ""
            return response, billed(reply, response.usage, wire.usage, self.endpoint, served)
        except Exception as error:
            # The SDKs trust a body's shape, so a wrong one can raise anything.
            return error

    async def _response(self, wire: Wire) -> ModelResponse:
        request = self.request
        model = model_at(self.endpoint, wire, self.refused)
        settings = settings_for(self.endpoint, request)
        messages, parameters = messages_of(request), parameters_of(request)
        if self.streams:
            try:
                async with (
                    asyncio.timeout(self.failures.timeout * _TIMEOUTS_PER_STREAM),
                    model_request_stream(
                        model,
                        messages,
                        model_settings=settings,
                        model_request_parameters=parameters,
                    ) as self._stream,
                ):
                    async for _ in self._stream:
                        pass
                    return self._stream.get()
            except Exception:
                if not wire.held:
                    raise
        return await model_request(
            model, messages, model_settings=settings, model_request_parameters=parameters
        )

    def _tokens_so_far(self) -> int:
        texts = (
            part.args if isinstance(part, ToolCallPart) else getattr(part, "content", "")
            for part in (self._stream.get().parts if self._stream else ())
        )
        return sum(tokens_in(str(text or "")) for text in texts)

    def _show_progress(self) -> None:
        if self._stream and (parts := self._stream.get().parts):
            is_reasoning = isinstance(parts[-1], ThinkingPart)
            self.emit(Writing(self.request.role, self._tokens_so_far(), is_reasoning))


def _logged(result: object, wire: Wire) -> str:
    if isinstance(result, Exception) and is_timeout(result):
        return "timed out"
    if isinstance(result, Exception) and not wire.status:
        return f"no connection ({type(network_cause(result)).__name__})"
    return str(wire.status)
