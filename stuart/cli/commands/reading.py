"""Commands that read the project, draft included."""

from dataclasses import replace
from typing import Annotated

import typer

from stuart.cli.app import READ, Invocation, command
from stuart.cli.completion import record_names
from stuart.cli.output import Report

NAME = typer.Argument(help="A record, module or file.", autocompletion=record_names)


@command(READ, "tree shop.cart")
def tree(invocation: Invocation, name: Annotated[str, NAME] = "") -> Report:
    """List the names in the project, or in a folder, module or class."""
    from stuart.tools import reading

    return Report.of(reading.tree(invocation.tools(), name))


@command(READ, "show shop.cart:Cart.total")
def show(
    invocation: Invocation,
    name: Annotated[str, NAME],
    signature: Annotated[bool, typer.Option("--signature", help="Leave out bodies.")] = False,
) -> Report:
    """Print a record, module or file. Piped, it is the exact source and nothing else."""
    from stuart.tools import reading

    context = invocation.tools()
    report = Report.of(reading.show(context, name, "signature" if signature else "source"))
    return report if signature else replace(report, exact=context.locate(name).data)


@command(READ, 'search "apply a discount"')
def search(
    invocation: Invocation,
    query: Annotated[str, typer.Argument(help="Plain words, an identifier or a literal.")],
    limit: Annotated[int, typer.Option(min=1, max=1000, help="How many results.")] = 10,
    regex: Annotated[bool, typer.Option("--regex", help="QUERY is a regular expression.")] = False,
) -> Report:
    """Find the records that best match."""
    from stuart.tools import reading

    return Report.of(reading.search(invocation.tools(), query, limit, regex))


@command(READ, "refs shop.cart:Cart.total")
def refs(invocation: Invocation, name: Annotated[str, NAME]) -> Report:
    """List what a record uses, and what uses it."""
    from stuart.tools import reading

    return Report.of(reading.refs(invocation.tools(), name))
