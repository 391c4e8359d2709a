"""Real projects for tests: a git repository, a database and a small shop with its tests."""

import contextlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass

from stuart.cli.run import run
from stuart.edit.edit import Edit
from stuart.layout import Layout
from stuart.records.split import read_file
from stuart.store.details import Details
from stuart.store.history import Origin
from stuart.sync.importing import import_folder
from stuart.sync.publish import PublishSteps, build_commit, git_message, publish
from stuart.sync.refresh import caught_up
from stuart.sync.setup import init
from stuart.workspace.workspace import Workspace
from tests.support.trees import write_files

SHOP = {
    "shop/__init__.py": "",
    "shop/cart.py": '''"""Shopping carts."""

TAX = 0.25


def total(prices):
    """The sum of the prices."""
    return sum(prices)


def with_tax(prices):
    """The total, tax included."""
    return total(prices) * (1 + TAX)


class Cart:
    def __init__(self):
        self.prices = []

    def add(self, price):
        self.prices.append(price)

    def count(self):
        return len(self.prices)
''',
    "tests/test_cart.py": """from shop.cart import Cart, total, with_tax


def test_total():
    assert total([1, 2]) == 3


def test_with_tax():
    assert with_tax([4]) == 5


def test_count():
    cart = Cart()
    cart.add(1)
    assert cart.count() == 1
""",
    "README.md": "# Shop\n",
}

STUART = [sys.executable, "-m", "stuart"]


def git(folder, *arguments, check=True):
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout


def make_repository(root, files):
    """A git repository with one commit, which knows nothing of Stuart."""
    write_files(root, files)
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        git(root, *command)
    return root


def make_project(root, files=SHOP, *, in_git=True, **init_options):
    """A project at `root` that has imported the files. Returns `root`."""
    in_place = init_options.get("in_place")
    write_files(root if in_place else root / "rendered", files)
    root.mkdir(parents=True, exist_ok=True)
    if in_git:
        git(root, "init", "-q")
    if in_git and in_place:
        git(root, "add", "-A")
        git(root, "commit", "-qm", "Start")
    import_folder(Workspace(init(root, **init_options)))
    return root


@contextlib.contextmanager
def opened(root, **options):
    workspace = Workspace(Layout.find(root), **options)
    try:
        yield workspace
    finally:
        workspace.close()


def hand_edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.chmod(0o644)
    path.write_text(text.replace(old, new))


def draft_edit(workspace, path, old, new):
    """Replace text in a file of the draft."""
    data = workspace.tree.get(path).data
    assert old.encode() in data
    changed = read_file(path, data.replace(old.encode(), new.encode()))
    workspace.apply(Edit({path: changed}, "Edit"))


def publish_ungated(workspace, message="Change"):
    """Commit the draft as a green gate would, for tests of what follows the gate."""
    with caught_up(workspace):
        draft = workspace.draft
        commit = build_commit(
            workspace, Origin.COMMIT, message, draft.tree, Details(), draft.renames
        )
        steps = PublishSteps(git_message(commit), clear_draft=True, undo_if_rejected=True)
        publish(workspace, commit, draft.tree, steps)
    return commit


def on_disk(folder):
    """Each file's bytes and run bit, and each link's target. Git's and Stuart's state aside."""
    return {
        path.relative_to(folder).as_posix(): (
            path.readlink()
            if path.is_symlink()
            else (path.read_bytes(), path.stat().st_mode & 0o100)
        )
        for path in folder.rglob("*")
        if (path.is_symlink() or path.is_file())
        and {".git", ".stuart"}.isdisjoint(path.relative_to(folder).parts)
    }


def add_hook(root, script, name="pre-commit"):
    hook = root / ".git/hooks" / name
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)
    return hook


@dataclass
class Ran:
    code: int
    stdout: bytes
    err: str

    @property
    def out(self):
        return self.stdout.decode()

    @property
    def json(self):
        return json.loads(self.stdout)


def stuart(root, *arguments, stdin=b""):
    """Run the command line in this process, with piped streams."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    original, sys.stdin = sys.stdin, io.TextIOWrapper(io.BytesIO(stdin), "utf-8")
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = run(["-C", str(root), *map(str, arguments)])
    finally:
        sys.stdin = original
    out.flush()
    return Ran(code, out.buffer.getvalue(), err.getvalue())


def call(root, tool, **arguments):
    """Call a tool that must succeed."""
    ran = stuart(root, "call", tool, json.dumps(arguments), "--json")
    assert ran.code == 0, ran.out
    return ran.json
