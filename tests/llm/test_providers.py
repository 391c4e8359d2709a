"""Each provider's real SDK, against a server that holds it to that provider's rules."""

import json
from dataclasses import replace
from itertools import pairwise

import pytest

from stuart.errors import ModelError
from stuart.llm import served
from stuart.llm.connect import connect
from stuart.llm.messages import Filtered, Said
from stuart.settings import Settings
from tests.support import providers
from tests.support.asking import RIGHT, put, script, select
from tests.support.model_server import Raw
from tests.support.projects import stuart
from tests.support.providers import PROVIDERS, Anthropic, Cut, Gemini, OpenAI, Stopped
from tests.support.wire import DONE, request

each_provider = pytest.mark.parametrize("provider", PROVIDERS)
SHOW = [("show", {"name": "shop.cart"})]

# Dollars for one reply, from each maker's price per million fresh, read, written and output tokens.
BY_HAND = {
    "OpenAI": (4000 * 2 + 5000 * 0.10 + 1000 * 2.50 + 300 * 10) / 1e6,
    "Azure": (4000 * 2 + 5000 * 0.10 + 1000 * 2.50 + 300 * 10) / 1e6,
    "Anthropic": (4000 * 2 + 5000 * 0.20 + 1000 * 2.50 + 300 * 10) / 1e6,
    "Gemini": (4000 * 4 + 5000 * 0.20 + 300 * 20) / 1e6,
    "OpenRouter": 0.001 + 0.02,
}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(served, "PAUSES", (0.001,) * len(served.PAUSES))


def model_of(server, **settings):
    server.notices = []
    return connect(
        Settings(**server.settings | settings),
        lambda event: server.notices.append(getattr(event, "text", "")),
    )


def ask_over(server, shop, monkeypatch, **settings):
    for key, value in (server.settings | settings).items():
        monkeypatch.setenv(f"STUART_{key.upper()}", str(value))
    return stuart(shop, "ask", "--json", "add a discount")


@each_provider
def test_an_ask_commits_with_a_growing_prefix_and_the_true_bill(provider, shop, monkeypatch):
    replies = script(architect=[SHOW * 2, "Only prose.", select()], coder=[SHOW, put(RIGHT)])
    with provider(replies) as server:
        ran = ask_over(server, shop, monkeypatch, temperature=0.5)
    assert (ran.json["status"], server.refusals) == ("committed", [])
    later = [pair for pair in pairwise(server.requests) if pair[0].role == pair[1].role]
    assert len(later) == 3
    for pair in later:
        before, after = (json.dumps(server.prompt(sent.body)) for sent in pair)
        assert after.startswith(before[:-1])
    usage, price = ran.json["usage"], BY_HAND.get(provider.__name__)
    assert usage["cost"] == pytest.approx(price and 7 * price)
    assert (usage["cached_tokens"], usage["completion_tokens"]) == (7 * 5000, 7 * 300)
    assert usage["reasoning_tokens"] == 7 * 200
    assert usage["cache_write_tokens"] == 7 * 1000 * issubclass(provider, OpenAI | Anthropic)


def test_a_conversation_that_must_shrink_keeps_no_stale_signature(shop, monkeypatch):
    long = [("search", {"query": "cart " * 900})]
    with Anthropic(script(coder=[long, SHOW, long, SHOW, long, put(RIGHT)])) as server:
        ran = ask_over(server, shop, monkeypatch, context_tokens=4500)
    assert (ran.json["status"], server.refusals) == ("committed", [])
    lengths = [len(sent.body["messages"]) for sent in server.requests if sent.role == "coder"]
    assert 1 in lengths[1:] and max(lengths) > 1


@each_provider
def test_the_server_refuses_a_reply_that_comes_back_without_its_reasoning(provider):
    with provider(lambda *_: DONE) as server:
        model = model_of(server)
        reply = replace(model.complete(request()), echo=None)
        with pytest.raises(ModelError, match="400"):
            model.complete(request(reply, Said("ok", reply.calls[0].id)))
    assert len(set(server.refusals)) == 1


