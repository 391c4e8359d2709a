"""What a sandboxed command sees of the file system: an allow-list, never the whole of it."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

_SYSTEM = (
    *("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/nix/store", "/home/linuxbrew/.linuxbrew", "/var/lib/texmf"),
)
# Root can read these, and the last ones may hold the password of a package index.
_SYSTEM_SECRETS = (
    *("shadow", "shadow-", "gshadow", "gshadow-", "ssh", "ssl/private", "environment"),
    *("pip.conf", "xdg/pip", "uv", "apt/auth.conf", "apt/auth.conf.d"),
)
_MAX_LINKS = 40


@dataclass(frozen=True)
class Bind:
    """The file or folder `source`, seen at `place`."""

    place: Path
    source: Path
    writable: bool = False


@dataclass(frozen=True)
class Link:
    place: Path
    target: str


@dataclass(frozen=True)
class Cover:
    """Hides what a wider mount would show at `place`."""

    place: Path


Mount = Bind | Link | Cover


def system_mounts() -> list[Mount]:
    mounts = [mount for name in _SYSTEM for mount in read_only(Path(name))]
    return [*mounts, *(Cover(Path("/etc", name)) for name in _SYSTEM_SECRETS), Cover(real_home())]


def real_home() -> Path:
    return Path(os.path.realpath(os.path.expanduser("~")))


def read_only(path: Path) -> list[Mount]:
    """Show `path` if it exists. A link stays a link, so that it cannot expose its target."""
    if os.path.islink(path):
        return [Link(path, os.readlink(path))]
    return [Bind(path, path)] if os.path.exists(path) else []


def followed(path: Path) -> list[Mount]:
    """Show a trusted `path` read-only, with every link that it passes and its final target."""
    return [*links_along(path), *read_only(Path(os.path.realpath(path)))]


def links_along(path: Path) -> Iterator[Link]:
    """The symbolic links that resolving `path` passes through."""
    here, ahead, passed = Path("/"), list(path.absolute().parts[1:]), 0
    while ahead and passed < _MAX_LINKS:
        step = ahead.pop(0)
        there = here.parent if step == ".." else here / step
        if os.path.islink(there):
            target = os.readlink(there)
            yield Link(there, target)
            ahead[:0] = Path(target).parts
            passed += 1
        else:
            here = there


def arranged(mounts: Iterable[Mount]) -> Iterator[tuple[Mount, Path | None]]:
    """The mounts that have an effect, outermost first. Of two at one place the later wins.

    A mount inside a writable folder is paired with its mount point's path outside the sandbox.
    """
    made: dict[Path, Mount] = {}
    by_place = {mount.place: mount for mount in mounts}
    for place in sorted(by_place, key=lambda path: len(path.parts)):
        mount = by_place[place]
        outer = next((made[parent] for parent in place.parents if parent in made), None)
        shown = isinstance(outer, Bind) and outer.source == outer.place
        if isinstance(outer, Link):
            continue
        if isinstance(mount, Cover):
            if not shown or os.path.islink(place) or not os.path.exists(place):
                continue
        elif shown and (isinstance(mount, Link) or mount == Bind(place, place)):
            continue
        made[place] = mount
        if isinstance(outer, Bind) and outer.writable:
            yield mount, outer.source / place.relative_to(outer.place)
        else:
            yield mount, None
