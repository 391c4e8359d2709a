import shutil

import pytest

from stuart.sync.importing import import_folder
from stuart.sync.setup import init
from stuart.workspace.workspace import Workspace
from tests.support.copies import copy_of_project
from tests.support.projects import SHOP, call, git, hand_edit, make_project, opened, stuart
from tests.support.trees import write_files

CART = "rendered/shop/cart.py"
LAST_LINE = "        return len(self.prices)\n"
FILES = {path: text for path, text in SHOP.items() if not path.startswith("tests/")}


def appended(name, value=1):
    return LAST_LINE, f"{LAST_LINE}\n\ndef {name}():\n    return {value}\n"


def total_of(expression):
    return "return sum(prices)", f"return {expression}"


def commit(root, old="", new="", path=CART):
    """One commit by Stuart. An import is the cheapest kind."""
    if old:
        hand_edit(root / path, old, new)
    with opened(root) as workspace:
        return import_folder(workspace).id


def hand_commit(root, old, new, path=CART):
    hand_edit(root / path, old, new)
    git(root, "commit", "-qam", "By hand")


def diverge(root, ours, theirs):
    """Branches main and topic, each with its commits; ends on main. Returns their ids."""
    git(root, "checkout", "-qb", "topic")
    ids = [commit(root, *change) for change in theirs]
    git(root, "checkout", "-q", "main")
    return [commit(root, *change) for change in ours] + ids


def stop(root, *arguments):
    git(root, *arguments, check=False)
    assert "stuart.db" in git(root, "ls-files", "--unmerged")


def assert_finishes(root):
    ran = stuart(root, "merge", "--json")
    assert (ran.code, ran.json.get("status")) == (0, "merged"), ran.out
    assert git(root, "status", "--porcelain") == ""
    assert git(root, "branch", "--show-current").strip() in ("main", "topic")
    assert stuart(root, "check").code == 0
    with opened(root) as workspace:
        commits, revisions = workspace.store.commits(), workspace.store.revisions()
        by_id, chain = {commit.id: commit for commit in commits}, [commits[0]]
        assert len(by_id) == len(commits)
        while chain[-1].parents:
            chain.append(by_id[chain[-1].parents[0]])
        stamps = {}
        for link in reversed(chain):
            for revision in revisions.get(link.id, []):
                assert stamps.get(revision.path) == revision.before
                stamps[revision.path] = revision.after
        present = {path: stamp for path, stamp in stamps.items() if stamp}
        assert present == workspace.committed.stamps
    return commits


def assert_aborts(root, command="merge"):
    git(root, command, "--abort")
    assert git(root, "status", "--porcelain") == ""
    assert stuart(root, "check").code == 0


@pytest.fixture
def root(tmp_path):
    """Without tests, so that the gate starts no pytest."""
    return copy_of_project(tmp_path / "project", FILES)


def add_one_and_two(root):
    diverge(root, [appended("one")], [appended("two")])


@pytest.fixture
def diverged(tmp_path):
    """Main has added the function `one`, and topic has added `two`."""
    return copy_of_project(tmp_path / "project", FILES, then=add_one_and_two)


@pytest.fixture
def tested_root(tmp_path):
    return copy_of_project(tmp_path / "project")


def test_a_fresh_clone_merges_by_record_and_keeps_both_histories(tested_root, tmp_path):
    ours = [appended("one"), ("self.prices = []", "self.prices = list()")]
    theirs = [appended("two"), ("append(price)", "extend([price])")]
    ids = diverge(tested_root, ours, theirs)
    git(tmp_path, "clone", "-q", tested_root, "clone")
    clone = tmp_path / "clone"
    stop(clone, "merge", "origin/topic")
    commits = assert_finishes(clone)
    text = (clone / CART).read_text()
    assert all(part in text for part in ("def one", "def two", "list()", "extend"))
    assert {*ids} < {commit.id for commit in commits}
    assert commits[0].parents == (ids[1], ids[3])
    assert commits[0].details["tests"]["passed"] == 3
    subject = "Merge remote-tracking branch 'origin/topic'"
    assert git(clone, "log", "-1", "--merges", "--format=%B").strip() == subject
    assert not (clone / CART).stat().st_mode & 0o222


