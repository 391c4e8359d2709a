"""Work that mostly waits, in threads."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Given = TypeVar("Given")
Returned = TypeVar("Returned")


def in_background(work: Callable[[Given], Returned], given: Given) -> Future[Returned]:
    """In a daemon, since an executor's threads would make Ctrl-C wait for a model's reply."""
    future: Future[Returned] = Future()

    def run() -> None:
        try:
            future.set_result(work(given))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="stuart-work", daemon=True).start()
    return future
