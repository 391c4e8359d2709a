import pytest

from tests.support.trees import tree_of

SHOP = {
    "src/shop/__init__.py": "from .cart import Cart as Basket, total\nfrom .tax import *\n",
    "src/shop/cart.py": """\
def total(items): return 0
def make() -> "Cart | None": return Cart()
class Cart:
    RATE = 1
    def price(self): return 0
    def get(self): return 0
SHARED = Cart()
""",
    "src/shop/tax.py": "__all__ = ['vat']\ndef vat(): pass\ndef hidden(): pass\n",
}
TOTAL, CART, PRICE = "shop.cart:total", "shop.cart:Cart", "shop.cart:Cart.price"


def certain(uses):
    return {use.name for use in uses if not use.likely}


def likely(uses):
    return {use.name for use in uses if use.likely}


@pytest.mark.parametrize(
    ("source", "used"),
    [
        ("from shop.cart import total\ndef f(): total()", TOTAL),
        ("from .cart import total as t\ndef f(): t()", TOTAL),
        ("from . import cart\ndef f(): cart.total()", TOTAL),
        ("from ..shop import total\ndef f(): total()", TOTAL),
        ("import shop.cart\ndef f(): shop.cart.total()", TOTAL),
        ("import shop.cart as c\ndef f(): c.total()", TOTAL),
        ("from shop import Basket\ndef f(): Basket()", CART),
        ("from shop import *\ndef f(): vat()", "shop.tax:vat"),
        ("def f():\n    from shop import total as t\n    t()", TOTAL),
        ("def f():\n    import shop.cart\n    return lambda: shop.cart.total()", TOTAL),
        ("try:\n    from shop import total\nexcept E:\n    total = None\ndef f(): total()", TOTAL),
        ("if T:\n    from shop import Basket\ndef f(a: 'list[Basket]'): pass", CART),
        ("from shop import total\ndef f(total=total): pass", TOTAL),
        ("from shop import total\ndef f(): [total for total in total()]", TOTAL),
        ("from shop import total\ndef f(): f'{total()}'", TOTAL),
        ("from shop import total\n@total\ndef f(): pass", TOTAL),
        ("from shop import total\ndef f[T](a: T): total()", TOTAL),
        ("from shop import Basket\ndef f(a: Basket | None): a.price()", PRICE),
        ("from shop import Basket\ndef f():\n    a = Basket()\n    a.price()", PRICE),
        ("from shop.cart import make\ndef f(): make().price()", PRICE),
        ("from shop.cart import SHARED\ndef f(): SHARED.price()", PRICE),
        ("from shop.cart import SHARED\ndef f(): SHARED.RATE", CART),
        ("a, b = 1, 2\ndef f(): b", "shop.user:@statement#1"),
        ("if x:\n    def g(): pass\ndef f(): g()", "shop.user:@statement#1"),
        ("n = 0\ndef f():\n    global n\n    n = 1", "shop.user:n"),
    ],
)
def test_a_use_is_seen_from_both_ends(index, source, used):
    tree = tree_of(SHOP | {"src/shop/user.py": source})
    assert used in certain(index.uses(tree, "shop.user:f"))
    assert "shop.user:f" in certain(index.used_by(tree, used))


@pytest.mark.parametrize(
    "body",
    [
        "def f(total): total()",
        "def f():\n    total = 1\n    return lambda: total",
        "def f(): [total for total in x]",
        "def f():\n    [(total := a) for a in x]\n    total",
        "def f():\n    try: pass\n    except E as total: total",
        "def f():\n    match x:\n        case [*total]: total",
        "def f():\n    from math import fsum as total\n    total()",
        "def f(): g(total=1), x.total, 'total'",
        "def f(a: Literal['total'], b: Annotated[int, 'total']): pass",
    ],
)
def test_another_thing_of_the_same_name_is_no_use(index, body):
    tree = tree_of(SHOP | {"user.py": f"from shop import total\n{body}"})
    assert index.uses(tree, "user:f") == []
    assert "user:f" not in {use.name for use in index.used_by(tree, TOTAL)}


