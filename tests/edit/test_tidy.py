import pytest

from stuart.edit.tidy import drop_unused_imports
from tests.support.trees import edited

LIBRARY = "import pytest\nx = 1\n@pytest.fixture\ndef db(): 1\n"


def tidied(project, path, text):
    project.tree = edited(project.tree, {path: text})
    project.take(drop_unused_imports(project.base, project.tree, project.index))
    return project[path]


def test_drops_only_what_the_change_left_unused(project_of):
    project = project_of("import os\nimport re\nfrom a import b, c as d\n\nA = re, b, d\n")
    text = "import json\nimport os\nimport re\nfrom a import b, c as d\n\nA = b\n"
    assert tidied(project, "m.py", text) == "import os\nfrom a import b\n\nA = b\n"


@pytest.mark.parametrize(
    ("path", "text", "other"),
    [
        ("m.py", "from lib import x\n", "from m import x\n"),
        ("m.py", "from lib import x\n", "import m as n\nn.x\n"),
        ("m.py", "from lib import x\n", "from m import *\nx\n"),
        ("m.py", "from lib import x\n", "patch('m.x')\n"),
        ("m.py", "from lib import x\n", "import m\npatch.object(m, 'x')\n"),
        ("p/__init__.py", "from lib import x\n", ""),
        ("m.py", "from lib import x  # noqa: F401\n", ""),
        ("m.py", "from lib import x as x\n", ""),
        ("m.py", "from lib import x\n__all__ = ['x']\n", ""),
        ("m.py", "'''\n>>> x\n1\n'''\nfrom lib import x\n", ""),
        ("m.py", "try:\n    import x\nexcept ImportError:\n    pass\n", ""),
        ("test_m.py", "from lib import db as x\n", ""),
        ("test_m.py", "from plugin import x\ndef test_a(x): 1\n", ""),
    ],
)
def test_keeps_an_import_that_serves_without_being_read(project_of, path, text, other):
    project = project_of({"lib.py": LIBRARY, path: text + "print(x)\n", "other.py": other})
    assert tidied(project, path, text) == text


def test_keeps_a_new_import_of_a_module_that_may_register_itself(project_of):
    assert (
        tidied(project_of({"lib.py": LIBRARY, "m.py": ""}), "m.py", "import lib\n")
        == "import lib\n"
    )
