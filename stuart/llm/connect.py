"""Which model answers: the configured one, the caller's own, or a recording."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from stuart.events import Emit, ignore
from stuart.llm.back_off import BackOff
from stuart.llm.endpoint import resolve
from stuart.llm.messages import Model, Reply, Request, Traits, traits_of
from stuart.llm.replay import Recorder, Replay
from stuart.settings import Settings


def connect(settings: Settings, emit: Emit = ignore, back_off: BackOff | None = None) -> Model:
    """The model that the settings name. Nothing is contacted until its first request."""
    resolve(settings, "coder")
    # Only now, so that a user with no model does not wait for the providers to be imported.
    from stuart.llm.served import ServedModel

    return ServedModel(settings, emit, back_off)


def choose_model(
    settings: Settings,
    emit: Emit,
    own: Model | None,
    record: Path | None,
    replay: Path | None,
    resume: bool,
) -> Model:
    """A recording to `replay`, or else the caller's `own` model, or else the configured one."""

    def make() -> Model:
        model = Replay(replay) if replay else own or connect(settings, emit)
        return Recorder(model, record, append=resume) if record else model

    # A resumed ask may need only an approval, and then no model has to be configured.
    return OnDemand(make) if resume else make()


class OnDemand:
    """A model that is made at its first request."""

    def __init__(self, make: Callable[[], Model]) -> None:
        self._model = cache(make)

    def complete(self, request: Request) -> Reply:
        return self._model().complete(request)

    def traits(self, role: str) -> Traits:
        return traits_of(self._model(), role)
