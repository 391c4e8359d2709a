import pytest

from stuart import Project
from stuart.errors import Refused
from tests.lab.scripted import Solver, serving, write_set
from tests.support.environments import needs_bubblewrap

pytestmark = needs_bubblewrap

PRICED = {"model": "gpt-4o"}
ONE_REQUEST = 1e-6


def test_the_runs_cap_leaves_problems_unscored_and_resuming_goes_on(tmp_path):
    folder, project = tmp_path / "set", Project(tmp_path)
    with serving(Solver(write_set(folder, 2))) as server:
        options = {"baseline": "whole-files", "workers": 2, **PRICED}
        first = project.eval(folder, max_total_cost=ONE_REQUEST, **options)
        assert (first.exit_code, first.passed, first.not_run) == (1, 1, 1)
        assert "--max-total-cost" in first.error
        again = project.eval(folder, max_total_cost=ONE_REQUEST, resume=True, **options)
    assert (again.exit_code, again.passed, len(server.requests)) == (0, 2, 2)


@pytest.mark.parametrize(("cap", "outcome"), [("max_total_cost", "capped"), ("max_cost", "failed")])
def test_only_its_own_cap_makes_a_problem_fail(tmp_path, cap, outcome):
    with serving(Solver(write_set(tmp_path / "set", 1))) as server:
        result = Project(tmp_path).eval(tmp_path / "set", **PRICED, **{cap: ONE_REQUEST})
    assert (result.problems[0].outcome, len(server.requests)) == (outcome, 1)


def test_an_evolution_stops_at_the_runs_cap(tmp_path):
    solver = Solver(write_set(tmp_path / "set", 2))
    with serving(solver) as server, pytest.raises(Refused, match="max-total-cost.*--resume"):
        Project(tmp_path).evolve(tmp_path / "set", max_total_cost=ONE_REQUEST, **PRICED)
    assert len(server.requests) == 1
