"""The variables that the `env` and `pass_env` settings give to commands."""

import hashlib
import os
import shlex
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from stuart.execution.processes import Argv

if TYPE_CHECKING:
    from stuart.settings import Settings

_CARRIER = "STUART_SANDBOX_ENV"
_UNPACK = f'eval "${_CARRIER}"; unset {_CARRIER}; '
# Stuart's own entries stay first in these, or the tests would not run on the draft.
_SEPARATORS = {"PATH": os.pathsep, "PYTHONPATH": os.pathsep, "PYTEST_ADDOPTS": " "}


def passed(settings: "Settings") -> dict[str, str]:
    return {name: os.environ[name] for name in settings.pass_env if name in os.environ}


def fingerprint(settings: "Settings", salt: str) -> str:
    """Changes with any value. It is stored, so a passed value must be slow to guess from it."""
    values = sorted(passed(settings).items())
    return repr((sorted(settings.env.items()), values and _slow_hash(ascii(values), salt)))


@lru_cache(maxsize=8)
def _slow_hash(text: str, salt: str) -> str:
    return hashlib.pbkdf2_hmac("sha256", text.encode(), salt.encode(), 100_000).hex()


def handed_over(
    settings: "Settings", argv: Argv, own: Mapping[str, str], *, as_tool: bool
) -> tuple[Argv, dict[str, str]]:
    """A command and variables that give it the settings' variables, as well as Stuart's `own`.

    They travel packed in one variable, which a shell unpacks inside the sandbox. A clone's
    `LD_PRELOAD` would otherwise act on the programs that set the sandbox up.
    """
    wanted = {}
    for name, value in (settings.env | passed(settings)).items():
        if name not in own:
            wanted[name] = value
        elif name in _SEPARATORS and not (as_tool and name == "PYTHONPATH"):
            wanted[name] = f"{own[name]}{_SEPARATORS[name]}{value}"
    if not (wanted and argv):
        return argv, dict(own)
    exports = "; ".join(f"export {name}={shlex.quote(value)}" for name, value in wanted.items())
    return ["/bin/sh", "-c", f'{_UNPACK}exec "$@"', "stuart", *argv], {**own, _CARRIER: exports}
