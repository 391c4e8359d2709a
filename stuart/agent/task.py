"""One task, from the architect's selection to a green draft."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from stuart.agent.decisions import CodeSelection, Ruling
from stuart.agent.events import Remark
from stuart.agent.history import Handover
from stuart.agent.journal import Journal
from stuart.agent.judging import judge
from stuart.agent.profile import Briefing
from stuart.agent.roles import Roles
from stuart.agent.stops import GiveUp, Replan, Unfinished
from stuart.agent.tracebacks import records_in, without_hidden_source, without_library_frames
from stuart.gate.checks.commands import required
from stuart.gate.digest import digest, headline
from stuart.gate.verdict import Verdict
from stuart.records.changes import unified_diff
from stuart.records.tree import Tree
from stuart.strategy import Attempt, Step
from stuart.workspace.committing import Aim, candidate_of
from stuart.workspace.draft import Draft

_TEMPERATURE_STEP = 0.3
# Room for the whole of one command's excerpt, whose last lines often hold the error.
_FINDINGS_LIMIT = 3500
_NOT_JUDGED = Verdict(whole=False)
_TESTER_UNFINISHED = "The tester did not finish."
_CODER_UNFINISHED = "The coder did not finish its turn."
_CONFLICT = "This change of yours conflicts with a later commit. Redo what is missing of it:"
_UNFINISHED = (_TESTER_UNFINISHED, _CODER_UNFINISHED)


class TaskRun:
    """Runs the first unfinished task. The last task also runs the whole suite and `--check`."""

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
        self._verdict = _NOT_JUDGED
        self._rulings_left = self._strategy.supervisions
        self._seen: set[object] = set()
        self._handover: Handover | None = None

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
    def _selection(self) -> CodeSelection:
        return self._progress.selection or CodeSelection()

    @cached_property
    def _initial_checks(self) -> Verdict:
        """The first failing `--check` command, for prompts before the gate has run on this task."""
        workspace = self._workspace
        for command in self._state.checks:
            if found := required(workspace.executor, workspace.settings, workspace.tree, command):
                return Verdict(whole=False, findings=tuple(found))
        return _NOT_JUDGED

    def _briefing(self, hides: Callable[[str], bool] | None = None, note: str = "") -> Briefing:
        """The variables for a role's prompt. `hides` says which files it may not read."""
        verdict = self._initial_checks if self._verdict is _NOT_JUDGED else self._verdict
        # Approval is a person's business, and no role can act on it.
        verdict, failures = replace(verdict, test_changes=(), doubts=()), ""
        if hides:
            verdict = without_hidden_source(verdict, self._workspace.tree, hides)
        if verdict.findings:
            failures = digest(verdict, test_source=not hides, limit=_FINDINGS_LIMIT)
        elif verdict.failures:
            failures = digest(verdict, test_source=not hides)
        return Briefing(
            ask=self._state.text,
            checks=tuple(self._state.checks),
            has_failing_test=bool(self._state.to_mend),
            task=self._task,
            selection=self._selection,
            failures=failures,
            assumptions=tuple(self._state.assumptions),
            lessons=tuple(self._progress.lessons),
            note=note,
        )

    def _design(self) -> CodeSelection:
        messages = [finding.message for finding in self._initial_checks.findings]
        pasted = "\n".join([self._state.text, *messages])
        given = [*self._state.with_names, *records_in(pasted, self._workspace.tree)[:5]]
        task, state = self._task, self._state
        # A task that is one of several has its own words. The request's would find the others'.
        uses_request = len(state.tasks) == 1 or not task.detail
        words = [task.title, task.detail, state.text if uses_request else ""]
        query = without_library_frames("\n".join(words), self._workspace.tree)[:2000]
        briefing = replace(self._briefing(self._views.is_test), earlier=state.earlier)
        selection, self._handover = self._roles.design(briefing, query, given)
        if selection is None:
            raise Unfinished("The architect made no usable selection")
        return replace(selection, names=(*given, *selection.names))

    def _get_tests(self) -> None:
        """Have tests written until one fails: tests that pass before the code prove nothing."""
        if not self._progress.is_tester_done:
            self._write_tests()
            self._progress.is_tester_done = True
            self._journal.save()
        was_hollow = False
        while self._task.kind in ("feature", "fix") and not self._is_proved_by_checks():
            verdict = self._workspace.gate.try_new_tests(candidate_of(self._workspace.draft))
            if verdict.failures:
                self._progress.is_done_if_green = True
                return
            if verdict.findings and not was_hollow:
                was_hollow = True
                faults = (f"{finding.name} {finding.message}" for finding in verdict.findings)
                self._write_tests(" ".join(faults))
                continue
            ruling = self._supervise("The new tests already pass, before any code was written.")
            if ruling.action == "retry":
                self._add_lesson(ruling.note)
                return
            self._write_tests(ruling.note)

    def _is_proved_by_checks(self) -> bool:
        return bool(self._state.checks or self._state.to_mend) and not self._tests_written()

    def _tests_written(self) -> list[str]:
        return list(filter(self._views.is_test, self._start.differences(self._workspace.tree)))

    def _write_tests(self, note: str = "") -> None:
        """Return once the tester has finished, or the supervisor accepts the tests as they are."""
        views = self._views
        while True:
            changed = views.locate_all(views.changed_since(self._start))
            own = [target.name for target in changed if views.is_test(target.path)]
            # Lessons are about the code under test, and may quote it.
            briefing = replace(self._briefing(views.is_under_test, note), lessons=())
            if self._roles.write_tests(briefing, [*self._verdict.failed[:5], *own], self._start):
                return
            ruling = self._supervise(_TESTER_UNFINISHED)
            if ruling.action == "retry" and self._roles.problem_with_tests(self._start) is None:
                self._add_lesson(ruling.note)
                return
            note = ruling.note

    def _get_tests_to_pass(self) -> None:
        """Finish a test task. A coder fixes what the tests find, unless the ask is only tests."""
        state = self._state
        has_coder = bool(state.checks) or any(task.kind != "test" for task in state.tasks)
        while not (verdict := self._judge()).ok:
            ruling = self._supervise("The tests fail, and this task is only to add tests.")
            if ruling.action == "fix_tests":
                self._write_tests(ruling.note)
            elif has_coder:
                self._add_lesson(ruling.note)
                self._get_code()
                return
            else:
                raise GiveUp(
                    f"{headline(verdict)}. Only tests were asked for, and the supervisor finds "
                    f"the fault in the code: {ruling.note}"
                )

    def _get_code(self) -> None:
        before_coding = self._workspace.tree
        self._seen |= self._fingerprints()
        attempts_left, blamed_tests = self._strategy.iterations, False
        while True:
            finished = self._attempt()
            if finished and self._verdict.ok:
                return
            attempts_left -= 1
            fingerprints = self._fingerprints() if finished else set()
            is_repeat = not fingerprints.isdisjoint(self._seen)
            self._seen |= fingerprints
            if not finished:
                trouble = _CODER_UNFINISHED
            elif self._rulings_left and not blamed_tests and self._only_tests_have_findings():
                blamed_tests = True
                trouble = "The checks find fault only in the tests, which the coder cannot change."
            elif attempts_left <= 0 and not is_repeat:
                trouble = "The coder has used all its attempts."
            else:
                step = self._next_step(attempts_left, is_repeat)
                if step == "give_up":
                    raise GiveUp(f"{headline(self._verdict)}. The profile's strategy stops here")
                if step == "reflect":
                    self._reflect(before_coding)
                    self._handover = None
                if step != "supervise":
                    continue
                trouble = "The coder is repeating itself." if is_repeat else "The coder is stuck."
            self._handover = None
            ruling = self._supervise(trouble)
            if ruling.action == "retry":
                self._add_lesson(ruling.note)
                continue
            self._write_tests(ruling.note)
            if self._judge().ok and finished:
                return

    def _next_step(self, attempts_left: int, is_repeat: bool) -> Step:
        """A first slip needs only its failures. After a second, a fresh start does better."""
        verdict, number = self._verdict, self._strategy.iterations - attempts_left
        usual: Step = "continue" if number == 1 else "reflect"
        if is_repeat:
            usual = "supervise"
        if attempts_left <= 0:
            return usual
        errors = [f"{failure.test}: {failure.error}" for failure in verdict.failures]
        errors += [f"{finding.name}: {finding.message}" for finding in verdict.findings]
        return self._roles.strategy_code.next_step(
            Attempt(
                self._task.title, number, attempts_left, verdict.passed, errors, is_repeat, usual
            )
        )

    def _attempt(self) -> bool:
        """Try candidates until one is green, and keep the best. False if none was finished."""
        workspace, start = self._workspace, self._workspace.draft
        briefing, names = self._briefing(self._views.is_test), self._names_to_show()
        if self._progress.conflict and not briefing.failures:
            briefing = replace(briefing, failures=f"{_CONFLICT}\n{self._progress.conflict}")
        self._state.attempts += 1
        candidates: list[tuple[Draft, Verdict, Handover | None]] = []
        try:
            for sample in range(self._strategy.samples):
                workspace.keep(start)
                is_finished, handover = self._roles.write_code(
                    briefing, names, temperature=self._temperature(sample), handover=self._handover
                )
                if is_finished:
                    self._progress.is_done_if_green |= bool(start.tree.differences(workspace.tree))
                    verdict = self._judge()
                    candidates.append((workspace.draft, verdict, handover))
                    if verdict.ok:
                        break
        finally:
            # Also when a cap or Ctrl-C stops a later sample.
            if candidates:
                best = min(candidates, key=lambda candidate: _rank(start.tree, *candidate[:2]))
                draft, self._verdict, self._handover = best
                workspace.keep(draft)
            self._journal.save()
        return bool(candidates)

    def _temperature(self, sample: int) -> float | None:
        if self._strategy.samples == 1:
            return None
        settings = self._workspace.settings
        own = settings.roles.get("coder", settings).temperature
        lowest = next(value for value in (own, settings.temperature, 0.2) if value is not None)
        step = min(_TEMPERATURE_STEP, 1 / (self._strategy.samples - 1))
        return round(min(lowest + step * sample, 2), 2)

    def _names_to_show(self) -> list[str]:
        """The records to show: those changed, those that fail, then the architect's selection."""
        verdict = self._verdict
        failing = [name for failure in verdict.failures[:3] for name in failure.names[-2:]]
        found = [finding.name for finding in verdict.findings[:3] if finding.name]
        changed = self._views.changed_since(self._start)
        return [*changed, *failing, *found, *self._selection.names]

    def _judge(self) -> Verdict:
        state = self._state
        stop_early = self._strategy.samples == 1
        aim = state.aim if self._is_last else Aim(state.aim.request)
        self._verdict = judge(self._roles, aim, whole=self._is_last, stop_early=stop_early)
        # A later task may fill a stub in. One that the coder keeps is for a person to allow.
        doubts = [doubt for doubt in self._verdict.doubts if doubt.name not in state.doubted]
        if doubts and self._is_last and self._verdict.ok and self._task.kind != "test":
            state.doubted += [doubt.name for doubt in doubts]
            self._verdict = replace(self._verdict, findings=tuple(doubts), doubts=())
            self._roles.emit(Remark("gate", digest(self._verdict, test_source=False, limit=600)))
        return self._verdict

    def _fingerprints(self) -> set[object]:
        """Hashable forms of the draft and of its errors, to notice when either repeats."""
        draft, verdict = self._workspace.draft, self._verdict
        stamps = tuple((path, draft.tree.stamp(path)) for path in draft.paths)
        errors = frozenset((failure.test, failure.error) for failure in verdict.failures)
        return {stamps, (errors, frozenset(verdict.findings))}

    def _only_tests_have_findings(self) -> bool:
        """False if a `--check` failed, since its output names tests for faults in the code too."""
        findings = self._verdict.findings
        if not findings or any(finding.check in self._state.checks for finding in findings):
            return False
        places = [self._workspace.tree.find(finding.name) for finding in findings]
        written = self._tests_written()
        return all(place and place.path in written for place in places)

    def _reflect(self, before_coding: Tree) -> None:
        if lesson := self._roles.reflect(self._briefing(self._views.is_test), before_coding):
            self._roles.emit(Remark("reflector", lesson))
            self._add_lesson(lesson)

    def _add_lesson(self, lesson: str) -> None:
        if lesson:
            self._progress.lessons.append(lesson)
            self._journal.save()

    def _supervise(self, trouble: str) -> Ruling:
        """The supervisor's ruling to retry or to fix the tests. Any other ruling raises."""
        verdict = self._verdict
        outcome = trouble if verdict.ok else f"{trouble} {headline(verdict)}"
        if not self._rulings_left:
            raise (Unfinished if trouble in _UNFINISHED else GiveUp)(outcome)
        self._rulings_left -= 1
        names = [*verdict.failed[:3], *self._names_to_show()]
        ruling = self._roles.supervise(self._briefing(note=trouble), names)
        if ruling is None:
            raise Unfinished(outcome)
        self._roles.emit(Remark("supervisor", f"{ruling.action}: {ruling.note}"))
        if ruling.action == "give_up":
            raise GiveUp(f"{outcome.rstrip('.')}. The supervisor says: {ruling.note}")
        if ruling.action == "replan":
            raise Replan(f"{self._task.title}: {ruling.note}")
        return ruling


def _rank(start: Tree, draft: Draft, verdict: Verdict) -> tuple[bool, int, int, int]:
    size = len(unified_diff(start, draft.tree))
    return not verdict.ok, -verdict.passed, len(verdict.findings), size
