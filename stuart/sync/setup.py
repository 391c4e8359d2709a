"""Start a project."""

import os
import shutil
from contextlib import suppress
from importlib import resources
from pathlib import Path

import tomlkit

from stuart.errors import StuartError
from stuart.events import Emit, Notice, ignore
from stuart.git import Repository
from stuart.layout import (
    DATABASE,
    RENDERED,
    SETTINGS,
    GitFolders,
    Layout,
    read_text,
    require_no_link,
    write_atomically,
)
from stuart.records.roots import SETTINGS_FILES
from stuart.store.store import Store
from stuart.sync import git_setup
from stuart.sync.checkout import Checkout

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
    previous = Layout.at(root)
    has_commits = previous.database.exists() and Store(previous.database).head() is not None
    if in_place and not previous.in_place and has_commits:
        raise StuartError(
            f"This project already keeps its code in {RENDERED}/. "
            "Run `stuart init --in-place` in a repository that does not use Stuart yet."
        )
    is_new = not previous.settings.exists()
    if in_place and not (previous.in_place or is_new):
        _remove_rendered_layout(previous)
    stated = {"name": name, "description": description, "in_place": in_place, "local_db": local_db}
    written = _write_settings(previous, stated)
    layout = Layout.at(root)
    repository = Repository.containing(root)
    if not layout.database.exists():
        Store.create(layout.database, layout.scratch("next.db"))
    if layout.in_place:
        if repository:
            git_setup.hide_from_git(repository)
        return layout

    layout.tree.mkdir(exist_ok=True)
    if is_new and not os.path.lexists(root / GUIDE):
        write_atomically(root / GUIDE, _guide())
        written.append(GUIDE)
    for file, lines in git_setup.shared_rules(local_db=layout.local_db).items():
        if git_setup.add_lines(root / file, lines):
            written.append(file)
    Checkout(layout).update_uncommitted(add=written)
    if is_new and has_code_beside(layout):
        emit(Notice(f"The code here is not in {RENDERED}/. To work on it, run `stuart adopt`."))
    if repository and not layout.local_db:
        git_setup.show_database_as_text(repository)
    elif repository and repository.paths("ls-files", "--", DATABASE):
        repository.run("update-index", "--force-remove", "--", DATABASE)
        repository.stage(written)
        emit(Notice(f"Staged the removal of {DATABASE} from git. Finish with `git commit`."))
    return layout


def has_code_beside(layout: Layout) -> bool:
    """Whether a project has nothing in `rendered/` yet, in a folder where git tracks Python."""
    is_empty = not (layout.in_place or any(layout.tree.glob("*")))
    repository = Repository.containing(layout.root) if is_empty else None
    return (
        any(path.endswith(".py") for path in repository.paths("ls-files")) if repository else False
    )


def require_top_of_project(folder: Path) -> None:
    """Refuse a part of a project, whose tests would lie outside it and so never gate it."""
    git, is_package = GitFolders.around(folder), (folder / "__init__.py").exists()
    if git is None or (_starts_project(folder) and not is_package):
        return
    above = [parent for parent in folder.parents if parent.is_relative_to(git.top)]
    if top := next(filter(_starts_project, above), git.top if above and is_package else None):
        raise StuartError(
            f"{folder} is a part of the project in {top}. Run `stuart adopt` there. To make this "
            "folder a project of its own, run `stuart init --in-place` first."
        )


def _starts_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (*SETTINGS_FILES, "requirements.txt"))


def join_worktree(layout: Layout) -> None:
    """Give a new git worktree a copy of another's local database. It then follows git as usual."""
    for twin in layout.twins:
        if (twin / DATABASE).is_file():
            require_no_link(twin / DATABASE)
            copy = layout.scratch(f"copy-{os.getpid()}.db")
            shutil.copyfile(twin / DATABASE, copy)
            copy.replace(layout.database)
            return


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


def _guide() -> bytes:
    return resources.files(__package__).joinpath(GUIDE).read_bytes()


def _remove_rendered_layout(previous: Layout) -> None:
    """Remove what an earlier plain `init` wrote, so that an in-place project leaves no trace."""
    checkout = Checkout(previous)
    uncommitted = checkout.uncommitted()
    for file, lines in git_setup.shared_rules(local_db=previous.local_db).items():
        if file in uncommitted:
            git_setup.remove_lines(previous.root / file, lines)
    guide = previous.root / GUIDE
    if GUIDE in uncommitted and guide.is_file() and guide.read_bytes() == _guide():
        guide.unlink()
    with suppress(OSError):
        previous.tree.rmdir()
    checkout.update_uncommitted(remove=uncommitted)
