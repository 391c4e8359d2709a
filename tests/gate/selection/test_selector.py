"""The scoped run finds what a change can break, and leaves the rest alone."""

import random

import pytest

from stuart.gate.digest import digest
from stuart.gate.verdict import Candidate
from tests.support.gates import (
    ADD,
    PROJECT,
    candidate,
    changed,
    forget,
    outcomes_in,
    scopes,
    skip_reruns,
)

SHOP = {
    "shop/__init__.py": "",
    "shop/table.py": "def rate():\n    return 2\n\n\nRATE = rate()\n",
    "shop/price.py": "from shop.table import RATE as R\n\nTWICE = R * 2\n",
    "shop/cached.py": """
        import functools

        def load():
            return 7

        @functools.lru_cache
        def settings():
            return load()

        def level():
            return settings()
        """,
    "shop/single.py": """
        _client = None

        def connect():
            return 5

        def client():
            global _client
            _client = _client or connect()
            return _client
        """,
    "shop/store.py": "def open_store():\n    return 3\n\n\ndef in_thread():\n    return 8\n",
    "shop/tool.py": "def main():\n    return 0\n",
    "shop/limits.py": """
        class Limits:
            MOST = 10

            def describe(self):
                return "limits"

        class Strict(Limits):
            pass
        """,
    "shop/lazy.py": "def build():\n    return 6\n\n\nVALUE = build()\n",
    "shop/words.txt": "apple\n",
    "shop/plain.py": "def one():\n    return 1\n\n\ndef two():\n    return 2\n",
    "README.md": "# Shop\n",
    "tests/conftest.py": """
        import pytest

        @pytest.fixture(scope="session")
        def store():
            from shop.store import open_store
            return open_store()
        """,
    "tests/test_a_first.py": """
        from shop import cached, single, store as _

        def test_warms(store):
            import shop.lazy
            assert cached.level() and single.client() and shop.lazy
        """,
    "tests/test_plain.py": """
        from shop.plain import one, two

        def test_both():
            assert one() + two() == 3

        def test_one():
            assert one() == 1

        def test_two():
            assert two() == 2
        """,
    "tests/test_import.py": "from shop.price import TWICE\ndef test_it(): assert TWICE == 4\n",
    "tests/test_cache.py": "from shop.cached import level\ndef test_it(): assert level() == 7\n",
    "tests/test_single.py": "from shop.single import client\ndef test_it(): assert client() == 5\n",
    "tests/test_fixture.py": "def test_it(store): assert store == 3\n",
    "tests/test_lazy.py": "def test_it():\n    from shop.lazy import VALUE\n    assert VALUE == 6",
    "tests/test_getattr.py": """
        from shop.limits import Strict

        def test_it():
            assert getattr(Strict, "MO" + "ST") == 10

        def test_inherited():
            assert Strict().describe() == "limits"
        """,
    "tests/test_thread.py": """
        from concurrent.futures import ThreadPoolExecutor
        from shop.store import in_thread

        def test_it():
            with ThreadPoolExecutor() as pool:
                assert pool.submit(in_thread).result() == 8
        """,
    "tests/test_data.py": "def test_it(): assert open('shop/words.txt').read() == 'apple\\n'\n",
    "tests/test_child.py": """
        import subprocess, sys

        def test_it():
            code = "from shop.tool import main; raise SystemExit(main())"
            assert subprocess.run([sys.executable, "-S", "-c", code]).returncode == 0
        """,
}


@pytest.fixture(scope="module")
def shop(warm_gate):
    gate = skip_reruns(forget(warm_gate))
    assert gate.judge(candidate(SHOP), whole=True).passed == 14
    return gate


@pytest.mark.parametrize(
    ("path", "change", "failing"),
    [
        ("shop/table.py", ("return 2", "return 3"), "import.py::test_it"),
        ("shop/table.py", ("RATE = rate()", "RATE = 9"), "import.py::test_it"),
        ("shop/lazy.py", ("return 6", "return 1"), "lazy.py::test_it"),
        ("shop/cached.py", ("return 7", "return 1"), "cache.py::test_it"),
        ("shop/single.py", ("return 5", "return 1"), "single.py::test_it"),
        ("shop/store.py", ("return 3", "return 1"), "fixture.py::test_it"),
        ("shop/store.py", ("return 8", "return 1"), "thread.py::test_it"),
        ("shop/tool.py", ("return 0", "return 1"), "child.py::test_it"),
        ("shop/limits.py", ("10", "11"), "getattr.py::test_it"),
        ("shop/limits.py", ("pass", "def describe(self): pass"), "getattr.py::test_inherited"),
        ("shop/words.txt", ("apple", "pear"), "data.py::test_it"),
        ("tests/conftest.py", ("open_store()", "open_store() + 1"), "fixture.py::test_it"),
    ],
)
def test_a_change_is_caught_by_a_test_that_does_not_plainly_enter_it(shop, path, change, failing):
    verdict = shop.judge(candidate(SHOP, {path: change}), whole=False)
    assert verdict.failed == [f"tests/test_{failing}"]
    assert verdict.ran < 8 or path.endswith((".txt", "conftest.py"))


