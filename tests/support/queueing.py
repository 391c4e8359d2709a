"""A scripted model for many asks at once. It knows each by the words of its request."""

import re
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.support.asking import plan, put, select, verdict
from tests.support.model_server import ModelServer, Received


def adding(name, module="shop.cart", tests="tests.test_cart", body=None, value=None):
    """The replies that add a function, and a test of what it returns."""
    value = repr(name) if value is None else value
    test = f"from {module} import {name}\n\n\ndef test_{name}():\n    assert {name}() == {value}\n"
    return {
        "planner": [plan()],
        "architect": [select(module, interface=f"def {name}()")],
        "tester": [put(test, tests)],
        "coder": [put(f"def {name}():\n    return {body or value}\n", module)],
        "supervisor": [verdict("give_up", "It cannot be done.")],
        "reflector": [[("lesson", {"text": "Try again."})]],
    }


class Backlog:
    """`asks` has the replies by role for each request. A role's last reply is repeated.

    A request such as "add north" needs none. `before(request, role)` may return another reply.
    """

    def __init__(self, asks=None, before=lambda request, role: None):
        self.asks, self.before, self.asked = asks or {}, before, Counter()

    def __call__(self, role, body):
        text = Received(role, "", body, None).text
        request = re.search(r"## The request\n`+\n(.*)", text)[1]
        replies = (self.asks.get(request) or adding(request.removeprefix("add ")))[role]
        if reply := self.before(request, role):
            return reply
        self.asked[request, role] += 1
        return replies[min(self.asked[request, role], len(replies)) - 1]


@contextmanager
def serving(script):
    with ModelServer(script) as server, pytest.MonkeyPatch.context() as environment:
        environment.setenv("STUART_BASE_URL", server.url)
        environment.setenv("STUART_MODEL", "scripted")
        yield server
