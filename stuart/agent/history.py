"""What has been said in a turn. It only grows, so that caches and signed reasoning hold."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from stuart.agent.packing import clipped
from stuart.llm.messages import Reply, Said, tokens_in

Message = Said | Reply

_RESTARTED = (
    "To save space, your turn goes on from here. The code above is from before your edits. "
    "Call again what you still need."
)
_WITHHELD, _NOT_RUN = "(Left out.)", "(Not run.)"


@dataclass
class Exchange:
    """A reply, the messages that answer it, and a line about each edit that it made."""

    reply: Reply
    answers: list[Said]
    edits: list[str]

    def retold(self) -> str:
        calls = (
            f"You called {call.name} with {clipped(json.dumps(call.arguments), 40)}\n"
            for call in self.reply.calls
        )
        pairs = zip_longest(calls, self.answers, fillvalue="")
        return "\n\n".join(f"{call}{said.text}" for call, said in pairs if isinstance(said, Said))


@dataclass(frozen=True)
class Handover:
    """A finished turn's conversation, which the next turn can continue from the cache.

    `prefix` is the system message and the tools, which caches and signed reasoning also cover.
    """

    role: str
    messages: Sequence[Message]
    prefix: object

    @property
    def text(self) -> str:
        """All that the model has been told, or has written in a call."""
        replies = (message for message in self.messages if isinstance(message, Reply))
        calls = (call for reply in replies for call in reply.calls)
        written = (value for call in calls for value in (call.arguments or {}).values())
        return "\n".join([*(message.text for message in self.messages), *map(str, written)])

    def continued_with(self, brief: str) -> list[Message]:
        """The brief joins the last result, as some servers refuse a user's message after one."""
        *earlier, last = self.messages
        return [*earlier, replace(last, text=f"{last.text}\n\n{brief}")]


@dataclass
class History:
    """`start` is what precedes the turn's own exchanges. Left empty, it is the turn's opening."""

    start: Sequence[Message] = ()
    prefix: object = None
    exchanges: list[Exchange] = field(default_factory=list)
    _first_sent: int = 0
    _first_private: int | None = None

    def messages(self, end: int | None = None) -> list[Message]:
        messages = list(self.start)
        for exchange in self.exchanges[self._first_sent : end]:
            messages += [exchange.reply, *exchange.answers]
        return messages

    def keep_private(self) -> None:
        """The results that are being made, and all that follows them, are never handed over."""
        if self._first_private is None:
            self._first_private = len(self.exchanges)

    def handover(self, role: str) -> Handover | None:
        last = len(self.exchanges) - 1 if self._first_private is None else self._first_private
        if not self._first_sent <= last < len(self.exchanges):
            return None
        reply, answers = self.exchanges[last].reply, self.exchanges[last].answers
        if self._first_private is not None:
            answers = [replace(answer, text=_WITHHELD) for answer in answers]
        not_run = (Said(_NOT_RUN, call.id) for call in reply.calls[len(answers) :])
        return Handover(role, [*self.messages(last), reply, *answers, *not_run], self.prefix)

    def restart(self, opening: str, tokens: int) -> bool:
        """Follow the opening with the edits and the latest results. False if nothing is gained."""
        if self._first_sent == len(self.exchanges):
            is_handed_over = len(self.start) > 1
            self.start = [Said(opening)] if is_handed_over else self.start
            return is_handed_over
        edits = clipped("; ".join(edit for past in self.exchanges for edit in past.edits), 100)
        head = f"{_RESTARTED}\nYour edits so far: {edits}" if edits else _RESTARTED
        room = max(tokens - tokens_in(head) - 7, 0)
        last, *earlier = (exchange.retold() for exchange in reversed(self.exchanges))
        kept = [clipped(last, room)]
        # Half stays free, so that the next requests can build on this one.
        while earlier and tokens_in("\n\n".join([*kept, earlier[0]])) < room // 2:
            kept.append(earlier.pop(0))
        self.start = [Said("\n\n".join([opening, head, *kept[::-1]]))]
        self._first_sent = len(self.exchanges)
        return True
