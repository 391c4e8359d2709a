"""Typed progress. The library emits these; the CLI draws them and transcripts store them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Event:
    """Base of everything that a progress callback receives."""


@dataclass(frozen=True)
class Notice(Event):
    """Something a person should know that stops nothing."""

    text: str


@dataclass(frozen=True)
class Step(Event):
    """A long job starts its next part."""

    text: str


@dataclass(frozen=True)
class Progress(Event):
    """A long job has done `done` of `total` steps."""

    label: str
    done: int
    total: int


@dataclass(frozen=True)
class SuiteRan(Event):
    """A test run ended. `scope` is "scoped", "whole" or "baseline"."""

    scope: str
    passed: int
    failed: int


Emit = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The callback of a caller who wants no progress."""


class EventBus:
    """Passes each event to all its listeners, the newest first."""

    def __init__(self, listener: Emit = ignore) -> None:
        self._listeners = [listener]

    def __call__(self, event: Event) -> None:
        for listener in reversed(self._listeners):
            listener(event)

    @contextmanager
    def subscribed(self, listener: Emit) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)
