"""Blind tests block the changes that they could reach, until a person accepts them."""

import socket

import pytest

from stuart.gate.sight.reach import Reach
from stuart.index.index import Index
from stuart.layout import Layout
from tests.support.environments import needs_bubblewrap
from tests.support.gates import CALC, candidate, oracle, with_baseline
from tests.support.projects import SHOP, call, make_project, stuart
from tests.support.trees import tree_of

BLIND = "tests/test_rates.py::test_rate"
RATES = {
    "shop/rates.py": "def rate():\n    return 1\n",
    "tests/test_rates.py": "from shop.rates import rate\n\n"
    "def test_rate():\n    import yaml_of_ours\n    assert rate() == 1\n",
}
FILES = {
    "shop/__init__.py": "",
    "shop/cart.py": "from .prices import price",
    "shop/prices.py": "# See the README.",
    "shop/__main__.py": "from shop import mail",
    "shop/mail.py": "",
    "shop/other.py": "",
    "tests/db/conftest.py": "import shop.other",
    "tests/db/test_db.py": "",
    "tests/test_cart.py": "from shop.cart import price",
}


@pytest.mark.parametrize(
    ("path", "reached"),
    [
        ("shop/prices.py", ["tests/test_cart.py"]),
        ("shop/other.py", ["tests/db/test_db.py"]),
        ("shop/mail.py", ["tests/db/test_db.py", "tests/test_cart.py"]),
        ("shop/rates.json", ["tests/db/test_db.py", "tests/test_cart.py"]),
        ("README.md", []),
        ("shop/unused.py", []),
    ],
)
def test_a_test_reaches_what_its_file_or_conftest_names_at_any_distance(tmp_path, path, reached):
    index = Index(Layout(tmp_path))
    reach = Reach(tree_of(FILES), index, [path])
    assert [test for test in FILES if "/test_" in test and reach.includes(f"{test}::a")] == reached
    index.close()


def test_a_blind_test_blocks_with_exit_2_until_it_is_accepted_or_changes(tmp_path):
    root = make_project(tmp_path, SHOP | RATES)
    call(root, "patch", name="shop.cart:total", old="(prices)\n", new="(prices, 0)\n")
    far = stuart(root, "commit", "-m", "Far from it", "--json")
    assert (far.code, far.json["blind"][0]["test"]) == (0, BLIND)

    call(root, "patch", name="shop.rates:rate", old="1", new="2")
    near = stuart(root, "commit", "-m", "Near it", "--json", "--allow-test-changes")
    assert (near.code, near.json["commit"], near.json["blind"][0]["test"]) == (2, None, BLIND)
    assert (
        "yaml_of_ours is not installed" in near.json["error"] and "--accept" in near.json["error"]
    )
    assert "Wrong arguments" in stuart(root, "call", "test", '{"all": true, "accept": true}').err
    assert stuart(root, "test", "--accept").code == 2

    assert stuart(root, "test", "--all", "--accept", "--json").json["accepted"] == [BLIND]
    assert stuart(root, "commit", "-m", "Accepted", "--json").json["accepted"] == [BLIND]
    assert "did not pass, as a person accepted" in stuart(root, "review").out

    test = root / "rendered/tests/test_rates.py"
    test.chmod(0o644)
    test.write_text(test.read_text().replace("yaml_of_ours", "toml_of_ours"))
    stuart(root, "import")
    call(root, "patch", name="shop.rates:rate", old="2", new="3")
    assert stuart(root, "commit", "-m", "Another error").code == 2


def test_nobody_can_accept_a_test_that_the_draft_breaks(gate):
    files = {
        "calc.py": CALC,
        "test_calc.py": "import calc\ndef test_a(): assert calc.add(1, 2) == 3",
    }
    draft = candidate(files, {"calc.py": ("a + b", "a - b")})
    assert gate.judge(draft, whole=True, accept=True).failed == ["test_calc.py::test_a"]


def test_a_failure_that_mending_an_import_uncovers_is_new_and_can_be_accepted(gate):
    files = {
        "test_ok.py": "def test_ok(): pass",
        "test_bad.py": "import extra\ndef test_old(): assert 0",
    }
    draft = candidate(files, {"extra.py": "X = 1\n"})
    assert gate.judge(draft, whole=True).failed == ["test_bad.py::test_old"]
    assert gate.judge(draft, whole=True, accept=True).ok
    assert gate.judge(draft, whole=True).accepted == ("test_bad.py::test_old",)


def test_files_that_look_like_tests_block_if_none_ran(gate):
    draft = candidate(
        {"calc.py": CALC, "all_tests.py": "def test_it(): pass"}, {"calc.py": ("+", "-")}
    )
    assert [entry.test for entry in gate.judge(draft, whole=True).unseen] == ["all_tests.py"]
    assert gate.judge(draft, whole=True, accept=True).ok and gate.judge(draft, whole=True).ok


def test_a_server_that_is_down_blocks_though_the_drafts_new_test_fails_with_it(networked):
    with oracle("") as luck:
        files = {"db.py": luck, "test_ok.py": "def test_ok(): pass"}
        files["test_db.py"] = "import db\ndef test_old(): assert db.luck()\n"
        new = {"db.py": ("b'y'", "b'n'"), "test_new.py": "import db\ndef test_new(): db.luck()\n"}
        with_baseline(networked, draft := candidate(files, new))
    verdict = networked.judge(draft, whole=True)
    assert [entry.test for entry in verdict.unseen] == ["test_db.py::test_old"]
    assert not verdict.failures


def test_a_test_file_that_only_asserts_is_not_taken_for_no_tests(tmp_path):
    files = {
        "calc.py": "N = 1\n",
        "test_calc.py": "import calc\n\ndef check():\n    assert calc.N\n",
    }
    root = make_project(tmp_path, files)
    call(root, "patch", name="calc", old="1", new="0")
    ran = stuart(root, "commit", "-m", "Break", "--json")
    assert (ran.code, ran.json["blind"][0]["remedy"]) == (
        2,
        "stuart run python -m pytest test_calc.py",
    )


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("socket.create_connection(('127.0.0.1', PORT))", "stuart config --local ports '[PORT]'"),
        ("urllib.request.urlopen('http://localhost:PORT')", "stuart config --local ports '[PORT]'"),
        ("open('local/n.txt')", "stuart test --all --accept"),
    ],
)
@needs_bubblewrap
def test_a_remedy_gives_no_more_than_is_needed_and_turns_no_test_off(tmp_path, line, remedy):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
        test = f"import socket, urllib.request\n\ndef test_it():\n    {line}\n".replace(
            "PORT", port
        )
        ran = stuart(make_project(tmp_path, SHOP | {"test_it.py": test}), "test", "--all", "--json")
    assert ran.json["blind"][0]["remedy"] == remedy.replace("PORT", port)
