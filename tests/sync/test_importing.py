import os
import signal

import pytest

from stuart.errors import StuartError
from stuart.events import Progress, ignore
from stuart.records.model import Blob
from stuart.records.paths import MAX_FILE_BYTES
from stuart.records.split import read_file
from stuart.sync import scan, splitting
from tests.support.projects import SHOP, git, hand_edit, make_project, on_disk, stuart
from tests.support.trees import write_files

KEY = "-----BEGIN PRIVATE KEY-----\nZHVtbXktc2VjcmV0\n-----END PRIVATE KEY-----\n"


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "project").mkdir()
    git(root, "init", "-q")
    assert stuart(root, "init").code == 0
    return root


def imported(root, *arguments):
    ran = stuart(root, "import", *arguments, "--json")
    assert ran.code == 0, ran.out
    return [(change["action"], change["name"]) for change in ran.json["changes"]]


def test_every_kind_of_file_comes_back_the_same_even_in_a_clone(root, tmp_path):
    source = write_files(
        tmp_path / "source",
        {
            "data.bin": bytes(range(256)),
            "run.sh": "#!/bin/sh\n",
            "a folder/café [1]*.py": b"# coding: latin-1\r\na = '\xe9'",
            "-n\nl.txt": "",
            "pkg.py": "a = 1\n",
            "pkg/__init__.py": "b = 2\n",
            "old.py": "print 'x'\n",
            ".gitattributes": "* text=auto\n",
        },
    )
    write_files(tmp_path / "outside", {"private.py": "never_read = 1\n"})
    (source / "run.sh").chmod(0o755)
    for name, target in (("out", tmp_path / "outside"), ("in.py", "pkg.py"), ("broken", "none")):
        (source / name).symlink_to(target)
    ran = stuart(root, "import", source)
    assert "old.py is kept whole, not as records: line 1" in ran.err
    assert on_disk(root / "rendered") == on_disk(source)
    assert b"never_read" not in (root / "stuart.db").read_bytes()
    assert not (root / "rendered/pkg.py").stat().st_mode & 0o222
    assert git(root, "status", "--porcelain") == ""
    git(tmp_path, "clone", "-q", str(root), "clone")
    assert on_disk(tmp_path / "clone/rendered") == on_disk(source)
    assert stuart(tmp_path / "clone", "check").code == 0


@pytest.mark.parametrize("in_git", [False, True])
def test_clutter_ignored_files_and_secrets_stay_out(root, tmp_path, in_git):
    kept = {"a.py": "", ".gitignore": "*.log\nbuild/\n[\n", "b/.gitignore": "!kept.log\n"}
    kept |= {"b/kept.log": "", ".env.example": "KEY=\n", "venv/__init__.py": ""}
    left = ["x.log", "build/x.py", "__pycache__/a.pyc", "env/pyvenv.cfg", "env/lib/x.py", ".env"]
    files = kept | dict.fromkeys(left, "dummy-secret") | {"tls/server.pem": KEY}
    source = write_files(tmp_path / "source", files)
    os.mkfifo(source / "pipe")
    if in_git:
        git(source, "init", "-q")
    ran = stuart(root, "import", source)
    assert "Left out, as it holds secrets: .env, tls/server.pem" in ran.err
    assert on_disk(root / "rendered").keys() == kept.keys()
    stored = (root / "stuart.db").read_bytes()
    assert b"dummy-secret" not in stored and b"ZHVtbXk" not in stored