def test_self_and_super_resolve_through_base_classes(index):
    source = """\
from shop import Basket
class Left(Basket): pass
class Right(Basket):
    def price(self): return super().price()
class Both(Left, Right):
    def __init__(self, other: Basket): self.other = other
    def show(self): return self.price() * self.RATE
    def compare(self): return self.other.get()
"""
    tree = tree_of(SHOP | {"m.py": source})
    assert certain(index.uses(tree, "m:Both.show")) == {"m:Right.price", CART}
    assert certain(index.uses(tree, "m:Right.price")) == {PRICE}
    assert certain(index.uses(tree, "m:Both.compare")) == {"shop.cart:Cart.get"}


def test_a_class_body_sees_earlier_members_and_a_method_does_not(index):
    source = """\
def size(): pass
class A:
    @property
    def size(self): return size()
    @size.setter
    def size(self, value): pass
    def read(self): return self.size
"""
    tree = tree_of({"m.py": source})
    assert certain(index.uses(tree, "m:A.size")) == {"m:size"}
    assert certain(index.uses(tree, "m:A.size#2")) == {"m:A.size"}
    assert certain(index.uses(tree, "m:A.read")) == {"m:A.size", "m:A.size#2"}


def test_a_class_attribute_hides_the_modules_name_once_it_has_a_value(index):
    source = """\
size = 1
def width(): pass
class A:
    size = 2
    double = size * 2
def f():
    class Local:
        width = 1
        area = width * width
"""
    tree = tree_of({"m.py": source})
    assert index.uses(tree, "m:A") == []
    assert index.uses(tree, "m:f") == []


def test_what_only_a_name_suggests_is_marked_likely(index):
    source = """\
import os
def unknown(thing): thing.price()
def rebound():
    a = os.open()
    a.price()
def outside(): os.price()
def mapping(table): table.get()
def patched(): patch("shop.cart.Cart.price")
"""
    tree = tree_of(SHOP | {"m.py": source})
    assert index.used_by(tree, PRICE) == [
        (f"m:{name}", True) for name in ("patched", "rebound", "unknown")
    ]
    assert index.uses(tree, "m:unknown") == [(PRICE, True)]
    assert index.used_by(tree, "shop.cart:Cart.get") == []


def test_a_call_of_a_base_method_likely_reaches_its_override(index):
    source = "class A:\n    def run(self): self.step()\n    def step(self): pass\n"
    tree = tree_of({"m.py": source + "class B(A):\n    def step(self): pass\n"})
    assert index.used_by(tree, "m:B.step") == [("m:A.run", True)]


def test_a_test_likely_uses_the_fixtures_that_it_names(index):
    tree = tree_of(
        {
            "tests/conftest.py": "@pytest.fixture\ndef cart(): pass\ndef plain(): pass\n",
            "tests/unit/test_a.py": "def test_a(cart, plain): pass\n",
        }
    )
    assert likely(index.uses(tree, "tests.unit.test_a:test_a")) == {"tests.conftest:cart"}
    assert likely(index.used_by(tree, "tests.conftest:cart")) == {"tests.unit.test_a:test_a"}


def test_imports_and_all_count_as_users(index):
    tree = tree_of(SHOP | {"m.py": "from shop import vat\n"})
    assert certain(index.used_by(tree, "shop.tax:vat")) == {"m:@import#1", "shop.tax:__all__"}


def test_a_module_is_used_by_the_records_that_import_it(index):
    tree = tree_of(
        SHOP
        | {
            "a.py": "import shop.tax\ndef f():\n    from shop import tax\ndef g(): shop.tax.vat()",
            "b.py": "from a import shop\n",
            "src/shop/inner.py": "from . import total\n",
        }
    )
    assert certain(index.used_by(tree, "shop.tax")) == {"a:@import#1", "a:f", "shop:@import#2"}
    assert certain(index.used_by(tree, "shop")) == {"b:@import#1", "shop.inner:@import#1"}
    assert certain(index.used_by(tree, "a")) == {"b:@import#1"}
    assert certain(index.uses(tree, "a")) == {"shop.tax", "shop.tax:vat"}


