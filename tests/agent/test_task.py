"""Recovering from a model's mistakes."""

import pytest

from tests.support.asking import (
    ALSO_WRONG,
    DONE,
    RIGHT,
    TEST,
    WRONG,
    ask,
    lesson,
    patch,
    plan,
    put,
    put_test,
    roles,
    script,
    select,
    sent_to,
    verdict,
)
from tests.support.model_server import Raw

PASSES_ALREADY = "def test_two():\n    assert total([2]) == 2\n"


def test_a_first_slip_goes_back_to_the_coder_and_a_second_to_a_fresh_one_with_a_lesson(shop):
    coder = [put(ALSO_WRONG), put(WRONG), put(RIGHT)]
    ran, requests = ask(shop, script(coder=coder, reflector=[lesson()]))
    assert (ran.json["status"], ran.json["attempts"]) == ("committed", 3)
    assert roles(requests)[3:] == ["coder", "coder", "reflector", "coder"]
    first, second = (request.body["messages"] for request in requests[3:5])
    assert second[: len(first)] == first and "2000 == 180" in second[-1]["content"]
    assert "total(prices) * percent" not in second[-1]["content"]
    assert [message["role"] for message in requests[-1].body["messages"]] == ["system", "user"]
    assert "Percent means hundredths." in requests[-1].text and "190 == 180" in requests[-1].text
    assert "+    return total(prices) - percent" in requests[-2].text


def test_tester_and_coder_are_blind_to_each_other_through_every_tool(shop):
    def prying(name):
        return [
            ("show", {"name": name}),
            ("show", {"name": name.partition(":")[0]}),
            ("search", {"query": "return|assert|basket", "regex": True}),
            ("patch", {"name": name, "old": "retrun sum basket", "new": ""}),
            ("put", {"target": name.partition(":")[0], "source": "SMUGGLED = 1"}),
        ]

    replies = script(
        architect=[select("shop.cart", "tests.test_cart")],
        tester=[prying("shop.cart:total"), put_test()],
        coder=[prying("tests.test_cart:test_discount"), put(WRONG), put(RIGHT)],
        reflector=[lesson()],
    )
    ran, requests = ask(shop, replies)
    assert ran.json["status"] == "committed" and "SMUGGLED" not in ran.json["diff"]
    assert "The sum of the prices." in sent_to("tester", requests)[1]
    assert not any("return sum(prices)" in text for text in sent_to("tester", requests))
    for text in (*sent_to("coder", requests), *sent_to("reflector", requests)):
        assert "basket_of_the_tester" not in text


def test_a_coders_rename_may_follow_its_uses_into_the_tests(shop):
    renames = [
        [("rename", {"name": "tests.test_cart:test_total", "new_name": "off"})],
        [("rename", {"name": "shop.cart:total", "new_name": "subtotal"}), DONE],
    ]
    ran, requests = ask(shop, script(planner=[plan("chore")], coder=renames))
    assert (ran.json["status"], ran.json["rejected_calls"]) == ("committed", 1)
    assert "tester" not in roles(requests)
    assert "assert subtotal([1, 2])" in (shop / "rendered/tests/test_cart.py").read_text()


def test_a_tester_cannot_close_without_a_real_test(shop):
    tries = {
        "written no test": [DONE],
        "asserts nothing": put_test("def test_discount():\n    total([1])\n    assert True\n"),
        "Undefined: discount": put_test("def test_discount():\n    assert discount([1], 0)\n"),
    }
    ran, requests = ask(shop, script(tester=[*tries.values(), put_test()]))
    assert ran.json["status"] == "committed"
    answers = [sent.body["messages"][-1]["content"] for sent in requests if sent.role == "tester"]
    for objection, answer in zip(tries, answers[1:], strict=True):
        assert objection in answer


def test_tests_that_pass_at_once_go_to_the_supervisor(shop):
    replies = script(
        tester=[put_test(PASSES_ALREADY), put_test()],
        supervisor=[verdict("fix_tests", "Call discount.")],
    )
    ran, requests = ask(shop, replies)
    assert ran.json["status"] == "committed"
    assert roles(requests)[2:] == ["tester", "supervisor", "tester", "coder"]
    assert "already pass" in requests[3].text and "Call discount." in requests[4].text


def test_a_task_of_tests_alone_has_no_coder(shop):
    ran, requests = ask(shop, script(planner=[plan("test")], tester=[put_test(PASSES_ALREADY)]))
    assert (ran.json["status"], roles(requests)[-1]) == ("committed", "tester")


def test_a_wrong_test_does_not_doom_good_code(shop):
    replies = script(
        tester=[put_test(TEST.replace("180", "170")), patch("test_discount", "170", "180")],
        coder=[put(RIGHT), [DONE]],
        reflector=[lesson()],
        supervisor=[verdict("fix_tests", "10% off 200 is 180.")],
    )
    ran, requests = ask(shop, replies)
    assert ran.json["status"] == "committed"
    assert roles(requests)[3:] == ["coder", "coder", "supervisor", "tester"]
    assert "basket_of_the_tester" in requests[-2].text and RIGHT in requests[-2].text
    assert "== 170" in requests[-1].text and "(100 - percent)" not in requests[-1].text


