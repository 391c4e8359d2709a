"""Tells a test that a change broke from one that fails by chance or for want of company."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from stuart.gate.pytest.outcomes import family_of
from stuart.gate.pytest.runner import Plan, Runner
from stuart.records.tree import Tree

_RERUNS = 3
_RERUNS_IN_ORDER = 2
_RERUNS_TO_BLAME_THE_CHANGE = 8
# More than this many failing twice is no accident.
_FEW = 5


@dataclass
class Doubts:
    """Decides which failures are worth reruns.

    Before a commit, all are. Between edits in a live process, a test that entered the changed code
    is believed at once, and questioned only if it fails a second time in a row.
    """

    unreliable: set[str] = field(default_factory=set)
    _streaks: dict[str, int] | None = None

    def arise(self, failed: set[str], direct: Collection[str], *, final: bool) -> bool:
        earlier = self._streaks
        self._streaks = streaks = {node: (earlier or {}).get(node, 0) + 1 for node in failed}
        believed = (family_of(n) in direct and streaks[n] != 2 for n in failed - self.unreliable)
        return bool(failed) and (final or earlier is None or not any(believed))


class Excuses(NamedTuple):
    """`failing` tests fail on the committed state too, when they are run the same way."""

    flaky: set[str]
    failing: set[str]


def excuses(
    runner: Runner, base: Tree, tree: Tree, plan: Plan, failed: set[str], direct: Collection[str]
) -> Excuses:
    """Which of the tests that had passed on `base`, and `failed` under `plan`, do not block."""
    plan = replace(plan, trace=None, tolerated=None, stop_early=False, workers=0)
    reruns = _RERUNS if len(failed) <= _FEW else 1
    passed_alone = _ever(runner, tree, None, failed, reruns, passes=True)
    # Passing alone proves nothing: the change may let one test spoil things for the next.
    wavering = _ever(runner, tree, plan, passed_alone, _RERUNS_IN_ORDER, passes=True)
    innocent = {node for node in wavering if family_of(node) not in direct}
    unsteady = _ever(runner, base, None, failed - wavering, reruns, passes=False)
    unsteady |= _ever(
        runner, base, None, wavering - innocent, _RERUNS_TO_BLAME_THE_CHANGE, passes=False
    )
    flaky = innocent | (unsteady & passed_alone)
    flaky |= _ever(runner, base, None, unsteady - flaky, reruns + 1, passes=True)
    return Excuses(flaky, _ever(runner, base, plan, unsteady - flaky, 1, passes=False))


def _ever(
    runner: Runner, tree: Tree, plan: Plan | None, tests: set[str], times: int, *, passes: bool
) -> set[str]:
    """The tests that pass, or that fail, in any of some runs. With no plan they run alone."""
    seen: set[str] = set()
    for _ in range(times):
        if not (rest := tests - seen):
            break
        outcomes = runner.run(tree, plan or Plan(sorted(set(map(family_of, rest))))).outcomes
        ran = rest & outcomes.keys()
        seen |= {n for n in ran if (outcomes[n].passed if passes else outcomes[n].failed)}
    return seen
