import os
import signal

import platformdirs
import pytest

from tests.support.copies import copy_of_project
from tests.support.environments import forbid_bubblewrap, needs_bubblewrap, needs_landlock
from tests.support.github import serving
from tests.support.warm import warm_shop

PROVIDERS = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "OPENROUTER_", "AZURE_")
# These folders' tests use the gate, but are about neither plugins nor flaky tests. The plugins
# that are installed here take a sixth of the time of an ask, and reruns most of a red verdict.
_ABOVE_THE_GATE = {
    "adapters",
    "agent",
    "cli",
    "editable",
    "github",
    "llm",
    "queue",
    "review",
    "team",
    "test_project.py",
    "tools",
    "workspace",
}
RULES_CACHE = platformdirs.user_cache_path("stuart") / "test-rules"
# A shell's background job ignores Ctrl-C, and so would each process that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def isolated_user(request, monkeypatch, tmp_path_factory):
    """No test sees the developer's settings, keys or git configuration."""
    home = tmp_path_factory.mktemp("user")
    for name in list(os.environ):
        if name.startswith(("STUART_", "GIT_DIR", "GIT_INDEX", "GIT_WORK", *PROVIDERS)):
            monkeypatch.delenv(name)
    for name in ("VISUAL", "EDITOR", "FORCE_COLOR", "VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("STUART_MUTATION_SECONDS", "0")
    folders = set(request.path.relative_to(request.config.rootpath).parts)
    # A test of the gate that needs a plugin makes its own gate, which reads no variable.
    if folders & {*_ABOVE_THE_GATE, "gate"}:
        monkeypatch.setenv("STUART_ENV", '{"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}')
    if folders & _ABOVE_THE_GATE:
        monkeypatch.setattr("stuart.gate.judging.reruns._RERUNS", 1)
    # No index, unless a test sets one up.
    monkeypatch.setenv("UV_OFFLINE", "1")
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(home / name.lower()))
    # The rules for secrets take seconds to compile, so all tests and workers share them.
    monkeypatch.setenv("KF_RULE_CACHE_DIR", str(RULES_CACHE))
    gitconfig = home / "gitconfig"
    gitconfig.write_text(
        "[user]\nname = Stuart tests\nemail = tests@stuart.invalid\n[init]\ndefaultBranch = main\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(gitconfig))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def root(tmp_path):
    return copy_of_project(tmp_path / "shop")


@pytest.fixture
def shop(tmp_path, tmp_path_factory):
    """As `root`, but an ask need not first run the suite."""
    with warm_shop(tmp_path, tmp_path_factory) as root:
        yield root


@pytest.fixture(
    params=[
        pytest.param("bubblewrap", marks=needs_bubblewrap),
        pytest.param("Landlock", marks=needs_landlock),
    ]
)
def isolation(request, tmp_path_factory, monkeypatch):
    """Runs a test under each kind of sandbox."""
    if request.param == "Landlock":
        forbid_bubblewrap(tmp_path_factory.mktemp("forbidding"), monkeypatch)
    return request.param


@pytest.fixture
def github(monkeypatch, tmp_path):
    with serving(monkeypatch, tmp_path) as served:
        yield served
