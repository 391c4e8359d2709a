"""Record a model's replies as JSON Lines, and hand them back without a model."""

import json
import logging
from pathlib import Path
from typing import Any

from pydantic import BaseModel, NonNegativeInt, ValidationError

from stuart.debug import log
from stuart.errors import ModelError, StuartError
from stuart.layout import read_text
from stuart.llm.messages import Call, Model, NoTools, Reply, Request, Traits, traits_of
from stuart.llm.repair import with_ids
from stuart.results import with_texts
from stuart.secret_shapes import without_known_shapes
from stuart.settings import Role


class _RecordedCall(BaseModel, extra="forbid"):
    name: str
    arguments: dict[str, Any] | None = {}


class _RecordedReply(BaseModel, extra="forbid"):
    role: Role
    calls: list[_RecordedCall] = []
    text: str = ""
    cut_off: bool = False
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    cached_tokens: NonNegativeInt = 0
    cache_write_tokens: NonNegativeInt = 0
    reasoning_tokens: NonNegativeInt = 0
    stepwise: bool = False


class Recorder:
    """Passes requests to `model`. The first reply replaces the file, unless `append` is set."""

    def __init__(self, model: Model, path: Path, *, append: bool = False) -> None:
        self._model = model
        self._path = path
        self._mode = "ab" if append else "wb"
        # Find out now, not after a reply has been paid for.
        self._write("", "ab")

    def complete(self, request: Request) -> Reply:
        reply = self._model.complete(request)
        line = {
            "role": request.role,
            "calls": [{"name": call.name, "arguments": call.arguments} for call in reply.calls],
            "text": reply.text,
            "cut_off": reply.cut_off,
            "prompt_tokens": reply.prompt_tokens,
            "completion_tokens": reply.completion_tokens,
            "cached_tokens": reply.cached_tokens,
            "cache_write_tokens": reply.cache_write_tokens,
            "reasoning_tokens": reply.reasoning_tokens,
            "stepwise": not request.tools,
        }
        filled = {field: value for field, value in line.items() if value}
        text = json.dumps(
            with_texts(filled, without_known_shapes), ensure_ascii=False, default=dict
        )
        self._write(f"{text}\n", self._mode)
        self._mode = "ab"
        return reply

    def traits(self, role: str) -> Traits:
        return traits_of(self._model, role)

    def _write(self, text: str, mode: str) -> None:
        try:
            with self._path.open(mode) as file:
                file.write(text.encode(errors="backslashreplace"))
        except OSError as error:
            raise StuartError(
                f"Cannot record to {self._path}: {error.strerror}. Choose another file."
            ) from None


class Replay:
    """Hands back each role's replies in order, whatever the request says."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._replies: list[_RecordedReply] = []
        if not path.is_file():
            raise StuartError(
                f"There is no recording at {path}.", "Make one with `stuart ask --record FILE`."
            )
        for number, text in enumerate(read_text(path).split("\n"), 1):
            if text.strip():
                self._replies.append(_parsed(text, f"Line {number} of {path}"))

    def complete(self, request: Request) -> Reply:
        # An older recording has lessons that are no longer asked for.
        coming = next((line for line in self._replies if line.role != "reflector"), None)
        if request.tools and coming and coming.stepwise:
            raise NoTools(f"The recording {self._path} goes on step by step. Unset `stepwise`.")
        line = next((line for line in self._replies if line.role == request.role), None)
        if line is None:
            raise ModelError(
                f"The recording {self._path} has no reply left for the {request.role}. "
                "Replay it on the code that it was made on, or record it again."
            )
        self._replies.remove(line)
        log(logging.getLogger(__name__), f"{request.role}: reply replayed from {self._path}")
        return Reply(
            with_ids((Call(call.name, call.arguments) for call in line.calls), request),
            line.text,
            line.cut_off,
            line.prompt_tokens,
            line.completion_tokens,
            cached_tokens=line.cached_tokens,
            cache_write_tokens=line.cache_write_tokens,
            reasoning_tokens=line.reasoning_tokens,
        )


def _parsed(text: str, place: str) -> _RecordedReply:
    try:
        return _RecordedReply.model_validate(json.loads(text))
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))
        cause = f"{field!r}: {problem['msg']}" if field else "it is not a JSON object"
    except (ValueError, RecursionError):
        cause = "it is not JSON"
    raise StuartError(f"{place} is not a recorded reply ({cause}). Correct or remove it.")
