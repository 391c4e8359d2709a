"""Describe a change, for Stuart's history and for git's."""

import textwrap
from collections.abc import Mapping

from stuart.records.changes import record_changes
from stuart.records.lineage import with_lineage
from stuart.records.tree import Tree
from stuart.store.details import Details
from stuart.store.history import Commit, Entry, Origin
from stuart.sync.checkout import Checkout
from stuart.wording import listed

_LISTED_CHANGES = 40


def new_commit(
    checkout: Checkout,
    origin: Origin,
    message: str,
    tree: Tree,
    details: Details,
    renames: Mapping[str, str] | None = None,
) -> Commit:
    """The commit that would take the committed state to `tree`."""
    base, head = checkout.committed, checkout.store.head()
    changes = with_lineage(base, tree, record_changes(base, tree, renames or {}))
    entries = tuple(map(Entry.of, changes))
    return Commit(origin, message.strip(), entries, details, (head,) if head else ())


def git_message(made: Commit) -> str:
    """The message, then the records changed, then the test result."""
    first_line, _, rest = made.message.partition("\n")
    subject = first_line if len(first_line) <= 72 else textwrap.wrap(first_line, 69)[0] + "..."
    body = rest.strip() if subject == first_line else made.message
    changes = [f"- {entry}" for entry in made.changes[:_LISTED_CHANGES]]
    if len(made.changes) > _LISTED_CHANGES:
        changes.append(f"- and {len(made.changes) - _LISTED_CHANGES} more")
    footer = [f"Tests: {made.details.tests.summary if made.details.tests else 'not run'}"]
    if test_changes := made.details.test_changes:
        footer.append(f"Existing-tests-changed: {listed(test_changes)}")
    footer.append(f"Stuart-commit: {made.id}")
    parts = (subject, body, "\n".join(changes), "\n".join(footer))
    return "\n\n".join(filter(None, parts)) + "\n"
