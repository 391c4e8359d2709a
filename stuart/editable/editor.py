"""Run the person's editor, and notice its saves."""

import logging
import os
import shlex
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from stuart.debug import command_line, log
from stuart.editable.session import Contents, EditorSession
from stuart.errors import StuartError

# An editor that ends this soon, with nothing saved, has handed the file to a window of its own.
AT_ONCE_S = 3.0
_POLL_S = 0.1
_log = logging.getLogger(__name__)


def editor_command(*, on_terminal: bool) -> list[str]:
    """`$VISUAL` or `$EDITOR` as words; otherwise vi on a terminal, and else nothing."""
    stated = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    if not stated:
        return ["vi"] if on_terminal and shutil.which("vi") else []
    try:
        program, *arguments = [stated] if shutil.which(stated) else shlex.split(stated)
    except ValueError as error:
        raise StuartError(f"Cannot read the editor {stated!r}: {error}. Correct $EDITOR.") from None
    if not shutil.which(program := os.path.expanduser(program)):
        raise StuartError(f"There is no editor {program!r}. Set $VISUAL or $EDITOR to one.")
    return [program, *arguments]


class Editor:
    """A running editor. With `quiet`, its output goes to stderr."""

    def __init__(self, command: Sequence[str], paths: Sequence[Path], *, quiet: bool) -> None:
        self._words: list[str | Path] = [*command, *paths]
        self._process = subprocess.Popen(self._words, stdout=2 if quiet else None)
        self._started = time.monotonic()
        self.ended_at_once = False

    def wait(self) -> int:
        """Wait for the exit code. Ctrl-C is ignored, as some editors use it as an ordinary key."""
        with ExitStack() as restoring:
            if threading.current_thread() is threading.main_thread():
                handler = signal.signal(signal.SIGINT, lambda *_: None)
                restoring.callback(signal.signal, signal.SIGINT, handler)
            self._process.wait()
        return self.poll() or 0

    def poll(self) -> int | None:
        """The exit code, or None while it runs."""
        code = self._process.poll()
        seconds = time.monotonic() - self._started
        self.ended_at_once = code is not None and seconds < AT_ONCE_S
        if code is not None:
            log(_log, f"exit code {code}: {command_line(self._words)}", seconds)
        return code


def saves(session: EditorSession, before: Contents, editor: Editor | None) -> Iterator[Contents]:
    """Yield each save until the editor closes, or forever if there is none or it did not wait.

    `before` is what the buffers held when the editor started.
    """
    seen, previous, has_saved = session.first_contents, None, False
    while True:
        code = editor.poll() if editor else None
        contents = session.contents()
        has_saved |= contents != before
        if editor and code == 0 and editor.ended_at_once and not has_saved:
            editor, code = None, None
        # Read twice, since an editor may write a file in several steps.
        if contents != seen and None not in contents and (contents == previous or code == 0):
            seen = contents
            yield contents
        if code is not None:
            return
        previous = contents
        time.sleep(_POLL_S)
