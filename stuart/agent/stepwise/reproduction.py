"""Which of a weak tester's failing cases show what the ask reports, and which are guesses."""

import re
from collections.abc import Mapping
from enum import IntEnum

from stuart.agent.stepwise.cases import Case

_VALUE = re.compile(r"-?\d+(?:\.\d+)?|[^\W\d]+")
_SHORTENED = re.compile(r"[\w.-]*\.\.\.[\w.-]*")
_COMPARED = re.compile(r"(?:AssertionError: )?assert (.+) == (.+)")
_CHECK_FAILED = ("assert", "AssertionError", "Failed")


class Evidence(IntEnum):
    CRASHES = 0
    FAILS_ITS_CHECK = 1
    REPRODUCES = 2


def evidence_of(error: str, ask: str) -> Evidence:
    """A case reproduces if the ask states both the result that it gets and the one it wants."""
    line = error.partition("\n")[0]
    if compared := _COMPARED.match(_SHORTENED.sub(" ", line)):
        got, wanted = map(_values, compared.groups())
        if got != wanted and got ^ wanted <= _values(ask):
            return Evidence.REPRODUCES
    is_meant = line.startswith(_CHECK_FAILED) or line.partition(":")[0] in ask
    return Evidence.FAILS_ITS_CHECK if is_meant else Evidence.CRASHES


def guesses(errors: Mapping[Case, str], ask: str) -> set[Case]:
    """The failing cases that are weaker evidence than another. The user's own never are."""
    ranks = {case: evidence_of(error, ask) for case, error in errors.items()}
    best = max(ranks.values(), default=Evidence.CRASHES)
    return {case for case, rank in ranks.items() if rank < best and not case.is_given}


def _values(text: str) -> set[str]:
    return {word.removesuffix(".0") for word in _VALUE.findall(text)}
