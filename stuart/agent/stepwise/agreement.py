"""Which sample of code to trust, when a weak model wrote the tests too."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from stuart.agent.stepwise.cases import Case

_AGREEING = 2


@dataclass(frozen=True)
class Sample:
    """`errors` are those of the cases that the code fails. It broke nothing else.

    `size` is how much old code it changes.
    """

    puts: Mapping[str, str]
    errors: Mapping[Case, str]
    size: int = 0

    def mends(self, failing: Collection[Case]) -> bool:
        return not failing or any(case not in self.errors for case in failing)


def trusted(samples: Sequence[Sample], cases: Collection[Case]) -> Sample | None:
    """The sample that passes most, if each case that it fails is overruled.

    A case is overruled if two more samples get the same other result than, being as good, pass it.
    The user's own examples never are, and at least half of the cases must stand.
    """
    votes = Counter(pair for sample in samples for pair in sample.errors.items())
    fewest = min((len(sample.errors) for sample in samples), default=0)
    best = [sample for sample in samples if len(sample.errors) == fewest]

    def stands(case: Case, error: str) -> bool:
        passing = sum(case not in sample.errors for sample in best)
        return case.is_given or votes[case, error] < _AGREEING + passing

    def is_sound(sample: Sample) -> bool:
        most_stand = 2 * len(sample.errors) <= len(cases)
        return most_stand and not any(stands(*pair) for pair in sample.errors.items())

    def support(sample: Sample) -> tuple[int, int]:
        # A fault is mended with less where it lies than in a caller.
        return sum(votes[pair] for pair in sample.errors.items()), -sample.size

    return max(filter(is_sound, best), key=support, default=None)
