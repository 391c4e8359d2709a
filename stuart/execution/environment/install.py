"""Builds the environment that Stuart manages for a project.

Where the project has an interpreter of its own, that is never changed or run: what it lacks goes
into a folder of Stuart's, which commands see after its own packages.
"""

import os
import re
import shutil
import sys
import venv
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock
from packaging.requirements import Requirement

from stuart import settings
from stuart.errors import StuartError
from stuart.events import Emit, Notice, Progress
from stuart.execution.environment import installer
from stuart.execution.environment.declared import declared, named_requirement, without_marker
from stuart.execution.environment.installer import InstallFailed
from stuart.execution.environment.interpreter import (
    Interpreter,
    InterpreterKind,
    additions_folder,
    canonical,
    choose,
    managed_folder,
    versions_in,
)
from stuart.execution.environment.metadata import reader_of
from stuart.layout import Layout
from stuart.records.tree import Tree

PYTEST = Requirement("pytest>=7")
_SHEBANG = re.compile(rb"\A(#![^\n]*python[^\n]*\n|#!/bin/sh\n'''exec'[^\n]*\n' '''\n)")


def install_declared(layout: Layout, tree: Tree, emit: Emit) -> list[str]:
    """Install what `tree` declares, and pytest. Returns Stuart's packages as `name==version`."""
    found = declared(reader_of(tree))
    for line in found.skipped[:10]:
        shown = re.sub(r"//[^/\s]*@", "//", line)[:100]
        emit(Notice(f"Left out {shown!r}: Stuart installs only named packages from your index."))
    interpreter = choose(layout, settings.load(layout).python)
    return install(layout, interpreter, found.main, found.for_tests, emit)


def install(
    layout: Layout,
    interpreter: Interpreter,
    required: Iterable[Requirement],
    optional: Iterable[Requirement],
    emit: Emit,
) -> list[str]:
    """Build Stuart's packages for the project anew. On failure the old ones stay as they were."""
    is_stuarts, version = interpreter.is_stuarts, target_version(interpreter)
    folder = managed_folder(layout) if is_stuarts else additions_folder(layout, interpreter.python)
    theirs = {} if is_stuarts else replace(interpreter, additions=None).versions()
    needed = _unmet([*required, PYTEST], version, theirs)
    wanted = _unmet(optional, version, theirs)
    ours = {} if interpreter.kind is InterpreterKind.OWN else interpreter.versions()
    # Keep the versions in use, so that adding one package does not upgrade the others.
    changing = {canonical(package.name) for package in _unmet([*needed, *wanted], version, ours)}
    kept = {name: pinned for name, pinned in ours.items() if name not in changing}
    staging = folder.with_name(f"{folder.name}.new")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            shutil.rmtree(staging, ignore_errors=True)
            try:
                emit(Progress("Installing packages", 0, 1))
                site = _empty_environment(staging, version) if is_stuarts else staging
                site.mkdir(exist_ok=True)
                _fill(site, needed, wanted, version, (kept | theirs, theirs), emit)
                installed = _pins(versions_in([site]))
                _swap(staging, folder)
                emit(Progress("Installing packages", 1, 1))
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise StuartError(f"Cannot write {folder}: {error.strerror}. Make it writable.") from error
    return installed


def target_version(interpreter: Interpreter) -> tuple[int, int]:
    """The Python version to install for. A managed environment is rebuilt on Stuart's own."""
    is_managed = interpreter.kind is InterpreterKind.MANAGED
    return sys.version_info[:2] if is_managed else interpreter.version


def applies(requirement: Requirement, version: tuple[int, int]) -> bool:
    short = "{}.{}".format(*version)
    markers = {"python_version": short, "python_full_version": f"{short}.99"}
    with suppress(ValueError, KeyError):
        context = {} if version == sys.version_info[:2] else markers
        return not requirement.marker or requirement.marker.evaluate(context)
    return True


def is_satisfied(requirement: Requirement, versions: dict[str, str]) -> bool:
    version = versions.get(canonical(requirement.name))
    with suppress(ValueError):
        if version and not requirement.extras:
            return requirement.specifier.contains(version, prereleases=True)
    return False


def _unmet(
    packages: Iterable[Requirement], version: tuple[int, int], installed: dict[str, str]
) -> list[Requirement]:
    applicable = (package for package in packages if applies(package, version))
    return [package for package in applicable if not is_satisfied(package, installed)]


def _empty_environment(folder: Path, version: tuple[int, int]) -> Path:
    venv.EnvBuilder(symlinks=True).create(folder)
    return next(folder.glob("lib/python{}.{}*/site-packages".format(*version)))


def _fill(
    site: Path,
    needed: list[Requirement],
    wanted: list[Requirement],
    version: tuple[int, int],
    pin_choices: tuple[dict[str, str], dict[str, str]],
    emit: Emit,
) -> None:
    """Install `needed`, and all of `wanted` that is available. On failure, try the looser pins."""
    pins, loosest = pin_choices
    left_out: list[Notice] = []
    while requirements := list(dict.fromkeys(map(without_marker, [*needed, *wanted]))):
        try:
            installer.unpack(requirements, site, version, _pins(pins))
            break
        except InstallFailed as failure:
            named = set(map(canonical, re.findall(r"[\w.-]*\w", failure.cause)))
            blamed = [package for package in wanted if canonical(package.name) in named]
            blames_needed = any(canonical(package.name) in named for package in needed)
            if pins != loosest:
                pins = loosest
            elif blamed or (wanted and not blames_needed):
                dropped = blamed or wanted
                wanted = [package for package in wanted if package not in dropped]
                names = ", ".join(dict.fromkeys(package.name for package in dropped))
                left_out.append(Notice(f"Left out {names}: {failure.cause}."))
            else:
                raise
    for notice in left_out:
        emit(notice)
    for script in site.glob("bin/*"):
        # The installer wrote its own interpreter there.
        if script.is_file() and _SHEBANG.match(data := script.read_bytes()):
            script.write_bytes(_SHEBANG.sub(b"#!/usr/bin/env python\n", data))


def _pins(versions: dict[str, str]) -> list[str]:
    pins = (named_requirement(f"{name}=={version}") for name, version in sorted(versions.items()))
    return [str(pin) for pin in pins if pin and not pin.marker and not pin.extras]


def _swap(staging: Path, folder: Path) -> None:
    old = folder.with_name(f"{folder.name}.old")
    shutil.rmtree(old, ignore_errors=True)
    if folder.exists():
        os.rename(folder, old)
    os.rename(staging, folder)
    shutil.rmtree(old, ignore_errors=True)
