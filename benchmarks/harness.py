"""Check the evaluation harness on the whole shipped set: python benchmarks/harness.py [OPTION...]

A scripted server gives the reference solutions, then wrong ones, through the real `stuart eval`.
These runs say nothing about any model. Options, such as `--workers 2`, go to `stuart eval`.
It also prints how the largest request grows with `--pad`, beside the whole-files baseline.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.lab.scripted import SHIPPED, Solver, serving

PADS = (0, 1_000, 5_000)


def evaluate(solver, *options):
    with tempfile.TemporaryDirectory() as folder, serving(solver):
        own = ("STUART_BACKEND", "STUART_BASE_URL", "STUART_MODEL")
        variables = {
            name: text for name, text in os.environ.items() if name in own or "STUART_" not in name
        }
        command = [sys.executable, "-m", "stuart", "-C", folder, "eval", "--json", *options]
        ran = subprocess.run(
            command, capture_output=True, text=True, env=variables | {"XDG_CONFIG_HOME": folder}
        )
    if ran.returncode:
        sys.exit(ran.stdout + ran.stderr)
    return json.loads(ran.stdout)


def check(name, solver, should_pass, options):
    """Every ask must commit, so that it is the hidden tests that decide."""
    data = evaluate(solver, *options)
    statuses = dict(Counter(problem["status"] for problem in data["problems"]))
    print(f"{name}: {data['passed']} of {data['total']}, {statuses}")
    unexpected = [
        problem
        for problem in data["problems"]
        if (problem["passed"], problem["status"]) != (should_pass, "committed")
    ]
    for problem in unexpected:
        print(f"  unexpected: {problem['id']} {problem['status']} {problem['reason']}")
    return not unexpected


def main(options):
    problems = SHIPPED.values()
    right = check("reference solutions", Solver(problems, tester=True), True, options)
    wrong = check("wrong solutions", Solver(problems, lambda *_: False), False, options)
    for pad in PADS:
        sample = ("--limit", "3", "--pad", str(pad))
        ask, whole = (
            evaluate(Solver(problems), *sample, *mode)["largest_request"]
            for mode in ((), ("--baseline", "whole-files"))
        )
        print(f"--pad {pad}: {ask:,} tokens, whole files {whole:,}: {ask / whole:.2f}x")
    return 0 if right and wrong else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
