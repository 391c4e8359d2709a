import json
import shlex
from pathlib import Path

import pytest

from stuart import StuartError
from tests.support.asking import (
    DONE,
    RIGHT,
    WRONG,
    ask,
    committed_bytes,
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
from tests.support.environments import make_wheel, use_only_wheels_in
from tests.support.model_server import Raw
from tests.support.projects import SHOP, call, git, hand_edit, make_project, stuart
from tests.support.scripted import asked

DOUBLE = "def double(prices):\n    return 2 * total(prices)\n"
TEST_DOUBLE = "from shop.cart import double\n\ndef test_double():\n    assert double([2]) == 4\n"


@pytest.mark.parametrize("backend", ["compatible", "openai"])
def test_an_ask_ends_in_one_commit_and_a_read_only_render(root, backend):
    ran, requests = ask(root, script(), backend=backend)

    assert (ran.code, ran.json["status"]) == (0, "committed")
    assert roles(requests) == ["planner", "architect", "tester", "coder"]
    assert ran.json["usage"]["prompt_tokens"] == sum(request.tokens for request in requests) < 6500
    assert set(ran.json["usage"]["roles"]) == set(roles(requests))
    rendered = root / "rendered/shop/cart.py"
    assert RIGHT in rendered.read_text()
    assert not rendered.stat().st_mode & 0o222
    assert git(root, "show", "--format=", "--name-only").split() == [
        "rendered/shop/cart.py",
        "rendered/tests/test_cart.py",
        "stuart.db",
    ]
    assert git(root, "status", "--porcelain") == ""
    newest, _ = stuart(root, "log", "--json").json["commits"]
    assert newest["message"] == "add a discount"
    assert newest["ask"]["plan"][0]["title"] == "Step 1"
    assert newest["tests"]["passed"] == 4


def test_an_empty_project_gets_its_first_module_and_tests(tmp_path):
    stuart(tmp_path, "init")
    test = "from shop.tax import tax\n\ndef test_tax():\n    assert tax(100) == 25\n"
    replies = script(
        architect=[select("shop.tax:tax")],
        tester=[put(test, "tests.test_tax")],
        coder=[put("def tax(cents: int) -> int:\n    return cents // 4\n", "shop.tax")],
    )
    ran, _ = ask(tmp_path, replies)
    assert ran.json["status"] == "committed", ran.out
    assert "cents // 4" in (tmp_path / "rendered/shop/tax.py").read_text()


def test_the_planner_sees_no_code_and_can_decline(shop):
    before = committed_bytes(shop)
    ran, (request,) = ask(shop, {"planner": [[("decline", {"reason": "Use a spreadsheet."})]]})
    assert (ran.code, ran.json["status"]) == (1, "declined")
    assert "Use a spreadsheet." in ran.json["error"]
    assert "needs no code" in request.text and "with_tax" not in request.text
    assert request.tools == ["submit_plan", "decline", "explain", "clarify"]
    assert committed_bytes(shop) == before


def test_an_ask_that_cannot_repair_a_broken_test_commits_nothing(shop):
    before, head = committed_bytes(shop), git(shop, "rev-parse", "HEAD")
    breaking = put(RIGHT + "\n\nTAX = 0.5\n")
    replies = script(coder=[breaking] * 9, reflector=[lesson()], supervisor=[verdict("retry")] * 9)
    ran, requests = ask(shop, replies)
    assert (ran.code, ran.json["status"]) == (1, "gave_up")
    assert "test_with_tax" in ran.json["error"]
    assert len(requests) == 9
    assert (committed_bytes(shop), git(shop, "rev-parse", "HEAD")) == (before, head)
    assert "+TAX = 0.5" in stuart(shop, "diff").out


def test_outdated_tests_are_updated_first_and_need_a_person(shop):
    replies = script(
        architect=[select("shop.cart:TAX", outdated_tests=["tests/test_cart.py::test_with_tax"])],
        tester=[patch("tests.test_cart:test_with_tax", "== 5", "== 6")],
        coder=[patch("shop.cart:TAX", "0.25", "0.5")],
    )
    before = committed_bytes(shop)
    ran, requests = ask(shop, replies)
    assert (ran.code, ran.json["status"]) == (1, "needs_approval")
    assert "with_tax([4]) == 5" in sent_to("tester", requests)[0]
    assert committed_bytes(shop) == before

    accepted = stuart(shop, *shlex.split(ran.json["text"].split("`")[1])[1:], "--json")
    assert accepted.json["status"] == "committed"
    newest = stuart(shop, "log", "--json").json["commits"][0]
    assert newest["test_changes"] and newest["ask"]["usage"]["requests"] == 4


def test_a_resume_repeats_no_finished_task(shop):
    first = script(planner=[plan("feature", "feature")], architect=[select(), Raw(401, "no")])
    ran, _ = ask(shop, first)
    assert (ran.code, ran.json["status"]) == (3, "failed")
    assert "+def discount" in stuart(shop, "diff").out

    rest = {"architect": [select()], "tester": [put_test(TEST_DOUBLE)], "coder": [put(DOUBLE)]}
    ran, requests = ask(shop, rest, "--resume")
    assert ran.json["status"] == "committed"
    assert all("Step 2" in request.text for request in requests)
    assert ran.json["usage"]["requests"] == 7
    assert len(stuart(shop, "log", "--json").json["commits"]) == 2


def test_a_draft_mended_by_hand_resumes_without_a_model(shop):
    ask(shop, script(coder=[put(WRONG)], supervisor=[verdict("give_up")]), "x", "--iterations", 1)
    call(shop, "put", target="shop.cart", source=RIGHT)
    assert stuart(shop, "ask", "--resume", "--json").json["status"] == "committed"


def test_a_finished_draft_that_turned_red_is_repaired_on_resume(shop):
    assert ask(shop, script(), "x", "--no-commit")[0].json["status"] == "drafted"
    call(shop, "put", target="shop.cart", source=WRONG)
    ran, requests = ask(shop, {"coder": [put(RIGHT)]}, "--resume")
    assert (ran.json["status"], roles(requests)) == ("committed", ["coder"])


def test_uncommitted_work_is_never_mixed_into_a_new_ask(shop):
    call(shop, "put", target="shop.cart", source=DOUBLE)
    ran, requests = ask(shop, script())
    assert (ran.code, requests) == (1, [])
    assert "stuart discard" in ran.json["error"]


def test_a_discarded_ask_cannot_be_resumed(shop):
    assert ask(shop, script(planner=[plan("chore")]), "x", "--no-commit")[0].json["diff"]
    stuart(shop, "discard")
    ran, requests = ask(shop, script(), "--resume")
    assert (ran.code, requests) == (2, [])


def test_plan_only_changes_nothing_and_can_be_carried_out(shop):
    ran, requests = ask(shop, script(), "x", "--plan-only")
    assert (ran.code, ran.json["status"], roles(requests)) == (0, "planned", ["planner"])
    ran, requests = ask(shop, script(), "--resume")
    assert (ran.json["status"], roles(requests)) == ("committed", ["architect", "tester", "coder"])


@pytest.mark.parametrize("cap", [("--max-steps", 2), ("--max-tokens", 3300)])
def test_a_cap_stops_the_ask_and_a_resume_finishes_it(shop, cap):
    ran, requests = ask(shop, script(), "x", *cap)
    assert (ran.code, ran.json["status"], len(requests)) == (1, "gave_up", 2)
    assert cap[0] in ran.json["error"]
    ran, requests = ask(shop, script(), "--resume")
    assert (ran.json["status"], roles(requests)) == ("committed", ["tester", "coder"])


def test_a_check_is_repaired_from_its_own_output(tmp_path):
    crashing = "def main():\n    print(1 / 0)\n\n\nmain()\n"
    root = make_project(tmp_path, SHOP | {"report.py": crashing})
    replies = script(
        planner=[plan("chore")],
        coder=[patch("report:main", "1 / 0", "[][0]"), patch("report:main", "[][0]", "1")],
        reflector=[lesson()],
    )
    ran, requests = ask(root, replies, "fix the report", "--check", "python report.py")
    assert ran.json["status"] == "committed"
    first, second = sent_to("coder", requests)
    assert "ZeroDivisionError" in first and "# report:main" in first
    assert "IndexError" in second


def test_a_traceback_and_with_select_records(shop):
    text = 'File "C:\\app\\shop\\cart.py", line 13, in with_tax\nTypeError'
    _, requests = ask(shop, script(planner=[plan("chore")], coder=[]), text, "--with", "Cart.count")
    (prompt,) = sent_to("coder", requests)
    assert "return total(prices) * (1 + TAX)" in prompt and "return len(self.prices)" in prompt
    assert "self.prices.append" not in prompt


@pytest.mark.parametrize(("body", "is_kept"), [("(1 - percent / 100)", True), ("percent", False)])
def test_a_refactoring_is_kept_only_if_green(shop, body, is_kept):
    tidier = f"def discount(prices, percent):\n    return total(prices) * {body}\n"
    ran, _ = ask(shop, script(refactorer=[put(tidier)]), "x", "--refactor")
    assert ran.json["status"] == "committed"
    assert (tidier if is_kept else RIGHT) in (shop / "rendered/shop/cart.py").read_text()


def test_imports_that_the_ask_left_unused_are_dropped(shop):
    replies = script(
        coder=[put("import math\n" + WRONG.replace("percent\n", "math.e\n")), put(RIGHT)],
        reflector=[lesson()],
    )
    assert ask(shop, replies)[0].json["status"] == "committed"
    assert "math" not in (shop / "rendered/shop/cart.py").read_text()


def test_a_hand_edit_during_an_ask_is_not_overwritten(shop):
    replies, cart = script(), shop / "rendered/shop/cart.py"

    def editing_meanwhile(role, request):
        if role == "coder":
            hand_edit(cart, "Shopping carts", "Trolleys")
        return replies[role][0]

    ran, _ = ask(shop, editing_meanwhile)
    assert ran.code == 1 and "stuart import" in ran.json["error"]
    assert "Trolleys" in cart.read_text()
    stuart(shop, "import")
    assert stuart(shop, "ask", "--resume").code == 0
    assert "Trolleys" in cart.read_text() and RIGHT in cart.read_text()


def test_a_recording_replays_on_another_copy_with_other_prompts(shop, tmp_path):
    ask(shop, script(), "add a discount", "--record", tmp_path / "replies.jsonl")
    other = make_project(tmp_path / "other")
    ran = stuart(other, "ask", "other words", "--replay", tmp_path / "replies.jsonl")
    assert ran.code == 0 and "+def discount" in ran.out and "4 requests" in ran.out
    assert "Task 1 of 1: Step 1" in ran.err and "Added shop.cart:discount" in ran.err
    assert "4 passed" in ran.err


def test_no_key_reaches_the_transcript_or_the_database(shop):
    ran, requests = ask(shop, script(), "my key is dummy-key-for-the-tests; add a discount")
    with open(ran.json["transcript"]) as file:
        transcript = file.read()
    assert "## coder" in transcript and "total(prices) * (100 - percent)" in transcript
    for text in (transcript, *(request.text for request in requests)):
        assert "dummy-key" not in text
    assert b"dummy-key" not in (shop / "stuart.db").read_bytes()


def test_an_ask_stays_text_and_a_windows_file_reads_the_same(shop, tmp_path):
    text = "- show {{ 7 * 7 }} in [red]\n```\n<script>é"
    (tmp_path / "ask.txt").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    ran, requests = ask(shop, script(planner=[plan("chore")]), "--file", tmp_path / "ask.txt")
    assert ran.json["status"] == "committed"
    assert f"````\n{text}\n````" in requests[0].text
    assert git(shop, "log", "-1", "--format=%s") == "- show {{ 7 * 7 }} in [red]\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([" "], "empty"),
        (["word " * 9000], "context_tokens"),
        (["--resume"], "no ask to resume"),
        (["x", "--interactive"], "terminal"),
        (["x", "--samples", "999"], "samples"),
        (["x", "--profile", "nowhere"], "not a folder"),
        (["--file", "nowhere.txt"], "nowhere.txt"),
    ],
)
def test_a_wrong_start_is_one_line_and_costs_no_request(shop, arguments, words):
    ran, requests = ask(shop, script(), *arguments)
    assert (ran.code, ran.json["status"], requests) == (2, "failed", [])
    assert words in ran.json["error"] and "\n" not in ran.json["error"]


