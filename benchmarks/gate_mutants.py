"""How many one-line mutants that plain pytest catches are caught by the scoped run."""

import argparse
from pathlib import Path

from gate_samples import TEST_TIMEOUT, Sample, sample


def measure(one: Sample, wanted: int, seed: int) -> None:
    code, seconds, _ = one.pytest()
    assert code == 0, f"{one.name} does not pass its own tests"
    patience = 2 * seconds + TEST_TIMEOUT
    assert one.project.call("test", all=True).ok
    tried = killed = caught = by_checks = committed = false_reds = 0
    for mutant in one.mutants(seed):
        if killed == wanted:
            break
        if not one.patch(mutant):
            continue
        tried += 1
        scoped = one.project.call("test").data
        files = sorted({node.partition("::")[0] for node in scoped["failed"]} - {"pytest"})
        with one.plainly_edited(mutant):
            # Where Stuart says that a test fails, plain pytest starts there.
            fails = bool(files) and one.pytest("-x", "--tb=no", *files, timeout=patience).code != 0
            fails = fails or one.pytest("-x", "--tb=no", timeout=patience).code != 0
        if fails:
            killed += 1
            caught += not scoped["ok"]
            by_checks += not scoped["ok"] and not scoped["failed"]
            if scoped["ok"]:
                print(f"  missed: {mutant}", flush=True)
            committed += one.project.call("commit", message="Mutate").ok
            assert not committed, f"committed: {mutant}"
        elif not scoped["ok"]:
            false_reds += 1
            print(f"  red, though plain pytest passes: {mutant}", flush=True)
        one.project.call("discard")
    print(
        f"{one.name}: plain pytest catches {killed} of {tried} mutants; the scoped run catches "
        f"{caught} of those ({by_checks} by checks); {committed} committed; {false_reds} false reds"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sdists", nargs="+", type=Path, help="unpacked source distributions")
    parser.add_argument("--python", required=True, help="an interpreter that has pytest")
    parser.add_argument("--caught", type=int, default=100, help="mutants to find in each sdist")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for sdist in arguments.sdists:
        with sample(sdist, arguments.python) as one:
            measure(one, arguments.caught, arguments.seed)


if __name__ == "__main__":
    main()
