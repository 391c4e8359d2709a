"""The Chat Completions API."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import Field, NonNegativeFloat

from stuart.llm import api
from stuart.llm.api import Count, Json, ServerJson, TokenDetails
from stuart.llm.messages import Call, Reply, Request, Said
from stuart.llm.repair import arguments_of, arguments_text, repaired

PATH = "/chat/completions"
LENGTH_FIELD = "max_tokens"


class _Function(ServerJson):
    name: str | None = None
    arguments: Any = None


class _ToolCall(ServerJson):
    id: str | int | None = None
    index: Any = None
    function: _Function | None = None


class _Message(ServerJson):
    content: str | list[api.ContentPart] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None
    annotations: Any = None


class _CompletionChoice(ServerJson):
    message: _Message
    finish_reason: str | None = None


class _ChatUsage(ServerJson):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    prompt_tokens_details: TokenDetails | None = None
    cost: NonNegativeFloat | Json | None = None


class _Completion(ServerJson):
    choices: list[_CompletionChoice] = Field(min_length=1)
    usage: _ChatUsage | None = None


def encode(request: Request) -> Json:
    system = {"role": "system", "content": request.system}
    body: Json = {"messages": [system, *map(_message, request.messages)]}
    if request.tools:
        body["tools"] = [
            {"type": "function", "function": api.function_of(tool)} for tool in request.tools
        ]
    return body


def _message(message: Said | Reply) -> Json:
    if isinstance(message, Said):
        if message.call_id is None:
            return {"role": "user", "content": message.text}
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    echo = message.echo or {"message": {}, "calls": {}}
    text = message.text or ("" if message.calls else api.NO_REPLY)
    sent = {**echo["message"], "role": "assistant", "content": text}
    if message.calls:
        sent["tool_calls"] = [
            {
                **echo["calls"].get(call.id, {}),
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": arguments_text(call)},
            }
            for call in message.calls
        ]
    return sent


def decode(body: Mapping[str, Any], request: Request) -> api.ServerReply:
    completion = _Completion.model_validate(body)
    choice, usage = completion.choices[0], completion.usage or _ChatUsage()
    message = choice.message
    tool_calls = message.tool_calls or []
    reply = Reply(
        calls=[_call(call) for call in tool_calls],
        text=api.text_of(message.content) or message.refusal or "",
        cut_off=choice.finish_reason in ("length", "content_filter"),
        cost=usage.cost if isinstance(usage.cost, float) else None,
    )
    reply = repaired(reply, request)
    pairs = zip(reply.calls, tool_calls, strict=False)
    by_id = {call.id: sent.extra_fields for call, sent in pairs}
    reply = replace(reply, echo={"message": message.extra_fields, "calls": by_id})
    details = usage.prompt_tokens_details
    return api.with_usage(reply, usage.prompt_tokens, usage.completion_tokens, details)


def _call(call: _ToolCall) -> Call:
    function = call.function or _Function()
    return Call(function.name or "unnamed", arguments_of(function.arguments), str(call.id or ""))
