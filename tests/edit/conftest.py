import pytest

from stuart.edit.advice import advise
from stuart.index.index import Index
from stuart.layout import Layout
from tests.support.trees import tree_of


class EditedTree:
    """A tree that takes edits one after another."""

    def __init__(self, index, files):
        self.index = index
        self.base = self.before = self.tree = tree_of(files)

    def do(self, operation, *arguments):
        return self.take(operation(self.tree, self.index, *arguments))

    def take(self, edit):
        self.edit, self.before, self.tree = edit, self.tree, self.tree.changed(edit.changes)
        return edit

    def advice(self):
        return advise(self.before, self.tree, self.index, self.edit)

    def __getitem__(self, path):
        return self.tree.get(path).data.decode()

    def run(self, path="m.py"):
        names = {"__name__": "__main__"}
        exec(compile(self.tree.get(path).data, path, "exec"), names)
        return names


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    index = Index(Layout(tmp_path_factory.mktemp("index")))
    yield index
    index.close()


@pytest.fixture
def project_of(index):
    return lambda files: EditedTree(
        index, {"m.py": files} if isinstance(files, str | bytes) else files
    )
