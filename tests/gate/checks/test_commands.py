import pytest

from stuart.errors import Refused, StuartError
from stuart.gate.checks.formatting import formatted
from stuart.settings import Settings
from tests.support.trees import edited, tree_of

LINT = 'grep -Hn BAD * && echo "Found $(grep BAD * | wc -l) errors" && exit 1; exit 0'
PAGE = {"page.html": "BAD one\nBAD two\n"}


def test_a_check_that_starts_failing_gives_the_tools_own_words(check):
    changes = {"a.py": "def f():\n    return 'BAD'\n"}
    [(name, message)] = check({"a.py": ""}, changes, checks=[LINT])
    assert name == "a:f" and "a.py:2:    return 'BAD'" in message


@pytest.mark.parametrize("text", ["\n\nBAD one\nBAD two\n", "BAD two\n", "fine\n"])
def test_old_findings_may_move_or_go(check, text):
    assert check(PAGE, {"page.html": text}, checks=[LINT]) == []


@pytest.mark.parametrize("text", ["BAD one\nBAD new\n", "BAD new: 3 errors\n"])
def test_only_the_new_finding_of_a_failing_check_is_shown(check, text):
    [(name, message)] = check(PAGE, {"page.html": text}, checks=[LINT])
    assert name == "page.html" and "BAD new" in message and "BAD one" not in message


@pytest.mark.parametrize(("count", "findings"), [("1 error", 0), ("3 errors", 1)])
def test_a_check_that_only_counts_may_not_count_more(check, count, findings):
    assert len(check({"n": "2 errors"}, {"n": count}, checks=["cat n; false"])) == findings


def test_a_place_on_its_own_line_stays_with_its_finding(check):
    old, new = "E1 bad\n --> z.py:1:1\n  |\n1 | x\n", "E1 bad\n --> a.py:1:1\n  |\n1 | y\n"
    [(_, message)] = check({"n": old}, {"n": new + old}, checks=["cat n; false"])
    assert message == "exited with code 1\nE1 bad --> a.py:1:1"


def test_an_asks_command_must_pass_whatever_the_base_did(check):
    assert check(PAGE, {"other": ""}, checks=[LINT]) == []
    assert len(check(PAGE, {"other": ""}, checks=[LINT], commands=[LINT])) == 1


def test_a_missing_tool_is_a_set_up_error_and_not_a_pass(check):
    with pytest.raises(StuartError, match="cannot run"):
        check({}, {"a": ""}, checks=["no-such-tool"])


def test_a_check_that_hangs_is_a_finding(check):
    assert check({}, {"a": ""}, checks=["sleep 60"], test_timeout=0.01) == [
        ("", "was stopped after 0.1 s")
    ]


def test_a_failing_check_that_is_now_killed_does_not_pass_for_saying_nothing_new(check):
    command = "test -e crash && kill -9 $$; echo old finding; false"
    assert check({}, {"crash": ""}, checks=[command]) == [("", "exited with code 137")]


def test_a_long_report_is_cut(check):
    [(_, message)] = check({}, {"a": ""}, commands=["seq 200000; exit 1"])
    assert len(message) < 3100 and message.endswith("200000")


def format_with(executor, command, changes):
    base = tree_of({"old.py": "x=1\n"})
    return formatted(executor, Settings(format=command), base, edited(base, changes))


def test_formatting_flows_back_for_changed_files_only(executor):
    changes = {"-a $(b).py": "y=2\n", "neat.py": "", "n.txt": "k=v\n", "bad.py": "=(\n"}
    found = format_with(executor, "sed -i 's/=/ = /' old.py", changes)
    assert {path: file.text for path, file in found.items()} == {
        "-a $(b).py": "y = 2\n",
        "n.txt": "k = v\n",
    }
    assert found["-a $(b).py"].records[1].name == "y"


def test_a_python_formatter_is_given_only_python(executor):
    changes = {"a.py": "y=2\n", "data.json": '"k=v"\n'}
    assert list(format_with(executor, "black() { sed -i 's/=/ = /' $@; }; black", changes)) == [
        "a.py"
    ]


@pytest.mark.parametrize(
    ("command", "cause"),
    [("echo no; false", "code 1"), ("sed -i s/=/=\\(/", "broke a.py"), ("rm", "broke a.py")],
)
def test_a_formatter_that_fails_or_breaks_a_file_is_refused(executor, command, cause):
    with pytest.raises(Refused, match=cause):
        format_with(executor, command, {"a.py": "y=2\n"})


def test_a_link_left_by_the_formatter_is_not_read(executor, tmp_path):
    (tmp_path / "private").write_text("word = 1\n")
    with pytest.raises(Refused, match="plain file"):
        format_with(executor, f"ln -sf {tmp_path}/private", {"a.py": "y=2\n"})
