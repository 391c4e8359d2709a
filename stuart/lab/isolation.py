"""The conditions under which a model's code runs in an experiment."""

from collections.abc import Iterable
from pathlib import Path

from stuart.errors import StuartError
from stuart.execution.executor import Executor
from stuart.execution.sandbox import bubblewrap
from stuart.lab.problem import SHIPPED
from stuart.settings import Settings

MEMORY_MB = 256
SECONDS = 30
_PROJECT_SETTINGS = {
    *("name", "description", "python", "pytest_args", "test_folder", "checks", "format"),
    *("extras", "groups", "packages", "env", "pass_env", "ports", "services"),
    "ignored_files",
}


def for_experiments(settings: Settings) -> Settings:
    """Keep the user's model and caps, and fix the gate's settings so that scores compare."""
    fixed = {
        "memory_mb": MEMORY_MB,
        "test_timeout": SECONDS,
        "mypy": False,
        "network": False,
        "git": False,
        "sandbox": "off" if settings.sandbox == "off" else "require",
    }
    kept = settings.model_dump(exclude=_PROJECT_SETTINGS, exclude_unset=True)
    return Settings.model_validate(kept | fixed)


def require_sandbox(settings: Settings) -> None:
    if settings.sandbox != "off" and (problem := bubblewrap.problem()):
        raise StuartError(
            f"This runs a model's code unattended, and {problem}. {bubblewrap.remedy()} "
            "To run it with no isolation instead, set `stuart config sandbox off`."
        )


def hide_from_sandbox(executor: Executor, paths: Iterable[Path]) -> None:
    """Hide the shipped problems and these paths from the sandbox."""
    executor.hidden += [SHIPPED, *paths]
