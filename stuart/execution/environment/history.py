"""Gives a build the project's git history, from which many projects take their version."""

from pathlib import Path

from stuart.git import Repository
from stuart.layout import Layout


def add_history(layout: Layout, source: Path) -> list[Path]:
    """Make `source` a repository with the project's commits and tags, but not its configuration.

    Returns the folders of objects that it borrows. An sdist states its version, and gets none.
    """
    if (source / "PKG-INFO").exists():
        return []
    copy, folders = Repository(source), filter(None, [layout.origin, layout.tree])
    known = (Repository.containing(folder) for folder in folders)
    found = ((repository, repository.resolve("HEAD")) for repository in known if repository)
    real, head = next(((repository, head) for repository, head in found if head), (None, None))
    hashing = f"--object-format={'sha256' if len(head or '') == 64 else 'sha1'}"
    if copy.query("init", "--quiet", "--template=", hashing) is None:
        return []
    if not (real and head):
        identity = ("-c", "user.name=Stuart", "-c", "user.email=stuart@localhost")
        tree = copy.query("write-tree") or ""
        first = copy.query(*identity, "commit-tree", "--no-gpg-sign", "-m", "Start", tree)
        (source / ".git/HEAD").write_text(f"{first}\n")
        return []
    objects, shallow = real.own_file("objects").resolve(), real.own_file("shallow")
    borrowed = objects / "info/alternates"
    stores = [objects, *map(Path, borrowed.read_text().split("\n") if borrowed.exists() else ())]
    tags = real.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    for name, data in {
        "objects/info/alternates": bytes(objects) + b"\n",
        "packed-refs": tags,
        "HEAD": f"{head}\n".encode(),
        **({"shallow": shallow.read_bytes()} if shallow.exists() else {}),
    }.items():
        (source / ".git" / name).write_bytes(data)
    # Otherwise git would open every file to see if it changed, and all would count as inputs.
    copy.run("-c", "core.ignoreStat=true", "read-tree", "HEAD")
    copy.run(
        "update-index", "--assume-unchanged", "-z", "--stdin", stdin=copy.run("ls-files", "-z")
    )
    return [store for store in stores if store.is_absolute()]
