"""One of the editor's threads: a chat, with its events and questions in the protocol's forms."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

from acp import schema

import stuart
from stuart import Event, Notice, Person, PlanProgress, Project, Remark, Step, SuiteRan, ToolUsed
from stuart.markup import fenced
from stuart.wording import listed, suite_summary, title_of

Kind = Literal["read", "edit", "delete", "move", "search", "execute", "other"]
Content = list[Any]

_KINDS: dict[str, Kind] = {
    "show": "read",
    "tree": "read",
    "refs": "search",
    "why": "read",
    "search": "search",
    "run": "execute",
    "remove": "delete",
    "move": "move",
}
_YES = "allow"
_OPTIONS = [
    schema.PermissionOption(option_id=_YES, name="Allow", kind="allow_once"),
    schema.PermissionOption(option_id="reject", name="Reject", kind="reject_once"),
]


class Session:
    """`send` delivers an update, and `request` waits for the answer to a permission request."""

    def __init__(
        self,
        folder: Path,
        send: Callable[[Any], None],
        request: Callable[[schema.ToolCallUpdate, list[schema.PermissionOption]], Any],
        **options: Any,
    ) -> None:
        self._send, self._request = send, request
        person = Person(approve_tests=self._approve_tests, approve_install=self._approve_install)
        self.project = Project.open(folder, on_event=self._on_event, person=person, **options)
        self._chat = self.project.chat()

    def commands(self) -> schema.AvailableCommandsUpdate:
        def hint(takes: str) -> schema.AvailableCommandInput | None:
            given = schema.UnstructuredCommandInput(hint=takes)
            return schema.AvailableCommandInput(given) if takes else None

        return schema.AvailableCommandsUpdate(
            available_commands=[
                schema.AvailableCommand(
                    name=name, description=command.about, input=hint(command.takes)
                )
                for name, command in self._chat.commands.items()
                # The person is in their editor already.
                if name != "edit"
            ]
        )

    def take_turn(self, message: str) -> None:
        reply = self._chat.send(message)
        if reply.diff:
            title = f"Commit {reply.commit}" if reply.commit else "The draft"
            self._report(title, "edit", self._diffs(reply.commit or ""))
        is_prose = reply.status in ("answered", "needs_answer") or "\n" not in reply.text
        self._say(reply.text if is_prose else fenced(reply.text))
        if reply.usage and reply.usage.requests:
            self._say(reply.usage.in_words())

    def _on_event(self, event: Event) -> None:
        match event:
            case PlanProgress(titles, finished):
                entries = [_entry(title, number - finished) for number, title in enumerate(titles)]
                self._send(schema.AgentPlanUpdate(entries=entries))
            case ToolUsed(role, tool, ok, text, is_edit, subject) if subject or not ok:
                kind = _KINDS.get(tool, "edit" if is_edit else "other")
                self._report(f"{role}: {tool} {subject}", kind, _as_content(text), ok=ok)
            case SuiteRan(scope, passed, failed) if passed or failed:
                self._report(suite_summary(scope, passed, failed), "execute", [], ok=not failed)
            case Notice(text):
                self._say(text)
            case Step(text):
                self._think(text)
            case Remark(speaker, text):
                self._think(f"{speaker}:\n{fenced(text)}")
            case stuart.TurnStarted(role):
                self._think(f"The {role} is working.")

    def _approve_tests(self, names: Sequence[str], diff: str) -> bool:
        title = f"Accept changes to existing tests: {listed(names)}"
        return self._permitted(title, "edit", self._diffs("") or _as_content(diff))

    def _approve_install(self, requirement: str) -> bool:
        title = f"Install {requirement} into the project's environment"
        return self._permitted(title, "execute", _as_content(requirement))

    def _permitted(self, title: str, kind: Kind, content: Content) -> bool:
        call = schema.ToolCallUpdate(
            tool_call_id=uuid4().hex,
            title=_encodable(title),
            kind=kind,
            status="pending",
            content=content,
        )
        self._send(schema.ToolCallStart(**call.model_dump(exclude_none=True)))
        outcome = self._request(call, _OPTIONS).outcome
        is_allowed = isinstance(outcome, schema.AllowedOutcome) and outcome.option_id == _YES
        status: Literal["completed", "failed"] = "completed" if is_allowed else "failed"
        self._send(schema.ToolCallProgress(tool_call_id=call.tool_call_id, status=status))
        return is_allowed

    def _diffs(self, commit: str) -> Content:
        folder = self.project.tree_folder.absolute()
        return [
            schema.FileEditToolCallContent(
                path=str(folder / file.path), old_text=file.before, new_text=file.after or ""
            )
            for file in self.project.diff(commit).files
            if file.before or file.after
        ]

    def _report(self, title: str, kind: Kind, content: Content, *, ok: bool = True) -> None:
        self._send(
            schema.ToolCallStart(
                tool_call_id=uuid4().hex,
                title=_encodable(title_of(title)),
                kind=kind,
                status="completed" if ok else "failed",
                content=content,
            )
        )

    def _say(self, text: str) -> None:
        self._send(schema.AgentMessageChunk(content=_block(f"{text}\n\n")))

    def _think(self, text: str) -> None:
        self._send(schema.AgentThoughtChunk(content=_block(f"{text}\n\n")))


def _entry(title: str, ahead: int) -> schema.PlanEntry:
    status: Literal["completed", "in_progress", "pending"]
    status = "completed" if ahead < 0 else "pending" if ahead else "in_progress"
    return schema.PlanEntry(content=_encodable(title), priority="medium", status=status)


def _as_content(text: str) -> Content:
    return [schema.ContentToolCallContent(content=_block(fenced(text)))]


def _block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=_encodable(text))


def _encodable(text: str) -> str:
    """JSON cannot carry half of a surrogate pair."""
    return text.encode(errors="backslashreplace").decode()
