"""One task, from the architect's selection to a green draft."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from stuart.agent.blinding import blinded
from stuart.agent.events import Remark
from stuart.agent.journal import Journal
from stuart.agent.judging import judge
from stuart.agent.plan import Ruling, Selection
from stuart.agent.profile import Briefing
from stuart.agent.roles import Roles
from stuart.agent.tracebacks import records_in
from stuart.gate.checks.commands import required
from stuart.gate.digest import digest, headline
from stuart.gate.verdict import Verdict
from stuart.records.changes import unified_diff
from stuart.records.tree import Tree
from stuart.workspace.committing import candidate_of
from stuart.workspace.draft import Draft

_TEMPERATURE_STEP = 0.3
# Room for the whole of one command's excerpt, whose last lines often hold the error.
_FINDINGS_LIMIT = 3500


class GiveUp(Exception):
    """The ask stops here, with its draft kept."""


class Replan(Exception):
    """The task cannot be done as planned."""


class TaskRun:
    """The first unfinished task. The last of a plan answers for the whole suite and `--check`."""

    def __init__(self, roles: Roles, journal: Journal) -> None:
        self._roles, self._journal = roles, journal
        self._workspace, self._views = roles.workspace, roles.views
        self._strategy = roles.profile.strategy
        self._state = state = journal.state
        self._task, self._progress = state.tasks[state.finished], state.current
        self._is_last = state.finished == len(state.tasks) - 1
        if self._progress.selection is None:
            journal.begin_task()
        self._start = journal.task_start().tree
        self._verdict: Verdict | None = None
        self._rulings_left = self._strategy.supervisions
        self._seen: set[object] = set()

    def run(self) -> None:
        """Return with the draft green, or raise GiveUp or Replan."""
        progress, kind = self._progress, self._task.kind
        # After a resume, a person may already have put the draft right.
        if progress.is_done_if_green and self._judge().ok:
            return
        if progress.selection is None:
            progress.selection = self._design()
            self._journal.save()
        if not progress.has_tests and (kind != "chore" or self._selection.outdated_tests):
            self._get_tests()
            progress.has_tests = True
            self._journal.save()
        if kind == "test":
            self._get_tests_to_pass()
        else:
            self._get_code()

    @property
    def _selection(self) -> Selection:
        return self._progress.selection or Selection()

    @cached_property
    def _checked(self) -> Verdict:
        """What the `--check` commands say before the gate has judged this task."""
        workspace = self._workspace
        for command in self._state.checks:
            if found := required(workspace.executor, workspace.settings, workspace.tree, command):
                return Verdict(whole=False, findings=tuple(found))
        return Verdict(whole=False)

    def _briefing(self, hides: Callable[[str], bool] | None = None, note: str = "") -> Briefing:
        """`hides` says which files the role may not read, if there are any."""
        # Approval is a person's business, and no role can act on it.
        verdict, failures = replace(self._verdict or self._checked, test_changes=()), ""
        if verdict.findings:
            shown = blinded(verdict, self._workspace.tree, hides) if hides else verdict
            failures = digest(shown, test_source=not hides, limit=_FINDINGS_LIMIT)
        elif verdict.failures:
            failures = digest(verdict, test_source=not hides)
        return Briefing(
            ask=self._state.text,
            checks=tuple(self._state.checks),
            task=self._task,
            selection=self._selection,
            failures=failures,
            lessons=tuple(self._progress.lessons),
            note=note,
        )

    def _design(self) -> Selection:
        pasted = "\n".join([self._state.text, *(one.message for one in self._checked.findings)])
        given = [*self._state.with_names, *records_in(pasted, self._workspace.tree)[:5]]
        query = f"{self._task.title}\n{self._task.detail}"[:1000]
        selection = self._roles.design(self._briefing(), query, given)
        if selection is None:
            raise GiveUp("The architect made no usable selection")
        return replace(selection, names=(*given, *selection.names))

    def _get_tests(self) -> None:
        """Tests that pass before the code is written prove nothing about it."""
        self._write_tests()
        while self._task.kind in ("feature", "fix") and not self._is_proved_by_checks():
            if not self._workspace.gate.try_new_tests(candidate_of(self._workspace.draft)).ok:
                self._progress.is_done_if_green = True
                return
            ruling = self._supervise("The new tests already pass, before any code was written.")
            if ruling.action == "retry":
                self._note(ruling.note)
                return
            self._write_tests(ruling.note)

    def _is_proved_by_checks(self) -> bool:
        return bool(self._state.checks) and not self._tests_written()

    def _tests_written(self) -> list[str]:
        return list(filter(self._views.is_test, self._start.differences(self._workspace.tree)))

    def _write_tests(self, note: str = "") -> None:
        """Return once the tester has finished, or the supervisor holds its tests to be right."""
        views = self._views
        while True:
            failing = self._verdict.failed[:5] if self._verdict else []
            changed = views.found(views.changed_since(self._start))
            own = [one.name for one in changed if views.is_test(one.path)]
            # Lessons are about the code under test, and may quote it.
            briefing = replace(self._briefing(views.is_under_test, note), lessons=())
            if self._roles.write_tests(briefing, [*failing, *own], self._start):
                return
            ruling = self._supervise("The tester did not finish.")
            if ruling.action == "retry" and self._roles.fault_in_tests(self._start) is None:
                self._note(ruling.note)
                return
            note = ruling.note

    def _get_tests_to_pass(self) -> None:
        """Right tests that fail get a coder, unless tests are all that was asked for."""
        state = self._state
        has_coder = bool(state.checks) or any(task.kind != "test" for task in state.tasks)
        while not (verdict := self._judge()).ok:
            ruling = self._supervise("The tests fail, and this task is only to add tests.")
            if ruling.action == "fix_tests":
                self._write_tests(ruling.note)
            elif has_coder:
                self._note(ruling.note)
                self._get_code()
                return
            else:
                raise GiveUp(
                    f"{headline(verdict)}. Only tests were asked for, and the supervisor finds "
                    f"the fault in the code: {ruling.note}"
                )

    def _get_code(self) -> None:
        uncoded = self._workspace.tree
        self._seen |= self._marks()
        attempts_left, doubted_tests = self._strategy.iterations, False
        while True:
            closed = self._attempt()
            if closed and self._verdict and self._verdict.ok:
                return
            attempts_left -= 1
            marks = self._marks() if closed else set()
            is_repeat = not marks.isdisjoint(self._seen)
            self._seen |= marks
            if not closed:
                trouble = "The coder did not finish its turn."
            elif self._rulings_left and not doubted_tests and self._only_tests_are_faulted():
                doubted_tests = True
                trouble = "The checks find fault only in the tests, which the coder cannot change."
            elif is_repeat:
                trouble = "The coder is repeating itself."
            elif attempts_left <= 0:
                trouble = "The coder has used all its attempts."
            else:
                self._reflect(uncoded)
                continue
            ruling = self._supervise(trouble)
            if ruling.action == "retry":
                self._note(ruling.note)
                continue
            self._write_tests(ruling.note)
            if self._judge().ok and closed:
                return

    def _attempt(self) -> bool:
        """Try candidates until one is green, and keep the best. False if none was finished."""
        workspace, start = self._workspace, self._workspace.draft
        briefing, names = self._briefing(self._views.is_test), self._names()
        self._state.attempts += 1
        candidates: list[tuple[Draft, Verdict]] = []
        try:
            for sample in range(self._strategy.samples):
                workspace.keep(start)
                if self._roles.write_code(briefing, names, temperature=self._temperature(sample)):
                    self._progress.is_done_if_green |= bool(start.tree.differences(workspace.tree))
                    verdict = self._judge()
                    candidates.append((workspace.draft, verdict))
                    if verdict.ok:
                        break
        finally:
            # Also when a cap or Ctrl-C stops a later sample.
            if candidates:
                best, self._verdict = min(candidates, key=lambda pair: _rank(start.tree, *pair))
                workspace.keep(best)
            self._journal.save()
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
        changed = self._views.changed_since(self._start)
        return [*changed, *failing, *found, *self._selection.names]

    def _judge(self) -> Verdict:
        checks = self._state.checks if self._is_last else []
        quick = self._strategy.samples == 1
        self._verdict = judge(
            self._workspace, self._roles.emit, whole=self._is_last, checks=checks, stop_early=quick
        )
        return self._verdict

    def _marks(self) -> set[object]:
        """The draft and its errors, in forms that show when either comes round again."""
        draft, verdict = self._workspace.draft, self._verdict
        marks: set[object] = {tuple((path, draft.tree.stamp(path)) for path in draft.paths)}
        if verdict:
            errors = frozenset((failure.test, failure.error) for failure in verdict.failures)
            marks.add((errors, frozenset(verdict.findings)))
        return marks

    def _only_tests_are_faulted(self) -> bool:
        """A `--check` is left out: where it runs tests, it names them for any fault in the code."""
        findings = self._verdict.findings if self._verdict else ()
        if not findings or any(one.check in self._state.checks for one in findings):
            return False
        places = [self._workspace.tree.find(one.name) for one in findings]
        written = self._tests_written()
        return all(place and place.path in written for place in places)

    def _reflect(self, uncoded: Tree) -> None:
        if lesson := self._roles.reflect(self._briefing(self._views.is_test), uncoded):
            self._roles.emit(Remark("reflector", lesson))
            self._note(lesson)

    def _note(self, lesson: str) -> None:
        if lesson:
            self._progress.lessons.append(lesson)
            self._journal.save()

    def _supervise(self, trouble: str) -> Ruling:
        """A ruling to retry or to fix the tests. The others end the task."""
        verdict = self._verdict
        outcome = f"{trouble} {headline(verdict)}" if verdict and not verdict.ok else trouble
        if not self._rulings_left:
            raise GiveUp(outcome)
        self._rulings_left -= 1
        names = [*(verdict.failed[:3] if verdict else ()), *self._names()]
        ruling = self._roles.supervise(self._briefing(note=trouble), names)
        if ruling is None:
            raise GiveUp(outcome)
        self._roles.emit(Remark("supervisor", f"{ruling.action}: {ruling.note}"))
        if ruling.action == "give_up":
            raise GiveUp(f"{outcome.rstrip('.')}. The supervisor says: {ruling.note}")
        if ruling.action == "replan":
            raise Replan(f"{self._task.title}: {ruling.note}")
        return ruling


def _rank(start: Tree, draft: Draft, verdict: Verdict) -> tuple[bool, int, int, int]:
    size = len(unified_diff(start, draft.tree))
    return not verdict.ok, -verdict.passed, len(verdict.findings), size
