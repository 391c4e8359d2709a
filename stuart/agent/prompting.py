"""How a role's requests are laid out: a start that all roles share, then the role's own brief."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from stuart.agent.conversation import Turn
from stuart.agent.history import Handover, History
from stuart.agent.packing import clipped, lines_within
from stuart.agent.profile import SYSTEM, Briefing, Profile
from stuart.agent.room import Room
from stuart.function_tool import Tool
from stuart.llm.messages import ToolSpec, request_tokens, tokens_in

T = TypeVar("T")
# Gives the briefing its code, within some tokens, for a model that knows some text already.
Filler = Callable[[Briefing, int, str], Briefing]

# A smaller request has no room for the tools of other roles.
_LEAST_CAP_TO_SHARE = 8_000
# A shorter start saves too little to list tools for the planner that it may not use.
_WORTH_SHARING_TOKENS = 450


def briefing_tokens(cap: int) -> int:
    """What the instructions and the tools' schemas leave of a request."""
    return max(cap - 2200, 400)


@dataclass(frozen=True)
class Prompter:
    """`guides` bind the whole project. `team` and `planning` are the tools that roles share."""

    profile: Profile
    room: Room
    guides: str
    team: Sequence[Tool[Any]]
    planning: Sequence[Tool[Any]]

    def prepared(
        self, turn: Turn[T], briefing: Briefing, fill: Filler, handover: Handover | None
    ) -> tuple[Turn[T], History]:
        """The turn with its prompts, and the conversation to continue if that leaves it room."""
        cap, profile = self.room.cap, self.profile
        briefing = _bounded(briefing, cap, is_whole_ask=turn.role in ("planner", "explainer"))
        shared = Briefing(briefing.ask, guide=self.guides, checks=briefing.checks)
        turn = replace(turn, prompt=profile.render(SYSTEM, shared))
        turn = replace(turn, offered=[_spec(tool) for tool in self._offered(turn)])
        bare = replace(turn, opening=profile.render(turn.role, replace(briefing, code=" ")))
        left = max(cap - request_tokens(bare.request()), 0)
        # Code gets most of the room that the instructions leave, and tool results the rest.
        tokens = min(left * 3 // 5, self.room.budget // 3)
        turn = replace(turn, opening=profile.render(turn.role, fill(briefing, tokens, "")))
        prefix = turn.prompt, turn.offered
        if handover is None or handover.prefix != prefix:
            return turn, History(prefix=prefix)
        known = handover.text
        briefing = _untold(fill(briefing, tokens, known), handover.role, known)
        messages = handover.continued_with(profile.render(turn.role, briefing))
        has_room = request_tokens(turn.request(messages)) <= cap * 9 // 10
        return turn, History(messages if has_room else (), prefix)

    def _offered(self, turn: Turn[T]) -> Sequence[Tool[Any]]:
        """Tools come first in a request, so a start is shared only if they are the same."""
        own = (*turn.tools, *turn.closing)
        is_long = tokens_in(turn.prompt) >= _WORTH_SHARING_TOKENS
        shared = (*self.team, *self.planning) if is_long else self.team
        can_share = self.room.cap >= _LEAST_CAP_TO_SHARE and turn.closing
        return shared if can_share and all(tool in shared for tool in turn.closing) else own


def _spec(tool: Tool[Any]) -> ToolSpec:
    schema = tool.bare_schema
    # Nothing reads a role's summary, and a reply's tokens are the dearest.
    named = {name: value for name, value in schema["properties"].items() if name != "summary"}
    return ToolSpec(tool.name, tool.description, schema | {"properties": named})


def _untold(briefing: Briefing, role: str, known: str) -> Briefing:
    def fresh(text: str) -> str:
        return "" if text in known else text

    return replace(
        briefing,
        follows=role,
        selection=replace(briefing.selection, interface=fresh(briefing.selection.interface)),
        guide=fresh(briefing.guide),
        lessons=tuple(filter(fresh, briefing.lessons)),
        assumptions=tuple(filter(fresh, briefing.assumptions)),
    )


def _bounded(briefing: Briefing, cap: int, *, is_whole_ask: bool) -> Briefing:
    """The briefing with each text cut to its share of `cap`, so that no prompt can overflow."""
    ask = clipped(briefing.ask, briefing_tokens(cap) * 5 // 8)
    left = briefing_tokens(cap) - tokens_in(ask)
    task, selection = briefing.task, briefing.selection
    return replace(
        briefing,
        ask=briefing.ask if is_whole_ask else ask,
        is_ask_cut=ask != briefing.ask,
        description=clipped(briefing.description, left // 10),
        earlier=clipped(briefing.earlier, left // 6),
        correction=clipped(briefing.correction, left // 8),
        finished=tuple(lines_within(briefing.finished, left // 8).splitlines()),
        task=task and task.model_copy(update={"detail": clipped(task.detail, left // 5)}),
        selection=replace(
            selection,
            interface=clipped(selection.interface, left // 5),
            outdated_tests=tuple(lines_within(selection.outdated_tests, left // 8).splitlines()),
        ),
        failures=clipped(briefing.failures, left // 6),
        lessons=tuple(clipped(text, left // 30 + 20) for text in briefing.lessons[-4:]),
        assumptions=tuple(lines_within(briefing.assumptions[::-1], left // 20).splitlines()),
        note=clipped(briefing.note, left // 12),
    )
