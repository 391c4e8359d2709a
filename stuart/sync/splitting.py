"""Split many files at once, on every core."""

import gc
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from stuart.errors import StuartError
from stuart.events import Emit, Notice, Progress
from stuart.records.model import Blob, File, Kind, Module, Record
from stuart.records.split import read_with_cause

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_PARALLEL_FROM_BYTES = 1 << 20
_BATCH = 32
_MAX_WARNINGS = 20

_Packed = tuple[list[tuple[str, Kind, str, str]], str, bool, bool] | str | None
"""A module's records and style, or why it is kept whole. Tuples pickle far faster than records."""


def split_all(files: Sequence[Blob], emit: Emit) -> list[File]:
    """Split the Python files among these into records. Warns of any that cannot be split."""
    python = [file for file in files if file.path.endswith(".py")]
    split: list[File] = [file for file in files if not file.path.endswith(".py")]
    warnings = []
    for done, (file, packed) in enumerate(zip(python, _packed(python), strict=True), 1):
        if isinstance(packed, tuple):
            records = tuple([Record(*fields) for fields in packed[0]])
            split.append(Module(file.path, records, file.mode, *packed[1:]))
        else:
            split.append(file)
            if packed:
                warnings.append(f"{file.path} is kept whole, not as records: {packed}")
        emit(Progress("Splitting", done, len(python)))
    for warning in warnings[:_MAX_WARNINGS]:
        emit(Notice(warning))
    if len(warnings) > _MAX_WARNINGS:
        emit(Notice(f"{len(warnings) - _MAX_WARNINGS} more Python files are kept whole."))
    return split


def _packed(files: Sequence[Blob]) -> Iterator[_Packed]:
    cores = min(os.cpu_count() or 1, 4)
    is_large = sum(len(file.data) for file in files) >= _PARALLEL_FROM_BYTES
    # Forking is unsafe beside threads, and spawning would run a caller's script again.
    if not is_large or cores == 1 or threading.active_count() > 1:
        yield from map(_pack, files)
        return
    batches = [files[start : start + _BATCH] for start in range(0, len(files), _BATCH)]
    with ExitStack() as stack:
        pipes: list[Connection] = []
        for core in range(cores):
            pipes.append(stack.enter_context(_worker(batches[core::cores], pipes)))
        for number in range(len(batches)):
            try:
                yield from pipes[number % cores].recv()
            except (EOFError, OSError):
                raise StuartError(
                    "A process that was splitting files died, most likely for want of memory. "
                    "Nothing was changed. Free some, and try again."
                ) from None


@contextmanager
def _worker(
    batches: Sequence[Sequence[Blob]], others: Sequence["Connection"]
) -> Iterator["Connection"]:
    """Fork a splitting process. A pool would hang if a worker died, and outlive its parent."""
    from multiprocessing import get_context

    context = get_context("fork")
    reader, writer = context.Pipe(duplex=False)

    def work() -> None:
        gc.disable()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for inherited in (reader, *others):
            inherited.close()
        with suppress(BrokenPipeError):
            for batch in batches:
                writer.send([_pack(file) for file in batch])

    process = context.Process(target=work, daemon=True)
    process.start()
    writer.close()
    try:
        with reader:
            yield reader
    finally:
        process.kill()
        process.join()


def _pack(blob: Blob) -> _Packed:
    file, cause = read_with_cause(blob.path, blob.data, blob.mode)
    if not isinstance(file, Module):
        return cause
    records = [(record.name, record.kind, record.source, record.gap) for record in file.records]
    return records, file.encoding, file.bom, file.final_newline
