"""What a release stored opens in every later Stuart. docs/formats.md describes the fixtures.

The scenarios run on this Stuart, and on a copy of it that has one more migration.
"""

import compileall
import itertools
import json
import os
import pickle
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import traceback
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import alembic.command  # noqa: F401 (once here, not in each forked child)
import pytest

from stuart.store.migrate import FORMAT, MIGRATIONS
from tests.support import projects
from tests.support.asking import RIGHT
from tests.support.projects import Ran, add_hook, git, hand_edit, on_disk

HERE = Path(__file__).parent
NEXT_FORMAT = f"{int(FORMAT) + 1:04}"
CART = "rendered/shop/cart.py"
DUMP = ("-m", "stuart", "dump", "stuart.db")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@dataclass
class Stuart:
    """A command line: this one, or that of the copy of the package in `site`."""

    format: str
    site: Path | None = None

    def run(self, root, *arguments, audit_hook=lambda event, details: None):
        """The copy runs in a forked child, which need not import the libraries again."""
        if self.site is None:
            return projects.stuart(root, *arguments)
        result = self.site / "result.pickle"
        if child := os.fork():
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            return Ran(status, b"", "") if status else pickle.loads(result.read_bytes())
        try:
            for name in [name for name in sys.modules if name.partition(".")[0] == "stuart"]:
                del sys.modules[name]
            sys.path.insert(0, str(self.site))
            projects.run = import_module("stuart.cli.run").run
            sys.addaudithook(audit_hook)
            result.write_bytes(pickle.dumps(projects.stuart(root, *arguments)))
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(os.EX_SOFTWARE)

    def python(self, root, *arguments):
        """Run a new interpreter that imports the copy. It must succeed."""
        variables = os.environ | {"PYTHONPATH": str(self.site)}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=root, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done

    def __call__(self, root, *arguments):
        """Run a command that must succeed."""
        ran = self.run(root, *arguments)
        assert ran.code == 0, ran.out + ran.err
        return ran


def with_next_migration(site):
    package = shutil.copytree(HERE.parents[1] / "stuart", site / "stuart")
    migrations = shutil.copytree(MIGRATIONS, package / "store/migrations")
    shutil.copy(HERE / "next_migration.py", migrations / f"versions/{NEXT_FORMAT}_next.py")
    return Stuart(NEXT_FORMAT, site)


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """A Stuart with one more migration, whose new column is the first of each table."""
    stuart = with_next_migration(tmp_path_factory.mktemp("later"))
    tables = stuart.site / "stuart/store/tables.py"
    column = 'Column("added", Text, nullable=False, server_default="new"),'
    source, count = re.subn(r'Table\(\s*"\w+",\s*metadata,', rf"\g<0> {column}", tables.read_text())
    assert count >= 6
    tables.write_text(source)
    compileall.compile_dir(stuart.site, quiet=1)
    return stuart


@pytest.fixture(params=["today", "later"])
def stuart(request):
    return Stuart(FORMAT) if request.param == "today" else request.getfixturevalue("later")


