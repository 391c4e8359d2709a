"""Questions, follow-ups, questions put back, and assumptions."""

import re

import pytest

from stuart import Person, Project
from tests.support.asking import RIGHT, committed_bytes, plan, put, put_test, script
from tests.support.projects import SHOP, git, hand_edit, make_project, stuart
from tests.support.scripted import Scripted

EXPLAIN = [("explain", {})]
ANSWER = "`shop.cart:with_tax` adds it:\n```python\nreturn total(prices) * (1 + TAX)\n```"
HALF = "def half(prices):\n    return total(prices) / 2\n"
HALF_TEST = "from shop.cart import half\n\ndef test_half():\n    assert half([4]) == 2\n"
SECOND = script(tester=[put_test(HALF_TEST)], coder=[put(HALF)])
UP_TO_THE_CODER = script(planner=[plan("chore")], coder=[])


def say(root, text, replies, **options):
    model = Scripted(replies)
    with Project.open(root, person=options.pop("person", Person())) as project:
        return project.ask(text, model=model, **options), model


@pytest.mark.parametrize("reply", [ANSWER, [("answer", {"text": ANSWER})]])
def test_an_answer_cites_records_and_changes_nothing(shop, reply):
    before, model = committed_bytes(shop), Scripted({"explainer": [reply]})
    with Project.open(shop) as project:
        result = project.explain("How is tax added?", model=model)
    assert (result.text, result.cited) == (ANSWER, ["shop.cart:with_tax"])
    assert set(result.as_json()) == {"text", "usage", "cited"}
    assert "1 + TAX" in model.told("explainer")
    assert committed_bytes(shop) == before


def test_an_invented_record_is_named(shop):
    with Project.open(shop) as project:
        result = project.explain(
            "Why?",
            model=Scripted({"explainer": ["See `shop.cart:vat`, `shop:levy` and `shop:total`."]}),
        )
    assert "No record is named shop.cart:vat, shop:levy, so" in result.text


def test_an_answer_is_about_what_is_on_disk_and_stores_none_of_it(tmp_path):
    root, model = make_project(tmp_path, in_place=True), Scripted({"explainer": ["So."]})
    hand_edit(root / "shop/cart.py", "0.25", "0.19")
    with Project.open(root) as project:
        project.explain("What is the TAX?", model=model)
        assert "0.19" in model.told("explainer") and project.status().drift


def test_a_question_is_answered_even_where_no_test_can_run(tmp_path):
    root = make_project(tmp_path, SHOP | {"tests/test_more.py": "import shop.cart, yaml_of_ours\n"})
    result, _ = say(
        root, "How is tax added to a total?", {"planner": [EXPLAIN], "explainer": [ANSWER]}
    )
    assert (result.status, result.exit_code, result.text) == ("answered", 0, ANSWER)
    assert say(root, "How about rounding the total?", script())[0].exit_code == 2


def test_a_follow_up_knows_the_last_ask_and_the_planner_still_sees_no_code(shop):
    say(shop, "How is tax added?", {"planner": [EXPLAIN], "explainer": [ANSWER]})
    say(shop, "add a discount", script(), continue_=True)
    result, model = say(shop, "now the same for a half", SECOND, continue_=True)
    for role in ("planner", "architect"):
        for known in ("add a discount", "Take a percentage", "shop.cart:discount", "with_tax"):
            assert known in model.told(role)
    assert "1 + TAX" not in model.told("planner")
    assert result.status == "committed"
    assert git(shop, "log", "-1", "--format=%s") == "Step 1\n"


def test_a_new_ask_forgets_and_a_first_one_cannot_continue(shop):
    assert stuart(shop, "ask", "--continue", "more", "--replay", shop / "stuart.toml").code == 2
    say(shop, "add a discount", script())
    assert "add a discount" not in say(shop, "add a half", SECOND, plan_only=True)[1].told(
        "planner"
    )


def test_a_follow_up_amends_an_open_draft_and_a_question_leaves_it_be(shop):
    say(shop, "add a discount", script(), commit=False)
    asked, _ = say(shop, "Why?", {"planner": [EXPLAIN], "explainer": ["So."]}, continue_=True)
    assert (asked.status, asked.diff) == ("answered", "")
    result, _ = say(shop, "and a half", SECOND, continue_=True)
    assert "def discount" in result.diff and "def half" in result.diff
    assert (len(result.plan), result.usage.requests) == (2, 8)
    assert stuart(shop, "log", "--json").json["commits"][0]["message"].endswith("Then: and a half")


