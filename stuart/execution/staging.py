"""Makes an environment treat the draft as the installed project."""

import os
import shlex
import site
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from stuart.events import Emit
from stuart.execution.environment.builds import Build
from stuart.execution.environment.choice import is_trusted, without_a_build
from stuart.execution.environment.declared import declared
from stuart.execution.environment.environments import Environments
from stuart.execution.environment.installation import locate
from stuart.execution.environment.interpreter import Interpreter, InterpreterKind
from stuart.execution.environment.metadata import CannotBuild, identity, reader_of
from stuart.execution.environment.outputs import build_outputs
from stuart.execution.environment.stand_ins import stuarts_modules
from stuart.execution.sandbox.mounts import Bind, Cover, Mount
from stuart.layout import Layout, write_atomically
from stuart.records.model import digest_of
from stuart.records.tree import Tree

if TYPE_CHECKING:
    from stuart.settings import Settings

# Mounted over an installed copy, so that even `python -I` in a subprocess imports the draft.
_FORWARDER = """\
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

folders = [f"{{root}}/{{'/'.join(__name__.split('.')[:-1])}}".rstrip("/") for root in {roots!r}]
spec = PathFinder.find_spec(__name__, folders)
if spec is None:
    raise ModuleNotFoundError(f"No module named {{__name__!r}}", name=__name__)
sys.modules[__name__] = module_from_spec(spec)
if spec.loader:
    spec.loader.exec_module(sys.modules[__name__])
"""
_ADDITIONS = """\
import site, sys
theirs = [path for path in sys.path if path.endswith("-packages")]
site.addsitedir({folder!r})
sys.path.sort(key=theirs.__contains__)
"""
_WITHOUT_STUARTS = """\
import sys
from importlib.machinery import PathFinder
class WithoutStuartsPackages:
    def find_spec(name, path=None, target=None):
        if name in {modules!r}:
            spec = PathFinder.find_spec(name)
            if spec and (spec.origin or "").startswith({sites!r}):
                raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)
sys.meta_path.insert(0, WithoutStuartsPackages)
"""
_PARENT_FILES = ("conftest.py", "pyproject.toml", "pytest.ini", "tox.ini", "setup.cfg", ".env")


