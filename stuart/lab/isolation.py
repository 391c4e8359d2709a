"""The conditions under which a model's code runs in an experiment."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from stuart.errors import StuartError
from stuart.execution.executor import Executor
from stuart.execution.sandbox import bubblewrap
from stuart.lab.problem import SHIPPED
from stuart.layout import Layout
from stuart.settings import Settings, stated, validated

MEMORY_MB = 256
SECONDS = 30
_PROJECT_SETTINGS = {
    *("name", "description", "python", "pytest_args", "test_folder", "checks", "format"),
    *("extras", "groups", "packages", "env", "pass_env", "ports", "services"),
    "ignored_files",
}
_LIMITS = {"memory_mb", "test_timeout", "mypy", "network", "git"}
# Another interpreter has the user's repository installed, and a file from there may hold answers.
_OF_A_REAL_PROJECT = (_PROJECT_SETTINGS | _LIMITS) - {"python", "ignored_files", "git"}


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


def for_a_real_project(
    settings: Settings, origin: Path | None, implied: Mapping[str, str]
) -> Settings:
    """The run's model and caps, with the gate as the user would have it in `origin`."""
    found: dict[str, tuple[object, str]] = {key: (text, "adopt") for key, text in implied.items()}
    found |= stated(Layout.at(origin)) if origin else {}
    own = {key: found[key] for key in found if key.partition(".")[0] in _OF_A_REAL_PROJECT}
    kept = settings.model_dump(exclude=_LIMITS, exclude_unset=True)
    return Settings.model_validate(kept | validated(own).model_dump(exclude_unset=True))


def require_sandbox(settings: Settings) -> None:
    if settings.sandbox != "off" and (problem := bubblewrap.problem()):
        raise StuartError(
            f"This runs a model's code unattended, and {problem}. {bubblewrap.remedy()} "
            "To run it with no isolation instead, set `stuart config sandbox off`."
        )


def hide_from_sandbox(executor: Executor, paths: Iterable[Path]) -> None:
    """Hide the shipped problems and these paths from the sandbox."""
    executor.hidden += [SHIPPED, *paths]
