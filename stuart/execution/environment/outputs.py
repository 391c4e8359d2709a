"""What a person's own build left beside their code, which the tests need too."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from stuart.execution.environment.installation import Installation
from stuart.execution.plain_files import text_of
from stuart.records.ignoring import IgnoreRules
from stuart.records.paths import MAX_DEPTH, MAX_FILE_BYTES, is_secret, path_problem

COMPILED = re.compile(r".+\.(so(\.\d+)*|pyd|dylib)")


VERSION_FILES = ("_version.py", "__version__.py", "version.py")


_NEVER_COPIED = re.compile(
    r"\..*|__pycache__|node_modules|.*\.(py[co]|log|pem|key|env|sqlite3?|db|bak|orig|swp)|.*~"
    r"|.*(secret|credential|password|api_?key|local_settings|settings_local).*"
    r"|.*token\.(json|txt|pickle)",
    re.IGNORECASE,
)


def build_outputs(installation: Installation) -> dict[str, Path]:
    """The files that tests need although no tree holds them, such as `_version.py`, by tree path.

    A source file counts only if git ignores it. Otherwise a module that the draft removed would
    come back.
    """
    rendered = installation.folders[0]
    starts = [(folder, "") for folder in installation.folders]
    for copy in installation.copies:
        prefixes = [prefix for prefix in ("src/", "") if (rendered / prefix / copy.name).is_dir()]
        if prefixes and copy.is_dir():
            starts.append((copy, f"{prefixes[0]}{copy.name}/"))
    found: dict[str, Path] = {}
    for folder, prefix in starts:
        for path, file in _walk(folder, prefix, IgnoreRules(), rendered, in_package=bool(prefix)):
            found.setdefault(path, file)
    return {path: file for path, file in found.items() if _is_harmless(path, file)}


def _walk(
    folder: Path, prefix: str, rules: IgnoreRules, rendered: Path, *, in_package: bool
) -> Iterator[tuple[str, Path]]:
    try:
        entries = {entry.name: entry for entry in os.scandir(folder)}
    except OSError:
        return
    if (prefix and "pyvenv.cfg" in entries) or prefix.count("/") > MAX_DEPTH:
        return
    if ".gitignore" in entries:
        rules = rules.with_file(prefix, text_of(folder / ".gitignore"))
    in_package = in_package or "__init__.py" in entries or prefix.endswith(".egg-info/")
    for name, entry in entries.items():
        path = prefix + name
        if _NEVER_COPIED.fullmatch(name):
            continue
        if entry.is_dir(follow_symlinks=False):
            if in_package or name.endswith(".egg-info") or not rules.ignores(f"{path}/"):
                yield from _walk(folder / name, f"{path}/", rules, rendered, in_package=in_package)
        elif entry.is_file(follow_symlinks=False) and (
            COMPILED.fullmatch(name)
            or prefix.endswith(".egg-info/")
            or (name in VERSION_FILES and not os.path.lexists(rendered / path))
            or ((in_package or name.endswith(".py")) and rules.ignores(path))
        ):
            yield path, folder / name


def _is_harmless(path: str, file: Path) -> bool:
    if path_problem(path) or not os.access(file, os.R_OK):
        return False
    if COMPILED.fullmatch(file.name):
        return True
    return file.stat().st_size <= MAX_FILE_BYTES and not is_secret(path, file.read_bytes())
