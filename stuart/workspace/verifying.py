"""`stuart verify`: the gate's verdict on the files on disk, whoever edited them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from stuart.errors import StuartError
from stuart.events import Step
from stuart.execution.environment.metadata import CannotBuild
from stuart.gate.checks.commands import MissingTool
from stuart.gate.digest import digest
from stuart.gate.judging.failures import LacksPackages
from stuart.gate.sight.remedies import INSTALL
from stuart.gate.verdict import Verdict
from stuart.layout import SETTINGS
from stuart.person import always
from stuart.records.lineage import with_lineage
from stuart.records.tree import Tree
from stuart.store.history import Entry
from stuart.workspace.committing import candidate_of
from stuart.workspace.gate_results import CommitResult, awaiting_approval
from stuart.workspace.inspection import Inspection

_DECLARED = "what the base declares"
_CHANGED = "An existing test, or something that tests rely on, is changed or removed."


@dataclass(frozen=True)
class Place:
    """Something that the gate says of a line. `path` is from the repository's top.

    `kind` is failure, finding, test_change, blind, untested or survivor.
    """

    path: str
    line: int
    name: str
    kind: str
    message: str
    blocks: bool


@dataclass(frozen=True, kw_only=True)
class VerifyResult(CommitResult):
    """As for a commit, but none is made. `base` is git's id of what the files were judged against.

    `changes` are given whatever the verdict.
    """

    base: str | None = None
    places: list[Place] = field(default_factory=list)


def verify(
    inspection: Inspection,
    *,
    allow_test_changes: bool,
    stop_early: bool = False,
    allow_install: Callable[[str], bool] = always,
) -> VerifyResult:
    draft, base = inspection.draft, inspection.revision
    against = f"against {base[:7]}" if base else "with no commit to compare with"
    settings = (SETTINGS,) if inspection.has_other_settings else ()
    if not (draft.paths or settings):
        text = f"No file differs from {(base or 'HEAD')[:7]}, so no test was run."
        advice = "To judge commits too, give an earlier --base."
        return VerifyResult(ok=True, base=base, text=f"{text} {advice}")
    try:
        verdict = _judged(inspection, stop_early, allow_install)
    except StuartError as error:
        error.args = (_with_working_remedies(str(error), inspection, allow_test_changes),)
        raise
    verdict = replace(verdict, test_changes=(*verdict.test_changes, *settings))
    needs_a_person = bool(verdict.test_changes or verdict.doubts) and not allow_test_changes
    is_waiting = verdict.ok and needs_a_person
    is_green = verdict.ok and not is_waiting
    if is_green:
        verdict = replace(verdict, strength=inspection.gate.strength(candidate_of(draft), verdict))
    text = f"Verified {against}: " if is_green else f"Not verified {against}: "
    if is_waiting:
        text += (
            f"the work {awaiting_approval(verdict)}. Undo that, or have a person read the diff "
            "and run `stuart verify --allow-test-changes`."
        )
    else:
        text += digest(verdict, is_committed=is_green)
        text = _with_working_remedies(text, inspection, allow_test_changes)
    return VerifyResult.of(
        verdict,
        ok=is_green,
        text=text,
        base=base,
        needs_approval=is_waiting,
        changes=list(map(Entry.of, with_lineage(draft.base, draft.tree, draft.changes()))),
        mutants=verdict.strength.tried,
        survivors=list(verdict.strength.survivors),
        places=list(_places(inspection, verdict, allow_test_changes)),
    )


def _with_working_remedies(text: str, inspection: Inspection, is_allowed: bool) -> str:
    """A file that git tracks needs no import, and an edit to the project's settings is not read."""
    text = text.replace(" && stuart import", "").replace("config --project", "config --local")
    if inspection.has_other_settings and not is_allowed:
        text += f"\nThe edit to {SETTINGS} applies only with --allow-test-changes."
    return text


def _judged(
    inspection: Inspection, stop_early: bool, allow_install: Callable[[str], bool]
) -> Verdict:
    """Where tests or checks lack packages, the base's are downloaded. A change's never are."""
    base, candidate = inspection.committed, candidate_of(inspection.draft)
    environments = inspection.executor.staging.environments
    try:
        verdict = inspection.gate.judge(candidate, whole=True, stop_early=stop_early)
        lacking = any(entry.remedy == INSTALL for entry in verdict.unseen)
        if not lacking or environments.fitting(base) or not allow_install(_DECLARED):
            return verdict
    except (CannotBuild, LacksPackages, MissingTool):
        if environments.fitting(base) or not allow_install(_DECLARED):
            raise
    inspection.emit(Step(f"Installing {_DECLARED}"))
    environments.install(base, base, bytecode=True)
    inspection.close()
    return inspection.gate.judge(candidate, whole=True, stop_early=stop_early)


def _places(inspection: Inspection, verdict: Verdict, is_allowed: bool) -> Iterator[Place]:
    for name, kind, message, blocks in _remarks(verdict, is_allowed):
        if place := place_of(inspection, name, kind, message, blocks):
            yield place
    for survivor in verdict.strength.survivors:
        message = f"The tests also pass with this mistake: {survivor.mutation}"
        if place := place_of(inspection, survivor.name, "survivor", message, False):
            yield replace(place, line=survivor.line)


def _remarks(verdict: Verdict, is_allowed: bool) -> Iterator[tuple[str, str, str, bool]]:
    """The name, kind and message of each, and whether it blocks."""
    for failure in verdict.failures:
        yield failure.test, "failure", failure.error, True
    for finding in verdict.findings:
        yield finding.name, "finding", f"{finding.check}: {finding.message}", True
    for doubt in verdict.doubts:
        yield doubt.name, "finding", doubt.message, not is_allowed
    for name in verdict.test_changes:
        yield name, "test_change", _CHANGED, not is_allowed
    for blind in verdict.unseen:
        yield blind.test, "blind", f"Cannot run, as {blind.cause}.", True
    for name in verdict.untested:
        yield name, "untested", "Changed, and no test runs it.", False


def place_of(
    inspection: Inspection, name: str, kind: str, message: str, blocks: bool
) -> Place | None:
    draft, git = inspection.draft, inspection.layout.git
    folder = inspection.layout.tree.relative_to(git.top) if git else inspection.layout.tree
    if found := _line_of(name, draft.tree, draft.base):
        return Place((folder / found[0]).as_posix(), found[1], name, kind, message, blocks)
    return None


def _line_of(name: str, tree: Tree, base: Tree) -> tuple[str, int] | None:
    """Of a record or of pytest's id. What is gone is at the top of its file."""
    path, _, inner = name.partition("[")[0].partition("::")
    spelled = f"{path}:{inner.replace('::', '.')}" if inner else path.partition(" (")[0]
    if found := tree.find(spelled):
        return found.path, found.line
    found = base.find(spelled) or tree.find(path) or base.find(path)
    return (found.path, 1) if found else None
