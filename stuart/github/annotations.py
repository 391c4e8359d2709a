"""Remarks on lines, as the workflow commands that GitHub draws in a diff."""

from stuart.markup import printable
from stuart.results import Result
from stuart.workspace.verifying import Place

# GitHub shows only so many of each level for a step.
_MOST = 10
_MAX_MESSAGE = 1000
_IN_MESSAGE = {"%": "%25", "\n": "%0A"}
_IN_PROPERTY = _IN_MESSAGE | {":": "%3A", ",": "%2C"}


def annotations(places: list[Place], result: Result) -> str:
    """A failure that has no line, such as a wrong set-up, is still shown as an error."""
    errors = [_at("error", place) for place in places if place.blocks]
    warnings = [_at("warning", place) for place in places if not place.blocks]
    if not (result.ok or errors):
        errors = [_command("error", result.text, title="Stuart")]
    return "".join([*errors[:_MOST], *warnings[:_MOST]])


def _at(level: str, place: Place) -> str:
    return _command(level, place.message, file=place.path, line=str(place.line), title=place.name)


def _command(level: str, message: str, **properties: str) -> str:
    pairs = ",".join(f"{key}={_escaped(text, _IN_PROPERTY)}" for key, text in properties.items())
    return f"::{level} {pairs}::{_escaped(message[:_MAX_MESSAGE], _IN_MESSAGE)}\n"


def _escaped(text: str, table: dict[str, str]) -> str:
    return printable(text).translate(str.maketrans(table))
