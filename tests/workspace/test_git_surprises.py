"""What git, its hooks and the files beside the tree do to a draft."""

import json

import pytest

from stuart import Project, Refused
from stuart.gate.gate import Gate
from tests.support.copies import copy_of_project
from tests.support.projects import (
    add_hook,
    call,
    git,
    hand_edit,
    make_project,
    make_repository,
    stuart,
)
from tests.support.trees import write_files

# With no tests, a commit starts no pytest.
FILES = {"rates.py": "TAX = 0.25\n\n\n\n\nFEE = 1\n", "app.py": "from rates import TAX\n"}


def rewriting_hook(root, path, script):
    add_hook(root, f"sed '{script}' {path} > .git/new; mv -f .git/new {path}; git add {path}")


def commit_a_patch(root, *flags):
    call(root, "patch", name="rates:TAX", old="0.25", new="1 / 4")
    return stuart(root, "commit", "-m", "A quarter", *flags)


def put_file(root, path):
    return stuart(root, "call", "put_file", json.dumps({"path": path, "text": "new"}))


@pytest.mark.parametrize(
    ("in_place", "flags", "path", "script", "gates"),
    [
        (False, [], "rendered/rates.py", "s,1 / 4,1/4,", 1),
        (False, [], "rendered/app.py", "s,TAX,FEE,", 2),
        (True, ["--from-disk"], "rates.py", "s,1 / 4,2 / 8,", 2),
    ],
)
def test_what_a_hook_rewrites_is_in_the_one_commit_and_changed_code_is_gated_again(
    tmp_path, monkeypatch, in_place, flags, path, script, gates
):
    root, judge, judged = copy_of_project(tmp_path, FILES, in_place=in_place), Gate.judge, []
    monkeypatch.setattr(Gate, "judge", lambda *a, **k: judged.append(a) or judge(*a, **k))
    head = git(root, "rev-parse", "HEAD")
    rewriting_hook(root, path, script)
    assert commit_a_patch(root, *flags).code == 0
    assert script.split(",")[2] in git(root, "show", f"HEAD:{path}")
    assert (git(root, "rev-parse", "HEAD~"), git(root, "status", "--porcelain")) == (head, "")
    assert (stuart(root, "check").code, len(judged)) == (0, gates)
    assert len(stuart(root, "log", "--json").json["commits"]) == 2


def test_a_hook_that_breaks_the_code_leaves_no_commit_and_its_work_in_the_draft(tmp_path):
    root = copy_of_project(tmp_path, FILES)
    head = git(root, "rev-parse", "HEAD")
    rewriting_hook(root, "rendered/rates.py", "s,TAX,VAT,")
    ran = commit_a_patch(root)
    assert (ran.code, "A git hook changed rates.py" in ran.err) == (1, True)
    assert (git(root, "rev-parse", "HEAD"), git(root, "status", "--porcelain")) == (head, "")
    assert "+VAT = 1 / 4" in stuart(root, "diff").out


def test_staged_text_that_the_file_lacks_is_not_committed_over(tmp_path):
    root = copy_of_project(tmp_path, FILES, in_place=True)
    hand_edit(root / "rates.py", "FEE = 1", "FEE = 2")
    git(root, "add", "rates.py")
    hand_edit(root / "rates.py", "FEE = 2", "FEE = 1")
    ran = commit_a_patch(root)
    assert (ran.code, "git restore --staged" in ran.err) == (1, True)
    assert "FEE = 2" in git(root, "show", ":rates.py")
    hand_edit(root / "rates.py", "FEE = 1", "FEE = 2")
    assert stuart(root, "commit", "-m", "Both", "--from-disk").code == 0


def test_an_edit_over_an_ignored_file_or_into_a_submodule_is_refused_with_the_cause(tmp_path):
    root = make_project(tmp_path, FILES | {".gitignore": "local*\nbuild/\n"}, in_place=True)
    write_files(root, {"local.ini": "mine", "local.py": "A = 1\n", "build/a.txt": "mine"})
    head = git(make_repository(root / "vendor/lib", {"a.txt": "a"}), "rev-parse", "HEAD").strip()
    (root / "unfetched").mkdir()
    git(root, "update-index", "--add", "--cacheinfo", f"160000,{head},unfetched")
    for path in ("local.ini", "build/a.txt"):
        assert "is ignored" in put_file(root, path).err
    for path in ("vendor/lib/a.txt", "vendor/lib/new/b.txt", "unfetched/b.txt"):
        assert "submodule" in put_file(root, path).err
    with Project.open(root) as project:
        assert "is ignored" in project.call("put", target="local", source="B = 2").text
        assert project.diff().diff == ""
        assert project.call("put_file", path="local.txt", text="new").ok
        (root / "local.txt").write_text("mine")
        with pytest.raises(Refused, match="local.txt is ignored"):
            project.commit("Add")


@pytest.mark.parametrize("in_place", [False, True])
def test_a_workflow_that_would_never_run_is_told_at_the_edit_and_the_commit(tmp_path, in_place):
    root = copy_of_project(tmp_path, FILES, in_place=in_place)
    edit = put_file(root, ".github/workflows/ci.yml").out
    commit = stuart(root, "commit", "-m", "Add CI").err
    assert ["only at the top" in text for text in (edit, commit)] == [not in_place] * 2


def test_the_test_tool_says_that_edits_on_disk_were_not_tested(tmp_path):
    root = copy_of_project(tmp_path, FILES)
    hand_edit(root / "rendered/rates.py", "0.25", "0.5")
    assert "rates.py was changed on disk, and the tests did not" in call(root, "test")["text"]


def test_an_import_takes_in_what_a_hook_rewrites_even_as_gits_first_commit(tmp_path):
    copy_of_project(tmp_path, FILES)
    hand_edit(tmp_path / "rendered/rates.py", "0.25", "1 / 4")
    git(tmp_path, "update-ref", "-d", "HEAD")
    git(tmp_path, "read-tree", "--empty")
    rewriting_hook(tmp_path, "rendered/rates.py", "s,1 / 4,1/4,")
    assert [stuart(tmp_path, command).code for command in ("import", "check")] == [0, 0]
    assert git(tmp_path, "rev-list", "--count", "HEAD") == "1\n"
