"""What the Chat Completions and Responses APIs have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Protocol

from pydantic import BaseModel, Field

from stuart.llm.messages import Reply, Request, ToolSpec

Json = dict[str, Any]
Count = Annotated[int, Field(ge=0, lt=2**40)]

# Some servers refuse an assistant message that holds nothing.
NO_REPLY = "(no reply)"


class ServerJson(BaseModel, extra="allow", defer_build=True):
    """The part of a server's JSON that Stuart reads. Other fields are kept, to be echoed."""

    @property
    def extra_fields(self) -> Json:
        return {key: value for key, value in (self.model_extra or {}).items() if value is not None}


class ContentPart(ServerJson):
    text: str | None = None
    refusal: str | None = None


class TokenDetails(ServerJson):
    cached_tokens: Count | None = None


@dataclass(frozen=True)
class ServerReply:
    """A reply, with the prompt tokens that came from the server's cache."""

    reply: Reply
    cached_tokens: int


class Api(Protocol):
    PATH: str
    LENGTH_FIELD: str

    def encode(self, request: Request) -> Json:
        """The request's messages and tools."""

    def decode(self, body: Mapping[str, Any], request: Request) -> ServerReply:
        """Raises pydantic's ValidationError if the body is not a reply."""


def function_of(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": dict(tool.schema)}


def text_of(content: str | Sequence[ContentPart] | None) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.text or part.refusal or "" for part in content or ())


def with_usage(
    reply: Reply, read: int | None, written: int | None, details: TokenDetails | None
) -> ServerReply:
    """Add the token counts. Some servers leave out cached tokens, and some give 0 for unknown."""
    read, cached = read or 0, (details or TokenDetails()).cached_tokens or 0
    if total := read + cached if cached > read else read:
        reply = replace(reply, prompt_tokens=total, completion_tokens=written)
    return ServerReply(reply, cached)
