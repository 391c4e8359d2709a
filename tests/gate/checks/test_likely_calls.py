import pytest

from stuart.gate.checks.calls import likely_broken_calls
from stuart.index.index import Index
from stuart.layout import Layout
from stuart.person import never
from stuart.records.changes import record_changes
from tests.support.trees import tree_of

USER = "class User:\n    def reset_token(self, seconds=600):\n        return seconds\n"
MAIL = "def send(user):\n    return user.reset_token()\n"


@pytest.mark.parametrize(
    ("old", "new", "others", "is_doubted"),
    [
        ("=600", "", {}, True),
        ("reset_token", "make_token", {}, True),
        ("=600", "=60, salt=None", {}, False),
        ("=600", "", {"mail.py": MAIL.replace("token()", "token(5)")}, False),
        ("=600", "", {"other.py": USER.replace("User", "Guest")}, False),
    ],
)
def test_a_call_on_an_unknown_object(tmp_path, old, new, others, is_doubted):
    base = tree_of({"user.py": USER, "mail.py": MAIL} | others)
    tree = tree_of({"user.py": USER.replace(old, new), "mail.py": MAIL} | others)
    changes = record_changes(base, tree)
    found = likely_broken_calls(Index(Layout(tmp_path)), base, tree, changes, never)
    assert [caller for caller, _ in found] == ["mail:send"] * is_doubted
