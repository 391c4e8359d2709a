"""`--verbose`: Stuart's debug log, on stderr."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from stuart.cli.output import printable, say


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(printable(self.format(record)).replace("\n", "\\n"), colour="2")


@contextmanager
def showing_debug_log() -> Iterator[None]:
    """Only Stuart's own: other libraries log headers and prompts."""
    logger, handler = logging.getLogger("stuart"), _StderrHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s.%(msecs)03d %(message)s", "%H:%M:%S"))
    level = logger.level
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
