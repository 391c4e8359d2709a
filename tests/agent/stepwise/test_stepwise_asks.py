"""Asks that are worked step by step, with scripted plain replies."""

import json

import pytest

from tests.support.asking import RIGHT, WRONG, ask, roles, script, sent_to
from tests.support.model_server import error
from tests.support.projects import make_project, stuart

ASK = "Add `discount(prices, percent)` to shop/cart.py: it takes a percentage off the total."
CHECKS = """from your_module import discount

def discount(prices, percent):
    return 1

assert discount([150, 50], 10) == 180
assert discount([], 10) == 0, "empty"
assert discount([10], 0) == 10
"""
WRONG_CHECK = "assert discount([40], 50) == 30\n"


def block(source):
    return f"Here it is:\n```python\n{source}\nprint('an example')\n```\nThat is all."


@pytest.fixture
def stepwise(monkeypatch):
    monkeypatch.setenv("STUART_STEPWISE", "true")


def committed(root, path):
    return (root / "rendered" / path).read_text()


def test_plain_blocks_become_tests_and_then_code(shop, stepwise):
    ran, requests = ask(shop, {"tester": [block(CHECKS)], "coder": [block(RIGHT)]}, ASK)
    assert (ran.json["status"], roles(requests)) == ("committed", ["tester", "coder"])
    assert not any(request.tools for request in requests)
    assert RIGHT in committed(shop, "shop/cart.py")
    assert "print" not in committed(shop, "shop/cart.py")
    tests = committed(shop, "tests/test_cart.py")
    assert tests.count("def test_discount_") == 3 and "return 1" not in tests
    assert "return sum(prices)" not in requests[0].text
    assert "180" not in requests[1].text


def test_wrong_code_gives_way_to_a_later_sample(shop, stepwise):
    ran, _ = ask(shop, {"tester": [CHECKS], "coder": [WRONG, "No idea.", RIGHT]}, ASK)
    assert ran.json["status"] == "committed"
    assert RIGHT in committed(shop, "shop/cart.py")


def test_a_wrong_test_that_the_samples_agree_against_is_left_out_and_named(shop, stepwise):
    ran, _ = ask(shop, {"tester": [CHECKS + WRONG_CHECK], "coder": [RIGHT] * 4}, ASK)
    assert ran.json["status"] == "committed"
    assert WRONG_CHECK.strip() in ran.json["text"]
    assert "[40]" not in committed(shop, "tests/test_cart.py")


def test_tests_that_are_mostly_wrong_are_outweighed_by_a_second_sample(shop, stepwise):
    poor = f"{WRONG_CHECK}assert discount([8], 50) == 5\nassert discount([8], 0) == 8"
    ran, requests = ask(shop, {"tester": [poor, CHECKS], "coder": [RIGHT] * 4}, ASK)
    assert (ran.json["status"], roles(requests)[-1]) == ("committed", "tester")
    assert ran.json["text"].count("Left out") == 2


def test_a_check_command_stands_in_for_tests(shop, stepwise):
    check = "python -c 'from shop.cart import discount; assert discount([50], 10) == 45'"
    ran, requests = ask(shop, {"coder": [WRONG, RIGHT]}, ASK, "--check", check)
    assert (ran.json["status"], roles(requests)) == ("committed", ["coder"] * 2)


def test_the_users_own_example_is_never_overruled(shop, stepwise):
    text = f"{ASK} `discount([40], 50)` returns 30."
    ran, requests = ask(shop, {"tester": [CHECKS] * 2, "coder": [RIGHT] * 6}, text)
    assert (ran.code, ran.json["status"]) == (1, "gave_up")
    assert "assert 20.0 == 30" in sent_to("coder", requests)[1]


def test_code_that_breaks_an_old_test_is_never_taken(shop, stepwise):
    breaking = (
        f"{RIGHT}\n\ndef total(prices):\n    return 200 if len(prices) > 1 else sum(prices)\n"
    )
    ran, _ = ask(shop, {"tester": [CHECKS] * 2, "coder": [breaking] * 6}, ASK)
    assert ran.json["status"] == "gave_up"


def test_tests_that_pass_before_the_change_prove_nothing(shop, stepwise):
    ran, requests = ask(shop, {"tester": ["assert total([1]) == 1"] * 3}, "Fix `total`.")
    assert (ran.json["status"], set(roles(requests))) == ("gave_up", {"tester"})
    assert "Give an example" in ran.json["text"]