def test_a_coder_that_flips_meets_the_supervisor_and_then_a_bounded_stop(shop):
    replies = script(
        coder=[put(WRONG), put(ALSO_WRONG)] * 20,
        reflector=[lesson()] * 20,
        supervisor=[verdict("retry", "Divide by 100.")] * 20,
    )
    ran, requests = ask(shop, replies, "x", "--iterations", 20)
    assert ran.json["status"] == "gave_up"
    assert roles(requests)[3:] == [
        "coder",
        "coder",
        "reflector",
        *["coder", "supervisor"] * 2,
        "coder",
    ]
    assert "Divide by 100." in requests[-1].text


def test_a_replan_drops_the_failed_task_and_tells_the_planner(shop):
    replies = script(
        planner=[plan(), plan()],
        architect=[select()] * 2,
        tester=[put_test()] * 2,
        coder=[put(WRONG + "\n\nSTRAY = 1\n"), put(RIGHT)],
        supervisor=[verdict("replan", "Too vague.")],
    )
    ran, requests = ask(shop, replies, "x", "--iterations", 1)
    assert ran.json["status"] == "committed" and "STRAY" not in ran.json["diff"]
    assert "Too vague." in sent_to("planner", requests)[1]


def test_samples_start_from_one_draft_warm_up_and_stop_at_green(shop):
    replies = script(coder=[put(WRONG + "\n\nSTRAY = 1\n"), put(RIGHT), put(WRONG)])
    ran, requests = ask(shop, replies, "x", "--samples", 3)
    assert ran.json["status"] == "committed" and "STRAY" not in ran.json["diff"]
    assert [request.body["temperature"] for request in requests[3:]] == [0.2, 0.5]


def test_the_best_red_sample_is_kept(shop):
    worse, longer = put(WRONG + "\n\nTAX = 9\n"), put(WRONG + "\n\nSPARE = 1\n")
    replies = script(coder=[worse, put(WRONG), longer], supervisor=[verdict("give_up")])
    ran, _ = ask(shop, replies, "x", "--samples", 3, "--iterations", 1)
    assert "- percent" in ran.json["diff"]
    assert "TAX = 9" not in ran.json["diff"] and "SPARE" not in ran.json["diff"]


def test_done_after_a_failed_edit_is_not_taken(shop):
    calls = [put(RIGHT)[0], ("put", {"target": "shop.cart", "source": "def ("}), DONE]
    ran, requests = ask(shop, script(planner=[plan("chore")], coder=[calls, [DONE]]))
    results = [sent["content"] for sent in requests[-1].body["messages"] if sent["role"] == "tool"]
    assert ran.json["status"] == "committed"
    assert [text.startswith("Refused") for text in results[1:]] == [False, True, True]


def cut_off():
    call = {"id": "1", "type": "function", "function": {"name": "done", "arguments": "{}"}}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    return Raw(200, {"choices": [{"index": 0, "message": message, "finish_reason": "length"}]})


@pytest.mark.parametrize("reply", ["", "All done!", [("finish", {})], [("put", {})], cut_off()])
def test_a_useless_reply_is_never_taken_as_done(shop, reply):
    replies = script(coder=[put(RIGHT)[:1], *[reply] * 9], supervisor=[reply] * 9)
    ran, requests = ask(shop, replies)
    assert (ran.code, ran.json["status"]) == (1, "gave_up")
    assert roles(requests)[3:] == ["coder"] * 4 + ["supervisor"] * 3 + ["tester"]
    assert "def discount" in ran.json["diff"]


def test_what_can_mean_only_one_thing_is_accepted(shop):
    task = plan()[0][1]["tasks"][0]
    replies = script(
        planner=[[("submit_plan", {"tasks": task})]],
        architect=[[("select", {"names": "shop.cart:total", "outdated_tests": "[]"})]],
        tester=[put(TEST, "tests.test_new.py")],
    )
    ran, _ = ask(shop, replies)
    assert (ran.json["status"], ran.json["rejected_calls"]) == ("committed", 0)
    assert (shop / "rendered/tests/test_new.py").is_file()


def test_a_forgotten_import_costs_no_request(shop):
    rates = put("ONE = 1\nHUNDRED = 100\n", "shop.rates")[0]
    body = "    return total(prices) * (ONE - percent / HUNDRED)\n"
    code = put(f"from shop.rates import ONE\n\n\ndef discount(prices, percent):\n{body}")
    ran, requests = ask(shop, script(coder=[[rates, *code]]))
    assert (ran.json["status"], len(requests)) == ("committed", 4)
    assert "import HUNDRED, ONE\n" in (shop / "rendered/shop/cart.py").read_text()
