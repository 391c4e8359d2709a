import pytest

from stuart.agent.usage import CapReached, Meter
from stuart.llm.messages import Reply, Request

REQUEST = Request("coder", "word " * 700, (), ())


class Always:
    def __init__(self, reply):
        self.reply = reply

    def complete(self, request):
        return self.reply


def requests_until_stopped(meter, cap):
    with pytest.raises(CapReached, match=cap):
        while True:
            meter.complete(REQUEST)
    return meter.usage.report()


def test_the_token_cap_holds_when_the_server_reports_no_usage():
    usage = requests_until_stopped(Meter(Always(Reply()), 100, 3500, 1.0), "max-tokens")
    assert (usage["requests"], usage["estimated"], usage["cost"]) == (3, True, None)


def test_the_cost_cap_holds_where_the_price_is_known():
    priced = Always(Reply(prompt_tokens=10, completion_tokens=5, cost=0.4))
    usage = requests_until_stopped(Meter(priced, 100, 10**6, 1.0), "max-cost")
    assert usage["roles"]["coder"]["cost"] == pytest.approx(1.2)
    assert (usage["total_tokens"], usage["estimated"]) == (45, False)
