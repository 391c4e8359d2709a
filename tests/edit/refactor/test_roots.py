"""Refactorings in projects whose code is not imported from the top or from `src/`."""

import pytest

from stuart.edit.move import move
from stuart.edit.put import put
from stuart.edit.remove import remove
from stuart.edit.rename import rename
from stuart.errors import Refused

USER = "from core.db import connect\n\nconnect()\n"
SETUP = "from setuptools import setup\nsetup(package_dir={'': 'lib'})\n"
LAYOUTS = [
    ("libs/my-core/src/core", {"libs/my-core/pyproject.toml": ""}),
    ("libs/core/core", {"libs/core/setup.cfg": "[metadata]\n"}),
    ("backend/core", {"backend/manage.py": "environ['DJANGO_SETTINGS_MODULE'] = 'x'\n"}),
    (
        "examples/a/core",
        {
            "pyproject.toml": "[tool.uv.workspace]\nmembers = ['examples/*']\n",
            "examples/a/pyproject.toml": "",
        },
    ),
    ("lib/core", {"pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['.', './lib/']\n"}),
    ("lib/core", {"pytest.ini": "\ufeff[pytest]\r\npythonpath =\r\n  other\r\n  lib\r\n"}),
    ("lib/core", {"pyproject.toml": "[tool.setuptools.packages.find]\nwhere = ['lib']\n"}),
    ("lib/core", {"pyproject.toml": "[tool.poetry]\npackages = [{include='core', from='lib'}]\n"}),
    ("lib/core", {"pyproject.toml": "[tool.hatch.build.targets.wheel]\npackages=['lib/core']\n"}),
    ("lib/core", {"setup.cfg": "[options]\rpackage_dir =\r    = lib\r"}),
    ("lib/core", {"setup.py": SETUP}),
    ("code", {"pyproject.toml": "[tool.setuptools]\npackage-dir = {core = 'code'}\n"}),
]
WORKSPACE = {
    "libs/core/pyproject.toml": "",
    "libs/core/src/core/__init__.py": "",
    "libs/core/src/core/pool.py": "SIZE = 1\n",
    "libs/core/src/core/db.py": "from .pool import SIZE\n\n\ndef connect():\n    return SIZE\n",
    "libs/core/src/core/api.py": "from .db import connect\n\nconnect()\n",
    "apps/web/pyproject.toml": "",
    "apps/web/web/__init__.py": "",
    "apps/web/web/main.py": USER,
}


@pytest.mark.parametrize(("folder", "settings"), LAYOUTS)
def test_each_declared_root_is_known(project_of, folder, settings):
    files = {f"{folder}/__init__.py": "", f"{folder}/db.py": "def connect(): 1\n"}
    project = project_of(settings | files | {"web/main.py": USER})
    with pytest.raises(Refused, match="still used by web.main"):
        project.do(remove, "core.db:connect")
    project.do(rename, "core.db:connect", "attach")
    project.do(rename, "core.db", "store")
    project.do(move, "core.store:attach", "core.links")
    assert project["web/main.py"] == "from core.links import attach\n\nattach()\n"
    assert project[f"{folder}/links.py"] == "def attach(): 1\n"
    assert project.tree.differences(project.base) == sorted(
        [f"{folder}/db.py", f"{folder}/links.py", f"{folder}/store.py", "web/main.py"]
    )


def test_a_move_within_a_member_keeps_relative_imports(project_of):
    project = project_of(WORKSPACE)
    assert project.do(move, "core.db:connect", "core.links").warnings == ()
    assert project["libs/core/src/core/links.py"].startswith("from .pool import SIZE\n")
    assert project["libs/core/src/core/api.py"].startswith("from .links import connect\n")


@pytest.mark.parametrize("name", ["core.db:connect", "core.db"])
def test_a_move_to_another_member_makes_imports_absolute(project_of, name):
    project = project_of(WORKSPACE)
    project.do(move, name, "web.links")
    assert project["apps/web/web/links.py"].startswith("from core.pool import SIZE\n")
    assert project["libs/core/src/core/api.py"].startswith("from web.links import connect\n")


def test_the_advice_for_an_undefined_name_can_be_imported(project_of):
    project = project_of(WORKSPACE)
    project.do(put, "web.other", "def f():\n    return SIZE\n")
    (note,) = project.advice()
    assert note.endswith("Add `from core.pool import SIZE`.")


def test_each_member_means_its_own_package(project_of):
    files = {}
    for member in "ab":
        files |= {f"{member}/pyproject.toml": "", f"{member}/core/db.py": "def connect(): 1\n"}
        files[f"{member}/tests/test_db.py"] = USER
    project = project_of(files | {"tool.py": USER})
    edit = project.do(rename, "a/core/db.py:connect", "attach")
    assert sorted(edit.changes) == ["a/core/db.py", "a/tests/test_db.py"]
    assert edit.warnings == ("Left an import that Stuart cannot follow: tool.py:1",)


@pytest.mark.parametrize("marker", ["tests/data/pyproject.toml", "tests/data/setup.py"])
def test_a_sample_project_does_not_stand_in_for_an_installed_package(project_of, marker):
    files = {marker: "def run(): 1\n", "tests/data/yaml.py": "", "m.py": "import yaml\n"}
    assert "m.py" not in project_of(files).do(rename, "tests/data/yaml.py", "other").changes


def test_a_neighbour_of_a_script_is_imported_as_before(project_of):
    user = "import helpers\nfrom helpers import f\n\nhelpers.f(), f()\n"
    project = project_of({"tests/helpers.py": "def f(): 1\n", "tests/test_a.py": user})
    project.do(rename, "tests.helpers", "support")
    assert project["tests/test_a.py"] == user.replace("helpers", "support")
    project.do(move, "tests.support:f", "tests.more")
    assert project["tests/test_a.py"] == "import more\nfrom more import f\n\nmore.f(), f()\n"


def test_an_import_through_a_changed_path_is_listed(project_of):
    user = "import sys\nsys.path.append('lib')\n" + USER
    project = project_of({"lib/core/db.py": "def connect(): 1\n", "tools/run.py": user})
    assert project.do(remove, "lib.core.db:connect").warnings[0].endswith("tools/run.py:3")


def test_a_namespace_package_may_span_members(project_of):
    files = {f"{member}/pyproject.toml": "" for member in "ab"}
    files |= {"a/ns/a/__init__.py": "from ns.b import f\n\nf()\n"}
    project = project_of(files | {"b/ns/b/__init__.py": "def f(): 1\n"})
    edit = project.do(move, "ns.b:f", "ns.b.more")
    assert sorted(edit.changes) == ["a/ns/a/__init__.py", "b/ns/b/__init__.py", "b/ns/b/more.py"]
    assert project["a/ns/a/__init__.py"] == "from ns.b.more import f\n\nf()\n"
