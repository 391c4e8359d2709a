"""Which model answers an ask."""

from pathlib import Path

from stuart.events import Emit
from stuart.llm.connect import connect
from stuart.llm.messages import Model
from stuart.llm.on_demand import OnDemand
from stuart.llm.replay import Recorder, Replay
from stuart.sync.checkout import Checkout


def choose_model(
    checkout: Checkout,
    emit: Emit,
    own: Model | None,
    record: Path | None,
    replay: Path | None,
    resume: bool,
) -> Model:
    """A recording to `replay`, or else the caller's `own` model, or else the configured one."""

    def make() -> Model:
        model = Replay(replay) if replay else own or connect(checkout.settings, emit)
        return Recorder(model, record, append=resume) if record else model

    # A resumed ask may need only an approval, and then no model has to be configured.
    return OnDemand(make) if resume else make()
