"""Edits the files that declare dependencies, each where the project keeps it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array

from stuart.errors import Refused
from stuart.execution.environment import poetry
from stuart.execution.environment.declared import (
    MAIN_FILES,
    PYPROJECT,
    TEST_FILES,
    named_requirement,
    requirement_on,
)
from stuart.execution.environment.interpreter import canonical
from stuart.execution.environment.metadata import identity, reader_of, table
from stuart.records.lines import usual_line_end
from stuart.records.model import BOM, Blob, File
from stuart.records.tree import Tree

_LINE = re.compile(r"^([ \t]*)(\w(?:[^#\n]*[^#\s])?)(.*\n?)", re.MULTILINE)


class Declarations:
    """`changes` and `warnings` gather what `add` and `remove` do."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.changes: dict[str, File] = {}
        self.warnings: list[str] = []
        listed = [path for path in (*MAIN_FILES, *TEST_FILES) if path in tree]
        # A file that is compiled from another is a lock.
        self._files = [source if (source := f"{path[:-3]}in") in tree else path for path in listed]

    def add(self, wanted: Requirement, project_name: str) -> bool:
        """Change the requirement wherever it is stated, or else add it and return True."""
        if "Pipfile" in self._tree and PYPROJECT not in self._tree:
            raise Refused("Pipenv keeps this project's dependencies. Add it with `pipenv install`.")
        if self._replace(canonical(wanted.name), wanted):
            return False
        with self._pyproject() as document:
            project, poetrys = table(document, "project"), table(document, "tool", "poetry")
            main_file = self._files[0] if any(path in self._tree for path in MAIN_FILES) else None
            if "dependencies" not in project and "dependencies" in poetrys:
                poetrys["dependencies"][wanted.name] = _for_poetry(wanted, None)
            elif "dependencies" not in project and main_file:
                lines = [self._text(main_file).removesuffix("\n"), f"{wanted}\n"]
                self._write(main_file, "\n".join(filter(None, lines)))
            else:
                self._list_for_new(document, wanted, project_name).append(str(wanted))
        return True

    def remove(self, name: str) -> None:
        if not self._replace(canonical(name), None):
            raise Refused(
                f"{name} is not declared in {PYPROJECT} or a requirements file. Check the name."
            )

    def _replace(self, name: str, wanted: Requirement | None) -> bool:
        """Put `wanted`, or nothing, in place of each statement of a package. False if none."""
        found = []

        def restated(stated: Requirement | None) -> Requirement | None:
            """`stated` itself, if it is to stay."""
            if not stated or canonical(stated.name) != name:
                return stated
            if wanted and wanted.marker and wanted.marker != stated.marker:
                return stated
            found.append(stated)
            return wanted and _merged(stated, wanted)

        def line(match: re.Match[str]) -> str:
            stated = requirement_on(match[2])
            if (new := restated(stated)) is stated:
                return match[0]
            if "--hash" in match[0] or match[2].endswith("\\"):
                raise Refused(f"{name} is pinned with hashes. Compile that file again yourself.")
            return f"{match[1]}{new}{match[3]}" if new else ""

        with self._pyproject() as document:
            for listed in _lists_in(document):
                for position, item in reversed(list(enumerate(listed))):
                    stated = named_requirement(str(item))
                    if (new := restated(stated)) is None and stated:
                        del listed[position]
                    elif new is not stated:
                        listed[position] = str(new)
            for entries in poetry.dependency_tables(document).values():
                for key in [key for key in entries if canonical(key) == name]:
                    found.append(Requirement(key))
                    if wanted:
                        entries[key] = _for_poetry(wanted, entries[key])
                    else:
                        del entries[key]
        for path in self._files:
            if re.search(name.replace("-", "[-_.]+"), reader_of(self._tree)(path), re.IGNORECASE):
                self._write(path, _LINE.sub(line, self._text(path)))
        return bool(found)

    def _list_for_new(self, document: dict[str, Any], wanted: Requirement, name: str) -> Array:
        if self._is_declared_elsewhere(document):
            holder, key = document.setdefault("dependency-groups", tomlkit.table()), "dev"
            self.warnings.append(
                f"{PYPROJECT} does not hold this project's dependencies, so {wanted.name} is in "
                "its dev group. If users need it, also add it where the others are."
            )
        else:
            name = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "project"
            fresh = {"name": name, "version": "0.1.0"}
            holder, key = document.setdefault("project", fresh), "dependencies"
        listed = holder.setdefault(key, tomlkit.array()) if isinstance(holder, dict) else None
        if not isinstance(listed, Array):
            raise Refused(f"In {PYPROJECT}, {key} is not a list in a table. Correct it first.")
        return listed

    def _is_declared_elsewhere(self, document: dict[str, Any]) -> bool:
        """Whether a `[project]` list would hide the project's real dependencies from its build."""
        if project := table(document, "project"):
            return "dependencies" not in project and "dependencies" in project.get("dynamic", ())
        is_named = identity(reader_of(self._tree)) is not None
        return is_named or "setup.py" in self._tree or "poetry" in table(document, "tool")

    @contextmanager
    def _pyproject(self) -> Iterator[dict[str, Any]]:
        try:
            document = tomlkit.parse(self._text(PYPROJECT))
            yield document
        except TOMLKitError as error:
            raise Refused(f"{PYPROJECT} is not valid TOML: {error}. Correct it first.") from None
        self._write(PYPROJECT, tomlkit.dumps(document))

    def _text(self, path: str) -> str:
        """Without a BOM, and with LF, which is how tomlkit ends the lines that it adds."""
        file = self._tree.get(path) or Blob(path, b"")
        if file.text is None:
            raise Refused(f"{path} is a link or is not UTF-8 text. Replace it first.")
        text = file.text.removeprefix(BOM)
        return text.replace("\r\n", "\n") if _is_crlf(text) else text

    def _write(self, path: str, text: str) -> None:
        if text != self._text(path):
            file = self._tree.get(path) or Blob(path, b"")
            old = file.text or ""
            bom = BOM if old.startswith(BOM) else ""
            text = bom + text.replace("\n", "\r\n" if _is_crlf(old) else "\n")
            self.changes[path] = Blob(path, text.encode(), file.mode)


