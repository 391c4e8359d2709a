"""Runs pytest's tests inside `manage.py test`, with the project's own runner and test database."""

from __future__ import annotations

import importlib
import os
import runpy
import sys
import unittest
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import FunctionType
from typing import Any
from unittest.mock import patch

import pytest

from .protocol import DJANGO_ITSELF

Watch = Callable[[bool], AbstractContextManager[None]]
"""Records, or stops recording, the code that runs as the project's set-up."""


def choose_settings(manage: str) -> None:
    """Run `manage.py` only as far as it names the settings. Pytest-django does the rest."""
    with patch("django.core.management.execute_from_command_line"):
        _run_script(manage)


class DjangoSuite:
    """Django's runner decides the order of the steps, and calls pytest to collect and to run."""

    def __init__(self, manage: str, watch: Watch, shared_loop: object) -> None:
        self._manage, self._watch, self._shared_loop = manage, watch, shared_loop
        self._has_run = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool:
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        os.chdir(os.path.dirname(self._manage))
        utils = importlib.import_module("django.test.utils")
        theirs = utils.get_runner

        def get_runner(*arguments: Any, **options: Any) -> type:
            return self._runner(theirs(*arguments, **options), session)

        with patch.object(utils, "get_runner", get_runner), self._watch(True):
            _run_script(self._manage)
        if not self._has_run:
            raise pytest.UsageError("`manage.py test` ended without calling a DiscoverRunner")
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, obj: Any) -> list[Any] | None:
        """Leave out what only looks like a test to pytest: a mixin, or an imported view."""
        if isinstance(obj, type) and not issubclass(obj, unittest.TestCase):
            subclasses = type.__subclasses__(obj)
            return [] if any(issubclass(sub, unittest.TestCase) for sub in subclasses) else None
        is_function = type(obj) is FunctionType and collector.cls is None
        return [] if is_function and obj.__module__ != collector.module.__name__ else None

    def _runner(self, theirs: type, session: Any) -> type:
        def build_suite(*_: object, **__: object) -> unittest.TestSuite:
            with self._watch(False):
                session.perform_collect()
            session.items.sort(key=_rank)
            # From these, the runner learns which databases to make.
            cases = (item for item in session.items if _is_case(item, unittest.TestCase))
            return unittest.TestSuite(item.cls(item.name) for item in cases)

        def run_suite(*_: object, **__: object) -> unittest.TestResult:
            self._has_run, manager = True, session.config.pluginmanager
            loop: Any = self._shared_loop if _forks_get_own_databases() else None
            with self._watch(False):
                (loop or manager.get_plugin("main")).pytest_runtestloop(session)
            return unittest.TestResult()

        return type(
            theirs.__name__, (theirs,), {"build_suite": build_suite, "run_suite": run_suite}
        )


def _run_script(manage: str) -> None:
    sys.argv = [manage, "test", "--noinput", "--traceback", "--verbosity=0"]
    sys.path.insert(0, os.path.dirname(manage))
    try:
        if manage.endswith(DJANGO_ITSELF):
            runpy.run_module("django", run_name="__main__")
        else:
            runpy.run_path(manage, run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise


def _forks_get_own_databases() -> bool:
    connections = importlib.import_module("django.db").connections.all()
    return all(db.vendor == "sqlite" and db.is_in_memory_db() for db in connections)


def _rank(item: Any) -> int:
    """Django's order: tests that roll back come before those that empty the database."""
    django = sys.modules["django.test"]
    return (not _is_case(item, django.TestCase)) + (not _is_case(item, django.SimpleTestCase))


def _is_case(item: Any, kind: type) -> bool:
    return issubclass(getattr(item, "cls", None) or object, kind)
