import pytest

from stuart.errors import StuartError
from stuart.gate.checks.types import configures_mypy
from tests.support.environments import install_copy, make_venv
from tests.support.trees import tree_of

CART = "def total(x: int) -> int:\n    return x\n\n\ndef old() -> int:\n    return 'a'\n"
TEST = "from shop.cart import total\nimport beside\n\n\ndef test_it() -> None:\n    total(1)\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"mypy.ini": ""}, True),
        ({"pyproject.toml": "[tool.mypy]\n"}, True),
        ({"pyproject.toml": "[[tool.mypy.overrides]]\nmodule = 'a'\n"}, True),
        ({"setup.cfg": "[mypy]\nstrict = True\n"}, True),
        ({"pyproject.toml": "# [tool.mypy]\n", "setup.cfg": "[flake8]\n"}, False),
        ({"pyproject.toml": "[broken", "setup.cfg": "broken"}, False),
    ],
)
def test_mypy_settings_are_recognised(files, expected):
    assert configures_mypy(tree_of(files)) is expected


def test_stuarts_mypy_finds_only_new_errors_in_code_and_tests(check, tmp_path):
    typed = {"lib/__init__.py": "def size() -> int: ...\n", "lib/py.typed": ""}
    install_copy(make_venv(tmp_path / ".venv"), "lib", typed)
    files = {"src/shop/__init__.py": "", "src/shop/cart.py": CART, "tests/test_cart.py": TEST}
    files |= {
        "tests/beside.py": "",
        "conftest.py": "",
        "tests/conftest.py": "",
        "py2.py": "print 1\n",
    }
    harmless = {"src/shop/cart.py": "\n\n" + CART, "tests/test_new.py": "import beside\n"}
    assert check(files, harmless, mypy=True) == []
    cart = CART.replace("x: int) -> int", "x: str) -> str")
    cart += "\n\ndef new() -> str:\n    import lib\n    return lib.size()\n"
    cart += "\n\ndef other() -> None:\n    import absent\n"
    found = dict(check(files, {"src/shop/cart.py": cart}, mypy=True))
    assert sorted(found) == ["shop.cart:new", "shop.cart:other", "tests.test_cart:test_it"]
    assert "add_dependency" in found["shop.cart:other"]
    assert "[return-value]" in found["shop.cart:new"]


def projects_mypy(tmp_path, body):
    main = f"import sys\ndef console_entry():\n    {body}\n"
    install_copy(make_venv(tmp_path / ".venv"), "mypy", {"mypy/__main__.py": main})


def test_the_projects_mypy_is_used_and_its_scope_decides_what_must_be_annotated(check, tmp_path):
    report = (
        "[print(f'{p}:1: error: bare  [no-untyped-def]') for p in names]; sys.exit(bool(names))"
    )
    projects_mypy(tmp_path, f"names = open(sys.argv[-1][1:]).read().split(); {report}")
    files = {"mypy.ini": "[mypy]\nfiles = src\nexclude = gen\n"}
    changes = dict.fromkeys(["src/a.py", "src/gen.py", "tests/test_a.py"], "def f(): ...\n")
    assert check(files, changes, mypy=True) == [("a:f", "bare  [no-untyped-def]")]


@pytest.mark.parametrize("code", [1, 2])
def test_a_mypy_that_cannot_run_is_an_error_and_not_a_pass(check, tmp_path, code):
    projects_mypy(tmp_path, f"print('no such plugin'); sys.exit({code})")
    assert check({}, {"notes.md": ""}, mypy=True) == []
    with pytest.raises(StuartError, match="no such plugin"):
        check({}, {"a.py": ""}, mypy=True)


def test_tests_that_the_project_keeps_from_mypy_are_left_alone(check):
    files = {"mypy.ini": "[mypy]\nfiles = shop\n", "shop/__init__.py": ""}
    wrong = "size: int = ''\n"
    found = check(files, {"tests/test_new.py": wrong, "script.py": wrong}, mypy=True)
    assert [name for name, _ in found] == ["script:size"]
