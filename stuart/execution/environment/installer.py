"""Unpacks wheels into a folder, through pip or uv with the user's own index settings.

The installer runs on Stuart's interpreter in an empty folder. So it reads no settings of the
project's, builds nothing, and never starts an interpreter that has the packages on its path.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

from stuart.errors import StuartError
from stuart.execution.processes import run_unsandboxed

MAX_SECONDS = 1800
_UV_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX", "UV_FIND_LINKS")
_URL = re.compile(r"\b[a-z+]+://\S+")
_UNREACHABLE = re.compile(r"Retrying \(|Could not fetch URL|Failed to fetch|error sending request")
_NOISE = re.compile(r"WARNING|\[notice\]|Using |.*Ignored the following|.*ResolutionImpossible")


class InstallFailed(StuartError):
    def __init__(self, cause: str):
        self.cause = cause
        super().__init__(f"The install failed: {cause}. Correct the requirement or your index.")


def unpack(
    requirements: Sequence[str], target: Path, version: tuple[int, int], pins: Sequence[str]
) -> None:
    """Install into `target` for a Python version. `pins` are constraints, as `name==version`."""
    _run(["--target", str(target)], requirements, version, pins)


def look_up(requirement: str, version: tuple[int, int]) -> None:
    """Raise unless the index has a wheel for the requirement."""
    _run(["--target", "unused", "--dry-run", "--no-deps"], [requirement], version, ())


def _run(
    options: list[str], requirements: Sequence[str], version: tuple[int, int], pins: Sequence[str]
) -> None:
    command = [*_installer(), "--only-binary", ":all:", *options]
    if version != sys.version_info[:2]:
        command += ["--python-version", "{}.{}".format(*version)]
    if pins:
        command += ["--constraint", "pins.txt"]
    command += ["--", *requirements]
    env = {**os.environ, "PIP_REQUIRE_VIRTUALENV": "0", "NO_COLOR": "1"}
    with tempfile.TemporaryDirectory(prefix="stuart-install-") as folder:
        # Uv looks upward for settings until it finds some. These leave the user's in force.
        Path(folder, "uv.toml").touch()
        Path(folder, "pins.txt").write_text("\n".join(pins))
        try:
            code, errors = run_unsandboxed(command, cwd=folder, env=env, timeout=MAX_SECONDS)
        except subprocess.TimeoutExpired:
            raise InstallFailed(f"it took more than {MAX_SECONDS // 60} minutes") from None
    if code:
        raise InstallFailed(_cause(errors))


def _installer() -> list[str]:
    """Pip, unless the user's index settings are uv's or there is no pip."""
    uv = shutil.which("uv")
    bundled = sorted(Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled").glob("pip-*.whl"))
    is_installed = importlib.util.find_spec("pip")
    pip = ["-m", "pip"] if is_installed else [f"{wheel}/pip" for wheel in bundled[-1:]]
    if uv and (not pip or _uv_is_configured()):
        return [uv, "pip", "install", "--python", sys.executable, "--compile-bytecode"]
    if not pip:
        raise StuartError("Installing needs pip or uv, and neither is here. Install one of them.")
    quiet = ["--no-input", "--disable-pip-version-check", "--no-warn-conflicts"]
    return [sys.executable, "-P", *pip, "install", "--no-user", *quiet]


def _uv_is_configured() -> bool:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "uv", "uv.toml")
    is_set = any(name.startswith((*_UV_INDEX_VARIABLES, "UV_CONFIG_FILE")) for name in os.environ)
    return is_set or config.is_file()


def _cause(errors: str) -> str:
    """The installer's error in one line, without URLs, which can hold a password."""
    if _UNREACHABLE.search(errors):
        return "the package index could not be reached"
    lines = [line.strip().removeprefix("ERROR: ") for line in errors.splitlines()]
    text = " ".join(line for line in lines if line and not _NOISE.match(line))
    text = re.sub(r"\(from versions: [^)]*?([^,)]+)\)", r"(newest: \1)", text)
    return " ".join(_URL.sub("the index", text).split())[-600:].rstrip(".") or "no reason given"
