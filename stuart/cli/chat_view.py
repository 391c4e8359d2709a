"""`stuart chat`: read each message, and draw its reply."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.output import create_output
from rich.console import Console
from rich.markdown import Markdown

from stuart import Chat, ChatReply
from stuart.cli.app import Invocation
from stuart.cli.ask_view import AskView
from stuart.cli.output import Report, print_diff, printable, say
from stuart.debug import without_secrets
from stuart.errors import StuartError

_WELCOME = "Ask for a change, or ask a question. /help lists the commands; /quit leaves."
_LEAVING = ("/quit", "/exit")
_MOST_COMPLETIONS = 200
_DIFF_LINES = 120
_LOCK_FILE = re.compile(r"^--- .*\n\+\+\+ .*(\.lock|pylock\.toml)\n(?:(?!--- ).*\n)*", re.MULTILINE)


def converse(chat: Chat, view: AskView, invocation: Invocation) -> Report:
    """Piped, the exit code is 1 if any message failed, and Ctrl-C ends the chat."""
    is_typed, replies = invocation.is_interactive, []
    for message in filter(str.strip, _typed(chat) if is_typed else _piped()):
        if message.strip() in _LEAVING:
            break
        view.begin_turn()
        reply = chat.send(message)
        replies.append(reply)
        view.close()
        if not invocation.as_json:
            _draw(reply, is_whole=message.strip() == "/diff" or not is_typed)
        if reply.status == "interrupted" and not is_typed:
            raise KeyboardInterrupt
    data = {"turns": [reply.as_json() for reply in replies], "usage": chat.usage}
    has_failed = not (is_typed or all(reply.ok for reply in replies))
    error = "Not every message succeeded." if has_failed and invocation.as_json else ""
    return Report(data, error=error, exit_code=int(has_failed))


def _piped() -> Iterator[str]:
    for number, line in enumerate(sys.stdin.buffer, 1):
        text = line.decode("utf-8-sig", errors="replace")
        if "\0" in text or "\ufffd" in text:
            raise StuartError(f"Line {number} of the input is not UTF-8 text. Save it as UTF-8.")
        yield text


def _typed(chat: Chat) -> Iterator[str]:
    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    session = PromptSession[str](
        "> ",
        history=_History(chat.history_file),
        completer=_Names(chat),
        complete_while_typing=False,
        key_bindings=keys,
        output=create_output(sys.stderr),
    )
    say(_WELCOME, colour="2")
    with suppress(EOFError):
        while True:
            try:
                yield session.prompt()
            except KeyboardInterrupt:
                continue


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        super().store_string(without_secrets(string))


class _Names(Completer):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        word = document.get_word_before_cursor(WORD=True).lstrip("`(\"'")
        with suppress(StuartError):
            for name in self._chat.complete(word)[:_MOST_COMPLETIONS] if word else ():
                yield Completion(printable(name), -len(word))


def _draw(reply: ChatReply, *, is_whole: bool) -> None:
    shown = reply.diff
    if not is_whole:
        shown = "".join(_LOCK_FILE.sub("", shown).splitlines(keepends=True)[:_DIFF_LINES])
    print_diff(shown, sys.stdout)
    if shown != reply.diff:
        say("[`/diff` shows the rest]", colour="2")
    if reply.status == "answered" and sys.stdout.isatty():
        Console().print(Markdown(printable(reply.text), hyperlinks=False))
    else:
        say(reply.text, sys.stdout, "" if reply.ok else "31")
    sys.stdout.flush()
    if reply.usage and reply.usage.requests:
        say(reply.usage.in_words(), colour="2")
