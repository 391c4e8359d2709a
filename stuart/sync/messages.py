"""Describe a change, for Stuart's history and for git's."""

import textwrap
from collections.abc import Mapping
from typing import Any

from stuart.records.lineage import with_lineage
from stuart.store.history import Commit, Entry, Origin
from stuart.wording import listed
from stuart.workspace.draft import Draft
from stuart.workspace.workspace import Workspace

_LISTED_CHANGES = 40


def new_commit(
    workspace: Workspace, origin: Origin, message: str, draft: Draft, details: Mapping[str, Any]
) -> Commit:
    head = workspace.store.head()
    entries = tuple(map(Entry.of, with_lineage(draft.base, draft.tree, draft.changes())))
    return Commit(origin, message.strip(), entries, details, (head,) if head else ())


def git_message(made: Commit) -> str:
    """The message, then the records changed, then the test result."""
    first_line, _, rest = made.message.partition("\n")
    subject = first_line if len(first_line) <= 72 else textwrap.wrap(first_line, 69)[0] + "..."
    body = rest.strip() if subject == first_line else made.message
    changes = [f"- {entry}" for entry in made.changes[:_LISTED_CHANGES]]
    if len(made.changes) > _LISTED_CHANGES:
        changes.append(f"- and {len(made.changes) - _LISTED_CHANGES} more")
    footer = [f"Tests: {made.details.get('tests', {}).get('summary', 'not run')}"]
    if test_changes := made.details.get("test_changes"):
        footer.append(f"Existing-tests-changed: {listed(test_changes)}")
    footer.append(f"Stuart-commit: {made.id}")
    parts = (subject, body, "\n".join(changes), "\n".join(footer))
    return "\n\n".join(filter(None, parts)) + "\n"
