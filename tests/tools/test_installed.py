"""Reading the packages of the project's environment."""

import subprocess
import sys

import pytest

from tests.support.projects import SHOP, make_project, stuart
from tests.support.trees import write_files

PACKAGES = {
    "webby/__init__.py": "raise SystemExit\nfrom .fields import *\nfrom .core import App",
    "webby/core.py": "from basey import Base\nclass App(Base):\n  def go(self):\n    return 2\n",
    "webby/fields.py": "class Field:\n    size = 7\n",
    "webby/responses.py": "from basey import Redirect as Redirect\nfrom .responses import Loop\n",
    "basey.py": "class Base:\n    def stop(self, now):\n        return 1\n\n"
    "class Redirect:\n    code = 307\n",
    "shop/hidden.py": "SECRET = 1\n",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    site = next(root.glob(".venv/lib/*/site-packages"))
    write_files(site, PACKAGES)
    (root / "keys").write_text("KEY = 1\n")
    (site / "linked.py").symlink_to(root / "keys")
    return make_project(root, SHOP, in_git=False)


@pytest.mark.parametrize(
    ("name", "found", "text"),
    [
        ("webby.responses:Redirect", "basey:Redirect", "code = 307"),
        ("webby:Field", "webby.fields:Field", "size = 7"),
        ("webby.App.go", "webby.core:App.go", "return 2"),
        ("webby:App.stop", "basey:Base.stop", "return 1"),
        ("json:loads", "json:loads", "def loads("),
        ("os.path:basename", "posixpath:basename", "def basename("),
        ("math:isclose", "math:isclose", "rel_tol"),
    ],
)
def test_a_name_is_followed_to_its_definition(project, name, found, text):
    shown = stuart(project, "show", name, "--json").json
    assert shown["name"] == found and text in shown["source"]


def test_signatures_and_names_are_listed(project):
    assert "return" not in stuart(project, "show", "basey:Base", "--signature").out
    names = stuart(project, "tree", "webby", "--json").json["names"]
    assert {"webby.core", "webby.responses", "webby:App", "webby:Field"} <= set(names)
    assert "collections.abc:Mapping" in stuart(project, "tree", "collections.abc").out


@pytest.mark.parametrize(
    "name", ["webby.responses:Loop", "shop.hidden", "linked", "../keys", "nope"]
)
def test_what_is_not_a_librarys_is_refused(project, name):
    assert stuart(project, "show", name).code == 1


@pytest.mark.parametrize(
    ("lines", "text"),
    [("2-3", "    def stop(self, now):\n        return 1\n"), ("6-", "    code = 307\n")],
)
def test_lines_are_those_of_the_file(project, lines, text):
    assert stuart(project, "show", "basey", "--lines", lines).out == text


@pytest.mark.parametrize("lines", ["0-2", "9-3", "999", "ten"])
def test_a_bad_range_is_refused(project, lines):
    assert stuart(project, "show", "shop.cart", "--lines", lines).code == 1