class StagedEnvironment:
    """The mounts, import paths and helper files for an interpreter with its present packages."""

    def __init__(self, layout: Layout, interpreter: Interpreter, build: Build | None):
        self._layout, self.interpreter, self.build = layout, interpreter, build
        self.fingerprint = interpreter.fingerprint()
        trusted = is_trusted(layout, interpreter)
        built_at = Path(build.place) if build else None
        self.installation = locate(layout, interpreter, trusted=trusted, built_at=built_at)
        # Set for a run that is trusted as far as the build was.
        self.caches_bytecode = False

    @cached_property
    def outputs(self) -> dict[str, Path]:
        return build_outputs(self.installation) | (self.build.output_files if self.build else {})

    @property
    def persons_outputs(self) -> list[str]:
        """The outputs that no build of Stuart's is known to make."""
        built = self.build.output_files if self.build else {}
        return [path for path in self.outputs if path not in built]

    def import_roots(self, root: Path, tree: Tree) -> list[Path]:
        """`src/` and the root, and any other folder that an installed package came from."""
        folders = ["src", ".", *self.installation.roots]
        for copy in self.installation.copies:
            if copy.parent in self.interpreter.sites and not tree.module_path(copy.stem):
                tail = f"/{copy.name}" if copy.suffix else f"/{copy.name}/__init__.py"
                found = (path.removesuffix(tail) for path in tree.stamps if path.endswith(tail))
                folders += [folder for folder in found if folder in ("lib", "python", "source")]
        return [root / folder for folder in dict.fromkeys(folders)]

    def programs(self, helpers: Path) -> list[Path]:
        """The folders that come first on `PATH`."""
        folders = [helpers / "bin", self.interpreter.added_programs, self.interpreter.python.parent]
        return [folder for folder in folders if folder]

    def variables(self, helpers: Path, root: Path, tree: Tree, *, as_tool: bool) -> dict[str, str]:
        interpreter = self.interpreter
        imports = [] if as_tool else self.import_roots(root, tree)
        if interpreter.kind is InterpreterKind.OWN and not as_tool:
            imports.append(helpers / "site/hiding")
        variables = {"PYTHONPATH": os.pathsep.join(map(str, [*imports, helpers / "site"]))}
        if interpreter.venv:
            variables["VIRTUAL_ENV"] = str(interpreter.venv)
        if interpreter.kind is InterpreterKind.OWN:
            # It comes with Stuart's LangChain extra, and adds seconds to every start of pytest.
            variables["PYTEST_ADDOPTS"] = "-p no:langsmith_plugin"
        if interpreter.user_site or as_tool:
            variables["PYTHONUSERBASE"] = site.getuserbase()
        return variables

    def write_helpers(self, folder: Path, root: Path, tree: Tree) -> Path:
        """Write a folder with commands in `bin/`, metadata in `site/`, and the forwarder.

        It is named by its content, so that it never changes under a running command.
        """
        python = shlex.quote(str(self.interpreter.python))
        roots = list(map(str, self.import_roots(root, tree)))
        files = {"forward/__init__.py": _FORWARDER.format(roots=roots)}
        commands = {}
        project = identity(reader_of(tree))
        if project and not self.installation.is_installed:
            files |= {f"site/{path}": text for path, text in project.dist_info().items()}
            commands = {name: f"-c {shlex.quote(code)}" for name, code in project.scripts().items()}
        if additions := self.interpreter.additions:
            files["site/sitecustomize.py"] = _ADDITIONS.format(folder=str(additions))
        elif self.interpreter.kind is InterpreterKind.OWN:
            files["site/hiding/sitecustomize.py"] = self._without_stuarts_packages(tree)
        if not self.interpreter.venv:
            commands |= {"python": "", "python3": ""}
        for name, words in commands.items():
            files[f"bin/{name}"] = f'#!/bin/sh\nexec {python} {words} "$@"\n'
        helpers = folder / digest_of(os.fsencode(repr(files)))
        for path, text in files.items():
            if not (helpers / path).exists():
                (helpers / path).parent.mkdir(parents=True, exist_ok=True)
                write_atomically(helpers / path, os.fsencode(text), 0o755)
        return helpers

    def _without_stuarts_packages(self, tree: Tree) -> str:
        names = []
        with suppress(CannotBuild):
            names = [wanted.name for wanted in declared(tree, for_tests=True)]
        modules, sites = stuarts_modules(self.interpreter, names), self.interpreter.sites
        return _WITHOUT_STUARTS.format(modules=modules, sites=tuple(map(str, sites)))

    def mounts(self) -> list[Mount]:
        """Show the environment; hide the real project and the settings in folders above it."""
        place = self.installation.place
        around = [self._layout.root.resolve(), *self.installation.folders]
        around += [parent / name for parent in place.parents for name in _PARENT_FILES]
        mounts = [*map(Cover, around), *self.interpreter.mounts, *self.installation.neighbours]
        if self.build and self.caches_bytecode:
            mounts.append(Bind(self.build.site, self.build.site, True))
        return mounts

    def forwarders(self, helpers: Path, tree: Tree) -> Iterator[Bind]:
        """Mounts that redirect imports from installed copies of the tree's modules to the tree."""
        installed = [Path(entry.path) for entry in self.interpreter.entries()]
        shadowed = [
            path
            for path in installed
            if path.suffix in ("", ".py") and tree.module_path(path.stem) and not path.is_symlink()
        ]
        for copy in {*self.installation.copies, *shadowed}:
            forwarder = helpers / "forward"
            yield Bind(copy, forwarder if copy.is_dir() else forwarder / "__init__.py")


class Staging:
    """Gives each tree its environment, and notices when packages change."""

    def __init__(self, layout: Layout, settings: "Settings", emit: Emit):
        self._layout, self._setting = layout, settings.python
        self.environments = Environments(layout, settings, emit)
        self._staged: list[StagedEnvironment] = []

    def stage(self, tree: Tree | None) -> StagedEnvironment:
        """Raises CannotBuild if the tree asks for what cannot be had. No tree takes the newest."""
        build = self.environments.build_for(tree)
        chosen = build.interpreter if build else without_a_build(self._layout, self._setting)
        for stage in self._staged:
            if stage.interpreter == chosen and stage.fingerprint == stage.interpreter.fingerprint():
                return stage
        stage = StagedEnvironment(self._layout, chosen, build)
        # The base and the draft may each have their own.
        self._staged = [stage, *self._staged[:1]]
        return stage
