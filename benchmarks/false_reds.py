"""Replay a project's last commits as drafts. Those that its own commands pass must commit.

    python benchmarks/false_reds.py LIST.toml NAME=COUNT...

Changes to old tests are approved. Where the gate says to run `stuart install`, that is done.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import closing

from clones import adopt, both_sides, draft_of, listed, shell

from stuart.layout import Layout
from stuart.workspace.workspace import Workspace

COMMIT = "stuart commit -m Replay --allow-test-changes --json"


def git(folder, *arguments):
    return subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=True).stdout


def replay(ours, before, after):
    """The commit's JSON and whether it took an install, or None if no file of the tree changes."""
    paths = git(ours, "diff", "-z", "--name-only", "--no-renames", "--relative", before, after)
    with closing(Workspace(Layout.find(ours))) as workspace:
        files = workspace.files_in_git(after, filter(None, paths.decode().split("\0")))
        draft_of(workspace, {path: file and file.data for path, file in files.items()})
        if not workspace.draft.paths:
            return None, False
    result = json.loads(shell(COMMIT, ours)[0].stdout)
    needs_install = "stuart install" in result.get("error", "")
    if needs_install:
        shell("stuart install", ours)
        result = json.loads(shell(COMMIT, ours)[0].stdout)
    return result, needs_install


def measure(name, peer, ours, commits):
    os.environ["STUART_MUTATION_SECONDS"] = "0"
    count = Counter(blind_at_first=len(adopt(ours)[0].get("blind", ())))
    outcomes = peer.test()[0] if peer.install() else Counter()
    for before, after in zip(commits, commits[1:], strict=False):
        result, needs_install = replay(ours, before, after)
        if result is None:
            continue
        git(peer.folder, "reset", "-q", "--hard", after)
        if is_installed := peer.install() or peer.install(afresh=True):
            earlier, outcomes = outcomes, peer.test()[0]
        is_new = is_installed and any(status == "failed" for _, status in outcomes - earlier)
        own = "passes" if is_installed and not peer.code else "fails anew" if is_new else "fails"
        count[f"{own}, {'committed' if result.get('commit') else 'refused'}"] += 1
        count["installs"] += needs_install
        if result.get("commit") and is_new:
            print(f"  {after[:8]} COMMITTED, though {outcomes - earlier} is new", flush=True)
        if not result.get("commit"):
            print(f"  {after[:8]}, own suite {own}: {result['error'][:700]!r}", flush=True)
            shell("stuart discard", ours)
            git(ours, "reset", "-q", "--hard", after)
            shell("stuart status", ours)
    print(json.dumps({"name": name, **count}), flush=True)
    return count


def main():
    wanted, total = dict(argument.split("=") for argument in sys.argv[2:]), Counter()
    for name, entry, clone in listed(sys.argv[1], wanted):
        last = git(clone, "rev-list", "--first-parent", f"-{int(wanted[name]) + 1}", "HEAD")
        commits = last.decode().split()[::-1]
        with both_sides(entry, clone, commits[0]) as (peer, ours):
            total += measure(name, peer, ours, commits)
    print(dict(total))


if __name__ == "__main__":
    main()