def test_a_true_conflict_names_the_record_and_takes_the_resolution(root):
    diverge(root, [total_of("1"), appended("one")], [total_of("2"), appended("two")])
    for _ in range(2):
        stop(root, "merge", "topic")
        for _ in range(2):
            ran = stuart(root, "merge", "--json")
            assert (ran.code, ran.json["conflicts"][0]["names"]) == (1, ["shop.cart:total"])
            assert (root / CART).read_text().count("<<<<<<<") == 1
        text = (root / CART).read_text()
        assert_aborts(root)
    stop(root, "merge", "topic")
    stuart(root, "merge")
    marked = text[text.index("<<<<<<<") : text.index("\n", text.index(">>>>>>>"))]
    assert "return 1" in marked and "return 2" in marked
    (root / CART).write_text(text.replace(marked, "    return 3"))
    assert_finishes(root)
    assert (root / CART).read_text() == text.replace(marked, "    return 3")


def test_a_resolution_begun_before_the_first_run_is_never_overwritten(root):
    ids = diverge(root, [total_of("1")], [total_of("2")])
    stop(root, "merge", "topic")
    hand_edit(root / CART, "return 1", "return 'typed'")
    git(root, "checkout", "--theirs", "stuart.db")
    git(root, "add", "-A")
    assert stuart(root, "merge").code == 1
    assert "'typed'" in (root / CART).read_text()
    assert "stuart.db" in git(root, "ls-files", "--unmerged")
    (root / CART).write_text("TAX = 1\n")
    assert assert_finishes(root)[0].parents == tuple(ids)


def test_an_edit_to_a_module_that_the_other_side_removed_is_a_conflict(root):
    git(root, "checkout", "-qb", "topic")
    (root / CART).unlink()
    commit(root)
    git(root, "checkout", "-q", "main")
    commit(root, *total_of("1"))
    kept = (root / CART).read_text()
    stop(root, "merge", "topic")
    assert "shop.cart:total" in stuart(root, "merge").err
    assert "<<<<<<<" in (root / CART).read_text()
    (root / CART).write_text(kept)
    assert_finishes(root)
    assert (root / CART).read_text() == kept


def test_one_name_added_far_apart_is_a_conflict_though_git_saw_none(root):
    diverge(root, [appended("one")], [("TAX = 0.25\n", "TAX = 0.25\n\n\ndef one():\n    pass\n")])
    stop(root, "merge", "topic")
    for _ in range(2):
        assert "shop.cart:one" in stuart(root, "merge").err
    assert_aborts(root)


def test_their_side_of_a_file_that_git_would_not_merge_is_not_dropped(tmp_path):
    files = {".gitattributes": "*.lock -merge\n", "a.lock": "one\n>>>>>>> quoted\n"}
    root = make_project(tmp_path / "project", files)
    diverge(root, *([("one", new, "rendered/a.lock")] for new in ("two", "three")))
    stop(root, "merge", "topic")
    assert stuart(root, "merge").code == 1
    assert "three" in (root / "rendered/a.lock").read_text()
    write_files(root, {"rendered/a.lock": "four\n>>>>>>> quoted\n"})
    git(root, "add", "rendered")
    shutil.rmtree(root / ".stuart")
    assert_finishes(root)
    assert "four" in (root / "rendered/a.lock").read_text()


def test_a_binary_conflict_waits_for_git_add(tmp_path):
    root = make_project(tmp_path / "project", {"logo.bin": "\0a"})
    diverge(root, *([("a", new, "rendered/logo.bin")] for new in "bc"))
    stop(root, "merge", "topic")
    for _ in range(2):
        ran = stuart(root, "merge")
        assert (ran.code, "`git add`" in ran.out) == (1, True)
    git(root, "add", "rendered/logo.bin")
    assert_finishes(root)


