"""How often search puts a wanted record near the top, and what its index costs.

    python benchmarks/search.py CASES.jsonl CLONE [CASES.jsonl CLONE ...]

Each line of CASES has an `ask` and the `records` that answer it. CLONE is a git clone, checked out
at a commit from before every case. It is searched as after `adopt`: all of its tracked files, and
the history that leads to that commit. Nothing is written to it.
"""

import argparse
import ast
import gc
import json
import os
import re
import sqlite3
import tempfile
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from stuart.git import Repository
from stuart.index.index import Index
from stuart.layout import Layout
from stuart.records.model import Module
from stuart.records.split import read_file
from stuart.records.tree import Tree

TOP = 10
Finder = Callable[[str], list[str]]


@dataclass(frozen=True)
class BesideClone(Layout):
    """A project whose files and history are a clone's, and whose index is kept elsewhere."""

    clone: Path = Path()

    @property
    def tree(self) -> Path:
        return self.clone


def cpu_seconds() -> float:
    """With that of git."""
    return sum(os.times()[:4])


def read_tree(clone: Path) -> Tree:
    paths = (path for path in Repository(clone).paths("ls-files") if (clone / path).is_file())
    return Tree.of(read_file(path, (clone / path).read_bytes()) for path in paths)


def plain_bm25(tree: Tree) -> Finder:
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE VIRTUAL TABLE records USING fts5(name UNINDEXED, source)")
    for file in tree.files():
        if isinstance(file, Module):
            rows = [
                (tree.name_of(file.path, record.name), record.source) for record in file.records
            ]
            connection.executemany("INSERT INTO records VALUES (?, ?)", rows)

    def find(ask: str) -> list[str]:
        match = " OR ".join(f'"{word}"' for word in dict.fromkeys(re.findall(r"[^\W_]+", ask)))
        rows = connection.execute("SELECT name FROM records(?) ORDER BY rank LIMIT ?", [match, TOP])
        return [name for (name,) in rows]

    return find


def report(label: str, find: Finder, cases: list[dict]) -> None:
    started, ranks = cpu_seconds(), []
    for case in cases:
        names = [name.partition("#")[0] for name in find(case["ask"])]
        ranks += [rank for rank, name in enumerate(names, 1) if name in case["records"]][:1]
    each = (cpu_seconds() - started) / len(cases)
    tops = ", ".join(f"top {top}: {sum(rank <= top for rank in ranks)}" for top in (1, 3, 5, TOP))
    print(f"  {label:<11} of {len(cases)}, {tops}; {each * 1000:.0f} ms a query", flush=True)


def report_indexing(index: Index, tree: Tree) -> None:
    sources = [file.data for file in tree.files() if isinstance(file, Module)]
    # Or the collector would walk the whole tree again and again, and slow the parser.
    gc.freeze()
    started = cpu_seconds()
    for source in sources:
        with suppress(SyntaxError):
            ast.parse(source)
    parsed = cpu_seconds()
    index.search(tree, "build the index")
    seconds = cpu_seconds() - parsed
    print(f"  indexing    {seconds:.2f} s, {seconds / max(parsed - started, 0.01):.1f}x ast.parse")


def measure(cases_file: Path, clone: Path) -> None:
    cases = [json.loads(line) for line in cases_file.read_text("utf-8").splitlines()]
    tree = read_tree(clone)
    print(f"{cases_file.name} on {clone} ({len(tree.stamps)} files)")
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Index(BesideClone(Path(scratch), clone=clone.resolve()))) as index,
    ):
        report_indexing(index, tree)
        report("Stuart", lambda ask: [hit.name for hit in index.search(tree, ask, TOP)], cases)
    report("plain BM25", plain_bm25(tree), cases)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="+", type=Path, metavar="CASES CLONE")
    pairs = parser.parse_args().pairs
    if len(pairs) % 2:
        parser.error("give a clone for each file of cases")
    warnings.simplefilter("ignore")
    for pair in zip(pairs[::2], pairs[1::2], strict=True):
        measure(*pair)
