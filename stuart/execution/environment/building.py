"""Builds the environment for a tree. One that the person has is only read, never changed or run."""

import os
import re
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from stuart.events import Emit, Notice, Step
from stuart.execution.beside import FilesBeside
from stuart.execution.environment.builds import Build, Builds, conditions_of
from stuart.execution.environment.declared import locked
from stuart.execution.environment.history import add_history
from stuart.execution.environment.inputs import inputs_of
from stuart.execution.environment.installation import locate
from stuart.execution.environment.installing import Installer
from stuart.execution.environment.interpreter import Interpreter, InterpreterKind
from stuart.execution.environment.metadata import CannotBuild, reader_of
from stuart.execution.environment.outputs import VERSION_FILES
from stuart.execution.environment.pythons import CHOOSE_ANOTHER, PythonRequest, base_of, find_python
from stuart.execution.environment.recipe import recipe_for
from stuart.execution.environment.seeding import add_placeholders, copy_packages, finish_additions
from stuart.execution.environment.workshop import ToolFailed, Workshop
from stuart.execution.plain_files import text_of
from stuart.layout import Layout
from stuart.records.paths import path_problem
from stuart.records.tree import Tree
from stuart.wording import listed

if TYPE_CHECKING:
    from stuart.settings import Settings

_BUILD_CLUTTER = {".git", ".eggs", "__pycache__", "node_modules"}
_BUILD_FOLDERS = {"build", "dist", "target"}
_PROSE = re.compile(r"(.*/)?((README|LICEN[CS]E|COPYING|AUTHORS|CHANGE|NOTICE)[^/]*|.*\.(md|rst))")


class Builder:
    def __init__(self, layout: Layout, settings: "Settings", builds: Builds, emit: Emit) -> None:
        self._layout, self._settings, self._builds, self._emit = layout, settings, builds, emit

    def build(
        self,
        tree: Tree,
        theirs: Interpreter | None,
        earlier: Build | None,
        *,
        online: bool,
        bytecode: bool = True,
    ) -> Build:
        """Start from the packages of `earlier`. Only a person's command may be `online`."""
        attempt = partial(self._build, tree, theirs, earlier, online, bytecode)
        try:
            return attempt(versions="")
        except ToolFailed as failure:
            # An application often states no Python, and leaves that to its pins.
            if theirs or not (online and failure.python):
                raise
            return attempt(versions=failure.python)

    def _build(
        self,
        tree: Tree,
        theirs: Interpreter | None,
        earlier: Build | None,
        online: bool,
        bytecode: bool,
        versions: str,
    ) -> Build:
        settings, kind = self._settings, theirs.kind if theirs else InterpreterKind.MANAGED
        with self.workshop(tree, theirs, online=online, versions=versions) as workshop:
            self._emit(Step(f"Installing for Python {workshop.python.known_release}"))
            build = Build(
                folder=str(workshop.folder),
                place=str(workshop.root),
                conditions=conditions_of(settings, theirs),
                theirs=str(theirs.python) if theirs else None,
                kind=kind,
            )
            self._seed(workshop, build, earlier)
            recipe = recipe_for(tree, settings, workshop.python.release)
            options = ["--compile-bytecode"] if bytecode else []
            installer = Installer(workshop, recipe, build.site, options, build=settings.build)
            if online:
                causes = installer.install_what_can_be()
                for name, cause in causes.items():
                    self._emit(Notice(f"Left out {name}, which only tests may need:\n{cause}"))
                left_out = list(causes)
            else:
                left_out = earlier.left_out if earlier else []
                installer.install(left_out)
            _require_no_links(build)
            if theirs:
                finish_additions(theirs, workshop.venv, build.site)
            self._mention_stale_lock(tree, workshop)
            build = _with_outputs(replace(build, left_out=left_out), tree, workshop, earlier)
            self._builds.keep(build)
        return build

    @contextmanager
    def workshop(
        self, tree: Tree, theirs: Interpreter | None, *, online: bool, versions: str = ""
    ) -> Iterator[Workshop]:
        """A copy of the tree with an empty environment, on a Python of these `versions`.

        Both go after the block.
        """
        python, layout = self._python(tree, theirs, versions), self._layout
        place = locate(layout, theirs, trusted=False).place if theirs else layout.tree.resolve()
        with self._builds.new_folder() as folder:
            workshop = Workshop(folder, place, python, self._settings, online=online)
            # A build is online, so it gets the submodules and never the tracked secrets.
            beside = (folder.submodules() for folder in FilesBeside.of(layout))
            with workshop.holding(tree, dict(ChainMap(*beside))):
                workshop.shown += add_history(layout, workshop.source)
                options = ("--no-project", "--no-config", "--relocatable", "--allow-existing")
                workshop.uv("venv", *options, "--python", python.python, workshop.venv)
                yield workshop

    def _python(self, tree: Tree, theirs: Interpreter | None, versions: str) -> Interpreter:
        request = PythonRequest.of(tree)
        request = replace(request, required=request.required & versions)
        if theirs and not request.allows(theirs):
            raise CannotBuild(
                f"The project needs Python {request.required}, and {theirs.python} is "
                f"{theirs.known_release}.",
                CHOOSE_ANOTHER,
            )
        last = [build.venv for build in self._builds.listed()[:1] if not build.theirs]
        known = theirs or next(filter(request.is_met_by, last), None)
        return base_of(known) if known else find_python(request)

    def _seed(self, workshop: Workshop, build: Build, earlier: Build | None) -> None:
        if earlier and earlier.site.parent.name == build.site.parent.name:
            is_same_base = not build.theirs or earlier.conditions == build.conditions
            if is_same_base and earlier.place == build.place:
                copy_packages(Path(earlier.folder, "venv"), workshop.venv)
        if theirs := build.base:
            folders = [workshop.root, self._layout.tree, self._layout.origin]
            add_placeholders(theirs, build.site, [path.resolve() for path in folders if path])

    def _mention_stale_lock(self, tree: Tree, workshop: Workshop) -> None:
        if "uv.lock" in tree and text_of(workshop.source / "uv.lock") != reader_of(tree)("uv.lock"):
            old = locked(reader_of(tree))
            new = locked(lambda path: text_of(workshop.source / path))
            if moved := sorted(name for name in new if new[name] != old.get(name)):
                self._emit(Notice(f"uv.lock is out of date for {listed(moved)}. Run `uv lock`."))


