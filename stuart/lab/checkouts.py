"""Plain git checkouts with one commit, and nothing that tells where their files came from."""

import os
from collections.abc import Iterable
from pathlib import Path

from stuart.git import Repository
from stuart.records.model import File, Mode

# The user's hooks and signing key are not for these commits.
_GIT_SETTINGS = """\
[user]
name = Developer
email = developer@stuart.invalid
[core]
hooksPath = /dev/null
autocrlf = false
[commit]
gpgSign = false
[tag]
gpgSign = false
[gc]
auto = 0
"""


def write_out(folder: Path, files: Iterable[File]) -> None:
    """Links are made last, so that nothing is written through one."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in sorted(files, key=lambda file: (file.mode is Mode.LINK, -file.path.count("/"))):
        target = folder / file.path
        target.parent.mkdir(parents=True, exist_ok=True)
        if file.mode is Mode.LINK:
            target.symlink_to(os.fsdecode(file.data))
        else:
            target.write_bytes(file.data)
            target.chmod(0o755 if file.mode is Mode.EXECUTABLE else 0o644)


def check_out(folder: Path, files: Iterable[File], tag: str = "") -> Repository:
    """`tag` is for a project that takes its version from git."""
    write_out(folder, files)
    repository = Repository(folder)
    repository.run("init", "--quiet", "--template=", "--initial-branch=main")
    with (folder / ".git/config").open("a") as settings:
        settings.write(_GIT_SETTINGS)
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/exclude").write_text("__pycache__/\n")
    repository.run("add", "--all", "--force")
    repository.run("commit", "--quiet", "--allow-empty", "--message=Start")
    if tag:
        repository.run("tag", "--", tag)
    return repository
