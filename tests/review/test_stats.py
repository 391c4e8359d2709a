from xml.etree import ElementTree

from tests.support.asking import ask, script
from tests.support.projects import make_project, stuart
from tests.support.trees import write_files

SPREAD = """def {name}({items}):
    \"\"\"{name}\"\"\"
    low, high = min({items}), max({items})
    return (high - low) / (len({items}) or 1) + {extra}
"""


def test_rot_shows_commit_by_commit(tmp_path):
    root = make_project(tmp_path / "shop")
    ask(root, script())
    copies = [("spread", "prices", 1), ("width", "values", 1), ("other", "values", 2)]
    source = "\n\n".join(
        SPREAD.format(name=name, items=items, extra=extra) for name, items, extra in copies
    )
    write_files(root / "rendered", {"shop/copies.py": source})
    stuart(root, "import")
    (root / "rendered/shop/copies.py").unlink()
    stuart(root, "import")

    rows = stuart(root, "stats", "--json", "--chart", tmp_path / "chart.svg").json["commits"]
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    assert columns["records"] == [7, 8, 11, 8]
    assert columns["duplicates"] == [0, 0, 1, 0]
    assert columns["unused"] == [4, 5, 8, 5]
    assert columns["max_lines"] == [3, 3, 4, 3]
    assert columns["tests"] == [None, 4, None, None]
    assert columns["attempts"] == [None, 1, None, None]
    assert columns["person"] == [True, False, True, True]
    assert columns["tokens"][1] > 1000
    assert "Duplicate functions" in "".join(
        ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()
    )
    assert "add a discount" in stuart(root, "stats").out


def test_an_empty_project_has_no_rows(tmp_path):
    stuart(tmp_path, "init")
    assert stuart(tmp_path, "stats", "--json", "--chart", "chart.svg").json == {"commits": []}
