"""Gives each tree the environment that it asks for."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from stuart.events import Emit, Notice
from stuart.execution.environment.builds import Build, Builds, conditions_of
from stuart.execution.environment.choice import outside_environments, stated_environment
from stuart.execution.environment.interpreter import Interpreter, InterpreterKind
from stuart.execution.environment.metadata import CannotBuild
from stuart.layout import Layout
from stuart.records.tree import Tree
from stuart.wording import listed

if TYPE_CHECKING:
    from stuart.execution.environment.building import Builder
    from stuart.execution.environment.workshop import Workshop
    from stuart.settings import Settings


class Environments:
    def __init__(self, layout: Layout, settings: "Settings", emit: Emit) -> None:
        self._layout, self._settings, self._emit = layout, settings, emit
        self._builds = Builds(layout)
        self._failure: tuple[object, CannotBuild] | None = None

    @property
    def builder(self) -> "Builder":
        from stuart.execution.environment.building import Builder

        return Builder(self._layout, self._settings, self._builds, self._emit)

    def build_for(self, tree: Tree | None) -> Build | None:
        """A tree's build, made without the network if need be. None before `install`."""
        usable = self._usable()
        if not usable or tree is None:
            return usable[0] if usable else None
        if fitting := self.fitting(tree, usable):
            return fitting
        nearest = _nearest(usable, tree)
        key = (tree.digest, usable[0].folder, conditions_of(self._settings, nearest.base))
        if not self._failure or self._failure[0] != key:
            try:
                return self.builder.build(tree, nearest.base, nearest, online=False)
            except CannotBuild as failure:
                self._failure = key, _explained(failure, nearest.changed_inputs(tree))
        raise self._failure[1]

    def fitting(self, tree: Tree, among: list[Build] | None = None) -> Build | None:
        builds = self._usable() if among is None else among
        conditions = builds and conditions_of(self._settings, builds[0].base)
        for build in builds:
            if build.conditions == conditions and not build.changed_inputs(tree):
                self._builds.mark_used(build)
                return build
        return None

    def install(self, committed: Tree, draft: Tree, *, bytecode: bool = True) -> Build:
        """Build afresh, with the network: for the committed state, and for a draft that differs."""
        theirs = self.persons(draft)
        older = [build for build in self._builds.listed() if _is_on(build, theirs)]
        try:
            build = self.builder.build(committed, theirs, None, online=True, bytecode=bytecode)
        except CannotBuild as failure:
            if not committed.differences(draft):
                raise
            build = self.builder.build(draft, theirs, None, online=True, bytecode=bytecode)
            self._emit(Notice(f"Only the draft could be installed. {failure.problem}"))
        if build.changed_inputs(draft):
            build = self.builder.build(draft, theirs, build, online=True)
        for outdated in older:
            self._builds.drop(outdated)
        return build

    def extend(self, tree: Tree) -> Build:
        """Build with the network, keeping the versions that are in use where they still fit."""
        usable = self._usable()
        nearest = _nearest(usable, tree) if usable else None
        return self.builder.build(tree, self.base_for(tree), nearest, online=True)

    def workshop(self, tree: Tree, *, online: bool) -> "AbstractContextManager[Workshop]":
        """A place to run uv on a copy of the tree."""
        return self.builder.workshop(tree, self.base_for(tree), online=online)

    def base_for(self, tree: Tree) -> Interpreter | None:
        """The person's environment that the builds add to, or that a first one would."""
        usable = self._usable()
        return usable[0].base if usable else self.persons(tree)

    def persons(self, tree: Tree) -> Interpreter | None:
        """The environment that the person has for the project, if any."""
        from stuart.execution.environment.pythons import PythonRequest

        outside = filter(PythonRequest.of(tree).allows, outside_environments(self._layout))
        return stated_environment(self._layout, self._settings.python) or next(outside, None)

    def _usable(self) -> list[Build]:
        """The builds on the stated environment, or else on whichever was last built on."""
        builds = self._builds.listed()
        base = stated_environment(self._layout, self._settings.python) if builds else None
        if base is None:
            builds = [build for build in builds if build.kind != InterpreterKind.SETTING]
            base = builds[0].base if builds else None
        return [build for build in builds if _is_on(build, base)]


def _nearest(builds: list[Build], tree: Tree) -> Build:
    return min(builds, key=lambda build: len(build.changed_inputs(tree)))


def _is_on(build: Build, base: Interpreter | None) -> bool:
    return build.theirs == (base and str(base.python))


def _explained(failure: CannotBuild, changed: list[str]) -> CannotBuild:
    from stuart.execution.environment.workshop import ToolFailed

    if not isinstance(failure, ToolFailed):
        return failure
    what = listed(changed) if changed else "The environment or its settings"
    return CannotBuild(
        f"{what} changed, and the build without the network failed:\n{failure.cause}\n"
        "Correct that. A new package or version needs add_dependency, or `stuart install`.",
    )
