"""What an ask does with each thing that the gate can tell it."""

import pytest

from stuart.agent.aims import tests_to_mend as named_in
from tests.support.asking import (
    DONE,
    RIGHT,
    TEST,
    ask,
    lesson,
    patch,
    plan,
    put,
    put_test,
    roles,
    script,
    sent_to,
    verdict,
)
from tests.support.projects import SHOP, make_project, stuart

WEAK = TEST.replace("== 180", "> 0")
STRONG = TEST.replace("test_discount", "test_exact_discount")


def test_a_missing_package_stops_the_ask_before_the_planner(tmp_path):
    blind = {"tests/test_more.py": "import shop.cart\nimport yaml_of_ours\n"}
    ran, requests = ask(make_project(tmp_path, SHOP | blind), script(), "round the total")
    assert (ran.code, ran.json["status"], requests) == (2, "failed", [])
    assert "yaml_of_ours" in ran.json["text"] and ran.json["blind"]


def test_untested_callers_of_a_changed_signature_go_back_to_the_coder(tmp_path):
    files = {"shop/fees.py": "def fee(a):\n    return a\n\n\ndef bill():\n    return fee(1)\n"}
    coder = [patch("shop.fees:fee", "(a)", "(a, b)"), patch("shop.fees:bill", "(1)", "(1, 2)")]
    replies = script(planner=[plan("chore")], coder=coder, reflector=[lesson()])
    ran, requests = ask(make_project(tmp_path, SHOP | files), replies)
    assert "shop.fees:bill: calls shop.fees:fee, which needs `b`" in sent_to("coder", requests)[1]
    assert ran.json["untested"] == ["shop.fees:fee", "shop.fees:bill"]
    assert "entered by no test: shop.fees:fee" in ran.json["text"]


def test_a_stub_goes_back_once_and_then_waits_for_a_person(shop):
    stub = put("def discount(prices, percent):\n    raise NotImplementedError\n")
    replies = script(planner=[plan("chore")], coder=[stub, [DONE]], reflector=[lesson()])
    ran, requests = ask(shop, replies)
    assert "only raises NotImplementedError" in sent_to("coder", requests)[1]
    assert (ran.code, ran.json["status"]) == (1, "needs_approval")
    assert (
        stuart(shop, "commit", "-m", "Stub", "--json").json["findings"][0]["name"]
        == "shop.cart:discount"
    )
    assert stuart(shop, "commit", "-m", "Stub", "--allow-test-changes").code == 0


def test_tests_of_their_own_function_go_back_to_the_tester(shop):
    hollow = "def discount(a, b):\n    return 180\n\ndef test_it():\n    assert discount(1, 2)\n"
    again = [("remove", {"name": "tests.test_own"}), *put_test()]
    ran, requests = ask(shop, script(tester=[put(hollow, "tests.test_own"), again]))
    assert roles(requests) == ["planner", "architect", "tester", "tester", "coder"]
    assert "none of the project's code" in sent_to("tester", requests)[1]
    assert ran.json["status"] == "committed"


def test_an_ask_to_mend_a_test_is_not_committed_while_it_fails(tmp_path):
    failing = {
        "tests/test_old.py": "from shop.cart import TAX\n\ndef test_tax():\n    assert TAX == 1\n"
    }
    replies = script(
        planner=[plan("chore")],
        reflector=[lesson()],
        supervisor=[verdict("give_up")],
        coder=[put(RIGHT), [DONE]],
    )
    ran, _ = ask(make_project(tmp_path, SHOP | failing), replies, "Make test_tax pass")
    assert (ran.json["status"], ran.json["commit"]) == ("gave_up", None)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("make tests/test_a.py::test_one pass", ["tests/test_a.py::test_one"]),
        ("Fix test_a.py", ["tests/test_a.py::test_one", "tests/test_a.py::B::test_two"]),
        ("Add a discount. Ignore test_two, which fails", []),
        ("add a test to tests/test_a.py", []),
    ],
)
def test_the_tests_to_mend_are_those_that_the_ask_names(text, named):
    assert named_in(text, ["tests/test_a.py::test_one[1]", "tests/test_a.py::B::test_two"]) == named


def test_survivors_are_told_kept_and_reviewed(shop, monkeypatch):
    monkeypatch.setenv("STUART_MUTATION_SECONDS", "60")
    ran, _ = ask(shop, script(tester=[put_test(WEAK)]))
    survivor = ran.json["survivors"][0]
    assert (ran.code, survivor["name"], survivor["line"]) == (0, "shop.cart:discount", 28)
    assert survivor["mutation"] in ran.json["text"]
    assert stuart(shop, "log", "--json").json["commits"][0]["tests"]["survivors"][0] == survivor
    assert stuart(shop, "review", "--json").json["survivors"] == ran.json["survivors"]
    assert survivor["mutation"] in stuart(shop, "review").out


def test_a_thorough_ask_has_the_tester_close_the_gaps(shop, monkeypatch):
    monkeypatch.setenv("STUART_MUTATION_SECONDS", "60")
    replies = script(tester=[put_test(WEAK), put_test(STRONG)])
    ran, requests = ask(shop, replies, "add a discount", "--thorough")
    assert roles(requests) == ["planner", "architect", "tester", "coder", "tester"]
    assert "100 -> 101" in sent_to("tester", requests)[1]
    assert (ran.json["status"], ran.json["survivors"]) == ("committed", [])
