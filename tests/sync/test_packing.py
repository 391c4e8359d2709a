import os
import random
import time
from itertools import count
from pathlib import Path

import pytest

from stuart.git import Repository
from stuart.store.database import SQLITE_HEADER
from stuart.sync import packing
from stuart.sync.packing import pack_database_versions
from tests.support.projects import (
    SHOP,
    draft_edit,
    git,
    make_project,
    make_repository,
    opened,
    publish_ungated,
    stuart,
)

NOISE = random.Random(0).randbytes(40_000)
numbers = count()


@pytest.fixture(autouse=True)
def pack_from_two(monkeypatch):
    monkeypatch.setattr(packing, "PACK_FROM_VERSIONS", 2)


@pytest.fixture
def root(tmp_path):
    return make_repository(tmp_path / "shop", SHOP)


def add_versions(root, start=SQLITE_HEADER):
    """Two loose objects that nothing refers to, each a little longer than the one before."""
    files = [root.parent / name for name in ("one", "two")]
    for file in files:
        file.write_bytes(start + NOISE + b"row" * next(numbers))
    return git(root, "hash-object", "-w", *files).split()


def pack(root):
    pack_database_versions(Repository(root))


def objects(root):
    return set(git(root, "cat-file", "--batch-all-objects", "--batch-check").splitlines())


def loose(root):
    return {path.parent.name + path.name for path in root.glob(".git/objects/??/*")}


def packs(root):
    return sorted(root.glob(".git/objects/pack/*.pack"))


def test_commits_leave_one_whole_database_and_change_no_setting(tmp_path):
    root = make_project(tmp_path / "shop", SHOP | {"noise.bin": NOISE})
    settings = (root / ".git/config").read_bytes()
    with opened(root) as workspace:
        for _ in range(3):
            draft_edit(workspace, "README.md", "Shop", "Shop!")
            publish_ungated(workspace)
    versions = git(root, "rev-parse", *(f"HEAD~{back}:stuart.db" for back in range(4))).split()
    assert loose(root).isdisjoint(versions)
    [only] = packs(root)
    assert only.stat().st_size < 1.3 * len(NOISE)
    assert (root / ".git/config").read_bytes() == settings
    git(root, "fsck", "--strict")
    assert stuart(root, "check").code == 0


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_unreachable_versions_are_kept_and_other_objects_are_left_alone(
    tmp_path, monkeypatch, object_format
):
    monkeypatch.setenv("GIT_DEFAULT_HASH", object_format)
    root = make_repository(tmp_path / "shop", SHOP)
    add_versions(root, start=b"a picture")
    others = loose(root)
    for _ in range(2):
        add_versions(root)
        before = objects(root)
        pack(root)
        assert objects(root) == before
    assert loose(root) == others
    assert len(packs(root)) == 1


def test_many_rounds_leave_few_packs_and_short_chains(root):
    for _ in range(30):
        add_versions(root)
        pack(root)
    assert len(packs(root)) <= 3
    rows = [row.split() for row in git(root, "verify-pack", "-v", *packs(root)).splitlines()]
    blobs = [row for row in rows if row[1] == "blob"]
    depths = [int(row[5]) for row in blobs if len(row) == 7]
    assert len(blobs) == 60
    assert len(blobs) - len(depths) == len(packs(root))
    assert max(depths) <= 15


@pytest.mark.parametrize(
    "setting", ["gc.auto=0", "maintenance.auto=no", "extensions.preciousObjects=true"]
)
def test_nothing_is_packed_where_maintenance_is_off(root, setting):
    git(root, "config", *setting.split("="))
    add_versions(root)
    pack(root)
    assert packs(root) == []


@pytest.mark.parametrize("sign", ["gc.pid", "objects/maintenance.lock"])
def test_nothing_is_packed_while_git_packs_unless_that_died_long_ago(root, sign):
    versions, note = add_versions(root), root / ".git" / sign
    note.write_text("1 elsewhere")
    pack(root)
    assert packs(root) == []
    os.utime(note, (0, time.time() - 13 * 3600))
    pack(root)
    assert loose(root).isdisjoint(versions)


def test_a_repack_between_the_new_pack_and_the_deletions_loses_nothing(root, monkeypatch):
    versions, unlink = add_versions(root), Path.unlink

    def unlink_after_a_repack(path, **options):
        if path.parent.name + path.name in versions:
            git(root, "repack", "-Adq")
        unlink(path, **options)

    before = objects(root)
    monkeypatch.setattr(Path, "unlink", unlink_after_a_repack)
    pack(root)
    assert loose(root).isdisjoint(versions)
    assert objects(root) == before


def test_a_pack_that_is_there_already_is_not_relied_on(root):
    """`git repack -A` writes unreachable objects out again, and then deletes their pack."""
    versions = add_versions(root)
    files = [root / ".git/objects" / id_[:2] / id_[2:] for id_ in versions]
    for number, file in enumerate(files):
        os.link(file, root / f"link{number}")
    pack(root)
    for number, file in enumerate(files):
        os.link(root / f"link{number}", file)
    pack(root)
    assert loose(root) >= set(versions)


@pytest.mark.parametrize("claim", ["keep", "multi-pack-index", "gc"])
def test_a_pack_that_git_or_the_person_has_claimed_stays(root, claim):
    add_versions(root)
    pack(root)
    if claim == "keep":
        packs(root)[0].with_suffix(".keep").touch()
    else:
        git(root, *(["gc", "-q", "--prune=now"] if claim == "gc" else [claim, "write"]))
    claimed, versions = packs(root), add_versions(root)
    pack(root)
    assert set(claimed) < set(packs(root))
    assert loose(root).isdisjoint(versions)
    git(root, "fsck")


def test_worktrees_share_their_packs(root, tmp_path):
    git(root, "worktree", "add", "-q", tmp_path / "other")
    for folder in (root, tmp_path / "other"):
        add_versions(folder)
        pack(folder)
    assert len(packs(root)) == 1
    assert int(git(root, "count-objects", "-v").split()[5]) == 4


@pytest.mark.parametrize("deletions", range(6))
def test_stopping_at_any_deletion_loses_nothing_and_packing_goes_on(root, monkeypatch, deletions):
    add_versions(root)
    pack(root)
    add_versions(root)
    before, done, unlink = objects(root), count(), Path.unlink

    def unlink_until_stopped(path, **options):
        if "objects" in path.parts and path.exists() and next(done) == deletions:
            raise KeyboardInterrupt
        unlink(path, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "unlink", unlink_until_stopped)
        pack(root)
    assert objects(root) == before
    pack(root)
    versions = add_versions(root)
    pack(root)
    assert objects(root) > before
    assert loose(root).isdisjoint(versions)
    assert len(packs(root)) == 1
    assert not list(root.glob(".git/objects/pack/*.keep"))
    git(root, "fsck")


def test_a_damaged_object_stops_the_packing_and_nothing_else(root):
    damaged, _ = add_versions(root)
    path = root / ".git/objects" / damaged[:2] / damaged[2:]
    path.chmod(0o644)
    os.truncate(path, path.stat().st_size - 100)
    before = loose(root)
    pack(root)
    assert loose(root) == before
