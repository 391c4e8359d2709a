import shlex

import pytest

from stuart.events import Notice
from stuart.sync import publish
from tests.support.projects import (
    SHOP,
    STUART,
    add_hook,
    draft_edit,
    git,
    hand_edit,
    make_project,
    on_disk,
    opened,
    publish_ungated,
    stuart,
)

CART = "shop/cart.py"


def change(root, path=CART, old="0.25", new="1 / 4", message="Change"):
    """Commit an edit, and return the notices."""
    events = []
    with opened(root, emit=events.append) as workspace:
        draft_edit(workspace, path, old, new)
        publish_ungated(workspace, message)
    return " ".join(event.text for event in events if isinstance(event, Notice))


def committed(root):
    return git(root, "show", "--name-only", "--format=").splitlines()


def test_git_diff_shows_the_database_as_text(root):
    change(root)
    assert "\n-TAX = 0.25\n+TAX = 1 / 4\n" in git(root, "diff", "HEAD~", "--", "stuart.db")


def test_a_long_first_line_is_shortened_in_the_subject_and_whole_in_the_body(root):
    change(root, message="#" + "x" * 100 + "\0")
    assert len(git(root, "log", "-1", "--format=%s").strip()) == 72
    assert git(root, "log", "-1", "--format=%b").startswith("#" + "x" * 100)


@pytest.mark.parametrize("name", ["pre-commit", "commit-msg"])
def test_a_hook_that_rejects_leaves_everything_as_it_was(root, name):
    add_hook(root, "echo No >&2; exit 3", name)
    before = on_disk(root)
    with pytest.raises(publish.HookRejected, match=r"\(No\)"):
        change(root)
    assert (on_disk(root), git(root, "status", "--porcelain")) == (before, "")
    assert "1 / 4" in stuart(root, "diff").out


def test_a_hook_that_reformats_is_reported_and_import_takes_it_in(root):
    path = f"rendered/{CART}"
    hook = add_hook(root, f"sed 's,1 / 4,1/4,' {path} > new; mv -f new {path}; git add {path}")
    assert f"A git hook changed {CART}. Run `stuart import`" in change(root)
    assert git(root, "status", "--porcelain") == ""
    hook.unlink()
    assert [stuart(root, command).code for command in ("check", "import", "check")] == [1, 0, 0]


def test_with_no_identity_the_change_is_kept_and_the_next_commit_includes_it(root):
    git(root, "config", "user.name", "")
    notice = change(root) + change(root, "README.md", "Shop", "Store")
    assert "user.name" in notice and "not in git" in notice
    assert "Finish it with `git commit`" in stuart(root, "status").out
    assert stuart(root, "check").code == 0
    git(root, "config", "--unset", "user.name")
    git(root, "reset", "-q")
    hand_edit(root / "rendered/README.md", "Store", "Private")
    change(root, "tests/test_cart.py", "== 3", "== 3.0")
    assert committed(root) == [f"rendered/{CART}", "rendered/tests/test_cart.py", "stuart.db"]


def test_git_can_be_turned_off(root):
    stuart(root, "config", "git", "false", "--project")
    head = git(root, "rev-parse", "HEAD")
    change(root)
    assert (git(root, "rev-parse", "HEAD"), git(root, "diff", "--cached")) == (head, "")


def test_a_repository_made_after_the_project_gets_all_of_it(tmp_path):
    root = make_project(tmp_path, in_git=False)
    git(root, "init", "-q")
    change(root)
    assert git(root, "status", "--porcelain") == ""


def test_a_project_in_a_subfolder_and_a_worktree_whose_hook_runs_check(tmp_path):
    (main := tmp_path / "main").mkdir()
    git(main, "init", "-q")
    make_project(main / "apps/my shop", in_git=False)
    git(main, "worktree", "add", "-q", "../second")
    add_hook(main, f"cd 'apps/my shop' && {shlex.join(STUART)} check")
    change(tmp_path / "second/apps/my shop")
    paths = [f"apps/my shop/rendered/{CART}", "apps/my shop/stuart.db"]
    assert committed(tmp_path / "second") == paths
    assert git(tmp_path / "second", "status", "--porcelain") == ""
    assert (
        stuart(main / "apps/my shop/rendered/shop", "show", "shop.cart:TAX").out == "TAX = 0.25\n"
    )


