"""Whether `stuart editable` changes nothing when nothing is typed, and one line when one is.

    python benchmarks/editable.py FOLDER [--commit PREFIX] [--records]

Every module goes through the command and a real editor process. The one-line changes of modules
whose path starts with PREFIX are gated and measured by git; the others are measured in the draft.
`--records` also reads back an unchanged buffer for every record and class, and changes a line in
every tenth.
"""

import argparse
import contextlib
import io
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stuart.cli.run import run
from stuart.editable.buffers import Excerpts, WholeFile
from stuart.records.changes import unified_diff
from stuart.records.model import Kind, Module
from stuart.records.tree import Tree
from stuart.sync.importing import import_folder
from stuart.sync.setup import init
from stuart.workspace.workspace import Workspace

Results = Iterator[tuple[str, str, bool]]
"""What was measured, on what, and whether it held."""

_EDITOR = "import pathlib, sys; p = pathlib.Path(sys.argv[1]); p.write_bytes({})"
_LINE = rb"(?m)^( *(?:def|class) \w+.*:|(?:import|from) [\w. ,]+)$"
_SAVE = _EDITOR.format("p.read_bytes()")
_CHANGE = _EDITOR.format(f"__import__('re').sub({_LINE!r}, rb'\\1  # seen', p.read_bytes(), 1)")


def editable(root: Path, script: str, *arguments: str) -> dict[str, Any]:
    os.environ["VISUAL"] = shlex.join([sys.executable, "-S", "-c", script])
    out = io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(io.StringIO()):
        run(["-C", str(root), "editable", *arguments, "--json"])
    return dict(json.loads(out.getvalue()))


def git(root: Path, *arguments: str) -> str:
    command = ["git", *arguments]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout


def is_one_line(diff: str) -> bool:
    return [line[:1] for line in diff.split("\n")[2:] if line[:1] in ("+", "-")] == ["-", "+"]


def whole_modules(workspace: Workspace, modules: list[Module], prefix: str | None) -> Results:
    root, database = workspace.layout.root, workspace.layout.database
    for module in modules:
        path, before = module.path, database.read_bytes()
        status = editable(root, _SAVE, path).get("status")
        # The command does not even parse an untouched buffer, so that is tried on its own.
        is_same = WholeFile(module).read(module.data, workspace.committed) == [module]
        is_same &= status == "unchanged" and database.read_bytes() == before
        yield "modules, no change: identical database", path, is_same
        if not re.search(_LINE, module.data):
            continue
        if prefix is not None and path.startswith(prefix):
            status = editable(root, _CHANGE, path).get("status")
            counts = git(root, "show", "--numstat", "--format=", "--", "rendered")
            is_small = status == "committed" and counts == f"1\t1\trendered/{path}\n"
            yield "modules, one line, committed: one-line diff", path, is_small
        else:
            diff = editable(root, _CHANGE, path, "--no-commit").get("diff", "")
            workspace.discard()
            yield "modules, one line, drafted: one-line diff", path, is_one_line(diff)


def single_records(modules: list[Module]) -> Results:
    tree = Tree.of(modules)
    places = [(module, at) for module in modules for at in range(1, len(module.records))]
    for number, (module, at) in enumerate(places):
        record = module.records[at]
        name, buffer = f"{module.path}:{record.name}", Excerpts([module], {module.path: [at]})
        data = buffer.data
        is_same = buffer.read(data, tree)[0].data == module.data
        yield "records and classes, no change: same bytes", name, is_same
        line = re.search(_LINE, record.source.encode())
        if number % 10 == 0 and record.kind is not Kind.STATEMENT and line:
            changed = buffer.read(data.replace(line[0] + b"\n", line[0] + b"  # seen\n", 1), tree)
            diff = unified_diff(tree, tree.changed({module.path: changed[0]}))
            yield "records and classes, one line: one-line diff", name, is_one_line(diff)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--commit", metavar="PREFIX")
    parser.add_argument("--records", action="store_true")
    options = parser.parse_args()
    os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    tried: Counter[str] = Counter()
    held: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        git(root, "init", "-q")
        git(root, "config", "user.name", "Benchmark")
        git(root, "config", "user.email", "benchmark@stuart.invalid")
        workspace = Workspace(init(root))
        import_folder(workspace, options.folder)
        modules = [file for file in workspace.committed.files() if isinstance(file, Module)]
        parts = [whole_modules(workspace, modules, options.commit)]
        parts += [single_records(modules)] * options.records
        for measure, name, has_held in (result for part in parts for result in part):
            tried[measure] += 1
            held[measure] += has_held
            if not has_held:
                print(f"missed: {measure}: {name}", flush=True)
    for measure, count in tried.items():
        print(f"{measure:50}{held[measure]:6} of {count}")


if __name__ == "__main__":
    main()
