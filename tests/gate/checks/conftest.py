import pytest

from stuart.execution.executor import Executor
from stuart.gate.checks.findings import findings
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
    index = Index(Layout(tmp_path))

    def run(files, changes, *, mypy=False, commands=(), **settings):
        base = tree_of(files)
        tree = edited(base, changes)
        found = findings(
            executor, index, Settings(**settings), base, tree, mypy=mypy, commands=commands
        )
        return [(finding.name, finding.message) for finding in found]

    yield run
    index.close()