def _require_no_links(build: Build) -> None:
    """A build could leave a link, to have Stuart read, write or mount the folder behind it."""
    venv = Path(build.folder, "venv")
    if any(path.resolve() != path for path in (build.site, venv / "bin", venv / "pyvenv.cfg")):
        raise CannotBuild(
            "The build replaced a part of its environment by a link.",
            "Correct the project's build, then run `stuart install`.",
        )


def _with_outputs(build: Build, tree: Tree, workshop: Workshop, earlier: Build | None) -> Build:
    """Keep the files that the build made in the tree, and note those that it opened."""
    outputs, opened = [], []
    for path, status in _files_in(workshop.source, "", tree):
        if path in workshop.beside:
            continue
        if path not in tree:
            if path != "uv.lock" and not path_problem(path):
                outputs.append(path)
        # The work tree gives a file equal times of access and change, so a read parts them.
        elif status.st_atime != status.st_mtime and not _PROSE.fullmatch(path):
            opened.append(path)
    for path in outputs:
        target = Path(build.folder, "outputs", path)
        target.parent.mkdir(parents=True, exist_ok=True)
        os.rename(workshop.source / path, target)
    made = [
        path for path in outputs if ".egg-info/" not in path and not path.endswith(VERSION_FILES)
    ]
    # A module that is compiled is imported in place of its source.
    compiled = [re.sub(r"\.[^/]*$", ".py", path) for path in made]
    # A build that made nothing opened a module only to read its version.
    read = [path for path in [*opened, *compiled] if made or not path.endswith(".py")]
    read = [path for path in read if path in tree]
    read = sorted({*read, *(earlier.read if earlier else ())})
    versioned = [path for path in opened if path not in read]
    inputs = inputs_of(tree, read, versioned)
    return replace(build, inputs=inputs, read=read, versioned=versioned, outputs=sorted(outputs))


def _files_in(folder: Path, prefix: str, tree: Tree) -> Iterator[tuple[str, os.stat_result]]:
    is_project = any(prefix + name in tree for name in ("pyproject.toml", "setup.py", "Cargo.toml"))
    skipped = _BUILD_CLUTTER | _BUILD_FOLDERS if is_project else _BUILD_CLUTTER
    for entry in os.scandir(folder):
        if entry.is_file(follow_symlinks=False):
            yield prefix + entry.name, entry.stat()
        elif entry.is_dir(follow_symlinks=False) and entry.name not in skipped:
            yield from _files_in(folder / entry.name, f"{prefix}{entry.name}/", tree)
