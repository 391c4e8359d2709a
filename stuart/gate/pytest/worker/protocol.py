"""What Stuart asks the worker to run. Both sides import this; it travels as one line of JSON."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

DJANGO_ITSELF = "python -m django"
"""Stands in for the path of a `manage.py`."""
RETRIED = "retried"
"""The status of a test that passed only when a plugin ran it again."""


class TraceScope(NamedTuple):
    """Trace the files and tests in `only` (None is all), but not the tests in `excluded`."""

    only: Sequence[str] | None = None
    excluded: Sequence[str] = ()


class RunPlan(NamedTuple):
    """What to run. `only` lists files and tests, most specific first; None is the whole suite.

    If `tolerated` is given, the run ends when any other test hangs or crashes, and with
    `stop_early` also when one fails. `workers` is the number for pytest-xdist, and `forks` the
    number of the worker's own. `spared` tests are collected, but not run. After `seconds`, the
    run counts as hung.
    """

    only: Sequence[str] | None = None
    trace: TraceScope | None = None
    tolerated: Sequence[str] | None = None
    stop_early: bool = False
    workers: int = 0
    forks: int = 0
    spared: Sequence[str] = ()
    seconds: float | None = None


class RunRequest(NamedTuple):
    """`skip` lists the files and tests that already have an outcome.

    `stand_in` is a `pytest.ini` for want of `settings_files`, and `manage` is Django's script.
    Pytest is started in `folder`.
    """

    plan: RunPlan
    skip: Sequence[str]
    settings_files: Sequence[str]
    stand_in: str
    manage: str
    folder: str
    arguments: Sequence[str]
    timeout: float
    import_timeout: float
    check_origins: bool

    @classmethod
    def decode(cls, line: bytes) -> RunRequest:
        (only, trace, *rest_of_plan), *rest = json.loads(line)
        return cls(RunPlan(only, trace and TraceScope(*trace), *rest_of_plan), *rest)
