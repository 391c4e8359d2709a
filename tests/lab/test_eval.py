import json
import threading
from pathlib import Path

import pathspec
import pytest
from filelock import FileLock

from stuart import settings
from stuart.execution.sandbox import bubblewrap
from stuart.lab.attempt import attempt
from stuart.lab.isolation import for_experiments
from stuart.lab.job import Conditions, Job, ProblemResult
from stuart.lab.profiles import write_files
from stuart.lab.runs import ResultFolder
from tests.lab.scripted import DONE, SHIPPED, Solver, serving, text_of, write_set
from tests.support.model_server import error
from tests.support.projects import stuart

pytestmark = pytest.mark.skipif(bool(bubblewrap.problem()), reason="needs bubblewrap")

BASELINE = ("--baseline", "whole-files")


def test_reference_solutions_pass_through_the_real_ask(tmp_path):
    with serving(Solver(SHIPPED.values(), tester=True)) as server:
        ran = stuart(tmp_path, "eval", "--limit", 2, "--workers", 2, "--seed", 3, "--json")
    data = ran.json
    assert ran.code == 0, data
    assert (data["passed"], data["total"]) == (2, 2)
    assert {request.role for request in server.requests} == {
        "planner",
        "architect",
        "tester",
        "coder",
    }
    assert data["requests"] == len(server.requests)
    assert data["prompt_tokens"] == sum(request.tokens for request in server.requests)
    assert data["largest_request"] == max(request.tokens for request in server.requests)
    assert (data["attempts"], data["rejected_calls"], data["cost"]) == (2, 0, None)
    assert data["by_difficulty"]["easy"]["interval"] == [0.2065, 1]
    assert json.loads(Path(data["folder"], "summary.json").read_text()) == data


def test_a_committed_wrong_answer_fails_tests_that_no_request_held(tmp_path):
    with serving(Solver(SHIPPED.values(), lambda *_: False)) as server:
        ran = stuart(tmp_path, "eval", "--limit", 2, "--seed", 3, "--json")
    assert (ran.code, ran.json["passed"], ran.json["scored"]) == (0, 0, 2)
    sent = "".join(request.text for request in server.requests)
    for result in ran.json["problems"]:
        assert result["status"] == "committed" and result["failed_tests"]
        assert result["failed_tests"][0].rpartition("/")[2].partition(".")[0] not in sent


def test_the_agents_code_finds_no_hidden_test_and_no_concealed_folder(tmp_path, monkeypatch):
    problems = write_set(tmp_path / "set", 1)
    installed = Path(pathspec.__file__).parent
    monkeypatch.setattr("stuart.lab.isolation.SHIPPED", installed)
    look = f"""import glob
import os

from calc import times


def test_look():
    assert os.listdir({str(installed)!r}) == []
    assert not os.path.exists({str(tmp_path / "set")!r})
    assert glob.glob("/tmp/**/test_hidden.py", recursive=True) == []
    assert times(1) == 2
"""
    solver = Solver(problems, tester=True)

    def script(role, body):
        own = [("put", {"target": "tests.test_look", "source": look}), DONE]
        return own if role == "tester" else solver(role, body)

    with serving(script) as server:
        ran = stuart(tmp_path, "eval", "set", "--json")
    assert ran.json["passed"] == 1, ran.json["problems"]
    assert not any("1000003" in request.text for request in server.requests)


def test_a_server_failure_is_not_scored_and_resuming_tries_only_that(tmp_path):
    solver = Solver(write_set(tmp_path / "set", 2))

    def flaky(role, body):
        return error(401, "No.") if "by 3" in text_of(body) else solver(role, body)

    with serving(flaky):
        ran = stuart(tmp_path, "eval", "set", *BASELINE, "--json")
    data = ran.json
    assert (ran.code, data["passed"], data["scored"], data["server_failures"]) == (3, 1, 1, 1)
    assert data["pass_rate"] == 1 and "401" in data["error"]
    with serving(solver) as server:
        again = stuart(tmp_path, "eval", "set", *BASELINE, "--resume")
    assert (again.code, len(server.requests)) == (0, 1)
    assert "all 2 of 2 100% 34% to 100%" in " ".join(again.out.split())


def test_a_dead_server_stops_the_run_early(tmp_path):
    with serving(lambda *_: error(402, "Pay.")) as server:
        ran = stuart(tmp_path, "eval", "--json")
    data = ran.json
    assert (ran.code, len(server.requests), data["not_run"], data["pass_rate"]) == (3, 3, 47, None)


def test_a_hopeless_model_fails_and_its_wasted_replies_are_counted(tmp_path):
    with serving(lambda *_: [("dance", {})]):
        [result] = stuart(tmp_path, "eval", "--limit", 1, "--json").json["problems"]
    assert (result["outcome"], result["status"], result["rejected_calls"]) == (
        "failed",
        "gave_up",
        3,
    )
    assert "--resume" not in result["reason"]


