import random

import pytest

from stuart.editable.excerpt import excerpt, with_excerpt
from stuart.errors import Refused
from stuart.records.split import read_file

SOURCE = '''#!/usr/bin/env python
"""A module."""

# The standard library.
import os
from math import ceil, floor

LIMIT = 3


# Rounds up.
def up(x):
    return ceil(x)


def down(x):
    return floor(x)
    # A closing remark.


@decorated
class Box(Base):
    """A box."""

    size = 1

    @property
    def label(self):
        return """one
  two"""

    @label.setter
    def label(self, text):
        self.text = text

    colour = "red"

    class Lid:
        def open(self):
            return os.sep

        def close(self): return None


a = 1; b = 2
import late
if __name__ == "__main__":
    up(1)

# The end.
'''
HIDDEN = "    ...  # stuart: any other members are hidden, and stay as they are\n"
IMPORTS = "# The standard library.\nimport os\nfrom math import ceil, floor\n"
UP = "# Rounds up.\ndef up(x):\n    return ceil(x)\n"
DOWN = "def down(x):\n    return floor(x)\n    # A closing remark.\n"
SETTER = "    @label.setter\n    def label(self, text):\n        self.text = text\n"
NEW = "def new():\n    return 1\n"


def edit(names, change, source=SOURCE):
    module = read_file("m.py", source if isinstance(source, bytes) else source.encode())
    positions = [module.positions[name] for name in names.split()]
    data = with_excerpt(module, positions, change(excerpt(module, positions)), lambda _: False).data
    return data if isinstance(source, bytes) else data.decode()


def swap(old, new):
    def change(text):
        assert old in text
        return text.replace(old, new)

    return change


def test_a_method_is_shown_in_its_class_with_the_imports():
    module = read_file("m.py", SOURCE.encode())
    assert excerpt(module, [module.positions["Box.label#2"]]) == (
        f"{IMPORTS}\n\n@decorated\nclass Box(Base):\n{HIDDEN}\n{SETTER}"
    )


@pytest.mark.parametrize("seed", range(30))
def test_any_choice_of_records_comes_back_as_the_same_bytes(seed):
    random_ = random.Random(seed)
    text = SOURCE.replace("    ", random_.choice(["    ", "\t", "  "]))
    ends = random_.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
    text = "".join(line + random_.choice(ends) for line in text.splitlines())
    data = random_.choice([b"", b"\xef\xbb\xbf"]) + random_.choice([text, text.rstrip()]).encode()
    names = random_.sample(list(read_file("m.py", data).positions)[1:-1], random_.randint(1, 4))
    assert edit(" ".join(names), lambda same: same, data) == data


@pytest.mark.parametrize(
    ("names", "old", "new"),
    [
        ("up", "ceil(x)", "ceil(x) + 1"),
        ("up", "def up", "def upward"),
        ("up", "# Rounds up.", "# Goes up."),
        ("up", "# Rounds up.\n", ""),
        ("up", "import os\n", "import os\nimport sys  # noqa\n"),
        ("up", "ceil, floor", "ceil, floor, pi"),
        ("up", "def up(x):\n    return ceil(x)", "# def up(x):\n#     return ceil(x)"),
        ("up", UP, f"{NEW}\n\n{UP}"),
        ("up", UP, f"{UP}\n\n{NEW}"),
        ("up down", f"{UP}\n\n{DOWN}", f"{DOWN}\n\n{UP}"),
        ("up down", f"{UP}\n\n{DOWN}", f"{UP}\n{DOWN}"),
        ("down", f"\n\n{DOWN}", ""),
        ("LIMIT", "LIMIT = 3\n", "LIMIT = 3\nOTHER = 4\n"),
        ("Box", "size = 1", "size = 2"),
        ("Box.label", "  two", "  three"),
        ("Box.label#2", "= text", "= text.strip()"),
        ("Box.label#2", SETTER, f"{SETTER}\n    def new(self):\n        pass\n"),
        ("Box.label#2", f"\n{SETTER}", ""),
        ("Box.colour", '"red"', '"blue"'),
        ("Box.colour", "class Box(Base)", "class Crate(Other)"),
        ("Box.Lid.close", "return None", "return 1"),
        ("@statement#1", "up(1)", "up(2)"),
    ],
)
def test_an_edit_changes_its_own_lines_and_no_others(names, old, new):
    assert edit(names, swap(old, new)) == SOURCE.replace(old, new)