def test_a_database_near_the_limit_of_git_hosts_gets_a_warning(root, monkeypatch):
    monkeypatch.setattr(publish, "_WARN_FROM_BYTES", 1000)
    assert "`stuart init --local-db`" in change(root)


def test_a_rejected_commit_does_not_make_git_miss_an_earlier_change_to_its_file(root, tmp_path):
    git(root, "config", "user.name", "")
    change(root)
    git(root, "config", "--unset", "user.name")
    hook = add_hook(root, "exit 1")
    with pytest.raises(publish.HookRejected):
        change(root, CART, "The total,", "All,")
    hook.unlink()
    stuart(root, "discard")
    change(root, "README.md", "Shop", "Store")
    git(tmp_path, "clone", "-q", str(root), "clone")
    assert stuart(tmp_path / "clone", "check").code == 0


@pytest.fixture
def converted(tmp_path):
    """A clone whose checkout followed an imported rule to write CRLF."""
    files = SHOP | {".gitattributes": "* text=auto eol=crlf\n"}
    git(tmp_path, "clone", "-q", str(make_project(tmp_path / "origin", files)), "clone")
    assert b"\r\n" in (tmp_path / "clone/rendered" / CART).read_bytes()
    return tmp_path / "clone"


def test_line_ends_that_git_converted_are_not_drift_but_an_edit_among_them_is(converted):
    before = on_disk(converted)
    assert stuart(converted, "check").code == 0
    assert on_disk(converted) == before
    (converted / "rendered/README.md").write_bytes(b"# Store\r\n")
    assert [change["name"] for change in stuart(converted, "check", "--json").json["drift"]] == [
        "README.md"
    ]
    assert stuart(converted, "render").code == 1
    assert (converted / "rendered/README.md").read_bytes() == b"# Store\r\n"


def test_a_clone_with_converted_line_ends_commits_only_its_own_change(converted):
    change(converted)
    assert committed(converted) == [f"rendered/{CART}", "stuart.db"]
    assert git(converted, "status", "--porcelain") == ""
    assert stuart(converted, "import", "--json").json["commit"] is None


def test_editable_opens_a_file_whose_line_ends_git_converted(converted, monkeypatch):
    monkeypatch.setenv("EDITOR", "true")
    assert stuart(converted, "editable", "TAX").code == 0


def test_a_merge_as_a_clones_first_command_does_not_store_converted_line_ends(converted):
    origin = converted.with_name("origin")
    for branch, old, new in (("one", "0.25", "1 / 4"), ("two", "Shopping", "Trolleys and")):
        git(origin, "checkout", "-qb", branch, "main")
        change(origin, CART, old, new)
        # Lines that both append at one place make git leave markers.
        change(origin, CART, "class Cart:", f"def {branch}():\n    pass\n\n\nclass Cart:")
    git(converted, "pull", "-q", "origin", "one")
    git(converted, "pull", "--no-rebase", "origin", "two", check=False)
    assert b"<<<<<<<" in (converted / "rendered" / CART).read_bytes()
    ran = stuart(converted, "merge")
    assert ran.code == 0, ran
    assert b"\r" not in stuart(converted, "show", CART).stdout
    git(origin, "pull", "-q", str(converted), "main")
    assert stuart(origin, "check").code == 0


def test_stored_crlf_stays_when_git_converted_it_on_the_way_in(tmp_path):
    files = {".gitattributes": "* text=auto\n", "run.bat": b"echo\r\n"}
    root = make_project(tmp_path, files, in_git=False)
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        git(root, *words)
    assert [stuart(root, command).code for command in ("render", "check")] == [0, 0]
    assert (root / "rendered/run.bat").read_bytes() == b"echo\r\n"
