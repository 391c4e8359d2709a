"""The Python version that a project asks for, and finding an interpreter of it."""

import os
import re
import shlex
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from stuart.errors import StuartError
from stuart.execution.environment import poetry
from stuart.execution.environment.choice import pyenv_versions
from stuart.execution.environment.declared import PYPROJECT
from stuart.execution.environment.interpreter import OLDEST, Interpreter, InterpreterKind
from stuart.execution.environment.metadata import CannotBuild, ini, reader_of, table, toml_of
from stuart.execution.environment.recipe import project_folders
from stuart.records.tree import Tree

CHOOSE_ANOTHER = (
    "Make that environment again, or name another with `stuart config --local python PATH`."
)
_PINNED = re.compile(r"^(?:cpython[-@]?|python)?(3\.\d+)(\.\d+)?", re.MULTILINE)
_SETUP_PY = re.compile(r"""python_requires\s*=\s*["']([^"']+)""")


@dataclass(frozen=True)
class PythonRequest:
    """`required` is from the packaging files. `pinned` and `patch` are from `.python-version`."""

    required: SpecifierSet
    pinned: str = ""
    patch: str = ""

    @classmethod
    def of(cls, tree: Tree) -> "PythonRequest":
        read, required, pinned = reader_of(tree), SpecifierSet(), None
        for folder in project_folders(tree):
            prefix = "" if folder == "." else f"{folder}/"
            document = toml_of(read, prefix + PYPROJECT)
            poetrys = table(document, "tool", "poetry", "dependencies").get("python", "*")
            for stated in (
                table(document, "project").get("requires-python"),
                poetry.specifier(str(poetrys)),
                table(ini(read(f"{prefix}setup.cfg")), "options").get("python_requires"),
                *_SETUP_PY.findall(read(f"{prefix}setup.py")),
            ):
                with suppress(InvalidSpecifier):
                    required &= SpecifierSet(str(stated or ""))
            pinned = pinned or _PINNED.search(read(f"{prefix}.python-version"))
        # A version that the gate cannot run on is better tried on a newer one than not at all.
        if pinned and tuple(map(int, pinned[1].split("."))) >= OLDEST:
            return cls(required, pinned[1], pinned[2] or "")
        return cls(required)

    def __str__(self) -> str:
        return f"Python {self.pinned or self.required}"

    def allows(self, interpreter: Interpreter) -> bool:
        return interpreter.version >= OLDEST and interpreter.release in self.required

    def is_met_by(self, interpreter: Interpreter) -> bool:
        is_pinned = not self.pinned or interpreter.release.startswith(f"{self.pinned}.")
        return is_pinned and self.allows(interpreter)


def find_python(request: PythonRequest) -> Interpreter:
    """Stuart's own base if it fits, else the oldest that does: old pins have wheels for that."""
    from uv import find_uv_bin

    found = [base_of(Interpreter.own()), *sorted(_installed(), key=lambda python: python.version)]
    fitting = [python for python in found if request.is_met_by(python)]
    exact = [python for python in fitting if python.release == request.pinned + request.patch]
    if fitting:
        return (exact or fitting)[0]
    uv = "uv" if shutil.which("uv") else find_uv_bin()
    command = shlex.join([uv, "python", "install", request.pinned or str(request.required)])
    raise CannotBuild(
        f"The project needs {request}, and none is installed.",
        f"Run `{command}`, or put one on your PATH.",
    )


def base_of(interpreter: Interpreter) -> Interpreter:
    """The installation that a virtual environment was made from."""
    library = interpreter.library
    beside = library.parent.parent / "bin" / library.name
    python = beside if beside.is_file() else Path(os.path.realpath(interpreter.python))
    return Interpreter.at(python, InterpreterKind.MANAGED)


def _installed() -> list[Interpreter]:
    """Interpreters on PATH, and those of uv and pyenv, whose shims hide all but one version."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    homes = [Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python"), pyenv_versions()]
    folders = [Path(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]
    folders += [folder for home in homes for folder in sorted(home.glob("*/bin"), reverse=True)]
    found = []
    for python in (path for folder in folders for path in folder.glob("python3.*")):
        if re.fullmatch(r"python3\.\d+", python.name) and python != Path(sys.executable):
            with suppress(StuartError, OSError):
                found.append(base_of(Interpreter.at(python, InterpreterKind.MANAGED)))
    return found
