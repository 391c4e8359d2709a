"""The tool loop: send a role's requests and run its calls, until one of them ends its turn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from stuart.agent.decisions import Decision
from stuart.agent.events import Replied, ToolUsed, TurnStarted
from stuart.agent.packing import clipped
from stuart.agent.usage import Meter
from stuart.errors import StuartError
from stuart.events import Emit
from stuart.function_tool import Tool
from stuart.llm.messages import (
    Call,
    Reply,
    Request,
    Said,
    ToolSpec,
    message_tokens,
    request_tokens,
    tokens_in,
)
from stuart.results import Result, ToolResult
from stuart.tools.editing import EditResult

T = TypeVar("T")
CallResult = Result | ToolResult

MAX_WASTED_REPLIES = 3
_OPENING = "Do your part now, by calling the tools."
_DROPPED = "[Dropped to save space. Call it again if you need it.]"


@dataclass(frozen=True)
class Turn(Generic[T]):
    """One role's conversation. It ends when the role calls one of the `closing` tools.

    `context` is each tool's first argument. `objection` returns why the turn may not end yet.
    """

    role: str
    tools: Sequence[Tool[CallResult]]
    closing: Sequence[Tool[Decision[T]]]
    context: object = None
    objection: Callable[[], str | None] = lambda: None
    temperature: float | None = None
    prompt: str = ""

    def request(self, messages: Sequence[Said | Reply] = (Said(_OPENING),)) -> Request:
        tools = (*self.tools, *self.closing)
        specs = [ToolSpec(tool.name, tool.description, tool.schema) for tool in tools]
        return Request(self.role, self.prompt, messages, specs, self.temperature)


@dataclass
class _Exchange:
    """A reply, the messages that answer it, and a line about each edit that it made."""

    reply: Reply
    answers: list[Said]
    edits: list[str]


def converse(
    turn: Turn[T], meter: Meter, emit: Emit, *, context_tokens: int, steps: int
) -> Decision[T] | None:
    """The role's decision, or None if the role ran out of steps or wasted too many."""
    emit(TurnStarted(turn.role, turn.prompt))
    history: list[_Exchange] = []
    dropped_edits: list[str] = []
    wasted = 0
    for _ in range(steps):
        reply = meter.complete(_next_request(turn, history, dropped_edits, context_tokens))
        emit(Replied(turn.role, reply, meter.usage.report()))
        if reply.cut_off or not reply.calls:
            history.append(_unusable(turn, reply))
            emit(ToolUsed(turn.role, "reply", False, history[-1].answers[0].text))
            wasted += 1
        else:
            exchange, results = _run_calls(turn, reply, emit)
            meter.usage.rejected_calls += sum(not result.ok for result in results)
            if isinstance(results[-1], Decision):
                return results[-1]
            is_repeat = bool(history) and _calls_in(history[-1].reply) == _calls_in(reply)
            wasted = wasted + 1 if is_repeat or not any(result.ok for result in results) else 0
            history.append(exchange)
        if wasted >= MAX_WASTED_REPLIES:
            break
    return None


def _calls_in(reply: Reply) -> list[tuple[str, object]]:
    return [(call.name, call.arguments) for call in reply.calls]


def _unusable(turn: Turn[T], reply: Reply) -> _Exchange:
    closing = " or ".join(tool.name for tool in turn.closing)
    advice = (
        "Your reply was cut off, so none of it was run. Send less at once."
        if reply.cut_off
        else f"Only tool calls count. Call a tool, and end your turn with {closing}."
    )
    return _Exchange(Reply(text=clipped(reply.text, 100) or "(nothing)"), [Said(advice)], [])


def _run_calls(turn: Turn[T], reply: Reply, emit: Emit) -> tuple[_Exchange, list[CallResult]]:
    tools = {tool.name: tool for tool in (*turn.tools, *turn.closing)}
    exchange, results, an_edit_failed = _Exchange(reply, [], []), [], False
    for call in reply.calls:
        tool = tools.get(call.name)
        closes, reads = tool in turn.closing, tool is not None and tool.read_only
        result = _run_call(turn, tools, call)
        if closes and result.ok:
            unfinished = "A call above failed. Put that right first." if an_edit_failed else None
            objection = unfinished or turn.objection()
            result = ToolResult(False, objection) if objection else result
        an_edit_failed |= not (result.ok or reads or closes)
        is_edit = result.ok and not (reads or closes)
        emit(ToolUsed(turn.role, call.name, result.ok, result.text, is_edit))
        results.append(result)
        if isinstance(result, Decision):
            break
        text = result.text if result.ok else f"Refused: {result.text}"
        exchange.answers.append(Said(text, call.id))
        if is_edit:
            exchange.edits.append(result.summary if isinstance(result, EditResult) else result.text)
    return exchange, results


def _run_call(turn: Turn[T], tools: Mapping[str, Tool[CallResult]], call: Call) -> CallResult:
    if call.name not in tools:
        return ToolResult(False, f"You have no tool {call.name!r}. Yours are: {', '.join(tools)}.")
    if call.arguments is None:
        return ToolResult(False, "The arguments were not one JSON object. Send the call again.")
    return tools[call.name].run(turn.context, call.arguments)


def _next_request(
    turn: Turn[T], history: list[_Exchange], dropped_edits: list[str], cap: int
) -> Request:
    """The next request, cut to `cap` tokens by dropping old results, then old exchanges."""
    while True:
        edits = clipped("; ".join(dropped_edits), 100)
        recap = f"\nYour edits so far: {edits}" if dropped_edits else ""
        messages: list[Said | Reply] = [Said(_OPENING + recap)]
        for exchange in history:
            messages += [exchange.reply, *exchange.answers]
        request = turn.request(messages)
        if (excess := request_tokens(request) - cap) <= 0:
            return request
        if not history:
            raise StuartError(
                f"The {turn.role}'s prompt is over context_tokens ({cap:,}). Shorten the ask, or "
                "raise the cap with `stuart config context_tokens N`."
            )
        made_room = _clip(history[0], excess) if len(history) == 1 else _drop_result(history[:-1])
        if not made_room:
            dropped_edits += history.pop(0).edits


def _drop_result(history: list[_Exchange]) -> bool:
    for exchange in history:
        for position, answer in enumerate(exchange.answers):
            if len(answer.text) > 2 * len(_DROPPED):
                exchange.answers[position] = replace(answer, text=_DROPPED)
                return True
    return False


def _clip(exchange: _Exchange, excess: int) -> bool:
    """Shorten the longest result, or the reply if it is longer. False if neither can be."""
    position, longest = max(enumerate(exchange.answers), key=lambda item: len(item[1].text))
    size = tokens_in(longest.text)
    if size > max(message_tokens(exchange.reply) if exchange.reply.calls else 0, 150):
        shorter = clipped(longest.text, max(size - excess - 20, 100))
        exchange.answers[position] = replace(longest, text=shorter)
        return True
    if not exchange.reply.calls:
        return False
    names = ", ".join(call.name for call in exchange.reply.calls)
    exchange.reply = Reply(text=f"(I called {names}.)")
    exchange.answers = [Said("\n".join(answer.text for answer in exchange.answers))]
    return True
