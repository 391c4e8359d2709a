"""The blind and failing tests that a person has accepted, each with its error."""

import json
from collections.abc import Mapping
from contextlib import suppress

from stuart.gate.judging.likeness import gist
from stuart.gate.pytest.outcomes import Outcome, Outcomes
from stuart.layout import Layout, write_atomically

_FILE = "accepted.json"


class Accepted:
    """Kept in the state folder, which neither a clone nor a sandboxed command can supply."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._errors: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError):
            self._errors = dict(json.loads((layout.state / _FILE).read_bytes()))

    def covers(self, node: str, outcome: Outcome | None) -> bool:
        return bool(outcome and not outcome.passed and self._errors.get(node) == gist(outcome))

    def add(self, outcomes: Outcomes) -> None:
        self._save(self._errors | {node: gist(outcome) for node, outcome in outcomes.items()})

    def drop_outdated(self, outcomes: Outcomes) -> None:
        """Forget those that pass, or have another error, in a run of the whole suite."""
        errors = self._errors.items()
        self._save({node: error for node, error in errors if self.covers(node, outcomes.get(node))})

    def _save(self, errors: Mapping[str, str]) -> None:
        if errors != self._errors:
            self._errors = dict(errors)
            write_atomically(self._layout.scratch(_FILE), json.dumps(errors, indent=1).encode())
