import json
import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from stuart.agent.profile import Profile
from stuart.execution.sandbox import bubblewrap
from stuart.lab import profiles
from stuart.lab.archive import Archive, Generation
from stuart.lab.job import ProblemResult
from tests.lab.scripted import DONE, Solver, serving, text_of, write_set
from tests.support.model_server import error
from tests.support.projects import STUART, stuart

pytestmark = pytest.mark.skipif(bool(bubblewrap.problem()), reason="needs bubblewrap")

ADVICE = "Mind the arithmetic."
MARKUP = "<script>alert(1)</script>"


def prefix(text):
    edit = {"name": "coder.j2", "old": "# Your role", "new": f"{text} # Your role"}
    return [("patch_file", edit), ("done", {"summary": f"Added {text} {MARKUP}"})]


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    """For tests of the search alone: `passes(problem id, coder's template)` replaces attempts."""
    write_set(tmp_path / "set", 3)

    def use(passes):
        def attempt(job):
            passed = passes(job.problem.id, job.conditions.profile.get("coder.j2", ""))
            return ProblemResult(
                id=job.problem.id,
                difficulty="easy",
                outcome="passed" if passed else "failed",
                status="committed",
                reason="assert 987654 == 1",
                failed_tests=("tests/test_hidden.py::test_sum[987654]",),
                transcript=f"The story of {job.problem.id}",
            )

        monkeypatch.setattr("stuart.lab.pools.attempt", attempt)

    return use


def test_it_rejects_a_broken_profile_finds_a_better_one_and_survives_a_kill(tmp_path):
    solver = Solver(write_set(tmp_path / "set", 3), lambda problem, prompt: ADVICE in prompt)
    broken = [prefix("{{ ask.__class__.__mro__ }}"), [DONE], [DONE], [DONE]]
    meta, coded, victims = iter([*broken, prefix(ADVICE)]), Counter(), []

    def script(role, body):
        if role == "meta":
            return next(meta)
        if role == "coder":
            is_advised = ADVICE in text_of(body)
            # In the better profile's second problem, when its first has been scored.
            if is_advised and victims and any(advised for _, advised in coded):
                victims.pop().send_signal(signal.SIGKILL)
                return "Too late."
            coded[solver.problem_in(text_of(body)).id, is_advised] += 1
        return solver(role, body)

    arguments = ["evolve", "set", "--generations", "2", "--json"]
    with serving(script) as server:
        variables = os.environ | {"TMPDIR": str(tmp_path)}
        with subprocess.Popen([*STUART, *arguments], cwd=tmp_path, env=variables) as first:
            victims.append(first)
        assert first.returncode == -signal.SIGKILL
        data = stuart(tmp_path, *arguments, "--resume").json
        requests = list(server.requests)
        assert stuart(tmp_path, *arguments, "--resume").json == data
        assert server.requests == requests

    start, rejected, better = data["generations"]
    assert (start["score"], rejected["score"], better["score"], better["parent"]) == (0, None, 1, 0)
    assert "SecurityError" in rejected["rejected"] and f"+{ADVICE}" in better["patch"]
    assert list(coded.values()) == [1] * 6
    cut_short = len(["planner", "architect", "coder"])
    assert data["usage"]["requests"] == len(requests) - cut_short
    assert data["confirmation"]["gained"] == 1
    assert data["winner"] is None
    [unseen] = data["held_out"]
    told = "".join(request.text for request in requests if request.role == "meta")
    assert unseen not in told and all(name in told for name in data["training"])
    page = Path(data["report"]).read_text()
    assert MARKUP not in page and "&lt;script&gt;" in page
    assert (page.count("<circle"), page.count('class="descent"')) == (3, 2)


def test_a_profile_that_only_learnt_its_training_problems_is_not_offered(tmp_path, stand_in):
    stand_in(lambda name, template: name in template)

    def script(role, body):
        return prefix(" ".join(line for line in text_of(body).split() if "times-" in line))

    with serving(script):
        ran = stuart(tmp_path, "evolve", "set", "--out", "run")
    data = json.loads((tmp_path / "run/summary.json").read_text())
    assert (data["best"], len(data["generations"]), data["winner"]) == (1, 2, None)
    assert "not confirmed" in ran.out and not (tmp_path / "run/winner").exists()


