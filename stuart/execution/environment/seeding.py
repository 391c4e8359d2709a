"""What a new environment starts with, so that uv installs only what differs."""

import os
import re
import shlex
import shutil
from collections.abc import Collection
from pathlib import Path

from stuart.execution.environment.installation import source_of
from stuart.execution.environment.interpreter import Interpreter, distributions_in
from stuart.execution.plain_files import text_of
from stuart.execution.worktree import remove

_PLACEHOLDER = "stuart-placeholder"
_OF_THE_VENV = re.compile(r"python[\d.]*|activate.*|deactivate.*|pyvenv\.cfg|_virtualenv\..*")


def copy_packages(earlier: Path, venv: Path) -> None:
    """Give `venv` the packages of an earlier one, so that they keep their versions."""

    def present(folder: str, names: list[str]) -> list[str]:
        here = venv / Path(folder).relative_to(earlier)
        taken = (name for name in names if os.path.lexists(here / name))
        return [name for name in taken if (here / name).is_symlink() or not (here / name).is_dir()]

    # Uv replaces a file and never writes into it, so links are as good as copies.
    shutil.copytree(
        earlier, venv, symlinks=True, ignore=present, copy_function=os.link, dirs_exist_ok=True
    )


def add_placeholders(theirs: Interpreter, site: Path, project: Collection[Path]) -> None:
    """Describe the person's packages in `site`, without their files. Uv takes them as installed."""
    ours, versions = distributions_in([site]), theirs.versions()
    for name, metadata in theirs.distributions().items():
        source, _ = source_of(metadata)
        is_the_project = source and any(source.is_relative_to(folder) for folder in project)
        if name in ours or name not in versions or is_the_project:
            continue
        folder = site / f"{name.replace('-', '_')}-{versions[name]}.dist-info"
        header = f"Metadata-Version: 2.1\nName: {name}\nVersion: {versions[name]}\n"
        files = {"METADATA": text_of(metadata / "METADATA") or header, _PLACEHOLDER: ""}
        files["WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        if '"vcs_info"' in (origin := text_of(metadata / "direct_url.json")):
            files["direct_url.json"] = origin
        files["RECORD"] = "".join(f"{folder.name}/{file},,\n" for file in [*files, "RECORD"])
        folder.mkdir()
        for file, text in files.items():
            (folder / file).write_text(text, encoding="utf-8")


def finish_additions(theirs: Interpreter, venv: Path, site: Path) -> None:
    """Remove the placeholders, and have the added commands start the person's interpreter."""
    for mark in list(site.glob(f"*/{_PLACEHOLDER}")):
        remove(mark.parent)
    for path in [*(venv / "bin").iterdir(), *site.glob("_virtualenv.*")]:
        if _OF_THE_VENV.fullmatch(path.name):
            remove(path)
    launcher = venv / "bin/python"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(str(theirs.python))} "$@"\n')
    launcher.chmod(0o755)
