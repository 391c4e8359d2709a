"""How many one-line mutants that plain pytest catches are caught by the scoped run.

Mutants of statements that coverage.py never sees run under plain pytest are not tried.
"""

import argparse
import json
from collections import Counter
from contextlib import closing
from pathlib import Path

from gate_samples import TEST_TIMEOUT, Mutant, Sample, open_sample

from stuart.layout import Layout
from stuart.workspace.committing import candidate_of
from stuart.workspace.workspace import Workspace

_COVER = """\
import coverage

measurement = coverage.Coverage(data_file=None, config_file=False, source=["."])
measurement.start()

def pytest_unconfigure():
    measurement.stop()
    measurement.json_report(outfile={file!r})
"""


def reachable(sample: Sample, seed: int) -> tuple[list[Mutant], float]:
    """The mutants to try, and how long to wait for plain pytest."""
    report = sample.plain.with_name("coverage.json")
    (sample.plain.with_name("site") / "cover.py").write_text(_COVER.format(file=str(report)))
    ran = sample.pytest("-p", "cover")
    assert ran.code == 0, ran.output
    files = json.loads(report.read_text())["files"]
    seen = [mutant for mutant in sample.mutants(seed) if mutant.path in files]
    mutants = [mutant for mutant in seen if mutant.line not in files[mutant.path]["missing_lines"]]
    return mutants, ran.seconds + TEST_TIMEOUT


def fails_plainly(sample: Sample, mutant: Mutant, suspects: list[str], timeout: float) -> bool:
    """Where Stuart says that a test fails, plain pytest looks first."""
    files = sorted({node.partition("::")[0] for node in suspects} - {"pytest"})
    with sample.plainly_edited(mutant):
        attempts = [files, []] if files else [[]]
        return any(
            sample.pytest("-x", "--tb=no", *paths, timeout=timeout).code for paths in attempts
        )


def measure(sample: Sample, workspace: Workspace, wanted: int, seed: int) -> None:
    mutants, timeout = reachable(sample, seed)
    gate = workspace.gate
    count: Counter[str] = Counter()
    for mutant in mutants:
        if count["caught by plain pytest"] == wanted:
            break
        if not sample.patch(mutant):
            continue
        candidate = candidate_of(workspace.draft)
        scoped = gate.judge(candidate, whole=False, stop_early=True)
        found = ["tried"]
        if fails_plainly(sample, mutant, scoped.failed, timeout):
            found += ["caught by plain pytest", "MISSED" if scoped.ok else "caught when scoped"]
            found += ["WOULD COMMIT"] * gate.judge(candidate, whole=True, stop_early=True).ok
        elif not scoped.ok:
            found.append("RED THOUGH PLAIN PYTEST PASSES")
        count.update(found)
        if alarms := [word for word in found if word.isupper()]:
            print(f"  {', '.join(alarms)}: {mutant}", flush=True)
        if count["tried"] % 10 == 0:
            print(f"  so far: {dict(count)}", flush=True)
        sample.project.call("discard")
    print(f"{sample.name}: {dict(count)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sdists", nargs="+", type=Path, help="unpacked source distributions")
    parser.add_argument("--python", required=True, help="an interpreter with pytest and coverage")
    parser.add_argument("--caught", type=int, default=100, help="mutants to find in each sdist")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for sdist in arguments.sdists:
        with (
            open_sample(sdist, arguments.python) as sample,
            closing(Workspace(Layout.find(sample.project.root))) as workspace,
        ):
            measure(sample, workspace, arguments.caught, arguments.seed)


if __name__ == "__main__":
    main()
