"""Adding or removing a dependency: verify it, get consent, record it, lock it, install it."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress

from packaging.requirements import Requirement

from stuart.edit.edit import Edit
from stuart.errors import Refused
from stuart.execution.environment.declared import MAIN_FILES, PYPROJECT, named_requirement, unmet
from stuart.execution.environment.inputs import is_manifest
from stuart.execution.environment.interpreter import Interpreter, InterpreterKind, canonical
from stuart.execution.environment.metadata import CannotBuild, identity, reader_of
from stuart.execution.environment.stand_ins import modules_of
from stuart.execution.environment.workshop import ToolFailed
from stuart.records.model import File
from stuart.records.tree import Tree
from stuart.wording import listed
from stuart.workspace.dependencies.declaring import Declarations
from stuart.workspace.dependencies.locking import locks_of, relocked
from stuart.workspace.workspace import Workspace

Allowed = Callable[[str], bool]
_SYNC_COMMANDS = {"uv.lock": "uv sync", "poetry.lock": "poetry install", "pdm.lock": "pdm sync"}


def add_dependency(workspace: Workspace, tree: Tree, requirement: str, allowed: Allowed) -> Edit:
    """Install a package, or another version of one, and return the edit that declares it."""
    wanted, declarations = _checked(requirement, tree), Declarations(tree)
    is_new = declarations.add(wanted, workspace.settings.name or workspace.layout.root.name)
    changes, warnings = declarations.changes, declarations.warnings
    staging = workspace.executor.staging
    stage = staging.stage(None)
    interpreter, locks = stage.interpreter, locks_of(tree, changes)
    is_own = interpreter.kind is InterpreterKind.OWN
    is_missing = bool(is_own or wanted.extras or list(unmet([wanted], interpreter)))
    if is_missing:
        _look_up(workspace, tree, wanted)
    _require_consent(allowed, f"Adding {wanted}", str(wanted))
    if is_missing or locks or stage.build:
        _require_consent_for_the_rest(workspace, tree, allowed)
        try:
            changes |= _locked(workspace, tree.changed(changes), locks, online=True)
            build = staging.environments.extend(tree.changed(changes))
        except CannotBuild as failure:
            cause = failure.cause if isinstance(failure, ToolFailed) else failure
            done = "locked and installed" if locks else "installed"
            raise Refused(
                f"{wanted} could not be {done}:\n{cause}\nNothing was changed. Try another "
                "version, or do without it."
            ) from None
        interpreter = build.interpreter
        if build.base and list(unmet([wanted], build.base)):
            warnings.append(_how_to_sync(build.base, wanted, tree))
    summary = f"Added the dependency {wanted}." if is_new else f"The dependency is now {wanted}."
    if version := interpreter.versions().get(canonical(wanted.name)):
        summary += f" The tests run on {version}."
    if locks:
        summary += f" {listed(locks)} is in step."
    return Edit(changes, summary, tuple(changes), warnings=tuple(warnings))


def remove_dependency(workspace: Workspace, tree: Tree, name: str, allowed: Allowed) -> Edit:
    """The edit that takes a package out of the declarations and the lock."""
    stated, declarations = named_requirement(name.strip()), Declarations(tree)
    if stated is None:
        raise Refused(f"{name[:100]!r} is not a package's name. Give one, such as `attrs`.")
    declarations.remove(stated.name)
    _require_unused(workspace.executor.staging.stage(None).interpreter, tree, stated.name)
    changes = declarations.changes
    after, locks = tree.changed(changes), locks_of(tree, changes)
    try:
        changes |= _locked(workspace, after, locks, online=False)
    except ToolFailed:
        question = f"{listed(locks)} without {stated.name}"
        _require_consent(allowed, f"Fetching what {listed(locks)} needs", question)
        _require_consent_for_the_rest(workspace, tree, allowed)
        try:
            changes |= _locked(workspace, after, locks, online=True)
        except ToolFailed as failure:
            problem = f"{listed(locks)} could not be updated:\n{failure.cause}"
            raise Refused(f"{problem}\nNothing was changed.") from None
    return Edit(changes, f"Removed the dependency {stated.name}.", tuple(changes))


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


def _look_up(workspace: Workspace, tree: Tree, wanted: Requirement) -> None:
    """Spare the person a question about a package that does not exist. Runs nothing."""
    stated = "".join(map(reader_of(tree), (PYPROJECT, *MAIN_FILES)))
    if re.search(r"index-url|find-links|uv\.index|uv\.sources|poetry\.source", stated):
        return
    environments = workspace.executor.staging.environments
    about_python = Tree.of(workspace.committed.files([PYPROJECT, ".python-version"]))
    options = ("--dry-run", "--no-deps", "--no-build", "--", str(wanted))
    try:
        with environments.workshop(about_python, online=True) as workshop:
            workshop.uv("pip", "install", *options)
    except ToolFailed as failure:
        if "no usable wheels" not in failure.cause:
            raise Refused(
                f"The package index does not offer {wanted}:\n{failure.cause}\nCheck the name and "
                "version, or do without it."
            ) from None


def _require_consent(allowed: Allowed, action: str, question: str) -> None:
    if not allowed(question):
        raise Refused(
            f"{action} needs a person's yes, or the flag --allow-install. Until then, use "
            "the standard library or a package that the project has."
        )


def _require_consent_for_the_rest(workspace: Workspace, tree: Tree, allowed: Allowed) -> None:
    """The draft may ask for other packages too, or have a build script that would run online."""
    changed = list(filter(is_manifest, workspace.committed.differences(tree)))
    with suppress(CannotBuild):
        if changed and workspace.executor.staging.stage(tree).build:
            changed = [path for path in changed if path.endswith(".py")]
    if changed:
        question = f"the draft's other changes to {listed(changed)}"
        _require_consent(allowed, f"Installing {question}", question)


def _locked(workspace: Workspace, tree: Tree, locks: list[str], *, online: bool) -> dict[str, File]:
    if not locks:
        return {}
    with workspace.executor.staging.environments.workshop(tree, online=online) as workshop:
        return relocked(workshop, tree, locks)


def _require_unused(interpreter: Interpreter, tree: Tree, name: str) -> None:
    modules = "|".join(modules_of(interpreter, name) or [canonical(name).replace("-", "_")])
    imports = re.compile(rf"^\s*(from\s+|import\s+([\w.]+( as \w+)?,\s*)*)({modules})\b", re.M)
    files = tree.files(path for path in tree.stamps if path.endswith(".py"))
    if users := sorted(file.path for file in files if imports.search(file.text or "")):
        raise Refused(f"{name} is still imported by {listed(users)}. Change that first.")


def _how_to_sync(theirs: Interpreter, wanted: Requirement, tree: Tree) -> str:
    commands = (command for lock, command in _SYNC_COMMANDS.items() if lock in tree)
    command = next(commands, f'pip install "{str(wanted).partition(";")[0]}"')
    return (
        f"The tests have {wanted.name}, but {theirs.venv or theirs.python} was not changed. "
        f"After the commit, bring it in step with `{command}`."
    )
