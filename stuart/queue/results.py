"""What a queue reports, while it runs and at its end."""

from collections import Counter
from dataclasses import dataclass

from stuart.events import Event
from stuart.queue.backlog import UNDER_WAY, Backlog, QueuedAsk
from stuart.results import Result
from stuart.store.details import AskUsage
from stuart.wording import counted, title_of


@dataclass(frozen=True)
class QueueProgress(Event):
    asks: tuple[QueuedAsk, ...]


@dataclass(frozen=True, kw_only=True)
class QueueResult(Result):
    """`asks` are in the file's order. It is `ok` only if all are committed."""

    asks: list[QueuedAsk]
    usage: AskUsage


def result_of(backlog: Backlog, stopped_for: str) -> QueueResult:
    asks, usage = [entry.shown() for entry in backlog.entries], backlog.usage().report()
    counts = Counter(ask.status for ask in asks)
    lines = list(map(_described, asks))
    if any(ask.commit and not ask.whole_suite for ask in asks):
        lines.append("* The whole suite ran on the last commit of its batch, and not on this one.")
    if usage.requests:
        lines.append(usage.in_words())
    summary = f"{counts['committed']:,} of {counted(len(asks), 'ask')} committed."
    if counts["committed"] == len(asks):
        return QueueResult(asks=asks, usage=usage, text="\n".join([*lines, summary]))
    advice = ["`stuart drafts` lists what is kept."]
    if counts.keys() & {*UNDER_WAY, "gave_up", "failed"}:
        advice.append("`stuart queue --resume` goes on.")
    error = " ".join(filter(None, [summary, stopped_for, *advice]))
    return QueueResult(ok=False, asks=asks, usage=usage, text="\n".join(lines), error=error)


def _described(ask: QueuedAsk) -> str:
    place = f"{ask.commit}{'' if ask.whole_suite else '*'}" if ask.commit else ask.draft
    reason = "".join(f"\n    {line}" for line in ask.reason.splitlines())
    return f"{ask.status:<14}  {place:<13}  {title_of(ask.text)}{reason}"
