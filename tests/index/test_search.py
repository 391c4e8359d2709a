import pytest

from stuart.errors import Refused
from stuart.index import patterns
from stuart.index.index import MAX_QUERY
from tests.support.trees import tree_of

FILES = {
    "shop/cart.py": '''\
"""Carts."""
RATE = 0.2


class ShoppingCart:
    def total(self, tax: float = 0) -> float:
        """Add up the prices."""
        return sum(self.prices) * RATE * RATE

    def apply_discount(self, code):
        raise ValueError("no such code is in use")
''',
    "shop/net.py": """\
def parseHTTPHeader(line): return line.split(":=")
def read_env(): pass
def nullpager(): pass
def use_code(code, such): return "größe 购物车总价"
""",
    "tests/test_cart.py": "def test_apply_discount(cart):\n    cart.apply_discount('discount')\n",
    "docs/guide.md": "intro\n" * 120
    + "How to apply a discount: use a voucher.\n"
    + "voucher\n" * 99,
    "broken.py": "print 'legacy'\n",
    "logo.png": b"\x89PNG\0",
    "empty.txt": "",
}
TREE = tree_of(FILES)


def names(hits):
    return [hit.name for hit in hits]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("fix how the prices are added up", "shop.cart:ShoppingCart.total"),
        ("applying discounts", "shop.cart:ShoppingCart.apply_discount"),
        ("apply_discount", "shop.cart:ShoppingCart.apply_discount"),
        ("test applying discounts", "tests.test_cart:test_apply_discount"),
        ("RATE", "shop.cart:RATE"),
        ("ShoppingCart", "shop.cart:ShoppingCart"),
        ("shop.cart:ShoppingCart.total", "shop.cart:ShoppingCart.total"),
        ("http header", "shop.net:parseHTTPHeader"),
        ("environment", "shop.net:read_env"),
        ("pager", "shop.net:nullpager"),
        ('"no such code is in use"', "shop.cart:ShoppingCart.apply_discount"),
        ("GRÖßE", "shop.net:use_code"),
        ("总价", "shop.net:use_code"),
        (":=", "shop.net:parseHTTPHeader"),
        ("legacy", "broken.py"),
        ("logo", "logo.png"),
    ],
)
def test_the_best_answer_comes_first(index, query, first):
    assert index.search(TREE, query)[0].name == first


FILLER = " ".join(f"w{number}" for number in range(100))


@pytest.mark.parametrize(
    ("request_", "first"),
    [
        ("Prices are wrong. We apply a voucher. Add a test.", "shop.cart:ShoppingCart.total"),
        (f"It crashes\n{FILLER} when I call `net.read_env()`", "shop.net:read_env"),
        (f'Crash\n{FILLER}\n  File "/x/shop/net.py", line 3, in nullpager', "shop.net:nullpager"),
        ("Checkout fails\nError: no such code is in use", "shop.cart:ShoppingCart.apply_discount"),
    ],
    ids=["opening", "late name", "traceback", "error text"],
)
def test_a_long_request_is_ranked_by_its_opening_its_names_and_its_errors(index, request_, first):
    assert index.search(TREE, request_)[0].name == first


def test_a_hyphenated_option_is_read_as_one_name(index):
    tree = tree_of({"m.py": "def apart(dry, run): pass\ndef whole(dry_run, x): pass\n"})
    assert index.search(tree, "skip it with --dry-run")[0].name == "m:whole"


def test_an_opening_label_names_a_module(index):
    tree = tree_of({"cart.py": "def pay(): total\n", "till.py": "def cart_total(): total\n"})
    assert index.search(tree, "cart total is wrong")[0].name == "till:cart_total"
    assert index.search(tree, "cart: total is wrong")[0].name == "cart:pay"


def test_a_hit_says_where_and_what_it_is(index):
    assert index.search(TREE, "total", limit=1) == [
        (
            "shop.cart:ShoppingCart.total",
            "function",
            "shop/cart.py",
            6,
            "def total(self, tax: float = 0) -> float",
        )
    ]


def test_a_text_file_is_one_hit_at_its_best_line(index):
    hits = [hit for hit in index.search(TREE, "voucher discount") if hit.kind == "file"]
    assert hits == [
        ("docs/guide.md", "file", "docs/guide.md", 121, "How to apply a discount: use a voucher.")
    ]


def test_many_tests_and_pages_do_not_drown_the_source(index):
    tests = "".join(
        f"def test_discount_{number}(): apply_discount(discount)\n" for number in range(40)
    )
    pages = {f"docs/{number}.md": "Apply a discount. Discounts apply.\n" for number in range(40)}
    tree = tree_of(FILES | pages | {"tests/test_discount.py": tests})
    assert index.search(tree, "discounts are applied twice")[0].path == "shop/cart.py"


@pytest.mark.parametrize(
    "query",
    [
        '"',
        'a" OR "b',
        "NEAR(a b)",
        "name: x",
        "a AND",
        "*",
        "^",
        "-a",
        "{a}:",
        "'; DROP TABLE x",
        "\0",
        "a\ud800",
        "_",
        "% %",
    ],
)
def test_query_syntax_stays_text(index, query):
    assert names(index.search(TREE, f"{query} nullpager"))[0] == "shop.net:nullpager"
    assert len(index.search(TREE, query, limit=3)) <= 3


def test_nothing_is_found_for_nothing(index):
    assert index.search(TREE, "zebra") == index.search(TREE, " ") == []
    assert index.search(TREE, "total", limit=0) == index.search(tree_of({}), "total") == []


def test_an_enormous_query_is_refused_and_a_long_one_answered(index):
    with pytest.raises(Refused, match="few words"):
        index.search(TREE, "x" * (MAX_QUERY + 1))
    assert index.search(TREE, "voucher " + " ".join(f"w{number}" for number in range(5000)))


def test_a_regex_gives_each_record_once_at_the_matching_line_source_first(index):
    hits = index.search(TREE, r"RATE\b|apply.(a )?discount", regex=True)
    assert [(hit.name, hit.line) for hit in hits] == [
        ("shop.cart:RATE", 2),
        ("shop.cart:ShoppingCart.total", 8),
        ("shop.cart:ShoppingCart.apply_discount", 10),
        ("tests.test_cart:test_apply_discount", 1),
        ("docs/guide.md", 121),
    ]
    assert len(index.search(TREE, "^", limit=2, regex=True)) == 2


def test_a_regex_sees_any_line_end_as_one(index):
    tree = tree_of({"m.py": "a = 1\r\n\r\nb = 2\r\n"})
    assert [(hit.name, hit.line) for hit in index.search(tree, "2$", regex=True)] == [("m:b", 3)]


@pytest.mark.parametrize("pattern", ["(", "a{99999999999}", "(" * 5000 + ")" * 5000], ids=len)
def test_a_bad_regex_is_refused(index, pattern):
    with pytest.raises(Refused, match="not a valid regular expression"):
        index.search(TREE, pattern, regex=True)


def test_a_catastrophic_regex_is_stopped(index, monkeypatch):
    monkeypatch.setattr(patterns, "CPU_SECONDS", 0.2)
    with pytest.raises(Refused, match="takes too long"):
        index.search(tree_of({"a.txt": "a" * 60 + "!"}), "(a+)+$", regex=True)
