"""Runs failed tests again, on the draft and on the committed state, to learn what is to blame."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial

from stuart.gate.judging.likeness import Likeness
from stuart.gate.protection.impact import TestImpact
from stuart.gate.pytest.outcomes import EXIT, SESSION, Outcome, Outcomes, families_of
from stuart.gate.pytest.runner import Runner
from stuart.gate.pytest.worker.protocol import RunPlan

_RERUNS = 3
_RERUNS_IN_ORDER = 2
_RERUNS_TO_BLAME_THE_CHANGE = 16
# When more tests than this fail twice, it is not by chance.
_FEW = 5

Names = Collection[str] | None


class Reruns:
    """For the tests that failed `now`, in a run of the tests in `only`."""

    def __init__(
        self, runner: Runner, impact: TestImpact, expected: Outcomes, now: Outcomes, only: Names
    ) -> None:
        self._runner, self._impact, self._now, self._only = runner, impact, now, only
        self._expected, self._likeness = expected, Likeness(impact)
        self._on_base: dict[str, list[Outcome]] = defaultdict(list)
        self.base_passed: set[str] = set()

    def failed_there_before(self, node: str) -> bool:
        return self._likeness.in_same_place(node, self._expected.get(node), self._now[node])

    def still_failing(self, tests: set[str]) -> set[str]:
        """Of tests that failed on the base once, those that fail there today as on the draft."""
        pending = tests - {EXIT}
        for alone in (True, False):
            pending -= self._ever(self._fails_on_base, pending, 1, alone)
        return {node for node in tests if node == EXIT or self._is_same(node)}

    def sort_out(
        self, tests: set[str], is_near: Callable[[str], bool]
    ) -> tuple[set[str], set[str]]:
        """Those that are flaky without the draft's doing, and those that fail on the base too.

        A test `is_near` if the change can affect it.
        """
        passing = partial(self._ever, self._passes_on_draft)
        failing = partial(self._ever, self._fails_on_base)
        reruns = _RERUNS if len(tests) <= _FEW else 1
        passed_alone = passing(tests, reruns)
        # Passing alone proves nothing: the change may let one test spoil things for the next.
        passed_in_order = passing(passed_alone, _RERUNS_IN_ORDER, alone=False)
        flaky = {node for node in passed_in_order if not is_near(node)}
        on_base = failing(tests - passed_in_order, reruns)
        on_base |= failing(passed_in_order - flaky, _RERUNS_TO_BLAME_THE_CHANGE)
        flaky |= on_base & passed_alone
        wavering = self._ever(self._passes_on_base, on_base - flaky, reruns + 1)
        # A flaky test can be broken too, so it must be seen to pass on the draft.
        flaky |= {node for node in wavering if not is_near(node)}
        flaky |= passing(wavering - flaky, _RERUNS_TO_BLAME_THE_CHANGE)
        suspects = (on_base | (passed_alone - passed_in_order)) - flaky - wavering
        steady = failing(suspects, 1, alone=False)
        return flaky, set(filter(self._is_same, steady))

    def _is_same(self, node: str) -> bool:
        """Whether a failure seen on the base just now is the draft's."""
        seen, cached = self._on_base[node], self._expected.get(node)
        earlier = [*seen, cached] if cached else seen
        return bool(seen) and self._likeness.is_same(node, earlier, self._now[node])

    def _ever(
        self,
        run: Callable[[set[str], Names], set[str]],
        tests: set[str],
        times: int,
        alone: bool = True,
    ) -> set[str]:
        """The tests that `run` picks in any of so many runs, alone or among the others."""
        seen: set[str] = set()
        for _ in range(times):
            if rest := tests - seen:
                is_alone = alone and SESSION not in rest
                seen |= run(rest, families_of(sorted(rest)) if is_alone else self._only)
        return seen

    def _passes_on_draft(self, tests: set[str], only: Names) -> set[str]:
        run = self._runner.run(self._impact.candidate.tree, _plan(only))
        return {node for node in tests & run.outcomes.keys() if run.outcomes[node].passed}

    def _passes_on_base(self, tests: set[str], only: Names) -> set[str]:
        outcomes = self._base(only)
        return {node for node in tests & outcomes.keys() if outcomes[node].passed}

    def _fails_on_base(self, tests: set[str], only: Names) -> set[str]:
        outcomes, is_alike = self._base(only), self._likeness.in_same_place
        found = {node for node in tests if is_alike(node, outcomes.get(node), self._now[node])}
        for node in found:
            self._on_base[node].append(outcomes[node])
        return found

    def _base(self, only: Names) -> Outcomes:
        former = [old for diff in self._impact.diffs for old in diff.moves]
        plan = _plan(None if only is None else [*only, *former])
        outcomes = self._impact.expected(lambda parent: self._runner.run(parent, plan).outcomes)
        self.base_passed |= {node for node, outcome in outcomes.items() if outcome.passed}
        return outcomes


def _plan(only: Names) -> RunPlan:
    return RunPlan(None if only is None else list(only))
