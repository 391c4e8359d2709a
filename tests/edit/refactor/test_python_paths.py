"""A string changes only where it is provably a Python path. Each § is a place that must change."""

import pytest

from stuart.edit.move import move
from stuart.edit.remove import remove
from stuart.edit.rename import rename

DB = """\
host = "x"
LIMIT = 1
def connect(): 1
def backup(): 1
class Router:
    def route(self): 1
"""
APP = {"app/__init__.py": "", "app/db.py": DB}
PATHS = [
    ("u.py", "from unittest import mock\nmock.patch('§.connect')\n"),
    ("u.py", "from unittest.mock import patch as fake\nfake(target='§.sqlite3.connect')\n"),
    ("u.py", "def test(monkeypatch): monkeypatch.setattr('§.host', 'y')\n"),
    ("u.py", "import importlib\nimportlib.import_module('§')\n"),
    ("u.py", "import sys\nsys.modules['§']\n"),
    ("u.py", "from django.urls import include\ninclude('§')\n"),
    ("u.py", "run([python, '-m', '§'])\n"),
    ("u.py", "run([python, '-c', 'from § import connect; connect()'])\n"),
    ("u.py", "environ.setdefault('DJANGO_SETTINGS_MODULE', '§')\n"),
    ("u.py", "pytest_plugins = ['other', '§']\nROOT_URLCONF = '§'\n"),
    ("u.py", "DATABASE_ROUTERS = ['§.Router']\nWSGI_APPLICATION = '§.host'\n"),
    ("u.py", "JOBS = ['§.connect', '§:backup', '§.LIMIT', '§.Router.route']\n"),
    ("u.py", "def f(router: '§.Router'): 'See :mod:`§` and §.connect.'\n"),
    ("setup.py", "setup(entry_points={'console_scripts': ['db = §:connect']})\n"),
    ("pyproject.toml", "[project.scripts]\ndb = '§:connect'\n"),
    ("pyproject.toml", '[project.entry-points.pytest11]\ndb = "§"\n'),
    ("setup.cfg", "[options.entry_points]\nconsole_scripts =\n    db = §:connect\n"),
    ("job.yml", "handler: §.backup\nplugins:\n- other\n- §\nclass: §.Router\n"),
    ("launch.json", '{\n  "module": "§"\n}\n'),
    (".github/workflows/release.yml", "run: python -m §\n"),
    ("README.md", "`from § import connect`, `import §`, `§.connect`, §.backup()\n\n::: §\n"),
    ("docs/api.rst", ".. automodule:: §\n\n>>> import §\n>>> §.connect()\n"),
]
NOT_PATHS = [
    ("u.py", "sqlite3.connect('app.db')\n"),
    ("u.py", "FILE = 'app.db'\n"),
    ("u.py", "URL = 'sqlite:///app.db'\n"),
    ("u.py", "URL = f'sqlite:///{folder}/app.db?mode=ro'\n"),
    ("u.py", "URL = 'postgres://me@app.db.connect:5432/shop'\n"),
    ("u.py", "PLACE = 'app.db.example.com'\n"),
    ("u.py", "COPY = 'app.db.backup'\n"),
    ("u.py", "COPY = 'app.db-journal'\n"),
    ("u.py", "COPY = f'app.db.{number}'\n"),
    ("u.py", "OPTION = 'app.db.host'\n"),
    ("u.py", "statsd.incr('app.db.connect')\n"),
    ("u.py", "METRIC = 'app.db.connect'\n"),
    ("u.py", "logging.getLogger('app.db')\n"),
    ("u.py", "client.patch('app.db')\n"),
    ("u.py", "from unittest.mock import patch\npatch('other.FILE', 'app.db')\n"),
    ("u.py", "print('Could not import app.db into the archive')\n"),
    ("u.py", "'''The data lives in app.db.'''\n"),
    ("config.yml", "database: app.db\n"),
    ("config.yml", "backend: app.db\n"),
    ("config.yml", "plugins:\n  - other\nvolumes:\n  - app.db\n"),
    ("config.yml", "upstream: app.db:5432\n"),
    ("config.toml", "[plugins]\nx = 1\n[store]\nplace = 'app.db'\n"),
    (".gitignore", "app.db\n"),
    ("README.md", "Delete `app.db` to start again.\n"),
    ("run.sh", "python -m other app.db\n"),
]


@pytest.mark.parametrize(("path", "text"), PATHS)
def test_a_python_path_follows_its_module(project_of, path, text):
    project = project_of(APP | {path: text.replace("§", "app.db")})
    edit = project.do(rename, "app.db", "store")
    assert project[path] == text.replace("§", "app.store")
    assert edit.warnings == ()


@pytest.mark.parametrize(("path", "text"), NOT_PATHS)
def test_anything_else_is_left_and_listed(project_of, path, text):
    project = project_of(APP | {path: text})
    (warning,) = project.do(rename, "app.db", "store").warnings
    assert project[path] == text
    assert warning.endswith(f"{path}:{text[: text.rindex('app.db')].count(chr(10)) + 1}")


@pytest.mark.parametrize(("operation", "new"), [(rename, "database"), (move, "models")])
def test_a_global_that_is_spelled_like_a_file_leaves_the_file_alone(project_of, operation, new):
    files = {"u.py": "FILE = 'app.db'\n", "Dockerfile": "RUN chown app:db app.db\n"}
    project = project_of(files | {"app.py": "db = 1\n"})
    (warning,) = project.do(operation, "app:db", new).warnings
    assert {path: project[path] for path in files} == files
    assert warning.endswith("u.py:1, Dockerfile:1")


