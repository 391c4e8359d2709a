"""The configured models: each role's endpoint, and the one layer that retries."""

import math
import re
import sys
import time
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial

from stuart.errors import ModelError
from stuart.events import Emit, Notice
from stuart.llm.back_off import BackOff
from stuart.llm.billing import list_price
from stuart.llm.discovery import OfferedModel, offer_of
from stuart.llm.endpoint import Endpoint, resolve
from stuart.llm.exchange import HttpExchange, open_wire, run
from stuart.llm.failures import Failures, Rejected, Temporary
from stuart.llm.messages import USUAL_REPLY_TOKENS, Reply, Request, Traits, request_tokens
from stuart.llm.presets import ANY_MODEL
from stuart.settings import Settings
from stuart.wording import listed

# All of these outlast a one-minute rate window. Any other failure gets only the first three.
PAUSES = (0.5, 1.5, 4.0, 10.0, 20.0, 30.0, 30.0)
_SHORT_PAUSES = 3
_MOST_WAITING = 180.0
_LISTING_SECONDS = 5.0
# Words of a refusal that blame an optional field. The request is sent again without it.
_OPTIONAL = re.compile(
    r"temperature|encrypted|max_completion_tokens|response_format|\bstream|\bstop\b"
)
_LOADING = 503
_SMALL_PARAMETERS = 5e9
# No server's context is smaller, so a request below this size is never truncated.
_SMALLEST_CONTEXT = 2_000


class ServedModel:
    def __init__(self, settings: Settings, emit: Emit, back_off: BackOff | None = None) -> None:
        self._settings, self._emit, self._back_off = settings, emit, back_off or BackOff()
        self._timeout = min(settings.request_timeout, 86_400)
        self._offer = cache(self._ask_for_offer)
        self._refused: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._has_warned = False
        self._say_once = cache(lambda text: emit(Notice(text)))
        # A setting that cannot work is named before anything is spent.
        for role in ("coder", *settings.roles):
            open_wire(resolve(settings, role), role, self._timeout)

    def traits(self, role: str) -> Traits:
        endpoint, offer = self._endpoint(role)
        entry = list_price(endpoint)
        bills_itself = endpoint.preset.local or endpoint.backend == "openrouter"
        return Traits(
            endpoint.model,
            window=offer.window or (entry.model.context_window if entry else None),
            is_small=(offer.parameters or math.inf) < _SMALL_PARAMETERS,
            lacks_price=not (entry or bills_itself),
        )

    def complete(self, request: Request) -> Reply:
        endpoint, offer = self._endpoint(request.role)
        temperatures = (request.temperature, endpoint.temperature, offer.temperature)
        request = replace(
            request,
            temperature=next((value for value in temperatures if value is not None), None),
            reply_tokens=self._settings.reply_tokens or request.reply_tokens,
        )
        failures = Failures(endpoint, self._timeout, self._more_context(endpoint))
        refused = self._refused[endpoint.url, endpoint.model]
        while True:
            try:
                reply = self._with_retries(endpoint, request, refused, failures)
            except Rejected as rejection:
                if blamed := set(_OPTIONAL.findall(rejection.server_message.lower())) - refused:
                    refused |= blamed
                elif endpoint.model == ANY_MODEL and offer.others:
                    names = failures.quoted(listed(offer.others, 8))
                    raise ModelError(f"{rejection} Its models are {names}.") from None
                else:
                    raise
                if "temperature" in blamed:
                    self._say_once(f"{endpoint.model} refused the temperature, so it uses its own.")
            else:
                self._warn_of_truncation(request, reply, failures.more_context)
                return reply

    def _with_retries(
        self, endpoint: Endpoint, request: Request, refused: set[str], failures: Failures
    ) -> Reply:
        if "temperature" in refused:
            request = replace(request, temperature=None)
        if "response_format" in refused:
            request = replace(request, choices=())
        if "stop" in refused or endpoint.preset.hosted:
            request = replace(request, stop=())
        # Any server may be `compatible`, so it is asked for a stream only if a person is watching.
        streams = "stream" not in refused and (
            endpoint.backend != "compatible" or sys.stderr.isatty()
        )
        time_left, tries, lost, waited = min(_MOST_WAITING, self._timeout), 0, 0.0, 0.0
        while True:
            self._back_off.wait(endpoint.url, waited)
            exchange = HttpExchange(endpoint, request, refused, streams, failures, self._emit)
            try:
                reply = exchange.reply()
            except Temporary as failure:
                lost += exchange.cost_so_far()
                pauses = (PAUSES if failure.is_busy else PAUSES[:_SHORT_PAUSES])[tries:]
                if not pauses or (pause := max(pauses[0], failure.wait)) > time_left:
                    raise ModelError(f"{failure} {failure.advice}") from None
                if failure.is_busy:
                    waited = self._back_off.hold(endpoint.url, pause)
                self._emit(Notice(f"{failure} Trying again in {pause:g} s."))
                time.sleep(pause)
                time_left, tries = time_left - pause, tries + 1
            else:
                if exchange.dropped_temperature:
                    self._say_once(f"{endpoint.model} takes no temperature, so it uses its own.")
                return replace(reply, cost=reply.cost + lost) if reply.cost else reply

    def _endpoint(self, role: str) -> tuple[Endpoint, OfferedModel]:
        endpoint = resolve(self._settings, role)
        offer = self._offer(replace(endpoint, temperature=None, effort=None))
        return replace(endpoint, model=offer.name), offer

    def _ask_for_offer(self, endpoint: Endpoint) -> OfferedModel:
        if endpoint.preset.hosted:
            return OfferedModel(endpoint.model)
        for pause in (*PAUSES, 0):
            wire = open_wire(endpoint, "", min(self._timeout, _LISTING_SECONDS))
            offer = run(wire, partial(offer_of, endpoint, wire))
            if not (pause and wire.status == _LOADING and "loading" in wire.body.lower()):
                break
            self._emit(Notice(f"The server is loading its model. Trying again in {pause:g} s."))
            time.sleep(pause)
        return offer

    def _more_context(self, endpoint: Endpoint) -> str:
        settings = self._settings
        needed = settings.context_tokens + (settings.reply_tokens or USUAL_REPLY_TOKENS)
        advice = endpoint.preset.more_context.format(tokens=math.ceil(needed / 1024) * 1024)
        return f"{advice}, or lower `stuart config context_tokens`."

    def _warn_of_truncation(self, request: Request, reply: Reply, more_context: str) -> None:
        sent, read = request_tokens(request), reply.prompt_tokens
        if read and sent >= _SMALLEST_CONTEXT and read < sent / 2 and not self._has_warned:
            self._has_warned = True
            self._emit(
                Notice(
                    f"The server seems to be truncating requests: it read {read:,} "
                    f"of about {sent:,} tokens. {more_context}"
                )
            )