@each_provider
@pytest.mark.parametrize("is_clean", [True, False])
def test_a_stream_that_breaks_off_is_asked_for_again(provider, is_clean):
    with provider({"coder": [Cut(SHOW, is_clean=is_clean), DONE]}) as server:
        reply = model_of(server).complete(request())
    assert [(call.name, call.arguments) for call in reply.calls] == DONE
    assert "Trying again" in "".join(server.notices)
    if provider.__name__ in BY_HAND:
        assert reply.cost > BY_HAND[provider.__name__] * 1.0001


def test_a_temperature_that_the_model_does_not_take_is_named_once():
    with OpenAI(lambda *_: DONE) as server:
        model = model_of(server, temperature=0.5, effort="high")
        model.complete(request())
        model.complete(request())
    assert "temperature" not in server.requests[0].body
    assert sum("takes no temperature" in notice for notice in server.notices) == 1


@each_provider
def test_a_content_filter_ends_the_request_at_once_and_is_billed(provider):
    with provider(lambda *_: Stopped) as server, pytest.raises(Filtered) as raised:
        model_of(server).complete(request())
    assert (len(server.requests), raised.value.reply.completion_tokens) == (1, 300)


@each_provider
def test_a_wrong_key_is_tried_once(provider):
    with provider({}) as server, pytest.raises(ModelError, match="401.*Check the API key"):
        model_of(server, api_key="dummy-wrong-key").complete(request())
    assert len(server.requests) == 1


@each_provider
def test_no_other_providers_variable_is_sent(provider, monkeypatch):
    owners = {"OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "OPENROUTER", "AZURE_OPENAI"}
    for owner in owners - {provider.backend.upper()}:
        for name in ("API_KEY", "AUTH_TOKEN", "ORG_ID"):
            monkeypatch.setenv(f"{owner}_{name}", "a-foreign-secret")
        monkeypatch.setenv(f"{owner}_CUSTOM_HEADERS", "X-Token: a-foreign-secret")
    with provider(lambda *_: DONE) as server:
        model_of(server).complete(request())
    assert "foreign" not in str(server.requests[0].headers)


@pytest.mark.parametrize(
    ("provider", "sent"),
    [
        (OpenAI, '"effort": "low"'),
        (Anthropic, '"effort": "low"'),
        (Gemini, '"thinking_level": "LOW"'),
        (providers.OpenRouter, '"effort": "low"'),
        (providers.DeepSeek, '"reasoning_effort": "low"'),
    ],
)
def test_a_roles_effort_goes_out_in_the_providers_form(provider, sent):
    with provider(lambda *_: DONE) as server:
        model = model_of(server, effort="high", roles={"coder": {"effort": "low"}})
        model.complete(request())
    assert sent in json.dumps(server.requests[0].body)


def test_openai_gets_the_task_where_it_is_cached():
    with OpenAI(lambda *_: DONE) as server:
        model_of(server).complete(request())
    body = server.requests[0].body
    assert "instructions" not in body
    assert "You write code." in json.dumps(body["input"][0])


def test_geminis_delay_is_read_from_the_body():
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.05s"}
    fields = {"code": 429, "message": "Slow", "status": "RESOURCE_EXHAUSTED", "details": [delay]}
    limited = Raw(429, {"error": fields})
    with Gemini({"coder": [limited, DONE]}) as server:
        model_of(server).complete(request())
    assert server.notices[0].endswith("Trying again in 0.05 s.")


def test_an_overload_inside_anthropics_stream_is_retried():
    event = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    stream = f"event: error\ndata: {json.dumps(event)}\n\n"
    with Anthropic({"coder": [Raw(200, stream, {"Content-Type": "text/event-stream"}), DONE]}) as s:
        assert model_of(s).complete(request()).calls
    assert "Overloaded" in s.notices[0]


def test_each_role_can_have_a_provider_of_its_own(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", providers.KEY)
    with Gemini(lambda *_: DONE) as cheap, Anthropic(lambda *_: DONE) as strong:
        coder = {"backend": "anthropic", "base_url": strong.settings["base_url"]}
        model = model_of(cheap, roles={"coder": coder})
        for role in ("planner", "coder"):
            model.complete(request(role=role))
    assert [sent.role for sent in cheap.requests] == ["planner"]
    assert [sent.body["model"] for sent in strong.requests] == ["claude-sonnet-5-6"]
