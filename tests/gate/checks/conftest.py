import pytest

from stuart.execution.executor import Executor
from stuart.gate.gate import Gate
from stuart.index.index import Index
from stuart.layout import Layout
from stuart.settings import Settings
from tests.support.trees import edited, tree_of


@pytest.fixture
def executor(tmp_path):
    with Executor(Layout(tmp_path), Settings()) as executor:
        yield executor


@pytest.fixture
def check(executor, tmp_path):
    """The (name, message) of each finding when `changes` are made to `files`."""
    layout = Layout(tmp_path)
    index = Index(layout)

    def run(files, changes, *, mypy=False, commands=(), **settings):
        base = tree_of(files)
        gate = Gate(layout, Settings(**settings), index, executor, mypy=mypy)
        found = gate.check(base, edited(base, changes), commands)
        return [(finding.name, finding.message) for finding in found]

    yield run
    index.close()
