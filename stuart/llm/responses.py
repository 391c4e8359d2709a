"""OpenAI's Responses API, with nothing stored on the server."""

from collections.abc import Mapping
from typing import Any

from stuart.llm import api
from stuart.llm.api import Count, Json, ServerJson, TokenDetails
from stuart.llm.messages import Call, Reply, Request, Said
from stuart.llm.repair import arguments_of, arguments_text, repaired

PATH = "/responses"
LENGTH_FIELD = "max_output_tokens"


class _Item(ServerJson):
    type: str
    content: str | list[api.ContentPart] | None = None
    name: str | None = None
    call_id: str | None = None
    arguments: Any = None
    encrypted_content: str | None = None


class _ResponseUsage(ServerJson):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    input_tokens_details: TokenDetails | None = None


class _Response(ServerJson):
    output: list[_Item]
    status: str | None = None
    usage: _ResponseUsage | None = None


def encode(request: Request) -> Json:
    body: Json = {
        "instructions": request.system,
        "input": [item for message in request.messages for item in _items(message)],
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    if request.tools:
        # Strict mode would make every optional argument required.
        body["tools"] = [
            {"type": "function", **api.function_of(tool), "strict": False} for tool in request.tools
        ]
    return body


def _items(message: Said | Reply) -> list[Json]:
    if isinstance(message, Said):
        if message.call_id is None:
            return [{"role": "user", "content": message.text}]
        return [
            {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
        ]
    calls = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": arguments_text(call),
        }
        for call in message.calls
    ]
    echo = message.echo or []
    echoed_ids = [item.get("call_id") for item in echo if item["type"] == "function_call"]
    if echo and echoed_ids == [call.id for call in message.calls]:
        in_order = iter(calls)
        return [item | next(in_order) if item["type"] == "function_call" else item for item in echo]
    if calls and not message.text:
        return calls
    return [{"role": "assistant", "content": message.text or api.NO_REPLY}, *calls]


def decode(body: Mapping[str, Any], request: Request) -> api.ServerReply:
    response = _Response.model_validate(body)
    usage = response.usage or _ResponseUsage()
    texts = (api.text_of(item.content) for item in response.output if item.type == "message")
    reply = Reply(
        calls=[
            Call(item.name or "unnamed", arguments_of(item.arguments), item.call_id or "")
            for item in response.output
            if item.type == "function_call"
        ],
        text="\n".join(texts),
        cut_off=response.status == "incomplete",
        echo=body["output"] if _can_be_echoed(response.output) else None,
    )
    reply, details = repaired(reply, request), usage.input_tokens_details
    return api.with_usage(reply, usage.input_tokens, usage.output_tokens, details)


def _can_be_echoed(items: list[_Item]) -> bool:
    """The server refuses reasoning that it cannot decrypt, or that nothing follows."""
    return (
        bool(items)
        and items[-1].type != "reasoning"
        and all(item.encrypted_content for item in items if item.type == "reasoning")
    )
