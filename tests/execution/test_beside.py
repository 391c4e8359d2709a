import pytest

from stuart.execution.executor import Executor
from stuart.layout import Layout
from stuart.settings import Settings
from tests.support.projects import git, make_repository
from tests.support.trees import tree_of, write_files

TREE = tree_of({"a.py": ""})
KEY = "-----BEGIN " + "PRIVATE KEY-----\n" + "dummy0" * 10 + "\n"
DOT_ENV = 'HOST=localhost\r\nexport API_KEY="dummy key"\r\nURL=db://u:dummy-word@localhost/db\r\n'


@pytest.fixture
def executor(tmp_path):
    files = {"a.py": "", "removed.py": "", "app/.env": DOT_ENV, "tests/key.pem": KEY}
    with Executor(Layout(make_repository(tmp_path / "shop", files), True), Settings()) as executor:
        yield executor


def files_in(executor):
    executor.write_tree(TREE)
    paths = (path for path in executor.host_root.rglob("*") if not path.is_dir())
    return sorted(path.relative_to(executor.host_root).as_posix() for path in paths)


def test_tracked_secrets_are_there_and_untracked_ones_are_not(executor, tmp_path):
    write_files(tmp_path / "shop", {".env": "KEY=dummy"})
    assert files_in(executor) == ["a.py", "app/.env", "tests/key.pem"]


def test_their_values_are_masked_in_what_a_command_prints(executor):
    output = executor.run(TREE, ["sh", "-c", "cat app/.env tests/*; echo localhost"]).output
    assert "dummy" not in output
    assert "HOST=localhost" not in output
    assert output.endswith("localhost\n")


def test_a_change_to_one_is_a_new_environment(executor, tmp_path):
    before = executor.fingerprint_for(TREE)
    write_files(tmp_path / "shop", {"app/.env": "HOST=other"})
    assert executor.fingerprint_for(TREE) != before


def test_a_link_brings_no_private_file_in(executor, tmp_path):
    private, root = write_files(tmp_path / "private", {".env": "KEY=dummy"}), tmp_path / "shop"
    (root / ".env").symlink_to(private / ".env")
    git(root, "add", ".env")
    (root / "app").rename(tmp_path / "moved")
    (root / "app").symlink_to(private)
    assert files_in(executor) == ["a.py", "tests/key.pem"]


def test_a_submodule_is_there_whenever_it_is_checked_out(executor, tmp_path):
    cases, root = make_repository(tmp_path / "cases", {"data/one.json": "1"}), tmp_path / "shop"
    submodule = ("-c", "protocol.file.allow=always", "submodule")
    git(root, *submodule, "add", "-q", str(cases), "vendor/cases")
    git(root, *submodule, "deinit", "-q", "-f", "--all")
    assert "vendor/cases/data/one.json" not in files_in(executor)
    git(root, *submodule, "update", "-q", "--init")
    assert "vendor/cases/data/one.json" in files_in(executor)
