"""Kills at the steps that change the disk. benchmarks/crashes.py kills at random instants."""

import itertools
import os
import random
import shutil
import signal
import subprocess

import pytest

from stuart.edit.edit import Edit
from stuart.sync.importing import import_folder
from stuart.sync.publish import HookRejected
from stuart.sync.rendering import render
from tests.support.projects import (
    SHOP,
    add_hook,
    draft_edit,
    git,
    hand_edit,
    make_project,
    on_disk,
    opened,
    publish_ungated,
    stuart,
)
from tests.support.trees import edited, write_files

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
CHANGES = {"README.md": None, "shop/cart.py": "TAX = 0\n", "shop/till/open.py": "OPEN = True\n"}
NEW = {path: text for path, text in (SHOP | CHANGES).items() if text is not None}


def killed(root, action, is_fatal):
    """Run `action` in a child that gets SIGKILL before the first step that `is_fatal` picks."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return bool(status)

    def watched(step):
        def run(*arguments, **options):
            if is_fatal(str(arguments)):
                signal.raise_signal(signal.SIGKILL)
            return step(*arguments, **options)

        return run

    try:
        os.replace, os.unlink, subprocess.run = map(
            watched, (os.replace, os.unlink, subprocess.run)
        )
        with opened(root) as workspace:
            action(workspace)
    except HookRejected:
        os._exit(0)
    except BaseException:
        os._exit(1)
    os._exit(0)


def crashed_copies(root, action):
    """Copies of the project, killed at seeded steps from the start of `action` to its end."""
    rng, step = random.Random(5), 0
    while True:
        step += rng.randint(1, 5)
        copy = shutil.copytree(root, root.with_name(f"killed-{step}"), symlinks=True)
        steps = itertools.count(1)
        was_killed = killed(copy, action, lambda _, steps=steps, at=step: next(steps) == at)
        yield copy
        if not was_killed:
            return


def found_state(root):
    assert stuart(root, "check").code == 0
    assert git(root, "status", "--porcelain") == ""
    files = {path: data.decode() for path, (data, _) in on_disk(root / "rendered").items()}
    assert files in (SHOP, NEW)
    return "old" if files == SHOP else "new"


@pytest.mark.parametrize("is_rejected", [False, True])
def test_a_killed_commit_leaves_the_new_state_or_the_old_with_its_draft(root, is_rejected):
    with opened(root) as workspace:
        tree = edited(workspace.tree, CHANGES)
        workspace.apply(Edit({path: tree.get(path) for path in CHANGES}, "Edit"))
    add_hook(root, f"exit {int(is_rejected)}")
    states = set()
    for copy in crashed_copies(root, publish_ungated):
        states.add(state := found_state(copy))
        assert (copy / ".stuart/draft.json").exists() == (state == "old")
    assert states == ({"old"} if is_rejected else {"old", "new"})


def test_a_killed_import_leaves_the_old_state_or_the_new(tmp_path):
    root, source = make_project(tmp_path / "shop", {}), write_files(tmp_path / "source", SHOP)
    stuart(root, "import", source)
    shutil.rmtree(source)
    write_files(source, NEW)
    copies = crashed_copies(root, lambda workspace: import_folder(workspace, source))
    assert set(map(found_state, copies)) == {"old", "new"}


def test_a_killed_render_leaves_only_whole_files_and_can_be_run_again(root):
    shutil.rmtree(root / "rendered")
    assert killed(root, render, lambda step: "cart.py" in step)
    assert on_disk(root / "rendered").keys() < SHOP.keys()
    assert stuart(root, "render").code == 0
    assert found_state(root) == "old"


def test_finishing_a_commit_never_overwrites_an_edit_made_since_the_kill(root):
    with opened(root) as workspace:
        draft_edit(workspace, "README.md", "Shop", "Store")
    assert killed(root, publish_ungated, lambda step: "README.md" in step)
    hand_edit(root / "rendered/README.md", "Shop", "Mine")
    assert stuart(root, "show", "README.md").out == "# Store\n"
    assert (root / "rendered/README.md").read_text() == "# Mine\n"
    assert "Mine" not in git(root, "show", "HEAD:rendered/README.md")


def test_a_killed_commit_is_not_finished_on_another_branch(tmp_path):
    root = make_project(tmp_path, in_place=True)
    with opened(root) as workspace:
        draft_edit(workspace, "README.md", "Shop", "Store")
    assert killed(root, publish_ungated, lambda step: "README.md" in step)
    git(root, "switch", "-qc", "other")
    git(root, "commit", "-q", "--allow-empty", "-m", "Other")
    assert "+# Store" in stuart(root, "diff").out
    assert git(root, "status", "--porcelain") == ""
    assert git(root, "log", "-1", "--format=%s") == "Other\n"
