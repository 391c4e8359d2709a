import random
import shutil
from xml.etree import ElementTree

import pytest

from stuart.review.measures import Measures
from stuart.review.stats import stats
from stuart.store.history import Commit, Origin
from tests.support.asking import ask, script
from tests.support.projects import make_project, opened, stuart
from tests.support.trees import edited, write_files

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


def add_commit(workspace, files):
    store = workspace.store
    commit = Commit(Origin.COMMIT, "Change", (), parents=(store.head(),))
    store.append(commit, edited(store.tree(), files), workspace.layout.scratch("next.db"))


def random_module(rng):
    names = rng.sample(["spread", "width", "fakes", "main", "__call__"], rng.randrange(4))
    extras = ["1", "2", "width", "fakes", "(\n1)"]
    functions = (SPREAD.format(name=name, items="x", extra=rng.choice(extras)) for name in names)
    return rng.choice([None, "def broken(:", *["\n".join(functions)] * 4])


def damage(path, rng):
    data = bytearray(path.read_bytes())
    used = [place for place, byte in enumerate(data) if byte]
    for place in rng.sample(used, min(len(used), 2)):
        data[place] ^= 1
    path.write_bytes(rng.choice([data, data, data, data[: len(data) // 2], b""]))


@pytest.mark.parametrize("seed", range(3))
def test_the_cache_never_changes_a_figure(tmp_path, seed):
    """`fakes.py` counts as a test only while nothing but tests name it."""
    rng, root = random.Random(seed), make_project(tmp_path / "shop", in_git=False)
    database, cache = root / "stuart.db", root / ".stuart/stats.db"
    branches = [database.read_bytes()]
    with opened(root) as workspace:
        for _ in range(25):
            if rng.random() < 0.3:
                (root / "other.db").write_bytes(rng.choice(branches))
                (root / "other.db").replace(database)
            for _ in range(rng.randrange(3)):
                paths = rng.sample(["a.py", "b.py", "fakes.py", "tests/test_a.py"], 2)
                add_commit(workspace, {path: random_module(rng) for path in paths})
                branches.append(database.read_bytes())
            if cache.exists() and rng.random() < 0.3:
                damage(cache, rng)
            cached = stats(workspace)
            shutil.move(cache, tmp_path / "kept.db")
            assert stats(workspace) == cached
            shutil.move(tmp_path / "kept.db", cache)
            code = Measures()
            for file in workspace.committed.files():
                if not workspace.gate.is_test(workspace.committed, file.path):
                    code.add(Measures.of(file), 1)
            last = cached.commits[-1]
            assert tuple(getattr(last, key) for key in code.figures()._fields) == code.figures()


def test_only_what_changed_is_measured_again_even_on_another_branch(tmp_path, monkeypatch):
    root, measured, measure = make_project(tmp_path / "shop", in_git=False), [], Measures.of
    shutil.copy(root / "stuart.db", root / "main.db")
    with opened(root) as workspace:
        stats(workspace)
        monkeypatch.setattr(
            Measures, "of", lambda file, old: measured.append(file.path) or measure(file, old)
        )
        add_commit(workspace, {"a.py": "A = 1\n", "tests/test_a.py": "B = 1\n"})
        stats(workspace)
        (root / "main.db").replace(root / "stuart.db")
        stats(workspace)
        add_commit(workspace, {"b.py": "A = 1\nB = 2\n"})
        assert [row.records for row in stats(workspace).commits] == [7, 9]
    assert measured == ["a.py", "b.py"]
