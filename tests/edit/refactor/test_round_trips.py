"""Random renames and moves, each followed by its reverse, in projects that are then run."""

import random
import subprocess
import sys

import pytest

from stuart.edit.move import move
from stuart.edit.rename import rename
from stuart.errors import Refused
from tests.support.trees import write_files

MODULES = ["app.db", "app.log", "app.web.api", "core.conf", "core.data"]
WORDS = ["backup", "host", "test", "local", "json", "io", "db", "log", "app", "core", "api"]
IMPORTS = [
    ("import {module}", "{module}.{name}"),
    ("import {module} as m{number}", "m{number}.{name}"),
    ("from {package} import {last} as m{number}", "m{number}.{name}"),
    ("from {module} import {name} as f{number}", "f{number}"),
    ("import pkgutil", "pkgutil.resolve_name('{module}:{name}')"),
    ("import pkgutil", "pkgutil.resolve_name('{module}.{name}')"),
]
NOT_PATHS = [
    *("{module}", "{module}.{name}", "sqlite:///{module}", "{module}.example.com"),
    *("{module}-wal", "https://{module}.{name}/", "{module}:5432", "data/{module}.{name}"),
]


def random_project(rng):
    """Each function calls earlier ones, has a parameter with a risky name, and returns text."""
    top, other = rng.choice([("", ""), ("src/", "src/"), ("apps/a/", "libs/c/src/")])
    roots = {"app": top, "core": other}
    files = {"apps/a/pyproject.toml": "", "libs/c/pyproject.toml": ""}
    files |= {f"{top}app/__init__.py": "", f"{top}app/web/__init__.py": ""}
    files[f"{other}core/__init__.py"] = ""
    functions = []
    for module in [*MODULES, "main"]:
        imports, bodies = [], []
        earlier = list(functions)
        for name in rng.sample(WORDS[:6], 2):
            results = []
            for used, used_name in rng.sample(earlier, min(len(earlier), 2)):
                package, _, last = used.rpartition(".")
                fields = {"module": used, "name": used_name, "package": package, "last": last}
                line, callee = (
                    text.format(**fields, number=len(imports)) for text in rng.choice(IMPORTS)
                )
                imports.append(line)
                results += [f"{callee}()", repr(rng.choice(NOT_PATHS).format(**fields))]
            risky = rng.choice([word for word in WORDS if f"{word}." not in " ".join(results)])
            bodies.append(f"def {name}({risky}=0):\n    return [{', '.join(results)}]\n")
            functions.append((module, name))
        path = roots.get(module.partition(".")[0], "") + module.replace(".", "/") + ".py"
        files[path] = "\n".join([*dict.fromkeys(imports), "", *bodies])
    files["main.py"] += "".join(f"print({name}())\n" for _, name in functions[-2:])
    files["settings.yml"] = "".join(f"place{n}: {module}\n" for n, module in enumerate(MODULES))
    return files, functions[:-2], sorted({top, other})


def random_step(rng, functions):
    """An operation, its arguments, and those that undo it."""
    (module, name), word, other = rng.choice(functions), rng.choice(WORDS), rng.choice(MODULES)
    package, _, last = module.rpartition(".")
    elsewhere = f"{other.rpartition('.')[0]}.{word}"
    return rng.choice(
        [
            (rename, (f"{module}:{name}", word), (f"{module}:{word}", name)),
            (rename, (module, word), (f"{package}.{word}", last)),
            (move, (f"{module}:{name}", other), (f"{other}:{name}", module)),
            (move, (module, elsewhere), (elsewhere, module)),
        ]
    )


def output_of(tree, roots, folder):
    write_files(folder, {file.path: file.data for file in tree.files()})
    program = f"import sys; sys.path[:0] = {[*roots, '']!r}; import main"
    done = subprocess.run(
        [sys.executable, "-BIS", "-c", program], cwd=folder, capture_output=True, text=True
    )
    return done.stdout + done.stderr


@pytest.mark.parametrize("seed", range(5))
def test_a_refactoring_and_its_reverse_change_no_behaviour_and_no_other_string(
    project_of, tmp_path, seed
):
    rng = random.Random(seed)
    files, functions, roots = random_project(rng)
    expected = output_of(project_of(files).tree, roots, tmp_path / "start")
    assert expected.startswith("[[")
    made = 0
    for number in range(8):
        project = project_of(files)
        operation, *both_ways = random_step(rng, functions)
        for way, arguments in enumerate(both_ways):
            try:
                project.do(operation, *arguments)
            except Refused:
                break
            made += 1
            assert output_of(project.tree, roots, tmp_path / f"{number}-{way}") == expected
            assert project["settings.yml"] == files["settings.yml"]
    assert made >= 4
