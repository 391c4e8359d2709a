"""The project's format command, run on the changed files and read back into records."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from stuart.errors import Refused
from stuart.execution.executor import Executor
from stuart.gate.checks.running import describe_failure, excerpt, run_shell
from stuart.records.model import File, Module
from stuart.records.paths import MAX_FILE_BYTES
from stuart.records.split import read_with_cause
from stuart.records.tree import Changes, Tree

if TYPE_CHECKING:
    from stuart.settings import Settings

# These take any file that they are given for Python, and would rewrite JSON as such.
_PYTHON_ONLY = re.compile(r"\b(ruff|black|blue|isort|usort|ufmt|yapf|autopep8|autoflake|pyink)\b")
_FILES_PER_RUN = 500


def formatted(executor: Executor, settings: "Settings", base: Tree, tree: Tree) -> Changes:
    """The changed files that the format command rewrites. Its other writes are dropped."""
    command = (settings.format or "").strip()
    if not command:
        return {}
    files = [file for file in tree.files(base.differences(tree)) if _can_format(command, file)]
    changes: dict[str, File] = {}
    for start in range(0, len(files), _FILES_PER_RUN):
        batch = files[start : start + _FILES_PER_RUN]
        paths = [f"./{file.path}" if file.path[0] in "-@" else file.path for file in batch]
        result = run_shell(executor, settings, tree, f'{command} "$@"', *paths)
        if result.exit_code or result.timed_out:
            raise Refused(
                f"The format command `{command}` {describe_failure(result, settings)}. Correct "
                f"the code or the format setting.\n{excerpt(result.output)}".strip()
            )
        for file in batch:
            if (rewritten := _read_back(executor.host_root, file)).stamp != file.stamp:
                _require_no_secret(executor, file, rewritten)
                changes[file.path] = rewritten
    return changes


def _can_format(command: str, file: File) -> bool:
    if file.path.endswith(".py"):
        return isinstance(file, Module)
    is_accepted = file.path.endswith(".pyi") or not _PYTHON_ONLY.search(command)
    return file.text is not None and is_accepted


def _require_no_secret(executor: Executor, file: File, rewritten: File) -> None:
    before, after = (version.data.decode(errors="replace") for version in (file, rewritten))
    if name := executor.secret_added(before, after):
        raise Refused(
            f"The format command wrote the value of {name} into {file.path}. "
            "Correct the format setting."
        )


def _read_back(root: Path, file: File) -> File:
    path = root / file.path
    cause: str | None = "it is no longer a plain file of a size that Stuart keeps"
    # Read from outside the sandbox, so a link must not be followed.
    if path.is_file() and path.resolve() == path and path.stat().st_size <= MAX_FILE_BYTES:
        rewritten, cause = read_with_cause(file.path, path.read_bytes(), file.mode)
        if not cause:
            return rewritten
    raise Refused(f"The format command broke {file.path}: {cause}. Correct the format setting.")
