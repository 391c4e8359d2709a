"""The last few things that were asked, for a follow-up. Its size never grows with their number."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from pydantic import BaseModel, TypeAdapter, ValidationError

from stuart.agent.decisions import Task
from stuart.agent.packing import clipped, lines_within
from stuart.layout import Layout, write_atomically
from stuart.results import with_texts
from stuart.secret_shapes import without_known_shapes
from stuart.wording import listed

_KEPT = 3
_FILE = "conversation.json"
_CODE_BLOCK = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
_UNDONE = " The user has since undone it. To have it back unchanged, they can `stuart revert {}`."
_OUTCOMES = {
    "committed": "It was committed.",
    "drafted": "It is done, in the draft.",
    "needs_approval": "It is done, in the draft.",
    "planned": "It was planned, and not carried out.",
    "answered": "The answer:",
    "needs_answer": "You asked back:",
    "declined": "It was declined.",
}


class PastAsk(BaseModel):
    """`said` is the answer, the question put back, or why the ask stopped."""

    text: str
    status: str
    said: str = ""
    tasks: list[Task] = []
    changed: list[str] = []
    assumptions: list[str] = []
    commit: str | None = None

    def retold(self, undone: Mapping[str, str]) -> str:
        """`undone` gives the revert of each commit that has one."""
        outcome = _OUTCOMES.get(self.status, "It stopped unfinished.")
        if revert := undone.get(self.commit or ""):
            outcome += _UNDONE.format(revert)
        # The planner reads this too, and sees no code.
        said = clipped(_CODE_BLOCK.sub("", self.said).strip(), 200)
        tasks = (f"Task: {task.title}. {clipped(task.detail, 80)}" for task in self.tasks)
        lines = [
            f"The user: {clipped(self.text, 150)}",
            lines_within(tasks, 200),
            f"{outcome} {said}".strip(),
            f"Changed: {clipped(listed(self.changed, 12), 150)}" if self.changed else "",
            f"Assumed: {clipped(' | '.join(self.assumptions), 150)}" if self.assumptions else "",
        ]
        return "\n".join(filter(None, lines))


_STORED = TypeAdapter(list[PastAsk])


def recall(layout: Layout) -> list[PastAsk]:
    """Oldest first."""
    with suppress(FileNotFoundError, ValidationError):
        return _STORED.validate_json((layout.draft_folder / _FILE).read_bytes())
    return []


def remember(layout: Layout, past_ask: PastAsk, *, goes_on: bool) -> None:
    """An ask that was resumed, or whose question was answered, replaces its earlier form."""
    earlier = recall(layout) if goes_on else []
    earlier = [old for old in earlier if old.commit or not past_ask.text.startswith(old.text)]
    kept = with_texts(_STORED.dump_python([*earlier, past_ask][-_KEPT:]), without_known_shapes)
    write_atomically(layout.beside_draft(_FILE), json.dumps(kept).encode())


def forget_past_asks(layout: Layout) -> None:
    (layout.draft_folder / _FILE).unlink(missing_ok=True)
