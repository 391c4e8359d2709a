import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from stuart.errors import ModelError
from stuart.llm.connect import connect
from stuart.llm.messages import Traits, Writing
from stuart.settings import Settings
from tests.support.model_server import ModelServer, Raw, error
from tests.support.projects import stuart
from tests.support.providers import DeepSeek
from tests.support.wire import DONE, request, served


@pytest.mark.parametrize(
    ("entry", "traits"),
    [
        ({"max_model_len": 32768}, Traits("big", 32768, lacks_price=True)),
        ({"meta": {"n_ctx": 8192, "n_params": 3 * 10**9}}, Traits("big", 8192, True, True)),
    ],
)
def test_a_server_with_one_model_is_sent_its_name(entry, traits):
    with served(DONE) as server:
        server.pages["/v1/models"] = {"data": [{"id": "big", **entry}]}
        server.model.complete(request())
        assert server.model.traits("coder") == traits
    assert server.requests[0].body["model"] == "big"


def test_a_server_that_is_loading_its_model_is_awaited():
    with served(DONE) as server:
        listing = {"data": [{"id": "big", "max_model_len": 4096}]}
        server.pages["/v1/models"] = [error(503, "Loading model"), listing]
        assert server.model.traits("coder").window == 4096


def test_a_word_inside_another_blames_no_field():
    with served(error(400, "The upstream said no")) as server, pytest.raises(ModelError):
        server.model.complete(request())
    assert len(server.requests) == 1


def test_of_several_models_none_is_guessed():
    with served(error(404, "No such model")) as server:
        server.pages["/v1/models"] = {"data": [{"id": "one"}, {"id": "two"}]}
        with pytest.raises(ModelError, match="Its models are one.*two"):
            server.model.complete(request())


def test_ollama_is_sent_the_models_own_temperature():
    with served(DONE, backend="ollama") as server:
        server.pages["/v1/models"] = {"data": []}
        server.pages["/api/show"] = {"parameters": "num_ctx   8192\ntemperature    0.6"}
        server.model.complete(request())
        assert server.model.traits("coder").window == 8192
    assert server.requests[0].body["temperature"] == 0.6


@pytest.mark.parametrize(
    ("reply", "code", "said"),
    [
        (DONE, 0, "called the tool"),
        ("Done.", 2, "called no tool"),
        (error(401, "Wrong key"), 2, "Check the API key"),
    ],
)
def test_doctor_makes_one_call_only_when_told_to(tmp_path, monkeypatch, reply, code, said):
    with ModelServer(lambda *_: reply) as server:
        monkeypatch.setenv("STUART_BASE_URL", server.url)
        ran = stuart(tmp_path, "doctor", "--model", "--json")
    check = ran.json["checks"][-1]
    assert (check["ok"], len(server.requests)) == (not code, 1)
    assert said in check["detail"] + check["remedy"]


def test_a_slow_stream_shows_progress_and_outlasts_the_timeout(monkeypatch):
    events = []
    with DeepSeek(lambda *_: DONE) as server:
        whole = server._answer
        server._http.answer = lambda sent: Raw(**vars(whole(sent)) | {"drip": 0.002})
        model = connect(Settings(**server.settings, request_timeout=1.5), events.append)
        assert model.complete(request()).calls
    assert any(isinstance(event, Writing) and event.tokens for event in events)


def _read(connection):
    with suppress(ConnectionResetError):
        return connection.recv(1 << 16)


def test_ctrl_c_hangs_up_at_once():
    code = (
        "from tests.support.wire import *\n"
        "try: connect(Settings(backend='openai', base_url=input())).complete(request())\n"
        "except KeyboardInterrupt: input()"
    )
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, bufsize=0) as child,
    ):
        child.stdin.write(f"http://127.0.0.1:{listener.getsockname()[1]}/v1\n".encode())
        listener.settimeout(120)
        with listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            connection.recv(1)
            os.kill(child.pid, signal.SIGINT)
            while select.select([connection], [], [], 60)[0] and _read(connection):
                pass
            assert select.select([connection], [], [], 0)[0] and child.poll() is None
        child.stdin.write(b"\n")
