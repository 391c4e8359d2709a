"""Set AGENT_CLIENTS to a folder that holds the makers' programs, such as node_modules/.bin."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from stuart import Project
from tests.support.clients import AGENTS, RIGHT, SENT_BACK
from tests.support.environments import needs_bubblewrap
from tests.support.projects import SHOP, make_repository

NO_WAY_OUT = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]


@needs_bubblewrap
@pytest.mark.parametrize("agent", AGENTS)
def test_a_weakened_test_is_sent_back_and_the_second_edit_passes(agent, tmp_path, pytestconfig):
    clients = os.environ.get("AGENT_CLIENTS")
    if not clients or not (program := Path(clients, agent).absolute()).exists():
        pytest.skip(f"AGENT_CLIENTS names no folder with {agent}")
    folder, home = make_repository(tmp_path / "shop", SHOP), tmp_path / "home"
    home.mkdir()
    Project(folder).hook("install", agent)
    driver = [sys.executable, "-m", "tests.support.clients", agent, program, folder, home]
    ran = json.loads(subprocess.check_output([*NO_WAY_OUT, *driver], cwd=pytestconfig.rootpath))
    print(ran["person"])

    assert ran["code"] == 0
    assert [text.count(SENT_BACK) > 0 for text in ran["model"]] == [False, False, True, True]
    assert "test_total is changed or removed" in ran["model"][2]
    assert {path: (folder / path).read_text() for path in RIGHT} == RIGHT
    [session] = (folder / ".git/stuart-sessions").iterdir()
    assert json.loads(session.read_text())["is_verified"]