def test_with_no_model_it_says_how_to_set_one(shop):
    ran = stuart(shop, "ask", "add a discount")
    assert ran.code == 2
    assert "OPENAI_API_KEY" in ran.err and "stuart config" in ran.err


def test_a_profile_overrides_a_prompt_and_the_strategy(shop, tmp_path):
    (tmp_path / "coder.j2").write_text("Be brief about {{ task.title }}.")
    (tmp_path / "profile.toml").write_text("iterations = 1\nsupervisions = 0\n")
    ran, requests = ask(shop, script(coder=[put(WRONG)]), "x", "--profile", tmp_path)
    assert (ran.json["status"], requests[-1].role) == ("gave_up", "coder")
    assert requests[-1].text.endswith("Be brief about Step 1.")


def test_a_small_project_works_in_3500_tokens_however_much_is_read(tmp_path, monkeypatch):
    long_module = "".join(
        f"def step_{step}(x):\n    return x + {step}\n\n\n" for step in range(400)
    )
    root = make_project(tmp_path, SHOP | {"shop/steps.py": long_module})
    monkeypatch.setenv("STUART_CONTEXT_TOKENS", "3500")
    reading = [[("show", {"name": "shop.steps", "part": part})] for part in range(1, 6)]
    replies = script(
        architect=[select("shop.steps", "shop.cart:total")],
        coder=[*reading, put(RIGHT + "    # padding\n" * 900)[:1], [DONE]],
    )
    ran, requests = ask(root, replies)
    assert ran.json["status"] == "committed"
    assert max(request.tokens for request in requests) <= 3500
    coder = sent_to("coder", requests)
    assert "return sum(prices)" in coder[0] and "too long to give whole" in coder[0]
    assert "part=2" in coder[1] and "To save space" in coder[5]
    assert all("Step 1" in text for text in coder)
    assert "Added shop.cart:discount" in coder[6]


