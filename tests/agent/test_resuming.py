"""An ask that is stopped anywhere skips nothing, repeats nothing and loses nothing."""

from pathlib import Path

import pytest

from tests.support.asking import DONE, RIGHT, WRONG, patch, plan, put, put_test, select, verdict
from tests.support.projects import call, stuart
from tests.support.scripted import asked

CHORE = patch("shop.cart:total", "The sum", "Sum")


def test_a_chore_that_was_interrupted_is_not_taken_as_done(shop):
    with pytest.raises(KeyboardInterrupt):
        asked(shop, planner=[plan("chore")], coder=[CHORE[:1], KeyboardInterrupt()])
    result, model = asked(shop, coder=[put("SECOND_HALF = 1\n")], resume=True)
    assert (result.status, model.roles) == ("committed", ["coder"])
    assert "Sum of the prices" in result.diff and "SECOND_HALF" in result.diff


def test_an_earlier_tasks_edits_do_not_pass_for_tests(shop):
    asked(
        shop, planner=[plan("chore", "feature")], architect=[select()] * 2, coder=[CHORE], tester=[]
    )
    result, model = asked(shop, tester=[[DONE], put_test()], resume=True)
    assert result.status == "committed" and "written no test" in model.told("tester")


def test_a_replan_after_a_resume_drops_that_tasks_work_and_no_other(shop):
    stray = put(WRONG + "\n\nSTRAY = 1\n")
    asked(shop, planner=[plan("chore", "feature")], architect=[select()] * 2, coder=[CHORE, stray])
    call(shop, "put", target="shop.cart", source="BY_HAND = 1")
    result, _ = asked(shop, coder=[[DONE], put(RIGHT)], supervisor=[verdict("replan")], resume=True)
    assert result.status == "committed" and "Sum of the prices" in result.diff
    assert "STRAY" not in result.diff
    assert "+BY_HAND = 1" in Path(result.transcript).read_text()


def test_a_failed_replan_keeps_the_work_and_the_task(shop):
    stopped, _ = asked(shop, coder=[put(WRONG)], supervisor=[verdict("replan")], iterations=1)
    assert stopped.status == "failed" and "- percent" in stopped.diff
    assert "`stuart ask --resume`" in stuart(shop, "status").out
    result, model = asked(shop, resume=True)
    assert (result.status, model.roles) == ("committed", ["coder"])


def test_a_stop_between_samples_keeps_the_best_so_far(shop):
    result, _ = asked(shop, coder=[put(WRONG)], samples=2)
    assert result.status == "failed" and "- percent" in result.diff


def test_plan_only_carries_out_nothing_on_a_resume(shop):
    asked(shop, plan_only=True)
    result, model = asked(shop, plan_only=True, resume=True)
    assert (result.status, model.roles) == ("planned", [])
