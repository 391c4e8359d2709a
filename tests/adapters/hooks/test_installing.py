import codecs
import json
import os
import subprocess
from pathlib import Path

import pytest

from stuart import Project, StuartError
from tests.support.projects import add_hook, git, stuart
from tests.support.trees import write_files

CLAUDE = ".claude/settings.json"
THEIRS = {"hooks": [{"type": "command", "command": "stuart hook run claude && say done"}]}


@pytest.fixture
def top(tmp_path):
    git(tmp_path, "init", "-q")
    return tmp_path


def changes(folder, action, agent):
    return Project(folder).hook(action, agent).changed


@pytest.mark.parametrize(
    ("agent", "path", "events", "timeout"),
    [
        ("claude", CLAUDE, ["UserPromptSubmit", "Stop"], 3600),
        ("codex", ".codex/hooks.json", ["UserPromptSubmit", "Stop"], 3600),
        ("gemini", ".gemini/settings.json", ["BeforeAgent", "AfterAgent"], 3_600_000),
    ],
)
def test_each_agent_gets_its_makers_names_once(top, agent, path, events, timeout):
    assert stuart(top, "hook", "install", agent, "--json").json["changed"]
    assert not changes(top, "install", agent)
    hooks = json.loads((top / path).read_text())["hooks"]
    assert list(hooks) == events
    [[stop]] = (group["hooks"] for group in hooks[events[1]])
    assert stop["command"].endswith(f"stuart hook run {agent}")
    assert stop["timeout"] == timeout
    assert [changes(top, "remove", agent) for _ in range(2)] == [True, False]
    assert os.listdir(top) == [".git"]


@pytest.mark.parametrize(
    ("agent", "before"),
    [
        ("claude", json.dumps({"model": "x", "hooks": {"Stop": [THEIRS]}}, indent=4).encode()),
        ("claude", codecs.BOM_UTF8 + '{\r\n\t"name": "Zoë"\r\n}\r\n'.encode()),
        ("gemini", b'{\n  // Ours.\n  "url": "http://localhost" /* too */\n}\n'),
    ],
    ids=["other hooks", "saved on Windows", "comments"],
)
def test_the_rest_of_a_settings_file_is_left_be(top, agent, before):
    path = top / f".{agent}/settings.json"
    path.parent.mkdir()
    path.write_bytes(before)
    path.chmod(0o600)
    assert changes(top, "install", agent)
    assert set(before.splitlines()) <= set(path.read_bytes().splitlines())
    assert changes(top, "remove", agent)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (before, 0o600)


@pytest.mark.parametrize(
    "before", [b'{"a": 1,}', b"[]", b'{"hooks": {"Stop": {}}}', "{}".encode("utf-16")]
)
def test_a_broken_settings_file_is_named_and_kept(top, before):
    (top / ".claude").mkdir()
    (top / CLAUDE).write_bytes(before)
    for action in ("install", "remove"):
        with pytest.raises(StuartError, match="settings.json was not changed"):
            changes(top, action, "claude")
    assert (top / CLAUDE).read_bytes() == before


def test_a_missing_stuart_does_not_send_gemini_back(top, monkeypatch):
    monkeypatch.setattr("sys.executable", str(top / "gone"))
    monkeypatch.setattr("shutil.which", lambda _: None)
    path = Path(Project(top).hook("install", "gemini").path)
    command = json.loads(path.read_text())["hooks"]["AfterAgent"][0]["hooks"][0]["command"]
    ran = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert ran.returncode == 1
    assert "not installed" in ran.stderr


@pytest.mark.parametrize("first_line", ["#!/bin/sh", "#!/usr/bin/env perl"])
def test_somebodys_git_hook_is_kept_and_comes_back(top, first_line, monkeypatch):
    monkeypatch.setattr("stuart.adapters.hooks.pre_commit.program", lambda: ["true"])
    hook = add_hook(top, "")
    hook.write_text(before := f"{first_line}\nexit 7\n")
    assert [changes(top, "install", "git") for _ in range(2)] == [True, False]
    assert subprocess.run([hook], cwd=top).returncode == 7
    assert changes(top, "remove", "git")
    assert hook.read_text() == before
    assert list(hook.parent.glob("*stuart*")) == []


def test_the_git_hook_goes_where_git_looks(top):
    git(top, "commit", "-q", "--allow-empty", "-m", "Start")
    git(top, "worktree", "add", "-q", "twin")
    assert Project(top / "twin").hook("install", "git").path == str(top / ".git/hooks/pre-commit")
    write_files(top, {"inner/file": ""})
    git(top, "config", "core.hooksPath", "own")
    assert Project(top / "inner").hook("install", "git").path == str(top / "own/pre-commit")


def test_hooks_that_every_repository_shares_are_not_changed(top, tmp_path_factory):
    git(top, "config", "--global", "core.hooksPath", str(tmp_path_factory.mktemp("shared")))
    with pytest.raises(StuartError, match="every repository"):
        changes(top, "install", "git")
