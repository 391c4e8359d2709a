import json

import pytest

from stuart import Project
from stuart.errors import StuartError
from stuart.lab.events import GenerationJudged, ProblemAttempted
from tests.lab.scripted import DONE, Solver, serving, write_set
from tests.support.environments import needs_bubblewrap
from tests.support.model_server import error

pytestmark = needs_bubblewrap


def test_an_evaluation_has_typed_figures_and_stores_them_as_json(tmp_path):
    events = []
    with serving(Solver(write_set(tmp_path / "set", 2))):
        result = Project(tmp_path, on_event=events.append).eval(
            tmp_path / "set", baseline="whole-files"
        )
    assert result.ok
    assert "2 of 2" in result.text
    assert result.by_difficulty["easy"].passed == 1
    assert result.problems[0].usage.requests == 1
    assert result.folder == tmp_path / "stuart-eval/1"
    assert json.loads((result.folder / "summary.json").read_text()) == result.as_json()
    attempted = [event.result for event in events if isinstance(event, ProblemAttempted)]
    assert tuple(attempted) == result.problems


def test_unscored_problems_make_the_result_not_ok(tmp_path):
    with serving(lambda *_: error(402, "Pay.")):
        result = Project(tmp_path).eval(limit=1, baseline="whole-files")
    assert not result.ok
    assert result.error.endswith("That leaves 1 problem unscored; --resume tries again.")
    assert "0 of 0" in result.text


def test_an_evolution_has_a_typed_confirmation(tmp_path, monkeypatch):
    monkeypatch.setattr("stuart.lab.evolution.SIGNIFICANCE", 1)
    solver = Solver(write_set(tmp_path / "set", 2), lambda problem, prompt: "Take care." in prompt)
    edit = {"name": "coder.j2", "old": "# Your role", "new": "Take care. # Your role"}

    def script(role, body):
        return [("patch_file", edit), DONE] if role == "meta" else solver(role, body)

    events = []
    with serving(script):
        result = Project(tmp_path, on_event=events.append).evolve(tmp_path / "set")
    assert result.confirmation.gained == 1
    assert result.winner == tmp_path / "stuart-evolve/1/winner"
    assert result.text.startswith("Generation 1 is confirmed")
    assert json.loads((result.folder / "summary.json").read_text()) == result.as_json()
    judged = [event.generation for event in events if isinstance(event, GenerationJudged)]
    assert tuple(judged) == result.generations


@pytest.mark.parametrize("run", [Project.eval, Project.evolve])
def test_ctrl_c_stays_a_keyboard_interrupt_and_says_where_the_run_is(run, tmp_path, monkeypatch):
    def interrupt(job):
        raise KeyboardInterrupt

    monkeypatch.setattr("stuart.lab.pools.attempt", interrupt)
    with serving({}), pytest.raises(KeyboardInterrupt) as raised:
        run(Project(tmp_path), out=tmp_path / "run")
    assert str(raised.value).startswith(f"Interrupted. What is finished is kept in {tmp_path}/run;")


@pytest.mark.parametrize("run", [Project.eval, Project.evolve])
@pytest.mark.parametrize("option", ["limit", "workers", "max_steps"])
def test_a_count_below_one_is_refused(run, option, tmp_path):
    with pytest.raises(StuartError, match=f"`{option}` is -1"):
        run(Project(tmp_path), **{option: -1})
