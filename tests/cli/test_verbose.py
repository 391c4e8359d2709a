import logging
import re

from tests.support.asking import ask, script
from tests.support.projects import stuart

SECONDS = r"\(\d+\.\d+ s\)$"


def test_an_ask_shows_its_git_calls_commands_and_requests_with_their_times_and_no_key(root):
    ran, requests = ask(root, script(), "add a discount", "--verbose")
    assert ran.json["status"] == "committed"
    assert len(re.findall(rf"POST http://\S+: 200 {SECONDS}", ran.err, re.M)) == len(requests)
    assert re.search(rf" git commit .*{SECONDS}", ran.err, re.M)
    assert re.search(rf"pytest.*{SECONDS}", ran.err, re.M)
    assert "dummy-key" not in ran.err


def test_a_key_in_a_command_is_masked_and_its_text_stays_on_one_inert_line(root):
    stuart(root, "config", "api_key", "dummy-key-in-a-file")
    ran = stuart(root, "--verbose", "run", "true", "dummy-key-in-a-file", "a\nb\x1b[2J")
    [line] = [line for line in ran.err.splitlines() if "[key]" in line]
    assert "a\\nb\\x1b[2J" in line
    assert "dummy-key" not in ran.err


def test_the_login_and_query_of_an_address_are_masked(root):
    ran = stuart(root, "--verbose", "run", "true", "https://me:secret@host.invalid/a?token=secret")
    assert "https://[login]@host.invalid/a?[query]" in ran.err
    assert "secret" not in ran.err


def test_a_search_by_pattern_shows_its_matcher(root):
    ran = stuart(root, "search", "pri.e", "--regex", "--verbose")
    assert re.search(rf"matcher\.py {SECONDS}", ran.err, re.M)


def test_the_log_is_silent_without_the_flag_and_after_it(root):
    assert " git " in stuart(root, "status", "--verbose").err
    assert stuart(root, "status").err == ""
    assert logging.getLogger("stuart").handlers == []
