import random

import pytest

from stuart.merge.trees import merge_trees
from stuart.records.model import Blob, Mode, Module
from stuart.records.split import read_file
from stuart.records.tree import Tree
from tests.support.trees import tree_of


def merge(base, ours, theirs, path="m.py"):
    trees = (tree_of({} if text is None else {path: text}) for text in (base, ours, theirs))
    return merge_trees(*trees)


def settled(base, ours, theirs, path="m.py"):
    merged = merge(base, ours, theirs, path)
    assert not merged.conflicts, merged.conflicts[0].marked.data.decode()
    file = merged.changes.get(path) or tree_of({path: ours}).get(path)
    assert file == read_file(path, file.data)
    return file.data if isinstance(base, bytes) else file.data.decode()


def function(name, value=1):
    return f"def {name}():\n    return {value}\n"


def method(name, value=1):
    return f"    def {name}(self):\n        return {value}\n"


def module(*parts):
    return "\n\n".join(parts)


def class_(name, *members):
    return f"class {name}:\n" + "\n".join(members)


F, G, H = map(function, "fgh")
A, B, C = map(method, "abc")
LONG = "def f():\n    a = 1\n    b = 2\n    c = 3\n    return a + b + c\n"
PROPERTY = "    @property\n" + A
SETTER, DELETER = "    @a.setter\n" + A, "    @a.deleter\n" + A
MAIN = 'if __name__ == "__main__":\n    f()\n'

CLEAN = {
    "neighbouring lines": ("A = 1\nB = 1\n", "A = 2\nB = 1\n", "A = 1\nB = 2\n", "A = 2\nB = 2\n"),
    "neighbouring methods": (
        class_("K", A, B),
        class_("K", method("a", 2), B),
        class_("K", A, method("b", 3)),
        class_("K", method("a", 2), method("b", 3)),
    ),
    "distant lines of a function": (
        LONG,
        LONG.replace("a = 1", "a = 7"),
        LONG.replace("b + c", "c"),
        LONG.replace("a = 1", "a = 7").replace("b + c", "c"),
    ),
    "both append": (F, module(F, G), module(F, H), module(F, G, H)),
    "both prepend": (F, module(G, F), module(H, F), module(G, H, F)),
    "both add the same in different places": (F, module(F, G), module(G, F), module(F, G)),
    "both create the module": (None, G, H, module(G, H)),
    "both fill an empty module": ("", G, H, module(G, H)),
    "both add a first method": (
        "class K:\n    pass\n",
        class_("K", A),
        class_("K", B),
        class_("K", A, B),
    ),
    "a function and a method at the end of a class": (
        class_("K", A),
        module(class_("K", A), F),
        class_("K", A, B),
        module(class_("K", A, B), F),
    ),
    "both append a class": (
        F,
        module(F, class_("K", A, B)),
        module(F, class_("L", A, C)),
        module(F, class_("K", A, B), class_("L", A, C)),
    ),
    "a function stays above the main guard": (F, module(F, MAIN), module(F, G), module(F, G, MAIN)),
    "both remove neighbours": (module(F, G, H), module(G, H), module(F, H), H),
    "added beside what the other removes": (module(F, G), G, module(F, H, G), module(H, G)),
    "added after a class that the other removes": (
        module(class_("K", A), class_("L", B)),
        class_("K", A, C),
        module(class_("K", A), class_("L", B), F),
        module(class_("K", A, C), F),
    ),
    "reordered and edited": (
        module(F, G),
        module(function("f", 2), G),
        module(G, F),
        module(G, function("f", 2)),
    ),
    "renamed and edited": (
        LONG,
        LONG.replace("def f", "def g"),
        LONG.replace("c = 3", "c = 4"),
        LONG.replace("def f", "def g").replace("c = 3", "c = 4"),
    ),
    "renamed to a word of its docstring, and edited": (
        'def total():\n    """The cost."""\n    return 1\n',
        'def cost():\n    """The cost."""\n    return 1\n',
        'def total():\n    """The whole cost."""\n    return 1\n',
        'def cost():\n    """The whole cost."""\n    return 1\n',
    ),
    "renamed from the name of a local, and edited": (
        "def total(n):\n    total = n\n    return total\n",
        "def cost(n):\n    total = n\n    return total\n",
        "def total(n):\n    total = -n\n    return total\n",
        "def cost(n):\n    total = -n\n    return total\n",
    ),
    "recursive, renamed and edited": (
        'def walk(n):\n    """A walk."""\n    return n and walk(n - 1)\n',
        'def visit(n):\n    """A walk."""\n    return n and visit(n - 1)\n',
        'def walk(n):\n    """A long walk."""\n    return n and walk(n - 1)\n',
        'def visit(n):\n    """A long walk."""\n    return n and visit(n - 1)\n',
    ),
    "a class renamed and given a method": (
        class_("K", A),
        class_("L", A),
        class_("K", B, method("a", 2)),
        class_("L", B, method("a", 2)),
    ),
    "a setter and a deleter": (
        class_("K", PROPERTY),
        class_("K", PROPERTY, SETTER),
        class_("K", PROPERTY, DELETER),
        class_("K", PROPERTY, SETTER, DELETER),
    ),
    "first imports": (
        F,
        module("import sys\n", F),
        module("import os\n", F),
        module("import os\nimport sys\n", F),
    ),
    "the future stays first": (
        module('"""Doc."""\n', F),
        module('"""Doc."""\n\nimport abc\n', F),
        module('"""Doc."""\n\nfrom __future__ import annotations\n', F),
        module('"""Doc."""\n\nfrom __future__ import annotations\nimport abc\n', F),
    ),
    "one import replaced by two others": (
        "import a\n",
        "import b\n",
        "import c\n",
        "import b\nimport c\n",
    ),
    "names added to one import": (
        "from x import b  # noqa\n",
        "from x import b, c  # noqa\n",
        "from x import a, b  # noqa\n",
        "from x import a, b, c  # noqa\n",
    ),
    "a wrapped import": (
        "from x import (\n    a,\n    b,\n)\n",
        "from x import (\n    a,\n    b,\n    d,\n)\n",
        "from x import (\n    b,\n    c,\n)\n",
        "from x import (\n    b,\n    c,\n    d,\n)\n",
    ),
    "an import removed and extended": (
        "from x import a\nX = 1\n",
        "X = 1\n",
        "from x import a, b\nX = 1\n",
        "from x import b\nX = 1\n",
    ),
    "an import emptied between them": (
        "from x import a, b\nX = 1\n",
        "from x import a\nX = 1\n",
        "from x import b\nX = 1\n",
        "X = 1\n",
    ),
    "both export a name": (
        '__all__ = ["f"]\n',
        '__all__ = ["f", "h"]\n',
        '__all__ = ["f", "g"]\n',
        '__all__ = ["f", "g", "h"]\n',
    ),
    "blank lines at the end": (
        F + "\n\n",
        module(F, G) + "\n\n",
        function("f", 2) + "\n\n",
        module(function("f", 2), G) + "\n\n",
    ),
    "only spacing on one side": (
        F + G,
        function("f", 2) + G,
        module(F, G),
        module(function("f", 2), G),
    ),
    "an attribute that joins its class's record": (
        class_("K", A, "    x = 1\n    y = 1\n    z = 1\n", B),
        class_("K", "    x = 1\n    y = 1\n    z = 1\n", B),
        class_("K", A, "    x = 1\n    y = 1\n    z = 2\n", B),
        class_("K", "    x = 1\n    y = 1\n    z = 2\n", B),
    ),
    "a file that does not parse": (
        "print 1\n\n\nprint 2\n",
        "print 3\n\n\nprint 2\n",
        "print 1\n\n\nprint 4\n",
        "print 3\n\n\nprint 4\n",
    ),
}


