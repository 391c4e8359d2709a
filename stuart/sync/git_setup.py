"""Git's ignore rules, attributes and configuration for Stuart's files. Safe to set twice."""

import os
import re
import shlex
import sys
from pathlib import Path

from stuart.git import Repository
from stuart.layout import DATABASE, RENDERED, SETTINGS, STATE, require_no_link, write_atomically


def shared_rules(*, local_db: bool) -> dict[str, list[str]]:
    """The lines that a project with a rendered tree needs, by the tracked file they go in."""
    ignored = [f"{STATE}/", f"/{RENDERED}/**/__pycache__/"]
    return {
        ".gitattributes": [f"/{DATABASE} -text -merge diff=stuart", f"/{RENDERED}/** -text"],
        ".gitignore": [*ignored, f"/{DATABASE}"] if local_db else ignored,
    }


def show_database_as_text(repository: Repository) -> None:
    # -P keeps a folder called `stuart` in the repository from being imported in Stuart's place.
    command = f"{shlex.quote(sys.executable)} -P -m stuart dump"
    if repository.query("config", "diff.stuart.textconv") != command:
        repository.query("config", "--local", "diff.stuart.textconv", command)


def hide_from_git(repository: Repository) -> None:
    """Ignore Stuart's files in this clone alone, so that teammates see no trace of them."""
    here, names = _pattern_for(repository), (DATABASE, SETTINGS, f"{STATE}/")
    _add_own_lines(repository, "exclude", [here + name for name in names])


def keep_line_ends(repository: Repository) -> None:
    """Stop this clone from converting line ends, whatever an imported `.gitattributes` says."""
    _add_own_lines(repository, "attributes", [_no_conversion(repository)])


def keeps_line_ends(repository: Repository) -> bool:
    path = repository.own_file("info/attributes")
    rule = os.fsencode(_no_conversion(repository))
    return path.is_file() and rule in path.read_bytes().splitlines()


def _no_conversion(repository: Repository) -> str:
    return f"{_pattern_for(repository)}{RENDERED}/** -text"


def add_lines(path: Path, lines: list[str]) -> bool:
    """Append the lines that the file lacks. Returns whether there were any."""
    require_no_link(path)
    data = path.read_bytes() if path.exists() else b""
    wanted = (line.encode(errors="surrogateescape") for line in lines)
    if missing := [line for line in wanted if line not in data.splitlines()]:
        separator = b"\n" if data and not data.endswith(b"\n") else b""
        write_atomically(path, data + separator + b"\n".join(missing) + b"\n")
    return bool(missing)


def remove_lines(path: Path, lines: list[str]) -> None:
    require_no_link(path)
    present = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    unwanted = {line.encode() for line in lines}
    if kept := [line for line in present if line.rstrip() not in unwanted]:
        write_atomically(path, b"".join(kept))
    else:
        path.unlink(missing_ok=True)


def _pattern_for(repository: Repository) -> str:
    prefix = repository.query("rev-parse", "--show-prefix") or ""
    return "/" + re.sub(r"\s", "[[:space:]]", re.sub(r"([*?\[\\])", r"\\\1", prefix))


def _add_own_lines(repository: Repository, name: str, lines: list[str]) -> None:
    path = repository.own_file(f"info/{name}").resolve()
    path.parent.mkdir(exist_ok=True)
    add_lines(path, lines)
