"""Tests behave as they do under the project's own command."""

import shlex
import textwrap

import pytest

from stuart.gate.digest import digest
from stuart.gate.sight.remedies import command_to_show
from stuart.settings import Settings
from tests.support.gates import PROJECT, candidate, gate_in, skip_reruns
from tests.support.projects import SHOP, make_project, opened, stuart
from tests.support.trees import write_files

UNITTEST = """
import unittest
from calc import add

class Adding(unittest.TestCase):
    def test_it(self):
        self.assertEqual(add(1, 2), 3)
"""
PROFILING = """
import cProfile, sys
from calc import add

def test_pausing():
    before = sys.getprofile()
    assert before is None
    sys.setprofile(None)
    sys.setprofile(before)
    assert add(1, 2) == 3

def test_profiling():
    with cProfile.Profile() as profile:
        add(1, 2)
    assert profile.getstats()

def test_style(pytestconfig):
    assert pytestconfig.style != "native"
"""
DJANGO = {
    "site/manage.py": """
        import os, sys
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
        from django.core.management import execute_from_command_line
        execute_from_command_line(sys.argv)
    """,
    "site/settings.py": """
        import sys
        INSTALLED_APPS, DEBUG, TEST_RUNNER = ["notes"], True, "runner.Runner"
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "/no/real.db"}}
        TESTING = "test" in sys.argv
    """,
    "site/runner.py": """
        from django.conf import settings
        from django.test.runner import DiscoverRunner

        class Runner(DiscoverRunner):
            def __init__(self, **options):
                settings.FROM_RUNNER = True
                super().__init__(**options)
    """,
    "site/notes/__init__.py": "",
    "site/notes/models.py": """
        from django.db import models

        class Note(models.Model):
            text = models.TextField()

        def count():
            return Note.objects.count()

        def test_view(request):
            pass
    """,
    "site/notes/tests.py": """
        from django.conf import settings
        from django.test import TestCase, TransactionTestCase
        from notes.models import Note, count, test_view

        assert settings.TESTING and settings.FROM_RUNNER and not settings.DEBUG

        class TestMixin:
            def test_count(self):
                Note.objects.create(text="a")
                self.assertEqual(count(), 1)

        class Flushing(TestMixin, TransactionTestCase):
            def tearDown(self):
                settings.FLUSHED = True

        class RollingBack(TestMixin, TestCase):
            def test_empty(self):
                self.assertFalse(Note.objects.exists() or hasattr(settings, "FLUSHED"))
    """,
}


def test_unittest_files_are_run_and_protected_where_pytest_has_no_settings(gate):
    files = {"calc.py": PROJECT["calc.py"], "tests.py": UNITTEST, "testimonials.py": "1 / 0"}
    broken = candidate(files, {"calc.py": ("a + b", "a - b")})
    assert skip_reruns(gate).judge(broken, whole=True).failed == ["tests.py::Adding::test_it"]
    assert gate.is_test(broken.tree, "tests.py")
    assert not gate.is_test(broken.tree, "testimonials.py")


def test_profilers_and_the_traceback_style_are_as_under_plain_pytest(gate):
    conftest = "def pytest_configure(config):\n    config.style = config.option.tbstyle\n"
    files = PROJECT | {"tests/test_profiling.py": PROFILING, "conftest.py": conftest}
    assert set(gate.outcomes(candidate(files).base).values()) == {"passed"}
    broken = candidate(files, {"calc.py": ("a + b", "a - b")})
    failed = skip_reruns(gate).judge(broken, whole=False).failed
    assert "tests/test_profiling.py::test_pausing" in failed


def test_django_runs_with_its_own_runner_order_and_database(tmp_path):
    with gate_in(tmp_path) as gate:
        names = "RollingBack::test_count", "RollingBack::test_empty", "Flushing::test_count"
        assert gate.outcomes(candidate(DJANGO).base) == {
            f"site/notes/tests.py::{name}": "passed" for name in names
        }
        broken = candidate(DJANGO, {"site/notes/models.py": (".count()", ".count() + 1")})
        verdict = skip_reruns(gate).judge(broken, whole=False)
        assert (verdict.ran, len(verdict.failed)) == (2, 2)
        invalid = candidate(
            DJANGO, {"site/notes/models.py": ("TextField()", "CharField(max_length=-1)")}
        )
        assert "max_length" in digest(gate.judge(invalid, whole=True))


