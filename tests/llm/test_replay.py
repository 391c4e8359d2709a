import json
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from stuart.errors import StuartError
from stuart.llm.messages import Call, Reply
from stuart.llm.replay import Recorder, Replay
from tests.support.wire import DONE, request, served


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


def always(reply):
    return SimpleNamespace(complete=lambda request: reply)


def test_a_recording_holds_the_reply_and_neither_key_nor_prompt(path):
    with served(DONE, api_key="secret-key") as server:
        reply = Recorder(server.model, path).complete(request())
    assert json.loads(path.read_text()) == {
        "role": "coder",
        "calls": [{"name": "done", "arguments": {"summary": "ok"}}],
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": reply.completion_tokens,
    }


def test_whatever_is_recorded_is_replayed(path):
    chance = random.Random(3)
    for _ in range(100):
        text = "".join(chance.choices('a"\\\n\r\u2028\x85\0é🙂\udcff', k=chance.randint(0, 8)))
        calls = [Call("put", chance.choice([None, {}, {text: [text]}]))] * chance.randint(0, 2)
        reply = Reply(calls, text, chance.random() < 0.5, chance.choice([None, 7]), 3)
        Recorder(always(reply), path).complete(request())
        again = Replay(path).complete(request())
        assert replace(again, calls=[replace(call, id="") for call in again.calls]) == reply
        assert len({call.id for call in again.calls} - {""}) == len(calls)


def test_each_role_gets_its_own_replies_in_order_until_they_run_out(path):
    lines = [{"role": role, "text": text} for role, text in [("coder", "1"), ("tester", "2")]]
    lines.append({"role": "coder", "text": "3"})
    path.write_bytes("\r\n\r\n".join(map(json.dumps, lines)).encode("utf-8-sig"))
    replay = Replay(path)
    texts = [replay.complete(request(role=role)).text for role in ("tester", "coder", "coder")]
    assert texts == ["2", "1", "3"]
    with pytest.raises(StuartError, match="no reply left for the coder"):
        replay.complete(request())


@pytest.mark.parametrize(
    "line",
    [
        "{",
        "[]",
        "{}",
        '{"role": "codre"}',
        '{"role": "coder", "call": []}',
        '{"role": "coder", "calls": [{"name": "done", "arguments": 3}]}',
        '{"role": "coder", "prompt_tokens": -1}',
    ],
)
def test_a_bad_line_is_named(path, line):
    path.write_text(f'{{"role": "coder"}}\n{line}\n')
    with pytest.raises(StuartError, match=r"\ALine 2 of .*\Z"):
        Replay(path)


def test_a_missing_recording_and_an_unwritable_one_are_refused_at_once(path):
    with pytest.raises(StuartError, match="no recording"):
        Replay(path)
    with pytest.raises(StuartError, match="Cannot record"):
        Recorder(always(Reply()), path / "below")


@pytest.mark.parametrize(("append", "lines"), [(False, 2), (True, 3)])
def test_an_earlier_recording_lasts_until_the_first_reply(path, append, lines):
    path.write_text('{"role": "planner"}\n')
    recorder = Recorder(always(Reply()), path, append=append)
    assert "planner" in path.read_text()
    recorder.complete(request())
    recorder.complete(request())
    assert len(path.read_text().splitlines()) == lines
