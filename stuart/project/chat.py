"""A conversation with a project, for a terminal or an editor to draw."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import stuart
from stuart.agent.events import Replied
from stuart.agent.memory import forget_past_asks, recall
from stuart.agent.usage import Usage
from stuart.errors import Refused, StuartError
from stuart.events import Event
from stuart.results import Result
from stuart.workspace.disk import take_in_saved_files

if TYPE_CHECKING:
    from stuart.project import Project

_COMMAND = re.compile(r"/([A-Za-z]*)(?:\s+(.*))?", re.DOTALL)
# The library's advice names commands of the shell. In a chat they are these.
_IN_A_CHAT = {
    'Answer with `stuart ask --continue "..."`.': "",
    "`stuart ask --resume --allow-test-changes`": "`/resume allow`",
    "`stuart commit -m MESSAGE`": "`/commit MESSAGE`",
    "`stuart ask --resume`": "`/resume`",
    "`stuart diff`": "`/diff`",
    "`stuart discard`": "`/undo`",
}
_ALLOW = "allow"


class ChatCommand(NamedTuple):
    """`takes` is what may follow the command."""

    about: str
    takes: str = ""


COMMANDS = {
    "diff": ChatCommand("Show the draft, or else the last commit of this chat"),
    "undo": ChatCommand("Drop the draft, or else revert the last commit of this chat", "[ID]"),
    "test": ChatCommand("Run the tests that the draft can affect, or all of them", "[all]"),
    "cost": ChatCommand("Show what this chat has spent"),
    "edit": ChatCommand("Open records in your editor", "NAME..."),
    "commit": ChatCommand("Gate the draft and commit it", "MESSAGE"),
    "resume": ChatCommand(
        "Go on with the ask that stopped; `allow` accepts test changes", "[allow]"
    ),
    "explain": ChatCommand("Ask a question, with no planner", "QUESTION"),
    "new": ChatCommand("Forget what was said"),
    "help": ChatCommand("List these"),
}


@dataclass(frozen=True, kw_only=True)
class ChatReply(Result):
    """`status` is an ask's, or else "done", "failed" or "interrupted".

    `diff` is of the `commit` that was made or shown, or else of the draft.
    """

    text: str
    status: str = "done"
    commit: str | None = None
    diff: str = ""
    usage: stuart.AskUsage | None = None


@dataclass
class Chat:
    """Each message is an ask that follows the one before, or one of the `commands`."""

    project: Project
    model_options: dict[str, Any] = field(default_factory=dict)
    _spent: Usage = field(default_factory=Usage)
    _commits: list[str] = field(default_factory=list)
    _last_commit: str | None = None
    _has_begun: bool = False

    commands = COMMANDS

    @property
    def usage(self) -> stuart.AskUsage:
        return self._spent.report()

    @property
    def history_file(self) -> Path:
        return self.project._layout().scratch("chat-history")

    def send(self, message: str) -> ChatReply:
        """Raises nothing that a person can put right. Ctrl-C ends the turn and keeps the draft."""
        try:
            with self.project._events.subscribed(self._count):
                reply = self._reply(message.strip())
        except (StuartError, OSError) as error:
            reply = ChatReply(ok=False, status="failed", text=str(error))
        except KeyboardInterrupt:
            text = "Stopped. Any draft is kept: `/resume` goes on, and a message amends it."
            reply = ChatReply(ok=False, status="interrupted", text=text)
        text, self._last_commit = reply.text, reply.commit or self._last_commit
        if reply.status != "answered":
            for advice, here in _IN_A_CHAT.items():
                text = text.replace(advice, here)
        return replace(reply, text=text.strip(), error="")

    def complete(self, word: str) -> list[str]:
        """The commands or names that a word may be the start of."""
        if word.startswith("/"):
            return [f"/{name}" for name in COMMANDS if name.startswith(word[1:])]
        return self.project.complete(word, anywhere=True)

    def _count(self, event: Event) -> None:
        if isinstance(event, Replied):
            self._spent.count(event.role, event.reply, event.prompt_estimate)

    def _reply(self, message: str) -> ChatReply:
        if not (command := _COMMAND.fullmatch(message)):
            return self._ask(message)
        if (name := command[1].lower()) not in COMMANDS:
            raise Refused(f"There is no /{name}. `/help` lists the commands.")
        handler: Callable[[str], ChatReply] = getattr(self, f"_on_{name}")
        return handler(command[2] or "")

    def _goes_on(self) -> bool:
        """Whether a message has something to follow. A new chat has only any draft."""
        with self.project._using() as workspace:
            if not (self._has_begun or workspace.has_draft):
                forget_past_asks(workspace.layout)
            self._has_begun = True
            return workspace.has_draft or bool(recall(workspace.layout))

    def _ask(self, text: str, **options: Any) -> ChatReply:
        options = options or {"continue_": self._goes_on()}
        self._has_begun = True
        result = self.project.ask(text, **options, **self.model_options)
        if result.commit:
            self._commits.append(result.commit)
        diff = result.diff if result.ok or result.status == "needs_approval" else ""
        return ChatReply(
            ok=result.ok or result.status == "needs_answer",
            text=result.text,
            status=result.status,
            commit=result.commit,
            diff=diff,
            usage=result.usage,
        )

    def _committed(self, result: stuart.CommitResult) -> ChatReply:
        if result.commit:
            self._commits.append(result.commit)
        return _reply_of(result, commit=result.commit, diff=result.diff)

    def _from_disk(self) -> None:
        with self.project._using() as workspace:
            take_in_saved_files(workspace)

    def _on_diff(self, _: str) -> ChatReply:
        draft, commit = self.project.diff(), self._last_commit
        if draft.diff:
            return ChatReply(text="", diff=draft.diff)
        if not commit:
            return ChatReply(text=draft.text)
        text = f"No draft. This is commit {commit}."
        return ChatReply(text=text, diff=self.project.diff(commit).diff, commit=commit)

    def _on_undo(self, commit: str) -> ChatReply:
        if not commit and (dropped := self.project.discard()).paths:
            return ChatReply(text=f"{dropped.text} Its diff is in .stuart/discarded.diff.")
        if not (commit or self._commits):
            raise Refused(
                "This chat has committed nothing. For an earlier commit, give `/undo ID`."
            )
        self._from_disk()
        with self.project._using() as workspace:
            undone = workspace.commit_named(commit or self._commits[-1])
        result = self.project.revert(undone.id)
        if not result.commit:
            return _reply_of(result)
        self._commits = [other for other in self._commits if other != undone.id]
        text = f'Undid "{undone.title}". {result.text.splitlines()[0]}.'
        text += f" `/undo {result.commit}` puts it back."
        return ChatReply(text=text, commit=result.commit, diff=result.diff)

    def _on_test(self, scope: str) -> ChatReply:
        self._from_disk()
        return _reply_of(self.project.test(all=bool(scope) or not self.project.diff().diff))

    def _on_cost(self, _: str) -> ChatReply:
        return ChatReply(text=self.usage.in_words() if self.usage.requests else "Nothing yet.")

    def _on_edit(self, names: str) -> ChatReply:
        if not self.project._person.at_terminal:
            raise Refused("`/edit` needs a terminal. Save the file in your editor instead.")
        self._from_disk()
        if self.project.status().stranded:
            return self._committed(self.project.editable(conflicts=True))
        if not names:
            raise Refused("Name what to open, as in `/edit shop.cart`.")
        return self._committed(self.project.editable(names.split()))

    def _on_commit(self, message: str) -> ChatReply:
        self._from_disk()
        return self._committed(self.project.commit(message))

    def _on_resume(self, word: str) -> ChatReply:
        return self._ask("", resume=True, allow_test_changes=word == _ALLOW)

    def _on_explain(self, question: str) -> ChatReply:
        result = self.project.explain(question, continue_=self._goes_on(), **self.model_options)
        status = "answered" if result.ok else "failed"
        return ChatReply(ok=result.ok, text=result.text, status=status, usage=result.usage)

    def _on_new(self, _: str) -> ChatReply:
        forget_past_asks(self.project._layout())
        return ChatReply(text="The next message starts afresh. Any draft is kept.")

    def _on_help(self, _: str) -> ChatReply:
        usages = {
            f"/{name} {command.takes}".strip(): command.about for name, command in COMMANDS.items()
        }
        return ChatReply(text="\n".join(f"{usage:<25}{about}" for usage, about in usages.items()))


def _reply_of(result: Result, **more: Any) -> ChatReply:
    status = "done" if result.ok else "failed"
    return ChatReply(ok=result.ok, text=result.text or result.error, status=status, **more)