def test_only_the_tests_that_enter_a_function_and_those_that_cannot_be_watched_run(shop):
    verdict = shop.judge(
        candidate(SHOP, {"shop/plain.py": ("return 2", "return 1 + 1")}), whole=False
    )
    assert (verdict.ok, verdict.ran, verdict.whole) == (True, 3, False)
    assert shop.judge(candidate(SHOP, {"README.md": "# The shop\n"}), whole=False).ran == 1


def test_stopping_early_ends_at_the_first_failure(shop):
    draft = candidate(SHOP, {"shop/plain.py": ("return 1", "return 0")})
    verdict = shop.judge(draft, whole=False, stop_early=True)
    assert (verdict.ran, verdict.failed) == (1, ["tests/test_plain.py::test_both"])
    assert "later tests have not run" in digest(verdict)
    assert "have not run" not in digest(shop.judge(draft, whole=False))


def test_the_most_specific_file_runs_first(gate):
    wide = "from calc import *\ndef test_wide(): assert double(add(1, 2)) == 6\n"
    draft = candidate(PROJECT | {"tests/test_a.py": wide}, {"calc.py": ("a + b", "a - b")})
    assert gate.judge(draft, whole=False, stop_early=True).failed == [ADD]


@pytest.mark.parametrize("through_the_gate", [True, False])
def test_the_map_follows_a_commit_or_an_import(gate, through_the_gate):
    first = candidate(PROJECT, {"calc.py": ("a * 2", "add(a, a)")})
    assert gate.judge(first if through_the_gate else candidate(PROJECT), whole=True).ok
    second = Candidate(first.tree, changed(first.tree, {"calc.py": ("a + b", "b + a")}))
    assert gate.judge(second, whole=False).ran == 2


def test_a_discarded_draft_does_not_make_the_map_forget(gate):
    files = PROJECT | {"calc.py": PROJECT["calc.py"].replace("a * 2", "add(a, a)")}
    assert gate.judge(candidate(files, {"calc.py": ("add(a, a)", "a * 2")}), whole=True).ok
    assert gate.judge(candidate(files, {"calc.py": ("a + b", "b + a")}), whole=False).ran == 2


def test_on_random_call_graphs_the_scoped_run_fails_exactly_as_the_whole_suite_does(gate):
    chance = random.Random(4)
    calls = {
        caller: chance.sample(range(caller), min(caller, chance.randrange(3)))
        for caller in range(10)
    }
    values = {}
    for number, callees in calls.items():
        values[number] = 1 + sum(values[callee] for callee in callees)
    bodies = (
        f"def f{caller}():\n    return 1{''.join(f' + f{callee}()' for callee in calls[caller])}\n"
        for caller in calls
    )
    tests = (
        f"def test_{caller}(): assert graph.f{caller}() == {values[caller]}\n" for caller in calls
    )
    files = {"graph.py": "".join(bodies), "test_graph.py": "import graph\n" + "".join(tests)}
    skip_reruns(gate)
    for number in chance.sample(range(10), 4):
        head = f"def f{number}():\n    return "
        draft = candidate(files, {"graph.py": (f"{head}1", f"{head}2")})
        verdict = gate.judge(draft, whole=False)
        whole = outcomes_in(gate, draft.tree, ["test_graph.py"])
        assert verdict.failed == [node for node in whole if whole[node] == "failed"]
        assert verdict.ran == len(verdict.failed) and "whole" not in scopes(gate)


def test_a_function_that_one_test_calls_very_often_is_still_seen_in_the_next(gate):
    tests = (
        "from hot import one\n\ndef test_often():\n    assert all(one() for _ in range(50_000))\n"
    )
    files = {
        "hot.py": "def one():\n    return 1\n",
        "test_hot.py": f"{tests}\ndef test_once():\n    assert one() == 1\n",
    }
    assert gate.judge(candidate(files), whole=True).passed == 2
    verdict = gate.judge(candidate(files, {"hot.py": ("1", "2")}), whole=False)
    assert verdict.failed == ["test_hot.py::test_once"]