@pytest.mark.parametrize("testpaths", ["", "testpaths = checks"])
def test_a_nested_project_runs_from_its_folder_with_its_settings(tmp_path, lean_python, testpaths):
    files = {
        "back/pytest.ini": f"[pytest]\npython_functions = check\n{testpaths}",
        "back/app.py": "TEXT = open('data.txt').read()",
        "back/data.txt": "",
        "back/checks/test_app.py": "import app\ndef check_it(): pass",
        "back/other/test_more.py": "def check_more(): pass",
    }
    with gate_in(tmp_path, python=lean_python, test_folder="./back/") as gate:
        outcomes = gate.outcomes(candidate(files).base)
    assert outcomes.pop("back/checks/test_app.py::check_it") == "passed"
    assert list(outcomes) == ([] if testpaths else ["back/other/test_more.py::check_more"])


def test_a_test_past_a_cap_is_named(tmp_path, lean_python):
    endless = (
        "import time\ndef test_it():\n    open('big', 'w').write('x' * 2**25)\n    time.sleep(50)"
    )
    with gate_in(tmp_path, python=lean_python, disk_mb=16) as gate:
        verdict = gate.judge(candidate(PROJECT, {"tests/test_a.py": endless}), whole=True)
    assert verdict.failed == ["tests/test_a.py::test_it"]
    assert "(the disk_mb setting)" in verdict.failures[0].error


def test_a_passed_value_is_masked_in_a_tests_id(tmp_path, lean_python, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "dummy-token-1234")
    test = "import os, pytest\n@pytest.mark.parametrize('x', [os.environ['SHOP_TOKEN']])\n"
    tree = candidate({"test_a.py": f"{test}def test_it(x): os._exit(1)"}).base
    with gate_in(tmp_path, python=lean_python, pass_env=["SHOP_TOKEN"]) as gate:
        assert gate.outcomes(tree) == {"test_a.py::test_it[[$SHOP_TOKEN]]": "error"}


def test_a_django_library_is_run_with_the_settings_that_it_names(tmp_path):
    files = {
        path.removeprefix("site/"): text for path, text in DJANGO.items() if "manage" not in path
    }
    files["sample_site/manage.py"] = "import django; 1 / 0"
    with gate_in(tmp_path, env={"DJANGO_SETTINGS_MODULE": "settings"}) as gate:
        assert list(gate.outcomes(candidate(files).base).values()) == ["passed"] * 3


def test_a_test_can_make_a_git_commit(gate):
    command = "git init -q && git commit -q --allow-empty -m Start"
    test = (
        f"import os\ndef test_it(tmp_path): assert not os.system(f'cd {{tmp_path}} && {command}')"
    )
    assert gate.outcomes(candidate({"test_a.py": test}).base) == {"test_a.py::test_it": "passed"}


def test_the_command_that_shows_a_django_test_is_djangos_own(tmp_path):
    root = make_project(tmp_path, {path: textwrap.dedent(text) for path, text in DJANGO.items()})
    with opened(root) as workspace:
        test = "site/notes/tests.py::RollingBack::test_count"
        command = command_to_show(workspace.tree, workspace.settings, [test])
    ran = stuart(root, "run", "--json", *command.split()[2:])
    assert ran.code == 0 and "Ran 1 test" in ran.json["output"]


def test_the_command_that_shows_a_test_has_the_gates_folder_and_arguments(tmp_path):
    root = make_project(tmp_path, {"back/a.py": '""">>> open("a.py").close()"""\n'})
    settings = Settings(test_folder="back", pytest_args=["--doctest-modules"])
    with opened(root) as workspace:
        command = command_to_show(workspace.tree, settings, ["back/a.py::a"])
    ran = stuart(root, "run", "--json", *shlex.split(command)[2:])
    assert "1 passed" in ran.json["output"]


@pytest.mark.parametrize("folder", ["", "back/"])
def test_ignored_static_files_are_named_and_the_remedy_gives_them_to_the_tests(tmp_path, folder):
    test = """import os

def test_page():
    if not os.path.exists("static/staticfiles.json"):
        raise ValueError("Missing staticfiles manifest entry for 'a.css'")
"""
    files = {folder + path: text for path, text in (SHOP | {"test_page.py": test}).items()}
    root = make_project(tmp_path, files | {".gitignore": "static/\n"}, in_place=True)
    stuart(root, "config", "--project", "test_folder", folder)
    remedy = stuart(root, "test", "--all", "--json").json["blind"][0]["remedy"]
    assert remedy == f"python {folder}manage.py collectstatic --noinput"
    write_files(root, {f"{folder}static/staticfiles.json": "{}"})
    remedy = stuart(root, "test", "--all", "--json").json["blind"][0]["remedy"]
    stuart(root, *shlex.split(remedy)[1:])
    assert stuart(root, "test", "--all", "--json").json["passed"] == 4
