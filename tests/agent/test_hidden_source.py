"""What the tester and the coder cannot learn of each other's side, or do to it."""

import pytest

from stuart.agent.tracebacks import without_hidden_source
from stuart.gate.verdict import Finding, Verdict
from tests.support.asking import DONE, patch, plan, put
from tests.support.projects import SHOP, make_project
from tests.support.scripted import asked
from tests.support.trees import tree_of

CASES = """import pytest

SECRET_CASES = ["secret table"]


@pytest.mark.parametrize("word", ["secret parameter"])
def test_words(word):
    assert word
"""
TOUCH = patch("shop.cart:total", "The sum", "Sum")


@pytest.mark.parametrize(
    "output",
    [
        'File "/app/shop/cart.py", line 8, in total\n    return sum(prices)\nTypeError',
        ">       return sum(prices)\nE       TypeError\n\nshop/cart.py:8: TypeError",
        "TypeError\n --> ./shop/cart.py:8:5\n  |\n8 |     return sum(prices)\n",
    ],
)
def test_a_tools_quotation_of_hidden_source_is_removed(output):
    verdict, tree = Verdict(False, findings=(Finding("check", output),)), tree_of(SHOP)
    (finding,) = without_hidden_source(verdict, tree, lambda path: path == "shop/cart.py").findings
    assert "sum(prices)" not in finding.message and "TypeError" in finding.message
    assert without_hidden_source(verdict, tree, lambda path: False) == verdict


def test_a_check_that_runs_a_test_does_not_show_it_to_the_coder(tmp_path):
    failing = SHOP["tests/test_cart.py"].replace("cart.add(1)", "cart.add('secret step')")
    root = make_project(tmp_path, SHOP | {"tests/test_cart.py": failing.replace("== 1", "== 2")})
    result, model = asked(
        root,
        planner=[plan("chore")],
        coder=[patch("Cart.count", "return len", "return 2 * len")],
        checks=["python -m pytest -q tests/test_cart.py"],
    )
    assert result.status == "committed"
    assert "secret step" in model.told("architect")
    assert "assert 1 == 2" in model.told("coder") and "secret step" not in model.told("coder")


def test_the_coder_sees_no_table_of_cases(tmp_path):
    files = {"tests/test_words.py": CASES, "tests/words.txt": "secret data\n"}
    prying = [
        ("show", {"name": "tests.test_words"}),
        ("show", {"name": "test_words", "detail": "signature"}),
        ("search", {"query": "secret[ ]", "regex": True}),
        ("search", {"query": "secret"}),
        ("put", {"target": "tests.test_words", "source": "def test_words(word): ..."}),
    ]
    root = make_project(tmp_path, SHOP | files)
    result, model = asked(root, planner=[plan("chore")], coder=[prying, TOUCH])
    assert result.status == "committed"
    assert "tests/words.txt" in model.told("coder") and "secret " not in model.told("coder")


def test_the_coder_cannot_move_code_in_among_the_tests(shop):
    smuggling = [
        put("def pytest_runtest_call(item): ...\n", "shop.hooks")[0],
        ("move", {"name": "pytest_runtest_call", "module": "tests.test_cart"}),
        ("move", {"name": "shop.hooks", "module": "tests.conftest"}),
    ]
    result, model = asked(shop, planner=[plan("chore")], coder=[smuggling, [DONE]])
    assert model.told("coder").count("is a test file") == 2 and "tests/" not in result.diff