def test_distant_records_swap_places_around_the_hidden_ones():
    order = swap(f"LIMIT = 3\n\n\n{DOWN}", f"{DOWN}\n\nLIMIT = 3\n")
    names = list(read_file("m.py", edit("LIMIT down", order).encode()).positions)
    assert names[3:6] == ["down", "up", "LIMIT"]


def test_deleting_a_method_with_its_class_header_keeps_the_rest_of_the_class():
    whole = f"@decorated\nclass Box(Base):\n{HIDDEN}\n{SETTER}"
    assert edit("Box.label#2", swap(whole, "")) == SOURCE.replace(f"\n{SETTER}", "")


def test_a_class_left_without_members_still_parses():
    source = "class A:\n    def f(self):\n        pass\n"
    assert edit("A.f", lambda _: "", source) == "class A:\n    pass\n"


@pytest.mark.parametrize(
    "change",
    [swap("import os\n", ""), swap("ceil, floor", "ceil"), lambda _: UP],
)
def test_imports_that_hidden_code_needs_survive_an_editor_that_tidies_them(change):
    source = SOURCE.replace("# The standard library.\n", "").replace("up(1)", "ceil(1)")
    assert edit("up", change, source) == source


def test_an_import_that_nothing_hidden_needs_can_be_removed():
    assert edit("up", swap("ceil, floor", "floor")) == SOURCE.replace("ceil, floor", "floor")
    assert edit("down", swap("import os\n", ""), f"import os\n\n\n{DOWN}") == DOWN


def test_an_import_typed_at_the_end_joins_the_others_once():
    added = edit("up", lambda text: f"{text}import os\nimport sys\n")
    assert added == SOURCE.replace("floor\n", "floor\nimport sys\n", 1)


def test_a_first_import_goes_below_the_docstring():
    source = f'"""Doc."""\n\n\n{UP}\n\n{DOWN}'
    added = edit("down", lambda text: f"import os\n\n\n{text}", source)
    assert added == f'"""Doc."""\n\nimport os\n\n\n{UP}\n\n{DOWN}'


def test_a_comment_typed_at_the_end_is_kept():
    source = f"{UP}\n\n{DOWN}"
    assert "ceil(x)\n# More.\n" in edit("up", lambda text: f"{text}# More.\n", source)


def test_members_typed_at_another_indentation_take_their_classes():
    changed = edit("Box.colour", lambda text: text.replace("    ", "  ").replace("red", "blue"))
    assert changed == SOURCE.replace("red", "blue")


def test_a_new_definition_may_not_shadow_a_hidden_one():
    with pytest.raises(Refused, match="already has a down"):
        edit("up", lambda text: f"{text}\n\ndef down(): pass\n")


def test_a_character_that_the_encoding_lacks_is_refused():
    source = "# coding: latin-1\n\nA = 'é'\n".encode("latin-1")
    assert edit("A", swap("é", "ü"), source) == source.replace(b"\xe9", b"\xfc")
    with pytest.raises(Refused, match="cannot hold"):
        edit("A", swap("é", "🙂"), source)


@pytest.mark.parametrize("typed", [NEW, "HALF = down(0.5)\n"])
def test_what_is_typed_below_a_late_import_stays_beside_its_definition(typed):
    edited = edit("down", lambda text: f"{text}\n\nimport sys\n\n\n{typed}")
    marks = ("import sys", "LIMIT", "def down", typed, "class Box")
    assert sorted(marks, key=edited.index) == list(marks)
