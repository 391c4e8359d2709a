import pytest

from stuart.gate.pytest.settings import PytestSettings
from stuart.settings import Settings
from tests.support.trees import tree_of


@pytest.mark.parametrize(
    ("section", "arguments", "tests"),
    [
        ("testpaths = test.py", [], ["test.py"]),
        ("testpaths = check*.py", [], ["checks.py"]),
        ("", ["checks.py", "--ignore", "shop.py"], ["checks.py"]),
        ("testpaths = shop.py test.py", ["--doctest-modules"], ["test.py"]),
    ],
)
def test_a_file_that_pytest_is_given_holds_tests_whatever_its_name(section, arguments, tests):
    files = {"checks.py": "", "shop.py": "", "test.py": "", "pytest.ini": f"[pytest]\n{section}\n"}
    settings = PytestSettings.of(tree_of(files), Settings(pytest_args=arguments))
    assert list(filter(settings.names_test_module, files)) == tests
