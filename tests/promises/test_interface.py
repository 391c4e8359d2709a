"""A program written against a release keeps working: the interface may only grow.

`interface/` holds one list for each release, which is never edited, and `unreleased.txt` for what
has been added since. To bring that file up to date:

    UPDATE_INTERFACE=1 python -m pytest tests/promises/test_interface.py
"""

import hashlib
import os
from pathlib import Path

import pytest

from tests.promises.json_tour import json_fields
from tests.promises.surface import declared
from tests.support.environments import needs_bubblewrap

LISTS = Path(__file__).with_name("interface")
UNRELEASED = LISTS / "unreleased.txt"
RELEASE_DIGESTS = {"0.1.0.txt": "d52590f7672857fe", "0.2.0.txt": "471c19364d19dcb2"}


def lines_of(path):
    return set(path.read_text().splitlines())


def compare(found, is_of_this_kind):
    released = {line for name in RELEASE_DIGESTS for line in lines_of(LISTS / name)}
    taken_away = set(filter(is_of_this_kind, released)) - found
    assert sorted(taken_away) == []

    unreleased = lines_of(UNRELEASED)
    listed = set(filter(is_of_this_kind, unreleased))
    if os.environ.get("UPDATE_INTERFACE"):
        updated = (unreleased - listed) | (found - released)
        UNRELEASED.write_text("".join(f"{line}\n" for line in sorted(updated)))
    else:
        assert found - released == listed, "Update unreleased.txt: this file's docstring says how."


def test_every_released_command_flag_tool_setting_and_name_is_still_there():
    compare(declared(), lambda line: not line.startswith("json "))


@needs_bubblewrap
def test_every_released_json_field_is_still_printed_with_its_type(tmp_path):
    compare(json_fields(tmp_path), lambda line: line.startswith("json "))


@pytest.mark.parametrize("path", sorted({*LISTS.iterdir()} - {UNRELEASED}), ids=lambda p: p.name)
def test_a_releases_list_is_never_edited(path):
    digest = hashlib.sha256(path.read_text().encode()).hexdigest()
    assert digest[:16] == RELEASE_DIGESTS[path.name]
