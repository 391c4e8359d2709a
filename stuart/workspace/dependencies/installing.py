"""`stuart install`: build the environment that the tests run in."""

from dataclasses import dataclass

from stuart.execution.environment.builds import Build
from stuart.execution.environment.installation import source_of
from stuart.execution.environment.interpreter import distributions_in, versions_in
from stuart.results import Result
from stuart.wording import counted, listed
from stuart.workspace.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class InstallResult(Result):
    """`installed` are the packages in the environment that Stuart manages, as `name==version`."""

    installed: list[str]


def install_dependencies(workspace: Workspace) -> InstallResult:
    build = installed(workspace, bytecode=True)
    return InstallResult(installed=packages_of(build), text=f"The tests run in {describe(build)}.")


def installed(workspace: Workspace, *, bytecode: bool) -> Build:
    executor = workspace.executor
    # A build runs code, so any notice that it is not isolated comes first.
    _ = executor.sandbox.mode
    environments = executor.staging.environments
    return environments.install(workspace.committed, workspace.tree, bytecode=bytecode)


def packages_of(build: Build) -> list[str]:
    """Those that the build installed, but for the project itself."""
    metadata, versions = distributions_in([build.site]), versions_in([build.site])
    others = [name for name in sorted(versions) if source_of(metadata[name])[0] is None]
    return [f"{name}=={versions[name]}" for name in others]


def describe(build: Build) -> str:
    packages, python = packages_of(build), "Python {}.{}".format(*build.interpreter.version)
    if not (theirs := build.base):
        return f"an environment of Stuart's, with {python} and {counted(len(packages), 'package')}"
    added = f", with {listed(packages)} from Stuart" if packages else ""
    return f"{theirs.venv or theirs.python} ({python}), which was not changed{added}"
