"""Live progress of a queue: a table on a terminal, and a line for each change elsewhere."""

import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from stuart import QueuedAsk, QueueProgress
from stuart.cli.output import ProgressView, printable, say
from stuart.events import Event, Progress
from stuart.wording import title_of

if TYPE_CHECKING:
    from rich.live import Live

_COLOURS = {"committed": "green", "working": "", "ready": "cyan", "waiting": "dim"}
_LINES_AROUND = 4


class QueueView(ProgressView):
    def __init__(self) -> None:
        super().__init__()
        self._live: Live | None = None
        self._statuses: dict[str, str] = {}
        # Asked now, because the live table puts a proxy in place of stderr.
        self._on_terminal = sys.stderr.isatty()

    def __call__(self, event: Event) -> None:
        if isinstance(event, QueueProgress):
            (self._draw_table if self._on_terminal else self._say_changes)(event.asks)
        elif not isinstance(event, Progress):
            super().__call__(event)

    def close(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None

    def _say_changes(self, asks: Sequence[QueuedAsk]) -> None:
        for ask in asks:
            if self._statuses.get(ask.draft, "waiting") != ask.status:
                self._statuses[ask.draft] = ask.status
                say(f"{ask.draft} {ask.status}: {title_of(ask.text)}")

    def _draw_table(self, asks: Sequence[QueuedAsk]) -> None:
        from rich.console import Console, Group
        from rich.live import Live
        from rich.table import Column, Table
        from rich.text import Text

        cost, request = Column("cost", justify="right"), Column("ask", ratio=1, no_wrap=True)
        table = Table("draft", "state", "role", cost, request, box=None, expand=True)
        room = max(shutil.get_terminal_size().lines - _LINES_AROUND, 1)
        shown = {ask.draft for ask in sorted(asks, key=_urgency)[:room]}
        for ask in (ask for ask in asks if ask.draft in shown):
            title, style = Text(printable(title_of(ask.text))), _COLOURS.get(ask.status, "yellow")
            table.add_row(ask.draft, ask.status, ask.role, _spent([ask]), title, style=style)
        counts = Counter(ask.status for ask in asks)
        total = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        if self._live is None:
            console = Console(stderr=True)
            self._live = Live(
                console=console, transient=True, auto_refresh=False, redirect_stdout=False
            )
            self._live.start()
        self._live.update(Group(table, Text(f" {total}; {_spent(asks)}", "dim")), refresh=True)


def _urgency(ask: QueuedAsk) -> tuple[bool, bool, bool]:
    return ask.status == "committed", ask.status == "waiting", ask.status != "working"


def _spent(asks: Sequence[QueuedAsk]) -> str:
    """In tokens, where a price is unknown."""
    if any(ask.usage.cost is None for ask in asks):
        return f"{sum(ask.usage.total_tokens for ask in asks):,} tokens"
    return f"${sum(ask.usage.cost or 0 for ask in asks):.4f}"
