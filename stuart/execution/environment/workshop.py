"""Runs uv on a copy of a tree: in the sandbox, with no home and no keys."""

import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import TYPE_CHECKING

from uv import find_uv_bin

from stuart.events import ignore
from stuart.execution.environment.indexes import ALLOW_LOGINS, index_settings
from stuart.execution.environment.interpreter import Interpreter, canonical
from stuart.execution.environment.metadata import CannotBuild
from stuart.execution.plain_files import text_of
from stuart.execution.processes import MAX_OUTPUT_BYTES, Argv, finish, log_command
from stuart.execution.sandbox.launcher import Sandbox
from stuart.execution.sandbox.mounts import Bind, Mount, followed
from stuart.execution.variables import passed
from stuart.execution.worktree import WorkTree, remove
from stuart.records.tree import Tree

if TYPE_CHECKING:
    from stuart.settings import Settings

MAX_SECONDS = 1800
_DISK_MB = 32 << 10
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_URL = re.compile(r"(?<=://)[^/\s]*@|(?<=\w)\?[^\s`)]+=[^\s`)]+")
_TELLING = re.compile(r"error|cause:|exception|not found|no such file", re.IGNORECASE)
_BLAMED = re.compile(
    r"(?:Failed to (?:download and )?(?:build|download)|Distribution) `([\w.-]+)"
    r"|([\w.-]+)\S* (?:was not found in|has no (?:usable )?wheels)|there is no version of ([\w.-]+)"
)
_NEEDS_PYTHON = re.compile(r"current Python version \S+ does not satisfy Python([<>=\d.,]*\d)")
_CAUSE_LINES = 8


class ToolFailed(CannotBuild):
    """`package` is the one that the tool blames, and `python` the versions that one needs."""

    def __init__(self, output: str) -> None:
        self.cause = _cause(output)
        blamed = _BLAMED.search(output)
        self.package = blamed and canonical(next(filter(None, blamed.groups())))
        self.python = next(iter(_NEEDS_PYTHON.findall(output)), "")
        self.is_the_project = bool(re.search(r"Failed to build `[^`]*file://", output))
        remedy = "Correct that, then run `stuart install`."
        if re.search(r"40[13] (Unauthorized|Forbidden)", output):
            remedy = ALLOW_LOGINS
        elif self.is_the_project:
            remedy += " To test it unbuilt, run `stuart config --local build false`."
        super().__init__(f"The install failed:\n{self.cause}\n{remedy}")


