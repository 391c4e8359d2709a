import os
import subprocess
import sys

import pytest

from tests.support.environments import make_wheel, use_only_wheels_in
from tests.support.projects import SHOP, call, git, make_project, stuart
from tests.support.trees import write_files


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A project that needs a package which is not installed."""
    monkeypatch.setenv("STUART_BACKEND", "ollama")
    monkeypatch.setenv("STUART_SANDBOX", "off")
    return make_project(tmp_path / "shop", SHOP | {"requirements.txt": "alpha\n"})


def test_doctor_names_each_problem_and_its_remedy_in_plain_words(root):
    write_files(root, {"stuart.toml": "network = true\n"})
    ran = stuart(root, "doctor")
    assert (ran.code, ran.err) == (2, "See to: settings, dependencies.\n")
    assert "Ignored network in stuart.toml" in ran.out
    assert "missing: alpha. Run `stuart install`." in ran.out


def test_install_mends_what_doctor_found_missing(root, tmp_path, monkeypatch):
    wheels = use_only_wheels_in(tmp_path / "wheels", monkeypatch)
    make_wheel(wheels, "pytest", "8.0", files={"pytest.py": "__version__ = '8.0'\n"})
    ran = stuart(root, "install", "--json")
    assert ran.code == 2 and "alpha" in ran.json["error"]
    make_wheel(wheels, "alpha")
    assert stuart(root, "install", "--json").json == {"installed": ["alpha==1.0", "pytest==8.0"]}
    ran = stuart(root, "doctor", "--json")
    assert (ran.code, ran.json["ok"]) == (0, True)
    assert git(root, "status", "--porcelain") == ""


def test_a_project_started_empty_runs_under_plain_pytest_and_stays_clean(tmp_path):
    git(tmp_path, "init", "-q")
    stuart(tmp_path, "init")
    stuart(tmp_path, "config", "mypy", "false", "--project")
    call(tmp_path, "put", target="shop.cart", source=SHOP["shop/cart.py"])
    call(tmp_path, "put", target="tests.test_cart", source=SHOP["tests/test_cart.py"])
    assert stuart(tmp_path, "commit", "-m", "Add a cart").code == 0
    plain = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q"]
    ran = subprocess.run(command, cwd=tmp_path / "rendered", env=plain, capture_output=True)
    assert b"3 passed" in ran.stdout
    assert git(tmp_path, "status", "--porcelain") == ""
    assert stuart(tmp_path, "check").code == 0
