"""Adding a dependency: verify it, get consent, record it, install it."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array

from stuart.edit.edit import Edit
from stuart.errors import Refused
from stuart.events import Emit
from stuart.execution.environment import installer
from stuart.execution.environment.declared import declared, named_requirement, without_marker
from stuart.execution.environment.install import (
    applies,
    install,
    install_declared,
    is_satisfied,
    target_version,
)
from stuart.execution.environment.installation import text_of
from stuart.execution.environment.installer import InstallFailed
from stuart.execution.environment.interpreter import Interpreter, InterpreterKind, canonical, choose
from stuart.execution.environment.metadata import identity, reader_of, table
from stuart.layout import Layout
from stuart.records.lines import usual_line_end
from stuart.records.model import BOM, Blob
from stuart.records.tree import Tree
from stuart.results import Result
from stuart.settings import Settings
from stuart.wording import counted
from stuart.workspace.workspace import Workspace

PYPROJECT = "pyproject.toml"


@dataclass(frozen=True, kw_only=True)
class InstallResult(Result):
    """`installed` are the packages in the environment that Stuart manages, as `name==version`."""

    installed: list[str]


def install_dependencies(workspace: Workspace) -> InstallResult:
    installed = install_declared(workspace.layout, workspace.tree, workspace.emit)
    packages = counted(len(installed), "package")
    text = f"The tests' environment is ready, with {packages} from Stuart."
    return InstallResult(installed=installed, text=text)


def add_dependency(
    layout: Layout,
    settings: Settings,
    tree: Tree,
    requirement: str,
    *,
    allowed: Callable[[str], bool],
    emit: Emit,
) -> Edit:
    """Install a package, and return the edit that declares it."""
    wanted = _checked(requirement, tree)
    edit = _declaring(tree, wanted, settings.name or layout.root.name)
    interpreter = choose(layout, settings.python)
    version = target_version(interpreter)
    is_there = interpreter.kind is not InterpreterKind.OWN and is_satisfied(
        wanted, interpreter.versions()
    )
    is_needed = applies(wanted, version) and not is_there
    if is_needed:
        try:
            installer.look_up(without_marker(wanted), version)
        except InstallFailed as failure:
            raise Refused(
                f"The package index offers no wheel for {wanted} ({failure.cause}). Check the "
                "name and version, or do without it."
            ) from None
    if not allowed(str(wanted)):
        raise Refused(
            f"Adding {wanted} needs a person's yes, or the flag --allow-install. Until then, use "
            "the standard library or a package that the project has."
        )
    if is_needed:
        try:
            _install(layout, interpreter, tree.changed(edit.changes), wanted, allowed, emit)
        except InstallFailed as failure:
            raise Refused(
                f"{wanted} could not be installed ({failure.cause}). Nothing was changed. Try "
                "another version, or do without it."
            ) from None
    return edit


def _checked(text: str, tree: Tree) -> Requirement:
    wanted = named_requirement(text.strip())
    if wanted is None:
        raise Refused(
            f"{text[:100]!r} is not a requirement that Stuart installs. Give one package's name, "
            "with a version if need be, such as `attrs>=23`: no URL, path or option."
        )
    module = wanted.name.partition(".")[0].replace("-", "_")
    if {module, module.lower()} & sys.stdlib_module_names:
        raise Refused(f"{wanted.name} is in the standard library. Import it; it needs no install.")
    own = identity(reader_of(tree))
    if tree.module_path(wanted.name) or (own and canonical(own.name) == canonical(wanted.name)):
        raise Refused(f"{wanted.name} is part of this project. Import it; it needs no install.")
    return wanted


def _install(
    layout: Layout,
    interpreter: Interpreter,
    tree: Tree,
    wanted: Requirement,
    allowed: Callable[[str], bool],
    emit: Emit,
) -> None:
    """Install `wanted`. Any other package that only the draft declares needs its own consent."""
    committed = declared(lambda path: text_of(layout.tree / path))
    accepted = {wanted, *committed.main, *committed.for_tests}
    present, drafted = interpreter.versions(), declared(reader_of(tree))
    is_first = interpreter.kind is InterpreterKind.OWN

    def is_allowed(other: Requirement) -> bool:
        return other in accepted or is_satisfied(other, present) or allowed(str(other))

    main = [wanted, *filter(is_allowed, drafted.main)]
    for_tests = (dev for dev in drafted.for_tests if is_first or canonical(dev.name) in present)
    install(layout, interpreter, main, list(filter(is_allowed, for_tests)), emit)


def _declaring(tree: Tree, wanted: Requirement, project_name: str) -> Edit:
    file = tree.get(PYPROJECT) or Blob(PYPROJECT, b"")
    if file.text is None:
        raise Refused(f"{PYPROJECT} is a link or is not UTF-8 text. Replace it first.")
    text = file.text.removeprefix(BOM)
    # Tomlkit ends the lines that it adds with LF.
    is_crlf = usual_line_end(text) == "\r\n" and text.count("\n") == text.count("\r\n")
    try:
        document = tomlkit.parse(text.replace("\r\n", "\n") if is_crlf else text)
        is_elsewhere = _is_declared_elsewhere(document, tree)
        if is_elsewhere:
            holder, key = document.setdefault("dependency-groups", tomlkit.table()), "dev"
        else:
            name = re.sub(r"[^a-z0-9]+", "-", project_name.lower()).strip("-") or "project"
            fresh = {"name": name, "version": "0.1.0"}
            holder, key = document.setdefault("project", fresh), "dependencies"
    except TOMLKitError as error:
        raise Refused(f"{PYPROJECT} is not valid TOML: {error}. Correct it first.") from None
    listed = holder.setdefault(key, tomlkit.array()) if isinstance(holder, dict) else None
    if not isinstance(listed, Array):
        raise Refused(f"In {PYPROJECT}, {key} is not a list in a table. Correct it first.")
    _add_or_update(listed, wanted)
    written = tomlkit.dumps(document).replace("\n", "\r\n" if is_crlf else "\n")
    data = (BOM * file.text.startswith(BOM) + written).encode()
    warning = (
        f"{PYPROJECT} does not hold this project's dependencies, so {wanted.name} is in its dev "
        "group. If users need it, also add it where the others are."
    )
    return Edit(
        {PYPROJECT: Blob(PYPROJECT, data, file.mode)},
        f"Added the dependency {wanted}.",
        (PYPROJECT,),
        warnings=(warning,) if is_elsewhere else (),
    )


def _is_declared_elsewhere(document: dict[str, Any], tree: Tree) -> bool:
    """Whether a `[project]` list would hide the project's real dependencies from its build."""
    project, poetry = table(document, "project"), table(document, "tool", "poetry")
    if "dependencies" in project:
        return False
    if project:
        return "dependencies" in str(project.get("dynamic")).replace("optional-dependencies", "")
    return bool(poetry) or "setup.py" in tree or identity(reader_of(tree)) is not None


def _add_or_update(listed: Array, wanted: Requirement) -> None:
    key = canonical(wanted.name), wanted.marker
    for position, item in enumerate(listed):
        stated = named_requirement(str(item))
        if stated and (canonical(stated.name), stated.marker) == key:
            wanted.extras |= stated.extras
            wanted.specifier = wanted.specifier or stated.specifier
            if (wanted.extras, wanted.specifier) != (stated.extras, stated.specifier):
                listed[position] = str(wanted)
            return
    listed.append(str(wanted))
