import os
import shutil
import subprocess

import pytest

from stuart.execution.executor import Executor
from stuart.layout import Layout
from stuart.settings import Settings
from tests.support.environments import (
    MODES,
    install_copy,
    install_editable,
    make_venv,
    needs_bubblewrap,
    printed_by,
)
from tests.support.trees import edited, tree_of, write_files

PYPROJECT = '[project]\nname = "shop"\nversion = "2.5"\n[project.scripts]\nshop = "shop:main"\n'
PROBE = """
import subprocess, sys, shop
inner = [sys.executable, "-I", "-c", "import shop; print(shop.WHO, end='')"]
print(shop.WHO, subprocess.check_output(inner, env={}, cwd="/", text=True))
"""


def shop(prefix, who):
    return {"pyproject.toml": PYPROJECT, f"{prefix}shop/__init__.py": f"WHO = {who!r}\n"}


@pytest.fixture
def layout(tmp_path):
    (tmp_path / "project/rendered").mkdir(parents=True)
    return Layout(tmp_path / "project")


def import_from(layout, folder):
    layout.remember_origin(folder)


def test_nothing_happens_until_it_is_used(layout):
    Executor(layout, Settings(python="/missing")).close()
    assert not layout.state.exists()


@needs_bubblewrap
@pytest.mark.parametrize("prefix", ["", "src/"])
@pytest.mark.parametrize("how", ["rendered", "origin", "elsewhere", "in place", "copy"])
def test_the_draft_takes_the_place_of_the_installed_project(layout, tmp_path, prefix, how):
    if how == "in place":
        layout = Layout(layout.root, in_place=True)
    write_files(layout.tree, shop(prefix, "committed"))
    other = write_files(tmp_path / "other", shop(prefix, "old"))
    site = make_venv(layout.root / ".venv")
    if how == "origin":
        import_from(layout, other)
    if how == "copy":
        install_copy(site, "shop", {"shop/__init__.py": "WHO = 'old'\n"})
    else:
        install_editable(
            site, "shop", other if how in ("origin", "elsewhere") else layout.tree, prefix
        )
    with Executor(layout, Settings()) as executor:
        for who in ("draft", "again"):
            assert printed_by(executor, tree_of(shop(prefix, who)), PROBE) == f"{who} {who}"


@needs_bubblewrap
def test_a_removed_module_does_not_come_back_from_the_installed_copy(layout):
    write_files(layout.tree, shop("src/", "committed"))
    copy = {"shop/__init__.py": "", "shop/gone.py": "", "single.py": ""}
    install_copy(make_venv(layout.root / ".venv"), "shop", copy)
    with Executor(layout, Settings()) as executor:
        for name in ("shop.gone", "single"):
            assert "ModuleNotFound" in printed_by(
                executor, tree_of(shop("src/", "draft")), f"import {name}"
            )


@pytest.mark.parametrize("mode", MODES)
def test_stuarts_own_packages_do_not_shadow_the_draft(layout, mode):
    tree = tree_of({"src/pluggy/__init__.py": "WHO = 'draft'\n"})
    with Executor(layout, Settings(sandbox=mode)) as executor:
        flags = ["-I"] * executor.sandbox.isolated
        assert printed_by(executor, tree, "import pluggy; print(pluggy.WHO)", *flags) == "draft"


@pytest.mark.parametrize("mode", MODES)
def test_same_size_edits_in_one_second_are_all_seen(layout, mode):
    make_venv(layout.root / ".venv")
    with Executor(layout, Settings(sandbox=mode)) as executor:
        for number in "12312":
            assert (
                printed_by(executor, tree_of({"a.py": f"X = {number}\n"}), "import a; print(a.X)")
                == number
            )


@pytest.mark.parametrize("mode", MODES)
def test_a_project_that_is_not_installed_has_metadata_and_commands(layout, mode):
    tree = tree_of({"pyproject.toml": PYPROJECT, "shop.py": "def main():\n    return 7\n"})
    with Executor(layout, Settings(sandbox=mode)) as executor:
        assert (
            printed_by(executor, tree, "import importlib.metadata as m; print(m.version('shop'))")
            == "2.5"
        )
        assert executor.run(tree, ["shop"]).exit_code == 7