def _is_crlf(text: str) -> bool:
    return usual_line_end(text) == "\r\n" and text.count("\n") == text.count("\r\n")


def _lists_in(document: dict[str, Any]) -> list[Array]:
    lists = [
        table(document, "project").get("dependencies"),
        *table(document, "project", "optional-dependencies").values(),
        *table(document, "dependency-groups").values(),
        table(document, "tool", "uv").get("dev-dependencies"),
    ]
    return [listed for listed in lists if isinstance(listed, Array)]


def _merged(stated: Requirement, wanted: Requirement) -> Requirement:
    """`stated` itself if `wanted` adds nothing to it."""
    merged = Requirement(str(wanted))
    merged.extras |= stated.extras
    merged.specifier, merged.marker = wanted.specifier or stated.specifier, stated.marker
    is_same = (merged.extras, merged.specifier) == (stated.extras, stated.specifier)
    return stated if is_same else merged


def _for_poetry(wanted: Requirement, stated: Any) -> object:
    if stated is not None and not (wanted.specifier or wanted.extras):
        return stated
    details = tomlkit.inline_table()
    details.update(stated if isinstance(stated, dict) else {"version": stated or "*"})
    if wanted.specifier:
        details["version"] = str(wanted.specifier)
    if wanted.extras:
        details["extras"] = sorted({*wanted.extras, *details.get("extras", ())})
    if wanted.marker:
        details["markers"] = str(wanted.marker)
    return details["version"] if list(details) == ["version"] else details
