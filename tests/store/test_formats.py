"""Each file in formats/ was written by Stuart at that format, and is never written again.

It is an import of IMPORTED, then three gated commits and a revert. A new format adds a file.
"""

import shutil
from pathlib import Path

import pytest

from stuart.records.model import Kind
from stuart.store.migrate import FORMAT
from stuart.store.store import Store
from tests.support.projects import hand_edit, on_disk, stuart

FORMATS = Path(__file__).with_name("formats")
SHOP = b'''"""A shop."""

from dataclasses import dataclass
from typing import NewType

Cents = NewType("Cents", int)
TAX = 0.25


@dataclass
class Item:
    price: Cents


class Cart:
    def count(self):
        return 0


def total(prices):
    return sum(prices)


if __name__ == "__main__":
    print(TAX)
'''
IMPORTED = {
    "shop.py": SHOP,
    "test_shop.py": b"import shop\n\n\ndef test_total():\n    assert shop.total([1]) == 1\n",
    "latin.py": b"# coding: latin-1\r\nNAME = 'caf\xe9'",
    "marked.py": b"\xef\xbb\xbfA = 1\n",
    "logo.png": bytes(range(256)),
    "run.sh": b"#!/bin/sh\n",
}
LINK = Path("logo.png")


def test_the_present_format_has_its_database():
    assert (FORMATS / f"{FORMAT}.db").is_file()


@pytest.mark.parametrize("database", sorted(FORMATS.glob("*.db")), ids=lambda path: path.stem)
def test_a_database_of_any_earlier_format_opens_whole(database, tmp_path):
    shutil.copy(database, tmp_path / "stuart.db")
    assert [stuart(tmp_path, command).code for command in ("render", "check")] == [0, 0]
    expected = {
        path: (data.replace(b"total(", b"net(").replace(b"test_net", b"test_total"), 0)
        for path, data in IMPORTED.items()
    }
    expected["shop.py"] = (expected["shop.py"][0].replace(b"sum(prices", b"sum(prices, 0"), 0)
    expected |= {"link": LINK, "run.sh": (IMPORTED["run.sh"], 0o100)}
    assert on_disk(tmp_path / "rendered") == expected

    store = Store(tmp_path / "stuart.db")
    revert, doubled, *_, first = commits = store.commits()
    assert [commit.kind for commit in commits] == ["revert", "commit", "commit", "commit", "import"]
    assert (revert.details["reverts"], revert.parents) == (doubled.id, (doubled.id,))
    assert doubled.details["tests"]["passed"] == 1
    assert {record.kind for record in store.tree().get("shop.py").records} == {*Kind} - {Kind.FILE}
    assert store.before_and_after(first.id)[1].get("shop.py").data == SHOP
    history = stuart(tmp_path, "log", "shop:net", "--json").json["commits"]
    assert [commit["changes"][0]["action"] for commit in history] == ["renamed", "changed", "added"]

    hand_edit(tmp_path / "rendered/shop.py", "0.25", "0.2")
    assert [stuart(tmp_path, command).code for command in ("import", "check")] == [0, 0]
