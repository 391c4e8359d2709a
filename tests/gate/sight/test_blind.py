import pytest

from stuart.errors import StuartError
from stuart.gate.digest import digest
from stuart.workspace.gate_results import GateResult
from tests.support.gates import ADD, CALC, PROJECT, candidate, skip_reruns

PYPROJECT = """
[project]
name = "calc"
dependencies = ["main-thing"]
optional-dependencies = {yaml = ["PyYAML>=6"]}
[dependency-groups]
test = ["pytest-mock"]
[tool.pytest.ini_options]
testpaths = ["tests"]
"""
NEEDY = """
import os, subprocess, sys
import pytest

def test_main(): import main_thing
def test_extra(): pytest.importorskip("yaml")
def test_plugin(mocker): pass
async def test_async(): pass
@pytest.mark.skip(reason="requires left_pad")
def test_guess(): pass
def test_exported(): os.environ["SHOP_TOKEN"]
def test_chained():
    try:
        os.environ["SHOP_URL"]
    except KeyError as error:
        raise RuntimeError("cannot start") from error
def test_program(): subprocess.run(["no-such-program"])
def test_submodule(): open("vendor/cases/one.json")

def test_honest(): assert "No module named 'x'" == ""
def test_temporary_file(tmp_path): open(tmp_path / "never-written")
def test_unwritten(): import calc.later
def test_other_platform(): pytest.importorskip("winreg")
@pytest.mark.skip(reason="requires Python 3.99")
def test_other_python(): pass
"""


def by_name(verdict):
    return {entry.test.rpartition("::")[2]: (entry.cause, entry.remedy) for entry in verdict.blind}


def test_each_blind_test_has_its_cause_and_remedy(gate, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "secret")
    monkeypatch.setenv("SHOP_URL", "secret")
    files = PROJECT | {
        "pyproject.toml": PYPROJECT,
        ".gitmodules": '[submodule "cases"]\n\tpath = vendor/cases\n',
        "tests/test_needy.py": NEEDY,
        "tests/test_image.py": "import PIL.Image\n",
        "examples/test_example.py": "def test_it(): pass\n",
    }
    verdict = gate.survey(candidate(files).tree)
    found = by_name(verdict)
    cause, remedy = found.pop("test_program")
    assert cause.startswith("the program no-such-program is not installed")
    assert remedy.endswith(" install no-such-program")
    pass_both = """stuart config --local pass_env '["SHOP_TOKEN", "SHOP_URL"]'"""
    assert found == {
        "tests/test_image.py": ("the module PIL is not installed", "stuart install --with pillow"),
        "test_main": ("the module main_thing is not installed", "stuart install"),
        "test_extra": ("the module yaml is not installed", "stuart install --extra yaml"),
        "test_plugin": (
            "the package pytest-mock, which `mocker` needs, is not installed",
            "stuart install --group test",
        ),
        "test_async": (
            "the package pytest-asyncio, which `async` needs, is not installed",
            "stuart install --with pytest-asyncio",
        ),
        "test_guess": (
            "the module left_pad is not installed (the package's name is a guess)",
            "stuart install --with left-pad",
        ),
        "test_exported": ("the variable SHOP_TOKEN is not passed to tests", pass_both),
        "test_chained": ("the variable SHOP_URL is not passed to tests", pass_both),
        "test_submodule": (
            "the submodule vendor/cases is not checked out",
            "git submodule update --init",
        ),
    }
    honest = [test.rpartition("::")[2] for test in verdict.known_failures]
    assert honest == ["test_honest", "test_temporary_file", "test_unwritten"]
    assert verdict.left_out == ("examples/test_example.py",)
    assert "Left out by pytest's settings: examples/test_example.py" in digest(verdict)
    data = GateResult.of(verdict, ok=True).as_json()
    assert data["skipped"] == 4
    assert set(data["blind"][0]) == {"test", "cause", "remedy"}


def test_what_the_draft_breaks_is_not_blind(gate):
    files = PROJECT | {"tests/test_old.py": "import absent_before\n"}
    draft = candidate(files, {"calc.py": ("return a + b", "import absent_now")})
    verdict = skip_reruns(gate).judge(draft, whole=True)
    assert verdict.failed == [ADD]
    assert "absent_now" not in str(verdict.blind)
    verdict = gate.judge(candidate(files, {"calc.py": ("a + b", "b + a")}), whole=True)
    assert verdict.ok
    assert [entry.test for entry in verdict.blind] == ["tests/test_old.py"]


def test_a_survey_does_not_raise_where_no_test_can_run(gate):
    draft = candidate(PROJECT | {"tests/conftest.py": "import os\nos.environ['SHOP_KEY']\n"})
    remedy = "stuart config --project env.SHOP_KEY VALUE"
    assert by_name(gate.survey(draft.tree)) == {
        "pytest": ("the variable SHOP_KEY is not set", remedy)
    }
    with pytest.raises(StuartError, match=f"SHOP_KEY is not set. Run `{remedy}`"):
        gate.judge(draft, whole=True)


def test_files_that_look_like_tests_are_blind_if_none_ran(gate):
    files = {"calc.py": CALC, "calc_tests.py": "def test_it(): pass\n"}
    (blind,) = gate.survey(candidate(files).tree).blind
    assert blind.test == "calc_tests.py"
    assert blind.remedy == """stuart config --project pytest_args '["calc_tests.py"]'"""


def test_a_plugin_that_does_not_fit_pytest_can_be_turned_off(gate):
    plugin = {"old_plugin.py": "def pytest_collect_file(gone): pass\n"}
    files = PROJECT | plugin | {"pytest.ini": "[pytest]\naddopts = -p old_plugin\n"}
    verdict = gate.survey(candidate(files).tree)
    assert verdict.blind[0].remedy.endswith("""'["-p", "no:old_plugin"]'""")
    assert "does not fit this pytest: the whole suite" in digest(verdict)


SKIPPING = """
import os, shutil, pytest
needs_token = pytest.mark.skipif("API_TOKEN" not in os.environ, reason="requires token")

@needs_token
def test_marked(): pass
@pytest.mark.skipif(not shutil.which("pandocx"), reason="requires pandocx")
def test_program(): pass
def test_inline():
    if not os.getenv("API_TOKEN"):
        pytest.skip("no credentials")
@pytest.mark.skipif(not os.getenv("CI"), reason="too slow at home")
def test_ci(): pass
@pytest.mark.skip(reason="out of date")
def test_on_purpose(): pass
"""


def test_a_skips_condition_says_what_it_lacks(gate):
    found = by_name(gate.survey(candidate(PROJECT | {"test_skipping.py": SKIPPING}).tree))
    assert {name: cause.partition(" is ")[0] for name, (cause, _) in found.items()} == {
        "test_marked": "the variable API_TOKEN",
        "test_program": "the program pandocx",
        "test_inline": "the variable API_TOKEN",
    }
