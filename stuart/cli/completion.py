"""Record names, for the shell to complete."""

import os

from stuart.errors import StuartError
from stuart.project import Project

_MOST = 200


def after_colon_in_bash() -> list[str] | None:
    """Bash cuts `module:name` into three words, and completes only the last. None elsewhere."""
    if os.environ.get("_STUART_COMPLETE") != "complete_bash":
        return None
    words = os.environ["COMP_WORDS"].split("\n")[: int(os.environ["COMP_CWORD"]) + 1]
    match words:
        case [*_, place, ":", _] | [*_, place, ":"] if words[-1]:
            typed = words[-1].removeprefix(":")
            return [name.partition(":")[2] for name in record_names(f"{place}:{typed}")]
    return None


def record_names(incomplete: str) -> list[str]:
    try:
        return Project().complete(incomplete)[:_MOST]
    except StuartError:
        return []
