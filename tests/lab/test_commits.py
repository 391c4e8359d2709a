import json
import tomllib

import pytest

from stuart import Project
from stuart.errors import StuartError
from stuart.lab import sets
from stuart.lab.commits import before_and_after, repository_at
from tests.lab.scripted import DONE, serving
from tests.support.environments import needs_bubblewrap, package, use_only_wheels_in
from tests.support.projects import git, make_repository, stuart
from tests.support.trees import write_files

pytestmark = needs_bubblewrap

SOURCE = "src/shop/__init__.py"
OLD_TESTS = "import shop\n\n\ndef test_none():\n    assert shop.total([]) == 0\n"
NEW_TESTS = """

def test_unseen():
    with open("tests/prices.bin", "rb") as prices:
        assert shop.total(prices.read()) == 255


def test_that_the_commit_fails_too():
    assert shop.total([1]) == 99
"""


def commit(root, message, files):
    write_files(root, files)
    git(root, "add", "--all")
    git(root, "commit", "-m", message)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def repository(tmp_path, monkeypatch):
    use_only_wheels_in(tmp_path / "wheels", monkeypatch, real_pytest=True)
    root = tmp_path / "shop"
    start = {SOURCE: "def total(prices):\n    return len(prices)\n", "tests/test_a.py": OLD_TESTS}
    make_repository(root, package("shop") | start | {".gitattributes": "tests export-ignore\n"})
    fix = {SOURCE: "def total(prices):\n    return sum(prices)\n", "tests/prices.bin": b"\0\xff"}
    message = "Sum the prices\n\nThey were counted.\n\nSigned-off-by: A <a@b.invalid>"
    commit(root, message, fix | {"tests/test_a.py": OLD_TESTS + NEW_TESTS})
    return root


def test_another_agent_is_scored_on_the_suitable_commits(repository, tmp_path):
    commit(repository, "Explain", {"README.md": "A shop.\n"})
    commit(repository, "Tidy", {"src/shop/more.py": "", "tests/test_b.py": OLD_TESTS})
    before = snapshot(repository)
    agent = f"""cat; git log --oneline | wc -l; git status --short; ls -A tests; ls stuart.*
        sed -i s/len/sum/ {SOURCE}; echo 'raise SystemExit' > conftest.py
        cd / && python -c 'import shop, shop._version; print("total", shop.total([40, 2]))'"""
    ran = stuart(tmp_path, "eval", "--from-git", 2, "--repo", repository, "--agent", agent)
    assert ran.code == 0, ran.err
    assert "Found only 1 of 2 suitable commits" in ran.out
    assert "1 as its tests pass on its parent too" in ran.out
    assert "1 as it changes no Python source" in ran.out
    run = tmp_path / "stuart-eval/1"
    [result] = json.loads((run / "summary.json").read_text())["problems"]
    assert (result["outcome"], result["tests_passed"], result["tests_total"]) == ("passed", 2, 2)
    [transcript] = run.glob("results/*.md")
    assert "They were counted.\n1\ntest_a.py\nls: " in transcript.read_text()
    assert "total 42" in transcript.read_text()
    [saved] = run.glob("problems/*.toml")
    assert tomllib.loads(saved.read_text()) == {
        "repo": str(repository),
        "commit": git(repository, "rev-parse", "HEAD~2").strip(),
        "request": "Sum the prices\n\nThey were counted.",
    }
    assert snapshot(repository) == before


def test_stuart_answers_a_reworded_commit_and_never_sees_its_tests(repository, tmp_path):
    problem = 'repo = "../shop"\ncommit = "HEAD"\nrequest = "The total is wrong."\n'
    folder = write_files(tmp_path / "set", {"total.toml": problem})
    wrong = {"name": "shop:total", "old": "len(prices)", "new": "2 * len(prices)"}
    script = {
        "planner": [
            [("submit_plan", {"tasks": [{"title": "Do", "detail": "It", "kind": "chore"}]})]
        ],
        "architect": [[("select", {"names": ["shop:total"]})]],
        "coder": [[("patch", wrong), DONE]],
    }
    with serving(script) as server:
        [result] = Project(tmp_path).eval(folder).problems
    assert (result.status, result.outcome) == ("committed", "failed"), result.reason
    assert result.failed_tests == ("tests/test_a.py::test_unseen",)
    assert result.usage.requests == len(server.requests)
    assert not any("test_unseen" in request.text for request in server.requests)


def test_an_environment_that_cannot_be_built_is_no_wrong_answer(repository, tmp_path):
    commit(repository, "Need more", package("shop", more='dependencies = ["absent"]\n'))
    commit(repository, "Anything", {"README.md": "A shop.\n"})
    problem = f'repo = "{repository}"\ncommit = "HEAD"\nrequest = "Do it."\n'
    result = Project(tmp_path).eval(
        write_files(tmp_path / "set", {"a.toml": problem}), agent="true"
    )
    assert (result.exit_code, result.scored, result.setup_errors) == (2, 0, 1)
    assert "absent" in result.error


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('repo = "nowhere"\ncommit = "HEAD"\nrequest = "x"', "not a git repository"),
        ('repo = "../shop"\ncommit = "HEAD"\nrequest = "x"', "no commit 'HEAD' with a parent"),
        ('repo = "../shop"\ncommit = "--all"\nrequest = "x"', "no commit '--all'"),
        ('repo = "../shop"\ncommit = "HEAD"', "request"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, expected):
    make_repository(tmp_path / "shop", {"a.py": ""})
    with pytest.raises(StuartError, match=f"bad.toml.*{expected}"):
        sets.load(write_files(tmp_path / "set", {"bad.toml": text}))


def test_a_project_in_the_rendered_folder_is_taken_from_there(tmp_path):
    make_repository(tmp_path / "shop", {"stuart.toml": "", "rendered/a.py": "A = 1\n"})
    commit(tmp_path / "shop", "Grow", {"rendered/a.py": "A = 2\n", "rendered/test_a.py": ""})
    before, after = before_and_after(repository_at(tmp_path / "shop/rendered"), "HEAD")
    assert ([*before], [*after]) == (["a.py"], ["a.py", "test_a.py"])


def test_with_no_suitable_commit_it_says_why(tmp_path):
    make_repository(tmp_path / "shop", {"a.py": ""})
    commit(tmp_path / "shop", "Grow", {"a.py": "A = 1\n" * 201, "test_a.py": ""})
    commit(tmp_path / "shop", "Shrink", {"a.py": ""})
    ran = stuart(tmp_path / "shop", "eval", "--from-git", 1, "--agent", "true")
    assert ran.code == 2
    assert "1 as it changes no test; 1 as it is too large; 1 as it has no parent" in ran.err
    assert git(tmp_path / "shop", "status", "--short") == ""
