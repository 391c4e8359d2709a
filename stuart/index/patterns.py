"""Search by regular expression, within a bounded time."""

import json
import logging
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

from stuart.debug import command_line, timed
from stuart.errors import Refused
from stuart.index.database import in_batches
from stuart.index.hits import Hit, record_hit, text_hit
from stuart.index.path_roles import path_role
from stuart.records.lines import with_line_ends
from stuart.records.model import Module
from stuart.records.tree import Tree

CPU_SECONDS = 2.0
CPU_SECONDS_PER_MEGABYTE = 0.25

Send = Callable[[object], Any]


def search_pattern(tree: Tree, pattern: str, limit: int) -> list[Hit]:
    """The first records and files that match: source before tests, and tests before other text."""
    with _matcher() as send:
        if problem := send([pattern, CPU_SECONDS, CPU_SECONDS_PER_MEGABYTE / 1e6]):
            raise Refused(
                f"That is not a valid regular expression: {problem[:200]}. "
                "Correct it, or search for it as plain text."
            )
        return list(islice(_hits(tree, send), limit))


def _hits(tree: Tree, send: Send) -> Iterator[Hit]:
    for path, file in in_batches(tree, sorted(tree.stamps, key=path_role)):
        if file is None or not file.text:
            continue
        text = with_line_ends(file.text)
        ends = [len(text)]
        if isinstance(file, Module):
            pieces = (with_line_ends(record.gap + record.source) for record in file.records)
            ends = list(accumulate(map(len, pieces)))
        line, counted = 1, 0
        for start in send([text, ends]):
            line, counted = line + text.count("\n", counted, start), start
            if isinstance(file, Module):
                yield record_hit(tree, path, file.record_at(line), line)
            else:
                rest = text[text.rfind("\n", 0, start) + 1 :]
                yield text_hit(path, line, rest.partition("\n")[0])


@contextmanager
def _matcher() -> Iterator[Send]:
    command = [sys.executable, "-ISW", "ignore", str(Path(__file__).with_name("matcher.py"))]
    pipe = subprocess.PIPE
    with (
        timed(logging.getLogger(__name__), command_line(command)),
        subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as process,
    ):

        def send(message: object) -> Any:
            assert process.stdin and process.stdout
            with suppress(BrokenPipeError):
                process.stdin.write(json.dumps(message).encode() + b"\n")
                process.stdin.flush()
                if reply := process.stdout.readline():
                    return json.loads(reply)
            raise Refused(
                "That regular expression takes too long to match. "
                "Remove nested or overlapping repeats, such as `(a+)+` or `.*.*`."
            )

        try:
            yield send
        finally:
            process.kill()
            with suppress(BrokenPipeError):
                assert process.stdin
                process.stdin.close()
