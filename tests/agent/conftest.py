import pytest

from tests.support.projects import make_project


@pytest.fixture
def shop(tmp_path):
    return make_project(tmp_path / "shop")
