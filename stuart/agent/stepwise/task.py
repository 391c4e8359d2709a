"""One task for a small model: Stuart finds the code, then asks for tests, then for samples."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from stuart.agent.decisions import CodeSelection
from stuart.agent.events import Remark, ToolUsed
from stuart.agent.journal import Journal
from stuart.agent.judging import judge
from stuart.agent.roles import Roles
from stuart.agent.stepwise.agreement import Sample, trusted
from stuart.agent.stepwise.blocks import puts_in
from stuart.agent.stepwise.case_module import CaseModule
from stuart.agent.stepwise.cases import Case, examples_in
from stuart.agent.stepwise.finding import Finder, WorkSite
from stuart.agent.stepwise.questions import Questions
from stuart.agent.stepwise.reproduction import Evidence, evidence_of, guesses
from stuart.agent.stops import GiveUp
from stuart.agent.tracebacks import records_in, without_hidden_source
from stuart.events import ignore
from stuart.gate.digest import digest, headline
from stuart.records.changes import record_changes
from stuart.records.model import Kind, Record
from stuart.tools.registry import TOOLS
from stuart.workspace.committing import Aim, candidate_of

Puts = Mapping[str, str]

_TEST_SAMPLES, _CODE_SAMPLES = 3, 6
_ENOUGH_CASES, _MOST_CASES = 3, 8
# Before this many samples, some of them repairs, only code that passes every case is taken.
_SAMPLES_TO_OVERRULE = 4
_TEMPERATURE = 0.8
_STUB_TOKENS = 900
_EXAMPLE = "Give an example, such as `f(2) == 4`, or a `--check` command"


class StepwiseTask:
    """The tests and the code enter the draft through `put`, and face the same gate."""

    def __init__(self, roles: Roles, journal: Journal) -> None:
        self._roles, self._journal, self._state = roles, journal, journal.state
        self._workspace, self._views = roles.workspace, roles.views
        state = self._state
        self._task = state.tasks[state.finished]
        self._is_last = state.finished == len(state.tasks) - 1
        self._aim = state.aim if self._is_last else Aim(state.aim.request)
        # A lone task is the ask, and the user's words are better than a weak planner's.
        detail = f"{self._task.title}\n{self._task.detail}"
        self._text = state.text if len(state.tasks) == 1 else detail
        self._questions = Questions(roles, self._text)
        if state.current.selection is None:
            journal.begin_task()
            state.current.selection = CodeSelection()
        self._start = self._with_tests = journal.task_start()
        self._finder = Finder(self._start.tree, self._workspace.index, self._views)
        self._cases: list[Case] = []
        self._failing: dict[Case, str] = {}
        self._failure, self._has_begun = "", False

    def run(self, *, may_be_done: bool) -> None:
        """Return with the draft green, or raise GiveUp."""
        # After a resume, a person may already have put the draft right.
        is_begun = may_be_done and self._state.current.is_done_if_green
        if is_begun and judge(self._roles, self._aim, whole=self._is_last).ok:
            return
        if not (self._aim.commands or self._aim.to_mend or self._task.kind == "chore"):
            self._get_cases()
        if self._task.kind != "test":
            self._take(self._best_sample())
        if not (verdict := judge(self._roles, self._aim, whole=self._is_last)).ok:
            raise GiveUp(headline(verdict))

    @cached_property
    def _place(self) -> WorkSite:
        given = [*self._state.with_names, *records_in(self._text, self._start.tree)[:5]]
        place = self._finder.place(self._text, given, self._questions.choose)
        if place is None:
            raise GiveUp("Nothing says where this code belongs. Name its function and its module")
        return place

    @cached_property
    def _case_module(self) -> CaseModule:
        return CaseModule(self._start.tree, self._workspace.index, self._views, self._place)

    @cached_property
    def _suspects(self) -> list[WorkSite]:
        return self._finder.suspects(self._place)

    def _get_cases(self) -> None:
        old = [target.record.name for target in self._place.subjects if target.record]
        self._cases = list(dict.fromkeys(examples_in(self._text, self._place.new, old)))
        only_tests = self._task.kind == "test"
        for number in range(_TEST_SAMPLES):
            reproduce = bool(self._suspects) and not only_tests and number != 1
            self._add_cases(_temperature(number), reproduce=reproduce)
            is_enough = len(self._cases) >= _ENOUGH_CASES and (self._failing or only_tests)
            if self._evidence() is Evidence.REPRODUCES or (is_enough and self._evidence()):
                break
        if not self._cases:
            raise GiveUp(f"The model wrote no usable test. {_EXAMPLE}")
        if not (self._failing or only_tests):
            raise GiveUp(f"No test fails before the change, so none could prove it. {_EXAMPLE}")
        self._state.current.is_done_if_green = True
        self._journal.save()

    def _evidence(self) -> Evidence:
        """The best that a failing case gives. Of code that does not exist yet, any failure does."""
        errors = self._failing.values() if self._suspects else ()
        ranks = (evidence_of(error, self._text) for error in errors)
        return max(ranks, default=Evidence.FAILS_ITS_CHECK)

    def _add_cases(self, temperature: float | None, *, reproduce: bool) -> None:
        """Ask the tester once, and see which of all the cases fail without the code."""
        place, case_module = self._place, self._case_module
        data = (target for target in place.shown if target.kind is not Kind.FUNCTION)
        # A method is of no use without the rest of its class.
        names = [_top_level(target.name) for target in (*place.subjects, *data)]
        stubs = self._views.code(names, _STUB_TOKENS, self._views.is_under_test)
        old = [target.name.partition(":")[2] for target in place.subjects[:3]]
        joiner = ", " if place.new else " or "
        subject = joiner.join(f"`{name}`" for name in place.new or old) or "the result"
        # Shown a test at first, a model copies its values in among the ask's own.
        usage = "" if reproduce and temperature is None else case_module.usage()
        text = self._questions.tests(stubs, usage, subject, temperature, reproduce=reproduce)
        self._try_cases(
            list(dict.fromkeys([*self._cases, *case_module.usable(text)[:_MOST_CASES]]))
        )
        is_change = self._suspects and self._task.kind != "test"
        if is_change and (weak := guesses(self._failing, self._text)):
            self._try_cases([case for case in self._cases if case not in weak])

    def _try_cases(self, cases: list[Case]) -> None:
        workspace, case_module = self._workspace, self._case_module
        if cases:
            self._begin()
            workspace.keep(self._start)
            if self._put("tester", case_module.puts(cases, is_typed=workspace.gate.mypy)):
                verdict = workspace.gate.try_new_tests(candidate_of(workspace.draft))
                self._cases, self._failing = cases, case_module.errors(verdict, cases)
                self._with_tests = workspace.draft

    def _best_sample(self) -> Sample:
        tried: list[Puts] = []
        samples: list[Sample] = []
        first_round = len(self._suspects)
        # A second round is slow, and seldom satisfies tests that only crash.
        rounds = 2 if self._evidence() else 1
        most = max(_CODE_SAMPLES, rounds * first_round, self._roles.profile.strategy.samples)
        to_overrule = max(_SAMPLES_TO_OVERRULE, first_round)
        self._state.attempts += 1
        for done in range(1, most + 1):
            tried.append(self._next_code(samples, done - 1))
            samples += self._judged(tried[-1:])
            best = trusted(samples, self._cases)
            if not best and self._cases and done == to_overrule:
                # The fault may be the tester's, so it gets another sample too.
                self._workspace.keep(self._with_tests)
                self._add_cases(_TEMPERATURE, reproduce=bool(self._suspects))
                samples = self._judged(tried)
                best = trusted(samples, self._cases)
            if best and done >= (to_overrule if best.errors else first_round):
                return best
        last = f" The last trouble: {self._failure}" if self._failure else ""
        raise GiveUp(f"None of {most} samples of code passed, or agreed against a test.{last}")

    def _next_code(self, samples: list[Sample], number: int) -> Puts:
        """Each suspect in turn. After that, every other sample repairs the best so far."""
        place, suspects, questions = self._place, self._suspects, self._questions
        round_, turn = divmod(number, len(suspects) or 1)
        temperature, only = _temperature(round_), ""
        best = min(reversed(samples), key=lambda sample: len(sample.errors), default=None)
        if best and best.errors and round_ and number % 2:
            case, error = next(iter(best.errors.items()))
            failure = f"{case.body}\n{_first_line(error)}"
            text = questions.repair("\n\n".join(best.puts.values()), failure, temperature)
        elif suspects:
            place = suspects[turn]
            text = questions.change(place.source, place.topic, temperature)
            only = place.topic
        else:
            text = questions.code(place.source, self._failure, temperature)
        if not (puts := puts_in(text, self._start.tree, place.known, place.module, only)):
            self._roles.emit(Remark("coder", "The reply holds no new or changed definition."))
        return puts

    def _judged(self, codes: list[Puts]) -> list[Sample]:
        """Those that mend a case, and break nothing but cases."""
        samples, quiet = [], replace(self._roles, emit=ignore)
        for puts in filter(None, codes):
            self._begin()
            self._workspace.keep(self._with_tests)
            if not self._put("coder", puts):
                continue
            verdict = judge(quiet, self._aim, whole=False, stop_early=False)
            if not verdict.ok:
                self._roles.emit(Remark("gate", headline(verdict)))
            sample = Sample(puts, self._case_module.errors(verdict, self._cases), self._size())
            ours = set(map(self._case_module.id_of, sample.errors))
            others = tuple(failure for failure in verdict.failures if failure.test not in ours)
            verdict = replace(verdict, failures=others, test_changes=(), doubts=())
            if not verdict.ok:
                verdict = without_hidden_source(verdict, self._workspace.tree, self._views.is_test)
                self._failure = digest(verdict, test_source=False, limit=400)
            elif sample.mends(self._failing) and not verdict.special_cased:
                samples.append(sample)
        return samples

    def _size(self) -> int:
        """The words that the draft adds to old definitions or takes from them."""
        changes = record_changes(self._with_tests.tree, self._workspace.tree)
        size = 0
        for change in changes if self._suspects else ():
            old, new = (_words(record) for record in (change.before, change.after))
            size += ((old - new) + (new - old)).total()
        return size

    def _take(self, sample: Sample) -> None:
        """Make the draft of this sample and the cases that it passes."""
        kept = [case for case in self._cases if case not in sample.errors]
        self._workspace.keep(self._start)
        self._put(
            "tester",
            self._case_module.puts(kept, is_typed=self._workspace.gate.mypy),
            is_shown=False,
        )
        self._put("coder", sample.puts, is_shown=False)
        for case, error in sample.errors.items():
            told = f"{case.check[:200]} ({_first_line(error)})"
            self._state.left_out.append(f"Left out a test that the samples agree against: {told}")
            self._roles.emit(Remark("tester", self._state.left_out[-1]))

    def _begin(self) -> None:
        """Drop any earlier work on the task, once there is something to put in its place."""
        if not self._has_begun:
            self._has_begun = True
            self._journal.go_back_to(self._start, "tester", "The earlier work on this task")

    def _put(self, role: str, puts: Puts, *, is_shown: bool = True) -> bool:
        roles = self._roles
        context = roles.tester_context() if role == "tester" else roles.coder_context()
        for target, source in puts.items():
            result = TOOLS["put"].run(context, {"target": target, "source": source})
            if is_shown or not result.ok:
                roles.emit(ToolUsed(role, "put", result.ok, result.text, result.ok))
            if not result.ok:
                self._state.usage.rejected_calls += 1
                return False
        return True


def _temperature(sample: int) -> float | None:
    return _TEMPERATURE if sample else None


def _top_level(name: str) -> str:
    module, colon, inner = name.partition(":")
    return module + colon + inner.partition(".")[0]


def _words(record: Record | None) -> Counter[str]:
    return Counter(re.findall(r"\w+|\S", record.source if record else ""))


def _first_line(error: str) -> str:
    return error[:200].partition("\n")[0]
