"""One pytest session on the work tree, in a fork of the worker or in a fresh interpreter."""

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
from typing import Any, NamedTuple, NoReturn

DUMP_STACK = signal.SIGUSR2
_HERE = os.path.dirname(os.path.abspath(__file__))
_TRACING = "_stuart_tracing"
_OLDEST_PYTEST = 7


class Warmth(NamedTuple):
    """Whether a fork can be trusted at all, and the top-level modules that it already holds."""

    usable: bool
    modules: frozenset[str]


def warm_up() -> Warmth:
    """Runs one empty test, so that pytest and its plugins are imported as pytest imports them."""
    root, variables, path = os.getcwd(), dict(os.environ), list(sys.path)
    try:
        import pytest

        from . import reporting, tracing  # noqa: F401

        with tempfile.TemporaryDirectory() as folder:
            test = _write(folder, "test_stuart_warm_up.py", "def test_nothing():\n    pass\n")
            settings = _write(folder, "pytest.ini", "")
            usable = pytest.main(["-c", settings, f"--confcutdir={folder}", test]) == 0
    except (Exception, SystemExit):
        # A cold run will meet the same trouble, and report it.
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
    return Warmth(usable and not holds_project, frozenset(n.split(".")[0] for n in sys.modules))


def run_forked(request: dict[str, Any], events: int, warm: Warmth) -> NoReturn:
    try:
        scratch = tempfile.mkdtemp(prefix="stuart-")
        shadowed = warm.modules & _top_level_names(os.getcwd())
        # xdist hands its workers the import path that it saw when it was itself imported.
        if warm.usable and not request["workers"] and not shadowed:
            _run(request, events, scratch)
        else:
            os.set_inheritable(events, True)
            saved = _write(scratch, "request.json", json.dumps(request))
            main = os.path.join(_HERE, "__main__.py")
            os.execv(sys.executable, [sys.executable, main, saved, str(events)])
    except BaseException:
        traceback.print_exc()
    _leave()


def run_cold(saved: str, events: str) -> NoReturn:
    os.set_inheritable(int(events), False)
    try:
        with open(saved, encoding="utf-8") as file:
            request = json.load(file)
        _run(request, int(events), os.path.dirname(saved))
    except BaseException:
        traceback.print_exc()
    _leave()


def _leave() -> NoReturn:
    """Exits without waiting for threads that tests left behind."""
    with contextlib.suppress(Exception):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(1)


def _run(request: dict[str, Any], events: int, scratch: str) -> None:
    root = os.getcwd()
    faulthandler.register(DUMP_STACK, os.dup(2), all_threads=True)
    sys.path[:0] = _import_roots(root)
    importlib.invalidate_caches()
    import pytest

    version = int(pytest.__version__.split(".")[0])
    if version < _OLDEST_PYTEST:
        raise SystemExit(f"pytest {pytest.__version__} is too old: Stuart needs 7 or newer")
    from . import reporting, tracing

    reporter = reporting.Reporter(events, request)
    plugins: list[object] = [reporter, reporting.Chooser(root, request)]
    arguments = _arguments(request, root, scratch, version)
    if request["trace"] and request["workers"]:
        shutil.copy(tracing.__file__, os.path.join(scratch, f"{_TRACING}.py"))
        _write(scratch, f"{_TRACING}.json", json.dumps([root, request["trace"]]))
        sys.path.append(scratch)
        arguments += ["-p", _TRACING]
    elif request["trace"]:
        plugins.append(tracing.Tracer(root, request["trace"]))
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *request["args"]]
    status = int(pytest.main(arguments, plugins))
    sys.stdout.flush()
    sys.stderr.flush()
    reporter.send("done", status, _strays(root) if request["check_origins"] else {})


def _arguments(request: dict[str, Any], root: str, scratch: str, version: int) -> list[str]:
    """Without `-c` and `--confcutdir`, pytest would read files in the folders above."""
    readable = [n for n in request["settings"] if version >= 9 or not n.endswith("pytest.toml")]
    settings = readable[0] if readable else _write(scratch, "pytest.ini", "")
    return [
        *("-c", settings, f"--rootdir={root}", f"--confcutdir={root}"),
        *request["args"],
        *("-o", f"cache_dir={os.path.join(scratch, 'cache')}"),
        *("--continue-on-collection-errors", "--maxfail=0"),
        *("--tb=native", "--color=no", "--no-header", "--no-summary"),
        *(["-n", str(request["workers"])] if request["workers"] else []),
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
    plain = [(n, m) for n, m in list(sys.modules.items()) if type(m) is type(sys)]
    return {name: file for name, module in plain if (file := vars(module).get("__file__"))}


def _strays(root: str) -> dict[str, str]:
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