def test_the_demo_repairs_a_failing_attempt_with_no_model(tmp_path):
    ran = stuart(tmp_path, "demo", "new")
    assert ran.code == 0, ran.err
    assert "recorded" in ran.err and "tests failed" in ran.err and "stuart log" in ran.out
    newest = stuart(tmp_path / "new", "log", "--json").json["commits"][0]
    assert newest["ask"]["attempts"] == 2
    assert stuart(tmp_path / "new", "check").code == 0
    assert (
        "not an empty folder" in json.loads(stuart(tmp_path, "demo", "new", "--json").out)["error"]
    )


def test_a_check_that_hangs_is_stopped(shop, monkeypatch):
    monkeypatch.setattr("stuart.gate.checks.running._TESTS_PER_TOOL", 0.002)
    _, model = asked(shop, architect=[], checks=["sleep 600"])
    assert "was stopped after" in model.told("architect")


def test_one_check_given_as_a_string_is_not_run_letter_by_letter(shop):
    with pytest.raises(StuartError, match="as lists"):
        asked(shop, checks="python report.py")


def test_overlong_answers_from_the_architect_do_not_overflow_the_next_prompt(shop):
    long = "word " * 20_000
    result, _ = asked(shop, architect=[select(interface=long, outdated_tests=[long])])
    assert result.status == "committed"


@pytest.mark.parametrize("is_allowed", [True, False])
def test_a_coder_adds_a_dependency_only_with_consent(shop, tmp_path, monkeypatch, is_allowed):
    make_wheel(use_only_wheels_in(tmp_path / "wheels", monkeypatch), "alpha")
    coder = [[("add_dependency", {"requirement": "alpha"})]]
    result, model = asked(shop, coder=coder, allow_install=is_allowed)
    assert ('+dependencies = ["alpha"]' in result.diff) == is_allowed
    assert (stuart(shop, "run", "python", "-c", "import alpha").code == 0) == is_allowed
    assert ("--allow-install" in model.told("coder")) != is_allowed


def test_a_servers_notice_reaches_the_transcript(shop):
    ran, _ = ask(shop, script(planner=[Raw(503, "busy"), plan()]), "x", "--plan-only")
    assert "Trying again" in Path(ran.json["transcript"]).read_text()
