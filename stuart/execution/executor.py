"""Writes a tree to a work folder and runs commands on it, in the sandbox."""

import os
import site
import tempfile
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import TYPE_CHECKING

from stuart.events import Emit, ignore
from stuart.execution.beside import FilesBeside, secrets_in
from stuart.execution.environment.interpreter import Interpreter
from stuart.execution.masking import Masker
from stuart.execution.processes import (
    MAX_OUTPUT_BYTES,
    Argv,
    CommandResult,
    Process,
    finish,
    log_command,
)
from stuart.execution.programs import mounts_for, persons_programs
from stuart.execution.sandbox.launcher import Sandbox, Streams
from stuart.execution.sandbox.mounts import Bind, Cover, Mount, followed
from stuart.execution.slots import Slot
from stuart.execution.staging import StagedEnvironment, Staging
from stuart.execution.variables import fingerprint, handed_over, passed
from stuart.execution.worktree import WorkTree, empty, remove, stamp_of
from stuart.layout import Layout
from stuart.records.model import digest_of
from stuart.records.paths import is_secret
from stuart.records.tree import Tree

if TYPE_CHECKING:
    from stuart.settings import Settings

_INSIDE = Path("/sandbox")
# TMPDIR is apart from /tmp, where the draft may be mounted: pytest prunes old folders in it.
_PRIVATE = {
    "home": _INSIDE / "home",
    "temp": _INSIDE / "tmp",
    "tmp": Path("/tmp"),
    "shm": Path("/dev/shm"),
}
# Tests that make commits rely on the identity in a developer's home.
_GIT_SETTINGS = (
    "[user]\nname = Stuart\nemail = sandbox@stuart.invalid\n[include]\npath = /etc/gitconfig\n"
)
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"


