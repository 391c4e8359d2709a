"""How much a packed git repository grows with each gated one-function commit, beside plain text.

    python benchmarks/growth.py PROJECT [--commits N] [--pytest-args ARGS]

`--pytest-args` narrows the suite, which saves time and changes only the counts in each message.
Most of the growth is whole copies of the database, which git makes as it packs on several threads.
"""

import argparse
import ast
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from stuart import config
from stuart.edit.edit import Edit
from stuart.records.model import Kind, Module
from stuart.records.split import with_text
from stuart.records.tree import Tree
from stuart.sync.importing import import_folder
from stuart.sync.setup import init
from stuart.workspace.committing import commit
from stuart.workspace.workspace import Workspace


def git(folder: Path, *arguments: str) -> None:
    subprocess.run(["git", *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def new_repository(folder: Path) -> Path:
    folder.mkdir()
    git(folder, "init", "--quiet")
    git(folder, "config", "user.name", "Benchmark")
    git(folder, "config", "user.email", "benchmark@stuart.invalid")
    return folder


def packed_bytes(folder: Path, *options: str) -> int:
    git(folder, *options, "gc", "--quiet", "--prune=now")
    return sum(path.stat().st_size for path in (folder / ".git/objects/pack").iterdir())


def functions(tree: Tree) -> list[tuple[str, str]]:
    """The top-level functions of the project's packages, tests aside."""
    return sorted(
        (file.path, record.name)
        for file in tree.files()
        if isinstance(file, Module) and f"{file.path.rpartition('/')[0]}/__init__.py" in tree
        for record in file.records
        if record.kind is Kind.FUNCTION and not record.depth and "test" not in file.path
    )


def with_a_new_line(module: Module, name: str, number: int) -> Module:
    """The module with a harmless statement at the end of a function."""
    source = module.records[module.positions[name]].source
    last, lines = ast.parse(source).body[0].body[-1], source.splitlines(keepends=True)
    lines.insert(last.end_lineno, f"{' ' * last.col_offset}assert {number + 1}, 'revised'\n")
    return with_text(module, module.text.replace(source, "".join(lines)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--commits", type=int, default=100)
    parser.add_argument("--pytest-args", default="")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root, plain = (new_repository(Path(scratch, name)) for name in ("stuart", "plain"))
        layout = init(root)
        config.save("pytest_args", options.pytest_args, layout)
        workspace = Workspace(layout)
        import_folder(workspace, options.project)
        shutil.copytree(layout.tree, plain, dirs_exist_ok=True, copy_function=shutil.copyfile)
        git(plain, "add", "--all")
        git(plain, "commit", "-m", "Start")
        before = [packed_bytes(folder) for folder in (root, plain)]
        chosen = random.Random(0).sample(functions(workspace.tree), options.commits)
        for number, (path, name) in enumerate(chosen):
            module = with_a_new_line(workspace.tree.module(path), name, number)
            workspace.apply(Edit({path: module}, f"Revise {name}"))
            outcome = commit(workspace, f"Revise {name}")
            if not outcome.commit:
                sys.exit(f"The change to {name} was not committed: {outcome.verdict}")
            (plain / path).write_bytes(module.data)
            git(plain, "commit", "-am", f"Revise {name}")
        workspace.close()
        twin = shutil.copytree(root / ".git", Path(scratch, "twin", ".git")).parent
        alone = (packed_bytes(twin, "-c", "pack.threads=1") - before[0]) / options.commits / 1000
        ours, theirs = (
            (packed_bytes(folder) - start) / options.commits / 1000
            for folder, start in zip((root, plain), before, strict=True)
        )
    print(f"{options.commits} commits, each gated by {outcome.verdict.ran} tests")
    print(f"Stuart {ours:.3f} kB a commit; plain text {theirs:.3f} kB; {ours / theirs:.1f}x")
    print(f"Stuart, packed on one thread: {alone:.3f} kB a commit")


if __name__ == "__main__":
    main()
