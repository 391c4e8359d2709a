"""The transcript and the figures of one attempt, or of one turn of the meta role."""

from functools import cached_property
from pathlib import Path

from stuart.agent.events import Replied, ToolUsed
from stuart.agent.transcript import Transcript
from stuart.agent.usage import Meter, Tally
from stuart.events import Event, Notice
from stuart.llm.connect import connect
from stuart.llm.messages import Model
from stuart.settings import Settings


class Observer:
    """Connects to the model, and collects figures from events, so that no ending loses them."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.transcript = Transcript(folder)
        self.usage = Tally()
        self.largest_request = self.rejected_calls = 0
        self.notices: dict[str, None] = {}
        self._settings = settings

    @cached_property
    def model(self) -> Model:
        return connect(self._settings, self)

    def __call__(self, event: Event) -> None:
        self.transcript(event)
        match event:
            case Notice(text):
                self.notices[text] = None
            case ToolUsed(ok=False):
                self.rejected_calls += 1
            case Replied(reply=reply, usage=total):
                read = total.prompt_tokens - self.usage.prompt_tokens
                written = total.completion_tokens - self.usage.completion_tokens
                self.usage.add(read, written, reply)
                self.largest_request = max(self.largest_request, read)

    def meter(self, max_steps: int) -> Meter:
        return Meter(self.model, max_steps, self._settings.max_tokens, self._settings.max_cost)