def test_two_green_branches_that_are_red_together_are_fixed_in_the_files(tested_root):
    root, tests = tested_root, "rendered/tests/test_cart.py"
    new_test = (
        "def test_total",
        "def test_eight():\n    assert with_tax([8]) == 10\n\n\ndef test_total",
    )
    diverge(root, [("0.25", "0.5"), ("== 5", "== 6", tests)], [(*new_test, tests)])
    before = (root / "stuart.db").read_bytes()
    for attempt in range(2):
        stop(root, "merge", "topic")
        ran = stuart(root, "merge", "--json")
        assert (ran.code, ran.json["failed"]) == (1, ["tests/test_cart.py::test_eight"])
        assert (root / "stuart.db").read_bytes() == before
        assert (root / "rendered/README.md").stat().st_mode & 0o200
        if not attempt:
            assert_aborts(root)
    hand_edit(root / tests, "== 10", "== 12")
    write_files(root, {"rendered/NEWS.md": "Tax rose.\n"})
    assert assert_finishes(root)[0].details["test_changes"] == ["tests.test_cart:test_eight"]


def test_a_resolution_that_does_not_parse_is_red(root):
    diverge(root, [total_of("1")], [total_of("2")])
    stop(root, "merge", "topic")
    (root / CART).write_text("=======\n")
    assert stuart(root, "merge", "--json").json["status"] == "red"


@pytest.mark.parametrize("command", ["merge", "rebase"])
def test_hand_commits_on_either_branch_are_kept(diverged, command):
    root = diverged
    hand_commit(root, "0.25", "0.5")
    git(root, "checkout", "-q", "topic")
    hand_commit(root, "tax included", "with tax")
    hand_commit(root, "Shop", "Store", "rendered/README.md")
    stop(root, command, "main")
    assert_finishes(root)
    text = (root / CART).read_text()
    assert all(part in text for part in ("def one", "def two", "0.5", "with tax"))
    assert (root / "rendered/README.md").read_text() == "# Store\n"


def test_a_conflict_with_a_branch_that_never_used_stuart_is_merged_too(root):
    diverge(root, [appended("one")], [])
    git(root, "checkout", "-q", "topic")
    hand_commit(root, *appended("two"))
    assert "CONFLICT" in git(root, "merge", "main", check=False)
    assert [str(entry) for entry in assert_finishes(root)[0].changes] == ["added shop.cart:two"]


@pytest.mark.parametrize("backend", ["--merge", "--apply"])
def test_a_rebase_runs_to_its_last_commit_with_a_linear_history(root, backend, monkeypatch):
    ids = diverge(root, [appended("one")], [appended("two"), ("0.25", "0.5"), appended("three")])
    git(root, "checkout", "-q", "topic")
    stop(root, "rebase", backend, "main")
    monkeypatch.setenv("GIT_EDITOR", "false")
    assert [commit.id for commit in assert_finishes(root)[:4]] == ids[::-1]
    assert git(root, "rev-list", "--count", "main..topic").strip() == "3"


def test_a_rebase_waits_at_a_conflict_midway_and_can_be_aborted_or_resumed(root):
    diverge(root, [total_of("1")], [appended("two"), total_of("2"), ("0.25", "0.5")])
    git(root, "checkout", "-q", "topic")
    stop(root, "rebase", "main")
    assert "git rebase --abort" in stuart(root, "merge").err
    assert_aborts(root, "rebase")
    stop(root, "rebase", "main")
    assert stuart(root, "merge").code == 1
    git(root, "checkout", "--theirs", CART)
    assert_finishes(root)
    assert all(part in (root / CART).read_text() for part in ("def two", "return 2", "0.5"))


