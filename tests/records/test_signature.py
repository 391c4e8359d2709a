import ast
import inspect
import random
import textwrap

import pytest

from stuart.records.signature import (
    MAX_FIELDS,
    MAX_SIGNATURE,
    docstring,
    parameters,
    signature,
    stub,
)
from stuart.records.split import read_file, split_text

CART = '''\
"""Carts.

More."""
RATE = 0.2  # of the price


@dataclass
class Cart(Base, metaclass=Meta):
    """Holds items."""

    items: list[str]  # in order
    if DEBUG:
        def peek(self):
            return "secret"
    owner: str = ""

    # Adds it up.
    @cached(
        size=1,
    )
    async def total(
        self,  # the cart
        tax: float = 0,
        key=lambda item: item[1:],
    ) -> dict[str, float]:
        """The sum.

        With tax.
        """
        return "secret"
'''


def record(text, name):
    return next(found for found in split_text(text) if found.name == name)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("", "Carts."),
        ("RATE", "RATE = 0.2"),
        ("Cart", "class Cart(Base, metaclass=Meta)"),
        (
            "Cart.total",
            "async def total(self, tax: float = 0, key=lambda item: item[1:]) -> dict[str, float]",
        ),
    ],
)
def test_a_signature_is_one_line_without_comments(name, expected, line_end):
    assert signature(record(CART.replace("\n", line_end), name)) == expected


@pytest.mark.parametrize(
    "source",
    [
        "x = [\n" + "    1,\n" * 20_000 + "]\n",
        'x = """\n' + "line\n" * 20_000 + '"""\n',
        "def x(" + ", ".join(f"a{number}" for number in range(500)) + "): pass\n",
    ],
    ids=["list", "string", "function"],
)
def test_a_huge_record_has_a_short_signature(source):
    line = signature(record(source, "x"))
    assert line.startswith(("x =", "def x(a0, a1"))
    assert len(line) <= MAX_SIGNATURE and "\n" not in line


def test_the_stub_of_a_method_keeps_decorators_docstring_and_indentation():
    start, end = CART.index("    @cached"), CART.rindex('        return "secret"')
    assert stub(record(CART, "Cart.total")) == CART[start:end] + "        ...\n"


def test_the_stub_of_a_class_has_its_fields_and_no_conditional_method():
    assert stub(record(CART, "Cart")) == (
        '@dataclass\nclass Cart(Base, metaclass=Meta):\n    """Holds items."""\n'
        '    items: list[str]  # in order\n    owner: str = ""\n'
    )


@pytest.mark.parametrize(
    "source",
    [
        "def f(): return secret\n",
        'def f(): "Doc."; return secret\n',
        'def f():\n    "Doc."; return secret\n',
        'def f():\n    f"{secret}"\n',
        'def f():\n    "secret".join(x)\n',
        'def f():\n    b"secret"\n',
        "def f():  # secret\n    # secret\n    pass\n",
        "def f(é='ü'): return secret\n",
        "def f[T](x: T) -> T: return secret\n",
        "if x:\n    def f():\n        return secret\n",
        "class A:\n\tdef f(self):\n\t\treturn secret\n",
        "class A:  # a note\n    def f(self): return secret\n",
        "class A:\n    if x:\n        def f(self): return secret\n",
        'class A: "Doc."; x = 1\n',
        'class A:\n  "Doc.";\n  x = 1\n',
    ],
)
def test_a_stub_is_valid_and_shows_nothing_of_a_body(source):
    for member in split_text(source)[1:]:
        assert "secret" not in stub(member)
        assert len(split_text(textwrap.dedent(stub(member)))) == 2


def test_stubs_of_large_constants_and_classes_are_bounded():
    assert len(stub(record("X = [\n" + "    1,\n" * 500 + "]\n", "X"))) < 200
    fields = "".join(f"    f{number} = {number}\n" for number in range(500))
    assert stub(record(f"class A:\n{fields}", "A")).count("\n") == MAX_FIELDS + 2


def test_docstrings_are_cleaned_and_absent_ones_are_empty():
    names = ("", "RATE", "Cart", "Cart.total")
    assert [docstring(record(CART, name)) for name in names] == [
        "Carts.\n\nMore.",
        "",
        "Holds items.",
        "The sum.\n\nWith tax.",
    ]


def test_only_functions_have_parameters():
    assert parameters(record(CART, "Cart")) is None
    assert parameters(record(CART, "RATE")) is None


def test_a_receiver_is_given_except_to_a_static_method():
    text = "class A:\n    def m(self, a): pass\n    @staticmethod\n    def s(a): pass\n"
    for name in ("A.m", "A.s"):
        assert parameters(record(text, name)).misfit(1) is None
        too_many = "takes at most 1 positional arguments, not 2"
        assert parameters(record(text, name)).misfit(2) == too_many
        assert parameters(record(text, name)).misfit(0) == "needs `a`"
        assert parameters(record(text, name)).misfit(0, unpacks=True) is None


@pytest.mark.parametrize("seed", range(3))
def test_a_call_fits_exactly_when_python_accepts_it(seed):
    chance = random.Random(seed)
    for _ in range(60):
        pieces = ["a", "b=1", "/", "c", "d=1", chance.choice(["*", "*rest"]), "e", "g=1", "**more"]
        chosen = [piece for piece in pieces if chance.random() < 0.6]
        source = f"def f({', '.join(chosen)}): pass\n"
        try:
            exec(source, names := {})
        except SyntaxError:
            continue
        accepted = parameters(record(source, "f"))
        for _ in range(20):
            count, keywords = chance.randrange(5), chance.sample("abcdegz", chance.randrange(3))
            try:
                names["f"](*range(count), **dict.fromkeys(keywords))
                fits = True
            except TypeError:
                fits = False
            assert (accepted.misfit(count, keywords) is None) == fits, (source, count, keywords)


def test_docstrings_agree_with_ast_on_a_real_module():
    text = inspect.getsource(textwrap)
    module = read_file("textwrap.py", text.encode())
    definitions = [
        node
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.col_offset == 0
    ]
    assert len(definitions) > 5
    for node in definitions:
        one = module.records[module.position_at(node.lineno)]
        assert docstring(one) == (ast.get_docstring(node) or "")
