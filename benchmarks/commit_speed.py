"""The time of `stuart commit`, as a process, beside the project's own test command.

    python benchmarks/commit_speed.py LIST.toml [NAME...]

Mutants and mypy are off. Each commit adds a harmless line to a function that the tests enter. The
first commit follows an import, and is set beside the first run in the other clone.
"""

import json
import os
import sys
from contextlib import closing
from statistics import median

from clones import both_sides, draft_of, entered, listed, shell, with_statement

from stuart.layout import Layout
from stuart.workspace.workspace import Workspace

ROUNDS = 3
SECONDS_WORTH_SHARING = 15


def timed_commit(ours, path, text):
    with closing(Workspace(Layout.find(ours))) as workspace:
        draft_of(workspace, {path: text.encode()})
    done, seconds = shell("stuart commit -m Edit", ours)
    assert not done.returncode, done.stderr
    return seconds


def later_commits(peer, ours, places):
    ratios = []
    for place in places:
        with closing(Workspace(Layout.find(ours))) as workspace:
            path, text = next(with_statement(workspace.committed, [place], "int()"))
        with peer.edited(path, text):
            ratios.append(timed_commit(ours, path, text) / peer.test()[1])
    return round(median(ratios), 2)


def measure(name, peer, ours):
    os.environ |= {
        "STUART_MUTATION_SECONDS": "0",
        "STUART_MYPY": "false",
        "UV_COMPILE_BYTECODE": "1",
    }
    peer.install()
    shell("stuart init --in-place && stuart import && stuart install", ours)
    with closing(Workspace(Layout.find(ours))) as workspace:
        tree = workspace.committed
        code = (file for file in tree.files() if file.path.endswith(".py"))
        module = max(
            (file for file in code if not workspace.gate.is_test(tree, file.path)),
            key=lambda file: len(file.data),
        )
    places = [(module.path, record.name) for record in module.records[::-1]]
    path, text = next(with_statement(tree, places, "int()"))
    with peer.edited(path, text):
        first = timed_commit(ours, path, text) / peer.test()[1]
    with closing(Workspace(Layout.find(ours))) as workspace:
        tree = workspace.committed
        places = [one for one in entered(workspace) if any(with_statement(tree, [one], "int()"))]
    seconds = peer.test()[1]
    row = {"name": name, "own_seconds": round(seconds, 1), "first": round(first, 2)}
    row["later"] = later_commits(peer, ours, places[:ROUNDS])
    if seconds >= SECONDS_WORTH_SHARING:
        os.environ["STUART_WORKERS"] = "2"
        row["workers = 2"] = later_commits(peer, ours, places[ROUNDS : 2 * ROUNDS])
    print(json.dumps(row), flush=True)


def main():
    for name, entry, clone in listed(sys.argv[1], sys.argv[2:]):
        with both_sides(entry, clone) as (peer, ours):
            measure(name, peer, ours)


if __name__ == "__main__":
    main()