def test_a_red_hand_commit_that_ends_a_rebase_is_reported_and_kept(diverged):
    root = diverged
    git(root, "checkout", "-q", "topic")
    hand_commit(root, *total_of("unknown"))
    stop(root, "rebase", "main")
    ran = stuart(root, "merge", "--json")
    assert (ran.code, ran.json["status"]) == (1, "red_hand_commits")
    assert "return unknown" in git(root, "show", f"topic:{CART}")


def test_a_cherry_pick_brings_one_commit_which_a_later_merge_does_not_repeat(root):
    _, skipped, picked = diverge(root, [appended("one")], [("0.25", "0.5"), appended("two")])
    stop(root, "cherry-pick", "topic")
    ids = [commit.id for commit in assert_finishes(root)]
    assert (ids[0], skipped in ids, "0.25" in (root / CART).read_text()) == (picked, False, True)
    stop(root, "cherry-pick", "topic")
    assert [commit.id for commit in assert_finishes(root)] == ids
    stop(root, "merge", "topic")
    assert skipped in [commit.id for commit in assert_finishes(root)]
    assert (root / CART).read_text().count("def two") == 1


def test_a_squash_is_staged_for_git_to_commit(diverged):
    root = diverged
    stop(root, "merge", "--squash", "topic")
    assert stuart(root, "merge", "--json").json["status"] == "staged"
    git(root, "commit", "-qm", "Squash")
    assert (git(root, "status", "--porcelain"), stuart(root, "check").code) == ("", 0)


def test_in_a_subfolder_other_conflicts_are_left_to_the_person(tmp_path):
    top = write_files(tmp_path / "top", {"notes.txt": "a\n"})
    git(top, "init", "-q")
    git(top, "add", "-A")
    git(top, "commit", "-qm", "Start")
    root = top / "apps/the shop"
    write_files(root / "rendered", FILES)
    import_folder(Workspace(init(root)))
    diverge(root, [appended("one")], [appended("two")])
    for branch in ("topic", "main"):
        git(top, "checkout", "-q", branch)
        hand_commit(top, "a", branch, "notes.txt")
    stop(top, "merge", "topic")
    ran = stuart(root, "merge", "--json")
    assert (ran.code, ran.json.get("other_conflicts")) == (1, ["notes.txt"]), ran.out
    assert "<<<<<<<" in (top / "notes.txt").read_text()
    write_files(top, {"notes.txt": "both\n"})
    git(top, "add", "notes.txt")
    assert len(assert_finishes(root)) == 4


def test_a_secret_committed_by_hand_under_an_uncommitted_edit_is_not_stored(diverged):
    root = diverged
    key = f"\n-----BEGIN PRIVATE KEY-----\n{'dummy' * 20}\n-----END PRIVATE KEY-----"
    hand_commit(root, "Shop", f"Shop{key}", "rendered/README.md")
    hand_edit(root / "rendered/README.md", key, "!")
    stop(root, "merge", "topic")
    assert stuart(root, "merge").code == 0
    with opened(root) as workspace:
        assert not any(b"dummy" in file.data for file in workspace.committed.files())


def test_uncommitted_work_and_the_draft_stay_as_they_were(diverged):
    root = diverged
    call(root, "patch", name="TAX", old="0.25", new="0.5")
    hand_edit(root / "rendered/README.md", "Shop", "Mine")
    write_files(root, {"rendered/scratch.py": "oops(\n", "todo.txt": "x"})
    before = git(root, "status", "--porcelain")
    stop(root, "merge", "topic")
    ran = stuart(root, "merge")
    assert (ran.code, "README.md, scratch.py" in ran.err) == (0, True), ran.out + ran.err
    assert git(root, "status", "--porcelain") == before
    status = stuart(root, "status", "--json").json
    assert [change["name"] for change in status["draft"]] == ["shop.cart:TAX"]
    assert len(status["drift"]) == 2