class Workshop:
    """`source` holds the tree, and commands see it at `root`. They can write to all of `folder`."""

    def __init__(
        self, folder: Path, place: Path, python: Interpreter, settings: "Settings", *, online: bool
    ) -> None:
        changes = {"network": online, "ports": (), "disk_mb": max(settings.disk_mb, _DISK_MB)}
        self._sandbox = Sandbox(settings.model_copy(update=changes), ignore)
        self.folder, self.python, self.venv = folder, python, folder / "venv"
        self.source, self._home = folder / "source", folder / "home"
        self.root = place if self._sandbox.can_mount else self.source
        self.shown: list[Path] = []
        self.beside: Mapping[str, Path] = {}
        self._cache, self._settings, self._online = folder.parent / "cache", settings, online
        self._indexes = index_settings(logins=settings.index_logins, online=online)

    @contextmanager
    def holding(self, tree: Tree, beside: Mapping[str, Path]) -> Iterator[None]:
        """Write the tree, and the files that lie `beside` it. All but `venv` goes afterwards."""
        config = self._home / ".config/uv"
        for folder in (self.source, self.venv, self._cache, config, self._home / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        (config / "uv.toml").write_text(self._indexes.config)
        # Uv looks upward for settings, which without mounts would be those of the home folder.
        (self.folder / "uv.toml").touch()
        self.shown.append(self.folder / "uv.toml")
        WorkTree(self.source, self._home / "manifest.json", "").write_tree(tree, beside=beside)
        self.beside = beside
        try:
            yield
        finally:
            self._sandbox.close()
            remove(self._home)
            remove(self.source)
            self._leave_import_folders()

    def _leave_import_folders(self) -> None:
        """From 3.15 on, Python complains at each start of a path file's folder that is missing."""
        for listing in self.venv.glob("lib/*/site-packages/*.pth"):
            for line in text_of(listing).splitlines():
                folder = Path(os.path.normpath(line))
                with suppress(OSError, ValueError):
                    if folder.is_relative_to(self.source):
                        folder.mkdir(parents=True, exist_ok=True)

    def file(self, name: str, lines: Sequence[str]) -> str:
        """Write a file for a command to read, and return its path."""
        path = self._home / f"{time.time_ns()}-{name}"
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.writelines(f"{line}\n" for line in lines)
        return str(path)

    def uv(self, *arguments: str | Path) -> str:
        return self.run([find_uv_bin(), *arguments])

    def run(self, argv: Argv) -> str:
        """Returns what the command printed. Raises ToolFailed with its cause if it fails."""
        started = time.monotonic()
        streams = (DEVNULL, PIPE, STDOUT)
        process = self._sandbox.start(argv, self.root, self._mounts(), self._variables(), streams)
        try:
            result = finish(process, self._sandbox.stop, MAX_SECONDS, MAX_OUTPUT_BYTES)
        finally:
            log_command(argv, process.returncode, started)
        if result.timed_out:
            raise ToolFailed(f"error: It took more than {MAX_SECONDS // 60} minutes")
        if reason := self._sandbox.stopped_for(process):
            raise ToolFailed(f"error: {reason}")
        if result.exit_code:
            raise ToolFailed(result.output.replace(f"{self.root}/", ""))
        return result.output

    def _mounts(self) -> list[Mount]:
        shown = [Path(find_uv_bin()), *self._indexes.paths, *self.shown]
        mounts = [*self.python.mounts, *(mount for path in shown for mount in followed(path))]
        mounts += [Bind(path, path, True) for path in (self.venv, self._home, self._cache)]
        if self._sandbox.can_mount:
            mounts.append(Bind(Path("/tmp"), self._home / "tmp", True))
        return [*mounts, Bind(self.root, self.source, True)]

    def _variables(self) -> dict[str, str]:
        given = passed(self._settings)
        return {
            **self._indexes.variables,
            **{name: value for name, value in given.items() if name.endswith(("FLAGS", "_PATH"))},
            **({} if self._online else {"UV_OFFLINE": "1"}),
            "HOME": str(self._home),
            "TMPDIR": str(self._home / "tmp"),
            "PATH": os.pathsep.join([str(Path(find_uv_bin()).parent), _SYSTEM_PATH]),
            "GIT_CEILING_DIRECTORIES": str(self.root.parent),
            "UV_CACHE_DIR": str(self._cache),
            "UV_PROJECT_ENVIRONMENT": str(self.venv),
            "UV_PYTHON": str(self.venv / "bin/python"),
            "UV_PYTHON_DOWNLOADS": "never",
            # Hard links would let a later build change this one through the cache.
            "UV_LINK_MODE": "copy",
            "UV_NO_WRAP": "1",
            "NO_COLOR": "1",
        }


def _cause(output: str) -> str:
    """The tool's error in a few lines, without the login or query of an address."""
    error = re.search(r"^error\b.*", output, re.MULTILINE | re.DOTALL)
    text = _URL.sub("", re.split(r"\n\s*hint:", error[0] if error else output)[0])
    lines = list(dict.fromkeys(line.strip()[:400] for line in text.splitlines() if line.strip()))
    if len(lines) > _CAUSE_LINES:
        lines = [line for line in lines[:-2] if _TELLING.search(line)] + lines[-2:]
    if len(lines) > _CAUSE_LINES:
        lines = [lines[0], *lines[1 - _CAUSE_LINES :]]
    return "\n".join(f"  {line}" for line in lines) or "  It gave no reason."
