"""The supervisor, when the coder is not the one in trouble."""

from tests.support.asking import DONE, RIGHT, TEST, patch, plan, put, put_test, select, verdict
from tests.support.scripted import asked

STALLING = ["Let me see."] * 3
FINDS_A_FAULT = put_test("def test_no_refund():\n    assert total([-1]) == 0\n")
MENDS_IT = patch("shop.cart:total", "sum(prices)", "max(sum(prices), 0)")


def test_a_retry_takes_the_sound_tests_of_a_tester_that_never_closed(shop):
    hint = verdict("retry", "Multiply by (100 - percent).")
    result, model = asked(shop, tester=[put_test()[:1], *STALLING], supervisor=[hint])
    assert (result.status, model.roles[-2:]) == ("committed", ["supervisor", "coder"])
    assert "(100 - percent)" in model.told("coder")


def test_an_idle_test_from_an_unfinished_turn_is_still_refused(shop):
    idle = put_test(TEST.replace("assert ", ""))[:1]
    tester = [idle, *STALLING, [DONE], put_test()]
    result, model = asked(shop, tester=tester, supervisor=[verdict("retry")])
    assert result.status == "committed" and "asserts nothing" in model.told("tester")


def test_right_tests_that_were_all_that_was_asked_for_report_the_fault(shop):
    ruling = verdict("retry", "total can be negative.")
    result, model = asked(shop, planner=[plan("test")], tester=[FINDS_A_FAULT], supervisor=[ruling])
    assert (result.status, model.roles[-1]) == ("gave_up", "supervisor")
    assert "total can be negative" in result.text and "test_no_refund" in result.diff


def test_right_tests_get_a_coder_where_the_ask_changes_code(shop):
    result, _ = asked(
        shop,
        planner=[plan("feature", "test")],
        architect=[select()] * 2,
        tester=[put_test(), FINDS_A_FAULT],
        coder=[put(RIGHT), MENDS_IT],
        supervisor=[verdict("retry")],
    )
    assert result.status == "committed" and "max(sum" in result.diff


def test_findings_in_the_new_tests_go_to_the_supervisor_at_once(shop):
    with (shop / "stuart.toml").open("a") as settings:
        settings.write('checks = ["! grep -rn FIXME tests"]\n')
    tester = [put_test(TEST.replace("== 180", "== 180  # FIXME")), put_test()]
    result, model = asked(shop, tester=tester, supervisor=[verdict("fix_tests")])
    assert (result.status, model.roles[3:]) == ("committed", ["coder", "supervisor", "tester"])
    assert "FIXME" in model.told("tester")
