import pytest

from tests.support.projects import make_project


@pytest.fixture
def root(tmp_path):
    return make_project(tmp_path / "shop")
