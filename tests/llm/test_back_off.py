import pytest

from stuart.llm.back_off import BackOff
from stuart.llm.connect import connect
from stuart.llm.messages import Request, Said
from stuart.settings import Settings
from tests.support.model_server import ModelServer, error


def test_a_rate_limit_that_one_meets_holds_the_others_back(monkeypatch):
    slept, shared, request = [], BackOff(), Request("coder", "", [Said("Hello")], [])
    monkeypatch.setattr("stuart.llm.back_off.time.sleep", slept.append)
    replies = [error(429, "Slow down", {"Retry-After": 100}), "one", "two"]
    with ModelServer({"coder": replies}) as server:
        settings = Settings(base_url=server.url, model="scripted")
        assert connect(settings, back_off=shared).complete(request).text == "one"
        slept.clear()
        assert connect(settings, back_off=shared).complete(request).text == "two"
    assert max(slept) == pytest.approx(75, abs=25)
