"""Files are protected for what tests and checks do with them."""

from dataclasses import replace

import pytest

from tests.support.gates import candidate, gate_in

FILES = {
    "report.py": """
        from pathlib import Path

        def render(name):
            return Path("templates", "page.txt").read_text().format(name)

        def size(path):
            return len(Path(path).read_text())
    """,
    "templates/page.txt": "Hello {}",
    "examples/ada.out": "Hello Ada",
    "inputs/one.csv": "1",
    "index.html": "<p>",
    "reference.py": "def slow_size(path):\n    return 1\n",
    "library.py": "def triple(a):\n    return 3 * a\n",
    "test_report.py": """
        from pathlib import Path
        from library import triple
        from reference import slow_size
        from report import render, size

        def test_render():
            for file in Path("examples").iterdir():
                assert render(file.stem.title()).strip() == file.read_text().strip()

        def test_size():
            assert size("inputs/one.csv") == slow_size("inputs/one.csv")

        def test_page():
            assert Path("index.html").read_text().startswith("<p>")

        def test_triple():
            assert triple(1) == 3
    """,
}


def test_what_tests_compare_with_needs_approval_and_what_they_test_does_not(gate):
    changes = {
        "templates/page.txt": ("Hello", "Hi"),
        "examples/ada.out": ("Hello", "Hi"),
        "inputs/one.csv": "2",
        "index.html": "<p>Hi",
        "reference.py": ("1", "2 - 1"),
        "library.py": ("3 * a", "a * 3"),
    }
    verdict = gate.judge(candidate(FILES, changes), whole=True)
    assert verdict.ok
    assert verdict.test_changes == ("examples/ada.out", "inputs/one.csv", "reference.py")


def test_what_only_a_new_test_reads_is_no_evidence(gate):
    test = "import report\ndef test_new(): assert report.size('notes.txt')"
    draft = candidate(FILES | {"notes.txt": "a"}, {"notes.txt": "b", "test_new.py": test})
    assert gate.judge(draft, whole=True).test_changes == ()


SCRIPTS = {
    "app.py": "import maths\nprint(maths.one())\n",
    "maths.py": "def one():\n    return 1\n",
    "alone.py": "print(1)\n",
    "probe.py": "import sys, maths\nsys.exit(maths.one() != int(open('wanted.txt').read()))\n",
    "wanted.txt": "1\n",
    "app.out": "1\n",
    "scripts/all.sh": "set -e\npython probe.py\n",
    "ruff.toml": "",
    "pyproject.toml": "[tool.true]\nstrict = 1\n",
}


@pytest.mark.parametrize(
    ("command", "path", "request_", "is_protected"),
    [
        ("python probe.py", "probe.py", "", True),
        ("python -m probe", "probe.py", "", True),
        ("python probe.py", "wanted.txt", "", True),
        ("sh scripts/all.sh", "scripts/all.sh", "", True),
        ("sh scripts/all.sh", "probe.py", "", True),
        ("python app.py | diff -B - app.out", "app.out", "", True),
        ("python probe.py", "maths.py", "", False),
        ("python probe.py", "probe.py", "probe.py crashes on an empty file", False),
        ("python app.py", "app.py", "", False),
        ("python alone.py", "alone.py", "", False),
        ("cat wanted.txt", "wanted.txt", "", False),
    ],
)
def test_what_a_check_runs_needs_approval_unless_it_is_the_program(
    gate, command, path, request_, is_protected
):
    draft = replace(
        candidate(SCRIPTS, {path: SCRIPTS[path] + "\n" + "X=1\n" * path.endswith((".py", ".sh"))}),
        request=request_,
    )
    verdict = gate.judge(draft, whole=True, commands=[command])
    assert (verdict.ok, verdict.test_changes) == (True, (path,) * is_protected)


def test_the_scripts_and_settings_of_standing_checks_are_always_protected(tmp_path, lean_python):
    draft = candidate(SCRIPTS, {"alone.py": "print(2)\n", "pyproject.toml": ("1", "0")})
    with gate_in(tmp_path, python=lean_python, checks=["python alone.py", "true"]) as gate:
        changes = gate.judge(draft, whole=True).test_changes
    assert changes == ("alone.py", "pyproject.toml (true's settings)")
