"""From settings to a model."""

from stuart.events import Emit, ignore
from stuart.llm.messages import Model
from stuart.llm.presets import resolve
from stuart.settings import Settings


def connect(settings: Settings, emit: Emit = ignore) -> Model:
    """The model that the settings name. Nothing is contacted until its first request."""
    endpoint = resolve(settings)
    # Only now, so that a user with no model does not wait for openai to be imported.
    from stuart.llm.served import ServedModel

    return ServedModel(endpoint, settings, emit)