class Executor:
    """Starts nothing until used, and notices when packages change. Not thread-safe."""

    def __init__(self, layout: Layout, settings: "Settings", emit: Emit = ignore):
        self._layout, self._settings = layout, settings
        self.sandbox = Sandbox(settings, emit)
        self.staging = Staging(layout, settings, emit)
        # Paths that commands must not see, even where they lie in a mounted folder.
        self.hidden: list[Path] = []
        self._held_slot: Slot | None = None
        self._work_tree: WorkTree | None = None
        self._shared_temp: Path | None = None
        self._tree: Tree | None = None
        self._secrets: set[tuple[str, str]] = set()
        self._secrets_in_files: set[tuple[str, str]] = set()
        self._masker = Masker(())

    def __enter__(self) -> "Executor":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def interpreter(self) -> Interpreter:
        return self._stage().interpreter

    @property
    def python(self) -> Path:
        return self.interpreter.python

    @property
    def fingerprint(self) -> str:
        """That of the tree last written."""
        return self.fingerprint_for(self._tree)

    def fingerprint_for(self, tree: Tree | None) -> str:
        """Changes with the interpreter, the packages, files and variables that a tree gets."""
        stage = self.staging.stage(tree)
        copies = self._beside(tree) | stage.outputs
        outputs = sorted((path, stamp_of(source)) for path, source in copies.items())
        settings = self._settings
        given = fingerprint(settings, self._layout.identity)
        reach = settings.network, settings.ports, settings.services
        return digest_of(repr((stage.fingerprint, outputs, given, reach)).encode())

    @property
    def root(self) -> Path:
        """The tree's root as a command sees it."""
        return self._root(self._stage())

    @property
    def host_root(self) -> Path:
        """The tree's root as Stuart sees it, outside the sandbox."""
        return self._slot.folder("tree")

    @property
    def cache(self) -> Path:
        """A folder where tools keep files between runs, as a command sees it."""
        return _INSIDE / "cache" if self.sandbox.can_mount else self.host_cache

    @property
    def host_cache(self) -> Path:
        return self._slot.folder("cache")

    def write_tree(self, tree: Tree) -> list[str]:
        """Write `tree` and empty the temporary folders. Returns the paths that changed."""
        stage, slot, points = self.staging.stage(tree), self._slot, self.sandbox.mount_points
        label = str(self._root(stage))
        if self._work_tree is None or self._work_tree.label != label:
            self._work_tree = WorkTree(self.host_root, slot.path / "manifest.json", label)
        for folder in self._private_folders().values():
            empty(folder, points)
        self._tree = tree
        return self._work_tree.write_tree(tree, stage.outputs, points, self._beside(tree))

    def start(
        self,
        argv: Argv,
        streams: Streams = (DEVNULL, DEVNULL, DEVNULL),
        *,
        read_only: Iterable[str | Path] = (),
        variables: Mapping[str, str] | None = None,
        as_tool: bool = False,
        programs_of: str = "",
    ) -> Process:
        """Start a command at `root`. Call `write_tree` first: the tree decides the import path.

        `read_only` paths are visible under their own names. With `as_tool`, the command can use
        Stuart's own interpreter and the cache, and the tree is not on its import path.
        `programs_of` is a shell command of the person's, whose programs may be among their own.
        """
        stage, tree = self._stage(), self._tree or Tree.of()
        root, private = self._root(stage), self._private_folders()
        helpers = stage.write_helpers(self._slot.folder("helpers"), root, tree)
        (helpers / "gitconfig").write_text(_GIT_SETTINGS)
        system = _SYSTEM_PATH if self.sandbox.isolated else os.environ.get("PATH", _SYSTEM_PATH)
        programs = persons_programs(programs_of, [*stage.programs(helpers), system])
        mounts: list[Mount] = [Cover(path.resolve()) for path in self.hidden]
        if self.sandbox.isolated:
            mounts += [mount for program in programs for mount in mounts_for(program)]
            mounts += stage.mounts()
            if as_tool:
                # Only a tool may write to the cache, so that a test cannot spoil a later check.
                mounts += [Bind(self.cache, self.host_cache, True), *Interpreter.own().mounts]
            mounts += [mount for path in read_only for mount in followed(Path(path))]
            seen = _PRIVATE if self.sandbox.can_mount else private
            mounts += [Bind(seen[name], folder, True) for name, folder in private.items()]
            mounts.append(Bind(root, self.host_root, True))
            if self.sandbox.can_mount:
                mounts += [] if as_tool else stage.forwarders(helpers, tree)
                mounts.append(Bind(_INSIDE / "helpers", helpers))
                helpers, private = _INSIDE / "helpers", _PRIVATE
            else:
                mounts.append(Bind(helpers, helpers))
        path = [*stage.programs(helpers), system, *(program.parent for program in programs)]
        variables = {
            **({"PYTHONUSERBASE": site.getuserbase()} if programs else {}),
            "HOME": str(private["home"]),
            "TMPDIR": str(private["temp"]),
            "PATH": os.pathsep.join(map(str, path)),
            "GIT_CONFIG_SYSTEM": str(helpers / "gitconfig"),
            "GIT_CEILING_DIRECTORIES": str(root.parent),
            **stage.variables(helpers, root, tree, as_tool=as_tool),
            **(variables or {}),
        }
        self._learn_secrets()
        argv, variables = handed_over(self._settings, argv, variables, as_tool=as_tool)
        return self.sandbox.start(argv, root, mounts, variables, streams, with_services=not as_tool)

    def touched(self, present: Iterable[str]) -> list[str]:
        """What the last command wrote or removed, given the paths now under `host_root`."""
        return self._work_tree.touched(present) if self._work_tree else []

    def mask(self, text: str) -> str:
        """The text without the secret values that commands were given."""
        return self._learn_secrets().mask(text)

    def secret_added(self, before: str, after: str) -> str | None:
        """The name of a secret value that a command wrote into a text, if it did."""
        return self._learn_secrets().added(before, after)

    def run(
        self,
        tree: Tree,
        argv: Argv,
        *,
        timeout: float | None = None,
        capture: bool = True,
        variables: Mapping[str, str] | None = None,
        as_tool: bool = False,
        programs_of: str = "",
        output_limit: int = MAX_OUTPUT_BYTES,
    ) -> CommandResult:
        """Write `tree` and run a command to its end. Without `capture`, it uses the terminal."""
        self.write_tree(tree)
        started = time.monotonic()
        streams = (DEVNULL, PIPE, STDOUT) if capture else (None, None, None)
        process = self.start(
            argv, streams, variables=variables, as_tool=as_tool, programs_of=programs_of
        )
        try:
            result = finish(process, self.sandbox.stop, timeout, output_limit)
        finally:
            log_command(argv, process.returncode, started)
        output = self.mask(result.output)
        if reason := self.sandbox.stopped_for(process):
            output = f"{output.rstrip()}\n{reason}.\n".lstrip("\n")
        return replace(result, output=output)

    def close(self) -> None:
        """Stop every command and give up the work tree. The executor can be used again."""
        self.sandbox.close()
        if self._shared_temp and self._shared_temp.exists():
            remove(self._shared_temp)
        if self._held_slot:
            if self._work_tree and self._held_slot.is_held:
                self._work_tree.save()
            self._held_slot.release()
        self._held_slot = self._work_tree = self._shared_temp = None

    @property
    def _slot(self) -> Slot:
        if self._held_slot and not self._held_slot.is_held:
            self.close()
        if self._held_slot is None:
            self._held_slot = Slot(self._layout)
            empty(self._held_slot.folder("helpers"))
        return self._held_slot

    def _learn_secrets(self) -> Masker:
        """Earlier values stay secret, since a running command may still hold them."""
        secrets = set(passed(self._settings).items()) | self._secrets_in_files
        if not secrets <= self._secrets:
            self._secrets |= secrets
            self._masker = Masker(sorted(self._secrets))
        return self._masker

    @cached_property
    def _folders_beside(self) -> list[FilesBeside]:
        return FilesBeside.of(self._layout)

    def _beside(self, tree: Tree | None) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for folder in self._folders_beside:
            secrets = folder.secrets(tree) if tree else {}
            named = folder.named(self._settings.ignored_files)
            secrets |= {path: file for path, file in named.items() if is_secret(path)}
            files |= folder.submodules() | named | secrets
            self._secrets_in_files.update(*map(secrets_in, secrets, secrets.values()))
        return files

    def _stage(self) -> StagedEnvironment:
        return self.staging.stage(self._tree)

    def _root(self, stage: StagedEnvironment) -> Path:
        return stage.installation.place if self.sandbox.can_mount else self.host_root

    def _private_folders(self) -> dict[str, Path]:
        if self.sandbox.can_mount:
            return {name: self._slot.folder(name) for name in _PRIVATE}
        home = self._slot.folder("home")
        # Outside the project, whose settings a test's own temporary project must not inherit.
        self._shared_temp = self._shared_temp or Path(tempfile.mkdtemp(prefix="stuart-"))
        return {"home": home, "temp": self._shared_temp}
