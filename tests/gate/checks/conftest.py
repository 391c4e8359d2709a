import pytest

from stuart.gate.bench import Bench
from stuart.gate.checks.findings import findings
from stuart.index.index import Index
from stuart.layout import Layout
from stuart.settings import Settings
from tests.support.trees import edited, tree_of


@pytest.fixture
def bench(tmp_path):
    with Bench(Layout(tmp_path), Settings()) as bench:
        yield bench


@pytest.fixture
def check(bench, tmp_path):
    """The (name, message) of each finding when `changes` are made to `files`."""
    index = Index(Layout(tmp_path))

    def run(files, changes, *, mypy=False, commands=(), **settings):
        base = tree_of(files)
        tree = edited(base, changes)
        found = findings(
            bench, index, Settings(**settings), base, tree, mypy=mypy, commands=commands
        )
        return [(finding.name, finding.message) for finding in found]

    yield run
    index.close()
