"""Make seeded renames and moves in real projects, and run each project's own suite on each.

    python benchmarks/refactor.py LIST.toml NAME=COUNT... [--seed N]

`clones.py` describes the list. Each case is one call on the untouched project. The kinds take
turns, and the subject is drawn from all the code that is not a test, an example or a migration.
"""

import argparse
import random
import tempfile
from collections import Counter
from contextlib import closing
from itertools import cycle
from pathlib import Path

from clones import both_sides, listed, shell

from stuart.edit.move import move
from stuart.edit.rename import rename
from stuart.errors import Refused
from stuart.index.index import Index
from stuart.index.path_roles import PathRole, path_role
from stuart.layout import Layout
from stuart.records.model import Kind, Module
from stuart.records.split import read_file
from stuart.records.tree import Tree


def load(folder):
    paths = shell("git ls-files -z", folder)[0].stdout.split("\0")
    files = (path for path in paths if (folder / path).is_file())
    return Tree.of(read_file(path, (folder / path).read_bytes()) for path in files)


def cases(tree, rng):
    """Endless (kind, operation, name, new name or place)."""
    modules = [
        file
        for file in sorted(tree.files(), key=lambda file: file.path)
        if isinstance(file, Module) and path_role(file.path) is PathRole.SOURCE and "/" in file.path
    ]
    records = [
        (module.path, record)
        for module in modules
        for record in module.records
        if record.short_name.isidentifier() and not record.short_name.startswith("__")
    ]
    definitions = [(path, record) for path, record in records if not record.depth]
    methods = [pair for pair in records if pair[1].depth and pair[1].kind is Kind.FUNCTION]
    plain = [module.path for module in modules if "/__" not in module.path]
    for kind in cycle(["definition", "move", "method", "module", "move"]):
        if kind == "module":
            path = rng.choice(plain)
            yield "rename module", rename, path, f"{Path(path).stem}_renamed"
        elif kind == "move":
            path, record = rng.choice(definitions)
            place = str(Path(path).with_name("relocated.py"))
            yield "move definition", move, f"{path}:{record.name}", place
        else:
            path, record = rng.choice(methods if kind == "method" and methods else definitions)
            label = "rename method" if record.depth else "rename definition"
            yield label, rename, f"{path}:{record.name}", f"{record.short_name}_renamed"


def passes(peer, changes, before):
    """Whether the suite exits 0 with as many passing tests. Its files are then put back."""
    for path, file in changes.items():
        (peer.folder / path).unlink(missing_ok=True)
        if file:
            (peer.folder / path).write_bytes(file.data)
    outcomes = peer.test(limit=600)[0]
    shell("git checkout -q . && git clean -fdq -e .venv", peer.folder)
    return peer.code == 0 and passed(outcomes) >= before


def passed(outcomes):
    return sum(count for (_, status), count in outcomes.items() if status == "passed")


def measure(peer, index, count, rng):
    tree = load(peer.folder)
    assert peer.install(), "the install failed"
    shell("git add --all", peer.folder)
    before = passed(peer.test()[0])
    assert before and peer.code == 0, "the suite must start green"
    total, seen = Counter(), set()
    for _, (kind, operation, name, new) in zip(range(count * 20), cases(tree, rng), strict=False):
        if total.total() == count or (kind, name) in seen:
            continue
        seen.add((kind, name))
        try:
            edit = operation(tree, index, name, new)
        except Refused as refusal:
            outcome, notes = "refused", [str(refusal)]
        else:
            colour, notes = "green" if passes(peer, edit.changes, before) else "red", edit.warnings
            outcome = f"{colour}, {'warned' if notes else 'no warning'}"
        total[outcome] += 1
        print(f"  {outcome:18} {kind:18} {name}", *notes, sep="\n      ", flush=True)
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list")
    parser.add_argument("counts", nargs="+", metavar="NAME=COUNT")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    counts, total = dict(pair.split("=") for pair in given.counts), Counter()
    for name, entry, clone in listed(given.list, counts):
        print(name, flush=True)
        with (
            both_sides(entry, clone) as (peer, _),
            tempfile.TemporaryDirectory() as state,
            closing(Index(Layout(Path(state)))) as index,
        ):
            total += measure(peer, index, int(counts[name]), random.Random(f"{name}{given.seed}"))
    for outcome, number in total.most_common():
        print(f"{number:3} of {total.total()}  {outcome}")


if __name__ == "__main__":
    main()