@pytest.fixture(params=sorted((HERE / "releases").iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def root(release, tmp_path):
    """A fresh clone of the release's project, on main. Its other branch is origin/feature."""
    git(tmp_path, "clone", "-q", release / "project.bundle", "shop")
    return tmp_path / "shop"


@pytest.fixture(autouse=True)
def migration_log(tmp_path, monkeypatch):
    """Gains a line each time that the added migration starts."""
    monkeypatch.setenv("MIGRATION_LOG", str(log := tmp_path / "migrations.log"))
    log.touch()
    return log


def cached_copies():
    return sorted(Path(os.environ["XDG_CACHE_HOME"]).glob("stuart/upgraded/*.db"))


def sql(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement).fetchall()


def format_of(root):
    return sql(root / "stuart.db", "SELECT version_num FROM alembic_version")[0][0]


def unpack(archive_path, root):
    with zipfile.ZipFile(archive_path) as archive:
        archive.extractall(root)


def messages(stuart, root):
    return [commit["message"] for commit in stuart(root, "log", "--json").json["commits"]]


def write(stuart, root, old="The total", new="The whole"):
    """Commit a hand edit, which takes no run of the tests."""
    hand_edit(root / CART, old, new)
    stuart(root, "import")


def kill_at(fatal_step):
    """An audit hook that sends SIGKILL. A step is a rename, or the middle of a migration."""
    steps = itertools.count(1)

    def watch(event, details):
        is_rename = event == "os.rename" and "__pycache__" not in str(details)
        if (is_rename or event == "migration.halfway") and next(steps) == fatal_step:
            signal.raise_signal(signal.SIGKILL)

    return watch


def assert_committed(stuart, root, *texts):
    assert format_of(root) == stuart.format
    stuart(root, "check")
    assert git(root, "status", "--porcelain") == ""
    for text in texts:
        assert text in (root / CART).read_text()


def test_reading_changes_no_file_and_upgrades_each_database_once(
    stuart, root, migration_log, monkeypatch
):
    before = on_disk(root)
    assert stuart(root, "status", "--json").json["drift"] == []
    assert stuart(root, "show", "TAX").out == "TAX = 1 / 4\n"
    assert messages(stuart, root)[0] == "Write the tax as a fraction"
    assert "TAX = 1 / 4" in stuart(root, "dump", "stuart.db").out
    assert "sound (files: 4, commits: 2)" in stuart.run(root, "doctor").out
    stuart(root, "check")
    assert "shop.cart:TAX" in stuart(root, "review", "--base", "origin/feature").out

    if stuart.site:
        monkeypatch.setenv("PYTHONPATH", str(stuart.site))
    textconv = f"diff.stuart.textconv='{sys.executable}' -P -m stuart dump"
    diff = git(root, "-c", textconv, "diff", "HEAD~", "--", "stuart.db")
    assert "\n-TAX = 0.25\n+TAX = 1 / 4\n" in diff

    assert on_disk(root) == before
    assert git(root, "status", "--porcelain") == ""
    # One for the head's database, and one for that of the commit before it.
    assert migration_log.read_text().count("started") == (2 if stuart.site else 0)


def test_a_draft_is_committed(stuart, root, release):
    unpack(release / "draft.zip", root)
    stuart(root, "commit", "-m", "Finish the draft")
    assert_committed(stuart, root, "Drafted sum")


def test_a_stopped_ask_resumes(stuart, root, release):
    unpack(release / "stopped-ask.zip", root)
    ran = stuart(root, "ask", "--resume", "--replay", release / "recording.jsonl", "--json")
    assert ran.json["usage"]["requests"] == 4
    assert_committed(stuart, root, RIGHT)


def test_a_recording_replays(stuart, root, release):
    stuart(root, "ask", "add a discount", "--replay", release / "recording.jsonl")
    assert_committed(stuart, root, RIGHT)


def test_a_kept_editable_buffer_resumes(stuart, root, release, monkeypatch):
    unpack(release / "editable-buffer.zip", root)
    monkeypatch.setenv("EDITOR", "true")
    stuart(root, "editable", "--resume")
    assert_committed(stuart, root, "Edited sum")


def test_an_interrupted_commit_is_finished_as_the_release_wrote_it(stuart, root, release):
    unpack(release / "interrupted-commit.zip", root)
    before = on_disk(root)
    assert "Finished the interrupted commit" in stuart(root, "status").err
    assert git(root, "log", "-1", "--format=%s") == "Reword total\n"
    assert git(root, "status", "--porcelain") == ""
    assert on_disk(root) == before


@pytest.mark.parametrize(
    ("version", "written_branch"),
    [("today", None), ("later", None), ("later", "main"), ("later", "feature")],
)
def test_branches_merge_and_review_whichever_is_older(request, root, version, written_branch):
    stuart = Stuart(FORMAT) if version == "today" else request.getfixturevalue("later")
    git(root, "branch", "feature", "origin/feature")
    if written_branch:
        git(root, "switch", "-q", written_branch)
        write(stuart, root)
        git(root, "switch", "-q", "main")
    git(root, "merge", "feature", check=False)
    stuart(root, "merge")
    assert_committed(stuart, root, "1 / 4", "def put(", "The whole" if written_branch else "")
    review = stuart(root, "review", "--base", "origin/main").out
    assert "Rename add to put" in review
    assert "Write the tax as a fraction" not in review


def test_a_migration_file_alone_upgrades_at_the_first_write_and_keeps_the_history(root, tmp_path):
    stuart = with_next_migration(tmp_path / "site")
    released = Stuart(FORMAT)(root, "log", "--json").out
    expected = json.loads(released.replace("+00:00", "Z"))["commits"]
    assert stuart(root, "log", "--json").json["commits"] == expected
    write(stuart, root)
    assert stuart(root, "log", "--json").json["commits"][1:] == expected
    assert_committed(stuart, root, "The whole")
    assert git(root, "rev-list", "--count", "origin/main..") == "1\n"
    assert sql(root / "stuart.db", "PRAGMA freelist_count") == [(0,)]

    before = on_disk(root)
    for command in ("status", "import"):
        refused = Stuart(FORMAT).run(root, command)
        assert (refused.code, refused.err.count("\n")) == (2, 1)
        assert f"format '{NEXT_FORMAT}', from a newer Stuart" in refused.err
        assert re.search(r"`pipx install --force .*path .* git\+URL", refused.err)
    assert on_disk(root) == before


def test_a_kill_at_any_step_leaves_the_old_database_or_the_new(later, root, tmp_path):
    hand_edit(root / CART, "The total", "The whole")
    old, found = (root / "stuart.db").read_bytes(), []
    for step in itertools.count(1):
        for copy in cached_copies():
            copy.unlink()
        killed = shutil.copytree(root, tmp_path / f"killed-{step}")
        ran = later.run(killed, "import", audit_hook=kill_at(step))
        assert ran.code == -signal.SIGKILL
        if (killed / "stuart.db").read_bytes() != old:
            break
        found.append(killed)
    # Halfway and at the rename, both for the copy that is read and for the one that is written.
    assert len(found) >= 4
    later(found[-1], "import")
    for project in (found[-1], killed):
        assert_committed(later, project, "The whole")


def test_a_hooks_rejection_brings_back_the_old_bytes(later, root, release):
    unpack(release / "draft.zip", root)
    add_hook(root, "exit 1")
    before = on_disk(root)
    assert "A git hook rejected" in later.run(root, "commit", "-m", "Rejected").err
    assert on_disk(root) == before
    assert "Drafted sum" in later(root, "diff").out


def test_a_failing_migration_says_so_in_one_line_and_loses_nothing(later, root, monkeypatch):
    hand_edit(root / CART, "The total", "The whole")
    before = on_disk(root)
    # The first run fails as it reads. The second has a copy to read, and fails as it writes.
    for _ in range(2):
        with monkeypatch.context() as failing:
            failing.setenv("MIGRATION_FAILS", "1")
            ran = later.run(root, "import")
        assert (ran.code, ran.err.count("\n")) == (2, 1)
        assert "could not be upgraded" in ran.err
        assert "no_such_table" in ran.err
        assert later(root, "show", "TAX").out == "TAX = 1 / 4\n"
        assert on_disk(root) == before


def test_readers_at_once_share_one_upgrade(later, root, migration_log):
    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(later.python, root, *DUMP) for _ in range(3)]
    assert ["TAX = 1 / 4" in reader.result().stdout for reader in readers] == [True] * 3
    assert migration_log.read_text() == "started\n"


def test_a_swapped_file_is_read_afresh_even_with_the_same_size_and_time(later, root):
    database = root / "stuart.db"
    assert "as a fraction" in later(root, "dump", database).out
    status = database.stat()
    database.write_bytes(database.read_bytes().replace(b"as a fraction", b"as a quotient"))
    os.utime(database, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "as a quotient" in later(root, "dump", database).out


def test_an_open_project_follows_git_to_another_branch(later, root):
    script = """
import stuart, subprocess
with stuart.Project.open() as project:
    for branch in ("main", "feature"):
        subprocess.run(["git", "switch", "-q", branch])
        print(project.call("show", name="TAX").text)
"""
    shown = later.python(root, "-c", script).stdout
    assert re.findall("TAX = (.*)", shown) == ["1 / 4", "0.25"]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("CREATE TRIGGER t AFTER UPDATE ON commits BEGIN DELETE FROM tree; END", "triggers"),
        ("CREATE VIEW v AS SELECT 1", "views"),
        ("UPDATE alembic_version SET version_num = '0000'", "known format"),
    ],
    ids=["trigger", "view", "unknown"],
)
def test_a_suspect_database_is_refused_before_any_migration(
    later, root, migration_log, statement, cause
):
    sql(root / "stuart.db", statement)
    assert cause in later.run(root, "check").err
    assert migration_log.read_text() == ""


def test_the_cache_is_private_and_drops_its_oldest_copies(later, root):
    later(root, "dump", "stuart.db")
    (copy,) = cached_copies()
    assert copy.parent.stat().st_mode & 0o077 == 0
    others = [copy.with_name(f"{number}.db") for number in range(10)]
    for seconds, other in enumerate(others):
        other.touch()
        os.utime(other, (seconds, seconds))
    later(root, "dump", "stuart.db")
    assert {*cached_copies()} == {copy, *others[-7:]}


def test_reading_works_without_a_cache_and_leaves_nothing(later, root, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(root / CART))
    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path / "temporary"))
    temporary.mkdir()
    assert "TAX = 1 / 4" in later.python(root, *DUMP).stdout
    assert list(temporary.iterdir()) == []
    assert not (root / ".stuart").exists()


def test_alembic_is_imported_only_to_build_a_copy(later, root):
    imports = [later.python(root, "-X", "importtime", *DUMP).stderr for _ in range(2)]
    assert [" alembic\n" in listing for listing in imports] == [True, False]
