"""Start a project."""

import os
from contextlib import suppress
from importlib import resources
from pathlib import Path

import tomlkit

from stuart.errors import StuartError
from stuart.events import Emit, Notice, ignore
from stuart.git import Repository
from stuart.layout import DATABASE, RENDERED, SETTINGS, Layout, read_text, write_atomically
from stuart.store.store import Store
from stuart.sync.git_setup import (
    add_lines,
    hide_from_git,
    remove_lines,
    shared_rules,
    show_database_as_text,
)
from stuart.sync.owed import owe_to_git, owed_to_git, settle

GUIDE = "CONTRIBUTING.md"


def init(
    root: Path,
    *,
    name: str | None = None,
    description: str | None = None,
    in_place: bool = False,
    local_db: bool = False,
    emit: Emit = ignore,
) -> Layout:
    """Make whatever a project lacks. Running it again changes only what it is asked to."""
    root = root.resolve()
    _require_outside_a_tree(root)
    root.mkdir(parents=True, exist_ok=True)
    was = Layout.at(root)
    has_commits = was.database.exists() and Store(was.database).head() is not None
    if in_place and not was.in_place and has_commits:
        raise StuartError(
            f"This project already keeps its code in {RENDERED}/. "
            "Run `stuart init --in-place` in a repository that does not use Stuart yet."
        )
    is_new = not was.settings.exists()
    if in_place and not (was.in_place or is_new):
        _take_back_rendered_layout(was)
    stated = {"name": name, "description": description, "in_place": in_place, "local_db": local_db}
    written = _write_settings(was, stated)
    layout = Layout.at(root)
    repository = Repository.holding(root)
    if not layout.database.exists():
        Store.create(layout.database, layout.scratch("next.db"))
    if layout.in_place:
        if repository:
            hide_from_git(repository)
        return layout

    layout.tree.mkdir(exist_ok=True)
    if is_new and not os.path.lexists(root / GUIDE):
        write_atomically(root / GUIDE, _guide())
        written.append(GUIDE)
    for file, lines in shared_rules(local_db=layout.local_db).items():
        if add_lines(root / file, lines):
            written.append(file)
    owe_to_git(layout, written)
    if repository and layout.local_db:
        _untrack_database(repository, written, emit)
    elif repository:
        show_database_as_text(repository)
    return layout


def _write_settings(layout: Layout, stated: dict[str, str | bool | None]) -> list[str]:
    exists = layout.settings.exists()
    document = tomlkit.parse(read_text(layout.settings) if exists else "")
    values = {} if exists else {"name": layout.root.name}
    fresh = values | {
        key: value for key, value in stated.items() if value and value != document.get(key)
    }
    if not fresh:
        return []
    document.update(fresh)
    write_atomically(layout.settings, tomlkit.dumps(document).encode(errors="replace"))
    return [SETTINGS]


def _require_outside_a_tree(root: Path) -> None:
    for folder in (root, *root.parents):
        if folder.name == RENDERED and (folder.parent / DATABASE).is_file():
            raise StuartError(f"{folder} is a project's rendered tree. Work from {folder.parent}.")


def _untrack_database(repository: Repository, written: list[str], emit: Emit) -> None:
    if repository.paths("ls-files", "--", DATABASE):
        repository.run("update-index", "--force-remove", "--", DATABASE)
        repository.stage(written)
        emit(Notice(f"Staged the removal of {DATABASE} from git. Finish with `git commit`."))


def _guide() -> bytes:
    return resources.files(__package__).joinpath(GUIDE).read_bytes()


def _take_back_rendered_layout(was: Layout) -> None:
    """A plain `init` came first by mistake: in place, the team must see nothing of it."""
    owed = owed_to_git(was)
    for file, lines in shared_rules(local_db=was.local_db).items():
        if file in owed:
            remove_lines(was.root / file, lines)
    guide = was.root / GUIDE
    if GUIDE in owed and guide.is_file() and guide.read_bytes() == _guide():
        guide.unlink()
    with suppress(OSError):
        was.tree.rmdir()
    settle(was, owed)
