import json
import re
import shutil
import subprocess

import pytest
import yaml
from markdown_it import MarkdownIt

from stuart import Project, StuartError
from stuart.github.gh import MAX_BODY
from stuart.github.report import JobReport
from tests.support.environments import forbid_bubblewrap, needs_landlock
from tests.support.github import BOT, URL, needs_gh
from tests.support.projects import (
    SHOP,
    draft_edit,
    git,
    hand_edit,
    make_project,
    make_repository,
    opened,
    publish_ungated,
)
from tests.support.runner import (
    ACTION,
    ROOT,
    commands_in,
    event_variables,
    run_action,
    zipped,
)
from tests.support.trees import write_files

WORKFLOWS = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/github.md").read_text(), re.DOTALL)
BRANCH = "$(touch${IFS}owned)&head=x#`a`"
ODD_FILE = "tests/test_50%,<b>@team.py"
ODD_TEST = r"""
def test_odd():
    raise ValueError("```\n::warning::forged\n##[error]forged <img src=x>")
"""
HOSTILE = "``` ` <img src=x> [a](http://a.invalid) @team\n\n# heading \x1b[2J"


def merge_commit(origin, folder):
    """Check out what GitHub does for the branch `topic`, whose base has moved since the event."""
    head, base = git(origin, "rev-parse", "topic", "main").split()
    git(origin, "clone", "-q", "--branch=main", ".", str(folder))
    write_files(folder, {"NEWS.md": "Meanwhile, on main\n"})
    git(folder, "add", "NEWS.md")
    git(folder, "commit", "-qm", "Meanwhile")
    git(folder, "switch", "-q", "--detach")
    git(folder, "merge", "-q", "--no-ff", "-m", "Merge", head)
    pull = {"head": {"sha": head, "ref": BRANCH}, "base": {"sha": base}}
    return {"number": 7, "pull_request": pull}


def finished_run(github, sha="abc", **changes):
    """The event for a fork's run, with its pull request and another fork's of the same commit."""
    head = {"label": f"fork:{BRANCH}", "sha": sha}
    github.pulls = [
        {"number": 7, "head": head | {"repo": {"id": 2}}},
        {"number": 8, "head": head | {"repo": {"id": 3}}},
    ]
    run = {"id": 1, "event": "pull_request", "conclusion": "failure", "html_url": f"{URL}/runs/1"}
    run |= {"head_branch": BRANCH, "head_sha": sha}
    run["head_repository"] = {"id": 2, "owner": {"login": "fork"}}
    return {"repository": {"full_name": "acme/shop"}, "workflow_run": run | changes}


def assert_inert(markdown):
    page = MarkdownIt().render(markdown)
    assert not re.search(r'<(img|h1|b)\b|href="http://a', page)
    assert "@team" not in re.sub(r"<code.*?</code>", "", page, flags=re.DOTALL)
    assert markdown.replace("\n", "").isprintable()


@pytest.fixture
def action(tmp_path, monkeypatch):
    """What the action's script calls, in this process."""

    def run(folder, command, event, payload, **options):
        for name, value in event_variables(tmp_path, event, payload).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
        with Project(folder) as project:
            return project.action(command, output=tmp_path / "output", **options)

    return run


@needs_gh
@needs_landlock
def test_a_forks_pull_request_to_an_in_place_project_is_judged_and_commented_on(
    tmp_path, monkeypatch, request
):
    origin = make_project(tmp_path / "origin", in_place=True)
    git(origin, "switch", "-qc", "topic")
    hand_edit(origin / "shop/cart.py", "def total(prices):", "def total(prices, start=0):")
    write_files(origin, {ODD_FILE: ODD_TEST, "venv.py": "open('owned', 'w')\n"})
    git(origin, "add", "-A")
    git(origin, "commit", "-qm", "Start somewhere")
    event = merge_commit(origin, checkout := tmp_path / "checkout")
    forbid_bubblewrap(tmp_path / "forbidding", monkeypatch)

    job = run_action(checkout, tmp_path / "temp", "pull_request", event)

    assert job.exit_code == 1, job.log
    assert "Landlock" in job.log
    assert "##[error]forged" in job.log
    ((level, where, message),) = [command for command in job.commands if command[0] != "warning"]
    assert (level, where["file"], where["line"]) == ("error", ODD_FILE, "2")
    assert "\n::warning::forged\n" in message
    assert all(where for _, where, _ in job.commands)
    assert job.summary.startswith("## Stuart: failed")
    assert "used by `shop.cart:with_tax` (unchanged)" in job.summary
    assert "NEWS.md" not in job.summary
    assert_inert(job.summary)
    assert git(checkout, "status", "--porcelain", "--ignored") == ""

    github = request.getfixturevalue("github")
    github.artifacts[1] = job.artifacts["stuart"]
    event, inputs = finished_run(github), {"command": "comment"}
    commenting = run_action(tmp_path / "temp", tmp_path / "temp", "workflow_run", event, inputs)

    assert (commenting.exit_code, commenting.artifacts) == (0, {}), commenting.log
    (comment,) = github.comments
    assert comment["on"] == 7
    assert job.summary in comment["body"]


