"""OpenAI's Responses API, with nothing stored on the server."""

from collections.abc import Mapping
from typing import Any

from stuart.llm.messages import Call, Reply, Request, Said
from stuart.llm.repair import arguments_of, arguments_text, repaired
from stuart.llm.wire import (
    NO_REPLY,
    Answer,
    Count,
    Json,
    Part,
    Shape,
    TokenDetails,
    text_of,
    whole_prompt,
)

PATH = "/responses"
LENGTH_FIELD = "max_output_tokens"


class _Item(Shape):
    type: str
    content: str | list[Part] | None = None
    name: str | None = None
    call_id: str | None = None
    arguments: Any = None
    encrypted_content: str | None = None


class _Usage(Shape):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    input_tokens_details: TokenDetails | None = None


class _Response(Shape):
    output: list[_Item]
    status: str | None = None
    usage: _Usage | None = None


def encode(request: Request) -> Json:
    body: Json = {
        "instructions": request.system,
        "input": [item for message in request.messages for item in _items(message)],
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": dict(tool.schema),
                # Strict mode would make every optional argument required.
                "strict": False,
            }
            for tool in request.tools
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
    return [{"role": "assistant", "content": message.text or NO_REPLY}, *calls]


def decode(body: Mapping[str, Any], request: Request) -> Answer:
    response = _Response.model_validate(body)
    usage = response.usage or _Usage()
    cached = (usage.input_tokens_details or TokenDetails()).cached_tokens or 0
    reply = Reply(
        calls=[
            Call(item.name or "unnamed", arguments_of(item.arguments), item.call_id or "")
            for item in response.output
            if item.type == "function_call"
        ],
        text="\n".join(text_of(item.content) for item in response.output if item.type == "message"),
        cut_off=response.status == "incomplete",
        prompt_tokens=whole_prompt(usage.input_tokens, cached),
        completion_tokens=usage.output_tokens if usage.input_tokens or cached else None,
        echo=body["output"] if _can_be_echoed(response.output) else None,
    )
    return Answer(repaired(reply, request), cached)


def _can_be_echoed(items: list[_Item]) -> bool:
    """The server refuses reasoning that it cannot decrypt, or that nothing follows."""
    return (
        bool(items)
        and items[-1].type != "reasoning"
        and all(item.encrypted_content for item in items if item.type == "reasoning")
    )
