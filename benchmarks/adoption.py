"""Adopt real repositories, beside each one's own install and test commands.

    python benchmarks/adoption.py LIST.toml [NAME...]

`clones.py` describes the list.
"""

import json
import statistics
import sys
from collections import Counter
from contextlib import closing
from itertools import islice

from clones import adopt, both_sides, draft_of, entered, listed, shell, with_statement

from stuart.layout import Layout
from stuart.workspace.workspace import Workspace

BREAKS_TRIED = 5
# Valid to type checkers and linters, so that only a test can refuse it.
BREAK = 'int("broken")'


def is_break_refused(workspace, peer, before):
    """With the first break that the project's own command notices. None if it notices none."""
    breaks = with_statement(workspace.committed, entered(workspace), BREAK)
    for path, text in islice(breaks, BREAKS_TRIED):
        with peer.edited(path, text):
            after, _ = peer.test()
        if any(status == "passed" for _, status in before - after):
            draft_of(workspace, {path: text.encode()})
            done, _ = shell("stuart commit -m Break --json", workspace.layout.root)
            return done.returncode == 1 and bool(json.loads(done.stdout).get("failed"))
    return None


def measure(name, peer, ours):
    installing = peer.install() or sys.exit(f"{name}: its own install command failed.")
    expected, testing = peer.test()
    result, seconds, followed = adopt(ours)
    row = {"name": name, "ratio": round(seconds / (installing + testing), 2), "followed": followed}
    row |= {"seconds": round(seconds, 1), "peer_seconds": round(installing + testing, 1)}
    if "ran" not in result:
        return row | {"ok": False, "error": result["error"]}
    with closing(Workspace(Layout.find(ours))) as workspace:
        outcomes = workspace.gate.outcomes(workspace.committed)
        is_clean = not shell("git status --porcelain", ours)[0].stdout
        is_refused = is_break_refused(workspace, peer, expected)
    found = Counter(peer.key(*item) for item in outcomes.items())
    blind = {peer.key(entry["test"], "")[0] for entry in result["blind"]}
    differing = sorted((expected - found) + (found - expected))
    unsaid = [item for item in differing if item[0] not in blind]
    row |= {"tests": expected.total(), "blind": len(result["blind"]), "differing": len(differing)}
    row |= {"unsaid": unsaid[:6], "clean": is_clean, "break_refused": is_refused}
    return row | {"ok": bool(expected and not unsaid and is_clean and is_refused)}


def main():
    rows = []
    for name, entry, clone in listed(sys.argv[1], sys.argv[2:]):
        with both_sides(entry, clone) as (peer, ours):
            rows.append(measure(name, peer, ours))
        print(json.dumps(rows[-1]), flush=True)
    print(f"Same outcomes, and a break refused: {sum(row['ok'] for row in rows)} of {len(rows)}")
    ratio = statistics.median(row["ratio"] for row in rows)
    print(f"Adoption beside the project's own commands: {ratio:.2f}x, the median")


if __name__ == "__main__":
    main()
