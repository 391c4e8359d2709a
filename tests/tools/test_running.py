"""The `run` tool: what a command sees, and what of its work is kept."""

import pytest

from tests.support.asking import DONE, RIGHT, ask, put, script, select, sent_to
from tests.support.projects import SHOP, call, make_project, opened, stuart

GENERATE = "printf 'RATE = 3\\n' > shop/rates.py; rm README.md; echo x > out.log"
SEARCH = (
    "grep -ral basket_of_the_teste[r] . /tmp /sandbox $HOME 2>/dev/null | grep -v ^/proc; "
    "git log -p 2>/dev/null | grep basket_of_the_teste[r]; ls tests 2>&1; echo searched"
)


@pytest.fixture
def root(tmp_path, isolation):
    return make_project(tmp_path, SHOP | {".gitignore": "*.log\n"})


def drafted(root):
    with opened(root) as workspace:
        return workspace.draft.paths


def test_files_are_dropped_and_named_unless_kept(root):
    dropped = call(root, "run", command=GENERATE)["data"]["dropped"]
    assert (dropped, drafted(root)) == (["README.md", "out.log", "shop/rates.py"], [])
    result = call(root, "run", command=GENERATE, keep=True)
    assert drafted(root) == result["data"]["kept"] == ["README.md", "shop/rates.py"]
    assert "out.log. It is listed in .gitignore" in result["text"]
    assert (
        call(root, "run", command="python -c 'import shop.rates as r; print(r.RATE)'")["data"][
            "output"
        ]
        == "3\n"
    )


def test_a_person_keeps_files_in_the_same_way(root):
    assert "shop/rates.py" in stuart(root, "run", "sh", "-c", GENERATE).err
    assert drafted(root) == []
    assert stuart(root, "run", "--keep", "--json", "sh", "-c", GENERATE).json["kept"] == drafted(
        root
    )
    assert "shop/rates.py" in drafted(root)


def test_what_no_edit_may_write_is_not_kept(root):
    for command, reason in [
        ("echo 'def (' > bad.py", "not valid Python"),
        ("ln -s /etc/hostname host.txt", "a link"),
        ("echo KEY=1 > .env", "secret"),
        ("echo 'A = 1' > good.py; exit 3", "the command failed"),
    ]:
        assert reason in stuart(root, "run", "--keep", "sh", "-c", command).err
        assert drafted(root) == [], command


def test_output_is_bounded_and_a_hang_is_named(root, monkeypatch):
    monkeypatch.setenv("STUART_TEST_TIMEOUT", "1")
    result = call(root, "run", command="seq 1000000; sleep 100")
    assert result["data"]["timed_out"] and "stopped after 1 s" in result["text"]
    assert len(result["text"]) < 9_000


def test_nothing_runs_without_a_sandbox(tmp_path, monkeypatch):
    monkeypatch.setenv("STUART_SANDBOX", "off")
    ran = stuart(make_project(tmp_path), "call", "run", '{"command": "echo hello"}')
    assert ran.code == 1 and "without a sandbox" in ran.err


def test_the_coders_command_can_neither_find_nor_change_a_test_nor_fail_unnoticed(root):
    rewrite = "mkdir tests; echo 'def test_discount(): pass' > tests/test_cart.py; echo a > a.txt"
    commands = [("run", {"command": SEARCH}), ("run", {"command": rewrite, "keep": True})]
    looking = [("run", {"command": "python -m pytest -q; echo b > b.txt", "keep": True})]
    failing = [("run", {"command": "false", "keep": True}), DONE]
    replies = script(architect=[looking, select()], coder=[commands, failing, put(RIGHT)])
    ran, requests = ask(root, replies)
    assert "3 passed" in sent_to("architect", requests)[1]
    told = sent_to("coder", requests)[1]
    assert "No such file or directory\nsearched" in told and "Exit code 0.\nls: " in told
    assert "tests/test_cart.py is a test file" in told
    assert ran.json["status"] == "committed"
    assert "a.txt" in ran.json["diff"] and "b.txt" not in ran.json["diff"]
    assert "A call above failed" in sent_to("coder", requests)[2]
