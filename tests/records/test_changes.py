import pytest

from stuart.records.changes import record_changes, unified_diff
from stuart.records.lineage import with_lineage
from stuart.store.history import Entry
from tests.support.trees import tree_of

TOTAL = """def total(prices, discount):
    kept = [price for price in prices if price is not None]
    return round(sum(kept) * (1 - discount), 2)
"""
EDITED = TOTAL.replace(", 2)", ", 3)")
CLASS = "class {}:\n    def __init__(s): ...\n\n    def count(s):\n        return len(s.items)\n"


def changes(old, new, renames=None):
    old, new = tree_of(old), tree_of(new)
    found = with_lineage(old, new, record_changes(old, new, renames))
    return sorted(str(Entry.of(change)) for change in found)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("a = 1\nb = 2\n", "a = 1\nb = 3\nc = 4\n", ["added m:c", "changed m:b"]),
        ("import a\nimport c\n", "import a\nimport b\nimport c\n", ["added m:@import#2"]),
        ("a = 1\nb = 2\n", "b = 2\n\na = 1\n", ["changed m"]),
        ("def f():\n    return f\n", "def g():\n    return g\n", ["renamed m:f -> m:g"]),
        (TOTAL, EDITED.replace("total", "net"), ["renamed m:total -> m:net"]),
        ("A = 1\n", "B = 1\n", ["added m:B", "removed m:A"]),
        (TOTAL, "def other(a):\n    return a\n", ["added m:other", "removed m:total"]),
    ],
)
def test_changes_within_a_module_name_only_their_records(old, new, expected):
    assert changes({"m.py": old}, {"m.py": new}) == expected


@pytest.mark.parametrize("arrived", [TOTAL, EDITED])
def test_a_function_that_moves_is_followed(arrived):
    old, new = {"a.py": "x = 1\n" + TOTAL, "b.py": ""}, {"a.py": "x = 1\n", "b.py": arrived}
    assert changes(old, new) == ["renamed a:total -> b:total"]


def test_members_follow_their_class_even_where_their_text_is_ambiguous():
    other = "\n\nclass {}(Base):\n    def __init__(s): ...\n"
    old, new = (CLASS.format(first) + other.format(second) for first, second in ("AB", "XY"))
    assert changes({"m.py": old}, {"m.py": new}) == [
        "renamed m:A -> m:X",
        "renamed m:A.__init__ -> m:X.__init__",
        "renamed m:A.count -> m:X.count",
        "renamed m:B -> m:Y",
        "renamed m:B.__init__ -> m:Y.__init__",
    ]


def test_a_renamed_module_or_file_is_followed():
    old, new = {"a.py": TOTAL + "N = 1\n", "a.txt": "t"}, {"b.py": EDITED + "N = 2\n", "b.txt": "t"}
    assert changes(old, new) == [
        "renamed a -> b",
        "renamed a.txt -> b.txt",
        "renamed a:N -> b:N",
        "renamed a:total -> b:total",
    ]


def test_a_module_that_becomes_a_package_keeps_its_names():
    assert changes({"a.py": TOTAL}, {"a/__init__.py": TOTAL}) == ["moved a", "moved a:total"]


def test_a_rename_that_a_tool_knows_needs_no_likeness():
    found = changes({"m.py": "A = 1\n"}, {"m.py": "B = 2\n"}, {"m:A": "m:B"})
    assert found == ["renamed m:A -> m:B"]


def test_the_gate_gets_no_guessed_renames():
    old, new = tree_of({"m.py": TOTAL}), tree_of({"m.py": EDITED.replace("total", "net")})
    assert not any(change.old_name for change in record_changes(old, new))


def test_a_diff_shows_text_and_only_names_binary_files():
    old, new = {"a.txt": "1\n2", "b.bin": b"\0"}, {"a.txt": "1\n3", "b.bin": b"\0\1"}
    assert unified_diff(tree_of(old), tree_of(new)) == (
        "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n 1\n-2\n+3\nBinary file or link b.bin differs\n"
    )
