"""How many pairs of branches `stuart merge` settles unaided, beside plain git on the same text.

    python benchmarks/merges.py [--pairs 200] [--seed 0]

Each branch makes one to three edits to a small generated project, through the real gate. No record
is edited on both. Both sides add functions, methods and tests, often at the same place.
"""

import argparse
import os
import random
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from stuart.records.model import Kind
from stuart.records.split import read_file
from stuart.records.tree import Tree
from stuart.store.history import Origin
from stuart.sync.drift import drift
from stuart.sync.importing import import_folder
from stuart.sync.setup import init
from stuart.team.finishing import finish
from stuart.workspace import committing
from stuart.workspace.draft import Draft
from stuart.workspace.workspace import Workspace

MODULES = ("first", "second")
NAMES = ("A", "B", "C", "f", "g", "h", "spare", "Box.a", "Box.b", "Box.c", "Box.spare")
IMPORTS = {"ours": ("floor", "ceil"), "theirs": ("trunc", "isqrt")}


@dataclass
class Source:
    """A module as the expression that each of its records comes to."""

    values: dict[str, str] = field(default_factory=lambda: dict.fromkeys(NAMES, "1"))
    imports: set[str] = field(default_factory=set)
    tested: list[str] = field(default_factory=lambda: ["f", "g", "Box.a"])

    def files(self, module: str) -> dict[str, str]:
        imported = ", ".join(sorted({"gcd", *self.imports}))
        constants, functions, methods = [], [], []
        for name, value in self.values.items():
            if name.isupper():
                constants.append(f"{name} = {value}\n")
            elif "." in name:
                methods.append(f"    def {name[4:]}(self):\n        return gcd({value})\n")
            else:
                functions.append(f"def {name}():\n    return gcd({value})\n")
        head = f"from math import {imported}\n\n{''.join(constants)}"
        tests = [
            f"def test_{name.replace('Box.', 'box_')}():\n"
            f"    assert {module}.{name.replace('Box.', 'Box().')}() == 1\n"
            for name in self.tested
        ]
        return {
            f"app/{module}.py": "\n\n".join(
                [head, "class Box:\n" + "\n".join(methods), *functions]
            ),
            f"tests/test_{module}.py": "\n\n".join([f"from app import {module}\n", *tests]),
        }


def files_of(sources: dict[str, Source]) -> dict[str, str]:
    return {
        path: text for name, source in sources.items() for path, text in source.files(name).items()
    }


def edit(random_: random.Random, source: Source, own: list[str], side: str, number: int) -> None:
    name, action = random_.choice(own), random_.choice(["change", "change", "add", "add", "remove"])
    function = random_.choice(IMPORTS[side])
    if action == "remove" and name not in source.tested and name in source.values:
        del source.values[name]
    elif action == "change" and name in source.values:
        source.values[name] += " * 1"
    else:
        new = f"{random_.choice(['', 'Box.'])}{side}_{number}"
        items = list(source.values.items())
        at = random_.choice([len(items), random_.randint(0, len(items))])
        source.values = dict([*items[:at], (new, f"{function}(1)"), *items[at:]])
        source.imports.add(function)
        source.tested.append(new)


def definitions(tree: Tree) -> dict[str, str]:
    modules = filter(None, map(tree.module, tree.stamps))
    return {
        f"{module.path}:{record.name}": record.source
        for module in modules
        for record in module.records
        if record.kind is not Kind.IMPORT
    }


def git(root: Path, *arguments: str, check: bool = True) -> str:
    command = ["git", *arguments]
    return subprocess.run(command, cwd=root, check=check, capture_output=True, text=True).stdout


def make_branch(
    workspace: Workspace, random_: random.Random, side: str, own: dict[str, list[str]]
) -> dict[str, str]:
    git(workspace.layout.root, "checkout", "-qB", side, "start")
    sources = {name: Source() for name in MODULES}
    for number in range(random_.randint(1, 3)):
        module = random_.choice(MODULES)
        edit(random_, sources[module], own[module], side, number)
    files = {path: read_file(path, text.encode()) for path, text in files_of(sources).items()}
    draft = Draft(workspace.committed, workspace.committed.changed(files))
    outcome = committing.commit(workspace, f"Edit {side}", draft=draft)
    assert outcome.commit, outcome.verdict
    return definitions(draft.tree)


def run_pair(workspace: Workspace, seed: int, base: dict[str, str]) -> dict[str, bool]:
    root, random_ = workspace.layout.root, random.Random(seed)
    shuffled = {module: random_.sample(NAMES, len(NAMES)) for module in MODULES}
    theirs, ours = (
        make_branch(
            workspace, random_, side, {module: names[at::2] for module, names in shuffled.items()}
        )
        for at, side in enumerate(("theirs", "ours"))
    )
    expected = {
        name: ours[name] if theirs.get(name) == base.get(name) else theirs[name]
        for name in ours | theirs
        if name not in base or (name in ours and name in theirs)
    }
    git(root, "merge", "theirs", check=False)
    as_text = not git(root, "ls-files", "--unmerged", "rendered")
    settled = finish(workspace).status == "merged"
    if not settled:
        git(root, "merge", "--abort")
    workspace.store.verify()
    kinds = Counter(commit.kind for commit in workspace.store.commits())
    return {
        "plain git merges the text cleanly": as_text,
        "stuart merge settles it unaided": settled,
        "  and it passes check, with a clean git status": settled
        and not drift(workspace)
        and not git(root, "status", "--porcelain"),
        "  and it holds exactly both sides' edits": definitions(workspace.committed) == expected,
        "  and both histories": kinds == {Origin.IMPORT: 1, Origin.COMMIT: 2, Origin.MERGE: 1},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        git(root, "init", "-q", "-b", "start")
        git(root, "config", "user.name", "Benchmark")
        git(root, "config", "user.email", "benchmark@stuart.invalid")
        files = files_of({name: Source() for name in MODULES}) | {"app/__init__.py": ""}
        for path, text in files.items():
            (root / "rendered" / path).parent.mkdir(parents=True, exist_ok=True)
            (root / "rendered" / path).write_text(text)
        workspace = Workspace(init(root))
        try:
            import_folder(workspace)
            base = definitions(workspace.committed)
            for seed in range(options.seed, options.seed + options.pairs):
                found = run_pair(workspace, seed, base)
                totals.update({name: int(held) for name, held in found.items()})
                if not all(list(found.values())[1:]):
                    print(f"seed {seed}: {found}", flush=True)
        finally:
            workspace.close()
    for name, count in totals.items():
        print(f"{name:50}{count:4} of {options.pairs}")


if __name__ == "__main__":
    main()
