import itertools

import pytest

from stuart.analysis.imports import import_sites
from stuart.edit.rewrite.imports import add_imports, drop_imports
from stuart.records.split import read_file
from stuart.records.syntax import parse

PATH = "shop/m.py"
GUARD = "from typing import TYPE_CHECKING\n\nif TYPE_CHECKING:\n    from a import B\n"


def added(text, lines):
    wanted = [site.imported for site in import_sites(PATH, parse(lines).body)]
    return add_imports(read_file(PATH, text.encode()), wanted, lambda top: top == "shop").text


@pytest.mark.parametrize(
    ("before", "lines", "after"),
    [
        ('"""Doc."""\n\nA = 1\n', "import os", '"""Doc."""\n\nimport os\n\nA = 1\n'),
        ('"""Doc."""\n\n\ndef f(): 1\n', "import os", '"""Doc."""\n\nimport os\n\n\ndef f(): 1\n'),
        (
            "from __future__ import annotations\n",
            "import os",
            "from __future__ import annotations\n\nimport os\n",
        ),
        (
            '"""Doc."""\nimport os\n',
            "from __future__ import annotations",
            '"""Doc."""\nfrom __future__ import annotations\n\nimport os\n',
        ),
        ("import abc\nimport re\n", "import os", "import abc\nimport os\nimport re\n"),
        (
            "import os\n\nfrom . import a\n",
            "import click\nfrom shop.b import c",
            "import os\n\nimport click\n\nfrom shop.b import c\nfrom . import a\n",
        ),
        ("from a import b, d  # Why.\n", "from a import c", "from a import b, c, d  # Why.\n"),
        ("from a import (\n    b,\n)\n", "from a import c", "from a import (\n    b,\n    c,\n)\n"),
        ("from .a import b\n", "from shop.a import b, c", "from .a import b, c\n"),
        ("from a import *\n", "from a import b", "from a import *\nfrom a import b\n"),
        (
            f"from a import {'b' * 73}\n",
            "from a import c",
            f"from a import (\n    {'b' * 73},\n    c,\n)\n",
        ),
        (GUARD, "import os", "import os\n" + GUARD),
        (GUARD, "if TYPE_CHECKING:\n  from a import C", GUARD.replace("B", "B, C")),
        (GUARD, "from a import B", "from typing import TYPE_CHECKING\n\nfrom a import B\n"),
        ("", "if TYPE_CHECKING:\n  from a import B", GUARD),
        ("from a import B\n", "if TYPE_CHECKING:\n  from a import B", "from a import B\n"),
    ],
)
def test_adds_an_import_in_its_place_once(before, lines, after):
    assert added(before, lines) == after
    assert added(after, lines) == after


@pytest.mark.parametrize(
    "text",
    [
        "from m import a, b, c\n",
        "import a, b, c\nX = 1\n",
        "from m import (a,\n    b,\n    c)\n",
        "from m import (\n    a,  # One.\n    b, c,\n)\n",
        "from m import (\n    a, b,\n    c\n)\n",
        "from m import a, \\\n    b, \\\n    c\n",
        "from m import \\\n    a, b, \\\n    c\n",
        "import a; import b\nimport c\n",
        "def f():\n    import a\n    import b, c\n",
        "if TYPE_CHECKING:\n    import a, b\nimport c\n",
    ],
)
def test_drops_any_choice_of_names_in_any_layout(text):
    for size in range(4):
        for gone in itertools.combinations("abc", size):
            module = read_file(PATH, text.encode())
            left = drop_imports(module, lambda site, gone=gone: site.imported.name in gone).text
            names = {site.imported.name for site in import_sites(PATH, parse(left).body, True)}
            assert names == {*"abc"} - {*gone}
