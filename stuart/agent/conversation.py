"""The one tool loop: a role is asked until it makes a closing call, or plainly never will."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from stuart.agent.events import Replied, ToolUsed, TurnStarted
from stuart.agent.packing import clipped
from stuart.agent.plan import Decision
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

T = TypeVar("T")
Answer = Result | ToolResult

MAX_WASTED_REPLIES = 3
_OPENING = "Do your part now, by calling the tools."
_DROPPED = "[Dropped to save space. Call it again if you need it.]"


@dataclass(frozen=True)
class Turn(Generic[T]):
    """One role's fresh conversation. `context` is the first argument of its tools.

    `objection` can say why the role may not close yet.
    """

    role: str
    prompt: str
    tools: Sequence[Tool[Answer]]
    closing: Sequence[Tool[Decision[T]]]
    context: object = None
    temperature: float | None = None
    objection: Callable[[], str | None] = lambda: None

    def request(self, messages: Sequence[Said | Reply] = (Said(_OPENING),)) -> Request:
        tools = (*self.tools, *self.closing)
        specs = [ToolSpec(tool.name, tool.description, tool.schema) for tool in tools]
        return Request(self.role, self.prompt, messages, specs, self.temperature)


@dataclass
class _Exchange:
    reply: Reply
    answers: list[Said]
    edits: list[str]


def converse(
    turn: Turn[T], meter: Meter, emit: Emit, *, context_tokens: int, steps: int
) -> Decision[T] | None:
    """The role's decision, or None if the role ran out of steps or wasted too many."""
    emit(TurnStarted(turn.role, turn.prompt))
    history: list[_Exchange] = []
    forgotten: list[str] = []
    wasted = 0
    for _ in range(steps):
        reply = meter.complete(_fitted(turn, history, forgotten, context_tokens))
        emit(Replied(turn.role, reply, meter.usage.report()))
        if reply.cut_off or not reply.calls:
            history.append(_unusable(turn, reply))
            emit(ToolUsed(turn.role, "reply", False, history[-1].answers[0].text))
            wasted += 1
        else:
            exchange, results, closed = _run_calls(turn, reply, emit)
            meter.usage.rejected_calls += sum(not result.ok for result in results)
            if closed:
                return closed
            is_repeat = bool(history) and _asked(history[-1].reply) == _asked(reply)
            wasted = wasted + 1 if is_repeat or not any(result.ok for result in results) else 0
            history.append(exchange)
        if wasted >= MAX_WASTED_REPLIES:
            break
    return None


def _asked(reply: Reply) -> list[tuple[str, object]]:
    return [(call.name, call.arguments) for call in reply.calls]


def _unusable(turn: Turn[T], reply: Reply) -> _Exchange:
    closing = " or ".join(tool.name for tool in turn.closing)
    advice = (
        "Your reply was cut off, so none of it was run. Send less at once."
        if reply.cut_off
        else f"Only tool calls count. Call a tool, and end your turn with {closing}."
    )
    return _Exchange(Reply(text=clipped(reply.text, 100) or "(nothing)"), [Said(advice)], [])


def _run_calls(
    turn: Turn[T], reply: Reply, emit: Emit
) -> tuple[_Exchange, list[Answer], Decision[T] | None]:
    tools = {tool.name: tool for tool in (*turn.tools, *turn.closing)}
    exchange, results, an_edit_failed = _Exchange(reply, [], []), [], False
    for call in reply.calls:
        tool = tools.get(call.name)
        closes, reads = tool in turn.closing, tool is not None and tool.read_only
        result = _result(turn, tools, call)
        if closes and result.ok:
            unfinished = "A call above failed. Put that right first." if an_edit_failed else None
            objection = unfinished or turn.objection()
            result = ToolResult(False, objection) if objection else result
        an_edit_failed |= not (result.ok or reads or closes)
        is_edit = result.ok and not (reads or closes)
        emit(ToolUsed(turn.role, call.name, result.ok, result.text, is_edit))
        results.append(result)
        if isinstance(result, Decision):
            return exchange, results, result
        exchange.answers.append(
            Said(result.text if result.ok else f"Refused: {result.text}", call.id)
        )
        if is_edit:
            exchange.edits.append(result.text.partition("\n")[0])
    return exchange, results, None


def _result(turn: Turn[T], tools: Mapping[str, Tool[Answer]], call: Call) -> Answer:
    if call.name not in tools:
        return ToolResult(False, f"You have no tool {call.name!r}. Yours are: {', '.join(tools)}.")
    if call.arguments is None:
        return ToolResult(False, "The arguments were not one JSON object. Send the call again.")
    return tools[call.name].run(turn.context, call.arguments)


def _fitted(turn: Turn[T], history: list[_Exchange], forgotten: list[str], cap: int) -> Request:
    """The next request, within the cap. Old results give way first, then old exchanges."""
    while True:
        recap = f"\nYour edits so far: {clipped('; '.join(forgotten), 100)}" if forgotten else ""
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
            forgotten += history.pop(0).edits


def _drop_result(history: list[_Exchange]) -> bool:
    for exchange in history:
        for at, answer in enumerate(exchange.answers):
            if len(answer.text) > 2 * len(_DROPPED):
                exchange.answers[at] = replace(answer, text=_DROPPED)
                return True
    return False


def _clip(exchange: _Exchange, excess: int) -> bool:
    """Shorten an exchange's longest result or, if that is the longer, give up the reply."""
    at, longest = max(enumerate(exchange.answers), key=lambda item: len(item[1].text))
    size = tokens_in(longest.text)
    if size > max(message_tokens(exchange.reply) if exchange.reply.calls else 0, 150):
        exchange.answers[at] = replace(
            longest, text=clipped(longest.text, max(size - excess - 20, 100))
        )
        return True
    if not exchange.reply.calls:
        return False
    names = ", ".join(call.name for call in exchange.reply.calls)
    exchange.reply = Reply(text=f"(I called {names}.)")
    exchange.answers = [Said("\n".join(answer.text for answer in exchange.answers))]
    return True
