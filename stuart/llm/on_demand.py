"""A model that connects at its first request, since some asks finish without any request."""

from collections.abc import Callable
from functools import cache

from stuart.llm.messages import Model, Reply, Request


class OnDemand:
    def __init__(self, make: Callable[[], Model]) -> None:
        self._model = cache(make)

    def complete(self, request: Request) -> Reply:
        return self._model().complete(request)
