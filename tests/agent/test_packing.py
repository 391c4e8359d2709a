import random

import pytest

from stuart.agent.packing import Packer, clipped
from stuart.agent.tracebacks import records_in
from stuart.index.index import Index
from stuart.layout import Layout
from stuart.llm.messages import tokens_in
from tests.support.trees import tree_of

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
