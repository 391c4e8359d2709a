"""The asks and assumptions that shaped a record."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from stuart.results import Result
from stuart.store.details import assumptions_in
from stuart.store.history import Commit, Origin, touching, undone_in

_TEXT_SHOWN = 600


@dataclass(frozen=True)
class EarlierAsk:
    """It is `undone` if its commit has been reverted."""

    commit: str
    text: str
    created: str
    assumptions: list[str]
    undone: bool


@dataclass(frozen=True, kw_only=True)
class WhyResult(Result):
    """`asks` are newest first."""

    name: str
    asks: list[EarlierAsk]


def asks_behind(commits: Sequence[Commit], name: str) -> list[EarlierAsk]:
    """The asks among these commits that changed `name`, under any name that it has had."""
    undone = undone_in(commits)
    return [
        EarlierAsk(
            commit.id,
            commit.message,
            commit.created,
            assumptions_in(commit.details),
            commit.id in undone,
        )
        for commit, _ in touching(commits, name)
        if commit.kind is Origin.ASK
    ]


def described(ask: EarlierAsk) -> str:
    text = ask.text[:_TEXT_SHOWN] + " [...]" * (len(ask.text) > _TEXT_SHOWN)
    lines = [f"{ask.commit}  {ask.created}{'  (since undone)' * ask.undone}"]
    lines += [textwrap.indent(text, "  "), *(f"  assumed: {text}" for text in ask.assumptions)]
    return "\n".join(lines)
