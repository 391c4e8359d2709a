"""The tool loop: send a role's requests and run its calls, until one of them ends its turn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from stuart.agent.decisions import Decision
from stuart.agent.events import Replied, ToolUsed, TurnStarted
from stuart.agent.history import Exchange, History, Message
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
    TooLong,
    ToolSpec,
    request_tokens,
)
from stuart.results import Result, ToolResult

T = TypeVar("T")
CallResult = Result | ToolResult

MAX_WASTED_REPLIES = 3
_OPENING = "Do your part now, by calling the tools."


@dataclass(frozen=True)
class Turn(Generic[T]):
    """One role's conversation. It ends when the role calls one of the `closing` tools.

    `context` is each tool's first argument. `objection` returns why the turn may not end yet.
    `from_text` makes a decision of a reply that has no call. `prompt` is the system message, and
    `opening` the first one after it. `offered` may list more tools than the role can use.
    """

    role: str
    tools: Sequence[Tool[CallResult]]
    closing: Sequence[Tool[Decision[T]]]
    context: object = None
    objection: Callable[[], str | None] = lambda: None
    temperature: float | None = None
    prompt: str = ""
    from_text: Callable[[str], Decision[T]] | None = None
    opening: str = _OPENING
    offered: Sequence[ToolSpec] = ()

    def request(self, messages: Sequence[Message] = ()) -> Request:
        tools = (*self.tools, *self.closing)
        specs = self.offered or [
            ToolSpec(tool.name, tool.description, tool.schema) for tool in tools
        ]
        messages = messages or [Said(self.opening)]
        return Request(self.role, self.prompt, messages, specs, self.temperature)


def converse(
    turn: Turn[T],
    meter: Meter,
    emit: Emit,
    *,
    context_tokens: int,
    steps: int,
    history: History | None = None,
) -> Decision[T] | None:
    """The role's decision, or None if the role ran out of steps or wasted too many."""
    history, wasted = history or History(), 0
    if history.start:
        emit(TurnStarted(turn.role, history.start[-1].text))
    else:
        history.start = [Said(turn.opening)]
        emit(TurnStarted(turn.role, f"{turn.prompt}\n\n{turn.opening}"))
    fixed = request_tokens(turn.request())
    for _ in range(steps):
        request = turn.request(history.messages())
        if request_tokens(request) > context_tokens:
            if fixed > context_tokens or not history.restart(turn.opening, context_tokens - fixed):
                raise StuartError(
                    f"The {turn.role}'s prompt is over context_tokens ({context_tokens:,}). "
                    "Shorten the ask, or raise the cap with `stuart config context_tokens N`."
                )
            request = turn.request(history.messages())
        try:
            reply = meter.complete(request)
        except TooLong:
            # Reasoning is not counted against the cap, but it does fill the window.
            most = min(context_tokens, request_tokens(request) + 100)
            if not history.restart(turn.opening, most - fixed):
                raise
            continue
        emit(Replied(turn.role, reply, meter.usage.report(), request_tokens(request)))
        if turn.from_text and reply.text.strip() and not (reply.calls or reply.cut_off):
            return turn.from_text(reply.text)
        if reply.cut_off or not reply.calls:
            exchange = _unusable(turn, reply)
            emit(ToolUsed(turn.role, "reply", False, exchange.answers[0].text))
            wasted += 1
        else:
            exchange, results = _run_calls(turn, reply, emit)
            meter.usage.rejected_calls += sum(not result.ok for result in results)
            if isinstance(results[-1], Decision):
                history.exchanges.append(exchange)
                return results[-1]
            previous = history.exchanges[-1].reply if history.exchanges else Reply()
            is_repeat = _calls_in(previous) == _calls_in(reply)
            wasted = wasted + 1 if is_repeat or not any(result.ok for result in results) else 0
        history.exchanges.append(exchange)
        if wasted >= MAX_WASTED_REPLIES:
            break
    return None


def _calls_in(reply: Reply) -> list[tuple[str, object]]:
    return [(call.name, call.arguments) for call in reply.calls]


def _unusable(turn: Turn[T], reply: Reply) -> Exchange:
    closing = " or ".join(tool.name for tool in turn.closing)
    advice = (
        "Your reply was cut off, so none of it was run. Send less at once."
        if reply.cut_off
        else f"Only tool calls count. Call a tool, and end your turn with {closing}."
    )
    text = clipped(reply.text, 100) if reply.cut_off else reply.text
    kept = Reply(text=text or "(nothing)", cut_off=reply.cut_off, echo=reply.echo)
    return Exchange(kept, [Said(advice)], [])


def _run_calls(turn: Turn[T], reply: Reply, emit: Emit) -> tuple[Exchange, list[CallResult]]:
    tools = {tool.name: tool for tool in (*turn.tools, *turn.closing)}
    exchange, results, an_edit_failed = Exchange(reply, [], []), [], False
    for call in reply.calls:
        tool = tools.get(call.name)
        closes = tool in turn.closing
        reads = tool is not None and tool.only_reads(call.arguments or {})
        result = _run_call(turn, tools, call)
        if closes and result.ok:
            unfinished = "A call above failed. Put that right first." if an_edit_failed else None
            objection = unfinished or turn.objection()
            result = ToolResult(False, objection) if objection else result
        an_edit_failed |= not (result.ok or reads or closes)
        is_edit = result.ok and not (reads or closes)
        emit(ToolUsed(turn.role, call.name, result.ok, result.text, is_edit, _subject(call)))
        results.append(result)
        text = result.text if result.ok else f"Refused: {result.text}"
        exchange.answers.append(Said(text, call.id))
        if isinstance(result, Decision):
            break
        if is_edit:
            exchange.edits.append(getattr(result, "summary", result.text))
    return exchange, results


def _subject(call: Call) -> str:
    arguments = call.arguments or {}
    given = (arguments.get(key) for key in ("command", "name", "target", "path", "query"))
    return next((value for value in given if isinstance(value, str)), "")


def _run_call(turn: Turn[T], tools: Mapping[str, Tool[CallResult]], call: Call) -> CallResult:
    if call.name not in tools:
        yours = ", ".join(tools)
        return ToolResult(
            False, f"As the {turn.role} you have no tool {call.name!r}. Yours are: {yours}."
        )
    if call.arguments is None:
        return ToolResult(False, "The arguments were not one JSON object. Send the call again.")
    return tools[call.name].run(turn.context, call.arguments)
