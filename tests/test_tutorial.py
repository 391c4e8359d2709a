"""The tutorial's commands, taken from the page, print what the page shows."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.github import URL, needs_gh
from tests.support.projects import git

DOCS = Path(__file__).parents[1] / "docs"
MASKS = {
    r"\b[0-9a-f]{12}\b": "ID",
    r"(?<=In git it is )[0-9a-f]+": "ID",
    r"about [\d,]+ tokens \([^)]*\)": "TOKENS",
    r"(?m) +$": "",
}


def steps_on_the_page():
    """Each command that has a prompt, with the output below it."""
    page = (DOCS / "tutorial.md").read_text()
    blocks = re.findall(r"^(`{3,})console\n(.*?)^\1$", page, re.MULTILINE | re.DOTALL)
    text = "".join(body for _, body in blocks)
    return [step.split("\n", 1) for step in re.split(r"(?m)^\$ ", text)[1:]]


def run_in_one_shell(commands, folder):
    """Each command's output and exit code."""
    script = "".join(f"{command}\nprintf '\\0%s\\0' $?\n" for command in commands)
    printed = subprocess.check_output(
        ["sh", "-c", script], cwd=folder, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT
    )
    parts = printed.decode().split("\0")
    return parts[:-1:2], [int(code) for code in parts[1::2]]


def masked(text):
    for pattern, mask in MASKS.items():
        text = re.sub(pattern, mask, text)
    return text


@needs_gh
def test_the_tutorial_runs_as_shown_and_ends_in_a_pull_request(tmp_path, monkeypatch, github):
    remote = tmp_path / "remote.git"
    git(tmp_path, "init", "--quiet", "--bare", str(remote))
    git(tmp_path, "config", "--global", f"url.{remote}.pushInsteadOf", f"{URL}.git")
    monkeypatch.setenv("REPO", f"{URL}.git")
    monkeypatch.setenv("REPLIES", str(DOCS / "tutorial"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    # Every mutant gets its turn, however busy the machine is.
    monkeypatch.setenv("STUART_MUTATION_SECONDS", "300")
    # A reader's Stuart has no pytest plugins beside it.
    monkeypatch.setenv("STUART_ENV", '{"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}')
    commands, shown = zip(*steps_on_the_page(), strict=True)

    outputs, codes = run_in_one_shell(commands, tmp_path)

    for command, expected, output in zip(commands, shown, outputs, strict=True):
        output = output.replace(str(tmp_path), "/path/to")
        output = masked(output.replace(URL, "https://github.com/OWNER/shop"))
        if not doctest.OutputChecker().check_output(masked(expected), output, doctest.ELLIPSIS):
            assert output == masked(expected), f"docs/tutorial.md, at: {command}"
    assert codes == [int("shipping.jsonl" in command) for command in commands]
    (pull,) = github.created
    assert (pull["baseRefName"], pull["headRefName"]) == ("main", "shipping")
    assert pull["body"].startswith("## Stuart review against `main`")
    assert "goods + 500" in git(remote, "show", "shipping:rendered/shop/cart.py")
