import pytest

from stuart.lab.attempt import attempt


@pytest.fixture(autouse=True)
def without_plugins(monkeypatch):
    """Those installed here take a sixth of an ask's time, and a run drops the `env` setting."""

    def attempt_without_plugins(job):
        variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        settings = job.conditions.settings.model_copy(update={"env": variables})
        conditions = job.conditions.model_copy(update={"settings": settings})
        return attempt(job.model_copy(update={"conditions": conditions}))

    monkeypatch.setattr("stuart.lab.pools.attempt", attempt_without_plugins)
