"""Commit new functions with weak tests and with strong ones, and see whose survivors are reported.

    python benchmarks/strength.py CASES.toml

Each table is named after a function, and has its `code`, and `weak` and `strong` tests of it.
"""

import os
import sys
import tempfile
import tomllib
from pathlib import Path

from stuart import Project


def survivors(name, code, tests):
    with tempfile.TemporaryDirectory() as folder, Project.init(folder) as project:
        tests = f"import pytest\nfrom subject import {name}\n{tests}"
        for target, source in (("subject", code), ("test_subject", tests)):
            assert project.call("put", target=target, source=source).ok
        result = project.commit("Add it")
        assert result.ok, result.text
        return [survivor.mutation for survivor in result.survivors]


def main():
    os.environ["STUART_MYPY"] = "false"
    cases = tomllib.loads(Path(sys.argv[1]).read_text())
    for kind in ("weak", "strong"):
        found = {name: survivors(name, case["code"], case[kind]) for name, case in cases.items()}
        for name, mutations in found.items():
            if bool(mutations) == (kind == "strong"):
                print(f"  {kind} tests of {name}: {mutations or 'no survivor'}")
        print(
            f"Survivors with {sum(map(bool, found.values()))} of {len(cases)} {kind} tests",
            flush=True,
        )


if __name__ == "__main__":
    main()
