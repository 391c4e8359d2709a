"""What goes to a model and what comes back, whatever the server."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: Mapping[str, Any]


@dataclass(frozen=True)
class Call:
    """A model's call of a tool. `arguments` is None if they were not a JSON object."""

    name: str
    arguments: Mapping[str, Any] | None
    id: str = ""


@dataclass(frozen=True)
class Reply:
    """Token counts are None where the server gave none, and `cost` (in dollars) where unknown.

    `echo` is whatever the adapter must send back with this reply in later requests.
    """

    calls: Sequence[Call] = ()
    text: str = ""
    cut_off: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cost: float | None = None
    echo: Any = field(default=None, repr=False)


@dataclass(frozen=True)
class Said:
    """A user's message, or with `call_id` the result of that call."""

    text: str
    call_id: str | None = None


@dataclass(frozen=True)
class Request:
    """`temperature` overrides the role's own, for sampling."""

    role: str
    system: str
    messages: Sequence[Said | Reply]
    tools: Sequence[ToolSpec]
    temperature: float | None = None


class Model(Protocol):
    def complete(self, request: Request) -> Reply:
        """Answer one request, or raise a StuartError."""


def tokens_in(text: str) -> int:
    """An estimate that needs no tokenizer: code runs to about 3.5 bytes a token."""
    return len(text.encode(errors="replace")) * 2 // 7


def message_tokens(message: Said | Reply) -> int:
    size = 8 + tokens_in(message.text)
    if isinstance(message, Said):
        return size
    size += sum(20 + tokens_in(json.dumps(call.arguments)) for call in message.calls)
    if not message.echo:
        return size
    # The echo can hold long reasoning, but no more than the server says that the model wrote.
    echoed = size + tokens_in(repr(message.echo))
    return max(size, min(echoed, message.completion_tokens or echoed))


def request_tokens(request: Request) -> int:
    tools = sum(10 + tokens_in(json.dumps(vars(tool))) for tool in request.tools)
    return tokens_in(request.system) + tools + sum(map(message_tokens, request.messages))
