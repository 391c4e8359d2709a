"""Runs turns on the main thread, where a signal can stop one as Ctrl-C would."""

import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue

_STOP = signal.SIGUSR1


@dataclass
class PromptTurn:
    work: Callable[[], None]
    ended: "Future[None]" = field(default_factory=Future)
    is_cancelled: bool = False


class Turns:
    def __init__(self) -> None:
        self._waiting: SimpleQueue[PromptTurn | None] = SimpleQueue()
        self._running: PromptTurn | None = None
        self._thread = threading.get_ident()

    def add(self, work: Callable[[], None]) -> PromptTurn:
        turn = PromptTurn(work)
        turn.ended.set_running_or_notify_cancel()
        self._waiting.put(turn)
        return turn

    def cancel(self, turn: PromptTurn) -> None:
        turn.is_cancelled = True
        signal.pthread_kill(self._thread, _STOP)

    def end(self) -> None:
        self._waiting.put(None)

    def run(self) -> None:
        """Until `end`. The handler stays, since a signal may still be on its way."""
        signal.signal(_STOP, self._interrupt)
        while turn := self._waiting.get():
            try:
                with suppress(KeyboardInterrupt):
                    self._running = turn
                    if not turn.is_cancelled:
                        turn.work()
                    self._running = None
            except Exception as bug:
                self._running = None
                turn.ended.set_exception(bug)
            else:
                turn.ended.set_result(None)

    def _interrupt(self, *_: object) -> None:
        # Only once, so that the turn can tidy up.
        if self._running and self._running.is_cancelled:
            self._running = None
            raise KeyboardInterrupt
