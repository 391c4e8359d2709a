"""Packages that only some features need."""

import shlex
import sys
from importlib import import_module
from importlib.util import find_spec

from stuart.errors import StuartError


def require(feature: str, module: str, requirement: str) -> None:
    """Import `module`, or say how to install it into the environment that Stuart runs in."""
    try:
        import_module(module)
    except ImportError:
        with_pip = [sys.executable, "-m", "pip", "install"]
        installer = with_pip if find_spec("pip") else ["uv", "pip", "install", "-p", sys.executable]
        command = shlex.join([*installer, requirement])
        raise StuartError(f"{feature} needs an extra package. Install it with: {command}") from None
