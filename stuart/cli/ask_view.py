"""Live progress of an ask: the plan pinned below a log on a terminal, plain lines elsewhere."""

import shutil
import sys
import textwrap
from typing import TYPE_CHECKING

from stuart import (
    AskResult,
    AskUsage,
    DemoStarted,
    PlanProgress,
    Remark,
    Replied,
    ToolUsed,
    TurnStarted,
    Writing,
)
from stuart.cli.output import ProgressView, Report, printable, say
from stuart.events import Event, Progress, SuiteRan
from stuart.wording import counted, suite_summary

if TYPE_CHECKING:
    from rich.live import Live

_REMARK_LINES = 6
_DEMO_NOTE = "The model's replies are recorded. The edits, the tests and the commit are real."


class AskView(ProgressView):
    def __init__(self) -> None:
        super().__init__()
        self._live: Live | None = None
        self.begin_turn()
        # Asked now, because the live plan puts a proxy in place of stderr.
        self._on_terminal = sys.stderr.isatty()

    def __call__(self, event: Event) -> None:
        match event:
            case PlanProgress(titles, finished):
                self._plan = event
                if finished < len(titles):
                    title = _one_line(titles[finished])
                    say(f"Task {finished + 1} of {len(titles)}: {title}", colour="1")
            case DemoStarted(ask):
                say(f"{_DEMO_NOTE}\n")
                say(f'$ stuart ask "{ask}"', colour="1")
                return
            case TurnStarted(role):
                self._role = role
                if not self._on_terminal:
                    self._line(role, "working")
            case Replied(usage=usage):
                self.usage, self._writing = usage, ""
            case Writing(_, tokens, is_reasoning):
                self._writing = f"; {'reasoning' if is_reasoning else 'writing'}, {tokens:,} more"
            case ToolUsed(role, tool, ok=False, text=text):
                self._line(role, f"{tool} refused: {text}", "33")
            case ToolUsed(role, "run", text=text, subject=command):
                self._line(role, f"$ {command}")
                self._line("", text, "2")
            case ToolUsed(role, text=text, is_edit=True):
                self._line(role, text)
            case ToolUsed(tool="done"):
                self._role = "gate"
            case Remark(speaker, text):
                for number, line in enumerate(text.splitlines()[:_REMARK_LINES]):
                    self._line("" if number else speaker, line, "31" if speaker == "gate" else "")
            case SuiteRan(scope, passed, failed) if passed or failed:
                self._line("gate", suite_summary(scope, passed, failed), "2")
            case Progress():
                return
            case _:
                super().__call__(event)
        # With no model at work, the terminal may be about to go to an editor.
        if self._on_terminal and (self._role or self._plan.titles):
            self._draw_plan()

    def begin_turn(self) -> None:
        self._plan, self.usage = PlanProgress((), 0), AskUsage.nothing()
        self._role, self._writing, self.shown_diff = "", "", ""

    def close(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None

    def _line(self, speaker: str, text: str, colour: str = "") -> None:
        label = f"  {speaker:<11}"
        line = label + _one_line(text)
        if self._on_terminal:
            width = shutil.get_terminal_size().columns
            line = textwrap.fill(line, width, subsequent_indent=" " * len(label))
        say(line, colour=colour)

    def _draw_plan(self) -> None:
        from rich.console import Console, Group
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        rows = [Text()]
        for number, title in enumerate(self._plan.titles):
            mark, style = _mark(number, self._plan.finished)
            rows.append(
                Text(f"{mark} {_one_line(title)}", style, no_wrap=True, overflow="ellipsis")
            )
        tokens = counted(self.usage.total_tokens, "token")
        status = Spinner("dots", Text(f"{self._role}, {tokens}{self._writing}", "dim"))
        if self._live is None:
            self._live = Live(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._live.start()
        self._live.update(Group(*rows, status), refresh=True)


def report_of(result: AskResult, shown_diff: str = "") -> Report:
    """`shown_diff` is what the person has just been asked about."""
    spent = result.usage.in_words() if result.usage.requests else ""
    is_wanted = result.ok or result.status == "needs_approval"
    diff = result.diff if is_wanted and result.diff != shown_diff else ""
    if result.ok:
        return Report(result.as_json(), f"{result.text}\n{spent}", diff)
    return Report(result.as_json(), spent, diff, result.text, result.exit_code)


def _one_line(text: str) -> str:
    return printable(text.partition("\n")[0])


def _mark(task: int, finished: int) -> tuple[str, str]:
    if task < finished:
        return "✓", "green"
    return ("›", "bold") if task == finished else ("·", "dim")
