"""The tool loop: send a role's requests and run its calls, until one of them ends its turn."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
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
    TooLong,
    ToolSpec,
    request_tokens,
    tokens_in,
)
from stuart.results import Result, ToolResult

T = TypeVar("T")
CallResult = Result | ToolResult

MAX_WASTED_REPLIES = 3
_OPENING = "Do your part now, by calling the tools."
_RESTARTED = "To save space, your turn goes on from here. Call again what you still need."


@dataclass(frozen=True)
class Turn(Generic[T]):
    """One role's conversation. It ends when the role calls one of the `closing` tools.

    `context` is each tool's first argument. `objection` returns why the turn may not end yet.
    `from_text` makes a decision of a reply that has no call.
    """

    role: str
    tools: Sequence[Tool[CallResult]]
    closing: Sequence[Tool[Decision[T]]]
    context: object = None
    objection: Callable[[], str | None] = lambda: None
    temperature: float | None = None
    prompt: str = ""
    from_text: Callable[[str], Decision[T]] | None = None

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


@dataclass
class _History:
    """What was said. It only grows, so that caches and signed reasoning hold, or starts anew."""

    exchanges: list[_Exchange] = field(default_factory=list)
    opening: str = _OPENING
    first_sent: int = 0

    def request(self, turn: Turn[T], cap: int) -> Request:
        messages: list[Said | Reply] = [Said(self.opening)]
        for exchange in self.exchanges[self.first_sent :]:
            messages += [exchange.reply, *exchange.answers]
        if request_tokens(request := turn.request(messages)) <= cap:
            return request
        if not self.restart(turn, cap):
            raise StuartError(
                f"The {turn.role}'s prompt is over context_tokens ({cap:,}). Shorten the ask, or "
                "raise the cap with `stuart config context_tokens N`."
            )
        return turn.request([Said(self.opening)])

    def restart(self, turn: Turn[T], cap: int) -> bool:
        """Put the edits and the latest results into one message. False if nothing is gained."""
        if self.first_sent == len(self.exchanges):
            return False
        edits = clipped("; ".join(edit for one in self.exchanges for edit in one.edits), 100)
        head = "\n".join([_OPENING, _RESTARTED, *([f"Your edits so far: {edits}"] * bool(edits))])
        room = max(cap - request_tokens(turn.request([Said(head)])) - 5, 0)
        last, *earlier = map(_retold, reversed(self.exchanges))
        kept = [clipped(last, room)]
        # Half stays free, so that the next requests can build on this one.
        while earlier and tokens_in("\n\n".join([*kept, earlier[0]])) < room // 2:
            kept.append(earlier.pop(0))
        self.opening, self.first_sent = "\n\n".join([head, *kept[::-1]]), len(self.exchanges)
        return True


def converse(
    turn: Turn[T], meter: Meter, emit: Emit, *, context_tokens: int, steps: int
) -> Decision[T] | None:
    """The role's decision, or None if the role ran out of steps or wasted too many."""
    emit(TurnStarted(turn.role, turn.prompt))
    history, wasted = _History(), 0
    for _ in range(steps):
        request = history.request(turn, context_tokens)
        try:
            reply = meter.complete(request)
        except TooLong:
            # Reasoning is not counted against the cap, but it does fill the window.
            if not history.restart(turn, min(context_tokens, request_tokens(request) + 100)):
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
                return results[-1]
            is_repeat = any(
                _calls_in(last.reply) == _calls_in(reply) for last in history.exchanges[-1:]
            )
            wasted = wasted + 1 if is_repeat or not any(result.ok for result in results) else 0
        history.exchanges.append(exchange)
        if wasted >= MAX_WASTED_REPLIES:
            break
    return None


def _retold(exchange: _Exchange) -> str:
    calls = (
        f"You called {call.name} with {clipped(json.dumps(call.arguments), 40)}\n"
        for call in exchange.reply.calls
    )
    pairs = zip_longest(calls, exchange.answers, fillvalue="")
    return "\n\n".join(f"{call}{said.text}" for call, said in pairs if isinstance(said, Said))


def _calls_in(reply: Reply) -> list[tuple[str, object]]:
    return [(call.name, call.arguments) for call in reply.calls]


def _unusable(turn: Turn[T], reply: Reply) -> _Exchange:
    closing = " or ".join(tool.name for tool in turn.closing)
    advice = (
        "Your reply was cut off, so none of it was run. Send less at once."
        if reply.cut_off
        else f"Only tool calls count. Call a tool, and end your turn with {closing}."
    )
    text = clipped(reply.text, 100) if reply.cut_off else reply.text
    kept = Reply(text=text or "(nothing)", cut_off=reply.cut_off, echo=reply.echo)
    return _Exchange(kept, [Said(advice)], [])


def _run_calls(turn: Turn[T], reply: Reply, emit: Emit) -> tuple[_Exchange, list[CallResult]]:
    tools = {tool.name: tool for tool in (*turn.tools, *turn.closing)}
    exchange, results, an_edit_failed = _Exchange(reply, [], []), [], False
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
        if isinstance(result, Decision):
            break
        text = result.text if result.ok else f"Refused: {result.text}"
        exchange.answers.append(Said(text, call.id))
        if is_edit:
            exchange.edits.append(getattr(result, "summary", result.text))
    return exchange, results


def _subject(call: Call) -> str:
    arguments = call.arguments or {}
    given = (arguments.get(key) for key in ("command", "name", "target", "path", "query"))
    return next((value for value in given if isinstance(value, str)), "")


def _run_call(turn: Turn[T], tools: Mapping[str, Tool[CallResult]], call: Call) -> CallResult:
    if call.name not in tools:
        return ToolResult(False, f"You have no tool {call.name!r}. Yours are: {', '.join(tools)}.")
    if call.arguments is None:
        return ToolResult(False, "The arguments were not one JSON object. Send the call again.")
    return tools[call.name].run(turn.context, call.arguments)
