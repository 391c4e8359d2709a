"""Record names, for the shell to complete."""

import os
from pathlib import Path

from stuart.errors import StuartError
from stuart.layout import Layout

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
    from stuart.workspace.workspace import Workspace

    try:
        tree = Workspace(Layout.find(Path())).tree
        place, colon, _ = incomplete.partition(":")
        target = tree.find(place) if colon else None
        if target and (module := tree.module(target.path)):
            names = [f"{place}:{record.name}" for record in module.records[1:]]
        else:
            names = [tree.name_of(path) for path in tree.stamps]
    except StuartError:
        return []
    return [name for name in names if name.startswith(incomplete) and "@" not in name][:_MOST]
