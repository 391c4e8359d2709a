import pytest

from stuart.errors import Refused
from stuart.index.lookup import locate
from tests.support.trees import tree_of

TREE = tree_of(
    {
        "src/shop/__init__.py": "from .cart import Cart\n",
        "src/shop/cart.py": """\
LOW, HIGH = 1, 2
class Cart:
    RATE = 1
    def total(self): pass
    @property
    def size(self): pass
    @size.setter
    def size(self, value): pass
    def close(self): pass
class Child(Cart): pass
""",
        "src/shop/till.py": "def close(): pass\n",
        "docs/guide.md": "",
    }
)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("total", "shop.cart:Cart.total"),
        ("Cart.total", "shop.cart:Cart.total"),
        ("shop.cart:total", "shop.cart:Cart.total"),
        ("cart:Cart.total", "shop.cart:Cart.total"),
        ("shop.cart.Cart.total", "shop.cart:Cart.total"),
        ("src/shop/cart.py::Cart::total", "shop.cart:Cart.total"),
        ("`total()`", "shop.cart:Cart.total"),
        ("till.close", "shop.till:close"),
        ("size", "shop.cart:Cart.size"),
        ("Cart.size#2", "shop.cart:Cart.size#2"),
        ("shop.cart:Cart.RATE", "shop.cart:Cart"),
        ("Cart.RATE", "shop.cart:Cart"),
        ("shop.cart:HIGH", "shop.cart:@statement#1"),
        ("HIGH", "shop.cart:@statement#1"),
        ("till", "shop.till"),
        ("till.py", "shop.till"),
        ("guide.md", "docs/guide.md"),
    ],
)
def test_a_unique_name_is_found_however_it_is_written(index, written, meant):
    assert locate(TREE, index, written).name == meant


def test_a_full_name_does_not_open_the_index(index, tmp_path):
    assert locate(TREE, index, "shop.cart:Cart.total").line == 4
    assert list(tmp_path.iterdir()) == []


def test_an_ambiguous_name_lists_what_it_could_be(index):
    with pytest.raises(Refused, match="ambiguous.*shop.cart:Cart.close, shop.till:close"):
        locate(TREE, index, "close")


@pytest.mark.parametrize(
    ("written", "nearest"),
    [
        ("totl", "shop.cart:Cart.total"),
        ("shop.cart:Cart.totl", "shop.cart:Cart.total"),
        ("shop.till:total", "shop.cart:Cart.total"),
        ("shop.carts", "shop.cart"),
        ("docs/gide.md", "docs/guide.md"),
        ("shop:Cart", "shop.cart:Cart"),
        ("shop.cart:Child.total", "shop.cart:Cart.total"),
    ],
)
def test_an_unknown_imported_or_inherited_name_gets_the_nearest(index, written, nearest):
    with pytest.raises(Refused, match=f"Nearest: {nearest}[,.]"):
        locate(TREE, index, written)


@pytest.mark.parametrize(
    "name",
    ["", ":", ".", "#", "a\nb", "\ud800", "x" * 5000, "shop.cart:99"],
    ids=lambda name: ascii(name[:12]),
)
def test_nonsense_is_refused_in_one_short_line(index, name):
    with pytest.raises(Refused) as refusal:
        locate(TREE, index, name)
    assert "\n" not in str(refusal.value) and len(str(refusal.value)) < 300
