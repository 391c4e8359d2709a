"""A scripted model that has been shown the answers. It checks the harness, and measures nothing."""

import ast
from contextlib import contextmanager

import pytest

from stuart.lab import sets
from stuart.lab.problem import HIDDEN_TESTS
from stuart.records.tree import dotted_name
from tests.support.model_server import ModelServer, Received

DONE = ("done", {"summary": "done"})
SHIPPED = {problem.id: problem for problem in sets.load()}


def text_of(body):
    return Received("", "", body, None).text


def changed(problem):
    """The reference's changed files, new ones first."""
    paths = [path for path, text in problem.reference.items() if problem.start.get(path) != text]
    return sorted(paths, key=lambda path: path in problem.start)


def hollow(problem):
    """A wrong answer that the gate accepts: new functions do nothing, and old ones stay."""
    files = dict(problem.start)
    for path in changed(problem):
        if path in files:
            files[path] += "\n\nATTEMPTED = True\n"
            continue
        functions = ast.parse(problem.reference[path]).body
        names = [
            node.name for node in functions if isinstance(node, ast.FunctionDef | ast.ClassDef)
        ]
        files[path] = "\n\n".join(f"def {name}(*a, **k):\n    return None\n" for name in names)
    return files


class Solver:
    """`is_right(problem, prompt)` decides between the reference and a hollow answer.

    With `tester`, the plan is a feature, and the tester writes the hidden tests.
    """

    def __init__(self, problems, is_right=lambda problem, prompt: True, *, tester=False):
        self.problems, self.is_right, self.tester = list(problems), is_right, tester

    def problem_in(self, prompt):
        return next(problem for problem in self.problems if problem.request in prompt)

    def __call__(self, role, body):
        prompt = text_of(body)
        problem = self.problem_in(prompt)
        if role == "planner":
            kind = "feature" if self.tester else "chore"
            task = {"title": "Do it", "detail": problem.request, "kind": kind}
            return [("submit_plan", {"tasks": [task]})]
        if role == "architect":
            existing = [path for path in changed(problem) if path in problem.start]
            return [("select", {"names": existing})]
        if role == "tester":
            source = problem.tests[HIDDEN_TESTS]
            return [("put", {"target": "tests.test_new", "source": source}), DONE]
        if role == "reflector":
            return [("lesson", {"text": "None."})]
        if role == "supervisor":
            return [("verdict", {"action": "give_up", "note": "The script has no other answer."})]
        files = problem.reference if self.is_right(problem, prompt) else hollow(problem)
        is_baseline = any(tool["function"]["name"] == "write_file" for tool in body["tools"])
        edit = _as_file if is_baseline else _as_records
        return [
            *(edit(path, problem.start.get(path), files[path]) for path in changed(problem)),
            DONE,
        ]


def _as_file(path, old, new):
    return "write_file", {"path": path, "text": new}


def _as_records(path, old, new):
    if old is None:
        return "put", {"target": dotted_name(path), "source": new}
    return "patch", {"name": path, "old": old, "new": new}


@contextmanager
def serving(script):
    """A model server that is also the configured one, for this process and its children."""
    with ModelServer(script) as server, pytest.MonkeyPatch.context() as environment:
        environment.setenv("STUART_BACKEND", "compatible")
        environment.setenv("STUART_BASE_URL", server.url)
        environment.setenv("STUART_MODEL", "scripted")
        yield server


def write_set(folder, count):
    """A set of tiny problems in Stuart's own format. Returns them."""
    folder.mkdir(parents=True)
    for number in range(count):
        (folder / f"times-{number}.toml").write_text(
            f'''difficulty = "{"easy" if number % 2 else "hard"}"
request = "In a module calc, write times(x), which multiplies by {number + 2}."
tests = """
from calc import times

def test_unseen():
    assert times(1000003) == {1000003 * (number + 2)}
"""
[[reference]]
path = "calc.py"
new = "def times(x):\\n    return x * {number + 2}\\n"
'''
        )
    return sets.load(folder)
