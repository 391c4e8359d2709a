"""Printing. Users' text is never read as markup, and never drives the terminal."""

import json
import os
import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TextIO

from stuart.events import Event, Notice, Progress, Step, SuiteRan
from stuart.markup import printable as printable
from stuart.results import Result
from stuart.wording import suite_summary

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

_DIFF_COLOURS = {"+++": "1", "---": "1", "@@": "36", "+": "32", "-": "31"}
_FEW_STEPS = 20
INTERRUPTED = 130


@dataclass(frozen=True)
class Report:
    """What a command has to say: `data` with `--json`, otherwise `diff`, `text` and `error`.

    `exact` replaces `text` when output is piped. With no `data` there is no JSON at all.
    """

    data: dict[str, Any] | None = field(default_factory=dict)
    text: str = ""
    diff: str = ""
    error: str = ""
    exit_code: int = 0
    exact: bytes | None = None

    @classmethod
    def of(cls, result: Result, diff: str = "") -> "Report":
        text = "" if result.text == result.error else result.text
        return cls(result.as_json(), text, diff, result.error, result.exit_code)

    @classmethod
    def interrupted(cls, interruption: KeyboardInterrupt | None = None) -> "Report":
        """The library says what is kept, where it knows."""
        error = str(interruption or "") or "Interrupted. `stuart status` shows what is kept."
        return cls(error=error, exit_code=INTERRUPTED)


def print_report(report: Report, as_json: bool) -> None:
    if as_json:
        if report.data is not None:
            print(json.dumps(report.data | ({"error": report.error} if report.error else {})))
    elif report.exact is not None and not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout.buffer.write(report.exact)
    else:
        print_diff(report.diff, sys.stdout)
        say(report.text, sys.stdout)
    sys.stdout.flush()
    if not as_json:
        say(report.error, sys.stderr)


def say(text: str, stream: TextIO | None = None, colour: str = "") -> None:
    """Print lines of text, by default to stderr. `colour` is an SGR code, for terminals only."""
    stream = stream or sys.stderr
    if not text:
        return
    text = text.removesuffix("\n")
    if stream.isatty():
        text = printable(text)
        text = f"\x1b[{colour}m{text}\x1b[0m" if colour and not os.getenv("NO_COLOR") else text
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def print_diff(diff: str, stream: TextIO) -> None:
    for line in diff.split("\n"):
        colours = (colour for mark, colour in _DIFF_COLOURS.items() if line.startswith(mark))
        say(line, stream, next(colours, ""))


class ProgressView:
    """Draws the events that any command can emit, on stderr."""

    def __init__(self) -> None:
        self._bar: Bar | None = None
        self._percent = -1
        self.shown_diff = ""

    def __call__(self, event: Event) -> None:
        match event:
            case Progress(total=total) if total > _FEW_STEPS and sys.stderr.isatty():
                self._draw(event)
            case Notice(text):
                self.close()
                say(text, colour="33")
            case Step(text):
                self.close()
                say(f"{text}...", colour="2")
            case SuiteRan(scope, passed, failed) if passed or failed:
                self.close()
                say(suite_summary(scope, passed, failed), colour="2")

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar, self._percent = None, -1

    def _draw(self, event: Progress) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress as Bar

            self._bar = Bar(console=Console(stderr=True), transient=True, auto_refresh=False)
            self._bar.add_task(escape(event.label), total=event.total)
            self._bar.start()
        if (percent := 100 * event.done // event.total) != self._percent:
            self._percent = percent
            self._bar.update(self._bar.task_ids[0], completed=event.done, refresh=True)
        if event.done >= event.total:
            self.close()
