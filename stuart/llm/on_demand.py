"""A model that is set up at its first request: an ask that only needs approving needs none."""

from collections.abc import Callable
from functools import cache

from stuart.llm.messages import Model, Reply, Request


class OnDemand:
    def __init__(self, make: Callable[[], Model]) -> None:
        self._model = cache(make)

    def complete(self, request: Request) -> Reply:
        return self._model().complete(request)
