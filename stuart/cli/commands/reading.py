"""Commands that read the project, draft included."""

from dataclasses import replace
from typing import Annotated

import typer

from stuart.cli.app import Invocation, command, option
from stuart.cli.completion import record_names
from stuart.cli.output import Report
from stuart.results import Result

NAME = typer.Argument(help="A record, module or file.", autocompletion=record_names)


@command("tree shop.cart")
def tree(invocation: Invocation, name: Annotated[str, NAME] = "") -> Result:
    """List the names in the project, or in a folder, module or class."""
    return invocation.project().tree(name)


@command("show shop.cart:Cart.total")
def show(
    invocation: Invocation,
    name: Annotated[str, NAME],
    signature: Annotated[bool, typer.Option("--signature", help="Leave out bodies.")] = False,
    lines: Annotated[str, option("Only these lines of its file, such as 10-40.")] = "",
) -> Report:
    """Print a record, module or file, also an installed one. Piped, it is the exact source."""
    result = invocation.project().show(name, signature=signature, lines=lines)
    return replace(Report.of(result), exact=result.exact_bytes)


@command('search "apply a discount"')
def search(
    invocation: Invocation,
    query: Annotated[str, typer.Argument(help="Plain words, an identifier or a literal.")],
    limit: Annotated[int, typer.Option(min=1, max=1000, help="How many results.")] = 10,
    regex: Annotated[bool, typer.Option("--regex", help="QUERY is a regular expression.")] = False,
) -> Result:
    """Find the records that best match."""
    return invocation.project().search(query, limit=limit, regex=regex)


@command("refs shop.cart:Cart.total")
def refs(invocation: Invocation, name: Annotated[str, NAME]) -> Result:
    """List what a record uses, and what uses it."""
    return invocation.project().refs(name)


@command("why shop.cart:Cart.total")
def why(invocation: Invocation, name: Annotated[str, NAME]) -> Result:
    """List the asks and assumptions that shaped a record, newest first."""
    return invocation.project().why(name)
