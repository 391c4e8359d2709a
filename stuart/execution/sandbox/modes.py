"""Which kind of isolation is in force, and how to say so."""

from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from stuart.errors import StuartError
from stuart.execution.sandbox import bubblewrap, landlock

if TYPE_CHECKING:
    from stuart.settings import Settings

_SIGNALS_SINCE_ABI = 6


class SandboxMode(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "Landlock"
    NONE = "none"


class Health(NamedTuple):
    """`ok` is false if the isolation is less than the settings ask for."""

    ok: bool
    detail: str
    remedy: str = ""


def choose(settings: "Settings") -> SandboxMode:
    if settings.sandbox == "off":
        return SandboxMode.NONE
    problem = bubblewrap.problem()
    if not problem:
        return SandboxMode.BUBBLEWRAP
    # Landlock stops less than `require` promises.
    if settings.sandbox == "require":
        raise StuartError(f"A sandbox is required, but {problem}.", bubblewrap.remedy())
    return SandboxMode.LANDLOCK if landlock.works() else SandboxMode.NONE


def diagnose(settings: "Settings") -> Health:
    """For `stuart doctor`, and for the notice when bubblewrap cannot be had."""
    if settings.sandbox == "off":
        return Health(True, "off by your setting: project code is not isolated")
    problem = bubblewrap.problem()
    if not problem:
        return Health(True, f"bubblewrap, network {'on' if settings.network else 'off'}")
    if settings.sandbox == "require":
        detail = f"nothing runs, because a sandbox is required and {problem}"
    elif choose(settings) is SandboxMode.LANDLOCK:
        detail = f"project code runs under Landlock, because {problem}: {_under_landlock(settings)}"
    else:
        detail = (
            f"project code is not isolated, because {problem}: "
            "it can read and write your files and use the network"
        )
    return Health(False, detail, bubblewrap.remedy())


def _under_landlock(settings: "Settings") -> str:
    closed = "your local sockets" if settings.network else "the network"
    processes = "see" if landlock.abi() >= _SIGNALS_SINCE_ABI else "see and signal"
    return (
        f"it cannot read or write your files, but it can change their permissions, {processes} "
        f"your processes, use your terminals and, if written to escape, reach {closed}"
    )
