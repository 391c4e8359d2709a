"""How large a role's requests are meant to be, and how large they may become."""

from dataclasses import dataclass

from stuart.llm.messages import USUAL_REPLY_TOKENS, Traits
from stuart.settings import Settings

# Longer requests are billed at a higher rate by some providers.
_LARGEST_CAP = 100_000
_SMALLEST_CAP = 2_000


@dataclass(frozen=True)
class Room:
    """What Stuart shows unasked fits `budget`. The code to change and results may fill `cap`."""

    budget: int
    cap: int


def room_for(settings: Settings, traits: Traits) -> Room:
    chosen, window = settings.context_tokens, traits.window
    if window is None or "context_tokens" in settings.model_fields_set:
        return Room(chosen, chosen)
    reply = settings.reply_tokens or min(USUAL_REPLY_TOKENS, window // 4)
    budget = max(min(chosen, window - reply), _SMALLEST_CAP)
    # The other half of a large window is for reasoning.
    return Room(budget, max(budget, min(window // 2, window - reply, _LARGEST_CAP)))
