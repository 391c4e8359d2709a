"""Tools that change the draft. The rewriting is imported only when one is called."""

from collections.abc import Callable
from typing import Annotated

from stuart.edit.edit import Edit
from stuart.errors import Refused
from stuart.records.tree import Tree
from stuart.tools.context import Sight, ToolContext
from stuart.tools.reading import Name
from stuart.tools.tool import ToolResult


def put(
    context: ToolContext,
    target: Annotated[str, "A module (shop.cart; created if missing) or class (shop.cart:Cart)."],
    source: Annotated[str, "Whole Python definitions, with any imports that they need."],
) -> ToolResult:
    """Add definitions, or replace those of the same name. Everything else stays as it is."""
    from stuart.edit.put import put

    # A refused put quotes the decorators that it would drop.
    if module := context.workspace.tree.find(target.partition(":")[0]):
        _require_sight(context, module.path)
    return _edit(context, lambda tree: put(tree, context.workspace.index, target, source))


def patch(
    context: ToolContext,
    name: Name,
    old: Annotated[str, "Exact text that occurs once in it."],
    new: Annotated[str, "The text to put there."],
) -> ToolResult:
    """Replace one piece of a record or text file. Best for small changes."""
    from stuart.edit.patch import patch

    # A refused patch quotes the nearest lines.
    _require_sight(context, context.locate(name).path)
    return _edit(context, lambda tree: patch(tree, context.workspace.index, name, old, new))


def remove(context: ToolContext, name: Name) -> ToolResult:
    """Delete a record, module or file that nothing uses."""
    from stuart.edit.remove import remove

    return _edit(context, lambda tree: remove(tree, context.workspace.index, name))


def rename(
    context: ToolContext, name: Name, new_name: Annotated[str, "The new identifier alone."]
) -> ToolResult:
    """Rename a definition and update every use and import, tests included."""
    from stuart.edit.rename import rename

    return _edit(context, lambda tree: rename(tree, context.workspace.index, name, new_name))


def move(
    context: ToolContext, name: Name, module: Annotated[str, "The module to move it to."]
) -> ToolResult:
    """Move a definition to another module and update every use and import, tests included."""
    from stuart.edit.move import move

    return _edit(context, lambda tree: move(tree, context.workspace.index, name, module))


def put_file(
    context: ToolContext,
    path: Annotated[str, "From the project's root, such as data/rates.csv."],
    text: Annotated[str, "The whole content."],
) -> ToolResult:
    """Write a file that is not Python."""
    from stuart.edit.put_file import put_file

    return _edit(context, lambda tree: put_file(tree, path, text))


def add_dependency(
    context: ToolContext, requirement: Annotated[str, "Such as requests>=2.31."]
) -> ToolResult:
    """Add a third-party package to pyproject.toml and install it, if a person allows that."""
    from stuart.workspace.dependencies import add_dependency

    workspace = context.workspace
    return _edit(
        context,
        lambda tree: add_dependency(
            workspace.layout,
            workspace.settings,
            tree,
            requirement,
            allowed=context.allow_install,
            emit=workspace.emit,
        ),
    )


def _require_sight(context: ToolContext, path: str) -> None:
    if context.sight(path) is not Sight.ALL:
        raise Refused(f"Your role may not read or change {path}. Edit another module.")


def _edit(context: ToolContext, make: Callable[[Tree], Edit]) -> ToolResult:
    from stuart.edit.advice import advise

    workspace = context.workspace
    with workspace.writing():
        before = workspace.tree
        edit = make(before)
        context.vet(edit)
        advice = advise(before, before.changed(edit.changes), workspace.index, edit)
        workspace.apply(edit)
    data = {
        "names": list(edit.names),
        "paths": sorted(edit.changes),
        "warnings": list(edit.warnings),
        "advice": advice,
    }
    return ToolResult(True, "\n".join([edit.summary, *edit.warnings, *advice]), data)
