"""What the gate's benchmarks share: an sdist under Stuart and under plain pytest, and mutants."""

import ast
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from stuart.project import Project

TEST_TIMEOUT = 10
_SWAPS: dict[type[ast.AST], type[ast.AST]] = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Lt: ast.GtE,
    ast.Gt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.GtE: ast.Gt,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.And: ast.Or,
    ast.Or: ast.And,
}


@dataclass(frozen=True)
class Mutant:
    """`text` is what line `line` of `path` becomes."""

    path: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text.strip()}"


class PytestRun(NamedTuple):
    code: int
    seconds: float
    output: str


@dataclass
class Sample:
    """One sdist twice over: a Stuart project, and a folder for pytest itself."""

    name: str
    project: Project
    plain: Path
    python: str

    def pytest(self, *arguments: str, timeout: float = 600) -> PytestRun:
        """A hang counts as a failure."""
        folders = [self.plain / "src", self.plain, self.plain.with_name("site")]
        variables = {
            "PATH": f"{Path(self.python).parent}:{os.defpath}",
            "HOME": str(self.plain.parent),
            "LANG": "C.UTF-8",
            "PYTHONPATH": os.pathsep.join(map(str, folders)),
        }
        started = time.perf_counter()
        process = subprocess.Popen(
            ["prlimit", f"--data={4 << 30}", self.python, "-m", "pytest", "-q", *arguments],
            cwd=self.plain,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        output = b""
        with suppress(subprocess.TimeoutExpired):
            output = process.communicate(timeout=timeout)[0]
        seconds = time.perf_counter() - started
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        return PytestRun(process.wait(), seconds, output.decode(errors="replace"))

    def patch(self, mutant: Mutant) -> bool:
        """Makes the edit in Stuart's draft, with the tool that a model would call."""
        lines = (self.project.root / "rendered" / mutant.path).read_text().split("\n")
        at = start = mutant.line - 1
        while "\n".join(lines).count("\n".join(lines[start : at + 1])) > 1:
            start -= 1
        old, new = ("\n".join([*lines[start:at], last]) for last in (lines[at], mutant.text))
        return self.project.call("patch", name=mutant.path, old=old, new=new).ok

    @contextmanager
    def plainly_edited(self, mutant: Mutant) -> Iterator[None]:
        original = (self.plain / mutant.path).read_text()
        lines = original.split("\n")
        lines[mutant.line - 1] = mutant.text
        self._write(mutant.path, "\n".join(lines))
        yield
        self._write(mutant.path, original)

    def _write(self, path: str, text: str) -> None:
        file = self.plain / path
        file.write_text(text)
        for cached in file.parent.glob(f"__pycache__/{file.stem}.*"):
            cached.unlink()

    def mutants(self, seed: int) -> list[Mutant]:
        """Every one-line mutant of the package, at any depth, in a seeded order."""
        package = self.name.partition("-")[0]
        files = [*self.plain.glob(f"{package}/**/*.py"), *self.plain.glob("src/**/*.py")]
        found = [
            mutant
            for file in sorted(files)
            if "tests" not in file.relative_to(self.plain).parts
            for mutant in line_mutants(str(file.relative_to(self.plain)), file.read_text())
        ]
        random.Random(seed).shuffle(found)
        return found


@contextmanager
def open_sample(sdist: Path, python: str) -> Iterator[Sample]:
    with tempfile.TemporaryDirectory() as temporary:
        root, plain = Path(temporary, "project"), Path(temporary, "peer", "plain")
        shutil.copytree(sdist, plain)
        subprocess.run(["chmod", "-R", "u+w", plain], check=True)
        # Some tests ask for the package's own version, as if it were installed.
        metadata = plain.with_name("site") / f"{sdist.name}.dist-info"
        metadata.mkdir(parents=True)
        shutil.copy(sdist / "PKG-INFO", metadata / "METADATA")
        root.mkdir()
        os.environ |= {"STUART_PYTHON": python, "STUART_TEST_TIMEOUT": str(TEST_TIMEOUT)}
        os.environ |= {"STUART_MYPY": "false", "STUART_GIT": "false"}
        for command in (["init"], ["import", str(sdist.resolve())]):
            stuart = [sys.executable, "-m", "stuart", "-C", str(root), *command]
            subprocess.run(stuart, check=True, capture_output=True)
        with Project.open(root) as project:
            yield Sample(sdist.name, project, plain, python)


def line_mutants(path: str, text: str) -> Iterator[Mutant]:
    lines, tree = text.split("\n"), ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.expr | ast.Return) and node.lineno == node.end_lineno:
            line = lines[node.lineno - 1]
            if line.isascii() and not _in_formatted_string(line) and (new := _mutated(node)):
                edited = line[: node.col_offset] + new + line[node.end_col_offset :]
                yield Mutant(path, node.lineno, edited)


def _in_formatted_string(line: str) -> bool:
    return 'f"' in line or "f'" in line


def _mutated(node: ast.AST) -> str | None:
    match node:
        case ast.Compare(left=left, ops=[op], comparators=right) if type(op) in _SWAPS:
            return ast.unparse(ast.Compare(left, [_SWAPS[type(op)]()], right))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _SWAPS:
            return f"({ast.unparse(ast.BinOp(left, _SWAPS[type(op)](), right))})"
        case ast.BoolOp(op=op, values=values):
            return f"({ast.unparse(ast.BoolOp(_SWAPS[type(op)](), values))})"
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return f"({ast.unparse(operand)})"
        case ast.Constant(value=bool(value)):
            return str(not value)
        case ast.Constant(value=int(value)):
            return str(value + 1)
        case ast.Return(value=ast.Call() | ast.Name() | ast.Attribute()):
            return "return None"
    return None
