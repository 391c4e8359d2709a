"""The debug log, which `--verbose` shows: each command, git call and request, with its time."""

import logging
import os
import re
import shlex
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stuart.secret_shapes import MASK, without_known_shapes

_SHORTEST_SECRET = 8
_LONGEST_LINE = 2000
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_URL_QUERY = re.compile(r"(://[^\s?]*\?)[^\s'\"]+")
_KEY_OWNERS = ("STUART", "OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "OPENROUTER", "AZURE_OPENAI")
_secrets: set[str] = set()


def keep_secret(secret: str | None) -> None:
    """Keep a key out of the log and out of transcripts from now on."""
    # Servers that want no key are given words such as "none", which would be masked everywhere.
    if secret and len(secret) >= _SHORTEST_SECRET:
        _secrets.add(secret)


def without_secrets(text: str) -> str:
    """Mask the keys that Stuart was given, and any credential of a known shape."""
    return without_known_shapes(_without_given_keys(text))


def _without_given_keys(text: str) -> str:
    for owner in _KEY_OWNERS:
        keep_secret(os.environ.get(f"{owner}_API_KEY", "").strip())
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def command_line(words: Iterable[str | Path]) -> str:
    # Quoting could change a key. Shapes are left to `log`, which is usually off.
    return shlex.join(_without_given_keys(str(word)) for word in words)


def log(logger: logging.Logger, action: str, seconds: float | None = None) -> None:
    """Write one line, with no key in it, and no login or query of an address."""
    if logger.isEnabledFor(logging.DEBUG):
        line = _URL_LOGIN.sub("[login]@", without_secrets(action))
        line = _URL_QUERY.sub(r"\1[query]", line[:_LONGEST_LINE])
        logger.debug("%s%s", line, "" if seconds is None else f" ({seconds:.3f} s)")


@contextmanager
def timed(logger: logging.Logger, action: str) -> Iterator[None]:
    """Log an action with its time when it ends, however it ends."""
    started = time.monotonic()
    try:
        yield
    finally:
        log(logger, action, time.monotonic() - started)
