"""Mutants of the changed lines, and the other remarks on a green change."""

import ast
import random
from pathlib import Path

import pytest

import stuart
from stuart.gate.digest import digest
from stuart.gate.strength.mutants import mutants_of
from stuart.records.model import Kind
from stuart.records.split import read_file
from stuart.records.syntax import parse_record
from tests.support.gates import CALC, PROJECT, candidate, gate_in
from tests.support.projects import call, make_project, stuart as command_line

FEE = "\n\ndef fee(cents):\n    if cents >= 500:\n        return 0\n    return 30\n"


def with_tests(code, *lines):
    test = "from calc import *\n\ndef test_new():\n" + "".join(
        f"    assert {line}\n" for line in lines
    )
    return candidate(PROJECT, {"calc.py": CALC + code, "tests/test_new.py": test})


def strength(gate, draft):
    verdict = gate.judge(draft, whole=True)
    assert verdict.ok, digest(verdict)
    return gate.strength(draft, verdict)


def test_weak_tests_leave_survivors_and_strong_ones_none(gate):
    weak = strength(gate, with_tests(FEE, "fee(100) == 30"))
    assert [(one.name, one.line, one.mutation) for one in weak.survivors] == [
        ("calc:fee", 10, "cents >= 500 -> cents > 500"),
        ("calc:fee", 10, "500 -> 501"),
        ("calc:fee", 11, "0 -> 1"),
    ]
    strong = strength(gate, with_tests(FEE, "fee(499) == 30", "fee(500) == 0"))
    assert (strong.mutants, strong.tried, strong.survivors) == (5, 5, ())


def test_a_mutant_that_hangs_is_caught(gate):
    code = "\n\ndef drain(left):\n    while left:\n        left.pop()\n"
    found = strength(gate, with_tests(code, "drain([1]) is None"))
    assert (found.tried, found.survivors) == (1, ())


def test_a_mutant_for_which_there_was_no_time_is_not_reported(tmp_path, lean_python):
    draft = with_tests(FEE, "fee(1) and not __import__('time').sleep(0.5)")
    with gate_in(tmp_path, python=lean_python, mutation_seconds=0.2) as gate:
        found = strength(gate, draft)
    assert (found.mutants, found.tried, found.survivors) == (5, 0, ())


def record_of(source):
    return read_file("a.py", source.encode()).records[-1]


def test_only_changed_lines_are_mutated_and_no_message_or_harmless_boundary():
    old = "class A:\n    def f(self, é, most):\n        é += 1\n"
    new = (
        old + "        log.info('%d', 5)\n" + "        if é > most:\n            raise E(é + 1)\n"
        "        return most if é > most else é\n"
    )
    assert [mutant.mutation for mutant in mutants_of(record_of(old), record_of(new))] == [
        "é > most -> é <= most",
        "raise E(é + 1) -> pass",
        "return most if é > most else é -> return None",
        "é > most -> é >= most",
        "é > most -> é <= most",
    ]


def test_every_mutant_of_real_code_parses_and_differs():
    files = sorted(Path(stuart.__file__).parent.rglob("*.py"))
    modules = [read_file("a.py", file.read_bytes()) for file in random.Random(0).sample(files, 6)]
    records = [one for module in modules for one in module.records if one.kind is Kind.FUNCTION]
    mutants = [(record, mutant) for record in records for mutant in mutants_of(None, record)]
    assert len(mutants) > 100
    for record, mutant in mutants:
        changed = type(record)(record.name, record.kind, mutant.source)
        assert ast.dump(parse_record(changed)) != ast.dump(parse_record(record))


def test_special_cases_and_removed_names_are_told(gate):
    code = "\n\ndef fee(cents):\n    if cents == 250:\n        return 17\n    return 0\n"
    assert gate.judge(with_tests(code, "fee(250) == 17"), whole=True).special_cased == ("calc:fee",)
    assert not gate.judge(with_tests(FEE, "fee(500) == 0"), whole=True).special_cased
    files = PROJECT | {"old.py": "class A:\n    def b(self): pass\ndef _c(): pass\nD = 1\n"}
    verdict = gate.judge(candidate(files, {"old.py": "D = 1\n"}), whole=True)
    assert (verdict.ok, verdict.removed) == (True, ("old:A",))


@pytest.mark.parametrize(
    ("source", "is_hollow"),
    [
        ("def half(a): return a / 2\ndef test_half(): assert half(4) == 2", True),
        ("from calc import add\ndef half(a): return a / 2\ndef test_half(): assert half(4)", True),
        ("from calc import add\ndef one(): return add(0, 1)\ndef test_one(): assert one()", False),
        (
            "import calc\ndef name(): return ''\ndef test_it(): assert calc.add.__name__ != name()",
            False,
        ),
        ("def text(): return open('calc.py').read()\ndef test_it(): assert text()", False),
    ],
)
def test_new_tests_of_their_own_function_are_no_evidence(gate, source, is_hollow):
    verdict = gate.judge(candidate(PROJECT, {"tests/test_new.py": source}), whole=True)
    assert [finding.name for finding in verdict.findings] == ["tests.test_new:half"] * is_hollow


def test_a_function_whose_test_is_gone_or_failing_is_untested(gate):
    gate.outcomes(candidate(PROJECT).base)
    for test in ("", "import calc\ndef test_add(): calc.add(1, 2); assert 0\n"):
        files = PROJECT | {"tests/test_calc.py": f"{test}def test_other(): pass\n"}
        verdict = gate.judge(candidate(files, {"calc.py": ("a + b", "b + a")}), whole=True)
        assert verdict.untested == ("calc:add",)


def test_code_that_a_new_test_may_run_in_another_process_is_not_called_untested_outright(tmp_path):
    root = make_project(tmp_path)
    call(root, "put", target="tool", source="def main():\n    return 0\n")
    command = 'python -c "import tool; tool.main()"'
    test = f"import os\n\ndef test_it():\n    assert not os.system({command!r})\n"
    call(root, "put", target="tests.test_tool", source=test)
    assert "unless in a process that a new one starts: tool:main" in command_line(root, "test").out