def test_a_server_is_told_the_new_name_of_its_application(project_of):
    project = project_of({"site_app.py": "app = 1\n", "Procfile": "web: gunicorn site_app:app\n"})
    project.do(rename, "site_app:app", "wsgi")
    assert project["Procfile"] == "web: gunicorn site_app:wsgi\n"


def test_a_top_level_module_is_not_the_start_of_a_file_name(project_of):
    text = "import importlib\nimportlib.import_module('§')\nopen('db.sqlite3')\n"
    notes = "The db is big. Run `python -m §`.\n"
    files = {"u.py": text, "README.md": notes}
    project = project_of(
        {"db.py": DB} | {at: text.replace("§", "db") for at, text in files.items()}
    )
    (warning,) = project.do(rename, "db", "store").warnings
    assert {at: project[at] for at in files} == {
        at: text.replace("§", "store") for at, text in files.items()
    }
    assert warning.endswith("u.py:3")


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("app.db:Router.route", "<p>route</p>\n{{ router.route }}\n"),
        ("app.db:connect", "<p>connect</p>\n{% if connect() %}{% endif %}\n"),
        ("app.db", "<p>db</p>\n{% load db %}\n"),
    ],
)
def test_a_template_is_listed(project_of, name, template):
    project = project_of(APP | {"news/templates/page.html": template})
    (warning,) = project.do(rename, name, "other").warnings
    assert project["news/templates/page.html"] == template
    assert warning.endswith("in a template: news/templates/page.html:2")


@pytest.mark.parametrize(
    ("name", "path", "text"),
    [
        ("app.db:connect", "pyproject.toml", "[project.scripts]\ndb = 'app.db:connect'\n"),
        ("app.db", "pyproject.toml", "[project.scripts]\ndb = 'app.db:connect'\n"),
        ("app.db:connect", "setup.py", "\nsetup(entry_points={'a': ['db = app.db:connect']})\n"),
        ("app.db:connect", "api.rst", ".. automodule:: app.db\n.. autofunction:: connect\n"),
        ("app.db:Router.route", "page.html", "\n{{ router.route }}\n"),
        ("app.db:connect", "bin/tool", "#!/usr/bin/python\nfrom app.db import connect\n"),
    ],
)
def test_removal_lists_what_still_names_it(project_of, name, path, text):
    (warning,) = project_of(APP | {path: text}).do(remove, name).warnings
    assert warning.endswith(f"{path}:2")


@pytest.mark.parametrize(
    ("operation", "name", "new", "caution"),
    [
        (rename, "shop.models", "tables", "find this module by its name"),
        (rename, "shop.models:Book", "Volume", "a migration"),
        (rename, "shop.models:Book.title", "name", "a migration"),
        (rename, "shop.settings:DEBUG", "LOUD", "may look for DEBUG"),
        (move, "shop.views:index", "shop.pages", "still registers index"),
    ],
)
def test_a_name_that_a_framework_finds_is_warned_of(project_of, operation, name, new, caution):
    files = {
        "shop/models.py": "from django.db import models\nclass Book(models.Model):\n title = 1\n",
        "shop/settings.py": "DEBUG = True\n",
        "shop/views.py": "from web import site\n@site.route('/')\ndef index(): 1\n",
    }
    assert caution in project_of(files).do(operation, name, new).warnings[-1]


def test_a_routes_name_in_a_string_is_listed(project_of):
    files = {"routes.py": "@bp.route('/')\ndef index(): 1\n", "u.py": "url_for('main.index')\n"}
    assert project_of(files).do(rename, "routes:index", "home").warnings[0].endswith("u.py:1")


@pytest.mark.parametrize("new", ["other", None])
@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("shop.settings:LOGO", "settings.LOGO"),
        ("shop.settings:LOGO", "override_settings(LOGO=1)"),
        ("shop.models:Book.title", "books.filter(title__gt=1)"),
        ("shop.models:Book.title", "books.order_by('-title')"),
        ("shop.models:Book", "author.book_set"),
        ("shop.management.commands.prune", "call_command('prune')"),
    ],
)
def test_a_use_through_django_is_listed(project_of, name, use, new):
    project = project_of(
        {
            "shop/settings.py": "LOGO = 1\n",
            "shop/models.py": "class Book(models.Model):\n title = 1\n pages = 1\n",
            "shop/management/commands/prune.py": "",
            "shop/migrations/first.py": f"{use}\n",
            "u.py": f"{use}\n",
        }
    )
    edit = project.do(rename, name, new) if new else project.do(remove, name)
    (warning,) = (text for text in edit.warnings if text.startswith("A framework may take this"))
    assert warning.endswith(": u.py:1")


def test_places_are_named_by_their_new_path_and_other_encodings_are_listed(project_of):
    files = {"app/db.py": "FILE = 'app.db'\n", "job.ini": "é = app.db:f\n".encode("latin-1")}
    in_code, in_settings = project_of(APP | files).do(rename, "app.db", "store").warnings
    assert in_code.endswith(": app/store.py:1")
    assert in_settings.endswith("not UTF-8, so is unchanged: job.ini:1")
