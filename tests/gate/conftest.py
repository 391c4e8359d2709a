import pytest

from tests.support.environments import PYTEST, bare_python
from tests.support.gates import forget, gate_in


@pytest.fixture(scope="session")
def lean_python(tmp_path_factory):
    """An interpreter with pytest and none of the plugins that slow its start."""
    return bare_python(tmp_path_factory.mktemp("environment"), *PYTEST)


@pytest.fixture(scope="session")
def warm_gate(tmp_path_factory, lean_python):
    with gate_in(tmp_path_factory.mktemp("project"), python=lean_python) as gate:
        yield gate


@pytest.fixture
def gate(warm_gate):
    return forget(warm_gate)


@pytest.fixture(scope="session")
def warm_networked(tmp_path_factory, lean_python):
    with gate_in(tmp_path_factory.mktemp("project"), python=lean_python, network=True) as gate:
        yield gate


@pytest.fixture
def networked(warm_networked):
    return forget(warm_networked)
