import time

import pytest

from stuart import Project
from stuart.errors import StuartError
from tests.lab.scripted import write_set
from tests.support.environments import needs_bubblewrap, processes_with
from tests.support.projects import stuart

pytestmark = needs_bubblewrap

SOLVE = "echo 'def times(x): return x * 2' > calc.py"


def test_a_missing_agent_is_a_set_up_error_that_resuming_tries_again(tmp_path):
    write_set(tmp_path / "set", 1)
    program = tmp_path / "agent"
    command = ("eval", "set", "--agent", f"KEY=a-secret {program}", "--json")
    missing = stuart(tmp_path, *command)
    assert (missing.code, missing.json["scored"], missing.json["setup_errors"]) == (2, 0, 1)
    assert "could not be started" in missing.json["error"]
    program.write_text(f"#!/bin/sh\ngrep -q 'multiplies by 2' && {SOLVE}\n")
    program.chmod(0o755)
    data = stuart(tmp_path, *command, "--resume").json
    assert (data["passed"], data["tokens"], data["cost"]) == (1, None, None)
    assert data["problems"][0]["usage"] is None
    assert "a-secret" not in (tmp_path / "stuart-eval/1/run.json").read_text()


def test_an_agent_out_of_time_ends_with_its_children_and_its_work_is_judged(tmp_path):
    write_set(tmp_path / "set", 1)
    mark = f"600.{time.time_ns()}"
    agent = f"{SOLVE}; sleep {mark} & wait"
    result = Project(tmp_path).eval(tmp_path / "set", agent=agent, agent_timeout=0.5)
    assert (result.problems[0].status, result.passed) == ("timed_out", 1)
    assert processes_with(mark) == []


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"agent": " "}, "needs a command"),
        ({"agent": "echo '"}, "cannot read"),
        ({"agent": "true", "agent_timeout": 0}, "more than 0"),
        ({"agent": "true", "baseline": "plain"}, "does not go with --baseline"),
        ({"agent": "true", "max_total_cost": 1}, "does not go with --max-total-cost"),
        ({"max_total_cost": float("nan")}, "more than 0"),
        ({"repo": "."}, "goes with --from-git"),
        ({"from_git": 1, "problem_set": "set"}, "does not go with a problem set"),
        ({"from_git": 1}, "not a git repository"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(tmp_path, options, expected):
    with pytest.raises(StuartError, match=expected):
        Project(tmp_path).eval(**options)
    assert list(tmp_path.iterdir()) == []


def test_a_script_that_is_only_in_the_users_folder_can_be_corrected_and_resumed(
    tmp_path, monkeypatch
):
    write_set(tmp_path / "set", 1)
    (tmp_path / "agent.sh").write_text(SOLVE)
    monkeypatch.chdir(tmp_path)
    command = ("eval", "set", "--out", "run", "--json", "--agent")
    assert stuart(tmp_path, *command, "sh agent.sh").json["setup_errors"] == 1
    assert stuart(tmp_path, *command, f"sh {tmp_path}/agent.sh", "--resume").json["passed"] == 1
