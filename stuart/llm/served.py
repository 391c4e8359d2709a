"""A model that is reached over HTTP, through either API."""

import math
from contextlib import suppress
from dataclasses import replace

from pydantic import ValidationError

from stuart.events import Emit, Notice
from stuart.llm import chat, responses
from stuart.llm.api import Api, Json, ServerReply
from stuart.llm.messages import Reply, Request, request_tokens
from stuart.llm.presets import ANY_MODEL, Endpoint
from stuart.llm.transport import Rejected, Transport
from stuart.settings import Settings

# Fields that some models refuse: a word of the refusal, and the field to send instead, if any.
_OPTIONAL_FIELDS = {
    "temperature": ("temperature", None),
    "include": ("encrypted", None),
    "max_tokens": ("max_completion_tokens", "max_completion_tokens"),
}
# No server's context is smaller, so a request below this size is never truncated.
_SMALLEST_CONTEXT = 2_000
_ROOM_FOR_A_REPLY = 4_000


class ServedModel:
    def __init__(self, endpoint: Endpoint, settings: Settings, emit: Emit) -> None:
        self._endpoint = endpoint
        self._settings = settings
        self._emit = emit
        self._api: Api = responses if endpoint.backend == "openai" else chat
        self._roles = {str(role): overrides for role, overrides in settings.roles.items()}
        needed = settings.context_tokens + (settings.reply_tokens or _ROOM_FOR_A_REPLY)
        advice = endpoint.preset.more_context.format(tokens=math.ceil(needed / 1024) * 1024)
        self._more_context = f"{advice}, or lower `stuart config context_tokens`."
        self._transport = Transport(endpoint, settings.request_timeout, self._more_context, emit)
        self._refused: set[tuple[str, str]] = set()
        self._has_warned = False

    def complete(self, request: Request) -> Reply:
        own = self._roles.get(request.role, self._settings)
        model = own.model or self._endpoint.model
        body = {"model": model, **self._api.encode(request)}
        for temperature in (request.temperature, own.temperature, self._settings.temperature):
            if temperature is not None:
                body.setdefault("temperature", temperature)
        if self._settings.reply_tokens:
            body[self._api.LENGTH_FIELD] = self._settings.reply_tokens
        try:
            answer = self._api.decode(self._post(body, request.role), request)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            raise self._transport.not_a_reply(f"{place}: {problem['msg']}") from None
        self._warn_of_truncation(request, answer.reply)
        return replace(answer.reply, cost=_cost(answer, model, self._endpoint))

    def _post(self, body: Json, role: str) -> Json:
        """Send the body. If the model refuses an optional field, send it again without."""
        model = body["model"]
        while True:
            for field, (_, substitute) in _OPTIONAL_FIELDS.items():
                if field in body and (model, field) in self._refused:
                    value = body.pop(field)
                    if substitute:
                        body[substitute] = value
            try:
                return self._transport.post(self._api.PATH, body, role)
            except Rejected as rejection:
                blamed = [
                    field
                    for field, (word, _) in _OPTIONAL_FIELDS.items()
                    if field in body and word in rejection.server_message.lower()
                ]
                if not blamed:
                    raise
                self._refused.update((model, field) for field in blamed)
                if "temperature" in blamed:
                    self._emit(Notice(f"{model} refused the temperature, so it uses its own."))

    def _warn_of_truncation(self, request: Request, reply: Reply) -> None:
        if self._has_warned or reply.prompt_tokens is None:
            return
        # A server may ignore echoed reasoning, so that is not counted.
        bare = [
            replace(message, echo=None) if isinstance(message, Reply) else message
            for message in request.messages
        ]
        sent = request_tokens(replace(request, messages=bare))
        if sent >= _SMALLEST_CONTEXT and reply.prompt_tokens < sent / 2:
            self._has_warned = True
            self._emit(
                Notice(
                    f"The server seems to be truncating requests: it read {reply.prompt_tokens:,} "
                    f"of about {sent:,} tokens. {self._more_context}"
                )
            )


def _cost(answer: ServerReply, model: str, endpoint: Endpoint) -> float | None:
    """The server's own figure, or else one from the prices that ship with genai-prices."""
    reply = answer.reply
    if reply.cost is not None:
        return reply.cost
    if endpoint.preset.local or model == ANY_MODEL or reply.prompt_tokens is None:
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=reply.prompt_tokens,
        cache_read_tokens=answer.cached_tokens,
        output_tokens=reply.completion_tokens or 0,
    )
    # Behind a proxy, the price is taken to be that of the model's maker.
    for provider in (endpoint.url, None):
        with suppress(LookupError):
            return float(calc_price(usage, model, provider_api_url=provider).total_price)
    return None
