"""A profile as a dict from file names to text, which can be stored, compared and sent."""

import logging
import subprocess
import sys
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path
from tempfile import TemporaryDirectory

from stuart.agent.profile import STRATEGY_FILE, Profile, Strategy
from stuart.agent.strategy_code import CODE_FILE, StrategyCode
from stuart.debug import command_line, timed
from stuart.errors import StuartError
from stuart.lab.problem import Files
from stuart.layout import read_text, write_atomically

# The status of an ask that its profile brought down.
PROFILE_FAULT = "profile_fault"
_CPU_SECONDS = 5
_MEMORY_BYTES = 512 << 20
_USUAL_CODE = """\
from stuart.strategy import Attempt, Context, Step


def choose_context(context: Context) -> list[str]:
    return context.suggested


def next_step(attempt: Attempt) -> Step:
    return attempt.suggested
"""


def read_profile(folder: Path | None) -> Files:
    if folder is None:
        return {}
    Profile(folder).check()
    paths = [*sorted(folder.glob("*.j2")), *folder.glob(STRATEGY_FILE), *folder.glob(CODE_FILE)]
    return {path.name: read_text(path) for path in paths}


def write_files(folder: Path, files: Files) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, text.encode())
    return folder


def with_defaults(overrides: Files) -> Files:
    """All the files of a profile: Stuart's defaults, replaced by `overrides`."""
    strategy = "".join(
        f"# {field.description}\n{name} = {field.default}\n"
        for name, field in Strategy.model_fields.items()
    )
    return Profile().templates | {STRATEGY_FILE: strategy, CODE_FILE: _USUAL_CODE} | overrides


def patch_between(before: Files, after: Files) -> str:
    old, new = with_defaults(before), with_defaults(after)
    lines = (
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for name in sorted(new)
        for line in unified_diff(
            old.get(name, "").splitlines(True), new[name].splitlines(True), f"a/{name}", f"b/{name}"
        )
    )
    return "".join(lines)


def problem_with(files: Files) -> str | None:
    """Why a model-written profile is unusable, or None if it works.

    Jinja's sandbox limits neither time nor memory, so the check is a process that can be stopped.
    """
    try:
        if (code := files.get(CODE_FILE, _USUAL_CODE)) != _USUAL_CODE:
            StrategyCode(code).check()
    except StuartError as error:
        return str(error)
    with TemporaryDirectory(prefix="stuart-profile-") as folder:
        write_files(Path(folder), {name: files[name] for name in files.keys() - {CODE_FILE}})
        command = [sys.executable, "-P", "-m", __name__, folder]
        with timed(logging.getLogger(__name__), command_line(command)):
            checked = subprocess.run(command, capture_output=True, errors="replace")
    if checked.returncode == 0:
        return None
    message = checked.stderr.strip().replace(f"{folder}/", "")[-500:]
    return message or f"A template takes over {_CPU_SECONDS} s to render. Simplify it."


def _check_within_limits(folder: Path) -> None:
    import resource

    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_CPU: _CPU_SECONDS,
        resource.RLIMIT_DATA: _MEMORY_BYTES,
    }
    for kind, most in limits.items():
        # A lower limit may be in force already.
        with suppress(ValueError):
            resource.setrlimit(kind, (most, most))
    try:
        Profile(folder).check()
    except StuartError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _check_within_limits(Path(sys.argv[1]))
