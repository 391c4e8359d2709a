"""Commands that start a project and keep it in order."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from stuart.cli.app import Invocation, command, option
from stuart.cli.output import Report
from stuart.project import Project
from stuart.results import Result


@command("demo")
def demo(
    invocation: Invocation,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")] = Path(
        "stuart-demo"
    ),
) -> Report:
    """Watch a real ask on a small new project. The replies are recorded: no key, no network."""
    from stuart.cli.ask_view import AskView, report_of

    invocation.view = AskView()
    result = Project.demo(folder, on_event=invocation.view)
    following = (
        f"\n\nNext, try:\n  cd {shlex.quote(str(result.root))}\n  stuart log\n"
        f"  stuart show {result.record}\n"
        '  stuart ask "your own request"    # with a provider\'s API key, or Ollama'
    )
    report = report_of(result)
    return replace(report, text=report.text + following)


@command("adopt")
def adopt(invocation: Invocation) -> Report:
    """Import and install an existing repository, and run its suite. No tracked file changes."""
    return invocation.report_on_stdout(invocation.project().adopt())


@command('init --description "A command-line expense ledger"')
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
    project = Project.init(invocation.directory, on_event=invocation.view, **invocation.arguments)
    has_files = project.in_place or any(project.tree_folder.iterdir())
    is_behind = has_files and (project.local_db or project.status().drift)
    following = "`stuart import`" if is_behind else '`stuart ask "..."`, or `stuart import PATH`'
    data = {"root": str(project.root), "in_place": project.in_place, "local_db": project.local_db}
    return Report(data, f"{project.root} is a Stuart project. Next: {following}.")


@command("import ../shop")
def import_(
    invocation: Invocation,
    path: Annotated[
        Path | None, typer.Argument(help="Default: the tree as it now is on disk.")
    ] = None,
) -> Result:
    """Take in existing code. Runs none of it, and is logged as untested."""
    return invocation.project().import_(path)


@command("render --force")
def render(
    invocation: Invocation,
    force: Annotated[bool, typer.Option("--force", help="Overwrite hand edits.")] = False,
) -> Result:
    """Write the tree from the database. Never undoes what git has committed."""
    return invocation.project().render(force=force)


@command("config backend ollama")
def config(
    invocation: Invocation,
    key: Annotated[str | None, typer.Argument(help="Default: show them all.")] = None,
    value: Annotated[str | None, typer.Argument(help="An empty value unsets it.")] = None,
    project: Annotated[bool, typer.Option("--project", help="Write to stuart.toml.")] = False,
    local: Annotated[
        bool, typer.Option("--local", help="For you, in this repository and its worktrees alone.")
    ] = False,
) -> Result:
    """Show settings and where each came from, or set one."""
    return invocation.project().config(key, value, project=project, local=local)


@command("install --extra postgres")
def install(
    invocation: Invocation,
    extra: Annotated[list[str] | None, typer.Option(help="Also this extra, from now on.")] = None,
    group: Annotated[list[str] | None, typer.Option(help="Also this group, from now on.")] = None,
    with_: Annotated[
        list[str] | None, typer.Option("--with", help="Also this package, from now on.")
    ] = None,
) -> Result:
    """Build the tests' environment with uv. One of your own is used, and never changed."""
    return invocation.project().install(extra=extra or (), group=group or (), with_=with_ or ())


@command("doctor")
def doctor(
    invocation: Invocation,
    model: Annotated[bool, option("Make one small real call to each model, with a tool.")] = False,
) -> Result:
    """Examine the interpreter, pytest, sandbox, git, database and model."""
    return invocation.project().doctor(model=model)
