"""`verify` in a plain clone must give the verdict that `commit` gives in an adopted one.

    python benchmarks/verify_parity.py LIST.toml NAME=EDITS,COMMITS...

The edits are those of false_greens.py, breaking or not, and the commits those of false_reds.py.
"""

import json
import os
import sys
from collections import Counter
from contextlib import closing
from itertools import islice, pairwise

from clones import adopt, both_sides, listed, shell
from false_greens import edits, would_commit
from false_reds import git, replay

from stuart.layout import Layout
from stuart.workspace.workspace import Workspace


def verified(folder, options="", *, may_install=False):
    result = json.loads(shell(f"stuart verify --json {options}", folder)[0].stdout)
    if may_install and "stuart install" in result.get("error", ""):
        shell("stuart install", folder)
        return verified(folder, options)
    return result


def on_edits(peer, ours, count):
    with closing(Workspace(Layout.find(ours))) as workspace:
        real = (one for one in edits(workspace) if one[2] != workspace.committed.get(one[1]).text)
        for kind, path, text in islice(real, count):
            with peer.edited(path, text):
                result = verified(peer.folder)
            yield "edit", f"{kind} in {path}", would_commit(workspace, path, text), result


def on_commits(peer, ours, commits):
    for before, after in pairwise(commits):
        made, _ = replay(ours, before, after)
        git(peer.folder, "reset", "-q", "--hard", after)
        if made is None:
            continue
        options = f"--base {before} --allow-test-changes"
        result = verified(peer.folder, options, may_install=True)
        yield "commit", after[:8], bool(made.get("commit")), result
        if not made.get("commit"):
            shell("stuart discard", ours)
            git(ours, "reset", "-q", "--hard", after)
            shell("stuart status", ours)


def measure(name, entry, clone, edit_count, commit_count):
    last = git(clone, "rev-list", "--first-parent", f"-{commit_count + 1}", "HEAD")
    commits, count = last.decode().split()[::-1], Counter()
    with both_sides(entry, clone, commits[0]) as (peer, ours):
        os.environ |= {"STUART_MUTATION_SECONDS": "0", "STUART_TEST_TIMEOUT": "10"}
        adopt(ours)
        for verdicts in (on_edits(peer, ours, edit_count), on_commits(peer, ours, commits)):
            for kind, label, is_green, result in verdicts:
                agrees = ("error" not in result) == is_green
                count[f"{kind}, {'green' if is_green else 'red'}{', DIFFERS' * (not agrees)}"] += 1
                if not agrees:
                    print(f"  {label}: {result.get('error', 'verified')[:700]!r}", flush=True)
    print(json.dumps({"name": name, **count}), flush=True)
    return count


def main():
    wanted, total = dict(argument.split("=") for argument in sys.argv[2:]), Counter()
    for name, entry, clone in listed(sys.argv[1], wanted):
        total += measure(name, entry, clone, *map(int, wanted[name].split(",")))
    print(dict(total))


if __name__ == "__main__":
    main()
