"""Reruns failed tests, to tell those that the change broke from those that fail anyway."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from stuart.gate.pytest.outcomes import family_of
from stuart.gate.pytest.runner import Runner
from stuart.gate.pytest.worker.protocol import RunPlan
from stuart.records.tree import Tree

_RERUNS = 3
_RERUNS_IN_ORDER = 2
_RERUNS_TO_BLAME_THE_CHANGE = 8
# When more tests than this fail twice, it is not by chance.
_FEW = 5


@dataclass
class RerunPolicy:
    """Decides which failures are worth reruns.

    Before a commit, all are. Between edits in a live process, a test that entered the changed code
    is reported at once, and rerun only if it fails a second time in a row.
    """

    unreliable: set[str] = field(default_factory=set)
    _streaks: dict[str, int] | None = None

    def should_rerun(self, failed: set[str], direct: Collection[str], *, final: bool) -> bool:
        earlier = self._streaks
        self._streaks = streaks = {node: (earlier or {}).get(node, 0) + 1 for node in failed}
        reliable = failed - self.unreliable
        is_clear = any(family_of(node) in direct and streaks[node] != 2 for node in reliable)
        return bool(failed) and (final or earlier is None or not is_clear)


def rerun(
    runner: Runner, base: Tree, tree: Tree, plan: RunPlan, failed: set[str], direct: Collection[str]
) -> tuple[set[str], set[str]]:
    """Which tests that `failed` under `plan` are flaky, and which now fail on `base` too."""

    def ever(passes: bool, on: Tree, tests: set[str], times: int, alone: bool = True) -> set[str]:
        """The tests that pass, or that fail, in any of several runs."""
        seen: set[str] = set()
        for _ in range(times):
            if not (rest := tests - seen):
                break
            run = runner.run(on, RunPlan(sorted(set(map(family_of, rest))) if alone else plan.only))
            ran = {node: run.outcomes[node] for node in rest & run.outcomes.keys()}
            seen |= {node for node, now in ran.items() if (now.passed if passes else now.failed)}
        return seen

    passing, failing = partial(ever, True), partial(ever, False)
    reruns = _RERUNS if len(failed) <= _FEW else 1
    passed_alone = passing(tree, failed, reruns)
    # Passing alone proves nothing: the change may let one test spoil things for the next.
    passed_in_order = passing(tree, passed_alone, _RERUNS_IN_ORDER, alone=False)
    unaffected = {node for node in passed_in_order if family_of(node) not in direct}
    failed_on_base = failing(base, failed - passed_in_order, reruns)
    failed_on_base |= failing(base, passed_in_order - unaffected, _RERUNS_TO_BLAME_THE_CHANGE)
    flaky = unaffected | (failed_on_base & passed_alone)
    flaky |= passing(base, failed_on_base - flaky, reruns + 1)
    return flaky, failing(base, failed_on_base - flaky, 1, alone=False)
