import pytest

from stuart.errors import StuartError
from stuart.queue.file import MAX_ASKS, MAX_CHARACTERS, asks_in

LIST = """# Backlog

Some words.

- [ ] one
  and more

  ```
  - not an item
  ```
- [x] done
* two
    - with a part

1) three
"""


def read(tmp_path, data):
    (path := tmp_path / "asks.md").write_bytes(data)
    events = []
    return asks_in(path, events.append), events


@pytest.mark.parametrize(
    "saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_a_list_or_lines_however_they_are_saved(tmp_path, saved):
    asks, (notice,) = read(tmp_path, saved(LIST))
    assert asks == ["one\nand more\n\n```\n- not an item\n```", "two\n- with a part", "three"]
    assert "1 other line" in notice.text
    assert read(tmp_path, saved("# Today\n\nfix #12 \nadd a café")) == (
        ["fix #12", "add a café"],
        [],
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no ask"),
        (b"- [x] done\n", "no ask"),
        ("one".encode("utf-16"), "not UTF-8"),
        ("one".encode("utf-16-le"), "not UTF-8"),
        (b"one\n" * (MAX_ASKS + 1), "more than 1,000 asks"),
        (b"x" * (MAX_CHARACTERS + 1), "characters"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(tmp_path, data, cause):
    with pytest.raises(StuartError, match=cause):
        read(tmp_path, data)
