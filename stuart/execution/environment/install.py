"""Builds the environment that Stuart manages for a project.

Where the project has an interpreter of its own, that is never changed or run: what it lacks goes
into a folder of Stuart's, which commands see after its own packages.
"""

import os
import re
import shutil
import sys
import venv
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock
from packaging.requirements import Requirement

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
    from stuart import settings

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
    is_whole = interpreter.source in (InterpreterKind.OWN, InterpreterKind.MANAGED)
    folder = managed_folder(layout) if is_whole else additions_folder(layout, interpreter.python)
    version = target_version(interpreter)
    theirs = {} if is_whole else replace(interpreter, additions=None).versions()
    needed, wanted = (
        [one for one in group if applies(one, version) and not is_satisfied(one, theirs)]
        for group in ([*required, PYTEST], optional)
    )
    ours = {} if interpreter.source is InterpreterKind.OWN else interpreter.versions()
    # Keep the versions in use, so that adding one package does not upgrade the others.
    movable = {canonical(one.name) for one in [*needed, *wanted] if not is_satisfied(one, ours)}
    steady = {name: pinned for name, pinned in ours.items() if name not in movable}
    staging = folder.with_name(f"{folder.name}.new")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            shutil.rmtree(staging, ignore_errors=True)
            try:
                emit(Progress("Installing packages", 0, 1))
                site = _empty_environment(staging, version) if is_whole else staging
                site.mkdir(exist_ok=True)
                _fill(site, needed, wanted, version, [steady | theirs, theirs], emit)
                installed = _pins(versions_in([site]))
                _swap(staging, folder)
                emit(Progress("Installing packages", 1, 1))
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise StuartError(f"Cannot write {folder}: {error.strerror}. Make it writable.") from error
    return installed


def target_version(interpreter: Interpreter) -> tuple[int, int]:
    """A managed environment is always rebuilt on Stuart's own Python."""
    return (
        sys.version_info[:2]
        if interpreter.source is InterpreterKind.MANAGED
        else interpreter.version
    )


def applies(requirement: Requirement, version: tuple[int, int]) -> bool:
    short = "{}.{}".format(*version)
    stated = {"python_version": short, "python_full_version": f"{short}.99"}
    with suppress(ValueError, KeyError):
        context = {} if version == sys.version_info[:2] else stated
        return not requirement.marker or requirement.marker.evaluate(context)
    return True


def is_satisfied(requirement: Requirement, versions: dict[str, str]) -> bool:
    version = versions.get(canonical(requirement.name))
    with suppress(ValueError):
        if version and not requirement.extras:
            return requirement.specifier.contains(version, prereleases=True)
    return False


def _empty_environment(folder: Path, version: tuple[int, int]) -> Path:
    venv.EnvBuilder(symlinks=True).create(folder)
    return next(folder.glob("lib/python{}.{}*/site-packages".format(*version)))


def _fill(
    site: Path,
    needed: list[Requirement],
    wanted: list[Requirement],
    version: tuple[int, int],
    pin_choices: list[dict[str, str]],
    emit: Emit,
) -> None:
    """Install `needed`, and as much of `wanted` as can be had."""
    pins, loosest = pin_choices
    left_out: list[Notice] = []
    while requirements := list(dict.fromkeys(map(without_marker, [*needed, *wanted]))):
        try:
            installer.unpack(requirements, site, version, _pins(pins))
            break
        except InstallFailed as failure:
            named = set(map(canonical, re.findall(r"[\w.-]*\w", failure.cause)))
            blamed = [one for one in wanted if canonical(one.name) in named]
            if pins != loosest:
                pins = loosest
            elif blamed or (wanted and named.isdisjoint(canonical(one.name) for one in needed)):
                dropped = blamed or wanted
                wanted = [one for one in wanted if one not in dropped]
                left_out.append(Notice(f"Left out {_names(dropped)}: {failure.cause}."))
            else:
                raise
    for notice in left_out:
        emit(notice)
    for script in site.glob("bin/*"):
        # The installer wrote its own interpreter there.
        if script.is_file() and _SHEBANG.match(data := script.read_bytes()):
            script.write_bytes(_SHEBANG.sub(b"#!/usr/bin/env python\n", data))


def _names(requirements: Sequence[Requirement]) -> str:
    return ", ".join(dict.fromkeys(one.name for one in requirements))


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
