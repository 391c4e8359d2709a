"""A real gate on small sample projects."""

import shutil
import socketserver
import threading
from contextlib import contextmanager
from textwrap import dedent

from stuart.events import SuiteRan
from stuart.execution.executor import Executor
from stuart.gate.gate import Gate
from stuart.gate.judging.session import GateState
from stuart.gate.pytest.worker.protocol import RunPlan
from stuart.gate.verdict import Candidate
from stuart.index.index import Index
from stuart.layout import Layout
from stuart.settings import Settings
from tests.support.trees import edited, tree_of

CALC = """\
def add(a, b):
    return a + b


def double(a):
    return a * 2
"""
TEST_CALC = """\
from calc import add, double


def test_add():
    assert add(1, 2) == 3


def test_double():
    assert double(4) == 8
"""
PROJECT = {"calc.py": CALC, "tests/test_calc.py": TEST_CALC}
ADD, DOUBLE = "tests/test_calc.py::test_add", "tests/test_calc.py::test_double"


@contextmanager
def gate_in(folder, **settings):
    """A real gate in a folder. Its `events` attribute lists what it has emitted."""
    layout, events = Layout(folder), []
    index, settings = Index(layout), Settings(**settings)
    executor = Executor(layout, settings, events.append)
    gate = Gate(layout, settings, index, executor, events.append)
    gate.events = events
    try:
        yield gate
    finally:
        gate.close()
        executor.close()
        index.close()


def candidate(files, changes=None, **more):
    """A change is a file's new text, None, or an (old, new) pair to replace in it."""
    files = {path: dedent(text) for path, text in files.items()}
    base = tree_of(files)
    return Candidate(base, changed(base, changes or {}), **more)


def changed(tree, changes):
    texts = {}
    for path, change in changes.items():
        if isinstance(change, tuple):
            assert change[0] in tree.get(path).text
            texts[path] = tree.get(path).text.replace(*change)
        else:
            texts[path] = change and dedent(change)
    return edited(tree, texts)


def forget(gate):
    """As if the gate had judged nothing, but with its worker still warm."""
    shutil.rmtree(gate._suite.cache_for(None).folder, ignore_errors=True)
    (gate._layout.state / "accepted.json").unlink(missing_ok=True)
    gate._suite._caches, gate._state = {}, GateState()
    gate.events.clear()
    return gate


def skip_reruns(gate):
    """Saves the runs that tell a real failure from a flaky one, where a test is not about them."""
    gate._state.should_rerun = lambda *_, final: False
    return gate


def outcomes_in(gate, tree, places):
    """Each test's status in some files or folders of a tree."""
    folders = tuple(f"{place}/" for place in places)
    files = [path for path in tree.stamps if path.startswith(folders)]
    run = gate._suite.run(tree, RunPlan([*places, *files]), "scoped")
    return {node: outcome.status for node, outcome in run.outcomes.items()}


def scopes(gate):
    """The scope of each test run since the last call."""
    ran = [event.scope for event in gate.events if isinstance(event, SuiteRan)]
    gate.events.clear()
    return ran


@contextmanager
def oracle(answers, then="y"):
    """A loopback server that tells a test whether to pass. Yields the code that asks it."""
    remaining = answers if isinstance(answers, list) else list(answers)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall((remaining.pop(0) if remaining else then).encode())

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield (
                "import socket\ndef luck():\n"
                f"    with socket.create_connection({server.server_address}) as connection:\n"
                "        return connection.recv(1) == b'y'\n"
            )
        finally:
            server.shutdown()


def with_baseline(gate, draft):
    """As after an earlier commit."""
    gate.outcomes(draft.base)
    gate.events.clear()
    return gate
