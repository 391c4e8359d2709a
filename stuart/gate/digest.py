"""A short summary of a verdict, for a person or a prompt."""

import re
from collections.abc import Iterator, Sequence

from stuart.gate.pytest.outcomes import SESSION
from stuart.gate.sight.remedies import SHOW
from stuart.gate.verdict import Blind, Failure, Finding, Strength, Verdict
from stuart.wording import counted, listed

_NAMES_SHOWN = 3
_NAME_WIDTH = 120
_MIN_ENTRY = 400
_UNTESTED = "Changed, but entered by no test"
_OR_UNSEEN = ", unless in a process that a new one starts"
_CAUSES_SHOWN = 5
_CAUSE_WIDTH = 240
_FAILED_OTHERWISE = "Failed in another way before (a person can run `stuart test --all --accept`)"
_VALUES = re.compile(r"""0x[0-9a-f]+|\d+|'[^']*'|"[^"]*\"""")
_QUOTED_SOURCE = re.compile(r"\n.*\n\s*[\^~]+[ \t]*(?=\n|\Z)")


def headline(verdict: Verdict) -> str:
    if verdict.findings:
        checks = ", ".join(dict.fromkeys(finding.check for finding in verdict.findings))
        return " ".join(f"{counted(len(verdict.findings), 'problem')} found by {checks}".split())
    if failed := len(verdict.failures):
        ran = counted(max(verdict.ran, failed), "test")
        return f"{failed:,} of {ran} failed: {_few_names(verdict.failed)}"
    if verdict.unseen:
        return (
            f"{counted(len(verdict.unseen), 'test')} that could reach this change cannot run here"
        )
    notes = [f"{counted(verdict.passed, 'test')} passed" if verdict.ran else "no tests ran"]
    counts = {
        "failed before too": len(verdict.known_failures),
        "flaky": len(verdict.flaky),
        "skipped": verdict.skipped,
        "blind": len(verdict.blind),
    }
    notes += [f"{count:,} {label}" for label, count in counts.items() if count]
    return ", ".join(notes)


def digest(
    verdict: Verdict, *, test_source: bool = True, limit: int = 2500, is_committed: bool = False
) -> str:
    """The verdict in at most `limit` characters. Similar failures are shown once."""
    problems = [
        *_findings([*verdict.findings, *verdict.doubts], test_source),
        *_failures(verdict, test_source),
    ]
    head, notes = headline(verdict), list(_notes(verdict, is_committed))
    room = limit - sum(len(line) + 1 for line in (head, *notes)) - len("\n... and 99999 more")
    if problems and room < _MIN_ENTRY:
        notes, room = [], limit - len(head)
    shown: list[str] = []
    for problem in problems:
        if shown and room < min(len(problem), _MIN_ENTRY):
            break
        shown.append(_clipped(problem, min(room, max(room // len(problems), 2 * _MIN_ENTRY))))
        room -= len(shown[-1]) + 1
    if len(shown) < len(problems):
        shown.append(f"... and {len(problems) - len(shown)} more")
    return _clipped("\n".join([head, *shown, *notes]), limit)


def _findings(findings: Sequence[Finding], test_source: bool) -> Iterator[str]:
    alike: dict[tuple[str, str], dict[str, None]] = {}
    for finding in findings:
        hidden = not test_source and "test" in finding.name.lower()
        message = _QUOTED_SOURCE.sub("", finding.message) if hidden else finding.message
        alike.setdefault((finding.check, message), {})[finding.name] = None
    for (check, message), names in alike.items():
        place = _few_names([name for name in names if name])
        yield f"{check} in {place}: {message}" if place else f"{check}: {message}"


def _failures(verdict: Verdict, test_source: bool) -> Iterator[str]:
    alike: dict[tuple[str, ...], list[Failure]] = {}
    for failure in verdict.failures:
        shape = _VALUES.sub("", failure.error.partition("\n")[0])
        alike.setdefault((shape, *failure.names[1:][-1:]), []).append(failure)
    for failures in alike.values():
        first, others = failures[0], [failure.test for failure in failures[1:]]
        lines = first.error.splitlines()
        if test_source and first.detail:
            lines += first.detail.splitlines()
        elif first.names:
            lines.append(f"in {' > '.join(first.names)}")
        likewise = f" (likewise {_few_names(others)})" if others else ""
        yield "\n  ".join([f"{_few_names([first.test])}{likewise}", *lines])


def _notes(verdict: Verdict, is_committed: bool) -> Iterator[str]:
    allowed = "a person allowed" if is_committed else "only a person can allow"
    if verdict.halted:
        yield "The run stopped at this failure, so any later tests have not run."
    for label, names in (
        ("Failed before this change too", verdict.known_failures),
        (_FAILED_OTHERWISE, verdict.failed_otherwise),
        ("Flaky", verdict.flaky),
        (f"Changes to existing tests, which {allowed}", verdict.test_changes),
        (_UNTESTED + _OR_UNSEEN if verdict.has_untraced_test else _UNTESTED, verdict.untested),
        ("Public names removed", verdict.removed),
        ("Special-cases the values of a new test", verdict.special_cased),
        ("Blind or failing, as a person accepted", verdict.accepted),
        ("Left out by pytest's settings", verdict.left_out),
    ):
        if names:
            yield f"{label}: {_few_names(names)}"
    yield from _strength(verdict.strength)
    waiting = [entry for entry in verdict.blind if entry.test not in verdict.accepted]
    yield from _blind(verdict.unseen or waiting)
    if verdict.unseen:
        yield "Mend that, or have a person accept it with `stuart test --all --accept`."


def _strength(strength: Strength) -> Iterator[str]:
    survivors, tried = strength.survivors, counted(strength.tried, "mutant")
    untried = strength.mutants - strength.tried
    rest = f" ({untried:,} more did not fit in mutation_seconds)" if untried else ""
    if survivors:
        yield f"The tests still pass with {len(survivors):,} of {tried} of the changed lines{rest}:"
        yield from (f"  {survivor}" for survivor in survivors[:_CAUSES_SHOWN])
        if len(survivors) > _CAUSES_SHOWN:
            yield "  and others, which --json lists"
    elif strength.mutants and not strength.tried:
        yield "No mutant of the changed lines fitted in mutation_seconds."
    elif strength.mutants:
        yield f"The tests catch {strength.tried:,} of {tried} of the changed lines{rest}."


def _blind(blind: Sequence[Blind]) -> Iterator[str]:
    """The causes that blind most tests. A remedy is never clipped, since it is to be pasted."""
    alike: dict[tuple[str, str], list[str]] = {}
    for entry in blind:
        alike.setdefault((entry.cause, entry.remedy), []).append(entry.test)
    groups = sorted(alike.items(), key=lambda group: -len(group[1]))
    for (cause, remedy), tests in groups[:_CAUSES_SHOWN]:
        which = "the whole suite" if tests == [SESSION] else _few_names(tests)
        verb = "To see why, run" if remedy.startswith(SHOW) else "Run"
        yield f"Blind, as {_clipped(cause, _CAUSE_WIDTH)}: {which}\n  {verb}: {remedy}"
    if others := groups[_CAUSES_SHOWN:]:
        yield f"Blind for {counted(len(others), 'more cause')}, which --json lists"


def _few_names(names: Sequence[str]) -> str:
    return listed((_clipped(" ".join(name.split()), _NAME_WIDTH) for name in names), _NAMES_SHOWN)


def _clipped(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: max(width - 3, 0)]}..."[: max(width, 0)]
