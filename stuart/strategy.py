"""What a profile's `strategy.py` is told. It may define either function, or both:

    def choose_context(context: Context) -> list[str]: ...
    def next_step(attempt: Attempt) -> Step: ...

Each call is a new process in the sandbox, with this module, the standard library and nothing else.
"""

from dataclasses import dataclass
from typing import Literal

# The coder goes on in its conversation; a fresh coder gets a lesson; the supervisor reads both the
# tests and the code; the ask stops.
Step = Literal["continue", "reflect", "supervise", "give_up"]


@dataclass(frozen=True)
class Candidate:
    """A record that is not a test. `tokens` is the size of its source."""

    name: str
    kind: str
    signature: str
    tokens: int


@dataclass(frozen=True)
class Context:
    """Which records should the architect and the coder see whole, in about `tokens`?

    `candidates` are in the order of search. `suggested` is Stuart's own answer.
    """

    task: str
    tokens: int
    candidates: list[Candidate]
    suggested: list[str]


@dataclass(frozen=True)
class Attempt:
    """The coder's attempt `number` is red, and `left` more are allowed. What comes next?

    `errors` has a line for each failed test and each finding. `suggested` is Stuart's own answer.
    """

    task: str
    number: int
    left: int
    passed: int
    errors: list[str]
    is_repeat: bool
    suggested: Step
