"""Tools that change the draft. Each imports its edit on first use, for a quick start."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated

from stuart.edit.edit import Edit
from stuart.errors import Refused
from stuart.records.tree import Tree
from stuart.results import NOT_IN_JSON, Result
from stuart.tools.context import ToolContext, Visibility
from stuart.tools.reading import Name


@dataclass(frozen=True, kw_only=True)
class EditResult(Result):
    """`warnings` are what the edit could not prove, and `advice` is what it leaves to be done."""

    names: list[str]
    paths: list[str]
    warnings: list[str]
    advice: list[str]
    summary: str = field(metadata=NOT_IN_JSON)


def put(
    context: ToolContext,
    target: Annotated[str, "A module (shop.cart; created if missing) or class (shop.cart:Cart)."],
    source: Annotated[str, "Whole Python definitions, with any imports that they need."],
) -> EditResult:
    """Add definitions and imports to a module or class, replacing those of the same name."""
    from stuart.edit.put import put

    # A refused put quotes the decorators that it would drop.
    if module := context.workspace.tree.find(target.partition(":")[0]):
        _require_visible(context, module.path)
    return apply_edit(context, lambda tree: put(tree, context.workspace.index, target, source))


def patch(
    context: ToolContext,
    name: Name,
    old: Annotated[str, "Exact text that occurs once in it."],
    new: Annotated[str, "The text to put there."],
    all: Annotated[bool, "Replace every occurrence, but not inside longer names."] = False,
) -> EditResult:
    """Replace exact text in a record, module or file. It must occur once, unless all is set."""
    from stuart.edit.patch import patch

    # A refused patch quotes the nearest lines.
    _require_visible(context, context.locate(name).path)
    index = context.workspace.index
    return apply_edit(context, lambda tree: patch(tree, index, name, old, new, all))


def remove(context: ToolContext, name: Name) -> EditResult:
    """Delete a record, module or file that nothing uses."""
    from stuart.edit.remove import remove_with_imports

    draft, index = context.workspace.draft, context.workspace.index
    return apply_edit(context, lambda tree: remove_with_imports(draft.base, tree, index, name))


def rename(
    context: ToolContext, name: Name, new_name: Annotated[str, "The new identifier alone."]
) -> EditResult:
    """Rename a definition, and update every use."""
    from stuart.edit.rename import rename

    return apply_edit(context, lambda tree: rename(tree, context.workspace.index, name, new_name))


def move(
    context: ToolContext, name: Name, module: Annotated[str, "The module to move it to."]
) -> EditResult:
    """Move a definition to another module, and update every use."""
    from stuart.edit.move import move

    return apply_edit(context, lambda tree: move(tree, context.workspace.index, name, module))


def put_file(
    context: ToolContext,
    path: Annotated[str, "From the project's root, such as data/rates.csv."],
    text: Annotated[str, "The whole content."],
) -> EditResult:
    """Write a file that is not Python."""
    from stuart.edit.put_file import put_file

    return apply_edit(context, lambda tree: put_file(tree, path, text))


def add_dependency(
    context: ToolContext, requirement: Annotated[str, "Such as requests>=2.31."]
) -> EditResult:
    """Add, upgrade or downgrade a third-party package, if a person allows that."""
    from stuart.workspace.dependencies.changing import add_dependency

    workspace, allowed = context.workspace, context.allow_install
    return apply_edit(context, lambda tree: add_dependency(workspace, tree, requirement, allowed))


def remove_dependency(
    context: ToolContext, name: Annotated[str, "Such as requests."]
) -> EditResult:
    """Remove a third-party package that nothing imports."""
    from stuart.workspace.dependencies.changing import remove_dependency

    workspace, allowed = context.workspace, context.allow_install
    return apply_edit(context, lambda tree: remove_dependency(workspace, tree, name, allowed))


def _require_visible(context: ToolContext, path: str) -> None:
    if context.visibility(path) is not Visibility.ALL:
        raise Refused(f"Your role may not read or change {path}. Edit another module.")


def apply_edit(context: ToolContext, make: Callable[[Tree], Edit]) -> EditResult:
    from stuart.edit.advice import advise
    from stuart.sync.obstacles import require_own_paths
    from stuart.sync.top_files import misplaced_warning

    workspace = context.workspace
    with workspace.drafting():
        before = workspace.tree
        edit = make(before)
        context.check_edit(edit)
        after = before.changed(edit.changes)
        require_own_paths(workspace, after, edit.changes)
        advice = advise(before, after, workspace.index, edit)
        if warning := misplaced_warning(workspace.layout, after, edit.changes):
            advice.append(warning)
        workspace.apply(edit)
    return EditResult(
        text="\n".join([edit.summary, *edit.warnings, *advice]),
        names=list(edit.names),
        paths=sorted(edit.changes),
        warnings=list(edit.warnings),
        advice=advice,
        summary=edit.summary,
    )