def test_a_question_put_back_is_answered_with_continue(shop):
    clarify = [("clarify", {"question": "A percentage, or an amount?"})]
    result, _ = say(shop, "add a discount", {"planner": [clarify]})
    assert (result.status, result.exit_code) == ("needs_answer", 1)
    assert "or an amount?" in result.text and "--continue" in result.text
    with Project.open(shop) as project:
        project.explain("Which is usual?", model=Scripted({"explainer": ["Either."]}))
    result, model = say(shop, "percentage", script(), continue_=True)
    assert (
        "add a discount\n\nQuestion: A percentage, or an amount?\nAnswer: percentage"
        in model.told("coder")
    )
    assert result.status == "committed"


def test_assumptions_are_told_kept_and_reviewed(shop):
    done = ("done", {"summary": "ok", "assumptions": ["No <b>rounding</b>."]})
    result, _ = say(
        shop, "add a discount", script(planner=[plan("chore")], coder=[[put(RIGHT)[0], done]])
    )
    assert result.assumptions == ["No <b>rounding</b>."]
    for text in (result.text, git(shop, "log", "-1"), stuart(shop, "log").out):
        assert "ssumed: No <b>rounding</b>." in text
    review = stuart(shop, "review", "--html", shop / "review.html").out
    assert "Assumed: No &#60;b" in review
    assert "No &lt;b&gt;rounding" in (shop / "review.html").read_text()


def test_a_long_ask_gets_a_title_with_the_rest_folded(shop):
    text = "It crashes:\n" + "".join(f"  line {number} of *it*\n" for number in range(40))
    say(shop, text, script(planner=[plan("chore")]))
    for command in ("log", "stats"):
        assert "Step 1" in (out := stuart(shop, command).out) and "line 7" not in out
    head, _, folded = stuart(shop, "review").out.partition("<details>")
    assert (
        "**Step 1**" in head and "line 7" not in head and "<br>line 7 of &#42;it&#42;<br>" in folded
    )
    assert stuart(shop, "log", "--json").json["commits"][0]["message"] == text.strip()


def test_a_correction_at_the_plan_prompt_redoes_the_plan(shop):
    answers = ["make it one step", True]
    person = Person(approve_plan=lambda plan: answers.pop(0), approve_diff=lambda diff: True)
    replies = script(planner=[plan("feature", "chore"), plan()])
    result, model = say(shop, "add a discount", replies, interactive=True, person=person)
    assert (result.status, len(result.plan)) == ("committed", 1)
    assert "2. Step 2" in model.told("planner") and "make it one step" in model.told("coder")


def test_each_guide_reaches_the_roles_that_it_binds(tmp_path):
    guides = {
        "AGENTS.md": "rule-agents",
        "CLAUDE.md": "rule-claude",
        "CONTRIBUTING.rst": "rule-rst",
        ".github/CONTRIBUTING.md": "rule-github",
        "shop/AGENTS.md": "rule-shop",
        "tests/AGENTS.md": "rule-tests",
        "web/AGENTS.md": "rule-web",
    }
    replies = script(coder=[])
    _, model = say(make_project(tmp_path, SHOP | guides), "add a discount", replies)

    def rules(role):
        told = "".join(re.findall(r"(?s)## Guides to follow.*?```.*?```", model.told(role)))
        return {rule.removeprefix("rule-") for rule in guides.values() if rule in told}

    everywhere = {"agents", "claude", "rst", "github"}
    assert rules("planner") == everywhere
    assert rules("coder") == everywhere | {"shop"}
    assert rules("tester") == everywhere | {"shop", "tests"}
    assert "shop" in rules("architect") and "web" not in rules("architect")


def test_a_pasted_traceback_keeps_the_projects_frames_and_the_last(shop):
    library = (
        '  File "/v/site-packages/web/app.py", line 9, in call\n    inner(request)\n    ^^^^^\n'
    )
    own = '  File "/srv/shop/cart.py", line 8, in total\n    return sum(prices)\n'
    last = '  File "/v/site-packages/money.py", line 2, in add\n    raise TypeError\n'
    text = f"Traceback (most recent call last):\n{library * 200}{own}{library * 200}{last}TypeError"
    result, model = say(shop, text, script())
    for role in ("planner", "tester", "coder"):
        assert f"[400 frames of libraries left out]\n{own}{last}TypeError" in model.told(role)
    assert result.status == "committed"
    assert "/srv/" not in git(shop, "log", "-1")


def test_a_long_page_for_contributors_keeps_its_rules_alone(tmp_path):
    page = (
        "# Contributing\n\nThanks for coming.\n\n## Reporting bugs\n\n"
        + "Say what happened. " * 80
        + "\n\n## Patches\n\n- Fork the project.\n- Run `git push`.\n"
        "- Test every branch, in [this style](https://example.invalid/style).\n"
    )
    _, model = say(
        make_project(tmp_path, SHOP | {"CONTRIBUTING.md": page}), "discount", UP_TO_THE_CODER
    )
    assert "# Contributing\n\n## Patches\n\n- Test every branch, in [this style].\n" in model.told(
        "coder"
    )