def test_the_meta_role_reaches_only_the_profile_and_training_failures(tmp_path, stand_in):
    stand_in(lambda *_: False)
    reads = [("read_failure", {"problem": f"times-{number}"}) for number in range(3)]
    writes = [
        ("write_file", {"name": "../../x.j2", "text": "x"}),
        ("write_file", {"name": "coder.j2", "text": "long " * 9000}),
        ("read_file", {"name": "/run.json"}),
    ]
    strategy = [
        [("patch_file", {"name": "profile.toml", "old": old, "new": new}), DONE]
        for old, new in (("samples = 1", "samples = 0"), ("samples = 0", "samples = 2"))
    ]
    with serving({"meta": [reads + writes, [DONE], *strategy]}) as server:
        data = stuart(tmp_path, "evolve", "set", "--generations", 1, "--json").json
    told = server.requests[-1].text
    assert [name for name in data["training"] + data["held_out"] if f"story of {name}" in told] == (
        data["training"]
    )
    assert told.count("Refused") == 6 and "samples in profile.toml is wrong" in told
    assert "test_sum" in told and "987654" not in told
    assert Profile(Path(data["folder"], "generations/1/profile")).strategy.samples == 2
    assert (data["best"], data["confirmation"], data["winner"]) == (0, None, None)


@pytest.mark.parametrize(("held_out", "is_confirmed"), [(4, False), (5, True)])
def test_a_winner_needs_a_significant_lead(tmp_path, stand_in, held_out, is_confirmed):
    stand_in(lambda name, template: ADVICE in template)
    write_set(tmp_path / "more", 6)
    with serving({"meta": [prefix(ADVICE)]}):
        ran = stuart(tmp_path, "evolve", "more", "--held-out", held_out, "--out", "run")
    assert ("is confirmed" in ran.out, "under 5" in ran.err) == (is_confirmed, not is_confirmed)
    winner = tmp_path / "run/winner"
    assert is_confirmed == (winner.exists() and ADVICE in Profile(winner).templates["coder.j2"])


def test_a_strategy_that_crashes_on_a_real_problem_loses(tmp_path):
    def rewrite(body):
        source = f"def choose_context(context):\n    return {body}\n"
        return [("write_file", {"name": "strategy.py", "text": source}), DONE]

    solver = Solver(write_set(tmp_path / "set", 2), lambda *_: False)
    meta = iter([rewrite("None"), rewrite("[context.candidates[0].name]")])
    with serving(lambda role, body: next(meta) if role == "meta" else solver(role, body)) as server:
        data = stuart(tmp_path, "evolve", "set", "--generations", 1, "--json").json
    assert "returns null" in [one.text for one in server.requests if one.role == "meta"][-1]
    assert "IndexError" in data["generations"][1]["rejected"] and data["best"] == 0


def test_a_server_failure_costs_no_generation(tmp_path, stand_in):
    stand_in(lambda name, template: ADVICE in template)
    with serving({"meta": [error(401, "No."), prefix(ADVICE)]}):
        failed = stuart(tmp_path, "evolve", "set", "--generations", 1)
        again = stuart(tmp_path, "evolve", "set", "--generations", 1, "--resume")
        other = stuart(tmp_path, "evolve", "set", "--selection", "best", "--resume")
    assert "had another selection" in other.err
    assert failed.code == 3 and "--resume" in failed.err
    assert "Generation 1 led" in again.out


def test_there_must_be_problems_on_both_sides(tmp_path):
    ran = stuart(tmp_path, "evolve", "--limit", 4, "--held-out", 4)
    assert ran.code == 2 and "none to learn from" in ran.err


def test_a_template_that_takes_all_memory_is_a_fault():
    assert "MemoryError" in profiles.problem_with({"coder.j2": "{{ ask ~ 'a' * 2000000000 }}"})


def test_each_way_of_picking_a_parent(tmp_path):
    archive = Archive(tmp_path)
    for number, score in enumerate([0, 0.6, 0.6, 0.3, None]):
        archive.save(Generation(number=number, score=score, rejected="No." * (score is None)))

    def picks(selection):
        return Counter(archive.parent(selection, seed).number for seed in range(600))

    assert (picks("best"), picks("latest")) == ({1: 600}, {3: 600})
    assert all(110 < picks("random")[number] < 190 for number in range(4))
    weighted = picks("score_prop")
    assert weighted[4] == 0 < weighted[0] < 20 < 80 < weighted[3] < 160 < weighted[1]
    assert Archive(tmp_path).parent("random", 7) == archive.parent("random", 7)
