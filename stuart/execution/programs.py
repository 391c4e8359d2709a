"""Programs of the person's that a check or the formatter names, such as those of `pipx`."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from stuart.errors import StuartError
from stuart.execution.environment.interpreter import Interpreter, InterpreterKind
from stuart.execution.sandbox.mounts import Mount, followed

_PROGRAM = re.compile(r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*(\w[\w.+-]*)(?=\s|[;&|)]|$)")
# After `#!`, or on the next line where a long path made the installer start it through sh.
_INTERPRETER = re.compile(rb"""#!(?:/bin/sh\n'''exec' ["']?)?(/[^\n"']*/python[\d.]*)""")


def persons_program(name: str) -> Path | None:
    folders = [*filter(os.path.isabs, os.get_exec_path()), os.path.expanduser("~/.local/bin")]
    found = shutil.which(name, path=os.pathsep.join(folders))
    return Path(found) if found else None


def persons_programs(command: str, path: Sequence[str | Path]) -> list[Path]:
    """Those that a shell command starts, and that the sandbox's own `path` lacks."""
    ours = os.pathsep.join(map(str, path))
    missing = (name for name in _PROGRAM.findall(command) if not shutil.which(name, path=ours))
    return list(filter(None, map(persons_program, dict.fromkeys(missing))))


def mounts_for(program: Path) -> Iterator[Mount]:
    """The program alone, and for a Python script its interpreter with that one's packages."""
    yield from followed(program)
    with suppress(OSError, StuartError), program.open("rb") as file:
        if found := _INTERPRETER.match(file.read(1024)):
            yield from Interpreter.at(Path(os.fsdecode(found[1])), InterpreterKind.ACTIVE).mounts