def test_a_choice_is_held_to_its_options_by_the_server(shop, stepwise):
    fixed = "def total(prices):\n    return sum(price for price in prices if price > 0)\n"
    replies = {
        "architect": [json.dumps({"choice": "shop.cart:total"})],
        "tester": ["assert total([-1]) == 0\nassert total([2]) == 2\nassert total([-1, 3]) == 3"],
        "coder": [fixed] * 6,
    }
    ran, requests = ask(shop, replies, "Negative prices should not count in a cart's sum.")
    schema = requests[0].body["response_format"]["json_schema"]["schema"]
    assert "shop.cart:total" in schema["properties"]["choice"]["enum"]
    assert ran.json["status"] == "committed"


FARES = {
    "fares/__init__.py": "",
    "fares/zones.py": "def crossed(start, end):\n    return end - start\n",
    "fares/tickets.py": (
        "from fares.zones import crossed\n\n\n"
        "def fare(start, end):\n    return 2 + 3 * crossed(start, end)\n"
    ),
    "tests/test_tickets.py": (
        "from fares.tickets import fare\n\n\ndef test_out():\n    assert fare(1, 2) == 5\n"
    ),
}


def test_a_reported_fault_is_reproduced_and_mended_where_that_takes_least(tmp_path, stepwise):
    guessed = "assert fare(4, 1) == 11\nassert fare(9, 1) == 99\nassert fare(4) == 11"
    in_the_caller = "def fare(start, end):\n    return 2 + 3 * crossed(*sorted([start, end]))"
    at_the_root = "def crossed(start, end):\n    return abs(end - start)"
    replies = {"tester": [guessed], "coder": [in_the_caller, at_the_root]}
    report = "`fare` gives -7 from zone 4 to zone 1, where it is meant to give 11."
    ran, requests = ask(make_project(tmp_path, FARES), replies, report)
    assert ran.json["status"] == "committed"
    assert "abs(" in ran.json["diff"] and "sorted" not in ran.json["diff"]
    assert ran.json["diff"].count("+def test_") == 1
    assert "def fare" not in sent_to("coder", requests)[1]


@pytest.mark.parametrize(
    "planner", [["I will plan."] * 3, [error(400, "smol does not support tools")]]
)
def test_a_model_that_cannot_call_tools_is_turned_to_steps_and_that_replays(
    shop, planner, tmp_path
):
    replies = {"planner": planner, "tester": [CHECKS], "coder": [RIGHT]}
    recording = tmp_path / "ask.jsonl"
    ran, _ = ask(shop, replies, ASK, "--no-commit", "--record", recording)
    assert ran.json["status"] == "drafted"
    assert "one thing at a time" in ran.err
    stuart(shop, "discard")
    assert stuart(shop, "ask", ASK, "--json", "--replay", recording).json["status"] == "committed"


def test_the_user_can_forbid_the_turn(shop, monkeypatch):
    monkeypatch.setenv("STUART_STEPWISE", "false")
    ran, requests = ask(shop, script(planner=["I will plan."] * 3), ASK)
    assert (ran.json["status"], roles(requests)) == ("gave_up", ["planner"] * 3)


def test_a_weak_planner_leaves_a_strong_coder_its_tools(shop, monkeypatch):
    monkeypatch.setenv("STUART_ROLES_PLANNER_MODEL", "weak")
    ran, requests = ask(shop, script(planner=["I will plan."] * 3), ASK)
    assert ran.json["status"] == "committed"
    assert all(request.tools for request in requests)


def test_a_new_method_goes_in_the_named_class_and_its_tests_satisfy_mypy(tmp_path, stepwise):
    classes = "class Bag:\n    size = 0\n\n\nclass Other:\n    def go(self) -> None: ...\n"
    root = make_project(tmp_path, {"bags.py": classes, "mypy.ini": "[mypy]\nstrict = true\n"})
    replies = {
        "tester": ["bag = Bag()\nassert bag.free() == 9\nbag.size = 2\nassert bag.free() == 7"] * 3,
        "coder": ["def free(self) -> int:\n    return 9 - self.size"],
    }
    ran, _ = ask(root, replies, "Add a method free() to Bag.")
    assert ran.json["status"] == "committed"
    assert "def test_bag_free_2() -> None:" in ran.json["diff"]