@pytest.mark.parametrize(
    ("dotted", "expected"),
    [
        ("shop", "shop"),
        ("shop.cart", "shop.cart"),
        ("shop.Basket.price", PRICE),
        ("shop.Basket.RATE", CART),
        ("shop.vat", "shop.tax:vat"),
        ("shop.hidden", None),
        ("shop.cart.SHARED.price", None),
        ("space.part.f", "space.part:f"),
        ("sibling.g", "tests.sibling:g"),
        ("total", "tests.m:total"),
        ("os.path", None),
        ("len", None),
        ("shop.", None),
        ("", None),
    ],
)
def test_resolve_gives_what_a_dotted_name_means(index, dotted, expected):
    source = "import os, shop, space.part, sibling\nfrom shop import total\ntotal = wrap(total)\n"
    others = {"space/part.py": "def f(): pass", "tests/sibling.py": "def g(): pass"}
    assert (
        index.resolve(tree_of(SHOP | others | {"tests/m.py": source}), "tests/m.py", dotted)
        == expected
    )


def test_cycles_end(index):
    tree = tree_of(
        {
            "a.py": "from b import *\nfrom b import x, B\n"
            "class A(B):\n    def f(self): self.g(x, y)\np = q.r\nq = p.r\n",
            "b.py": "from a import *\nfrom a import x, A\nclass B(A):\n    def g(self): p.s\n",
        }
    )
    assert certain(index.uses(tree, "a:A.f")) == {"b:B.g"}
    assert certain(index.uses(tree, "b:B.g")) == {"a:p"}


def test_long_chains_do_not_overflow_the_stack(index):
    files = {f"m{number}.py": f"from m{number + 1} import *\n" for number in range(1100)}
    files["m1100.py"] = "def end(): pass\n"
    files["deep.py"] = (
        "from m0 import end\nclass C0: pass\nv0 = C0()\n"
        + "".join(
            f"class C{number + 1}(C{number}): pass\nv{number + 1} = v{number}\n"
            for number in range(1100)
        )
        + "def f():\n    if v1100.a: C1100.b\n"
        + "    elif x: pass\n" * 500
        + "    else: end()\n"
    )
    assert "m1100:end" in certain(index.uses(tree_of(files), "deep:f"))


def test_files_and_unknown_names_have_no_references(index):
    tree = tree_of({"notes.md": "x", "broken.py": "def (", "m.py": "from broken import x\n"})
    for name in ("notes.md", "broken.py", "absent:f"):
        assert index.uses(tree, name) == index.used_by(tree, name) == []


@pytest.mark.parametrize(
    ("source", "word"),
    [
        ("x = 'a.my_total'", "my_total"),
        ("x = 'a\\ntotal'", "total"),
        ("# “total”", "total"),
        ("größe = 1", "größe"),
        ("合计 = 1", "合计"),
        ("ﬁle = 1", "file"),
        ("x = _", "_"),
        ("x = NOT", "NOT"),
    ],
)
def test_mentioning_misses_no_spelling(index, source, word):
    assert "m.py" in index.mentioning(tree_of({"m.py": source}), word)


def test_mentioning_leaves_out_other_modules(index):
    assert index.mentioning(tree_of(SHOP), "hidden") == ["src/shop/tax.py"]


def test_named_finds_records_and_modules_by_their_last_parts(index):
    tree = tree_of(SHOP | {"m.py": "def price(): pass\ndef cart(): pass\n"})
    assert index.named(tree, "price") == ["m:price", PRICE]
    assert index.named(tree, "Cart.price") == [PRICE]
    assert index.named(tree, "cart") == ["m:cart", "shop.cart"]


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("hidden", "from shop.tax import hidden"),
        ("tax", "from shop import tax"),
        ("Basket", "from shop.cart import Cart as Basket"),
        ("np", "import numpy as np"),
        ("json", "import json"),
        ("loads", "from shop.json import loads"),
        ("Path", "from pathlib import Path"),
        ("urllib", "import urllib.parse"),
    ],
)
def test_the_best_import_comes_first(index, name, first):
    others = {
        "m.py": "import numpy as np, urllib.parse",
        "src/shop/json.py": "if fast:\n    def loads(): pass",
        "tests/t.py": "Path = 1",
    }
    assert index.imports_for(tree_of(SHOP | others), name)[0] == first


def test_no_import_is_offered_for_a_method_or_an_unknown_name(index):
    assert index.imports_for(tree_of(SHOP), "price") == []
    assert index.imports_for(tree_of(SHOP), "nowhere") == []
