"""The files that decide what a check accepts: its scripts, what they compare with, its settings."""

import re
from collections.abc import Callable, Iterator, Sequence
from posixpath import basename, dirname, join, normpath, splitext

from stuart.execution.environment.metadata import ini, pyproject, reader_of, table
from stuart.gate.protection.expectations import Expectations, names_it
from stuart.records.tree import Tree

_WORD = re.compile(r"[\w./+-]+")
_COMMAND_END = re.compile(r"[;&|(){}`\n]")
_RUNS_THE_NEXT = re.compile(r"(python|pypy)[\d.]*|(ba|z|da)?sh|node|env|exec|uv|poetry|run|time|\.")
_COMPARES = re.compile(r"\b(?:diff|cmp)\b([^;&|\n]*)")
_JUDGES = re.compile(r"check|test|verif|lint|smoke|valid|grade|accept", re.IGNORECASE)
_ASSERTS = re.compile(r"^\s*assert\b|AssertionError", re.MULTILINE)
_OWN_SETTINGS = ("{}.toml", ".{}.toml", "{}.ini", ".{}.ini", ".{}", ".{}rc", "{}rc")


class CheckFiles:
    def __init__(
        self, base: Tree, tree: Tree, expectations: Expectations, is_test: Callable[[str], bool]
    ) -> None:
        self._base, self._tree, self._read = base, tree, reader_of(base)
        self._expectations, self._is_test = expectations, is_test
        self._changed = base.differences(tree)

    def changed(self, standing: Sequence[str], asked: Sequence[str], request: str) -> list[str]:
        """Those that the draft changes, for the checks in the settings and those of one ask."""
        found: dict[str, None] = {}
        for command in (*standing, *asked):
            programs = list(_programs(command))
            scripts = [path for program in programs if (path := self._script(program))]
            judges = [
                path for path in scripts if command in standing or self._judges(path, request)
            ]
            # The list grows as it is read, by the scripts that these run.
            for script in judges:
                text = "" if script.endswith(".py") else self._read(script)
                programs += _programs(text)
                inner = filter(None, map(self._script, _programs(text)))
                judges += [
                    path for path in inner if path not in judges and self._judges(path, request)
                ]
            found |= dict.fromkeys(path for path in self._changed if path in judges)
            found |= dict.fromkeys(self._compared(command, judges))
            found |= dict.fromkeys(name for tool in programs for name in self.settings_of(tool))
        return list(found)

    def settings_of(self, tool: str) -> Iterator[str]:
        """The changed files, and parts of shared files, that configure a tool."""
        own = [form.format(tool) for form in _OWN_SETTINGS]
        yield from (path for path in self._changed if path in own)
        for path in {"pyproject.toml", "setup.cfg", "tox.ini"}.intersection(self._changed):
            if _section_of(self._base, path, tool) != _section_of(self._tree, path, tool):
                yield f"{path} ({tool}'s settings)"

    def _script(self, program: str) -> str | None:
        paths = [normpath(program), self._base.module_path(program)]
        if program == "make":
            paths.append("Makefile")
        return next((path for path in paths if path and path in self._base), None)

    def _judges(self, script: str, request: str) -> bool:
        """Whether a script examines other files, and is not itself the program to be fixed."""
        text, stem = self._read(script), splitext(basename(script))[0]
        if script == "Makefile":
            return True
        words = set(re.findall(r"\w+", text))
        others = (path for path in self._base.stamps if path != script and not self._is_test(path))
        if not any(
            {splitext(basename(path))[0], basename(dirname(path))} & words for path in others
        ):
            return False
        is_named = re.search(rf"\b{re.escape(stem)}\b", request)
        is_in_package = join(dirname(script), "__init__.py") in self._base
        is_entry = stem in ("main", "__main__", "app", "cli", "manage")
        is_program = is_named or is_in_package or is_entry
        return bool(_JUDGES.search(stem) or _ASSERTS.search(text)) or not is_program

    def _compared(self, command: str, judges: list[str]) -> Iterator[str]:
        """Data that a command compares output with, or that only its script names."""
        scripts = list(map(self._read, judges))
        comparisons = (found for text in (command, *scripts) for found in _COMPARES.findall(text))
        operands = set(_WORD.findall(" ".join(comparisons)))
        # A script that runs none of the project's code examines the data itself.
        runs_code = [text for text in scripts if any(map(self._is_code, _WORD.findall(text)))]
        for path in self._changed:
            if path.endswith(".py") or path not in self._base:
                continue
            is_named = any(names_it(text, path) for text in runs_code)
            if is_named or path in map(normpath, operands):
                namers = self._expectations.namers(path)
                if all(namer in judges or self._is_test(namer) for namer in namers):
                    yield path

    def _is_code(self, word: str) -> bool:
        return bool(self._base.module_path(word)) or (word.endswith(".py") and word in self._base)


def _programs(text: str) -> Iterator[str]:
    """What each command of some shell text runs: `b.py` for `python -u b.py c`."""
    for command in _COMMAND_END.split(re.sub(r"(?m)^\s*#.*|\b\w+=\S*", "", text)):
        words = (word for word in _WORD.findall(command) if not word.startswith("-"))
        programs = (word for word in words if not _RUNS_THE_NEXT.fullmatch(basename(word)))
        if program := next(programs, None):
            yield program


def _section_of(tree: Tree, path: str, tool: str) -> object:
    if path.endswith(".toml"):
        return table(pyproject(reader_of(tree)), "tool", tool)
    sections = ini(reader_of(tree)(path)).items()
    return {
        title: dict(keys) for title, keys in sections if re.match(rf"{re.escape(tool)}\b", title)
    }
