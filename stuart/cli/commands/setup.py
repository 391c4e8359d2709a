"""Commands that start a project and keep it in order."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stuart.cli.app import SET_UP, Invocation, command
from stuart.cli.output import LISTED, Report, listing
from stuart.events import Notice
from stuart.layout import SETTINGS, Layout, NoProject
from stuart.wording import counted, listed

if TYPE_CHECKING:
    from stuart.store.history import Commit


@command(SET_UP, 'init --description "A command-line expense ledger"')
def init(
    invocation: Invocation,
    name: Annotated[str | None, typer.Option(help="Default: the folder's name.")] = None,
    description: Annotated[str | None, typer.Option(help="The planner reads this.")] = None,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="This folder is the tree. Implies --local-db.")
    ] = False,
    local_db: Annotated[
        bool, typer.Option("--local-db", help="Keep the database out of git.")
    ] = False,
) -> Report:
    """Start a project in this folder."""
    from stuart.sync.setup import init

    layout = init(
        invocation.directory,
        name=name,
        description=description,
        in_place=in_place,
        local_db=local_db,
        emit=invocation.view,
    )
    has_files = layout.in_place or any(layout.tree.iterdir())
    following = "`stuart import`" if has_files else '`stuart ask "..."`, or `stuart import PATH`'
    data = {"root": str(layout.root), "in_place": layout.in_place, "local_db": layout.local_db}
    return Report(data, f"{layout.root} is a Stuart project. Next: {following}.")


@command(SET_UP, "import ../shop")
def import_(
    invocation: Invocation,
    path: Annotated[
        Path | None, typer.Argument(help="Default: the tree as it now is on disk.")
    ] = None,
) -> Report:
    """Take in existing code. Runs none of it, and is logged as untested."""
    from stuart.sync.importing import import_folder

    made = import_folder(invocation.workspace(), invocation.path(path) if path else None)
    data = {
        "commit": made.id if made else None,
        "changes": [entry._asdict() for entry in made.changes] if made else [],
    }
    return Report(data, _imported(made) if made else "Nothing to import: no file differs.")


@command(SET_UP, "render --force")
def render(
    invocation: Invocation,
    force: Annotated[bool, typer.Option("--force", help="Overwrite hand edits.")] = False,
) -> Report:
    """Write the tree from the database. Never undoes what git has committed."""
    from stuart.sync.drift import WAYS_FORWARD
    from stuart.sync.rendering import render

    result = render(invocation.workspace(), force=force)
    problems = []
    if result.edited:
        problems.append(f"{listed(result.edited)} was edited by hand. {WAYS_FORWARD}")
    if result.committed:
        problems.append(
            f"{listed(result.committed)} changed in a git commit. Take it in with `stuart import`."
        )
    text = f"Wrote {counted(len(result.written), 'file')}."
    if result.added:
        text += (
            f" Not in the database: {listed(result.added)}. Run `stuart import`, or delete them."
        )
    return Report(vars(result), text, error=" ".join(problems), exit_code=int(bool(problems)))


@command(SET_UP, "config backend ollama")
def config(
    invocation: Invocation,
    key: Annotated[str | None, typer.Argument(help="Default: show them all.")] = None,
    value: Annotated[str | None, typer.Argument(help="An empty value unsets it.")] = None,
    project: Annotated[bool, typer.Option("--project", help=f"Write to {SETTINGS}.")] = False,
) -> Report:
    """Show settings and where each came from, or set one."""
    from stuart import settings

    if key is not None and value is not None:
        file = settings.save(key, value, Layout.find(invocation.directory) if project else None)
        return Report(
            {"key": key, "file": str(file)}, f"{'Set' if value else 'Unset'} {key} in {file}."
        )
    layout = optional_layout(invocation)
    if layout and (notice := settings.ignored_in_project(layout)):
        invocation.view(Notice(notice))
    found = settings.described(layout, key)
    lines = (
        f"{name} = {json.dumps(shown['value'])}  ({shown['source']})"
        for name, shown in found.items()
    )
    return Report({"settings": found}, "\n".join(lines))


@command(SET_UP, "install")
def install(invocation: Invocation) -> Report:
    """Install the project's declared dependencies into an environment that Stuart manages."""
    from stuart.execution.environment.install import install_declared

    workspace = invocation.workspace()
    installed = install_declared(workspace.layout, workspace.tree, workspace.emit)
    text = (
        f"The tests' environment is ready, with {counted(len(installed), 'package')} from Stuart."
    )
    return Report({"installed": installed}, text)


@command(SET_UP, "doctor")
def doctor(invocation: Invocation) -> Report:
    """Examine the interpreter, pytest, sandbox, git, database and model. Contacts nothing."""
    from stuart.doctor import examine

    found = examine(optional_layout(invocation))
    failing = ", ".join(one.topic for one in found if not one.ok)
    data = {"ok": not failing, "checks": [vars(one) for one in found]}
    error = f"See to: {failing}." if failing else ""
    return Report(data, "\n".join(map(str, found)), error=error, exit_code=2 if failing else 0)


def optional_layout(invocation: Invocation) -> Layout | None:
    """The project here, for commands that also work outside one."""
    try:
        return Layout.find(invocation.directory)
    except NoProject:
        return None


def _imported(made: "Commit") -> str:
    head = f"Imported {counted(len(made.changes), 'record')} as commit {made.id}, untested."
    return head if len(made.changes) > LISTED else f"{head}\n{listing(made.changes)}"
