"""Whether two failures of a test are the same failure."""

import re
from collections.abc import Sequence

from stuart.gate.judging.failures import error_of
from stuart.gate.protection.impact import TestImpact
from stuart.gate.pytest.outcomes import Outcome, path_of

_BY_CHANCE = re.compile(r"0x[0-9a-f]+|/(?:sandbox/)?tmp/\S*|\bline \d+|\.py:\d+")
_OFTEN_BY_CHANCE = re.compile(r"\b[0-9a-f-]{8,}\b|\d+[.:][\d.:]+|\d{4,}")
_FRAME = re.compile(r'^[ |]*File "([^"]+)", line (\d+), in .*\n(.*)', re.MULTILINE)


def gist(outcome: Outcome) -> str:
    """An error without what is likely to differ from one run to the next."""
    return _OFTEN_BY_CHANCE.sub("#", _BY_CHANCE.sub("#", error_of(outcome)))


class Likeness:
    """Compares failures on a draft with those on the committed state."""

    def __init__(self, impact: TestImpact) -> None:
        self._edited = {change.path for change in impact.changes}
        moves = (pair for diff in impact.diffs for pair in diff.moves.items())
        self._new_names = {_last_name(old): _last_name(new) for old, new in moves}

    def in_same_place(self, node: str, was: Outcome | None, now: Outcome) -> bool:
        """Whether both are of one kind, and stop at the same line of the test."""
        return bool(was and was.failed and self._place(node, was) == self._place(node, now))

    def is_same(self, node: str, earlier: Sequence[Outcome], now: Outcome) -> bool:
        """The values must be the same too, unless they vary among the `earlier` failures."""
        errors = {self._error(was) for was in earlier if self.in_same_place(node, was, now)}
        return self._error(now) in errors or len(errors) > 1

    def _place(self, node: str, outcome: Outcome) -> object:
        path, kind = path_of(node), re.match(r"[\w.]*", self._error(outcome))
        frames = [frame for frame in _FRAME.findall(outcome.traceback) if frame[0] == path]
        # Line numbers move when the file is edited.
        lines = [self._renamed(text) if path in self._edited else line for _, line, text in frames]
        return outcome.status, kind and kind[0], lines

    def _error(self, outcome: Outcome) -> str:
        return self._renamed(_BY_CHANCE.sub("#", error_of(outcome)))

    def _renamed(self, text: str) -> str:
        return re.sub(r"\w+", lambda word: self._new_names.get(word[0], word[0]), text)


def _last_name(node: str) -> str:
    return node.rpartition("::")[2]
