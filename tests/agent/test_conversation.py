import json

import pytest

from stuart.agent.conversation import Turn, converse
from stuart.agent.decisions import done
from stuart.agent.usage import Meter
from stuart.events import ignore
from stuart.function_tool import Tool
from stuart.results import ToolResult
from tests.support.wire import DONE, completion, response, served, tool_call

THOUGHT = "Let me think. " * 600


def look(_, padding: str = ""):
    """Look."""
    return ToolResult(True, "seen " * 400)


def requests_of(*replies, backend="compatible"):
    turn = Turn("coder", [Tool(look, read_only=True)], [Tool(done)], prompt="You write code.")
    with served(*replies, DONE, backend=backend) as server:
        assert converse(
            turn, Meter(server.model, 9, 10**6, 1), ignore, context_tokens=3500, steps=9
        )
    assert not server.notices
    return server.requests


def thinking(backend, number):
    arguments = json.dumps({"padding": str(number)})
    if backend == "compatible":
        return completion(tool_calls=[tool_call("look", arguments)], reasoning_content=THOUGHT)
    call = {"type": "function_call", "call_id": f"c{number}", "name": "look"}
    return response(
        {"type": "reasoning", "encrypted_content": THOUGHT}, call | {"arguments": arguments}
    )


@pytest.mark.parametrize("backend", ["compatible", "openai"])
def test_echoed_reasoning_counts_against_the_context(backend):
    requests = requests_of(*(thinking(backend, number) for number in range(4)), backend=backend)
    bodies = [json.dumps(request.body) for request in requests]
    assert THOUGHT in bodies[-1]
    assert max(map(len, bodies)) <= 3500 * 3.5


def test_a_reply_too_long_to_send_back_does_not_cost_its_result():
    _, second = requests_of([("look", {"padding": "x" * 20_000})])
    assert "seen " * 400 in second.text and "xxx" not in second.text
