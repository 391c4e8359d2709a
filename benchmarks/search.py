"""How often search puts a wanted record in its top ten, beside plain BM25 on the same records.

    python benchmarks/search.py CASES.jsonl FOLDER [CASES.jsonl FOLDER ...]

Each line of CASES has an `ask` and the `records` that answer it. FOLDER is a package, which is
indexed alone, or the root of a project, which is indexed with its tests and documentation.
"""

import argparse
import json
import re
import sqlite3
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from stuart.index.index import Index
from stuart.layout import Layout
from stuart.records.model import Module
from stuart.records.split import read_file
from stuart.records.tree import Tree

TOP = 10
Finder = Callable[[str], list[str]]


def read_tree(folder: Path) -> Tree:
    root = folder.parent if (folder / "__init__.py").is_file() else folder
    paths = (path for path in folder.rglob("*") if path.is_file())
    return Tree.of(
        read_file(path.relative_to(root).as_posix(), path.read_bytes()) for path in paths
    )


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
        match = " OR ".join(f'"{word}"' for word in re.findall(r"[^\W_]+", ask))
        rows = connection.execute("SELECT name FROM records(?) ORDER BY rank LIMIT ?", [match, TOP])
        return [name for (name,) in rows]

    return find


def report(label: str, find: Finder, cases: list[dict]) -> None:
    started, ranks = time.process_time(), []
    for case in cases:
        names = [name.partition("#")[0] for name in find(case["ask"])]
        ranks += [rank for rank, name in enumerate(names, 1) if name in case["records"]][:1]
    each = (time.process_time() - started) / len(cases)
    print(
        f"  {label:<11} top ten {len(ranks)}/{len(cases)} ({len(ranks) / len(cases):.0%}), "
        f"first {ranks.count(1)}, MRR {sum(1 / rank for rank in ranks) / len(cases):.3f}, "
        f"{each * 1000:.0f} ms a query"
    )


def measure(cases_file: Path, folder: Path) -> None:
    cases = [json.loads(line) for line in cases_file.read_text("utf-8").splitlines()]
    tree = read_tree(folder.resolve())
    print(f"{cases_file.name} on {folder} ({len(tree.stamps)} files)")
    with tempfile.TemporaryDirectory() as scratch:
        index = Index(Layout(Path(scratch)))
        index.search(tree, "build the index")
        report("Stuart", lambda ask: [hit.name for hit in index.search(tree, ask, TOP)], cases)
        index.close()
    report("plain BM25", plain_bm25(tree), cases)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="+", type=Path, metavar="CASES FOLDER")
    pairs = parser.parse_args().pairs
    if len(pairs) % 2:
        parser.error("give a folder for each file of cases")
    for pair in zip(pairs[::2], pairs[1::2], strict=True):
        measure(*pair)
