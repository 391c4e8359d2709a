"""Edit to scoped verdict beside pytest-testmon, and the whole-suite gate beside plain pytest.

Each edit is a fresh one-line mutant, made with the `patch` tool in a live process. Stuart and its
peer take turns. Edits that testmon runs no test for are left out, as are hangs.
"""

import argparse
import re
import shutil
import time
from pathlib import Path
from statistics import median

from gate_samples import Mutant, Sample, open_sample

Pair = tuple[float, float]


def timed_verdict(sample: Sample, mutant: Mutant, *, whole: bool) -> tuple[bool, float] | None:
    started = time.perf_counter()
    if not sample.patch(mutant):
        return None
    result = sample.project.call("test", all=whole)
    seconds = time.perf_counter() - started
    sample.project.call("discard")
    hung = "test_timeout" in result.text
    return (result.ok, seconds) if result.data["ran"] and not hung else None


def measure(sample: Sample, edits: int, rounds: int, seed: int) -> None:
    data, clean = sample.plain / ".testmondata", sample.plain.with_name("testmondata")
    assert sample.pytest("--testmon").code == 0 and sample.project.call("test", all=True).ok
    shutil.copy(data, clean)
    pairs: dict[bool, list[Pair]] = {True: [], False: []}
    harmless = []
    for mutant in sample.mutants(seed):
        if min(map(len, pairs.values())) >= edits:
            break
        if not (ours := timed_verdict(sample, mutant, whole=False)) or len(pairs[ours[0]]) >= edits:
            continue
        shutil.copy(clean, data)
        with sample.plainly_edited(mutant):
            # Otherwise a `-m` in the project's settings turns testmon's selection off.
            code, theirs, output = sample.pytest("--testmon-forceselect", timeout=120)
        if ours[0] == (code == 0) and re.search(r"\d+ (passed|failed|error)", output):
            pairs[ours[0]].append((ours[1], theirs))
            harmless += [mutant] * ours[0]
    show(f"{sample.name}, passing edits", pairs[True], "testmon")
    show(f"{sample.name}, breaking edits", pairs[False], "testmon")
    wholes = []
    for mutant in harmless[:rounds]:
        # A tree that has not been judged before, so that nothing is remembered of it.
        fresh = Mutant(mutant.path, mutant.line, mutant.text + "  # again")
        ours = timed_verdict(sample, fresh, whole=True)
        with sample.plainly_edited(fresh):
            theirs = sample.pytest().seconds
        wholes += [(ours[1], theirs)] if ours else []
    show(f"{sample.name}, whole-suite gate", wholes, "plain pytest")


def show(label: str, pairs: list[Pair], peer: str) -> None:
    ours, theirs = (median(side) for side in zip(*pairs, strict=True))
    ratios = sorted(mine / other for mine, other in pairs)
    print(
        f"{label}: {ours:.3f} s, {peer} {theirs:.3f} s, ratio of medians {ours / theirs:.2f}; "
        f"ratio by edit: median {median(ratios):.2f}, worst {ratios[-1]:.2f} ({len(pairs)} edits)",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sdists", nargs="+", type=Path, help="unpacked source distributions")
    parser.add_argument("--python", required=True, help="an interpreter with pytest-testmon")
    parser.add_argument("--edits", type=int, default=20, help="of each kind, for each sdist")
    parser.add_argument("--rounds", type=int, default=7, help="whole-suite runs for each sdist")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for sdist in arguments.sdists:
        with open_sample(sdist, arguments.python) as sample:
            measure(sample, arguments.edits, arguments.rounds, arguments.seed)


if __name__ == "__main__":
    main()