@pytest.mark.parametrize("mode", MODES)
def test_what_a_command_wrote_is_gone_for_the_next_even_beside_a_live_one(layout, mode):
    tree = tree_of({"a.txt": "tree\n"})
    look = 'cat a.txt; ls -A "$TMPDIR"; ls -A "$HOME"; ls -A; python -c "print(1)"'
    with Executor(layout, Settings(sandbox=mode)) as executor:
        executor.write_tree(tree)
        live = executor.start(["sh"], (subprocess.PIPE, subprocess.PIPE, None))
        assert (
            executor.run(tree, ["sh", "-c", 'echo x | tee a.txt b "$TMPDIR/c" ~/d']).exit_code == 0
        )
        assert executor.write_tree(tree) == ["a.txt", "b"]
        assert live.communicate(look.encode())[0] == b"tree\na.txt\n1\n"


@needs_bubblewrap
def test_nothing_above_the_root_is_inherited(layout):
    write_files(layout.root, {"conftest.py": "", "pyproject.toml": ""})
    with Executor(layout, Settings()) as executor:
        executor.run(tree_of({}), ["touch", "../pytest.ini"])
        assert executor.run(tree_of({}), ["ls", "-A", ".."]).output == "rendered\n"


def test_a_passed_descriptor_and_variables_reach_the_command(layout):
    reading, writing = os.pipe()
    code = "import os; os.write(1, os.environb[b'WORD'])"
    with Executor(layout, Settings()) as executor:
        executor.start(["python", "-c", code], (None, writing, None), variables={"WORD": "hello"})
        os.close(writing)
        with open(reading) as pipe:
            assert pipe.read() == "hello"


def test_an_uncaptured_command_uses_stuarts_streams(layout, capfd):
    with Executor(layout, Settings()) as executor:
        result = executor.run(
            tree_of({}), ["sh", "-c", "echo a; echo b >&2; exit 3"], capture=False
        )
    assert (result.exit_code, result.output, *capfd.readouterr()) == (3, "", "a\n", "b\n")


def test_two_executors_never_share_a_work_tree_and_a_freed_one_is_reused(layout):
    one, two = tree_of({"a": "1"}), tree_of({"a": "2"})
    with Executor(layout, Settings()) as first, Executor(layout, Settings()) as second:
        first.write_tree(one)
        second.write_tree(two)
        assert [(executor.host_root / "a").read_text() for executor in (first, second)] == [
            "1",
            "2",
        ]
    with Executor(layout, Settings()) as third:
        assert third.write_tree(one) == []


def test_the_work_tree_can_be_deleted_under_a_live_executor(layout):
    tree = tree_of({"a": "1"})
    with Executor(layout, Settings()) as executor:
        executor.run(tree, ["true"])
        shutil.rmtree(os.environ["XDG_CACHE_HOME"])
        assert executor.run(tree, ["cat", "a"]).output == "1"


@pytest.mark.parametrize("link", ["work", "work/0", "work/0/tree", "work/0/home", "work/0/helpers"])
@pytest.mark.parametrize("has_cache", [True, False])
def test_a_link_in_a_cloned_state_folder_is_not_followed(
    layout, tmp_path, monkeypatch, link, has_cache
):
    if not has_cache:
        monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    precious = write_files(tmp_path / "precious", {"file": "kept"})
    (layout.state / link).parent.mkdir(parents=True)
    (layout.state / link).symlink_to(precious)
    with Executor(layout, Settings()) as executor:
        executor.write_tree(tree_of({"a": ""}))
    assert os.listdir(precious) == ["file"]


def test_the_fingerprint_follows_packages_and_build_outputs(layout):
    site = make_venv(layout.root / ".venv")
    write_files(layout.tree, {"fast.so": "1"})
    with Executor(layout, Settings()) as executor:
        first = executor.fingerprint
        printed_by(executor, tree_of({"a.py": ""}), "import a")
        assert executor.fingerprint == first and not executor.interpreter.has_package("My-Lib")
        install_copy(site, "my_lib", {"thing.py": ""})
        second = executor.fingerprint
        assert executor.interpreter.has_package("My-Lib") and executor.interpreter.has_package(
            "thing"
        )
        write_files(layout.tree, {"fast.so": "22"})
        assert len({first, second, executor.fingerprint}) == 3


