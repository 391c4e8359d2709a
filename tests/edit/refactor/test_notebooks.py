import json

import pytest

from stuart.edit.move import move
from stuart.edit.remove import remove
from stuart.edit.rename import rename
from stuart.errors import Refused

SHOP = {"shop/__init__.py": "", "shop/cart.py": "def total(): 1\n"}


def notebook(*sources, indent=1, split=True):
    cells = [{"cell_type": "markdown", "metadata": {"source": "é"}, "source": "The total."}]
    for source in sources:
        lines = source.splitlines(keepends=True) if split else source
        cells.append({"cell_type": "code", "outputs": [{"text": ["total"]}], "source": lines})
    return json.dumps({"cells": cells, "nbformat": 4}, indent=indent, ensure_ascii=False) + "\n"


@pytest.mark.parametrize("style", [{}, {"indent": None}, {"split": False}])
def test_a_rename_changes_the_code_cells_and_no_other_byte(project_of, style):
    cells = ["%matplotlib inline\nfrom shop.cart import §", "", "\né = §()\ndef f(total): total\n"]
    before, after = ([cell.replace("§", name) for cell in cells] for name in ("total", "amount"))
    project = project_of(SHOP | {"notes/a.ipynb": notebook(*before, **style)})
    edit = project.do(rename, "shop.cart:total", "amount")
    assert project["notes/a.ipynb"] == notebook(*after, **style)
    assert sorted(edit.changes) == ["notes/a.ipynb", "shop/cart.py"]
    assert edit.summary.endswith("(2 files)")
    assert edit.warnings == ()


def test_a_move_gives_a_notebook_its_import(project_of):
    project = project_of(SHOP | {"a.ipynb": notebook("from shop import cart", "cart.total()")})
    project.do(move, "shop.cart:total", "shop.sums")
    assert project["a.ipynb"] == notebook("from shop import sums", "sums.total()")


def test_a_module_is_renamed_in_a_notebook(project_of):
    project = project_of(SHOP | {"a.ipynb": notebook("import shop.cart", "shop.cart.total()")})
    project.do(rename, "shop.cart", "basket")
    assert project["a.ipynb"] == notebook("import shop.basket", "shop.basket.total()")


def test_what_is_not_certain_is_listed_by_cell(project_of):
    text = notebook("thing.total()", "%time total()", "%%bash\ntotal", "total(")
    project = project_of(SHOP | {"a.ipynb": text, "b.ipynb": '{"cells": "total'})
    unknown, unread = project.do(rename, "shop.cart:total", "amount").warnings
    assert project["a.ipynb"] == text
    assert unknown.endswith("unknown type: a.ipynb (cell 2)")
    assert unread.endswith("a.ipynb (cell 3), a.ipynb (cell 4), a.ipynb (cell 5), b.ipynb")


def test_a_refusal_names_the_notebook(project_of):
    project = project_of(SHOP | {"a.ipynb": notebook("from shop.cart import total", "amount = 1")})
    with pytest.raises(Refused, match="^a.ipynb already uses the name amount"):
        project.do(rename, "shop.cart:total", "amount")


def test_removal_lists_the_cells(project_of):
    project = project_of(SHOP | {"a.ipynb": notebook("1", "from shop.cart import total")})
    (warning,) = project.do(remove, "shop.cart:total").warnings
    assert warning.endswith("a.ipynb (cell 3)")
