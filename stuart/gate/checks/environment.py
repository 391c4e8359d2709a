"""Whether the tests can have the packages and the build that a tree asks for."""

from collections.abc import Iterator
from contextlib import suppress

from stuart.execution.environment.declared import declared, off_the_lock, unmet
from stuart.execution.environment.inputs import is_manifest, is_native
from stuart.execution.environment.interpreter import Interpreter, InterpreterKind, canonical
from stuart.execution.environment.metadata import CannotBuild
from stuart.execution.environment.outputs import COMPILED
from stuart.execution.environment.pythons import PythonRequest
from stuart.execution.executor import Executor
from stuart.execution.staging import StagedEnvironment
from stuart.gate.verdict import Finding
from stuart.records.tree import Tree
from stuart.wording import listed

ENVIRONMENT = "environment"
_INSTALL = "Use add_dependency, or run `stuart install`."


def environment_findings(executor: Executor, base: Tree, tree: Tree) -> list[Finding]:
    """What keeps the draft from its environment. Raises if the draft is not the cause."""
    changed = base.differences(tree)
    manifests = list(filter(is_manifest, changed))
    place = manifests[0] if manifests else ""
    try:
        stage = executor.staging.stage(tree)
        problems = list(_stale_extensions(stage, changed))
        if stage.build is None and manifests:
            problems += _new_needs(stage.interpreter, base, tree)
    except CannotBuild as failure:
        # Where the base fails too, the draft is the cause only if it touches the same files.
        if not (manifests or (changed and has_environment(executor, base))):
            raise
        return [Finding(ENVIRONMENT, str(failure), place)]
    if stage.interpreter.kind is InterpreterKind.OWN and not problems:
        _require_own_to_fit(stage.interpreter, tree)
    return [Finding(ENVIRONMENT, problem, place) for problem in problems]


def has_environment(executor: Executor, tree: Tree) -> bool:
    try:
        executor.staging.stage(tree)
    except CannotBuild:
        return False
    return True


def _stale_extensions(stage: StagedEnvironment, changed: list[str]) -> Iterator[str]:
    """Extensions that the person compiled are of the old source."""
    if sources := list(filter(is_native, changed)):
        ours = stage.build.folder if stage.build else None
        for path, file in stage.outputs.items():
            if COMPILED.fullmatch(path) and not (ours and file.is_relative_to(ours)):
                yield (
                    f"{listed(sources)} changed, but {path} was built outside Stuart. "
                    "`stuart install` lets Stuart rebuild what the project's packaging builds."
                )
                return


def _new_needs(interpreter: Interpreter, base: Tree, tree: Tree) -> Iterator[str]:
    """Before `install`, the tests have only the packages that happen to be there."""
    needs = _at_other_versions(interpreter, tree, for_tests=True)
    needs |= {str(wanted) for wanted in unmet(declared(tree), interpreter)}
    with suppress(CannotBuild):
        needs -= _at_other_versions(interpreter, base, for_tests=True)
        needs -= {str(wanted) for wanted in declared(base)}
    if needs:
        yield f"The draft asks for {listed(sorted(needs))}, which the tests lack. {_INSTALL}"


def _require_own_to_fit(interpreter: Interpreter, tree: Tree) -> None:
    """Stuart's interpreter serves only a project that asks for no other Python or versions."""
    request = PythonRequest.of(tree)
    needs = [] if request.is_met_by(interpreter) else [str(request)]
    if needs := needs + sorted(_at_other_versions(interpreter, tree, for_tests=False)):
        problem = f"The project needs {listed(needs)}, and Stuart's own interpreter differs."
        raise CannotBuild(problem, "Run `stuart install`.")


def _at_other_versions(interpreter: Interpreter, tree: Tree, *, for_tests: bool) -> set[str]:
    """What the tree declares or locks at another version than the one that is installed."""
    wanted, installed = declared(tree, for_tests=for_tests), interpreter.versions()
    names = {canonical(requirement.name) for requirement in wanted}
    pins = off_the_lock(tree, interpreter).items()
    others = (other for other in unmet(wanted, interpreter) if canonical(other.name) in installed)
    return {*map(str, others), *(pin for name, pin in pins if for_tests or name in names)}
