import pytest

from stuart.agent.objections import assertless_tests
from tests.support.trees import tree_of

SMOKE = "def test_runs():\n    print(1)\n"
CHECKING = "def test_runs():\n    assert print(1) is None\n"


@pytest.mark.parametrize(
    ("before", "after", "is_refused"),
    [
        ("", SMOKE, True),
        ("", "def test_fixture():\n    assert 'yes'\n", True),
        ("", "import pytest\n@pytest.fixture\ndef test_data():\n    return 1\n", False),
        ("", "class TestA(Base):\n    def test_a(self):\n        self.flakes('x')\n", False),
        (CHECKING, SMOKE, True),
        (SMOKE, SMOKE.replace("1", "2"), False),
    ],
)
def test_a_test_must_check_something_unless_it_never_did(before, after, is_refused):
    trees = (tree_of({"tests/test_a.py": text}) for text in (before, after))
    assert (assertless_tests(*trees) is not None) == is_refused
