from tests.support.copies import copy_of_project
from tests.support.projects import SHOP, call, git, make_project, stuart

USES_RATES = "from shop.rates import rate\n\ndef fee():\n    return rate()\n"


def test_a_commit_takes_along_the_untracked_files_that_it_needs(tmp_path):
    root = copy_of_project(tmp_path, in_place=True)
    (root / "shop/rates.py").write_text("def rate():\n    return open('rates.json').read()\n")
    for name in ("rates.json", "notes.txt", "total.py"):
        (root / name).write_text("1")
    stuart(root, "import")
    call(root, "put", target="shop.cart", source=USES_RATES)
    ran = stuart(root, "commit", "-m", "Add a fee")
    assert "shop/rates.py, rates.json, which git did not track" in ran.err
    assert git(root, "status", "--porcelain").split() == ["??", "notes.txt", "??", "total.py"]


def test_a_commit_that_needs_uncommitted_edits_is_refused(tmp_path):
    root = make_project(tmp_path, {"shop/rates.py": "X = 1\n", "shop/cart.py": ""}, in_place=True)
    (root / "shop/rates.py").write_text("def rate():\n    return 1\n")
    stuart(root, "import")
    call(root, "put", target="shop.cart", source=USES_RATES)
    ran = stuart(root, "commit", "-m", "Add a fee")
    assert ran.code == 1 and "your edits to shop/rates.py" in ran.err
    git(root, "commit", "-qam", "Add a rate")
    assert stuart(root, "commit", "-m", "Add a fee").code == 0
    assert "not gated" not in stuart(root, "review").out
    assert "Add a rate" in stuart(root, "review", "--base", "HEAD~2", "--json").json["remarks"][0]


def test_the_first_import_of_a_module_that_git_ignores_waits_for_a_person(tmp_path):
    root = make_project(tmp_path, SHOP | {".gitignore": "rates.py\n"}, in_place=True)
    (root / "shop/rates.py").write_text("def rate():\n    return 1\n")
    call(root, "put", target="shop.cart", source=USES_RATES)
    ran = stuart(root, "commit", "-m", "Add a fee")
    assert ran.code == 1 and "imports shop/rates.py, and git ignores that" in ran.err
