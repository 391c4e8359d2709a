"""Have a released Stuart make the project that test_formats.py opens. See docs/formats.md.

python -m tests.promises.make_release_fixture RELEASED_STUART FOLDER
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.asking import script
from tests.support.model_server import ModelServer
from tests.support.projects import SHOP, add_hook, git
from tests.support.trees import write_files

# These are rebuilt on demand, or name this machine's paths.
LEFT_OUT = ("index.db", "lock", "results", "testmap", "transcripts", "work")


def main(executable, fixture, scratch):
    fixture.mkdir(parents=True)
    isolate(scratch)
    root = scratch / "shop"

    def stuart(*arguments, expected=0, **variables):
        done = subprocess.run([executable, *arguments], cwd=root, env=os.environ | variables)
        assert done.returncode == expected

    def patch(name, old, new):
        stuart("call", "patch", json.dumps({"name": name, "old": old, "new": new}))

    def ask(replies, *options, expected):
        with ModelServer(replies) as server:
            model = ("--backend", "compatible", "--model", "scripted", *options)
            stuart("ask", "add a discount", *model, expected=expected, STUART_BASE_URL=server.url)

    def start_from_main():
        shutil.rmtree(root)
        git(scratch, "clone", "-q", fixture / "project.bundle", root)

    def keep(name):
        save_uncommitted_work(root, fixture / f"{name}.zip")
        start_from_main()

    write_files(root / "rendered", SHOP)
    git(root, "init", "-q")
    stuart("init")
    stuart("import")
    git(root, "switch", "-qc", "feature")
    stuart("call", "rename", json.dumps({"name": "shop.cart:Cart.add", "new_name": "put"}))
    stuart("commit", "-m", "Rename add to put", "--allow-test-changes")
    git(root, "switch", "-q", "main")
    patch("shop.cart:TAX", "0.25", "1 / 4")
    stuart("commit", "-m", "Write the tax as a fraction")
    git(root, "bundle", "create", fixture / "project.bundle", "HEAD", "main", "feature")
    start_from_main()

    ask(script(), "--record", fixture / "recording.jsonl", expected=0)
    start_from_main()

    patch("shop.cart:total", "The sum", "Drafted sum")
    keep("draft")

    ask(script(coder=[]), expected=3)
    keep("stopped-ask")

    editor = "sh -c 'sed -i s/The.sum/Edited\\ sum/ \"$0\"; exit 1'"
    stuart("editable", "shop.cart:total", expected=1, EDITOR=editor)
    keep("editable-buffer")

    patch("shop.cart:total", "The sum", "Interrupted sum")
    # The hook's parent is git, and git's is Stuart.
    add_hook(root, "kill -9 $(cut -d ' ' -f 4 /proc/$PPID/stat); exit 1")
    stuart("commit", "-m", "Reword total", expected=-signal.SIGKILL)
    save_uncommitted_work(root, fixture / "interrupted-commit.zip")


def isolate(scratch):
    """Keep the developer's name, settings and keys out of the fixture."""
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(scratch), GIT_CONFIG_NOSYSTEM="1")
    (scratch / ".gitconfig").write_text(
        "[user]\nname = Stuart tests\nemail = tests@stuart.invalid\n[init]\ndefaultBranch = main\n"
    )


def save_uncommitted_work(root, archive_path):
    """Zip what a clone lacks: the state folder, and the files that differ from git's head."""
    kept = [root / name for name in git(root, "diff", "--name-only", "HEAD").splitlines()]
    for entry in (root / ".stuart").iterdir():
        if not entry.name.startswith(LEFT_OUT):
            kept += [path for path in (entry, *entry.rglob("*")) if path.is_file()]
    with zipfile.ZipFile(archive_path, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(kept):
            assert os.fsencode(root.parent) not in path.read_bytes(), f"{path} names this machine"
            archive.write(path, path.relative_to(root))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute(), Path(folder))
