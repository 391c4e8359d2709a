"""Record names, for the shell to complete."""

from pathlib import Path

from stuart.errors import StuartError
from stuart.layout import Layout

_MOST = 200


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
