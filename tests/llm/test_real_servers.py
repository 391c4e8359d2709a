"""Optional: `stuart ask` on real servers that hold a model too small to write code.

docs/models.md says how to run it.
"""

import os

import pytest

from stuart.llm.connect import connect
from stuart.llm.messages import Call, Reply, Said
from stuart.settings import Settings
from tests.support.projects import git, make_project, stuart
from tests.support.wire import request

MODEL = os.environ.get("TEST_MODEL", "smol")
REPLY_TOKENS = 64


@pytest.fixture(params=["llamacpp", "ollama"])
def server(request):
    variable = f"TEST_{request.param.upper()}_URL"
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set")
    return {
        "backend": request.param,
        "base_url": os.environ[variable],
        "model": MODEL,
        "reply_tokens": REPLY_TOKENS,
        "temperature": 0,
    }


def test_a_conversation_with_calls_and_results_is_accepted(server):
    calls = [Call("show", {"summary": "é\n"}, "call00001"), Call("done", None, "call00002")]
    results = [Said("result", call.id) for call in calls]
    reply = connect(Settings(**server)).complete(request(Reply(calls), *results))
    assert reply.prompt_tokens > 50
    assert 0 < reply.completion_tokens <= REPLY_TOKENS


def test_a_hopeless_model_ends_in_a_clean_stop_with_nothing_committed(
    server, tmp_path, monkeypatch
):
    for key, value in server.items():
        monkeypatch.setenv(f"STUART_{key.upper()}", str(value))
    root = make_project(tmp_path)
    head, database = git(root, "rev-parse", "HEAD"), (root / "stuart.db").read_bytes()

    ran = stuart(root, "ask", "Add a 10% discount on totals over 100", "--json")

    print(ran.out, ran.err)
    assert ran.code == 1
    assert ran.json["status"] in ("gave_up", "declined")
    assert ran.json["usage"]["requests"] > 0 and not ran.json["usage"]["estimated"]
    assert "truncating" not in ran.err
    assert (git(root, "rev-parse", "HEAD"), (root / "stuart.db").read_bytes()) == (head, database)
    assert git(root, "status", "--porcelain") == ""