def test_import_runs_no_project_code_and_is_logged_as_untested(root, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    imported(root, write_files(tmp_path / "source", {"conftest.py": code, "setup.py": code}))
    assert stuart(root, "check").code == 0
    assert not (tmp_path / "ran").exists()
    assert "import, untested" in stuart(root, "log").out
    assert "Tests: not run" in git(root, "log", "-1")


def test_importing_again_changes_only_what_changed(root, tmp_path):
    source = write_files(tmp_path / "source", SHOP)
    imported(root, source)
    stored = (root / "stuart.db").read_bytes()
    assert imported(root, source) == []
    assert (root / "stuart.db").read_bytes() == stored
    hand_edit(source / "shop/cart.py", "0.25", "0.2")
    (source / "README.md").unlink()
    assert imported(root, source) == [("removed", "README.md"), ("changed", "shop.cart:TAX")]
    assert on_disk(root / "rendered") == on_disk(source)


def test_a_newer_release_replaces_the_older_but_another_folder_adds_to_it(root, tmp_path):
    shop = SHOP | {"setup.py": ""}
    imported(root, write_files(tmp_path / "shop-1", shop | {"shop/old.py": ""}))
    assert imported(root, write_files(tmp_path / "shop-2", shop)) == [("removed", "shop.old")]
    other = write_files(tmp_path / "other", {"setup.py": "", "till.py": ""})
    assert imported(root, other) == [("added", "till")]


def test_a_record_keeps_its_history_through_edits_renames_and_moves_on_disk(tmp_path):
    body = "(prices):\n    kept = [p for p in prices if p]\n    return round(sum(kept), 2)\n"
    root = make_project(tmp_path, {"a.py": "def total" + body, "b.py": "x = 1\n"}, in_git=False)
    for old, new in (("2)", "3)"), ("total", "net")):
        hand_edit(root / "rendered/a.py", old, new)
        imported(root)
    hand_edit(root / "rendered/b.py", "1\n", "1\ndef net" + body)
    (root / "rendered/a.py").unlink()
    imported(root)
    commits = stuart(root, "log", "net", "--json").json["commits"]
    assert [
        (change["action"], change["name"]) for commit in commits for change in commit["changes"]
    ] == [
        ("renamed", "b:net"),
        ("renamed", "a:net"),
        ("changed", "a:total"),
        ("added", "a:total"),
    ]
    assert "renamed a:total -> a:net" in stuart(root, "log", "a:total").out


def test_import_never_overwrites_a_hand_edit(root, tmp_path):
    imported(root, source := write_files(tmp_path / "source", SHOP))
    hand_edit(root / "rendered/README.md", "Shop", "Mine")
    hand_edit(source / "README.md", "Shop", "Theirs")
    ran = stuart(root, "import", source)
    assert ran.code == 1 and "stuart render --force" in ran.err
    assert (root / "rendered/README.md").read_text() == "# Mine\n"


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        (".", "--in-place"),
        ("..", "--in-place"),
        ("none", "not a folder"),
        ("rendered/a", "no path"),
    ],
)
def test_a_folder_that_cannot_be_imported_gets_the_way_forward(root, path, advice):
    (root / "rendered/a").mkdir()
    ran = stuart(root, "import", path)
    assert ran.code == 2 and advice in ran.err


@pytest.mark.parametrize("limit", ["MB limit", "folders deep", "over 3 files"])
def test_input_past_a_limit_is_refused_and_nothing_changes(root, tmp_path, monkeypatch, limit):
    source = write_files(tmp_path / "source", SHOP)
    if limit == "MB limit":
        os.truncate(source / "README.md", MAX_FILE_BYTES + 1)
    elif limit == "folders deep":
        write_files(source, {"d/" * 70 + "a.py": ""})
    else:
        monkeypatch.setattr(scan, "MAX_FILES", 3)
    before = on_disk(root)
    ran = stuart(root, "import", source)
    assert ran.code == 2 and limit in ran.err and ".gitignore" in ran.err
    assert on_disk(root) == before


def test_newer_syntax_is_searchable_and_editable(tmp_path):
    source = "type Row = int\n\n\ndef first[T](items: list[T]) -> T:\n    return items[0]\n"
    root = make_project(tmp_path, {"m.py": source}, in_git=False)
    assert stuart(root, "search", "first", "--json").json["results"][0]["name"] == "m:first"
    patch = '{"name": "m:first", "old": "[0]", "new": "[-1]"}'
    assert stuart(root, "call", "patch", patch).code == 0
    assert stuart(root, "show", "m.py").out == source.replace("[0]", "[-1]")


@pytest.fixture
def many_files(monkeypatch):
    monkeypatch.setattr(splitting, "_PARALLEL_FROM_BYTES", 0)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(splitting.threading, "active_count", lambda: 1)
    sources = (b"a = %d\n" % number if number % 50 else b"(" for number in range(100))
    return [Blob(f"m{number}.py", source) for number, source in enumerate(sources)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_several_cores_split_as_one_does_and_report_progress(many_files):
    events = []
    split = splitting.split_all(many_files, events.append)
    assert split == [read_file(file.path, file.data) for file in many_files]
    assert Progress("Splitting", 100, 100) in events


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_worker_that_dies_is_an_error_and_not_a_hang(many_files, monkeypatch):
    monkeypatch.setattr(splitting, "_pack", lambda file: signal.raise_signal(signal.SIGKILL))
    with pytest.raises(StuartError, match="died"):
        splitting.split_all(many_files, ignore)
