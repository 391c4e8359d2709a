"""Whether importing a folder, then rendering it from the database alone, gives the same bytes.

    python benchmarks/lossless.py FOLDER...

Exits 1 if a file differs, or if one that Python parses was not split into records. Files that
import leaves out on purpose are named.
"""

import argparse
import ast
import os
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

from stuart.events import Event, Notice
from stuart.records.model import Module
from stuart.sync.importing import import_folder
from stuart.sync.rendering import render
from stuart.sync.setup import init
from stuart.workspace.workspace import Workspace


def content(path: Path) -> object:
    if path.is_symlink():
        return path.readlink()
    return path.read_bytes(), path.stat().st_mode & 0o100


def files_in(folder: Path) -> set[str]:
    return {
        os.path.relpath(os.path.join(parent, name), folder)
        for parent, folders, names in os.walk(folder)
        for name in (*names, *(child for child in folders if Path(parent, child).is_symlink()))
        if "__pycache__" not in parent
    }


def parses(data: bytes) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(data)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True


def print_notice(event: Event) -> None:
    if isinstance(event, Notice):
        print(f"  {event.text}")


def is_lossless(source: Path, root: Path) -> bool:
    print(source)
    layout = init(root)
    import_folder(Workspace(layout, print_notice), source)
    shutil.rmtree(layout.tree)
    workspace = Workspace(layout)
    render(workspace)
    rendered = files_in(layout.tree)
    differing = [path for path in rendered if content(source / path) != content(layout.tree / path)]
    python = [path for path in rendered if path.endswith(".py")]
    whole = [file for file in workspace.committed.files(python) if not isinstance(file, Module)]
    unsplit = [file.path for file in whole if parses(file.data)]
    left_out = sorted(files_in(source) - rendered)
    print(f"  {len(rendered) - len(differing):,} of {len(rendered):,} files are the same")
    print(f"  {len(python) - len(whole):,} of {len(python):,} Python files are split")
    for label, paths in (
        ("differ", differing),
        ("parse but are not split", unsplit),
        ("are left out", left_out),
    ):
        print(f"  {len(paths)} {label}", *paths[:20])
    return not differing and not unsplit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    results = []
    for folder in parser.parse_args().folders:
        with tempfile.TemporaryDirectory() as root:
            results.append(is_lossless(folder, Path(root)))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
