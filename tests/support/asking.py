"""Scripted asks on the shop, through the real openai client and a loopback server."""

import pytest

from tests.support.model_server import ModelServer
from tests.support.projects import stuart

DONE = ("done", {"summary": "done"})
RIGHT = "def discount(prices, percent):\n    return total(prices) * (100 - percent) / 100\n"
WRONG = "def discount(prices, percent):\n    return total(prices) - percent\n"
ALSO_WRONG = "def discount(prices, percent):\n    return total(prices) * percent\n"
TEST = """from shop.cart import discount


def test_discount():
    basket_of_the_tester = [150, 50]
    assert discount(basket_of_the_tester, 10) == 180
"""


def plan(*kinds):
    tasks = [
        {"title": f"Step {number}", "detail": "Take a percentage off the total.", "kind": kind}
        for number, kind in enumerate(kinds or ["feature"], 1)
    ]
    return [("submit_plan", {"tasks": tasks})]


def select(*names, **more):
    arguments = {
        "names": names or ["shop.cart:total"],
        "interface": "def discount(prices, percent)",
    }
    return [("select", arguments | more)]


def put(source, target="shop.cart"):
    return [("put", {"target": target, "source": source}), DONE]


def put_test(source=TEST):
    return put(source, "tests.test_cart")


def patch(name, old, new):
    return [("patch", {"name": name, "old": old, "new": new}), DONE]


def lesson(text="Percent means hundredths."):
    return [("lesson", {"text": text})]


def verdict(action, note="See to it."):
    return [("verdict", {"action": action, "note": note})]


def script(**roles):
    """An ask that goes right first time, with some roles' replies replaced."""
    return {
        "planner": [plan()],
        "architect": [select()],
        "tester": [put_test()],
        "coder": [put(RIGHT)],
    } | roles


def ask(root, replies, *arguments, backend="compatible"):
    """Returns what the command did, and the requests that the server got."""
    with ModelServer(replies) as server, pytest.MonkeyPatch.context() as environment:
        environment.setenv("STUART_BASE_URL", server.url)
        environment.setenv("STUART_BACKEND", backend)
        environment.setenv("STUART_MODEL", "scripted")
        environment.setenv("STUART_API_KEY", "dummy-key-for-the-tests")
        ran = stuart(root, "ask", "--json", *(arguments or ["add a discount"]))
    return ran, server.requests


def roles(requests):
    return [request.role for request in requests]


def sent_to(role, requests):
    return [request.text for request in requests if request.role == role]


def committed_bytes(root):
    files = [root / "stuart.db", *sorted((root / "rendered").rglob("*"))]
    return {path: path.read_bytes() for path in files if path.is_file()}
