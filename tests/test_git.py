import pytest

from stuart.git import GitError, Repository, is_blob, merge_text
from tests.support.projects import git
from tests.support.trees import write_files


@pytest.fixture
def repository(tmp_path):
    git(tmp_path, "init", "-q")
    return Repository(tmp_path)


def test_a_folder_that_its_repository_ignores_is_in_none(repository, tmp_path):
    write_files(tmp_path, {".gitignore": "build/\n", "build/a/x": "", "src/x": ""})
    assert Repository.containing(tmp_path / "src") == Repository(tmp_path / "src")
    assert Repository.containing(tmp_path / "build/a") is None
    assert Repository.containing(tmp_path / ".git") is None


def test_paths_that_look_like_options_or_patterns_are_committed_as_they_are(repository, tmp_path):
    names = ["--all", "*", ":!x", "é\n"]
    write_files(tmp_path, dict.fromkeys([*names, "staged"], ""))
    git(tmp_path, "add", "staged")
    repository.commit(names, "--amend")
    assert sorted(repository.blob_ids("HEAD")) == sorted(names)
    repository.unstage([])
    assert git(tmp_path, "status", "--porcelain") == "A  staged\n"


def test_a_file_and_a_folder_can_trade_places(repository, tmp_path):
    write_files(tmp_path, {"a": ""})
    repository.commit(["a"], "File")
    (tmp_path / "a").unlink()
    write_files(tmp_path, {"a/b": "text"})
    repository.commit(["a", "a/b"], "Folder")
    assert is_blob(b"text", repository.blob_ids("HEAD")["a/b"])
    (tmp_path / "a/b").unlink()
    (tmp_path / "a").rmdir()
    write_files(tmp_path, {"a": ""})
    repository.commit(["a", "a/b"], "File again")
    assert list(repository.blob_ids("HEAD")) == ["a"]


def test_a_failure_is_one_line_with_gits_cause(repository):
    assert repository.resolve("--all") is repository.position() is None
    with pytest.raises(GitError, match=r"^git cat-file failed: .*nonesuch.*\.$"):
        repository.run("cat-file", "blob", "nonesuch")


def test_a_merge_by_lines_says_whether_it_is_clean():
    labels = ("ours", "theirs")
    assert merge_text(b"1\n2\n3\n", b"a\n2\n3\n", b"1\n2\nc\n", labels) == (b"a\n2\nc\n", True)
    marked, is_clean = merge_text(b"1\n", b"a\n", b"b\n", labels)
    assert marked.startswith(b"<<<<<<< ours\na\n") and not is_clean
