"""Whether each test of an unchanged sdist ends the same inside the gate as under plain pytest."""

import argparse
import json
from collections import Counter
from pathlib import Path

from gate_samples import Sample, open_sample

from stuart.layout import Layout
from stuart.workspace.workspace import Workspace

# Takes the outcomes from pytest's own tally, so that no code is shared with the gate.
_TALLY = """\
import json

def pytest_terminal_summary(terminalreporter):
    kinds = ("passed", "xpassed", "skipped", "xfailed", "failed", "error")
    found = {{r.nodeid: kind for kind in kinds for r in terminalreporter.stats.get(kind, ())}}
    with open({file!r}, "w") as file:
        json.dump(found, file)
"""


def measure(sample: Sample) -> bool:
    tally = sample.plain.with_name("tally.json")
    (sample.plain.with_name("site") / "tally.py").write_text(_TALLY.format(file=str(tally)))
    sample.pytest("-p", "tally", "--continue-on-collection-errors")
    plain = json.loads(tally.read_text())
    workspace = Workspace(Layout.find(sample.project.root))
    try:
        gated = workspace.gate.outcomes(workspace.tree)
    finally:
        workspace.close()
    different = sorted({node for node, _ in plain.items() ^ gated.items()})
    for node in different[:20]:
        print(f"  {node}: {plain.get(node)} under pytest, {gated.get(node)} in the gate")
    print(
        f"{sample.name}: {len(different)} of {len(plain)} differ; {dict(Counter(gated.values()))}"
    )
    return not different


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sdists", nargs="+", type=Path, help="unpacked source distributions")
    parser.add_argument("--python", required=True, help="an interpreter with pytest and PyYAML")
    arguments = parser.parse_args()
    same = []
    for sdist in arguments.sdists:
        with open_sample(sdist, arguments.python) as sample:
            same.append(measure(sample))
    raise SystemExit(not all(same))


if __name__ == "__main__":
    main()
