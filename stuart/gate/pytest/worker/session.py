"""Runs pytest once on the work tree, in a fork of the worker or in a fresh interpreter."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import json
import os
import shutil
import signal
import sys
import sysconfig
import tempfile
import traceback
from collections.abc import Iterator
from importlib.util import find_spec

from .protocol import RunRequest

DUMP_STACK = signal.SIGUSR2
_HERE = os.path.dirname(os.path.abspath(__file__))
_TRACING = "_stuart_tracing"
_OLDEST_PYTEST = 7


def warm_up() -> frozenset[str] | None:
    """Runs one empty test, so that pytest and its plugins are imported as pytest imports them.

    Returns the top-level modules now imported, or None if tests cannot run in a fork.
    """
    root, variables, path = os.getcwd(), dict(os.environ), list(sys.path)
    try:
        import pytest

        from . import reporting, tracing  # noqa: F401

        with tempfile.TemporaryDirectory() as folder:
            test = _write(folder, "test_stuart_warm_up.py", "def test_nothing():\n    pass\n")
            settings = _write(folder, "pytest.ini", "")
            usable = pytest.main(["-c", settings, f"--confcutdir={folder}", test]) == 0
    except (Exception, SystemExit):
        # A run in a fresh interpreter will meet the same error, and report it.
        usable = False
    sys.modules.pop("test_stuart_warm_up", None)
    sys.path[:] = path
    os.environ.clear()
    os.environ.update(variables)
    installed = tuple(sysconfig.get_path(kind) for kind in ("purelib", "platlib", "stdlib"))
    holds_project = any(
        file.startswith(root + os.sep) and not file.startswith((*installed, _HERE))
        for file in _loaded_files().values()
    )
    modules = frozenset(name.partition(".")[0] for name in sys.modules)
    return modules if usable and not holds_project else None


def run_forked(request: RunRequest, events: int, imported: frozenset[str] | None) -> None:
    with _then_exit():
        scratch = tempfile.mkdtemp(prefix="stuart-")
        can_fork = imported is not None and imported.isdisjoint(_top_level_names(os.getcwd()))
        # xdist hands its workers the import path that it saw when it was itself imported.
        if can_fork and not request.plan.workers:
            _run(request, events, scratch)
        else:
            os.set_inheritable(events, True)
            saved = _write(scratch, "request.json", json.dumps(request))
            main = os.path.join(_HERE, "__main__.py")
            os.execv(sys.executable, [sys.executable, main, saved, str(events)])


def run_fresh(saved: str, events: str) -> None:
    os.set_inheritable(int(events), False)
    with _then_exit():
        with open(saved, "rb") as file:
            request = RunRequest.decode(file.read())
        _run(request, int(events), os.path.dirname(saved))


@contextlib.contextmanager
def _then_exit() -> Iterator[None]:
    """Ends the process after the block, without waiting for threads that tests left behind."""
    try:
        yield
    except BaseException:
        traceback.print_exc()
    with contextlib.suppress(Exception):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(1)


def _run(request: RunRequest, events: int, scratch: str) -> None:
    root = os.getcwd()
    faulthandler.register(DUMP_STACK, os.dup(2), all_threads=True)
    sys.path[:0] = _import_roots(root)
    if request.folder:
        os.chdir(request.folder)
        sys.path.insert(0, os.getcwd())
    importlib.invalidate_caches()
    if not find_spec("pytest"):
        _give_up(events, "ModuleNotFoundError: No module named 'pytest'")
    import pytest

    version = int(pytest.__version__.split(".")[0])
    if version < _OLDEST_PYTEST:
        problem = f"pytest {pytest.__version__} is too old: Stuart needs 7 or newer"
        _give_up(events, problem)
    from . import reporting, sharing, tracing

    reporter = reporting.Reporter(events, request)
    plugins: list[object] = [reporter, reporting.CollectionFilter(root, request, reporter.send)]
    arguments, trace = _arguments(request, root, scratch, version), request.plan.trace
    tracer = None
    if trace and request.plan.workers:
        shutil.copy(tracing.__file__, os.path.join(scratch, f"{_TRACING}.py"))
        _write(scratch, f"{_TRACING}.json", json.dumps([root, *trace]))
        sys.path.append(scratch)
        arguments += ["-p", _TRACING]
    elif trace:
        plugins.append(tracer := tracing.Tracer(root, *trace))
    loop = sharing.SharedLoop(request.plan.forks, reporter) if request.plan.forks else None
    if request.manage:
        from . import django_suite

        manage = os.path.join(root, request.manage)
        if find_spec("pytest_django"):
            django_suite.choose_settings(manage)
        else:
            watch = tracer.as_set_up if tracer else lambda _: contextlib.nullcontext()
            plugins.append(django_suite.DjangoSuite(manage, watch, loop))
            loop = None
    plugins += [loop] if loop else []
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *request.arguments]
    status = int(pytest.main(arguments, plugins))
    sys.stdout.flush()
    sys.stderr.flush()
    reporter.send("done", status, _loaded_elsewhere(root) if request.check_origins else {})


def _give_up(events: int, problem: str) -> None:
    os.write(events, json.dumps(["unusable", problem]).encode() + b"\n")
    raise SystemExit(problem)


def _arguments(request: RunRequest, root: str, scratch: str, version: int) -> list[str]:
    """Without `-c` and `--confcutdir`, pytest would read files in the folders above."""
    files = request.settings_files
    readable = [path for path in files if version >= 9 or not path.endswith("pytest.toml")]
    settings = readable[0] if readable else _write(scratch, "pytest.ini", request.stand_in)
    return [
        *("-c", os.path.join(root, settings), f"--rootdir={root}", f"--confcutdir={root}"),
        *request.arguments,
        *("-o", f"cache_dir={os.path.join(scratch, 'cache')}"),
        *("--continue-on-collection-errors", "--maxfail=0"),
        *("--tb=short", "--color=no", "--no-header", "--no-summary"),
        *(["-n", str(request.plan.workers)] if request.plan.workers else []),
    ]


def _import_roots(root: str) -> list[str]:
    source = os.path.join(root, "src")
    return [root, source] if os.path.isdir(source) else [root]


def _top_level_names(root: str) -> set[str]:
    return {
        name.removesuffix(".py")
        for folder in _import_roots(root)
        for name in os.listdir(folder)
        if name.endswith(".py") or os.path.isfile(os.path.join(folder, name, "__init__.py"))
    } - {"__main__"}


def _loaded_files() -> dict[str, str]:
    # Asking a lazy module for an attribute would load it.
    plain = [item for item in list(sys.modules.items()) if type(item[1]) is type(sys)]
    return {name: file for name, module in plain if (file := vars(module).get("__file__"))}


def _loaded_elsewhere(root: str) -> dict[str, str]:
    """The project's modules that were loaded from somewhere other than the work tree."""
    names, library = _top_level_names(root), os.path.dirname(os.__file__)
    return {
        name: file
        for name, file in _loaded_files().items()
        if name in names
        and not os.path.realpath(file).startswith(root + os.sep)
        and library not in (os.path.dirname(file), os.path.dirname(os.path.dirname(file)))
    }


def _write(folder: str, name: str, text: str) -> str:
    path = os.path.join(folder, name)
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)
    return path
