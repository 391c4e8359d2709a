import gzip
import json

import pytest

from stuart.errors import StuartError
from stuart.lab import external_sets
from stuart.lab.isolation import for_experiments
from stuart.lab.padding import padding
from stuart.lab.profiles import write_files
from stuart.lab.scoring import blobs, score
from stuart.lab.sets import load
from stuart.records.model import Kind
from stuart.records.split import read_file
from stuart.records.tree import Tree
from stuart.settings import Settings

TASK = {
    "task_id": "Sample/0",
    "prompt": 'def twice(x):\n    return 2 * x\n\n\ndef half(x):\n    """Undo twice."""\n',
    "entry_point": "half",
    "canonical_solution": "    return x // 2\n",
    "test": "METADATA = {}\n\ndef check(candidate):\n    assert candidate(twice(4)) == 4\n",
}
ENTRY = {
    "problem_id": 7,
    "description": "Negate a number.",
    "function_signature": "def negate(x: int) -> int:",
    "test_code": "from solution import negate\n\ndef test_it():\n    assert negate(1) == -1\n",
    "difficulty": "Easy",
}
TEST, MAIN = "def test_it(): ", "\nif __name__ == '__main__': "
EXERCISE_TEST = """import unittest
from cases import CASES
from gong import ring

class GongTest(unittest.TestCase):
    def test_rings(self):
        for times, sound in CASES:
            with self.subTest(times):
                self.assertEqual(ring(times), sound)

    @unittest.skip("extra credit")
    def test_more(self):
        self.fail()
"""


def passes(problem, files):
    solution = Tree.of(blobs(problem.start | files).values())
    return score(problem, solution, for_experiments(Settings(sandbox="off"))).passed


def exercise(meta, instructions, **files):
    config = {"files": {"solution": ["gong.py"], "test": ["gong_test.py"]} | files}
    return {
        f"{meta}/config.json": json.dumps(config),
        f"{meta}/example.py": "SECRET = 1\n",
        instructions: "Ring the gong.",
        "gong.py": "def ring(times):\n    pass\n",
        "gong_test.py": EXERCISE_TEST,
        "cases.py": "CASES = [(1, 'dong'), (2, 'dongdong')]\n",
    }


def test_human_eval_is_checked_with_the_prompts_own_helpers(tmp_path):
    line = json.dumps(TASK).encode() + b"\r\n\n"
    (tmp_path / "set.jsonl").write_bytes(line)
    (tmp_path / "set.jsonl.gz").write_bytes(gzip.compress(line))
    [problem] = load(tmp_path / "set.jsonl")
    assert [problem] == load(tmp_path / "set.jsonl.gz")
    assert "Undo twice" in problem.request and "candidate" not in problem.request
    assert passes(problem, problem.reference)
    assert not passes(problem, {"solution.py": "def twice(x): return x\ndef half(x): return x\n"})


def test_a_prompt_with_no_docstring_can_be_solved(tmp_path):
    task = TASK | {"prompt": TASK["prompt"].partition('    """')[0]}
    [problem] = load(write_files(tmp_path, {"a.jsonl": json.dumps(task)}) / "a.jsonl")
    assert passes(problem, problem.reference) and not passes(problem, {})


@pytest.mark.parametrize("name", ["a.json", "a.json.gz", "a.jsonl", "a.jsonl.gz"])
def test_either_kind_of_entry_is_read_from_either_kind_of_file(tmp_path, name):
    lines = "\r\n".join(map(json.dumps, [TASK, ENTRY]))
    data = (lines if ".jsonl" in name else json.dumps([TASK, ENTRY])).encode("utf-8-sig")
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    task, entry = load(tmp_path / name)
    assert (task.id, entry.id, entry.difficulty, entry.start) == ("Sample/0", "7", "easy", {})
    assert ENTRY["function_signature"] in entry.request


def test_a_file_in_another_encoding_is_named_as_such(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([ENTRY]), "utf-16")
    with pytest.raises(StuartError, match="Save it as UTF-8"):
        load(tmp_path / "a.json")


def listed(folder, test_code):
    entry = ENTRY | {
        "test_code": f"import sys, pytest, unittest\nfrom solution import *\n{test_code}"
    }
    return load(write_files(folder, {"a.json": json.dumps([entry])}) / "a.json")[0]


@pytest.mark.parametrize(
    "test_code",
    [
        f"{TEST}assert negate(1) < 0",
        f"{TEST}assert negate(1) < 0{MAIN}pytest.main([__file__])",
        f"{TEST}assert negate(0) == 0{MAIN}assert negate(1) < 0",
        f"{TEST}assert negate(1) < 0{MAIN}print('Run this with pytest.')",
        f"{TEST}return negate(1) < 0{MAIN}sys.exit(0 if test_it() else 1)",
        f"if not negate: sys.exit(1)\n{TEST}assert negate(1) < 0",
        f"import asyncio\nasync {TEST}assert negate(1) < 0\nasyncio.run(test_it())",
        "sys.exit(0 if negate(1) < 0 else 1)",
        "def test_case(x, y): assert negate(x) == y\ntest_case(1, -1)",
        "class T(unittest.TestCase):\n def test_it(self): assert negate(1) < 0\nunittest.main()",
    ],
)
def test_test_code_may_be_for_pytest_or_a_script_or_both(tmp_path, test_code):
    problem = listed(tmp_path, test_code)
    assert passes(problem, {"solution.py": "def negate(x): return -x\ndef test_sign(x): pass\n"})
    assert not passes(problem, {"solution.py": "def negate(x): return x\n"})


