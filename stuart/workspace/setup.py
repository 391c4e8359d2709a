"""Start a project."""

import re
from importlib import resources
from pathlib import Path

import tomlkit

from stuart.errors import StuartError
from stuart.git import Repository
from stuart.layout import DATABASE, RENDERED, SETTINGS, STATE, Layout, read_text, write_atomically
from stuart.store.store import Store
from stuart.workspace.publish import owe_to_git, show_database_as_text

GUIDE = "CONTRIBUTING.md"


def init(
    root: Path,
    *,
    name: str | None = None,
    description: str | None = None,
    in_place: bool = False,
    local_db: bool = False,
) -> Layout:
    """Make whatever a project lacks. Running it again changes only what it is asked to."""
    root = root.resolve()
    root.mkdir(parents=True, exist_ok=True)
    was = Layout.at(root)
    has_commits = was.database.exists() and Store(was.database).head() is not None
    if in_place and not was.in_place and has_commits:
        raise StuartError(
            f"This project already keeps its code in {RENDERED}/. "
            "Run `stuart init --in-place` in a repository that does not use Stuart yet."
        )
    stated = {"name": name, "description": description, "in_place": in_place, "local_db": local_db}
    written = _write_settings(was, stated)
    layout = Layout.at(root)
    repository = Repository.holding(root)
    if not layout.database.exists():
        Store.create(layout.database, layout.scratch("next.db"))
    if layout.in_place:
        if repository:
            _hide_from_git(repository)
        return layout

    layout.tree.mkdir(exist_ok=True)
    if not (root / GUIDE).exists():
        write_atomically(root / GUIDE, resources.files(__package__).joinpath(GUIDE).read_bytes())
        written.append(GUIDE)
    attributes = [f"/{DATABASE} -text -merge diff=stuart", f"/{RENDERED}/** -text"]
    ignored = [f"{STATE}/", *[f"/{DATABASE}"] * layout.local_db]
    for file, lines in ((".gitattributes", attributes), (".gitignore", ignored)):
        written += [file] * _add_lines(root / file, lines)
    owe_to_git(layout, written)
    if repository and layout.local_db:
        repository.run("update-index", "--force-remove", "--", DATABASE)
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


def _hide_from_git(repository: Repository) -> None:
    """Through this clone's own exclude file, so that teammates see no trace of Stuart."""
    prefix = re.sub(r"([*?\[\\])", r"\\\1", repository.ask("rev-parse", "--show-prefix") or "")
    exclude = repository.own_file("info/exclude")
    exclude.parent.mkdir(exist_ok=True)
    _add_lines(exclude, [f"/{prefix}{name}" for name in (DATABASE, SETTINGS, f"{STATE}/")])


def _add_lines(path: Path, lines: list[str]) -> bool:
    data = path.read_bytes() if path.exists() else b""
    missing = [line for line in map(str.encode, lines) if line not in data.splitlines()]
    if missing:
        separator = b"\n" if data and not data.endswith(b"\n") else b""
        write_atomically(path, data + separator + b"\n".join(missing) + b"\n")
    return bool(missing)
