"""Has uv install a recipe, leaving out only what the tests alone need and cannot be had."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from stuart.execution.environment.interpreter import versions_in
from stuart.execution.environment.recipe import DEFAULT_GROUPS, Part, Recipe
from stuart.execution.environment.workshop import ToolFailed, Workshop

OLDEST_PYTEST = 7
_MAX_LEFT_OUT = 8


class Installer:
    def __init__(
        self, workshop: Workshop, recipe: Recipe, site: Path, options: Sequence[str], *, build: bool
    ) -> None:
        self._workshop, self._recipe, self._site = workshop, recipe, site
        self._options, self._build = options, build

    def install(self, left_out: Collection[str]) -> None:
        """Make the environment hold the recipe and no more. `left_out` are packages and parts."""
        parts = [*self._recipe.required, *self._recipe.for_tests]
        self._attempt([part for part in parts if part.name not in left_out], left_out)

    def install_what_can_be(self) -> dict[str, str]:
        """Returns what was left out, each with its cause."""
        recipe = self._recipe
        left_out: dict[str, str] = {}
        try:
            self.install(())
            return {}
        except ToolFailed as failure:
            if failure.is_the_project or not recipe.for_tests:
                raise
        parts = list(recipe.required)
        self._attempt(parts, ())
        needed = versions_in([self._site]).keys()
        for part in recipe.for_tests:
            while part.name not in left_out:
                try:
                    self._attempt([*parts, part], left_out)
                    parts.append(part)
                    break
                except ToolFailed as failure:
                    package = failure.package
                    is_spare = package not in (*needed, *left_out) and len(left_out) < _MAX_LEFT_OUT
                    left_out[package if package and is_spare else part.name] = failure.cause
        self._attempt(parts, left_out)
        return left_out

    def _attempt(self, parts: Sequence[Part], left_out: Collection[str]) -> None:
        recipe, workshop = self._recipe, self._workshop
        excluded = [name for name in left_out if re.fullmatch(r"[a-z0-9-]+", name)]
        if recipe.synced:
            self._sync(recipe.synced, parts, excluded)
        elif recipe.pylock:
            self._pip("--exact", "-r", recipe.pylock)
        is_exact = not (recipe.synced or recipe.pylock)
        words = [word for part in dict.fromkeys(parts) for word in part.pip]
        lines = [line for part in parts for line in part.lines]
        if is_exact or self._pytest_version() is None:
            lines.append("pytest")
        if words or lines:
            words += ["-r", workshop.file("requirements.txt", lines)]
            for option, values in (("--constraints", recipe.constraints), ("--excludes", excluded)):
                words += [option, workshop.file("list.txt", values)] if values else []
            words += ["--exact"] if is_exact else []
            self._pip(*words)
        if (self._pytest_version() or 0) < OLDEST_PYTEST:
            self._pip(f"pytest>={OLDEST_PYTEST}")

    def _sync(self, folder: str, parts: Sequence[Part], excluded: Sequence[str]) -> None:
        words = ["--all-packages", *(word for part in parts for word in part.sync)]
        words += [] if DEFAULT_GROUPS in parts else ["--no-default-groups"]
        words += [] if self._build else ["--no-install-workspace"]
        words += [f"--no-install-package={name}" for name in excluded]
        self._workshop.uv("sync", f"--project={folder}", *words, *self._options)

    def _pip(self, *words: str) -> None:
        self._workshop.uv("pip", "install", *words, *self._options)

    def _pytest_version(self) -> int | None:
        """The major version that is installed."""
        version = versions_in([self._site]).get("pytest")
        return int(re.split(r"\D", version)[0] or 0) if version else None
