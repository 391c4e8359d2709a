"""One task, from the architect's selection to a green draft."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from stuart.agent.events import Remark
from stuart.agent.judging import judge
from stuart.agent.plan import Ruling, Selection, Task
from stuart.agent.profile import Briefing
from stuart.agent.roles import Crew
from stuart.agent.state import AskState
from stuart.agent.tracebacks import records_in
from stuart.gate.digest import digest, headline
from stuart.gate.verdict import Verdict
from stuart.records.changes import unified_diff
from stuart.records.tree import Tree
from stuart.workspace.committing import trial_of
from stuart.workspace.draft import Draft

_TEMPERATURE_STEP = 0.3


class GiveUp(Exception):
    """The ask stops here, with its draft kept."""


class Replan(Exception):
    """The task cannot be done as planned."""


@dataclass
class TaskRun:
    """The last task of a plan answers for the whole suite and for `--check`."""

    crew: Crew
    state: AskState
    task: Task
    save: Callable[[], None]
    is_last: bool
    check_output: str = ""
    _verdict: Verdict | None = None
    _rulings: int = 0
    _seen: set[object] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._workspace = self.crew.workspace
        self._strategy = self.crew.profile.strategy
        self._progress = self.state.current
        resumed = self._progress.selection is not None
        self._start = self._workspace.committed if resumed else self._workspace.tree

    def run(self) -> None:
        """Return with the draft green, or raise GiveUp or Replan."""
        progress = self._progress
        if progress.selection is None:
            progress.selection = self._design()
            self.save()
        if not progress.has_tests and (self.task.kind != "chore" or self._selection.outdated_tests):
            self._get_tests()
            progress.has_tests = True
            self.save()
        if self.task.kind == "test":
            while not self._judge().ok:
                self._rewrite_tests(
                    self._supervise("The new tests fail, and this task has no coder.")
                )
        # After a resume, a person may already have put the draft right.
        elif not (progress.was_coded and self._judge().ok):
            self._get_code()

    @property
    def _selection(self) -> Selection:
        return self._progress.selection or Selection()

    def _briefing(self, *, note: str = "", test_source: bool = False) -> Briefing:
        verdict = self._verdict
        failures = digest(verdict, test_source=test_source) if verdict and not verdict.ok else ""
        return Briefing(
            ask=self.state.text,
            checks=tuple(self.state.checks),
            task=self.task,
            selection=self._selection,
            failures=failures or self.check_output,
            lessons=tuple(self._progress.lessons),
            note=note,
        )

    def _design(self) -> Selection:
        pasted = f"{self.state.text}\n{self.check_output}"
        given = [*self.state.with_names, *records_in(pasted, self._workspace.tree)[:5]]
        query = f"{self.task.title}\n{self.task.detail}"[:1000]
        selection = self.crew.design(self._briefing(), query, given)
        if selection is None:
            raise GiveUp("The architect made no usable selection")
        return replace(selection, names=(*selection.names, *given))

    def _get_tests(self) -> None:
        """Tests that pass before the code is written prove nothing about it."""
        note = ""
        while True:
            if not self._write_tests(note):
                note = self._supervise("The tester did not finish.").note
                continue
            if self.task.kind in ("test", "chore") or self._new_tests_fail():
                return
            ruling = self._supervise("The new tests already pass, before any code was written.")
            if ruling.action == "retry":
                self._progress.lessons += filter(None, [ruling.note])
                return
            note = ruling.note

    def _new_tests_fail(self) -> bool:
        draft = self._workspace.draft
        if self.state.checks and not self._start.differences(draft.tree):
            return True
        return not self._workspace.gate.try_new_tests(trial_of(draft)).ok

    def _write_tests(self, note: str) -> bool:
        views = self.crew.views
        failing = self._verdict.failed[:5] if self._verdict else []
        own = [
            one.name
            for one in views.found(views.changed_since(self._start))
            if views.is_test(one.path)
        ]
        # A traceback would show the tester lines of the code under test.
        briefing = replace(self._briefing(note=note), lessons=())
        return self.crew.write_tests(briefing, [*failing, *own], self._start)

    def _rewrite_tests(self, ruling: Ruling) -> None:
        while not self._write_tests(ruling.note):
            ruling = self._supervise("The tester did not finish.")

    def _get_code(self) -> None:
        uncoded = self._workspace.tree
        self._is_repeat()
        attempts_left = self._strategy.iterations
        while True:
            closed = self._attempt()
            if closed and self._verdict and self._verdict.ok:
                return
            attempts_left -= 1
            if not closed:
                trouble = "The coder did not finish its turn."
            elif self._is_repeat():
                trouble = "The coder is repeating itself."
            elif attempts_left <= 0:
                trouble = "The coder has used all its attempts."
            else:
                self._learn("reflector", self.crew.reflect(self._briefing(), uncoded))
                continue
            ruling = self._supervise(trouble)
            if ruling.action == "retry":
                self._progress.lessons += filter(None, [ruling.note])
                continue
            self._rewrite_tests(ruling)
            if self._judge().ok and closed:
                return

    def _attempt(self) -> bool:
        """Try candidates until one is green, and keep the best. False if none was finished."""
        workspace, samples = self._workspace, self._strategy.samples
        start, briefing, names = workspace.draft, self._briefing(), self._names()
        self.state.attempts += 1
        self._progress.was_coded = True
        candidates: list[tuple[Draft, Verdict]] = []
        for sample in range(samples):
            workspace.keep(start)
            if self.crew.write_code(briefing, names, temperature=self._temperature(sample)):
                verdict = self._judge()
                if verdict.ok:
                    return True
                candidates.append((workspace.draft, verdict))
        if candidates:
            best, self._verdict = min(candidates, key=lambda pair: _rank(start.tree, *pair))
            workspace.keep(best)
        self.save()
        return bool(candidates)

    def _temperature(self, sample: int) -> float | None:
        if self._strategy.samples == 1:
            return None
        settings = self._workspace.settings
        own = settings.roles.get("coder", settings).temperature
        lowest = next(one for one in (own, settings.temperature, 0.2) if one is not None)
        step = min(_TEMPERATURE_STEP, 1 / (self._strategy.samples - 1))
        return round(min(lowest + step * sample, 2), 2)

    def _names(self) -> list[str]:
        """What this task has changed, then where it fails, then what the architect chose."""
        verdict = self._verdict or Verdict(whole=False)
        failing = [name for failure in verdict.failures[:3] for name in failure.names[-2:]]
        found = [finding.name for finding in verdict.findings[:3] if finding.name]
        changed = self.crew.views.changed_since(self._start)
        return [*changed, *failing, *found, *self._selection.names]

    def _judge(self) -> Verdict:
        checks = self.state.checks if self.is_last else []
        quick = self._strategy.samples == 1
        self._verdict = judge(self._workspace, whole=self.is_last, checks=checks, stop_early=quick)
        return self._verdict

    def _is_repeat(self) -> bool:
        """Whether this draft, or this error, has been seen before in this task."""
        draft, verdict = self._workspace.draft, self._verdict
        marks: set[object] = {tuple((path, draft.tree.stamp(path)) for path in draft.paths)}
        if verdict:
            errors = frozenset((failure.test, failure.error) for failure in verdict.failures)
            marks.add((errors, frozenset(verdict.findings)))
        is_repeat = not marks.isdisjoint(self._seen)
        self._seen |= marks
        return is_repeat

    def _learn(self, speaker: str, lesson: str | None) -> None:
        if lesson:
            self._workspace.emit(Remark(speaker, lesson))
            self._progress.lessons.append(lesson)
            self.save()

    def _supervise(self, trouble: str) -> Ruling:
        """A ruling to retry or to fix the tests. The others end the task."""
        verdict = self._verdict
        outcome = f"{trouble} {headline(verdict) if verdict and not verdict.ok else ''}".strip()
        if self._rulings >= self._strategy.supervisions:
            raise GiveUp(outcome)
        self._rulings += 1
        names = [*(verdict.failed[:3] if verdict else ()), *self._names()]
        ruling = self.crew.supervise(self._briefing(note=trouble, test_source=True), names)
        if ruling is None:
            raise GiveUp(outcome)
        self._workspace.emit(Remark("supervisor", f"{ruling.action}: {ruling.note}"))
        if ruling.action == "give_up":
            raise GiveUp(f"{outcome.rstrip('.')}. The supervisor says: {ruling.note}")
        if ruling.action == "replan":
            raise Replan(f"{self.task.title}: {ruling.note}")
        return ruling


def _rank(start: Tree, draft: Draft, verdict: Verdict) -> tuple[int, int, int]:
    return -verdict.passed, len(verdict.findings), len(unified_diff(start, draft.tree))
