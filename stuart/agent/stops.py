"""The ways in which work on a task stops short."""

from stuart.gate.verdict import Verdict


class GiveUp(Exception):
    """The ask stops here, with its draft kept."""


class Unfinished(GiveUp):
    """It stops because a role did not keep to its calls."""


class Replan(Exception):
    """The task cannot be done as planned."""


class CannotSee(Exception):
    """Blind tests block the ask, and no role can mend that."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict
