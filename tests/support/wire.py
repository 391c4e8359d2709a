"""Requests to, and unusual replies from, a scripted model server."""

from contextlib import contextmanager

from stuart.llm.connect import connect
from stuart.llm.messages import Request, Said, ToolSpec
from stuart.settings import Settings
from tests.support.model_server import ModelServer, Raw

SCHEMA = {"type": "object", "properties": {"summary": {"type": "string"}}}
TOOLS = [ToolSpec("done", "End the turn.", SCHEMA), ToolSpec("show", "Show a record.", SCHEMA)]
DONE = [("done", {"summary": "ok"})]


def request(*later, role="coder", system="You write code.", tools=TOOLS, **options):
    return Request(role, system, [Said("Go."), *later], tools, **options)


@contextmanager
def served(*replies, backend="compatible", **settings):
    """A server that gives these replies to any role, with `.model` and its `.notices`."""
    left = iter(replies)
    with ModelServer(lambda role, body: next(left, replies[-1])) as server:
        server.notices = []
        chosen = Settings(**{"backend": backend, "base_url": server.url, **settings})
        server.model = connect(chosen, lambda event: server.notices.append(event.text))
        yield server


def completion(finish_reason="stop", usage=None, **message):
    choice = {"message": {"role": "assistant", **message}, "finish_reason": finish_reason}
    return Raw(200, {"choices": [choice], "usage": usage})


def tool_call(name="done", arguments="{}", id="a", **fields):
    return {
        "id": id,
        "type": "function",
        "function": {"name": name, "arguments": arguments},
        **fields,
    }


def response(*output, **fields):
    return Raw(200, {"status": "completed", "output": output, **fields})
