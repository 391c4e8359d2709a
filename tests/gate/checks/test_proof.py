"""What is surely wrong is found with no test, and what may be right is not."""

import sys

import pytest

from tests.support.gates import candidate

CART = """\
from dataclasses import dataclass

def total(prices):
    return sum(prices)

class Cart:
    def __init__(self, owner):
        self.owner = owner

    def add(self, price):
        return price

    def clear(self):
        pass

@dataclass
class Item:
    name: str
"""
MORE = {
    "total": ("total(prices)", "total(prices, tax)"),
    "init": ("(self, owner)", "(self, owner, shop)"),
    "add": ("(self, price)", "(self, price, count)"),
    "field": ("name: str", "name: str\n    cents: int"),
    "no total": ("def total(prices):\n    return sum(prices)", ""),
    "no clear": ("    def clear(self):\n        pass", ""),
    "decorated": ("def total(prices)", "@dataclass\ndef total(prices, tax)"),
    "optional": ("total(prices)", "total(prices, tax=0)"),
}


def found(check, change, body, head="import cart\nfrom cart import Cart, Item"):
    user = f"{head}\n\ndef use(thing, basket: Cart):\n    {body}\n"
    return check({"cart.py": CART, "user.py": user}, {"cart.py": CART.replace(*MORE[change])})


@pytest.mark.parametrize(
    ("change", "body", "message"),
    [
        ("total", "cart.total([1])", "calls cart:total, which needs `tax`"),
        ("total", "from cart import total; total([1])", "calls cart:total, which needs `tax`"),
        ("init", "Cart('me')", "calls cart:Cart, which needs `shop`"),
        ("add", "basket.add(1)", "calls cart:Cart.add, which needs `count`"),
        ("add", "Cart.add(basket, 1)", "calls cart:Cart.add, which needs `count`"),
        ("field", "Item('tea')", "calls cart:Item, which needs `cents`"),
        ("no total", "cart.total([1])", "uses cart.total, which no longer exists"),
        ("no clear", "basket.clear()", "uses cart:Cart.clear, which no longer exists"),
    ],
)
def test_a_use_that_the_change_breaks_is_a_finding(check, change, body, message):
    assert found(check, change, body) == [("user:use", message)]


@pytest.mark.parametrize(
    ("change", "body"),
    [
        ("optional", "cart.total([1])"),
        ("decorated", "cart.total([1])"),
        ("total", "cart.total(*thing)"),
        ("total", "cart = thing; cart.total([1])"),
        ("total", "try: cart.total([1])\n    except TypeError: pass"),
        ("optional", "cart.total()"),
        ("add", "thing.add(1)"),
        ("add", "basket.add(*thing); thing.add(1)"),
        ("no total", "cart = thing; cart.total"),
        ("no total", "hasattr(cart, 'total') and cart.total([])"),
        ("no clear", "thing.clear()"),
    ],
)
def test_a_use_that_may_be_right_or_was_wrong_before_is_not(check, change, body):
    assert found(check, change, body) == []


def test_new_code_that_calls_old_code_wrongly_is_a_finding(check):
    user = "from cart import total as sum_of\n\ndef use():\n    return sum_of([1], vat=2)\n"
    assert check({"cart.py": CART}, {"user.py": user}) == [
        ("user:use", "calls cart:total, which takes no argument `vat`")
    ]


def test_a_removed_method_may_be_inherited(check):
    source = "class Bag(dict):\n    def keys(self): pass\n    def use(self): return self.keys()\n"
    assert check({"a.py": source}, {"a.py": source.replace("    def keys(self): pass\n", "")}) == []


def test_syntax_that_is_too_new_for_the_project_is_a_finding(check):
    matching = "def f(x):\n    match x:\n        case 1: pass\n"
    project = {"pyproject.toml": '[project]\nname = "a"\nrequires-python = ">=3.9"\n'}
    ((name, message),) = check(project, {"a.py": matching})
    assert name == "a:f" and message.endswith("3.10 and greater, and requires-python allows 3.9")
    assert check({}, {"a.py": matching}) == []
    assert check(project | {"a.py": matching}, {"a.py": f"{matching}X = 1\n"}) == []
    if sys.version_info < (3, 12):
        assert "the tests run on 3.11" in check({}, {"a.py": "type Number = int\n"})[0][1]


@pytest.mark.parametrize(
    ("source", "is_doubted"),
    [
        ("import sys\ndef f(): return 'pytest' in sys.modules", True),
        ("import os\nFAST = os.getenv('PYTEST_CURRENT_TEST')", True),
        ("def f():\n    'Soon.'\n    raise NotImplementedError('soon')", True),
        ("class A:\n    def f(self): raise NotImplementedError", True),
        ("class A:\n    def f(self): raise NotImplementedError\nclass B(A): pass", False),
        ("import abc\nclass A(abc.ABC):\n    def f(self): raise NotImplementedError", False),
        ("def f(x):\n    if x: raise NotImplementedError\n    return 'pytest'", False),
    ],
)
def test_code_that_only_gets_past_the_tests_is_doubted(gate, source, is_doubted):
    assert len(gate.judge(candidate({}, {"a.py": source}), whole=True).doubts) == is_doubted