@pytest.mark.parametrize("code", ["sys.exit(0)", "def negate(x): sys.exit()", "os._exit(0)"])
def test_only_a_script_itself_may_exit_with_success(tmp_path, code):
    problem = listed(tmp_path, "sys.exit(0 if negate(1) < 0 else 1)")
    assert not passes(problem, {"solution.py": f"import os, sys\n{code}\n"})


def test_an_exercism_track_gives_stubs_and_hides_the_rest(tmp_path):
    folder = write_files(
        tmp_path / "exercises/practice/gong", exercise(".meta", ".docs/instructions.md")
    )
    track = {"exercises": {"practice": [{"slug": "gong", "difficulty": 5}]}}
    (tmp_path / "config.json").write_text(json.dumps(track))
    [problem] = load(tmp_path)
    assert [problem] == load(folder) == load(folder.parent)
    assert (problem.id, problem.difficulty, list(problem.start)) == ("gong", "medium", ["gong.py"])
    assert passes(problem, {"gong.py": "def ring(times): return 'dong' * times\n"})
    assert not passes(problem, {"gong.py": "def ring(times): return 'dongdong'\n"})


def test_an_editors_files_are_shown_without_test_data_and_put_back(tmp_path):
    editor = ["contest.py", "gong_test_data.py"]
    files = exercise(".meta", ".docs/instructions.md", editor=editor) | {
        "contest.py": "SOUND = 'dong'\n",
        "gong_test_data.py": "from contest import SOUND\nCASES = [(2, SOUND * 2)]\n",
        "cases.py": "from gong_test_data import CASES\n",
    }
    [problem] = load(write_files(tmp_path, files))
    assert list(problem.start) == ["gong.py", "contest.py"]
    assert passes(problem, {"gong.py": "def ring(times): return 'dong' * times\n"})
    assert not passes(problem, {"gong.py": "def ring(_): return ''", "contest.py": "SOUND = ''"})


def test_a_projects_own_fixtures_serve_its_hidden_tests(tmp_path):
    conftest = "import pytest\\n@pytest.fixture\\ndef two(): return 2"
    files = {
        "projects/p.toml": f'[files]\n"conftest.py" = "{conftest}"',
        "a.toml": "request = 'r'\nproject = 'p'\ntests = 'def test_it(two): assert two == 2'",
    }
    assert passes(load(write_files(tmp_path, files))[0], {})


def test_a_downloaded_python_exercise_is_read_from_its_readme(tmp_path):
    other = {"files": {"solution": ["src/lib.rs"], "test": ["tests/gong.rs"]}}
    write_files(tmp_path / "rust/gong", {".exercism/config.json": json.dumps(other)})
    write_files(tmp_path / "python/gong", exercise(".exercism", "README.md"))
    [problem] = load(tmp_path)
    assert problem.request.startswith("Ring the gong.") and problem.difficulty == "unrated"


@pytest.mark.parametrize(
    "files, path, expected",
    [
        ({}, "nowhere", "There is no problem set"),
        ({}, ".", "Found no problems"),
        ({"a.csv": "x"}, "a.csv", "Found no problems"),
        ({"a.json": "[]"}, "a.json", "Found no problems"),
        ({"a.json": "{}"}, "a.json", "not a JSON list"),
        ({"a.json": "[" * 100_000}, "a.json", "is wrong"),
        ({"a.json": json.dumps([ENTRY, {"problem_id": 1}])}, "a.json", "Entry 2 .*description"),
        ({"a.json": json.dumps([ENTRY, ENTRY])}, "a.json", "2 problems named '7'"),
        ({"a.json": json.dumps([ENTRY | {"test_code": ""}])}, "a.json", "test_code"),
        ({"a.json": json.dumps([ENTRY | {"description": "\ud800"}])}, "a.json", "Entry 1"),
        ({"a.jsonl": json.dumps(TASK) + "\n{"}, "a.jsonl", "Line 2"),
        ({"a.jsonl": json.dumps(TASK | {"entry_point": "a;b"})}, "a.jsonl", "entry_point"),
        ({"a.jsonl": "[]"}, "a.jsonl", "not a JSON object"),
        ({"a.json": json.dumps([ENTRY | {"test_code": "solution("}])}, "a.json", "not Python"),
        (
            {
                path.replace("_test", "s"): text.replace("_test", "s")
                for path, text in exercise(".meta", "README.md").items()
            },
            ".",
            "none of its tests",
        ),
        ({"a.jsonl.gz": "plain"}, "a.jsonl.gz", "gzip"),
        (exercise(".meta", "README.md", solution=["../x.py"]), ".", "outside the exercise"),
        ({"a.toml": "request = 'r'"}, ".", "tests: Field required"),
        ({"a.toml": "request = 'r'\ntests = ''\nproject = 'p'"}, ".", "p.toml is missing"),
        ({"a.toml": "request='r'\ntests=''\nfaults=[{path='../a',new=''}]"}, ".", "plain path"),
        ({"a.toml": "request='r'\ntests=''\nfaults=[{path='a',old='x',new=''}]"}, ".", "once"),
    ],
)
def test_a_bad_set_gets_one_line_that_says_where(tmp_path, files, path, expected):
    with pytest.raises(StuartError, match=expected) as caught:
        load(write_files(tmp_path, files) / path)
    assert "\n" not in str(caught.value)


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(external_sets, "MAX_FILE_BYTES", 1 << 20)
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b"\n" * (2 << 20)))
    with pytest.raises(StuartError, match="over 1 MB"):
        load(tmp_path / "a.jsonl.gz")


@pytest.mark.parametrize("count", [0, 1, 20, 523])
def test_padding_is_exactly_that_many_records(count):
    files = padding(count, seed=count)
    records = [
        record for path, text in files.items() for record in read_file(path, text.encode()).records
    ]
    assert [record.kind for record in records if record.source] == [Kind.FUNCTION] * count
    assert files == padding(count, seed=count)
