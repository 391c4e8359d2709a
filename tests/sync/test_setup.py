import subprocess
from pathlib import Path

import pytest

from tests.support.projects import SHOP, git, make_project, on_disk, stuart
from tests.support.trees import write_files


def test_init_keeps_what_is_there_and_changes_nothing_the_second_time(tmp_path):
    write_files(tmp_path, {".gitignore": "*.log", "CONTRIBUTING.md": "Ours"})
    assert stuart(tmp_path, "init", "--description", 'A "shop"\n').code == 0
    first = on_disk(tmp_path)
    assert first[".gitignore"][0] == b"*.log\n.stuart/\n/rendered/**/__pycache__/\n"
    assert first["CONTRIBUTING.md"][0] == b"Ours"
    assert stuart(tmp_path, "init").code == 0
    assert on_disk(tmp_path) == first
    shown = stuart(tmp_path, "config", "description", "--json").json["settings"]
    assert shown["description"]["value"] == 'A "shop"\n'


def test_following_the_advice_after_import_dot_leaves_the_team_no_trace(tmp_path):
    write_files(tmp_path, SHOP | {".gitignore": "*.log\n"})
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", "-A")
    git(tmp_path, "commit", "-qm", "Start")
    stuart(tmp_path, "init")
    assert "stuart init --in-place" in stuart(tmp_path, "import", ".").err
    stuart(tmp_path, "init", "--in-place")
    assert stuart(tmp_path, "import").code == 0
    assert git(tmp_path, "status", "--porcelain") == ""
    assert not (tmp_path / "rendered").exists()


def test_init_refuses_to_turn_or_nest_a_rendered_project(tmp_path):
    root = make_project(tmp_path, in_git=False)
    before = on_disk(root)
    assert stuart(root, "init", "--in-place").code == 2
    assert stuart(root / "rendered/shop", "init").code == 2
    assert on_disk(root) == before


def test_a_database_can_be_taken_out_of_git(tmp_path):
    root = make_project(tmp_path)
    assert "git commit" in stuart(root, "init", "--local-db").err
    git(root, "commit", "-qm", "Keep the database out of git")
    assert git(root, "status", "--porcelain") == git(root, "ls-files", "stuart.db") == ""
    assert stuart(root, "check").code == 0


@pytest.mark.parametrize("local_db", [False, True])
def test_leaving_stuart_as_documented_gives_a_plain_repository(tmp_path, local_db):
    root = make_project(tmp_path, SHOP | {".gitignore": "*.log\n"}, local_db=local_db)
    page = (Path(__file__).parents[2] / "docs/adopting.md").read_text()
    script = page.rpartition("```sh\n")[2].partition("```")[0]
    subprocess.run(["sh", "-ec", script], cwd=root, check=True, capture_output=True)
    assert on_disk(root).keys() == {*SHOP, ".gitignore"}
    assert git(root, "status", "--porcelain", "--ignored") == ""
    assert {path: on_disk(root)[path][0].decode() for path in SHOP} == SHOP
    assert "Import" in git(root, "log", "--follow", "--format=%s", "shop/cart.py")


@pytest.mark.parametrize(
    "name", ["stuart.db", "stuart.toml", "rendered", ".stuart", ".stuart/previous.db", ".gitignore"]
)
def test_a_link_that_came_with_a_clone_is_never_followed(tmp_path, name):
    outside = write_files(tmp_path / "outside", {"file": "name = 'private'\n"})
    (link := tmp_path / "clone" / name).parent.mkdir(parents=True)
    link.symlink_to(outside if name in ("rendered", ".stuart") else outside / "file")
    ran = stuart(tmp_path / "clone", "init")
    assert ran.code == 2 and "is a link" in ran.err
    assert on_disk(outside) == {"file": (b"name = 'private'\n", 0)}


def test_state_that_came_with_a_clone_is_refused(tmp_path):
    root = make_project(tmp_path / "theirs")
    write_files(root, {".stuart/uncommitted.json": '[".env"]'})
    git(root, "add", "-f", ".stuart/uncommitted.json")
    git(root, "commit", "-qm", "Add state")
    git(tmp_path, "clone", "-q", "theirs", "clone")
    ran = stuart(tmp_path / "clone", "check")
    assert ran.code == 2 and "git rm -rf .stuart" in ran.err
    git(tmp_path / "clone", "rm", "-rf", ".stuart")
    assert stuart(tmp_path / "clone", "check").code == 0
