"""Tool calls that outlive a client's time limit: the same call, sent again, picks the work up.

A client cancels in the same way when its time is up and when a person stops it. So a cancelled call
goes on only for a while, and never past the end of a test run, which a commit would follow.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from stuart.errors import StuartError
from stuart.events import Event, Notice, Progress, Step, SuiteRan
from stuart.results import ToolResult
from stuart.wording import suite_summary

GRACE_SECONDS = 120
_HEARTBEAT_SECONDS = 1
_POLL_SECONDS = 0.1
_STOPPED = ToolResult(False, "The call was cancelled, and the draft is kept. Call it again.")
_PICKED_UP = (
    "This is the result of the same call made {seconds:.0f} s ago, which was picked up. "
    "If you have edited files on disk since, call it again."
)

Arguments = Mapping[str, object]
ReportProgress = Callable[[str], Awaitable[None]]


class _Stopped(BaseException):
    """Ends a call as Ctrl-C would: the draft is kept and nothing is committed."""


class _Call:
    """The tool's thread adds to `progress` and `notices`, and the requests that wait read them."""

    result: "asyncio.Future[ToolResult]"

    def __init__(self, name: str, arguments: Arguments) -> None:
        self.name, self.arguments, self.began = name, arguments, time.monotonic()
        self.progress: list[str] = []
        self.notices: list[str] = []
        self.waiting, self.has_begun, self.is_stopped = 0, False, False
        self.left_at: float | None = None

    @property
    def is_given_up(self) -> bool:
        left_at = self.left_at
        return self.is_stopped or bool(left_at and time.monotonic() - left_at > GRACE_SECONDS)

    def receive(self, event: Event) -> None:
        match event:
            case Notice(text):
                self.notices.append(text)
            case Step(text):
                self.progress.append(text)
            case Progress(label, done, total):
                self.progress.append(f"{label}: {done} of {total}")
            case SuiteRan(scope, passed, failed):
                self.progress.append(suite_summary(scope, passed, failed))
                while self.left_at and not self.is_given_up:
                    time.sleep(_POLL_SECONDS)
        # A notice may come in the middle of writing a commit.
        if self.is_given_up and isinstance(event, Progress | SuiteRan):
            self.is_stopped = True
            raise _Stopped


class Calls:
    """Runs calls one at a time, in the order in which they came."""

    def __init__(self, run: Callable[[str, Arguments], ToolResult]) -> None:
        self._run, self._thread = run, ThreadPoolExecutor(1)
        self._last: _Call | None = None
        self._running: _Call | None = None
        self._early_notices: list[str] = []

    def on_event(self, event: Event) -> None:
        if self._running:
            self._running.receive(event)
        elif isinstance(event, Notice):
            self._early_notices.append(event.text)

    async def answer(
        self, name: str, arguments: Arguments, report: ReportProgress, *, may_share: bool
    ) -> tuple[ToolResult, list[str]]:
        """The result and its notices. With `may_share`, it joins a call that was not cancelled."""
        call, last, remarks = _Call(name, arguments), self._last, []
        is_repeat = last and (last.name, last.arguments) == (name, arguments)
        if last and is_repeat and not last.is_given_up and (last.left_at or may_share):
            remarks.append(_PICKED_UP.format(seconds=call.began - last.began))
            call = last
        else:
            if last and last.left_at:
                last.is_stopped = True
            call.result = asyncio.wrap_future(self._thread.submit(self._carry_out, call))
            self._last = call
        call.waiting, call.left_at = call.waiting + 1, None
        try:
            await _follow(call, report)
        finally:
            call.waiting -= 1
            if not call.waiting:
                call.left_at = time.monotonic()
                call.is_stopped |= call is not self._last or not call.has_begun
        if call is self._last:
            self._last = None
        return call.result.result(), [*call.notices, *remarks]

    def close(self) -> None:
        if self._running:
            self._running.is_stopped = True
        self._thread.shutdown(cancel_futures=True)

    def _carry_out(self, call: _Call) -> ToolResult:
        call.has_begun = True
        if call.is_stopped:
            return _STOPPED
        call.notices += self._early_notices
        self._running, self._early_notices = call, []
        try:
            return self._run(call.name, call.arguments)
        except (StuartError, OSError) as error:
            return ToolResult(False, str(error))
        except _Stopped:
            return _STOPPED
        finally:
            self._running = None


async def _follow(call: _Call, report: ReportProgress) -> None:
    """One slow test, an install or an earlier call can be silent for longer than a client waits."""
    told, last_told = len(call.progress), time.monotonic()
    while True:
        is_done = call.result.done()
        news = call.progress[told:]
        told += len(news)
        if not (news or is_done) and time.monotonic() - last_told >= _HEARTBEAT_SECONDS:
            news = [f"{call.name}: still working after {time.monotonic() - call.began:.0f} s"]
        for message in news:
            await report(message)
            last_told = time.monotonic()
        if is_done:
            return
        await asyncio.wait([call.result], timeout=_POLL_SECONDS)
