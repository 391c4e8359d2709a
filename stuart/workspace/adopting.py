"""The end of `stuart adopt`: an environment, and what the whole suite does in it."""

from dataclasses import replace

from stuart.events import Step
from stuart.gate.digest import digest
from stuart.gate.sight.remedies import command_to_show
from stuart.wording import counted, listed
from stuart.workspace.dependencies.installing import describe, installed
from stuart.workspace.gate_results import GateResult
from stuart.workspace.workspace import Workspace

_REPORT_CHARACTERS = 6000


def survey(workspace: Workspace) -> GateResult:
    """Install unless that is done, then run the whole suite on the committed state."""
    tree, staging = workspace.committed, workspace.executor.staging
    build = staging.environments.fitting(tree)
    is_new = build is None
    build = build or installed(workspace, bytecode=False)
    workspace.emit(Step("Running the whole suite"))
    # Caching what the suite imports takes far less time than compiling every package.
    stage = staging.stage(tree)
    stage.caches_bytecode = is_new
    try:
        verdict = workspace.gate.survey(tree)
    finally:
        stage.caches_bytecode = False
        workspace.gate.close()
    told = digest(replace(verdict, known_failures=()), limit=_REPORT_CHARACTERS)
    lines = [f"The tests run in {describe(build)}.", told]
    if failing := verdict.known_failures:
        lines.append(
            f"{counted(len(failing), 'test')} failed, with nothing missing that Stuart knows of: "
            f"{listed(failing, 3)}\n  To see why, run: "
            + command_to_show(tree, workspace.settings, failing[:1])
        )
    if any(entry.test not in verdict.accepted for entry in verdict.blind):
        lines.append("Mend that, or accept it with `stuart test --all --accept`. Then adopt again.")
        error = f"{counted(len(verdict.blind), 'test')} cannot run here."
        return GateResult.of(verdict, ok=False, text="\n".join(lines), error=error, exit_code=2)
    if not verdict.ran:
        lines.append(
            f"No test was found in {workspace.layout.tree}, so a change that breaks this code "
            "would commit. If the tests lie elsewhere, adopt the folder that holds them too."
        )
    lines.append('Adopted. Next: `stuart ask "..."`.')
    return GateResult.of(verdict, ok=True, text="\n".join(lines))
