import pytest

from stuart import Project
from stuart.errors import StuartError
from stuart.lab import sets
from tests.lab.scripted import DONE, serving, text_of
from tests.support.environments import make_wheel, needs_bubblewrap, use_only_wheels_in
from tests.support.model_server import error
from tests.support.projects import stuart
from tests.support.trees import write_files

pytestmark = needs_bubblewrap

CONFIG = """\
entry_file: greet
difficulty: Easy
checkpoints:
  checkpoint_2: {order: 2}
  checkpoint_1: {order: 1}
"""
CONFTEST = """\
import shlex, subprocess, pytest

def pytest_addoption(parser):
    parser.addoption("--entrypoint", required=True)
    parser.addoption("--checkpoint", required=True)

@pytest.fixture
def run(request, tmp_path):
    command = shlex.split(request.config.getoption("--entrypoint"))
    return lambda *words: subprocess.getoutput(f"cd {tmp_path}; {shlex.join([*command, *words])}")
"""
GREET = {
    "config.yaml": CONFIG,
    "checkpoint_1.md": "<!-- a canary -->\n`%%%ENTRYPOINT:entry_command%%%` prints hello.\n",
    "checkpoint_2.md": "Make %%%ENTRYPOINT:entry_file%%% print its arguments too.\n",
    "tests/conftest.py": CONFTEST,
    "tests/test_checkpoint_1.py": "def test_unseen(run):\n    assert run() == 'hello'\n",
    "tests/test_checkpoint_2.py": "def test_unseen(run):\n    assert run('Ann') == 'hello Ann'\n",
}


@pytest.fixture
def problem(tmp_path):
    return write_files(tmp_path / "set/greet", GREET)


def test_each_checkpoint_builds_on_the_last_and_keeps_its_tests(problem, tmp_path, monkeypatch):
    make_wheel(use_only_wheels_in(tmp_path / "wheels", monkeypatch, real_pytest=True), "checker")
    config = f"{CONFIG}test_dependencies: [checker]\nstatic_assets: {{words: {{path: data}}}}\n"
    conftest = f"import checker, os\nassert os.listdir('tests/assets/words')\n{CONFTEST}"
    write_files(problem, {"config.yaml": config, "tests/conftest.py": conftest, "data/a": b"\xff"})
    agent = """cat; git log --oneline | wc -l; ls
        if [ -f greet.py ]; then sed -i 's/hello/hello Ann/' greet.py
        else echo 'print("hello")' > greet.py; fi"""
    ran = stuart(tmp_path, "eval", "set", "--agent", agent)
    assert "checkpoint_1 1 of 1 done unknown checkpoint_2 1 of 2" in " ".join(ran.out.split())
    results = tmp_path / "stuart-eval/1/results"
    final = results / "greet.checkpoints/checkpoint_2"
    assert (final / "greet.py").read_text() == 'print("hello Ann")\n'
    transcript = (results / "greet.md").read_text()
    assert "`python greet.py` prints hello." in transcript
    assert "standard library.\n1\ndata\ngreet.py\n`" in transcript
    assert "canary" not in transcript


def test_stuart_resumes_at_the_checkpoint_that_the_server_failed(problem, tmp_path):
    is_down, task = True, {"title": "Do", "detail": "It", "kind": "chore"}

    def script(role, body):
        is_second = "arguments too" in text_of(body)
        if is_second and is_down:
            return error(402, "Pay.")
        if role == "planner":
            return [("submit_plan", {"tasks": [task]})]
        if role == "architect":
            return [("select", {"names": ["greet"] * is_second})]
        if is_second:
            edit = {"name": "greet.py", "old": "'hello'", "new": "'hello', *sys.argv[1:]"}
            return [("patch", edit), DONE]
        source = "import sys\n\nif __name__ == '__main__':\n    print('hello', file=sys.stdout)\n"
        return [("put", {"target": "greet", "source": source}), DONE]

    with serving(script) as server:
        [first] = Project(tmp_path).eval(problem).problems
        assert [step.outcome for step in first.checkpoints] == ["passed", "server_failure"]
        is_down = False
        [result] = Project(tmp_path).eval(problem, resume=True).problems
    assert (result.outcome, result.tests_passed) == ("passed", 2), result.reason
    assert result.checkpoints[0] == first.checkpoints[0]
    assert result.usage.requests == len(server.requests) - 1
    assert "sys.argv" in (result.code / "greet.py").read_text()
    assert not any("test_unseen" in request.text for request in server.requests)


def test_tests_that_cannot_be_loaded_are_a_set_up_error_before_the_agent_runs(problem, tmp_path):
    write_files(problem, {"tests/test_checkpoint_1.py": "import absent\n"})
    result = Project(tmp_path).eval(problem, agent=f"touch {tmp_path}/ran")
    assert (result.exit_code, result.setup_errors) == (2, 1)
    assert "absent" in result.error
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_may_leave_out_the_earlier_tests(problem):
    write_files(problem, {"config.yaml": CONFIG.replace("2}", "2, include_prior_tests: false}")})
    [read] = sets.load(problem)
    assert read.checkpoints[1].test_modules == ("test_checkpoint_2.py",)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("a: [", "not valid YAML"),
        (CONFIG.replace("greet", "../greet"), "cannot be in a project"),
        (CONFIG + "  checkpoint_3: {order: 3}\n", "test_checkpoint_3.py is missing"),
    ],
)
def test_a_bad_config_is_named(problem, config, expected):
    with pytest.raises(StuartError, match=f"config.yaml.*{expected}"):
        sets.load(write_files(problem, {"config.yaml": config}))
