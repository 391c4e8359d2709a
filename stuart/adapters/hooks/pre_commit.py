"""Add Stuart to git's pre-commit hook, or take it out."""

import os
import re
import shlex
from pathlib import Path

from stuart import StuartError
from stuart.adapters.hooks.files import guard, program, replace_file
from stuart.adapters.hooks.worktree import Worktree

_MARK = "# `stuart hook remove git` takes this line out."
_OUR_LINE = re.compile(rb"^.*%b\r?\n" % re.escape(_MARK.encode()), re.MULTILINE)
_SHELL_LINE = re.compile(rb"#!.*[/ ](?:ba|da|k|z)?sh\b.*\n")
_NEW = b"#!/bin/sh\n"
_ASIDE = "pre-commit.before-stuart"
_CHAINING = _NEW + f'exec "$(dirname "$0")/{_ASIDE}" "$@"\n'.encode()


def hook_path(worktree: Worktree) -> Path:
    """Git knows about `core.hooksPath`, and that worktrees share their hooks."""
    return Path(worktree.top, worktree.git("rev-parse", "--git-path", "hooks"), "pre-commit")


def install(path: Path, worktree: Worktree) -> bool:
    """Returns whether the hook changed. Stuart's line goes first: a hook may end in `exec`."""
    line = _line(os.path.relpath(worktree.folder, worktree.top))
    _require_own_hooks(worktree, path, line)
    exists = os.path.lexists(path)
    if exists and not os.access(path, os.X_OK):
        raise StuartError(
            f"{path} is not executable, so git skips it, and Stuart will not turn it on.",
            "Remove it, or make it executable.",
        )
    before = path.read_bytes() if exists else _NEW
    script = _OUR_LINE.sub(b"", before)
    # A link leads to a script that others share, and another language cannot take the line.
    if path.is_symlink() or not _SHELL_LINE.match(script):
        if os.path.lexists(aside := path.with_name(_ASIDE)):
            raise StuartError(f"{aside} is in the way.", "Remove it, or give it another name.")
        path.rename(aside)
        script = _CHAINING
    first, _, rest = script.partition(b"\n")
    after = b"\n".join([first, os.fsencode(line), rest])
    if after == before and path.exists():
        return False
    replace_file(path, after, 0o777)
    return True


def remove(path: Path) -> bool:
    """Returns whether the hook changed."""
    before = path.read_bytes() if path.is_file() else b""
    script = _OUR_LINE.sub(b"", before)
    if script == before:
        return False
    if script == _CHAINING and os.path.lexists(aside := path.with_name(_ASIDE)):
        aside.replace(path)
    elif script in (_NEW, _CHAINING):
        path.unlink()
    else:
        replace_file(path, script)
    return True


def _line(project: str) -> str:
    words = [*program(), *(["-C", project] if project != "." else []), "hook", "run", "git"]
    missing = "echo 'Stuart is not installed, so this commit is not verified.' >&2"
    return f"if {guard(words)}; then {shlex.join(words)} || exit 1; else {missing}; fi  {_MARK}"


def _require_own_hooks(worktree: Worktree, path: Path, line: str) -> None:
    scope = worktree.git("config", "--show-scope", "--default=", "core.hooksPath").split("\t")[0]
    if scope in ("global", "system") and not path.is_relative_to(worktree.top):
        raise StuartError(
            f"Your {scope} core.hooksPath makes {path} the hook of every repository.",
            "Give this one its own with `git config core.hooksPath .git/hooks`, "
            f"or add this line there: {line}",
        )
    if path.parent.exists() and not path.parent.is_dir():
        raise StuartError(
            f"Git's hooks are off, as {path.parent} is not a folder.", "Change core.hooksPath."
        )
