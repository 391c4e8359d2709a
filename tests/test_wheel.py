"""Stuart as a user installs it."""

import re
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.support.environments import make_venv

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The site-packages of an environment with the wheel, which borrows its dependencies."""
    folder = tmp_path_factory.mktemp("installed")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    site = make_venv(folder / "venv")
    zipfile.ZipFile(wheel).extractall(site)
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return site


def python_of(site):
    return site.parents[2] / "bin/python"


def library_examples():
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S)
    assert len(examples) == 2
    return examples


def test_the_wheel_holds_all_data_and_works_away_from_the_checkout(site, tmp_path):
    sources = (path for path in (ROOT / "stuart").rglob("*") if "__pycache__" not in path.parts)
    assert [path for path in sources if not (site / path.relative_to(ROOT)).exists()] == []

    code = "import stuart; stuart.Project.init('new'); print(stuart.store.migrate.MIGRATIONS)"
    printed = subprocess.check_output([python_of(site), "-c", code], cwd=tmp_path, text=True)
    assert Path(printed.strip()) == site / "stuart/store/migrations"
    assert (tmp_path / "new/stuart.db").is_file()


def test_the_library_examples_run_from_the_wheel(site, tmp_path, monkeypatch):
    monkeypatch.setenv("STUART_PYTHON", sys.executable)
    for example in library_examples():
        subprocess.run([python_of(site), "-c", example], cwd=tmp_path, check=True)
    assert "def count" in (tmp_path / "shop/rendered/cart.py").read_text()


def test_the_library_examples_pass_strict_mypy_and_mistakes_do_not(site, tmp_path):
    for number, example in enumerate(library_examples()):
        (tmp_path / f"example_{number}.py").write_text(example)
    (tmp_path / "mistakes.py").write_text(
        "import stuart\n"
        "stuart.Project().log().commits[0].mesage\n"
        "stuart.Project().ask().usage.roles['coder'].requests.upper()\n"
        "stuart.Project().test(everything=True)\n"
        "stuart.Nonesuch\n"
    )
    mypy = [sys.executable, "-m", "mypy", "--strict", f"--python-executable={python_of(site)}", "."]
    report = subprocess.run(mypy, cwd=tmp_path, capture_output=True, text=True).stdout
    places = re.findall(r"^(\S+): error:", report, re.MULTILINE)
    assert places == [f"mistakes.py:{line}" for line in (2, 3, 4, 5)], report