@pytest.mark.parametrize("source", ["rendered", "origin"])
def test_ignored_build_outputs_are_there_and_secrets_and_removed_files_are_not(
    layout, tmp_path, source
):
    tracked = {".gitignore": "_version.py\ngen/\n.env\n*.egg-info\nbuild/\n*.json\n*.txt\n"}
    tracked |= {"src/shop/__init__.py": "", "src/shop/old.py": ""}
    outputs = ["src/shop.egg-info/PKG-INFO", "src/shop/_c.abi3.so", "src/shop/_version.py"]
    outputs += ["src/shop/gen/table.py"]
    others = dict.fromkeys([".env", "src/shop/.env", "src/shop/secrets.json", "build/x.so"], "")
    others["src/shop/k.txt"] = "-----BEGIN " + "PRIVATE KEY-----\ndummy\n"
    write_files(layout.tree, tracked)
    folder = layout.tree if source == "rendered" else tmp_path / "origin"
    write_files(folder, {**tracked, **dict.fromkeys(outputs, ""), **others})
    import_from(layout, folder)
    tree = edited(tree_of(tracked), {"src/shop/old.py": None})
    with Executor(layout, Settings()) as executor:
        assert executor.write_tree(tree) == sorted([*tree.stamps, *outputs])
        executor.write_tree(edited(tree, {"src/shop/__init__.py": None}))
        assert not (executor.host_root / "src/shop").exists()


def test_outputs_that_only_the_installed_copy_has_are_there(layout):
    write_files(layout.tree, shop("src/", "committed"))
    copy = {"shop/__init__.py": "", "shop/_version.py": "V = 3\n", "shop/_c.so": ""}
    install_copy(make_venv(layout.root / ".venv"), "shop", copy)
    with Executor(layout, Settings()) as executor:
        code = "from shop._version import V; print(V)"
        assert printed_by(executor, tree_of(shop("src/", "draft")), code) == "3"
        assert (executor.host_root / "src/shop/_c.so").exists()


@needs_bubblewrap
@pytest.mark.parametrize("chosen_by", ["user", "project"])
def test_other_editable_packages_are_shown_only_for_the_users_choice(
    layout, tmp_path, monkeypatch, chosen_by
):
    library = write_files(tmp_path / "library", {"lib/__init__.py": "", ".env": "dummy"})
    install_editable(make_venv(tmp_path / "env"), "lib", library)
    if chosen_by == "project":
        layout.settings.write_text(f'python = "{tmp_path}/env"\n')
    else:
        monkeypatch.setenv("STUART_PYTHON", f"{tmp_path}/env")
    with Executor(layout, Settings(python=f"{tmp_path}/env")) as executor:
        seen = printed_by(
            executor, tree_of({}), f"import lib, os; print(os.listdir({str(library)!r}))"
        )
    assert seen == "['lib']" if chosen_by == "user" else "No module named 'lib'" in seen


@needs_bubblewrap
@pytest.mark.parametrize("claim", ["home", "link", "path", "editable"])
def test_a_cloned_environment_cannot_bring_a_private_folder_in(layout, tmp_path, claim):
    private = write_files(
        tmp_path / "private", {"bin/x": "", "lib/__init__.py": "", "lib/x.so": ""}
    )
    write_files(layout.tree, shop("", "committed"))
    site = make_venv(layout.root / ".venv")
    if claim == "home":
        (layout.root / ".venv/pyvenv.cfg").write_text(f"home = {private}/bin\n")
    elif claim == "link":
        (layout.root / ".venv/share").symlink_to(private)
    else:
        install_editable(site, "shop" if claim == "editable" else "other", private)
    look = f"ls -R {private} {layout.root}/.venv/share/ ."
    with Executor(layout, Settings()) as executor:
        seen = executor.run(tree_of({"lib/own.py": ""}), ["sh", "-c", look]).output
    assert "own.py" in seen and "x.so" not in seen


def test_a_copied_interpreter_finds_its_base(layout):
    make_venv(layout.root / ".venv", symlinks=False)
    with Executor(layout, Settings()) as executor:
        assert (
            printed_by(executor, tree_of({}), "import sys; print(sys.prefix)")
            == f"{layout.root}/.venv"
        )


def test_work_trees_are_outside_the_project_and_go_after_it(layout, tmp_path):
    write_files(layout.state, {"work/0/tree/test_old.py": ""})
    with Executor(layout, Settings()) as executor:
        executor.write_tree(tree_of({"test_a.py": ""}))
        copy = executor.host_root
    assert list(layout.root.rglob("test_*.py")) == []
    shutil.rmtree(layout.root)
    with Executor(Layout(tmp_path), Settings()) as executor:
        executor.write_tree(tree_of({}))
    assert not copy.exists()
