"""What goes to a model and what comes back, whatever the server."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from stuart.errors import ModelError
from stuart.events import Event

USUAL_REPLY_TOKENS = 4_000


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

    `echo` is whatever the adapter must send back with this reply in later requests. Cached and
    cache-write tokens are among the prompt's, and reasoning tokens among the completion's.
    """

    calls: Sequence[Call] = ()
    text: str = ""
    cut_off: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cost: float | None = None
    echo: Any = field(default=None, repr=False)
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass(frozen=True)
class Said:
    """A user's message, or with `call_id` the result of that call."""

    text: str
    call_id: str | None = None


@dataclass(frozen=True)
class Request:
    """`temperature` overrides the role's own, for sampling.

    With `choices`, the reply's text should be `{"choice": ...}` with one of them. `reply_tokens`
    bounds a reply that the settings leave unbounded. It may end at any text in `stop`.
    """

    role: str
    system: str
    messages: Sequence[Said | Reply]
    tools: Sequence[ToolSpec]
    temperature: float | None = None
    choices: Sequence[str] = ()
    reply_tokens: int | None = None
    stop: Sequence[str] = ()


class Model(Protocol):
    def complete(self, request: Request) -> Reply:
        """Answer one request, or raise a StuartError."""


@dataclass(frozen=True)
class Traits:
    """What is known of a role's model before it is asked. `window` is in tokens."""

    name: str = "The model"
    window: int | None = None
    is_small: bool = False
    lacks_price: bool = False


@runtime_checkable
class Described(Protocol):
    def traits(self, role: str) -> Traits: ...


def traits_of(model: Model, role: str) -> Traits:
    return model.traits(role) if isinstance(model, Described) else Traits()


@dataclass(frozen=True)
class Writing(Event):
    """A reply is on its way, and has about this many tokens so far."""

    role: str
    tokens: int
    is_reasoning: bool


class TooLong(ModelError):
    """The request does not fit the model's window."""


class NoTools(ModelError):
    """The model or its server takes no tools."""


class Filtered(ModelError):
    """The provider's policy stopped the reply. What it had used is still billed."""

    def __init__(self, problem: str, reply: Reply) -> None:
        super().__init__(problem)
        self.reply = reply


def tokens_in(text: str) -> int:
    """An estimate that needs no tokenizer: code runs to about 3.5 bytes a token."""
    return len(text.encode(errors="replace")) * 2 // 7


def message_tokens(message: Said | Reply) -> int:
    """Without reasoning, which must never push code out of a request."""
    calls = message.calls if isinstance(message, Reply) else ()
    arguments = (20 + tokens_in(json.dumps(call.arguments)) for call in calls)
    return 8 + tokens_in(message.text) + sum(arguments)


def request_tokens(request: Request) -> int:
    tools = sum(10 + tokens_in(json.dumps(vars(tool))) for tool in request.tools)
    return tokens_in(request.system) + tools + sum(map(message_tokens, request.messages))