@pytest.mark.parametrize("case", CLEAN)
def test_independent_changes_need_no_help(case):
    base, ours, theirs, expected = CLEAN[case]
    assert settled(base, ours, theirs) == expected
    assert sorted(settled(base, theirs, ours).split()) == sorted(expected.split())


@pytest.mark.parametrize(
    "style",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.rstrip().encode(),
        lambda text: f"# coding: latin-1\n# é\n\n{text}".encode("latin-1"),
    ],
)
def test_the_files_style_is_kept(style):
    versions = (F, module(F, G), module(F, H))
    assert settled(*map(style, versions)) == style(module(F, G, H))


CONFLICTS = {
    "the same line": (module(F, G), module(function("f", 2), G), module(function("f", 3), G), "f"),
    "edited and removed": (module(F, G), module(function("f", 2), G), G, "f"),
    "one name added twice, far apart": (
        module(F, G),
        module(function("h", 2), F, G),
        module(F, G, function("h", 3)),
        "h",
    ),
    "edited, and the module removed": (module(F, G), module(F, function("g", 2)), None, "g"),
    "a method added to a removed class": (
        module(class_("K", A), class_("L", B)),
        module(class_("K", A), class_("L", B, method("c", 2))),
        class_("K", A),
        "L.c",
    ),
    "a class emptied between them": (
        class_("K", A, "    x = 1\n", B),
        class_("K", A),
        class_("K", B),
        "K.x",
    ),
    "two comments on one import": (
        "from x import a\n",
        "from x import a  # one\n",
        "from x import a  # two\n",
        "@import#1",
    ),
}