def test_padding_swells_the_baseline_and_not_the_ask(tmp_path):
    with serving(Solver(write_set(tmp_path / "set", 1))):
        ask, whole = (
            stuart(tmp_path, "eval", "set", "--pad", 400, *mode, "--json").json
            for mode in ((), BASELINE)
        )
    assert ask["passed"] == whole["passed"] == 1
    assert ask["largest_request"] < 4_000 < 16_000 < whole["largest_request"]


def test_the_baseline_is_told_what_the_ask_is_and_names_a_cap_that_stops_it(tmp_path):
    with serving(lambda *_: [DONE]) as server:
        capped = stuart(tmp_path, "eval", "--limit", 1, *BASELINE, "--max-tokens", 1, "--json")
        problem = next(problem for problem in SHIPPED.values() if problem.description)
        attempt(
            Job(
                problem=problem,
                conditions=Conditions(
                    settings=for_experiments(settings.load(None)), baseline="whole-files"
                ),
            )
        )
    assert "--max-tokens" in capped.json["problems"][0]["reason"]
    [request] = server.requests
    assert problem.description in request.text


def test_the_baseline_is_refused_bad_edits(tmp_path):
    paths = ("../x.py", "a.py", "a.py/b.py")
    calls = [("write_file", {"path": path, "text": "x"}) for path in paths]
    calls += [("patch_file", {"path": path, "old": "y", "new": ""}) for path in ("a.py", "b.py")]
    with serving({"coder": [calls, [DONE]]}):
        data = stuart(tmp_path, "eval", "--limit", 1, *BASELINE, "--json").json
    assert (data["rejected_calls"], data["passed"], data["scored"]) == (4, 0, 1)


def test_an_interrupted_run_says_how_to_go_on(tmp_path, monkeypatch):
    def interrupt(job):
        assert threading.current_thread() is threading.main_thread() and not job.problem.reference
        raise KeyboardInterrupt

    monkeypatch.setattr("stuart.lab.pools.attempt", interrupt)
    with serving({}):
        ran = stuart(tmp_path, "eval")
    assert ran.code == 130 and "--resume" in ran.err


def test_with_no_sandbox_it_runs_only_if_the_user_turned_it_off(tmp_path, monkeypatch):
    monkeypatch.setattr(bubblewrap, "problem", lambda: "bubblewrap is not installed")
    (tmp_path / "stuart.toml").write_text('sandbox = "off"\n')
    with serving(Solver(write_set(tmp_path / "set", 1))) as server:
        refused = stuart(tmp_path, "eval", "set", *BASELINE)
        assert (refused.code, server.requests) == (2, []) and "sandbox off" in refused.err
        monkeypatch.setenv("STUART_SANDBOX", "off")
        assert stuart(tmp_path, "eval", "set", *BASELINE, "--json").json["passed"] == 1


def test_runs_are_never_mixed_or_overwritten(tmp_path, monkeypatch):
    monkeypatch.setenv("STUART_API_KEY", "a-key-that-stays-secret")
    write_files(tmp_path, {"mine/notes.txt": "x", "broken/coder.j2": "{{ nothing }}"})
    with serving(lambda *_: "No."):
        assert stuart(tmp_path, "eval", "--limit", 1, "--out", "run").code == 0
        for options, expected in (
            (["--out", "run"], "holds a run"),
            (["--out", "run", "--resume", "--model", "other"], "had another model"),
            (["--out", "run", "--resume", "--pad", 5], "had another pad"),
            (["--out", "mine"], "not empty"),
            (["--resume"], "no run to resume"),
            (["--profile", "broken"], "coder.j2 fails"),
            (["--profile", "mine"], "no .j2 template"),
            (["--profile", "mine", *BASELINE], "no profile"),
            (["--pad", 100_001], "--pad"),
        ):
            ran = stuart(tmp_path, "eval", *options)
            assert ran.code == 2 and expected in ran.err, ran.err
        with FileLock(tmp_path / "run/.lock"):
            assert "Another command" in stuart(tmp_path, "eval", "--out", "run", "--resume").err
    kept = [path.read_text() for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert not any("stays-secret" in text for text in kept)


def test_with_no_model_nothing_is_written(tmp_path):
    for command in ("eval", "evolve"):
        ran = stuart(tmp_path, command)
        assert ran.code == 2 and "No model is set" in ran.err
    assert list(tmp_path.iterdir()) == []


def test_any_name_gets_its_own_file_in_the_result_folder(tmp_path):
    saved, names = ResultFolder(tmp_path / "results"), ["a/b", "a-b", "A-b", "../..", "x" * 200]
    for name in names:
        saved.put(ProblemResult(id=name, difficulty="easy", outcome="failed", status="gave_up"))
    assert [saved.get(name).id for name in names] == names
    assert [path.name for path in tmp_path.iterdir()] == ["results"]