def test_a_rejecting_hook_is_honoured_and_leaves_both_ways_open(diverged):
    root = diverged
    write_files(root, {".git/hooks/pre-commit": "#!/bin/sh\necho Not today; exit 1\n"})
    hook = root / ".git/hooks/pre-commit"
    hook.chmod(0o755)
    for attempt in range(2):
        stop(root, "merge", "topic")
        ran = stuart(root, "merge")
        assert (ran.code, "Not today" in ran.err) == (1, True)
        if not attempt:
            assert_aborts(root)
    hook.unlink()
    shutil.rmtree(root / ".stuart")
    assert len(assert_finishes(root)) == 4


def test_a_damaged_database_on_the_other_branch_is_named_and_ours_is_untouched(root):
    diverge(root, [appended("one")], [])
    git(root, "checkout", "-q", "topic")
    (root / "stuart.db").write_text("Not a database.")
    git(root, "commit", "-qam", "Damage")
    git(root, "checkout", "-q", "main")
    stop(root, "merge", "topic")
    ran = stuart(root, "merge")
    assert (ran.code, "incoming stuart.db cannot be used" in ran.err) == (2, True)
    assert_aborts(root)


@pytest.mark.parametrize(
    ("options", "said"),
    [({}, "No merge is in"), ({"in_git": False}, "not in a git"), ({"local_db": True}, "with git")],
)
def test_with_nothing_to_finish_it_says_why(tmp_path, options, said):
    ran = stuart(make_project(tmp_path / "project", FILES, **options), "merge")
    assert (ran.code, said in ran.err) == (2, True)


def test_status_in_a_merge_gives_the_way_forward_and_lists_no_markers_as_drift(diverged):
    root = diverged
    stop(root, "merge", "topic")
    shown = stuart(root, "status").out
    assert shown == "Git is in the middle of a merge. Finish it with `stuart merge` first.\n"


def move_total_and_edit_it(root):
    git(root, "checkout", "-qb", "topic")
    call(root, "move", name="shop.cart:total", module="shop.sums")
    assert stuart(root, "commit", "-m", "Move total").code == 0
    git(root, "checkout", "-q", "main")
    commit(root, *total_of("abs(sum(prices))"))


@pytest.mark.parametrize(
    ("branch", "command"),
    [("main", ["merge", "topic"]), ("topic", ["merge", "main"]), ("main", ["rebase", "topic"])],
)
def test_an_edit_follows_a_function_that_the_other_branch_moved(tmp_path, branch, command):
    root = copy_of_project(tmp_path / "project", FILES, then=move_total_and_edit_it)
    git(root, "checkout", "-q", branch)
    stop(root, *command)
    assert_finishes(root)
    assert "abs(sum(prices))" in (root / "rendered/shop/sums.py").read_text()
    assert "def total" not in (root / CART).read_text()


def test_a_hand_edit_where_a_function_moved_to_is_not_written_over(tmp_path):
    root = copy_of_project(tmp_path / "project", FILES, then=move_total_and_edit_it)
    stop(root, "merge", "topic")
    hand_edit(root / "rendered/shop/sums.py", *total_of("max(prices)"))
    assert stuart(root, "merge", "--json").json["status"] == "conflicts"
    assert "max(prices)" in (root / "rendered/shop/sums.py").read_text()


def test_two_moves_of_one_definition_wait_for_a_person(root):
    git(root, "branch", "topic")
    for branch, module in (("topic", "shop.taxes"), ("main", "shop.rates")):
        git(root, "checkout", "-q", branch)
        moved = (root / CART).read_text().partition("class Cart")[2]
        hand_edit(root / CART, f"class Cart{moved}", "")
        write_files(root / "rendered", {f"{module.replace('.', '/')}.py": f"class Cart{moved}"})
        commit(root)
    stop(root, "merge", "topic")
    (conflict,) = stuart(root, "merge", "--json").json["conflicts"]
    assert conflict["names"] == ["shop.taxes:Cart"]
    assert stuart(root, "merge").code == 1
    (root / "rendered/shop/taxes.py").write_text("")
    assert_finishes(root)
