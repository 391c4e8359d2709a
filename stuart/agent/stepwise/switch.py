"""When an ask turns from tool calls to plain questions."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

from stuart.agent.decisions import Task
from stuart.agent.journal import Journal
from stuart.agent.roles import Roles
from stuart.agent.stops import GiveUp
from stuart.errors import ModelError
from stuart.events import Notice

_HOW = "Stuart now asks for one thing at a time. `stuart config stepwise false` turns that off."


def whole_ask(text: str) -> Task:
    return Task(title=textwrap.shorten(text[:400], 80, placeholder="...") or "Ask", detail=text)


class StepwiseSwitch:
    def __init__(self, roles: Roles, journal: Journal) -> None:
        self._roles, self._journal, self._state = roles, journal, journal.state
        self._setting = roles.workspace.settings.stepwise
        self._trouble: Exception | None = None

    def skips_planner(self) -> bool:
        """A small planner is passed over, even where a larger model does the rest with tools."""
        if self._setting is not None:
            return self._setting
        return self._state.stepwise or self._roles.traits("planner").is_small

    def applies_to_task(self) -> bool:
        """A small model works step by step from the start."""
        if self._setting is not None:
            return self._setting
        # A task that is under way may need no model at all.
        if not (self._state.stepwise or self._state.current.is_done_if_green):
            models = map(self._roles.traits, ("architect", "tester", "coder"))
            if small := [model.name for model in models if model.is_small]:
                self._begin(f"{small[0]} is too small to keep to tool calls.")
        return self._state.stepwise

    def fall_back(self, trouble: Exception, role: str = "coder") -> None:
        """Go on step by step where the ask would otherwise end, unless the user forbids it."""
        if self._setting is False:
            raise trouble
        if self._roles.traits(role) != self._roles.traits("coder"):
            self._roles.emit(Notice(f"The {role} cannot keep to tool calls, and is passed over."))
            return
        self._trouble = trouble
        self._begin("The model cannot keep to tool calls.")

    @contextmanager
    def trying(self) -> Iterator[None]:
        """If the model answers no plain question either, the first trouble is the ask's end."""
        usage = self._state.usage.total
        requests = usage.requests
        try:
            yield
        except ModelError as error:
            if not isinstance(self._trouble, GiveUp) or usage.requests > requests:
                raise
            self._state.stepwise = False
            raise GiveUp(f"{str(self._trouble).rstrip('.')}. Asked step by step: {error}") from None

    def _begin(self, reason: str) -> None:
        self._state.stepwise = True
        self._roles.emit(Notice(f"{reason} {_HOW}"))