@pytest.mark.parametrize("case", CONFLICTS)
@pytest.mark.parametrize("swapped", [False, True])
def test_a_conflict_names_the_record_and_keeps_both_sides(case, swapped):
    base, *sides, name = CONFLICTS[case]
    merged = merge(base, *(sides[::-1] if swapped else sides))
    assert f"m:{name}" in merged.conflicting_names
    assert not merged.changes
    lines = merged.conflicts[0].marked.data.decode().splitlines()
    assert {"<<<<<<< ours", "=======", ">>>>>>> theirs"} <= set(lines)
    for side in filter(None, sides):
        assert set(side.splitlines()) - set(base.splitlines()) <= set(lines)


def test_what_merges_beside_a_conflict_is_merged_in_the_marked_file():
    merged = merge(F, module(function("f", 2), G), module(function("f", 3), H))
    assert merged.conflicting_names == ["m:f"]
    assert merged.conflicts[0].marked.data.decode().endswith(module(G, H))


def test_binary_files_conflict_unless_one_side_changed_only_the_mode():
    assert merge(b"\0a", b"\0b", b"\0c", "x.bin").conflicting_names == ["x.bin"]
    versions = (Blob("x", b"\0a"), Blob("x", b"\0a", Mode.EXECUTABLE), Blob("x", b"\0b"))
    merged = merge_trees(*(Tree.of([file]) for file in versions))
    assert merged.changes == {"x": Blob("x", b"\0b", Mode.EXECUTABLE)}


def test_links_are_never_merged_as_text():
    trees = (Tree.of([Blob("x", target, Mode.LINK)]) for target in (b"a", b"b", b"c"))
    assert merge_trees(*trees).conflicts[0].marked == Blob("x", b"b", Mode.LINK)


@pytest.mark.parametrize(("ours", "theirs"), [("data", "data/a/b"), ("data/a/b", "data")])
def test_a_file_and_a_folder_of_one_name_conflict(ours, theirs):
    merged = merge_trees(tree_of({}), tree_of({ours: "1"}), tree_of({theirs: "2"}))
    assert (merged.conflicting_names, merged.changes) == ([theirs], {})
    replaced = merge_trees(tree_of({ours: "1"}), tree_of({ours: "1"}), tree_of({theirs: "2"}))
    assert not replaced.conflicts


def text_of(units):
    """Units are {name: value}; a dotted name is a method, and follows its class's others."""
    parts = {}
    for name, value in units.items():
        owner, _, member = name.rpartition(".")
        parts.setdefault(owner or name, []).append(
            method(member, value) if owner else function(name, value)
        )
    return module(
        *(class_(name, *texts) if name[0] == "K" else texts[0] for name, texts in parts.items())
    )


def edit(random_, units, own, tag):
    items = list(units.items())
    for number in range(random_.randint(1, 5)):
        at = random_.randrange(len(items))
        name, action = items[at][0], random_.choice(["change", "remove", "add", "add", "class"])
        owner = name.rpartition(".")[0]
        if action == "add":
            items.insert(at + random_.randint(0, 1), (f"{owner}.{tag}{number}".lstrip("."), tag))
        elif action == "class":
            items.insert(at, (f"K{tag}{number}.first", tag))
        elif name in own and action == "change":
            items[at] = (name, tag)
        elif name in own and not name.endswith(".first"):
            del items[at]
    return dict(items)


@pytest.mark.parametrize("seed", range(100))
def test_edits_to_different_records_all_arrive_in_order_and_well_spaced(seed):
    random_ = random.Random(seed)
    names = ["f", "g", "K.first", "K.a", "K.b", "K2.first", "K2.a", "h", "i"]
    base = {name: at for at, name in enumerate(names)}
    mine = set(random_.sample(names, 4))
    ours, theirs = edit(random_, base, mine, "o"), edit(random_, base, base.keys() - mine, "t")
    expected = {
        name: value
        for name, value in (ours | theirs | {own: ours[own] for own in mine & ours.keys()}).items()
        if name not in base or (name in ours and name in theirs)
    }
    text = settled(*map(text_of, (base, ours, theirs)))
    result = read_file("m.py", text.encode())
    assert isinstance(result, Module)
    order = [record.name for record in result.records if record.name in expected]
    assert sorted(order) == sorted(expected)
    assert text == text_of({name: expected[name] for name in order})
    for side in (ours, theirs):
        own = [record.name for record in read_file("m.py", text_of(side).encode()).records]
        assert [name for name in order if name in own] == [name for name in own if name in order]
