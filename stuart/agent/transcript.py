"""A readable record of one run, in Markdown."""

import json
from datetime import datetime
from pathlib import Path

from stuart.agent.events import PlanProgress, Remark, Replied, ToolUsed, TurnStarted
from stuart.debug import without_secrets
from stuart.events import Event, Notice, SuiteRan
from stuart.markup import code, fenced


class Transcript:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.path = folder / f"{datetime.now():%Y%m%d-%H%M%S-%f}.md"

    def write(self, text: str) -> None:
        with self.path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{without_secrets(text)}\n\n")

    def __call__(self, event: Event) -> None:
        match event:
            case PlanProgress(titles, finished) if finished < len(titles):
                self.write(f"# Task {finished + 1} of {len(titles)}\n\n{fenced(titles[finished])}")
            case TurnStarted(role, prompt):
                self.write(f"## {role}\n\n{fenced(prompt)}")
            case Replied(role, reply):
                calls = (f"{call.name}\n{_arguments(call.arguments)}" for call in reply.calls)
                text = "\n".join(filter(None, (reply.text, *calls)))
                self.write(f"The {role} replies:\n\n{fenced(text)}")
            case ToolUsed(_, tool, ok, text):
                self.write(f"{'Result of' if ok else 'Refused'} {code(tool)}:\n\n{fenced(text)}")
            case SuiteRan(scope, passed, failed):
                self.write(f"Tests ({scope}): {passed} passed, {failed} failed.")
            case Remark(_, text) | Notice(text):
                self.write(fenced(text))


def _arguments(arguments: object) -> str:
    if not isinstance(arguments, dict):
        return "  (arguments that are not JSON)"
    shown = (
        (name, value if isinstance(value, str) else json.dumps(value, indent=1))
        for name, value in arguments.items()
    )
    return "\n".join(f"  {name}: {text}".replace("\n", "\n    ") for name, text in shown)