def test_check_shows_the_history_and_marks_drift(root, tmp_path, action):
    git(root, "switch", "-qc", "topic")
    with opened(root) as workspace:
        draft_edit(workspace, "shop/cart.py", "sum(prices)", "sum(prices, 0)")
        publish_ungated(workspace, f"Start at zero {HOSTILE}")
    hand_edit(root / "rendered/shop/cart.py", "0.25", "0.5")
    git(root, "commit", "-qam", "By hand")
    event = merge_commit(root, checkout := tmp_path / "checkout")

    assert action(checkout, "check", "pull_request", event).exit_code == 1

    ((level, where, _),) = commands_in((tmp_path / "output/annotations.txt").read_text())
    assert (level, where["file"], where["line"]) == ("error", "rendered/shop/cart.py", "3")
    summary = (tmp_path / "summary").read_text()
    assert "**Start at zero" in summary
    assert_inert(summary)
    report = JobReport.parse((tmp_path / "output/report.json").read_bytes())
    assert report.markdown(MAX_BODY) == summary


def test_a_wrong_set_up_is_an_error_with_its_remedy_and_runs_no_code(tmp_path, action):
    plain = make_repository(tmp_path / "plain", SHOP)
    push = {"before": git(plain, "rev-parse", "HEAD").strip()}
    push["repository"] = {"default_branch": "main"}

    def refusal(command, event, payload):
        assert action(plain, command, event, payload).exit_code == 2
        ((_, _, message),) = commands_in((tmp_path / "output/annotations.txt").read_text())
        return message

    assert action(plain, "verify", "push", push).ok
    assert "`on: pull_request`" in refusal("verify", "pull_request_target", {})
    assert "`fetch-depth: 0`" in refusal("verify", "push", push | {"before": "0" * 40})
    assert "`command: verify`" in refusal("check", "push", push)
    assert "no command" in refusal("ask", "push", push)
    with pytest.raises(StuartError, match="workflow_run"):
        action(plain, "comment", "push", push)


@needs_gh
def test_one_comment_is_kept_up_to_date_and_the_artifact_is_only_text(tmp_path, github, action):
    theirs = {"id": 0, "on": 7, "user": {"login": "fork"}, "body": "<!-- stuart: stuart -->\n"}
    github.comments.append(dict(theirs))
    review = {"base": HOSTILE, "commits": [], "changes": [], "links": [[HOSTILE, ""]]}
    review |= {"test_changes": [HOSTILE] * 3, "untested": [], "signatures": []}
    review["survivors"] = [{"name": "", "line": 1, "mutation": "` <img src=x>"}]
    review["remarks"] = [HOSTILE] * 600
    report = {"ok": True, "text": HOSTILE, "pull_request": 8, "review": review}

    def commented(artifact, **changes):
        github.artifacts[len(github.artifacts)] = artifact
        assert action(tmp_path, "comment", "workflow_run", finished_run(github, **changes)).ok
        first, ours = github.comments
        assert (first, ours["on"], ours["user"]["login"]) == (theirs, 7, BOT)
        return ours["body"]

    body = commented(zipped({"report.json": json.dumps(report)}))
    assert "Stuart: passed" in body
    assert len(body) <= MAX_BODY
    assert_inert(body)
    assert commented(b"", head_sha="older") == body
    assert commented(b"", conclusion="cancelled") == body
    review["survivors"][0]["line"] = "<img src=x>"
    assert "no report" in commented(zipped({"report.json": json.dumps(report)}))


def test_only_the_job_that_checks_nothing_out_can_write():
    judging, commenting = map(yaml.safe_load, WORKFLOWS)
    assert judging["permissions"] == {"contents": "read"}
    assert commenting[True]["workflow_run"]["workflows"] == [judging["name"]]
    assert "actions/checkout" not in WORKFLOWS[1]
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_passes_the_documented_workflows(tmp_path):
    """With the action in the same repository, it checks the inputs too."""
    local = (text.replace("OWNER/stuart@COMMIT", "./") for text in WORKFLOWS)
    files = {f".github/workflows/{number}.yml": text for number, text in enumerate(local)}
    make_repository(tmp_path, files | {"action.yml": (ROOT / "action.yml").read_text()})
    linted = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (linted.returncode, linted.stdout + linted.stderr) == (0, "")
