import random
from contextlib import closing

import pytest

from stuart.agent.likely import LikelyCode
from stuart.agent.packing import Packer, clipped
from stuart.agent.tracebacks import records_in
from stuart.index.index import Index
from stuart.layout import Layout
from stuart.llm.messages import tokens_in
from tests.support.trees import edited, tree_of

TREE = tree_of(
    {
        "src/shop/__init__.py": "",
        "src/shop/money.py": 'def cents(value):\n    "Round half up."\n    return value + 0.5\n',
        "src/shop/cart.py": (
            "import json\nimport math\nfrom shop.money import cents\n\n\n"
            "class Cart:\n    rate = 2\n\n"
            "    def total(self):\n        return cents(math.fsum(self.prices))\n\n"
            "    def dump(self):\n        return json.dumps(self.prices)\n\n\n"
            "def bill():\n    return Cart().total() + 1\n"
        ),
        "src/shop/long.py": "def long():\n" + "    x = 'éé' * 3\n" * 3000,
    }
)


@pytest.fixture
def packer(tmp_path):
    index = Index(Layout(tmp_path))
    yield Packer(TREE, index)
    index.close()


def test_a_method_comes_with_what_it_needs_and_no_more(packer):
    text = packer.pack(["shop.cart:Cart.total"], 1000)
    for needed in ("import math", "class Cart:", "rate = 2", "math.fsum", "Round half up"):
        assert needed in text
    assert "shop.cart:bill  return Cart().total() + 1" in text
    for other in ("import json", "json.dumps", "value + 0.5"):
        assert other not in text


def test_a_pack_never_passes_its_budget(packer):
    names = ["shop.long:long", "shop.long", "shop.cart", "shop.cart:Cart", "shop.cart:Cart.total"]
    chance = random.Random(1)
    for _ in range(60):
        budget = chance.choice([0, 5, 40, 200, 2000])
        assert tokens_in(packer.pack(chance.sample(names, 3), budget)) <= budget


def test_clipping_keeps_both_ends():
    text = clipped("start" + "é" * 5000 + "end", 50)
    assert text.startswith("start") and text.endswith("end") and tokens_in(text) <= 50


def test_a_traceback_from_elsewhere_names_records_innermost_first():
    text = """
      File "/opt/app/site-packages/shop/cart.py", line 17, in bill
      File "/opt/app/site-packages/other/money.py", line 2, in cents
      File "/srv/src/shop/cart.py", line 400, in total
    """
    assert records_in(text, TREE) == ["shop.cart:Cart.total", "shop.cart:bill"]


def test_a_class_header_and_an_import_are_given_once_and_known_code_not_at_all(packer):
    names = ["shop.cart:Cart.dump", "shop.cart:Cart.total"]
    text = packer.pack(names, 1000)
    assert text.count("class Cart:") == 1 and text.index("def total") < text.index("def dump")
    again = Packer(TREE, packer.index, known=packer.bodies(names[:1], 1000)).pack(names, 1000)
    assert "math.fsum" in again and "json.dumps" not in again


def test_a_named_function_is_shown_whole_with_what_it_calls_and_never_as_its_overload(tmp_path):
    overload = "@overload\ndef edit(text: str): ...\n\n\n"
    source = f"{overload}def edit(text):\n    return _open(text)\n\n\ndef _open(text): ...\n"
    tree = tree_of({"tool.py": source, "test_tool.py": "def edit(): ...\n"})
    with closing(Index(Layout(tmp_path))) as index:
        likely = LikelyCode(tree, index, lambda path: path.startswith("test"))
        assert likely.bodies("`edit` fails on a path", [], 500) == ["tool:edit#2", "tool:_open"]
        assert likely.bodies("`edit` fails on a path", [], 10) == []


def test_a_module_comes_without_its_functions_that_are_known(tmp_path):
    first = "def first():\n" + "    print('one of many lines')\n" * 9
    tree = tree_of({"m.py": f"{first}\n\ndef second(): ...\n"})
    with closing(Index(Layout(tmp_path))) as index:
        text = Packer(tree, index, known=first).pack(["m"], 1000)
    assert text == "# m\n# first is here, as above.\n\n\ndef second(): ..."


def test_a_link_that_only_a_methods_name_suggests_is_marked_as_a_guess(packer):
    user = "from shop.money import cents\ndef pay(bill):\n    return cents(bill.total())\n"
    packer = Packer(edited(TREE, {"src/shop/pay.py": user}), packer.index)
    used = packer.pack(["shop.pay:pay"], 1000)
    assert "shop.cart:Cart.total (a guess, by name)  def" in used
    assert "shop.money:cents  def" in used
    callers = packer.pack(["shop.cart:Cart.total"], 1000)
    assert "shop.pay:pay (a guess, by name)  return" in callers
    assert "shop.cart:bill  return" in callers
