import pytest

from stuart.execution.executor import Executor
from stuart.layout import Layout
from stuart.settings import Settings


@pytest.fixture
def executor_with(tmp_path):
    executors = []

    def make(emit=lambda event: None, **settings):
        (tmp_path / "project").mkdir(exist_ok=True)
        executors.append(Executor(Layout(tmp_path / "project"), Settings(**settings), emit))
        return executors[-1]

    yield make
    for executor in executors:
        executor.close()
