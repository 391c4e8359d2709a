"""Random edits on modules of every style."""

import random

import pytest

from stuart.edit.move import move
from stuart.edit.patch import patch
from stuart.edit.put import put
from stuart.edit.remove import remove
from stuart.edit.rename import rename
from stuart.errors import Refused
from stuart.records.lines import with_line_ends
from stuart.records.model import Kind

SHAPES = [
    "def {name}(x):\n    return {number}\n",
    "# About it.\ndef {name}(x):\n    if x:\n        return '''a\n b{number}'''\n    # Done.\n",
    "@staticmethod\ndef {name}(x={other}):\n    '''A.\n\n    B.\n    '''\n    return {number}\n",
    "async def {name}(x): return {other}, {number}\n",
    "class {name}:\n    size = {number}\n\n    def first(self):\n        return {other}\n",
    "class {name}(Exception): pass\n",
    "{name} = [\n    {number},\n]\n",
    "{name} = 1 + \\\n    {number}  # Why.\n",
    "{name} = {number}; print({other})\n",
    "print({number})\n",
    "from os import sep as {name}_sep\n",
]
NAMES = [f"n{number}" for number in range(12)]


def snippet(rng, name):
    return rng.choice(SHAPES).format(name=name, other=rng.choice(NAMES), number=rng.randrange(999))


def module(rng):
    parts = [snippet(rng, name) for name in rng.sample(NAMES, 5)]
    text = rng.choice(["", '"""Doc."""\n', "#!/bin/sh\n\n"]) + ("\n" * rng.randrange(3)).join(parts)
    text = with_line_ends(text, rng.choice(["\n", "\r\n", "\r"]))
    text = text.replace("    ", rng.choice(["    ", "\t", "  "]))
    return rng.choice(["", "\ufeff"]) + rng.choice([text, text.rstrip()])


def records(tree):
    return [
        (tree.name_of(file.path, record.name), record)
        for file in tree.files()
        for record in file.records
        if record.name and record.kind is not Kind.IMPORT
    ]


def random_call(rng, tree):
    """An operation, its arguments, and the words of the records that it may change."""
    name, record = rng.choice(records(tree))
    new, place = rng.choice(NAMES), rng.choice("abc")
    number = next((word for word in record.source.split() if word.isdigit()), "absent")
    return rng.choice(
        [
            (put, (place, snippet(rng, new)), {new}),
            (put, (name, snippet(rng, new)), {new, name}),
            (put, (name, snippet(rng, record.short_name)), {record.short_name, name}),
            (patch, (name, number, rng.choice(["7777", "(", "yield"])), {name}),
            (remove, (name,), {name}),
            (rename, (name, new + "x"), {record.short_name}),
            (move, (name, place), {record.short_name}),
        ]
    )


def may_change(name, record, words):
    parts = name.partition("#")[0].replace(":", ".").split(".")
    return any(
        word in (name, *parts)
        or word in record.source
        or name.startswith(f"{word}.")
        or word.startswith(f"{name}.")
        for word in words
    )


@pytest.mark.parametrize("seed", range(6))
def test_accepted_edits_leave_modules_that_compile_and_other_records_identical(project_of, seed):
    rng = random.Random(seed)
    project = project_of({"a.py": module(rng), "b.py": module(rng)})
    accepted = 0
    for _ in range(25):
        operation, arguments, words = random_call(rng, project.tree)
        try:
            project.do(operation, *arguments)
        except Refused:
            continue
        accepted += 1
        for file in project.tree.files():
            compile(file.data, file.path, "exec")
        kept = {
            (name.partition("#")[0], candidate.source) for name, candidate in records(project.tree)
        }
        for name, record in records(project.before):
            if not may_change(name, record, words):
                assert (name.partition("#")[0], record.source) in kept, (operation, arguments)
    assert accepted >= 5
